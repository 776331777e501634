"""Tables with a number for each marker: weights, and allele frequencies."""

import numpy as np
import pandas as pd

from ..data.genotypes import Genotypes, require_distinct
from ..data.markers import MarkerMap, examples
from ..data.matching import match_markers
from .numbers import to_numbers
from .paths import PathLike
from .rows import base_pairs
from .table import Table
from .text import find_heading, word

_MARKER = ("marker", "snp", "id", "name")
_WEIGHT = ("weight",)
_ALLELE = ("allele", "a1", "alt", "alt1")
_FREQUENCY = ("frequency", "freq", "maf", "altfreqs", "alt1freq")


def read_weights(path: PathLike, geno: Genotypes) -> np.ndarray:
    """Each marker's weight, shape ``(p,)``, from a table of marker and weight."""
    table = Table(path, _MARKER + _WEIGHT, ["none"])
    table.keep(_rows(table, geno))
    return _values(table, _WEIGHT, geno, np.ones(geno.shape[1], bool))


def read_frequencies(path: PathLike, geno: Genotypes) -> np.ndarray:
    """The frequency of each counted allele, shape ``(p,)``.

    The table has a marker, an allele and its frequency, as GCTA's and PLINK's do. It may leave out
    the allele only where the genotypes name none.
    """
    table = Table(path, _MARKER + _ALLELE + _FREQUENCY, ["none"])
    table.keep(~_has_many_alleles(table))
    table.keep(_rows(table, geno))
    # PLINK gives no frequency to a marker without calls, and none is needed.
    called = geno.totals()[1] > 0
    frequencies = np.nan_to_num(_values(table, _FREQUENCY, geno, called))
    counted, other = map(geno.marker_map.column, ("counted_alleles", "other_alleles"))
    if len(table.names) == 2 and set(counted) <= {"", ".", "0"}:
        return frequencies
    alleles = table.cells[:, _column(table, _ALLELE, 1 if len(table.names) == 3 else None)]
    alleles, counted, other = (pd.Index(a).str.upper() for a in (alleles, counted, other))
    if (wrong := called & (alleles != counted) & (alleles != other)).any():
        raise ValueError(
            f"{path} names an allele that the genotypes do not have for {wrong.sum():,} markers: "
            f"{examples(geno.markers[wrong])}"
        )
    return np.where(alleles == counted, frequencies, 1 - frequencies)


def _column(table: Table, headings: tuple[str, ...], default: int | None) -> int:
    if (found := find_heading([word(name) for name in table.names], headings)) >= 0:
        return found
    if default is None:
        raise ValueError(f"{table.path} needs a column headed {headings[0]!r}")
    return default


def _has_many_alleles(table: Table) -> np.ndarray:
    """The rows that list several alternative alleles, whose sites the genotypes have left out."""
    column = _column(table, _ALLELE, -1)
    return np.array([column >= 0 and "," in cell for cell in table.cells[:, column]])


def _rows(table: Table, geno: Genotypes) -> np.ndarray:
    """Each marker's row: by name or position and, among those that have neither, by order."""
    names = table.cells[:, _column(table, _MARKER, 0)]
    chromosome, position = _column(table, ("chrom", "chr"), -1), _column(table, ("pos", "bp"), -1)
    listed = MarkerMap(len(names), names)
    require_distinct(names[listed.named()], f"file {table.path}")
    rows = pd.Index(np.where(listed.named(), names, range(len(names)))).get_indexer(
        pd.Index(geno.markers)
    )
    if (rows < 0).any() and min(chromosome, position) >= 0 and geno.marker_map.placed().any():
        places = table.cells[:, chromosome], base_pairs(to_numbers(table.cells[:, position], "."))
        rows = match_markers(geno.marker_map, MarkerMap(len(names), names, *places))[0]
    nameless, unmatched = np.flatnonzero(~listed.named()), (rows < 0) & ~geno.marker_map.named()
    if len(nameless) == unmatched.sum():
        rows[unmatched] = nameless
    if len(absent := geno.markers[rows < 0]):
        raise ValueError(f"{table.path} lacks {len(absent):,} markers: {examples(absent)}")
    return rows


def _values(
    table: Table, headings: tuple[str, ...], geno: Genotypes, needed: np.ndarray
) -> np.ndarray:
    last = len(table.names) - 1
    unambiguous = last == 1 or (last == 2 and headings is _FREQUENCY and not table.has_header)
    values = table.numbers(_column(table, headings, last if unambiguous else None))
    if len(absent := geno.markers[needed & np.isnan(values)]):
        raise ValueError(f"{table.path} gives no {headings[0]} for {examples(absent)}")
    return values
