"""From records and terms to a solution: the choice of system, REML, and the effects."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from ..data.records import Records
from ..runtime import blas
from .algebra import Operator
from .conjugate_gradients import project
from .iterative import IterativeEquations, IterativeSystem
from .level_space import LevelEquations, crosses
from .marker_space import MarkerEquations
from .reml import Estimate, Likelihood, maximize
from .structures import Identity
from .system import Equations, System
from .terms import Term, covariance, images

Space: TypeAlias = Literal["individuals", "records", "markers", "iterative"]

EXACT_LIMIT = 5000
"""The most individuals or records for which ``form="auto"`` takes the direct system."""
# Markers count for more, since their products grow with the records and are solved in float64.
_MARKER_COST = 5 / 3
PROBED_FROM = 2500  # individuals; with fewer, an inverse costs little more than probes
HELD_OUT_WEIGHT = 1e-6
"""Takes a record out of a fit, while its levels stay in the equations."""
_FORMS = ("auto", "exact", "large")
# Equations. With fewer, BLAS's threads cost the core more by spinning than they save: 7% at 1,600.
_THREADED_FROM = 2000
_SUBSET_RECORDS = 1500
_LEAST_SUBSET_RECORDS = 100
_SUBSET_GAIN = 2.0
_TOLERANCE = 1e-4
_VALIDATING_TOLERANCE = 1e-2


def check_form(form: str) -> None:
    """Raises unless this names a form."""
    if form not in _FORMS:
        raise ValueError(f"form must be one of {', '.join(_FORMS)}; got {form!r}")


def choose_space(records: Records, form: str, effects: int | None) -> Space:
    """The smallest space, or the iterative system if even that is large.

    `effects` is the number of random effects in the space of markers, if the model has one.
    """
    check_form(form)
    fixed = len(records) - records.freedom
    crossing = sum(
        int(levels.max()) + 1
        for levels in records.factors.values()
        if crosses(levels, records.individuals)
    )
    sizes: dict[Space, float] = {
        "individuals": max(records.levels, fixed) + crossing,
        "records": len(records),
        "markers": np.inf if effects is None else _MARKER_COST * effects,
    }
    space = min(sizes, key=sizes.__getitem__)
    if form == "large" or (form == "auto" and sizes[space] > EXACT_LIMIT):
        return "iterative"
    return space


@dataclass(frozen=True)
class SolverOptions:
    """How a mixed model is solved.

    Attributes:
        gain: REML ends with the first step that promises less log-likelihood than this.
        prior: The likelihood is multiplied by the share that is not genetic, to this power.
        variances: If given, those of the terms, with the residual's at the typical weight.
        definite: Whether the terms are surely positive semi-definite.
        seed: Of the iterative system's probes.
        effects: The size of the space of markers, if the model has one.
    """

    space: Space
    threads: int
    gain: float = 1e-6
    prior: float = 0.0
    variances: np.ndarray | None = None
    definite: bool = True
    seed: int = 0
    effects: int | None = None

    def blas_threads(self, records: Records) -> AbstractContextManager:
        """BLAS's threads gain little on small work, and would slow the iterative system's."""
        size = self.effects if self.space == "markers" and self.effects else records.levels
        serial = self.space == "iterative" or size < _THREADED_FROM
        return blas.at_most(1 if serial else self.threads)


@dataclass(frozen=True)
class LinearModel:
    """The terms of a model, the residual's last, and how to solve it.

    Attributes:
        sizes: The variance among the individuals of each kernel, as the user knows it.
        dropped: Kernels that were asked for, but do not vary.
    """

    terms: Sequence[Term]
    options: SolverOptions
    sizes: Mapping[str, float]
    dropped: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Solution:
    """A solved mixed model. Its variances are ``unit^2 * estimate.scale * estimate.shares``.

    Attributes:
        system: At the estimate, or within one short step of it.
        dual: ``P y`` (n,) at the estimate's shares, in the units of y.
    """

    records: Records
    equations: Equations
    options: SolverOptions
    estimate: Estimate
    unit: float
    system: System
    dual: np.ndarray

    @property
    def terms(self) -> Sequence[Term]:
        return self.equations.terms

    @property
    def variances(self) -> np.ndarray:
        """The terms' variances, with the residual's at the typical weight."""
        return np.square(self.unit or 1.0) * self.estimate.scale * self.estimate.shares

    def level_dual(self, term: Term) -> np.ndarray:
        """What the term's structure multiplies to give the effects of its levels."""
        return self.estimate.shares[self.terms.index(term)] * (term.sums @ self.dual)

    @cached_property
    def fitted(self) -> dict[str, np.ndarray]:
        """Each term's part (n,) of the records, the residual's included."""
        parts = zip(self.estimate.shares, images(self.terms, self.dual[:, None]), strict=True)
        return {t.name: s * image[:, 0] for t, (s, image) in zip(self.terms, parts, strict=True)}

    def genetic_values(self, name: str | None = None) -> np.ndarray:
        """The genotyped levels' values (q,) under one genetic term, or under all."""
        parts = [self.fitted[t.name] for t in self.terms if t.related and name in (None, t.name)]
        values = np.empty(self.records.levels)
        values[self.records.individuals] = sum(parts)
        return values[: self.records.genotyped]

    @cached_property
    def fixed_part(self) -> np.ndarray:
        """What the fixed effects add to each record (n,), the intercept included."""
        return self.records.fixed @ self.coefficients

    @cached_property
    def coefficients(self) -> np.ndarray:
        """The fixed effects (m,), for the columns of the design."""
        rest = self.records.y - sum(self.fitted.values())
        return self.records.least_squares.coefficients(rest[:, None])[:, 0]


def solve(
    records: Records,
    terms: Sequence[Term],
    options: SolverOptions,
    start: np.ndarray | None = None,
) -> Solution:
    """Fits the model. REML begins at the shares `start`, or where they lead on a subset."""
    with options.blas_threads(records):
        return _solve(records, _prepare(records, terms, options), options, start, None)


def solve_again(earlier: Solution, y: np.ndarray) -> Solution:
    """Fits the same model to another response (n,), starting from the `earlier` solution."""
    records = earlier.records.with_values(y)
    exact = earlier.options.space != "iterative"
    start = earlier.system.shares if exact else earlier.estimate.shares
    with earlier.options.blas_threads(records):
        known = earlier.system if exact else None
        return _solve(records, earlier.equations, earlier.options, start, known)


def held_out_values(solution: Solution, held_out: np.ndarray) -> np.ndarray:
    """The genotyped levels' genetic values (q,), without the records of the marked ones."""
    records, shares = solution.records, solution.estimate.shares
    lacking = records.per_record(held_out, False)
    weights = records.relative_weights * np.where(lacking, HELD_OUT_WEIGHT, 1)
    others = replace(records, weights=weights)
    *terms, residual = solution.terms
    terms.append(replace(residual, structure=Identity(1 / others.relative_weights)))
    shares = np.append(shares[:-1], shares[-1] / others.typical_weight)
    assert isinstance(solution.system, IterativeSystem)
    near = solution.system.reweighted(others, terms, shares)
    dual = dual_of(others, terms, shares, records.y, near, _VALIDATING_TOLERANCE)
    return replace(solution, dual=dual).genetic_values()


def dual_of(
    records: Records,
    terms: Sequence[Term],
    shares: np.ndarray,
    y: np.ndarray,
    near: System,
    tolerance: float = _TOLERANCE,
) -> np.ndarray:
    """``P y`` (n,) at these shares. `near` is the system of a similar model of the same records."""
    standard, unit = standardized(records, y)
    if not unit:
        return standard
    times = covariance(terms, shares)
    return unit * projected(records, times, near.precondition, standard, tolerance)


def projected(
    records: Records, times: Operator, near: Operator, y: np.ndarray, tolerance: float
) -> np.ndarray:
    """``P y`` (n,), where `times` multiplies by V, and `near` by a similar model's P."""
    plain = records.least_squares

    def precondition(right: np.ndarray) -> np.ndarray:
        """In single precision, `near` lets some of the fixed effects through, and they grow."""
        return plain.project(near(plain.residuals(right)) / plain.weights[:, None])

    return project(times, precondition, y[:, None], tolerance)[:, 0]


def standardized(records: Records, y: np.ndarray) -> tuple[np.ndarray, float]:
    """`y` less its fixed effects, with mean square 1, and its unit: 0 if nothing is left."""
    largest = float(np.abs(y).max())
    residuals = records.least_squares.residuals(y[:, None] / (largest or 1))[:, 0]
    spread = float(np.sqrt(np.mean(residuals**2)))
    if spread < 1e-12:
        return np.zeros_like(residuals), 0.0
    return residuals / spread, largest * spread


def _prepare(
    records: Records, terms: Sequence[Term], options: SolverOptions, rough: bool = False
) -> Equations:
    if options.space == "iterative":
        return IterativeEquations(records, terms, options.seed, options.threads)
    if options.space == "markers":
        return MarkerEquations(records, terms, options.threads)
    units = records.individuals if options.space == "individuals" else np.arange(len(records))
    probed = options.definite and (rough or units.max() >= PROBED_FROM)
    return LevelEquations(records, terms, units, probed)


def _solve(
    records: Records,
    equations: Equations,
    options: SolverOptions,
    start: np.ndarray | None,
    known: System | None,
) -> Solution:
    y, unit = standardized(records, records.y)
    terms, last = equations.terms, None
    with blaming_relationships(terms):
        if options.variances is not None:
            unit = unit or 1.0
            estimate = Estimate.given(options.variances / unit / unit)
        elif not unit:
            estimate = Estimate.given(np.eye(len(terms))[-1])
        else:
            informed = start is not None
            start = even_shares(terms) if start is None else start
            if equations.slow and not (informed and options.space == "iterative"):
                start, known = _from_subset(records, equations, options, y, start), None
            estimate, last = _estimate(equations, options, y, start, known)
        system = equations.at(estimate.shares, last)
    tolerance = _TOLERANCE if options.space == "iterative" else _TOLERANCE / 10
    dual = dual_of(records, terms, estimate.shares, records.y, system, tolerance)
    return Solution(records, equations, options, estimate, unit, system, dual)


@contextmanager
def blaming_relationships(terms: Sequence[Term]) -> Iterator[None]:
    """Says what a failed factorisation of a model with these `terms` means."""
    try:
        yield
    except np.linalg.LinAlgError:
        names = " or ".join(repr(term.name) for term in terms if term.related)
        raise ValueError(
            f"a relationship matrix must be positive semi-definite, but {names} has large "
            "negative eigenvalues"
        ) from None


def _estimate(
    equations: Equations,
    options: SolverOptions,
    y: np.ndarray,
    start: np.ndarray,
    last: System | None,
) -> tuple[Estimate, System | None]:
    """REML's estimate, and the last system that it evaluated. `last` is the one at `start`."""
    environment = np.array([not term.related for term in equations.terms])

    def evaluate(systems: Callable[[np.ndarray], System], shares: np.ndarray) -> Likelihood:
        nonlocal last
        if last is None or last.shares is not shares:
            last = None  # frees its memory first
            last = systems(shares)
        likelihood = last.likelihood(y)
        return likelihood.with_prior(shares, environment, options.prior)

    for stage in equations.stages(options.gain):
        systems = stage.systems(start)
        estimate = maximize(
            lambda shares: evaluate(systems, shares),  # noqa: B023
            start,
            stage.gain,
            equations.least_residual,
        )
        start = estimate.shares.copy()
    return estimate, last if estimate.stop_reason == "converged" else None


def even_shares(terms: Sequence[Term], genetic: float = 0.4) -> np.ndarray:
    """Shares that divide `genetic` among the genetic terms, and give others a fifth of the rest."""
    related = np.array([term.related for term in terms])
    genetic = min(genetic, 0.95) * related.any()
    others = 0.2 * (1 - genetic) / max(np.sum(~related) - 1, 1)
    shares = np.where(related, genetic / max(related.sum(), 1), others)
    shares[-1] = 1 - shares[:-1].sum()
    return shares


def _from_subset(
    records: Records, equations: Equations, options: SolverOptions, y: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """Rough shares from some of the records, where steps from `start` are cheap."""
    if len(records) < _LEAST_SUBSET_RECORDS:
        return start
    rows = _subset(records)
    subset = records.with_values(y).take(rows)
    if subset.freedom < len(rows) / 4 or subset.genotyped < 2:
        return start
    terms = [term.take(rows) for term in equations.terms]
    rough = replace(options, space=choose_space(subset, "exact", None), gain=_SUBSET_GAIN)
    few, unit = standardized(subset, subset.y)
    if unit < 1e-3:
        return start
    shares = _estimate(_prepare(subset, terms, rough, rough=True), rough, few, start, None)[
        0
    ].shares
    shares[-1] /= subset.typical_weight / records.typical_weight
    return 0.95 * shares / shares.sum() + 0.05 * start  # keeps the start off the bounds


def _subset(records: Records) -> np.ndarray:
    """Some records, as whole levels of the finest fixed factor, which keeps their contrasts."""
    generator, finest = np.random.default_rng(0), records.finest_levels()
    counts = np.bincount(finest)
    within = generator.permutation(records.levels)[records.individuals]
    size = min(_SUBSET_RECORDS, len(records) * 2 // 5)
    if np.median(counts[finest]) > size / 10:
        return np.sort(np.argsort(within, kind="stable")[:size])
    return np.sort(np.lexsort((within, generator.permutation(len(counts))[finest]))[:size])
