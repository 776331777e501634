"""The losses on which the parts of a blend are fitted. A row is a genotyped individual."""

import numpy as np
from scipy import sparse

from .. import _core
from ..data.arrays import Floats, Indices
from ..data.least_squares import LeastSquares, incidence
from ..data.training import TrainingSet
from ..mixed.algebra import Cholesky, product
from ..mixed.level_space import LevelSystem
from ..mixed.solution import HELD_OUT_WEIGHT, Solution
from ..mixed.terms import PERMANENT
from ..runtime import blas
from .losses import core_effects

_JITTER = 1e-4  # of the mean diagonal; above the rounding of a float32 projection
# The share of the genetic variance that a part is taken to miss, which adds to a record's noise.
_MISSED = 0.25
# In records. With less, the fixed effects have already given the genotyped a mean of their own.
_LEAST_GAP_INFORMATION = 0.01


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
        shares = zip(system.shares, background.terms, strict=True)
        self._kernels = [(share, term.structure) for share, term in shares if term.related]
        if len(records) > typed:
            dual = system.precondition((records.y - records.y.mean())[:, None])[:, 0]
            matrix, gradient = _with_free_mean(matrix[:typed, :typed], levels.T @ dual)
            # This response has the true gradient.
            self._y, self.absorbed = _solve(matrix, gradient, _JITTER / 10), 1
        self._matrix = matrix.astype(np.float32, copy=False)

    def core(self, folds: Indices | None = None) -> _core.Records:
        """The loss for the core, to be tuned on these `folds`."""
        projection, individuals = _core.Inputs.dense(self._matrix), () if folds is None else folds
        return _core.Records(self._y, self._weights, projection=projection, individuals=individuals)

    @blas.at_most(1)  # its threads would spin through the parts that follow
    def held_out(self, folds: Indices) -> tuple[Floats, Floats]:
        """The background's errors (q,) on each fold v, and its genetic values (q, folds) without v.

        The errors are ``e = P_vv^-1 (P y)_v``, and the values are those of ``P y - P_.v e``.
        """
        size, count = np.abs(self._y).max() or 1.0, folds.max() + 1
        dual, errors = product(self._matrix, self._y / size), np.zeros((len(folds), count))
        for fold in range(count):
            rows = np.flatnonzero(folds == fold)
            errors[rows, fold] = _solve(self._matrix[np.ix_(rows, rows)], dual[rows], _JITTER)
        duals = dual[:, None] - product(self._matrix, errors)
        values = np.zeros(errors.shape)
        for share, structure in self._kernels:
            values += share * sum(factor * times(duals) for factor, times in structure.summands())
        return size * errors.sum(axis=1), size * values


def _with_free_mean(matrix: np.ndarray, gradient: Floats) -> tuple[np.ndarray, Floats]:
    """The projection and the gradient, where the genotyped have a mean of their own.

    Tied to the others' mean, a fold would fit the gap through the errors of a small fixed level.
    """
    sums = matrix.sum(axis=1, dtype=np.float64)
    if sums.sum() < _LEAST_GAP_INFORMATION * matrix.diagonal().mean():
        return matrix, gradient
    root = sums[:, None] / np.sqrt(sums.sum())
    freed = product(root.astype(matrix.dtype), root.T, subtract_from=matrix.copy())
    return freed, gradient - sums * (gradient.sum() / sums.sum())


def _solve(matrix: np.ndarray, right: np.ndarray, jitter: float) -> Floats:
    """The solution for a positive semi-definite `matrix`."""
    matrix = matrix.astype(np.float64, order="C")
    matrix.flat[:: len(matrix) + 1] += jitter * max(matrix.diagonal().mean(), 0.01)
    return Cholesky(matrix).solve(right[:, None].astype(np.float64))[:, 0]
