"""The marker mixture and the networks of `MixedSparseNet`, blended with its background.

Every part predicts the same held-out individuals, and the blend follows their errors.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .. import _core
from ..data.arrays import Floats, Indices
from ..data.genotypes import core_inputs
from ..data.training import TrainingSet
from ..mixed.fitting import FurtherParts
from ..mixed.level_space import LevelSystem
from ..mixed.solution import Solution, held_out_values
from .effects import linear_values, marker_statistics
from .level_losses import PlainLoss, ProjectionLoss
from .mixture import Mixture, fit_mixture
from .networks import Network
from .stacking import MANY_INDIVIDUALS, confidence, prior_weights, stack
from .training import BranchPlan, FittedNetworks, pooled, train
from .windows import Windows

# The mixture under the background has no validation of its own. Mean accuracy on 28 real traits is
# flat to 0.001 for weights from 0.2 to 0.5. Projecting its markers may take this many steps.
_BENEATH_WEIGHT = 0.25
_MOST_PROJECTED = 1e11
# The variance that it is expected to add to the background's.
_ADDED_HERITABILITY = 0.1
# Mean accuracy on real traits of up to 3,000 individuals gains nothing from more.
_FEW_SWEEPS = 100
# Enough to place the mixture among the other parts.
_VALIDATING_SWEEPS = 50
_LEAST_INDIVIDUALS = 10


@dataclass(frozen=True)
class SparseParts:
    """What `MixedSparseNet` adds to its background. All are already scaled by their weights.

    Attributes:
        network, networks: The averaged and the single networks.
        linear, means: The mixture's effects (p,), and the allele counts that they are about.
        effects, importances: Each marker's average allele effect in both, and its share (p,).
        weights: Of each part in the blend.
        probabilities, windows: From the mixture's posterior; see `Mixture` and `Windows`.
        sampling_error: The variance of the sampler's error, over the genetic variance.
    """

    network: Network
    networks: list[Network]
    l1: float
    path: dict[str, Floats]
    linear: Floats
    means: Floats
    effects: Floats
    importances: Floats
    weights: dict[str, float] | None = None
    probabilities: Floats | None = None
    windows: Windows | None = None
    sampling_error: float = 0.0

    def values(self, inputs: _core.Inputs, threads: int) -> list[Floats]:
        """The network's and the mixture's part (n,) of the genetic values."""
        network = self.network.branches[0].predict(inputs, threads)
        return [network, linear_values(inputs, self.linear, self.means, threads)]


@dataclass(frozen=True)
class Blend:
    """The result of the fit: what the model keeps, and what its background must know.

    Attributes:
        values: The network's and the mixture's, for the genotyped individuals (2, q).
        mixture: The plain mixture's posterior, unless there was nothing to sample.
    """

    parts: SparseParts
    further: FurtherParts
    values: Floats
    mixture: Mixture | None


class Blender:
    """Fits the parts to the genotyped individuals, under a solved `background`."""

    def __init__(
        self,
        training: TrainingSet,
        background: Solution,
        hidden: list[int],
        options: _core.FitOptions,
    ) -> None:
        self._background, self._hidden, self._options = background, hidden, options
        self._threads = background.options.threads
        self._X = training.identity.genotypes
        self._inputs = core_inputs(self._X, self._threads)
        self._folds = _draw_folds(training, options.folds, options.seed)
        self._plain = PlainLoss(training, background)

    def fit(self, heritability: float) -> Blend:
        """The blend. `heritability` is the additive model's, and centres the mixture's prior."""
        with self._background.options.blas_threads(self._background.records):
            return self._fit(heritability)

    def _fit(self, heritability: float) -> Blend:
        background = self._background
        varied = background.unit > 0 and any(term.related for term in background.terms)
        plain = self._network(self._plain.core(self._folds))
        if not varied or self._folds.max() < 1 or len(self._folds) < _LEAST_INDIVIDUALS:
            return self._blend(plain.scaled(0), None, {"background": 1.0})
        sample = partial(
            fit_mixture,
            self._inputs,
            threads=self._threads,
            seed=self._options.seed,
            heritability=float(np.clip(heritability, 0.05, 0.9)),
        )
        trust = confidence(heritability * float(self._plain.weights.mean()))
        if isinstance(background.system, LevelSystem):
            return self._fit_exactly(sample, plain, trust)
        return self._fit_on_one_fold(sample, plain, trust)

    def _fit_exactly(
        self, sample: "partial[Mixture]", plain: FittedNetworks, trust: float
    ) -> Blend:
        """The blend of the exact form, where a mixture and a network are also fitted to what the
        background leaves. That finds the loci which follow the population's structure."""
        folds, loss = self._folds, ProjectionLoss(self._background)
        mixture = sample(self._plain.core(), folds=folds, max_sweeps=_FEW_SWEEPS)
        (levels, markers), beneath, penalties = self._inputs.shape, None, []
        if levels**2 * markers < _MOST_PROJECTED and loss.absorbed < levels / 2:
            settings = {"heritability": _ADDED_HERITABILITY, "absorbed": loss.absorbed}
            beneath = sample(loss.core(), max_sweeps=_FEW_SWEEPS, **settings)
            # A marker's evidence is x'Py over the root of x'Px, and not over its plain deviation.
            information = beneath.information / (beneath.information.mean() or 1)
            penalties = np.where(information > 0, information, 1).tolist()
        network = self._network(loss.core(folds), penalties)
        # The plain loss may be of adjusted means, whose errors are smaller than the projection's.
        # So the background is scored on it too, and the network keeps its gain over the background.
        projected, values = loss.held_out(folds)
        alone = np.empty(levels)
        for fold, of_others in enumerate(values.T):
            alone[folds == fold] = self._plain.errors(of_others, folds == fold)
        errors = [
            mixture.validation_residuals,
            alone - (projected - network.validation_residuals),
            plain.validation_residuals,
        ]
        shares = stack(alone, errors, self._plain.weights, prior_weights(levels), trust)
        # It takes the background's weight, and beyond that the others', lest a locus count twice.
        of_beneath = trust * _BENEATH_WEIGHT if beneath else 0.0
        shares *= 1 - np.clip(shares.sum() + of_beneath - 1, 0, of_beneath) / (shares.sum() or 1)
        of_mixture, of_network, of_plain = shares.tolist()
        of_background = 1 - float(shares.sum())
        under = of_network * _centred(network.values([self._inputs], self._threads))
        linear = of_mixture * mixture.effects
        if beneath:
            under += of_beneath * beneath.values
            linear += of_beneath * beneath.effects
        weights = {
            "background": of_background - of_beneath,
            "mixture": of_mixture + of_beneath,
            "network": of_network + of_plain,
        }
        networks = pooled(network.scaled(2 * of_network), plain.scaled(2 * of_plain))
        under_weights = of_background + of_network, of_beneath + of_network
        return self._blend(networks, (mixture, linear), weights, under, under_weights)

    def _fit_on_one_fold(
        self, sample: "partial[Mixture]", plain: FittedNetworks, trust: float
    ) -> Blend:
        """The blend of thousands of individuals, where one fold is enough to weigh the parts."""
        tested, loss = self._folds == 0, self._plain
        trial = sample(loss.core(without=tested), max_sweeps=_VALIDATING_SWEEPS)
        alone = loss.errors(held_out_values(self._background, tested), tested)
        errors = [loss.errors(trial.values, tested), plain.validation_residuals[tested]]
        prior = prior_weights(MANY_INDIVIDUALS)[[0, 2]]
        of_mixture, of_plain = stack(alone, errors, loss.weights[tested], prior, trust).tolist()
        weights = {
            "background": 1 - of_mixture - of_plain,
            "mixture": of_mixture,
            "network": of_plain,
        }
        mixture = sample(loss.core())
        linear = mixture, of_mixture * mixture.effects
        return self._blend(
            plain.scaled(of_plain), linear, weights, None, (weights["background"], 0)
        )

    def _network(self, loss: _core.Records, penalties: list[float] | None = None) -> FittedNetworks:
        plan = BranchPlan(self._inputs, self._hidden, [], penalties or [])
        return train([plan], loss, self._options, self._threads)

    def _blend(
        self,
        fitted: FittedNetworks,
        linear: tuple[Mixture, Floats] | None,
        weights: dict[str, float],
        under: Floats | None = None,
        under_weights: tuple[float, float] = (1.0, 0.0),
    ) -> Blend:
        inputs, threads, plain = self._inputs, self._threads, self._plain
        network, networks, outputs = fitted.appraise([inputs], plain.y, plain.weights, threads)
        effects, importances = marker_statistics(
            network.branches, None, self._X, outputs[0], threads
        )
        mixture, slopes = linear or (None, np.zeros(len(effects)))
        matrix = _core.Matrix(inputs, threads=threads)
        means = mixture.means if mixture else matrix.means
        importances += np.abs(slopes) * matrix.deviations
        values = np.array([outputs[0], linear_values(inputs, slopes, means, threads)])
        parts = SparseParts(
            network,
            networks,
            fitted.l1,
            fitted.path,
            slopes,
            means,
            effects + slopes,
            importances / (importances.sum() or 1),
            weights,
            mixture.probabilities if mixture else np.zeros(len(effects)),
            sampling_error=mixture.error if mixture else 0.0,
        )
        beneath = np.zeros(len(plain.y)) if under is None else under
        return Blend(
            parts, FurtherParts(values.sum(axis=0), beneath, *under_weights), values, mixture
        )


def _draw_folds(training: TrainingSet, count: int, seed: int) -> Indices:
    """Each genotyped individual's fold (q,). Nearly equal genotypes share one."""
    records = training.records
    groups = np.empty(records.levels, np.intp)
    groups[records.individuals] = training.identity.groups
    groups = np.unique(groups[: records.genotyped], return_inverse=True)[1]
    return np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % count


def _centred(values: Floats) -> Floats:
    return values - values.mean()
