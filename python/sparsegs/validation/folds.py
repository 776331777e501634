"""The fits of a cross-validation: one task for each trait, fold, model and start."""

import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from ..data.arrays import Floats, Indices
from ..data.design import level_codes
from ..data.records import Records
from ..data.training import Observations, design_of
from ..mixed.options import without_reliabilities
from ..mixed.reuse import reusing_kernels
from ..mixed.terms import require_estimable
from ..models.inputs import model_arguments
from ..runtime.progress import shown
from ..runtime.tasks import spread
from .checkpoints import Checkpoints, digest
from .contestants import BASELINE, FAMILY_MEAN, LINE_MEAN, Contestants
from .scores import crossed
from .study import Study

Fit = dict[str, Any]
"""What one fit found: lists of numbers, its seconds and its notes."""

# A fit's mean and spread are taken from so many training records of each trait or environment.
_REFERENCE_RECORDS = 300


@dataclass(frozen=True)
class Task:
    study: int
    repeat: int
    fold: int
    name: str
    start: int


def tasks_of(models: Contestants, studies: Sequence[Study]) -> list[Task]:
    """All the fits, in the order of the folds, so that traits share a fold's kernels."""
    tasks = [
        Task(number, repeat, fold, name, start)
        for number, study in enumerate(studies)
        for repeat, fold in study.scheme.splits()
        for name, starts in models.starts.items()
        for start in range(len(starts))
    ]
    return sorted(tasks, key=lambda task: (task.repeat, task.fold))


def run_folds(
    models: Contestants,
    X: Any,
    studies: Sequence[Study],
    tasks: list[Task],
    store: Checkpoints | None,
    progress: bool | None,
) -> list[dict[Task, Fit]]:
    """Each study's fits. Those in the `store` are reused, and the others are added to it."""
    keys = dict(zip(tasks, store.keys, strict=True)) if store else {}
    stored = store.stored() if store else {}
    fits = {task: stored[key] for task, key in keys.items() if key in stored}
    pending = [task for task in tasks if task not in fits]
    if fits and progress is not False:
        tqdm.write(f"resuming: {len(fits)} of {len(tasks)} fits are already done", file=sys.stderr)
    hidden = None if progress is None else not progress
    with (
        reusing_kernels() if len(studies) > 1 else nullcontext(),
        tqdm(total=len(tasks), initial=len(fits), unit="fit", disable=hidden, leave=False) as bar,
    ):
        for index, fit, notes in spread(_run, (models, X, studies), pending):
            task = pending[index]
            fits[task] = fit | {"notes": list(dict.fromkeys([*notes, *fit["notes"]]))}
            if store:
                store.store(keys[task], fits[task])
            bar.update()
    return [{t: fits[t] for t in tasks if t.study == number} for number in range(len(studies))]


def fit_on(options: Any, X: Any, observations: Observations) -> Any:
    """The fitted model. One without a background learns only from records with genotypes."""
    if not options.has_background:
        observations = observations.take(np.flatnonzero(observations.rows >= 0))
    with shown("", verbose=False):  # the bar of the folds stands for all of their fits
        return options.fit_model(**model_arguments(options.kind, X), observations=observations)


def values_of(model: Any, X: Any, observations: Observations) -> pd.DataFrame:
    """The model's `record_values`, with the phenotypes out of its reach.

    A threshold model's predictions become expected scores, which the records can be held against.
    """
    values = model.record_values(X, replace(observations, y=np.full(len(observations), np.nan)))
    if (classes := getattr(model, "classes", None)) is not None:
        liabilities = values["prediction"].to_numpy()
        known = min(liabilities.var() / classes.total, 0.9)
        values["prediction"] = classes.expected_scores(liabilities, known, with_fixed=False)
    return values


def reference_of(study: Study, training: Indices) -> Indices:
    """Training records, evenly spread, that stand for all of them."""
    candidates = pd.Series(training[study.scheme.testable[training]])
    by_stratum = candidates.groupby(study.strata[candidates])
    steps = -(-by_stratum.transform("size") // _REFERENCE_RECORDS)
    return candidates[by_stratum.cumcount() % steps == 0].to_numpy()


def keys_of(models: Contestants, X: Any, studies: Sequence[Study], tasks: list[Task]) -> list[str]:
    """Each task's key among the checkpoints: a digest of all that decides its result."""
    inputs = digest(X)
    records = [
        digest(inputs, *vars(s.observations).values(), s.scheme.testable, s.outliers, s.families)
        for s in studies
    ]
    options = {name: [*map(digest, starts)] for name, starts in models.starts.items()}
    splits = {
        (number, *key): digest(records[number], *study.scheme.split(*key))
        for number, study in enumerate(studies)
        for key in study.scheme.splits()
    }
    return [
        digest(splits[t.study, t.repeat, t.fold], options[t.name][t.start], t.name == BASELINE)
        for t in tasks
    ]


def _run(shared: tuple[Contestants, Any, Sequence[Study]], task: Task) -> Fit:
    """The values of the test records, followed by those of the reference records."""
    models, X, studies = shared
    study, began = studies[task.study], time.perf_counter()
    training, test = study.scheme.split(task.repeat, task.fold)
    options = models.starts[task.name][task.start]
    with without_reliabilities() if options.has_background else nullcontext():
        model = fit_on(options, X, _training_part(study, training, models.baseline))
    asked = np.concatenate([test, reference_of(study, training)])
    values = values_of(model, X, study.observations.take(asked))
    columns = {str(name): column.to_numpy() for name, column in values.items()}
    if task.name == BASELINE:
        columns |= _by_baseline(model, study, training[~study.outliers[training]], asked)
    found: Fit = {name: column.tolist() for name, column in columns.items()}
    return found | {"seconds": time.perf_counter() - began, "notes": [*model.cautions().values()]}


def _training_part(study: Study, training: Indices, baseline: Any) -> Observations:
    """The `training` records, without the random effects that only all records can estimate.

    The founders of a herd, for one, have no litter mates.
    """
    part = study.observations.take(training)
    if part.random is None or baseline.variances is not None:
        return part
    if lacking := _inestimable(part):
        lacking -= _inestimable(study.observations)  # the fit refuses those
    kept = [name for name in part.random if name not in lacking]
    return replace(part, random=part.random[kept] if kept else None)


def _inestimable(observations: Observations) -> set[str]:
    """The random effects that these records cannot tell from the effects before them."""
    assert observations.random is not None
    n, weights = len(observations), observations.weights
    fixed = design_of(observations).matrix
    records = Records(
        observations.y, np.ones(n) if weights is None else weights, np.zeros(n, np.intp), 1, fixed
    )
    kept: dict[str, Indices] = {}
    for name, column in observations.random.items():
        factors = kept | {str(name): level_codes(column)[0]}
        with suppress(ValueError):
            require_estimable(replace(records, factors=factors), set())
            kept = factors
    return set(map(str, observations.random)) - set(kept)


def _by_baseline(model: Any, study: Study, training: Indices, asked: Indices) -> dict[str, Floats]:
    """The `asked` records' fixed part, and the means of their line's and family's records."""
    observations, fixed = study.observations, np.zeros(len(study.observations))
    if observations.covariates is not None:
        fixed = model.record_fixed_part(observations)
        if (classes := getattr(model, "classes", None)) is not None:
            fixed = classes.expected_scores(model.phenotype_mean_ + fixed, 0, with_fixed=True)
            fixed -= fixed[training].mean()
    columns = {"fixed": fixed[asked]}
    groups = {LINE_MEAN: study.scheme.individuals} if study.scheme.tests_known else {}
    if study.family_means and study.families is not None:
        groups[FAMILY_MEAN] = study.families
    weights = np.zeros(len(fixed))
    weights[training] = 1 if observations.weights is None else observations.weights[training]
    adjusted = np.where(weights > 0, observations.y - fixed, 0)
    for name, codes in groups.items():
        means = _means(adjusted, weights, study.strata, np.average(adjusted, weights=weights))
        within = codes if study.has_environments else crossed(codes, study.strata)
        columns[name] = (means + _means(adjusted - means, weights, within, 0))[asked]
    return columns


def _means(values: Floats, weights: Floats, codes: Indices, otherwise: float) -> Floats:
    """For each record (n,), the weighted mean of its group, if that has any weight."""
    sums, totals = np.bincount(codes, values * weights), np.bincount(codes, weights)
    means = np.divide(sums, totals, out=np.full(len(sums), float(otherwise)), where=totals > 0)
    return means[codes]
