"""A plain simulation of meiosis on known haplotypes, and small populations of parents."""

import numpy as np

import sparsegs as sg

CHROMOSOMES = 10


def marker_map(markers):
    """Chromosomes of one Morgan and 100 Mb."""
    chromosomes, places = np.divmod((np.arange(markers) + 0.5) * CHROMOSOMES / markers, 1)
    names = [f"m{j}" for j in range(markers)]
    return sg.MarkerMap(markers, names, (chromosomes + 1).astype(int), np.rint(places * 1e8))


def gametes(haplotypes, rng):
    """One gamete (n, p) of each individual (n, 2, p), under Haldane's map."""
    count, _, markers = haplotypes.shape
    places = marker_map(markers)
    chances = (1 - np.exp(-2 * np.abs(np.diff(places.positions, prepend=0)) / 1e8)) / 2
    chances[np.unique(places.chromosomes, return_index=True)[1]] = 0.5
    strands = np.logical_xor.accumulate(rng.random((count, markers), np.float32) < chances, axis=1)
    return np.where(strands, haplotypes[:, 0], haplotypes[:, 1])


def mate(mothers, fathers, rng):
    return np.stack([gametes(mothers, rng), gametes(fathers, rng)], axis=1)


def doubled(haplotypes, rng):
    return np.repeat(gametes(haplotypes, rng)[:, None], 2, axis=1)


def population(size, markers, rng, inbred=False):
    """Haplotypes (size, 2, markers) that descend from a few founders, and so show linkage."""
    people = (rng.random((4, 2, markers)) < rng.uniform(0.2, 0.8, markers)).astype(np.int8)
    for count in (40, 40, 40, size):
        people = mate(*people[rng.integers(len(people), size=(2, count))], rng)
    return doubled(people, rng) if inbred else people


def genotypes(haplotypes):
    names = [f"L{i}" for i in range(len(haplotypes))]
    return sg.Genotypes(haplotypes.sum(axis=1), names, marker_map(haplotypes.shape[2]))


def progeny(first, second, kind, count, rng):
    """The counts (count, p) of offspring of two parents' haplotypes, each from its own F1."""
    f1 = mate(*(np.broadcast_to(parent, (count, *parent.shape)) for parent in (first, second)), rng)
    return (f1 if kind == "f1" else mate(f1, f1, rng) if kind == "f2" else doubled(f1, rng)).sum(1)


def genetic_values(counts, seed=0):
    """A trait with additive effects, directional dominance and one large interaction."""
    rng, counts = np.random.default_rng(seed), np.asarray(counts, float)
    additive, dominant = rng.normal(size=(2, counts.shape[1])) / np.sqrt(counts.shape[1])
    heterozygous = counts == 1
    large = 1.5 * heterozygous[:, 7] + 0.7 * (counts[:, 3] - 1) * (counts[:, -3] - 1)
    return counts @ additive + heterozygous @ np.abs(dominant) + large
