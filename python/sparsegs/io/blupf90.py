"""An identifier and then one string of all its calls: BLUPF90, and Interbull's format 705."""

import re
from collections import Counter

from ..data.markers import MarkerMap
from .calls import number_dialect
from .contents import Contents, FileOptions, Source
from .grids import by_column
from .rows import read_rows
from .text import find_layout

_CALLS = re.compile(r"\d{3,}|(?:\d\.\d\d){2,}", re.ASCII)
_BLUPF90 = re.compile(rf'\s*(?:"[^"]*"|[^\s,;|]+)[\s,;|]+"?(?:{_CALLS.pattern})["\s,;|]*')
# The record's type with the country, the animal, the number of calls, and the calls.
_INTERBULL = re.compile(r"\s*705\S*\s+\S+\s+\d+\s+\d{3,}\s*")


def recognises(source: Source) -> bool:
    lines = [line for _, line in source.lines if not line.startswith("#")][-5:]
    rows = sum(bool(_BLUPF90.fullmatch(line) or _INTERBULL.fullmatch(line)) for line in lines)
    return 2 * rows >= len(lines) > 0


def read(source: Source, options: FileOptions) -> Contents:
    layout = find_layout(source.lines, _CALLS.fullmatch)
    labels = layout.width - 1
    calls, size = ("fractions", 4) if "." in layout.rows[0][labels] else ("digits", 1)
    width = Counter(len(cells[labels]) // size for cells in layout.rows).most_common(1)[0][0]
    dialect = number_dialect(calls, layout.separator, labels, width, options)
    rows = read_rows(source.stream, dialect, layout.start, [1 if labels == 3 else 0])
    return by_column(rows, rows.labels[0], MarkerMap(width))
