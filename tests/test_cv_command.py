"""``sparsegs cv`` with the options of ``fit``, held against fits of the training part."""

import argparse
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sparsegs as sg
from sparsegs.cli import cv, fit, main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def run(line):
    assert main(shlex.split(f"cv {line} --out cv")) == 0
    return pd.read_csv("cv/predictions.csv", dtype={"fold": str})


def subsets(model="GBLUP"):
    return pd.read_csv("cv/details.csv").query("model == @model").set_index("subset")


@pytest.fixture(scope="module")
def sim():
    return sg.simulate(90, 60, additive=8, heritability=0.8)


@pytest.fixture(autouse=True)
def records(sim, tmp_path, monkeypatch):
    """Three generations of 30, of which the last 20 have no genotypes."""
    monkeypatch.chdir(tmp_path)
    rng, ids, number = np.random.default_rng(0), sim.genotypes.samples, np.arange(90)
    sg.write_bed(sim.genotypes[:70], "geno")
    parents = [np.where(number < 30, "0", ids[number // 6 * 2 + k]) for k in (0, 1)]
    pd.DataFrame({"id": ids, "sire": parents[0], "dam": parents[1]}).to_csv("ped.csv", index=False)
    table = pd.DataFrame({"id": ids, "a": sim.phenotypes, "year": number // 30, "k": number % 2})
    table = table.assign(b=50 + 9 * (table.a + rng.normal(size=90)), pen=number % 3)
    table.to_csv("y.csv", index=False)
    return table.set_index("id")


@pytest.fixture
def trial(records):
    """The genotyped lines in three environments, one a year."""
    rng, plots = np.random.default_rng(1), pd.concat([records[:70]] * 3)
    year = np.repeat([0, 1, 2], 70)
    plots = plots.assign(
        env=[f"e{k}" for k in year], year=year, cv2=(np.arange(210) % 70 + year) % 2
    )
    plots["a"] += 10 * year + 0.5 * rng.normal(size=210)
    plots.to_csv("plots.csv")
    return plots


def test_cv_has_every_option_of_fit():
    parsers = argparse.ArgumentParser(), argparse.ArgumentParser()
    fit.add_arguments(parsers[0])
    cv.add_arguments(parsers[1])
    of_fit, of_cv = (set(parser._option_string_actions) for parser in parsers)
    assert of_fit < of_cv


def test_records_without_genotypes_train_but_are_not_tested(sim, records):
    table = run("geno.bed y.csv --trait a --factors pen --folds k --model gblup --no-refit")
    assert sorted(table.id) == sorted(records.index[:70])
    held = table.query("fold == '1'").set_index("id")
    model = sg.evaluate(
        records.query("k == 0"), "geno.bed", trait="a", factors="pen", model="gblup"
    )
    assert model.n_ungenotyped_ == 10
    assert held.prediction.tolist() == pytest.approx(model.predict(sim.genotypes[1:70:2]))


@pytest.mark.parametrize("genotypes", ["geno.bed", None])
def test_with_a_pedigree_everybody_is_tested_beside_the_parent_average(records, genotypes):
    given = "--variances additive=0.6,residual=0.4 --keep-parents --model gblup"
    table = run(f"{genotypes or ''} y.csv --pedigree ped.csv --trait a --folds k {given}")
    assert len(table) == 90
    options = {"pedigree": "ped.csv", "variances": "additive=0.6,residual=0.4", "model": "gblup"}
    own, plain = (
        sg.evaluate(records.query("k == 0"), X, trait="a", keep_parents=True, **options)
        .values(X and sg.read_genotypes(X), ungenotyped=True)
        .set_index("id")
        for X in (genotypes, None)
    )
    held = table.query("fold == '1'").set_index("id")
    assert held.prediction.tolist() == pytest.approx(own.prediction[held.index].tolist())
    young = pd.read_csv("ped.csv", index_col="id")[31::2]
    average = np.mean([plain.prediction[young[role]] for role in young], axis=0)
    assert held["parent average"][young.index].tolist() == pytest.approx(average)
    assert pd.read_csv("cv/scores.csv").model.tolist() == ["GBLUP", "parent average"]
    expected = {"within families", *["with genotypes", "without genotypes"] * bool(genotypes)}
    assert set(subsets().index) == expected


def test_python_validates_a_table_as_the_command_does(trial):
    options = "--environment env --sparse-testing env --family pen --folds 3 --seed 4"
    table = run(f"geno.bed plots.csv --trait a {options} --model gblup --no-refit")
    design = {"environment": "env", "sparse_testing": "env", "family": "pen", "folds": 3, "seed": 4}
    result = sg.validate(trial, "geno.bed", trait="a", model="gblup", **design)
    assert result.predictions.GBLUP.tolist() == pytest.approx(table.prediction.tolist())
    assert result.models == ["GBLUP", "line mean", "family mean"]
    assert subsets().index.tolist() == ["within families", "e0", "e1", "e2"]


def test_a_pedigree_alone_from_python(records):
    model = sg.GBLUP(pedigree=sg.read_pedigree("ped.csv"))
    found = sg.cross_validate(model, None, records.a, folds=records.k).predictions
    table = run("y.csv --pedigree ped.csv --trait a --folds k --no-refit")
    assert found.GBLUP.tolist() == pytest.approx(table.prediction.tolist())
    with pytest.raises(ValueError, match="only if every model has a pedigree"):
        sg.cross_validate(sg.GBLUP(), None, records.a)


def test_given_folds_hide_a_line_in_some_environments(sim, trial):
    table = run("geno.bed plots.csv --trait a --environment env --folds cv2 --model gblup")
    model = sg.evaluate(
        trial.query("cv2 == 0"), "geno.bed", trait="a", environment="env", model="gblup"
    )
    values, held = model.predict(sim.genotypes), table.query("fold == '1'")
    expected = values.stack()[list(zip(held.id, held.environment, strict=True))]
    assert held.prediction.tolist() == pytest.approx(expected.tolist())
    parts = table.groupby(["environment", "fold"])[["observed", "prediction"]].corr().iloc[::2, 1]
    assert pd.read_csv("cv/scores.csv").correlation[0] == pytest.approx(parts.mean())
    by_environment = subsets().correlation[["e0", "e1", "e2"]]
    assert by_environment.tolist() == pytest.approx(parts.groupby("environment").mean().tolist())
    assert "heritability of a line&#x27;s mean" in Path("cv/report.html").read_text("utf-8")


@pytest.mark.parametrize("scheme", ["--groups env", "--time year"])
@pytest.mark.parametrize("effect", ["--environment env", "--factors env"])
def test_a_new_environment_is_predicted_from_the_others(sim, trial, scheme, effect, capsys):
    table = run(f"geno.bed plots.csv --trait a {effect} {scheme} --model gblup --no-refit")
    option = {effect.split()[0][2:]: "env"}
    model = sg.evaluate(trial.query("year < 2"), "geno.bed", trait="a", model="gblup", **option)
    expected = model.values(sim.genotypes[:70]).prediction
    assert table.prediction[-70:].tolist() == pytest.approx(expected.tolist())
    scores = pd.read_csv("cv/scores.csv").iloc[0]
    assert scores.correlation > 0.7
    assert scores.rmse < 1  # the environments' means are 10 apart
    assert "100% of the tested records are of individuals that" in capsys.readouterr().out


def test_joint_traits_are_held_out_together_and_scored_apart(sim, records):
    table = run("geno.bed y.csv --trait a,b --joint --factors pen --time year --model gblup")
    earlier = records.query("year == 0")
    model = sg.evaluate(earlier, "geno.bed", trait="a,b", joint=True, factors="pen", model="gblup")
    for trait, held in table.query("fold == '1'").groupby("trait"):
        assert held.prediction.tolist() == pytest.approx(
            model.predict(sim.genotypes[30:60])[trait].tolist()
        )
    scores = pd.read_csv("cv/scores.csv").set_index("trait")
    assert scores.index.tolist() == ["a", "b"]
    assert scores.lr_accuracy.between(0.2, 1).all()
    assert Path("cv/report.html").read_text("utf-8").count("The best candidates") == 2


def test_classes_are_scored_against_their_expected_score(sim, records):
    records["state"] = pd.qcut(records.a, 3, ["R", "MR", "S"]).astype(str)
    records.to_csv("y.csv")
    table = run("geno.bed y.csv --trait state --categorical --order R,MR,S --folds k --model gblup")
    options = {"trait": "state", "categorical": True, "order": "R,MR,S", "model": "gblup"}
    model = sg.evaluate(records.query("k == 0"), "geno.bed", **options)
    held, X = table.query("fold == '1'"), sim.genotypes[1:70:2]
    assert held.breeding_value.tolist() == pytest.approx(model.breeding_values(X).tolist())
    assert held.prediction.rank().tolist() == model.predict(X).rank().tolist()
    assert held.prediction.between(0, 2).all()
    assert abs(held.prediction.mean() - held.observed.mean()) < 0.25  # two standard errors
    assert "correlation with true genetic values</p>" not in Path("cv/report.html").read_text(
        "utf-8"
    )


def test_crosses_of_new_females_are_predicted_from_their_parents(sim):
    X, (first, second) = sim.genotypes, np.divmod(np.arange(60), 6)
    crosses = pd.DataFrame({"f": X.samples[first], "m": X.samples[10 + second]})
    crosses["a"] = (
        sim.breeding_values[first] + sim.breeding_values[10 + second] + np.sin(np.arange(60))
    )
    crosses.to_csv("crosses.csv", index=False)
    table = run("geno.bed crosses.csv --trait a --parents f,m --groups f --folds 10 --model gblup")
    model = sg.evaluate(crosses[6:], "geno.bed", trait="a", parents="f,m", model="gblup")
    expected = model.predict(sg.hybrids(X[:70], crosses.f[:6], crosses.m[:6]))
    assert table.prediction[table.fold == crosses.f[0]].tolist() == pytest.approx(expected)


def test_each_fold_searches_for_its_own_architecture(sim, records):
    table = run("geno.bed y.csv --trait a --folds k --model sparse --l1 5 --search bic --no-refit")
    search = sg.search_architecture(sg.SparseNet(l1=5.0), sim.genotypes[:70:2], records.a[:70:2])
    expected = search.model.predict(sim.genotypes[1:70:2])
    assert table.query("fold == '1'").prediction.tolist() == pytest.approx(expected)


def test_results_of_another_trait_are_moved_aside_and_not_lost():
    for trait in "aab":
        run(f"geno.bed y.csv --trait {trait} --folds 2 --model gblup --no-refit")
    found = {str(p.parent): pd.read_csv(p).trait[0] for p in Path("cv").rglob("scores.csv")}
    assert found == {"cv": "b", "cv/earlier-a": "a"}
