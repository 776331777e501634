"""Gaps and typing errors in the effects of records, which must cost neither records nor truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sparsegs as sg
from joint_reference import trial

pytestmark = pytest.mark.filterwarnings("ignore:.*left out as gross")


@pytest.fixture(scope="module")
def herd():
    return sg.simulate(500, 200, population="herd", litter_variance=0.1)


@pytest.fixture
def records(herd):
    age = np.random.default_rng(0).uniform(140, 180, 500).round()
    return herd.records.assign(age=age, y=12 * herd.phenotypes + 0.6 * age)


@pytest.fixture
def fit(herd):
    effects = {"trait": "y", "factors": "herd", "covariates": "age", "model": "gblup"}
    return lambda table, **more: sg.evaluate(table, herd.genotypes, **effects, **more)


def assert_same_values(first, second, genotypes):
    assert_allclose(first.breeding_values(genotypes), second.breeding_values(genotypes), atol=1e-3)


@pytest.mark.parametrize(("age", "count"), [(1600, 1), (1.6e7, 1), (16, 2), (0, 24)])
def test_a_mistyped_covariate_does_not_decide_the_slope(herd, records, fit, age, count):
    records.loc[records.index[:count], "age"] = age
    model = fit(records)
    assert f"at age={age:g})" in model.summary()
    assert_same_values(model, fit(records[count:]), herd.genotypes)
    assert fit(records, keep_outliers=True).n_records_ == 500


def test_a_far_covariate_that_follows_the_slope_stays(records, fit):
    records.loc[records.index[:5], ["age", "y"]] += [1000, 600]
    assert fit(records).n_records_ == 500
    rng = np.random.default_rng(1)
    for skewed in rng.lognormal(sigma=2, size=(10, 500)):
        assert fit(records[5:].assign(age=skewed[5:])).n_records_ == 495


def test_two_zeros_far_from_all_other_values_are_outliers(herd, records, fit):
    records.loc[records.index[-2:], "y"] = 0
    model = fit(records, random="litter")
    assert model.outliers_["value"].tolist() == [0, 0]
    assert_same_values(model, fit(records[:-2], random="litter"), herd.genotypes)


@pytest.mark.parametrize("effect", ["litter", "herd:litter"])
def test_an_animal_of_unknown_litter_is_one_of_its_own(herd, records, fit, effect):
    founders = records["generation"] == 0  # each has a litter to itself
    model = fit(records.assign(litter=records["litter"].mask(founders)), random=effect)
    assert model.n_records_ == 500
    assert_same_values(model, fit(records, random=effect), herd.genotypes)


def test_founders_without_litter_mates_do_not_stop_a_validation(herd, records):
    options = {"trait": "y", "model": "gblup", "time": "generation"}
    result = sg.validate(records, herd.genotypes, random="litter", covariates="age", **options)
    assert len(result.fold_scores) == 4
    assert result.scores["correlation"].iloc[0] > 0.3
    with pytest.raises(ValueError, match="one record in each level"):
        sg.validate(records.assign(tag=range(500)), herd.genotypes, random="tag", **options)


@pytest.mark.parametrize(
    "effects", [{"environment": "env", "factors": "block"}, {"factors": "env:block"}]
)
def test_a_trial_without_blocks_is_one_block(effects):
    geno, table, *_ = trial(1, 80)
    blocks = table["block"].where(table["env"] != "e1")
    blocks[table["env"].eq("e0").idxmax()] = np.nan  # one gap among blocks does cost its record
    gappy, filled = (
        sg.evaluate(table.assign(block=b), geno, trait="y", model="gblup", **effects)
        for b in (blocks, blocks.mask(table["env"] == "e1", 0))
    )
    assert gappy.n_records_ == len(table) - 1
    assert_same_values(gappy, filled, geno)


def test_records_that_lack_every_part_of_a_factor_are_dropped(herd, records):
    records.loc[records.index[:4], ["herd", "sex"]] = None
    model = sg.evaluate(records, herd.genotypes, trait="y", factors="herd:sex", model="gblup")
    assert model.n_records_ == 496


def test_an_environment_without_genotypes_gets_no_made_up_figures():
    geno, table, *_ = trial(1, 80)
    apart = table[table["env"] == "e0"].assign(env="early", id=lambda t: "new " + t["id"])
    whole, linked = (
        sg.evaluate(t, geno, trait="y", environment="env", model="gblup")
        for t in (pd.concat([table, apart]), table)
    )
    pd.testing.assert_frame_equal(whole.components(), linked.components())
    assert f"dropped the {len(apart)} records" in whole.notes_[-1]

    checks = pd.concat([table, apart, table[:1].assign(env="early")])
    with pytest.warns(UserWarning, match="cannot tell the heritability of 'early'"):
        sg.evaluate(checks, geno, trait="y", environment="env", model="gblup")
