"""The records and kernels of one trait, and the mixed models that can be solved with them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..data.records import Records
from ..data.training import TrainingSet
from .effects import REGRESSION_TOLERANCE
from .given import GivenKernels
from .iterative import IterativeEquations
from .kernels import KERNELS, MarkerKernels, resolve
from .level_space import ROUGH_GAIN
from .options import BackgroundOptions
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
from .system import System
from .terms import PERMANENT, Term, require_estimable, terms_of
from .ungenotyped import core_of, expected_values
from .variances import Variances, check_names, in_order

UNGENOTYPED = "ungenotyped"
"""The term for the genetic values of individuals without genotypes, once the others' are known."""


class Start(NamedTuple):
    """What a later fit takes over from the additive one."""

    shares: np.ndarray
    records: Records


class Problem:
    """The records and the kernels, and the fits of some of those."""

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
        start: Start | None = None,
        by_level: bool = False,
        **changes: Any,
    ) -> Solution:
        """The model with these kernels. `by_level` rules out the space of markers.

        A fit without a `start` settles what is expected of records without genotypes, and is of y
        less that.
        """
        solve_for = partial(self._solve, names, by_level, changes)
        shares, records = (None, self._records) if start is None else start
        if self._core is None:
            return solve_for(records, variances, shares)
        core = solve_for(self._core, variances, shares)
        if start is None:
            offsets = expected_values(records, core.genetic_values())
            records = records.with_values(records.y - offsets)
        estimate, found = core.estimate, Variances.of(core, self.source.sizes).by_name()
        del core  # frees its memory
        solution = solve_for(records, found if any(found.values()) else None, None)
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
        additive: np.ndarray | None,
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
            effects,
        )
        start = None
        if additive is not None and names and (space != "iterative" or options.gain < ROUGH_GAIN):
            start = _shares_after(additive, terms)
        return solve(records, terms, replace(solver, **changes), start)

    def kernel_names(self) -> tuple[list[str], list[str]]:
        """The kernels of the additive model and of the whole one, as far as they vary."""
        source = self.source
        alone = [name for name in source.sizes if name == source.additive]
        return alone, [name for name in source.names if name in source.sizes]

    def linear(self, names: list[str], given: dict[str, float] | None, prior: float) -> LinearModel:
        """The model with these kernels: direct while an inverse is cheap, and never by markers."""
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
        records, shares = whole.records, whole.estimate.shares.copy()
        names = np.array([term.name for term in whole.terms])
        related = np.array([term.related for term in whole.terms])
        non_additive = shares[related & (names != self.source.additive)].sum()
        shares[names == PERMANENT] += np.clip(1 - weight, 0, 1) * non_additive
        lacking = Identity(np.where(np.arange(records.levels) < records.genotyped, 0.0, 1.0))
        terms = [Term(UNGENOTYPED, records.individuals, lacking)]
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
        """The `whole` model of the `rest` (n,), where large loci pass for polygenic no longer."""
        if (given := self._options.variances) is None:
            return solve_again(whole, rest) if self._core is None else whole
        variances = self._ordered(given.remaining or given.whole, whole.terms, whole.records)
        return solve_again(
            replace(whole, options=replace(whole.options, variances=variances)), rest
        )

    def additive_effects(self, values: np.ndarray, shares: np.ndarray, near: System) -> np.ndarray:
        """Additive GBLUP's effects (p,) for `values` of the genotyped levels."""
        records, source = self._records, self.source
        assert isinstance(source, MarkerKernels)
        if source.additive not in source.sizes or not shares[0]:
            return np.zeros(source.calls.markers)
        terms = terms_of(records, source.implicit([source.additive], 0), self._permanent)
        y = records.per_record(values, values.mean())
        dual = dual_of(records, terms, shares, y, near, REGRESSION_TOLERANCE)
        level_dual = shares[0] * (terms[0].sums @ dual)[: records.genotyped]
        return terms[0].structure.predictor(level_dual).effects

    def _effects(self, records: Records, names: list[str]) -> int | None:
        """The size of the space of markers, if the kernels have one."""
        source = self.source
        if isinstance(source, GivenKernels) or not names or any(KERNELS[n].rate for n in names):
            return None
        each = source.calls.markers + records.levels - records.genotyped
        levels = sum(int(codes.max()) + 1 for codes in records.factors.values())
        return len(names) * each + levels + (records.levels if self._permanent else 0)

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


def linear_models(training: TrainingSet, options: BackgroundOptions) -> list[LinearModel]:
    """The additive model, and the whole one if that is another, to be solved many times over."""
    problem, given = Problem(training, options), options.variances
    alone, wanted = problem.kernel_names()
    models = [problem.linear(alone, (given.additive or given.whole) if given else None, 0.0)]
    if wanted != alone:
        models.append(problem.linear(wanted, given.whole if given else None, options.prior))
    return models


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
        require_estimable(records, {*KERNELS, *kernels, UNGENOTYPED})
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
