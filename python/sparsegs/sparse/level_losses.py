"""The losses on which the parts of a blend are fitted. A row is a genotyped individual."""

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from .. import _core
from ..data.arrays import Floats, Indices
from ..data.least_squares import LeastSquares, incidence
from ..data.training import TrainingSet
from ..mixed.algebra import product
from ..mixed.level_space import LevelSystem
from ..mixed.solution import HELD_OUT_WEIGHT, Solution
from ..mixed.terms import PERMANENT
from ..runtime import blas
from .losses import core_effects

_JITTER = 1e-4  # of the mean diagonal; above the rounding of a float32 projection
# The share of the genetic variance that a part is taken to miss, which adds to a record's noise.
_MISSED = 0.25


class PlainLoss:
    """Least squares without a genetic background.

    Where each individual has one record, the loss has the fixed and random effects. Otherwise it
    is that of each individual's mean, less the background's estimates of those effects.

    Attributes:
        y, weights: Shape (q,).
    """

    def __init__(self, training: TrainingSet, background: Solution) -> None:
        records, levels = background.records, background.records.individuals
        shares = dict(
            zip([t.name for t in background.terms], background.estimate.shares, strict=True)
        )
        genetic = sum(shares[term.name] for term in background.terms if term.related)
        totals = np.bincount(levels, records.relative_weights)
        noise = (
            background.estimate.shares[-1] / totals + shares.get(PERMANENT, 0) + _MISSED * genetic
        )
        self.weights = 1 / noise[: records.genotyped]
        self._random: list[tuple[Indices, float]] = []
        if len(records) == records.genotyped:
            order = np.argsort(levels)
            self.y, self._fixed = records.y[order], records.fixed[order]
            self._slopes, self._factors = core_effects(training.design, self._fixed)
            self._random = [(v[order], shares[k]) for k, v in records.factors.items() if shares[k]]
        else:
            y = records.y - background.fixed_part + background.fixed_part.mean()
            y -= sum(background.fitted[name] for name in records.factors)
            means = np.bincount(levels, records.relative_weights * y) / totals
            self.y = means[: records.genotyped]
            self._fixed = sparse.csr_array(np.ones((len(self.y), 1)))
            self._slopes, self._factors = None, []

    def core(
        self, folds: Indices | None = None, without: np.ndarray | None = None
    ) -> _core.Records:
        """The loss for the core: to be tuned on these `folds`, or `without` the marked rows."""
        return _core.Records(
            self.y,
            self.weights if without is None else self.weights * ~without,
            self._slopes,
            factors=[
                *self._factors,
                *((levels, 1 / variance) for levels, variance in self._random),
            ],
            individuals=() if folds is None else folds,
        )

    def errors(self, values: Floats, held_out: np.ndarray) -> Floats:
        """The errors of genetic `values` (q,) in the marked rows. Others give the other effects."""
        noise = np.where(held_out, 1 / HELD_OUT_WEIGHT, 1) / self.weights
        factors = [
            (levels, np.full(levels.max() + 1, variance)) for levels, variance in self._random
        ]
        fit = LeastSquares.with_factors(self._fixed, noise, factors)
        return fit.residuals((self.y - values)[:, None])[held_out, 0]


class ProjectionLoss:
    """The direct system's own loss ``r'Pr``, in which the background and all other effects vanish.

    Attributes:
        absorbed: How many fixed effects that makes.
    """

    def __init__(self, background: Solution) -> None:
        records, system = background.records, background.system
        assert isinstance(system, LevelSystem)
        matrix, typed = system.among_individuals(), records.genotyped
        levels = incidence(records.individuals, typed)
        totals = levels.T @ records.relative_weights
        self._weights, self._y = totals / (1 + totals), levels.T @ (records.y - records.y.mean())
        self.absorbed = len(records) - records.freedom
        if len(records) > typed:
            # A response with the true gradient. Those without genotypes have the mean value.
            matrix = matrix[:typed, :typed].astype(np.float64)
            matrix -= matrix.mean(axis=0)
            matrix -= matrix.mean(axis=1, keepdims=True)
            dual = system.precondition((records.y - records.y.mean())[:, None])[:, 0]
            gradient, self.absorbed = levels.T @ dual, 1
            self._y = _solve(matrix.copy(), gradient - gradient.mean(), _JITTER / 10)
        self._matrix = matrix.astype(np.float32, copy=False)

    def core(self, folds: Indices | None = None) -> _core.Records:
        """The loss for the core, to be tuned on these `folds`."""
        projection, individuals = _core.Inputs.dense(self._matrix), () if folds is None else folds
        return _core.Records(self._y, self._weights, projection=projection, individuals=individuals)

    @blas.at_most(1)  # its threads would spin through the parts that follow
    def held_out_errors(self, folds: Indices) -> Floats:
        """The background's errors (q,) on each fold v, from the others: ``P_vv^-1 (P y)_v``."""
        size = np.abs(self._y).max() or 1.0
        dual, errors = product(self._matrix, self._y / size), np.empty(len(folds))
        for rows in (np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)):
            block = self._matrix[np.ix_(rows, rows)].astype(np.float64)
            errors[rows] = size * _solve(block, dual[rows], _JITTER)
        return errors


def _solve(matrix: Floats, right: np.ndarray, jitter: float) -> Floats:
    """The solution for a positive semi-definite `matrix`, which is overwritten."""
    matrix.flat[:: len(matrix) + 1] += jitter * max(matrix.diagonal().mean(), 0.01)
    return cho_solve(cho_factor(matrix, overwrite_a=True), right)
