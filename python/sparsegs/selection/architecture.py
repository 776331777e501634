"""The search for an architecture of Wang et al. (2018): grow the neurons, then the layers."""

import warnings
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..data.arrays import take_rows
from ..data.training import Observations
from ..models.estimators import ExtendedSparseNet, SparseNet, as_estimator
from ..models.inputs import fit_arguments as arguments_of
from ..models.model import Model
from ..models.options import Options
from ..runtime.parameters import whole_number
from ..runtime.tasks import spread

NetworkRegressor: TypeAlias = SparseNet | ExtendedSparseNet

_CRITERIA = ("aic", "bic", "validation_error")
# Architectures tried at once, so that a cluster has work to share. It is fixed, since the result
# must not depend on the machine.
_BATCH = 2


@dataclass(frozen=True)
class ArchitectureSearch:
    """The best `model`, fitted, and a `trace` with a row for each architecture tried."""

    model: NetworkRegressor
    trace: pd.DataFrame


def search_architecture(
    model: NetworkRegressor,
    X: Any,
    y: Any,
    criterion: str = "bic",
    *,
    max_layers: int = 8,
    max_neurons: int = 10,
    exhaustive: bool = False,
    **fit_arguments: Any,
) -> ArchitectureSearch:
    """Add a neuron to every layer while the criterion falls; then add a layer, and repeat.

    The search ends with the first depth that brings no improvement.

    Args:
        model: A `SparseNet`, or an `ExtendedSparseNet`, whose networks then grow alike.
        criterion: "aic", "bic" or, with ``l1="cv"``, "validation_error".
        exhaustive: Try every architecture within the limits instead.
        fit_arguments: Passed on to `fit`.
    """
    if not isinstance(model, NetworkRegressor):
        raise ValueError(f"expected a SparseNet or ExtendedSparseNet, got {type(model).__name__}")
    if criterion not in _CRITERIA:
        raise ValueError(f"criterion must be one of {', '.join(_CRITERIA)}; got {criterion!r}")
    if criterion == "validation_error" and not isinstance(model.l1, str):
        raise ValueError("the validation error comes from tuning: use a model with l1='cv'")
    widths = range(1, whole_number(max_neurons, "max_neurons", 1) + 1)
    template = clone(model)
    if criterion != "validation_error" and model.l2 == "auto":
        template.l2 = 0.0  # under a ridge, the count of weights says nothing of a model's size
    shared = (template, X, y, fit_arguments)
    rows: list[dict[str, Any]] = []
    best: tuple[float, Any, list[Any]] = (np.inf, None, [])

    for layers in range(1, whole_number(max_layers, "max_layers", 1) + 1):
        before, scores = best[0], [float("inf")]
        batch = len(widths) if exhaustive else _BATCH
        for first in range(0, len(widths), batch):
            shapes = [(neurons,) * layers for neurons in widths[first : first + batch]]
            results = {i: (fitted, caught) for i, fitted, caught in spread(_fit, shared, shapes)}
            for index, (fitted, caught) in sorted(results.items()):
                rows.append(_row(shapes[index], fitted))
                scores.append(rows[-1][criterion])
                if best[1] is None or scores[-1] < best[0]:
                    best = (scores[-1], fitted, caught)
            if not exhaustive and scores[-1] >= min(scores[:-1]):
                break
        if not (exhaustive or best[0] < before):
            break

    for warning in best[2]:
        warnings.warn(warning, stacklevel=2)
    return ArchitectureSearch(best[1], pd.DataFrame(rows))


class Searching(Options):
    """The options of a network whose architecture each fit searches for."""

    def __init__(self, network: Options, criterion: str) -> None:
        self.network, self.criterion = network, criterion
        vars(self).update(kind=network.kind)

    def parameters(self) -> dict[str, Any]:
        return self.network.parameters() | {"search": self.criterion}

    def fit_model(
        self, X: Any, observations: Observations, earlier: Model | None = None, **matrices: Any
    ) -> Model:
        arguments = arguments_of(self.network, X, observations)
        arguments |= {name: take_rows(m, observations.rows) for name, m in matrices.items()}
        search = search_architecture(
            as_estimator(self.network), criterion=self.criterion, **arguments
        )
        search.model.model_.search_trace_ = search.trace
        return search.model.model_


def _fit(shared: tuple[Any, ...], hidden: tuple[int, ...]) -> NetworkRegressor:
    template, X, y, fit_arguments = shared
    names = [name for name in template.get_params() if name.startswith("hidden")]
    return clone(template).set_params(**dict.fromkeys(names, hidden)).fit(X, y, **fit_arguments)


def _row(hidden: tuple[int, ...], model: NetworkRegressor) -> dict[str, Any]:
    errors = model.path_["validation_error"]
    return {
        "hidden": hidden,
        "layers": len(hidden),
        "neurons": hidden[0],
        "aic": model.aic_,
        "bic": model.bic_,
        "validation_error": errors.min() if len(errors) else np.nan,
        "nonzero": np.mean([network.n_nonzero for network in model.networks_]),
    }
