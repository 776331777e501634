"""What the cells of a genotype table hold, numbers or letters, and the dialect that reads them."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from .contents import FileOptions
from .numbers import to_number
from .rows import Dialect
from .text import MISSING_WORDS

STRAY_CODES = (5, 9, -9, -99, -999, -9999, 99, 999)
# What KASP's and Axiom's software write where an assay gave no call.
FAILED_WORDS = (
    *("uncallable", "unused", "missing", "bad", "dupe", "over", "short", "ntc", "empty"),
    *("nocall", "no call", "otv", "fail", "failed"),
)

_ALLELE = r"(?:[ACGT]+|INS|DEL|[BIDNX+?.0-])"
_LETTER_CALL = re.compile(
    rf"[RYSWKMHUV]|[ACGTBIDNX+?.0-]{{1,64}}(?:\|(?:\d[\d.,]*|NaN))?|{_ALLELE}(?:[/:| ]{_ALLELE})+",
    re.IGNORECASE,
)
_DIVIDER = re.compile("[/:| ]")


def is_missing(cell: str, options: FileOptions) -> bool:
    """Whether the cell is a word or a code of the user's for a missing call."""
    return cell.lower() in MISSING_WORDS or cell in options.missing


def is_count(cell: str, options: FileOptions) -> bool:
    """Whether the cell is a number that a table of genotypes may hold."""
    number = to_number(cell.replace(",", "."), ".")
    in_range = -1 <= number <= (options.ploidy or 2)
    return in_range or number in (5, 9, -9) or cell in options.missing


def is_letter_call(cell: str) -> bool:
    """Whether the cell looks like a call in letters, which a number never does."""
    spelled = bool(_LETTER_CALL.fullmatch(cell) and (cell.strip("0.") or cell == "00"))
    return spelled or cell.lower() in FAILED_WORDS


def shows_letters(cells: Collection[str], options: FileOptions) -> bool:
    """Whether more of the cells are letter calls than numbers."""
    votes = 0
    for cell, count in Counter(cells).items():
        if cell not in ("0", "00") and not is_missing(cell, options):
            votes += count * (is_letter_call(cell) - is_count(cell, options))
    return votes > 0


def number_dialect(
    calls: str, separator: str, labels: int, width: int, options: FileOptions
) -> Dialect:
    """The dialect of "numbers", "digits" or "fractions", with the user's ploidy and codes."""
    numbers = [to_number(code, ".") for code in options.missing]
    return Dialect(
        calls,
        separator,
        labels,
        width,
        ploidy=options.ploidy or 2,
        missing_words=(*Dialect.missing_words, *(code.lower() for code in options.missing)),
        missing_numbers=tuple(number for number in numbers if np.isfinite(number)),
        stray_codes=STRAY_CODES,
    )


def letter_dialect(
    separator: str, labels: int, width: int, cells: Collection[str], options: FileOptions
) -> Dialect:
    """The dialect of letter calls, of which ``cells`` are a sample."""
    calls = Counter(cell.upper() for cell in cells if is_letter_call(cell))
    failed = (*FAILED_WORDS, *_partial_letters(calls), *(code.lower() for code in options.missing))
    dialect = Dialect("letters", separator, labels, width, failed_words=failed)
    return replace(dialect, ploidy=options.ploidy or _ploidy(calls))


def _partial_letters(calls: Collection[str]) -> str:
    """The single letters that leave a call open, in the coding that the calls show."""
    letters = {call for call in calls if len(call) == 1}
    if letters & set("BH") and letters.isdisjoint("GTRYSWKM"):
        return "cdu"  # R/qtl's "not A" and "not B", and JoinMap's "unknown"
    if letters & set("RYSWKM"):
        return "bhv"  # IUPAC's codes for one of three bases
    return "uv"


def _ploidy(calls: Counter[str]) -> int:
    """The usual number of alleles in a call, where that is more than two."""
    sizes = Counter[int]()
    for call, count in calls.items():
        if call.lower() not in FAILED_WORDS and call.strip("NX?.0-/:| "):
            parts = _DIVIDER.split(call)
            sizes[max(2, len(parts) if parts[1:] else len(call))] += count
    return min(max(sizes, key=sizes.__getitem__, default=2), 64)
