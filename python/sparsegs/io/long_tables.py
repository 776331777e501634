"""Tables with a line for each call: Illumina's FinalReport, and KASP's list of results."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any

import numpy as np

from .. import _core
from ..data.markers import MarkerMap
from ..data.merging import judge_repeats
from ..runtime.resources import require_memory
from .calls import letter_dialect, shows_letters
from .contents import Contents, FileOptions, Source, by_marker
from .headings import CHROMOSOME_WORDS, POSITION_WORDS
from .rows import Dialect, base_pairs, blocks, count_notes, first_fault, with_deletions
from .text import WHITESPACE, find_heading, split, word

_MARKER = ("snpname", "snpid", "snp", "marker", "markername", "markerid")
_SAMPLE = ("sampleid", "subjectid", "samplename", "sample", "animalid", "animal")
_STRANDS = ("top", "forward", "plus", "design", "")
_CALL = ("call", "genotype", "gtype")
_SPACED_HEADING = re.compile(
    r"Allele\d - \w+|(?:SNP|Sample) (?:Name|ID|Index|Group)|\w+ Score|Log R Ratio|B Allele Freq|\S+"
)
_LONGEST_HEADER = 2000
_MEMORY_STEP = 1 << 30


@dataclass(frozen=True)
class _Header:
    """The line that heads the table, and its columns as `_core.LongTable` takes them."""

    number: int
    separator: str
    cells: list[str]
    columns: dict[str, Any]


@dataclass(frozen=True)
class _Gathered:
    table: dict[str, Any]
    counts: Counter[str]


def recognises(source: Source) -> bool:
    return _find_header(source) is not None


def read(source: Source, options: FileOptions) -> Contents:
    header = _find_header(source)
    assert header is not None
    if options.ploidy not in (None, 2):
        raise ValueError(f"its calls are diploid, but the ploidy given is {options.ploidy}")
    dialect = letter_dialect(header.separator, len(header.cells), 0, (), options)
    if header.columns["call"][1] >= 0:  # alleles in columns of their own may be numbered
        dialect = replace(dialect, alphabet=dialect.alphabet + "12")
    gathered = with_deletions(lambda d: _gather(source.stream, header, d), dialect)
    table = gathered.table
    samples, p = table["samples"], len(table["markers"])
    chromosome, position = header.columns["place"]
    markers = MarkerMap(
        p,
        table["markers"],
        table["chromosomes"] if chromosome >= 0 else None,
        base_pairs(table["positions"]) if position >= 0 else None,
    )
    notes = count_notes(gathered.counts) + judge_repeats(np.array(table["repeats"]), samples)
    if (unlisted := len(samples) * p - table["calls"]) > 0:
        notes.append(f"calls that have no line, and are missing: {unlisted:,}")
    names, many, flipped = table["alleles"]
    if header.columns["bases"][0] >= 0:
        names = _as_bases(names, table["bases"], flipped)
    contents = Contents(by_marker(table.pop("rows"), p), samples, markers, notes=notes)
    contents.name_alleles(names, many, flipped)
    if controls := [name for name in samples if name.upper() == "NTC"]:
        contents.keep_samples(~np.isin(samples, controls))
        contents.notes.append("left out as no individuals: 'NTC'")
    return contents


def _find_header(source: Source) -> _Header | None:
    for k, (number, line) in enumerate(source.lines):
        text = line.lower() if len(line) < _LONGEST_HEADER else ""
        if not any(part in text for part in ("allele", *_CALL)):
            continue
        separator = next((mark for mark in "\t,;" if mark in text), WHITESPACE)
        cells = _SPACED_HEADING.findall(line) if separator == WHITESPACE else split(line, separator)
        if not (columns := _columns([word(cell) for cell in cells])):
            continue
        rows = [split(row, separator) for _, row in source.lines[k + 1 :]]
        if separator == WHITESPACE and rows and len(rows[0]) != len(cells):
            raise ValueError(f"the headings on line {number} have spaces; separate them by tabs")
        if columns["call"][1] >= 0 or _lists_calls(rows, columns):
            return _Header(number, separator, cells, columns)
    return None


def _lists_calls(rows: list[list[str]], columns: dict[str, Any]) -> bool:
    """Whether the rows have letter calls, and repeat a marker or an individual."""
    places = columns["marker"], columns["sample"], columns["call"][0]
    markers, samples, calls = ([row[k] for row in rows if len(row) > max(places)] for k in places)
    return min(len(set(markers)), len(set(samples))) < len(calls) and shows_letters(
        calls, FileOptions()
    )


def _columns(words: list[str]) -> dict[str, Any] | None:
    find = partial(find_heading, words)

    def pair(strand: str) -> tuple[int, int] | None:
        found = find([f"allele1{strand}"]), find([f"allele2{strand}"])
        return found if min(found) >= 0 else None

    # Calls are taken from A and B, which every report of a chip shares, and named by their bases.
    coded, bases = pair("ab"), next(filter(None, map(pair, _STRANDS)), None)
    call = coded or bases or (find(_CALL), -1)
    # In a table with markers in rows, "id" would name the marker and not the individual.
    plain_alleles = bases is not None and bases == pair("")
    marker, sample = find(_MARKER), find(_SAMPLE if plain_alleles else (*_SAMPLE, "id"))
    if min(marker, sample, call[0]) < 0:
        return None
    return {
        "marker": marker,
        "sample": sample,
        "call": call,
        "bases": (coded and bases) or (-1, -1),
        "place": (find(sorted(CHROMOSOME_WORDS)), find(sorted(POSITION_WORDS))),
    }


def _gather(stream: IO[bytes], header: _Header, dialect: Dialect) -> _Gathered:
    table = _core.LongTable(dialect, **header.columns)
    lines = steps = 0
    for text in blocks(stream, dialect):
        block = table.add(text, header.number - lines)
        if fault := first_fault(block["faults"], lines, dialect, header.cells):
            raise ValueError(fault.explain(dialect, header.cells))
        lines += block["lines"]
        if block["cells"] // _MEMORY_STEP > steps:
            steps = block["cells"] // _MEMORY_STEP
            require_memory(block["cells"] / 2, "Reading on", "Split the report by individuals.")
    result = table.finish()
    if not result["calls"]:
        raise ValueError("found no rows")
    counts = Counter(result["counts"], many_alleles=int(result["alleles"][1].sum()))
    return _Gathered(result, counts)


def _as_bases(names: list[str], bases: str, flipped: np.ndarray) -> list[str]:
    """The counted and the other allele of each marker as bases, if the report gives any."""
    pairs = np.array(list(bases), object).reshape(-1, 2)
    pairs[flipped] = pairs[flipped, ::-1]
    return pairs.ravel().tolist() if bases.strip("0") else names
