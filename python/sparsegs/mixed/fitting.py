"""The fit of a polygenic background: the additive model, then all kernels, then sparse parts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data.design import FixedEffects
from ..data.records import Records
from ..data.training import TrainingSet
from .background import Background
from .effects import marker_predictor
from .given import GivenKernels
from .kernels import MarkerKernels
from .options import BackgroundOptions
from .problem import UNGENOTYPED, Problem, Start
from .reliability import Reliability
from .solution import Solution, dual_of
from .system import System
from .terms import PERMANENT
from .variances import Variances

# The additive model's last factorisation gives the reliabilities, so it must be near the maximum.
_HERITABILITY_GAIN = 0.02
# With fewer repeats that differ, the permanent variance is too vague to predict an effect with.
_LEAST_DIFFERING_REPEATS = 10
# Sparse parts also fit some of the polygenic values. With all of their fit taken off, the
# background was shrunk too far, and simulated herds had slopes up to 1.13; with half, 0.93 to 1.08.
# With none, traits of few loci lost 0.007 of accuracy.
_SUBTRACTED = 0.5


@dataclass(frozen=True)
class FurtherParts:
    """The other parts of a blend, whose background predicts ``weight y - under``.

    Attributes:
        values: Their sum, for the genotyped levels (q,).
        under: The part (q,) of it that was fitted under the background, times `under_weight`.
    """

    values: np.ndarray
    under: np.ndarray
    weight: float
    under_weight: float


@dataclass(frozen=True)
class _AdditiveResults:
    """What is kept of the additive model, so that its equations can be freed."""

    variances: Variances
    shares: np.ndarray
    reliability: Reliability | None
    ungenotyped: dict[str, np.ndarray]


@dataclass(frozen=True)
class BackgroundFit:
    """The model ``y = X b + sum_k u_k + random effects + e``, solved. Sparse parts may join it.

    Attributes:
        whole: The solution with all the kernels.
        near: The additive model's system, or another that can precondition it.
    """

    training: TrainingSet
    problem: Problem
    additive: _AdditiveResults
    whole: Solution
    near: System

    @classmethod
    def of(cls, training: TrainingSet, options: BackgroundOptions, by_level: bool = False) -> Self:
        """The fit to a `training` set. Sparse parts need it `by_level`, and not by markers."""
        problem = Problem(training, options)
        source, given = problem.source, options.variances
        alone, wanted = problem.kernel_names()
        gain = min(options.gain, _HERITABILITY_GAIN)
        variances = (given.additive or given.whole) if given else None
        whole = problem.solve(alone, variances, gain=gain, prior=0)
        additive = _additive_results(whole, source, options.reliabilities)
        if options.observe_additive:
            options.observe_additive(_code_effects(whole, source), additive.reliability)
        near = whole.system if whole.options.space != "iterative" else None
        if wanted != alone or (by_level and whole.options.space == "markers"):
            start = Start(additive.shares, whole.records)
            del whole  # frees its memory first
            whole = problem.solve(wanted, given.whole if given else None, start, by_level)
        return cls(training, problem, additive, whole, near or whole.system)

    @property
    def additive_share(self) -> float:
        """The additive kernel's share of the variance of a typical record, when it is alone."""
        source = self.problem.source
        return float(self.additive.shares[0]) if source.additive in source.sizes else 0.0

    def completed(self, further: FurtherParts | None = None) -> tuple[Background, FixedEffects]:
        """What predicts beside the `further` parts, and the fixed effects."""
        training, problem = self.training, self.problem
        whole = genetic = environment = self.whole
        with whole.options.blas_threads(training.records):
            if further is not None:
                genetic = solve_beside(whole, further, problem.solve_for_rest)
                values = genetic.genetic_values() + further.values
                environment = problem.solve_environment(whole, values, further.weight)
            fixed = training.design.estimates(
                environment.coefficients,
                whole.system.fixed_covariance,
                whole.unit * np.sqrt(whole.estimate.scale),
                training.records.least_squares,
            )
            regress = partial(problem.additive_effects, shares=self.additive.shares, near=self.near)
            solutions = whole, genetic, environment
            return _background(training, problem.source, self.additive, solutions, regress), fixed


def solve_beside(
    whole: Solution, further: FurtherParts, solve_for: Callable[[Solution, np.ndarray], Solution]
) -> Solution:
    """The background's part of a blend, at the variances of what the parts under it leave."""
    records = whole.records
    if not further.under.any():
        return replace(whole, dual=further.weight * whole.dual)
    under = records.per_record(further.under)
    rest = solve_for(whole, records.y - _SUBTRACTED * under / further.under_weight)
    y = further.weight * (records.y - records.y.mean()) - under
    return replace(rest, dual=dual_of(records, rest.terms, rest.estimate.shares, y, rest.system))


def _code_effects(solution: Solution, source: MarkerKernels | GivenKernels) -> np.ndarray:
    assert isinstance(source, MarkerKernels)
    if not (term := solution.terms[0]).related:
        return np.zeros(source.calls.markers)
    dual = solution.level_dual(term)[: solution.records.genotyped]
    return term.structure.predictor(dual).effects


def _additive_results(
    solution: Solution, source: MarkerKernels | GivenKernels, with_reliabilities: bool
) -> _AdditiveResults:
    records, term, shares = solution.records, solution.terms[0], solution.estimate.shares
    values = reliabilities = np.zeros(records.levels - records.genotyped)
    reliability = None
    if heritable := term.related and shares[0] > 0:
        values = solution.level_dual(term)[records.genotyped :]
    if heritable and with_reliabilities:
        with solution.options.blas_threads(records):
            found = solution.system.explained()
        reliabilities = found.ungenotyped
        reliability = Reliability(found.matrix, found.factor, found.rest, None, found.known)
        if isinstance(source, GivenKernels):
            reliability = replace(reliability, factor=found.factor / source.sizes[term.name])
        elif found.reference is not None:
            reliability = replace(reliability, reference=source.reference(found.reference))
    ungenotyped = {"breeding_value": values, "reliability": reliabilities.clip(0, 1)}
    return _AdditiveResults(Variances.of(solution, source.sizes), shares, reliability, ungenotyped)


def _background(
    training: TrainingSet,
    source: MarkerKernels | GivenKernels,
    additive: _AdditiveResults,
    solutions: tuple[Solution, Solution, Solution],
    regress: Callable[[np.ndarray], np.ndarray],
) -> Background:
    """The `solutions` give the trait's variances, the genetic values and the other effects."""
    whole, final, environment = solutions
    records, typed = training.records, training.records.genotyped
    shares = dict(zip(final.terms, final.estimate.shares, strict=True))
    duals = {term: final.level_dual(term) for term in final.terms if term.related and shares[term]}
    if isinstance(source, GivenKernels):
        predictor: Any = source.predictor({term.name: dual[:typed] for term, dual in duals.items()})
    else:
        assert training.identity.reading is not None
        predictor = marker_predictor(training.identity.reading, source, final, duals, regress)

    own = np.zeros(records.levels)
    for term, dual in duals.items():
        own[:typed] += term.structure.private_values(dual[:typed])
    for term in environment.terms:
        if term.related or term.name == UNGENOTYPED:
            own[typed:] += environment.level_dual(term)[typed:]
        elif term.name == PERMANENT and repeats_differ(records):
            own += environment.level_dual(term)
    intercept = float(environment.fixed_part.mean())
    ungenotyped = None
    if typed < records.levels and (names := training.observations.names) is not None:
        levels, first = np.unique(records.individuals, return_index=True)
        columns = {"id": names[first[levels >= typed]], "prediction": intercept + own[typed:]}
        ungenotyped = pd.DataFrame(columns | additive.ungenotyped)
        sums = np.bincount(records.individuals, records.y - whole.records.y)
        offsets = sums / np.bincount(records.individuals)
        ungenotyped[["prediction", "breeding_value"]] += offsets[typed:, None]

    has_own, reliability = own[:typed].any(), additive.reliability
    recognises = has_own or (reliability is not None and reliability.known is not None)
    heritable = source.additive in source.sizes
    return Background(
        form="large" if whole.options.space == "iterative" else "exact",
        intercept=intercept,
        variances=Variances.of(final, source.sizes),
        whole=Variances.of(whole, source.sizes),
        additive=additive.variances,
        heritability=float(additive.variances.shares[0]) if heritable else 0.0,
        heritability_error=float(additive.variances.share_errors[0]) if heritable else np.nan,
        dropped=[name for name in source.names if name not in source.sizes],
        predictor=predictor,
        reliability=reliability,
        mean_weight=float(records.weights.mean()),
        roster=training.identity.roster if recognises else None,
        own=own[:typed] if has_own else None,
        ungenotyped=ungenotyped,
    )


def repeats_differ(records: Records) -> bool:
    values = np.unique(records.y, return_inverse=True)[1]
    distinct = len(np.unique(records.individuals * len(records) + values))
    return distinct - records.levels >= _LEAST_DIFFERING_REPEATS
