"""A pedigree joined to the individuals that have genotypes or records."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .arrays import Indices
from .markers import examples
from .pedigree import Pedigree


@dataclass(frozen=True)
class Lineage:
    """Everybody that a fit knows, N in all.

    Attributes:
        pedigree: As it was given, with a founder for each individual that it lacked.
        genetic: The same individuals, where one of several with equal genotypes stands for all, and
            has their progeny. Its order may differ.
        same: For each individual of `pedigree` (N,), the place in `genetic` that stands for it.
        places: The place in `genetic` of each level of the genotypes.
        added: The names of the founders that were added.
    """

    pedigree: Pedigree
    genetic: Pedigree
    same: Indices
    places: Indices
    added: np.ndarray

    @classmethod
    def of(
        cls, given: Pedigree, recorded: np.ndarray, genotyped: np.ndarray, levels: Indices
    ) -> Self:
        """Joins the `recorded` and the `genotyped` names. Equal genotypes share a level."""
        names = np.concatenate([genotyped, recorded])
        if given.find(names).max() < 0:
            raise ValueError(
                f"no identifier of the records is in the pedigree: they have {examples(recorded)}, "
                f"and the pedigree has {examples(given.names)}"
            )
        if (
            len(genotyped)
            and given.find(genotyped).max() < 0
            and set(genotyped).isdisjoint(recorded)
        ):
            raise ValueError(
                f"no genotyped individual is in the pedigree or the records: the genotypes have "
                f"{examples(genotyped)}, and the pedigree has {examples(given.names)}"
            )
        pedigree = given.with_founders(names)
        typed, added = pedigree.find(genotyped), pedigree.names[len(given) :]
        known_parents = np.sum([pedigree.sires[typed] >= 0, pedigree.dams[typed] >= 0], axis=0)
        try:
            return cls(pedigree, *_merged(pedigree, typed, levels, -known_parents), added)
        except ValueError:  # a line equals its own ancestor, which must then stand for it
            return cls(pedigree, *_merged(pedigree, typed, levels, typed), added)

    def find(self, names: np.ndarray) -> Indices:
        """The places in `genetic` that stand for these individuals."""
        return self.same[self.pedigree.find(names)]


def _merged(
    pedigree: Pedigree, typed: Indices, levels: Indices, ranks: np.ndarray
) -> tuple[Pedigree, Indices, Indices]:
    """The last fields of a `Lineage`. Of each level, the `typed` one with the least rank stays."""
    order, same = np.lexsort((typed, ranks, levels)), np.arange(len(pedigree))
    places = typed[order][np.unique(levels[order], return_index=True)[1]]
    if len(places) == len(typed):
        return pedigree, same, places
    same[typed] = places[levels]
    sires, dams = np.append(same, -1)[np.array([pedigree.sires, pedigree.dams])]
    genetic = Pedigree.of_positions(sires, dams, pedigree.names, pedigree.ploidy)
    moved = genetic.find(pedigree.names)
    return genetic, moved[same], moved[places]
