"""A fitted joint background: what a joint model keeps, saves and predicts from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.calls import Calls
from ...data.identity import Roster
from ..algebra import precision
from ..codes import encode
from ..given import MatrixPredictor
from ..predictors import MarkerPredictor, blocks
from ..reliability import called_shares
from .reliability import CanonicalReliability, JointReliability


@dataclass(frozen=True)
class JointBackground:
    """The genetic values of T traits, in the user's units. X is aligned and imputed.

    Attributes:
        units: The units (T,) in which the `reliability` has the traits.
        reliability: The additive model's formula; None without additive variance.
        reference: The calls that it compares with.
        size: The variance of the additive relationships, where they are the user's own.
        roster: Knows the training individuals again; None with a pedigree, which does that itself.
        own: What each genetic level has (levels, T) besides the predictor's values.
        ungenotyped: The names of the last levels, which have no genotypes.
        ungenotyped_values: Their breeding values (names, T).
    """

    predictor: MarkerPredictor | MatrixPredictor
    units: np.ndarray
    reliability: JointReliability | CanonicalReliability | None
    reference: Calls | None
    size: float
    roster: Roster | None
    own: np.ndarray
    ungenotyped: np.ndarray
    ungenotyped_values: np.ndarray

    @property
    def genotyped(self) -> int:
        """The number of levels with genotypes."""
        return len(self.own) - len(self.ungenotyped)

    def genetic_parts(self, X: Any, threads: int) -> list[np.ndarray]:
        """Each kernel's part (rows, T) of the genetic values; the additive one comes first."""
        if isinstance(self.predictor, MarkerPredictor):
            X = self.predictor.reading.calls(X)
        return list(self.predictor.components(X, threads).values())

    def levels(self, X: Any, names: np.ndarray | None, threads: int) -> np.ndarray:
        """Each candidate's genetic level (rows,), or -1 if it has no records."""
        if isinstance(self.predictor, MatrixPredictor):
            return self.predictor.find(X)
        if self.roster is None:
            return np.full(len(X), -1)
        return self.roster.find(self.predictor.reading.calls(X), names, threads)

    def genetic_values(self, X: Any, names: np.ndarray | None, threads: int) -> np.ndarray:
        """All kernels' parts, and the own effects of those with records: (rows, T)."""
        values = np.sum(self.genetic_parts(X, threads), axis=0)
        if self.own[: self.genotyped].any():
            levels = self.levels(X, names, threads)
            values[levels >= 0] += self.own[levels[levels >= 0]]
        return values

    def reliabilities(
        self,
        X: Any,
        names: np.ndarray | None,
        targets: np.ndarray,
        threads: int,
        lost: np.ndarray | None = None,
    ) -> np.ndarray:
        """The reliabilities (rows, r) of the breeding values times the `targets` (T, r)."""
        levels, reliability = self.levels(X, names, threads), self.reliability
        values, targets = np.zeros((len(levels), targets.shape[1])), self._standard(targets)
        if reliability is None:
            return values
        if isinstance(self.predictor, MatrixPredictor):
            block, own = self.predictor.relationships(X)
            return reliability.of(block / self.size, own / self.size, levels, targets)
        assert self.reference is not None
        calls, encoding = self.predictor.reading.calls(X), self.predictor.encodings[0]
        reference, variances = encode(self.reference, encoding, threads), np.empty(len(levels))
        for rows, some, own in blocks(encode(calls, encoding, threads)):
            block = some.relationships(reference, precision(self.reference.samples))
            values[rows], variances[rows] = reliability.of(block, own, levels[rows], targets), own
        return values * called_shares(calls, encoding, variances, lost, threads)[:, None]

    def ungenotyped_reliabilities(self, targets: np.ndarray) -> np.ndarray:
        """The reliabilities (names, r) of the individuals without genotypes."""
        count = len(self.ungenotyped)
        if not (count and isinstance(self.reliability, JointReliability)):
            return np.zeros((count, targets.shape[1]))
        levels = self.genotyped + np.arange(count)
        return self.reliability.of_unrelated(levels, self._standard(targets))

    def _standard(self, targets: np.ndarray) -> np.ndarray:
        targets = targets * self.units[:, None]
        return targets / np.maximum(np.abs(targets).max(axis=0), np.finfo(float).tiny)
