"""Telling a genotype table's labels from its calls, and its markers from its individuals."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache
from itertools import groupby, takewhile

import numpy as np

from .calls import is_count, is_letter_call, is_missing, shows_letters
from .contents import FileOptions
from .grids import Grid, Role
from .numbers import to_number
from .text import ID_WORDS, Layout, find_layout, word

SAMPLE_WORDS = ID_WORDS | {"samplename", "subjectid", "dnaassay", "linename", "animalname"}
MARKER_WORDS = frozenset(
    {"marker", "markers", "markerid", "markername", "snp", "snps", "snpid", "snpname"}
    | {"rs", "rsid", "locus", "probesetid"}
)
CHROMOSOME_WORDS = frozenset({"chr", "chrom", "chromosome", "chrid"})
POSITION_WORDS = frozenset({"pos", "position", "bp", "chrompos", "physicalposition"})
STATISTIC = re.compile(
    r"(minor|major|alt|ref|b)?(allele)?(freq|frequency|freqs)|maf|callrate|callfreq|pic"
    r"|(prop|proportion|pct|percent|f|n)?(miss|missing|missingness)(rate|pct|data)?"
    r"|(obs|exp|observed|expected|prop)?(het|heterozygosity)(rate)?|hwe(p|pvalue)?|gentrainscore"
)

_MAP_WORDS = MARKER_WORDS | CHROMOSOME_WORDS | POSITION_WORDS | {"cm"}
_PEDIGREE_WORDS = frozenset({"fid", "iid", "sid", "pat", "mat", "sex", "phenotype"})
# Wherever they stand, these head no individual and no marker.
_LABEL_WORDS = (
    CHROMOSOME_WORDS
    | POSITION_WORDS
    | {"id", "iid", "fid", "sex", "sampleid", "alleles", "counted", "strand"}
    | {"family", "population", "breed", "group", "herd", "generation", "plate", "batch", "year"}
    | {"remark", "remarks", "note", "notes", "comment", "comments"}
)
# The headings of the other allele and of the counted one. The first that is present is used.
_ALLELE_PAIRS = (
    *(("alt", "counted"), ("ref", "alt"), ("reference", "alternative"), ("reference", "alternate")),
    *(("refallele", "altallele"), ("allelea", "alleleb")),
)
# These could as well be the names of individuals or markers, so their cells must differ from calls.
_DOUBTFUL_WORDS = frozenset({"ref", "alt", "a1", "a2", "allele1", "allele2", "name"})
_MARKER_NAME = re.compile(
    r"rs\d|ss\d|snp|marker|m_?\d+$|ax-\d|ars-|bovinehd|hapmap\d|bt[ab]-\d|pz[abe]|chr|s\d+_\d+$|\w+:\d+",
    re.IGNORECASE,
)
# Labels are looked for in this many columns at either end. Text between them is an error.
_EDGE = 48


def find_grid(sample: list[tuple[int, str]], options: FileOptions) -> tuple[Grid, list[str]]:
    """The grid that a file's first lines show, and notes on what had to be assumed."""
    headings = SAMPLE_WORDS | MARKER_WORDS
    is_number = cache(lambda cell: is_count(cell, options))
    layout = find_layout(sample, is_number, headings)
    named = _named_labels(_words(layout))
    columns = [k for k in _edges(layout) if k and k not in named]
    letters = shows_letters([cells[k] for cells in layout.rows[-20:] for k in columns], options)
    is_call = cache(is_letter_call) if letters else is_number
    if letters:
        layout = find_layout(sample, is_call, headings)
    layout, map_rows = _without_map_rows(layout)
    words = _words(layout)
    labels = _labels(layout, words, is_call, options)
    if "chromosomes" in map_rows:  # R/qtl gives none to the columns that are no markers
        labels |= {
            k: words.get(k, "") for k, cell in enumerate(map_rows["chromosomes"]) if not cell
        }
    labels = dict(sorted(labels.items()))
    shown = options.markers_in or ("columns" if map_rows else _markers_in(layout, labels, letters))
    if shown == "rows" and not letters:
        labels |= {k: words[k] for k in _fractional_columns(layout, labels) if k in words}
    grid = Grid(layout, _roles(layout, labels, shown or "columns"), shown or "columns")
    if map_rows and not _is_named(grid):
        raise ValueError("it has R/qtl's row of chromosomes, but no column id to name individuals")
    notes = [] if shown else ["rows are read as individuals; --markers-in rows turns the table"]
    if "chromosomes" in map_rows:
        notes.append("the row below the header is read as chromosomes")
    known: dict[str, list] = {name: grid.calls_of(cells) for name, cells in map_rows.items()}
    if "positions" in known:
        numbers = [to_number(cell, ".") for cell in known["positions"]]
        known["positions"] = [int(x) if 0 < x < 2**53 and x % 1 == 0 else 0 for x in numbers]
    return replace(grid, column_markers=known), notes


def _is_named(grid: Grid) -> bool:
    """Whether the names are such by their heading or their letters, and so are no trait."""
    k = next((k for k, role in grid.roles.items() if role is Role.NAME), 0)
    heading = word(grid.layout.header[k]) if grid.layout.header else ""
    return heading in SAMPLE_WORDS | {"", "name"} or np.isnan(
        to_number(grid.layout.rows[0][k], ".")
    )


def _edges(layout: Layout) -> list[int]:
    width = layout.width
    return [*range(min(width, _EDGE)), *range(max(_EDGE, width - _EDGE), width)]


def _words(layout: Layout) -> dict[int, str]:
    """The headings at either end, as `word` gives them."""
    return {k: word(layout.header[k]) for k in _edges(layout)} if layout.header else {}


def _named_labels(words: dict[int, str]) -> set[int]:
    """The columns that are labels by their heading alone."""
    present = set(words.values())
    always = _LABEL_WORDS.union(*(pair for pair in _ALLELE_PAIRS if present.issuperset(pair)))
    named = {k for k, heading in words.items() if heading in always or STATISTIC.fullmatch(heading)}
    leading = SAMPLE_WORDS | _PEDIGREE_WORDS | _MAP_WORDS

    def leads(k: int) -> bool:
        return k in named or words[k] in leading or (k == 0 and not words[k])

    return named.union(takewhile(leads, words))


def _without_map_rows(layout: Layout) -> tuple[Layout, dict[str, list[str]]]:
    """Takes the markers' chromosomes and positions from below the header, as R/qtl has them."""
    if not layout.header:
        return layout, {}
    found: dict[str, list[str]] = {}
    count = 0
    for cells in layout.rows[:-1][:3]:
        heading = word(cells[0])
        filled = [name for name, _ in groupby(filter(None, cells[1 : layout.width]))]
        in_runs = len(set(filled)) == len(filled) and not (
            filled[1:] and all(map(is_letter_call, filled))
        )
        if heading in CHROMOSOME_WORDS or (not count and not cells[0] and in_runs):
            found["chromosomes"] = ["", *cells[1 : layout.width]]
        elif heading in POSITION_WORDS:
            found["positions"] = cells
        elif heading != "cm" and not (count == 1 and not cells[0]):
            break
        count += 1
    return layout.below(count), found


def _labels(
    layout: Layout, words: dict[int, str], is_call: Callable[[str], bool], options: FileOptions
) -> dict[int, str]:
    """The columns that hold no calls, each with its heading."""

    def cells(k: int) -> set[str]:
        return {row[k] for row in layout.rows if not is_missing(row[k], options)}

    def holds_no_call(k: int) -> bool:
        filled = (row[k] for row in layout.rows if not is_missing(row[k], options))
        return not any(map(is_call, filled)) and bool(cells(k))

    def holds_alleles(k: int) -> bool:
        """Single letters beside longer calls are alleles."""
        longer = max(map(len, cells(layout.width - 1)), default=1) > 1
        return longer and all(len(cell) == 1 and cell.isalpha() for cell in cells(k))

    labels = _named_labels(words)
    for k in _edges(layout):
        doubtful = words.get(k) in _DOUBTFUL_WORDS
        may_name = doubtful or k == 0 or words.get(k) in SAMPLE_WORDS | MARKER_WORDS
        if (may_name and not all(map(is_call, cells(k)))) or (doubtful and holds_alleles(k)):
            labels.add(k)
    rest = [k for k in _edges(layout) if k not in labels]
    strange = list(filter(holds_no_call, rest))
    # Where most columns are strange, or few rows show it, the reader should name the first cell.
    if 2 * len(strange) <= len(rest) and len(layout.rows) > 2:
        labels.update(strange)
    return {k: words.get(k, "") for k in labels}


def _fractional_columns(layout: Layout, labels: Collection[int]) -> list[int]:
    """The few columns of fractions beside the labels or at the end of a table of whole calls."""

    def fractions(k: int) -> int:
        marked = (row[k].replace(",", ".") for row in layout.rows if not row[k].isdecimal())
        return sum(cell[-2:] not in (".0", "") and to_number(cell, ".") % 1 > 0 for cell in marked)

    def mostly_fractions(k: int) -> bool:
        return 2 * fractions(k) > len(layout.rows)

    rest = [k for k in _edges(layout) if k not in labels]
    few = len(rest) // 4
    found = [
        *takewhile(mostly_fractions, rest[:few]),
        *takewhile(mostly_fractions, rest[::-1][:few]),
    ]
    return found if found and not any(fractions(k) for k in rest if k not in found) else []


def _markers_in(layout: Layout, labels: dict[int, str], letters: bool) -> str | None:
    """Where the table shows its markers to be: in "rows" or in "columns"."""
    words = set(labels.values())
    if layout.header is None:
        return None
    if layout.header[0].lower() == "<marker>":  # TASSEL's numeric format
        return "columns"
    if words & (_MAP_WORDS | {"alleles"}):
        return "rows"
    if (SAMPLE_WORDS | _PEDIGREE_WORDS) & words - {"id", "ids"}:
        return "columns"
    columns = [k for k in _edges(layout) if k not in labels]
    if letters and columns:  # a marker has two bases, and an individual four
        cells = [[row[k].upper() for k in columns] for row in layout.rows]
        down, across = (
            np.mean([_bases(line) <= 2 for line in lines])
            for lines in (cells, zip(*cells, strict=True))
        )
        if abs(down - across) > 0.5:
            return "rows" if down > across else "columns"
    across, down = (
        np.mean([bool(_MARKER_NAME.match(name)) for name in names] or 0)
        for names in ([layout.header[k] for k in columns], [row[0] for row in layout.rows])
    )
    return "columns" if across > down + 0.5 else "rows" if down > across + 0.5 else None


def _bases(cells: Collection[str]) -> int:
    return len(
        set("".join(cell for cell in cells if len(cell) <= 4 and cell != "NA")) & set("ACGT")
    )


def _roles(layout: Layout, labels: dict[int, str], markers_in: str) -> dict[int, Role]:
    known = _PEDIGREE_WORDS if markers_in == "columns" else {"cm", "strand"}
    roles = {k: Role.STANDARD if labels[k] in known else Role.UNKNOWN for k in labels}

    def give(role: Role, *choices: Collection[str]) -> bool:
        found = [k for wanted in choices for k, heading in labels.items() if heading in wanted]
        roles.update(dict.fromkeys(found[:1], role))
        return bool(found)

    if markers_in == "rows":
        give(Role.CHROMOSOME, CHROMOSOME_WORDS)
        give(Role.POSITION, POSITION_WORDS)
        give(Role.ALLELES, {"alleles"})
        for other, counted in _ALLELE_PAIRS:
            if counted in labels.values() and (other in labels.values() or counted == "counted"):
                give(Role.OTHER_ALLELE, {other})
                give(Role.COUNTED_ALLELE, {counted})
                break
        named = give(Role.NAME, MARKER_WORDS, ID_WORDS, {"name"})
    else:
        give(Role.FAMILY, {"fid"})
        named = give(Role.NAME, {"iid"}, ID_WORDS, SAMPLE_WORDS, {"name"})
    if not named and (name := _name_column(layout, labels, roles)) is not None:
        roles[name] = Role.NAME
    elif not named and (markers_in == "columns" or Role.POSITION not in roles.values()):
        raise ValueError("the first column holds no names; it must name the individuals or markers")
    if labels.get(0) == "" and roles[0] is Role.UNKNOWN:
        roles[0] = Role.STANDARD  # R's row numbers
    return roles


def _name_column(layout: Layout, labels: dict[int, str], roles: dict[int, Role]) -> int | None:
    """The first column unless it only numbers the rows, else the only one of distinct texts."""
    cells = {
        k: [row[k] for row in layout.rows]
        for k in labels
        if (roles[k] is Role.UNKNOWN or (k == 0 and labels[k] == "fid"))
        and not STATISTIC.fullmatch(labels[k])
    }
    texts = [
        k
        for k, names in cells.items()
        if len(set(names)) == len(names) and np.isnan(to_number(names[0], "."))
    ]
    size = len(layout.rows)
    counter = any(cells.get(0) == [str(i + start) for i in range(size)] for start in (0, 1))
    measured = all(to_number(cell, ".") % 1 > 0 for cell in cells.get(0, ())) and len(labels) > 1
    if 0 in cells and not (measured or (counter and len(texts) == 1)):
        return 0
    return texts[0] if len(texts) == 1 else None
