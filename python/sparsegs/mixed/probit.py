"""Ordered classes of a normal liability: their chances, and the thresholds between them.

The arguments are the `thresholds` (c - 1,) in ascending order, and each record's mean and standard
deviation (n,) of the liability.
"""

import numpy as np
from scipy.special import ndtr

from ..data.arrays import Floats, Indices

_LEAST_CHANCE = 1e-12
_FARTHEST = 7.0  # standard deviations; a record beyond that counts as if it were there
_MOST_STEPS = 30
_LONGEST_STEP = 0.5  # standard deviations
_SETTLED = 1e-4


def chances(thresholds: Floats, means: Floats, deviations: Floats) -> Floats:
    """The probability (n, c) of each class."""
    return _chances((thresholds - means[:, None]) / deviations[:, None])


def score_and_information(
    classes: Indices, thresholds: Floats, means: Floats, deviations: Floats
) -> tuple[Floats, Floats]:
    """The slope (n,) in the mean of each record's log-likelihood, and that slope's variance."""
    probabilities, densities = _at_thresholds(thresholds, means, deviations)
    slopes = -np.diff(densities, prepend=0, append=0) / probabilities
    return slopes[np.arange(len(classes)), classes], np.sum(probabilities * slopes**2, axis=1)


def best_thresholds(
    classes: Indices, thresholds: Floats, means: Floats, deviations: Floats
) -> Floats:
    """The most likely thresholds, by Fisher scoring from those given. Every class must occur."""
    rows, unit = np.arange(len(classes)), float(np.median(deviations))
    for _ in range(_MOST_STEPS):
        probabilities, densities = _at_thresholds(thresholds, means, deviations)
        own = np.zeros(probabilities.shape)
        own[rows, classes] = 1 / probabilities[rows, classes]
        score = -np.sum(densities * np.diff(own), axis=0)
        alone = np.sum(
            densities**2 * (1 / probabilities[:, :-1] + 1 / probabilities[:, 1:]), axis=0
        )
        beside = -np.sum(densities[:, :-1] * densities[:, 1:] / probabilities[:, 1:-1], axis=0)
        step = np.linalg.lstsq(np.diag(alone) + np.diag(beside, 1) + np.diag(beside, -1), score)[0]
        # No class may lose more than half of its width at once.
        narrowing = np.max(-2 * np.diff(step) / np.diff(thresholds), initial=0)
        step /= max(1, narrowing, np.abs(step).max() / (_LONGEST_STEP * unit))
        thresholds = thresholds + step
        if np.abs(step).max() < _SETTLED * unit:
            break
    return thresholds


def _at_thresholds(thresholds: Floats, means: Floats, deviations: Floats) -> tuple[Floats, Floats]:
    """The chances (n, c), and the liability's density (n, c - 1) at each threshold."""
    distances = np.clip((thresholds - means[:, None]) / deviations[:, None], -_FARTHEST, _FARTHEST)
    densities = np.exp(-(distances**2) / 2) / (np.sqrt(2 * np.pi) * deviations[:, None])
    return np.maximum(_chances(distances), _LEAST_CHANCE), densities


def _chances(distances: Floats) -> Floats:
    return np.diff(ndtr(distances), prepend=0, append=1)
