"""A quadratic's minimum over a few non-negative numbers.

SciPy's nnls does this too, but importing it takes longer than a small fit.
"""

import numpy as np

_ROUNDS_A_NUMBER = 10


def nonnegative_minimum(curvature: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """The x >= 0 that minimises ``x'Cx / 2 - slope'x``, for a positive definite C.

    This is the active-set method of Lawson and Hanson. Each round frees the number that gains most.
    """
    point, free = np.zeros(len(slope)), np.zeros(len(slope), bool)
    scales = np.sqrt(curvature.diagonal())
    for _ in range(_ROUNDS_A_NUMBER * len(slope)):
        rounding = 1e-14 * (np.abs(curvature) @ point + np.abs(slope))
        gains = np.where(free, 0, (slope - curvature @ point - rounding) / scales)
        if not gains.max() > 0:
            break
        free[gains.argmax()] = True
        while (target := _free_minimum(curvature, slope, free)).min() < 0:
            falling = np.flatnonzero(target < 0)
            reaches = point[falling] / (point[falling] - target[falling])
            point = np.maximum(point + reaches.min() * (target - point), 0)
            free[falling[reaches.argmin()]] = False
        point = target
    return point


def _free_minimum(curvature: np.ndarray, slope: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The minimum with all but the `free` numbers at 0."""
    point = np.zeros(len(slope))
    point[free] = np.linalg.solve(curvature[np.ix_(free, free)], slope[free])
    return point
