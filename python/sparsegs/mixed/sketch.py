"""Nystrom's approximation of a large covariance, from its columns at a sample of landmarks."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from ..runtime import blas
from .algebra import Cholesky, in_range, product, row_products
from .strips import Triangle, stacked, thin_product

_JITTER = 1e-3  # of the diagonal; bounds what an inverse does to float32 rounding


class LowRank:
    """``L L'`` with ``L = columns R``. It is exact at the landmarks, and nowhere too large.

    Attributes:
        loadings: L, float32 of shape (q, m). It takes the memory of `columns`.
        root: The upper triangular R (m, m), for which ``R R'`` inverts ``columns[landmarks]``.
    """

    def __init__(self, columns: np.ndarray, landmarks: np.ndarray, threads: int) -> None:
        square = columns[landmarks].astype(np.float64)
        square.ravel()[:: len(landmarks) + 1] += _JITTER * (square.diagonal().mean() or 1)
        with blas.at_most(1):
            self.root = Cholesky(square).inverse_root()
        self.landmarks, self.loadings, self.threads = landmarks, columns, threads
        triangle = Triangle(self.root)

        def transform(rows: slice) -> np.ndarray:
            columns[rows] = triangle.after(columns[rows])
            return row_products(columns[rows], columns[rows])

        self.diagonal = stacked(transform, len(columns), threads)

    def of_first(self, count: int) -> "LowRank":
        """The sketch of the first levels alone. Its landmarks need not be among them."""
        part = copy(self)
        part.at_landmarks = self.at_landmarks
        part.loadings, part.diagonal = self.loadings[:count], self.diagonal[:count]
        return part

    def times(self, right: np.ndarray) -> np.ndarray:
        """The product with `right` (q, k)."""
        return in_range(lambda r: thin_product(self.loadings, self._summed(r), self.threads), right)

    def landmark_duals(self, dual: np.ndarray) -> np.ndarray:
        """What the columns multiply (m,) in the product with `dual` (q,)."""
        return product(self.root, in_range(self._summed, dual[:, None])[:, 0])

    @cached_property
    def at_landmarks(self) -> np.ndarray:
        """The landmarks' loadings (m, m)."""
        return self.loadings[self.landmarks]

    @cached_property
    def among_landmarks(self) -> np.ndarray:
        """The sketched covariance (m, m) of the landmarks."""
        return self.at_landmarks @ self.at_landmarks.T

    def _summed(self, right: np.ndarray) -> np.ndarray:
        return thin_product(self.loadings, right, self.threads, transpose=True)


def leading_loadings(parts: Sequence[tuple[float, LowRank]], rank: int) -> np.ndarray:
    """Loadings (q, rank or fewer) of a weighted sum of sketches, along its leading directions."""
    first = parts[0][1]
    square = sum(share * s.among_landmarks for share, s in parts)
    directions = _leading_directions(np.asarray(square, np.float64), rank)
    mixings = [share * product(s.at_landmarks.T, directions) for share, s in parts]
    loadings = np.zeros((len(first.loadings), directions.shape[1]), np.float32)

    def fill(rows: slice) -> np.ndarray:
        for (_, sketch), mixing in zip(parts, mixings, strict=True):
            loadings[rows] += sketch.loadings[rows] @ mixing
        return np.empty(0)

    stacked(fill, len(loadings), first.threads)
    return loadings


def _leading_directions(square: np.ndarray, rank: int) -> np.ndarray:
    """U (m, k) with ``U' square U = I``, near the leading eigenvectors; by subspace iteration."""
    directions = np.random.default_rng(0).standard_normal((len(square), min(rank, len(square))))
    for _ in range(2):
        directions = product(square, directions)
        gram = product(directions.T, directions)
        gram += 1e-12 * gram.trace() * np.eye(len(gram))  # `square` may be singular
        directions = product(directions, Cholesky(gram).inverse_root())
    values, vectors = eigh(product(directions.T, product(square, directions)), driver="evd")
    kept = values > 1e-6 * values[-1]
    return product(directions, vectors[:, kept] / np.sqrt(values[kept]))
