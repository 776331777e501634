"""What `evaluate` returns: a fitted model whose results are labelled by identifier."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import sample_names
from ..data.pedigree import as_names
from ..io.frames import with_named_rows
from .model import Model


class LabelledModel:
    """Has the methods and attributes of the fitted `model_`.

    Where that gives an array with a value for each candidate, this gives a series by identifier.
    """

    def __init__(self, model: Model) -> None:
        self.model_ = model

    def __getattr__(self, name: str) -> Any:
        if name == "model_" or name.startswith("__"):  # asked for while it is copied or unpickled
            raise AttributeError(name)
        return getattr(self.model_, name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *dir(self.model_)})

    def __repr__(self) -> str:
        return repr(self.model_)

    def predict(self, X: Any, covariates: Any = None, **matrices: Any) -> Any:
        """Total genetic values plus the fixed part; without covariates, its training mean."""
        return _labelled(self.model_.predict(X, covariates, **matrices), X, "prediction")

    def breeding_values(self, X: Any) -> Any:
        """The additive, inherited part of the genetic values."""
        return _labelled(self.model_.breeding_values(X), X, "breeding_value")

    def reliabilities(self, X: Any) -> Any:
        """The squared accuracy to expect of the breeding values, for a model with a background."""
        return _labelled(self.__getattr__("reliabilities")(X), X, "reliability")


def _labelled(values: Any, X: Any, name: str) -> Any:
    names = sample_names(with_named_rows(X))
    if names is None and not isinstance(X, dict) and np.ndim(X) == 1:  # they are the identifiers
        names = as_names(X)
    if names is None or not isinstance(values, np.ndarray) or values.ndim != 1:
        return values
    return pd.Series(values, pd.Index(names, name="id"), name=name)
