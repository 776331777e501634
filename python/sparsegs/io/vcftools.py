"""The .012 file of vcftools: a row number, then counts of ALT, with -1 for a missing call."""

import re
from pathlib import Path

from ..data.markers import MarkerMap
from .contents import Contents, FileOptions, Source
from .grids import by_column
from .rows import Dialect, read_rows
from .text import numbered_lines, open_bytes


def recognises(source: Source) -> bool:
    numbered = all(line.startswith(f"{k}\t") for k, (_, line) in enumerate(source.lines))
    named = source.path.name.removesuffix(".gz").endswith(".012")
    return numbered and (named or bool(re.fullmatch(r"[-012\s]+", source.lines[0][1])))


def read(source: Source, options: FileOptions) -> Contents:
    names, places = (Path(str(source.path).removesuffix(".gz") + end) for end in (".indv", ".pos"))
    if not names.is_file():
        raise ValueError(
            f"its first column numbers the rows from 0, as vcftools' does, and {names.name} is not "
            "there to name them; supply it, or add a header if the numbers are the identifiers"
        )
    width = len(source.lines[0][1].split()) - 1
    ploidy = options.ploidy or 2
    dialect = Dialect("numbers", "\t", 1, width, ploidy=ploidy, missing_numbers=(-1,))
    rows = read_rows(source.stream, dialect, 0, [])
    rows.counts.clear()
    with open_bytes(names) as stream:
        samples = [line.strip() for _, line in numbered_lines(stream) if line.strip()]
    markers = MarkerMap(width)
    if places.is_file():
        with open_bytes(places) as stream:
            sites = read_rows(stream, Dialect("numbers", "\t", 2, 0, position=1), 0, [0])
        markers = MarkerMap(len(sites.values), None, sites.labels[0], sites.positions)
    if (len(samples), len(markers)) != (len(rows.values), width):
        raise ValueError(
            f"it has {len(rows.values):,} rows of {width:,} calls, but vcftools' other files name "
            f"{len(samples):,} individuals and {len(markers):,} markers"
        )
    return by_column(rows, samples, markers)
