"""Recognising a file that sparsegs wrote as a result, by its header or its first bytes."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .gcta import gcta_files, read_samples, triangle_bytes
from .text import first_lines, numbered_lines, open_bytes, split

_VALUES = "prediction|breeding_value|reliability|rank|call_rate|inbreeding|probability|index"
# The headings of each kind of table, joined by tabs.
_HEADERS = {
    "predictions": rf"id(?=.*\t(prediction|rank))(\tparent\tother_parent)?"
    rf"(\t({_VALUES})(_[^\t]+)?)+",
    "marker effects": r"marker(\t(chromosome|position|\w+_allele))*\tmean_count(\teffect[^\t]*)+"
    r"(\tprobability)?(\twindow)?",
    "crosses": r"parent\tother_parent\tperformance\tmean\t.*inbreeding\trank",
    "combining abilities": r"(trait\t)?ability\tparent\tother_parent\tgroup\tcrosses\tvalue",
    "windows": r"window\tmarker\t(.*\t)?markers\tshare\tprobability",
    "fixed effects": r"(trait\t)?covariate\tlevel(\t(effect|records|error)[^\t]*)+",
    "variance components": r"term\ttrait\tother_trait\tvalue\terror\tshare(\tshare_error)?",
    "validation predictions": r"trait\tid\t(.*\t)?repeat\tfold\tobserved\t.*",
    "validation scores": r"trait\tmodel\t(.*\t)?correlation\tmargin\t.*",
    "validation folds": r"trait\tmodel\trepeat\tfold\trecords\t.*",
    "checks of individuals": r"id\tcall_rate\theterozygosity(\tpc\d+)*",
    "checks of markers": r"marker\t(.*\t)?frequency\tcall_rate\theterozygosity\thardy_weinberg_p",
    "duplicates": r"id\tother_id\tshared_calls\tdiffering_calls",
    "parentage checks": r"id\tparent\trole\tshared_calls\tconflicts\tconflict_rate\tverdict",
    "simulated records": r"id\t(.*\t)?trait\tgenetic_value\tbreeding_value",
}
_PAGE = re.compile(
    rb"<!doctype html>.*<footer>sparsegs [^<]*</footer>\s*</body></html>\s*", re.DOTALL
)


def is_result(path: Path, kind: str) -> bool:
    """Whether the file is an earlier result of this kind: a key of `_HEADERS` or of `_TESTS`."""
    try:
        return _TESTS[kind](path) if kind in _TESTS else _has_header(path, _HEADERS[kind])
    except (ValueError, OSError):
        return False


def _rows(path: Path, most: int) -> list[list[str]]:
    with open_bytes(path) as stream:
        lines = [line for _, line in first_lines(stream, most)]
    return [split(line, "\t" if "\t" in lines[0] else ",") for line in lines]


def _has_header(path: Path, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, "\t".join(_rows(path, 1)[0])))


def _starts_with(magic: bytes, path: Path) -> bool:
    with open(path, "rb") as file:
        return file.read(len(magic)) == magic


def _is_page(path: Path) -> bool:
    return _starts_with(b"<!doctype html>", path) and bool(_PAGE.fullmatch(path.read_bytes()))


def _in_bed_set(path: Path) -> bool:
    """A .bim or a .fam counts only beside its .bed: alone, it belongs to other genotypes."""
    return _starts_with(b"\x6c\x1b", path.with_suffix(".bed"))


def _in_simulated_set(path: Path) -> bool:
    """Whether the records are a simulation's, and the .fam, if any, has just their individuals."""
    records, fam = path.with_suffix(".csv"), path.with_suffix(".fam")
    if not _has_header(records, _HEADERS["simulated records"]):
        return False
    if path == records:
        return True
    with open_bytes(records) as stream:
        simulated = {line.partition(",")[0] for _, line in numbered_lines(stream)} - {"id"}
    with open_bytes(fam) as stream:
        listed = {name for _, line in numbered_lines(stream) for name in line.split()[1:2]}
    return listed == simulated and _in_bed_set(path)


def _in_gcta_set(path: Path) -> bool:
    entries, identifiers, _ = gcta_files(path)
    return entries.stat().st_size == triangle_bytes(len(read_samples(identifiers, True)))


def _is_relationship_table(path: Path) -> bool:
    """Genotypes are headed alike, but are never fractions of either sign."""
    header, *rows = _rows(path, 12)
    numbers = [float(cell) for row in rows for cell in row[1:]]
    square = [row[0] for row in rows] == header[1 : len(rows) + 1]
    centred = any(x < 0 and x % 1 for x in numbers) and max(map(len, rows[0][1:])) > 9
    return header[0] == "id" and bool(numbers) and (square or centred)


_TESTS: dict[str, Callable[[Path], bool]] = {
    "model": partial(_starts_with, b"SPARSEGS"),
    "page": _is_page,
    ".bed file set": _in_bed_set,
    "simulation": _in_simulated_set,
    "GCTA file set": _in_gcta_set,
    "relationship table": _is_relationship_table,
}
