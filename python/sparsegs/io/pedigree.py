"""Pedigrees as they are kept: tables, BLUPF90's files, and PLINK's .fam and .psam."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from .. import _core
from ..data.markers import examples
from ..data.pedigree import Pedigree, as_names, coded
from .output import unescape
from .paths import PathLike, file_set
from .pedigree_columns import PedigreeColumns, find_columns, locate
from .plink import read_listed_parents
from .text import WHITESPACE, first_lines, naming_faults, open_bytes

_ENCODING_BYTES = 1 << 26
# These never name an individual. The others do only if they have a row of their own.
_NO_NAMES = ("", ".", "0", "NA", "N/A", "NaN", "nan", "#N/A", "<NA>")
_UNKNOWN = re.compile(r"0+(\.0+)?|-9+|[-?*\u2013\u2014]+|n/?a|nan|null|none|unk|unknown", re.I)
_GROUP = re.compile(r"-\d+")
_WHOLE_FLOAT = re.compile(r"\d+\.0+")


class _Rows(NamedTuple):
    """Ids, sires and dams (3, rows) as positions in the distinct ``cells``, or -1 if empty."""

    cells: np.ndarray
    codes: np.ndarray
    lines: np.ndarray | None = None
    notes: Sequence[str] = ()


def read_pedigree(
    source: PathLike | pd.DataFrame,
    *,
    ploidy: int = 2,
    family_ids: bool = False,
    sheet: str | None = None,
    missing: str | Sequence[str] = (),
) -> Pedigree:
    """Reads individuals and their parents, in any order. The result's `notes` say what was done.

    Args:
        source: A data frame, text file or .xlsx with columns headed like id, sire and dam, or else
            with those three first; BLUPF90's renaddXX.ped; or PLINK's .fam or .psam. An unknown
            parent is 0, NA or empty.
        ploidy: Any even number.
        family_ids: Identify PLINK's individuals as FID_IID.
        sheet: The sheet of an .xlsx file; by default the only table, or the one named pedigree.
        missing: Further codes for an unknown parent. One that has a row is an individual.
    """
    missing = [missing] if isinstance(missing, str) else missing
    if isinstance(source, pd.DataFrame):
        return _pedigree(_of_frame(source), ploidy, missing)
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"a pedigree is read from a file or a data frame, not {type(source)}")
    if path := _plink_file(source):
        if (frame := _of_plink([path], family_ids)).empty:
            raise ValueError(f"{path} has no columns PAT and MAT")
        rows = _of_frame(frame)
    else:
        rows = _of_text(source, sheet)
    with naming_faults(source):
        return _pedigree(rows, ploidy, missing)


def listed_parents(paths: Iterable[PathLike], family_ids: bool = False) -> pd.DataFrame | None:
    """The parents in the .fam or .psam of any of these genotype files; None if they name none."""
    parents = _of_plink(filter(None, map(_plink_file, paths)), family_ids)
    return parents if parents[["sire", "dam"]].notna().any(axis=None) else None


def _plink_file(path: PathLike) -> Path | None:
    if Path(path).suffix.lower() in (".fam", ".psam"):
        return Path(path)
    kind, files = file_set(path) or ("", [])
    return files[2] if kind in ("bed", "pgen") else None


def _of_plink(paths: Iterable[Path], family_ids: bool) -> pd.DataFrame:
    columns: dict[str, list[str | None]] = {"id": [], "sire": [], "dam": []}
    for families, *listed in filter(None, map(read_listed_parents, paths)):
        for role, names in zip(columns, listed, strict=True):
            distinct = () if role == "id" else set(names)
            unknown = {name for name in distinct if name in _NO_NAMES or _UNKNOWN.fullmatch(name)}
            columns[role] += (
                None if name in unknown else f"{family}_{name}" if family_ids else name
                for family, name in zip(families, names, strict=True)
            )
    return pd.DataFrame(columns, dtype=object)


def _of_frame(frame: pd.DataFrame) -> _Rows:
    if frame.index.name is not None or frame.shape[1] == 2:
        frame = frame.reset_index(allow_duplicates=True)
    headings = [str(name) for name in frame.columns]
    numbered = headings == [str(j) for j in range(len(headings))] and len(headings) > 2
    places, notes = ([0, 1, 2], []) if numbered else locate(headings)
    columns = [frame.iloc[:, j] if j >= 0 else [None] * len(frame) for j in places]
    return _Rows(*coded(*columns), None, notes)


def _of_text(path: PathLike, sheet: str | None) -> _Rows:
    with open_bytes(path, sheet, _ENCODING_BYTES, "pedigree") as stream:
        columns = find_columns(first_lines(stream))
        stream.seek(0)
        text = stream.read().removeprefix(b"\xef\xbb\xbf")
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        found, codes, shapes = _core.named_columns(
            text, columns.separator, columns.places, columns.start
        )
        cells = np.fromiter(found, object, len(found))
        codes = codes.reshape(-1, len(columns.places)).T
        if not text.isascii() or b"'" in text or b'"' in text:
            tidy = [normalize("NFC", unescape(cell.strip().replace('""', '"'))) for cell in found]
            if tidy != found:
                recoded, cells = pd.factorize(as_names(tidy))
                codes = recoded[codes]
        lines, counts, filled = shapes.reshape(-1, 3).T
        kept = ~_comments(text, lines, counts == columns.width)
        if columns.headings:  # files that were joined repeat them
            for code in np.flatnonzero(cells == columns.headings[1]):
                kept &= (codes[1] != code) | (cells[codes[0]] != columns.headings[0])
        fitting, notes = _fitting(columns, lines[kept], counts[kept], filled[kept], text)
        kept[kept] = fitting
        if not kept.all():
            codes, lines = codes[:, kept], lines[kept]
        notes = [*columns.notes, *notes]
        if columns.renumbered:
            codes, groups = _original_names(codes, len(cells), cells == "0")
            notes += [_groups_note(groups)] if groups else []
        return _Rows(cells, codes, lines, notes)


def _comments(text: bytes, lines: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """The rows that start with #, unless they are ``whole`` and that begins a name like #12."""
    if b"#" not in text:
        return np.zeros(len(lines), bool)
    letters = np.frombuffer(b"\n" + text + b"\n\n", np.uint8)
    starts = np.flatnonzero(letters == ord("\n"))[lines - 1] + 1
    return (letters[starts] == ord("#")) & ~(whole & (letters[starts + 1] > ord("#")))


def _fitting(
    columns: PedigreeColumns, lines: np.ndarray, counts: np.ndarray, filled: np.ndarray, text: bytes
) -> tuple[np.ndarray, list[str]]:
    """Marks the rows that are no closing remarks. Any other row of a wrong length is an error."""
    fits = (counts > max(columns.places)) & (filled <= columns.width)
    if columns.separator == WHITESPACE:  # a missing cell shifts the later ones
        fits = counts == columns.width if columns.headings else counts > max(columns.places)
    if fits.all():
        return fits, []
    texts, odd = text.split(b"\n"), np.flatnonzero(~fits)
    closing = np.flatnonzero(fits).max(initial=-1)
    notes = []
    for row in odd:
        line = texts[lines[row] - 1].decode().strip()
        words = len(line.split(columns.separator)[0].split()) > 1 or columns.separator == WHITESPACE
        if row > closing and words and not _is_cut_row(line, counts[row], columns):
            notes.append(f"line {lines[row]} of the pedigree is not a row: {line[:40]!r}")
        elif columns.separator == "\t" and counts[row] < columns.width:
            fits[row] = True  # editors remove the tabs before empty last cells
        else:
            raise ValueError(
                f"line {lines[row]} has {counts[row]} fields where the table has {columns.width}"
            )
    return fits, notes[:3]


def _is_cut_row(line: str, count: int, columns: PedigreeColumns) -> bool:
    """Whether a line of words between spaces is rather a row that lacks some cells."""
    return columns.separator == WHITESPACE and count < columns.width and ":" not in line


def _original_names(codes: np.ndarray, count: int, zero: np.ndarray) -> tuple[np.ndarray, int]:
    """A renaddXX.ped's rows by original name, and the number of parents that are only groups."""
    originals = np.full(count, -1)
    originals[codes[0]] = codes[3]
    named = originals[codes[:3]]
    return named, int(np.sum((named[1:] < 0) & ~zero[codes[1:3]]))


def _groups_note(count: int) -> str:
    return f"parents that are unknown-parent groups, read as unknown: {count:,}"


def _pedigree(rows: _Rows, ploidy: int, missing: Sequence[str]) -> Pedigree:
    """Settles which cells name individuals, and builds the pedigree of those."""
    cells, codes = _without_decimal_points(rows.cells, rows.codes)
    has_row, notes = _occurs(codes[0], len(cells)), list(rows.notes)
    named = has_row | _occurs(codes[1:], len(cells))
    for code in np.flatnonzero(pd.Index(cells, dtype=object).isin(_NO_NAMES)).tolist():
        named[code] = cells[code] == "0" and has_row[code] and _counts_from_zero(codes, code)
        if named[code]:
            notes.append("0 has a row in the pedigree, and is read as an individual")
    unknown = re.compile("|".join([_UNKNOWN.pattern, *map(re.escape, missing)]), re.I)
    named[_matching(unknown, cells, named & ~has_row)] = False
    if len(groups := _matching(_GROUP, cells, named & ~has_row)):
        named[groups] = False
        notes.append(_groups_note(int(np.isin(codes[1:], groups).sum())))
    notes += _near_misses(cells[named & ~has_row], cells, has_row)
    if len(selfed := cells[named & ~has_row & _occurs(codes[1][codes[1] == codes[2]], len(cells))]):
        notes.append(
            f"selfed parents without a row: {examples(selfed)}; if that is a word for unknown, "
            "name it with --missing"
        )

    places = np.full(len(cells) + 1, -1, np.int32)
    places[:-1][named] = np.arange(np.count_nonzero(named))
    codes = places[codes]
    if (nameless := codes[0] < 0).any():
        if len(faulty := np.flatnonzero(nameless & (codes[1:] >= 0).any(axis=0))):
            place = (
                f"row {faulty[0] + 1}" if rows.lines is None else f"line {rows.lines[faulty[0]]}"
            )
            raise ValueError(f"{place} has parents but no individual")
        codes = codes[:, ~nameless]
    if not codes.size:
        raise ValueError("the pedigree has no rows")
    pedigree = Pedigree.of_codes(cells[named], codes, ploidy)
    return replace(pedigree, notes=(*notes, *pedigree.notes))


def _occurs(codes: np.ndarray, count: int) -> np.ndarray:
    """The mask (count,) of the cells that are among the codes."""
    found = np.zeros(count + 1, bool)  # the last stands for -1
    found[codes] = True
    return found[:-1]


def _matching(pattern: re.Pattern[str], cells: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The positions of the masked cells that match."""
    return np.flatnonzero(mask)[[bool(pattern.fullmatch(cell)) for cell in cells[mask]]]


def _without_decimal_points(cells: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Reads the parent 12.0 as 12, unless ids are like that. pandas writes so in gappy columns."""
    has_row = _occurs(codes[0], len(cells))
    floats = _matching(_WHOLE_FLOAT, cells, ~has_row)
    if not len(floats) or len(_matching(_WHOLE_FLOAT, cells, has_row)):
        return cells, codes
    cells = cells.copy()
    cells[floats] = [cell.partition(".")[0] for cell in cells[floats]]
    recoded, cells = pd.factorize(cells)
    return cells, np.append(recoded, -1)[codes]


def _counts_from_zero(codes: np.ndarray, zero: int) -> bool:
    """Whether 0, which has a row, is an individual: unknown parents are then written otherwise."""
    named = codes[1:] == zero
    return not (named.all(axis=0).any() or named[:, codes[0] == zero].any())


def _near_misses(rowless: np.ndarray, cells: np.ndarray, has_row: np.ndarray) -> list[str]:
    """A note on the parents without a row that may be misspelt individuals with one."""
    if not len(rowless):
        return []
    folded = {name.lower().lstrip("0"): name for name in rowless}
    near = [folded[key] for name in cells[has_row] if (key := name.lower().lstrip("0")) in folded]
    note = (
        "parents without a row that differ from another individual only in letter case or leading "
        f"zeros, and are not taken for it: {len(near):,} ({examples(near)})"
    )
    return [note] if near else []
