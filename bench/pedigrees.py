"""Large simulated pedigrees, and the timed jobs of reading and using them."""

import numpy as np

import sparsegs as sg


def simulate_pedigree(
    size: int, generations: int = 10, sires: int = 500, litter: int = 4, seed: int = 0
) -> sg.Pedigree:
    """`size` animals in equal generations, in which even positions are male.

    Each generation has `sires` sires, and a dam for every `litter` offspring. A quarter of the
    parents are from the generation before last, and every offspring is a mating of its own.
    """
    rng, cohort = np.random.default_rng(seed), max(2, size // generations // 2 * 2)
    parents = np.full((2, size), -1, np.int32)
    for start in range(cohort, size, cohort):
        born = min(cohort, size - start)
        for sex, count in enumerate([sires, cohort // litter]):
            count = np.clip(count, 1, cohort // 2)
            back = np.where((rng.random(count) < 0.25) & (start > cohort), 2, 1)
            chosen = start - back * cohort + 2 * rng.permutation(cohort // 2)[:count] + sex
            parents[sex, start : start + born] = rng.choice(chosen, born)
    names = [f"A{number}" for number in range(10_000_001, 10_000_001 + size)]
    return sg.Pedigree.of_positions(parents[0], parents[1], names)


def simulate_values(pedigree: sg.Pedigree, traits: int = 1, seed: int = 0) -> np.ndarray:
    """Breeding values (N, traits) whose covariance is A."""
    deviations = np.random.default_rng(seed).standard_normal((len(pedigree), traits))
    return pedigree.descend(deviations * np.sqrt(pedigree.sampling_variances)[:, None])


def choose_genotyped(pedigree: sg.Pedigree, count: int, seed: int = 0) -> np.ndarray:
    """A mask of `count` animals, at random from the youngest third; sires get no preference."""
    size = len(pedigree)
    mask = np.zeros(size, bool)
    mask[size - 1 - np.random.default_rng(seed).permutation(max(count, size // 3))[:count]] = True
    return mask
