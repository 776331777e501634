"""The iterative system: conjugate gradients, and Monte Carlo REML on all the records.

Time and memory grow linearly with the number of records.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ..data.records import Records
from .algebra import row_products
from .approximation import Approximation
from .conjugate_gradients import project
from .level_space import ROUGH_GAIN
from .probes import Probes
from .reml import Likelihood
from .system import Explained, Stage, System
from .terms import Term, covariance, images

# With y these fill the lanes of the products. The last stage's probes move the estimates by
# 47^-1/2 = 0.15 of their standard errors.
_FIRST_PROBES = 7
_LAST_PROBES = 47
# From here on a standard error is under 1% of the variance, and a quarter of that is no loss.
_MANY_RECORDS, _LAST_PROBES_OF_MANY = 400_000, 15
# Of log-likelihood: steps of three standard errors and of one. The next would be a tenth as long.
_FIRST_GAIN = 4.5
_LAST_GAIN = 0.5
# Of conjugate gradients. Traces and information are quadratic forms, which converge the faster.
_SCORE_TOLERANCE = 3e-3
_FORM_TOLERANCE = 3e-2
_MOST_EXACT_EFFECTS = 24  # each is one more column to solve for


class IterativeEquations:
    """The records and terms as they are. `seed` fixes the probes."""

    least_residual = 1e-4  # the products are in float32
    slow = True

    def __init__(self, records: Records, terms: Sequence[Term], seed: int, threads: int) -> None:
        self.records, self.terms, self.seed, self.threads = records, terms, seed, threads

    def stages(self, gain: float) -> list[Stage]:
        most = _LAST_PROBES if len(self.records) < _MANY_RECORDS else _LAST_PROBES_OF_MANY
        first, last = (partial(self._systems, count) for count in (_FIRST_PROBES, most))
        if gain >= ROUGH_GAIN:
            return [Stage(first, max(gain, _FIRST_GAIN))]
        return [Stage(first, _FIRST_GAIN), Stage(last, _LAST_GAIN)]

    def at(self, shares: np.ndarray, nearby: System | None = None) -> "IterativeSystem":
        return IterativeSystem(self, shares, self.approximation(shares))

    def approximation(self, shares: np.ndarray) -> Approximation:
        return Approximation.of(self.records, self.terms, shares, self.threads)

    def _systems(self, count: int, start: np.ndarray) -> Callable[[np.ndarray], System]:
        """A stage keeps its probes, so that its likelihood is a smooth function of the shares."""
        near = self.approximation(start)
        vectors = near.sample(np.random.default_rng([self.seed, count]), count)
        probes = Probes(self.terms, vectors, near.project(vectors), self.records.freedom)
        return partial(IterativeSystem, self, near=near, probes=probes)


class IterativeSystem:
    """The model at `shares`, with the preconditioner `near`."""

    def __init__(
        self,
        equations: IterativeEquations,
        shares: np.ndarray,
        near: Approximation,
        probes: Probes | None = None,
    ) -> None:
        self.shares, self._equations, self._near, self._probes = shares, equations, near, probes

    def precondition(self, right: np.ndarray) -> np.ndarray:
        return self._near.project(right)

    def reweighted(
        self, records: Records, terms: Sequence[Term], shares: np.ndarray
    ) -> "IterativeSystem":
        """The system of the same genetic model, where only the records' noise is another."""
        equations = IterativeEquations(records, terms, self._equations.seed, self._near.threads)
        near = replace(self._near, records=records, terms=terms, shares=shares)
        return IterativeSystem(equations, shares, near)

    def project(self, right: np.ndarray, tolerance: float = _FORM_TOLERANCE) -> np.ndarray:
        """``P @ right`` (n, k); by default as closely as ``right' P right`` needs it."""
        times = covariance(self._equations.terms, self.shares)
        return project(times, self.precondition, right, tolerance)

    def likelihood(self, y: np.ndarray) -> Likelihood:
        e, probes, shares = self._equations, self._probes, self.shares
        assert probes is not None
        solved = self.project(np.column_stack([y, probes.vectors]), _SCORE_TOLERANCE)
        dual = solved[:, :1]
        working = np.hstack([*images(e.terms, dual)])
        # P V P y is P y, which gives the column of the largest share.
        largest, projected = shares.argmax(), np.zeros(working.shape)
        others = np.arange(len(shares)) != largest
        if others.any():
            projected[:, others] = self.project(working[:, others])
        projected[:, largest] = (dual[:, 0] - projected @ shares) / shares[largest]
        return Likelihood.of(
            y,
            dual[:, 0],
            working,
            projected,
            traces=probes.traces(solved[:, 1:], shares),
            freedom=e.records.freedom,
            log_determinant=np.nan,
            dtype=np.float32,
            probes=probes.count,
        )

    @cached_property
    def _calibrated(self) -> Approximation:
        return self._near.calibrated(self.project, np.random.default_rng(self._equations.seed))

    def fixed_covariance(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Exact for a few effects: that of least squares, less what the contrasts explain of it."""
        e = self._equations
        plain, fixed = e.records.least_squares, e.records.fixed
        if not 1 < plain.normal.rank <= _MOST_EXACT_EFFECTS:
            return self._calibrated.fixed_covariance(vectors)
        basis = plain.normal.backward(np.eye(plain.normal.rank))
        estimators = plain.weights[:, None] * (fixed @ basis)
        spread = covariance(e.terms, self.shares)(estimators)
        contrasts = plain.residuals(spread)
        explained = contrasts.T @ self.project(contrasts, _SCORE_TOLERANCE)
        left = basis @ (spread.T @ estimators - explained)
        return row_products(left, basis), left @ (basis.T @ vectors)

    def sample(self, count: int) -> np.ndarray:
        """Probes (n, count) with the covariance of the model that `precondition` projects by."""
        return self._near.sample(np.random.default_rng([self._equations.seed, count]), count)

    def diagonal(self) -> np.ndarray:
        """The diagonal (n,) of P, approximately."""
        return self._calibrated.diagonal()

    def explained(self) -> Explained:
        return self._calibrated.explained()
