"""Cross-validation from Python."""

import os
import warnings
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import as_matrix, as_vector, check_order, count_rows, sample_names, take_rows
from ..data.design import as_covariates
from ..data.matrices import is_relationships, labelled_relationships
from ..data.pedigree import as_names
from ..data.scores import ordered_values
from ..data.training import Observations
from ..runtime.parameters import takes_whole_floats
from .contestants import PLAIN, Contestants
from .foreign import as_options
from .running import Run
from .study import Study

_COLUMNS = "trait", "id", "repeat", "fold", "observed", "adjusted", "breeding_value", "scored"
_RESERVED = {*_COLUMNS, *PLAIN}


@takes_whole_floats
def cross_validate(
    model: Any,
    X: Any,
    y: Any,
    *,
    folds: Any = 5,
    repeats: int = 1,
    groups: Any = None,
    time: Any = None,
    sparse_testing: Any = None,
    test: str | None = None,
    family: Any = None,
    by: Any = None,
    sample_weight: Any = None,
    covariates: Any = None,
    random: Any = None,
    starts: int = 1,
    random_state: int | None = 0,
    checkpoints: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Any:
    """Predict each fold from the others, with `model` and with GBLUP.

    Everything a model learns or tunes, it learns from the training part. The fits run through
    joblib: see `cluster`.

    Args:
        model: An estimator, or a dict of them by name.
        X: Genotypes, an array or a frame (n, p); or one or several relationship matrices.
            For models with a pedigree it may be None, if the identifiers index y.
        y: Phenotypes (n,), or a frame with a column for each trait. NaN records are left out.
        folds: Their number, or a label (n,) for each record.
        repeats: How often random folds are drawn.
        groups: Labels (n,) of families or herds, each of which stays in one fold.
        time: Numbers or dates (n,); each period is predicted from all earlier ones.
        sparse_testing: Labels (n,) of environments; each fold hides lines in some of theirs.
        test: With groups or time, "new" tests only individuals without training records, and
            "all" every one. By default "new", unless the lines repeat as in a trial.
        family: Labels (n,). Adds the scores within families, and the family mean as a baseline.
        by: Labels (n,), such as environments, each of which is also scored apart.
        sample_weight, covariates, random: As in `fit`. The scores are weighted too.
        starts: Average the predictions of this many fits with consecutive seeds.
        random_state: Seeds the folds.
        checkpoints: A folder for finished fits, which are reused while their inputs are unchanged.
        progress: Whether to show a progress bar; by default, on a terminal.

    Returns:
        A `Validation`; for a frame of traits, a dict of them by trait.
    """
    labels = {"folds": folds, "groups": groups, "time": time, "sparse_testing": sparse_testing}
    labels |= {"family": family, "by": by}
    samples = _identifiers(y) if X is None else sample_names(X)
    check_order(samples, y=y, sample_weight=sample_weight, covariates=covariates, random=random)
    check_order(samples, **labels)
    X, models = _contestants(model, X, starts)
    count = len(y) if X is None else count_rows(X)
    weights = None if sample_weight is None else as_vector(sample_weight, "sample_weight", count)
    table = None if covariates is None else as_covariates(covariates, count)
    effects = None if random is None else as_covariates(random, count, "random")
    traits = pd.DataFrame(y).rename(columns={0: "y"} if np.ndim(y) == 1 else {})
    for name, values in {"y": traits, **labels}.items():
        if np.ndim(values) and len(values) != count:
            raise ValueError(f"{name} has {len(values)} values, but X has {count} rows")

    studies, design = [], {"repeats": repeats, "test": test, "random_state": random_state}
    for trait, column in traits.items():
        if (order := models.baseline.order) is not None:
            column = ordered_values(order, column)
        rows = np.flatnonzero(column.notna().to_numpy() & (weights is None or weights != 0))
        own = {name: take_rows(v, rows) if np.ndim(v) else v for name, v in labels.items()}
        values = as_vector(column.iloc[rows], str(trait), len(rows))
        extras = (take_rows(part, rows) for part in (weights, table, effects))
        places = np.full_like(rows, -1) if X is None else rows
        observations = Observations(places, take_rows(samples, rows), values, *extras)
        studies.append(Study.of(str(trait), X, observations, models, **own, **design))
    validations = Run.fit(models, X, studies, checkpoints, progress).validations()
    for note in (note for validation in validations for note in validation.notes):
        warnings.warn(note, stacklevel=3)
    if isinstance(y, pd.DataFrame) or len(validations) > 1:
        return dict(zip(traits, validations, strict=True))
    return validations[0]


def _identifiers(y: Any) -> np.ndarray:
    if not isinstance(y, pd.Series | pd.DataFrame):
        raise ValueError("without X, y must be a series or a frame that the identifiers index")
    return as_names(y.index)


def _contestants(model: Any, X: Any, starts: int) -> tuple[Any, Contestants]:
    """X in a form whose rows can be taken, and the models."""
    named = dict(model) if isinstance(model, dict) else {type(model).__name__: model}
    options = {str(name): as_options(estimator) for name, estimator in named.items()}
    if not named or set(named) & _RESERVED:
        raise ValueError(f"give at least one model, and name none of them {sorted(_RESERVED)}")
    if X is None:
        return None, Contestants.of(options, None, False, starts)
    given = is_relationships(X) or any(
        str(m.get_params().get("kernels")) == "precomputed" for m in named.values()
    )
    if given:
        X = labelled_relationships(X)
    elif not isinstance(X, pd.DataFrame):
        X = as_matrix(X)
    return X, Contestants.of(options, X, given, starts)
