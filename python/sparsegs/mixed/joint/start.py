"""What the correlations between individuals' means suggest: REML's start, and how many factors."""

from collections.abc import Sequence

import numpy as np

from ...data.joint_records import JointRecords
from .parameters import positive_part
from .terms import JointTerm

_GENETIC_START = 0.35
_FURTHER_PAIRS = 20  # the correlations are shrunk as if by so many more individuals
_BETWEEN_ENVIRONMENTS = 0.3  # toward this, and between traits toward 0
_FACTORS = 2, 5


def starting_covariances(
    records: JointRecords, terms: Sequence[JointTerm], y: np.ndarray
) -> list[np.ndarray]:
    """Shares of the correlations of the residuals `y`."""
    expected = _BETWEEN_ENVIRONMENTS * (records.occasions is None)
    matrix = positive_part(_correlations(records, y, expected), 0.05)
    related = np.array([term.related for term in terms])
    shares = np.where(related, _GENETIC_START / max(related.sum(), 1), 0.3 / np.sum(~related))
    shares[-1] = 1 - shares[:-1].sum()
    covariances = [share * matrix for share in shares]
    covariances[-1] *= np.sqrt(np.outer(*[records.trait_means(records.relative_weights)] * 2))
    return covariances


def count_factors(records: JointRecords, y: np.ndarray) -> int:
    """One more than stand out of the correlations of `y`, since markers show more than means do.

    A factor stands out if shuffled records give none as large (Horn 1965).
    """
    order = np.argsort(records.traits, kind="stable")
    shuffled = np.empty(len(y))
    shuffled[order] = y[np.lexsort((np.random.default_rng(0).random(len(y)), records.traits))]
    eye = np.eye(records.count)
    found, chance = (_correlations(records, values, 0.0) - eye for values in (y, shuffled))
    found += np.diag(np.abs(found).sum(axis=0) / (len(eye) - 1))  # what each has in common
    count = np.sum(np.linalg.eigvalsh(found) > np.linalg.eigvalsh(chance)[-1])
    return int(np.clip(count + 1, *_FACTORS))


def _correlations(records: JointRecords, y: np.ndarray, expected: float) -> np.ndarray:
    counts = records.by_cell(np.ones(len(y)))
    means, seen = records.by_cell(y) / np.maximum(counts, 1), 1.0 * (counts > 0)
    means /= np.sqrt(np.maximum(np.sum(means**2, axis=0) / seen.sum(axis=0), 1e-12))
    matrix = (means.T @ means + _FURTHER_PAIRS * expected) / (seen.T @ seen + _FURTHER_PAIRS)
    np.fill_diagonal(matrix, 1)
    return matrix
