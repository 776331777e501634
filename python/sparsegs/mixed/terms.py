"""The random effects of a mixed model, as covariances among its records."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from ..data.least_squares import incidence
from ..data.records import Records
from .algebra import Operator, precision
from .structures import Given, Identity, Structure

PERMANENT = "permanent"
"""The effect that the records of an individual share, and that is not inherited."""
RESIDUAL = "residual"


@dataclass(frozen=True, eq=False)
class Term:
    """``Z K Z'``, where Z gives each record its level, and K is the `structure`.

    Levels past the structure's size, such as individuals without genotypes, are independent and
    have a variance of 1.
    """

    name: str
    levels: np.ndarray  # (n,)
    structure: Structure

    @classmethod
    def independent(cls, name: str, levels: np.ndarray) -> "Term":
        return cls(name, levels, Identity(np.ones(levels.max() + 1)))

    @property
    def related(self) -> bool:
        """Whether different levels covary."""
        return not isinstance(self.structure, Identity)

    @cached_property
    def count(self) -> int:
        """The number of levels."""
        return max(int(self.levels.max()) + 1, self.structure.size)

    @cached_property
    def sums(self) -> sparse.csr_array:
        """``Z'``, which adds up the records of each level."""
        return incidence(self.levels, self.count).T.tocsr()

    @cached_property
    def in_order(self) -> bool:
        """Whether Z is the identity."""
        return np.array_equal(self.levels, np.arange(self.count))

    def block(self, levels: np.ndarray) -> np.ndarray:
        """The covariance among these levels, which may repeat. It must not be written to."""
        inside = levels < self.structure.size
        if inside.all():
            return self.structure.block(levels)
        block = (levels[:, None] == levels).astype(precision(len(levels)))
        block[np.ix_(inside, inside)] = self.structure.block(levels[inside])
        return block

    def take(self, rows: np.ndarray) -> "Term":
        """The term of some records, with the levels numbered as `Records.take` numbers them."""
        used, levels = np.unique(self.levels[rows], return_inverse=True)
        used = used[used < self.structure.size]
        if not self.related:
            return Term(self.name, levels, Identity(self.structure.diagonal[used]))
        return Term(self.name, levels, Given(self.structure.block(used) if len(used) else _NONE))


_NONE = np.empty((0, 0))


def terms_of(records: Records, genetic: dict[str, Structure], permanent: bool) -> list[Term]:
    """The genetic terms, a permanent effect if asked, the records' factors and the residual."""
    terms = [Term(name, records.individuals, structure) for name, structure in genetic.items()]
    factors = {PERMANENT: records.individuals} if permanent else {}
    terms += [Term.independent(*pair) for pair in (factors | records.factors).items()]
    noise = Identity(1 / records.relative_weights)
    return [*terms, Term(RESIDUAL, np.arange(len(records)), noise)]


def images(terms: Sequence[Term], right: np.ndarray) -> Iterator[np.ndarray]:
    """Yields each term's covariance times `right` (n, k), as a new array."""
    made: dict[Operator, np.ndarray] = {}
    for term in terms:
        sums, size = right if term.in_order else term.sums @ right, term.structure.size
        image = np.zeros(sums.shape)
        image[size:] = sums[size:]
        summands = term.structure.summands() if size else []
        for factor, multiply in summands:
            part = made[multiply] if multiply in made else multiply(sums[:size])
            if term.related:
                made[multiply] = part
            image[:size] += part if factor == 1 else factor * part
        yield image if term.in_order else image.take(term.levels, axis=0)


def covariance(terms: Sequence[Term], shares: np.ndarray) -> Operator:
    """Multiplies by ``V = sum_k shares[k] terms[k]``."""
    used = [term for term, share in zip(terms, shares, strict=True) if share]

    def times(right: np.ndarray) -> np.ndarray:
        total = np.zeros(right.shape)
        for share, image in zip(shares[shares > 0], images(used, right), strict=True):
            total += np.multiply(image, share, out=image)
        return total

    return times


def require_estimable(records: Records, reserved: set[str]) -> None:
    """Raises unless the data can say something about each factor's variance and the genetic one."""
    generator = np.random.default_rng(0)
    seen: dict[bytes, str] = {}

    def absorbed(levels: np.ndarray) -> bool:
        values = generator.standard_normal((levels.max() + 1, 1))[levels]
        return bool(np.abs(records.least_squares.residuals(values)).max() < 1e-6)

    for name, levels in records.factors.items():
        key = pd.factorize(levels)[0].tobytes()
        if name in {*reserved, PERMANENT, RESIDUAL}:
            raise ValueError(f"{name!r} names another variance; rename that random effect's column")
        if levels.max() + 1 == len(levels) and not np.ptp(records.weights):
            fault = "has one record in each level, and so is the residual"
        elif absorbed(levels):
            fault = "is already among the fixed effects" if levels.any() else "has only one level"
        elif seen.setdefault(key, name) != name:
            fault = f"has the same levels as {seen[key]!r}"
        else:
            continue
        raise ValueError(f"the random effect {name!r} {fault}: leave it out")
    if 1 < records.levels <= records.fixed.shape[1] and absorbed(records.individuals):
        raise ValueError("the fixed effects give each individual its own, and leave no genetics")
