"""Finding the columns of individuals, sires and dams in the first lines of a pedigree."""

import re
from typing import NamedTuple

from .text import ID_WORDS, MISSING_WORDS, WHITESPACE, choose_separator, split, word

# The earlier of two headings wins, so "male" is a parent only where no column is headed "sire".
_HEADINGS = (
    (
        *("iid", "id", "animal", "progeny", "offspring", "calf", "tree", "clone"),
        *sorted(ID_WORDS),
        *("name", "tier", "dier"),
    ),
    (
        *("sire", "father", "pat", "dad", "maleparent", "pollenparent", "parent1", "par1", "p1"),
        *("vater", "père", "pere", "padre", "pai", "vader", "bull", "boar", "ram", "male"),
    ),
    (
        *("dam", "mother", "mat", "mum", "mom", "femaleparent", "seedparent", "parent2", "par2"),
        *("p2", "mutter", "mère", "mere", "madre", "mãe", "moeder", "female"),
    ),
)
_FORMS = ("{}", "{}id", "id{}", "{}no", "{}nr", "{}number", "{}code", "{}tag", "{}name")
_SPELLINGS = [
    dict.fromkeys(f.format(stem) for stem in stems for f in _FORMS) for stems in _HEADINGS
]
_RANKS = [{heading: rank for rank, heading in enumerate(listed)} for listed in _SPELLINGS]
_PLACEHOLDER = re.compile(r"(v|x|col|column|field)\d")
_RENUMBERED = re.compile(r"\d+ \d+ \d+ ([123]|\d{4,}) \d+ 1?[012] \d+ \d+ \d+ \S+")
_ORIGINAL_NAME = 9


class PedigreeColumns(NamedTuple):
    """Where a pedigree is in a text file.

    Attributes:
        start: The number of lines before the first row.
        width: The number of columns.
        places: The columns of id, sire and dam, from 0, with -1 for one that is absent.
        headings: The headings of the id and the sire, if there is a header.
        renumbered: Whether it is BLUPF90's renaddXX.ped. A fourth place then has original names.
    """

    separator: str
    start: int
    width: int
    places: list[int]
    headings: list[str]
    notes: list[str]
    renumbered: bool = False


def locate(headings: list[str]) -> tuple[list[int], list[str]]:
    """The places of id, sire and dam by their headings, or those of three columns; and notes."""
    places = _recognised(headings)
    if max(places[1:]) < 0:
        places = [j for j, heading in enumerate(headings) if heading or len(headings) == 3]
        if len(places) != 3 or any(word(heading) in ("sex", "gender") for heading in headings):
            raise ValueError(
                f"expected columns headed id, sire and dam; found {', '.join(headings[:30])}"
            )
        taken = ", ".join(repr(headings[j]) for j in places)
        return places, [f"the pedigree's columns {taken} are read as id, sire and dam"]
    if places[0] < 0:
        if 0 in places:
            raise ValueError(f"expected a column headed id; found {', '.join(headings[:30])}")
        # R and pandas write row numbers without a heading.
        places[0] = 1 if not headings[0] and 1 not in places else 0
    absent = [role for role, j in zip(("sire", "dam"), places[1:], strict=True) if j < 0]
    return places, [f"the pedigree has no column headed {role}: all are unknown" for role in absent]


def _recognised(headings: list[str]) -> list[int]:
    words = [word(heading) for heading in headings]
    found = ([(ranks[w], j) for j, w in enumerate(words) if w in ranks] for ranks in _RANKS)
    return [min(pairs, default=(0, -1))[1] for pairs in found]


def find_columns(sample: list[tuple[int, str]]) -> PedigreeColumns:
    """Works out the layout from `first_lines`."""
    separator, width = choose_separator([line for _, line in sample])
    table = [(number, split(line, separator)) for number, line in sample]
    table = [(number, cells) for number, cells in table if any(cells)]
    if (header := _header(table, width)) is None:
        return _unheaded(table, separator, width)
    start, headings = header
    if headings[0] == "#" and len(headings) > width:
        headings = headings[1:]
    below = [cells for number, cells in table if number > start]
    if len(headings) == width - 1 and any(cells[-1] for cells in below if len(cells) == width):
        headings = ["", *headings]  # R's write.table
    while not headings[-1]:
        headings = headings[:-1]
    for j in _recognised(headings)[1:]:
        if j >= 0 and (count := headings.count(headings[j])) > 1:
            raise ValueError(f"line {start} has {count} columns headed {headings[j]!r}")
    places, notes = locate(headings)
    named = [headings[j] if j >= 0 else "" for j in places[:2]]
    return PedigreeColumns(separator, start, len(headings), places, named, notes)


def _header(table: list[tuple[int, list[str]]], width: int) -> tuple[int, list[str]] | None:
    """The line that has most of the three headings, if it has two or is above all rows."""
    first = next((number for number, cells in table if _is_row(cells, width)), 0)
    best = None
    for number, cells in table[:50]:
        places = _recognised(cells)
        count = sum(j >= 0 for j in places)
        on_top = number <= first and max(places[1:]) >= 0 and "0" not in cells
        if (count > 1 or on_top) and len(cells) >= width - 1:
            rank = count, len(cells) == width, not cells[0].startswith("#")
            if best is None or rank > best[0]:
                best = rank, number, cells
    return best and best[1:]


def _is_row(cells: list[str], width: int) -> bool:
    return len(cells) >= width and not cells[0].startswith("#") and any(cells[1:])


def _unheaded(table: list[tuple[int, list[str]]], separator: str, width: int) -> PedigreeColumns:
    """The layout of a file without known headings for the parents."""
    if width < 3:
        raise ValueError("expected three columns: id, sire and dam")
    shortest = {WHITESPACE: 3, "\t": 1}.get(separator, width)
    rows = [row for row in table if len(row[1]) >= shortest and not row[1][0].startswith("# ")]
    while rows and " " in rows[0][1][0] and not any(rows[0][1][1:]):
        del rows[0]  # a title
    if not rows:
        raise ValueError("found no rows")
    if separator == WHITESPACE and all(_RENUMBERED.fullmatch(" ".join(c)) for _, c in rows):
        note = "the pedigree is read as BLUPF90's renaddXX.ped, by the original names in column 10"
        return PedigreeColumns(separator, 0, width, [0, 1, 2, _ORIGINAL_NAME], [], [note], True)
    number, cells = rows[0]
    if len(cells) >= 3 and _are_headings(cells, [cells for _, cells in rows[1:]]):
        numbered = all(_PLACEHOLDER.fullmatch(word(cell)) for cell in cells[:3])
        places, notes = ([0, 1, 2], []) if numbered else locate(cells)
        return PedigreeColumns(
            separator, number, len(cells), places, [cells[j] for j in places[:2]], notes
        )
    return PedigreeColumns(separator, number - 1, width, [0, 1, 2], [], [])


def _are_headings(cells: list[str], rows: list[list[str]]) -> bool:
    """Whether the first line is unlike a row: it has no unknown parent and no name of the rest."""
    first = [cell for cell in cells[:3] if cell]
    below = {cell for row in rows for cell in row[:3]}
    if len(first) < 2 or any(c in below or c.lower() in MISSING_WORDS | {"0"} for c in first):
        return False
    if word(cells[0]) in _HEADINGS[0] or all(_PLACEHOLDER.fullmatch(word(c)) for c in first):
        return True
    with_digits = sum(bool(re.search(r"\d", row[0])) for row in rows)
    return not re.search(r"\d", first[0]) and 2 * with_digits > len(rows)
