"""What the direct and the iterative way of solving a joint model have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from ..algebra import Operator
from .reliability import JointReliability

Covariances: TypeAlias = Sequence[np.ndarray]
"""Each term's covariance (T, T) across the traits."""


@dataclass(frozen=True)
class Evaluation:
    """What REML needs to know of the restricted likelihood at some covariances.

    Attributes:
        value: Its logarithm up to a constant; NaN where only the derivatives are known.
        rounding: How far rounding may have moved that.
        dual: ``P y``, (n, 1).
        traces: For each term, ``tr(P dV)`` of each element of its covariance, (T, T).
        system: The system at these covariances or, if iterative, at those of the stage's start.
        products: Gives ``W' P W`` for columns W (n, k); or else quickly, for something near P.
        solve: In that case, multiplies by P as closely as such products need it.
        probes: The number of probes from which the traces were estimated.
    """

    value: float
    rounding: float
    dual: np.ndarray
    traces: list[np.ndarray]
    system: "JointSystem"
    products: Operator
    solve: Operator | None = None
    probes: float = np.inf


@dataclass(frozen=True)
class JointStage:
    """A part of REML, which ends with the first step that promises less than `gain`.

    `evaluator` is given the covariances at which the stage starts. A `quick` stage takes even its
    last information from the quick products. A `rough` one only gives the next its start.
    """

    evaluator: Callable[[Covariances], Callable[[Covariances], Evaluation]]
    gain: float
    quick: bool = False
    rough: bool = False


class JointSystem(Protocol):
    """The equations at given covariances."""

    def precondition(self, right: np.ndarray) -> np.ndarray:
        """P, or something near it that is quick, times `right` (n, k)."""

    def fixed_covariance(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The error variances (m,) of the fixed effects, and their covariance times `vectors`."""

    def reliability(self, covariances: Covariances) -> JointReliability:
        """What the records explain of the first term, which must be the only genetic one."""


class JointEquations(Protocol):
    """A model's records and terms, prepared for one way of solving."""

    def stages(self, y: np.ndarray, gain: float, parameters: int) -> list[JointStage]:
        """The way to a maximum of the likelihood of `y` (n,), to within `gain`."""

    def at(self, covariances: Covariances) -> JointSystem:
        """The system at these covariances."""
