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

# w, the share of the additive variance that markers are taken to miss. The first is customary. In
# 40 selected herds the second gave the true variance and trend to 5%, where the first lost 10% of
# the trend, and it cost 0.004 of accuracy.
_CUSTOMARY_POLYGENIC, _POLYGENIC = 0.05, 0.2
_VALUES_AT_ONCE = 2**24  # in a panel of columns with a row for everybody


@dataclass(frozen=True)
class Genomic:
    """The genotyped individuals' relationships ``mean + slope K``, where K is the `structure`.

    Attributes:
        places: Each of the structure's levels in the pedigree.
        size: The customary G over K.
        centre: Weights (g,) that sum to 1. If given, K is centred on that mean of the genotypes.
        polygenic: w, the share of the additive variance that is left to the pedigree.
    """

    places: Indices
    structure: Structure
    mean: float
    slope: float
    size: float = 1.0
    centre: Floats | None = None
    polygenic: float = _CUSTOMARY_POLYGENIC

    @classmethod
    def matched(cls, pedigree: Pedigree, places: Indices, structure: Structure) -> Self:
        """The relationships that have the pedigree's mean and mean diagonal in these individuals.

        The `structure` must be centred on them.
        """
        shares = np.bincount(places, minlength=len(pedigree))[:, None] / len(places)
        mean = float(np.sum(shares * pedigree.times(shares)))
        slope = (pedigree.diagonal[places].mean() - mean) / structure.diagonal.mean()
        return cls(places, structure, mean, float(slope))

    def times(self, right: Floats) -> Floats:
        """The product with `right` (g, k)."""
        image = self._plain_times(self._contrasts(right))
        if self.centre is not None:
            image -= np.einsum("i,ij->j", self.centre, image)
        return self.slope * image + self.mean * right.sum(axis=0)

    def effects(self, dual: Floats) -> Floats:
        """The effects of the markers' codes in the product with `dual` (g,)."""
        return self.slope * self.structure.predictor(self._contrasts(dual[:, None])[:, 0]).effects

    def diagonal(self) -> Floats:
        """Each one's relationship with itself (g,)."""
        own = self.structure.diagonal
        if self.centre is not None:
            with_centre = self._plain_times(self.centre[:, None])[:, 0]
            own = own - 2 * with_centre + np.sum(self.centre * with_centre)
        return self.mean + self.slope * own

    def _contrasts(self, right: Floats) -> Floats:
        return right if self.centre is None else right - np.outer(self.centre, right.sum(axis=0))

    def _plain_times(self, right: Floats) -> Floats:
        ((factor, multiply),) = self.structure.summands()
        return factor * multiply(right)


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
            own = genomic.diagonal()
            diagonal[genomic.places] += (1 - genomic.polygenic) * (own - diagonal[genomic.places])
        return diagonal

    def exact_diagonal(self) -> Floats:
        """H's own diagonal (N,), at the cost of a column for each genotyped individual."""
        diagonal, genomic = self.pedigree.diagonal.copy(), self.genomic
        if genomic is None:
            return diagonal
        for panel in self.panels(len(genomic.places)):
            chosen = genomic.places[panel]
            units = np.eye(len(genomic.places), len(chosen), -panel.start)
            excess = self.expected(genomic.times(units))
            excess -= self.pedigree.times(self.placed(chosen, units[panel]))
            diagonal += (1 - genomic.polygenic) * row_products(self.expected(units), excess)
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
        """The parts of ``H @ right`` (N, k). The kinship must have genotypes."""
        assert self.genomic is not None
        share = self.genomic.polygenic
        sums, private = self._conditional.split(right)
        polygenic = self.pedigree.times(right)
        polygenic *= share
        private *= 1 - share
        return Parts(polygenic, (1 - share) * sums[self._ranks], private)

    def expected(self, values: Floats) -> Floats:
        """``T @ values``, for `values` (g, k) in the order of the genomic levels."""
        ordered = np.empty_like(values)
        ordered[self._ranks] = values
        return self._conditional.expected(ordered)

    def private_times(self, right: Floats) -> Floats:
        """``C @ right`` (N, k)."""
        return self._conditional.split(right)[1]

    @property
    def panel_width(self) -> int:
        """How many columns are few enough to be held for everybody."""
        return int(np.clip(_VALUES_AT_ONCE // len(self), 1, 256))

    def panels(self, columns: int) -> list[slice]:
        """Ranges of the `panel_width`, which cover this many `columns`."""
        return ranges(columns, self.panel_width)

    def placed(self, places: Indices, values: np.ndarray) -> Floats:
        """Columns (N, k) with `values` in these distinct `places`, and 0 elsewhere."""
        columns = np.zeros((len(self), values.shape[1]))
        columns[places] = values
        return columns

    def centred_on_founders(self) -> Self:
        """The kinship with G centred on the founders' allele frequencies (McPeek et al. 2004).

        Matching lets the genotyped individuals' mean vary by drift alone, whatever the markers'
        effects. Here it is what those effects make of the change in frequencies.
        """
        if (genomic := self.genomic) is None:
            return self
        expected = self.expected(np.ones((len(genomic.places), 1)))
        weights = (self.pedigree.inverse() @ expected)[genomic.places, 0]
        mean = 1 / float(weights.sum())
        genomic = replace(genomic, mean=mean, centre=mean * weights, polygenic=_POLYGENIC)
        other = replace(self, genomic=genomic)
        vars(other)["_conditional"] = self._conditional
        return other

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
