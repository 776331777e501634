"""A solved joint model with a pedigree: everybody's values, and how much of them is known.

The reliabilities come from canonical traits, which are nearly independent both in their genetics
and in their records. Each is a model of one trait, with one record for each recorded individual.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ...data.arrays import Indices
from ...data.design import Design
from ...data.least_squares import incidence
from ...data.records import Records
from ...runtime.progress import counted
from ...runtime.resources import require_memory
from ..algebra import ranges
from ..background import ADDITIVE
from ..relatives.fitting import PedigreeFit, Values
from ..relatives.kinship import Kinship
from ..relatives.reliabilities import (
    MOST_EXACT_VALUES,
    all_reliabilities,
    root_panels,
    scale_to_pedigree,
)
from ..relatives.structures import Private
from ..reliability import Reliability
from ..solution import Solution, SolverOptions, solve
from ..structures import Structure
from ..terms import terms_of
from . import solution as joint
from .noise import CellNoise
from .reduction import Reduction
from .reliability import CanonicalReliability, ExactReliability, without_own
from .solution import JointSolution, JointSolver

_SEPARATE_TRAITS = 6  # canonical ones; the others share one model
_LEAST_WEIGHT = 0.01  # of the mean; stands in for none
_LEAST_RATIO = 1e-6


@dataclass(frozen=True, eq=False)
class JointPedigreeFit:
    """The records' genetic levels are at `places` in the `kinship`. All is in standard units."""

    kinship: Kinship
    places: Indices
    solution: JointSolution
    solver: JointSolver

    def values(self) -> Values:
        """Everybody's breeding values and their parts, with a column for each trait."""
        each = [Values.of(self.kinship, self.places, d) for d in self.solution.level_dual(0).T]
        return Values(**{n: np.column_stack([vars(v)[n] for v in each]) for n in vars(each[0])})

    def on_genotyped(self, reduction: Reduction) -> Reduction:
        """The working records of the genotyped individuals, from those of the recorded ones."""
        y, weights = np.zeros((2, len(self.places)))
        y[reduction.levels], weights[reduction.levels] = reduction.y, reduction.weights
        found = self._one_trait(y, weights, reduction.variance).working_records()
        records = np.arange(len(found.y)), found.y, found.weights
        return Reduction(*records, reduction.loadings, reduction.variance).informative()

    def given_genotyped(
        self, values: np.ndarray, further: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, JointSolution]:
        """What follows from the genotyped individuals' `values` (g, T). See `PedigreeFit`."""
        kinship, whole, records = self.kinship, self.solution, self.solution.records
        assert kinship.genomic is not None
        expected = kinship.expected(values)
        known = (expected + kinship.placed(kinship.genomic.places, further))[self.places]
        records = records.with_values(records.y - known[records.individuals, records.traits])
        structure = Private(kinship, self.places, self.solver.threads)
        terms = [replace(whole.terms[0], structure=structure), *whole.terms[1:]]
        rest = joint.solve(records, terms, replace(self.solver, direct=False), whole.covariances)
        private = kinship.private_times(kinship.placed(self.places, rest.level_dual(0)))
        return expected + private, private, rest

    def reliabilities(
        self, markers: Structure | None
    ) -> tuple[np.ndarray, CanonicalReliability | None]:
        """The known part (N, T, T) of everybody's genetic covariance; and new candidates' formula.

        `markers` are the relationships of the genotyped individuals, if there are any.
        """
        solution, records, everybody = self.solution, self.solution.records, len(self.kinship)
        require_memory(
            12 * everybody * records.count**2,
            f"The reliabilities of {everybody:,} individuals in {records.count} traits",
            "Fit fewer traits or environments, or prune the pedigree.",
        )
        exact = self._exactly_explained()
        if exact is not None and markers is None:
            return exact, None
        noise = CellNoise.of(records.by_cell(records.relative_weights), solution.covariances[1:])
        loadings, ratios = noise.canonical(solution.covariances[0])
        groups = np.minimum(np.arange(records.count), _SEPARATE_TRAITS)
        known, formulas = np.empty((everybody, records.count)), []
        for group in counted(range(groups[-1] + 1), "canonical trait"):
            weights = ratios[:, groups == group].mean(axis=1, keepdims=True)
            ratios[:, groups == group] = weights
            values, formula = self._canonical(weights[:, 0], markers)
            known[:, groups == group] = values[:, None]
            formulas += [formula] if formula else []
        formula_of_all = None
        if markers is not None:
            covariance, reference = solution.covariances[0], _reference_of(markers, self.solver)
            formula_of_all = CanonicalReliability(covariance, loadings, groups, reference, formulas)
        if exact is not None:
            return exact, formula_of_all

        # An individual's own records are put back as they are, in place of the canonical ones.
        explained = np.empty((everybody, records.count, records.count), np.float32)
        for rows in ranges(everybody, 256):
            explained[rows] = loadings * known[rows, None] @ loadings.T
        for rows in ranges(len(self.places), 256):
            places, levels = self.places[rows], np.arange(len(self.places))[rows]
            own = self.kinship.diagonal[places, None]
            unknown = np.minimum(without_own(own * (1 - known[places]), ratios[rows]), own)
            before = loadings * unknown[:, None] @ loadings.T
            told = unknown - unknown / (1 + ratios[rows] * unknown)
            change = (
                noise.explained_covariances(levels, before) - loadings * told[:, None] @ loadings.T
            )
            explained[places] += change / own[:, None]
        return explained, formula_of_all

    def _exactly_explained(self) -> np.ndarray | None:
        """The known covariances (N, T, T) by the direct system; None if that takes too long."""
        kinship, count = self.kinship, self.solution.records.count
        columns = count * len(self.solution.records.cells[1]) + kinship.genotyped.sum()
        if not self.solver.direct or len(kinship) * columns > MOST_EXACT_VALUES:
            return None
        found = self.solution.system.reliability(self.solution.covariances)
        assert isinstance(found, ExactReliability)
        slots = found.levels * count + found.traits
        explained = np.zeros((len(kinship), count, count))
        for cells, panel in root_panels(found.matrix, max(kinship.panel_width // count, 1)):
            root = incidence(slots[cells], len(self.places) * count).T @ panel
            image = kinship.times(kinship.placed(self.places, root.reshape(len(self.places), -1)))
            image = found.covariance @ image.reshape(len(kinship), count, -1)
            explained += image @ image.swapaxes(1, 2)
        # The system is a step away from the estimate, so the variances are put on its scale.
        old, new = found.covariance.diagonal(), self.solution.covariances[0].diagonal()
        scales = np.sqrt(np.divide(new, old, out=np.zeros(count), where=old > 0))
        explained *= np.outer(scales, scales) / kinship.exact_diagonal()[:, None, None]
        return explained.astype(np.float32)

    def _canonical(
        self, weights: np.ndarray, markers: Structure | None
    ) -> tuple[np.ndarray, Reliability | None]:
        """Everybody's reliabilities (N,) for records of these `weights`, and new candidates'."""
        fit, genomic = self._one_trait(np.zeros(len(weights)), weights, 1.0), self.kinship.genomic
        if markers is None or genomic is None:
            return all_reliabilities(fit, None), None
        information = fit.working_records().weights
        fixed = Design.of(len(information), None).matrix
        variance = (1 - genomic.polygenic) * genomic.slope
        working = _solved(
            np.zeros_like(information), information, fixed, markers, variance, self.solver
        )
        found = working.system.explained()
        formula, own = Reliability(found.matrix, found.factor, found.rest), found.known
        if own is None:
            own = formula.of_relationships(markers.block(np.arange(markers.size)), markers.diagonal)
        values = all_reliabilities(fit, own.clip(0, 1))
        return values, formula.mapped(
            0, scale_to_pedigree(own, values[genomic.places], information)
        )

    def _one_trait(self, y: np.ndarray, weights: np.ndarray, variance: float) -> PedigreeFit:
        """The fit of one record for each level, in the finest fixed level of its first real one."""
        records, structure = self.solution.records, self.solution.terms[0].structure
        groups = records.first_groups()
        fixed = incidence(groups, groups.max() + 1)
        solution = _solved(y, weights, fixed, structure, variance, self.solver)
        return PedigreeFit(self.kinship, self.places, solution)


def _solved(
    y: np.ndarray,
    weights: np.ndarray,
    fixed: sparse.csr_array,
    structure: Structure,
    variance: float,
    solver: JointSolver,
) -> Solution:
    """The model of one record for each level, with this genetic `variance`."""
    weights = np.maximum(weights, _LEAST_WEIGHT * weights.mean() + _LEAST_RATIO)
    records = Records(y, weights, np.arange(len(y)), len(y), fixed)
    options = SolverOptions(
        "individuals" if solver.direct else "iterative",
        solver.threads,
        variances=np.array([variance, 1 / records.typical_weight]),
        seed=solver.seed,
    )
    return solve(records, terms_of(records, {ADDITIVE: structure}, permanent=False), options)


def _reference_of(markers: Structure, solver: JointSolver) -> np.ndarray:
    return np.arange(markers.size) if solver.direct else markers.sketches()[0][1].landmarks
