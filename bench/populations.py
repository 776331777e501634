"""Problems with a pedigree.

Their folders hold `pedigree.csv`, the records `y.csv`, everybody's genotypes `train.bed`, and the
youngest animals' `test.bed`, whose breeding values are `truth.f64`. A "programme" is a selected
herd of `samples` animals; the sires, the young and 60% of the others are genotyped. Its records
also have a litter, a `second` trait and a binary one, `sick`. A "country" has `samples` genotyped
animals, 20 times as many in its pedigree, and 10 times as many records.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import sparsegs as sg

from .pedigrees import choose_genotyped, simulate_pedigree
from .spec import Problem

_SEGMENT = 500  # markers that are inherited together
_HAPLOTYPES = 200  # of a segment, among the founders
_GROUP = 20  # records
_HERITABILITY = 0.3
_TESTED = 1000


def write(problem: Problem, folder: Path) -> None:
    make = _programme if problem.source == "programme" else _country
    pedigree, records, X, truth = make(problem.samples, problem.markers)
    pedigree.fillna("0").to_csv(folder / "pedigree.csv", index=False)
    records.to_csv(folder / "y.csv", index=False, float_format="%.5g")
    records["y"].to_numpy().tofile(folder / "y.f64")
    sg.write_bed(X, folder / "train.bed")
    sg.write_bed(X[len(X) - len(truth) :], folder / "test.bed")
    truth.tofile(folder / "truth.f64")


def _programme(
    animals: int, markers: int
) -> tuple[pd.DataFrame, pd.DataFrame, sg.Genotypes, np.ndarray]:
    herd = sg.simulate(
        animals,
        markers,
        population="herd",
        additive=max(markers // 7, 1),
        hidden_loci=True,
        heritability=_HERITABILITY,
        generations=6,
        litter_size=6,
        herds=max(animals // 450, 1),
        selection=True,
    )
    assert herd.records is not None
    table = herd.records.assign(id=herd.genotypes.samples, y=herd.phenotypes)
    young = (table["generation"] == table["generation"].max()).to_numpy()
    chosen = np.random.default_rng(0).random(animals) < 0.6
    typed = young | chosen | table["id"].isin(table["sire"]).to_numpy()
    records = table.loc[~young, ["id", "y", "hys", "sex"]]
    noise = np.random.default_rng(1).normal(0, 0.8, len(table))[~young]
    records = records.assign(
        litter=table["litter"],
        second=0.8 * herd.breeding_values[~young] + noise,
        sick=(records["y"] > records["y"].quantile(0.85)).astype(int),
    )
    return table[["id", "sire", "dam"]], records, herd.genotypes[typed], herd.breeding_values[young]


def _country(
    typed: int, markers: int
) -> tuple[pd.DataFrame, pd.DataFrame, sg.Genotypes, np.ndarray]:
    rng, animals = np.random.default_rng(0), 20 * typed
    pedigree = simulate_pedigree(animals, sires=max(typed // 200, 2))
    rows = np.flatnonzero(choose_genotyped(pedigree, typed))
    packed, values = np.empty((markers, -(-typed // 4)), np.uint8), np.zeros(animals)
    cohorts = [np.flatnonzero(pedigree.generations == k) for k in np.unique(pedigree.generations)]
    for start in range(0, markers, _SEGMENT):
        width = min(_SEGMENT, markers - start)
        pool = (rng.random((width, _HAPLOTYPES)) < rng.uniform(0.1, 0.9, (width, 1))).view(np.uint8)
        origins = rng.integers(_HAPLOTYPES, size=(2, animals), dtype=np.uint8)
        for cohort in cohorts[1:]:
            parents = np.array([pedigree.sires[cohort], pedigree.dams[cohort]])
            origins[:, cohort] = origins[rng.integers(2, size=parents.shape), parents]
        values += (rng.normal(size=width) @ pool)[origins].sum(axis=0)
        first, second = (pool.take(strand, axis=1) for strand in origins[:, rows])
        codes = np.pad(2 * (1 - (first & second)) + 1 - (first | second), [(0, 0), (0, -typed % 4)])
        packed[start : start + width] = sum(codes[:, k::4] << 2 * k for k in range(4))
    values = (values - values.mean()) * np.sqrt(_HERITABILITY) / values[cohorts[0]].std()
    segments, places = np.divmod(np.arange(markers), _SEGMENT)
    genome = sg.MarkerMap(
        markers, None, segments * 20 * _SEGMENT // markers + 1, segments * _SEGMENT + places + 1
    )
    X = sg.Genotypes.from_packed(packed, typed, pedigree.names[rows], genome)

    tested = rows[-min(_TESTED, typed // 5) :]
    recorded = np.sort(rng.permutation(tested[0])[: 10 * typed])
    # Groups are of animals born at about the same time.
    groups = (
        np.argsort(np.argsort(recorded + rng.normal(0, animals / 100, len(recorded)))) // _GROUP
    )
    y = values[recorded] + rng.normal(0, 0.5, groups.max() + 1)[groups] + 0.8 * (recorded % 2)
    y += rng.normal(0, np.sqrt(1 - _HERITABILITY), len(y))
    columns = {"id": pedigree.names[recorded], "y": y, "hys": groups, "sex": recorded % 2}
    return pedigree.parents(), pd.DataFrame(columns), X, values[tested]
