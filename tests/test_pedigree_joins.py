"""Records, genotypes and a pedigree that do not quite fit each other."""

from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sparsegs as sg
from pedigree_reference import Flock

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def flock():
    return Flock.of(200, 200)


def fit(flock, records=None, genotypes=None, **options):
    records = flock.records if records is None else records
    genotypes = flock.genotypes if genotypes is None else genotypes
    options = {"trait": "y", "model": "gblup", "pedigree": flock.pedigree} | options
    return sg.evaluate(records, genotypes, **options)


def test_records_that_name_nobody_are_refused_with_the_cause(flock):
    with pytest.raises(ValueError, match=r"no identifier of the records.*compared as text"):
        fit(flock, flock.records.assign(id="0" + flock.records["id"]))


def test_a_few_misspelled_records_are_named(flock):
    names = flock.records["id"].to_numpy(object, copy=True)
    names[:3] = names[:3] + ".0"
    notes = "\n".join(fit(flock, flock.records.assign(id=names)).notes_)
    assert f"the pedigree lacks {names[0]!r}" in notes
    assert "compared as text" in notes


@pytest.mark.parametrize("decomposed", ["records", "genotypes", "pedigree"])
def test_the_unicode_form_of_a_name_does_not_matter(flock, decomposed):
    def accent(file):
        return normalize("NFD" if file == decomposed else "NFC", "É")

    records = flock.records.assign(id=accent("records") + flock.records["id"])
    names = [accent("genotypes") + name for name in flock.genotypes.samples]
    genotypes = sg.Genotypes(np.asarray(flock.genotypes), names)
    parents = flock.pedigree.parents().apply(lambda column: accent("pedigree") + column)
    found = fit(flock, records, genotypes, pedigree=parents).values()
    assert len(found) == len(flock.pedigree)
    expected = fit(flock).breeding_values([normalize("NFC", name)[1:] for name in found["id"]])
    assert_allclose(found["breeding_value"], expected, atol=1e-5)


def test_a_first_column_of_sires_does_not_identify_the_records(flock, tmp_path):
    records = flock.records.merge(flock.pedigree.parents()).dropna(subset="sire")
    records[["sire", "id", "y"]].rename(columns={"id": "tag"}).to_csv(tmp_path / "r", index=False)
    found, expected = fit(flock, tmp_path / "r"), fit(flock, records)
    assert found.heritability_ == pytest.approx(expected.heritability_)


@pytest.mark.parametrize("options", [{}, {"trait": "y,z", "joint": True}])
def test_a_shared_model_keeps_the_level_of_the_predictions(flock, options):
    records = flock.records.assign(y=flock.records["y"] + flock.records["generation"])
    model = fit(flock, records.assign(z=records["y"].to_numpy()[::-1]), **options)
    shared, X = model.shareable(), flock.genotypes
    assert_allclose(np.mean(shared.predict(X), axis=0), model.predict(X).mean(), atol=1e-3)


def test_unrelated_founders_give_no_heritability(flock):
    founders = pd.DataFrame({"id": flock.pedigree.names, "sire": "0", "dam": "0"})
    options = {"trait": "y", "pedigree": founders}
    assert "is arbitrary" in sg.evaluate(flock.records, **options).summary()
    given = sg.evaluate(flock.records, variances={"additive": 1, "residual": 2}, **options)
    assert "is arbitrary" not in given.summary() + fit(flock).summary()


def test_a_covariate_that_marks_the_base_stays_a_slope(flock, tmp_path):
    flock.records.to_csv(tmp_path / "r", index=False)
    plain = fit(flock, tmp_path / "r", covariates="generation")
    based = fit(flock, tmp_path / "r", covariates="generation", base="Generation=1")
    pd.testing.assert_frame_equal(based.fixed_effects(), plain.fixed_effects())


@pytest.mark.parametrize("options", [{}, {"trait": "y,generation", "joint": True}])
def test_new_animals_may_come_in_a_frame(flock, options):
    model, (sire, dam) = fit(flock, **options), flock.records["id"][:2]
    table = model.values(pedigree=pd.DataFrame({"id": ["calf"], "sire": sire, "dam": dam}))
    merit = table.set_index("id").iloc[:, 1]
    assert merit["calf"] == pytest.approx(merit[[sire, dam]].mean())


def test_scores_with_weights_far_from_one_are_refused(flock):
    records = flock.records.assign(y=flock.records["y"].rank() // 50, w=1e-3)
    with pytest.raises(ValueError, match=r"the weights average 0\.001"):
        fit(flock, records, categorical=True, weights="w")
