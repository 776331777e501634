"""Opening text files, and finding the table inside one: its separator, header and first row."""

import codecs
import csv
import gzip
import io
import math
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import IO

from isal import igzip, isal_zlib

from ..runtime.extras import import_extra
from .paths import PathLike
from .workbook import sheet_as_text

MAX_LINE_BYTES = 1 << 28
MISSING_WORDS = frozenset({"", ".", "na", "n/a", "nan", "#n/a", "<na>", "null", "-", "?"})
ID_WORDS = frozenset(
    {"id", "ids", "iid", "gid", "ind", "indiv", "individual", "sample", "samples", "sampleid"}
    | {"animal", "animalid", "cow", "line", "lines", "lineid", "accession", "strain", "variety"}
    | {"germplasmname"}
    | {"genotype", "taxa", "taxon", "trait"}  # TASSEL heads its identifiers with <Trait>
)
NUMBER = re.compile(r"[+\-\u2212]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?", re.ASCII)

WHITESPACE = " "
_SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)
_SAMPLE_LINES = 200
_SAMPLE_BYTES = 1 << 18
_MIN_SAMPLE_LINES = 12
_SAMPLE_COLUMNS = 64
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what Excel saves, in order of preference
_ENCODING_BYTES = 1 << 20


@contextmanager
def open_bytes(
    path: PathLike,
    sheet: str | None = None,
    evidence: int = _ENCODING_BYTES,
    usual_sheet: str | None = None,
) -> Iterator[IO[bytes]]:
    """Opens a plain, compressed or .xlsx file as UTF-8. Faults in it are raised with its name.

    The first ``evidence`` bytes show the encoding.
    """
    with naming_faults(path), ExitStack() as stack:
        if Path(path).suffix.lower() == ".xlsx":
            yield io.BytesIO(sheet_as_text(path, sheet, usual_sheet))
            return
        file = stack.enter_context(open(path, "rb"))
        if not file.seekable():
            raise ValueError("a pipe cannot be read twice; save it to a file first")
        stream = stack.enter_context(_decompressed(file))
        encoding = _encoding(stream.read(evidence), whole=not stream.read(1))
        stream.seek(0)
        if encoding != "utf_8":
            text = io.TextIOWrapper(stream, encoding, newline="")
            stream = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(text, codecs.getwriter("utf_8")(stream))
            stream.seek(0)
        yield stream


@contextmanager
def _decompressed(file: io.BufferedReader) -> Iterator[IO[bytes]]:
    if file.peek().startswith(b"\x1f\x8b"):
        _require_last_block(file)
        with igzip.open(file) as stream:
            yield stream
    elif file.peek().startswith(b"\x28\xb5\x2f\xfd"):
        pyzstd = import_extra("pyzstd", "pgen")
        try:
            with pyzstd.open(file) as stream:
                yield stream
        except (EOFError, pyzstd.ZstdError) as error:
            raise ValueError(f"a damaged or truncated zstd file: {error}") from None
    else:
        yield file


def _encoding(head: bytes, whole: bool) -> str:
    if head.isascii() or head.startswith(b"BCF"):
        return "utf_8"
    from charset_normalizer import from_bytes

    if not whole:  # end between two characters
        head = head[: len(head.rstrip(bytes(range(128, 256)))) & ~1]
    matches = from_bytes(head, threshold=math.inf, cp_isolation=_ENCODINGS)
    possible = {name for match in matches for name in match.could_be_from_charset}
    return min(possible, key=_ENCODINGS.index, default="utf_8")


def _require_last_block(file: io.BufferedReader) -> None:
    """bgzip ends with an empty block. Without it, a file cut between blocks would seem whole."""
    if (head := file.peek())[3:4] == b"\4" and head[12:14] == b"BC":
        file.seek(-8, io.SEEK_END)
        if any(file.read()):
            raise EOFError("bgzip's closing block is missing (if the file is whole, gunzip it)")
        file.seek(0)


@contextmanager
def naming_faults(path: PathLike) -> Iterator[None]:
    """Raises whatever is wrong with a file's contents as a ValueError that names the file."""
    try:
        yield
    except UnicodeDecodeError:
        raise ValueError(
            f"{path} is not text in one encoding; save it as UTF-8 ('CSV UTF-8')"
        ) from None
    except (EOFError, isal_zlib.error, gzip.BadGzipFile) as error:  # type: ignore[misc]
        raise ValueError(f"{path} is a damaged or truncated gzip file: {error}") from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def numbered_lines(stream: IO[bytes]) -> Iterator[tuple[int, str]]:
    """Each line with its number from 1, ending in a plain newline."""
    stream.seek(0)
    text = io.TextIOWrapper(stream, "utf-8-sig")
    try:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_BYTES), ""), 1):
            if len(line) == MAX_LINE_BYTES:
                raise ValueError(f"line {number} is longer than {MAX_LINE_BYTES >> 20} MB")
            yield number, line
    finally:
        if not stream.closed:
            text.detach()


def split(line: str, separator: str) -> list[str]:
    """The cells of a line, without quotes or surrounding space."""
    if separator == WHITESPACE:
        if '"' not in line:
            return line.split()
        return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', line)]
    if '"' in line:
        cells = next(csv.reader([line.strip("\n")], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    return list(map(str.strip, cells))


def word(cell: str) -> str:
    """A column heading reduced to its letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", cell).casefold()


def find_heading(words: Sequence[str], headings: Iterable[str]) -> int:
    """The column of the first of the `headings` that is among a header's `words`, or -1."""
    return next((words.index(heading) for heading in headings if heading in words), -1)


@dataclass(frozen=True)
class Layout:
    """Where a table is in a text file.

    Attributes:
        separator: One character; a space stands for any run of spaces and tabs.
        header: A heading for each column, or None. R's missing first heading is "".
        start: The number of lines before the first row.
        rows: The first rows, split into cells.
        width: The number of columns.
        numbers: The line number of each of the first rows.
    """

    separator: str
    header: list[str] | None
    start: int
    rows: list[list[str]]
    width: int
    numbers: list[int]

    def split(self, line: str) -> list[str]:
        return split(line, self.separator)

    def below(self, count: int) -> "Layout":
        """The table without its first ``count`` rows."""
        start = self.numbers[count - 1] if count else self.start
        return replace(self, start=start, rows=self.rows[count:], numbers=self.numbers[count:])


def find_layout(
    sample: list[tuple[int, str]],
    is_value: Callable[[str], object] = NUMBER.fullmatch,
    headings: Collection[str] = ID_WORDS,
) -> Layout:
    """Works out the layout from a file's first lines.

    Args:
        sample: The numbered lines that `first_lines` gives.
        is_value: Tells the cells of a row from those of a header.
        headings: As `word` gives them; a line that has one and is not a row is the header.
    """
    separator, width = choose_separator([line for _, line in sample])
    table = [(number, split(line, separator)) for number, line in sample]
    table = [(number, cells) for number, cells in table if any(cells)]
    full = [(number, cells) for number, cells in table if _fills(cells, width)]
    if not full:
        raise ValueError("found no table: no line has two filled columns")
    numeric = [
        j
        for j in range(1, min(width, _SAMPLE_COLUMNS))
        if 2 * sum(bool(is_value(cells[j])) for _, cells in full)
        >= max(1, sum(cells[j].lower() not in MISSING_WORDS for _, cells in full) - 1)
    ]

    def has_heading(cells: list[str]) -> bool:
        return any(word(cell) in headings for cell in cells[:_SAMPLE_COLUMNS])

    def is_row(cells: list[str]) -> bool:
        values = [cells[j] for j in numeric if cells[j].lower() not in MISSING_WORDS]
        return bool(numeric) and 2 * sum(bool(is_value(cell)) for cell in values) >= len(values)

    rows = [(number, cells) for number, cells in full if is_row(cells)] or full[1:] or full
    first, cells = rows[0]
    open_ended = not any(row[width - 1] for _, row in rows)
    above = [
        (number, header)
        for number, line in table
        if number < first and (header := _as_header(line, width, open_ended))
    ]
    named = [(number, header) for number, header in above if has_heading(header)]
    if not named:  # A title such as "Trial 5, spring, 2024" can pass for a row.
        named = [
            (k, line[:width]) for k, line in full[:3] if has_heading(line) and not is_row(line)
        ]
    numbered = has_heading(cells) or not cells[0] or _counts_up(cells)
    if not named and (has_heading(cells[:1]) if above else numbered):
        named = [(first, cells[:width])]
    # Of several candidates, a title is the one with empty cells, or the one further up.
    start, header = max(
        named or above,
        key=lambda found: (sum(map(bool, found[1])), found[0]),
        default=(first - 1, None),
    )
    body = [cells for number, cells in full if number > start]
    if not body:
        raise ValueError(f"found no rows of {width} columns below the header on line {start}")
    while header and not header[width - 1] and not any(cells[width - 1] for cells in body):
        width -= 1
    numbers = [number for number, _ in full if number > start]
    return Layout(separator, header and header[:width], start, body, width, numbers)


def first_lines(stream: IO[bytes], most: int = _SAMPLE_LINES) -> list[tuple[int, str]]:
    """Enough numbered lines, none of them empty, to show the layout; ``most`` besides comments."""
    sample: list[tuple[int, str]] = []
    size = rows = 0
    for number, line in numbered_lines(stream):
        if line.strip():
            sample.append((number, line))
            size += len(line)
            rows += not line.startswith("#")
        enough = rows >= _MIN_SAMPLE_LINES and size > _SAMPLE_BYTES
        if enough or rows == most or (size > 64 * _SAMPLE_BYTES and rows > 2):
            break
        if len(sample) - rows > 100 * _SAMPLE_LINES:
            break
    if not sample:
        raise ValueError("the file is empty")
    if "\0" in sample[0][1]:
        raise ValueError("not UTF-8 text; save it as UTF-8 ('CSV UTF-8')")
    return sample


def choose_separator(lines: list[str]) -> tuple[str, int]:
    """The separator that cuts most lines into the same number of cells, and that number."""
    voters = [line for line in lines if not line.startswith("#")] or lines
    best = (0, WHITESPACE, 1)
    for separator in _SEPARATORS:
        if best[0] < len(voters) and any(separator in line for line in voters):
            # Later lines win a tie, because titles and R's short header come first.
            widths = Counter(_width(line, separator) for line in reversed(voters))
            del widths[1], widths[0]
            for width, votes in widths.most_common(1):
                # Titles have spaces, so whitespace must do clearly better than a real separator.
                if votes > best[0] * (1.5 if separator == WHITESPACE and best[1] != "\t" else 1):
                    best = (votes, separator, width)
    return best[1], best[2]


def _width(line: str, separator: str) -> int:
    if '"' in line or separator == WHITESPACE:
        return len(split(line, separator))
    return line.count(separator) + 1


def _fills(cells: list[str], width: int) -> bool:
    return len(cells) >= width and not any(cells[width:]) and len(cells) - cells.count("") > 1


def _as_header(cells: list[str], width: int, open_ended: bool) -> list[str] | None:
    """The cells as ``width`` headings. Rows are ``open_ended`` if they end in a separator."""
    if cells[0] == "#" and len(cells) == width + 1:
        cells = cells[1:]
    if len(cells) == width - 1 and cells[-1]:
        return [*cells, ""] if open_ended else ["", *cells]
    return cells[:width] if _fills(cells, width) else None


def _counts_up(cells: list[str]) -> bool:
    """Whether the cells after the first are like 2021, 2022, 2023: numbers used as headings."""
    numbers = [int(cell) for cell in cells[1:8] if cell.isdecimal() and len(cell) < 10]
    steps = [b - a for a, b in pairwise(numbers)]
    return len(numbers) == len(cells[1:8]) > 2 and set(steps) == {1} and numbers[-1] > 2
