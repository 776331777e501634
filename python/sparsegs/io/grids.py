"""Reading a grid of calls, either way round, once the role of each other column is known."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import IO

import numpy as np

from ..data.markers import MarkerMap, examples
from .calls import letter_dialect, number_dialect, shows_letters
from .contents import Contents, FileOptions, by_marker
from .output import unescaped
from .rows import Dialect, Rows, read_rows, with_deletions
from .text import Layout

_SAMPLE_CALLS = 3000


class Role(Enum):
    """What a column holds, if not calls."""

    NAME = auto()  # of the row's individual or marker
    FAMILY = auto()
    CHROMOSOME = auto()
    POSITION = auto()
    ALLELES = auto()  # as in A/G, of which the second is counted
    OTHER_ALLELE = auto()
    COUNTED_ALLELE = auto()
    STANDARD = auto()  # belongs to the format, and is not needed
    UNKNOWN = auto()  # left out, with a note


@dataclass(frozen=True)
class Grid:
    """A table of calls.

    Attributes:
        roles: The role of each column, by its number from 0, that holds no calls.
        markers_in: "rows" or "columns".
        column_markers: With markers in columns: fields of their `MarkerMap`; by default their
            names are the headings.
    """

    layout: Layout
    roles: Mapping[int, Role]
    markers_in: str
    column_markers: Mapping[str, list] = field(default_factory=dict)

    def calls_of(self, cells: list[str]) -> list[str]:
        """The cells of a row or of the header that are in the columns of calls."""
        cells = cells[: self.layout.width]
        for k in sorted(self.roles, reverse=True):
            del cells[k]
        return cells

    def sample_calls(self) -> list[str]:
        """Some cells of each of the first rows."""
        rows = self.layout.rows
        step = 1 + self.layout.width * len(rows) // _SAMPLE_CALLS
        columns = [k for k in range(self.layout.width) if k not in self.roles][::step]
        return [cells[k] for cells in rows for k in columns]

    def label(self, role: Role) -> int | None:
        """The number among the labels of the first column with this role."""
        return next((n for n, k in enumerate(sorted(self.roles)) if self.roles[k] is role), None)

    def dialect(self, options: FileOptions) -> Dialect:
        """How to read the rows, in numbers or in letters as the first of them show."""
        labels, cells = sorted(self.roles), self.sample_calls()
        if self.layout.width == len(labels):
            raise ValueError("found labels but no genotypes")
        shape = self.layout.separator, len(labels), self.layout.width - len(labels)
        later = tuple(k - n for n, k in enumerate(labels) if k > n)
        if shows_letters(cells, options):
            found = map(self.label, (Role.ALLELES, Role.OTHER_ALLELE, Role.COUNTED_ALLELE))
            named = [n for n in found if n is not None and n < len(labels) - len(later)]
            dialect = replace(
                letter_dialect(*shape, cells, options),
                across=self.markers_in == "columns",
                allele_labels=tuple(named[:1] if Role.ALLELES in self.roles.values() else named),
            )
        else:
            dialect = number_dialect("numbers", *shape, options)
        position = self.label(Role.POSITION)
        return replace(dialect, later_labels=later, position=-1 if position is None else position)


def read_grid(stream: IO[bytes], grid: Grid, dialect: Dialect) -> Contents:
    """Reads the calls with the labels of their individuals and markers."""
    layout = grid.layout
    if grid.markers_in == "rows" and not layout.header:
        raise ValueError("a table with markers in rows needs a header that names the individuals")
    unused = Role.POSITION, Role.STANDARD, Role.UNKNOWN
    roles = [role for role in Role if role in grid.roles.values() and role not in unused]
    wanted = [grid.label(role) or 0 for role in roles]
    rows = with_deletions(
        lambda d: read_rows(stream, d, layout.start, wanted, layout.header), dialect
    )
    labels = dict(zip(roles, rows.labels, strict=True))
    headings = layout.header and unescaped(grid.calls_of(layout.header))
    if grid.markers_in == "rows":
        contents = _by_row(rows, labels, headings or [])
    else:
        markers = MarkerMap(dialect.width, **{"names": headings, **grid.column_markers})
        contents = by_column(rows, unescaped(labels[Role.NAME]), markers)
        contents.families = labels.get(Role.FAMILY)
    if unknown := sorted(k for k, role in grid.roles.items() if role is Role.UNKNOWN):
        names = [layout.header[k] if layout.header else k + 1 for k in unknown]
        contents.notes.append(f"columns left out as not calls: {len(names)}, {examples(names)}")
    return contents


def by_column(rows: Rows, samples: list[str], markers: MarkerMap) -> Contents:
    """The contents of rows that are individuals."""
    calls, ploidy = by_marker(rows.values, len(markers)), rows.dialect.ploidy
    rows.values = np.empty(0)
    contents = Contents(calls, samples, markers, ploidy=ploidy, notes=rows.notes())
    if rows.settled is not None:
        contents.name_alleles(*rows.settled)
    return contents


def _by_row(rows: Rows, labels: dict[Role, list[str]], samples: list[str]) -> Contents:
    counted, other = labels.get(Role.COUNTED_ALLELE), labels.get(Role.OTHER_ALLELE)
    notes = rows.notes()
    if rows.alleles:
        counted, other = rows.alleles[::2], rows.alleles[1::2]
    elif counted is None and Role.ALLELES in labels and rows.dialect.lowest == 0:
        pairs = [text.split("/") for text in labels[Role.ALLELES]]
        other, counted = ([pair[k] if len(pair) == 2 else "" for pair in pairs] for k in (0, 1))
        notes.append("the numbers are taken to count the second of each marker's alleles")
    elif counted is None:
        other = None
    names, chromosomes = labels.get(Role.NAME), labels.get(Role.CHROMOSOME)
    markers = MarkerMap(len(rows.values), names, chromosomes, rows.positions, counted, other)
    return Contents(rows.values, samples, markers, ploidy=rows.dialect.ploidy, notes=notes)
