"""The classes of a categorical trait, and the numbers that stand for them."""

from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from .arrays import Floats
from .markers import examples
from .pedigree import as_names

MOST_CLASSES = 30


def listed_order(order: Any) -> list[str]:
    """The classes of ``order``, lowest first, from a sequence or from text like "R,MR,S"."""
    if isinstance(order, str):
        order = [name.strip() for name in order.split(",")]
    if np.ndim(order) != 1 or not 2 <= len(order) <= MOST_CLASSES:
        raise ValueError(f"the order must list 2 to {MOST_CLASSES} classes, got {order!r:.80}")
    names = as_names(order).tolist()
    if len(set(names)) < len(names) or "" in names:
        raise ValueError(f"the order must name each class once, got {','.join(names)}")
    return names


def places_in(order: Sequence[str], cells: Any) -> Floats:
    """Each cell's place (n,) in the order, from 0; NaN where it is none of its classes.

    Letter case is ignored unless two classes differ only in it, and 2.0 is the class 2.
    """
    codes, distinct = pd.factorize(np.asarray(cells, object))
    loose = {_loosely(name): place for place, name in enumerate(order)}
    known = {name: place for place, name in enumerate(order)}
    loose = loose if len(loose) == len(order) else {}
    places = [known.get(name, loose.get(_loosely(name), np.nan)) for name in as_names(distinct)]
    return np.array([*places, np.nan])[codes]


def ordered_values(order: Any, values: Any) -> Any:
    """The `values` (n,) with each class as its place in the order. Missing ones stay missing."""
    values = values.squeeze(axis=1) if isinstance(values, pd.DataFrame) else values
    column = pd.Series(values)
    names = listed_order(order)
    places = places_in(names, column)
    if len(strangers := column[np.isnan(places) & column.notna().to_numpy()]):
        raise ValueError(
            f"{column.name or 'y'!r} has {examples(strangers.unique())}, which the order "
            f"{','.join(names)} lacks"
        )
    labelled = isinstance(values, pd.Series)
    return pd.Series(places, column.index, name=column.name) if labelled else places


def _loosely(name: str) -> str:
    return normalize("NFC", name).strip().casefold().removesuffix(".0")
