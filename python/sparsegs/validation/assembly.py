"""From the fits of the folds to what is scored."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import Floats, Indices
from .contestants import BASELINE, MEANS
from .folds import Fit, Task, reference_of
from .result import Validation
from .scores import Tested, crossed
from .study import Study


@dataclass(frozen=True)
class Fold:
    """One split of a study, with the fits of each model's starts."""

    study: Study
    repeat: int
    number: int
    training: Indices
    test: Indices
    reference: Indices
    fits: dict[str, list[Fit]]

    @property
    def name(self) -> str:
        return self.study.scheme.names[self.number]

    @property
    def models(self) -> list[str]:
        """The fitted models, and the plain means that came with GBLUP's fit."""
        return [*self.fits, *(name for name in MEANS if name in self.fits[BASELINE][0])]

    def values(self, model: str, column: str = "prediction") -> list[Floats]:
        """The values of the test records and of the reference records, as means of the starts."""
        if model in MEANS:
            model, column = BASELINE, model
        means = np.mean([fit[column] for fit in self.fits[model]], axis=0)
        return np.split(means, [len(self.test)])

    def unseen(self) -> dict[str, Indices]:
        """The test records' levels (n,) that training lacks, by factor; -1 for a known level."""
        study, found = self.study, {}
        trained = self.training[~study.outliers[self.training]]
        for name, codes in study.factors.items():
            if (lacking := ~np.isin(codes[self.test], codes[trained])).any():
                found[name] = np.where(lacking, codes[self.test], -1)
        return found


def folds_of(study: Study, fits: dict[Task, Fit]) -> list[Fold]:
    """The fits, by split."""
    by_split: dict[tuple[int, int], dict[str, list[Fit]]] = {}
    for task, fit in fits.items():
        by_split.setdefault((task.repeat, task.fold), {}).setdefault(task.name, []).append(fit)
    folds = []
    for key, starts in by_split.items():
        training, test = study.scheme.split(*key)
        folds.append(Fold(study, *key, training, test, reference_of(study, training), starts))
    return folds


def assemble(folds: list[Fold], forward: pd.DataFrame | None = None) -> list[Validation]:
    """One validation, or one for each trait of a joint model."""
    study, models = folds[0].study, folds[0].models
    parts = [_tested(fold, number) for number, fold in enumerate(folds)]
    table = pd.concat(map(_table, folds, parts), ignore_index=True)
    tested, records = Tested.joined(parts), np.concatenate([fold.test for fold in folds])
    labels = pd.concat(map(_labels, folds), ignore_index=True)
    fits = [(name, fit) for fold in folds for name, starts in fold.fits.items() for fit in starts]
    seconds = {
        model: sum(fit["seconds"] for name, fit in fits if name == model) for model in models
    }
    counts = Counter(f"{name}: {note}" for name, fit in fits for note in fit["notes"])
    notes = [f"{note} (in {count} of its fits)" for note, count in counts.items()]
    unseen = list(dict.fromkeys(name for fold in folds for name in fold.unseen()))

    def validation(trait: str, rows: np.ndarray, forward: pd.DataFrame | None) -> Validation:
        scored = rows & ~study.outliers[records]
        scored[scored] = tested.take(scored).comparable()
        if not scored.any():
            raise ValueError(
                f"no tested record of {trait} can be scored: each is alone in a level of "
                f"{' or '.join(unseen)} that its training part lacks. Use larger folds"
            )
        predictions = table[rows] if scored[rows].all() else table.assign(scored=scored)[rows]
        return Validation(
            trait=trait,
            scheme=study.scheme.description,
            predictions=predictions.reset_index(drop=True),
            models=models,
            seconds=seconds,
            notes=notes,
            kind=study.scheme.kind,
            tested=tested.take(scored),
            labels=labels[scored].reset_index(drop=True),
            unseen=unseen,
            outliers=int(study.outliers[np.unique(records[rows])].sum()),
            forward=None if forward is None else forward.drop(columns="trait"),
        )

    traits = study.observations.traits
    if traits is None or study.has_environments:
        return [validation(study.trait, np.ones(len(records), bool), forward)]
    return [
        validation(
            name,
            traits[records] == name,
            None if forward is None else forward[forward["trait"] == name],
        )
        for name in pd.unique(traits[np.sort(records)])
    ]


def _tested(fold: Fold, number: int) -> Tested:
    study, test = fold.study, fold.test
    observations, strata = study.observations, study.strata[test]
    predicted, reference = (np.array(v) for v in zip(*map(fold.values, fold.models), strict=True))
    by_stratum = pd.DataFrame(reference.T).groupby(study.strata[fold.reference])
    # An environment that training lacks takes those of the others.
    centres, spreads = (
        table.reindex(strata).fillna(table.mean()).to_numpy().T
        for table in (by_stratum.mean(), by_stratum.std(ddof=0))
    )
    levels = list(fold.unseen().values())
    cells = np.where(np.max(levels, axis=0) < 0, -1, crossed(*levels)) if levels else -1
    return Tested(
        target=observations.y[test] - fold.values(BASELINE, "fixed")[0],
        weights=np.ones(len(test)) if observations.weights is None else observations.weights[test],
        predicted=predicted,
        centres=centres,
        spreads=spreads,
        individuals=study.scheme.individuals[test],
        repeats=np.full(len(test), fold.repeat),
        folds=np.full(len(test), number),
        strata=strata,
        cells=np.full(len(test), cells),
    )


def _table(fold: Fold, tested: Tested) -> pd.DataFrame:
    """The rows of `Validation.predictions`."""
    observations, test = fold.study.observations, fold.test
    names = observations.rows if observations.names is None else observations.names
    columns: dict[str, Any] = {"id": names[test]}
    if observations.traits is not None and fold.study.has_environments:
        columns["environment"] = observations.traits[test]
    columns |= {"repeat": fold.repeat + 1, "fold": fold.name, "observed": observations.y[test]}
    if observations.covariates is not None:
        # An unseen level's records are moved to the mean of GBLUP's predictions.
        errors = tested.target - tested.predicted[fold.models.index(BASELINE)].mean()
        cells = crossed(tested.strata, tested.cells)
        weights = tested.weights * np.where(fold.study.outliers[test], 1e-100, 1)
        effects = np.bincount(cells, weights * errors) / np.bincount(cells, weights)
        columns["adjusted"] = tested.target - effects[cells] * (tested.cells >= 0)
    columns |= zip(fold.models, tested.predicted, strict=True)
    breeding_values = fold.values(fold.models[0], "breeding_value")[0]
    if not np.isnan(breeding_values).all():
        columns["breeding_value"] = breeding_values
    return pd.DataFrame(columns)


def _labels(fold: Fold) -> pd.DataFrame:
    """The rows of `Validation.labels`."""
    study, test, individuals = fold.study, fold.test, fold.study.scheme.individuals
    columns: dict[Any, Any] = {
        "fold": fold.name,
        "known": np.isin(individuals[test], individuals[fold.training]),
        "genotyped": study.observations.rows[test] >= 0,
    }
    if study.families is not None:
        columns["family"] = study.families[test]
    if study.observations.traits is not None and study.has_environments:
        columns["environment"] = study.observations.traits[test]
    if study.by is not None:
        columns["by"] = study.by[test]
    return pd.DataFrame(columns)
