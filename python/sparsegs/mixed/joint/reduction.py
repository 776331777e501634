"""From a solved joint model to single traits, on which any model of one trait can be fitted."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .noise import CellNoise
from .parameters import are_many
from .solution import JointSolution

_COMPONENTS = 3
_LEAST_VARIANCE = 0.01  # of a trait's; with less genetic variance, nothing more can be found
_LEAST_SHARE = 0.1  # of the leading component's variance
_LEAST_WEIGHT = 0.1  # of the mean weight


@dataclass(frozen=True)
class Reduction:
    """Working records of one genetic value z of variance 1: an index of each individual's records.

    Attributes:
        levels, y, weights: The genetic levels that have one, its value, and its error's precision.
        loadings: What a unit found in the genetics of y adds to each trait (T,).
        variance: The genetic variance of y.
        groups: Each genetic level's finest fixed level, where individuals have one row each. What
            the background has left in those levels' effects can then still be found.
    """

    levels: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    loadings: np.ndarray
    variance: float
    groups: np.ndarray | None = None

    def informative(self) -> Self:
        """The reduction without the records that say next to nothing."""
        kept = self.weights > _LEAST_WEIGHT * np.average(self.weights, weights=self.weights)
        return replace(self, levels=self.levels[kept], y=self.y[kept], weights=self.weights[kept])


def reductions(solution: JointSolution) -> list[Reduction]:
    """A reduction for each trait or, of many environments, for their leading components."""
    records, related = solution.records, sum(term.related for term in solution.terms)
    if not related:
        return []
    genetic = np.sum(solution.covariances[:related], axis=0)
    if records.are_environments and are_many(records):
        values, vectors = np.linalg.eigh(genetic)
        values, vectors = values[::-1][:_COMPONENTS], vectors[:, ::-1][:, :_COMPONENTS]
        wanted = values > max(_LEAST_SHARE * values[0], _LEAST_VARIANCE)
        directions = loadings = vectors[:, wanted] * np.sqrt(values[wanted])
    else:
        wanted, deviations = genetic.diagonal() > _LEAST_VARIANCE, np.sqrt(genetic.diagonal())
        directions = genetic[:, wanted] / deviations[wanted]
        loadings = np.diag(deviations)[:, wanted]

    y, weights = records.y - records.fixed @ solution.coefficients, records.relative_weights
    others = []
    for k, term in enumerate(solution.terms[related:], related):
        if term.name in records.factors:
            y -= solution.fitted(k)
        else:
            others.append(solution.covariances[k])
    noise = CellNoise.of(records.by_cell(weights)[: records.genotyped], others)
    levels, traits = noise.cells
    means = records.by_cell(weights * y)[noise.cells] / noise.totals[noise.cells]

    groups = None
    if records.occasions is not None and records.occasions.max() < 1.1 * records.levels:
        groups = records.first_groups()

    def reduced(direction: np.ndarray, loadings: np.ndarray) -> Reduction:
        """The genetic values are ``direction z``, and a rest that counts as noise."""
        precision, total = noise.precision(genetic - np.outer(direction, direction))
        index = precision @ direction[traits]
        weights, sums = (np.bincount(levels, index * v) for v in (direction[traits], means))
        # That rest is inherited too, and is part of whatever is found: z is regressed on the sum.
        typical = total @ direction / weights.sum()
        variance, y = typical @ genetic @ typical, sums / np.maximum(weights, np.finfo(float).tiny)
        return Reduction(
            np.arange(len(y)), y, weights, loadings / variance, variance, groups
        ).informative()

    return list(map(reduced, directions.T, loadings.T))
