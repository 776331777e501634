"""Any scikit-learn estimator, in the shape of this package's options and models."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..data.arrays import take_rows
from ..data.training import Observations
from ..models.inputs import fit_arguments, kind_of, model_arguments
from ..models.options import Options
from ..runtime.parameters import seed_of


def as_options(estimator: Any) -> Any:
    """An unfitted copy of one of this package's estimators; for any other, a `Foreign`."""
    if not hasattr(estimator, "get_params"):
        raise ValueError(
            f"model must be an estimator, or a dict of them by name; got {estimator!r}"
        )
    copy = clone(estimator)
    if isinstance(getattr(copy, "random_state", None), np.random.RandomState):
        copy.random_state = seed_of(copy.random_state)  # or each fit would move the next one's
    methods = (getattr(type(copy), name, None) for name in ("fit", "predict"))
    ours = all(getattr(method, "__module__", "").startswith("sparsegs.") for method in methods)
    return copy if ours and isinstance(copy, Options) else Foreign(copy)


@dataclass
class Foreign:
    """An estimator that is known only by its `fit` and `predict`. It has no breeding values."""

    estimator: Any
    random_state: Any = None

    has_background = False

    @property
    def kind(self) -> str:
        return kind_of(self.estimator)

    def parameters(self) -> dict[str, Any]:
        """The seed, and whatever GBLUP can take from a subclass of this package's estimators."""
        given = self.estimator.get_params(deep=False)
        if isinstance(self.estimator, Options):
            return given
        return {name: given[name] for name in ("n_jobs", "random_state") if name in given}

    def fit_model(self, X: Any, observations: Observations) -> "Foreign":
        estimator = clone(self.estimator)
        if self.random_state is not None:
            estimator.set_params(random_state=self.random_state)
        return Foreign(estimator.fit(**fit_arguments(estimator, X, observations)))

    def record_values(self, X: Any, observations: Observations) -> pd.DataFrame:
        arguments = model_arguments(self.kind, take_rows(X, observations.rows))
        predictions = np.ravel(self.estimator.predict(**arguments))
        return pd.DataFrame({"prediction": predictions, "breeding_value": np.nan})

    def cautions(self) -> dict[str, str]:
        return {}
