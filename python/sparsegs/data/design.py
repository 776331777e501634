"""From covariates to a sparse design, and from its coefficients to labelled fixed effects."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from .arrays import Floats, Indices
from .least_squares import LeastSquares
from .r_values import frame_with_codes, frame_with_gaps

Covariance: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]
"""Gives the variances (m,) of the coefficients, and their covariance times vectors (m, k)."""

INTERACTION = ":"


def as_covariates(covariates: Any, records: int, what: str = "covariates") -> pd.DataFrame:
    """A frame, series, dict or array of columns as a frame with text column names."""
    if np.isscalar(covariates):
        raise ValueError(f"{what} must hold a row for each record, got {covariates!r}")
    if isinstance(covariates, dict) and records == 1:
        covariates = {name: [v] if np.isscalar(v) else v for name, v in covariates.items()}
    table = frame_with_gaps(pd.DataFrame(covariates).infer_objects())
    table = table.set_axis([str(name) for name in table.columns], axis="columns")
    if len(table) != records:
        raise ValueError(f"{what} has {len(table)} rows for {records} records")
    if table.columns.has_duplicates:
        raise ValueError(f"{table.columns[table.columns.duplicated()][0]!r} is repeated in {what}")
    return table


def column_of(table: pd.DataFrame, name: str) -> pd.Series:
    """A column by name or, for ``A:B``, the combinations of the levels of those two."""
    if name in table:
        return table[name]
    parts = name.split(INTERACTION)
    if absent := [part for part in parts if part not in table]:
        raise ValueError(f"the model needs the covariate {absent[0]!r}: it is absent")
    labels = [
        table[part].astype(str).str.replace(INTERACTION, "\\" + INTERACTION) for part in parts
    ]
    joined = reduce(lambda left, right: left + INTERACTION + right, labels)
    return joined.where(table[parts].notna().all(axis=1).to_numpy()).rename(name)


def level_codes(column: pd.Series) -> tuple[Indices, np.ndarray]:
    """Each record's place among the levels, and the levels as sorted text."""
    codes, distinct = pd.factorize(column)
    _refuse(column, codes < 0, "a level")
    levels, places = np.unique(distinct.astype(str).to_numpy(dtype=str), return_inverse=True)
    return places[codes], levels


@dataclass(frozen=True)
class Covariate:
    """A slope or a factor, with its estimates. Arrays have one entry a level, or one in all."""

    name: str
    levels: list[str] | None
    center: Floats  # the training mean, or each level's share of the records
    counts: Indices  # of training records
    effects: Floats  # in the covariate's units, or as deviations from the mean
    errors: Floats  # standard errors; NaN where other fixed effects can stand in

    def values(self, column: pd.Series, average_unseen: bool) -> Floats:
        """What it adds to each record. `average_unseen` gives a new level the training mean."""
        if self.levels is None:
            return (_numbers(column) - self.center) * self.effects
        codes, labels = level_codes(column)
        places = pd.Index(self.levels).get_indexer(pd.Index(labels))[codes]
        if not average_unseen and places.min() < 0:
            raise ValueError(
                f"covariate {self.name!r} has the level {str(labels[codes[places.argmin()]])!r}, "
                f"which no training record had; the {len(self.levels)} known levels begin "
                f"{self.levels[:5]}"
            )
        return np.append(self.effects, 0)[places]


@dataclass(frozen=True)
class FixedEffects:
    """The estimates of a model's covariates, about the training mean."""

    covariates: list[Covariate]

    def values(self, table: pd.DataFrame, average_unseen: bool = False) -> Floats:
        """What the covariates in `table` add to each of its records."""
        table = frame_with_codes(table)
        parts = (c.values(column_of(table, c.name), average_unseen) for c in self.covariates)
        return sum(parts, np.zeros(len(table)))

    def table(self) -> pd.DataFrame:
        """A row for each slope and level."""
        rows = [
            (c.name, *row)
            for c in self.covariates
            for row in zip(c.levels or [""], c.effects, c.counts, c.errors, strict=True)
        ]
        return pd.DataFrame(rows, columns=["covariate", "level", "effect", "records", "error"])


@dataclass(frozen=True)
class Design:
    """An intercept, a column of unit variance for each slope, and one for each level.

    Attributes:
        matrix: Shape (n, m). Its columns need not be independent.
        covariates: The slopes and the factors, without estimates.
        scales: What each slope's column was divided by; 1 for a factor.
    """

    matrix: sparse.csr_array
    covariates: list[Covariate]
    scales: list[float]

    @classmethod
    def of(cls, n: int, table: pd.DataFrame | None) -> Self:
        """The design of n records. Numeric columns of the `table` are slopes."""
        none = np.empty(0)
        covariates, scales, columns, values = [], [], [np.zeros(n, np.intp)], [np.ones(n)]
        width = 1
        given = [] if table is None else table.items()
        for name, column in given:
            if pd.api.types.is_numeric_dtype(column):
                numbers = _numbers(column)
                size = np.abs(numbers).max() or 1.0
                spread, mean = np.std(numbers / size), np.mean(numbers, keepdims=True)
                scales.append(float(spread * size if spread > 1e-14 else np.inf))
                covariates.append(Covariate(str(name), None, mean, np.array([n]), none, none))
                columns.append(np.full(n, width))
                values.append((numbers - mean) / scales[-1])
            else:
                codes, levels = level_codes(column)
                counts = np.bincount(codes)
                scales.append(1.0)
                covariates.append(
                    Covariate(str(name), levels.tolist(), counts / n, counts, none, none)
                )
                columns.append(width + codes)
                values.append(np.ones(n))
            width += len(covariates[-1].counts)
        data, places = np.column_stack(values).ravel(), np.column_stack(columns).ravel()
        matrix = sparse.csr_array((data, places, np.arange(n + 1) * len(values)), (n, width))
        return cls(matrix, covariates, scales)

    def spans(self) -> list[slice]:
        """The columns of each covariate."""
        edges = np.cumsum([1, *(len(c.counts) for c in self.covariates)]).tolist()
        return list(map(slice, edges, edges[1:]))

    def estimates(
        self, coefficients: Floats, covariance: Covariance, unit: float, plain: LeastSquares
    ) -> FixedEffects:
        """Labels the `coefficients` (m,). Their `covariance` is in units of `unit` squared.

        `plain` is any least squares on this design, and tells which effects can be estimated.
        """
        if not self.covariates:
            return FixedEffects([])
        spans, means = self.spans(), np.zeros((len(coefficients), len(self.covariates)))
        for k, (covariate, span) in enumerate(zip(self.covariates, spans, strict=True)):
            means[span, k] = covariate.center if covariate.levels else 0
        variances, with_means = covariance(means)
        # An effect is estimable if it is the same in every solution.
        trial = np.random.default_rng(0).standard_normal((len(coefficients), 1))
        arbitrary = (trial - plain.coefficients(self.matrix @ trial))[:, 0]
        covariates = []
        for k, (covariate, span) in enumerate(zip(self.covariates, spans, strict=True)):
            mean, scale = means[:, k], self.scales[k]
            spread = variances[span] - 2 * with_means[span, k] + mean @ with_means[:, k]
            estimable = np.abs(arbitrary[span] - mean @ arbitrary) < 1e-6
            errors = np.where(estimable, np.sqrt(spread.clip(0)) * (unit / scale), np.nan)
            effects = (coefficients[span] - mean @ coefficients) / scale
            covariates.append(replace(covariate, effects=effects, errors=errors))
        return FixedEffects(covariates)


def _numbers(column: pd.Series) -> Floats:
    values = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    _refuse(column, ~np.isfinite(values), "a finite number")
    return values


def _refuse(column: pd.Series, bad: np.ndarray, wanted: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        raise ValueError(
            f"covariate {column.name!r} needs {wanted} for every record; "
            f"record {column.index[row]} has {column.iloc[row]}"
        )
