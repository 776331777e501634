"""The genotypes of crosses, built from those of their parents."""

from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from ..runtime.resources import require_memory
from .arrays import Floats, Indices
from .genotypes import Genotypes, require_distinct
from .markers import text_array
from .matings import filled_counts

_HIGH_BITS, _LOW_BITS = np.uint8(0b10101010), np.uint8(0b01010101)
_BLOCK_VALUES = 1 << 22


class Hybrids(Genotypes):
    """Crosses, each with the mean of its two parents' counts.

    That is the F1's genotype if the parents are inbred, and else the mean of their offspring.

    Attributes:
        parents: The parents' genotypes.
        first, second: Each cross's two rows (n,) in those.
    """

    parents: Genotypes
    first: Indices
    second: Indices

    @classmethod
    def of(
        cls, parents: Genotypes, first: Indices, second: Indices, names: Any, means: Floats
    ) -> "Hybrids":
        """A parent's missing call counts as the marker's value in `means` (p,).

        A cross may be listed several times, as for its plots.
        """
        if len(names := text_array(names)) != len(first):
            raise ValueError(f"got {len(names):,} names for {len(first):,} crosses")
        crosses = pd.DataFrame({"first": first, "second": second, "name": names})
        require_distinct(crosses.drop_duplicates()["name"], "crosses, with different parents")
        if parents.packed is not None and not _core.count_codes(parents.inputs())[:, 1:3].any():
            # The codes of the two homozygotes are 00 and 11, and that of a heterozygote is 10.
            ours, theirs = (_core.take_samples(parents.inputs(), rows) for rows in (first, second))
            calls = ((ours | theirs) & _HIGH_BITS) | (ours & theirs & _LOW_BITS)
            built = Genotypes.from_packed(calls, len(first), None, parents.marker_map)
        else:
            dosages = _mean_counts(parents, first, second, means)
            built = Genotypes.from_dosages(dosages, None, parents.marker_map, parents.ploidy)
        hybrids = cls.__new__(cls)
        vars(hybrids).update(
            vars(built), samples=names, parents=parents, first=first, second=second
        )
        hybrids.names_reference = parents.names_reference
        return hybrids


def cross_names(first: Any, second: Any) -> np.ndarray:
    """Names such as "B73 x Mo17"."""
    return text_array(first) + " x " + text_array(second)


def _mean_counts(parents: Genotypes, first: Indices, second: Indices, means: Floats) -> np.ndarray:
    count, markers = len(first), np.arange(parents.shape[1])
    require_memory(
        4 * count * len(markers),
        f"Building {count:,} crosses of parents with heterozygous or missing calls",
        "Use fewer markers. To rank many untested crosses, use sparsegs crosses.",
    )
    dosages = np.empty((count, len(markers)), np.float32)
    step = max(1, _BLOCK_VALUES // max(count, len(parents)))
    for start in range(0, len(markers), step):
        halves = filled_counts(parents, markers[start : start + step], means).T / 2
        dosages[:, start : start + step] = halves[first] + halves[second]
    return dosages
