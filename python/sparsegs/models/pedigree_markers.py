"""The markers' part of a fit with a pedigree.

What all records say of each genotyped individual is a working record with a weight, to which the
ordinary model is fitted. Only that model's gain over its own additive part is kept: what the
working records get wrong is wrong in both, and cancels. The pedigree passes the gain to everybody.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.arrays import Floats
from ..data.training import TrainingSet
from ..mixed.background import ADDITIVE
from ..mixed.codes import encode
from ..mixed.encoding import Encoding
from ..mixed.fitting import BackgroundOptions
from ..mixed.predictors import Component
from ..mixed.relatives.fitting import EXACT_RELATIVES, PedigreeFit
from ..mixed.relatives.reliabilities import all_reliabilities, improved, scale_to_pedigree
from ..mixed.reliability import Reliability
from ..mixed.solution import Solution
from ..mixed.terms import RESIDUAL
from ..mixed.variances import GivenVariances, Variances
from ..runtime.progress import stage
from ..sparse.posterior import SEGMENTS
from .mixed_model import MixedModel
from .mixed_options import fit_gblup
from .model import described
from .population import Population

# Genotyped individuals with less information, over the mean, get no working record.
_LEAST_INFORMATION = 0.1
# Of the working records' error variance, over what is expected. It is 0.94 to 1.08 in herds that
# are genotyped at random, and 0.6 where only the best quarter are. There the gain is noise.
_TRUNCATED, _WHOLE = 0.6, 0.9
_SAMPLED = 2000


@dataclass(frozen=True)
class MarkerPart:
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
class Found:
    """Everybody's values (N,), and the solution that gives the other effects."""

    values: Floats
    reliabilities: Floats
    private: Floats
    environment: Solution
    markers: MarkerPart | None = None


def with_markers(
    options: Any, settings: BackgroundOptions, population: Population, fit: PedigreeFit
) -> Found:
    """Everybody's values and reliabilities, and the model that predicts from genotypes."""
    assert population.genotyped is not None
    assert fit.kinship.genomic is not None
    places, threads = fit.kinship.genomic.places, settings.threads
    X = population.genotyped.identity.genotypes
    records = fit.working_records()
    information = records.weights
    levels = np.flatnonzero(information >= _LEAST_INFORMATION * information.mean())
    levels = levels if len(levels) > 2 else np.arange(len(places))
    working = population.working_set(levels, records)
    known = {"kind": options.kind, "parameters": {"n_jobs": threads}} | described(working, X, True)
    form = settings.form if len(levels) <= EXACT_RELATIVES or settings.form != "auto" else "large"
    given = GivenVariances(_working_variances(fit))
    plain = replace(settings, kernels=ADDITIVE, form=form, variances=given)
    with stage("markers"):
        model = fit_gblup(working, known, plain)
        genomic = model.background.reliabilities(X, None, threads)
    reliabilities = all_reliabilities(fit, genomic)
    scale = scale_to_pedigree(genomic, reliabilities[places], information)
    reliability = model.background.reliability
    reliability = reliability and replace(reliability, known=None).mapped(0, scale)
    values = fit.values
    if options.kind == "GBLUP" and np.ravel(settings.kernels).tolist() == [ADDITIVE]:
        model = _with_effects(model, values.effects - model.allele_effects(), reliability)
        markers = MarkerPart(
            model, model.marker_values(X), np.zeros(len(places)), model.background.intercept
        )
        return Found(values.total, reliabilities, values.private, fit.solution, markers)

    seen: list[tuple[Floats, Reliability | None]] = []
    further = replace(settings, form=form, variances=None)
    further = replace(further, observe_additive=lambda *results: seen.append(results))
    model = options.fit_markers(working, known, further)
    ((effects, before),), after = seen, model.background.reliability
    assert model.background.additive is not None
    trust = trust_in(model.background.additive, given.whole[RESIDUAL])
    if reliability and before and after:
        line = tuple(trust * np.array(before.line_to(after)) + (1 - trust) * np.array([0, 1]))
        reliability, reliabilities = reliability.mapped(*line), improved(fit, reliabilities, *line)
    gain = model.allele_effects() - effects
    encoding = model.background.markers.encodings[0]
    gain -= overlap(working, encoding, gain, values.effects, threads) * values.effects
    model = _with_effects(
        model, values.effects + trust * gain - model.allele_effects(), reliability
    )
    change = model.marker_values(X, model.allele_effects() - values.effects)
    linear = model.marker_values(X)
    rest = model.total_values(X) - linear
    markers = MarkerPart(model, linear, rest - rest.mean(), float(rest.mean()))
    total, private, environment = fit.given_genotyped(
        values.total[places] + change, markers.further
    )
    return Found(total, reliabilities, private, environment, markers)


def trust_in(found: Variances, expected: float) -> float:
    """How far, from 0 to 1, the working records vary as those of unselected individuals would."""
    ratio = (found.values[-1] + 2 * found.errors[-1]) / expected
    return 1.0 if np.isnan(ratio) else float(np.interp(ratio, [_TRUNCATED, _WHOLE], [0, 1]))


def overlap(
    working: TrainingSet, encoding: Encoding, gain: Floats, effects: Floats, threads: int
) -> float:
    """The regression of the values of the `gain` on those of the `effects` (p,), in new candidates.

    A true gain is what the effects could not foresee, so this part of it would only inflate them.
    """
    assert working.identity.calls is not None
    calls = working.identity.calls
    sample = calls.take(np.arange(0, calls.samples, 1 + calls.samples // _SAMPLED), threads)
    codes = encode(sample.shuffled(SEGMENTS, threads), encoding, threads)
    values = codes.times(np.column_stack([effects, gain]))
    known, new = (values - values.mean(axis=0)).T / (np.abs(values).max() or 1)
    return float(known @ new / (known @ known or 1))


def _working_variances(fit: PedigreeFit) -> dict[str, float]:
    """Those under which the working records give the markers the effects that they have."""
    genomic, solution = fit.kinship.genomic, fit.solution
    assert genomic is not None
    additive = solution.variances[0] * (1 - genomic.polygenic) * genomic.slope / genomic.size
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
