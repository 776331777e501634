"""Environments without replicates, where only the sum of two variances can be estimated."""

from collections.abc import Sequence

import numpy as np

from ...data.joint_records import JointRecords
from ..terms import PERMANENT
from .parameters import LEAST_RESIDUAL, positive_part
from .terms import JointTerm

LEAST_REPEATS = 10
"""Fewer repeated records cannot tell a permanent effect from the residual."""

_SETTLING_SWEEPS = 60
_LEFT_TO_OWN = 0.01  # of the residual variance


def unreplicated(records: JointRecords) -> np.ndarray:
    """Marks (T,) the environments in which nothing tells a line's own effect from the residual."""
    repeats = records.sizes - np.bincount(records.cells[1], minlength=records.count)
    weights = records.relative_weights
    uneven = records.trait_means(np.abs(weights / records.trait_means(weights)[records.traits] - 1))
    return (repeats < LEAST_REPEATS) & (uneven < 1e-9) & records.are_environments


def settled(
    records: JointRecords, terms: Sequence[JointTerm], covariances: list[np.ndarray]
) -> list[np.ndarray]:
    """The covariances, where an unreplicated residual takes all that own effects need not share."""
    names, open_ = [term.name for term in terms], unreplicated(records)
    if PERMANENT not in names or not open_.any():
        return covariances
    own, weights = names.index(PERMANENT), records.trait_means(records.relative_weights)
    both = covariances[own] + np.diag(open_ * covariances[-1].diagonal() / weights)
    private = _private_variances(both, open_)
    residual = np.maximum(private * weights, LEAST_RESIDUAL / 10)
    result = [*covariances[:-1], np.diag(np.where(open_, residual, covariances[-1].diagonal()))]
    result[own] = positive_part(both - np.diag(private))
    return result


def _private_variances(covariance: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The diagonal (T,) with the largest product that leaves the rest positive definite.

    It is 0 where not `wanted`. Each element in turn takes nearly all of its variance given the
    others, and leaves less to the rest from stage to stage.
    """
    private = np.zeros(len(covariance))
    inverse = np.linalg.inv(covariance + 1e-9 * np.eye(len(covariance)))
    for left in np.geomspace(3, _LEFT_TO_OWN, _SETTLING_SWEEPS):
        for trait in np.flatnonzero(wanted):
            precision = inverse[trait, trait]
            change = (private[trait] + 1 / precision) / (1 + left) - private[trait]
            inverse += np.outer(inverse[trait], inverse[trait]) * (
                change / (1 - change * precision)
            )
            private[trait] += change
    return private
