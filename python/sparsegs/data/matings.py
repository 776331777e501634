"""The genotypes of the parents of some crosses, and sums over their markers for every pair."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .. import _core
from .arrays import Floats, Indices
from .genotypes import Genotypes
from .linkage import evenly_spaced

_BLOCK_VALUES = 1 << 21
_SAMPLED_MARKERS = 2000


@dataclass(frozen=True)
class Matings:
    """Each of the `first` parents (r,) is crossed with each of the `second` (c,).

    Attributes:
        first, second: Rows of the genotypes.
        means: The counts (p,) that stand in for missing calls.
    """

    genotypes: Genotypes
    means: Floats
    first: Indices
    second: Indices

    def blocks(self, markers: Indices) -> Iterator[Indices]:
        """The `markers` in runs whose calls are few enough to write out."""
        step = max(_BLOCK_VALUES // len(self.genotypes), 256)
        return (markers[start : start + step] for start in range(0, len(markers), step))

    def counts(self, markers: Indices) -> np.ndarray:
        """The allele counts (markers, parents), without gaps."""
        return filled_counts(self.genotypes, markers, self.means)

    def gamete_variances(self, markers: Indices) -> np.ndarray:
        """The variance (markers, parents) of the count in a gamete; 0 for a missing call.

        A heterozygous diploid has 1/4. A polyploid's chromosomes are taken to pair at random.
        """
        ploidy = self.genotypes.ploidy
        counts = filled_counts(self.genotypes, markers, np.zeros(len(self.means)))
        if self.genotypes.packed is None and ploidy == 2:  # a dosage lies between two calls
            return (1 - np.abs(counts - 1)) / 4
        return counts * (ploidy - counts) / (4 * max(ploidy - 1, 1))

    def values(self, effects: Floats) -> Floats:
        """Each parent's counts times the `effects` (p,)."""
        parts = (effects[some] @ self.counts(some) for some in self.blocks(np.flatnonzero(effects)))
        return sum(parts, np.zeros(len(self.genotypes)))

    def mendelian_variances(self, effects: np.ndarray) -> Floats:
        """The variance among each parent's gametes of their counts times `effects`, if unlinked."""
        blocks = self.blocks(np.flatnonzero(effects))
        parts = (effects[some] ** 2 @ self.gamete_variances(some) for some in blocks)
        return sum(parts, np.zeros(len(self.genotypes)))

    def heterozygosity(self) -> float:
        """The parents' heterozygosity, over that of random mating at the frequencies of `means`."""
        ploidy, markers = self.genotypes.ploidy, evenly_spaced(len(self.means), _SAMPLED_MARKERS)
        expected = self.means[markers] * (ploidy - self.means[markers]) / (4 * ploidy)
        return float(self.gamete_variances(markers).mean() / (expected.mean() or 1))

    def distinct(self) -> np.ndarray:
        """Which crosses (r, c) are no selfing, nor the reciprocal of another that is marked."""
        first, second = self.first[:, None], self.second
        mirrored = np.isin(first, second) & np.isin(second, first)
        return np.where(mirrored, first < second, True)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """For each cross (r, c), the sum of its two parents' `values`."""
        return values[self.first, None] + values[self.second]

    def products(self, rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """For each cross (r, c), the weighted dot product of its parents' columns of `rows`."""
        everyone = np.arange(rows.shape[1])
        left, right = (
            rows if np.array_equal(side, everyone) else rows[:, side]
            for side in (self.first, self.second)
        )
        return left.T @ (right if weights is None else right * weights[:, None].astype(rows.dtype))


def filled_counts(genotypes: Genotypes, markers: Indices, means: Floats) -> np.ndarray:
    """The counts (markers, individuals) as float32, with the `means` (p,) for missing calls."""
    if genotypes.packed is None:
        assert genotypes.dosages is not None
        counts = np.ascontiguousarray(genotypes.dosages[:, markers].T)
    else:
        calls = _core.Inputs.packed(genotypes.packed[markers], len(genotypes))
        counts = _core.unpack(calls, np.dtype(np.float32), 1).T
    np.copyto(counts, means[markers, None].astype(np.float32), where=np.isnan(counts))
    return counts
