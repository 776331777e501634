"""Small jobs take mostly the time of their imports, so they must load only what they use."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls

from sparsegs.cli import main
from sparsegs.mixed.nonnegative import nonnegative_minimum

UNNEEDED = {
    *("sklearn", "matplotlib", "tqdm", "distributed", "openpyxl"),
    *("scipy.optimize", "scipy.special", "scipy.stats", "scipy.spatial"),
    *("sparsegs.plots", "sparsegs.validation", "sparsegs.selection"),
}


def test_fit_and_predict_import_nothing_slow_that_they_do_not_use(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["simulate", "--samples", "100", "--markers", "100", "--out", "herd"]) == 0
    script = """
import sys
from sparsegs.cli import main
assert main("fit herd.bed herd.csv --trait trait --out model".split()) == 0
assert main("predict model herd.bed --out values.csv".split()) == 0
print(*sys.modules)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not UNNEEDED & set(run.stdout.split())


@settings(max_examples=200)
@given(size=st.integers(1, 9), decades=st.integers(0, 10), seed=st.integers(0, 10**6))
def test_the_non_negative_minimum_is_scipys(size, decades, seed):
    rng = np.random.default_rng(seed)
    turn = np.linalg.qr(rng.normal(size=(size, size)))[0]
    root, target = turn * np.logspace(0, -decades / 2, size)[:, None], rng.normal(size=size)
    found = nonnegative_minimum(root.T @ root, root.T @ target)
    best = nnls(root, target, maxiter=1000)[1]
    assert found.min() >= 0
    assert np.linalg.norm(root @ found - target) == pytest.approx(best, abs=1e-5)
