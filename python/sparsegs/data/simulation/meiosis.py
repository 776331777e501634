"""Inheritance and drift. A genome is a row of 64-bit words, with a locus's two alleles adjacent."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ... import _core
from .calls import call_alleles
from .trait import Bytes, Floats, Indices

Genomes = NDArray[np.uint64]

_LOCI_PER_WORD = 32
_FIRST_ALLELES = np.uint64(0x5555555555555555)
# A history of this size and length leaves an r^2 near 0.2 between loci less than 1 cM apart.
_ANCESTORS = 100
_ANCESTRAL_GENERATIONS = 60
_LEAST_MINOR_FREQUENCY = 0.03


@dataclass(frozen=True)
class SimulatedMap:
    """Chromosomes of one Morgan, end to end. `positions` (loci,) ascend, in Morgans."""

    chromosomes: int
    positions: Floats

    def mate(
        self, genomes: Genomes, sires: Indices, dams: Indices, rng: np.random.Generator
    ) -> Genomes:
        """The genomes of one offspring for each pair of parents, which are rows of `genomes`."""
        offspring = self._gametes(genomes[sires], rng)
        offspring |= self._gametes(genomes[dams], rng) << np.uint64(1)
        return offspring

    def mate_at_random(self, genomes: Genomes, size: int, rng: np.random.Generator) -> Genomes:
        """The genomes of `size` offspring of even rows mated to odd rows."""
        sires, dams = 2 * rng.integers(len(genomes) // 2, size=(2, size))
        return self.mate(genomes, sires, dams + 1, rng)

    def calls(self, genomes: Genomes) -> Bytes:
        """The packed calls (loci, bytes) of the genomes."""
        rows = _core.Inputs.packed(genomes.view(np.uint8), _LOCI_PER_WORD * genomes.shape[1])
        packed = _core.transpose_packed(rows)[: len(self.positions)]
        call_alleles(packed)
        return packed

    def _gametes(self, parents: Genomes, rng: np.random.Generator) -> Genomes:
        """One gamete of each parent, in the places of the first alleles.

        The strand that is copied switches at each crossover, and before half of the chromosomes.
        A switch flips the rest of its own word, and through a running XOR all later words.
        """
        size, words = parents.shape
        crossovers = rng.poisson(size * self.chromosomes)
        assorted, starts = np.nonzero(rng.random((size, self.chromosomes)) < 0.5)
        rows = np.concatenate([assorted, rng.integers(size, size=crossovers)])
        places = np.concatenate([starts, rng.uniform(0, self.chromosomes, crossovers)])
        word, locus = np.divmod(np.searchsorted(self.positions, places), _LOCI_PER_WORD)
        second = np.zeros((size, words + 1), np.uint64)
        np.bitwise_xor.at(second, (rows, word), _FIRST_ALLELES)
        np.bitwise_xor.accumulate(second, axis=1, out=second)
        earlier_loci = (np.uint64(1) << 2 * locus.astype(np.uint64)) - np.uint64(1)
        np.bitwise_xor.at(second, (rows, word), _FIRST_ALLELES & earlier_loci)
        return (parents ^ (second[:, :words] & (parents ^ parents >> 1))) & _FIRST_ALLELES


def ancestors(
    loci: int, chromosomes: int, rng: np.random.Generator
) -> tuple[SimulatedMap, Genomes]:
    """A small population in which drift has built up linkage disequilibrium.

    It starts with spare loci, and keeps a random choice of those that still segregate.
    """
    candidates = 3 * loci // 2 + 20
    genetic_map = SimulatedMap(
        chromosomes, (np.arange(candidates) + 0.5) * chromosomes / candidates
    )
    frequencies = rng.uniform(0.1, 0.9, (candidates, 1))
    genomes = _pack(rng.random((_ANCESTORS, candidates, 2), np.float32) < frequencies)
    for _ in range(_ANCESTRAL_GENERATIONS):
        genomes = genetic_map.mate_at_random(genomes, _ANCESTORS, rng)
    bits = np.unpackbits(genomes.view(np.uint8), axis=1, count=2 * candidates, bitorder="little")
    frequencies = bits.mean(axis=0).reshape(candidates, 2).mean(axis=1)
    rare = np.minimum(frequencies, 1 - frequencies) < _LEAST_MINOR_FREQUENCY
    kept = np.sort(np.argsort(rare + rng.random(candidates))[:loci])
    alleles = bits.reshape(_ANCESTORS, candidates, 2).take(kept, axis=1)
    return SimulatedMap(chromosomes, genetic_map.positions[kept]), _pack(alleles)


def _pack(alleles: np.ndarray) -> Genomes:
    """The genomes of alleles (individuals, loci, 2) that are 0 or 1."""
    packed = np.packbits(alleles.reshape(len(alleles), -1), axis=1, bitorder="little")
    return np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))).view(np.uint64)
