"""Levels for records that lack one, where leaving the records out would only lose them."""

from collections.abc import Sequence

import pandas as pd

from .design import INTERACTION, column_of

_NO_LEVEL = "none"


def fixed_levels(table: pd.DataFrame, name: str, within: Sequence[str] = ()) -> pd.Series:
    """The levels of a fixed factor. A trial that has no blocks at all counts as one block.

    The trials are the levels of the columns `within`, and of the other parts of an interaction.
    """
    parts = _parts(table, name)
    filled = table[parts].copy()
    for part in parts:
        others = [table[other] for other in dict.fromkeys([*within, *parts]) if other != part]
        if others and table[part].hasnans:
            known = table[part].groupby(others, observed=True).transform("count")
            filled[part] = table[part].astype(object).mask(known.to_numpy() == 0, _NO_LEVEL)
    return column_of(filled, name)


def random_levels(table: pd.DataFrame, name: str) -> pd.Series:
    """The levels of a random effect. Where an individual's is unknown, it has one of its own.

    The `table` is indexed by identifier.
    """
    filled = table[_parts(table, name)].copy()
    for part in filled.columns[filled.isna().any()]:
        own = ("unknown for " + table.index.astype(str)).to_numpy(object)
        filled[part] = filled[part].astype(object).mask(filled[part].isna().to_numpy(), own)
    return column_of(filled, name)


def _parts(table: pd.DataFrame, name: str) -> list[str]:
    return [name] if name in table else list(dict.fromkeys(name.split(INTERACTION)))
