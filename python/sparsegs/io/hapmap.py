"""HapMap: eleven columns of labels, then calls in letters or in numbers."""

import re

from .contents import Contents, FileOptions, Source
from .grids import Grid, Role, read_grid
from .text import find_layout

_HEADER = re.compile(r"alleles\W+chrom\W+pos\W+strand\W", re.IGNORECASE)
_ROLES = (Role.NAME, Role.ALLELES, Role.CHROMOSOME, Role.POSITION, *[Role.STANDARD] * 7)


def recognises(source: Source) -> bool:
    heads = (line[:200] for _, line in source.lines)
    return any(_HEADER.search(head) and "assembly" in head.lower() for head in heads)


def read(source: Source, options: FileOptions) -> Contents:
    layout = find_layout(source.lines, headings={"alleles"})
    if len(layout.header or []) <= len(_ROLES):
        raise ValueError("a HapMap header has eleven headings and then the individuals")
    grid = Grid(layout, dict(enumerate(_ROLES)), "rows")
    return read_grid(source.stream, grid, grid.dialect(options))
