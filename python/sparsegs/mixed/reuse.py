"""Lets the fits of several traits on the same genotypes share their kernels."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from ..data.calls import Calls
from .kernels import Kernel, MarkerKernels

_KEPT = 2  # a model's kernels, and those of the GBLUP beside it
_remembered: ContextVar[dict[tuple, MarkerKernels] | None] = ContextVar("kernels", default=None)


@contextmanager
def reusing_kernels() -> Iterator[None]:
    """Within this block, a fit takes over the kernels of a recent fit on equal genotypes."""
    token = _remembered.set({} if (outer := _remembered.get()) is None else outer)
    try:
        yield
    finally:
        _remembered.reset(token)


def marker_kernels(calls: Calls, kernels: Sequence[Kernel], threads: int) -> MarkerKernels:
    """The kernels of `calls`: new ones, or those of an earlier fit within `reusing_kernels`."""
    remembered = _remembered.get()
    if remembered is None:
        return MarkerKernels(calls, kernels, threads)
    values: Any = np.ascontiguousarray(calls.values)
    genotypes = values.shape, calls.samples, calls.ploidy, hashlib.sha256(values).digest()
    key = genotypes, tuple(kernels), threads
    if key not in remembered:
        for place, old in enumerate(reversed(list(remembered)), 1):
            if old[0] != genotypes or place >= _KEPT:
                del remembered[old]
        remembered[key] = MarkerKernels(calls, kernels, threads)
    return remembered[key]
