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
from ..mixed.algebra import ranges
from ..mixed.background import ADDITIVE
from ..mixed.codes import encode
from ..mixed.encoding import Encoding
from ..mixed.kernels import resolve
from ..mixed.options import BackgroundOptions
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
# The share of the working records' information that own records give. In simulated herds with 0.7
# to 0.93, Gaussian kernels cost the young's predictions up to 0.12 of accuracy; with more, nothing.
_LEAST_OWN_SHARE = 0.95
_SAMPLED = 2000  # individuals from which `overlap` makes up new candidates
_MOST_COPIED = 2e9  # calls; beyond, leaving out a minority is not worth a copy of the others
_AT_ONCE = 16_384  # individuals whose genotypes are copied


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
    working = _Working(options.kind, settings, population, fit)
    if options.kind == "GBLUP" and np.ravel(settings.kernels).tolist() == [ADDITIVE]:
        return working.additive()
    return working.with_gain(options)


class _Working:
    """The working records of the informative genotyped individuals, and the fits to them."""

    def __init__(
        self, kind: str, settings: BackgroundOptions, population: Population, fit: PedigreeFit
    ) -> None:
        assert population.genotyped is not None
        assert fit.kinship.genomic is not None
        self._fit, self._places = fit, fit.kinship.genomic.places
        self._identity, records = population.genotyped.identity, fit.working_records()
        self._weights = weights = records.weights
        self._own_share = np.average(records.own, weights=weights)
        self._informative = weights >= _LEAST_INFORMATION * weights.mean()
        costly = (
            self._informative.mean() > 0.5
            and np.prod(self._identity.genotypes.shape) > _MOST_COPIED
        )
        self._informative |= costly or self._informative.sum() <= 2
        self._training = population.working_set(np.flatnonzero(self._informative), records)
        self._fields: dict[str, Any] = {"kind": kind, "parameters": {"n_jobs": settings.threads}}
        self._fields |= described(self._training, self._identity.genotypes, True)
        large = settings.form == "auto" and len(self._training.records) > EXACT_RELATIVES
        self._settings = replace(settings, form="large" if large else settings.form, variances=None)

    def additive(self) -> Found:
        """The single-step solution itself. The working records only give reliabilities."""
        model, values = self._plain(), self._fit.values
        encoding = model.background.markers.encodings[0]
        everybody, formula = self._reliabilities(encoding, model.background.reliability)
        model = _with_effects(model, values.effects, formula)
        linear = model.marker_values(self._identity.genotypes)
        markers = MarkerPart(model, linear, np.zeros(len(linear)), model.background.intercept)
        return Found(values.total, everybody, values.private, self._fit.solution, markers)

    def with_gain(self, options: Any) -> Found:
        """The solution, and what the model of these `options` gains over its additive part."""
        fit, X = self._fit, self._identity.genotypes
        seen: list[tuple[Floats, Reliability | None]] = []
        settings = replace(
            self._settings,
            kernels=self._kernels(options),
            observe_additive=lambda *results: seen.append(results),
        )
        model = options.fit_markers(self._training, self._fields, settings)
        ((effects, before),), after = seen, model.background.reliability
        trust = trust_in(model.background.additive, _working_variances(fit)[RESIDUAL])
        encoding = model.background.markers.encodings[0]
        shape = before
        if shape is None and settings.reliabilities:
            shape = self._plain().background.reliability
        everybody, formula = self._reliabilities(encoding, shape)
        if formula and before and after:
            offset, slope = before.line_to(after)
            line = trust * offset, 1 - trust * (1 - slope)
            everybody, formula = improved(fit, everybody, *line), formula.mapped(*line)
        gain, solved = model.allele_effects() - effects, fit.values.effects
        gain -= overlap(self._training, encoding, gain, solved, settings.threads) * solved
        model = _with_effects(model, solved + trust * gain, formula)
        linear = model.marker_values(X)
        rest = model.total_values(X) - linear
        markers = MarkerPart(model, linear, rest - rest.mean(), float(rest.mean()))
        values = fit.values.total[self._places] + trust * model.marker_values(X, gain)
        total, private, environment = fit.given_genotyped(values, markers.further)
        return Found(total, everybody, private, environment, markers)

    def _kernels(self, options: Any) -> Any:
        """The default kernels lose the Gaussian ones, unless own records give nearly all.

        Working records that draw on the same relatives share errors, which those kernels would take
        for non-additive values.
        """
        kernels = self._settings.kernels
        if self._own_share >= _LEAST_OWN_SHARE or options.kernels != type(options).kernels:
            return kernels
        return [kernel.name for kernel in resolve(kernels) if not kernel.rate]

    def _plain(self) -> MixedModel:
        given = GivenVariances(_working_variances(self._fit))
        settings = replace(self._settings, kernels=ADDITIVE, variances=given)
        with stage("markers"):
            return fit_gblup(self._training, self._fields, settings)

    def _reliabilities(
        self, encoding: Encoding, additive: Reliability | None
    ) -> tuple[Floats, Reliability | None]:
        """Everybody's (N,), and the formula for new candidates, from an `additive` model's."""
        if not self._settings.reliabilities:
            return np.zeros(len(self._fit.kinship)), None
        if additive is None:
            return all_reliabilities(self._fit, None), None
        calls, threads = self._identity.calls, self._settings.threads
        assert calls is not None
        genomic, rest = np.zeros(calls.samples), np.arange(calls.samples)
        if additive.known is not None:
            genomic[self._informative], rest = additive.known.clip(0, 1), rest[~self._informative]
        for rows in (rest[part] for part in ranges(len(rest), _AT_ONCE)):
            genomic[rows] = additive.of_calls(calls.take(rows, threads), encoding, None, threads)
        everybody = all_reliabilities(self._fit, genomic)
        scale = scale_to_pedigree(genomic, everybody[self._places], self._weights)
        return everybody, replace(additive, known=None).mapped(0, scale)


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
    """The variances at which the working records give the markers their single-step effects."""
    genomic, solution = fit.kinship.genomic, fit.solution
    assert genomic is not None
    additive = solution.variances[0] * (1 - genomic.polygenic) * genomic.slope / genomic.size
    return {ADDITIVE: float(additive), RESIDUAL: float(solution.variances.sum() * fit.share)}


def _with_effects(
    model: MixedModel, effects: Floats, reliability: Reliability | None
) -> MixedModel:
    """The model with an additive part that brings its allele effects to these."""
    predictor, extra = model.background.markers, effects - model.allele_effects()
    old = predictor.parts[ADDITIVE].effects if ADDITIVE in predictor.parts else None
    predictor = replace(
        predictor,
        parts=predictor.parts | {ADDITIVE: Component(0, extra if old is None else old + extra)},
        breeding_effects=predictor.breeding_effects + extra,
    )
    background = replace(model.background, predictor=predictor, reliability=reliability)
    return replace(model, background=background)
