"""Joint models as a user meets them: commands, files, indices and ranks."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sparsegs as sg
from joint_reference import herd, trial
from sparsegs.cli import dispatch
from sparsegs.data.training import Observations
from sparsegs.models.index import index_weights
from sparsegs.plots.correlations import plot_correlations

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("joint")
    geno, table, _ = herd(1, 80)
    sg.write_bed(geno, path / "herd.bed")
    table.to_csv(path / "herd.csv", index=False)
    geno, table, *_ = trial(1, 80)
    sg.write_bed(geno, path / "lines.bed")
    table.replace({"env": {"e0": "10", "e1": "9", "e2": "11"}}).to_csv(
        path / "plots.csv", index=False
    )
    return path


@pytest.fixture
def run(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return lambda line: dispatch(line.split())


TRAITS = "fit herd.bed herd.csv --trait c,a,b --joint --factors sex --covariates age"
TRIAL = "fit lines.bed plots.csv --trait y --environment env --random block"
RESULTS = "--values v.csv --components c.csv --effects e.csv --fixed-effects f.csv --share s.model"


@pytest.mark.parametrize("options", ["", "--model gblup --form large"])
def test_traits_from_records_to_an_index(run, capsys, options):
    for _ in range(2):  # a rerun may replace its results
        run(f"{TRAITS} {options} --out m.model {RESULTS}")
    assert "unstructured" in capsys.readouterr().out
    run("predict m.model herd.bed --out p.csv")
    values = pd.read_csv("v.csv")
    pd.testing.assert_frame_equal(pd.read_csv("p.csv"), values)
    assert [name for name in values if "rank" in name] == ["rank_c", "rank_a", "rank_b"]
    counts, effects = np.asarray(sg.read_genotypes("herd.bed")), pd.read_csv("e.csv")
    sums = (counts - effects["mean_count"].to_numpy()) @ effects["effect_b"]
    assert_allclose(sums, values["breeding_value_b"], atol=1e-3)

    for model in "m", "s":
        run(f"predict {model}.model herd.bed --index a=2,b=-0.1 --sort --out p.csv")
        ranked = pd.read_csv("p.csv")
        assert ranked["index"].is_monotonic_decreasing
        assert ranked["rank"].tolist() == list(range(1, 81))
        wanted = values.set_index("id").eval("2 * breeding_value_a - 0.1 * breeding_value_b")
        assert_allclose(ranked["index"], wanted[ranked["id"]], atol=1e-5)
    assert not sg.load_model("s.model").model_.holds_individuals()

    run("predict m.model herd.bed --covariates herd.csv --rank-by prediction_a --sort --out p.csv")
    assert pd.read_csv("p.csv")["prediction_a"].is_monotonic_decreasing


def test_the_plain_columns_are_the_mean_across_environments(run):
    run(f"{TRIAL} --out t.model {RESULTS} --base env=9")
    values = pd.read_csv("v.csv").set_index("id")
    assert sg.load_model("t.model").traits_ == ["9", "10", "11"]
    for name in "prediction", "breeding_value":
        assert_allclose(values[name], values.filter(like=f"{name}_").mean(axis=1), atol=1e-7)
    assert values["breeding_value"].idxmax() == values["rank"].idxmin()
    base = pd.read_csv("plots.csv").query("env == 9")["id"].unique()
    assert_allclose(values.loc[base].filter(like="breeding_value").mean(), 0, atol=1e-7)
    components = pd.read_csv("c.csv")
    own = components.query("trait == other_trait")
    assert_allclose(own.groupby("trait")["share"].sum(), 1)
    assert set(components.drop(own.index)["term"]) == {"additive", "permanent"}


@pytest.mark.parametrize("model", ["gblup", "mixed"])
def test_an_earlier_fit_lends_its_covariances(run, model):
    run(f"{TRAITS} --model {model} --out m.model --values v.csv")
    run(f"{TRAITS} --model {model} --out n.model --values p.csv --variances-from m.model")
    first, second = (pd.read_csv(name).filter(like="breeding_value") for name in ("v.csv", "p.csv"))
    assert (abs(first - second).max() < 0.05 * first.std()).all()
    run(f"{TRAITS.replace('c,a,b', 'b,a')} --model gblup --out n.model --variances-from m.model")
    assert "given covariances" in sg.load_model("n.model").summary()
    with pytest.raises(ValueError, match="need --joint or --environment"):
        run("fit herd.bed herd.csv --trait a --out n.model --variances-from m.model")


def test_one_trait_is_ranked_by_any_column(run):
    run("fit herd.bed herd.csv --trait a --model gblup --out one.model")
    run("predict one.model herd.bed --rank-by reliability --lower-is-better --sort --out p.csv")
    assert pd.read_csv("p.csv")["reliability"].is_monotonic_increasing
    with pytest.raises(ValueError, match="fitted with --joint"):
        run("predict one.model herd.bed --index a=1 --out p.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--sort", "give --index or --rank-by"),
        ("--index a=1,d=2", "names 'd', but the model has c, a, b"),
        ("--index a=1,a=2", "twice"),
        ("--index a", "expected an index like"),
        ("--index a=nan", "finite number"),
        ("--index a=0", "all weights"),
        ("--rank-by a", "cannot rank by 'a': the columns are prediction_c"),
    ],
)
def test_a_bad_ranking_is_refused(run, folder, options, message):
    if not (folder / "r.model").exists():
        run(f"{TRAITS} --model gblup --out r.model")
    with pytest.raises(ValueError, match=message):
        run(f"predict r.model herd.bed --out p.csv {options}")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--trait a --joint", "from 2 to"),
        ("--trait a,b --joint --environment sex", "--joint or --environment"),
        ("--trait c --environment sex", "have 1 in 'sex'"),
        ("--trait a --environment farm", "farm"),
        ("--trait a,b --joint --model sparse", "needs --model mixed or gblup"),
        ("--trait a,b --joint --variances additive=1,residual=1", "--variances-from"),
        ("--trait a,b --joint --windows w.csv", "a fit of one trait"),
    ],
)
def test_a_bad_joint_fit_is_refused(run, options, message):
    with pytest.raises(ValueError, match=message):
        run(f"fit herd.bed herd.csv --out x.model {options}")


def test_each_record_gets_the_values_of_its_environment():
    geno, table, *_ = trial(2, 60)
    model = sg.evaluate(table, geno, trait="y", environment="env", model="gblup")
    names, places = np.array(["i3", "i3", "i5", "nobody"], object), ["e2", "new", "e0", "e1"]
    asked = Observations(
        np.array([3, 3, 5, -1]), names, np.zeros(4), traits=np.array(places, object)
    )
    values = model.predict(geno)
    wanted = [values.iloc[3, 2], values.iloc[3].mean(), values.iloc[5, 0], model.means[1]]
    assert_allclose(model.record_values(geno, asked)["prediction"], wanted, rtol=1e-5)


def test_the_picture_shows_the_components():
    geno, table, _ = herd(3, 80)
    model = sg.evaluate(table, geno, trait="a,b", joint=True, model="gblup")
    texts = [text.get_text() for text in plot_correlations(model).axes[0].texts]
    rows = model.components().iloc[[0, 4, 1, 2]]
    assert [text.removeprefix("h² ") for text in texts] == [
        f"{row.share:.2f}\n({row.share_error:.2f})" for row in rows.itertuples()
    ]


def test_an_index_may_name_a_site_with_a_comma():
    weights = index_weights("Ames, IA=2, Lincoln, NE=-1", ["Lincoln, NE", "Urbana", "Ames, IA"])
    assert weights.tolist() == [-1, 0, 2]
