"""`sparsegs qc` against plain calculations and planted faults."""

from math import comb

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from genotype_files import population, write
from sparsegs import Genotypes, MarkerMap, _core, check_quality, write_bed
from sparsegs.cli import main
from sparsegs.data.pairs import Individuals
from sparsegs.data.parentage import checked_parents
from sparsegs.data.pedigree import Pedigree

P = 1200


def families(ploidy=2, errors=0.002, x="X", seed=0):
    """40 founders and 60 offspring. Even rows of diploids are male, with their dam's X twice."""
    rng = np.random.default_rng(seed)
    founders = rng.random((40, ploidy, P)) < rng.uniform(0.1, 0.9, P)
    on_x = (np.arange(P) >= 1000) & (ploidy == 2)
    founders[::2, 1] = np.where(on_x, founders[::2, 0], founders[::2, 1])
    sires, dams = 2 * rng.integers(20, size=(2, 60)) + [[0], [1]]
    paternal, maternal = (
        rng.permuted(founders[rows], axis=1)[:, : ploidy // 2].sum(axis=1) for rows in (sires, dams)
    )
    paternal[::2] = np.where(on_x, maternal[::2], paternal[::2])
    counts = np.r_[founders.sum(axis=1), paternal + maternal].astype(float)
    counts = np.where(
        rng.random(counts.shape) < errors, rng.integers(ploidy + 1, size=(100, P)), counts
    )
    markers = MarkerMap(
        P, None, np.where(on_x, x, (1 + np.arange(P) // 200).astype(str)), range(1, P + 1)
    )
    geno = Genotypes(counts, [f"a{k}" for k in range(100)], markers, ploidy=ploidy)
    names = geno.samples
    return geno, pd.DataFrame({"id": names[40:], "sire": names[sires], "dam": names[dams]})


def changed(geno, counts):
    return Genotypes(counts, geno.samples, geno.marker_map, ploidy=geno.ploidy)


@given(st.integers(0, 40), st.integers(0, 40), st.integers(0, 40))
def test_the_exact_test_sums_the_chances_that_are_no_greater(a, h, b):
    n, rare = a + h + b, 2 * a + h

    def ways(k):
        return comb(n, k) * 2**k * comb(n - k, (rare - k) // 2) if (rare + k) // 2 <= n else 0

    every = [ways(k) for k in range(rare % 2, rare + 1, 2)]
    expected = sum(w for w in every if w <= ways(h)) / sum(every)
    assert _core.hardy_weinberg(np.array([[a, h, b]]))[0] == pytest.approx(expected, rel=1e-9)


@given(st.integers(1, 70), st.integers(0, 99))
def test_packed_comparisons_agree_with_plain_ones(p, seed):
    geno = population(9, p, seed, missing=0.3)
    floats = Genotypes.from_dosages(np.asarray(geno, np.float32), None, None, 2)
    first, second = np.random.default_rng(seed).integers(9, size=(2, 20))
    packed, plain = Individuals(geno, 1), Individuals(floats, 1)
    assert_array_equal(packed.compare(first, second), plain.compare(first, second))
    assert_array_equal(packed.counts(), plain.counts())


@pytest.mark.parametrize("n", [13, 300])
def test_the_tables_agree_with_plain_calculations(n):
    geno = population(n, 80)
    geno = Genotypes(np.asarray(geno), geno.samples, geno.markers)
    quality, x = check_quality(geno), np.asarray(geno)
    called, means = ~np.isnan(x), np.nanmean(x, axis=0)
    for table, axis in (quality.individuals, 1), (quality.markers, 0):
        assert_allclose(table["call_rate"], called.mean(axis))
        assert_allclose(table["heterozygosity"], (x == 1).sum(axis) / called.sum(axis))
    assert_allclose(quality.markers["frequency"], means / 2)
    common = np.minimum(means, 2 - means) >= 0.02
    z = np.nan_to_num(x - means)[:, common] / np.sqrt(means * (1 - means / 2))[common]
    vectors, sizes, _ = np.linalg.svd(z)
    assert_allclose(quality.explained[:3], (sizes**2 / np.sum(z**2))[:3], rtol=1e-3)
    assert abs(np.corrcoef(quality.individuals["pc1"], vectors[:, 0])[0, 1]) > 0.999


def test_duplicates_with_errors_and_on_a_sparser_chip():
    geno, _ = families()
    counts = np.asarray(geno)
    counts[[70, 80, 90]] = counts[[3, 50, 7]]
    counts[80, ::60] = (counts[80, ::60] + 1) % 3
    counts[90, np.arange(P) % 5 > 0] = np.nan
    found = check_quality(changed(geno, counts)).duplicates
    assert found.to_numpy().tolist() == [
        ["a70", "a3", P, 0],
        ["a80", "a50", P, 20],
        ["a90", "a7", 240, 0],
    ]


@pytest.mark.parametrize(
    "options", [{}, {"x": "30"}, {"errors": 0.05}, {"errors": 0}, {"ploidy": 4}], ids=str
)
def test_wrong_parents_and_no_others_are_in_conflict(options):
    geno, parents = families(**options)
    wrong = np.arange(0, 60, 4)
    parents.loc[wrong, "sire"] = [f"a{(int(name[1:]) + 2) % 40}" for name in parents["sire"][wrong]]
    counts = np.asarray(geno)
    counts[41, 20:] = np.nan
    pairs = check_quality(changed(geno, counts), parents).parentage
    verdicts = pairs.groupby("verdict")["id"].agg(list)
    assert verdicts["conflict"] == list(parents["id"][wrong])
    assert verdicts["too few calls"] == ["a41", "a41"]
    assert pairs["shared_calls"].max() == (1000 if geno.ploidy == 2 else P)


@pytest.mark.parametrize("x", ["X", "30", "0", None])
def test_a_fit_removes_only_wrong_parents_and_none_without_a_map(x):
    geno, parents = families(errors=0.01, x=x or "X")
    true = Pedigree.of(*parents.to_numpy().T)
    parents.loc[:4, "dam"] = [f"a{(int(name[1:]) + 2) % 40}" for name in parents["dam"][:5]]
    given = Pedigree.of(*parents.to_numpy().T)
    if x is None:
        geno = Genotypes(np.asarray(geno), geno.samples)
    checked, table = checked_parents(given, geno, 1)
    wrong = given.find(parents["id"][:5]) if x else []
    assert np.flatnonzero(checked.dams != given.dams).tolist() == list(wrong)
    assert (checked.sires == given.sires).all()
    assert table["id"][table["role"] == "dam"].tolist() == list(parents["id"][:5])
    assert ("set to unknown: 5" if x else "no map") in checked.notes[-1]
    assert not checked_parents(true, geno, 1)[1]["removed"].any()


def test_inbred_lines_are_not_in_conflict_with_their_parents():
    rng = np.random.default_rng(0)
    lines = 2 * rng.integers(2, size=(20, P))
    lines[2:12] = np.where(rng.random((10, P)) < 0.5, lines[0], lines[1])
    parents = pd.DataFrame({"id": [*map(str, range(3, 13))], "sire": "1", "dam": "2"})
    assert set(check_quality(lines, parents).parentage["verdict"]) == {"inbred"}


def test_polyploid_proportions():
    geno, _ = families(ploidy=4, errors=0)
    counts = np.asarray(geno)[:40]
    counts[:, 0] = 4 * (np.arange(40) % 2)
    chances = check_quality(Genotypes(counts, ploidy=4)).markers["hardy_weinberg_p"]
    assert chances[0] < 1e-6
    assert 0.02 < np.mean(chances[1:] < 0.05) < 0.08


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    geno, parents = families()
    names = ["<b>&", *geno.samples[1:]]
    counts = np.asarray(geno)
    counts[0, 100:] = np.nan
    write_bed(Genotypes(counts, names, geno.marker_map), "herd")
    parents.loc[0, "dam"] = "a99"
    listed = parents.set_index("id").reindex(names).fillna("0")
    write(tmp_path / "herd.fam", ([0, *row, 0, -9] for row in listed.itertuples()))
    assert main(["qc", "herd.bed", "--out", "qc"]) == 0
    assert "tested pairs" in (printed := capsys.readouterr().out)
    assert "1 ('a40')" in printed
    page = (tmp_path / "qc/qc.html").read_text()
    assert ("&lt;b&gt;&amp;" in page, "<b>" in page) == (True, False)
    listed[1:].to_csv("pedigree.csv")
    assert main(["qc", "herd.bed", "--pedigree", "pedigree.csv", "--out", "qc"]) == 0
    assert "pedigree lacks: 1 ('<b>&')" in (printed := capsys.readouterr().out)
    assert "1 ('a40')" in printed
    write_bed(geno[:2, :1], "herd")
    assert main(["qc", "herd.bed", "--out", "qc"]) == 0
    assert not (tmp_path / "qc/parentage.csv").exists()


def test_malformed_counts_are_refused():
    for counts in ([[1, 2]], [[-1, 0, 0]]):
        with pytest.raises(ValueError, match="three counts"):
            _core.hardy_weinberg(np.array(counts))
