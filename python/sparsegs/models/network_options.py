"""The options of the two plain networks, and their fit."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from .. import _core
from ..data.arrays import take_rows
from ..data.genotypes import column_names
from ..data.training import TrainingSet
from ..runtime.parameters import flag, layer_sizes, penalties, whole_number
from ..runtime.resources import threads
from ..sparse.branch_inputs import BranchInputs
from ..sparse.losses import RecordLoss
from ..sparse.training import BranchPlan, fit_options, train
from .model import Model
from .network_model import ExtendedModel, NetworkModel
from .options import Options


class _NetworkOptions(Options):
    """What the two share. A subclass has the parameters, and implements `_plans`."""

    l1: Any
    l2: float | str
    standardize: bool
    random_state: Any
    marker_penalties: Any
    group_share: float
    limit_gain: bool | str
    inputs: str
    folds: int
    n_starts: int
    warm_start: bool
    max_iter: int
    tol: float
    verbose: bool | str

    def _fit(
        self, training: TrainingSet, fields: dict[str, Any], earlier: Any, dominance: Any = None
    ) -> Model:
        options, n_threads, start = self._core_options(), threads(self.n_jobs), None
        if flag(self.warm_start, "warm_start") and earlier is not None:
            if earlier.marker_map_ != fields["marker_map_"] or self.inputs != "markers":
                raise ValueError(
                    "a warm start needs marker inputs, and the markers of the earlier fit"
                )
            start = earlier.networks_[0].branches
        extended, rows = isinstance(self, ExtendedOptions), training.observations.rows
        if extended:
            fields |= {"dominance_columns_": column_names(dominance)}
        if dominance is not None and len(dominance) != len(training.X):
            raise ValueError(f"dominance has {len(dominance)} rows, but X has {len(training.X)}")
        X, dominance = take_rows(training.X, rows), take_rows(dominance, rows)
        source = BranchInputs.learn(X, self.inputs, extended, dominance)
        inputs = source.views(X, dominance, n_threads)

        loss = RecordLoss(training, tuned=options.l1 is None)
        fitted = train(self._plans(inputs), loss.core, options, n_threads, start)
        fixed, fixed_part, intercept = loss.fixed_effects(fitted.values(inputs, n_threads))
        if training.design.covariates:  # the core's intercept belongs to its own coding of them
            fitted = fitted.moved_to(intercept)
        network, networks, parts = fitted.appraise(
            inputs, training.records.y - fixed_part, loss.weights, n_threads
        )
        effects, importances = source.marker_statistics(network.branches, X, parts, n_threads)
        return (ExtendedModel if extended else NetworkModel)(
            **fields,
            fixed=fixed,
            network_=network,
            networks_=networks,
            l1_=np.array(self.l1, float) if np.ndim(self.l1) else fitted.l1,
            l2_=fitted.l2,
            path_=fitted.path,
            branch_inputs_=source,
            allele_effects_=effects,
            marker_importances_=importances,
        )

    def _plans(self, inputs: list[_core.Inputs]) -> list[BranchPlan]:
        """A plan for each branch that has inputs; see `_plan`."""
        raise NotImplementedError

    def _plan(self, inputs: _core.Inputs, hidden: list[int], factors: Any = 1.0) -> BranchPlan:
        """Per-layer numbers for `l1` become factors of an overall penalty of 1."""
        layers = np.full(len(hidden) + 1, factors)
        if np.ndim(self.l1):
            layers = layers * penalties(self.l1, "l1", len(layers), "a layer of weights")
        markers: list[float] = []
        if self.marker_penalties is not None:
            count = inputs.shape[1]
            markers = penalties(
                self.marker_penalties, "marker_penalties", count, "an input"
            ).tolist()
        return BranchPlan(inputs, hidden, layers.tolist(), markers)

    def _core_options(self) -> _core.FitOptions:
        options = fit_options(self.folds, self.n_starts, self.random_state)
        if not isinstance(self.l1, str):
            options.l1 = 1.0 if np.ndim(self.l1) else penalties(self.l1, "l1")[0]
        elif self.l1 != "cv":
            raise ValueError(f"l1 must be 'cv', a number or a number a layer, got {self.l1!r}")
        if not (isinstance(self.l2, str) and self.l2 == "auto"):
            options.l2 = penalties(self.l2, "l2")[0]
        options.group_share = penalties(self.group_share, "group_share")[0]
        options.tolerance = penalties(self.tol, "tol")[0]
        options.max_iterations = whole_number(self.max_iter, "max_iter", 1)
        options.standardize = bool(flag(self.standardize, "standardize"))
        options.limit_gain = flag(self.limit_gain, "limit_gain", automatic=True)
        return options


@dataclass(eq=False, repr=False)
class SparseOptions(_NetworkOptions):
    """A tanh network that minimises ``sum_i w_i r_i^2 + sum_r l1_r |t_r| + l2 sum_r t_r^2``.

    Args:
        hidden: The neurons in each hidden layer; ``()`` gives a linear model.
        l1: The penalty on weights and hidden biases: a number, a number for each layer of weights
            (one more than `hidden` has), or "cv" to tune it and average the folds' networks.
        l2: A ridge penalty on the same parameters; with `limit_gain`, on the first layer only.
            "auto" is 0, but with ``l1="cv"`` on small data a strong one is tried as well.
        standardize: Whether the penalties refer to inputs and y of unit variance.
        n_jobs: Threads; None takes what OpenMP allows. The result does not depend on it.
        random_state: Seeds the folds and the starting weights.
        marker_penalties: Shape (p,): factors on each marker's L1 penalty. 0 leaves it unpenalised.
        group_share: From 0 to 1: how much of `l1` falls on the Euclidean norm of all the weights
            that leave a marker or a neuron, which removes them together.
        limit_gain: Whether each neuron's outgoing weights get a budget in place of most of their
            penalty, which steadies the path; "auto" when `l1` is "cv". See docs/method.md.
        inputs: "markers", or "relationships" with the training individuals, computed from X.
        folds: The number of folds of the inner cross-validation.
        n_starts: Repeats of the fit, with other starting weights and folds, which are averaged.
        warm_start: Start from the previous fit's first network; needs a number for `l1`.
        max_iter: The limit on the solver's iterations at one penalty.
        tol: The solver stops when its iterations gain less than this share of the objective.
        verbose: Whether to show progress; "auto" for long fits on a terminal or in a notebook.
        keep_outliers: Whether to fit gross outliers too, which are otherwise left out and listed.
        impute: Whether missing calls are imputed from linkage, or stand at the training mean.

    Attributes:
        coefs_, intercepts_: The weights as in scikit-learn's MLPRegressor, in the units of X and y.
        networks_: The single networks that the model averages; `network_` is that average.
        l1_, l2_: The penalties used.
        path_: When tuned: arrays "l1", "validation_error", "training_error" and "nonzero".
        history_, stop_reason_, n_iter_: The objective by iteration and why the solver stopped, for
            the first network, or for one that did not converge.
        training_error_: The mean squared error on the training records.
        n_nonzero_, selected_markers_: The count of parameters, and the indices of inputs, in use.
        marker_importances_: Shape (p,), adding up to 1.
        aic_, bic_: The means of the single networks' criteria.
    """

    kind: ClassVar[str] = "SparseNet"

    hidden: Any = (5,)
    l1: Any = "cv"
    l2: float | str = "auto"
    standardize: bool = True
    n_jobs: int | None = None
    random_state: Any = 0
    _: KW_ONLY
    marker_penalties: Any = None
    group_share: float = 0.0
    limit_gain: bool | str = "auto"
    inputs: str = "markers"
    folds: int = 5
    n_starts: int = 1
    warm_start: bool = False
    max_iter: int = 5000
    tol: float = 1e-7
    verbose: bool | str = "auto"
    keep_outliers: bool = False
    impute: bool = True

    def _plans(self, inputs: list[_core.Inputs]) -> list[BranchPlan]:
        return [self._plan(inputs[0], layer_sizes(self.hidden, "hidden"))]


@dataclass(eq=False, repr=False)
class ExtendedOptions(_NetworkOptions):
    """``y = mu + f_a(x) + f_d(z) + e``, where z is heterozygosity or a row of a dominance matrix.

    Args:
        hidden_additive, hidden_dominance: The neurons in each network's hidden layers.
        dominance_penalty: Multiplies the dominance network's L1 penalty: a number, or a number for
            each of its layers of weights.

    Other parameters and the attributes are those of `SparseNet`. `coefs_` and `intercepts_` are
    the additive network's, with the model's intercept; `dominance_coefs_` and
    `dominance_intercepts_` are the other's. Without heterozygotes only the additive one is fitted.
    """

    kind: ClassVar[str] = "ExtendedSparseNet"

    hidden_additive: Any = (5,)
    hidden_dominance: Any = (5,)
    l1: Any = "cv"
    l2: float | str = "auto"
    standardize: bool = True
    n_jobs: int | None = None
    random_state: Any = 0
    _: KW_ONLY
    dominance_penalty: Any = 1.0
    marker_penalties: Any = None
    group_share: float = 0.0
    limit_gain: bool | str = "auto"
    inputs: str = "markers"
    folds: int = 5
    n_starts: int = 1
    warm_start: bool = False
    max_iter: int = 5000
    tol: float = 1e-7
    verbose: bool | str = "auto"
    keep_outliers: bool = False
    impute: bool = True

    def _plans(self, inputs: list[_core.Inputs]) -> list[BranchPlan]:
        additive = self._plan(inputs[0], layer_sizes(self.hidden_additive, "hidden_additive"))
        hidden = layer_sizes(self.hidden_dominance, "hidden_dominance")
        factors = penalties(
            self.dominance_penalty, "dominance_penalty", len(hidden) + 1, "a layer of weights"
        )
        return [additive, *(self._plan(view, hidden, factors) for view in inputs[1:])]
