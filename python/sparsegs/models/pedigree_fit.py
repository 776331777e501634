"""The fit of `GBLUP` or `MixedSparseNet` with a pedigree.

The additive model is solved on all records. What they say of each genotyped individual is then a
working record with a weight, to which the ordinary model is fitted. Only that model's gain over its
own additive part is kept: what the working records get wrong, such as the variance where only the
best are genotyped, is wrong in both and cancels. The gain goes back to everybody by the pedigree.
"""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ..data.arrays import Floats
from ..data.calls import Reading
from ..data.training import Observations, TrainingSet
from ..mixed.background import ADDITIVE, Background
from ..mixed.fitting import BackgroundOptions, repeats_differ
from ..mixed.predictors import Component, MarkerPredictor
from ..mixed.relatives.fitting import PedigreeFit, additive_model
from ..mixed.relatives.kinship import POLYGENIC
from ..mixed.relatives.relatives import Relatives
from ..mixed.relatives.reliabilities import all_reliabilities, improved, line_to_pedigree
from ..mixed.reliability import Reliability
from ..mixed.solution import LinearModel, Solution
from ..mixed.terms import PERMANENT, RESIDUAL
from ..mixed.variances import GivenVariances, Variances
from ..runtime.progress import stage
from .mixed_model import MixedModel
from .mixed_options import fit_gblup
from .model import described
from .pedigree_model import BlendedPedigreeModel, PedigreeModel
from .population import Population

# Genotyped individuals with less information, over the mean, get no working record.
_LEAST_INFORMATION = 0.1
_OF_MARKERS = "predictor", "reliability", "roster", "own", "dropped"
NO_MARKERS = MarkerPredictor(Reading(0.0, 1.0, 2), [], {}, None, np.empty(0))


def fit_with_pedigree(options: Any, X: Any, observations: Observations) -> PedigreeModel:
    """`options` are those of a model with a background. X holds all genotypes, or is None."""
    population, settings = Population.of(options, X, observations), options.background_options()
    require_markers_for_kernels(options, X)
    training = population.training(options, observations)
    kinship, places = population.kinship, training.identity.rows
    if not options.is_categorical():
        fit = PedigreeFit.of(kinship, places, training.records, settings)
        return _completed(options, settings, population, training, fit)
    from .categorical import Categorical  # slow to import

    additive = LinearModel(*additive_model(kinship, places, training.records, settings), {})
    scores = Categorical.of(training, options.order, [additive])
    del additive  # frees its memory
    working = scores.working()
    fit = PedigreeFit.of(kinship, places, working.records, scores.at_variances(settings))
    return scores.completed(_completed(options, settings, population, working, fit), X)


def _completed(
    options: Any,
    settings: BackgroundOptions,
    population: Population,
    training: TrainingSet,
    fit: PedigreeFit,
) -> PedigreeModel:
    """The model, given the `fit` of its additive part."""
    with fit.solution.options.blas_threads(training.records):
        if population.genotyped is None:
            none = np.zeros(len(fit.kinship))
            found = _Found(fit.values.total, all_reliabilities(fit, None), none, fit.solution)
        else:
            found = _with_markers(options, settings, population, fit)
        return _model(options, population, training, fit, found)


def require_markers_for_kernels(options: Any, X: Any) -> None:
    """Raises if kernels were chosen for a pedigree alone."""
    if X is None and options.kernels not in (type(options).kernels, ADDITIVE, (ADDITIVE,)):
        raise ValueError("kernels need genotypes; a pedigree alone gives the additive one")


@dataclass(frozen=True)
class _Markers:
    """The model of the markers, and what it gives the genotyped individuals (g,).

    Attributes:
        linear, further: The sums of its allele effects, and the centred rest of its values.
        mean: What that leaves of its genetic values.
    """

    model: MixedModel
    linear: Floats
    further: Floats
    mean: float


@dataclass(frozen=True)
class _Found:
    """Everybody's values (N,), and the solution that gives the other effects."""

    values: Floats
    reliabilities: Floats
    private: Floats
    environment: Solution
    markers: _Markers | None = None


def _with_markers(
    options: Any, settings: BackgroundOptions, population: Population, fit: PedigreeFit
) -> _Found:
    assert population.genotyped is not None
    assert fit.kinship.genomic is not None
    places, threads = fit.kinship.genomic.places, settings.threads
    X = population.genotyped.identity.genotypes
    y, information = fit.working_records()
    levels = np.flatnonzero(information >= _LEAST_INFORMATION * information.mean())
    levels = levels if len(levels) > 2 else np.arange(len(y))
    working = population.working_set(levels, y[levels], information[levels])
    known = {"kind": options.kind, "parameters": {"n_jobs": threads}} | described(working, X, True)
    form = "large" if fit.solution.options.space == "iterative" and len(y) > 1000 else "exact"
    given = GivenVariances(_working_variances(fit))
    plain = replace(settings, kernels=ADDITIVE, form=form, variances=given)
    with stage("markers"):
        model = fit_gblup(working, known, plain)
        genomic = model.background.reliabilities(X, None, threads)
    reliabilities = all_reliabilities(fit, genomic)
    line = line_to_pedigree(genomic, reliabilities[places], information)
    reliability = model.background.reliability
    reliability = reliability and replace(reliability, known=None).mapped(*line)
    values = fit.values
    if options.kind == "GBLUP" and np.ravel(settings.kernels).tolist() == [ADDITIVE]:
        model = _with_effects(model, values.effects - model.allele_effects(), reliability)
        markers = _Markers(
            model, model.marker_values(X), np.zeros(len(y)), model.background.intercept
        )
        return _Found(values.total, reliabilities, values.private, fit.solution, markers)

    seen: list[tuple[Floats, Reliability | None]] = []
    further = replace(settings, form=form, variances=settings.variances and given)
    further = replace(further, observe_additive=lambda *results: seen.append(results))
    model = options.fit_markers(working, known, further)
    ((effects, before),), after = seen, model.background.reliability
    if reliability and before and after:
        gain = before.line_to(after)
        reliability, reliabilities = reliability.mapped(*gain), improved(fit, reliabilities, *gain)
    change = model.marker_values(X, model.allele_effects() - effects)
    model = _with_effects(model, values.effects - effects, reliability)
    linear = model.marker_values(X)
    rest = model.total_values(X) - linear
    markers = _Markers(model, linear, rest - rest.mean(), float(rest.mean()))
    total, private, environment = fit.given_genotyped(
        values.total[places] + change, markers.further
    )
    return _Found(total, reliabilities, private, environment, markers)


def _working_variances(fit: PedigreeFit) -> dict[str, float]:
    """Those under which the working records give the markers the effects that they have."""
    genomic, solution = fit.kinship.genomic, fit.solution
    assert genomic is not None
    additive = solution.variances[0] * (1 - POLYGENIC) * genomic.slope / genomic.size
    return {ADDITIVE: float(additive), RESIDUAL: float(solution.variances.sum() * fit.share)}


def _with_effects(model: MixedModel, extra: Floats, reliability: Reliability | None) -> MixedModel:
    """The model with `extra` additive effects, and this reliability."""
    predictor = model.background.markers
    old = predictor.parts[ADDITIVE].effects if ADDITIVE in predictor.parts else None
    predictor = replace(
        predictor,
        parts=predictor.parts | {ADDITIVE: Component(0, extra if old is None else old + extra)},
        breeding_effects=predictor.breeding_effects + extra,
    )
    background = replace(model.background, predictor=predictor, reliability=reliability)
    return replace(model, background=background)


def _model(
    options: Any, population: Population, training: TrainingSet, fit: PedigreeFit, found: _Found
) -> PedigreeModel:
    whole, environment, records = fit.solution, found.environment, training.records
    variances, intercept = Variances.of(whole, {}), float(environment.fixed_part.mean())
    background = Background(
        form="large" if whole.options.space == "iterative" else "exact",
        intercept=intercept,
        variances=variances,
        whole=variances,
        additive=variances,
        heritability=float(variances.shares[0]),
        heritability_error=float(variances.share_errors[0]),
        dropped=[],
        predictor=NO_MARKERS,
        reliability=None,
        mean_weight=float(records.weights.mean()),
    )
    state: dict[str, Any] = {}
    if (markers := found.markers) is not None:
        state = {field.name: getattr(markers.model, field.name) for field in fields(markers.model)}
        part = markers.model.background
        kept = {name: getattr(part, name) for name in _OF_MARKERS}
        background = replace(
            background, intercept=intercept + part.intercept - markers.mean, **kept
        )
        state["linkage"] = population.linkage
    unit = whole.unit * np.sqrt(whole.estimate.scale)
    state |= described(training, None, False) | {
        "kind": options.kind,
        "parameters": options.parameters() | {"pedigree": None},
        "n_ungenotyped_": int(np.sum(~fit.kinship.genotyped[fit.places][records.individuals])),
        "fixed": training.design.estimates(
            environment.coefficients, whole.system.fixed_covariance, unit, records.least_squares
        ),
        "background": background,
        "intercept": intercept,
        "relatives": _relatives(population, training, fit, found),
        "n_founders_added_": len(population.lineage.added),
        "excluded_parents_": population.excluded,
    }
    return (BlendedPedigreeModel if "sparse" in state else PedigreeModel)(**state)


def _relatives(
    population: Population, training: TrainingSet, fit: PedigreeFit, found: _Found
) -> Relatives:
    kinship, lineage, environment = fit.kinship, population.lineage, found.environment
    permanent, recorded = np.zeros(len(kinship)), np.zeros(len(kinship), bool)
    recorded[lineage.pedigree.find(training.observations.names)] = True
    for term in environment.terms:
        if term.name == PERMANENT and repeats_differ(training.records):
            permanent[fit.places] = environment.level_dual(term)
    polygenic, offset, unsure, typical = np.zeros(len(kinship)), 0.0, 0.0, 0.0
    if kinship.genomic is not None and found.markers is not None:
        places, polygenic = kinship.genomic.places, fit.values.polygenic.copy()
        beyond = found.values[places] - found.markers.linear
        typical = float(polygenic[places].mean())
        offset, unsure = (
            float(beyond.mean()) - typical,
            1 - float(found.reliabilities[places].mean()),
        )
        polygenic[places] = beyond - offset
    same = lineage.same
    return Relatives(
        pedigree=replace(lineage.pedigree, notes=()),
        values=found.values[same],
        reliabilities=found.reliabilities[same],
        permanent=permanent[same],
        genotyped=kinship.genotyped[same],
        recorded=recorded,
        polygenic=polygenic[same],
        private=found.private[same],
        fitted=len(kinship),
        offset=offset,
        unsure=unsure,
        typical=typical,
    )
