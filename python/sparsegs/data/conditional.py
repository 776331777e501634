"""The values of a pedigree's individuals, given those of some."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import splu

from .pedigree import as_columns

if TYPE_CHECKING:
    from .pedigree import Pedigree


class Conditional:
    """The distribution of all values, given those of the g known individuals, written 2 below."""

    def __init__(self, pedigree: "Pedigree", known: np.ndarray, threads: int) -> None:
        above = pedigree.ancestry(known)
        self._known, self._between = np.flatnonzero(known), np.flatnonzero(above & ~known)
        self._variances = np.where(above, 0, pedigree.sampling_variances)
        sires, dams = (np.where(above, np.int32(-1), p) for p in (pedigree.sires, pedigree.dams))
        self._below, self._threads = type(pedigree)(pedigree.names, sires, dams), threads
        rows = pedigree.take(above).inverse()[~known[above]]
        self._links = rows[:, known[above]]
        block = rows[:, ~known[above]].tocsc()
        self._solve = np.copy
        if len(self._between):
            options = {"SymmetricMode": True}
            self._solve = splu(block, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options).solve

    def expected(self, values: ArrayLike) -> np.ndarray:
        """A[:, 2] A22^-1 @ values: everybody's mean (N, k), given the known's values (g, k)."""
        values = np.asarray(values, np.float64)
        means = np.zeros((len(self._below), *values.shape[1:]))
        means[self._known] = values
        means[self._between] = -self._solve(self._links @ values)
        return self._below.descend(means, self._threads)

    def split(self, right: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """A22^-1 A[2, :] @ right (g, k), and (A - A[:, 2] A22^-1 A[2, :]) @ right (N, k)."""
        totals = self._below.ascend(right, self._threads)
        solved = self._solve(totals[self._between])
        sums = totals[self._known] - self._links.T @ solved
        as_columns(totals)[:] *= self._variances[:, None]
        totals[self._between] = solved
        return sums, self._below.descend(totals, self._threads)
