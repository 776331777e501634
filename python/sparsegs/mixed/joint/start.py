"""Where a joint model's REML starts, and how many factors its covariances get."""

from collections.abc import Sequence

import numpy as np

from ...data.joint_records import JointRecords
from ..terms import PERMANENT
from .parameters import positive_part
from .terms import JointTerm

_GENETIC_START = 0.35
_FURTHER_PAIRS = 20  # the correlations are shrunk as if by so many more individuals
_BETWEEN_ENVIRONMENTS = 0.3  # toward this, and between traits toward 0
_FEWEST_FACTORS, _MOST_FACTORS = 2, 5


def starting_covariances(
    records: JointRecords, terms: Sequence[JointTerm], y: np.ndarray
) -> list[np.ndarray]:
    """Each term's first covariance (T, T): a share of the correlations of the residuals `y`."""
    expected = _BETWEEN_ENVIRONMENTS if records.are_environments else 0.0
    matrix = positive_part(_correlations(records, y, expected), 0.05)
    related = np.array([term.related for term in terms])
    shares = np.where(related, _GENETIC_START / max(related.sum(), 1), 0.3 / np.sum(~related))
    shares[-1] = 1 - shares[:-1].sum()
    covariances = [share * matrix for share in shares]
    weights = records.trait_means(records.relative_weights)
    covariances[-1] *= np.sqrt(np.outer(weights, weights))
    return covariances


def covariances_after(
    additive: dict[str, np.ndarray], terms: Sequence[JointTerm]
) -> list[np.ndarray]:
    """A start for several kernels, which take some of what the additive one left to the rest."""
    total, kernels = sum(additive.values()), sum(term.related for term in terms)
    others = {term.name: additive[term.name] for term in terms if not term.related}
    shares = {name: 0.75 if name in (PERMANENT, terms[-1].name) else 1.0 for name in others}
    genetic = total - sum(shares[name] * matrix for name, matrix in others.items())
    parts = [genetic / kernels if t.related else shares[t.name] * others[t.name] for t in terms]
    return [0.9 * part + 0.1 * np.diag(np.diag(total)) / len(terms) for part in parts]


def count_factors(records: JointRecords, y: np.ndarray) -> int:
    """The number of factors: one more than stand out of the correlations of `y`.

    A factor stands out if shuffled records give none as large (Horn 1965). One is added because
    markers show more than means do.
    """
    order = np.argsort(records.traits, kind="stable")
    shuffled = np.empty(len(y))
    shuffled[order] = y[np.lexsort((np.random.default_rng(0).random(len(y)), records.traits))]
    eye = np.eye(records.count)
    found, chance = (_correlations(records, values, 0.0) - eye for values in (y, shuffled))
    found += np.diag(np.abs(found).sum(axis=0) / (len(eye) - 1))  # what each has in common
    count = np.sum(np.linalg.eigvalsh(found) > np.linalg.eigvalsh(chance)[-1])
    return int(np.clip(count + 1, _FEWEST_FACTORS, _MOST_FACTORS))


def _correlations(records: JointRecords, y: np.ndarray, expected: float) -> np.ndarray:
    """The correlations (T, T) of individuals' means of `y`, shrunk toward the `expected` one."""
    counts = records.by_cell(np.ones(len(y)))
    means, seen = records.by_cell(y) / np.maximum(counts, 1), (counts > 0).astype(float)
    means /= np.sqrt(np.maximum(np.sum(means**2, axis=0) / seen.sum(axis=0), 1e-12))
    matrix = (means.T @ means + _FURTHER_PAIRS * expected) / (seen.T @ seen + _FURTHER_PAIRS)
    np.fill_diagonal(matrix, 1)
    return matrix
