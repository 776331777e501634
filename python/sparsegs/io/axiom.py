"""Axiom's calls, from Analysis Power Tools or the Analysis Suite: a row for each probe set."""

import re
from dataclasses import replace

from .contents import Contents, FileOptions, Source
from .grids import Grid, Role, read_grid
from .headings import find_grid

_HEADER = re.compile(r'"?probe_?set_?id\b', re.IGNORECASE)
_SUFFIX = re.compile(r"(\.cel)?_call_code$|\.cel$", re.IGNORECASE)
_NO_CALL, _OFF_TARGET = -1, -2


def recognises(source: Source) -> bool:
    return any(_HEADER.match(line) for _, line in source.lines)


def read(source: Source, options: FileOptions) -> Contents:
    options = replace(options, markers_in="rows")
    lines = [(number, line) for number, line in source.lines if not line.startswith("#")]
    grid, _ = find_grid(lines or source.lines, options)
    header = grid.layout.header or []
    if any(map(_SUFFIX.search, header)):  # then the columns without it are annotations
        roles = {
            k: grid.roles.get(k, Role.UNKNOWN)
            for k, heading in enumerate(header)
            if not _SUFFIX.search(heading)
        }
        grid = Grid(grid.layout, roles, "rows")
    dialect = grid.dialect(options)
    if dialect.calls == "numbers":
        dialect = replace(
            dialect, missing_numbers=(_NO_CALL, _OFF_TARGET, *dialect.missing_numbers)
        )
    # Calls are of the alleles A and B, whichever bases those stand for.
    contents = read_grid(source.stream, grid, replace(dialect, allele_labels=()))
    names = [_SUFFIX.sub("", name) for name in contents.samples]
    if names != contents.samples:
        contents.notes.append(f"{contents.samples[0]!r} and its like are read as {names[0]!r}")
    contents.samples = names
    return contents
