"""What is known about each marker: its name, its place and its two alleles."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core

_UNNAMED = ("", ".")
_UNPLACED = frozenset({"0", "00", "chr0", "Chr0", "chr00", "Chr00"})
UNKNOWN_ALLELES = frozenset({"", ".", "0", "N", "?"})


def is_allele(label: str) -> bool:
    """Whether the label names an allele, rather than marking it as unknown."""
    return label.upper() not in UNKNOWN_ALLELES


def text_array(labels: Any) -> np.ndarray:
    """Labels as a 1-D object array of ``str``, in which one long label costs the rest nothing."""
    if isinstance(labels, str) or getattr(labels, "ndim", 1) != 1:
        raise ValueError("labels must be a one-dimensional sequence")
    return _core.text_array(labels.tolist() if hasattr(labels, "tolist") else list(labels))


def examples(labels: Any) -> str:
    """The first few labels, quoted, for a message."""
    return first_few([repr(str(label)[:40]) for label in labels[:4]], 3)


def first_few(texts: Sequence[str], most: int) -> str:
    """Up to `most` of the texts, for a message, and whether there are more."""
    shown = ", ".join(texts[:most])
    return f"{shown} and more" if len(texts) > most else shown


@dataclass(frozen=True, init=False, eq=False, repr=False)
class MarkerMap:
    """The description of ``size`` markers.

    Every other field has shape ``(size,)``, or is None where the source does not give it. For a
    single marker, an unknown text is ``""`` or ``"."`` and an unknown position is 0.

    Attributes:
        names, chromosomes: Plain labels.
        positions: Base pairs.
        counted_alleles: The allele whose copies a genotype counts.
        other_alleles: The allele of which a count of 0 has all copies.
    """

    size: int
    names: np.ndarray | None
    chromosomes: np.ndarray | None
    positions: np.ndarray | None
    counted_alleles: np.ndarray | None
    other_alleles: np.ndarray | None

    def __init__(
        self,
        size: int,
        names: Any = None,
        chromosomes: Any = None,
        positions: Any = None,
        counted_alleles: Any = None,
        other_alleles: Any = None,
    ) -> None:
        vars(self)["size"] = size
        given = names, chromosomes, positions, counted_alleles, other_alleles
        for field, values in zip(fields(self)[1:], given, strict=True):
            if values is not None:
                numeric = field.name == "positions"
                values = np.array(values, np.int64) if numeric else text_array(values)
                if values.shape != (size,):
                    raise ValueError(f"expected {size} marker {field.name}, got {values.size}")
                values.flags.writeable = False
            vars(self)[field.name] = values

    def _columns(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

    def __len__(self) -> int:
        return self.size

    def __repr__(self) -> str:
        known = [name for name, values in self._columns().items() if values is not None]
        return f"MarkerMap({', '.join([f'{self.size} markers', *known])})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, MarkerMap):
            return NotImplemented
        return self is other or self._contents == other._contents

    @cached_property
    def _contents(self) -> tuple[object, ...]:
        """A key that equal maps share, and that is far quicker to compare than arrays of text."""
        return self.size, *(
            v if v is None else "\0".join(v.tolist()) if v.dtype == object else v.tobytes()
            for v in self._columns().values()
        )

    @cached_property
    def names_alleles(self) -> bool:
        """Whether an allele of any marker is known."""
        sides = [side for side in (self.counted_alleles, self.other_alleles) if side is not None]
        return any(is_allele(label) for side in sides for label in set(side.tolist()))

    @cached_property
    def names_a_and_b(self) -> bool:
        """Whether the alleles are named A and B, as a chip's software does, and not by bases."""
        labels = {*self.column("counted_alleles").tolist(), *self.column("other_alleles").tolist()}
        return "B" in labels and labels - UNKNOWN_ALLELES <= {"A", "B"}

    @cached_property
    def identified(self) -> tuple[bool, bool]:
        """Whether any marker has a name, and whether any has a position."""
        return any(name not in _UNNAMED for name in self.column("names")), bool(self.placed().any())

    def column(self, name: str) -> np.ndarray:
        """A field by name, filled with its mark for "unknown" where the source lacks it."""
        values = getattr(self, name)
        if values is not None:
            return values
        return np.zeros(self.size, np.int64) if name == "positions" else np.full(self.size, "", "O")

    def named(self) -> np.ndarray:
        """Whether each marker has a name, shape ``(size,)``."""
        return ~np.isin(self.column("names"), _UNNAMED)

    def placed(self) -> np.ndarray:
        """Whether each marker has a position, shape ``(size,)``. Chromosome 0 is no place."""
        placed = self.column("positions") > 0
        if self.chromosomes is None or _UNPLACED.isdisjoint(self.chromosomes.tolist()):
            return placed
        return placed & np.array([name not in _UNPLACED for name in self.chromosomes.tolist()])

    def labels(self) -> np.ndarray:
        """Each marker's name, else ``chromosome:position``, else ``marker`` and its number."""
        labels = self.column("names").copy()
        chromosomes, positions = self.column("chromosomes"), self.column("positions")
        for j in np.flatnonzero(~self.named()).tolist():
            labels[j] = f"{chromosomes[j]}:{positions[j]}" if positions[j] else f"marker{j + 1}"
        return labels

    def take(self, columns: ArrayLike) -> "MarkerMap":
        """The markers with these indices."""
        indices = np.asarray(columns, dtype=np.intp)
        if np.array_equal(indices, np.arange(self.size)):
            return self
        taken = {name: v[indices] for name, v in self._columns().items() if v is not None}
        return MarkerMap(len(indices), **taken)

    @staticmethod
    def concatenate(maps: Sequence["MarkerMap"]) -> "MarkerMap":
        """The markers of all the maps, in order."""
        joined = {
            name: np.concatenate([part.column(name) for part in maps])
            for name in maps[0]._columns()
            if any(getattr(part, name) is not None for part in maps)
        }
        return MarkerMap(sum(map(len, maps)), **joined)
