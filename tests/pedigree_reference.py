"""Untidy random pedigrees, small herds, and their relationships as dense matrices."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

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


def single_step(A, counts, places, on_founders=False):
    """H as Legarra et al. (2009) write it, with the customary G or with one on the founders."""
    among, centred = A[places][:, places], counts - counts.mean(axis=0)
    slope = (among.diagonal().mean() - among.mean()) / np.mean(np.sum(centred**2, axis=1))
    mean, polygenic = among.mean(), 0.05
    if on_founders:
        weights = np.linalg.solve(among, np.ones(len(places)))
        mean, polygenic = 1 / weights.sum(), 0.2
        centred = counts - mean * weights @ counts
    T = np.linalg.solve(among, A[places])
    return A + (1 - polygenic) * T.T @ (mean + slope * centred @ centred.T - among) @ T


@dataclass
class Flock:
    """Five generations. The last, the young, has genotypes and no records."""

    pedigree: sg.Pedigree
    records: pd.DataFrame
    genotypes: sg.Genotypes
    young: sg.Genotypes
    truth: pd.Series

    @classmethod
    def of(cls, animals, markers, loci=100, genotyped=0.5, heritability=0.5):
        design = {"additive": loci, "heritability": heritability, "sires": 8, "herds": 1}
        herd = sg.simulate(animals, markers, population="herd", random_state=0, **design)
        X = herd.genotypes
        table = herd.records.reset_index(drop=True).assign(id=X.samples, y=herd.phenotypes)
        young = (table["generation"] == table["generation"].max()).to_numpy()
        typed = np.random.default_rng(0).random(animals) < genotyped
        typed |= young | table["id"].isin(table["sire"]).to_numpy()
        pedigree = sg.read_pedigree(table[["id", "sire", "dam"]])
        records = table.loc[~young, ["id", "y", "hys", "litter", "generation"]]
        return cls(
            pedigree, records, X[typed], X[young], pd.Series(herd.breeding_values, X.samples)
        )
