"""What the mixture and the network add to a joint model.

The solved model is reduced to working records of single traits. On each, the blend is fitted as for
any trait, and only its gain over that trait's own background is kept.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..data.arrays import Floats
from ..data.design import Design
from ..data.genotypes import core_inputs
from ..data.records import Records
from ..data.training import TrainingSet
from ..mixed.effects import predictor_of
from ..mixed.fitting import BackgroundOptions, solve_beside
from ..mixed.joint.fitting import shrunk_effects
from ..mixed.joint.reduction import Reduction
from ..mixed.kernels import resolve
from ..mixed.predictors import MarkerPredictor
from ..mixed.reuse import marker_kernels
from ..mixed.solution import Solution, SolverOptions, choose_space, solve, solve_again
from ..mixed.terms import terms_of
from .blend import Blender, SparseParts

LEAST_INDIVIDUALS = 30


@dataclass(frozen=True)
class Gain:
    """A blend less its plain background.

    Attributes:
        loadings: What a unit of it adds to each trait (T,).
        background: How the blend's background differs from the plain one.
        mean: Of the gain, among the individuals that it was fitted on.
    """

    loadings: Floats
    background: MarkerPredictor
    sparse: SparseParts
    mean: float = 0.0

    @property
    def effects(self) -> Floats:
        """The average allele effects (p, T)."""
        return np.outer(self.background.marker_effects + self.sparse.effects, self.loadings)

    def values(self, X: Any, threads: int) -> Floats:
        """The genetic values (rows, T) of aligned and imputed genotypes."""
        parts = self.background.components(self.background.reading.calls(X), threads).values()
        total = sum([*parts, *self.sparse.values(core_inputs(X, threads), threads)])
        return np.outer(total - self.mean, self.loadings)


def fit_gain(
    training: TrainingSet,
    reduction: Reduction,
    options: BackgroundOptions,
    blender: Callable[[TrainingSet, Solution], Blender],
) -> Gain:
    """The gain on the working records of some of the `training` set's genotyped levels."""
    working = _working_set(training, reduction)
    records, identity = working.records, working.identity
    assert identity.calls is not None
    assert identity.reading is not None
    source = marker_kernels(identity.calls, resolve(options.kernels), options.threads)
    names = [name for name in source.names if name in source.sizes]
    space = choose_space(records, options.form, None)
    structures = (
        source.implicit(names, options.seed) if space == "iterative" else source.held(names)
    )
    terms = terms_of(records, dict(structures), permanent=False)
    solver = SolverOptions(space, options.threads, options.gain, options.prior, seed=options.seed)
    plain = solve(records, terms, solver)
    with solver.blas_threads(records):
        blend = blender(working, plain).fit(1 - plain.estimate.shares[-1])
        beside = solve_beside(plain, blend.further, solve_again)
        kernels = {
            term.name: (
                term.structure,
                beside.level_dual(term) - plain.level_dual(term),
                beside.genetic_values(term.name) - plain.genetic_values(term.name),
            )
            for term in terms[:-1]
        }
        regress = partial(shrunk_effects, source, None)
        difference = predictor_of(identity.reading, source, kernels, regress)
    mean = np.mean(sum(values for *_, values in kernels.values()) + blend.further.values)
    return Gain(reduction.loadings, difference, blend.parts, float(mean))


def _working_set(training: TrainingSet, reduction: Reduction) -> TrainingSet:
    """The same individuals, with one record each."""
    count = len(reduction.levels)
    rows = np.unique(training.records.individuals, return_index=True)[1][reduction.levels]
    design, identity = Design.of(count, None), training.identity.take(rows, None)
    records = Records(reduction.y, reduction.weights, identity.levels, count, design.matrix)
    return replace(training, identity=identity, design=design, records=records)
