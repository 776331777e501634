"""What each kind of model expects of the offspring of every pair of parents."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.arrays import Candidates, Floats
from ..data.genotypes import Genotypes
from ..data.matings import Matings
from ..mixed.predictors import MarkerPredictor
from ..runtime.resources import require_memory
from ..sparse.crosses import CrossValues
from .joint_mixed_model import JointMixedModel
from .joint_model import JointEffectsModel, JointModel
from .marker_effects import EffectsModel
from .mixed_model import BlendedModel, MixedModel
from .model import Model
from .network_model import NetworkModel

_BYTES_OF_A_CROSS = 80


def expected_performance(model: Model, matings: Matings, threads: int, index: Any = None) -> Floats:
    """The mean prediction (r, c) of each cross's offspring; for a joint model, of the `index`.

    A model of crosses knows each by its mean genotype. For any other, the offspring of
    heterozygous parents are averaged over what they may inherit.
    """
    require_memory(
        _BYTES_OF_A_CROSS * len(matings.first) * len(matings.second),
        f"Crossing {len(matings.first):,} parents with {len(matings.second):,}",
        "List fewer of them at a time.",
    )
    crosses = CrossValues(matings, lowest_code_of(model), not model.of_crosses_, threads)
    additive = single_trait(model, index)
    marker_values = crosses.linear(additive.allele_effects(), matings.means)
    if reason := _why_additive(model, matings.genotypes.ploidy):
        warnings.warn(f"performance is the additive part alone, as {reason}", stacklevel=3)
    total = None if reason else _whole(model, crosses, index)
    total = additive.phenotype_mean_ + marker_values if total is None else total
    if hasattr(model, "pedigree_"):  # it adds to the markers' part of the parents' values
        base = (
            model.bases @ model.trait_weights(index)
            if isinstance(model, JointModel)
            else model.base_
        )
        total = total + progeny_means(model, matings, index) + base - marker_values
    return total


def progeny_means(model: Model, matings: Matings, index: Any = None) -> Floats:
    """The mean (r, c) of each pair's breeding values."""
    parents = matings.genotypes
    values = np.asarray(
        model.breeding_values(Candidates(as_inputs(model, parents), parents.samples))
    )
    values = values @ model.trait_weights(index) if isinstance(model, JointModel) else values
    return matings.sums(values) / 2


def single_trait(model: Model, index: Any) -> Model:
    """The model itself or, for a joint one, the marker effects of the index or of the mean."""
    if isinstance(model, JointModel):
        return model.combined(index)
    if index is not None:
        raise ValueError("an index needs a model that was fitted with --joint or --environment")
    return model


def as_inputs(model: Model, genotypes: Genotypes) -> Any:
    """Genotypes with the model's markers, in its coding."""
    lowest = lowest_code_of(model)
    return np.asarray(genotypes, np.float32) + lowest if lowest else genotypes


def _whole(model: Model, crosses: CrossValues, index: Any) -> Floats | None:
    """The predictions from the markers; None for a model that is its additive effects."""
    if isinstance(model, JointMixedModel):
        weights = model.trait_weights(index)
        total = model.means @ weights + crosses.background(_combined(model, weights))
        for gain in model.gains:
            if loading := gain.loadings @ weights:
                gained = crosses.background(gain.background)
                gained += crosses.sparse(gain.sparse) if gain.sparse else 0
                total += loading * (gained - gain.mean)
        return total
    if isinstance(model, MixedModel):
        total = model.background.intercept + crosses.background(model.background.markers)
        parts = model.sparse if isinstance(model, BlendedModel) else None
        return total if parts is None else total + crosses.sparse(parts)
    if isinstance(model, NetworkModel):
        first, *others = model.network_.branches
        dominant = sum(map(crosses.dominance_network, others))
        return model.network_.intercept + crosses.network(first) + dominant
    return None


def _combined(model: JointMixedModel, weights: Floats) -> MarkerPredictor:
    """The background's predictor of one weighted sum of the traits."""

    def weighted(values: np.ndarray | None) -> np.ndarray | None:
        return None if values is None else values @ weights

    predictor = model.background.predictor
    assert isinstance(predictor, MarkerPredictor)
    parts = {
        name: replace(part, effects=weighted(part.effects), dual=weighted(part.dual))
        for name, part in predictor.parts.items()
    }
    return replace(predictor, parts=parts)


def lowest_code_of(model: Model) -> float:
    """The number that stands for no copies in the model's inputs: 0, or -1."""
    return -1.0 if model.marker_means_.min() < 0 else model.lowest_code


def _why_additive(model: Model, ploidy: int) -> str | None:
    """Why the model's other parts cannot be computed from the parents, if they cannot."""
    if isinstance(model, MixedModel | JointMixedModel):
        encodings = getattr(model.background.predictor, "encodings", ())
        dominance = any(encoding.dominance for encoding in encodings)
    elif isinstance(model, NetworkModel):
        inputs = model.branch_inputs_
        if inputs.training is not None or inputs.dominance == "given":
            return "the network's inputs are not markers"
        dominance = inputs.dominance == "derived"
    else:
        linear = isinstance(model, EffectsModel | JointEffectsModel)
        return None if linear else "this kind of model gives no other part for crosses"
    return "dominance in crosses is known only for diploids" if dominance and ploidy != 2 else None
