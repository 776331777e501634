"""Untidy random pedigrees, and their relationships by the tabular method."""

import numpy as np

import sparsegs as sg


def random_pedigree(size, seed, ploidy=2, reach=30):
    """Parents are among the last ``reach`` individuals; some are unknown, and some are selfed."""
    rng = np.random.default_rng(seed)
    parents = np.maximum(np.arange(size) - rng.integers(1, reach + 1, (2, size)), -1)
    parents[rng.random((2, size)) < 0.1] = -1
    selfed = rng.random(size) < 0.1
    parents[1, selfed] = parents[0, selfed]
    return sg.Pedigree.of_positions(*parents, ploidy=ploidy)


def relationships(pedigree):
    """A from kinships: the chance that an allele of each of two individuals is the same."""
    size, ploidy = len(pedigree), pedigree.ploidy
    kinship, inbreeding = np.zeros((size + 1, size + 1)), np.zeros(size + 1)
    same_gamete = (ploidy / 2 - 1) / (ploidy - 1)
    for i, (sire, dam) in enumerate(zip(pedigree.sires, pedigree.dams, strict=True)):
        kinship[i, :i] = kinship[:i, i] = (kinship[sire, :i] + kinship[dam, :i]) / 2
        within = (inbreeding[sire] + inbreeding[dam]) / 2
        inbreeding[i] = same_gamete * within + (1 - same_gamete) * kinship[sire, dam]
        kinship[i, i] = (1 + (ploidy - 1) * inbreeding[i]) / ploidy
    return ploidy * kinship[:size, :size]
