"""The fit of a joint background: the additive model, then all kernels, then sparse parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from ...data.design import Design, FixedEffects
from ...data.joint_records import JointRecords, rows_by_trait
from ...data.training import TrainingSet
from ...runtime.progress import stage
from ..conjugate_gradients import project
from ..effects import predictor_of
from ..fitting import BackgroundOptions, same_partition
from ..given import GivenKernels, MatrixPredictor
from ..kernels import KERNELS, MarkerKernels, resolve
from ..predictors import MarkerPredictor
from ..reuse import marker_kernels
from ..structures import Identity, Structure
from ..terms import PERMANENT, require_estimable
from ..ungenotyped import REPLICATED_FROM, expected_values
from .background import JointBackground
from .heritability import line_mean_heritabilities
from .parameters import Prior, are_many
from .replication import LEAST_REPEATS
from .solution import JointSolution, JointSolver, is_direct, solve, standardized
from .terms import JointTerm, joint_terms
from .variances import GivenJointVariances, JointVariances

# From a simplicity of 0.5 to 2, sparse testing gains 0.004 to 0.007 in maize and 0.002 in wheat.
_SIMPLICITY = 3.0
# Many environments are each too small for plain REML, which would leave some without a residual.
_MANY_TRAITS_PRIOR = Prior(_SIMPLICITY, environment=0.5)
_LEAST_CORRELATION = 0.1  # the root mean square that is expected of genetic ones, at least
# Without so many records of genotyped individuals in each trait, all records give the variances.
_LEAST_CORE, _LEAST_CORE_SHARE = 100, 0.05
_CHANCE, _WEAK_CORRELATION = 0.05, 0.2
_REGRESSION_TOLERANCE = 3e-3
_UNGENOTYPED = "ungenotyped"

FurtherFit: TypeAlias = Callable[[JointSolution, np.ndarray], np.ndarray]
"""Given the background and the traits' units: the further values (genotyped, T), in those."""


@dataclass(frozen=True)
class JointEffects:
    """What a joint fit has found besides the individuals' values, in the user's units.

    Attributes:
        form: "exact" or "large".
        intercepts: The mean (T,) of each trait's fixed part.
        variances: Of the model with all its kernels, and with the additive one alone.
        heritable: Whether the first of the additive model's terms is the additive one.
        line_means: See `line_mean_heritabilities`; None unless the traits are environments.
    """

    form: str
    intercepts: np.ndarray
    fixed: list[FixedEffects]
    variances: GivenJointVariances
    heritable: bool
    line_means: np.ndarray | None


class JointProblem:
    """Records in standard `units`, and the fits of any genetic structures to them.

    As with one trait, the variances come from the individuals with genotypes or many records, and
    the others' records are taken less what their genotyped mates suggest.
    """

    def __init__(
        self,
        training: TrainingSet,
        options: BackgroundOptions,
        given: GivenJointVariances | None,
        kernels: Sequence[str],
    ) -> None:
        assert isinstance(training.records, JointRecords)
        self.records, self._scales, varied = standardized(training.records)
        self.units = self._scales * varied
        self.given, self._design, records = given, training.design, self.records
        self._incidental = _incidental(records)
        core = np.flatnonzero(~self._incidental)
        self._core = records.take(core) if len(core) < len(records) else records
        enough = self._core.freedoms >= np.maximum(_LEAST_CORE, _LEAST_CORE_SHARE * records.sizes)
        if not enough.all():
            self._core, self._incidental = records, np.zeros(len(records), bool)
        self.offsets: np.ndarray | None = None
        if given is None:
            require_estimable(records, {*KERNELS, *kernels, _UNGENOTYPED})
        self._permanent = PERMANENT in given.whole.names if given else _repeats(self._core)
        prior = _MANY_TRAITS_PRIOR if are_many(records) else Prior()
        direct = is_direct(records, options.form)
        self.solver = JointSolver(direct, options.threads, options.seed, prior=prior)

    def solve(
        self,
        structures: dict[str, Structure],
        sizes: dict[str, float],
        given: JointVariances | None,
        solver: JointSolver,
        additive: JointVariances | None = None,
    ) -> tuple[JointSolution, JointVariances]:
        """The model with these genetic terms. REML starts from the `additive` model's variances."""
        core, records = self._core, self.records
        terms = joint_terms(core, structures, self._permanent)
        scales = self.units, sizes, core.typical_weight
        covariances = given.in_order(records.names, terms, *scales) if given else None
        start = None
        if additive and not given:
            start = _start_after(additive.standard(records.names, *scales), terms)
        solution = solve(core, terms, solver, covariances, start)
        variances = JointVariances.of(solution, self.units, sizes)
        if core is records:
            return solution, variances
        if self.offsets is None:
            self.offsets = self._expected_values(solution.genetic_values[: records.genotyped])
        *others, residual = solution.covariances
        covariances = [*others, residual * core.typical_weight / records.typical_weight]
        del solution  # frees its memory
        records = records.with_values(records.y - self.offsets)
        terms = joint_terms(records, structures, self._permanent)
        return solve(records, terms, solver, covariances), variances

    def shrunk(
        self, structures: dict[str, Structure], sizes: dict[str, float], additive: JointVariances
    ) -> tuple[JointSolution, JointVariances] | None:
        """The `additive` model again, if its genetic correlations are weak or may be chance.

        They are then drawn toward 0, so that unrelated traits do not pass each other noise.
        """
        if self.given is not None:
            whole = self.given.whole
            if whole.names != additive.names or np.array_equal(
                whole.values, self.given.additive.values
            ):
                return None
            return self.solve(structures, sizes, whole, self.solver)
        values, errors = _genetic_correlations(additive)
        if not (structures and len(values)):
            return None
        from scipy.special import chdtrc  # slow to import

        strength = _SIMPLICITY + _independence(additive)
        by_chance = chdtrc(len(values), np.sum((values / errors) ** 2)) > _CHANCE
        if not by_chance and strength < 0.5 / _WEAK_CORRELATION**2:
            return None
        prior = replace(self.solver.prior, independence=strength)
        return self.solve(structures, sizes, None, replace(self.solver, prior=prior), additive)

    def effects(
        self,
        whole: JointSolution,
        environment: JointSolution,
        variances: GivenJointVariances,
        line_means: np.ndarray | None,
        heritable: bool,
    ) -> JointEffects:
        """The `environment` gives the fixed effects, and the `whole` model their errors."""
        records, coefficients = self.records, environment.coefficients
        with self.solver.blas_threads(records):
            found = _fixed_effects(self._design, records, coefficients, whole, self._scales)
        intercepts = records.trait_means(records.fixed @ coefficients) * self._scales
        return JointEffects(
            "exact" if self.solver.direct else "large",
            intercepts,
            found,
            variances,
            heritable,
            line_means,
        )

    def _expected_values(self, genetic: np.ndarray) -> np.ndarray:
        records, values = self.records, np.zeros(len(self.records))
        for rows in rows_by_trait(records.traits, len(records)):
            typed = np.unique(records.individuals[rows])
            known = genetic[typed[typed < records.genotyped], records.traits[rows[0]]]
            values[rows] = expected_values(records.take(rows), known)
        return values * self._incidental


def fit_joint_background(
    training: TrainingSet,
    options: BackgroundOptions,
    given: GivenJointVariances | None,
    fit_further: FurtherFit | None = None,
) -> tuple[JointBackground, JointEffects]:
    """Fits ``y = X b + sum_k u_k + random effects + sparse parts + e`` to all the traits."""
    identity, source = training.identity, _source(training, options)
    if isinstance(source, GivenKernels):
        options = replace(options, form=options.form.replace("auto", "exact"))
    problem = JointProblem(training, options, given, source.names)
    records, units, solver, sizes = problem.records, problem.units, problem.solver, source.sizes
    structures = partial(_structures, source, solver)
    wanted = [name for name in source.names if name in sizes]
    alone = [name for name in sizes if name == source.additive]

    additive_structures, typed = structures(alone), records.genotyped
    whole, additive = problem.solve(
        additive_structures, sizes, given.additive if given else None, solver
    )
    variances, line_means = additive, line_mean_heritabilities(whole, units)
    reliability, lacking = None, whole.genetic_values[typed:] * units
    if alone and whole.covariances[0].any():
        with solver.blas_threads(records):
            reliability = whole.system.reliability(whole.covariances)
    if wanted != alone:
        del whole  # frees its memory first
        if options.prior:
            prior = Prior(_SIMPLICITY, options.prior, _independence(additive) if alone else 0)
            solver = replace(solver, gain=options.gain, prior=prior)
        with stage("all kernels"):
            arguments = given.whole if given else None, solver, additive
            whole, variances = problem.solve(structures(wanted), sizes, *arguments)
    else:
        whole, variances = problem.shrunk(additive_structures, sizes, additive) or (whole, additive)

    environment = whole
    if fit_further and (further := fit_further(whole, units)).any():
        environment = solve_environment(whole, whole.genetic_values[:typed] + further, solver)
    own = _own_values(whole, environment) * units
    if problem.offsets is not None:
        offsets = records.by_cell(problem.offsets) / records.by_cell(np.ones(len(records))).clip(1)
        own, lacking = own + offsets * units, lacking + offsets[typed:] * units
    with solver.blas_threads(records):
        predictor = _predictor(training, source, whole, units, additive_structures)
    reference = None
    if reliability is not None and isinstance(source, MarkerKernels):
        reference = source.reference(reliability.reference)
    names, first = training.observations.names, np.unique(records.individuals, return_index=True)[1]
    background = JointBackground(
        predictor,
        units,
        reliability,
        reference,
        sizes.get(source.additive, 1.0),
        identity.roster,
        own,
        np.empty(0, object) if names is None else names[first[typed:]],
        lacking,
    )
    both = GivenJointVariances(variances, additive)
    return background, problem.effects(whole, environment, both, line_means, bool(alone))


def solve_environment(
    whole: JointSolution, genetic: np.ndarray, solver: JointSolver
) -> JointSolution:
    """The fixed and independent effects, given the `genetic` values (genotyped, T)."""
    records, related = whole.records, sum(term.related for term in whole.terms)
    lacking = Identity(1.0 * (np.arange(records.levels) >= records.genotyped))
    terms = [replace(whole.terms[0], name=_UNGENOTYPED, structure=lacking), *whole.terms[related:]]
    covariances = [np.sum(whole.covariances[:related], axis=0), *whole.covariances[related:]]
    values = np.pad(genetic, [(0, records.levels - len(genetic)), (0, 0)])
    records = records.with_values(records.y - values[records.individuals, records.traits])
    return solve(records, terms, replace(solver, direct=False), covariances)


def _source(training: TrainingSet, options: BackgroundOptions) -> MarkerKernels | GivenKernels:
    if (calls := training.identity.calls) is not None:
        return marker_kernels(calls, resolve(options.kernels), options.threads)
    if options.form == "large":
        raise ValueError("the large form needs genotypes, not relationship matrices")
    return GivenKernels(training.X, training.identity.rows)


def _structures(
    source: MarkerKernels | GivenKernels, solver: JointSolver, names: list[str]
) -> dict[str, Structure]:
    if isinstance(source, GivenKernels):
        return source.structures(names)
    return dict(source.held(names)) if solver.direct else source.implicit(names, solver.seed)


def _incidental(records: JointRecords) -> np.ndarray:
    """Marks (n,) the records of individuals that have no genotypes, and few rows."""
    rows = np.arange(len(records)) if records.occasions is None else records.occasions
    counts = np.bincount(records.individuals[np.unique(rows, return_index=True)[1]])
    return (counts < REPLICATED_FROM)[records.individuals] & (
        records.individuals >= records.genotyped
    )


def _repeats(records: JointRecords) -> bool:
    """Whether enough individuals have several rows to show a permanent effect."""
    rows = len(records) if records.occasions is None else records.occasions.max() + 1
    shown = records.occasions is not None and any(
        same_partition(levels, records.individuals) for levels in records.factors.values()
    )
    return rows - records.levels >= LEAST_REPEATS and not shown


def _genetic_correlations(additive: JointVariances) -> tuple[np.ndarray, np.ndarray]:
    """The traits' correlations that have standard errors, and the errors; none in a trial."""
    pairs = np.triu_indices(len(additive.traits), 1)
    values, errors = additive.shares[0][pairs], additive.share_errors[0][pairs]
    known = (errors > 0) & additive.correlated[-1]
    return values[known], errors[known]


def _independence(additive: JointVariances) -> float:
    """The prior's further strength, where traits' genetic correlations may be mostly noise.

    The prior's variance is then the part of their mean square that their errors leave.
    """
    values, errors = _genetic_correlations(additive)
    if not len(values):
        return 0.0
    squares = np.average(values**2 - errors**2, weights=errors**-2)
    return float(max(0.5 / max(squares, _LEAST_CORRELATION**2) - _SIMPLICITY, 0))


def _start_after(additive: dict[str, np.ndarray], terms: Sequence[JointTerm]) -> list[np.ndarray]:
    """A start for several kernels, which take some of what the additive one left to the rest."""
    total, kernels = sum(additive.values()), sum(term.related for term in terms)
    others = {term.name: additive[term.name] for term in terms if not term.related}
    shares = {name: 0.75 if name in (PERMANENT, terms[-1].name) else 1.0 for name in others}
    genetic = total - sum(shares[name] * matrix for name, matrix in others.items())
    parts = [genetic / kernels if t.related else shares[t.name] * others[t.name] for t in terms]
    return [0.9 * part + 0.1 * np.diag(np.diag(total)) / len(terms) for part in parts]


def _own_values(whole: JointSolution, environment: JointSolution) -> np.ndarray:
    """What each level has (levels, T) besides the predictor's values."""
    records, typed = whole.records, whole.records.genotyped
    own = np.zeros((records.levels, records.count))
    for k, term in enumerate(whole.terms):
        if term.related:
            own[:typed] += np.transpose(
                [*map(term.structure.private_values, whole.level_dual(k)[:typed].T)]
            )
    for term, effects in zip(environment.terms, environment.effects, strict=True):
        if term.name == PERMANENT:
            own += effects
        elif term.related or term.name == _UNGENOTYPED:
            own[typed:] += effects[typed:]
    return own


def _predictor(
    training: TrainingSet,
    source: MarkerKernels | GivenKernels,
    solution: JointSolution,
    units: np.ndarray,
    additive: dict[str, Structure],
) -> MarkerPredictor | MatrixPredictor:
    typed = solution.records.genotyped
    kernels = {
        term.name: (term.structure, solution.level_dual(k)[:typed] * units, values[:typed] * units)
        for k, (term, values) in enumerate(zip(solution.terms, solution.effects, strict=True))
        if term.related
    }
    if isinstance(source, GivenKernels):
        predictor = source.predictor({name: dual for name, (_, dual, _) in kernels.items()})
        zeros = np.zeros((typed, len(units)))
        duals = {name: dual if dual.ndim == 2 else zeros for name, dual in predictor.duals.items()}
        return replace(predictor, duals=duals)
    assert training.identity.reading is not None
    regress = partial(shrunk_effects, source, additive.get(source.additive))
    return predictor_of(training.identity.reading, source, kernels, regress, units.shape)


def shrunk_effects(
    source: MarkerKernels, structure: Structure | None, values: np.ndarray
) -> np.ndarray:
    """Additive GBLUP's effects (p, ...) for `values` (q, ...), at a heritability of a half."""
    codes, columns = source.codes[0], values.reshape(len(values), -1)

    def times(right: np.ndarray) -> np.ndarray:
        if structure is None:
            return right + codes.times(codes.transpose_times(right)) / codes.encoding.mean_square
        return right + sum(factor * multiply(right) for factor, multiply in structure.summands())

    duals = project(times, lambda right: right - right.mean(axis=0), columns, _REGRESSION_TOLERANCE)
    effects = codes.transpose_times(duals) / codes.encoding.mean_square
    return effects.reshape(-1, *values.shape[1:])


def _fixed_effects(
    design: Design,
    records: JointRecords,
    coefficients: np.ndarray,
    whole: JointSolution,
    units: np.ndarray,
) -> list[FixedEffects]:
    """Each trait's, from those of the joint `design`, where an intercept precedes them."""
    each = (len(design.covariates) + 1) // records.count
    if each == 1:
        return [FixedEffects([])] * records.count
    covariance = whole.system.fixed_covariance
    found = design.estimates(coefficients, covariance, 1.0, records.least_squares).covariates
    return [
        FixedEffects(
            [
                replace(c, effects=c.effects * unit, errors=c.errors * unit)
                for c in found[trait * each : (trait + 1) * each - 1]
            ]
        )
        for trait, unit in enumerate(units)
    ]
