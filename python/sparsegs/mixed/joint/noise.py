"""What an individual's own records say of its genetic values, were all others' unknown."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ...data.least_squares import incidence
from .blocks import Blocks


@dataclass(frozen=True)
class CellNoise:
    """The covariance of an individual's trait means about its genetic values.

    Attributes:
        totals: The summed weights (levels, T) of each cell's records.
        shared, residual: The covariances (T, T) that replication leaves, and that it averages out.
    """

    totals: np.ndarray
    shared: np.ndarray
    residual: np.ndarray

    @classmethod
    def of(cls, totals: np.ndarray, others: Sequence[np.ndarray]) -> "CellNoise":
        """The noise of the terms that are not genetic, whose covariances end in the residual's."""
        return cls(totals, sum(others[:-1], np.zeros(others[-1].shape)), others[-1])

    @cached_property
    def cells(self) -> tuple[np.ndarray, ...]:
        """The level and the trait of each cell that has records."""
        return np.nonzero(self.totals)

    @cached_property
    def _pairs(self) -> tuple[Blocks, np.ndarray, np.ndarray]:
        levels, traits = self.cells
        blocks, totals = Blocks(levels), self.totals[self.cells]
        elements = traits[blocks.rows] * len(self.shared) + traits[blocks.columns]
        residual = self.residual.ravel()[elements]
        residual /= np.maximum(totals[blocks.rows], totals[blocks.columns])
        return blocks, elements, self.shared.ravel()[elements] + residual

    def precision(self, further: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
        """The inverse of the noise plus a `further` (T, T): among the cells, and summed (T, T)."""
        blocks, elements, values = self._pairs
        inverse = blocks.inverse(values + further.ravel()[elements])[0]
        total = np.bincount(elements, inverse, further.size).reshape(further.shape)
        return blocks.matrix(inverse), total

    def explained(self, levels: np.ndarray, unknown: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The variance (rows, r) of the `targets` (T, r) that these levels' records explain.

        `unknown` (rows, T, T) is the covariance of their genetic values without those records.
        """
        left, right = self._regression(levels, unknown, unknown @ targets)
        return np.sum(left * right, axis=1)

    def explained_covariances(self, levels: np.ndarray, unknown: np.ndarray) -> np.ndarray:
        """The covariances (rows, T, T) of all traits that these levels' records explain."""
        left, right = self._regression(levels, unknown, unknown)
        return left.swapaxes(1, 2) @ right

    def canonical(self, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The canonical traits' loadings (T, T), and each level's precision (levels, T) in them.

        Those traits are independent and have variance 1. On average their noise is independent too.
        The best known one comes first.
        """
        (levels, traits), root = self.cells, root_of(covariance)
        precision, total = self.precision(np.zeros(covariance.shape))
        loadings = root @ np.linalg.eigh(root.T @ total @ root)[1][:, ::-1]
        squares = loadings[traits] * (precision @ loadings[traits])
        return loadings, incidence(levels, len(self.totals)).T @ squares

    def _regression(
        self, levels: np.ndarray, unknown: np.ndarray, covariances: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `covariances` (rows, T, r) with the recorded means, and the regression on those."""
        totals = self.totals[levels]
        seen = totals > 0
        both = seen[:, :, None] & seen[:, None]
        larger = np.where(both, np.maximum(totals[:, :, None], totals[:, None]), 1)
        matrix = np.where(
            both, unknown + self.shared + self.residual / larger, np.eye(seen.shape[1])
        )
        covariances = covariances * seen[:, :, None]
        return covariances, np.linalg.solve(matrix, covariances)


def root_of(covariance: np.ndarray) -> np.ndarray:
    """R (T, T) with ``R R'`` the `covariance`: its principal components, the largest last."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(values.clip(0))
