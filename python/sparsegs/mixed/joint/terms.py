"""The random effects of a joint model: a term's structure K, times a covariance across traits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ...data.joint_records import JointRecords
from ...data.least_squares import incidence
from ..algebra import Operator, product
from ..structures import Identity, Structure
from ..terms import PERMANENT, RESIDUAL, Term


@dataclass(frozen=True, eq=False)
class JointTerm(Term):
    """A level has an effect on each of the T traits.

    Where the term is not `correlated`, each level belongs to one trait, and has only that effect.
    """

    traits: np.ndarray  # (n,)
    trait_count: int
    correlated: bool

    @cached_property
    def _width(self) -> int:
        return self.trait_count if self.correlated else 1

    @cached_property
    def slots(self) -> np.ndarray:
        """Each record's place (n,) among the effects."""
        return self.levels * self.trait_count + self.traits if self.correlated else self.levels

    @cached_property
    def _slot_sums(self) -> sparse.csr_array:
        return incidence(self.slots, self.count * self._width).T.tocsr()

    @cached_property
    def _level_traits(self) -> np.ndarray:
        traits = np.zeros(self.count, np.intp)
        traits[self.levels] = self.traits
        return traits

    @cached_property
    def variances(self) -> np.ndarray:
        """The diagonal (levels,) of K."""
        return np.append(self.structure.diagonal, np.ones(self.count - self.structure.size))

    def summed(self, right: np.ndarray) -> np.ndarray:
        """The sums of `right` (n, k) for each effect: (levels, T, k), or else (levels, 1, k)."""
        return (self._slot_sums @ right).reshape(self.count, self._width, -1)

    def spread(self, effects: np.ndarray) -> np.ndarray:
        """Each record's part (n, k) of `effects`, which have the shape of the sums."""
        return effects.reshape(-1, effects.shape[2]).take(self.slots, axis=0)

    def mixed(self, covariance: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """The `covariance` (T, T) times each level's `sums`."""
        if self.correlated:
            return covariance @ sums
        return covariance.diagonal()[self._level_traits, None, None] * sums

    def products(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Two arrays of sums, multiplied over their levels and columns: symmetric, (T, T)."""
        if not self.correlated:
            each = np.einsum("ijk,ijk->i", left, right)
            return np.diag(np.bincount(self._level_traits, each, self.trait_count))
        left, right = (a.swapaxes(0, 1).reshape(self.trait_count, -1) for a in (left, right))
        matrix = product(left, right.T)
        return (matrix + matrix.T) / 2

    def fill_working(
        self, result: np.ndarray, image: np.ndarray, traits: np.ndarray, vectors: np.ndarray
    ) -> None:
        """Writes ``dV dual`` (n, k), where the covariance changes by ``e v' + v e'``.

        e marks one of the `traits` (k,), and v is that one of the `vectors` (T, k). `image` is K
        times the sums of the dual, without their last axis.
        """
        image, vectors = image.astype(result.dtype), vectors.astype(result.dtype)
        for trait in range(self.trait_count):
            rows, own = np.flatnonzero(self.traits == trait), traits == trait
            values = image[self.levels[rows]]
            if self.correlated:
                part = values.take(traits, axis=1) * vectors[trait]
                part[:, own] += values @ vectors[:, own]
            else:
                part = 2 * values * own * vectors[trait]
            result[rows] = part


def joint_terms(
    records: JointRecords, genetic: dict[str, Structure], permanent: bool
) -> list[JointTerm]:
    """The genetic terms, a permanent effect if asked, the records' factors and the residual.

    Between environments, the factors and the residuals are independent.
    """
    traits, count, occasions = records.traits, records.count, records.occasions
    structures = genetic | ({PERMANENT: Identity(np.ones(records.levels))} if permanent else {})
    terms = [
        JointTerm(n, records.individuals, s, traits, count, True) for n, s in structures.items()
    ]
    correlated = occasions is not None
    for name, levels in records.factors.items():
        if not correlated:
            levels = np.unique(levels * count + traits, return_inverse=True)[1]
        structure = Identity(np.ones(levels.max() + 1))
        terms.append(JointTerm(name, levels, structure, traits, count, correlated))
    rows = np.arange(len(records)) if occasions is None else occasions
    noise = np.empty(rows.max() + 1)
    noise[rows] = 1 / records.relative_weights
    return [*terms, JointTerm(RESIDUAL, rows, Identity(noise), traits, count, correlated)]


def level_images(terms: Sequence[JointTerm], right: np.ndarray) -> list[np.ndarray]:
    """For each term, K times the sums of `right` (n, k)."""
    made: dict[Operator, np.ndarray] = {}
    images = []
    for term in terms:
        image, size = term.summed(right), term.structure.size
        sums, image[:size] = image[:size].copy(), 0
        for factor, multiply in term.structure.summands():
            if multiply not in made:
                made[multiply] = _applied(multiply, sums)
            image[:size] += factor * made[multiply]
        images.append(image)
    return images


def covariance(terms: Sequence[JointTerm], covariances: Sequence[np.ndarray]) -> Operator:
    """Multiplies by V. Terms with the same levels share their sums, and their products."""
    groups: dict[int, list[tuple[JointTerm, np.ndarray]]] = {}
    for term, matrix in zip(terms, covariances, strict=True):
        groups.setdefault(id(term.levels) if term.correlated else id(term), []).append(
            (term, matrix)
        )

    def of_group(group: list[tuple[JointTerm, np.ndarray]], right: np.ndarray) -> np.ndarray:
        first = max((term for term, _ in group), key=lambda term: term.count)
        sums = first.summed(right)
        effects = np.zeros(sums.shape)
        mixings: dict[tuple[Operator, int], np.ndarray] = {}
        for term, matrix in group:
            size = term.structure.size
            if size < len(sums):
                effects[size:] += term.mixed(matrix, sums[size:])
            for factor, multiply in term.structure.summands():
                mixings[multiply, size] = mixings.get((multiply, size), 0) + factor * matrix
        for (multiply, size), matrix in mixings.items():
            effects[:size] += _applied(multiply, first.mixed(matrix, sums[:size]))
        return first.spread(effects)

    def times(right: np.ndarray) -> np.ndarray:
        total = np.zeros(right.shape)
        for group in groups.values():
            total += of_group(group, right)
        return total

    return times


def _applied(multiply: Operator, sums: np.ndarray) -> np.ndarray:
    """All traits' columns share one pass over the structure."""
    return multiply(sums.reshape(len(sums), -1)).reshape(sums.shape)
