"""The rows that hold validation's intervals and forward statistics against simulated truth."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import sparsegs as sg

from .problems import correlation
from .runner import timed
from .spec import Case, Figures, Run, Task, figure

_FRESH = 2000  # individuals on which a fold's model shows its true correlation


def intervals(task: Task, records: int, heritability: float, count: int) -> Figures:
    """Five random folds of an F2, with GBLUP and with a Gaussian kernel."""
    models = {"gaussian": sg.GBLUP("gaussian"), "GBLUP": sg.GBLUP()}

    def errors(seed: int) -> list[float]:
        sim = sg.simulate(
            records + _FRESH, 200, heritability=heritability or 0.5, random_state=seed
        )
        X, y = sim.genotypes, sim.phenotypes
        y = y if heritability else np.random.default_rng(seed).permutation(y)
        result = sg.cross_validate(models, X[:records], y[:records])
        folds = result.predictions.set_index("id")["fold"][X[:records].samples]
        truths = []
        for model in models.values():
            parts = (np.flatnonzero(folds != fold) for fold in folds.unique())
            fresh = (model.fit(X[part], y[part]).predict(X[records:]) for part in parts)
            truths.append(np.mean([_correlation(p, y[records:]) for p in fresh]))
        other, plain = result.scores.iloc[0], result.scores.iloc[1]
        gain = other["difference"] - (truths[0] - truths[1])
        return [plain["correlation"] - truths[1], plain["margin"], gain, other["difference_margin"]]

    rows, figures = _repeated(task, errors, count)
    error, margin, gain_error, gain_margin = np.transpose(rows)
    return figures | {
        "bias": float(error.mean()),
        "coverage": float(np.mean(np.abs(error) <= margin)),
        "coverage of the difference": float(np.mean(np.abs(gain_error) <= gain_margin)),
    }


def forward(task: Task, count: int) -> Figures:
    """Selected herds of five generations: GBLUP's statements, less the truth."""
    animals, markers = (150, 100) if task.quick else (2000, 3000)

    def errors(seed: int) -> list[float]:
        design: Any = {"generations": 5, "sires": animals // 100 + 2, "selection": True}
        design |= {"additive": markers // 4, "heritability": 0.3, "random_state": seed}
        sim = sg.simulate(animals, markers, population="herd", **design)
        assert sim.records is not None
        known: Any = {"covariates": sim.records[["hys"]], "time": sim.records["generation"]}
        result = sg.cross_validate(sg.GBLUP(), sim.genotypes, sim.phenotypes, **known)
        truth, scores = pd.Series(sim.breeding_values, sim.genotypes.samples), result.scores.iloc[0]
        by_fold = result.predictions.groupby("fold")
        pairs = [(part["breeding_value"], truth[part["id"]]) for _, part in by_fold]
        accuracy = np.mean([_correlation(*pair) for pair in pairs])
        slope = np.mean([np.polyfit(*pair, 1)[0] for pair in pairs if np.ptp(pair[0])])
        return [scores["lr_accuracy"] - accuracy, scores["lr_dispersion"] - slope]

    rows, figures = _repeated(task, errors, count)
    accuracy, dispersion = np.mean(rows, axis=0).tolist()
    return figures | {
        "accuracy minus the truth": accuracy,
        "dispersion minus the truth": dispersion,
    }


def _correlation(predicted: Any, truth: Any) -> float:
    return correlation(truth, predicted) if np.ptp(predicted) else 0.0


def _repeated(task: Task, errors: Any, count: int) -> tuple[Any, Figures]:
    with warnings.catch_warnings(action="ignore"):
        return timed(task, lambda: [errors(seed) for seed in range(1 if task.quick else count)])


def validation() -> Iterator[Case]:
    covers = figure("coverage", 0.93), figure("coverage of the difference", 0.93)
    for records, heritability in (40, 0.0), (40, 0.6), (200, 0.3):
        options = {"records": records, "heritability": heritability, "count": 100}
        yield Case(
            f"validation/intervals-{records}-{heritability:g}",
            f"95% intervals of 5 folds, {records} records, heritability {heritability:g}",
            Run("Python", "validation:intervals", None, 40, options),
            targets=(figure("bias", -0.04, 0.04), *covers),
        )
    yield Case(
        "validation/forward",
        "forward validation of breeding values, ten selected herds of 2,000",
        Run("Python", "validation:forward", None, 40, {"count": 10}),
        targets=(
            figure("accuracy minus the truth", -0.05, 0.05),
            figure("dispersion minus the truth", -0.1, 0.1),
        ),
    )
