"""A small table held as text, whose columns are read on request as numbers or as labels."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice
from unicodedata import normalize

import numpy as np
import pandas as pd

from .numbers import MISSING_CODES, evident_decimal, judge_code, to_number, to_numbers
from .output import unescape
from .paths import PathLike
from .text import (
    ID_WORDS,
    MISSING_WORDS,
    NUMBER,
    WHITESPACE,
    Layout,
    find_layout,
    first_lines,
    numbered_lines,
    open_bytes,
    split,
    word,
)

MAX_CELLS = 200_000_000
MOST_COMMAS = 4  # in a heading that was given in a list, and so cut at them
_ENCODING_BYTES = 1 << 26
_MISSING_LABELS = {"", ".", "NA", "N/A", "NaN", "nan", "#N/A", "<NA>"}
_MISSING_LEVELS = ("-9", "NONE")  # as PLINK writes them


class Table:
    """The cells of a text file or a sheet.

    Args:
        wanted: Headings that the caller is going to ask for, which help to find the header.
        missing: Further codes for a missing value. "none" keeps -9 and its like as values.
        decimal: "." or ","; by default what the numbers show.

    Attributes:
        names: Column headings; without a header, "1", "2", ...
        notes: Numbers that were taken as missing, a line for each column and code.
    """

    def __init__(
        self,
        path: PathLike,
        wanted: Collection[str] = (),
        missing: Collection[str] = (),
        decimal: str | None = None,
        sheet: str | None = None,
    ) -> None:
        if decimal not in (None, ".", ","):
            raise ValueError(f"the decimal mark must be '.' or ',', got {decimal!r}")
        headings = {word(name) for name in wanted if not (name.isdecimal() and len(name) < 4)}
        with open_bytes(path, sheet, _ENCODING_BYTES) as stream:
            layout = find_layout(first_lines(stream), headings=(ID_WORDS | headings) - {""})
            rows = list(_rows(islice(numbered_lines(stream), layout.start, None), layout))
            if not rows:
                raise ValueError("found no rows")
        self.path, self.separator, self.decimal = path, layout.separator, decimal
        self.has_header = layout.header is not None
        self.names = [unescape(name) for name in layout.header or []] or [
            str(j + 1) for j in range(layout.width)
        ]
        self.lines = np.array([number for number, _ in rows])
        self.cells = np.array([cells for _, cells in rows], dtype=object)
        self.missing = {code.strip().lower() for code in missing}
        self._numeric_codes = set(filter(NUMBER.fullmatch, self.missing))
        self.notes: list[str] = []
        self._cell_lines: dict[int, np.ndarray] = {}  # of columns whose cells are from other lines

    def keep(self, rows: np.ndarray) -> None:
        """Keeps the rows of a mask or of a list of indices."""
        self.lines, self.cells = self.lines[rows], self.cells[rows]
        self._cell_lines = {j: lines[rows] for j, lines in self._cell_lines.items()}
        if not len(self.lines):
            raise ValueError(f"{self.path}: found no rows")

    def widen(self, variable: int, value: int, keys: Sequence[int], names: Sequence[str]) -> None:
        """Turns a row for each observation into a column for each of these variables.

        Rows with equal cells in the columns ``keys`` are joined, but repeats of a variable are not.
        """
        self.keep(np.isin(self.cells[:, variable], names))
        frame = pd.DataFrame(self.cells[:, [*keys, variable]])
        frame[len(keys)] = frame.groupby(list(frame.columns), sort=False).cumcount()
        units = frame.groupby(list(frame.columns), sort=False).ngroup().to_numpy()
        first = np.unique(units, return_index=True)[1]
        place = units, pd.Index(names).get_indexer(pd.Index(self.cells[:, variable]))
        cells = np.full((len(first), len(names)), "", object)
        lines = np.zeros(cells.shape, int)
        cells[place], lines[place] = self.cells[:, value], self.lines
        others = [j for j in range(len(self.names)) if j not in (variable, value)]
        self.keep(first)
        self.cells = np.hstack([self.cells[:, others], cells])
        self.names = [*(self.names[j] for j in others), *names]
        self._cell_lines = dict(enumerate(lines.T, len(others)))

    def find(self, name: str) -> int:
        """The column with this heading, as `matching` has it, or with this number from 1."""
        if len(found := matching(name, self.names)) > 1:
            raise ValueError(f"{self.path} has {len(found)} columns named {name!r}")
        if found:
            return found[0]
        if name.isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        listed = ", ".join(map(repr, self.names[:30]))
        has = f"it has {listed}" if self.has_header else f"it has no header: give one of {listed}"
        raise ValueError(f"{self.path} has no column {name!r}; {has}")

    def labels(self, column: int) -> np.ndarray:
        """A column as text, with None where it is missing."""
        absent = self.missing - {"none", "0"}
        codes, cells = pd.factorize(self.cells[:, column])
        labels = [None if c in _MISSING_LABELS or c.lower() in absent else c for c in cells]
        levels = [label and normalize("NFC", unescape(label)) for label in labels]
        return np.array(levels, dtype=object)[codes]

    def levels(self, column: int) -> np.ndarray:
        """`labels` without PLINK's missing codes, checked for a level with two spellings."""
        labels = self.labels(column)
        for code in _MISSING_LEVELS:
            if "none" not in self.missing and (count := np.sum(found := labels == code)):
                labels[found] = None
                self.notes.append(f"{self.names[column]}: {count:,} x {code} read as missing")
        spellings: dict[str, str] = {}
        for label in filter(None, dict.fromkeys(labels)):
            first = spellings.setdefault(normalize("NFKC", label).casefold().rstrip("."), label)
            if first != label:
                raise ValueError(
                    f"{self._place(column, label)} is nearly {first!r}; spell them alike if they "
                    "are one level, or more distinctly if they are two"
                )
        return labels

    def numeric_share(self, column: int) -> float:
        """The share of numbers among a column's cells that are not missing."""
        codes, cells = self._distinct(column)
        numeric = np.isfinite(to_numbers(cells, "."))
        numeric[~numeric] = np.isfinite(to_numbers(cells[~numeric], ","))
        return float(numeric[codes[codes >= 0]].mean()) if len(cells) else 1.0

    def numbers(self, column: int, is_trait: bool = True) -> np.ndarray:
        """A column as floats, with NaN where it is missing. A missing code 0 is for traits only."""
        codes, cells = self._distinct(column)
        decimal = self.decimal or self._decimal_mark(column, cells.tolist())
        distinct = to_numbers(cells, decimal)
        if np.isnan(distinct).any():
            raise ValueError(
                f"{self._place(column, cells[np.isnan(distinct)][0])} is not a number with the "
                f"decimal mark {decimal!r}; correct it, or name it with --missing"
            )
        values = np.append(distinct, np.nan)[codes]
        given = [to_number(code, ".") for code in self._numeric_codes if is_trait or code != "0"]
        for code in (*given, *(() if "none" in self.missing else MISSING_CODES)):
            found = values == code
            if not found.any():
                continue
            verdict = "missing" if code in given else judge_code(values, code)
            if verdict == "doubtful":
                raise ValueError(
                    f"{self._place(column, self.cells[found.argmax(), column])} may be a value or "
                    f"a code for missing; give --missing {code:g} or --missing none"
                )
            if verdict == "missing":
                values[found] = np.nan
                self.notes.append(
                    f"{self.names[column]}: {found.sum():,} x {code:g} read as missing"
                )
        return values

    def _distinct(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's index among the distinct cells, -1 if it is missing; and those cells."""
        codes, cells = pd.factorize(self.cells[:, column])
        absent = (MISSING_WORDS | self.missing) - self._numeric_codes
        present = np.array([cell.lower() not in absent for cell in cells])
        return np.where(present, present.cumsum() - 1, -1)[codes], cells[present]

    def _decimal_mark(self, column: int, cells: Sequence[str]) -> str:
        marked = [cell for cell in cells if "," in cell or "." in cell]
        mark = evident_decimal(marked) if marked else "."
        if mark is not None or np.isnan(to_number(marked[0], ".")):
            return mark or "."
        # Every such cell is like 1,234 or 1.234. Other columns may show what that means.
        shown = self._marks_shown
        if "." in marked[0] and self.separator != ";" and shown != {","}:
            return "."
        if len(shown) == 1:
            return next(iter(shown))
        if "," in marked[0] and self.separator == ";":
            return ","
        raise ValueError(
            f"{self._place(column, marked[0])} may have a decimal mark or a thousands separator; "
            "give the decimal mark with --decimal"
        )

    @cached_property
    def _marks_shown(self) -> set[str]:
        return set(filter(None, map(evident_decimal, self.cells[:1000].T)))

    def _place(self, column: int, cell: str) -> str:
        line = self._cell_lines.get(column, self.lines)[np.argmax(self.cells[:, column] == cell)]
        return f"{self.path}, line {line}, column {self.names[column]!r}: {cell[:40]!r}"


def matching(name: str, headings: Sequence[str]) -> list[int]:
    """The places of the headings that a name stands for.

    If none is spelled just so, letter case and spaces after commas are ignored; and then the
    ontology term that BreedBase appends, as in "grain yield|CO_321:0000001".
    """

    def loosely(text: str) -> str:
        return ",".join(map(str.strip, normalize("NFC", text).casefold().split(",")))

    def without_term(text: str) -> str:
        return loosely(re.sub(r"\|\w+:\d+$", "", text))

    for fold, wanted in (str, name), (loosely, loosely(name)), (without_term, loosely(name)):
        if found := [j for j, heading in enumerate(headings) if fold(heading) == wanted]:
            return found
    return []


def _rows(lines: Iterator[tuple[int, str]], layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """The rows with their line numbers, without comments, repeated headers and closing remarks."""
    width, remark, count = layout.width, None, 0
    for number, cells in _cells(lines, layout):
        if not any(cells) or cells[:width] == layout.header:
            continue
        fits = len(cells) >= width and not any(cells[width:])
        if cells[0].startswith("#") and not (fits and _resembles(cells, layout.rows[-1])):
            continue
        if not fits and not any(map(NUMBER.fullmatch, cells[1:])):
            remark = remark or (number, len(cells))
            continue
        if remark or not fits:
            number, found = remark or (number, len(cells))
            raise ValueError(f"line {number} has {found} fields where the table has {width}")
        if (count := count + width) > MAX_CELLS:
            raise ValueError(f"the table has more than {MAX_CELLS:,} cells")
        yield number, cells[:width]


def _cells(lines: Iterator[tuple[int, str]], layout: Layout) -> Iterator[tuple[int, list[str]]]:
    if layout.separator == WHITESPACE:
        yield from ((number, split(line, WHITESPACE)) for number, line in lines)
        return
    texts = (line for _, line in lines)
    reader = csv.reader(texts, delimiter=layout.separator, skipinitialspace=True, strict=True)
    number = layout.start + 1
    try:
        for cells in reader:
            yield number, list(map(str.strip, cells))
            number = layout.start + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {number} has a stray or unclosed quote ({error})") from None


def _resembles(cells: list[str], row: list[str]) -> bool:
    """Whether a line that starts with # is a row whose identifier does, and not a comment."""
    pairs = zip(cells[1:], row[1:], strict=False)
    numeric = [cell for cell, model in pairs if NUMBER.fullmatch(model)]
    values = all(NUMBER.fullmatch(cell) or cell.lower() in MISSING_WORDS for cell in numeric)
    return values and cells[0] != "#"
