"""fit and predict with --pedigree and --base."""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sparsegs as sg
from pedigree_reference import Flock
from sparsegs.cli import dispatch

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FIT = "records.csv --trait y --factors hys --out m --values all.csv"


@pytest.fixture
def flock(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flock = Flock.of(200, 200)
    sg.write_bed(flock.genotypes, "all.bed")
    sg.write_bed(flock.young, "young.bed")
    flock.records.to_csv("records.csv", index=False)
    flock.pedigree.parents()[::-1].to_csv("pedigree.csv", index=False)
    return flock


def run(line, result=None):
    dispatch(line.split())
    return result and pd.read_csv(result, dtype={"id": str}).set_index("id")


def test_predict_gives_what_the_fit_gave(flock):
    everybody = run(f"fit all.bed {FIT} --pedigree pedigree.csv --report r.html", "all.csv")
    assert sorted(everybody.index) == sorted(flock.pedigree.names)
    columns = ["prediction", "breeding_value", "reliability", "inbreeding"]
    for inputs in "young.bed", "young.bed --pedigree pedigree.csv", "--pedigree pedigree.csv":
        table = run(f"predict m --out p.csv {inputs}", "p.csv")
        assert len(table) == len(flock.young if "bed" in inputs else flock.pedigree)
        assert_allclose(table[columns], everybody.loc[table.index, columns], atol=1e-5)
    assert "by generation" in Path("r.html").read_text("utf-8")


def test_a_new_animal_without_genotypes_follows_the_candidates(flock):
    everybody = run(f"fit all.bed {FIT} --pedigree pedigree.csv --model gblup", "all.csv")
    sire, dam = flock.young.samples[:2]
    pd.DataFrame({"id": ["calf"], "sire": sire, "dam": dam}).to_csv("new.csv", index=False)
    table = run("predict m young.bed --pedigree new.csv --out p.csv", "p.csv")
    assert list(table.index) == [*flock.young.samples, "calf"]
    assert_allclose(
        table["breeding_value"]["calf"], everybody["breeding_value"][[sire, dam]].mean(), atol=1e-5
    )
    assert table["inbreeding"]["calf"] >= 0.25  # its parents are full sibs


@pytest.mark.parametrize(
    "inputs",
    [
        "--pedigree pedigree.csv",
        "all.bed --pedigree pedigree.csv",
        "all.bed",
        "all.bed --model sparse",
    ],
)
def test_the_base_group_has_mean_zero(flock, inputs):
    files, _, options = inputs.partition("--")
    line = f"fit {files} {FIT} {'--' * bool(options)}{options}"
    plain, based = run(line, "all.csv"), run(f"{line} --base generation=2", "all.csv")
    members = flock.records["id"][flock.records["generation"] == 2]
    members = members if "pedigree" in inputs else members[members.isin(flock.genotypes.samples)]
    shift = plain["breeding_value"][members].mean()
    assert_allclose(based["breeding_value"], plain["breeding_value"] - shift, atol=1e-6)
    assert_allclose(based["prediction"], plain["prediction"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "give the genotypes"),
        ("--keep-parents", "--keep-parents needs --pedigree"),
        ("--pedigree pedigree.csv --model sparse", "--pedigree needs --model"),
        ("--pedigree pedigree.csv --effects e.csv", "need genotypes"),
        ("--pedigree pedigree.csv --kernels dominance", "kernels need genotypes"),
        ("--pedigree pedigree.csv --base generation=9", "no record has generation=9"),
        ("--pedigree pedigree.csv --base generation", "expected a base like"),
        ("--pedigree other.csv", "no identifier of the records is in the pedigree"),
    ],
)
def test_mistakes_are_named(flock, options, message):
    pd.DataFrame({"id": ["x"], "sire": "y", "dam": "z"}).to_csv("other.csv", index=False)
    with pytest.raises(ValueError, match=message):
        run(f"fit {FIT} {options}")


@pytest.mark.parametrize("traits", ["y", "y,generation --joint"])
@pytest.mark.parametrize("genotypes", ["young.bed", ""])
def test_new_animals_without_genotypes_get_their_covariates(flock, traits, genotypes):
    fit = f"fit all.bed records.csv --trait {traits} --covariates age --model gblup --out m"
    flock.records.assign(age=flock.records["y"].rank()).to_csv("records.csv", index=False)
    run(f"{fit} --pedigree pedigree.csv")
    sire, dam = flock.records["id"][:2]
    calves = pd.DataFrame({"id": ["a", "b", "unlisted"], "sire": sire, "dam": dam})
    calves.to_csv("new.csv", index=False)
    ages = pd.Series(5.0, ["b", *flock.young.samples, "a"], name="age").rename_axis("id")
    ages.mask(ages.index == "b", 105).to_csv("ages.csv")
    table = run(f"predict m {genotypes} --pedigree new.csv --covariates ages.csv --out p", "p")
    assert set(table.index) - set(flock.young.samples) == {"a", "b"}
    slope = sg.load_model("m").fixed_part({"age": [0.0, 1.0]}, 2).reshape(2, -1)[:, 0] @ [-1, 1]
    assert table.iloc[:, 0]["b"] - table.iloc[:, 0]["a"] == pytest.approx(100 * slope, rel=1e-4)


def test_variances_do_not_pass_between_scores_and_liabilities(flock):
    flock.records.assign(y=flock.records["y"].rank() // 50).to_csv("records.csv", index=False)
    run(f"fit {FIT} --pedigree pedigree.csv")
    with pytest.raises(ValueError, match="not those of a measurement"):
        run(f"fit {FIT}2 --pedigree pedigree.csv --categorical --variances-from m")


def test_a_workbook_with_its_own_word_for_unknown_gives_the_same_values(flock, capsys):
    pytest.importorskip("openpyxl")
    expected = run(f"fit {FIT} --pedigree pedigree.csv", "all.csv")["breeding_value"]
    with pd.ExcelWriter("herd.xlsx") as book:
        flock.records.to_excel(book, sheet_name="weights", index=False)
        flock.pedigree.parents().fillna("n.d.").to_excel(book, sheet_name="Pedigree", index=False)
    line = f"fit {FIT.replace('records.csv', 'herd.xlsx')} --sheet weights --pedigree herd.xlsx"
    run(line)
    assert "selfed parents without a row: 'n.d.'" in capsys.readouterr().err
    found = run(f"{line} --missing n.d.", "all.csv")["breeding_value"]
    pd.testing.assert_series_equal(found.sort_index(), expected.sort_index(), atol=1e-5)


def test_candidates_that_no_pedigree_has_are_counted(flock, capsys):
    run(f"fit all.bed {FIT} --pedigree pedigree.csv --model gblup")
    Path("young.fam").write_text(Path("young.fam").read_text().replace(flock.young.samples[0], "x"))
    run("predict m young.bed --out p.csv")
    assert "1 candidates are in no pedigree" in capsys.readouterr().err
