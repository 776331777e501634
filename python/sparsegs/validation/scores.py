"""Scores of out-of-fold predictions, and their uncertainty."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data.arrays import Floats, Indices

SCORES = ("correlation", "rmse", "bias", "slope")
POOLED = -1

# A correlation within a smaller fold is mostly noise, so such folds are scored together.
_LEAST_IN_FOLD = 10
_LEAST_IN_PART = 4
_LEAST_FOLDS_FOR_SPREAD = 4
_CONSTANT = 1e-14  # a variance below this share of the target's is rounding


def crossed(*columns: Any) -> Indices:
    """Codes (n,) from 0 for the combinations of these columns of codes, in their sorted order."""
    codes = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        levels, distinct = pd.factorize(np.asarray(column), sort=True)
        codes = pd.factorize(codes * len(distinct) + levels, sort=True)[0]
    return codes


def group_sums(codes: Indices, values: np.ndarray) -> Floats:
    """The sums (..., groups) of `values` (..., n)."""
    rows = [np.bincount(codes, row) for row in values.reshape(-1, len(codes))]
    return np.reshape(rows, (*values.shape[:-1], -1))


def first_rows(codes: Indices) -> Indices:
    """The first row that has each code."""
    return np.unique(codes, return_index=True)[1]


@dataclass(frozen=True)
class Tested:
    """The predictions of m models for n tested records. All but the first five are codes (n,).

    Attributes:
        target, weights: Shape (n,).
        predicted: Shape (m, n).
        centres, spreads: Shape (m, n): the mean and the standard deviation of what the fit that
            predicted a record gives its training records.
        folds: Numbered across the repeats.
        strata: Each of these, such as an environment, is scored apart.
        cells: Records of one fold and cell are compared only with each other; -1 for no cell.
    """

    target: Floats
    weights: Floats
    predicted: Floats
    centres: Floats
    spreads: Floats
    individuals: Indices
    repeats: Indices
    folds: Indices
    strata: Indices
    cells: Indices

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """The records of all the `parts`."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(column, axis=-1) for column in columns))

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: np.ndarray) -> Self:
        """Some of the records."""
        return type(self)(*(values[..., rows] for values in vars(self).values()))

    def within(self, groups: Indices) -> Self:
        """The same records, compared only with others of their group (n,)."""
        return replace(self, cells=crossed(self.cells, groups))

    def comparable(self) -> np.ndarray:
        """Marks (n,) the records that are not alone in their cell."""
        cells = crossed(self.folds, self.strata, self.cells)
        return (self.cells < 0) | (np.bincount(cells)[cells] > 1)


class Scores:
    """The scores of `tested` records, which are `comparable`, in each part and over all.

    A part is a stratum in one fold, or in all the small folds of a repeat.

    Attributes:
        parts: Each record's part (n,).
        folds: Each record's fold (n,), or `POOLED`.
        target, predicted: What is correlated: deviations (n,) and (m, n) within part and cell.
    """

    def __init__(self, tested: Tested) -> None:
        self.tested = t = tested
        self.folds = np.where(_in_small_folds(t), POOLED, t.folds)
        self.parts = crossed(t.repeats, self.folds, t.strata)
        self._cells = crossed(self.parts, np.where(t.cells < 0, -1, t.folds), t.cells)
        self._weights = t.weights / t.weights.max()
        self.target = self._deviations(t.target)
        self._unit = np.abs(self.target).max() or np.abs(t.predicted).max() or 1.0
        predicted, self._shrinkage = self._on_one_scale()
        self.predicted = self._deviations(predicted)

    @cached_property
    def by_part(self) -> Floats:
        """The `SCORES` (4, m, parts).

        The bias is the mean of predicted less observed, and the slope that of observed on
        predicted. Constant predictions rank nobody: their correlation is 0, and they have no slope.
        """
        t, weights, free = self.tested, self._weights, self.tested.cells < 0
        _, xx, xy = self._moments
        sizes = np.bincount(self._cells)[self._cells]
        within = (self.predicted - self.target) * np.sqrt(sizes / np.maximum(sizes - 1, 1))
        errors = np.where(free, t.predicted - t.target, within) / self._unit
        with np.errstate(divide="ignore", invalid="ignore"):
            squared = group_sums(self.parts, weights * errors**2) / self._totals
            bias = group_sums(self.parts, weights * free * errors)
            bias /= group_sums(self.parts, weights * free)
            slope = np.where(xx > self._floor, xy / xx, np.nan)
        correlation = _correlation(self._moments, self._floor) * self._shrinkage
        correlation[:, np.bincount(self.parts) < _LEAST_IN_PART] = np.nan
        return np.array([correlation, np.sqrt(squared) * self._unit, bias * self._unit, slope])

    @cached_property
    def means(self) -> Floats:
        """The `SCORES` (4, m), as means over the parts."""
        weights = self._part_weights * ~np.isnan(self.by_part)
        with np.errstate(invalid="ignore"):
            return np.nansum(weights * self.by_part, axis=-1) / weights.sum(axis=-1)

    def margins(self, contrasts: Floats, overlapping: bool, folds_differ: bool) -> Floats:
        """Half the widths (k,) of 95% intervals for `contrasts` (k, m) of the mean correlations.

        A jackknife over the individuals sees the noise of the tested records. On few of them it
        can be too small by chance, so a single correlation has at least the variance of normal
        data. Where the folds are `overlapping`, a pair of relatives counts twice, as each helps to
        predict the other. That can double the variance, and is taken to.

        Where the `folds_differ` in kind, as herds or years do, a t interval from their spread
        takes over if it is wider.
        """
        means, first = contrasts @ self.means[0], first_rows(self.parts)
        correlations, repeats = contrasts @ self.by_part[0], self.tested.repeats[first]
        variances = np.sum((contrasts @ self._influences()) ** 2, axis=1)
        freedom = (len(self.tested) - self._cells.max() - 1) / len(np.unique(repeats))
        normal = (contrasts.sum(axis=1) * (1 - means**2)) ** 2 / max(freedom, 1)
        widths = NormalDist().inv_cdf(0.975) * np.sqrt(
            np.maximum(variances, normal) * (2 if overlapping else 1)
        )
        correlations = np.where(self._part_weights < 1, np.nan, correlations)
        by_fold = pd.DataFrame(correlations.T).groupby([repeats, self.folds[first]]).mean().dropna()
        count = len(by_fold) / len(np.unique(repeats))
        if folds_differ and count >= _LEAST_FOLDS_FOR_SPREAD:
            from scipy import special  # slow to import

            spread = by_fold.std().to_numpy() / np.sqrt(count)
            widths = np.maximum(widths, special.stdtrit(count - 1, 0.975) * spread)
        return np.where(np.isnan(means), np.nan, np.minimum(widths, np.abs(contrasts).sum(axis=1)))

    def line_means(self) -> Tested:
        """One record for each individual in each fold: its mean deviation."""
        t = self.tested
        lines = crossed(t.folds, t.individuals)
        first, totals = first_rows(lines), np.bincount(lines, self._weights)
        predicted = group_sums(lines, self._weights * self.predicted) / totals
        return replace(
            t.take(first),
            target=np.bincount(lines, self._weights * self.target) / totals,
            weights=np.ones(len(first)),
            predicted=predicted,
            centres=np.zeros_like(predicted),
            spreads=np.sign(t.spreads[:, first]),
            strata=np.zeros_like(first),
            cells=np.full_like(first, -1),
        )

    def _on_one_scale(self) -> tuple[Floats, Floats]:
        """The predictions (m, n), and what multiplies each part's correlation (m, parts).

        A fit's mean is low where its tested records are high, and its spread is wide where they
        contradict the others. Across folds, both would make noise correlate negatively, so pooled
        predictions are standardised. Those of a fit without spread count as a correlation of 0.
        """
        t, pooled = self.tested, self.folds == POOLED
        spreads = t.spreads / self._unit
        ranking = ~pooled | (spreads**2 > _CONSTANT)
        shares = group_sums(self.parts, self._weights * ranking) / self._totals
        typical = group_sums(self.parts, self._weights * spreads) / self._totals
        with np.errstate(divide="ignore", invalid="ignore"):
            standardised = (t.predicted - t.centres) / spreads * (typical / shares)[:, self.parts]
        return np.where(pooled, np.where(ranking, standardised, 0), t.predicted), np.sqrt(shares)

    def _deviations(self, values: Floats) -> Floats:
        cells, weights = self._cells, self._weights
        values = values - values[..., first_rows(cells)[cells]]  # so that a constant leaves 0
        means = group_sums(cells, weights * values) / np.bincount(cells, weights)
        return values - means[..., cells]

    @cached_property
    def _part_weights(self) -> Floats:
        """Parts count alike, but a small one only by its size beside the mean size."""
        sizes = np.bincount(self.parts)
        return np.where(sizes < _LEAST_IN_FOLD, sizes / sizes.mean(), 1)

    @cached_property
    def _totals(self) -> Floats:
        return group_sums(self.parts, self._weights)

    @property
    def _floor(self) -> Floats:
        return _CONSTANT * self._totals

    @cached_property
    def _pairs(self) -> Floats:
        """The target and the predictions (2, m, n), in a unit that keeps squares in range."""
        return np.array(np.broadcast_arrays(self.target, self.predicted)) / self._unit

    @cached_property
    def _moments(self) -> Floats:
        return group_sums(self.parts, self._weights * _products(self._pairs))

    def _influences(self) -> Floats:
        """How far each model's mean correlation moves without each individual: (m, individuals)."""
        weights, individuals = self._weights, self.tested.individuals
        members = crossed(self._cells, individuals)
        first, own = first_rows(members), np.bincount(members, weights)
        cell = np.bincount(self._cells, weights)[self._cells[first]]
        others = np.maximum(cell - own, 1e-12 * cell)
        lost = group_sums(members, weights * _products(self._pairs))
        lost += _products(group_sums(members, weights * self._pairs)) / others  # the mean moves too
        lost *= np.sqrt(others / cell)  # the jackknife's (n - 1) / n, for cells of any size

        in_part = crossed(self.parts[first], individuals[first])
        first = first[first_rows(in_part)]
        parts, correlations = self.parts[first], self.by_part[0]
        remaining = self._moments[..., parts] - group_sums(in_part, lost)
        without = _correlation(remaining, self._floor[parts]) * self._shrinkage[:, parts]
        changes = np.nan_to_num(without - correlations[:, parts])
        shares = self._part_weights * ~np.isnan(correlations)
        changes *= shares[:, parts] / shares.sum(axis=1, keepdims=True).clip(1e-300)
        return group_sums(individuals[first], changes)


def _in_small_folds(tested: Tested) -> np.ndarray:
    """Marks (n,) the records of small folds, and of strata where most folds are small."""
    parts = crossed(tested.strata, tested.folds)
    small, strata = np.bincount(parts) < _LEAST_IN_FOLD, crossed(tested.strata[first_rows(parts)])
    mostly = np.bincount(strata, small) > np.bincount(strata) / 2
    together = np.bincount(strata, small) > 1
    return (mostly[strata] | (small & together[strata]))[parts]


def _products(pairs: Floats) -> Floats:
    y, x = pairs
    return np.array([y * y, x * x, x * y])


def _correlation(moments: Floats, floor: Floats) -> Floats:
    yy, xx, xy = moments
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = np.where(xx > floor, xy / np.sqrt(xx * yy), 0)
    return np.where(yy > floor, correlation.clip(-1, 1), np.nan)
