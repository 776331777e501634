import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import breeding
import sparsegs as sg
from sparsegs.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:.*holds training individuals")


@pytest.fixture(scope="module")
def trial():
    """Lines, and the true values of a factorial of which two fifths were grown."""
    rng = np.random.default_rng(0)
    lines = breeding.genotypes(breeding.population(50, 200, rng, inbred=True))
    i, j = np.indices((30, 20)).reshape(2, -1) + np.array([[0], [30]])
    truth = breeding.genetic_values((np.asarray(lines)[i] + np.asarray(lines)[j]) / 2)
    table = pd.DataFrame({"female": lines.samples[i], "male": lines.samples[j], "truth": truth})
    table["site"] = rng.choice(["north", "south"], len(table))
    table["y"] = truth + 3 * (table["site"] == "north") + rng.normal(0, 0.4, len(table))
    return lines, table, rng.random(len(table)) < 0.4


@given(
    st.integers(1, 9), st.sampled_from([(0, 2), (0, 1, 2), (0, 1, 2, np.nan)]), st.integers(0, 99)
)
def test_a_cross_has_the_mean_of_its_parents(count, calls, seed):
    rng = np.random.default_rng(seed)
    counts = np.vstack([rng.choice(calls, (count, 11)), np.zeros((1, 11))])
    parents, i, j = sg.Genotypes(counts), np.arange(count + 1), rng.permutation(count + 1)
    built = sg.hybrids(parents, parents.samples[i], parents.samples[j])
    filled = np.where(np.isnan(counts), np.nanmean(counts, axis=0), counts)
    assert_allclose(np.asarray(built), (filled[i] + filled[j]) / 2, atol=1e-6)
    assert built.samples[0] == f"1 x {j[0] + 1}"
    assert built.packed is not None or len(calls) > 2


def test_missing_calls_of_parents_are_imputed():
    rng = np.random.default_rng(0)
    lines = breeding.genotypes(breeding.population(150, 600, rng, inbred=True))
    counts = np.where(rng.random(lines.shape) < 0.05, np.nan, np.asarray(lines))
    pairs = lines.samples[:20], lines.samples[20:40]
    truth = np.asarray(sg.hybrids(lines, *pairs))
    imputed = np.asarray(sg.hybrids(sg.Genotypes(counts, lines.samples, lines.marker_map), *pairs))
    by_means = np.where(np.isnan(counts), lines.means(), counts)[:40].reshape(2, 20, -1).mean(0)
    assert np.mean((imputed - truth) ** 2) < 0.8 * np.mean((by_means - truth) ** 2)


def test_parents_of_candidates_are_imputed_as_those_of_records():
    rng = np.random.default_rng(0)
    groups = [breeding.population(25, 600, rng, inbred=True) for _ in range(2)]
    lines = breeding.genotypes(np.vstack(groups))
    pairs = [lines.samples[side] for side in np.indices((25, 25)).reshape(2, -1) + np.c_[[0, 25]]]
    y = breeding.genetic_values(sg.hybrids(lines, *pairs)) + rng.normal(size=625)
    counts = np.where(rng.random(lines.shape) < 0.05, np.nan, np.asarray(lines))
    gappy = sg.Genotypes(counts, lines.samples, lines.marker_map)
    records = pd.DataFrame({"f": pairs[0], "m": pairs[1], "y": y})[::3]
    model = sg.evaluate(records, gappy, trait="y", parents="f,m", model="gblup")
    listed, direct = (
        sg.predict_hybrids(model, gappy, *pairs),
        model.predict(sg.hybrids(gappy, *pairs)),
    )
    assert np.std(listed["prediction"] - direct.to_numpy()) < 0.01 * direct.std()
    assert listed["call_rate"].mean() == pytest.approx(0.95, abs=0.01)


@pytest.mark.parametrize("options", [{}, {"model": "gblup", "kernels": ("additive", "dominance")}])
def test_combining_abilities_follow_the_truth(trial, options):
    lines, table, grown = trial
    model = sg.evaluate(
        table[grown], lines, trait="y", parents="female,male", factors="site", **options
    )
    true = table.pivot(index="female", columns="male", values="truth")
    true -= true.to_numpy().mean()
    general = pd.concat([true.mean(axis=1), true.mean(axis=0)])
    specific = true.sub(true.mean(axis=1), axis=0).sub(true.mean(axis=0)).unstack()
    parts = dict(iter(model.abilities_.groupby("ability")))
    ours = parts["general"].set_index("parent")["value"]
    assert ours.corr(general) > 0.9
    assert np.polyfit(ours, general[ours.index], 1)[0] == pytest.approx(1, abs=0.2)
    assert parts["general"]["crosses"].sum() == 2 * len(parts["specific"]) == 2 * grown.sum()
    ours = parts["specific"].set_index(["other_parent", "parent"])["value"]
    assert np.corrcoef(ours, specific[ours.index])[0, 1] > 0.6
    ranked = sg.rank_crosses(model, lines, true.index, true.columns)
    new = ranked.merge(
        table[~grown], left_on=["parent", "other_parent"], right_on=["female", "male"]
    )
    assert ranked["performance"].is_monotonic_decreasing
    assert new["performance"].corr(new["truth"]) > new["mean"].corr(new["truth"]) + 0.02


def test_joint_models_give_abilities_across_environments_or_by_trait(trial):
    lines, table, grown = trial
    options = {"parents": "female,male", "model": "gblup"}
    across = sg.evaluate(table[grown], lines, trait="y", environment="site", **options).abilities_
    records = table[grown].assign(other=-table["truth"] + np.cos(50 * table["y"]))
    by_trait = sg.evaluate(records, lines, trait="y,other", joint=True, factors="site", **options)
    general = by_trait.abilities_.query("ability == 'general'")
    general = general.pivot(index="parent", columns="trait", values="value")
    correlations = general.corrwith(across[:50].set_index("parent")["value"])
    assert correlations["y"] > 0.9 > -0.9 > correlations["other"]


def test_a_diallel_is_split_by_least_squares(trial):
    lines, table, grown = trial
    model = sg.evaluate(table[grown], lines, trait="y", parents=["female", "male"], factors="site")
    crosses, abilities = sg.rank_crosses(model, lines[:6], abilities=True)
    design = sum(
        crosses[side].to_numpy()[:, None] == lines.samples[:6] for side in crosses.columns[:2]
    )
    centred = crosses["performance"] - crosses["performance"].mean()
    general = np.linalg.lstsq(design, centred)[0]
    assert_allclose(abilities["value"][:6], np.sort(general)[::-1], atol=1e-6)
    assert_allclose(abilities["value"][6:], np.sort(centred - design @ general)[::-1], atol=1e-6)


def test_heterozygous_parents_agree_between_crosses_and_predict(trial):
    _, table, grown = trial
    parents = breeding.genotypes(breeding.population(50, 200, np.random.default_rng(0)))
    variances = {"additive": 1, "dominance": 1, "gaussian": 1, "residual": 1}
    options = {"model": "gblup", "kernels": [*variances][:3], "variances": variances}
    with pytest.warns(UserWarning, match="the parents are not inbred"):
        model = sg.evaluate(table[grown], parents, trait="y", parents="female,male", **options)
    ranked = sg.rank_crosses(model, parents[:8])
    listed = sg.predict_hybrids(model, parents, ranked["parent"], ranked["other_parent"])
    assert_allclose(listed["prediction"], ranked["performance"], atol=1e-3)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"parents": "female"}, "takes two columns"),
        ({}, {"parents": "female,sire"}, "no column 'sire'"),
        ({"male": "x"}, {}, "1 parents have no genotypes: 'x'"),
        ({"male": None}, {}, "no row names both parents"),
        ({"name": "H"}, {"id": "name"}, "'H' is listed with different parents"),
    ],
)
def test_bad_parents_are_named(trial, change, options, message):
    options = {"trait": "y", "parents": "female,male"} | options
    with pytest.raises(ValueError, match=message):
        sg.evaluate(trial[1].assign(**change), trial[0], **options)


def test_the_commands_equal_a_fit_on_the_hybrids_own_genotypes(
    trial, tmp_path, monkeypatch, capsys
):
    lines, table, grown = trial
    monkeypatch.chdir(tmp_path)
    sg.write_bed(lines, "lines")
    i, j = (table[side].str[1:].astype(int) for side in ("female", "male"))
    X = (np.asarray(lines)[i] + np.asarray(lines)[j]) / 2
    direct = sg.GBLUP().fit(X[grown], table["y"][grown], covariates=table[["site"]][grown])
    table[grown].to_csv("grown.csv", index=False)
    table[~grown].to_csv("new.csv", index=False)
    common = "lines.bed grown.csv --trait y --parents female,male --factors site --model gblup"
    predict = "predict m lines.bed --crosses new.csv --parents female,male --out p.csv"
    for command in (
        f"fit {common} --out m --abilities a.csv",
        predict,
        f"{predict} --covariates new.csv",
    ):
        assert main(command.split()) == 0
    found = pd.read_csv("p.csv")
    assert_allclose(
        found["prediction"], direct.predict(X[~grown], table[["site"]][~grown]), 1e-3, 1e-3
    )
    assert_allclose(found["reliability"], direct.reliabilities(X[~grown]), atol=1e-3)
    assert (found["id"] == found["parent"] + " x " + found["other_parent"]).all()
    with open("grown.csv", "a") as file:
        file.write("L1,unknown,0,north,3\nL2,,0,north,3\n")
    assert main(f"cv {common} --groups female --out cv --no-refit".split()) == 0
    log = capsys.readouterr().err
    assert "1 parents have no genotypes: 'unknown'" in log
    assert "1 rows that lack a parent" in log
    assert main(["predict", "m", "lines.bed", "--parents", "a,b", "--out", "p.csv"]) == 1


def test_a_cross_may_be_listed_for_each_of_its_plots(trial):
    lines, table, _ = trial
    plots = table.iloc[[0, 1, 0]]
    X = sg.hybrids(lines, plots["female"], plots["male"])
    assert X.samples[0] == X.samples[2] != X.samples[1]
    assert_allclose(np.asarray(X)[0], np.asarray(X)[2])
    with pytest.raises(ValueError, match="different parents"):
        sg.hybrids(lines, plots["female"], plots["male"], ["a", "a", "b"])


def test_both_ways_of_turning_imputation_off_reach_the_parents(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    lines = breeding.genotypes(breeding.population(150, 600, rng, inbred=True))
    counts = np.where(rng.random(lines.shape) < 0.05, np.nan, np.asarray(lines))
    sg.write_bed(sg.Genotypes(counts, lines.samples, lines.marker_map), "lines")
    female, male = rng.choice(lines.samples[:20], 150), rng.choice(lines.samples[20:40], 150)
    y = breeding.genetic_values(sg.hybrids(lines, female, male))
    pd.DataFrame({"female": female, "male": male, "y": y}).to_csv("grown.csv", index=False)

    def values(option):
        data = "lines.bed grown.csv --trait y --parents female,male --model gblup"
        assert main(f"fit {data} --out m --values v.csv {option}".split()) == 0
        return pd.read_csv("v.csv")["prediction"]

    plain = values("--no-impute")
    assert plain.equals(values("--set impute=False"))
    assert not plain.equals(values(""))
