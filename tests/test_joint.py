"""Joint models against dense algebra and simulated truth, and on degenerate data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sparsegs as sg
from joint_reference import TRAITS, Dense, herd, long_form, population, relationships, trial

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

EFFECTS = {"covariates": "sex,age", "random": "pen", "weights": "w"}


def fit_traits(table, geno, model="gblup", trait=TRAITS, **options):
    return sg.evaluate(table, geno, trait=trait, joint=True, model=model, **options)


def fit_trial(table, geno, model="gblup", **options):
    return sg.evaluate(table, geno, trait="y", environment="env", model=model, **options)


def correlations(found, truth):
    return np.array(
        [np.corrcoef(a, b)[0, 1] for a, b in zip(np.asarray(found).T, truth.T, strict=True)]
    )


def cases(kind, **options):
    if kind == "trial":
        geno, table, *_ = trial(1, 90, share=0.8)
        geno = geno[np.isin(geno.samples, table["id"])]
        model = fit_trial(table, geno, random="block", **options)
        long, fixed = table.rename(columns={"env": "trait"}).reset_index(names="row"), ()
    else:
        geno, table, _ = herd(2, 110, repeats=70 * (kind == "repeats"))
        model = fit_traits(table, geno, **EFFECTS, **options)
        long, fixed = long_form(table), ("sex", "age")
    return geno, model, Dense(long, relationships(geno), model.components(), fixed)


@pytest.mark.parametrize("kind", ["traits", "repeats", "trial"])
def test_the_direct_system_is_dense_reml_and_blup(kind):
    geno, model, dense = cases(kind)
    components, (score, covariance) = model.components(), dense.score_and_errors()
    assert_allclose(components["error"], np.sqrt(covariance.diagonal()), rtol=0.05)
    for term, rows in components.groupby("term").indices.items():
        # At a bounded maximum the slope is negative semi-definite, and 0 along the covariance.
        dense.table = components.assign(
            value=score / np.where(components.eval("trait == other_trait"), 1, 2)
        )
        slope, dense.table = dense.covariance(term), components
        scales = np.sqrt(dense.covariance("residual").diagonal())
        assert np.linalg.eigvalsh(slope * np.outer(scales, scales))[-1] < 0.15
        assert abs(score[rows] @ components["value"][rows]) < 0.05

    index = np.array([1.0, -0.05, 40.0])
    table = model.values(geno, index=dict(zip(model.traits_, index, strict=True)))
    wanted = {"index": index} | dict(zip(model.traits_, np.eye(3), strict=True))
    for name, weights in wanted.items():
        values, reliabilities = dense.merit(weights)
        found = table["index" if name == "index" else f"breeding_value_{name}"]
        assert_allclose(found, values, atol=1e-3 * values.std())
        assert_allclose(table[f"reliability_{name}"], reliabilities, atol=0.01)
    own = model.predict(geno) - model.breeding_values(geno) - model.means
    assert_allclose(own / model.background.units, dense.own() / model.background.units, atol=1e-3)


@pytest.mark.parametrize("kind", ["repeats", "trial"])
def test_the_iterative_system_agrees_with_the_direct_one(kind):
    geno, exact, _ = cases(kind)
    large, given = (
        cases(kind, form="large", **more)[1] for more in ({}, {"variances_from": exact})
    )
    assert (exact.form_, large.form_) == ("exact", "large")
    ours, theirs = large.components(), exact.components()
    assert (abs(ours["value"] - theirs["value"]) < 0.8 * theirs["error"]).all()
    assert np.median(ours["error"] / theirs["error"]) == pytest.approx(1, abs=0.1)
    spread = exact.predict(geno).std()
    assert (abs(given.predict(geno) - exact.predict(geno)).max() < 0.01 * spread).all()
    assert abs(given.reliabilities(geno) - exact.reliabilities(geno)).mean().max() < 0.05
    assert_allclose(given.fixed_effects()["effect"], exact.fixed_effects()["effect"], 0.01, 1e-4)
    assert_allclose(given.fixed_effects()["error"], exact.fixed_effects()["error"], 0.1, 1e-6)


def test_standard_errors_and_reliabilities_describe_the_truth():
    gaps, errors, promised = [], [], []
    for seed in range(12):
        geno, table, truth = herd(seed, 400, markers=400)
        model = fit_traits(table[:300], geno, **EFFECTS)
        values, spread = model.correlations()
        gaps.append((values.loc["a", "b"] - 0.3 / np.sqrt(0.2)) / spread.loc["a", "b"])
        truth = truth - truth[:300].mean(axis=0)
        errors.append(
            np.mean((model.breeding_values(geno) - truth) ** 2, axis=0) / truth.var(axis=0)
        )
        promised.append(1 - model.reliabilities(geno).mean())
    assert 0.5 < np.std(gaps) < 1.7
    assert abs(np.mean(gaps)) < 0.7
    assert_allclose(np.mean(errors, axis=0), np.mean(promised, axis=0), atol=0.06)


def test_fixed_effects_are_each_traits_own():
    geno, table, _ = herd(3)
    model = fit_traits(table, geno, **EFFECTS)
    effects = model.fixed_effects().set_index(["trait", "covariate", "level"]).sort_index()
    slopes = effects.xs("age", level="covariate")
    assert (abs(slopes["effect"] - [0.3, 0, 0.01]) < 3 * slopes["error"]).all()
    assert effects.loc["c", "sex"].index.tolist() == ["F"]
    added = model.fixed_part({"sex": ["M", "M"], "age": [0, 1]}, 2)
    assert_allclose(added[1] - added[0], slopes["effect"])
    with pytest.raises(ValueError, match="no training record"):
        model.fixed_part({"sex": ["X"], "age": [0]}, 1)


@pytest.mark.parametrize("options", [{}, {"form": "large"}, {"model": "mixed"}], ids=str)
def test_copied_and_constant_traits_do_not_stop_a_fit(options):
    geno, table, _ = herd(4, 200)
    table = table.assign(b=3 - 2 * table["a"], c=7.0)
    model = fit_traits(table, geno, **options)
    values = model.values(geno)
    assert np.isfinite(values.drop(columns="id")).all(axis=None)
    assert np.corrcoef(values["breeding_value_a"], values["breeding_value_b"])[0, 1] < -0.98
    assert_allclose(values["prediction_c"], 7)
    assert not values[["breeding_value_c", "reliability_c"]].any(axis=None)
    assert "no additive variance shows in c" in model.cautions()["signal"]
    assert "convergence" not in model.cautions()


@pytest.mark.parametrize("form", ["exact", "large"])
def test_environments_may_share_no_line_or_have_one_plot(form):
    same = np.full((2, 2), 0.6)
    geno, table, truth, _ = trial(5, 200, same, share=1)
    table = table[(table["id"].str[1:].astype(int) % 2).astype(str) == table["env"].str[1]]
    table = pd.concat([table, table[:1].assign(env="lone", y=12.5)], ignore_index=True)
    model = fit_trial(table, geno, form=form)
    assert model.correlations()[0].loc["e0", "e1"] > 0.6
    assert (correlations(model.breeding_values(geno)[["e0", "e1"]], truth) > 0.65).all()
    assert_allclose(model.predict(geno)["lone"], 12.5)
    shared = (
        model.components().set_index(["term", "trait", "other_trait"]).loc["permanent", "e0", "e1"]
    )
    assert np.isnan(shared["error"])


def test_nothing_varies():
    geno, table, _ = herd(6, 40)
    assert_allclose(
        fit_traits(table.assign(a=0.0, b=2.0), geno, None, "a,b").predict(geno), [[0, 2]] * 40
    )
    same = sg.Genotypes(np.ones((40, 20)), geno.samples)
    assert not fit_traits(table, same, None).breeding_values(same).any(axis=None)


def test_an_unreplicated_trial_does_not_copy_its_phenotypes():
    geno, table, _, totals = trial(7, 200, np.full((3, 3), 0.3) + 0.1 * np.eye(3), plots=1, share=1)
    observed = table.pivot(index="id", columns="env", values="y").loc[geno.samples]
    found = fit_trial(table, geno).predict(geno)
    assert (correlations(found, totals) > correlations(observed, totals) + 0.05).all()


@pytest.mark.parametrize("form", ["exact", "large"])
def test_many_environments_are_factor_analytic(form):
    loadings = np.column_stack([np.full(9, 0.6), np.linspace(-0.5, 0.5, 9)])
    genetic = loadings @ loadings.T + 0.05 * np.eye(9)
    geno, table, truth, _ = trial(8, 150, genetic, plots=1, share=0.5)
    model = fit_trial(table, geno, form=form)
    assert "factor-analytic" in model.summary()
    found = model.correlations()[0].to_numpy()
    assert np.abs(found - np.corrcoef(truth.T)).mean() < 0.2
    alone = [
        sg.evaluate(t, geno, trait="y", model="gblup").predict(geno)
        for _, t in table.groupby("env")
    ]
    gains = correlations(model.breeding_values(geno), truth) - correlations(
        np.transpose(alone), truth
    )
    assert gains.min() > 0
    assert gains.mean() > 0.1


def test_the_heritability_of_a_lines_mean_is_the_textbooks():
    geno, table, *_ = trial(9, 150, np.full((3, 3), 0.4) + 0.1 * np.eye(3), share=1)
    cells = table.groupby(["id", "env"])["y"].mean().unstack()
    lines = 3 * cells.mean(axis=1).var()
    interaction = (cells - cells.mean()).sub((cells - cells.mean()).mean(axis=1), axis=0)
    expected = 1 - np.sum(interaction.to_numpy() ** 2) / (149 * 2) / lines
    assert fit_trial(table, geno).line_mean_heritability_ == pytest.approx(expected, abs=0.05)


def test_a_locus_that_one_trait_shows_helps_another():
    geno, small, rng = population(10, 500, 400, 0.15 * np.eye(2))
    counts = np.asarray(geno)[:, [15, 155, 305]]
    truth = small + ((counts - counts.mean(axis=0)) @ [0.8, -0.8, 0.8])[:, None]
    table = pd.DataFrame(truth + rng.normal(size=(500, 2)) * [0.7, 2], geno.samples, ["a", "b"])[
        :300
    ]
    table.iloc[120:, 1] = np.nan
    fits = [fit_traits(table, geno, model, "a,b") for model in ("gblup", "mixed")]
    plain, blend = (correlations(fit.breeding_values(geno[300:]), truth[300:]) for fit in fits)
    assert (blend > plain + 0.03).all()


def test_outliers_are_judged_within_their_trait():
    geno, table, _ = herd(11)
    table.loc[1, "c"] = 5.0  # usual for trait a
    model = fit_traits(table, geno)
    assert model.outliers_.to_numpy().tolist() == [["i1", 5.0, "c"]]
    assert "i1 (5 in c)" in model.summary()


@pytest.mark.parametrize("form", ["exact", "large"])
def test_lines_without_genotypes_get_values_from_their_plots(form):
    geno, table, _, totals = trial(12, share=1, plots=1, samples=150)
    model = fit_trial(table, geno[:120], form=form)
    values = model.values(geno[:120], ungenotyped=True).set_index("id").loc[geno.samples[120:]]
    assert np.corrcoef(values["prediction"], totals[120:].mean(axis=1))[0, 1] > 0.6
    assert values["reliability"].between(0.1, 0.8).all()


def test_relationship_matrices_give_the_markers_results():
    geno, table, _ = herd(13)
    G = relationships(geno)
    ours, theirs = fit_traits(table, G).values(G), fit_traits(table, geno).values(geno)
    for name in ours.columns[1:-3]:
        assert_allclose(
            ours[name], theirs[name], atol=2e-3 * theirs[name].std() + 2e-4 * ("reli" in name)
        )


def untidy(seed):
    """A tiny table of a random design and its options. Traits may be copied, constant or huge."""
    rng = np.random.default_rng(seed)
    samples, count = rng.choice([6, 15, 50]), rng.choice([2, 3, 8])
    geno, values, _ = population(
        seed, samples, 40, np.ones((count, count)) + rng.random() * np.eye(count)
    )
    rows = np.append(np.arange(samples), rng.integers(samples, size=rng.choice([0, 3, 60])))
    y = values[rows] * rng.choice([0, 1, 1]) + rng.normal(size=(len(rows), count)) * rng.choice(
        [0, 1, 1]
    )
    y[:, -1] = [y[:, -1], y[:, 0], 3.0, y[:, -1] > 0][rng.integers(4)]
    y *= 10.0 ** rng.choice([0, 0, -12, 12], count)
    y[2:][rng.random(y[2:].shape) < rng.choice([0, 0.5, 0.9])] = np.nan
    names = [f"t{k}" for k in range(count)]
    table = pd.DataFrame(y, columns=names).assign(
        id=geno.samples[rows], w=rng.lognormal(size=len(y))
    )
    table = table.assign(pen=rng.integers(4, size=len(y)), age=rng.normal(size=len(y)))
    options = {"model": rng.choice(["gblup", "mixed"]), "form": rng.choice(["exact", "large"])}
    for name, column in ("weights", "w"), ("random", "pen"), ("covariates", "age"):
        options |= {name: column} if rng.random() < 0.4 else {}
    geno = geno[: rng.choice([samples, samples * 2 // 3])]
    if rng.random() < 0.5:
        return table, geno, options | {"trait": names, "joint": True}
    long = table.melt(["id", "w", "pen", "age"], names, "env", "y").dropna()
    return long, geno, options | {"trait": "y", "environment": "env"}


@pytest.mark.parametrize("seed", range(10, 25))
def test_any_design_gives_finite_values(seed):
    table, geno, options = untidy(seed)
    values = sg.evaluate(table, geno, missing="none", **options).values(geno, ungenotyped=True)
    assert np.isfinite(values.drop(columns="id")).all(axis=None)
    assert values.filter(like="reliability").stack().between(0, 1).all()


def test_correlations_that_chance_explains_are_shrunk_for_the_values():
    geno, truth, rng = population(15, 200, genetic=0.5 * np.eye(3))
    table = pd.DataFrame(truth + rng.normal(size=truth.shape), geno.samples, TRAITS)
    model = fit_traits(table, geno)
    between = "term == 'additive' and trait != other_trait"
    plain, used = (
        t.query(between)["share"].abs() for t in (model.components(), model.variance_components_)
    )
    assert used.sum() < 0.7 * plain.sum()
    assert "weak or uncertain" in model.summary()
    again = fit_traits(table, geno, variances_from=model)
    assert_allclose(again.predict(geno), model.predict(geno), atol=1e-3)
