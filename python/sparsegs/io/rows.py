"""Streaming lines of text or BCF records, through the C++ parser, into 2-bit rows or floats."""

from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import IO, Any, NamedTuple, Protocol, TypeVar

import numpy as np

from .. import _core
from ..runtime.resources import require_memory, threads
from .numbers import to_number
from .text import MAX_LINE_BYTES, MISSING_WORDS, split

MAX_PLOIDY = 64
NOTES = {
    "coded_missing": "calls read as missing for a code such as 5 or 9",
    "failed": "calls read as missing for a word or letter that gives no call",
    "partial": "calls read as missing for having one unknown allele",
    "without_dosages": "sites without dosages, at which GT is read",
    "relabelled": "sites whose calls disagree with their named alleles, coded as observed",
    "many_alleles": "sites skipped for having more than two alleles",
}
_BLOCK_BYTES = 1 << 21
_MEMORY_STEP = 1 << 28


class BcfLayout(NamedTuple):
    """The byte at which records start, and the header's numbers for GT and dosages (-1: none)."""

    start: int
    call_key: int
    dosage_keys: Sequence[int]


@dataclass(frozen=True)
class Dialect:
    """How to read a line; cpp/src/files/parsing.hpp describes the fields.

    With ``across``, a line's letter calls are those of one individual, and not of one marker.
    """

    calls: str
    separator: str
    labels: int
    width: int
    lowest: int = 0
    ploidy: int = 2
    missing_words: tuple[str, ...] = tuple(sorted(MISSING_WORDS, key=lambda word: word != "na"))
    missing_numbers: tuple[float, ...] = ()
    stray_codes: tuple[float, ...] = ()
    position: int = -1
    later_labels: tuple[int, ...] = ()
    alphabet: str = "ACGTBID+"
    failed_words: tuple[str, ...] = ()
    allele_labels: tuple[int, ...] = ()
    deletions: bool = False
    across: bool = False
    bcf: BcfLayout | None = None

    @property
    def unit(self) -> str:
        return "record" if self.bcf else "line"


@dataclass
class Rows:
    """What the lines of a file held.

    Attributes:
        values: A row for each line: packed (uint8), or ``width`` floats.
        labels: A list of texts for each wanted label column.
        positions: Base pairs, if the dialect has them; 0 where one is unknown.
        alleles: Each row's counted and other allele in turn, where it is a marker's letter calls.
        settled: What `_core.ColumnAlleles.settle` gives, where a column is a marker's letter calls.
        counts: How many calls were read as missing, and how many sites relabelled or skipped.
    """

    dialect: Dialect
    values: np.ndarray
    labels: list[list[str]]
    positions: np.ndarray | None
    alleles: list[str]
    settled: tuple[list[str], np.ndarray, np.ndarray] | None
    counts: Counter[str] = field(default_factory=Counter)

    def notes(self) -> list[str]:
        centred = ["the codes -1/0/1 are read as 0/1/2"] if self.dialect.lowest < 0 else []
        return count_notes(self.counts) + centred


def count_notes(counts: Counter[str]) -> list[str]:
    """A line for each of the parser's counts that is not zero."""
    return [f"{note}: {counts[name]:,}" for name, note in NOTES.items() if counts[name]]


class _Counted(Protocol):
    @property
    def counts(self) -> Counter[str]: ...


_Result = TypeVar("_Result", bound=_Counted)


def with_deletions(read: Callable[[Dialect], _Result], dialect: Dialect) -> _Result:
    """Reads letter calls, with "-" as an allele if calls such as A:- show it to be one.

    It stays the mark of a missing call if it would be a third allele at any marker.
    """
    first = read(dialect)
    if first.counts["dashes"]:
        with suppress(ValueError):  # no marker is left
            second = read(replace(dialect, deletions=True))
            if all(second.counts[k] <= first.counts[k] for k in ("many_alleles", "relabelled")):
                return second
    return first


class Fault(NamedTuple):
    """A line that gave no row. ``column`` counts its calls, and ``ploidy`` is that of the cell."""

    kind: str
    line: int
    column: int
    text: str
    cell: str
    ploidy: int

    def place(self, dialect: Dialect, header: Sequence[str] | None) -> str:
        if dialect.calls in ("digits", "fractions", "pairs"):
            return f"{self.cell[:40]!r} (line {self.line}, marker {self.column + 1})"
        column = dialect.labels + self.column - sum(k > self.column for k in dialect.later_labels)
        name = repr(header[column]) if header else column + 1
        return f"{self.cell[:40]!r} ({dialect.unit} {self.line}, column {name})"

    def explain(self, dialect: Dialect, header: Sequence[str] | None) -> str:
        if self.kind == "fields":
            cells = split(self.text, dialect.separator)
            if dialect.calls in ("digits", "fractions"):
                size = 1 if dialect.calls == "digits" else 4
                found = len("".join(cells[dialect.labels :])) // size
                return f"line {self.line} has {found:,} calls where others have {dialect.width:,}"
            expected = dialect.labels + dialect.width * (2 if dialect.calls == "pairs" else 1)
            if len(cells) == expected and not dialect.width:
                return f"line {self.line} names no marker"
            return f"line {self.line} has {len(cells):,} fields where {expected:,} are expected"
        if self.kind == "damaged":
            return f"record {self.line} is damaged or cut short"
        if self.kind == "no calls":
            return f"{dialect.unit} {self.line} has neither GT nor DS, HDS or GP"
        place = self.place(dialect, header)
        if self.kind == "range":
            return (
                f"{place} is not a count from 0 to {dialect.ploidy}; correct it, or give "
                "--missing-call or --ploidy"
            )
        if dialect.calls in ("letters", "pairs"):
            return (
                f"{place} is not a call of ploidy {dialect.ploidy}; correct it, or give "
                "--missing-call"
            )
        if dialect.calls in ("GT", "DS"):
            return f"{place} is not a call of the site's alleles, a dosage or its probabilities"
        return f"{place} is not a number"


def first_fault(
    faults: list[tuple[Any, ...]], lines: int, dialect: Dialect, header: Sequence[str] | None
) -> Fault | None:
    """The first of a block's faults that is more than a remark; ``lines`` came before the block."""
    for kind, line, call, content, cell, ploidy in faults:
        text, cell = content.decode(), cell.decode(errors="replace")
        if dialect.bcf or not _is_remark(text, dialect, header):
            return Fault(kind, lines + line + 1, call, text, cell, ploidy)
    return None


def read_rows(
    stream: IO[bytes],
    dialect: Dialect,
    skip: int,
    wanted: Sequence[int],
    header: Sequence[str] | None = None,
    dtype: type = np.uint8,
) -> Rows:
    """Reads the lines after the first ``skip``, keeping the label columns ``wanted``.

    Rows are packed if they can be. A dosage, a -1 or a higher ploidy nearly always shows in the
    first block, and reading then starts again with the storage or coding that it calls for.
    """
    centred_by = None
    while True:
        dtype = np.float32 if dtype is np.uint8 and dialect.ploidy != 2 else dtype
        result = _attempt(stream, dialect, skip, wanted, header, np.dtype(dtype))
        if isinstance(result, Rows):
            return result
        negative = (
            result.kind == "range" and -1.01 <= to_number(result.cell.replace(",", "."), ".") < 0
        )
        if result.kind == "fractional":
            dtype = np.float32
        elif result.kind == "ploidy" and result.ploidy <= MAX_PLOIDY:
            dialect = replace(dialect, ploidy=result.ploidy)
        elif negative and (dialect.calls, dialect.lowest, dialect.ploidy) == ("numbers", 0, 2):
            dialect, centred_by = replace(dialect, lowest=-1), result
        elif centred_by and result.kind == "range":
            raise ValueError(
                f"{centred_by.place(dialect, header)} suggests codes -1/0/1, but "
                f"{result.place(dialect, header)} does not; if -1 means missing, give "
                "--missing-call -1"
            )
        else:
            raise ValueError(result.explain(dialect, header))


def _attempt(
    stream: IO[bytes],
    dialect: Dialect,
    skip: int,
    wanted: Sequence[int],
    header: Sequence[str] | None,
    dtype: np.dtype,
) -> Rows | Fault:
    labels: list[list[str]] = [[] for _ in wanted]
    storage, alleles, positions, counts = bytearray(), [], [], Counter[str]()
    lines = count = 0
    columns = _core.ColumnAlleles(dialect.width) if dialect.across else None
    for text in blocks(stream, dialect):
        block = _core.parse_block(
            text, dialect, skip - lines, wanted, dtype, threads(None), columns
        )
        if fault := first_fault(block["faults"], lines, dialect, header):
            return fault
        rows = block.pop("rows")
        if (len(storage) + rows.nbytes) // _MEMORY_STEP > len(storage) // _MEMORY_STEP:
            require_memory(_MEMORY_STEP, "Reading on", "Convert the file to .bed with PLINK.")
        storage += rows.data
        count += len(rows)
        lines += block.pop("lines")
        positions.append(block.pop("positions", ()))
        alleles += block.pop("alleles")
        for column, texts in zip(labels, block.pop("labels"), strict=True):
            column += texts
        counts.update(block["counts"])
    if not count:
        skipped = counts["many_alleles"]
        raise ValueError("every site has more than two alleles" if skipped else "found no rows")
    values = np.frombuffer(storage, dtype).reshape(count, len(storage) // count // dtype.itemsize)
    places = base_pairs(np.concatenate(positions)) if dialect.position >= 0 else None
    settled = columns.settle() if columns else None
    counts["many_alleles"] += int(settled[1].sum()) if settled else 0
    return Rows(dialect, values, labels, places, alleles, settled, counts)


def base_pairs(numbers: np.ndarray) -> np.ndarray:
    """Whole positions. All are 0 if any is fractional: the column is then a genetic map."""
    numbers = np.where(np.abs(numbers) < 2**53, numbers, 0)
    whole = numbers.astype(np.int64)
    return whole * np.array_equal(whole, numbers)


def blocks(stream: Any, dialect: Dialect) -> Iterator[memoryview]:
    """The stream as runs of whole lines or records. Each view is valid until the next."""
    stream.seek(dialect.bcf.start if dialect.bcf else 0)
    start = b"" if dialect.bcf else stream.read(len(BOM_UTF8)).removeprefix(BOM_UTF8)
    buffer, filled = bytearray(min(_BLOCK_BYTES, 1 << 17)), len(start)
    buffer[:filled] = start
    while count := stream.readinto(memoryview(buffer)[filled:]):
        filled += count
        grow = filled == len(buffer) < _BLOCK_BYTES  # small files are spared a large buffer
        if dialect.bcf:
            end = _core.whole_bcf_records(memoryview(buffer)[:filled])
        else:
            end = buffer.rfind(b"\n", 0, filled) + 1 or buffer.rfind(b"\r", 0, filled - 1) + 1
        yield memoryview(buffer)[:end]
        buffer[: filled - end] = buffer[end:filled]
        filled -= end
        if filled >= MAX_LINE_BYTES:
            raise ValueError(f"a {dialect.unit} is longer than {MAX_LINE_BYTES >> 20} MB")
        if grow or filled > len(buffer) // 2:
            buffer = buffer + bytes(len(buffer))
    if filled:
        yield memoryview(buffer)[:filled]


def _is_remark(line: str, dialect: Dialect, header: Sequence[str] | None) -> bool:
    """Whether a line that is no row is a comment, a repeated header or an end-of-file mark."""
    cells = split(line, dialect.separator)
    if cells == header or not line.strip("\x1a \t"):
        return True
    if not line.startswith("#"):
        return False
    # A damaged row whose identifier starts with # must still be reported.
    return cells[0] == "#" or not (dialect.width and cells[1:] and _ends_as_a_row(cells, dialect))


def _ends_as_a_row(cells: list[str], dialect: Dialect) -> bool:
    in_letters = dialect.calls in ("letters", "pairs") and cells[-1].isupper()
    return in_letters or cells[-1][:1].isdecimal()
