"""What a joint model keeps of everybody in its pedigree."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...data.pedigree import Pedigree
from ..relatives.relatives import Relatives


@dataclass(frozen=True)
class JointRelatives:
    """The `Relatives` of T traits. Arrays have a row for each of the N individuals of the fit.

    Attributes:
        covariance: The breeding values' covariance (T, T), in the traits' `units`.
        explained: The part (N, T, T) of it that is known of each individual.
        further: A pedigree with individuals that the fit did not know.
    """

    fitted: Pedigree
    values: np.ndarray
    permanent: np.ndarray
    polygenic: np.ndarray
    private: np.ndarray
    non_additive: np.ndarray
    typed: np.ndarray
    offsets: np.ndarray
    typical: np.ndarray
    unsure: float
    units: np.ndarray
    covariance: np.ndarray
    explained: np.ndarray
    further: Pedigree | None = None

    def of(self, target: np.ndarray) -> Relatives:
        """Everybody's values of one weighted sum of the traits."""
        standard = target * self.units
        standard /= np.abs(standard).max() or 1
        used = np.flatnonzero(standard)
        explained = self.explained[:, used[:, None], used] @ standard[used] @ standard[used]
        reliabilities = explained / (standard @ self.covariance @ standard or 1)
        relatives = Relatives(
            pedigree=self.fitted,
            values=self.values @ target,
            reliabilities=reliabilities.clip(0, 1),
            permanent=self.permanent @ target,
            genotyped=self.typed,
            polygenic=self.polygenic @ target,
            private=self.private @ target,
            fitted=len(self.fitted),
            offset=float(self.offsets @ target),
            unsure=self.unsure,
            typical=float(self.typical @ target),
        )
        return relatives if self.further is None else relatives.extended(self.further)

    @cached_property
    def by_trait(self) -> list[Relatives]:
        return list(map(self.of, np.eye(len(self.units))))

    @property
    def pedigree(self) -> Pedigree:
        return self.by_trait[0].pedigree

    @property
    def genotyped(self) -> np.ndarray:
        return self.by_trait[0].genotyped

    def extended(self, other: Pedigree) -> Self:
        """These relatives, and the individuals that only `other` has."""
        return replace(self, further=other)

    def variances(self, needed: np.ndarray) -> np.ndarray:
        """The diagonal of A (N,), for the marked individuals and their ancestors."""
        return self.by_trait[0].variances(needed)

    def require_sound(self) -> None:
        """Raises unless the arrays fit the pedigree, in which parents come first."""
        for relatives in self.by_trait:
            relatives.require_sound()
