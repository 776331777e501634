"""The fit of `GBLUP` or `MixedSparseNet` with a pedigree."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from ..data.calls import Reading
from ..data.training import Observations, TrainingSet
from ..mixed.background import ADDITIVE, Background
from ..mixed.fitting import repeats_differ
from ..mixed.options import BackgroundOptions
from ..mixed.predictors import MarkerPredictor
from ..mixed.relatives.fitting import PedigreeFit, additive_model
from ..mixed.relatives.relatives import Relatives, settled_polygenic
from ..mixed.relatives.reliabilities import all_reliabilities
from ..mixed.solution import LinearModel
from ..mixed.terms import PERMANENT
from ..mixed.variances import Variances
from .model import described
from .pedigree_markers import Found, with_markers
from .pedigree_model import BlendedPedigreeModel, PedigreeModel
from .population import Population

# The fields of the background that come from the model of the markers.
_OF_MARKERS = "predictor", "reliability", "roster", "own", "dropped"
NO_MARKERS = MarkerPredictor(Reading(0.0, 1.0, 2), [], {}, None, np.empty(0))


def fit_with_pedigree(options: Any, X: Any, observations: Observations) -> PedigreeModel:
    """Fits the model of these `options`, which has a background. X is all genotypes, or None."""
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
            reliabilities = all_reliabilities(fit, None) if settings.reliabilities else none
            found = Found(fit.values.total, reliabilities, none, fit.solution)
        else:
            found = with_markers(options, settings, population, fit)
        return _model(options, population, training, fit, found)


def require_markers_for_kernels(options: Any, X: Any) -> None:
    """Raises if kernels were chosen for a pedigree alone."""
    if X is None and options.kernels not in (type(options).kernels, ADDITIVE, (ADDITIVE,)):
        raise ValueError("kernels need genotypes; a pedigree alone gives the additive one")


def _model(
    options: Any, population: Population, training: TrainingSet, fit: PedigreeFit, found: Found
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
    state |= described(training, None, False) | population.described(options, training)
    state |= {
        "fixed": training.design.estimates(
            environment.coefficients, whole.system.fixed_covariance, unit, records.least_squares
        ),
        "background": background,
        "intercept": intercept,
        "relatives": _relatives(population, training, fit, found),
    }
    return (BlendedPedigreeModel if "sparse" in state else PedigreeModel)(**state)


def _relatives(
    population: Population, training: TrainingSet, fit: PedigreeFit, found: Found
) -> Relatives:
    kinship, lineage, environment = fit.kinship, population.lineage, found.environment
    permanent = np.zeros(len(kinship))
    for term in environment.terms:
        if term.name == PERMANENT and repeats_differ(training.records):
            permanent[fit.places] = environment.level_dual(term)
    polygenic, offset, unsure, typical = np.zeros(len(kinship)), 0.0, 0.0, 0.0
    further = None
    if kinship.genomic is not None and found.markers is not None:
        places = kinship.genomic.places
        beyond = found.values[places] - found.markers.linear
        polygenic, offset, typical = settled_polygenic(fit.values.polygenic, places, beyond)
        unsure = 1 - float(found.reliabilities[places].mean())
        if found.markers.further.any():
            further = kinship.placed(places, found.markers.further[:, None])[lineage.same, 0]
    same = lineage.same
    return Relatives(
        pedigree=replace(lineage.pedigree, notes=()),
        values=found.values[same],
        reliabilities=found.reliabilities[same],
        permanent=permanent[same],
        genotyped=kinship.genotyped[same],
        polygenic=polygenic[same],
        private=found.private[same],
        fitted=len(kinship),
        offset=offset,
        unsure=unsure,
        typical=typical,
        non_additive=further,
    )
