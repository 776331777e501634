"""What a cross-validation found."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..data.arrays import Floats
from .contestants import BASELINE
from .scores import POOLED, SCORES, Scores, Tested, crossed, first_rows

LINE_MEANS, WITHIN_FAMILIES = "line means", "within families"

_LEAST_IN_SUBSET = 10
_LEAST_REPLICATION = 1.5  # tested records for each line in a fold


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Validation:
    """The cross-validation of one trait.

    Attributes:
        predictions: A row for each tested record and repeat: id, environment (if any), repeat,
            fold, observed, adjusted (with covariates: observed less its fixed effects), a column
            for each model, the first one's breeding_value, and scored (if any record is not).
        models: The names of those columns: the user's models, GBLUP, then any plain baselines.
        seconds: The time that each model's fits took, in all.
        notes: The warnings that the fits gave.
        forward: After validation in time, the ``lr_`` columns of `scores` for each model, period
            and environment, with the number of individuals that weighs each.
        kind: The kind of scheme: "random", "sparse", "given", "groups" or "time".
        tested, labels: The records that are scored, and what divides them into subsets.
        unseen: The factors that have tested levels which training lacks.
        outliers: How many tested records are not scored for being gross outliers.
    """

    trait: str
    scheme: str
    predictions: pd.DataFrame
    models: list[str]
    seconds: dict[str, float]
    notes: list[str]
    forward: pd.DataFrame | None
    kind: str
    tested: Tested
    labels: pd.DataFrame
    unseen: list[str]
    outliers: int

    @cached_property
    def scoring(self) -> Scores:
        """The arithmetic behind `scores`."""
        return Scores(self.tested)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each model: the means over folds, and its correlation's gain over GBLUP's.

        `margin` and `difference_margin` are the half-widths of their 95% intervals. After
        validation in time, the ``lr_`` columns compare breeding values with those from all records.
        """
        table = self._table(self.scoring).assign(seconds=[self.seconds[m] for m in self.models])
        return self._with_forward(table, ["model"])

    @cached_property
    def fold_scores(self) -> pd.DataFrame:
        """A row for each model and fold, with its correlation, RMSE, bias and slope."""
        scoring = self.scoring
        first, sizes = first_rows(scoring.parts), np.bincount(scoring.parts)
        names = np.where(scoring.folds == POOLED, "pooled", self.labels["fold"])
        keys = {"repeat": self.tested.repeats[first] + 1, "fold": names[first], "records": sizes}
        parts = pd.concat(
            pd.DataFrame({"model": model, **keys, **dict(zip(SCORES, values, strict=True))})
            for model, values in zip(self.models, scoring.by_part.swapaxes(0, 1), strict=True)
        )
        by_fold = parts.groupby(["model", "repeat", "fold"], sort=False, as_index=False)
        table = by_fold.agg({"records": "sum"} | dict.fromkeys(SCORES, "mean"))
        return self._with_forward(table, ["model", "fold"])

    @cached_property
    def details(self) -> pd.DataFrame:
        """The `scores` in each subset: by environment, within families, against line means..."""
        repeats, tables = self.tested.repeats.max() + 1, []
        for subset, tested in self._subsets():
            if (records := len(tested) // repeats) >= _LEAST_IN_SUBSET:
                table = self._table(Scores(tested)).reset_index()
                tables.append(table.assign(subset=subset, records=records))
        columns = ["model", "subset", "records", *self.scores.loc[:, :"difference_margin"]]
        table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)
        table.loc[table["subset"] == LINE_MEANS, "bias"] = np.nan  # they are deviations
        return table[columns]

    @property
    def known_share(self) -> float:
        """The share of the scored records whose individuals have training records."""
        return float(self.labels["known"].mean())

    def scored_pairs(self, model: str) -> tuple[Floats, Floats]:
        """What was correlated in the first repeat: the records and the model's predictions.

        Both are deviations from the mean of their fold, environment and unseen level.
        """
        first, scoring = self.tested.repeats == 0, self.scoring
        return scoring.target[first], scoring.predicted[self.models.index(model), first]

    def verdicts(self) -> list[str]:
        """A sentence for each model, saying whether it differs from GBLUP."""
        from .wording import verdicts

        return verdicts(self)

    def summary(self) -> str:
        """The scheme, the scores and the verdicts."""
        from .wording import summary

        return summary(self)

    __repr__ = summary

    def _with_forward(self, table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
        if self.forward is None:
            return table
        statistics, groups = self.forward.filter(like="lr_"), [self.forward[key] for key in keys]
        weights = statistics.notna().mul(self.forward["individuals"], axis=0)
        means = (statistics * weights).groupby(groups).sum() / weights.groupby(groups).sum()
        return table.join(means, on=keys)

    def _table(self, scoring: Scores) -> pd.DataFrame:
        own, baseline = np.eye(len(self.models)), self.models.index(BASELINE)
        margins = scoring.margins(
            np.vstack([own, own - own[baseline]]),
            overlapping=self.kind != "time",
            folds_differ=self.kind not in ("random", "sparse"),
        ).reshape(2, -1)
        table = pd.DataFrame(scoring.means.T, pd.Index(self.models, name="model"), SCORES)
        table.insert(1, "margin", margins[0])
        difference = table["correlation"] - table["correlation"].iloc[baseline]
        return table.assign(difference=difference, difference_margin=margins[1])

    def _subsets(self) -> Iterator[tuple[str, Tested]]:
        tested, labels = self.tested, self.labels
        lines = crossed(tested.folds, tested.individuals).max() + 1
        if len(tested) >= _LEAST_REPLICATION * lines:
            yield LINE_MEANS, self.scoring.line_means()
        if "family" in labels:
            families = labels["family"].to_numpy()
            yield WITHIN_FAMILIES, _comparable(tested.within(families), families >= 0)
        for column, names in {
            "known": ("new individuals", "known individuals"),
            "genotyped": ("without genotypes", "with genotypes"),
        }.items():
            if labels[column].nunique() == 2:
                for value, name in enumerate(names):
                    yield name, _comparable(tested, labels[column].to_numpy() == value)
        for column in labels.columns.intersection(["environment", "by"]):
            for level, rows in labels.groupby(column).indices.items():
                yield str(level), _comparable(tested, np.asarray(rows))


def _comparable(tested: Tested, rows: np.ndarray) -> Tested:
    some = tested.take(rows)
    return some.take(some.comparable())
