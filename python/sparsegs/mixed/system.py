"""What the direct and the iterative way of solving a mixed model have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .reml import Likelihood
from .terms import Term


@dataclass(frozen=True)
class Explained:
    """How much of the first term's variance the records explain, as shares of that variance.

    For an individual with relationship g to the `reference` levels and G with itself, that is
    ``factor g' matrix g + rest G``. Without a reference, g stands for its scaled marker codes.

    Attributes:
        known: The reliabilities of the genotyped levels, unless the formula holds for them too.
        ungenotyped: The reliabilities of the other levels.
    """

    matrix: np.ndarray
    factor: float
    rest: float
    reference: np.ndarray | None
    known: np.ndarray | None
    ungenotyped: np.ndarray


class System(Protocol):
    """The equations at given shares of the variance. P is the REML projection, of shape (n, n)."""

    shares: np.ndarray

    def precondition(self, right: np.ndarray) -> np.ndarray:
        """P, or something near it that is quick, times `right` (n, k)."""

    def likelihood(self, y: np.ndarray) -> Likelihood:
        """What REML needs to know of the response `y` (n,)."""

    def fixed_covariance(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The error variances (m,) of the fixed effects, and their covariance times `vectors`."""

    def explained(self) -> Explained:
        """What the records explain of the first term, which must be the only genetic one."""


@dataclass(frozen=True)
class Stage:
    """A part of REML, which ends with the first step that promises less than `gain`.

    `systems` is given the shares at which the stage starts, and gives the system at any shares.
    """

    systems: Callable[[np.ndarray], Callable[[np.ndarray], System]]
    gain: float


class Equations(Protocol):
    """A model's records and terms, prepared for one way of solving."""

    terms: Sequence[Term]
    least_residual: float  # the smallest share of the residual that the arithmetic can bear
    slow: bool  # whether it pays to start from the estimates of a subset

    def stages(self, gain: float) -> list[Stage]:
        """The way to a maximum of the likelihood, to within `gain`."""

    def at(self, shares: np.ndarray, nearby: System | None = None) -> System:
        """The system at these shares; or `nearby`, if that is much cheaper."""
