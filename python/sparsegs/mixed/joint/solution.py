"""From joint records and terms to a solution: the choice of system, REML, and the effects.

Everything here is in standard units, in which each trait has variance 1 about its fixed effects.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...data.joint_records import JointRecords
from ...runtime import blas
from ..algebra import SINGLE_FROM
from ..level_space import crosses
from ..solution import blaming_relationships, check_form, projected
from .direct import DirectEquations
from .iterative import JointIterativeEquations
from .parameters import Parameters, Prior, are_many
from .reml import JointEstimate, maximize
from .replication import settled
from .start import count_factors, starting_covariances
from .system import Covariances, JointEquations, JointSystem
from .terms import JointTerm, covariance, level_images

EXACT_CELLS = 4000
"""The most cells for which ``form="auto"`` takes the direct system."""

_MOST_DESIGN_VALUES = 2e7  # records times other effects, in the direct system
_NO_SPREAD = 1e-10  # of the largest value
_TOLERANCE = 1e-5
_LARGE_TOLERANCE = 3e-4
# Of log-likelihood for each parameter. Surplus factors creep on for long, and change no value.
_FACTOR_GAIN = 0.005


def is_direct(records: JointRecords, form: str) -> bool:
    """Whether this `form` means the direct system for these records."""
    check_form(form)
    cells, traits, _ = records.cells
    effects = len(records) - records.freedom
    for levels in records.factors.values():
        if crosses(levels, cells):
            effects += len(np.unique(levels * records.count + records.traits))
    small = max(len(traits), effects) <= EXACT_CELLS
    return form == "exact" or (
        form == "auto" and small and len(records) * effects <= _MOST_DESIGN_VALUES
    )


def standardized(records: JointRecords) -> tuple[JointRecords, np.ndarray, np.ndarray]:
    """The records in standard units, each trait's unit (T,), and whether it varies (T,)."""
    largest = np.full(records.count, np.finfo(float).tiny)
    np.maximum.at(largest, records.traits, np.abs(records.y))
    y = records.y / largest[records.traits]
    spreads = np.sqrt(records.trait_means(records.least_squares.residuals(y[:, None])[:, 0] ** 2))
    varied = spreads > _NO_SPREAD
    spreads *= np.sqrt(records.sizes / np.maximum(records.freedoms, 1))
    scales = np.where(varied, spreads, 1)
    return records.with_values(y / scales[records.traits]), largest * scales, varied


@dataclass(frozen=True)
class JointSolver:
    """How a joint model is solved. REML ends with a step that promises less than `gain`."""

    direct: bool
    threads: int
    seed: int = 0
    gain: float = 2e-3
    prior: Prior = Prior()  # noqa: RUF009

    def blas_threads(self, records: JointRecords) -> AbstractContextManager:
        """BLAS's threads gain little on small work, and would slow the iterative system's."""
        large = self.direct and len(records.cells[1]) >= SINGLE_FROM
        return blas.at_most(self.threads if large else 1)


@dataclass(frozen=True, eq=False)
class JointSolution:
    """A solved joint model.

    Attributes:
        parameters, estimate: REML's parameters and result; None for given covariances.
        system: The equations at the covariances, or within one short step of them.
        dual: ``P y``, (n, 1).
    """

    records: JointRecords
    terms: Sequence[JointTerm]
    covariances: Covariances
    parameters: Parameters | None
    estimate: JointEstimate | None
    system: JointSystem
    dual: np.ndarray

    def level_dual(self, k: int) -> np.ndarray:
        """What the structure of the k-th term multiplies (levels, T), to give its effects."""
        return self.terms[k].mixed(self.covariances[k], self.terms[k].summed(self.dual))[:, :, 0]

    @cached_property
    def effects(self) -> list[np.ndarray]:
        """Each term's effects: (levels, T), or (levels, 1) where it is not correlated."""
        parts = zip(self.terms, self.covariances, level_images(self.terms, self.dual), strict=True)
        return [term.mixed(matrix, image)[:, :, 0] for term, matrix, image in parts]

    def fitted(self, k: int) -> np.ndarray:
        """The k-th term's part (n,) of the records."""
        return self.terms[k].spread(self.effects[k][:, :, None])[:, 0]

    @cached_property
    def genetic_values(self) -> np.ndarray:
        """The values (levels, T) under all genetic terms."""
        parts = (e for term, e in zip(self.terms, self.effects, strict=True) if term.related)
        return sum(parts, np.zeros((self.records.levels, self.records.count)))

    @cached_property
    def coefficients(self) -> np.ndarray:
        """The fixed effects (m,), for the columns of the design."""
        rest = self.records.y - sum(map(self.fitted, range(len(self.terms))))
        return self.records.least_squares.coefficients(rest[:, None])[:, 0]


def solve(
    records: JointRecords,
    terms: Sequence[JointTerm],
    solver: JointSolver,
    given: Covariances | None = None,
    start: Covariances | None = None,
) -> JointSolution:
    """Fits the model, at the `given` covariances or at REML's. That begins near `start`."""
    y = records.least_squares.residuals(records.y[:, None])[:, 0]
    varied = records.trait_means(y**2) > _NO_SPREAD**2
    y *= varied[records.traits]
    parameters = estimate = None
    with solver.blas_threads(records):
        equations: JointEquations = (
            DirectEquations(records, terms)
            if solver.direct
            else JointIterativeEquations(records, terms, solver.seed, solver.threads)
        )
        if given is None and not varied.any():
            eye = np.eye(records.count)
            given = [eye if term is terms[-1] else np.zeros_like(eye) for term in terms]
        with blaming_relationships(terms):
            if given is None:
                factors = count_factors(records, y) if are_many(records) else None
                parameters = Parameters(terms, varied, factors)
                values = parameters.near(start or starting_covariances(records, terms, y))
                gain = max(solver.gain, _FACTOR_GAIN * parameters.count if factors else 0)
                for stage in equations.stages(y, gain, parameters.count):
                    del estimate  # frees the earlier stage's system first
                    estimate = maximize(parameters, solver.prior, stage, values)
                    values = estimate.values
                given = settled(records, terms, parameters.covariances(values))
            system = estimate.system if estimate else equations.at(given)
        tolerance = _TOLERANCE if solver.direct else _LARGE_TOLERANCE
        dual = projected(records, covariance(terms, given), system.precondition, y, tolerance)
    return JointSolution(records, terms, given, parameters, estimate, system, dual[:, None])
