"""Covariances among the levels of a random effect. Each has a variance of 1 among its levels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from .algebra import Operator, in_range, precision, product
from .codes import Codes
from .predictors import Component, gaussian_kernel, less_linear_term
from .sketch import LowRank
from .strips import thin_product


class Structure:
    """A positive semi-definite matrix K among `size` levels."""

    size: int
    slope = 1.0
    """How much of the markers' linear relationships it holds, to first order."""

    def summands(self) -> list[tuple[float, Operator]]:
        """K as a weighted sum of products. Those that structures share are made only once."""
        raise NotImplementedError

    def block(self, levels: np.ndarray) -> np.ndarray:
        """K among these levels. It must not be written to."""
        raise NotImplementedError

    @property
    def diagonal(self) -> np.ndarray:
        """Each level's variance (size,)."""
        raise NotImplementedError

    def sketches(self) -> list[tuple[float, LowRank]]:
        """An approximation of low rank, as a weighted sum."""
        raise NotImplementedError

    def predictor(self, dual: np.ndarray) -> Any:
        """What gives new individuals their part of ``K @ dual``."""
        raise NotImplementedError

    def private_values(self, dual: np.ndarray) -> np.ndarray:
        """The part (size,) of ``K @ dual`` that the predictor leaves out for the levels."""
        return np.zeros(self.size)


class Identity(Structure):
    """Independent levels, with these variances."""

    def __init__(self, variances: np.ndarray) -> None:
        self.size, self._variances = len(variances), variances

    def summands(self) -> list[tuple[float, Operator]]:
        return [(1.0, self._times)]

    def block(self, levels: np.ndarray) -> np.ndarray:
        variances = self._variances[levels].astype(precision(len(levels)))
        return (levels[:, None] == levels) * variances

    @property
    def diagonal(self) -> np.ndarray:
        return self._variances

    def _times(self, right: np.ndarray) -> np.ndarray:
        return self._variances[:, None] * right


@dataclass(eq=False)
class Given(Structure):
    """A matrix that is held whole: the user's, or a kernel of few enough individuals.

    Only the iterative system needs `landmarks`.
    """

    _matrix: np.ndarray
    _predictor: Callable[[np.ndarray], Any] = np.asarray
    slope: float = 1.0
    landmarks: np.ndarray | None = None
    threads: int = 1

    def __post_init__(self) -> None:
        self.size = len(self._matrix)

    def sketches(self) -> list[tuple[float, LowRank]]:
        return [(1.0, self._sketch)]

    @cached_property
    def _sketch(self) -> LowRank:
        assert self.landmarks is not None
        columns = self._matrix.take(self.landmarks, axis=1).astype(np.float32, copy=False)
        return LowRank(columns, self.landmarks, self.threads)

    def summands(self) -> list[tuple[float, Operator]]:
        return [(1.0, self._times)]

    def block(self, levels: np.ndarray) -> np.ndarray:
        if np.array_equal(levels, np.arange(self.size)):
            return self._matrix
        # Columns are slow to gather, so they are taken from the smaller matrix.
        first, second = (0, 1) if len(levels) < self.size else (1, 0)
        return self._matrix.take(levels, axis=first).take(levels, axis=second)

    @property
    def diagonal(self) -> np.ndarray:
        return self._matrix.diagonal().astype(np.float64)

    def predictor(self, dual: np.ndarray) -> Any:
        return self._predictor(dual)

    def _times(self, right: np.ndarray) -> np.ndarray:
        if self.landmarks is None:
            return in_range(partial(product, self._matrix), right)
        return in_range(partial(thin_product, self._matrix, threads=self.threads), right)


class Markers(Structure):
    """The relationships of marker codes, multiplied without being formed.

    `place` is that of the codes' encoding among a predictor's.
    """

    def __init__(self, codes: Codes, place: int, levels: int, landmarks: np.ndarray) -> None:
        self.size, self.codes, self.place, self.landmarks = levels, codes, place, landmarks

    def summands(self) -> list[tuple[float, Operator]]:
        return [(1.0, self.times)]

    def times(self, right: np.ndarray) -> np.ndarray:
        """The product with `right` (size, k)."""
        return self.codes.times(self.effects(right))

    def effects(self, duals: np.ndarray) -> np.ndarray:
        """The codes' effects (c, k) whose genetic values are ``K @ duals``."""
        return self.codes.transpose_times(duals) / self.codes.encoding.mean_square

    def block(self, levels: np.ndarray) -> np.ndarray:
        whole = np.array_equal(levels, np.arange(self.size))
        codes = self.codes if whole else self.codes.take(levels)
        return codes.relationships(None, precision(len(levels)))

    @cached_property
    def diagonal(self) -> np.ndarray:
        return self.codes.diagonal()

    @cached_property
    def sketch(self) -> LowRank:
        """The approximation of low rank."""
        return LowRank(self._columns(), self.landmarks, self.codes.threads)

    def sketches(self) -> list[tuple[float, LowRank]]:
        return [(1.0, self.sketch)]

    def gaussians(self, rates: Sequence[float]) -> list["Gaussian"]:
        """The Gaussian kernels of these codes. They share one pass over them with the sketch."""
        columns = self._columns()
        kernels = [Gaussian(self, columns, rate) for rate in rates]
        self.sketch = LowRank(columns, self.landmarks, self.codes.threads)
        return kernels

    def _columns(self) -> np.ndarray:
        """The relationships (size, m) with the landmarks."""
        return self.codes.relationships(self.codes.take(self.landmarks), np.float32)

    def predictor(self, dual: np.ndarray) -> Component:
        return Component(self.place, self.effects(dual[:, None])[:, 0])


def gaussian_scale(kernel: np.ndarray, rate: float) -> tuple[float, float]:
    """The height that gives a Gaussian `kernel` variance 1, and then its slope in relationships."""
    mean = min(float(kernel.mean(dtype=np.float64)), 0.99)
    return 1 / (1 - mean), rate * mean / (1 - mean)


class Gaussian(Structure):
    """A Gaussian kernel of too many individuals to hold.

    Its diagonal is exact. So is its term that is linear in the relationships of `markers`, but that
    all individuals get the mean slope. The rest, which is positive semi-definite, is sketched
    from the `block` of relationships with the landmarks.
    """

    def __init__(self, markers: Markers, block: np.ndarray, rate: float) -> None:
        self.size, self._markers, self._rate = markers.size, markers, rate
        own, threads = markers.diagonal, markers.codes.threads
        theirs = own[markers.landmarks]
        columns = gaussian_kernel(block, own, theirs, rate, threads)
        self._height, self.slope = gaussian_scale(columns, rate)
        less_linear_term(columns, block, own, theirs, rate)
        columns *= self._height
        self._curved = LowRank(columns, markers.landmarks, threads)
        self._rest = (self._height - self._curved.diagonal - self.slope * own).clip(0)

    def summands(self) -> list[tuple[float, Operator]]:
        return [(1.0, self._own), (self.slope, self._markers.times)]

    def block(self, levels: np.ndarray) -> np.ndarray:
        own, markers = self._markers.diagonal[levels], self._markers
        kernel = gaussian_kernel(markers.block(levels), own, own, self._rate, markers.codes.threads)
        return np.multiply(kernel, self._height, out=kernel)

    @property
    def diagonal(self) -> np.ndarray:
        return np.full(self.size, self._height)

    def sketches(self) -> list[tuple[float, LowRank]]:
        return [(1.0, self._curved), (self.slope, self._markers.sketch)]

    def predictor(self, dual: np.ndarray) -> Component:
        effects = self.slope * self._markers.effects(dual[:, None])[:, 0]
        duals = self._height * self._curved.landmark_duals(dual)
        return Component(self._markers.place, effects, self._rate, duals, curved_only=True)

    def private_values(self, dual: np.ndarray) -> np.ndarray:
        return self._rest * dual

    def _own(self, right: np.ndarray) -> np.ndarray:
        return self._curved.times(right) + self._rest[:, None] * right
