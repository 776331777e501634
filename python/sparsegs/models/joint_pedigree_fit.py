"""The fit of a joint model with a pedigree.

As with one trait, the additive model is solved on all records, and further kernels and the sparse
parts add their gain on working records of the genotyped individuals.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ..data.training import Observations, TrainingSet
from ..mixed.background import ADDITIVE
from ..mixed.fitting import BackgroundOptions
from ..mixed.joint.background import JointBackground
from ..mixed.joint.fitting import JointProblem
from ..mixed.joint.heritability import line_mean_heritabilities
from ..mixed.joint.pedigree import JointPedigreeFit
from ..mixed.joint.reduction import reductions
from ..mixed.joint.relatives import JointRelatives
from ..mixed.joint.variances import GivenJointVariances
from ..mixed.kernels import KERNELS, MarkerKernels
from ..mixed.predictors import Component, MarkerPredictor
from ..mixed.relatives.fitting import EXACT_RELATIVES
from ..mixed.relatives.structures import Recorded
from ..mixed.reuse import reusing_kernels
from ..mixed.terms import PERMANENT
from ..runtime.progress import counted
from ..sparse.gains import LEAST_INDIVIDUALS, Gain, fit_gain
from .joint_fit import joint_fields, joint_settings
from .joint_pedigree_model import JointPedigreeModel
from .model import described
from .pedigree_fit import NO_MARKERS, require_markers_for_kernels
from .population import Population


def fit_joint_with_pedigree(options: Any, X: Any, observations: Observations) -> JointPedigreeModel:
    """`options` are those of a model with a background. X holds all genotypes, or is None."""
    require_markers_for_kernels(options, X)
    population = Population.of(options, X, observations)
    training, kinship = population.training(options, observations), population.kinship
    places, typed = training.identity.rows, population.genotyped
    settings, given = joint_settings(options)
    problem = JointProblem(training, settings, given, [ADDITIVE])
    solver, units = problem.solver, problem.units
    if settings.form == "auto" and max(len(places), kinship.genotyped.sum()) > EXACT_RELATIVES:
        solver = problem.solver = replace(solver, direct=False)
    recorded = Recorded(kinship, places, settings.threads)
    structures: dict[str, Any] = {ADDITIVE: recorded.held() if solver.direct else recorded}
    whole, variances = problem.solve(structures, {}, given.additive if given else None, solver)
    fit = JointPedigreeFit(kinship, places, whole, solver)

    with solver.blas_threads(whole.records):
        values, source = fit.values(), _additive_kernel(typed, settings.threads)
        markers = None
        if source is not None:
            held = solver.direct
            kernels = source.held([ADDITIVE]) if held else source.implicit([ADDITIVE], solver.seed)
            markers = kernels[ADDITIVE]
        explained, formula = fit.reliabilities(markers)
    total, private, environment, gains = values.total, values.private, whole, []
    polygenic, effects = np.zeros(total.shape), np.empty((0, len(units)))
    predictor, reference, offsets, typical = NO_MARKERS, None, *np.zeros((2, len(units)))
    state = described(training, None, False)
    if typed is not None and source is not None and kinship.genomic is not None:
        assert formula is not None
        assert typed.identity.reading is not None
        genotyped, codes = kinship.genomic.places, source.codes[0]
        gains = _gains(options, settings, typed, fit)
        additive = values.effects * codes.encoding.multipliers[:, None]
        effects = sum((gain.effects for gain in gains), additive)
        if gains:
            gained = sum(gain.values(typed.identity.genotypes, solver.threads) for gain in gains)
            change = codes.times(effects - additive)
            found = fit.given_genotyped(total[genotyped] + change, gained - change)
            total, private, environment = found
        beyond, polygenic = total[genotyped] - codes.times(effects), values.polygenic.copy()
        typical = polygenic[genotyped].mean(axis=0)
        offsets = beyond.mean(axis=0) - typical
        polygenic[genotyped] = beyond - offsets
        parts = {ADDITIVE: Component(0, additive * units)}
        reading, reference = typed.identity.reading, source.reference(formula.reference)
        predictor = MarkerPredictor(reading, [codes.encoding], parts, None, additive * units)
        state = described(typed, typed.X, True) | state | {"linkage": population.linkage}
    else:
        private = np.zeros(total.shape)

    permanent = np.zeros(total.shape)
    for term, own in zip(environment.terms, environment.effects, strict=True):
        if term.name == PERMANENT:
            permanent[places] = own
    covariance, lineage = whole.covariances[0], population.lineage
    known = np.trace(explained[kinship.genotyped], axis1=1, axis2=2) / (covariance.trace() or 1)
    has_records = np.zeros(len(kinship), bool)
    has_records[lineage.pedigree.find(training.observations.names)] = True
    relatives = JointRelatives(
        fitted=replace(lineage.pedigree, notes=()),
        values=total[lineage.same] * units,
        permanent=permanent[lineage.same] * units,
        polygenic=polygenic[lineage.same] * units,
        private=private[lineage.same] * units,
        typed=kinship.genotyped[lineage.same],
        recorded=has_records,
        offsets=offsets * units,
        typical=typical * units,
        unsure=1 - float(known.mean()) if len(known) else 0.0,
        units=units,
        covariance=covariance,
        explained=explained[lineage.same],
    )
    none = np.empty((0, len(units)))
    both, line_means = (
        GivenJointVariances(variances, variances),
        line_mean_heritabilities(whole, units),
    )
    state |= joint_fields(training, problem.effects(whole, environment, both, line_means, True))
    state["n_ungenotyped_"] = int(np.sum(~kinship.genotyped[places][whole.records.individuals]))
    return JointPedigreeModel(
        **state,
        kind=options.kind,
        parameters=options.parameters() | {"pedigree": None},
        effects=effects * units,
        curved=False,
        gains=[replace(gain, loadings=gain.loadings * units) for gain in gains],
        background=JointBackground(
            predictor, units, formula, reference, 1.0, None, none, np.empty(0, object), none
        ),
        relatives=relatives,
        n_founders_added_=len(lineage.added),
        excluded_parents_=population.excluded,
    )


def _additive_kernel(genotyped: TrainingSet | None, threads: int) -> MarkerKernels | None:
    if genotyped is None or genotyped.identity.calls is None:
        return None
    return MarkerKernels(genotyped.identity.calls, [KERNELS[ADDITIVE]], threads)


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
                gains.append(fit_gain(genotyped, working, settings, blender, over_additive=True))
    return gains
