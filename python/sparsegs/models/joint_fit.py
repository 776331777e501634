"""The fit of `GBLUP` or `MixedSparseNet` to several traits or environments."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..data.design import FixedEffects
from ..data.joint_records import JointRecords
from ..data.training import TrainingSet
from ..mixed.background import ADDITIVE
from ..mixed.joint.fitting import fit_joint_background
from ..mixed.joint.problem import JointEffects
from ..mixed.joint.reduction import reductions
from ..mixed.joint.solution import JointSolution
from ..mixed.joint.variances import GivenJointVariances
from ..mixed.kernels import KERNELS
from ..mixed.options import BackgroundOptions
from ..mixed.predictors import MarkerPredictor
from ..mixed.reuse import reusing_kernels
from ..runtime.progress import counted
from ..sparse.gains import LEAST_INDIVIDUALS, Gain, fit_gain
from .joint_mixed_model import JointMixedModel


def fit_joint(options: Any, training: TrainingSet, fields: dict[str, Any]) -> JointMixedModel:
    """Fits the model of these `options`, which has a background. All models have the `fields`."""
    settings, given = joint_settings(options)
    gains: list[Gain] = []

    def fit_further(solution: JointSolution, units: np.ndarray) -> np.ndarray:
        values = np.zeros((solution.records.genotyped, len(units)))
        enough = [r for r in reductions(solution) if len(r.levels) >= LEAST_INDIVIDUALS]
        for reduction in counted(enough, "sparse parts"):
            gain, _ = fit_gain(training, reduction, settings, blender)
            values += gain.values(training.identity.genotypes, settings.threads)
            gains.append(replace(gain, loadings=gain.loadings * units))
        return values

    sparse = hasattr(options, "blending") and not options.takes_matrices()
    if sparse:
        settings, blender = options.blended(settings), options.blending()
    with reusing_kernels():
        background, found = fit_joint_background(
            training, settings, given, fit_further if sparse else None
        )
    effects, curved = np.empty((0, len(found.intercepts))), False
    if isinstance(background.predictor, MarkerPredictor):
        effects = sum((gain.effects for gain in gains), background.predictor.marker_effects)
        curved = any(KERNELS[name].rate for name in background.predictor.parts)
    state = fields | joint_fields(training, found)
    return JointMixedModel(
        **state, effects=effects, curved=curved, gains=gains, background=background
    )


def joint_settings(options: Any) -> tuple[BackgroundOptions, GivenJointVariances | None]:
    """The options of the mixed model, and the covariances that it is given."""
    given = options.variances
    if not isinstance(given, GivenJointVariances | None):
        raise ValueError(
            "a joint model needs covariances too: take them from an earlier joint model, with "
            "--variances-from"
        )
    plain = replace(options, variances=None)
    settings = plain.background_options()
    if given is not None and not options.takes_matrices():
        wanted = np.ravel(settings.kernels).tolist()
        wanted = [ADDITIVE] if options.pedigree is not None else wanted
        if not set(wanted) <= set(given.whole.names):
            given = GivenJointVariances(given.additive, given.additive)
        named = [name for name in given.whole.names if name in KERNELS]
        if options.kernels == type(options).kernels and named and options.pedigree is None:
            settings = replace(settings, kernels=named)
    return settings, given


def joint_fields(training: TrainingSet, found: JointEffects) -> dict[str, Any]:
    """The fields of a `JointVarianceModel` that do not depend on its genetic structures."""
    records = training.records
    assert isinstance(records, JointRecords)
    return {
        "traits_": list(records.names),
        "environments_": records.are_environments,
        "means": found.intercepts,
        "bases": np.zeros(records.count),
        "fixed": _all_levels(found.fixed),
        "fixed_by_trait": found.fixed,
        "form_": found.form,
        "counts": records.sizes,
        "mean_weight": float(records.weights.mean()),
        "variances": found.variances,
        "heritable_": found.heritable,
        "line_means": found.line_means,
    }


def _all_levels(fixed: list[FixedEffects]) -> FixedEffects:
    """The covariates with the levels that any trait has, and no effects."""
    covariates = []
    for same in zip(*(effects.covariates for effects in fixed), strict=True):
        levels = same[0].levels and sorted({level for c in same for level in c.levels or ()})
        zeros = np.zeros(len(levels) if levels else 1)
        arrays = {"center": zeros, "counts": zeros.astype(int), "effects": zeros, "errors": zeros}
        covariates.append(replace(same[0], levels=levels, **arrays))
    return FixedEffects(covariates)
