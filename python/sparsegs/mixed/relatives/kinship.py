"""The additive relationships of everybody in a pedigree: A, or single-step's H.

With genotypes, ``H = w A + (1 - w) (T G T' + C)`` (Legarra et al. 2009; Christensen and Lund 2010).
T gives everybody's expected value from those of the genotyped, C is the covariance that this
leaves, and G is matched to the pedigree's base. H is only ever multiplied, and G never inverted.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...data.arrays import Floats, Indices
from ...data.conditional import Conditional
from ...data.pedigree import Pedigree
from ..algebra import ranges, row_products
from ..structures import Structure

POLYGENIC = 0.05
"""w, the share of the additive variance that markers are taken to miss."""
_VALUES_AT_ONCE = 2**24  # in a panel of columns with a row for everybody


@dataclass(frozen=True)
class Genomic:
    """The genotyped individuals' relationships ``mean + slope K``, where K is the `structure`.

    Attributes:
        places: Each of the structure's levels in the pedigree.
        size: The customary G over K.
    """

    places: Indices
    structure: Structure
    mean: float
    slope: float
    size: float = 1.0

    @classmethod
    def matched(cls, pedigree: Pedigree, places: Indices, structure: Structure) -> Self:
        """With the mean diagonal and the overall mean that the pedigree gives these individuals.

        The `structure` must be centred on them.
        """
        shares = np.bincount(places, minlength=len(pedigree))[:, None] / len(places)
        mean = float(np.sum(shares * pedigree.times(shares)))
        slope = (pedigree.diagonal[places].mean() - mean) / structure.diagonal.mean()
        return cls(places, structure, mean, float(slope))

    def times(self, right: Floats) -> Floats:
        """The product with `right` (g, k)."""
        image = sum(factor * multiply(right) for factor, multiply in self.structure.summands())
        return self.slope * image + self.mean * right.sum(axis=0)


@dataclass(frozen=True)
class Parts:
    """What makes up the product of H with some columns.

    Attributes:
        polygenic: ``w A`` times them (N, k).
        sums: What the genomic relationships multiply (g, k), in the order of their levels.
        private: What the genotyped relatives cannot tell (N, k): ``(1 - w) C`` times them.
    """

    polygenic: Floats
    sums: Floats
    private: Floats


@dataclass(frozen=True, eq=False)
class Kinship:
    """A among the N individuals of the `pedigree` or, with a `genomic` part, H."""

    pedigree: Pedigree
    genomic: Genomic | None = None

    def __len__(self) -> int:
        return len(self.pedigree)

    @cached_property
    def genotyped(self) -> np.ndarray:
        """Marks (N,) those with genotypes."""
        marks = np.zeros(len(self), bool)
        if self.genomic:
            marks[self.genomic.places] = True
        return marks

    @cached_property
    def diagonal(self) -> Floats:
        """Everybody's variance (N,). Without genotypes it is the pedigree's, which is near H's."""
        diagonal = self.pedigree.diagonal.copy()
        if genomic := self.genomic:
            own = genomic.mean + genomic.slope * genomic.structure.diagonal
            diagonal[genomic.places] += (1 - POLYGENIC) * (own - diagonal[genomic.places])
        return diagonal

    def exact_diagonal(self) -> Floats:
        """H's own diagonal (N,), at the cost of a column for each genotyped individual."""
        diagonal, genomic = self.pedigree.diagonal.copy(), self.genomic
        for panel in self.panels(len(genomic.places)) if genomic else ():
            assert genomic is not None
            chosen = genomic.places[panel]
            units = np.eye(len(genomic.places), len(chosen), -panel.start)
            excess = self.expected(genomic.times(units))
            excess -= self.pedigree.times(self.placed(chosen, units[panel]))
            diagonal += (1 - POLYGENIC) * row_products(self.expected(units), excess)
        return diagonal

    def times(self, right: Floats) -> Floats:
        """The product with `right` (N, k)."""
        if self.genomic is None:
            return self.pedigree.times(right)
        parts = self.parts(right)
        image = self.expected(self.genomic.times(parts.sums))
        image += parts.polygenic
        image += parts.private
        return image

    def parts(self, right: Floats) -> Parts:
        """For a kinship with genotypes."""
        sums, private = self._conditional.split(right)
        polygenic = self.pedigree.times(right)
        polygenic *= POLYGENIC
        private *= 1 - POLYGENIC
        return Parts(polygenic, (1 - POLYGENIC) * sums[self._ranks], private)

    def expected(self, values: Floats) -> Floats:
        """``T @ values``, for `values` (g, k) in the order of the genomic levels."""
        ordered = np.empty_like(values)
        ordered[self._ranks] = values
        return self._conditional.expected(ordered)

    def private_times(self, right: Floats) -> Floats:
        """``C @ right`` (N, k)."""
        return self._conditional.split(right)[1]

    def panels(self, columns: int) -> list[slice]:
        """Ranges of columns, few enough to be held for everybody."""
        return ranges(columns, int(np.clip(_VALUES_AT_ONCE // len(self), 1, 256)))

    def placed(self, places: Indices, values: np.ndarray) -> Floats:
        """Columns (N, k) with `values` in these distinct `places`, and 0 elsewhere."""
        columns = np.zeros((len(self), values.shape[1]))
        columns[places] = values
        return columns

    def pruned(self, places: Indices) -> tuple[Self, Indices]:
        """A kinship with the same relationships among `places`, and those places in it.

        Only they, the genotyped and their ancestors are needed.
        """
        needed = self.genotyped.copy()
        needed[places] = True
        needed = self.pedigree.ancestry(needed)
        if needed.mean() > 0.7:
            return self, places
        moved = np.cumsum(needed) - 1
        genomic = self.genomic and replace(self.genomic, places=moved[self.genomic.places])
        return type(self)(self.pedigree.take(needed), genomic), moved[places]

    @cached_property
    def _conditional(self) -> Conditional:
        return self.pedigree.given(self.genotyped)

    @cached_property
    def _ranks(self) -> Indices:
        """Each genomic level's place among the genotyped, in the pedigree's order."""
        assert self.genomic is not None
        return (np.cumsum(self.genotyped) - 1)[self.genomic.places]
