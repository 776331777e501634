from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import sparsegs as sg
from pedigree_reference import Flock
from ridge import Ridge
from sparsegs.validation.checkpoints import Checkpoints

FOLDS = np.arange(90) % 3


@pytest.fixture(scope="module")
def sim():
    return sg.simulate(90, 40, additive=8, heritability=0.8)


class Interrupted(Ridge):
    """Counts its fits, and stops as Ctrl-C does when `allowed` is used up."""

    state: ClassVar = {"fits": 0, "allowed": 0}

    def _fit(self, *arguments):
        if self.state["fits"] >= self.state["allowed"]:
            raise KeyboardInterrupt
        self.state["fits"] += 1
        return super()._fit(*arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "at least 2"),
        ({"folds": 91}, "at least 91 individuals"),
        ({"folds": FOLDS, "groups": FOLDS}, "choose one"),
        ({"folds": FOLDS, "repeats": 2}, "only random folds"),
        ({"groups": FOLDS[:5]}, "groups has 5 values"),
        ({"groups": [None, *FOLDS[1:]]}, "missing in row 0"),
        ({"time": ["01/02/2020"] * 90}, "dates like"),
        ({"time": [2020] * 90}, "two periods"),
        ({"test": "new"}, "goes with groups or time"),
        ({"sparse_testing": FOLDS}, "several environments"),
        ({"family": [None, *FOLDS[1:]]}, "family is missing in row 0"),
    ],
)
def test_bad_schemes_are_named(sim, options, message):
    with pytest.raises(ValueError, match=message):
        sg.cross_validate(Ridge(), sim.genotypes, sim.phenotypes, **options)


def test_predictions_equal_those_of_scikit_learn(sim):
    X, y = np.asarray(sim.genotypes), sim.phenotypes
    result = sg.cross_validate(Ridge(), sim.genotypes, y, folds=FOLDS)
    table = result.predictions.set_index("id").loc[sim.genotypes.samples]
    for name, model in (("Ridge", Ridge()), ("GBLUP", sg.GBLUP())):
        plain = cross_val_predict(model, X, y, cv=PredefinedSplit(FOLDS))
        mean = np.mean([np.corrcoef(plain[k::3], y[k::3])[0, 1] for k in range(3)])
        assert table[name].to_numpy() == pytest.approx(plain, abs=1e-4)
        assert result.scores.correlation[name] == pytest.approx(mean, abs=1e-4)


def test_a_fold_is_predicted_without_its_phenotypes(sim):
    options = {"folds": FOLDS, "covariates": {"pen": (np.arange(90) // 2).astype(str)}}
    first, second = (
        sg.cross_validate(Ridge(), sim.genotypes, y, **options).predictions.query("fold == '0'")
        for y in (sim.phenotypes, np.where(FOLDS == 0, 1000.0, sim.phenotypes))
    )
    assert first[["Ridge", "GBLUP"]].equals(second[["Ridge", "GBLUP"]])


def test_fixed_effects_neither_raise_nor_lower_the_scores(sim):
    sex = np.arange(90) % 2
    plain, shifted = (
        sg.cross_validate(sg.GBLUP(), sim.genotypes, y, folds=FOLDS, covariates=sex).scores
        for y in (sim.phenotypes, sim.phenotypes + 50 * sex)
    )
    assert shifted.correlation.tolist() == pytest.approx(plain.correlation.tolist(), abs=1e-4)


def test_relationships_give_the_same_result_in_any_form(sim):
    G, names = sg.additive_grm(sim.genotypes), sim.genotypes.samples
    results = [
        sg.cross_validate(Ridge(), X, sim.phenotypes, folds=FOLDS).scores.correlation.tolist()
        for X in (G, pd.DataFrame(G), pd.DataFrame(G, names, names).iloc[:, ::-1], [G])
    ]
    assert results[0][1] > 0.5
    assert results[1:] == [pytest.approx(results[0])] * 3


def test_several_traits_with_missing_records_and_repeats(sim):
    traits = pd.DataFrame({"a": sim.phenotypes, "b": np.where(FOLDS, sim.phenotypes, np.nan)})
    results = sg.cross_validate(DummyRegressor(), sim.genotypes, traits, folds=3, repeats=2)
    assert [len(results[trait].predictions) for trait in "ab"] == [180, 120]
    assert results["a"].scores.correlation["DummyRegressor"] == 0
    assert "DummyRegressor is behind GBLUP" in results["a"].summary()


@pytest.mark.filterwarnings("ignore:.*no genetic variance")
def test_leaving_one_out_does_not_make_noise_correlate(sim):
    noise = np.random.default_rng(0).normal(size=20)
    result = sg.cross_validate(DummyRegressor(), sim.genotypes[:20], noise, folds=20)
    assert result.predictions.observed.corr(result.predictions.DummyRegressor) < -0.99
    assert result.scores.correlation["DummyRegressor"] == 0
    assert "scored together" in result.summary()


def test_equal_genotypes_under_two_names_share_a_fold():
    calls = np.asarray(sg.simulate(40, 400, population="unrelated").genotypes)
    X = sg.Genotypes(np.r_[calls, calls], samples=[f"n{k}" for k in range(80)])
    y = np.tile(calls[:, :9].sum(axis=1), 2) + np.random.default_rng(0).normal(size=80)
    folds = sg.cross_validate(sg.GBLUP(), X, y).predictions.set_index("id").fold[X.samples]
    assert folds[:40].tolist() == folds[40:].tolist()


def test_levels_that_training_lacks_are_compared_within_themselves(sim):
    herds = np.r_[np.arange(89) // 10, 9]
    options = {"covariates": {"herd": herds.astype(str)}, "groups": herds, "folds": 2}
    plain, shifted = (
        sg.cross_validate(sg.GBLUP(), sim.genotypes, sim.phenotypes + effects, **options)
        for effects in (0, 30.0 * herds**2)
    )
    pd.testing.assert_frame_equal(plain.fold_scores, shifted.fold_scores, atol=1e-4)
    table = plain.predictions.assign(
        herd=herds[pd.Index(sim.genotypes.samples).get_indexer(plain.predictions.id)]
    )
    within = table.groupby("herd")[["observed", "GBLUP"]].transform(lambda x: x - x.mean())
    by_fold = [part.observed.corr(part.GBLUP) for _, part in within.groupby(table.fold)]
    assert plain.scores.correlation["GBLUP"] == pytest.approx(np.mean(by_fold))
    assert np.isnan(plain.scores.bias["GBLUP"])
    assert table.herd[~table.scored].tolist() == [9]
    assert "alone in a level that training lacks: 1" in plain.summary()


def test_a_gross_outlier_is_predicted_but_not_scored(sim):
    y = np.where(np.arange(90) == 7, 1e4, sim.phenotypes)
    found, without = (
        sg.cross_validate(sg.GBLUP(), sim.genotypes, values, folds=FOLDS)
        for values in (y, np.where(y == 1e4, np.nan, y))
    )
    assert found.scores.rmse["GBLUP"] == pytest.approx(without.scores.rmse["GBLUP"], rel=1e-4)
    assert found.predictions.query("not scored").observed.tolist() == [1e4]
    kept = sg.cross_validate(sg.GBLUP(keep_outliers=True), sim.genotypes, y, folds=FOLDS)
    assert "scored" not in kept.predictions


def test_the_family_mean_and_the_scores_within_families(sim):
    family = np.arange(90) // 15
    result = sg.cross_validate(
        sg.GBLUP(), sim.genotypes, sim.phenotypes, folds=FOLDS, family=family
    )
    table = result.predictions.set_index("id").loc[sim.genotypes.samples].assign(family=family)
    means = [
        sim.phenotypes[(family == f) & (k != FOLDS)].mean()
        for f, k in zip(family, FOLDS, strict=True)
    ]
    assert table["family mean"].tolist() == pytest.approx(means)
    within = table.groupby(["fold", "family"])[["observed", "GBLUP"]].transform(
        lambda x: x - x.mean()
    )
    by_fold = [part.observed.corr(part.GBLUP) for _, part in within.groupby(table.fold)]
    found = result.details.query("subset == 'within families'").set_index("model").correlation
    assert found.to_dict() == pytest.approx({"GBLUP": np.mean(by_fold), "family mean": 0})
    assert "The family mean is behind GBLUP" in result.summary()


def test_replicated_lines_are_scored_against_their_means_too(sim):
    rows = np.repeat(np.arange(90), 4)
    y = sim.phenotypes[rows] + 2 * np.random.default_rng(0).normal(size=360)
    result = sg.cross_validate(sg.GBLUP(), sim.genotypes[rows], y, folds=3, by=np.arange(360) % 2)
    lines = result.predictions.groupby(["fold", "id"])[["observed", "GBLUP"]].mean()
    by_fold = [part.observed.corr(part.GBLUP) for _, part in lines.groupby("fold")]
    details = result.details.set_index("subset")
    assert details.records.to_dict() == {"line means": 90, "0": 180, "1": 180}
    assert details.correlation["line means"] == pytest.approx(np.mean(by_fold))
    assert np.mean(by_fold) > result.scores.correlation["GBLUP"]


def test_forward_statistics_follow_their_definitions(sim):
    X, y, late = sim.genotypes, sim.phenotypes, np.arange(90) >= 60
    row = sg.cross_validate(sg.GBLUP(), X, y, time=2020 + late).scores.iloc[0]
    early, final = (sg.GBLUP().fit(X[:n], y[:n]).breeding_values(X) for n in (60, 90))
    early, final = (values[late] - values[~late].mean() for values in (early, final))
    expected = [
        np.mean(early - final),
        np.polyfit(early, final, 1)[0],
        np.corrcoef(early, final)[0, 1],
    ]
    assert row[["lr_bias", "lr_dispersion", "lr_correlation"]].tolist() == pytest.approx(
        expected, abs=1e-4
    )
    assert row.lr_accuracy == pytest.approx(
        np.corrcoef(early, sim.breeding_values[late])[0, 1], abs=0.2
    )


def test_a_subclass_keeps_its_own_predictions(sim):
    class Reversed(sg.GBLUP):
        def predict(self, X):
            return -super().predict(X)

    table = sg.cross_validate(Reversed(), sim.genotypes, sim.phenotypes, folds=FOLDS).predictions
    assert table.Reversed.tolist() == pytest.approx((-table.GBLUP).tolist())


def test_two_runs_share_a_folder_and_remove_only_their_own_fits(tmp_path):
    first, second, third = (Checkpoints(tmp_path / "fits", [*keys]) for keys in ("ab", "ac", "abc"))
    assert first.stored() == second.stored() == {}
    first.remove()
    second.store("a", {"seconds": 1})
    assert first.stored() == {"a": {"seconds": 1}}
    first.store("b", {"seconds": 2})
    first.remove()
    assert third.stored() == {"a": {"seconds": 1}}


def test_an_interrupted_run_resumes_only_on_the_same_inputs(sim, tmp_path):
    def run(allowed, penalty=1.0, X=sim.genotypes, y=sim.phenotypes, **options):
        Interrupted.state.update(fits=0, allowed=allowed)
        options = {"folds": FOLDS, "checkpoints": tmp_path} | options
        return sg.cross_validate(Interrupted(penalty), X, y, **options).predictions

    with pytest.raises(KeyboardInterrupt):
        run(2)
    assert run(1).equals(run(3, checkpoints=None))
    for change in (
        {"penalty": 2.0},
        {"y": sim.phenotypes + 1e-9},
        {"X": sim.genotypes[:, 1:]},
        {"folds": FOLDS[::-1].copy() * (np.arange(90) > 3)},
        {"sample_weight": 1.0 + FOLDS},
        {"covariates": np.arange(90)},
    ):
        with pytest.raises(KeyboardInterrupt):
            run(0, **change)
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes().replace(b"0.", b"1."))
    with pytest.raises(KeyboardInterrupt):
        run(0)


def test_stored_fits_are_not_reused_once_samples_without_records_are_renamed(tmp_path):
    flock = Flock.of(100, 60, loci=10)
    options = {"trait": "y", "model": "gblup", "pedigree": flock.pedigree, "folds": 2}
    options["variances"] = "additive=1,residual=1"

    def predictions(X, folder):
        return sg.validate(flock.records, X, checkpoints=folder, **options).predictions["GBLUP"]

    X, names = flock.genotypes, flock.genotypes.samples.copy()
    names[-len(flock.young) :] = flock.young.samples[::-1]
    swapped, corrected = (sg.Genotypes(np.asarray(X), ids) for ids in (names, X.samples))
    before, after = predictions(swapped, tmp_path), predictions(corrected, tmp_path)
    assert not np.allclose(before, after)
    assert np.allclose(after, predictions(corrected, None))
