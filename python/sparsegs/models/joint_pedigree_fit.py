"""The fit of a joint model with a pedigree.

As with one trait, the additive model is solved on all records, and further kernels and the sparse
parts add their gain on working records of the genotyped individuals.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.calls import Calls
from ..data.training import Observations, TrainingSet
from ..mixed.background import ADDITIVE
from ..mixed.joint.background import JointBackground
from ..mixed.joint.heritability import line_mean_heritabilities
from ..mixed.joint.pedigree import JointPedigreeFit
from ..mixed.joint.problem import JointProblem
from ..mixed.joint.reduction import reductions
from ..mixed.joint.relatives import JointRelatives
from ..mixed.joint.reliability import CanonicalReliability
from ..mixed.joint.solution import JointSolution
from ..mixed.joint.variances import GivenJointVariances
from ..mixed.kernels import MarkerKernels
from ..mixed.options import BackgroundOptions
from ..mixed.predictors import Component, MarkerPredictor
from ..mixed.relatives.fitting import outgrows_exact
from ..mixed.relatives.relatives import settled_polygenic
from ..mixed.relatives.structures import Recorded
from ..mixed.reuse import reusing_kernels
from ..mixed.terms import PERMANENT
from ..runtime.progress import counted
from ..sparse.gains import LEAST_INDIVIDUALS, Gain, fit_gain
from .joint_fit import joint_fields, joint_settings
from .joint_pedigree_model import JointPedigreeModel
from .model import described
from .pedigree_fit import NO_MARKERS, require_markers_for_kernels
from .pedigree_markers import overlap, trust_in
from .population import Population


@dataclass(frozen=True)
class _Markers:
    """What predicts from genotypes, in standard units.

    Attributes:
        additive, effects: The additive model's effects (p, T), and those with the gains'.
        linear, further: The genotyped individuals' sums (g, T) of the latter, and what the gains
            add besides.
        formula, reference: What gives new candidates' reliabilities, and its reference calls.
    """

    source: MarkerKernels
    additive: np.ndarray
    effects: np.ndarray
    gains: list[Gain]
    linear: np.ndarray
    further: np.ndarray
    formula: CanonicalReliability
    reference: Calls


@dataclass(frozen=True)
class _Found:
    """Everybody's values (N, T) and their parts, and the solution that gives the other effects."""

    values: np.ndarray
    polygenic: np.ndarray
    private: np.ndarray
    explained: np.ndarray
    environment: JointSolution
    markers: _Markers | None = None


def fit_joint_with_pedigree(options: Any, X: Any, observations: Observations) -> JointPedigreeModel:
    """Fits the model of these `options`, which has a background. X is all genotypes, or None."""
    require_markers_for_kernels(options, X)
    population = Population.of(options, X, observations)
    training, kinship = population.training(options, observations), population.kinship
    places, typed = training.identity.rows, population.genotyped
    settings, given = joint_settings(options)
    iterative = outgrows_exact(kinship, places, settings.form)
    problem = JointProblem(training, settings, given, [ADDITIVE], iterative)
    solver, units = problem.solver, problem.units
    recorded = Recorded(kinship, places, settings.threads)
    structures: dict[str, Any] = {ADDITIVE: recorded.held() if solver.direct else recorded}
    whole, additive = problem.solve_additive(structures, {})
    whole, variances = problem.shrunk(structures, {}, additive) or (whole, additive.variances)
    fit = JointPedigreeFit(kinship, places, whole, solver)
    if typed is None:
        with solver.blas_threads(whole.records):
            values = fit.values().total
            none = np.zeros(values.shape)
            found = _Found(values, none, none, fit.reliabilities(None)[0], whole)
    else:
        found = _with_markers(options, settings, population, fit)

    state, nothing = described(training, None, False), np.empty((0, len(units)))
    background = JointBackground(
        NO_MARKERS, units, None, None, 1.0, None, nothing, np.empty(0, object), nothing
    )
    state |= {"effects": nothing, "background": background}
    if typed is not None and (markers := found.markers) is not None:
        assert typed.identity.reading is not None
        effects, encodings = markers.additive * units, [markers.source.codes[0].encoding]
        parts = {ADDITIVE: Component(0, effects)}
        state = described(typed, typed.X, True) | state
        state |= {
            "linkage": population.linkage,
            "effects": markers.effects * units,
            "gains": [replace(gain, loadings=gain.loadings * units) for gain in markers.gains],
            "background": replace(
                background,
                predictor=MarkerPredictor(typed.identity.reading, encodings, parts, None, effects),
                reliability=markers.formula,
                reference=markers.reference,
            ),
        }
    both = GivenJointVariances(variances, additive.variances)
    means = line_mean_heritabilities(whole, units)
    state |= joint_fields(training, problem.effects(whole, found.environment, both, means, True))
    state |= population.described(options, training)
    relatives = _relatives(population, fit, found, units)
    return JointPedigreeModel(**state, curved=False, relatives=relatives)


def _with_markers(
    options: Any, settings: BackgroundOptions, population: Population, fit: JointPedigreeFit
) -> _Found:
    genotyped, source = population.genotyped, population.kernels
    assert genotyped is not None
    assert source is not None
    assert fit.kinship.genomic is not None
    solver, places, threads = fit.solver, fit.kinship.genomic.places, settings.threads
    with solver.blas_threads(fit.solution.records):
        found = (
            source.held([ADDITIVE]) if solver.direct else source.implicit([ADDITIVE], solver.seed)
        )
        values, (explained, formula) = fit.values(), fit.reliabilities(found[ADDITIVE])
    del found  # frees its memory
    assert formula is not None
    codes, gains = source.codes[0], _gains(options, settings, genotyped, fit)
    plain = effects = additive = values.effects * codes.encoding.multipliers[:, None]
    total, private, environment = values.total, values.private, fit.solution
    further = np.zeros(values.gradient.shape)
    if gains:
        gained = np.sum([gain.effects for gain in gains], axis=0)
        pairs = zip(gained.T, plain.T, strict=True)
        additive = plain * [
            1 - overlap(genotyped, codes.encoding, *pair, threads) for pair in pairs
        ]
        effects = additive + gained
        further += sum(gain.values(genotyped.identity.genotypes, threads) for gain in gains)
        further -= codes.times(gained)
        total, private, environment = fit.given_genotyped(
            total[places] + codes.times(effects - plain), further
        )
    reference = source.reference(formula.reference)
    markers = _Markers(
        source, additive, effects, gains, codes.times(effects), further, formula, reference
    )
    return _Found(total, values.polygenic, private, explained, environment, markers)


def _relatives(
    population: Population, fit: JointPedigreeFit, found: _Found, units: np.ndarray
) -> JointRelatives:
    kinship, lineage, covariance = fit.kinship, population.lineage, fit.solution.covariances[0]
    permanent = np.zeros(found.values.shape)
    for term, effects in zip(found.environment.terms, found.environment.effects, strict=True):
        if term.name == PERMANENT:
            permanent[fit.places] = effects
    polygenic, unsure = found.polygenic, 0.0
    offsets, typical = np.zeros((2, len(units)))
    further = np.zeros(found.values.shape)
    if kinship.genomic is not None and found.markers is not None:
        places = kinship.genomic.places
        further[places] = found.markers.further
        beyond = found.values[places] - found.markers.linear
        polygenic, offsets, typical = settled_polygenic(polygenic, places, beyond)
        unsure = 1 - found.explained[places].mean(axis=0).trace() / (covariance.trace() or 1)
    same = lineage.same
    return JointRelatives(
        fitted=replace(lineage.pedigree, notes=()),
        values=found.values[same] * units,
        permanent=permanent[same] * units,
        polygenic=polygenic[same] * units,
        private=found.private[same] * units,
        non_additive=further[same] * units,
        typed=kinship.genotyped[same],
        offsets=offsets * units,
        typical=typical * units,
        unsure=float(unsure),
        units=units,
        covariance=covariance,
        explained=found.explained[same],
    )


def _gains(
    options: Any, settings: BackgroundOptions, genotyped: TrainingSet, fit: JointPedigreeFit
) -> list[Gain]:
    """What further kernels and the sparse parts add to the additive model."""
    blender = None
    if hasattr(options, "blending"):
        settings, blender = options.blended(settings), options.blending()
    elif np.ravel(settings.kernels).tolist() == [ADDITIVE]:
        return []
    gains = []
    with reusing_kernels():
        for reduction in counted(reductions(fit.solution), "sparse parts"):
            if len((working := fit.on_genotyped(reduction)).levels) >= LEAST_INDIVIDUALS:
                gain, found = fit_gain(genotyped, working, settings, blender, over_additive=True)
                trust = trust_in(found, working.variance)
                gains.append(replace(gain, loadings=trust * gain.loadings))
    return gains
