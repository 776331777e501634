import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import breeding
import sparsegs as sg
from sparsegs.cli import main
from sparsegs.data import progeny
from sparsegs.mixed import kernels

MARKERS = 300
MODELS = {
    "additive": sg.GBLUP(),
    "dominance": sg.GBLUP(("additive", "dominance")),
    "blend": sg.MixedSparseNet(),
    "sketched": sg.GBLUP(("balanced", "gaussian", "sharp_gaussian"), form="large"),
    "deep": sg.SparseNet((3, 2), l1=5.0),
    "extended": sg.ExtendedSparseNet(l1=5.0),
}
pytestmark = pytest.mark.filterwarnings("ignore:.*holds training individuals")


@pytest.fixture(scope="module")
def herd():
    rng = np.random.default_rng(0)
    haplotypes = breeding.population(400, MARKERS, rng)
    X = breeding.genotypes(haplotypes)
    return haplotypes, X, breeding.genetic_values(X) + rng.normal(0, 0.5, len(X))


@pytest.fixture(scope="module")
def lines(herd):
    haplotypes = breeding.doubled(herd[0][:12], np.random.default_rng(1))
    return haplotypes, breeding.genotypes(haplotypes)


@pytest.fixture(scope="module")
def additive(herd):
    return sg.GBLUP().fit(*herd[1:])


@pytest.fixture(scope="module", params=MODELS)
def model(request, herd):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernels, "HELD_LIMIT", 0)
        return MODELS[request.param].fit(*herd[1:])


def rows(table):
    return (table[side].str[1:].astype(int).to_numpy() for side in ("parent", "other_parent"))


def test_inbred_parents_give_the_prediction_of_their_hybrid(model, lines):
    table = sg.rank_crosses(model, lines[1])
    i, j = rows(table)
    counts = np.asarray(lines[1])
    hybrids = (counts[i] + counts[j]) / 2
    assert len(table) == 66
    assert (i < j).all()
    assert_allclose(table["performance"], model.predict(hybrids), atol=2e-3)
    assert_allclose(table["mean"], model.breeding_values(hybrids), atol=1e-4)
    listed = sg.predict_hybrids(model, lines[1], table["parent"], table["other_parent"])
    assert_allclose(listed["prediction"], table["performance"], atol=2e-3)


def test_heterozygous_parents_give_the_mean_prediction_of_their_offspring(model, herd):
    haplotypes, X, _ = herd
    table, rng = sg.rank_crosses(model, X, X.samples[:5]), np.random.default_rng(0)
    families = (
        breeding.progeny(*haplotypes[[i, j]], "f1", 1000, rng)
        for i, j in zip(*rows(table), strict=True)
    )
    means = [model.predict(family).mean() for family in families]
    error = np.sqrt(np.mean((table["performance"] - means) ** 2))
    assert error < (0.08 if hasattr(model, "heritability_") else 0.15) * model.predict(X).std()
    listed = sg.predict_hybrids(model, X, table["parent"], table["other_parent"])
    assert_allclose(listed["prediction"], table["performance"], atol=2e-3)


@pytest.mark.parametrize("joint", [False, True])
def test_a_pedigree_and_a_base_count_in_the_mean(joint):
    herd = sg.simulate(300, 200, population="herd", sires=5)
    records = herd.records.assign(
        y=herd.phenotypes, z=np.cos(50 * herd.phenotypes) + herd.genetic_values
    )
    pedigree, X = (
        sg.Pedigree.of(records.index, records["sire"], records["dam"]),
        herd.genotypes[-150:],
    )
    options = {"trait": "y,z" if joint else "y", "joint": joint, "pedigree": pedigree}
    model = sg.evaluate(records, X, model="gblup", base="sex=F", **options)
    table = sg.rank_crosses(model, X[:6], index="y=1" if joint else None)
    values = model.values(X[:6]).set_index("id").rename(columns=lambda c: c.removesuffix("_y"))
    parents = (values.loc[table["parent"]] + values.loc[table["other_parent"]].to_numpy()) / 2
    assert_allclose(table["mean"], parents["breeding_value"], atol=1e-4)
    assert_allclose(table["performance"], parents["prediction"], atol=1e-4)


@pytest.mark.parametrize("kind", ["gblup", "mixed"])
def test_a_joint_model_judges_by_its_index(herd, lines, kind):
    _, X, y = herd
    records = pd.DataFrame({"a": y, "b": breeding.genetic_values(X, 1) + np.cos(50 * y)}, X.samples)
    model, index = (
        sg.evaluate(records[:200], X, trait="a,b", joint=True, model=kind),
        {"a": 2, "b": -1},
    )
    for fitted, parents in (model, lines[1]), (model, X[-5:]), (model.shareable(), lines[1]):
        table = sg.rank_crosses(fitted, parents, index=index)
        listed = sg.predict_hybrids(
            fitted, parents, table["parent"], table["other_parent"], index=index
        )
        total = 2 * listed["prediction_a"] - listed["prediction_b"]
        assert_allclose(table["performance"], total, atol=5e-3)
        assert_allclose(table["mean"], listed["index"], atol=1e-4)
    assert_allclose(
        table["spread"], sg.rank_crosses(model.combined(index), lines[1])["spread"], 1e-4
    )
    with pytest.raises(ValueError, match="give an index"):
        sg.rank_crosses(model, lines[1])


def simulated(table, haplotypes, model, kind, count):
    effects, rng = model.marker_effects()["effect"].to_numpy(), np.random.default_rng(0)
    pairs = haplotypes[np.column_stack([*rows(table)])]
    return np.array([breeding.progeny(*pair, kind, count, rng) @ effects for pair in pairs])


@pytest.mark.parametrize("kind", ["dh", "f2"])
def test_spread_and_usefulness_of_inbred_parents(additive, lines, kind):
    table = sg.rank_crosses(additive, lines[1], progeny=kind, top=5)
    values = simulated(table, lines[0], additive, kind, 4000)
    assert_allclose(table["spread"], values.std(axis=1), rtol=0.04)
    gains = np.sort(values)[:, -400:].mean(axis=1) - values.mean(axis=1)
    assert_allclose(table["usefulness"] - table["mean"], 1.755 * table["spread"], rtol=1e-4)
    assert_allclose(1.755 * table["spread"], gains, rtol=0.15)  # large loci shorten the tails
    assert table["usefulness"].is_monotonic_decreasing


@pytest.mark.parametrize(("kind", "scatter"), [("dh", 0.07), ("f2", 0.09), ("f1", 0.12)])
def test_spread_of_unknown_phase_is_unbiased(additive, herd, kind, scatter):
    haplotypes, X, _ = herd
    table = sg.rank_crosses(additive, X, X.samples[:60], progeny=kind).sample(25, random_state=0)
    errors = table["spread"] / simulated(table, haplotypes, additive, kind, 800).std(axis=1) - 1
    assert abs(errors.mean()) < 0.05
    assert errors.std() < scatter


def test_dense_chromosomes_are_sampled_without_bias(additive, herd, monkeypatch):
    whole = sg.rank_crosses(additive, herd[1][:60], rank_by="mean")["spread"]
    monkeypatch.setattr(progeny, "_TILE", 7)
    assert_allclose(sg.rank_crosses(additive, herd[1][:60], rank_by="mean")["spread"], whole, 1e-4)
    monkeypatch.setattr(progeny, "_MOST_PAIRED_MARKERS", 24)
    sampled = sg.rank_crosses(additive, herd[1][:60], rank_by="mean")["spread"]
    assert 0 < abs((sampled / whole).mean() - 1) < 0.05


def test_the_variance_is_the_quadratic_form_of_a_shuffled_map(additive, lines):
    rng, X = np.random.default_rng(0), lines[1]
    groups, places = rng.integers(1, 5, size=MARKERS), rng.integers(150, size=MARKERS)
    listed = pd.DataFrame({"SNP": X.markers, "LG": groups, "cM": places})
    table = sg.rank_crosses(additive, X, map=listed.sample(frac=1, random_state=0))
    links = np.exp(-np.abs(places[:, None] - places) / 50) * (groups[:, None] == groups)
    i, j = rows(table)
    halves = (np.asarray(X)[i] - np.asarray(X)[j]) * additive.marker_effects()["effect"].values / 2
    assert_allclose(table["spread"] ** 2, np.sum(halves @ links * halves, axis=1), rtol=1e-4)


def test_inbreeding_is_half_the_relationship_and_can_be_limited(additive, herd):
    table = sg.rank_crosses(additive, herd[1][:30])
    G = np.asarray(sg.additive_grm(herd[1]))
    assert_allclose(table["inbreeding"], G[tuple(rows(table))] / 2, atol=1e-4)
    limited = sg.rank_crosses(additive, herd[1][:30], max_inbreeding=0.00005)
    assert_allclose(limited["mean"], table["mean"][table["inbreeding"] <= 0])
    with pytest.raises(ValueError, match="no cross has inbreeding up to -1"):
        sg.rank_crosses(additive, herd[1][:30], max_inbreeding=-1)


def test_two_lists_give_each_cross_once_with_the_same_values(additive, lines):
    everything = sg.rank_crosses(additive, lines[1], lower_is_better=True)
    assert (everything["usefulness"] < everything["mean"]).all()
    assert everything["usefulness"].is_monotonic_increasing
    part = sg.rank_crosses(additive, lines[1], ["L0", "L1", "L2"], ["L1", "L2", "L5"])
    both = part.merge(everything, on=["parent", "other_parent"])
    assert len(part) == len(both) == 6
    assert_allclose(both["spread_x"], both["spread_y"], rtol=1e-4)
    assert len(sg.rank_crosses(additive, lines[1], second="L3")) == 11


def test_gaps_and_other_codings_give_nearly_the_same_crosses(additive, herd, lines):
    clean = sg.rank_crosses(additive, lines[1]).set_index(["parent", "other_parent"])
    counts = np.asarray(lines[1])
    counts[np.random.default_rng(0).random(counts.shape) < 0.02] = np.nan
    counts[11, 20:] = np.nan
    gappy = sg.Genotypes(counts, lines[1].samples, lines[1].marker_map)[:, ::-1]
    with pytest.warns(UserWarning, match="too few calls: 'L11'"):
        table = sg.rank_crosses(additive, gappy).set_index(clean.index.names)
    assert (table["spread"] / clean["spread"] - 1).abs().mean() < 0.03

    def centred(X):
        return pd.DataFrame(np.asarray(X) - 1, X.samples, X.markers)

    places = additive.marker_effects()
    model = sg.MixedSparseNet().fit(centred(herd[1]), herd[2])
    table = sg.rank_crosses(model, centred(lines[1]), map=places)
    listed = sg.predict_hybrids(model, centred(lines[1]), table["parent"], table["other_parent"])
    assert_allclose(listed["prediction"], table["performance"], atol=2e-3)
    assert_allclose(listed["breeding_value"], table["mean"], atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"first": ["L0", "nobody"]}, "1 parents have no genotypes: 'nobody'"),
        ({"first": ["L0"]}, "two different parents"),
        ({"index": "a=1"}, "fitted with --joint"),
        ({"selected": 10}, "between 0 and 1"),
        ({"progeny": "ril"}, "one of f1, f2, dh"),
        ({"cm_per_mb": 0}, "above 0"),
        ({"map": pd.DataFrame({"marker": ["a"], "chr": [1], "cM": [20]})}, "none of the model's"),
    ],
)
def test_bad_options_are_named(additive, lines, options, message):
    with pytest.raises(ValueError, match=message):
        sg.rank_crosses(additive, lines[1], **options)


def test_without_places_the_spread_is_left_out(herd):
    X = pd.DataFrame(np.asarray(herd[1]), herd[1].samples, herd[1].markers)
    model = sg.GBLUP().fit(X, herd[2]).shareable()
    with pytest.warns(UserWarning, match="left out, as the markers have no places"):
        table = sg.rank_crosses(model, X[:5])
    assert [*table] == ["parent", "other_parent", "performance", "mean", "inbreeding", "rank"]
    with pytest.raises(ValueError, match="no spread or usefulness to rank by"):
        sg.rank_crosses(model, X[:5], rank_by="usefulness")


def test_the_command_takes_the_centimorgans_of_a_bim(
    additive, lines, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    additive.save("m")
    sg.write_bed(lines[1], "lines")
    bim = pd.read_csv("lines.bim", sep="\t", header=None)
    bim[2] = bim[3] / 5e5
    bim.to_csv("lines.bim", sep="\t", header=False, index=False)
    (tmp_path / "first.txt").write_text("line\nL1\nL2\nL3\n")
    command = "crosses m lines.bed --first first.txt --second L7,L8 --out c.csv --abilities a.csv"
    assert main(command.split()) == main(command.split()) == 0
    assert "from the given centimorgans" in capsys.readouterr().err
    expected = sg.rank_crosses(additive, lines[1], ["L1", "L2", "L3"], ["L7", "L8"], cm_per_mb=2)
    pd.testing.assert_frame_equal(pd.read_csv("c.csv"), expected, rtol=1e-4, check_dtype=False)
    assert pd.read_csv("a.csv")["ability"].value_counts().to_dict() == {"specific": 6, "general": 5}
    assert main(["crosses", "m", "lines.bed", "--first", "first.txt", "--out", "first.txt"]) == 1
