"""Weighted least squares on a sparse design, with or without random factors."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from .elimination import Elimination, TooCrossedError

# A dense core of this size takes a tenth of a second.
_LARGEST_OPTIONAL_CORE = 2500


def incidence(levels: np.ndarray, count: int, values: Any = 1.0) -> sparse.csr_array:
    """The matrix (n, count) that has `values` in each record's level; levels past it get none."""
    inside = levels < count
    starts = np.append(0, np.cumsum(inside))
    data = np.broadcast_to(np.asarray(values, float), levels.shape)[inside]
    return sparse.csr_array((data, levels[inside], starts), shape=(len(levels), count))


class LeastSquares:
    """Minimises ``sum_i weights_i (y_i - design_i b)^2 + sum_j ridge_j b_j^2`` for any y (n, k)."""

    def __init__(
        self,
        design: sparse.csr_array,
        weights: np.ndarray,
        ridge: np.ndarray | None = None,
        largest_core: float = np.inf,
    ) -> None:
        self.design, self.weights = design, weights
        self.weighted = design.copy()
        self.weighted.data *= np.repeat(weights, np.diff(design.indptr))
        self._sums = self.weighted.T.tocsr()
        normal = self._sums @ design
        if ridge is not None:
            normal = normal + sparse.diags_array(ridge)
        self.normal = Elimination(normal.tocsr(), largest_core)

    @classmethod
    def with_factors(
        cls,
        fixed: sparse.csr_array,
        noise: np.ndarray,
        factors: Sequence[tuple[np.ndarray, np.ndarray]],
    ) -> Self:
        """The model with residual variances `noise` (n,), and independent random effects.

        A factor is each record's level, and each level's variance. Its columns follow the fixed
        ones. Where factors cross too thoroughly to be solved for quickly, those with the fewest
        records to a level count as noise, which makes this model an approximation.
        """
        if not factors:
            return cls(fixed, 1 / noise)
        *others, (levels, variances) = factors = sorted(factors, key=lambda pair: len(pair[1]))
        if np.bincount(levels).max() > 1:
            columns = [incidence(codes, len(v), np.sqrt(v[codes])) for codes, v in factors]
            design = sparse.hstack([fixed, *columns], format="csr")
            ridge = np.where(np.arange(design.shape[1]) < fixed.shape[1], 0.0, 1.0)
            try:
                return cls(design, 1 / noise, ridge, _LARGEST_OPTIONAL_CORE)
            except TooCrossedError:
                pass
        return cls.with_factors(fixed, noise + variances[levels], others)

    def coefficients(self, y: np.ndarray) -> np.ndarray:
        """The estimates (m, k), which are 0 for dependent columns."""
        return self.normal.solve(self._sums @ y)

    def residuals(self, y: np.ndarray) -> np.ndarray:
        """`y` less its fit."""
        fitted = self.design @ self.coefficients(y)
        return np.subtract(y, fitted, out=fitted)

    def project(self, y: np.ndarray) -> np.ndarray:
        """The weighted residuals: y times this model's REML projection."""
        residuals = self.residuals(y)
        residuals *= self.weights[:, None]
        return residuals

    def information(self, levels: sparse.csr_array) -> np.ndarray:
        """The diagonal (q,) of ``Z' S Z``, for the incidence Z (n, q) and that projection S."""
        explained = self.normal.quadratic_forms((levels.T @ self.weighted).tocsr())
        return np.maximum(levels.T @ self.weights - explained, 0)

    def covariance(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first f coefficients' variances (f,), and their covariance times `vectors` (f, k)."""
        count, size = len(vectors), self.normal.size
        variances = self.normal.quadratic_forms(sparse.eye_array(count, size, format="csr"))
        return variances, self.normal.solve(np.pad(vectors, ((0, size - count), (0, 0))))[:count]
