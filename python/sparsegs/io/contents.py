"""What every genotype reader is given and what it returns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

import numpy as np

from .. import _core
from ..data.genotypes import Genotypes, clear_padding
from ..data.markers import MarkerMap, text_array
from ..runtime.resources import require_memory

_CODES = {2: 0, 1: 2, 0: 3}  # of each count in a .bed file


@dataclass(frozen=True)
class FileOptions:
    """The keyword arguments of `read_genotypes` that concern a single file."""

    ploidy: int | None = None
    vcf_field: str | None = None
    markers_in: str | None = None
    missing: Sequence[str] = ()


@dataclass(frozen=True)
class Source:
    """An open text file, and its first lines with their numbers."""

    path: Path
    stream: IO[bytes]
    lines: list[tuple[int, str]]


@dataclass
class Contents:
    """A file's genotypes. ``calls`` has a row for each marker: packed (uint8), or ``n`` floats."""

    calls: np.ndarray
    samples: Sequence[str]
    markers: MarkerMap
    families: Sequence[str] | None = None
    ploidy: int = 2
    notes: list[str] = field(default_factory=list)
    names_reference: bool = False

    def keep_markers(self, kept: np.ndarray, flipped: np.ndarray | bool = False) -> None:
        """Keeps the markers of a mask, counting the other allele at those that are ``flipped``."""
        columns = np.flatnonzero(kept)
        flips = np.broadcast_to(flipped, kept.shape)[columns]
        self.markers = self.markers.take(columns)
        self._take(self._numbered().recode(columns, flips, MarkerMap(len(columns))))

    def keep_samples(self, kept: np.ndarray) -> None:
        """Keeps the individuals of a mask."""
        if not kept.any():
            raise ValueError("it holds no individuals")
        self._take(self._numbered()[kept])
        self.samples = text_array(self.samples)[kept].tolist()
        self.families = self.families and text_array(self.families)[kept].tolist()
        self.pack()

    def name_alleles(self, names: list[str], many: np.ndarray, flipped: np.ndarray) -> None:
        """Applies what `_core.ColumnAlleles.settle` gives."""
        if many.all():
            raise ValueError("every site has more than two alleles")
        counted, other = text_array(names[::2]), text_array(names[1::2])
        self.markers = replace(self.markers, counted_alleles=counted, other_alleles=other)
        self.keep_markers(~many, flipped)

    def code_counts(self) -> np.ndarray:
        """How often each marker of packed calls has 2 copies, no call, 1 and 0: shape (p, 4)."""
        return _core.count_codes(self._numbered().inputs())

    def has_calls(self, marker: int) -> bool:
        """Whether any individual is called at this marker."""
        return bool(self._numbered()[:, marker].totals()[1].any())

    def translate(self, counts: Mapping[int, int]) -> None:
        """Replaces each of these counts in packed calls by another."""
        codes = np.arange(4, dtype=np.uint8)
        codes[[_CODES[old] for old in counts]] = [_CODES[new] for new in counts.values()]
        table = sum(codes[np.arange(256) >> shift & 3] << shift for shift in (0, 2, 4, 6))
        self.calls = np.asarray(table, np.uint8)[self.calls]
        clear_padding(self.calls, len(self.samples))

    def pack(self) -> None:
        """Packs floats that are all diploid hard calls."""
        if self.calls.dtype != np.uint8 and self.ploidy == 2:
            packed = _core.pack(self.calls.T)
            self.calls = self.calls if packed is None else packed

    def _numbered(self) -> Genotypes:
        if self.calls.dtype == np.uint8:
            return Genotypes.from_packed(self.calls, len(self.samples))
        return Genotypes.from_dosages(self.calls.T, None, None, self.ploidy)

    def _take(self, geno: Genotypes) -> None:
        self.calls = np.asarray(geno.packed) if geno.dosages is None else geno.dosages.T

    def to_genotypes(self, family_ids: bool) -> Genotypes:
        samples = text_array(self.samples)
        if "" in self.samples:
            raise ValueError(f"individual {self.samples.index('') + 1} has no identifier")
        families = None if self.families is None else text_array(self.families)
        if families is not None and (family_ids or len(set(samples)) < len(samples)):
            composite = families + "_" + samples
            if family_ids:
                samples, families = composite, None
            elif len(set(composite)) == len(composite):
                repeated = Counter(self.samples).most_common(1)[0][0]
                raise ValueError(
                    f"the identifier {repeated!r} occurs in more than one family; "
                    "--family-ids makes the family part of every identifier"
                )
        if self.calls.dtype == np.uint8:
            geno = Genotypes.from_packed(self.calls, len(samples), samples, self.markers)
        else:
            geno = Genotypes.from_dosages(self.calls.T, samples, self.markers, self.ploidy)
        geno.families, geno.notes = families, tuple(self.notes)
        geno.names_reference = self.names_reference
        return geno


def by_marker(rows: np.ndarray, markers: int) -> np.ndarray:
    """Turns a row for each sample, packed or not, into a row for each marker."""
    if rows.dtype != np.uint8:
        return rows.T
    require_memory(rows.nbytes, "Ordering the calls by marker", "Convert the file with PLINK.")
    return _core.transpose_packed(_core.Inputs.packed(rows, markers))
