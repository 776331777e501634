"""PLINK's text files: a .ped with a line for each individual, and the .map of its markers."""

from dataclasses import replace
from pathlib import Path

from .calls import letter_dialect
from .contents import Contents, FileOptions
from .grids import by_column
from .plink import read_map
from .rows import read_rows, with_deletions
from .text import WHITESPACE, first_lines, open_bytes

_LABELS = 6  # family, individual, sire, dam, sex and phenotype


def read_ped(ped: Path, marker_file: Path, options: FileOptions) -> Contents:
    markers = read_map(marker_file)
    p = len(markers)
    with open_bytes(ped) as stream:
        lines = first_lines(stream, most=1)
        number, line = next((row for row in lines if not row[1].startswith("#")), lines[0])
        fields = len(line.split())
        if fields not in (_LABELS + 2 * p, _LABELS + p):
            raise ValueError(
                f"line {number} has {fields:,} fields, but the {p:,} markers of "
                f"{marker_file.name} need {_LABELS + 2 * p:,}: six labels, and two alleles each"
            )
        if options.ploidy not in (None, 2):
            raise ValueError(f"its calls are diploid, but the ploidy given is {options.ploidy}")
        dialect = letter_dialect(WHITESPACE, _LABELS, p, (), options)
        dialect = replace(
            dialect,
            calls="letters" if fields == _LABELS + p else "pairs",
            alphabet=dialect.alphabet + "1234*",
            across=True,
        )
        rows = with_deletions(lambda d: read_rows(stream, d, number - 1, [1, 0]), dialect)
        contents = by_column(rows, rows.labels[0], markers)
    contents.families = rows.labels[1]
    if (excluded := contents.markers.column("positions") < 0).any():
        contents.keep_markers(~excluded)
        contents.notes.append(f"markers left out for a negative position: {excluded.sum():,}")
    return contents
