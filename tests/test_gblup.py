import pickle
import stat

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

import mixed_reference as reference
import published
import sparsegs as sg
from mixed_reference import population
from sparsegs.mixed.kernels import KERNELS, MarkerKernels
from sparsegs.mixed.reuse import reusing_kernels

ALL = tuple(KERNELS)


def test_equals_rrblup():
    (X, y), expected = published.rrblup_data(), published.RRBLUP
    model, G = sg.GBLUP().fit(X, y), np.asarray(sg.additive_grm(X))
    variances = model.variance_components_["variance"]
    assert_allclose(G[0, :2], expected["relationships"], rtol=1e-6)
    assert_allclose(variances, expected["variances"], rtol=1e-4)
    assert_allclose(model.breeding_values(X)[:3], expected["values"], rtol=1e-4)
    errors = np.sqrt(variances["additive"] * G.diagonal() * (1 - model.reliabilities(X)))
    assert_allclose(errors[:3], expected["errors"], rtol=1e-4)


def test_equals_rrblup_on_wheat(shared):
    wheat = sg.read_genotypes(shared / "data/wheat.bed")
    y = pd.read_csv(shared / "data/wheat.csv")["yield_env1"]
    model = sg.GBLUP().fit(wheat, y)
    variances = model.variance_components_["variance"]
    assert_allclose(variances, [0.301484, 0.540997], rtol=1e-4)
    assert_allclose(model.breeding_values(wheat)[:3], [0.431525, -0.350885, -0.287631], atol=2e-5)
    prior = variances["additive"] * reference.kernel("additive", np.asarray(wheat), 599).diagonal()
    errors = np.sqrt(prior * (1 - model.reliabilities(wheat)))
    assert_allclose(errors[:3], [0.382848, 0.372600, 0.369226], atol=2e-5)


@given(
    seed=st.integers(0, 10_000),
    names=st.lists(st.sampled_from(ALL), min_size=1, max_size=5, unique=True),
    heritability=st.sampled_from([0.01, 0.5, 0.9]),
    dosages=st.booleans(),
)
def test_agrees_with_the_textbook(seed, names, heritability, dosages):
    n, rng = 60, np.random.default_rng(seed)
    counts, _, y = population(n + 9, 50, seed, heritability, missing=0.03)
    if dosages:
        counts = np.clip(counts + rng.normal(0, 0.1, counts.shape), 0, 2)
    weights, covariate = rng.uniform(0.5, 4, n), rng.normal(size=n + 9)
    y, design = (y + covariate)[:n], np.column_stack([np.ones(n + 9), covariate])
    model = sg.GBLUP(names, impute=False).fit(counts[:n], y, weights, {"age": covariate[:n]})

    kernels = [reference.kernel(name, counts, n) for name in names]
    inner, s = [K[:n, :n] for K in kernels], model.variance_components_["variance"].to_numpy()
    reached = reference.log_likelihood(s, inner, y, design[:n], weights)
    assert s.min() >= 0
    assert reached > reference.best_log_likelihood(inner, y, design[:n], weights) - 1e-3
    dual = reference.projection(s, inner, design[:n], weights)[0] @ y
    genetic = sum(v * K[:, :n] for v, K in zip(s, kernels, strict=False)) @ dual
    fixed = np.linalg.lstsq(design[:n], y - genetic[:n] - s[-1] * dual / weights)[0]
    predicted = model.predict(counts, {"age": covariate})
    assert_allclose(predicted, genetic + design @ fixed, atol=2e-3)


def test_standard_errors_are_those_of_the_average_information():
    counts, _, y = population(150, 80)
    table = sg.GBLUP().fit(counts, y).variance_components_
    matrices = [reference.kernel("additive", counts, 150), np.eye(150)]
    P = reference.projection(table["variance"], matrices[:1], np.ones((150, 1)), np.ones(150))[0]
    working = np.array([K @ P @ y for K in matrices])
    covariance = np.linalg.inv(working @ P @ working.T / 2)
    assert_allclose(table["standard_error"], np.sqrt(covariance.diagonal()), rtol=1e-5)
    genetic, residual = table["variance"] * [matrices[0].diagonal().mean(), 1]
    slope = (
        np.array([residual * matrices[0].diagonal().mean(), -genetic]) / (genetic + residual) ** 2
    )
    assert_allclose(table["share_standard_error"], np.sqrt(slope @ covariance @ slope), rtol=1e-5)


@pytest.mark.parametrize("repeats", [1, 2])
def test_probes_only_lead_the_way_to_the_exact_estimate(monkeypatch, repeats):
    counts, _, y = population(300 // repeats, 200)
    rng, rows = np.random.default_rng(5), np.tile(np.arange(len(y)), repeats)
    herd = rng.integers(20, size=300)
    y = y[rows] + herd + rng.normal(0, 0.5, 300)
    records = sg.Genotypes(counts)[rows], y, rng.uniform(0.5, 2, 300), {"herd": herd.astype(str)}
    plain = sg.GBLUP(ALL).fit(*records), sg.MixedSparseNet().fit(*records)
    monkeypatch.setattr("sparsegs.mixed.solution.PROBED_FROM", 100)
    led = sg.GBLUP(ALL).fit(*records), sg.MixedSparseNet().fit(*records)
    assert_allclose(led[0].predict(counts), plain[0].predict(counts), atol=2e-3)
    assert led[1].heritability_ == pytest.approx(plain[1].heritability_, abs=0.01)
    assert np.corrcoef(led[1].predict(counts), plain[1].predict(counts))[0, 1] > 0.99


def test_a_subset_without_variation_does_not_mislead(monkeypatch):
    counts = population(100, 50)[0]
    monkeypatch.setattr("sparsegs.mixed.solution.PROBED_FROM", 100)
    for affected in range(4):
        model = sg.GBLUP().fit(counts, np.arange(100) == affected)
        assert np.isfinite(model.predict(counts)).all()


@pytest.mark.parametrize("model", [sg.GBLUP, sg.MixedSparseNet])
@pytest.mark.parametrize(("decimals", "heritability"), [(2, 0.96), (4, 1)])
def test_a_rounded_matrix_of_many_records_is_taken(model, decimals, heritability, monkeypatch):
    counts, values, y = population(400, 100, heritability=heritability)
    G = sg.additive_grm(counts).round(decimals)
    monkeypatch.setattr("sparsegs.mixed.solution.PROBED_FROM", 100)
    assert np.corrcoef(model(kernels="precomputed").fit(G, y).predict(G), values)[0, 1] > 0.97


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_single_precision_agrees_with_double(seed, threads, monkeypatch):
    counts, _, y = population(1100, 400, seed)
    single = sg.GBLUP(ALL, n_jobs=threads).fit(counts, y)
    monkeypatch.setattr("sparsegs.mixed.algebra.SINGLE_FROM", 2000)
    double = sg.GBLUP(ALL).fit(counts, y)
    assert_allclose(single.predict(counts), double.predict(counts), atol=5e-3)
    assert_allclose(single.heritability_, double.heritability_, rtol=1e-3)


@pytest.mark.parametrize("form", ["exact", "large"])
def test_a_trait_without_noise_and_a_singular_kernel(form):
    counts, values, _ = population(1100, 40)
    model = sg.GBLUP(form=form).fit(counts, values)
    assert model.heritability_ > 0.999
    assert_allclose(model.predict(counts), values, atol=2e-3)


def test_strips_of_individuals_give_the_same_predictions(monkeypatch):
    counts, _, y = population(90, 80, missing=0.02)
    model = sg.GBLUP(("additive", "gaussian")).fit(counts[:50], y[:50])
    expected = model.predict(counts), model.reliabilities(counts)
    monkeypatch.setattr("sparsegs.mixed.codes._STRIP_SAMPLES", 12)
    monkeypatch.setattr("sparsegs.mixed.predictors._BLOCK_ROWS", 41)
    assert_allclose((model.predict(counts), model.reliabilities(counts)), expected)


def test_marker_effects_give_the_predictions():
    counts, _, y = population(80, 120)
    model = sg.GBLUP().fit(counts[:60], y[:60])
    effects = model.marker_effects()
    values = (counts - effects["mean_count"].to_numpy()) @ effects["effect"].to_numpy()
    assert_allclose(model.breeding_values(counts), values, atol=1e-5)
    assert np.ptp(model.predict(counts) - values) < 1e-5


def test_breeding_values_leave_out_dominance():
    rng = np.random.default_rng(1)
    p = rng.uniform(0.1, 0.9, 30)
    counts = rng.binomial(2, p, (700, 30))
    a, d = rng.normal(size=(2, 30))
    y = counts @ a + (counts == 1) @ d + rng.normal(size=700)
    true = (counts - 2 * p) @ (a + d * (1 - 2 * p))
    for kernels in (("additive", "dominance"), ("gaussian", "sharp_gaussian")):
        found = sg.GBLUP(kernels).fit(counts, y).breeding_values(counts)
        assert np.corrcoef(found, true)[0, 1] > 0.98
        assert np.polyfit(found, true, 1)[0] == pytest.approx(1, abs=0.05)


def test_a_gaussian_kernel_counts_an_individuals_own_record_once():
    sim = sg.simulate(1200, 1500, population="unrelated", additive=1000)
    variances = {"gaussian": 0.3, "sharp_gaussian": 0.3, "residual": 0.4}
    model = sg.GBLUP(["gaussian", "sharp_gaussian"], variances=variances)
    model.fit(sim.genotypes[:600], sim.phenotypes[:600])
    young = sim.genotypes[600:]
    # Among unrelated candidates, the kernels hold nothing but their linear term.
    slope = np.polyfit(model.breeding_values(young), model.predict(young), 1)[0]
    assert slope == pytest.approx(1, abs=0.03)


def test_the_shares_in_a_summary_do_not_depend_on_the_unit_of_the_weights():
    sim = sg.simulate(300, 400, epistatic=30)
    weights = np.random.default_rng(0).uniform(0.5, 2, 300)
    plain, heavy = (
        sg.GBLUP(["balanced", "gaussian"]).fit(sim.genotypes, sim.phenotypes, unit * weights).model_
        for unit in (1 / weights.mean(), 100)
    )
    assert heavy.background.shares() == pytest.approx(plain.background.shares(), abs=1e-3)
    assert heavy.background.split_error == pytest.approx(plain.background.split_error, rel=1e-2)


def test_heritability_is_that_of_the_additive_kernel_alone():
    counts, _, y = population(150, 80)
    alone, together = (sg.GBLUP(k).fit(counts, y) for k in ("additive", ALL))
    assert together.heritability_ == pytest.approx(alone.heritability_, rel=1e-4)
    assert_allclose(together.reliabilities(counts), alone.reliabilities(counts), atol=1e-4)


@pytest.mark.parametrize("form", ["exact", "large"])
def test_repeated_records_do_not_inflate_the_heritability(form):
    counts, _, y = population(300, 200, heritability=0.3)
    rows = np.tile(np.arange(300), 3)
    records = y[rows] + np.random.default_rng(5).normal(size=900)
    model = sg.GBLUP(form=form).fit(sg.Genotypes(counts)[rows], records)
    assert_allclose(model.variance_components_["share"], [0.15, 0.35, 0.5], atol=0.07)
    assert model.predict(counts).mean() == pytest.approx(records.mean(), abs=1e-3)


@pytest.mark.parametrize("form", ["exact", "large"])
@pytest.mark.parametrize("unit", [1e-150, 3.7, 1e150])
def test_results_do_not_depend_on_units(unit, form):
    counts, _, y = population(70, 40)
    plain, scaled = (sg.GBLUP(ALL, form=form).fit(counts, y * u) for u in (1, unit))
    assert_allclose(scaled.predict(counts) / unit, plain.predict(counts), atol=1e-3)
    assert_allclose(scaled.breeding_values(counts) / unit, plain.breeding_values(counts), atol=1e-3)
    variances = [model.variance_components_["variance"] for model in (scaled, plain)]
    assert_allclose(variances[0] / unit**2, variances[1], atol=1e-3)


def test_codings_of_the_same_genotypes_agree():
    counts, _, y = population(70, 40, missing=0.02)
    expected = sg.GBLUP(ALL).fit(sg.Genotypes(counts), y).predict(counts)
    for X in (counts - 1, 2 - counts, pd.DataFrame(counts), counts.astype(np.float32)):
        assert_allclose(sg.GBLUP(ALL).fit(X, y).predict(X), expected, atol=1e-4)
    huge = sg.GBLUP().fit(counts * 1e150, y).predict(counts * 1e150)
    assert_allclose(huge, sg.GBLUP(impute=False).fit(counts, y).predict(counts), atol=1e-4)


@pytest.mark.filterwarnings("error", "ignore:the trait shows no")
@pytest.mark.parametrize("form", ["exact", "large"])
class TestDegenerateData:
    def test_constant_response(self, form):
        counts = population(20, 30)[0]
        model = sg.GBLUP(ALL, form=form).fit(counts, np.full(20, 4.2))
        assert_allclose(model.predict(counts), 4.2)
        assert model.heritability_ == 0
        assert not model.variance_components_["variance"].any()
        assert not model.reliabilities(counts).any()

    def test_identical_individuals(self, form):
        counts, _, y = population(20, 30)
        model = sg.GBLUP(ALL, form=form).fit(np.tile(counts[0], (20, 1)), y)
        assert_allclose(model.predict(counts), y.mean())
        assert "Dropped the additive kernel" in model.summary()

    @pytest.mark.parametrize("n", [2, 3, 4])
    def test_few_records(self, form, n):
        counts, _, y = population(20, 30)
        model = sg.GBLUP(ALL, form=form).fit(counts[:n], y[:n])
        assert np.abs(model.predict(counts) - y[:n].mean()).max() <= np.ptp(y[:n])
        assert 0 <= model.reliabilities(counts).min() <= model.reliabilities(counts).max() <= 1

    def test_fixed_effects_that_leave_nothing(self, form):
        counts, _, y = population(8, 30)
        covariates = np.random.default_rng(0).normal(size=(8, 2))
        y = 3 + covariates @ [1, 2]
        model = sg.GBLUP(form=form).fit(counts, y, covariates=covariates)
        assert_allclose(model.predict(counts, covariates), y)
        assert not model.breeding_values(counts).any()

    def test_a_marker_and_an_individual_without_calls(self, form):
        counts, _, y = population(60, 30)
        gaps = counts.copy()
        gaps[:, 0] = gaps[0] = np.nan
        model = sg.GBLUP(ALL, form=form).fit(gaps, y)
        without = sg.GBLUP(ALL, form=form).fit(gaps[:, 1:], y)
        assert_allclose(model.predict(counts), without.predict(counts[:, 1:]), atol=1e-3)
        assert model.breeding_values(gaps)[0] == 0

    def test_nobody_is_heterozygous(self, form):
        counts, _, y = population(40, 30)
        model = sg.GBLUP(("additive", "dominance"), form=form).fit(2.0 * (counts > 1), y)
        assert "Dropped the dominance kernel" in model.summary()


def test_a_saved_model_is_private_and_its_shareable_form_is_not(tmp_path):
    counts, _, y = population(200, 60)
    model = sg.GBLUP(ALL).fit(sg.Genotypes(counts), y)
    with pytest.warns(UserWarning, match="only you can read"):
        model.save(tmp_path / "own")
    assert stat.S_IMODE((tmp_path / "own").stat().st_mode) == 0o600
    for again in (sg.load_model(tmp_path / "own"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(again.predict(counts), model.predict(counts))
        assert np.array_equal(again.reliabilities(counts), model.reliabilities(counts))
    additive = sg.GBLUP().fit(counts, y)
    assert_allclose(additive.shareable().predict(counts), additive.predict(counts), atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernels": "linear"}, "among additive, dominance"),
        ({"kernels": ()}, "one name or several"),
        ({"form": "huge"}, "one of auto, exact, large"),
    ],
)
def test_bad_options(options, message):
    counts, _, y = population(10, 10)
    with pytest.raises(ValueError, match=message):
        sg.GBLUP(**options).fit(counts, y)


class TestRelationshipMatrices:
    counts, _, y = population(90, 60)
    ids = tuple(f"cow{i}" for i in range(90))

    def frame(self, name):
        return pd.DataFrame(reference.kernel(name, self.counts, 70), self.ids, self.ids)

    def test_every_way_of_giving_them_equals_the_markers(self):
        markers = sg.GBLUP(("additive", "dominance")).fit(self.counts[:70], self.y[:70])
        G, D = self.frame("additive"), self.frame("dominance")
        ways = [
            lambda r: {"G": G.iloc[r], "D": D.iloc[r, ::-1]},
            lambda r: pd.concat({"G": G, "D": D}, axis=1).iloc[r],
            lambda r: [G.to_numpy()[r, :70], D.to_numpy()[r, :70]],
            lambda r: np.dstack([G, D])[r, :70],
        ]
        for way in ways:
            model = sg.GBLUP("precomputed").fit(way(slice(70)), self.y[:70])
            assert_allclose(model.predict(way(slice(90))), markers.predict(self.counts), atol=1e-4)
            reliabilities = model.reliabilities(way(slice(70)))
            assert_allclose(reliabilities, markers.reliabilities(self.counts[:70]), atol=1e-4)

    def test_new_individuals_reliabilities_need_labels(self):
        G = self.frame("additive")
        model = sg.GBLUP("precomputed").fit(G.iloc[:70], self.y[:70])
        expected = sg.GBLUP().fit(self.counts[:70], self.y[:70]).reliabilities(self.counts[70:])
        assert_allclose(model.reliabilities(G.iloc[70:]), expected, atol=1e-5)
        with pytest.raises(ValueError, match="relationship with itself"):
            model.reliabilities(G.to_numpy()[70:, :70])

    def test_cross_validation_and_weights_of_zero(self):
        G = self.frame("additive")
        model = sg.GBLUP("precomputed")
        folds = cross_val_predict(model, G.to_numpy(), self.y, cv=3)
        for X in (G, G.to_numpy()):
            for left_out in (slice(30), slice(60, 90)):
                weights = np.ones(90)
                weights[left_out] = 0
                predicted = model.fit(X, self.y, weights).predict(X)
                assert_allclose(predicted[left_out], folds[left_out])

    def test_faults_are_named(self):
        G = self.frame("additive")
        uneven, gap = G.copy(), G.copy()
        uneven.iloc[3, 5] += 1
        gap.iloc[2, 4] = np.nan
        faults = {
            "not symmetric: row 3, column 5": uneven,
            "row 2 and column 4": gap,
            "no column for 1 of 90 individuals, such as 'cow7'": G.drop(columns="cow7"),
            "must be square": self.counts,
            "distances": 3 - G,
            "positive semi-definite": 3 * np.eye(90) - G,
            "same rows": [G, G.iloc[::-1]],
        }
        for message, X in faults.items():
            with pytest.raises(ValueError, match=message):
                sg.GBLUP("precomputed").fit(X, self.y)


@pytest.mark.parametrize("form", ["exact", "large"])
def test_traits_share_kernels_only_on_equal_genotypes(form, monkeypatch):
    counts, values, y = population(80, 40)
    traits = [(counts, y), (counts, values), (counts[::-1], y)]
    expected = [sg.GBLUP(ALL, form=form).fit(*trait).predict(counts) for trait in traits]
    make, made = MarkerKernels.__init__, []
    monkeypatch.setattr(MarkerKernels, "__init__", lambda *a: made.append(a) or make(*a))
    with reusing_kernels():
        found = [
            sg.GBLUP(ALL, form=form).fit(sg.Genotypes(X), t).predict(X=counts) for X, t in traits
        ]
    assert len(made) == 2
    assert np.array_equal(found, expected)


@parametrize_with_checks(
    [sg.GBLUP(), sg.GBLUP(("additive", "gaussian"))],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "to REML a weight is no repeat count"
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
