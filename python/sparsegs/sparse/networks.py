"""Fitted networks as plain arrays."""

from dataclasses import dataclass, replace

import numpy as np

from .. import _core
from ..data.arrays import Floats, Indices


@dataclass(frozen=True)
class Branch:
    """A tanh network with a linear output, in the units of its inputs and of y.

    Of its `n_inputs` inputs, it keeps first-layer weights only for the m that it uses.
    """

    n_inputs: int
    markers: Indices  # (m,)
    means: Floats  # (m,), which stand in for missing values
    coefs: list[Floats]  # (m, first layer), ..., (last layer, 1)
    intercepts: list[Floats]

    def predict(self, inputs: _core.Inputs, threads: int = 0) -> Floats:
        return _core.predict(self, inputs, threads)

    def shifted(self, constant: float) -> "Branch":
        return replace(self, intercepts=[*self.intercepts[:-1], self.intercepts[-1] + constant])

    def scaled(self, factor: float) -> "Branch":
        coefs, intercepts = (
            [*part[:-1], factor * part[-1]] for part in (self.coefs, self.intercepts)
        )
        return replace(self, coefs=coefs, intercepts=intercepts)

    def full_coefs(self) -> list[Floats]:
        """`coefs` with a row for every input."""
        first = np.zeros((self.n_inputs, self.coefs[0].shape[1]))
        first[self.markers] = self.coefs[0]
        return [first, *self.coefs[1:]]

    def neurons_in_use(self) -> list[int]:
        """For each hidden layer, the neurons whose output goes somewhere."""
        return [int(weights.any(axis=1).sum()) for weights in self.coefs[1:]]

    def count_nonzero(self) -> int:
        """Weights and hidden biases."""
        return int(sum(map(np.count_nonzero, [*self.coefs, *self.intercepts[:-1]])))

    def describe(self, name: str, inputs: str = "markers") -> str:
        """A line of a summary."""
        if not len(self.markers) or 0 in self.neurons_in_use():
            return f"{name}: empty"
        neurons = " + ".join(map(str, self.neurons_in_use()))
        return (
            f"{name}: {len(self.markers):,} of {self.n_inputs:,} {inputs}, "
            + (f"{neurons} neurons, " if neurons else "")
            + f"{self.count_nonzero():,} non-zero parameters"
        )


@dataclass(frozen=True)
class Network:
    """`intercept` plus the sum of the branches, and how it was fitted.

    Attributes:
        history: The objective before and after each iteration at the final penalty.
        training_error: The mean squared error on all `n_records` training records.
    """

    branches: list[Branch]
    intercept: float
    stop_reason: str
    history: Floats
    training_error: float
    n_records: int

    @property
    def coefs_(self) -> list[Floats]:
        """The first branch's weights, as in scikit-learn's MLPRegressor."""
        return self.branches[0].full_coefs()

    @property
    def intercepts_(self) -> list[Floats]:
        return self.branches[0].shifted(self.intercept).intercepts

    @property
    def markers(self) -> Indices:
        """The inputs that any branch uses."""
        return np.unique(np.concatenate([branch.markers for branch in self.branches]))

    @property
    def n_nonzero(self) -> int:
        return sum(branch.count_nonzero() for branch in self.branches)

    @property
    def aic(self) -> float:
        return self._criterion(2)

    @property
    def bic(self) -> float:
        return self._criterion(np.log(self.n_records))

    def _criterion(self, price: float) -> float:
        """``ln(SSE / T) + price K / T``, where K counts the intercept too."""
        with np.errstate(divide="ignore"):
            fit = np.log(self.training_error)
        return float(fit + price * (self.n_nonzero + 1) / self.n_records)
