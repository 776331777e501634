"""The options of the two models with a polygenic background, and their fit."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..data.training import Observations, TrainingSet
from ..mixed.background import Background
from ..mixed.fitting import BackgroundFit
from ..mixed.joint.variances import GivenJointVariances
from ..mixed.kernels import KERNELS
from ..mixed.options import BackgroundOptions
from ..mixed.problem import linear_models
from ..mixed.reuse import reusing_kernels
from ..mixed.solution import Solution
from ..mixed.terms import PERMANENT, RESIDUAL
from ..mixed.variances import GivenVariances
from ..runtime.parameters import flag, layer_sizes, seed_of
from ..runtime.resources import threads
from ..sparse.blend import Blender
from ..sparse.posterior import with_posterior
from ..sparse.training import fit_options
from .mixed_model import BlendedModel, MixedModel
from .model import Model
from .options import Options

# The default model's REML stops once a step promises less log-likelihood. That is a step of 1.4
# standard errors, which is still taken, and leaves a tenth of that.
_BLEND_GAIN = 1.0
# Among unrelated individuals a sharp Gaussian kernel is nearly the identity, and REML alone may
# give it the residual. On simulated inbred lines, the best 5% were promised twice what they
# delivered without a prior; 1.0 times at this strength, 1.1 at half of it and 0.9 at twice.
_ENVIRONMENT_PRIOR = 1.0


class _BackgroundOptions(Options):
    has_background = True
    prior: ClassVar[float] = 0.0  # see `SolverOptions`

    kernels: str | Sequence[str]
    form: str
    variances: Any
    pedigree: Any
    categorical: bool
    order: Any
    random_state: Any

    def takes_matrices(self) -> bool:
        return isinstance(self.kernels, str) and self.kernels == "precomputed"

    def is_categorical(self) -> bool:
        """Whether the records are classes, as they are wherever an order is given."""
        return bool(flag(self.categorical, "categorical")) or self.order is not None

    def keeps_outliers(self) -> bool:
        return super().keeps_outliers() or self.is_categorical()

    def _fit_observations(
        self, X: Any, observations: Observations, earlier: Model | None, **matrices: Any
    ) -> Model:
        if self.is_categorical() and observations.traits is not None:
            raise ValueError(
                "--categorical fits one trait at a time, without --joint or --environment"
            )
        if self.pedigree is not None and observations.traits is not None:
            from .joint_pedigree_fit import fit_joint_with_pedigree  # slow to import

            return fit_joint_with_pedigree(self, X, observations)
        if self.pedigree is not None:
            from .pedigree_fit import fit_with_pedigree  # slow to import

            model: Model = fit_with_pedigree(self, X, observations)
        else:
            model = super()._fit_observations(X, observations, earlier, **matrices)
        binary = len(pd.unique(observations.y)) == 2
        if binary and isinstance(model, MixedModel) and model.classes is None:
            model.background = replace(model.background, scale="observed")
        return model

    def _fit(self, training: TrainingSet, fields: dict[str, Any], earlier: Any) -> Model:
        if training.observations.traits is not None:
            from .joint_fit import fit_joint  # slow to import

            return fit_joint(self, training, fields)
        options = self.background_options()
        if not self.is_categorical():
            return self.fit_markers(training, fields, options)
        from .categorical import Categorical  # slow to import

        with reusing_kernels():
            scores = Categorical.of(
                training, self.order, linear_models(training, replace(options, prior=self.prior))
            )
            model = self.fit_markers(scores.working(), fields, scores.at_variances(options))
        return scores.completed(model, training.X)

    def fit_markers(
        self, training: TrainingSet, fields: dict[str, Any], options: BackgroundOptions
    ) -> MixedModel:
        """The model without its pedigree. `fields` are as for `_fit`."""
        return fit_gblup(training, fields, options)

    def background_options(self) -> BackgroundOptions:
        """The options of the mixed model."""
        kernels, variances = self.kernels, None
        if isinstance(self.variances, GivenJointVariances):
            raise ValueError("a joint model's variances need --joint or --environment")
        if self.variances is not None:
            kernels, variances = self._adapted(GivenVariances.of(self.variances))
        seed = seed_of(self.random_state)
        return BackgroundOptions(kernels, self.form, variances, threads(self.n_jobs), seed)

    def _adapted(self, given: GivenVariances) -> tuple[str | Sequence[str], GivenVariances]:
        """Kernels that were left at their default give way to those that have a variance."""
        if self.takes_matrices():
            return self.kernels, given
        wanted = [self.kernels] if isinstance(self.kernels, str) else list(self.kernels)
        if self.pedigree is not None:
            if self.kernels != type(self).kernels and wanted != ["additive"]:
                raise ValueError(
                    "with a pedigree, variances can be given for the additive kernel only"
                )
            return "additive", GivenVariances(given.additive or given.whole)
        if given.additive and not set(wanted) <= set(given.whole):
            given = GivenVariances(given.additive)
        named = [name for name in given.whole if name in KERNELS]
        default = self.kernels == type(self).kernels
        return (named if default and named else self.kernels), given


@dataclass(eq=False, repr=False)
class GBLUPOptions(_BackgroundOptions):
    """The mixed model ``y = Xb + u + random effects + e``, with one or several kernels.

    Args:
        kernels: One or several of "additive", "dominance", "balanced" (additive, with more weight
            on rare alleles), "gaussian" and "sharp_gaussian". With "precomputed", X holds
            relationship matrices in place of genotypes: an array or a labelled frame, or a list or
            dict of them, the first being the additive one.
        form: "exact" (direct), "large" (iterative, in linear time and memory), or "auto": exact up
            to 5,000 individuals, and with few markers.
        variances: Each term's variance by name, in place of REML's.
        pedigree: What `read_pedigree` gives. It makes the model single-step: every row of X informs
            the relationships, and individuals are known by their identifiers.
        keep_parents: Whether to keep parents that the genotypes rule out.
        categorical: Whether y holds ordered scores, or 0 and 1, for a threshold model. Values and
            variances are then those of the liability, and `probabilities` gives the classes'.
        order: The classes, lowest first, where y is text. It implies `categorical`.
        keep_outliers: Whether to fit gross outliers too, which are otherwise left out and listed.
        impute: Whether missing calls are imputed from linkage, or stand at the training mean.
        n_jobs: Threads; None takes as many as are allowed.
        random_state: Seeds the probes of the large form.
        verbose: As for `SparseNet`.

    Attributes:
        heritability_, heritability_error_: Narrow-sense, for a record of weight 1.
        variance_components_: The variance and the share of each term, with standard errors.
        form_: "exact" or "large".
    """

    kind: ClassVar[str] = "GBLUP"

    kernels: str | Sequence[str] = "additive"
    _: KW_ONLY
    form: str = "auto"
    variances: Any = None
    pedigree: Any = None
    keep_parents: bool = False
    categorical: bool = False
    order: Any = None
    keep_outliers: bool = False
    impute: bool = True
    n_jobs: int | None = None
    random_state: Any = 0
    verbose: bool | str = "auto"


@dataclass(eq=False, repr=False)
class BlendOptions(_BackgroundOptions):
    """``y = Xb + u + x'a + f(x) + e``: fixed effects, background, marker mixture and network.

    The background's variances come from REML. The mixture finds loci of moderate and large effect,
    and the L1 network dominance and interactions. They are blended by their out-of-fold errors.

    Args:
        hidden: The neurons in each hidden layer of the network.
        pedigree, keep_parents, categorical, order, keep_outliers, impute: As for `GBLUP`.
        kernels, form, variances: Likewise. With "precomputed" kernels there are no markers, and so
            no sparse parts.
        folds, n_starts, n_jobs, random_state, verbose: As for `SparseNet`.

    Attributes:
        explained_: The share of the variance of y, fixed effects aside, that each part explains.
        network_, networks_: The averaged and the single networks.
        blend_: The weight of the background, the mixture and the network.
        coefs_, intercepts_, linear_coef_: The network's weights, and the mixture's (p,).
        l1_, path_, history_, selected_markers_, marker_importances_: As for `SparseNet`.
        heritability_, heritability_error_, variance_components_, form_: As for `GBLUP`. The
            variances are those of what the sparse parts leave.
    """

    kind: ClassVar[str] = "MixedSparseNet"
    prior: ClassVar[float] = _ENVIRONMENT_PRIOR

    hidden: Any = (5,)
    kernels: str | Sequence[str] = ("balanced", "gaussian", "sharp_gaussian")
    _: KW_ONLY
    form: str = "auto"
    variances: Any = None
    pedigree: Any = None
    keep_parents: bool = False
    categorical: bool = False
    order: Any = None
    keep_outliers: bool = False
    impute: bool = True
    folds: int = 5
    n_starts: int = 1
    n_jobs: int | None = None
    random_state: Any = 0
    verbose: bool | str = "auto"

    def blending(self) -> Callable[[TrainingSet, Solution], Blender]:
        """What fits the sparse parts to a training set, under its solved background."""
        hidden = layer_sizes(self.hidden, "hidden")
        core = fit_options(self.folds, self.n_starts, self.random_state)
        core.l2 = 0  # the background is the ridge
        return partial(Blender, hidden=hidden, options=core)

    def blended(self, options: BackgroundOptions) -> BackgroundOptions:
        """The `options` of a background that has sparse parts beside it."""
        return replace(options, gain=_BLEND_GAIN, prior=self.prior)

    def fit_markers(
        self, training: TrainingSet, fields: dict[str, Any], options: BackgroundOptions
    ) -> MixedModel:
        blender = self.blending()
        if self.takes_matrices():
            background, fixed = BackgroundFit.of(training, options).completed()
            explained = _explained(training, background, np.zeros((0, 1)))
            return BlendedModel(
                **fields, fixed=fixed, background=background, sparse=None, explained_=explained
            )
        fit = BackgroundFit.of(training, self.blended(options), by_level=True)
        blend = blender(training, fit.whole).fit(fit.additive_share)
        (background, fixed), markers = fit.completed(blend.further), fields["marker_map_"]
        del fit  # frees its memory
        sparse = blend.parts
        if options.reliabilities:
            background, sparse = with_posterior(
                training, background, blend, markers, options.threads
            )
        explained = _explained(training, background, blend.values)
        return BlendedModel(
            **fields, fixed=fixed, background=background, sparse=sparse, explained_=explained
        )


def fit_gblup(
    training: TrainingSet, fields: dict[str, Any], options: BackgroundOptions
) -> MixedModel:
    """The background alone. `fields` are those that all models have, but for the fixed effects."""
    background, fixed = BackgroundFit.of(training, options).completed()
    return MixedModel(**fields, fixed=fixed, background=background)


def _explained(
    training: TrainingSet, background: Background, parts: np.ndarray
) -> dict[str, float]:
    """The sparse parts' covariances with their sum; the variance components share the rest."""
    records = training.records
    adjusted = records.least_squares.residuals(records.y[:, None])
    unit = np.ptp(adjusted) or 1.0
    scaled = parts / unit
    variance = np.sum((adjusted / unit) ** 2) / max(records.freedom, 1)
    total = max(variance, np.var(scaled.sum(axis=0))) or 1.0
    sparse = (scaled * scaled.sum(axis=0)).mean(axis=1) / total
    shares = dict(zip(["network", "linear"], sparse.tolist(), strict=False)) | {"background": 0.0}
    others = {PERMANENT, RESIDUAL, *records.factors}
    for name, share in background.variances.shares_by_name().items():
        part = name if name in others else "background"
        shares[part] = shares.get(part, 0) + float(1 - sparse.sum()) * share
    return shares
