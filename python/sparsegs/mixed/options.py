"""The options of a mixed model's fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .reliability import Reliability
from .variances import GivenVariances

PRECISE_GAIN = 1e-6


@dataclass(frozen=True)
class BackgroundOptions:
    """The options of a fit. `GBLUP` describes the first three, and `SolverOptions` most others.

    Attributes:
        observe_additive: Is given the additive model's effects of the codes, and its reliability.
    """

    kernels: str | Sequence[str]
    form: str
    variances: GivenVariances | None
    threads: int
    seed: int
    gain: float = PRECISE_GAIN
    prior: float = 0.0
    observe_additive: Callable[[np.ndarray, Reliability | None], None] | None = None
