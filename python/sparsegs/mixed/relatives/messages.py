"""Approximate error variances in a pedigree, from messages passed between families.

This is Gaussian belief propagation, which is exact for a pedigree without loops whose records have
no effects in common. Variances are in units of the additive one, and information in its inverse.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ...data.arrays import Floats, Indices
from ...data.least_squares import LeastSquares, incidence
from ...data.pedigree import Pedigree
from ...data.records import Records
from ..terms import Term

_ROUNDS = 8  # each goes a generation further, which passes on a quarter at most
_KNOWN = 1e-9  # the error variance of a value that is given
_TINY = 1e-12


class Families:
    """Full-sib families. All founders make up one, whose parents add no variance.

    Attributes:
        members: Each individual's family (N,).
        parents, squares: Each family's two parents (2, f), and the squares of their parts in it.
    """

    def __init__(self, pedigree: Pedigree) -> None:
        self.sampling = np.maximum(pedigree.sampling_variances, _KNOWN)
        count = len(pedigree) + 1
        self.members, keys = pd.factorize(
            (pedigree.sires + 1) * np.int64(count) + pedigree.dams + 1
        )
        parents = np.array(np.divmod(keys, count)) - 1
        selfed = parents[0] == parents[1]
        self.squares = np.where(selfed, [[1.0], [0.0]], 0.25) * (parents >= 0)
        self.parents = parents.clip(0)


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the records say of the individuals that have them.

    Attributes:
        own: The information (N,) in each individual's own records.
        of_family: The share (f,) of its members' information that tells of a family's mean.
            It is small where a litter or a group holds little else than the family.
        of_sire: The share (f,) of his families' information that tells of each family's sire.
    """

    families: Families
    own: Floats
    of_family: Floats
    of_sire: Floats

    @classmethod
    def of(
        cls,
        pedigree: Pedigree,
        places: Indices,
        records: Records,
        terms: Sequence[Term],
        shares: Floats,
    ) -> Self:
        """The evidence in the `records`. The first term is additive, with levels at `places`."""
        families, variances = Families(pedigree), shares / shares[0]
        sampling, factors = families.sampling[places], []
        individual = sampling
        for variance, term in zip(variances[1:-1], terms[1:-1], strict=True):
            if term.levels is records.individuals:
                individual = individual + variance * term.structure.diagonal
            elif variance:
                factors.append((term.levels, variance * term.structure.diagonal))
        noise = variances[-1] / records.relative_weights
        model = LeastSquares.with_factors(
            records.fixed, noise, [*factors, (records.individuals, individual)]
        )

        def information(of_levels: Indices, count: int) -> Floats:
            return model.information(incidence(of_levels[records.individuals], count))

        singly = information(np.arange(len(places)), len(places))
        own = np.zeros(len(pedigree))
        own[places] = singly / np.maximum(1 - sampling * singly, _TINY)
        members, sires = families.members[places], families.parents[0]
        together = information(members, len(sires))
        of_family = _share(together, np.bincount(members, singly, len(sires)))
        sired = np.where(families.squares[0] > 0, sires, len(pedigree))
        summed = np.bincount(sired, together, len(pedigree) + 1)[:-1]
        of_sire = _share(information(sired[members], len(pedigree)), summed)
        return cls(families, own, of_family, of_sire[sires])

    def errors(self, places: Indices | None = None, known: Floats | float = _KNOWN) -> Floats:
        """Everybody's error variance (N,), if markers bring those at `places` to `known`."""
        return self._pass(places, known)[0]

    def errors_with_markers(
        self, places: Indices, information: Floats, reliabilities: Floats
    ) -> Floats:
        """Everybody's error variance (N,), given the `reliabilities` of a model of the markers.

        That model had the `information` on the `places` as its records. What it knows beyond a
        pedigree model of those same records is added to what this one knows (Liu et al. 2017).
        """
        own, whole = np.zeros_like(self.own), np.ones_like(self.of_family)
        own[places] = information
        alike = replace(self, own=own, of_family=whole, of_sire=whole).errors()[places]
        genomic = self.priors[places] * (1 - reliabilities.clip(0, 0.99))
        extra, plain = (1 / genomic - 1 / alike).clip(0), self.errors()
        known = 1 / (1 / plain[places] + extra)
        # Sibs share the errors of the markers' effects, so genotyped progeny without records can
        # tell no more of their parent than its own genotypes would.
        errors = np.maximum(self.errors(places, known), 1 / (1 / plain + np.quantile(extra, 0.75)))
        errors[places] = known
        return errors

    def information_on(self, places: Indices) -> Floats:
        """What all records tell of each of these individuals, were the others' values given."""
        with_records, without = (e._pass(places, _KNOWN)[1] for e in (self, self._nothing))
        return (with_records - without)[places].clip(0)

    @cached_property
    def priors(self) -> Floats:
        """The error variances (N,) without records. They lack what mates have in common."""
        return self._nothing.errors()

    @cached_property
    def _nothing(self) -> Self:
        return replace(self, own=np.zeros_like(self.own))

    def _pass(self, places: Indices | None, known: Floats | float) -> tuple[Floats, Floats]:
        """The error variances, and the information that comes from relatives and own records."""
        families, own = self.families, self.own
        members, parents, squares = families.members, families.parents, families.squares
        sampling, lost = families.sampling, own * (1 - self.of_family[members])
        upward, spreads = np.zeros(parents.shape), squares.copy()
        prior = sampling + spreads.sum(axis=0)[members]
        for _ in range(_ROUNDS):
            below = own + np.bincount(parents.ravel(), upward.ravel(), len(own))
            precision = 1 / prior + below
            if places is not None:
                below[places] += (1 / known - precision[places]).clip(0)
            kept = 1 / (1 + sampling * below)
            sent = (below - lost) * kept
            total, spread = np.bincount(members, sent), spreads.sum(axis=0)
            of_mean = (spread / (1 + total * spread))[members]
            errors = sampling * kept + (1 - sampling * sent) ** 2 * of_mean
            # Each message leaves out what its receiver has sent.
            others = (total[members] - sent).clip(0)
            prior = sampling + spread[members] / (1 + others * spread[members])
            spreads = squares / np.maximum(1 / errors[parents] - upward, 1 / prior[parents])
            upward = squares * total / (1 + total * spreads[::-1])
            upward[0] *= self.of_sire
        return errors, precision


def _share(part: Floats, whole: np.ndarray) -> Floats:
    return np.divide(part, whole, out=np.ones(len(part)), where=whole > _TINY).clip(0, 1)
