"""The mixed model's dense operations: the one place that names the array library.

Matrix products go to SciPy's BLAS like the factorisations: NumPy ships a second BLAS,
and the two thread pools would spin against each other.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import blas, lapack

Array: TypeAlias = Any
"""An array of the library that `namespace` gives."""

_STRIP = 128  # rows handled at once, so that temporaries stay in cache


def namespace(array: Array) -> ModuleType:
    """The library that `array` belongs to."""
    return np


def to_host(array: Array, dtype: type | None = np.float64) -> np.ndarray:
    """`array` as a NumPy array; `dtype` None keeps its type."""
    return np.asarray(array, dtype)


def strips(matrix: Array, height: int = _STRIP) -> list[slice]:
    """Row ranges in which to do elementwise work on `matrix`."""
    return [slice(start, start + height) for start in range(0, len(matrix), height)]


def product(left: Array, right: Array, subtract_from: Array | None = None) -> Array:
    """``left @ right`` in the precision of `left` (m, k); `right` is (k,) or (k, n).

    With `subtract_from`, a C-contiguous (m, n) array, the product is taken from it in place.
    """
    right = namespace(left).asarray(right, dtype=left.dtype)
    if 0 in (*left.shape, *right.shape):
        if subtract_from is None:
            return left @ right
        subtract_from -= left @ right
        return subtract_from
    if right.shape[1:] == (1,) and subtract_from is None:
        return product(left, right[:, 0])[:, None]  # gemm would first copy the matrix
    # BLAS is column-major, so it computes the transpose, right' left', on transposed views.
    b, flip_b = (left.T, False) if left.flags.c_contiguous else (left, True)
    if right.ndim == 1:
        return blas.get_blas_funcs("gemv", [left])(1.0, b, right, trans=not flip_b)
    a, flip_a = (right.T, False) if right.flags.c_contiguous else (right, True)
    gemm = blas.get_blas_funcs("gemm", [left])
    if subtract_from is None:
        return gemm(1.0, a, b, trans_a=flip_a, trans_b=flip_b).T
    return gemm(-1.0, a, b, 1.0, subtract_from.T, flip_a, flip_b, overwrite_c=True).T


def in_range(multiply: Callable[[Array], Array], right: Array) -> Array:
    """``multiply(right)`` in float64, where `right` may lie outside the range of float32."""
    size = abs(right).max() + np.finfo(float).tiny
    return multiply(right / size).astype(np.float64) * size


def row_products(left: Array, right: Array) -> Array:
    """The dot product of each row of `left` with that row of `right`, as float64."""
    return np.vecdot(left, right).astype(np.float64)


class Cholesky:
    """``L L'`` for a symmetric `matrix`, of which the lower triangle is read and overwritten.

    Raises LinAlgError unless it is positive definite.
    """

    def __init__(self, matrix: Array) -> None:
        # LAPACK is column-major, so it holds L' in the same memory.
        self._upper, failed = self._lapack("potrf", matrix)(matrix.T, overwrite_a=True, clean=False)
        self.pivots = to_host(self._upper.diagonal().copy())
        if failed or not np.isfinite(self.pivots).all():
            raise np.linalg.LinAlgError("the matrix is not positive definite")

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log(self.pivots).sum())

    def solve(self, right: Array) -> Array:
        """The inverse times `right` (n, k), as float64."""
        return to_host(self._lapack("potrs", self._upper)(self._upper, right)[0])

    def inverse(self) -> Array:
        """The inverse, which takes the factor's memory."""
        return _mirrored(self._lapack("potri", self._upper)(self._upper, overwrite_c=True)[0].T)

    def inverse_root(self) -> Array:
        """The upper triangular R for which ``R R'`` is the inverse."""
        return np.tril(self._lapack("trtri", self._upper)(self._upper)[0].T).T

    @staticmethod
    def _lapack(name: str, like: Array) -> Any:
        return lapack.get_lapack_funcs(name, [like])


def _mirrored(matrix: Array) -> Array:
    """`matrix`, with its lower triangle copied to the upper."""
    for rows in strips(matrix):
        corner = matrix[rows, rows]
        corner[:] = np.tril(corner) + np.tril(corner, -1).T
        matrix[rows, rows.stop :] = matrix[rows.stop :, rows].T
    return matrix
