"""The fit of a polygenic background: the additive model, then all kernels, then sparse parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..data.design import FixedEffects
from ..data.records import Records
from ..data.training import TrainingSet
from .background import Background
from .effects import marker_predictor
from .given import GivenKernels
from .iterative import IterativeEquations
from .kernels import KERNELS, MarkerKernels, resolve
from .level_space import ROUGH_GAIN
from .reliability import Reliability
from .reml import Estimate
from .reuse import marker_kernels
from .solution import (
    EXACT_LIMIT,
    PROBED_FROM,
    LinearModel,
    Solution,
    SolverOptions,
    choose_space,
    dual_of,
    even_shares,
    solve,
    solve_again,
)
from .structures import Identity, Structure
from .terms import PERMANENT, Term, require_estimable, terms_of
from .ungenotyped import core_of, expected_values
from .variances import GivenVariances, Variances, check_names, in_order

PRECISE_GAIN = 1e-6
# The additive model's last factorisation gives the reliabilities, so it must be near the maximum.
_HERITABILITY_GAIN = 0.02
# With fewer repeats that differ, the permanent variance is too vague to predict an effect with.
_LEAST_DIFFERING_REPEATS = 10
_REGRESSION_TOLERANCE = 3e-3
# Sparse parts also fit some of the polygenic values. With all of their fit taken off, the
# background was shrunk too far, and simulated herds had slopes up to 1.13; with half, 0.93 to 1.08.
# With none, traits of few loci lost 0.007 of accuracy.
_SUBTRACTED = 0.5
_UNGENOTYPED = "ungenotyped"


@dataclass(frozen=True)
class BackgroundOptions:
    """See `GBLUP` for the first three, and `SolverOptions` for most others.

    Attributes:
        observe_additive: Is given the additive model's effects of the codes, and its reliability.
    """

    kernels: str | Sequence[str]
    form: str
    variances: GivenVariances | None
    threads: int
    seed: int
    gain: float = PRECISE_GAIN
    prior: float = 0.0
    observe_additive: Callable[[np.ndarray, Reliability | None], None] | None = None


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


FurtherFit: TypeAlias = Callable[[Solution, float], FurtherParts]
"""Fits further parts, given the background and the additive model's share of the variance."""


@dataclass(frozen=True)
class _AdditiveResults:
    """What is kept of the additive model, so that its equations can be freed."""

    variances: Variances
    shares: np.ndarray
    reliability: Reliability | None
    ungenotyped: dict[str, np.ndarray]


def fit_background(
    training: TrainingSet, options: BackgroundOptions, fit_further: FurtherFit | None = None
) -> tuple[Background, FixedEffects]:
    """Fits ``y = X b + sum_k u_k + random effects + sparse parts + e``."""
    records, model = training.records, _Model(training, options)
    source, given = model.source, options.variances
    alone, wanted = model.kernel_names()

    plain_gain = min(options.gain, _HERITABILITY_GAIN)
    whole = model.solve(
        alone, (given.additive or given.whole) if given else None, gain=plain_gain, prior=0
    )
    additive = _additive_results(whole, source)
    if options.observe_additive:
        options.observe_additive(_code_effects(whole, source), additive.reliability)
    near = whole.system if whole.options.space != "iterative" else None
    if wanted != alone or (fit_further and whole.options.space == "markers"):
        del whole  # frees its memory first
        variances = given.whole if given else None
        whole = model.solve(wanted, variances, additive, by_level=fit_further is not None)

    genetic = environment = whole
    if fit_further:
        with whole.options.blas_threads(records):
            further = fit_further(whole, additive.shares[0] if alone else 0.0)
            genetic = solve_beside(whole, further, model.solve_for_rest)
            values = genetic.genetic_values() + further.values
            environment = model.solve_environment(whole, values, further.weight)

    def regress(values: np.ndarray) -> np.ndarray:
        return model.additive_effects(values, additive.shares, near or whole.system)

    with whole.options.blas_threads(records):
        unit = whole.unit * np.sqrt(whole.estimate.scale)
        fixed = training.design.estimates(
            environment.coefficients, whole.system.fixed_covariance, unit, records.least_squares
        )
        background = _background(training, source, additive, (whole, genetic, environment), regress)
    return background, fixed


def linear_models(training: TrainingSet, options: BackgroundOptions) -> list[LinearModel]:
    """The additive model, and the whole one if that is another, to be solved many times over."""
    model, given = _Model(training, options), options.variances
    alone, wanted = model.kernel_names()
    models = [model.linear(alone, (given.additive or given.whole) if given else None, 0.0)]
    if wanted != alone:
        models.append(model.linear(wanted, given.whole if given else None, options.prior))
    return models


class _Model:
    """The records and the kernels, and the fits of some of those.

    The first fit settles what is expected of records without genotypes; all are of y less that.
    """

    def __init__(self, training: TrainingSet, options: BackgroundOptions) -> None:
        self._records = records = training.records
        self._options, calls = options, training.identity.calls
        self.source: MarkerKernels | GivenKernels
        if calls is None:
            if options.form == "large":
                raise ValueError("the large form needs genotypes, not relationship matrices")
            self.source = GivenKernels(training.X, training.identity.rows)
        else:
            self.source = marker_kernels(calls, resolve(options.kernels), options.threads)
        self._core = core_of(records)
        given = options.variances.whole if options.variances else None
        self._permanent = settle_terms(records, self._core or records, self.source.names, given)

    def solve(
        self,
        names: list[str],
        variances: dict[str, float] | None,
        additive: _AdditiveResults | None = None,
        by_level: bool = False,
        **changes: Any,
    ) -> Solution:
        """The model with these kernels. `by_level` rules out the space of markers."""
        solve_for = partial(self._solve, names, by_level, changes)
        if self._core is None:
            return solve_for(self._records, variances, additive)
        core = solve_for(self._core, variances, additive)
        if additive is None:
            offsets = expected_values(self._records, core.genetic_values())
            self._records = self._records.with_values(self._records.y - offsets)
        estimate, found = core.estimate, Variances.of(core, self.source.sizes).by_name()
        del core  # frees its memory
        solution = solve_for(self._records, found if any(found.values()) else None, None)
        described = replace(
            solution.estimate, covariance=estimate.covariance, stop_reason=estimate.stop_reason
        )
        return replace(solution, estimate=described)

    def _solve(
        self,
        names: list[str],
        by_level: bool,
        changes: dict[str, Any],
        records: Records,
        variances: dict[str, float] | None,
        additive: _AdditiveResults | None,
    ) -> Solution:
        options, source = self._options, self.source
        effects = None if by_level else self._effects(records, names)
        form = (
            "exact" if isinstance(source, GivenKernels) and options.form == "auto" else options.form
        )
        space = choose_space(records, form, effects)
        terms = terms_of(records, self._structures(names, space), self._permanent)
        solver = SolverOptions(
            space,
            options.threads,
            options.gain,
            options.prior,
            self._ordered(variances, terms, records),
            isinstance(source, MarkerKernels),
            options.seed,
        )
        start = None
        if additive is not None and names and (space != "iterative" or options.gain < ROUGH_GAIN):
            start = _shares_after(additive.shares, terms)
        return solve(records, terms, replace(solver, **changes), start)

    def kernel_names(self) -> tuple[list[str], list[str]]:
        """The kernels of the additive model and of the whole one, as far as they vary."""
        source = self.source
        alone = [name for name in source.sizes if name == source.additive]
        return alone, [name for name in source.names if name in source.sizes]

    def linear(self, names: list[str], given: dict[str, float] | None, prior: float) -> LinearModel:
        """Never in the space of markers, and direct only while an inverse is cheap."""
        records, options = self._records, self._options
        markers = isinstance(self.source, MarkerKernels)
        space = choose_space(records, options.form if markers else "exact", None)
        if markers and records.levels >= (PROBED_FROM if options.form == "auto" else EXACT_LIMIT):
            space = "iterative"
        terms = terms_of(records, self._structures(names, space), self._permanent)
        variances = self._ordered(given, terms, records)
        solver = SolverOptions(space, options.threads, 0, prior, variances, markers, options.seed)
        sizes = self.source.sizes
        return LinearModel(terms, solver, sizes, [n for n in self.source.names if n not in sizes])

    def solve_environment(self, whole: Solution, genetic: np.ndarray, weight: float) -> Solution:
        """The fixed and independent effects, given the `genetic` values of the genotyped levels.

        The background has this `weight` in them. Its non-additive kernels also hold much that is an
        individual's own, which the other parts lack: that goes to the permanent effect.
        """
        records, shares = self._records, whole.estimate.shares.copy()
        names = np.array([term.name for term in whole.terms])
        related = np.array([term.related for term in whole.terms])
        non_additive = shares[related & (names != self.source.additive)].sum()
        shares[names == PERMANENT] += np.clip(1 - weight, 0, 1) * non_additive
        lacking = Identity(1.0 * (np.arange(records.levels) >= records.genotyped))
        terms = [Term(_UNGENOTYPED, records.individuals, lacking)]
        terms += [term for term in whole.terms if not term.related]
        y = records.y - records.per_record(genetic)
        # The iterative system's preconditioner is this very model. Only the shares matter to it.
        equations = IterativeEquations(records, terms, 0, self._options.threads)
        estimate = Estimate.given(np.append(shares[related].sum(), shares[~related]))
        system = equations.at(estimate.shares)
        dual = dual_of(records, terms, estimate.shares, y, system)
        options, unit = whole.options, whole.unit
        return Solution(records.with_values(y), equations, options, estimate, unit, system, dual)

    def solve_for_rest(self, whole: Solution, rest: np.ndarray) -> Solution:
        """Large loci no longer pass for polygenic variance."""
        if (given := self._options.variances) is None:
            return solve_again(whole, rest) if self._core is None else whole
        variances = self._ordered(given.remaining or given.whole, whole.terms, self._records)
        return solve_again(
            replace(whole, options=replace(whole.options, variances=variances)), rest
        )

    def additive_effects(self, values: np.ndarray, shares: np.ndarray, near: Any) -> np.ndarray:
        """Additive GBLUP's effects (p,) for `values` of the genotyped levels."""
        records, source = self._records, self.source
        assert isinstance(source, MarkerKernels)
        if source.additive not in source.sizes or not shares[0]:
            return np.zeros(source.calls.markers)
        terms = terms_of(records, source.implicit([source.additive], 0), self._permanent)
        y = records.per_record(values, values.mean())
        dual = dual_of(records, terms, shares, y, near, _REGRESSION_TOLERANCE)
        level_dual = shares[0] * (terms[0].sums @ dual)[: records.genotyped]
        return terms[0].structure.predictor(level_dual).effects

    def _effects(self, records: Records, names: list[str]) -> int | None:
        """The size of the space of markers, if the kernels have one."""
        source = self.source
        if isinstance(source, GivenKernels) or not names or any(KERNELS[n].rate for n in names):
            return None
        each = source.calls.markers + records.levels - records.genotyped
        levels = sum(int(codes.max()) + 1 for codes in records.factors.values())
        return len(names) * each + levels + self._permanent * records.levels

    def _structures(self, names: list[str], space: str) -> dict[str, Structure]:
        if isinstance(self.source, GivenKernels):
            return self.source.structures(names)
        if space in ("markers", "iterative"):
            return self.source.implicit(names, self._options.seed)
        return dict(self.source.held(names))

    def _ordered(
        self, variances: dict[str, float] | None, terms: Sequence[Term], records: Records
    ) -> Any:
        weight = records.typical_weight
        return None if variances is None else in_order(variances, terms, self.source.sizes, weight)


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


def settle_terms(
    records: Records, decisive: Records, kernels: list[str], given: dict[str, float] | None
) -> bool:
    """Whether there is a permanent effect, which the `decisive` records must be able to show.

    Raises unless all variances are either `given` or can be estimated.
    """
    repeated = 1 < decisive.levels < len(decisive) and not any(
        same_partition(levels, decisive.individuals) for levels in decisive.factors.values()
    )
    if given is None:
        require_estimable(records, {*KERNELS, *kernels, _UNGENOTYPED})
        return repeated
    check_names(given, kernels, [PERMANENT, *records.factors] if repeated else [*records.factors])
    return given.get(PERMANENT, 0) > 0


def same_partition(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two sets of codes put the records in the same groups."""
    pairs = len(np.unique(first * (second.max() + 1) + second))
    return bool(pairs == first.max() + 1 == second.max() + 1)


def _shares_after(additive: np.ndarray, terms: Sequence[Term]) -> np.ndarray:
    """A start for several kernels, which take some of what the additive one left to the rest."""
    related = np.array([term.related for term in terms])
    shares = np.zeros(len(terms))
    shares[~related] = 0.75 * additive[-np.sum(~related) :]
    shares[related] = (1 - shares.sum()) / related.sum()
    return 0.95 * shares + 0.05 * even_shares(terms)


def _code_effects(solution: Solution, source: MarkerKernels | GivenKernels) -> np.ndarray:
    assert isinstance(source, MarkerKernels)
    if not (term := solution.terms[0]).related:
        return np.zeros(source.calls.markers)
    dual = solution.level_dual(term)[: solution.records.genotyped]
    return term.structure.predictor(dual).effects


def _additive_results(solution: Solution, source: MarkerKernels | GivenKernels) -> _AdditiveResults:
    records, term, shares = solution.records, solution.terms[0], solution.estimate.shares
    values = reliabilities = np.zeros(records.levels - records.genotyped)
    reliability = None
    if term.related and shares[0] > 0:
        with solution.options.blas_threads(records):
            found = solution.system.explained()
        values, reliabilities = solution.level_dual(term)[records.genotyped :], found.ungenotyped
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
        if term.related or term.name == _UNGENOTYPED:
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
