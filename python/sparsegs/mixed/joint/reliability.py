"""Reliabilities of any weighted sum of a joint model's breeding values.

All kinds take a `block` of individuals' relationships with some reference levels, their `own`
relationships, their genetic `levels` (-1 without records), and the `targets` (T, r): the weights.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy.linalg import eigh

from ...data.least_squares import incidence
from ..algebra import product, ranges, row_products
from ..reliability import Reliability
from .noise import CellNoise, root_of

_TINY = np.finfo(float).tiny
_ROUNDS = 6  # of the medium's equations, which then change by under 0.1%
_LEAST_SHARE_OF_OTHERS = 0.02


@dataclass(frozen=True)
class ExactReliability:
    """Reliabilities from the projection P among the cells, which have `levels` and `traits`."""

    covariance: np.ndarray  # (T, T) of the breeding values
    genotyped: int
    matrix: np.ndarray
    levels: np.ndarray
    traits: np.ndarray

    @property
    def reference(self) -> np.ndarray:
        return np.arange(self.genotyped)

    def among_levels(self, target: np.ndarray) -> np.ndarray:
        """What relationships with the levels multiply, on both sides, to give what is known."""
        loadings = (self.covariance @ target)[self.traits]
        sums = incidence(self.levels, self.levels.max() + 1, loadings).T.tocsr()
        sums = sums.astype(self.matrix.dtype)
        return sums @ np.ascontiguousarray((sums @ self.matrix).T)

    def of(
        self, block: np.ndarray, own: np.ndarray, levels: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """The reliabilities (rows, r)."""
        matrices = (self.among_levels(t)[: self.genotyped, : self.genotyped] for t in targets.T)
        explained = [row_products(product(matrix, block.T).T, block) for matrix in matrices]
        return shares_of(np.transpose(explained), own, self.covariance, targets)

    def of_unrelated(self, levels: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The reliabilities (rows, r) of these levels, which have no genotypes."""
        explained = [self.among_levels(target).diagonal()[levels] for target in targets.T]
        return shares_of(np.transpose(explained), np.ones(len(levels)), self.covariance, targets)


@dataclass(frozen=True)
class MeanFieldReliability:
    """Takes all *other* individuals to have equally informative records: an effective medium.

    Then the traits part into independent canonical ones, each with a ratio of genetic variance to
    noise, and the relationships' eigenvalues say how well relatives predict an individual. Its
    own records are then added as they are. The medium is the one in which real individuals, on
    average, leave their relatives as well informed as the medium's own do.

    Attributes:
        root, gram: R and ``L'L`` of the relationships' sketch ``L = columns R``.
        rest: The mean variance that the sketch leaves.
        crowding: The individuals for each dimension that this rest is spread over.
    """

    covariance: np.ndarray
    genotyped: int
    noise: CellNoise
    reference: np.ndarray
    root: np.ndarray
    gram: np.ndarray
    rest: float
    crowding: float

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        values, vectors = eigh(self.gram, driver="evd")
        return values.clip(0).astype(np.float64)[:, None], product(self.root, vectors)

    @cached_property
    def _medium(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The canonical traits' loadings (T, T), their ratios, and the rest's unknown share."""
        root = loadings = root_of(self.covariance)
        eigenvalues, noise = self._spectrum[0], self.noise
        others = CellNoise(noise.totals[: self.genotyped], noise.shared, noise.residual)
        unknown, left, rotation = np.ones(len(root)), np.ones(len(root)), np.eye(len(root))
        for _ in range(_ROUNDS):
            mean = root.T @ others.precision(loadings * unknown @ loadings.T)[1] @ root
            mean /= self.genotyped
            medium = np.linalg.solve(
                np.eye(len(root)) - mean @ (rotation * unknown @ rotation.T), mean
            )
            ratios, rotation = np.linalg.eigh((medium + medium.T) / 2)
            ratios, loadings = ratios.clip(0), root @ rotation
            for _ in range(_ROUNDS):
                effective = ratios / (1 + ratios * left * self.rest)
                sketched = np.sum(eigenvalues / (1 + eigenvalues * effective), axis=0)
                unknown = without_own(sketched / self.genotyped, effective) + left * self.rest
                left = 1 / (1 + self.crowding * self.rest * ratios / (1 + ratios * unknown))
        return loadings, effective, left

    def of(
        self, block: np.ndarray, own: np.ndarray, levels: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """The reliabilities (rows, r)."""
        (eigenvalues, projection), (_, ratios, left) = self._spectrum, self._medium
        squares = product(projection.T, block.T).T.astype(np.float64) ** 2
        unknown = product(squares, 1 / (1 + eigenvalues * ratios))
        unknown[levels >= 0] = without_own(unknown[levels >= 0], ratios)
        unknown += np.outer((own - squares.sum(axis=1)).clip(0), left)
        return self._with_own_records(np.minimum(unknown, own[:, None]), own, levels, targets)

    def of_unrelated(self, levels: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The reliabilities (rows, r) of these levels, which have no genotypes."""
        unknown = np.ones((len(levels), len(targets)))
        return self._with_own_records(unknown, unknown[:, 0], levels, targets)

    def _with_own_records(
        self, unknown: np.ndarray, own: np.ndarray, levels: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """`unknown` (rows, T) is the variance that relatives leave in each canonical trait."""
        loadings = self._medium[0]
        explained = (own[:, None] - unknown) @ (loadings.T @ targets) ** 2
        recorded = np.flatnonzero(levels >= 0)
        for rows in (recorded[some] for some in ranges(len(recorded), 256)):
            before = loadings * unknown[rows, None] @ loadings.T
            explained[rows] += self.noise.explained(levels[rows], before, targets)
        return shares_of(explained, own, self.covariance, targets)


@dataclass(frozen=True)
class CanonicalReliability:
    """New candidates' reliabilities, from independent traits with these `loadings` (T, T).

    Each of those has the reliabilities of one of the `formulas`: that of its place in `groups`.
    """

    covariance: np.ndarray
    loadings: np.ndarray
    groups: np.ndarray
    reference: np.ndarray
    formulas: list[Reliability]

    def of(
        self, block: np.ndarray, own: np.ndarray, levels: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """The reliabilities (rows, r)."""
        known = np.column_stack([formula.of_relationships(block, own) for formula in self.formulas])
        explained = known[:, self.groups] @ (self.loadings.T @ targets) ** 2
        return shares_of(explained, np.ones(len(own)), self.covariance, targets)


JointReliability: TypeAlias = ExactReliability | MeanFieldReliability


def without_own(unknown: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """The error variances, had the individuals not had the medium's records themselves."""
    return unknown / np.maximum(1 - ratios * unknown, _LEAST_SHARE_OF_OTHERS)


def shares_of(
    explained: np.ndarray, own: np.ndarray, covariance: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """The `explained` variances (rows, r), over those of the individuals' true values."""
    variances = np.outer(own, np.sum(targets * (covariance @ targets), axis=0))
    return np.clip(explained / np.maximum(variances, _TINY), 0, 1)
