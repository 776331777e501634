"""The options of a mixed model's fit."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

import numpy as np

from .reliability import Reliability
from .variances import GivenVariances

PRECISE_GAIN = 1e-6

_with_reliabilities: ContextVar[bool] = ContextVar("reliabilities", default=True)


@contextmanager
def without_reliabilities() -> Iterator[None]:
    """Within this block, fits of one trait give their values alone: the same ones, but sooner."""
    token = _with_reliabilities.set(False)
    try:
        yield
    finally:
        _with_reliabilities.reset(token)


@dataclass(frozen=True)
class BackgroundOptions:
    """The options of a fit. `GBLUP` describes the first three, and `SolverOptions` most others.

    Attributes:
        observe_additive: Is given the additive model's effects of the codes, and its reliability.
        reliabilities: Whether they are computed, with the windows of a blend.
    """

    kernels: str | Sequence[str]
    form: str
    variances: GivenVariances | None
    threads: int
    seed: int
    gain: float = PRECISE_GAIN
    prior: float = 0.0
    observe_additive: Callable[[np.ndarray, Reliability | None], None] | None = None
    reliabilities: bool = field(default_factory=_with_reliabilities.get)
