"""The genetic basis of a simulated trait."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ... import _core

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

_BYTE_COUNTS = np.array(_core.ALLELE_COUNTS)[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3]


@dataclass(frozen=True)
class GeneticBasis:
    """Loci and their effects. `epistatic` has one row a pair; `effects` has one array a kind."""

    additive: Indices
    dominance: Indices
    epistatic: Indices
    effects: tuple[Floats, ...]

    @classmethod
    def draw(
        cls, loci: int, counts: tuple[int, int, int], distinct: bool, rng: np.random.Generator
    ) -> "GeneticBasis":
        """Draw `counts` additive loci, dominance loci and pairs; they may overlap or not."""
        sizes = (counts[0], counts[1], 2 * counts[2])
        if distinct:
            chosen = np.split(rng.choice(loci, sum(sizes), replace=False), np.cumsum(sizes)[:-1])
        else:
            chosen = [rng.choice(loci, size, replace=False) for size in sizes]
        effects = tuple(rng.normal(size=count) for count in counts)
        return cls(np.sort(chosen[0]), np.sort(chosen[1]), chosen[2].reshape(-1, 2), effects)

    @property
    def loci(self) -> Indices:
        """The loci of every kind."""
        return np.concatenate([self.additive, self.dominance, self.epistatic.ravel()])

    def values(self, packed: Bytes, samples: int, base: int) -> Floats:
        """Total genetic values and their additive part, shape (2, samples).

        Among the first `base` samples the totals have mean 0 and variance 1. At their allele
        frequency p, a dominance effect d has the average effect d (1 - 2p), and products of
        centred counts have none.
        """

        def counts(locus: int) -> Floats:
            return _BYTE_COUNTS.take(packed[locus], axis=0).ravel()[:samples]

        def standardized(values: Floats) -> Floats:
            means = values[:, :base].mean(axis=1, keepdims=True)
            return (values - means) / (values[0, :base].std() or 1.0)

        parts = np.zeros((3, 2, samples))
        for locus, effect in zip(self.additive, self.effects[0], strict=True):
            parts[0] += effect * counts(locus)
        for locus, effect in zip(self.dominance, self.effects[1], strict=True):
            x = counts(locus)
            parts[1] += effect * np.array([x == 1, (1 - x[:base].mean()) * x])
        for pair, effect in zip(self.epistatic, self.effects[2], strict=True):
            x, z = map(counts, pair)
            parts[2, 0] += effect * (x - x[:base].mean()) * (z - z[:base].mean())
        shares = np.sqrt([len(effects) for effects in self.effects])
        return standardized(np.tensordot(shares, [standardized(part) for part in parts], axes=1))
