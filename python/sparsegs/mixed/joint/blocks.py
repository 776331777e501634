"""Matrices that are block-diagonal, with a small block for each group of their rows."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse


class Blocks:
    """The pattern for these `groups` (n,). A matrix is a value for each pair of one group.

    Attributes:
        rows, columns: The pairs.
    """

    def __init__(self, groups: np.ndarray) -> None:
        self.size, sizes = len(groups), np.bincount(groups)[groups]
        order = np.lexsort((groups, sizes))
        self._sizes, counts = np.unique(sizes, return_counts=True)
        members = [
            part.reshape(-1, size)
            for size, part in zip(self._sizes, np.split(order, np.cumsum(counts)), strict=False)
        ]
        self.rows = np.concatenate([np.repeat(part, part.shape[1]) for part in members])
        self.columns = np.concatenate([np.tile(part, part.shape[1]).ravel() for part in members])
        self._edges = np.cumsum(self._sizes * counts)[:-1]
        self._order = np.argsort(self.rows, kind="stable")
        self._starts = np.append(0, np.cumsum(sizes))

    def matrix(self, values: np.ndarray) -> sparse.csr_array:
        """The matrix (n, n) that has these `values`."""
        parts = values[self._order], self.columns[self._order], self._starts
        return sparse.csr_array(parts, shape=(self.size, self.size))

    def places(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The places of these pairs among the values."""
        keys = (self.rows * self.size + self.columns)[self._order]
        return self._order[np.searchsorted(keys, rows * self.size + columns)]

    def inverse(self, values: np.ndarray) -> tuple[np.ndarray, float]:
        """The inverse's values, and the logarithm of the matrix's determinant."""
        stacks = list(self._stacks(values))
        if self._sizes[-1] == 1:
            return 1 / values, float(np.log(values).sum())
        logarithm = sum(np.linalg.slogdet(stack)[1].sum() for stack in stacks)
        return np.concatenate([np.linalg.inv(stack).ravel() for stack in stacks]), float(logarithm)

    def roots(self, values: np.ndarray) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The lower Cholesky factor, and its inverse."""
        roots = [np.linalg.cholesky(stack) for stack in self._stacks(values)]
        factor = self.matrix(np.concatenate([root.ravel() for root in roots]))
        inverse = self.matrix(np.concatenate([np.tril(np.linalg.inv(r)).ravel() for r in roots]))
        return _without_zeros(factor), _without_zeros(inverse)

    def _stacks(self, values: np.ndarray) -> Iterator[np.ndarray]:
        for size, part in zip(self._sizes, np.split(values, self._edges), strict=True):
            yield part.reshape(-1, size, size)


def _without_zeros(matrix: sparse.csr_array) -> sparse.csr_array:
    matrix = matrix.copy()  # its pattern is shared
    matrix.eliminate_zeros()
    return matrix
