"""Reading phenotype records, and joining them to genotypes by identifier."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from ..data.genotypes import Genotypes, require_distinct
from ..data.markers import examples, text_array
from ..data.pedigree import Pedigree, as_names
from ..data.scores import MOST_CLASSES, listed_order, places_in
from .long_records import widen
from .output import unescape
from .paths import PathLike
from .table import MOST_COMMAS, Table, matching
from .text import ID_WORDS, MISSING_WORDS, word

Columns = str | int | Sequence[str | int]

# Whole numbers under a heading with one of these words name groups, unless another word makes it
# a measurement, as in litter_size or dam_age.
_GROUPS = (
    "batch|blk|block|bloc|boar|breed|bull|cage|cg|cohort|cross|dam|env|environment|experiment"
    "|family|farm|father|field|flock|group|hatch|herd|htd|hy|hys|litter|loc|location|mother|pen"
    "|plate|pond|population|rep|replicate|replication|season|sire|site|station|study|tank|trial"
)
_QUALIFIERS = (
    "id|dbid|no|nr|num|number|code|name|year|birth|sub|i|inc|incomplete|contemporary|test|day"
)
_GROUP_WORD = re.compile(f"(?:{_QUALIFIERS})*(?:{_GROUPS})(?:{_GROUPS}|{_QUALIFIERS})*")
_MEASURE_WORD = re.compile(
    "age|area|average|avg|bv|count|days|density|ebv|height|length|mean|n|pct|percent|score|size"
    "|temp|temperature|total|weight|wt|yield"
)
_PARENT_WORD = re.compile("sire|dam|father|mother|parent|male|bull|^(pat|mat|fid|p[12])$")
_PLOT_WORD = re.compile("plot|row|col|range|year|unit|^(obs|order|no|n|number|parity|sex|age)$")


def read_phenotypes(
    path: PathLike,
    traits: Columns | None = None,
    *,
    covariates: Columns = (),
    numbers: Columns = (),
    factors: Columns = (),
    order: str | Sequence[str] | None = None,
    id: str | int | None = None,
    genotypes: Any = None,
    missing: str | float | Iterable[str | float] = (),
    decimal: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Reads records from CSV, TSV, whitespace-separated text or .xlsx.

    Columns are given by heading, or by number from 1. An individual may have several records. In
    a table with a row for each observation, traits are given by their names in its column trait.

    Args:
        traits: Columns of numbers. By default every column is read, as numbers where it has them.
        covariates: Columns read as numbers if they hold measurements, else as text.
        numbers: Further columns of numbers, such as weights.
        factors: Columns read as text.
        order: The classes that the traits hold, as in "R,MR,S". They are read as 0, 1, 2.
        id: The column of identifiers. By default the one that matches the genotypes, else IID,
            a heading such as "id", or the first.
        genotypes: `Genotypes` or a relationship matrix, to settle which column identifies them.
        missing: Further codes for a missing value. "none" keeps -9 and its like as values.
        decimal: "." or ",", where the numbers do not show it.
        sheet: The sheet of a workbook that has several.

    Returns:
        A row for each record, indexed by identifier. ``attrs["notes"]`` counts what was recoded,
        and ``attrs["headings"]`` maps the columns as they were asked for to their headings.
    """
    asked = [_listed(names) for names in (traits, covariates, numbers, factors)]
    everything = [name for names in asked for name in names]
    wanted = [*everything, *_listed(id), ",".join(asked[0])]
    table = Table(path, wanted, _listed(missing), decimal, sheet)
    widen(table, None if traits is None else asked[0], [*everything[len(asked[0]) :], *_listed(id)])
    found = [_find(table, names) for names in asked]
    measured, mixed, numeric, labels = (list(columns.values()) for columns in found)
    known = _Known(genotypes)
    key = table.find(str(id)) if id is not None else _id_column(table, known, measured)
    if id is None and known.rows:
        key = _matching_column(table, known, key, measured + numeric)
    family = _family_column(table, key)
    if key in measured:
        raise ValueError(f"{path}: column {table.names[key]!r} holds the identifiers, not a trait")
    if traits is None:
        mixed = [j for j, name in enumerate(table.names) if name and j not in (key, family)]
        require_distinct([table.names[j] for j in mixed], f"header of {path}")
    _drop_unnamed(table, key, measured + mixed + numeric + labels)
    as_text = table.labels if traits is None else table.levels

    def read(j: int) -> np.ndarray:
        if j in measured:
            return _trait(table, j) if order is None else _classes(table, j, listed_order(order))
        if j in numeric or (j not in labels and _holds_measurements(table, j)):
            return table.numbers(j, is_trait=traits is None)
        return as_text(j)

    columns = {table.names[j]: read(j) for j in dict.fromkeys(measured + mixed + numeric + labels)}
    if order is None and (family is not None or word(table.names[key]) == "iid"):
        for name in (table.names[j] for j in (mixed if traits is None else measured)):
            _drop_plink_zeros(table, name, columns[name])
    identifiers = _identifiers(table, key, family, known)
    frame = pd.DataFrame(columns, index=pd.Index(identifiers, dtype=str, name="id"))
    frame.attrs = {
        "notes": table.notes,
        "headings": {name: table.names[j] for columns in found for name, j in columns.items()},
    }
    return frame


def _find(table: Table, names: list[str]) -> dict[str, int]:
    """Each name's column. Names that make a heading together, as in "Yield, t/ha", share it."""
    found: dict[str, int] = {}
    start = 0
    while start < len(names):
        ends = range(min(len(names), start + MOST_COMMAS + 1), start + 1, -1)
        joined = (end for end in ends if matching(",".join(names[start:end]), table.names))
        end = next(joined, start + 1)
        found |= dict.fromkeys(names[start:end], table.find(",".join(names[start:end])))
        start = end
    return found


def _trait(table: Table, column: int) -> np.ndarray:
    """A column of numbers. The error for one of a few words says how to fit those."""
    try:
        return table.numbers(column)
    except ValueError as error:
        words = [w for w in pd.unique(table.cells[:, column]) if w.lower() not in MISSING_WORDS]
        if not 1 < len(words) <= MOST_CLASSES or table.numeric_share(column) > 0:
            raise
        raise ValueError(
            f"{error}. If the words are ordered classes, list them from the lowest, like --order "
            + ",".join(sorted(words))
        ) from None


def _classes(table: Table, column: int, order: list[str]) -> np.ndarray:
    """Each cell's place in the order, or NaN where it is missing."""
    codes, cells = pd.factorize(table.cells[:, column])
    places = places_in(order, [unescape(cell) for cell in cells])
    for cell in cells[np.isnan(places)]:
        if cell.lower() not in MISSING_WORDS | (table.missing - {"none"}):
            line = table.lines[np.argmax(table.cells[:, column] == cell)]
            raise ValueError(
                f"{table.path}, line {line}, column {table.names[column]!r}: {cell[:40]!r} is none "
                f"of the classes {','.join(order)}; add it to --order, or name it with --missing"
            )
    return places[codes]


def _drop_unnamed(table: Table, key: int, columns: list[int]) -> None:
    """Leaves out rows without an identifier, such as one of units or of totals."""
    if (unnamed := table.cells[:, key] == "").any():
        if filled := int((table.cells[unnamed][:, columns] != "").any(axis=1).sum()):
            table.notes.append(f"{filled:,} rows without an identifier are left out")
        table.keep(~unnamed)


def _drop_plink_zeros(table: Table, name: str, values: np.ndarray) -> None:
    """In PLINK's files, controls are 1 and cases 2, and 0 is then missing."""
    coded = values.dtype == float and set(values[~np.isnan(values)].tolist()) == {0, 1, 2}
    if coded and "none" not in table.missing:
        table.notes.append(
            f"{name}: {np.sum(values == 0):,} x 0 read as missing, as in PLINK's 1/2 coding; "
            "--missing none keeps them"
        )
        values[values == 0] = np.nan


def _listed(names: Any) -> list[str]:
    if names is None:
        return []
    return [str(name) for name in ([names] if np.isscalar(names) else names)]


def _holds_measurements(table: Table, column: int) -> bool:
    """A few words among many numbers count as measurements, so that they get reported."""
    cells = set(table.cells[:, column])
    if any(cell[0] == "0" and cell[1:].isdecimal() for cell in cells if cell):
        return False
    if _names_groups(table.names[column]):
        return any(re.fullmatch(r"-?\d+[.,]\d*[1-9]\d*", cell) for cell in cells)
    return table.numeric_share(column) >= 0.8


def _names_groups(heading: str) -> bool:
    parts = [part.lower() for part in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", heading[:100])]
    grouping = any(map(_GROUP_WORD.fullmatch, ["".join(parts), *parts]))
    return grouping and not any(map(_MEASURE_WORD.fullmatch, parts))


class _Known:
    """The row of each genotyped individual, by its identifier or by PLINK's FID_IID."""

    def __init__(self, X: Any) -> None:
        self.samples = text_array(
            X.samples if isinstance(X, Genotypes) else getattr(X, "index", ())
        )
        require_distinct(self.samples, "genotypes")
        self.families = X.families if isinstance(X, Genotypes) else None
        self.rows: dict[str, int] = {}
        if self.families is not None:
            self._add(self.families + "_" + self.samples)
        self._add(self.samples)

    def _add(self, names: np.ndarray) -> None:
        self.rows.update((normalize("NFC", n), i) for i, n in enumerate(names) if not n.isascii())
        self.rows.update(zip(names.tolist(), range(len(names)), strict=True))

    def find(self, names: Iterable[str]) -> np.ndarray:
        rows = self.rows
        found = (rows[n] if n in rows else rows.get(normalize("NFC", n), -1) for n in names)
        return np.fromiter(found, np.intp)

    def overlap(self, names: Iterable[str]) -> int:
        return int(np.sum(self.find(set(names)) >= 0))


def _id_column(table: Table, known: _Known, traits: list[int]) -> int:
    words = [word(name) for name in table.names]
    if "iid" in words:
        return words.index("iid")
    candidates = [j for j, w in enumerate(words) if w in ID_WORDS and j not in traits]
    if not candidates:
        first = table.cells[:, 0].tolist()
        counter = any(first == [str(i + start) for i in range(len(first))] for start in (0, 1))
        second = not table.has_header or counter or words[0] == "fid"
        candidates = [0, 1] if second and 1 not in traits else [0]
    if len(candidates) == 1 or not known.rows:
        same = len(candidates) > 1 and (table.cells[:, 0] == table.cells[:, 1]).all()
        return candidates[1 if same and not table.has_header else 0]
    overlaps = {j: known.overlap(table.cells[:, j]) for j in candidates}
    if not any(overlaps.values()):
        composite = known.overlap(table.cells[:, 0] + "_" + table.cells[:, 1])
        return 1 if composite and not table.has_header else candidates[0]
    return _best_column(table, overlaps)


def _matching_column(table: Table, known: _Known, key: int, numeric: list[int]) -> int:
    """``key``, unless it names no known individual, or parents, and one other column does."""
    family = _family_column(table, key)
    names = table.cells[:, key]
    prefixed = () if family is None else table.cells[:, family] + "_" + names
    own = max(known.overlap(map(unescape, names)), known.overlap(prefixed))
    headed = word(table.names[key]) in ID_WORDS
    of_parents = _PARENT_WORD.search(word(table.names[key]))
    if own and (headed or not table.has_header or not (of_parents or _all_whole(names))):
        return key
    overlaps = {key: own} if own else {}
    for j, heading in enumerate(table.names):
        cells = set(table.cells[:, j].tolist())
        if j in (key, *numeric) or _PARENT_WORD.search(word(heading)):
            continue
        overlap = known.overlap(cells)
        # Small whole numbers match numbered individuals by chance.
        by_chance = _all_whole(cells) and (
            headed
            or 2 * overlap < max(len(cells), min(len(known.samples), len(names)) // 2)
            or _names_groups(heading)
            or _PLOT_WORD.search(word(heading))
        )
        if overlap and not by_chance:
            overlaps[j] = overlap
    best = _best_column(table, overlaps) if overlaps else key
    if best != key:
        table.notes.append(f"column {table.names[best]!r} holds the genotypes' identifiers")
    return best


def _all_whole(cells: Iterable[str]) -> bool:
    return all(cell.isdecimal() and len(cell) < 7 for cell in cells if cell)


def _best_column(table: Table, overlaps: dict[int, int]) -> int:
    """The column that matches most individuals, if no different one comes near it."""
    best = max(reversed(overlaps), key=overlaps.__getitem__)
    for j, overlap in overlaps.items():
        if 2 * overlap > overlaps[best] and (table.cells[:, j] != table.cells[:, best]).any():
            raise ValueError(
                f"{table.path}: columns {table.names[j]!r} and {table.names[best]!r} both match "
                "genotyped individuals; name the identifiers with --id"
            )
    return best


def _family_column(table: Table, key: int) -> int | None:
    if not table.has_header:
        return 0 if key == 1 else None
    words = [word(name) for name in table.names]
    return words.index("fid") if "fid" in words and words[key] != "fid" else None


def _identifiers(table: Table, key: int, family: int | None, known: _Known) -> np.ndarray:
    identifiers = text_array(map(unescape, table.cells[:, key]))
    if family is None:
        return identifiers
    composite = table.cells[:, family] + "_" + identifiers
    if known.overlap(composite) > known.overlap(identifiers):
        return composite
    distinct = pd.Series(identifiers, composite)[~pd.Index(composite).duplicated()]
    shared = distinct[distinct.duplicated() & (distinct != "")]
    # Without a header, the first column is a family only if the genotypes say so.
    if len(shared) and (table.has_header or known.overlap(composite)):
        if known.overlap(composite) == known.overlap(identifiers):
            return composite
        raise ValueError(
            f"{table.path}: the identifier {shared.iloc[0]!r} occurs in more than one family, and "
            "the genotypes do not say which is meant"
        )
    return identifiers


@dataclass(frozen=True)
class JoinReport:
    """How phenotype records and genotyped individuals met."""

    records: int
    individuals: int
    without_genotypes: int
    without_records: int
    near_miss: tuple[str, str] | None = None

    def __str__(self) -> str:
        text = (
            f"joined by identifier: {self.records:,} records of {self.individuals:,} individuals; "
            f"{self.without_genotypes:,} records have no genotypes, "
            f"{self.without_records:,} genotyped individuals no record"
        )
        return text + (_near_miss_text(self.near_miss) if self.near_miss else "")


def match_records(X: Any, identifiers: Any) -> tuple[np.ndarray, JoinReport]:
    """For each record its row in ``X`` (`Genotypes` or a labelled frame), or -1."""
    known, names = _Known(X), text_array(identifiers)
    rows = known.find(names)
    near = _near_miss(names[rows < 0], np.delete(known.samples, rows[rows >= 0]))
    if not (rows >= 0).any():
        raise ValueError(
            f"no identifier is in both files: the records have {examples(pd.unique(names))} and "
            f"the genotypes {examples(known.samples)}"
            + (_near_miss_text(near) if near else "; --id names another column")
        )
    records, individuals = int(np.sum(rows >= 0)), len(np.unique(rows[rows >= 0]))
    unmatched = len(rows) - records, len(known.samples) - individuals
    return rows, JoinReport(records, individuals, *unmatched, near)


def match_with_pedigree(
    X: Any, pedigree: Pedigree, identifiers: Any
) -> tuple[np.ndarray, np.ndarray, str]:
    """For each record its row in ``X`` or -1, and its individual's name; and a note on the join.

    A name is spelled as in the genotypes, or else as in the pedigree.
    """
    known, names = _Known(X), as_names(identifiers).copy()
    rows = known.find(names)
    names[rows >= 0] = known.samples[rows[rows >= 0]]
    places, typed = pedigree.find(names), pedigree.find(known.samples)
    listed, strange = (rows < 0) & (places >= 0), (rows < 0) & (places < 0)
    names[listed] = pedigree.names[places[listed]]
    near = None
    if len(lacking := np.concatenate([names[places < 0], known.samples[typed < 0]])):
        near = _near_miss(names[strange], known.samples) or _near_miss(lacking, pedigree.names)
    hint = _near_miss_text(near) if near else ""
    if strange.all():
        raise ValueError(
            f"no identifier of the records is in the pedigree: they have "
            f"{examples(pd.unique(names))}, and the pedigree has {examples(pedigree.names)}"
            + (hint or "; --id names another column")
        )
    note = f"joined by identifier: {len(names):,} records of {len(pd.unique(names)):,} individuals"
    if len(lacking):
        note += f"; the pedigree lacks {examples(pd.unique(lacking))}{hint}"
    return rows, names, note


def join(X: Any, phenotypes: Any) -> tuple[Any, Any, JoinReport]:
    """Pairs each record with its individual's genotypes, by identifier and never by position.

    Args:
        X: `Genotypes`, or a data frame indexed by identifier.
        phenotypes: A data frame or series indexed by identifier. Records with NaN are left out.

    Returns:
        ``X`` and ``phenotypes`` with a row for each record, in the order of ``X``; and the counts.
    """
    if isinstance(phenotypes.index, pd.RangeIndex):
        raise ValueError("the phenotypes must be indexed by identifier, as in set_index('id')")
    complete = phenotypes.dropna()
    if complete.empty:
        raise ValueError("every record has a missing value")
    rows, report = match_records(X, complete.index)
    order = np.argsort(rows, kind="stable")[np.sum(rows < 0) :]
    X = X[rows[order]] if isinstance(X, Genotypes) else X.iloc[rows[order]]
    index = pd.Index(X.samples if isinstance(X, Genotypes) else X.index, name="id")
    return X, complete.iloc[order].set_axis(index), report


def _near_miss(names: np.ndarray, others: np.ndarray) -> tuple[str, str] | None:
    """One of the `names`, and one of the `others` that is only written differently."""
    spare = {_loosely(name): name for name in others} if len(names) else {}
    return next(((n, spare[_loosely(n)]) for n in names if _loosely(n) in spare), None)


def _loosely(name: str) -> str:
    return word(name.removesuffix(".0")).removeprefix("x").lstrip("0")


def _near_miss_text(pair: tuple[str, str]) -> str:
    return f"; {pair[0]!r} is not {pair[1]!r}, since identifiers are compared as text"
