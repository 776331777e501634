"""The models as scikit-learn estimators. Each is its options, and wraps the plain fitted model."""

import dataclasses
import os
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, column_or_1d

from ..data.alignment import AlignmentReport
from ..data.arrays import Floats, check_order, sample_names
from ..data.genotypes import Genotypes
from ..data.scores import ordered_values
from ..data.training import Observations
from .files import read_model
from .mixed_options import BlendOptions, GBLUPOptions
from .model import Model
from .network_options import ExtendedOptions, SparseOptions
from .options import Options, warn_about


class GenomicRegressor(RegressorMixin, BaseEstimator):
    """The base of every estimator. X is `Genotypes`, an array or a frame; NaN is a missing call.

    Attributes:
        model_: The fitted model, whose attributes are the estimator's too.
    """

    model_: Model

    def fit(self, X: Any, y: Any, sample_weight: Any = None, covariates: Any = None) -> Self:
        """Fit n records. Rows of X with one identifier are repeated records of an individual.

        Args:
            X: Shape (n, p).
            y: Phenotypes (n,).
            sample_weight: Shape (n,); a record's residual variance is proportional to 1 / weight.
            covariates: Unpenalised fixed effects, as a frame, dict or array with n rows. Numeric
                columns get a slope; text and categorical columns get an effect for each level.
        """
        return self._train(X, y, sample_weight, covariates)

    def predict(self, X: Any, covariates: Any = None) -> Floats:
        """Total genetic values (n,) plus the fixed part; without covariates, its training mean."""
        return self._fitted().predict(self._checked(X), covariates)

    def breeding_values(self, X: Any) -> Floats:
        """The additive, inherited part of the genetic values (n,), about the training mean."""
        return self._fitted().breeding_values(self._checked(X))

    def values(self, X: Any = None, covariates: Any = None, **options: Any) -> pd.DataFrame:
        """The id, prediction, breeding value, reliability, rank and call rate of each row of X."""
        return self._fitted().values(self._checked(X), covariates, **options)

    def marker_effects(self) -> pd.DataFrame:
        """A row a marker, with the average effect of one more copy of its counted allele."""
        return self._fitted().marker_effects()

    def fixed_effects(self) -> pd.DataFrame:
        """Slopes, and levels as deviations from the mean, with counts and standard errors."""
        return self._fitted().fixed_effects()

    def fixed_part(self, covariates: Any, records: int, average_unseen: bool = False) -> Floats:
        """What the covariates add to a prediction, shape (records,)."""
        return self._fitted().fixed_part(covariates, records, average_unseen)

    def align(self, X: Any) -> tuple[Any, AlignmentReport | None]:
        """X with the model's markers and counted alleles, and what that took (None for arrays)."""
        return self._fitted().align(X)

    def summary(self) -> str:
        """A readable account of the fit."""
        return self._fitted().summary()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model for `load_model`; for its owner only if it holds training individuals."""
        self._with_own_attributes().save(path)

    def shareable(self) -> "GenomicRegressor":
        """The additive marker-effect model, which holds no training individual."""
        return as_estimator(self._with_own_attributes().shareable())

    def _train(
        self, X: Any, y: Any, weights: Any, covariates: Any, random: Any = None, **matrices: Any
    ) -> Self:
        """Fits the model. A call that fails or is interrupted leaves the estimator as it was."""
        options: Any = self
        if not isinstance(options, Options):
            raise ValueError("marker effects are not fitted: take them from a model's shareable()")
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None")
        X = self._checked(X)
        if (order := getattr(self, "order", None)) is not None:
            y = ordered_values(order, y)
        observations = Observations.of(X, _vector(y), _vector(weights), covariates, random)
        model = options.fit_model(X, observations, vars(self).get("model_"), **matrices)
        warn_about(model, ConvergenceWarning)
        self.model_ = model
        return self

    def _checked(self, X: Any) -> Any:
        """X, after scikit-learn's checks if its container is unusual, for their usual messages."""
        usual = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiu"
        if usual or isinstance(X, Genotypes | np.ma.MaskedArray) or hasattr(X, "columns"):
            return X
        if isinstance(self, Options) and self.takes_matrices():
            return X
        if hasattr(self, "pedigree_") and (X is None or np.ndim(X) == 1):
            return X  # identifiers
        return check_array(X, dtype=[np.float64, np.float32, np.int8], ensure_all_finite=False)

    def _fitted(self) -> Any:
        """The model, on as many threads as the estimator now has."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")
        model, n_jobs = self.model_, vars(self).get("n_jobs")
        if model.parameters.get("n_jobs") == n_jobs:
            return model
        return dataclasses.replace(model, parameters=model.parameters | {"n_jobs": n_jobs})

    def _with_own_attributes(self) -> Model:
        """The model, with the attributes that were since given to the estimator."""
        model = self._fitted()
        own = {k: v for k, v in vars(self).items() if _is_fitted_name(k) and k != "model_"}
        fields = {f.name: own.pop(f.name) for f in dataclasses.fields(model) if f.name in own}
        return dataclasses.replace(model, **fields, extras=model.extras | own)

    def __getattr__(self, name: str) -> Any:
        if _is_fitted_name(name) and (model := vars(self).get("model_")) is not None:
            return model.extras[name] if name in model.extras else getattr(model, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __dir__(self) -> list[str]:
        fitted = dir(self.model_) if self.__sklearn_is_fitted__() else []
        names = (name for name in fitted if _is_fitted_name(name) and hasattr(self, name))
        return [*super().__dir__(), *names]

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self, Options) and self.takes_matrices()
        tags.input_tags.allow_nan = not tags.input_tags.pairwise
        return tags


def _is_fitted_name(name: str) -> bool:
    """Whether this names a fitted attribute, by scikit-learn's custom."""
    return name.endswith("_") and not name.startswith("_")


def _vector(values: Any) -> Any:
    if values is None or isinstance(values, pd.Series):
        return values
    checked = check_array(values, dtype=np.float64, ensure_2d=False, ensure_all_finite=False)
    checked = column_or_1d(checked, warn=True)
    return pd.Series(checked, values.index) if isinstance(values, pd.DataFrame) else checked


class _BackgroundRegressor(GenomicRegressor):
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, covariates: Any = None, random: Any = None
    ) -> Self:
        """Fit n records, as `SparseNet.fit` does. Each column of `random` is a random effect."""
        return self._train(X, y, sample_weight, covariates, random)

    def reliabilities(self, X: Any) -> Floats:
        """The squared accuracy (n,) to expect of the breeding values."""
        return self._fitted().reliabilities(self._checked(X))

    def probabilities(self, X: Any, covariates: Any = None) -> pd.DataFrame:
        """A threshold model's chance of each class in a new record, with a row for each of X."""
        return self._fitted().probabilities(self._checked(X), covariates)

    def components(self) -> pd.DataFrame:
        """The trait's variances, as ``sparsegs fit --components`` writes them."""
        return self._fitted().components()

    def correlations(self, term: str | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A joint model's genetic correlations, or another term's, and their standard errors."""
        return self._fitted().correlations(term)


class GBLUP(_BackgroundRegressor, GBLUPOptions):
    __doc__ = GBLUPOptions.__doc__


class MixedSparseNet(_BackgroundRegressor, BlendOptions):
    __doc__ = BlendOptions.__doc__

    def windows(self) -> pd.DataFrame:
        """Groups of linked markers, by falling share of the genetic variance."""
        return self._fitted().windows()

    def contributions(self, X: Any) -> pd.DataFrame:
        """Each part's share of the predictions; the background's includes the intercept."""
        return self._fitted().contributions(self._checked(X))


class SparseNet(GenomicRegressor, SparseOptions):
    __doc__ = SparseOptions.__doc__


class ExtendedSparseNet(GenomicRegressor, ExtendedOptions):
    __doc__ = ExtendedOptions.__doc__

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        covariates: Any = None,
        dominance: Any = None,
    ) -> Self:
        """Fit n records, as `SparseNet.fit` does. `dominance` (n, q) by default comes from X."""
        check_order(sample_names(X), dominance=dominance)
        return self._train(X, y, sample_weight, covariates, dominance=dominance)

    def predict(self, X: Any, covariates: Any = None, dominance: Any = None) -> Floats:
        """Total genetic values (n,) plus the fixed part. Give `dominance` if `fit` had it."""
        return self._fitted().predict(self._checked(X), covariates, dominance)

    def contributions(self, X: Any, dominance: Any = None) -> pd.DataFrame:
        """Each network's part of the genetic values, as a deviation from its training mean."""
        return self._fitted().contributions(self._checked(X), dominance)


class MarkerEffectModel(GenomicRegressor):
    """Predicts the training mean plus the breeding value. Made by a fitted model's `shareable`."""

    kind = "MarkerEffectModel"


_KINDS = (GBLUP, MixedSparseNet, SparseNet, ExtendedSparseNet, MarkerEffectModel)


def as_estimator(options: Model | Options) -> Any:
    """The estimator of a plain model, fitted; or that of a model's options."""
    estimator = {cls.__name__: cls for cls in _KINDS}[options.kind]()
    if isinstance(options, Options):
        return estimator.set_params(**options.parameters())
    own = estimator.get_params()
    estimator.model_ = options
    if "pedigree" in own:
        estimator.pedigree = getattr(options, "pedigree_", None)
        del own["pedigree"]
    return estimator.set_params(**{k: v for k, v in options.parameters.items() if k in own})


def load_model(path: str | os.PathLike[str]) -> Any:
    """Read a model written by `save`. A damaged, truncated or newer file raises ValueError."""
    return as_estimator(read_model(path))
