"""The genetic covariance of many records, multiplied without ever being formed.

Linear kernels are exact, through products with the genotypes. A Gaussian kernel is
``a_i a_j exp(rate G_ij)`` with ``a_i = exp(-rate G_ii / 2)``. Its linear term ``rate a_i a_j G_ij``
is exact in the same way, and so is its diagonal. What is left is positive semi-definite, and takes
Nystrom's approximation ``R_nm R_mm^-1 R_mn`` from a sample of m landmark records.
"""

from functools import cached_property

import numpy as np

from .algebra import Array, Cholesky, namespace, product, to_host
from .codes import Codes, Machine
from .kernels import Component, MarkerKernels
from .tall import Tall, Triangle

_JITTER = 1e-3  # of the diagonal; bounds what an inverse does to float32 rounding
_ALONE = Machine(1)


def landmark_root(columns: Array, landmarks: np.ndarray) -> Array:
    """The upper triangular R (m, m) with ``R R'`` the inverse of ``columns[landmarks]``."""
    square = columns[landmarks].astype(np.float64)
    square.ravel()[:: len(landmarks) + 1] += _JITTER * square.diagonal().mean()
    return Cholesky(square).inverse_root()


class Nystrom:
    """``columns R R' columns'``, for `columns` (n, m) and their `landmark_root` R."""

    def __init__(self, columns: Array, landmarks: np.ndarray, tall: Tall) -> None:
        self.columns, self._tall = columns, tall
        self._root = landmark_root(columns, landmarks)

    def dual(self, right: Array) -> Array:
        """What `columns` multiplies (m, k) in the product with `right` (n, k)."""
        summed = self._tall.transpose_times(self.columns, right)
        return product(self._root, product(self._root.T, summed))

    def times(self, right: Array) -> Array:
        return self._tall.times(self.columns, self.dual(right))

    def diagonal(self) -> Array:
        return self._tall.squared_lengths(self.columns, Triangle(self._root))


class Landmarks:
    """The relationships `columns` (n, m) of all records with a sample, under one encoding."""

    def __init__(self, codes: Codes, rows: np.ndarray) -> None:
        self.codes, self.rows, self.sample = codes, rows, codes.take(rows)
        self.diagonal = codes.diagonal()
        self.columns = codes.relationships(self.sample, np.float32)


class Covariance:
    """The kernels of one encoding, summed with their `shares`."""

    def __init__(self, source: MarkerKernels, marks: Landmarks, shares: dict[str, float]) -> None:
        xp = namespace(marks.diagonal)
        self._marks, self._names, self._machine = marks, list(shares), source.machine
        self._place = source.places[self._names[0]]
        self._rates = [source.kernels[name].rate for name in shares]
        self._heights = [share * source.height(name) for name, share in shares.items()]
        self._terms = list(zip(self._rates, self._heights, strict=True))
        # Kernel k has the linear term slopes[k] a_k a_k' G; a is 1 for a linear kernel.
        self._a = xp.exp(-marks.diagonal[:, None] / 2 * xp.asarray(self._rates))
        self._slopes = xp.asarray([height * (rate or 1) for rate, height in self._terms])
        self.diagonal = sum(
            h * (marks.diagonal**0 if rate else marks.diagonal) for rate, h in self._terms
        )

    @cached_property
    def _rest(self) -> Nystrom | None:
        if not any(self._rates):
            return None
        columns = self._sum(slice(None), self._terms, self._machine, curved_only=True)
        return Nystrom(columns, self._marks.rows, self._machine.tall)

    @cached_property
    def missed(self) -> Array:
        """The diagonal (n, 1) that the approximation lacks."""
        if self._rest is None:
            return 0.0
        linear = (self._slopes * self._a**2).sum(axis=1) * self._marks.diagonal
        return (self.diagonal - linear - self._rest.diagonal()).clip(0)[:, None]

    def times(self, right: Array) -> Array:
        """The product with `right` (n, r)."""
        codes, (n, r) = self._marks.codes, right.shape
        spread = (right[:, :, None] * self._a[:, None]).reshape(n, -1)
        linear = codes.times(codes.transpose_times(spread)).reshape(n, r, -1)
        result = (linear * (self._a * self._slopes)[:, None]).sum(
            axis=2
        ) / codes.encoding.mean_square
        if self._rest is None:
            return result
        return result + self._rest.times(right) + self.missed * right

    def columns(self, rows: np.ndarray | slice) -> Array:
        """The exact covariance between `rows` and the landmarks, made on one thread."""
        return self._sum(rows, self._terms)

    def components(self, dual: Array) -> dict[str, tuple[Component, np.ndarray]]:
        """Each kernel's predictor for `dual` (n, 1), and its fitted values (n,)."""
        marks, a = self._marks, self._a
        effects = marks.codes.transpose_times(a * dual)
        if self._rest is not None:
            # A predictor applies the whole kernel to the landmarks, so their linear term comes off.
            on_marks = self._rest.dual(dual)
            curved = namespace(a).asarray(np.sign(self._rates))
            effects -= marks.sample.transpose_times(a[marks.rows] * on_marks) * curved
        effects *= self._slopes / marks.codes.encoding.mean_square
        fitted, effects = to_host(a * marks.codes.times(effects)).T, to_host(effects).T
        found = {}
        for k, (name, rate) in enumerate(zip(self._names, self._rates, strict=True)):
            weights = self._heights[k] * to_host(on_marks)[:, 0] if rate else None
            if rate:
                fitted[k] += to_host(self._gaussian_times(rate, weights))
            found[name] = Component(self._place, effects[k], rate, weights), fitted[k]
        return found

    def _gaussian_times(self, rate: float, weights: Array) -> Array:
        weights = weights.astype(np.float32)
        return self._machine.tall.stacked(
            lambda rows: self._sum(rows, [(rate, 1.0)]) @ weights, self._marks.columns
        )

    def _sum(
        self,
        rows: np.ndarray | slice,
        terms: list[tuple[float, float]],
        machine: Machine = _ALONE,
        curved_only: bool = False,
    ) -> Array:
        marks = self._marks
        diagonals = marks.diagonal[rows], marks.diagonal[marks.rows]
        return machine.kernel_sum(marks.columns[rows], *diagonals, terms, curved_only)
