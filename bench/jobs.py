"""The timed jobs of sparsegs' Python interface. Each returns its figures."""

from typing import Any

import numpy as np
import pandas as pd

import sparsegs as sg
from sparsegs import _core

from .problems import inputs, phenotypes, scores
from .runner import timed
from .spec import Figures, Task

_CHECKED = 64  # samples or markers whose results are compared with float64 NumPy


def read(task: Task, file: str) -> Figures:
    """A .bed is only mapped when it is opened, so the time includes one pass over the calls."""
    reader = sg.read_genotypes
    means, figures = timed(task, lambda: reader(task.problem / file).means())
    if file.startswith("dosages"):
        return figures
    # Formats differ in the allele that they count.
    return figures | _deviation(abs(means - 1), abs(inputs(task.problem).means() - 1))


def read_matrix(task: Task) -> Figures:
    """A .bed as float32, with its labels."""
    reader = sg.read_genotypes
    return timed(task, lambda: np.asarray(reader(task.problem / "train.bed"), np.float32))[1]


def grm(
    task: Task,
    effect: str = "additive",
    dtype: str = "float32",
    standardize: bool = False,
    unrounded: bool = False,
) -> Figures:
    """`unrounded` moves dosages off their two decimals."""
    X, build = inputs(task.problem), getattr(sg, f"{effect}_grm")
    if unrounded:
        X /= 1.0001
    matrix, figures = timed(task, lambda: build(X, dtype=dtype, standardize=standardize))
    counts = np.asarray(X[:_CHECKED], float)
    p = (X.means() if isinstance(X, sg.Genotypes) else X.mean(axis=0, dtype=float)) / 2
    h = 2 * p * (1 - p)
    Z, variance = (counts - 2 * p, h) if effect == "additive" else ((counts == 1) - h, h * (1 - h))
    Z = np.nan_to_num(Z)
    weights = (variance > 0) / np.maximum(variance, 1e-30) if standardize else np.ones_like(p)
    expected = Z * weights @ Z.T / (weights @ variance)
    return figures | _deviation(matrix[:_CHECKED, :_CHECKED], expected)


def product(task: Task, method: str, vectors: int = 5) -> Figures:
    """One product of the centred inputs with a few vectors."""
    X = inputs(task.problem)
    packed = isinstance(X, sg.Genotypes)
    matrix = _core.Matrix(X.inputs() if packed else _core.Inputs.dense(X))
    rows = X.shape[1 if method == "times" else 0]
    other = np.random.default_rng(0).standard_normal((rows, vectors), np.float32)
    result, figures = timed(task, lambda: getattr(matrix, method)(other))
    values = np.asarray(X, np.float32)
    if method == "times":
        part = values[:_CHECKED] - matrix.means
    else:
        part = (values[:, :_CHECKED] - matrix.means[:_CHECKED]).T
    return figures | _deviation(result[:_CHECKED], part @ other)


def fit(task: Task, model: str, **parameters: Any) -> Figures:
    X, y = inputs(task.problem), phenotypes(task.problem)
    estimator = getattr(sg, model)(**parameters)
    _, figures = timed(task, lambda: estimator.fit(X, y))
    estimator.save(task.out / "model")
    if "l1" in parameters:
        size = sum(abs(part).sum() for part in [*estimator.coefs_, *estimator.intercepts_[:-1]])
        squares = np.sum((y - estimator.predict(X)) ** 2)
        figures["objective"] = float(squares + parameters["l1"] * size)
    return figures | scores(task.problem, estimator.predict)


def score(task: Task) -> Figures:
    """The accuracy of the model that a command has written."""
    return scores(task.problem, sg.load_model(task.out / "model").predict)


def predict(task: Task, one: bool = False, frame: bool = False) -> Figures:
    """The training individuals as they were read, or one of them as an array or a frame."""
    model, X = sg.load_model(task.earlier / "model"), inputs(task.problem)
    X = np.asarray(X[:1], np.float32) if one else X
    X = pd.DataFrame(X, columns=model.marker_map_.names) if frame else X
    return timed(task, lambda: model.predict(X))[1] | scores(task.problem, model.predict)


def save(task: Task) -> Figures:
    model = sg.load_model(task.earlier / "model")
    return timed(task, lambda: model.save(task.out / "model"))[1] | score(task)


def load(task: Task) -> Figures:
    sg.load_model(task.earlier / "model")  # imports the model's modules
    model, figures = timed(task, lambda: sg.load_model(task.earlier / "model"))
    return figures | scores(task.problem, model.predict)


def search(task: Task, criterion: str) -> Figures:
    X, y, model = inputs(task.problem), phenotypes(task.problem), sg.SparseNet()
    found, figures = timed(task, lambda: sg.search_architecture(model, X, y, criterion))
    return figures | scores(task.problem, found.model.predict)


def cross_validate(task: Task, model: str) -> Figures:
    X, y, estimator = inputs(task.problem), phenotypes(task.problem), getattr(sg, model)()
    validate = sg.cross_validate
    table, figures = timed(task, lambda: validate(estimator, X, y, progress=False).scores)
    return figures | {"r": float(table["correlation"].iloc[0])}


def _deviation(result: np.ndarray, reference: np.ndarray) -> Figures:
    return {"deviation": float(abs(result - reference).max() / abs(reference).max())}
