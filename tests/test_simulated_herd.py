import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparsegs as sg
from sparsegs.cli import main
from sparsegs.data.simulation.meiosis import SimulatedMap


def herd(samples, markers, **options):
    return sg.simulate(samples, markers, population="herd", **options)


@given(
    samples=st.integers(8, 60),
    markers=st.integers(1, 70),
    generations=st.integers(1, 4),
    sires=st.integers(1, 9),
    litter_size=st.integers(1, 9),
    selection=st.booleans(),
    hidden_loci=st.booleans(),
)
def test_any_small_herd_obeys_its_pedigree(samples, markers, **options):
    sim = herd(samples, markers, additive=1, **options)
    records = sim.records
    assert list(records.index) == list(sim.genotypes.samples)
    assert np.isfinite(sim.phenotypes).all()
    assert (records.sire.isna() == (records.generation == 0)).all()
    young = records.dropna()
    X = pd.DataFrame(np.asarray(sim.genotypes), records.index)
    assert X.shape == (samples, markers)
    parents = np.array([X.loc[young.sire], X.loc[young.dam]])
    assert ((parents == 2).sum(axis=0) <= X.loc[young.index].to_numpy()).all()
    assert ((parents > 0).sum(axis=0) >= X.loc[young.index].to_numpy()).all()
    for column, sex in (("sire", "M"), ("dam", "F")):
        assert (records.sex[young[column]] == sex).all()
        assert np.array_equal(records.generation[young[column]], young.generation - 1)
    assert np.array_equal(records.herd[young.dam], young.herd)
    assert (young.groupby("generation").sire.nunique() <= options["sires"]).all()
    assert (young.groupby("litter").size() <= options["litter_size"]).all()
    assert (young.groupby("litter")[["sire", "dam", "hys"]].nunique() == 1).all(axis=None)


def test_gametes_recombine_as_haldane_says():
    positions = np.r_[np.linspace(0.01, 0.99, 50), np.linspace(1.01, 1.99, 14)]
    genetic_map = SimulatedMap(2, positions)
    heterozygote = np.full((1, 2), 0x5555555555555555, np.uint64)
    parents = np.zeros(20_000, int)
    genomes = genetic_map.mate(heterozygote, parents, parents, np.random.default_rng(0))
    X = np.asarray(sg.Genotypes.from_packed(genetic_map.calls(genomes), len(genomes)))
    linked = positions[:, None] // 1 == positions // 1
    expected = linked * np.exp(-2 * np.abs(positions[:, None] - positions))
    assert X.mean(axis=0) == pytest.approx(1, abs=0.025)
    assert np.corrcoef(X.T) == pytest.approx(expected, abs=0.03)


def test_drift_leaves_near_markers_in_disequilibrium():
    genotypes = herd(1000, 600, chromosomes=2, generations=1).genotypes
    squares = np.corrcoef(np.asarray(genotypes).T) ** 2
    markers = genotypes.marker_map
    linked = markers.chromosomes[:, None] == markers.chromosomes
    distances = np.abs(markers.positions[:, None] - markers.positions)
    assert squares[linked & (distances > 0) & (distances < 1e6)].mean() > 0.12
    assert squares[~linked].mean() < 0.02


def test_the_true_variances_are_the_arguments():
    options = {"heritability": 0.3, "litter_variance": 0.2, "herd_variance": 0.6, "herds": 1000}
    sim = herd(40_000, 60, additive=20, dominance=5, **options)
    records = sim.records.assign(rest=sim.phenotypes - sim.genetic_values)
    founders = sim.genetic_values[records.generation == 0]
    assert (founders.mean(), founders.var()) == pytest.approx((0, 0.3))
    young = records.dropna()
    assert young.groupby("litter").rest.var().mean() == pytest.approx(0.5, abs=0.02)
    litters = young.groupby(["hys", "litter"]).rest.mean()
    assert litters.groupby("hys").var().mean() == pytest.approx(0.2 + 0.5 / 4, abs=0.04)
    founder_records = records[records.generation == 0]
    assert founder_records.groupby("herd").rest.var().mean() < 0.7 + 0.3
    assert founder_records.rest.var() == pytest.approx(0.7 + 0.6, abs=0.08)


def test_selection_raises_the_mean_breeding_value():
    def gain(selection):
        sim = herd(2000, 300, additive=200, selection=selection)
        return sim.breeding_values[sim.records.generation == 4].mean()

    assert abs(gain(False)) < 0.6
    assert gain(True) > 1.5


def test_the_command_writes_the_herd_that_python_gives(tmp_path):
    words = "simulate --population herd --samples 50 --markers 60 --selection --hidden-loci --out"
    assert not main([*words.split(), str(tmp_path / "herd")])
    sim = herd(50, 60, selection=True, hidden_loci=True)
    table = pd.read_csv(tmp_path / "herd.csv", index_col="id")
    assert table[sim.records.columns].fillna("").equals(sim.records.fillna(""))
    assert table.trait.to_numpy() == pytest.approx(sim.phenotypes)
    assert sg.simulate(50, 60).records is None
