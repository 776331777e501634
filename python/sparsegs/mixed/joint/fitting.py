"""The fit of a joint background: the additive model, then all kernels, then sparse parts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from ...data.training import TrainingSet
from ...runtime.progress import stage
from ..effects import predictor_of, shrunk_effects
from ..given import GivenKernels, MatrixPredictor
from ..kernels import MarkerKernels, resolve
from ..options import BackgroundOptions
from ..predictors import MarkerPredictor
from ..problem import UNGENOTYPED
from ..reuse import marker_kernels
from ..structures import Identity, Structure
from ..terms import PERMANENT
from .background import JointBackground
from .heritability import line_mean_heritabilities
from .priors import kernels_prior
from .problem import JointEffects, JointProblem
from .solution import JointSolution, JointSolver, solve
from .variances import GivenJointVariances

FurtherFit: TypeAlias = Callable[[JointSolution, np.ndarray], np.ndarray]
"""Gives further genetic values (genotyped, T), from the background and in the traits' units."""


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
    whole, additive = problem.solve_additive(additive_structures, sizes)
    variances, line_means = additive.variances, line_mean_heritabilities(whole, units)
    reliability, lacking = None, whole.genetic_values[typed:] * units
    if alone and whole.covariances[0].any():
        with solver.blas_threads(records):
            reliability = whole.system.reliability(whole.covariances)
    if wanted != alone:
        del whole  # frees its memory first
        if options.prior:
            prior = kernels_prior(options.prior, additive.variances if alone else None)
            solver = replace(solver, gain=options.gain, prior=prior)
        with stage("all kernels"):
            whole, variances = problem.solve_whole(structures(wanted), sizes, solver, additive)
    elif shrunk := problem.shrunk(additive_structures, sizes, additive):
        whole, variances = shrunk

    environment = whole
    if fit_further and (further := fit_further(whole, units)).any():
        environment = _solve_environment(whole, whole.genetic_values[:typed] + further, solver)
    own = _own_values(whole, environment) * units
    if additive.offsets is not None:
        offsets = records.by_cell(additive.offsets) / records.by_cell(np.ones(len(records))).clip(1)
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
    both = GivenJointVariances(variances, additive.variances)
    return background, problem.effects(whole, environment, both, line_means, bool(alone))


def _solve_environment(
    whole: JointSolution, genetic: np.ndarray, solver: JointSolver
) -> JointSolution:
    """The fixed and independent effects, given the `genetic` values (genotyped, T)."""
    records, related = whole.records, sum(term.related for term in whole.terms)
    lacking = Identity((np.arange(records.levels) >= records.genotyped).astype(float))
    terms = [replace(whole.terms[0], name=UNGENOTYPED, structure=lacking), *whole.terms[related:]]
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
        elif term.related or term.name == UNGENOTYPED:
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
