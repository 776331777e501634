"""One call of the core's fit: its arguments checked, its progress shown, its result converted."""

from dataclasses import dataclass, replace
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from ..data.arrays import Floats
from ..runtime.parameters import seed_of, whole_number
from ..runtime.progress import stage
from ..runtime.resources import require_memory
from .networks import Branch, Network

_PATH_COLUMNS = ("l1", "validation_error", "training_error", "nonzero")


class BranchPlan(NamedTuple):
    """A branch to fit. Empty penalty factors are all 1."""

    inputs: _core.Inputs
    hidden: list[int]
    layer_penalties: list[float]
    marker_penalties: list[float]


@dataclass(frozen=True)
class FittedNetworks:
    """The core's result; a network is a list of branches and an intercept."""

    average: tuple[list[Branch], float]
    networks: list[tuple[list[Branch], float]]
    solvers: list[_core.SolverSummary]
    l1: float
    l2: float
    path: dict[str, Floats]
    validation_residuals: Floats

    def scaled(self, factor: float) -> "FittedNetworks":
        """These networks, with every branch's output multiplied by `factor`."""
        average, *networks = (
            ([branch.scaled(factor) for branch in branches], intercept)
            for branches, intercept in (self.average, *self.networks)
        )
        return replace(self, average=average, networks=networks)

    def values(self, inputs: list[_core.Inputs], threads: int) -> Floats:
        """The average network's output (n,), without its intercept."""
        pairs = zip(self.average[0], inputs, strict=True)
        return np.sum([branch.predict(view, threads) for branch, view in pairs], axis=0)

    def moved_to(self, intercept: float) -> "FittedNetworks":
        """These networks, with all intercepts shifted alike so that their average has this one."""
        shift = intercept - self.average[1]
        networks = [(branches, own + shift) for branches, own in self.networks]
        return replace(self, average=(self.average[0], intercept), networks=networks)

    def appraise(
        self, inputs: list[_core.Inputs], y: Floats, weights: Floats | None, threads: int
    ) -> tuple[Network, list[Network], Floats]:
        """The average network, the single ones, and the average's parts (branches, n).

        Each branch is moved to a mean of zero over the training `inputs`.
        """

        def network(fitted: tuple[list[Branch], float], parts: Floats, solver: Any) -> Network:
            branches, intercept = fitted
            means = parts.mean(axis=1)
            centred = [branch.shifted(-mean) for branch, mean in zip(branches, means, strict=True)]
            with np.errstate(over="ignore"):
                error = float(np.average((y - intercept - parts.sum(axis=0)) ** 2, weights=weights))
            total = float(intercept + means.sum())
            return Network(centred, total, solver.stop_reason, solver.history, error, len(y))

        outputs = np.array(
            [
                [
                    branch.predict(view, threads)
                    for branch, view in zip(branches, inputs, strict=True)
                ]
                for branches, _ in self.networks
            ]
        )
        parts = outputs.mean(axis=0)
        least_done = max(self.solvers, key=lambda run: run.stop_reason == "iteration limit")
        return (
            network(self.average, parts, least_done),
            list(map(network, self.networks, outputs, self.solvers)),
            parts - parts.mean(axis=1, keepdims=True),
        )


def train(
    plans: list[BranchPlan],
    records: _core.Records,
    options: _core.FitOptions,
    threads: int,
    warm_start: list[Branch] | None = None,
) -> FittedNetworks:
    """Fit the branches jointly. The GIL is released, and Ctrl-C raises KeyboardInterrupt."""
    networks = options.starts * (options.folds if options.l1 is None else 1)
    require_memory(
        networks * sum(map(_working_bytes, plans)),
        f"Fitting {networks} networks",
        "Use fewer neurons, folds or starts.",
    )
    with stage("network") as reached:
        steps = count(1)

        def progress(l1: float, validation_error: float, nonzero: float) -> None:
            reached(f"at penalty {next(steps)}: l1 {l1:.3g}, {nonzero:.0f} weights")

        result = _core.fit(plans, records, options, warm_start, progress, threads)

    def convert(network: tuple[list[Any], float]) -> tuple[list[Branch], float]:
        parts, intercept = network
        pairs = zip(plans, parts, strict=True)
        return [Branch(plan.inputs.shape[1], *part) for plan, part in pairs], intercept

    path = np.reshape(result["path"], (-1, len(_PATH_COLUMNS))).T.copy()
    return FittedNetworks(
        convert(result["network"]),
        [convert(network) for network in result["networks"]],
        result["solvers"],
        result["l1"],
        result["l2"],
        dict(zip(_PATH_COLUMNS, path, strict=True)),
        result["validation_residuals"],
    )


def pooled(first: FittedNetworks, second: FittedNetworks) -> FittedNetworks:
    """The plain average of two trainings of the same branches, with the first one's path."""
    branches = [_halfway(*pair) for pair in zip(first.average[0], second.average[0], strict=True)]
    return replace(
        first,
        average=(branches, first.average[1] / 2 + second.average[1] / 2),
        networks=first.networks + second.networks,
        solvers=first.solvers + second.solvers,
    )


def _halfway(first: Branch, second: Branch) -> Branch:
    """The first's means count. They differ where only one training merged equal records."""
    means = np.empty(first.n_inputs)
    means[second.markers], means[first.markers] = second.means, first.means
    second = replace(second, means=means[second.markers])
    return Branch(first.n_inputs, *_core.merge([first, second], [0.5, 0.5]))


def fit_options(folds: Any, n_starts: Any, random_state: Any) -> _core.FitOptions:
    """The core's defaults, with the parameters that every model has."""
    options = _core.FitOptions()
    options.folds = whole_number(folds, "folds", 2)
    options.starts = whole_number(n_starts, "n_starts", 1)
    options.seed = seed_of(random_state)
    return options


def _working_bytes(plan: BranchPlan) -> int:
    """For one network: activations, deltas, screened gradients and the solver's memory."""
    (samples, markers), sizes = plan.inputs.shape, [*plan.hidden, 1]
    upper = sum(a * b for a, b in pairwise(sizes))
    return 10 * samples * sum(sizes) + 16 * markers * sizes[0] + (400 + samples // 128) * upper
