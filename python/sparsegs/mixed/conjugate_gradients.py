"""Preconditioned conjugate gradients for ``P r``, the REML projection of several responses."""

import numpy as np

from ..runtime.progress import counted
from .algebra import Operator

_MOST_ITERATIONS = 2000


def project(
    covariance: Operator, precondition: Operator, right: np.ndarray, tolerance: float | np.ndarray
) -> np.ndarray:
    """``P @ right`` (n, k): solves ``V x = right`` among the x orthogonal to the fixed effects.

    `covariance` multiplies by V. `precondition` multiplies by the P of a similar model with the
    same fixed effects, which keeps x orthogonal to them. The columns share each pass over the
    genotypes, and are done when their residuals have shrunk by `tolerance`.
    """
    residual, solution = np.array(right, np.float64), np.zeros(right.shape)
    direction = precondition(residual)
    size = _dots(residual, direction)
    goal = tolerance**2 * size
    for _ in counted(range(_MOST_ITERATIONS), "solver iteration"):
        if (size <= np.maximum(goal, 0)).all():
            return solution
        image = covariance(direction)
        length = _ratio(size, _dots(direction, image))
        solution += length * direction
        image *= length
        residual -= image
        smoothed, previous = precondition(residual), size
        size = _dots(residual, smoothed)
        direction *= _ratio(size, previous)
        direction += smoothed
    raise ValueError(
        f"the mixed model's equations were not solved in {_MOST_ITERATIONS:,} iterations, since "
        "the weights or variances are too extreme; give form='exact', or cap the weights"
    )


def _dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", left, right)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """The quotients, and 0 for a column that is solved to the last digit."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=(top > 0) & (bottom > 0))
