"""A model of some dense random effects, such as those of markers, with sparse effects absorbed."""

from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from ..data.least_squares import LeastSquares
from .algebra import Cholesky, product, ranges, row_products
from .strips import each_range, each_strip, thin_product

_PANEL = 128  # effects at a time, so that temporaries stay small


class Features(Protocol):
    """A matrix F (rows, columns) of loadings on independent effects."""

    shape: tuple[int, int]

    def strip(self, rows: slice) -> np.ndarray:
        """Some of the rows. They must not be written to."""

    def times(self, right: np.ndarray) -> np.ndarray:
        """``F @ right``."""

    def transpose_times(self, right: np.ndarray) -> np.ndarray:
        """``F' @ right``."""


class HeldFeatures:
    """Features that are held as an array."""

    def __init__(self, values: np.ndarray, threads: int) -> None:
        self.values, self._threads = values, threads
        self.shape = len(values), values.shape[1]

    def strip(self, rows: slice) -> np.ndarray:
        return self.values[rows]

    def times(self, right: np.ndarray) -> np.ndarray:
        return thin_product(self.values, right, self._threads)

    def transpose_times(self, right: np.ndarray) -> np.ndarray:
        return thin_product(self.values, right, self._threads, transpose=True)


class Absorption:
    """``F' Z' S Z F``, where S is the projection of `sparse_model`, and Z is `levels` (n, rows).

    Attributes:
        gram: That matrix, of shape (columns, columns).
        sizes: Its diagonal before the sparse effects were absorbed.
        coupling: ``Z' diag(weights) design`` of the sparse model.
        whitened: ``L^-1 coupling' F``, where L is the factor of that model's normal equations.
    """

    def __init__(
        self, sparse_model: LeastSquares, levels: sparse.csr_array, features: Features, threads: int
    ) -> None:
        self.sparse_model, self.levels, self.features = sparse_model, levels, features
        self.threads, self.sums = threads, levels.T.tocsr()
        self.totals = self.sums @ sparse_model.weights
        self.coupling = (self.sums @ sparse_model.weighted).tocsr()
        rows, columns = features.shape
        self.dtype = features.strip(slice(0, 1)).dtype.type
        self.gram = np.zeros((columns, columns))
        crossed = np.zeros((self.coupling.shape[1], columns), self.dtype)
        for gram, touched, sums in each_strip(self._strip_sums, rows, threads):
            self.gram += gram
            crossed[touched] += sums
        self.sizes = self.gram.diagonal().copy()
        self.whitened = whitened = sparse_model.normal.forward(crossed)
        for gram in each_strip(lambda s: whitened[s].T @ whitened[s], len(whitened), threads):
            self.gram -= gram

    def _strip_sums(self, rows: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        block, coupling, totals = self.features.strip(rows), self.coupling[rows], self.totals[rows]
        touched = np.unique(coupling.indices)
        sums = coupling[:, touched].T.tocsr().astype(self.dtype) @ block
        if np.ptp(totals):
            block = block * np.sqrt(totals).astype(self.dtype)[:, None]
            return block.T @ block, touched, sums
        return self.dtype(totals[0]) * (block.T @ block), touched, sums


class AbsorbedModel:
    """The features' effects have these `variances`; the sparse model's are scaled by `noise`.

    The effects are scaled to variance 1, so that their precision A is at least the identity.
    `margin` (columns,) is added to the absorbed gram matrix, to cover its rounding.
    """

    def __init__(
        self,
        absorption: Absorption,
        variances: np.ndarray,
        noise: float = 1.0,
        margin: np.ndarray | float = 0.0,
    ) -> None:
        self.absorption, self.noise, self._roots = absorption, noise, np.sqrt(variances)[:, None]
        matrix = absorption.gram * (self._roots / noise)
        matrix *= self._roots.T
        matrix.ravel()[:: len(matrix) + 1] += 1 + margin * variances / noise
        self.factor = Cholesky(matrix)

    def project(self, right: np.ndarray, refinements: int = 0) -> np.ndarray:
        """``P @ right`` (n, k). Each refinement takes out the rounding of the one before."""
        a = self.absorption
        dual, effects = self._sparse(right), np.zeros((len(self._roots), right.shape[1]))
        for _ in range(1 + refinements if len(effects) else 0):
            excess = self._roots * a.features.transpose_times(a.sums @ dual) - effects
            change = self.factor.solve(excess)
            effects += change
            dual -= self._sparse(a.levels @ a.features.times(self._roots * change))
        return dual

    def _sparse(self, right: np.ndarray) -> np.ndarray:
        result = self.absorption.sparse_model.project(right)
        return result if self.noise == 1 else np.divide(result, self.noise, out=result)

    @cached_property
    def error_root(self) -> np.ndarray:
        """The upper triangular R, for which ``R R'`` is the scaled effects' error covariance."""
        return self.factor.inverse_root()

    def error_variances(
        self, combine: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """The variances that errors in the features' effects cause in some linear combinations.

        `combine` is given errors (e, k) in the first e of those effects, and the sparse effects
        (m, k) that fit them. It returns the combinations (c, k).
        """
        a, root = self.absorption, self._roots * self.error_root

        def squares(panel: slice) -> np.ndarray:
            errors = root[: panel.stop, panel].astype(a.dtype)
            fits = a.sparse_model.normal.backward(a.whitened[:, : len(errors)] @ errors)
            combined = combine(errors, fits)
            return row_products(combined, combined)

        return sum(each_range(squares, ranges(len(root), _PANEL), a.threads), np.zeros(1))

    def fixed_covariance(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The error variances (m,) of the fixed effects, and their covariance times `vectors`."""
        a, count = self.absorption, len(vectors)
        variances, products = a.sparse_model.covariance(vectors)
        normal = a.sparse_model.normal
        sums = product(
            a.whitened.T, normal.forward(np.pad(vectors, ((0, normal.size - count), (0, 0))))
        )
        effects = self._roots * self.factor.solve(self._roots * sums)
        return (
            self.noise * variances + self.error_variances(lambda _, fits: fits[:count]),
            self.noise * products + normal.backward(product(a.whitened, effects))[:count],
        )
