"""Models with a pedigree, against dense algebra and simulated truth."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sparsegs as sg
from mixed_reference import best_log_likelihood, log_likelihood, projection
from pedigree_reference import Flock, random_pedigree, relationships, single_step
from sparsegs.data.calls import Reading
from sparsegs.mixed.kernels import MarkerKernels, resolve
from sparsegs.mixed.relatives.fitting import single_step_kinship
from sparsegs.mixed.relatives.structures import Recorded

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

EFFECTS = {"factors": "hys", "random": "litter", "weights": "weight"}


@pytest.fixture(scope="module")
def flock():
    return Flock.of(400, 600)


@pytest.fixture(scope="module")
def untidy(flock):
    """Weights, and a second record of some individuals."""
    rng, records = np.random.default_rng(1), flock.records
    again = records.sample(100, random_state=0)
    again = again.assign(y=again["y"] + rng.normal(0, 0.8, 100))
    return pd.concat([records, again]).assign(weight=rng.uniform(0.5, 2, len(records) + 100))


@settings(max_examples=10)
@given(st.integers(0, 10_000), st.integers(3, 30), st.booleans())
def test_the_kinship_is_the_dense_single_step_matrix(seed, typed, on_founders):
    rng, pedigree = np.random.default_rng(seed), random_pedigree(50, seed)
    places, counts = rng.permutation(50)[:typed], rng.integers(3, size=(typed, 40))
    kernels = MarkerKernels(Reading.of(counts).calls(counts), resolve("additive"), 1)
    kinship = single_step_kinship(pedigree, places, kernels)
    kinship = kinship.centred_on_founders() if on_founders else kinship
    H = single_step(relationships(pedigree), counts, places, on_founders)
    assert_allclose(kinship.times(np.eye(50)), H, atol=1e-4)
    assert_allclose(kinship.exact_diagonal(), H.diagonal(), atol=1e-4)
    assert_allclose(kinship.diagonal[places], H.diagonal()[places], atol=1e-4)
    some = rng.permutation(20)[:5]
    assert_allclose(Recorded(kinship, some, 1).block(np.arange(5)), H[some][:, some], atol=1e-4)


@pytest.mark.parametrize("genotyped", [False, True])
def test_variances_values_and_reliabilities_are_the_dense_ones(flock, untidy, genotyped):
    X, pedigree = flock.genotypes if genotyped else None, flock.pedigree
    options = {"trait": "y", "model": "gblup", "pedigree": pedigree, **EFFECTS}
    exact = sg.evaluate(untidy, X, **options)
    H = relationships(pedigree)
    if genotyped:
        H = single_step(H, np.asarray(X), pedigree.find(X.samples))
    rows, y, weights = (
        pedigree.find(untidy["id"]),
        untidy["y"].to_numpy(),
        untidy["weight"].to_numpy(),
    )
    same = [1.0 * (v[:, None] == v) for v in (rows, pd.factorize(untidy["litter"])[0])]
    model = [H[rows][:, rows], *same], y, pd.get_dummies(untidy["hys"]).to_numpy(float), weights
    variances = exact.components()["value"].to_numpy()
    assert list(exact.components()["term"]) == ["additive", "permanent", "litter", "residual"]
    assert log_likelihood(variances, *model) > best_log_likelihood(*model) - 1e-3
    P, covariances = projection(variances, model[0], *model[2:])[0], variances[0] * H[:, rows]
    values = covariances @ P @ y
    reliabilities = np.sum(covariances @ P * covariances, axis=1) / (variances[0] * H.diagonal())

    large = sg.evaluate(untidy, X, form="large", variances_from=exact, **options)
    for fitted, error in (exact, 0.001), (large, 0.03):
        table = fitted.values(X, ungenotyped=True).set_index("id").loc[pedigree.names]
        assert_allclose(table["breeding_value"], values, atol=1e-3)
        assert np.abs(table["reliability"] - reliabilities).mean() < error
        assert_allclose(table["inbreeding"], pedigree.inbreeding)
    estimated = sg.evaluate(untidy, X, form="large", **options).components()["value"]
    assert (np.abs(estimated - variances) < 0.5 * exact.components()["error"]).all()


@pytest.mark.parametrize("model", ["gblup", "mixed"])
def test_new_animals_get_nearly_what_a_fit_with_them_gives(flock, model, tmp_path):
    young, X = flock.young, flock.genotypes
    old = X[~np.isin(X.samples, young.samples)]
    options = {"trait": "y", "model": model, "factors": "hys"}
    parents = flock.pedigree.take(~np.isin(flock.pedigree.names, young.samples))
    sg.evaluate(flock.records, old, pedigree=parents, **options).save(tmp_path / "model")
    early, whole = (
        sg.load_model(tmp_path / "model"),
        sg.evaluate(flock.records, X, pedigree=flock.pedigree, **options),
    )
    both, wanted = early.values(young, pedigree=flock.pedigree), whole.values(young)
    assert both["breeding_value"].corr(wanted["breeding_value"]) > 0.95
    assert (both["reliability"] - wanted["reliability"]).abs().mean() < 0.05
    assert_allclose(both["inbreeding"], wanted["inbreeding"])
    table = early.values(pedigree=flock.pedigree).set_index("id")["breeding_value"]
    family = flock.pedigree.parents().set_index("id").loc[young.samples]
    means = (table[family["sire"]].to_numpy() + table[family["dam"]].to_numpy()) / 2
    assert_allclose(table[young.samples], means)
    assert_allclose(early.breeding_values(old), early.breeding_values(old.samples), atol=1e-5)
    assert_allclose(early.predict(X)[: len(old)], early.predict(old.samples), atol=1e-4)
    assert_allclose(
        early.shareable().breeding_values(young), early.breeding_values(young), atol=1e-5
    )


def test_a_large_locus_is_learned_from_relatives_and_reaches_them():
    flock = Flock.of(1500, 600, loci=3, genotyped=0.3, heritability=0.4)
    tables = {}
    for name, options in {
        "gblup": {"model": "gblup", "pedigree": flock.pedigree},
        "default": {"pedigree": flock.pedigree},
        "markers": {},
    }.items():
        model = sg.evaluate(flock.records, flock.genotypes, trait="y", factors="hys", **options)
        tables[name] = model.values(flock.genotypes, ungenotyped=True).set_index("id")[
            "breeding_value"
        ]
    accuracy = pd.DataFrame(tables).loc[flock.young.samples].corrwith(flock.truth)
    assert accuracy["default"] > max(accuracy["gblup"] + 0.03, accuracy["markers"] - 0.01)
    others = pd.DataFrame(tables).drop(flock.genotypes.samples).corrwith(flock.truth)
    assert others["default"] > others["gblup"] > others["markers"]


def test_errors_that_relatives_share_are_not_taken_for_non_additive_values():
    herd = sg.simulate(1500, 600, population="herd", additive=150, selection=True, random_state=2)
    animals = herd.records.assign(id=herd.genotypes.samples, y=herd.phenotypes)
    typed = np.random.default_rng(0).random(1500) < 0.2
    young = typed & (animals["generation"] == 4).to_numpy()
    model = sg.evaluate(
        animals[~young], herd.genotypes[typed], trait="y", factors="hys", pedigree=animals
    )
    values = model.values(herd.genotypes[young])[["prediction", "breeding_value"]]
    accuracy = values.corrwith(pd.Series(herd.genetic_values[young]))
    assert accuracy["prediction"] > accuracy["breeding_value"] - 0.02 > 0.4


def test_equal_genotypes_share_a_value_and_keep_their_parents(flock):
    X, table = flock.genotypes, flock.pedigree.parents()
    sire = table["sire"].iloc[-1]
    twice = sg.Genotypes(
        np.asarray(X)[[*range(len(X)), list(X.samples).index(sire)]], [*X.samples, "twin"]
    )
    table.loc[len(table) - 1, "sire"] = "twin"
    model = sg.evaluate(flock.records, twice, trait="y", model="gblup", pedigree=table)
    plain = sg.evaluate(flock.records, X, trait="y", model="gblup", pedigree=flock.pedigree)
    assert model.pedigree_.parents().set_index("id").loc[X.samples[-1], "sire"] == "twin"
    assert_allclose(model.breeding_values(twice)[:-1], plain.breeding_values(X), atol=1e-4)
    assert_allclose(*model.breeding_values([sire, "twin"]))


def test_a_false_sire_is_removed_unless_it_is_to_be_kept(flock):
    table = flock.pedigree.parents()
    table.loc[len(table) - 1, "sire"] = table["sire"].dropna().iloc[0]
    options = {"trait": "y", "model": "gblup", "pedigree": table}
    model = sg.evaluate(flock.records, flock.genotypes, **options)
    assert model.excluded_parents_["id"].tolist() == [table["id"].iloc[-1]]
    assert model.pedigree_.sires[-1] == -1
    assert "rule out" in model.summary()
    kept = sg.evaluate(flock.records, flock.genotypes, keep_parents=True, **options)
    assert kept.pedigree_.sires[-1] >= 0


@pytest.mark.parametrize("model", ["gblup", "mixed"])
def test_the_genotyped_need_no_records_of_their_own(flock, model):
    records = flock.records[~flock.records["id"].isin(flock.genotypes.samples)]
    fitted = sg.evaluate(
        records, flock.genotypes, trait="y", factors="hys", model=model, pedigree=flock.pedigree
    )
    assert fitted.n_ungenotyped_ == len(records)
    assert (
        np.corrcoef(fitted.breeding_values(flock.young), flock.truth[flock.young.samples])[0, 1]
        > 0.1
    )


@pytest.mark.parametrize("model", ["gblup", "mixed"])
@pytest.mark.parametrize("form", ["exact", "large"])
def test_a_constant_trait_gives_everybody_zero(flock, model, form):
    options = {"trait": "y", "model": model, "form": form, "pedigree": flock.pedigree}
    fitted = sg.evaluate(flock.records.assign(y=3.0), flock.genotypes, **options)
    table = fitted.values(flock.genotypes, ungenotyped=True)
    assert_allclose(
        table[["prediction", "breeding_value", "reliability"]] - [3, 0, 0], 0, atol=1e-9
    )
    assert "no genetic variance" in fitted.summary()


def test_an_estimator_takes_a_pedigree(flock):
    X, records, _ = sg.join(flock.genotypes, flock.records.set_index("id"))
    estimator = sg.GBLUP(pedigree=flock.pedigree).fit(X, records["y"])
    plain = sg.evaluate(records, X, trait="y", model="gblup", pedigree=flock.pedigree)
    assert_allclose(estimator.predict(flock.young), plain.predict(flock.young))
    with pytest.raises(ValueError, match="need identifiers"):
        estimator.fit(np.asarray(X), records["y"].to_numpy())


def test_the_cows_have_the_published_variances(shared):
    records, pedigree = shared / "data/cows_records.csv", shared / "data/cows_pedigree.csv"
    model = sg.evaluate(records, trait="milk", factors="herd,lact", pedigree=pedigree)
    assert_allclose(model.components()["value"], [1.118e6, 4.481e6, 10.398e6], rtol=1e-3)
