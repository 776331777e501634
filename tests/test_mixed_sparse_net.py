"""The recommended model, on the traits that each of its parts is for."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import parametrize_with_checks

import sparsegs as sg
from mixed_reference import population
from sparsegs.mixed.options import without_reliabilities
from sparsegs.sparse.stacking import stack

KERNELS = sg.MixedSparseNet().kernels


def fit(model, trait, **arguments):
    return model.fit(trait.genotypes[:800], trait.phenotypes[:800], **arguments)


def accuracy(model, trait):
    return np.corrcoef(model.predict(trait.genotypes[800:]), trait.genetic_values[800:])[0, 1]


@pytest.fixture(scope="module")
def trait():
    return sg.simulate(1200, 400, population="unrelated", additive=6, epistatic=3, heritability=0.7)


@pytest.fixture(scope="module")
def model(trait):
    return fit(sg.MixedSparseNet(), trait)


def weights_are_not_repeats(_):
    reason = "a weight scales a record's variance, while a repeat adds a degree of freedom"
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks([sg.MixedSparseNet()], expected_failed_checks=weights_are_not_repeats)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", ["exact", "large"])
def test_beats_its_background_where_a_few_loci_rule(trait, form):
    model = fit(sg.MixedSparseNet(form=form), trait)
    assert accuracy(model, trait) > accuracy(fit(sg.GBLUP(KERNELS), trait), trait) + 0.1
    assert model.explained_["network"] + model.explained_["linear"] > model.explained_["background"]
    assert f"{form} form" in model.summary()


def test_matches_gblup_on_a_polygenic_trait():
    trait = sg.simulate(1200, 400, additive=400)
    mixed, gblup = fit(sg.MixedSparseNet(), trait), fit(sg.GBLUP(), trait)
    assert accuracy(mixed, trait) > accuracy(gblup, trait) - 0.01
    assert mixed.heritability_ == pytest.approx(gblup.heritability_, abs=0.02)
    assert 1 - mixed.explained_["residual"] == pytest.approx(0.5, abs=0.1)


def test_the_parts_add_up(trait, model):
    X = trait.genotypes
    parts = model.contributions(X)
    np.testing.assert_allclose(parts.sum(axis=1), model.predict(X))
    linear = (np.asarray(X) - model.marker_means_) @ model.linear_coef_
    np.testing.assert_allclose(parts.linear, linear, atol=1e-5)  # in single precision
    assert sum(model.blend_.values()) == pytest.approx(1)
    assert sum(model.explained_.values()) == pytest.approx(1)
    assert np.corrcoef(model.breeding_values(X), trait.breeding_values)[0, 1] > 0.95


def test_fixed_effects_are_recovered_and_kept_out_of_the_genetic_values(trait, model):
    herd = np.resize(["north", "south", "west"], 800)
    y = trait.phenotypes[:800] + 50 * (herd == "south")
    adjusted = sg.MixedSparseNet().fit(trait.genotypes[:800], y, covariates={"herd": herd})
    effects = adjusted.fixed_effects().set_index("level").effect
    assert effects["south"] - effects["north"] == pytest.approx(50, abs=0.2)
    assert accuracy(adjusted, trait) > accuracy(model, trait) - 0.03
    assert adjusted.predict(trait.genotypes[:800]).mean() == pytest.approx(y.mean(), abs=0.05)


def test_neither_units_nor_threads_matter(trait, model):
    scaled = sg.MixedSparseNet(n_jobs=1).fit(
        trait.genotypes[:800], 1e4 * trait.phenotypes[:800] + 3
    )
    expected = model.predict(trait.genotypes)
    np.testing.assert_allclose((scaled.predict(trait.genotypes) - 3) / 1e4, expected, atol=1e-4)


def test_relationship_matrices_give_the_mixed_model_alone(trait):
    G = sg.additive_grm(trait.genotypes)[:, :800]
    mixed, gblup = (
        kind(kernels="precomputed").fit(G[:800], trait.phenotypes[:800])
        for kind in (sg.MixedSparseNet, sg.GBLUP)
    )
    np.testing.assert_allclose(mixed.predict(G), gblup.predict(G), atol=0.03)
    assert "No sparse parts" in mixed.summary()


@pytest.mark.parametrize("individuals", [800, 798])
def test_large_loci_are_found_in_dosages(trait, model, individuals):
    counts = np.asarray(trait.genotypes)
    dosages = (counts + np.random.default_rng(0).normal(0, 0.05, counts.shape)).clip(0, 2)
    rows = np.arange(800) % individuals
    fitted = sg.MixedSparseNet().fit(dosages[rows], trait.phenotypes[rows])
    assert len(fitted.networks_) == 2 * fitted.folds  # two trainings were pooled
    found = np.corrcoef(fitted.predict(dosages[800:]), trait.genetic_values[800:])[0, 1]
    assert found > accuracy(model, trait) - 0.05


@pytest.mark.parametrize("form", ["exact", "large"])
@pytest.mark.parametrize("locus", ["common", "rare", "one family"])
def test_a_large_locus_is_found_however_its_allele_is_spread(form, locus):
    counts, _, y = population(700, 400, heritability=0.3)
    rng, family = np.random.default_rng(1), counts[:, 0] + counts[:, 200] >= 3
    frequency = {"common": 0.4, "rare": 0.02, "one family": 0.3 * family}[locus]
    counts[:, 123] = rng.binomial(2, frequency, 700)
    y = y + 0.4 * counts[:, 123] / counts[:, 123].std()
    markers = sg.MarkerMap(
        400, [f"m{j}" for j in range(400)], ["1"] * 400, 1000 * np.arange(1, 401)
    )
    for X in (sg.Genotypes(counts, markers=markers), sg.Genotypes(counts, markers=markers.names)):
        model = sg.MixedSparseNet(form=form).fit(X, y)
        effects, top = model.marker_effects().iloc[123], model.windows().iloc[0]
        assert (top.marker, effects.window) == ("m123", 1)
        assert min(top.probability, effects.probability) > 0.9
        assert 0.6 < effects.effect / np.polyfit(counts[:, 123], y, 1)[0] < 1.2  # it is shrunk
        assert "m123" in model.summary()


def test_reliabilities_rise_with_the_accuracy_that_large_loci_bring():
    sim = sg.simulate(1600, 1000, population="unrelated", additive=15, heritability=0.5)
    young, truth = sim.genotypes[800:], sim.breeding_values[800:]
    mixed, gblup = fit(sg.MixedSparseNet(), sim), fit(sg.GBLUP(), sim)
    realised = np.corrcoef(mixed.breeding_values(young), truth)[0, 1] ** 2
    assert mixed.reliabilities(young).mean() == pytest.approx(realised, abs=0.06)
    assert np.polyfit(mixed.breeding_values(young), truth, 1)[0] == pytest.approx(1, abs=0.1)
    assert gblup.reliabilities(young).mean() < realised - 0.3


@given(seed=st.integers(0, 10_000), n=st.sampled_from([5, 5000]))
def test_the_blend_follows_the_evidence_and_else_the_prior(seed, n):
    rng, prior = np.random.default_rng(seed), np.array([0.3, 0.3])
    noise, signal, junk = rng.normal(size=(3, n)) * [
        [1],
        [0.7 if n > 5 else 0.01],
        [0.7 if n > 5 else 0.01],
    ]
    weights = stack(noise + signal, [noise, noise + signal + junk], np.ones(n), prior)
    assert weights == pytest.approx([1, 0] if n > 5 else prior, abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_replicated_lines_keep_what_the_markers_miss(seed):
    counts, values, _ = population(200, 300, seed, heritability=0.25)
    rng, rows = np.random.default_rng(seed), np.repeat(np.arange(200), 8)
    values = values + rng.normal(0, 0.5, 200)
    y = values[rows] + rng.normal(0, 0.7, 1600)
    found = sg.MixedSparseNet().fit(counts[rows], y).predict(counts)
    means = y.reshape(200, 8).mean(axis=1)
    assert np.corrcoef(found, values)[0, 1] > np.corrcoef(means, values)[0, 1] - 0.003
    assert np.polyfit(found, values, 1)[0] == pytest.approx(1, abs=0.1)


def test_records_without_genotypes_do_not_upset_the_inner_validation():
    sim = sg.simulate(500, 400, additive=100)
    rng = np.random.default_rng(0)
    herds = np.r_[np.arange(20), 20 + rng.integers(10, size=480)]  # some have a single record
    lacking = np.arange(500) >= 350
    y = sim.phenotypes + lacking  # the ungenotyped differ from the others
    records = pd.DataFrame({"id": sim.genotypes.samples, "y": y, "herd": herds})
    model = sg.evaluate(records, sim.genotypes[:350], trait="y", factors="herd")
    assert model.path_["validation_error"][0] < 1.5 * y.var()


@pytest.mark.parametrize("model", ["gblup", "mixed"])
@pytest.mark.parametrize("with_pedigree", [False, True])
def test_a_fit_without_reliabilities_gives_the_same_values(model, with_pedigree):
    sim = sg.simulate(400, 300, population="herd")
    records = sim.records.assign(y=sim.phenotypes).reset_index()
    pedigree = sg.read_pedigree(records[["id", "sire", "dam"]]) if with_pedigree else None

    def values():
        fitted = sg.evaluate(
            records, sim.genotypes[100:], trait="y", model=model, pedigree=pedigree
        )
        return fitted.values(sim.genotypes[100:], ungenotyped=True)

    whole = values()
    with without_reliabilities():
        bare = values()
    columns = ["prediction", "breeding_value"]
    assert bare[columns].to_numpy() == pytest.approx(whole[columns].to_numpy(), abs=1e-9)
    assert whole["reliability"].mean() > 0.3 > bare["reliability"].mean()


def test_repeated_records_do_not_inflate_the_sparse_parts():
    sim = sg.simulate(400, 600, population="unrelated", additive=500, heritability=0.3)
    rng = np.random.default_rng(0)
    lines = np.tile(np.arange(400), 2)
    y = sim.phenotypes[lines] + 0.5 * rng.normal(size=800)
    records = pd.DataFrame({"id": sim.genotypes.samples[lines], "y": y, "pen": lines // 4})
    blend = sg.evaluate(records, sim.genotypes, trait="y", factors="pen").blend_
    assert blend["mixture"] + blend["network"] < 1.2


def test_a_faint_trait_is_left_to_the_background():
    sim = sg.simulate(1000, 400, population="unrelated", additive=400, heritability=0.03)
    assert sg.MixedSparseNet().fit(sim.genotypes, sim.phenotypes).blend_["background"] > 0.7
