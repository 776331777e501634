"""Saved models with a pedigree, several traits or classes give what their release gave."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sparsegs as sg
from pedigree_reference import Flock
from small_models import quiet

pytestmark = quiet

RELEASES = Path(__file__).parent / "saved_models"


def write_release(folder):
    """Saves each kind of evaluation, with some candidates and everybody's values."""
    folder.mkdir(parents=True, exist_ok=True)
    flock = Flock.of(75, 40, loci=10, heritability=0.8)
    y, pedigree = flock.records["y"], {"pedigree": flock.pedigree}
    noise = np.random.default_rng(0).normal(size=len(y))
    records = flock.records.assign(z=y + noise, score=1 * (y > y.median()), env=noise > 0)
    sg.write_bed(flock.young[:4], folder / "candidates.bed")
    for name, options in {
        "pedigree-alone": {"trait": "y", "genotypes": None, **pedigree},
        "single-step-gblup": {"trait": "y", "model": "gblup", "base": "generation=2", **pedigree},
        "single-step-mixed": {"trait": "y", **pedigree},
        "categorical": {"trait": "score", "categorical": True},
        "environments": {"trait": "y", "environment": "env"},
        "joint": {"trait": "y,z", "joint": True, "model": "gblup"},
        "joint-single-step": {"trait": "y,z", "joint": True, **pedigree},
    }.items():
        path = folder / f"{name}.model"
        sg.evaluate(records, **{"genotypes": flock.genotypes} | options).save(path)
        values_of(path).to_csv(path.with_suffix(".csv"), index=False, float_format="%.7g")


def values_of(path):
    model = sg.load_model(path)
    X = None if path.stem == "pedigree-alone" else sg.read_genotypes(path.parent / "candidates.bed")
    assert model.summary()
    return model.values(X, ungenotyped=True).filter(regex="^(?!rank)")  # ties may fall either way


def test_evaluations_of_every_release_give_what_they_did():
    """SPARSEGS_KEEP_MODELS=1 first writes those of the current release."""
    current = RELEASES / sg.__version__ / "evaluations"
    if os.environ.get("SPARSEGS_KEEP_MODELS"):
        write_release(current)
    assert any(current.glob("*.model"))
    for path in RELEASES.glob("*/evaluations/*.model"):
        wanted = pd.read_csv(path.with_suffix(".csv"), index_col="id")
        found = values_of(path).set_index("id")[wanted.columns]
        assert list(found.index) == list(wanted.index)
        assert found.to_numpy() == pytest.approx(wanted.to_numpy(), abs=2e-4), path
