"""A pedigree joined to the individuals that have genotypes or records."""

from dataclasses import dataclass, replace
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
        same: Who stands for each individual (N,): itself, or another with equal genotypes.
        places: Who stands for each level of the genotypes.
        added: The names of those founders.
    """

    pedigree: Pedigree
    same: Indices
    places: Indices
    added: np.ndarray

    @classmethod
    def of(
        cls, given: Pedigree, recorded: np.ndarray, genotyped: np.ndarray, levels: Indices
    ) -> Self:
        """From the records' names, and the names and the genetic `levels` of the genotypes."""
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
        typed, same = pedigree.find(genotyped), np.arange(len(pedigree))
        # The eldest stands for the others, so that nobody becomes its own ancestor.
        parents = np.append(pedigree.sires, pedigree.dams)
        linked = (pedigree.generations > 0) | np.isin(same, parents)
        order = np.lexsort((typed, ~linked[typed], levels))
        places = typed[order][np.unique(levels[order], return_index=True)[1]]
        same[typed] = places[levels]
        return cls(pedigree, same, places, pedigree.names[len(given) :])

    def genetic(self) -> Pedigree:
        """The pedigree in which equal genotypes have their progeny in common."""
        pedigree, same = self.pedigree, np.append(self.same, -1).astype(np.int32)
        sires, dams = same[pedigree.sires], same[pedigree.dams]
        if np.array_equal(sires, pedigree.sires) and np.array_equal(dams, pedigree.dams):
            return pedigree
        return replace(pedigree, sires=sires, dams=dams)

    def find(self, names: np.ndarray) -> Indices:
        """Who stands for each of these individuals."""
        return self.same[self.pedigree.find(names)]
