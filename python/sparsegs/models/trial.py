"""Trying a model that was read from a file, so that a broken one is refused before it is needed."""

from typing import Any

import numpy as np

from ..data.genotypes import Genotypes


def try_out(model: Any) -> None:
    """Uses the model on one made-up candidate. Raises whatever that raises."""
    with np.errstate(all="ignore"):
        if hasattr(model, "relatives"):
            model.relatives.require_sound()
            if not model.n_features_in_:
                model.fixed_effects()
                model.summary()
                return
        if not model.takes_matrices:
            shapes = {model.marker_means_.shape, model.marker_reliance_.shape}
            if shapes != {(len(model.marker_map_),)} or shapes != {(model.n_features_in_,)}:
                raise ValueError("its marker tables differ in length")
        if (linkage := model.linkage) is not None and not (
            len(linkage) == model.n_features_in_ and linkage.is_sound()
        ):
            raise ValueError("its linkage does not fit its markers")
        X = model.complete(_candidate(model))
        results = [model.predict(X, **_further_arguments(model)), model.breeding_values(X)]
        if hasattr(model, "reliabilities") and not model.takes_matrices:
            results.append(model.reliabilities(X))
        model.fixed_effects()
        model.summary()
    shape = (1, len(model.traits_)) if hasattr(model, "traits_") else (1,)
    if not all(
        values.shape == shape and np.isfinite(np.asarray(values)).all() for values in results
    ):
        raise ValueError("it does not give one finite number for a candidate")


def _candidate(model: Any) -> Any:
    """A candidate without relatives or calls, which is valid on any scale of the inputs."""
    if model.takes_matrices:
        predictor = model.background.predictor
        return [_row(0, predictor.columns.width)] * len(predictor.duals)
    X = np.full((1, model.n_features_in_), np.nan, np.float32)
    return (
        X if model.ploidy_ is None else Genotypes(X, None, model.marker_map_, ploidy=model.ploidy_)
    )


def _further_arguments(model: Any) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    if covariates := model.fixed.covariates:
        arguments["covariates"] = {c.name: (c.levels or [0])[:1] for c in covariates}
    if hasattr(model, "branch_inputs_") and model.branch_inputs_.dominance == "given":
        arguments["dominance"] = _row(np.nan, model.network_.branches[1].n_inputs)
    return arguments


def _row(value: float, width: int) -> np.ndarray:
    """A row of one value. It takes no memory, since nothing has vouched for its `width`."""
    return np.broadcast_to(np.float32(value), (1, width))
