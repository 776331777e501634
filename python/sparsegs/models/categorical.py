"""The fit of a categorical trait: any model with a background, on working records of liability."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from ..data.arrays import Floats, Indices
from ..data.design import Design, FixedEffects
from ..data.least_squares import LeastSquares, incidence
from ..data.pedigree import as_names
from ..data.scores import MOST_CLASSES, listed_order
from ..data.training import TrainingSet
from ..mixed.options import BackgroundOptions
from ..mixed.solution import LinearModel
from ..mixed.terms import PERMANENT, RESIDUAL
from ..mixed.threshold import Liabilities, liabilities_of
from ..mixed.variances import GivenVariances, Variances
from .classes import Classes
from .mixed_model import BlendedModel, MixedModel

_FIXED = "fixed effect "
_Fitted = TypeVar("_Fitted", bound=MixedModel)


@dataclass(frozen=True)
class Categorical:
    """A training set of scores, and their liabilities.

    Attributes:
        names, scores, counts: Each class as text and as a number, and its number of records.
        dropped: Kernels that were asked for, but do not vary.
    """

    training: TrainingSet
    names: list[str]
    scores: Floats
    counts: np.ndarray
    liabilities: Liabilities
    dropped: Sequence[str]

    @classmethod
    def of(cls, training: TrainingSet, order: Any, models: list[LinearModel]) -> Self:
        """Finds the liabilities of the records. With an `order`, their values are places in it."""
        records = training.records
        seen, classes = np.unique(records.y, return_inverse=True)
        names = as_names(seen).tolist() if order is None else listed_order(order)
        scores = seen if order is None else np.arange(len(names), dtype=float)
        if len(seen) > MOST_CLASSES:
            raise ValueError(
                f"the trait has {len(seen):,} different values, and a categorical one at most "
                f"{MOST_CLASSES}: fit it as a measurement"
            )
        if not np.isin(seen, scores).all():
            raise ValueError("with an order, the records must be its classes")
        counts = np.bincount(np.searchsorted(scores, records.y), minlength=len(scores))
        if len(seen) < 2:
            raise ValueError(
                f"all records are of the class {names[counts.argmax()]!r}; a threshold model "
                "needs two"
            )
        weights = training.observations.weights
        if weights is not None and not 0.1 < weights.mean() < 10:
            raise ValueError(
                f"the weights average {weights.mean():.3g}, but a threshold model's variances and "
                "probabilities are for a record of weight 1: divide them by a usual record's"
            )
        slopes, groups = _slopes_and_groups(training.design)
        records = replace(records, y=classes.astype(float), fixed=slopes.matrix)
        found = liabilities_of(records, groups, models)
        return cls(training, names, scores, counts, found, models[-1].dropped)

    def working(self) -> TrainingSet:
        """The training set with the working records in place of the scores.

        Its fixed factors have become random ones.
        """
        found, records = self.liabilities, self.training.records
        slopes, groups = _slopes_and_groups(self.training.design)
        records = replace(
            records,
            y=found.values,
            weights=1 / found.noise,
            fixed=slopes.matrix,
            factors=records.factors | groups,
        )
        observations = replace(self.training.observations, y=records.y, weights=records.weights)
        return replace(self.training, records=records, observations=observations, design=slopes)

    def at_variances(self, options: BackgroundOptions) -> BackgroundOptions:
        """The `options` with the variances at which to fit the `working` set."""
        found = self.liabilities.working_variances()
        whole = dict.fromkeys([*self.dropped, PERMANENT], 0.0) | found[-1]
        return replace(options, variances=GivenVariances(whole, found[0]))

    def completed(self, model: _Fitted, X: Any) -> _Fitted:
        """The `model` of the `working` set with its classes. The observations point into X."""
        liabilities, background = self.liabilities, model.background
        predictions = model.record_values(X, self.training.observations)["prediction"].to_numpy()
        additive, whole = liabilities.variances[0], liabilities.variances[-1]
        fixed, parts, error = self._fixed_effects(predictions, additive)
        edges = np.concatenate([[-np.inf], liabilities.thresholds - parts.mean(), [np.inf]])
        classes = Classes(
            self.names,
            self.scores,
            self.counts,
            edges[np.cumsum(self.counts > 0)[:-1]],
            liabilities.total,
            float(parts.var()),
            error,
        )
        background = replace(
            background,
            whole=whole,
            additive=additive,
            variances=whole,
            mean_weight=float(self.training.records.weights.mean()),
            scale="liability",
        )
        others = {PERMANENT, RESIDUAL, *self.training.records.factors}
        if additive.names[0] not in others:
            heritability, spread = float(additive.shares[0]), float(additive.share_errors[0])
            background = replace(background, heritability=heritability, heritability_error=spread)
        changes: dict[str, Any] = {"phenotype_mean_": float(predictions.mean())}
        if isinstance(model, BlendedModel):
            changes["explained_"] = _explained(model.explained_, whole.shares_by_name(), others)
        return replace(model, background=background, fixed=fixed, classes=classes, **changes)

    def _fixed_effects(
        self, predictions: Floats, variances: Variances
    ) -> tuple[FixedEffects, Floats, float]:
        """Fixed effects with shrunken levels, their part (n,), and its mean error variance.

        They are fitted to what the `predictions` (n,) leave.
        """
        liabilities, design, records = self.liabilities, self.training.design, self.training.records
        ridge = np.zeros(design.matrix.shape[1])
        for covariate, span in zip(design.covariates, design.spans(), strict=True):
            ridge[span] = 1 / liabilities.factor_variances.get(_FIXED + covariate.name, np.inf)
        blocks, ridges, of_term = [design.matrix], [ridge], variances.by_name()
        for name, levels in records.factors.items():
            if of_term[name] > 0:
                blocks.append(incidence(levels, int(levels.max()) + 1))
                ridges.append(np.full(blocks[-1].shape[1], 1 / of_term[name]))
        matrix, penalties = sparse.hstack(blocks, format="csr"), np.concatenate(ridges)
        rest = (liabilities.values - predictions)[:, None]
        coefficients = LeastSquares(matrix, 1 / liabilities.noise, penalties).coefficients(rest)
        coefficients = coefficients[: len(ridge), 0]
        # The errors allow for genetic values that are not known.
        genetic = variances.shares[0] * liabilities.total
        vague = LeastSquares(matrix, 1 / (liabilities.noise + genetic), penalties)
        fixed = design.estimates(coefficients, vague.covariance, 1.0, records.least_squares)
        padded = sparse.csr_array(
            (design.matrix.data, design.matrix.indices, design.matrix.indptr), matrix.shape
        )
        error = float(vague.normal.quadratic_forms(padded).mean())
        return fixed, design.matrix @ coefficients, error


def _slopes_and_groups(design: Design) -> tuple[Design, dict[str, Indices]]:
    """The design of the intercept and the slopes, and each record's level of each factor."""
    columns = design.matrix.indices.reshape(design.matrix.shape[0], -1)
    kept, slopes, scales, groups = [0], [], [], {}
    for k, (covariate, span) in enumerate(zip(design.covariates, design.spans(), strict=True)):
        if covariate.levels is None:
            kept.append(span.start)
            slopes.append(covariate)
            scales.append(design.scales[k])
        elif len(covariate.levels) > 1:
            groups[_FIXED + covariate.name] = (columns[:, k + 1] - span.start).astype(np.intp)
    return Design(design.matrix[:, kept], slopes, scales), groups


def _explained(
    working: dict[str, float], shares: dict[str, float], others: set[str]
) -> dict[str, float]:
    """The liability's `shares`, with the genetic one divided as in the `working` records."""
    genetic = [name for name in working if name not in others and not name.startswith(_FIXED)]
    parts = {name: max(working[name], 0) for name in genetic}
    rest = {name: share for name, share in shares.items() if name in others}
    factor = (1 - sum(rest.values())) / (sum(parts.values()) or 1)
    return {name: factor * share for name, share in parts.items()} | rest
