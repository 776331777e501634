"""Every way of solving the mixed model, against a dense reference, on untidy designs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sparsegs as sg
from designs import draw
from mixed_reference import population
from sparsegs.mixed import approximation, kernels, problem, reml, solution

pytestmark = pytest.mark.filterwarnings("ignore:.*the trait shows no")

THREE = ("additive", "gaussian", "sharp_gaussian")
SHAPES = {
    "weights": st.sampled_from([1, 3, 200]),
    "herds": st.sampled_from([1, 5, 20]),
    "repeats": st.sampled_from([1, 3]),
    "litters": st.booleans(),
    "pens": st.booleans(),
    "ungenotyped": st.sampled_from([0, 30]),
}


@pytest.fixture(autouse=True)
def all_ungenotyped_count_as_checks(monkeypatch):
    """The dense reference fits them jointly."""
    monkeypatch.setattr("sparsegs.mixed.ungenotyped.REPLICATED_FROM", 1)


@pytest.fixture
def scaled_down(monkeypatch):
    """Makes a few hundred individuals many."""
    monkeypatch.setattr(kernels, "LANDMARKS", 150)
    monkeypatch.setattr(kernels, "LONE_LANDMARKS", 150)
    monkeypatch.setattr(approximation, "RANK", 50)


def tables(model, design):
    values = model.values(design.genotypes, ungenotyped=True).set_index("id").loc[design.dense.ids]
    return values, model.fixed_effects().set_index("level").loc[design.dense.fixed.index]


@pytest.mark.parametrize("space", ["individuals", "records", "markers"])
@settings(max_examples=12)
@given(seed=st.integers(0, 10_000), shape=st.fixed_dictionaries(SHAPES))
def test_the_direct_system_is_exact_in_every_space(space, seed, shape):
    design = draw(seed, 130, 100, **shape)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(problem, "choose_space", lambda *_: space)
        model, dense = design.fit(), design.dense
    components, (values, fixed) = model.components(), tables(model, design)
    assert list(components.term) == [*dense.names, "residual"]
    assert_allclose(components.value, dense.variances, atol=2e-3)
    assert_allclose(components.error, dense.errors, rtol=0.02)
    assert components.share.sum() == pytest.approx(1)
    assert model.heritability_ == pytest.approx(dense.heritability, abs=2e-3)
    assert_allclose(values.breeding_value, dense.breeding_values, atol=5e-3)
    assert_allclose(values.prediction, dense.predictions, atol=5e-3)
    assert_allclose(values.reliability, dense.reliabilities, atol=5e-3)
    assert_allclose(fixed.effect, dense.fixed.effect, atol=5e-3)
    assert_allclose(fixed.error, dense.fixed.error, rtol=0.01, atol=1e-6)


@pytest.mark.usefixtures("scaled_down")
@settings(max_examples=12)
@given(
    seed=st.integers(0, 10_000),
    markers=st.sampled_from([80, 500]),
    shape=st.fixed_dictionaries(SHAPES | {"herds": st.sampled_from([1, 10, 50])}),
)
def test_the_iterative_system_is_near_the_exact_result(seed, markers, shape):
    design = draw(seed, 450, markers, **shape)
    model, dense = design.fit(form="large"), design.dense
    assert np.all(abs(model.components().value - dense.variances) < 0.5 * dense.errors)
    assert abs(model.heritability_ - dense.heritability) < 0.5 * model.heritability_error_
    values = tables(model, design)[0]
    assert np.corrcoef(values.breeding_value, dense.breeding_values)[0, 1] > 0.9995

    # At equal variances, what is left is the approximation of the errors.
    variances = dict(zip([*dense.names, "residual"], dense.variances, strict=True))
    values, fixed = tables(design.fit(form="large", variances=variances), design)
    assert_allclose(values.prediction, dense.predictions, atol=2e-3)
    assert_allclose(fixed.error, dense.fixed.error, rtol=0.15, atol=1e-5)
    gaps = values.reliability.to_numpy() - dense.reliabilities
    for part in filter(len, np.split(gaps, [450, 510])):  # recorded, new and ungenotyped
        assert abs(part.mean()) < 0.015
        assert abs(part).mean() < 0.025


def test_the_size_of_the_problem_chooses_the_form(monkeypatch):
    monkeypatch.setattr(solution, "EXACT_LIMIT", 50)
    counts, _, y = population(51, 60)
    rng, plots = np.random.default_rng(0), np.arange(400) % 50
    assert sg.GBLUP().fit(counts[plots], y[plots] + rng.normal(size=400)).form_ == "exact"
    assert sg.GBLUP().fit(counts[:, :25], y).form_ == "exact"
    assert "large form" in sg.GBLUP().fit(counts, y).summary()


@pytest.mark.usefixtures("scaled_down")
@pytest.mark.parametrize(
    ("names", "held", "agreement"),
    [
        (("additive", "dominance"), False, 0.9995),
        (THREE, True, 0.9995),
        ("gaussian", True, 0.9995),
        (THREE, False, 0.995),
        ("gaussian", False, 0.99),
    ],
)
def test_other_kernels_follow_the_exact_form(names, held, agreement, monkeypatch):
    monkeypatch.setattr(kernels, "HELD_LIMIT", 1000 * held)
    counts, _, y = population(1300, 500, missing=0.02)
    rng = np.random.default_rng(1)
    herd, weights = rng.integers(8, size=1000), rng.uniform(0.5, 2, 1000)
    records = counts[:1000], y[:1000] + herd, weights, {"herd": herd.astype(str)}
    exact, large = (sg.GBLUP(names, form=form).fit(*records) for form in ("exact", "large"))
    expected, found = (model.predict(counts[1000:]) for model in (exact, large))
    assert np.corrcoef(expected, found)[0, 1] > agreement
    assert_allclose(found, expected, atol=0.25)
    assert_allclose(large.fixed_effects().effect, exact.fixed_effects().effect, atol=0.05)


@pytest.mark.usefixtures("scaled_down")
@pytest.mark.parametrize("form", ["exact", "large"])
@pytest.mark.parametrize("markers", [200, 3000])
def test_reliabilities_match_the_realised_accuracy(form, markers):
    gaps = []
    for seed in range(3):
        counts, values, y = population(1500, markers, seed)
        model = sg.GBLUP(form=form).fit(counts[:900], y[:900])
        found, reliabilities = model.breeding_values(counts), model.reliabilities(counts)
        gaps.append(
            [
                reliabilities[rows].mean() - np.corrcoef(found[rows], values[rows])[0, 1] ** 2
                for rows in (slice(900), slice(900, None))
            ]
        )
    assert_allclose(np.mean(gaps, axis=0), 0, atol=0.05)


@pytest.mark.usefixtures("scaled_down")
@pytest.mark.parametrize("form", ["exact", "large"])
def test_reliabilities_fall_with_the_calls_that_are_missing(form):
    counts, _, y = population(300, 1000)
    model = sg.GBLUP(form=form).fit(sg.Genotypes(counts), y)
    whole = model.reliabilities(sg.Genotypes(counts))
    counts[:, 0] = counts[1, ::2] = counts[2] = np.nan
    less = model.reliabilities(sg.Genotypes(counts))
    assert_allclose(less[3:], whole[3:], atol=0.01)
    assert 0 == less[2] < less[1] < 0.7 * whole[1]


def test_fixed_effects_confounded_with_families_do_not_bias_the_heritability():
    counts, _, y = population(400, 150)
    components = np.linalg.svd(counts - counts.mean(axis=0), full_matrices=False)[0][:, :40]
    exact, large = (
        sg.GBLUP(form=form).fit(counts, y, covariates=components) for form in ("exact", "large")
    )
    assert abs(large.heritability_ - exact.heritability_) < 0.5 * exact.heritability_error_


def test_factors_too_crossed_to_absorb_are_still_solved(monkeypatch):
    rng = np.random.default_rng(0)
    counts, _, y = population(900, 100)
    random = {name: rng.integers(150, size=900) for name in ("pen", "day")}
    y = y + sum(rng.normal(0, 0.5, 150)[levels] for levels in random.values())
    exact = sg.GBLUP(form="exact").fit(counts, y, random=random).components()
    monkeypatch.setattr("sparsegs.data.least_squares._LARGEST_OPTIONAL_CORE", 100)
    large = sg.GBLUP(form="large").fit(counts, y, random=random).components()
    assert np.all(abs(large.value - exact.value) < 0.5 * exact.error)


@pytest.mark.filterwarnings("error")
def test_weights_of_proven_sires_beside_single_records():
    counts, values, _ = population(300, 400)
    rng = np.random.default_rng(4)
    weights = 10 ** rng.uniform(0, 5, 300)
    records = counts, values + rng.normal(0, 2, 300) / np.sqrt(weights), weights
    exact, large = (sg.GBLUP(form=form).fit(*records) for form in ("exact", "large"))
    assert np.corrcoef(exact.predict(counts), large.predict(counts))[0, 1] > 0.9995


@pytest.mark.usefixtures("scaled_down")
@pytest.mark.parametrize(("loci", "lead"), [(600, -0.01), (10, 0.1)])
def test_sparse_parts_leave_a_polygenic_trait_to_the_background(loci, lead):
    sim = sg.simulate(2200, 600, population="unrelated", additive=loci)
    records = sim.genotypes[:1200], sim.phenotypes[:1200]
    mixed, gblup = (
        np.corrcoef(model.fit(*records).predict(sim.genotypes), sim.genetic_values)[0, 1]
        for model in (sg.MixedSparseNet(form="large"), sg.GBLUP(form="exact"))
    )
    assert mixed > gblup + lead


@pytest.mark.usefixtures("scaled_down")
def test_the_seed_fixes_the_result_and_threads_do_not_change_it():
    counts, _, y = population(600, 100)
    one, two = (sg.GBLUP(THREE, form="large", n_jobs=k).fit(counts, y) for k in (1, 2))
    assert_allclose(one.predict(counts), two.predict(counts), atol=1e-3)


def test_reml_that_stops_short_says_so(monkeypatch):
    monkeypatch.setattr(reml, "_MOST_STEPS", 1)
    counts, _, y = population(100, 200, heritability=0.9)
    with pytest.warns(UserWarning, match="REML has not converged"):
        assert "REML has not converged" in sg.GBLUP().fit(counts, y).summary()


def test_work_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr("sparsegs.runtime.resources.available_memory", lambda: 10**8)
    counts, _, y = population(4000, 10)
    with pytest.raises(MemoryError, match="form='large'"):
        sg.GBLUP("gaussian", form="exact").fit(counts, y)
