"""The threshold model against exact posteriors and simulated truth, and as users call it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import ndtr, ndtri

import sparsegs as sg
from sparsegs.cli import main
from sparsegs.data.records import Records
from sparsegs.mixed import probit
from sparsegs.mixed.solution import SolverOptions, solve
from sparsegs.mixed.structures import Given
from sparsegs.mixed.terms import terms_of

CLASSES = np.array(["R", "MR", "S"], object)


@pytest.fixture(scope="module")
def trial():
    """Two plots of each of 150 lines, in blocks of which the first has only resistant ones."""
    rng, geno = np.random.default_rng(0), sg.simulate(150, 200, random_state=1).genotypes
    truth = np.asarray(geno) @ rng.normal(size=200)
    truth = (truth - truth.mean()) / truth.std() * 0.7
    rows, blocks = np.tile(np.arange(150), 2), rng.integers(12, size=300)
    liability = truth[rows] + rng.normal(size=300) * 0.7 + np.where(blocks, blocks / 12, -9)
    scores = np.searchsorted([0, 1], liability)
    columns = {"id": geno.samples[rows], "block": blocks, "score": scores, "rust": CLASSES[scores]}
    return geno, pd.DataFrame(columns), truth


def half_sibs(seed, cuts, size=600, heritability=0.4, group=12):
    """Scores in small groups, and the same individuals' scores a second time."""
    rng, parents = np.random.default_rng(seed), size // 8
    sires, dams = (np.append(np.full(parents, -1), np.arange(size) // k) for k in (32, 8))
    pedigree = sg.Pedigree.of_positions(sires, np.where(dams < 19, -1, dams))
    truth = pedigree.descend(rng.normal(size=len(pedigree)) * pedigree.sampling_variances**0.5)
    groups = rng.permutation(size) // group
    means = heritability**0.5 * truth[parents:] + rng.normal(size=size)[groups] * 0.6
    first, second = np.searchsorted(
        cuts, means + rng.normal(0, (1 - heritability) ** 0.5, (2, size))
    )
    return pedigree, pd.DataFrame({"id": pedigree.names[parents:], "g": groups, "y": first}), second


def test_scores_and_thresholds_follow_the_likelihood():
    rng, true = np.random.default_rng(0), np.array([-1, 0.2, 0.4, 2])
    means, deviations = rng.normal(size=20_000), rng.uniform(0.5, 2, 20_000)
    classes = np.searchsorted(true, rng.normal(means, deviations))
    found = probit.best_thresholds(classes, np.array([0, 1, 2, 3.0]), means, deviations)
    assert_allclose(found, true, atol=0.04)
    score, information = probit.score_and_information(classes, true, means, deviations)
    low, high = (
        np.log(probit.chances(true, means + step, deviations)[np.arange(20_000), classes])
        for step in (-1e-5, 1e-5)
    )
    assert_allclose(score, (high - low) / 2e-5, atol=1e-5)
    assert np.mean(score**2) == pytest.approx(information.mean(), rel=0.03)


@pytest.mark.parametrize(
    ("space", "error"), [("individuals", 1e-9), ("records", 1e-9), ("iterative", 0.02)]
)
def test_the_diagonal_of_the_projection(space, error):
    rng = np.random.default_rng(1)
    individuals, loadings = np.arange(200) % 70, rng.normal(size=(70, 30))
    fixed = sparse.csr_array(np.column_stack([np.ones(200), rng.normal(size=200)]))
    weights, factors = rng.uniform(0.1, 3, 200), {"pen": rng.permutation(200) % 9}
    records = Records(rng.normal(size=200), weights, individuals, 70, fixed, factors)
    kernel = replace(Given(loadings @ loadings.T / 30), landmarks=np.arange(70))
    shares = np.array([0.3, 0.1, 0.2, 0.4])
    terms = terms_of(records, {"additive": kernel}, permanent=True)
    system = solve(records, terms, SolverOptions(space, 1, variances=shares)).system
    inverse = np.linalg.inv(sum(s * t.block(t.levels) for s, t in zip(shares, terms, strict=True)))
    solved = inverse @ fixed.toarray()
    projection = inverse - solved @ np.linalg.solve(fixed.T @ solved, solved.T)
    assert_allclose(system.diagonal(), projection.diagonal(), rtol=error)


def test_values_are_near_the_exact_posterior_means():
    """Unrelated individuals with four records each, whose posterior is a sum over a grid."""
    rng, names = np.random.default_rng(2), np.arange(300).astype(str)
    sick = rng.normal(size=(300, 1)) * 0.6 + rng.normal(size=(300, 4)) * 0.8 > 0.8
    model = sg.evaluate(
        pd.DataFrame({"id": names.repeat(4), "sick": 1 * sick.ravel(), "x": rng.random(1200)}),
        trait="sick",
        model="gblup",
        pedigree=sg.Pedigree.of(names, [None] * 300, [None] * 300),
        categorical=True,
        variances="additive=0.36,permanent=0,residual=0.64",
    )
    grid, cases = np.linspace(-4, 4, 401), sick.sum(axis=1)[:, None]
    risk = ndtr((grid - (model.classes.thresholds[0] - model.intercept)) / 0.8)
    posterior = np.exp(-(grid**2) / 0.72) * risk**cases * (1 - risk) ** (4 - cases)
    posterior /= posterior.sum(axis=1, keepdims=True)
    assert np.abs(model.breeding_values(names) - posterior @ grid).mean() < 0.03
    assert np.abs(model.probabilities(names)["1"] - posterior @ risk).mean() < 0.015


@pytest.mark.filterwarnings("ignore:y. the trait shows no")
@pytest.mark.parametrize(("cuts", "form"), [([0.9], "exact"), ([-0.5, 0.3, 1.4], "large")])
def test_heritability_and_probabilities_are_true_in_small_groups(cuts, form):
    found, errors, chances, outcomes = [], [], [], []
    for seed in range(10):
        pedigree, records, again = half_sibs(seed, cuts)
        options = {"pedigree": pedigree, "categorical": True, "form": form}
        model = sg.evaluate(records, trait="y", factors="g", model="gblup", **options)
        found.append(model.heritability_), errors.append(model.heritability_error_)
        chances.append(model.probabilities(records["id"], records[["g"]].astype(str)).iloc[:, -1])
        outcomes.append(again == len(cuts))
    assert np.mean(found) == pytest.approx(0.4, abs=2.5 * np.mean(errors) / 10**0.5)
    assert 0.5 < np.std(found) / np.mean(errors) < 1.5
    table = pd.DataFrame({"chance": np.concatenate(chances), "outcome": np.concatenate(outcomes)})
    means = table.groupby(pd.qcut(table["chance"], 3, labels=False)).mean()
    assert_allclose(means["outcome"], means["chance"], atol=0.025)


@pytest.mark.parametrize("estimator", [sg.GBLUP, sg.MixedSparseNet])
def test_text_numbers_and_files_give_one_model(trial, estimator, tmp_path):
    geno, records, truth = trial
    X, blocks = geno[records["id"].tolist()], records[["block"]].astype(str).to_numpy()
    text = estimator(order="R,MR,S").fit(X, records["rust"].to_numpy(), covariates=blocks)
    numbers = estimator(categorical=True).fit(X, 3.0 * records["score"].to_numpy(), None, blocks)
    assert_allclose(text.predict(geno), numbers.predict(geno))
    assert np.corrcoef(text.breeding_values(geno), truth)[0, 1] > 0.75
    assert text.components()["share"].sum() == pytest.approx(1)
    chances = text.probabilities(X, blocks)
    assert_allclose(chances.mean(), records["rust"].value_counts(True)[CLASSES], atol=0.04)
    assert_allclose(text.probabilities(geno).mean(), chances.mean(), atol=0.05)
    assert 0.8 < chances["R"].to_numpy()[records["block"] == 0].mean() < 1
    with pytest.warns(UserWarning, match="training individuals"):
        text.save(tmp_path / "model")
    assert_allclose(sg.load_model(tmp_path / "model").probabilities(X, blocks), chances)
    options = {"trait": "rust", "factors": "block", "order": list(CLASSES), "model": estimator()}
    again = sg.evaluate(records, geno, variances_from=text, **options)
    assert again.heritability_ == pytest.approx(text.heritability_)
    assert np.corrcoef(again.predict(geno), text.predict(geno))[0, 1] > 0.98


def test_relationship_matrices_and_weights(trial):
    geno, records, _ = trial
    options = {"trait": "score", "random": "block", "categorical": True, "model": "gblup"}
    plain = sg.evaluate(records, geno, **options)
    G = pd.DataFrame(np.asarray(sg.additive_grm(geno)), geno.samples, geno.samples)
    assert_allclose(sg.evaluate(records, G, **options).predict(G), plain.predict(geno), atol=2e-3)
    precise = sg.evaluate(records.assign(w=4.0), geno, weights="w", **options)
    shares = precise.variance_components_["share"]
    at_four = shares["additive"] / (1 - 0.75 * shares["residual"])
    assert at_four == pytest.approx(plain.heritability_, abs=0.03)


def test_a_few_agreeing_repeats_leave_the_heritability_alone():
    """They suggest a permanent effect that takes all the variance there is."""
    pedigree, records, _ = half_sibs(1, [0.3])
    options = {"trait": "y", "model": "gblup", "pedigree": pedigree, "categorical": True}
    once = sg.evaluate(records, factors="g", **options)
    again = records[:6].assign(g=records["g"][6:12].to_numpy())
    twice = sg.evaluate(pd.concat([records, again], ignore_index=True), factors="g", **options)
    assert twice.variance_components_["share"]["permanent"] > 0.3
    assert twice.heritability_ == pytest.approx(once.heritability_, abs=0.06)


def test_a_class_without_records_has_no_chance(trial):
    geno, records, _ = trial
    model = sg.evaluate(records, geno, trait="rust", order="I,R,MR,MS,S,VS", model="gblup")
    chances = model.probabilities(geno)
    assert not chances[["I", "MS", "VS"]].any(axis=None)
    assert_allclose(chances.sum(axis=1), 1)


@pytest.mark.filterwarnings("ignore:y. the trait shows no", "ignore:y. REML has not")
@pytest.mark.parametrize("case", ["one case", "separated by a slope", "by a factor", "by a marker"])
def test_extreme_data_give_finite_values(trial, case):
    geno, x = trial[0], np.arange(150.0)
    y = {"one case": x == 3, "by a marker": np.asarray(geno)[:, 0] == 0}.get(case, x > 100)
    records = pd.DataFrame({"id": geno.samples, "y": 1 * y, "x": x, "late": x > 100})
    effects = {"separated by a slope": {"covariates": "x"}, "by a factor": {"factors": "late"}}
    model = sg.evaluate(records, geno, trait="y", categorical=True, **effects.get(case, {}))
    assert np.isfinite(model.values(geno).drop(columns="id").to_numpy(float)).all()
    assert 0 <= model.heritability_ <= 0.95 + 1e-9


def test_the_commands(trial, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    geno, records, _ = trial
    sg.write_bed(geno, "lines")
    records = records.assign(ill=1 * (records["score"] > 0), size=ndtri(np.arange(1, 301) / 301))
    records.assign(rust=["-", *records["rust"][1:].str.lower()]).to_csv("plots.csv", index=False)

    def run(command, options, status=0):
        inputs = "lines.bed plots.csv --model gblup --factors block"
        assert main(f"{command} {inputs} {options}".split()) == status
        return "".join(capsys.readouterr())

    for _ in range(2):  # the second run replaces the first one's results
        printed = run("fit", "--trait rust --order R,MR,S --out m --values v.csv --report r.html")
    assert "on the liability scale" in printed
    assert "299 records" in printed
    assert main(["predict", "m", "lines.bed", "--out", "p.csv", "--no-reliability"]) == 0
    columns = [f"probability_{name}" for name in CLASSES]
    assert_allclose(pd.read_csv("p.csv")[columns], pd.read_csv("v.csv")[columns])
    assert "on the observed scale" in run("fit", "--trait ill --out m")
    for options, message in {
        "--trait rust": "like --order",
        "--trait rust --order R,S": "'mr' is none of the classes R,S",
        "--trait rust --order R,R": "each class once",
        "--trait size --categorical": "300 different values",
        "--trait ill,score --categorical --joint": "one trait at a time",
    }.items():
        assert message in run("fit", f"{options} --out other", status=1)


def test_validation_holds_expected_scores_against_the_records(trial):
    geno, records, _ = trial
    X, blocks = geno[records["id"].tolist()], records[["block"]].astype(str).to_numpy()
    linear, threshold = (
        sg.cross_validate(model, X, records[y].to_numpy(), folds=3, covariates=blocks).scores.iloc[
            0
        ]
        for model, y in [(sg.GBLUP(), "score"), (sg.GBLUP(order=CLASSES), "rust")]
    )
    assert threshold["correlation"] == pytest.approx(linear["correlation"], abs=0.04)
    assert threshold["rmse"] == pytest.approx(linear["rmse"], rel=0.05)
