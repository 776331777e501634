"""The values of a pedigree's individuals, given those of some."""

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .pedigree import Pedigree, as_columns


class Conditional:
    """The distribution of all values, given those of the g known individuals, written 2 below.

    Only the unknown ancestors of known individuals need equations, with their block of the inverse
    of A. They are solved exactly where that is cheap, and otherwise to about 1e-8. Everybody else
    is the mean of its parents plus a Mendelian deviation, about which the known say nothing.
    """

    def __init__(self, pedigree: Pedigree, known: np.ndarray, threads: int) -> None:
        above = pedigree.ancestry(known)
        self._known, self._ancestors = np.flatnonzero(known), np.flatnonzero(above & ~known)
        self._variances = np.where(above, 0, pedigree.sampling_variances)
        self._below = _core.Parents(*np.where(above, -1, [pedigree.sires, pedigree.dams]))
        self._threads = threads
        rows = pedigree.take(above).inverse(threads)[~known[above]]
        self._links, block = rows[:, known[above]].tocsc(), rows[:, ~known[above]]
        self._solver = _core.BlockSolver(block.indptr, block.indices, block.data, threads)

    def expected(self, values: ArrayLike) -> np.ndarray:
        """A[:, 2] A22^-1 @ values: everybody's mean (N, k), given the known's values (g, k)."""
        values = np.asarray(values, np.float64)
        means = np.zeros((len(self._variances), *values.shape[1:]))
        means[self._known] = values
        means[self._ancestors] = self._solve(self._links @ -values)
        self._below.descend(as_columns(means), self._threads)
        return means

    def split(self, right: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """A22^-1 A[2, :] @ right (g, k), and (A - A[:, 2] A22^-1 A[2, :]) @ right (N, k)."""
        rest = np.array(right, np.float64, order="C")
        columns = as_columns(rest)
        self._below.ascend(columns, self._threads)
        solved = self._solve(rest.take(self._ancestors, axis=0))
        sums = rest.take(self._known, axis=0) - self._links.T @ solved
        columns *= self._variances[:, None]
        rest[self._ancestors] = solved
        self._below.descend(columns, self._threads)
        return sums, rest

    def _solve(self, right: np.ndarray) -> np.ndarray:
        """The solution of the ancestors' equations, which may overwrite ``right``."""
        solution = np.ascontiguousarray(right)
        self._solver.solve(as_columns(solution), self._threads)
        return solution
