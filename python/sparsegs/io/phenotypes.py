"""Reading a table of phenotype records."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.genotypes import require_distinct
from ..data.scores import MOST_CLASSES, listed_order, places_in
from .joining import KnownIndividuals
from .long_records import widen
from .output import unescape
from .paths import PathLike
from .record_columns import family_column, id_column, identifiers_in, names_groups
from .table import MOST_COMMAS, Table, matching
from .text import MISSING_WORDS, word

Names = str | int | Sequence[str | int]
"""One column or several, by heading or by number."""


def read_phenotypes(
    path: PathLike,
    traits: Names | None = None,
    *,
    covariates: Names = (),
    numbers: Names = (),
    factors: Names = (),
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
    known = KnownIndividuals(genotypes)
    key = id_column(table, known, measured, numeric) if id is None else table.find(str(id))
    family = family_column(table, key)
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
    identifiers = identifiers_in(table, key, family, known)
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
    """Makes a 0 missing, in place, in a PLINK trait whose controls are 1 and cases 2."""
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
    if names_groups(table.names[column]):
        return any(re.fullmatch(r"-?\d+[.,]\d*[1-9]\d*", cell) for cell in cells)
    return table.numeric_share(column) >= 0.8
