"""Data as reticulate hands them over, and a real notebook kernel. CI also runs docs/r.md in R."""

import base64
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sparsegs as sg

NA = np.iinfo(np.int32).min


@pytest.fixture(scope="module")
def data():
    sim = sg.simulate(80, 60, heritability=0.8)
    ids = [str(100001 + i) for i in range(80)]
    X = pd.DataFrame(np.asarray(sim.genotypes), ids, sim.genotypes.markers)
    X.iloc[2, 3] = np.nan
    records = pd.DataFrame({"id": ids, "y": np.rint(10 * sim.phenotypes), "herd": [*"1234"] * 20})
    records.loc[5, "y"], records.loc[6, "herd"] = np.nan, None
    return X, records, sg.evaluate(records, X, trait="y", factors="herd", model="gblup")


@pytest.mark.parametrize("integers", [False, True])
def test_frames_of_r_give_the_same_fit(data, integers):
    def as_in_r(frame):
        numbers = frame.astype(float)
        return numbers.fillna(NA).astype(np.int32) if integers else numbers

    X, records, clean = data
    genotypes, numbers = as_in_r(X.reset_index(names="id")), as_in_r(records)
    numbers.index = [str(100080 - i) for i in range(80)]  # row names that are no identifiers
    model = sg.evaluate(numbers, genotypes, trait="y", factors="herd", model="gblup", seed=1.0)
    pd.testing.assert_frame_equal(model.fixed_effects(), clean.fixed_effects())
    pd.testing.assert_frame_equal(model.values(genotypes), clean.values(X))
    one = model.predict(genotypes[:1], {"herd": 2.0})
    pd.testing.assert_series_equal(one, clean.predict(X[:1], {"herd": ["2"]}))


def test_genotypes_that_lost_their_row_names_are_refused(data):
    X, records, _ = data
    with pytest.raises(ValueError, match="name no individual"):
        sg.evaluate(records.assign(id=range(1, 81)), X.reset_index(drop=True), trait="y")


def test_missing_integers_in_arrays(data):
    counts, y = data[0].to_numpy(), np.arange(80) % 7 + data[0].iloc[:, 0].to_numpy()
    integers = np.nan_to_num(counts, nan=NA).astype(np.int32)
    assert_allclose(
        sg.GBLUP().fit(integers, y).predict(integers), sg.GBLUP().fit(counts, y).predict(counts)
    )
    with pytest.raises(ValueError, match="y is missing"):
        sg.GBLUP().fit(counts, integers[:, 3])
    with pytest.raises(ValueError, match="needs a finite number"):
        sg.GBLUP().fit(counts, y, covariates={"age": integers[:, 3]})


def test_doubles_serve_as_whole_numbers_and_a_string_as_one_label():
    sim = sg.simulate(60.0, 50.0, random_state=0.0)
    X, y = sim.genotypes, sim.phenotypes
    doubles = sg.SparseNet([3.0, 2.0], l1=9, max_iter=5e3, random_state=2.0, n_jobs=1.0).fit(X, y)
    assert_array_equal(
        doubles.predict(X), sg.SparseNet((3, 2), l1=9, random_state=2).fit(X, y).predict(X)
    )
    assert sg.cross_validate(sg.GBLUP(), X, y, folds=3.0).predictions["fold"].nunique() == 3
    assert sg.Genotypes([[0, 4]], "only", ploidy=4.0).samples.tolist() == ["only"]
    with pytest.raises(ValueError, match="whole number"):
        sg.SparseNet(2.5).fit(X, y)


def test_the_results_of_evaluate_are_labelled(data):
    X, _, model = data
    table = model.values(X[::-1]).set_index("id")
    for method in (model.predict, model.breeding_values, model.reliabilities):
        series = method(X[::-1])
        pd.testing.assert_series_equal(
            series, table[series.name], atol=1e-4, check_index_type=False
        )
    assert isinstance(model.predict(X.to_numpy()), np.ndarray)
    assert pickle.loads(pickle.dumps(model)).heritability_ == model.heritability_
    assert "marker_effects" in dir(model)
    assert sg.predict_hybrids(model, X, "100001", "100002")["id"].tolist() == ["100001 x 100002"]


def test_a_fresh_notebook_shows_figures_and_progress(tmp_path, monkeypatch):
    manager = pytest.importorskip("jupyter_client.manager")
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    cell = """
import time, sparsegs as sg
from sparsegs.runtime import progress
progress._QUIET_SECONDS = 0
with progress.shown("Waiting"):
    pass
sg.plots.plot_predictions([1, 2, 4], [1, 3, 3])
"""
    messages = []
    with manager.run_kernel() as client:
        client.execute_interactive(cell, output_hook=messages.append, timeout=120)
    contents = [message["content"] for message in messages]
    (image,) = [content["data"]["image/png"] for content in contents if "data" in content]
    assert base64.b64decode(image).startswith(b"\x89PNG")
    assert "Waiting" in "".join(content.get("text", "") for content in contents)
