"""A joint model's records in standard units, and their fit under any genetic structures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...data.design import Design, FixedEffects
from ...data.joint_records import JointRecords, rows_by_trait
from ...data.training import TrainingSet
from ..kernels import KERNELS
from ..options import BackgroundOptions
from ..problem import UNGENOTYPED, same_partition
from ..structures import Structure
from ..terms import PERMANENT, require_estimable
from ..ungenotyped import REPLICATED_FROM, expected_values
from .priors import additive_prior, shrinking_prior
from .replication import LEAST_REPEATS
from .solution import JointSolution, JointSolver, is_direct, solve, standardized
from .start import covariances_after
from .terms import joint_terms
from .variances import GivenJointVariances, JointVariances

# Without so many records of genotyped individuals in each trait, all records give the variances.
_LEAST_CORE, _LEAST_CORE_SHARE = 100, 0.05


@dataclass(frozen=True)
class Findings:
    """What a fit passes on to later fits of the same records, once its equations are freed.

    Attributes:
        offsets: What is taken off each record (n,) for the genotyped mates of an individual without
            genotypes; None if all records gave the variances.
    """

    variances: JointVariances
    offsets: np.ndarray | None


@dataclass(frozen=True)
class JointEffects:
    """What a joint fit has found besides the individuals' values, in the user's units.

    Attributes:
        form: "exact" or "large".
        intercepts: The mean (T,) of each trait's fixed part.
        variances: The covariances with all the kernels, and with the additive one alone.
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
    the others' records are taken less what their genotyped mates suggest. With `iterative`, the
    `solver` is the iterative one whatever the size of the records.
    """

    def __init__(
        self,
        training: TrainingSet,
        options: BackgroundOptions,
        given: GivenJointVariances | None,
        kernels: Sequence[str],
        iterative: bool = False,
    ) -> None:
        assert isinstance(training.records, JointRecords)
        self.records, self._scales, varied = standardized(training.records)
        self.units = self._scales * varied
        self._given, self._design, records = given, training.design, self.records
        self._incidental = _incidental(records)
        core = np.flatnonzero(~self._incidental)
        self._core = records.take(core) if len(core) < len(records) else records
        enough = self._core.freedoms >= np.maximum(_LEAST_CORE, _LEAST_CORE_SHARE * records.sizes)
        if not enough.all():
            self._core, self._incidental = records, np.zeros(len(records), bool)
        if given is None:
            require_estimable(records, {*KERNELS, *kernels, UNGENOTYPED})
        self._permanent = PERMANENT in given.whole.names if given else _repeats(self._core)
        direct = is_direct(records, options.form) and not iterative
        prior = additive_prior(records)
        self.solver = JointSolver(direct, options.threads, options.seed, prior=prior)

    def solve_additive(
        self, structures: dict[str, Structure], sizes: dict[str, float]
    ) -> tuple[JointSolution, Findings]:
        """Fits the model with the additive structure alone or, if that does not vary, with none."""
        given = self._given.additive if self._given else None
        return self._solve(structures, sizes, given, self.solver, None)

    def solve_whole(
        self,
        structures: dict[str, Structure],
        sizes: dict[str, float],
        solver: JointSolver,
        additive: Findings,
    ) -> tuple[JointSolution, JointVariances]:
        """Fits the model that predicts. REML starts from the `additive` model's variances."""
        given = self._given.whole if self._given else None
        solution, found = self._solve(structures, sizes, given, solver, additive)
        return solution, found.variances

    def shrunk(
        self, structures: dict[str, Structure], sizes: dict[str, float], additive: Findings
    ) -> tuple[JointSolution, JointVariances] | None:
        """The `additive` model with smaller genetic correlations, where `shrinking_prior` asks.

        Given variances show whether the fit that they come from was shrunk.
        """
        solver, given = self.solver, self._given
        if given is not None:
            same = np.array_equal(given.whole.values, given.additive.values)
            if same or given.whole.names != additive.variances.names:
                return None
        elif structures and (prior := shrinking_prior(solver.prior, additive.variances)):
            solver = replace(solver, prior=prior)
        else:
            return None
        return self.solve_whole(structures, sizes, solver, additive)

    def effects(
        self,
        whole: JointSolution,
        environment: JointSolution,
        variances: GivenJointVariances,
        line_means: np.ndarray | None,
        heritable: bool,
    ) -> JointEffects:
        """The results. The `environment` gives the fixed effects, and the `whole` their errors."""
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

    def _solve(
        self,
        structures: dict[str, Structure],
        sizes: dict[str, float],
        given: JointVariances | None,
        solver: JointSolver,
        additive: Findings | None,
    ) -> tuple[JointSolution, Findings]:
        core, records = self._core, self.records
        terms = joint_terms(core, structures, self._permanent)
        scales = self.units, sizes, core.typical_weight
        covariances = given.in_order(records.names, terms, *scales) if given else None
        start = None
        if additive and not given:
            start = covariances_after(additive.variances.standard(records.names, *scales), terms)
        solution = solve(core, terms, solver, covariances, start)
        variances = JointVariances.of(solution, self.units, sizes)
        if core is records:
            return solution, Findings(variances, None)
        if additive is None or (offsets := additive.offsets) is None:
            offsets = self._expected_values(solution.genetic_values[: records.genotyped])
        *others, residual = solution.covariances
        covariances = [*others, residual * core.typical_weight / records.typical_weight]
        del solution  # frees its memory
        records = records.with_values(records.y - offsets)
        terms = joint_terms(records, structures, self._permanent)
        return solve(records, terms, solver, covariances), Findings(variances, offsets)

    def _expected_values(self, genetic: np.ndarray) -> np.ndarray:
        """What the `genetic` values (genotyped, T) of mates suggest for the incidental records."""
        records, values = self.records, np.zeros(len(self.records))
        for rows in rows_by_trait(records.traits, len(records)):
            typed = np.unique(records.individuals[rows])
            known = genetic[typed[typed < records.genotyped], records.traits[rows[0]]]
            values[rows] = expected_values(records.take(rows), known)
        return values * self._incidental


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
    shown = not records.are_environments and any(
        same_partition(levels, records.individuals) for levels in records.factors.values()
    )
    return rows - records.levels >= LEAST_REPEATS and not shown


def _fixed_effects(
    design: Design,
    records: JointRecords,
    coefficients: np.ndarray,
    whole: JointSolution,
    units: np.ndarray,
) -> list[FixedEffects]:
    """Each trait's fixed effects. In the joint `design`, an intercept precedes each trait's."""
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
