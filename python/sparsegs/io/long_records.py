"""Records with a row for each observation, as Field Book and BreedBase export them."""

from collections.abc import Sequence

import pandas as pd

from ..data.markers import examples
from .table import MAX_CELLS, MOST_COMMAS, Table, matching
from .text import find_heading, word

_VARIABLE = ("trait", "traitname", "observationvariablename", "variable", "variablename")
_VALUE = ("value", "traitvalue", "observationvalue", "phenotypevalue")
# These describe the taking of one observation, and so differ among the traits of a plot.
_BOOKKEEPING = frozenset(
    {"timestamp", "timetaken", "observationtimestamp", "person", "collector", "operator", "number"}
    | {"location", "geocoordinates", "devicename", "attachedphoto", "observationdbid"}
    | {"observationvariabledbid", "traitid"}
)


def widen(table: Table, traits: Sequence[str] | None, others: Sequence[str]) -> None:
    """If the table has a row for each observation, gives it a column for each trait asked for.

    Args:
        traits: The names asked for as traits; None for all.
        others: The names asked for as anything else.
    """
    words = [word(name) for name in table.names]
    variable, value = find_heading(words, _VARIABLE), find_heading(words, _VALUE)
    if variable < 0 or value < 0:
        return
    asked = {j for name in [*(traits or ()), *others] for j in _columns(name, table)}
    variables = [name for name in pd.unique(table.cells[:, variable]) if name]
    if variable in asked:  # the caller tells the traits apart
        return
    if value in asked:
        if len(variables) > 1:
            raise ValueError(
                f"{table.path}: column {table.names[value]!r} holds several traits, "
                f"{examples(variables)}; give one of those as the trait"
            )
        table.names[variable] = ""  # so that it cannot pass for TASSEL's heading of identifiers
        return
    names = variables if traits is None else _wanted([*traits, *others], variables)
    if unknown := [name for name in traits or () if not (names or _columns(name, table))]:
        raise ValueError(
            f"{table.path} has no trait {unknown[0]!r}; its column {table.names[variable]!r} has "
            + ", ".join(map(repr, variables[:30]))
        )
    if len(names) * len(table.cells) > MAX_CELLS:
        raise ValueError(f"{table.path} has too many traits to read them all; name those needed")
    keys = [
        j
        for j, heading in enumerate(words)
        if j not in (variable, value) and (j in asked or j < value or heading not in _BOOKKEEPING)
    ]
    if names:
        table.widen(variable, value, keys, names)


def _columns(name: str, table: Table) -> list[int]:
    return matching(name, table.names) or ([int(name) - 1] if name.isdecimal() else [])


def _wanted(names: list[str], variables: list[str]) -> list[str]:
    """The variables that the names stand for, alone or joined by commas."""
    spans = (
        ",".join(names[start : start + size])
        for start in range(len(names))
        for size in range(1, MOST_COMMAS + 2)
    )
    return list(dict.fromkeys(variables[k] for span in spans for k in matching(span, variables)))
