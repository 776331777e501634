"""What the mixture and the network add to a joint model.

The solved model is reduced to working records of single traits. On each, the blend is fitted as for
any trait, and only its gain over that trait's own background is kept.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import Floats
from ..data.design import Design
from ..data.genotypes import core_inputs
from ..data.records import Records
from ..data.training import TrainingSet
from ..mixed.effects import predictor_of, shrunk_effects
from ..mixed.fitting import solve_beside
from ..mixed.joint.reduction import Reduction
from ..mixed.kernels import resolve
from ..mixed.options import BackgroundOptions
from ..mixed.predictors import MarkerPredictor
from ..mixed.reuse import marker_kernels
from ..mixed.solution import Solution, SolverOptions, choose_space, solve, solve_again
from ..mixed.structures import Structure
from ..mixed.terms import terms_of
from ..mixed.variances import Variances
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
    sparse: SparseParts | None
    mean: float = 0.0

    @property
    def effects(self) -> Floats:
        """The average allele effects (p, T)."""
        sparse = self.sparse.effects if self.sparse else 0
        return np.outer(self.background.marker_effects + sparse, self.loadings)

    def values(self, X: Any, threads: int) -> Floats:
        """The genetic values (rows, T) of aligned and imputed genotypes."""
        parts = self.background.components(self.background.reading.calls(X), threads).values()
        sparse = self.sparse.values(core_inputs(X, threads), threads) if self.sparse else []
        return np.outer(sum([*parts, *sparse]) - self.mean, self.loadings)


def fit_gain(
    training: TrainingSet,
    reduction: Reduction,
    options: BackgroundOptions,
    blender: Callable[[TrainingSet, Solution], Blender] | None,
    over_additive: bool = False,
) -> tuple[Gain, Variances]:
    """The gain on the working records of some of the `training` set's genotyped levels.

    It is over the background with all kernels or, `over_additive`, with the additive one alone.
    The variances are that model's.
    """
    working = _working_set(training, reduction)
    records, identity = working.records, working.identity
    assert identity.calls is not None
    assert identity.reading is not None
    source = marker_kernels(identity.calls, resolve(options.kernels), options.threads)
    space = choose_space(records, options.form, None)
    solver = SolverOptions(space, options.threads, options.gain, options.prior, seed=options.seed)

    def solved(wanted: list[str]) -> Solution:
        names = [name for name in wanted if name in source.sizes]
        found = source.implicit(names, options.seed) if space == "iterative" else source.held(names)
        return solve(records, terms_of(records, dict(found), permanent=False), solver)

    plain = blended = solved(source.names)
    sparse, mean = None, 0.0
    with solver.blas_threads(records):
        if blender is not None:
            blend = blender(working, plain).fit(1 - plain.estimate.shares[-1])
            blended = solve_beside(plain, blend.further, solve_again)
            sparse, mean = blend.parts, blend.further.values.mean()
        kernels: dict[str, tuple[Structure, np.ndarray, np.ndarray]] = {}
        base = solved([source.additive]) if over_additive else plain
        for sign, solution in (1, blended), (-1, base):
            for term in solution.terms[:-1]:
                structure, dual, values = kernels.get(term.name, (term.structure, 0.0, 0.0))
                change = sign * solution.genetic_values(term.name)
                kernels[term.name] = (
                    structure,
                    dual + sign * solution.level_dual(term),
                    values + change,
                )
                mean += change.mean()
        regress = partial(shrunk_effects, source, None)
        difference = predictor_of(identity.reading, source, kernels, regress)
    return Gain(reduction.loadings, difference, sparse, float(mean)), Variances.of(
        base, source.sizes
    )


def _working_set(training: TrainingSet, reduction: Reduction) -> TrainingSet:
    """The same individuals, with one record each."""
    count = len(reduction.levels)
    rows = np.unique(training.records.individuals, return_index=True)[1][reduction.levels]
    groups = None
    if reduction.groups is not None:
        groups = pd.DataFrame({"group": reduction.groups[reduction.levels]}, dtype="category")
    design, identity = Design.of(count, groups), training.identity.take(rows, None)
    records = Records(reduction.y, reduction.weights, identity.levels, count, design.matrix)
    return replace(training, identity=identity, design=design, records=records)
