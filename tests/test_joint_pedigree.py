"""Joint models with a pedigree, against dense algebra."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sparsegs as sg
from joint_reference import GENETIC, RESIDUAL, TRAITS, Dense, long_form
from sparsegs.cli import dispatch
from sparsegs.mixed.kernels import MarkerKernels
from sparsegs.mixed.relatives.fitting import single_step_kinship

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SIZE, MARKERS = 60, 300
INDEX = {"a": 1.0, "b": 2.0, "c": -1.0}


@pytest.fixture(scope="module")
def flock():
    """Four generations, of which the last has no records; c is limited to one sex."""
    rng, count = np.random.default_rng(0), 4 * SIZE
    haplotypes, parents = rng.random((count, 2, MARKERS)) < 0.5, np.full((count, 2), -1)
    for child in range(SIZE, count):
        parents[child] = (child // SIZE - 1) * SIZE + 2 * rng.integers([5, 20]) + [0, 1]
        strands = rng.integers(2, size=(2, MARKERS // 10)).repeat(10, axis=1)
        haplotypes[child] = haplotypes[parents[child, :, None], strands, np.arange(MARKERS)]
    counts, names = (
        haplotypes.sum(axis=1),
        np.array([f"s{k}" for k in range(count)] + ["0"], object),
    )
    truth = (counts - 1) @ rng.multivariate_normal([0, 0, 0], GENETIC * 2 / MARKERS, MARKERS)
    table = pd.DataFrame(
        truth + rng.multivariate_normal([0, 0, 0], RESIDUAL, count), columns=TRAITS
    )
    table = table.assign(id=names[:-1], c=table["c"].where(table.index % 2 == 1))[: 3 * SIZE]
    pedigree = pd.DataFrame(
        {"id": names[:-1], "sire": names[parents[:, 0]], "dam": names[parents[:, 1]]}
    )
    typed = (rng.random(count) < 0.5) & (np.arange(count) < count - 20)
    return table, pedigree, sg.Genotypes(counts, names[:-1]), typed, truth


def fit(flock, genotyped, model="gblup", **options):
    table, pedigree, geno, typed, _ = flock
    X = geno[typed] if genotyped else None
    return sg.evaluate(
        table, X, trait=TRAITS, joint=True, pedigree=pedigree, model=model, **options
    )


@pytest.mark.parametrize("genotyped", [False, True])
def test_values_and_reliabilities_are_those_of_the_dense_model(flock, genotyped):
    exact = fit(flock, genotyped)
    large = fit(flock, genotyped, form="large", variances_from=exact)
    pedigree, geno = exact.pedigree_, flock[2][flock[3]]
    kinship = pedigree
    if genotyped:
        kernels = MarkerKernels(exact.background.predictor.reading.calls(geno), [], 1)
        kinship = single_step_kinship(pedigree, pedigree.find(geno.samples), kernels)
    H = kinship.times(np.eye(len(pedigree)))
    dense = Dense(
        long_form(flock[0]), pd.DataFrame(H, pedigree.names, pedigree.names), exact.components()
    )
    score, covariance = dense.score_and_errors()
    assert abs(score @ exact.components()["value"]) < 0.1
    assert_allclose(exact.components()["error"], np.sqrt(covariance.diagonal()), rtol=0.05)
    dense = Dense(long_form(flock[0]), dense.G, exact.variance_components_)
    for model, tolerance in (exact, 0.005), (large, 0.05):
        table = model.values(geno if genotyped else None, ungenotyped=True, index=INDEX)
        table = table.set_index("id").loc[pedigree.names]
        for name, weights in ("index", [*INDEX.values()]), ("a", [1, 0, 0]), ("c", [0, 0, 1]):
            values, reliabilities = dense.merit(np.array(weights))
            assert_allclose(
                table[name if name == "index" else f"breeding_value_{name}"], values, atol=0.01
            )
            assert np.abs(table[f"reliability_{name}"] - reliabilities).mean() < tolerance


def test_new_candidates_get_nearly_what_a_fit_with_them_gives(flock):
    table, pedigree, geno, typed, _ = flock
    model, young = fit(flock, True), geno[-20:]
    everybody = table, pedigree, geno, typed | (np.arange(len(geno)) >= len(geno) - 20), None
    ours, theirs = model.values(young), fit(everybody, True, variances_from=model).values(young)
    for name in TRAITS:
        assert ours[f"breeding_value_{name}"].corr(theirs[f"breeding_value_{name}"]) > 0.96
        assert abs(ours[f"reliability_{name}"] - theirs[f"reliability_{name}"]).mean() < 0.06


def test_the_default_model_from_records_to_ranked_lambs(flock, tmp_path, monkeypatch):
    table, pedigree, geno, typed, truth = flock
    monkeypatch.chdir(tmp_path)
    table.to_csv("records.csv", index=False)
    pedigree.to_csv("pedigree.csv", index=False)
    pd.DataFrame({"id": ["lamb"], "sire": "s238", "dam": "s101"}).to_csv("new.csv", index=False)
    sg.write_bed(geno[typed], "all.bed")
    sg.write_bed(geno[-20:], "young.bed")
    for line in (
        "fit all.bed records.csv --pedigree pedigree.csv --trait a,b,c --joint "
        "--out m --values v.csv",
        "predict m young.bed --pedigree new.csv --index a=1,c=2 --sort --out p.csv",
        "predict m --pedigree pedigree.csv --out q.csv",
        "crosses m young.bed --index a=1,c=2 --rank-by mean --out x.csv",
    ):
        dispatch(line.split())
    values, ranked, listed = (pd.read_csv(f"{name}.csv").set_index("id") for name in "vpq")
    assert np.corrcoef(values.loc[geno.samples, "breeding_value_a"], truth[:, 0])[0, 1] > 0.6
    both = ["prediction_a", "breeding_value_b", "reliability_b", "inbreeding"]
    assert_allclose(listed[both], values.loc[listed.index, both], atol=1e-4)
    parents = ranked.loc["s238", "breeding_value_a"] + values.loc["s101", "breeding_value_a"]
    assert ranked.loc["lamb", "breeding_value_a"] == pytest.approx(parents / 2, abs=1e-4)
    best = pd.read_csv("x.csv").iloc[0]
    assert best["mean"] == pytest.approx(ranked["index"].drop("lamb")[:2].mean(), abs=1e-4)
