"""What a model keeps of everybody in its pedigree, and how new individuals inherit it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ...data.arrays import Floats, Indices
from ...data.pedigree import Pedigree

_ARRAYS = "values", "reliabilities", "permanent", "genotyped", "polygenic", "private"


def settled_polygenic(
    polygenic: np.ndarray, places: Indices, beyond: np.ndarray
) -> tuple[np.ndarray, Any, Any]:
    """The `polygenic`, `offset` and `typical` of `Relatives`, for one trait or a column for each.

    The genotyped individuals at `places` have `beyond` in their values besides the markers' part.
    """
    polygenic, typical = polygenic.copy(), polygenic[places].mean(axis=0)
    offset = beyond.mean(axis=0) - typical
    polygenic[places] = beyond - offset
    return polygenic, offset, typical


@dataclass(frozen=True)
class Relatives:
    """Arrays have an entry for each of the N individuals in the `pedigree`.

    One with genotypes has the breeding value ``markers' part + offset + polygenic + unsure *
    private``. For those that had genotypes in the fit, that is exactly their entry in `values`.

    Attributes:
        genotyped: Who had genotypes in the fit.
        polygenic: The part of the `values` that markers miss.
        private: The part that records tell and genotyped relatives do not.
        permanent: What an individual's own records share, and its progeny do not inherit.
        fitted: How many of the individuals the fit knew. They come first.
        unsure: How much of a private part still counts once the genotypes are known.
        typical: The polygenic part of a candidate without a known parent.
        non_additive: What else the markers give those that the fit knew, if anything.
    """

    pedigree: Pedigree
    values: Floats
    reliabilities: Floats
    permanent: Floats
    genotyped: np.ndarray
    polygenic: Floats
    private: Floats
    fitted: int
    offset: float = 0.0
    unsure: float = 0.0
    typical: float = 0.0
    non_additive: Floats | None = None

    def require_sound(self) -> None:
        """Raises unless the arrays fit the pedigree, in which parents come first."""
        pedigree = self.pedigree
        arrays = [pedigree.sires, pedigree.dams, *(getattr(self, name) for name in _ARRAYS)]
        if any(a.shape != (len(pedigree),) or not np.isfinite(a).all() for a in arrays):
            raise ValueError("its individuals' values do not fit its pedigree")
        for parents in pedigree.sires, pedigree.dams:
            if ((parents < -1) | (parents >= np.arange(len(pedigree)))).any():
                raise ValueError("its pedigree is out of order")

    def beyond_markers(self, places: Indices) -> Floats:
        """What adds to the markers' part of the breeding values. A stranger's place is -1."""
        known = self.polygenic[places] + self.unsure * self.private[places]
        return self.offset + np.where(self.is_connected(places), known, self.typical)

    def own_values(self, places: Indices) -> Floats:
        """What these individuals' genetic values have besides their breeding values."""
        further = np.append([] if self.non_additive is None else self.non_additive, 0)
        return self.permanent[places] + further[np.minimum(places, len(further) - 1)]

    def is_connected(self, places: Indices) -> np.ndarray:
        """Whether the fit says anything of these individuals."""
        return (places >= 0) & (self.genotyped[places] | (self.polygenic[places] != 0))

    def extended(self, other: Pedigree) -> Self:
        """These relatives, and then those that only `other` has, who get their parents' means."""
        if (known := self.pedigree.find(other.names) >= 0).all():
            return self
        pedigree = self.pedigree.with_founders(other.names)
        places = np.append(pedigree.find(other.names), -1).astype(np.int32)
        pedigree = Pedigree(
            pedigree.names,
            np.append(self.pedigree.sires, places[other.sires[~known]]),
            np.append(self.pedigree.dams, places[other.dams[~known]]),
            pedigree.ploidy,
        )
        added = len(pedigree) - len(self.pedigree)
        padded: dict[str, Any] = {name: np.pad(getattr(self, name), (0, added)) for name in _ARRAYS}
        return replace(self, pedigree=pedigree, **padded).inherited()

    def inherited(self, given: pd.DataFrame | None = None) -> Self:
        """Everybody that the fit did not know has what follows from its parents.

        But those in the index of `given` have its breeding_value and its reliability.
        """
        pedigree = self.pedigree
        arrays = np.column_stack([self.values, self.reliabilities, self.polygenic, self.private])
        arrays, open_ = np.pad(arrays, [(0, 1), (0, 0)]), np.arange(len(pedigree)) >= self.fitted
        if given is not None:
            arrays[given.index, :2] = given[["breeding_value", "reliability"]].fillna(0)
            open_[given.index] = False
        variances = np.append(self.variances(open_), 0)
        for generation in np.unique(pedigree.generations[open_]):
            places = np.flatnonzero(open_ & (pedigree.generations == generation))
            sires, dams = pedigree.sires[places], pedigree.dams[places]
            arrays[places] = (arrays[sires] + arrays[dams]) / 2
            of_sires, of_dams = arrays[sires, 1], arrays[dams, 1]
            explained = (of_sires * variances[sires] + of_dams * variances[dams]) / 4
            # Related parents' estimates covary: fully in selfing, else as far as both are known.
            shared = np.where(sires == dams, of_sires, of_sires * of_dams)
            inbred = (variances[places] - 1).clip(0) * ((sires >= 0) & (dams >= 0))
            explained += shared * np.where(sires == dams, variances[sires] / 2, inbred)
            arrays[places, 1] = explained / variances[places]
        values, reliabilities, polygenic, private = arrays[:-1].T
        return replace(
            self, values=values, reliabilities=reliabilities, polygenic=polygenic, private=private
        )

    def variances(self, needed: np.ndarray) -> Floats:
        """The diagonal of A (N,), for the marked individuals and their ancestors."""
        diagonal, ancestry = np.ones(len(needed)), self.pedigree.ancestry(needed)
        diagonal[ancestry] = self.pedigree.take(ancestry).diagonal
        return diagonal
