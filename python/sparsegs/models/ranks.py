"""The last columns of a table of values: ranks and call rates."""

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..data.arrays import Candidates
from ..data.markers import examples, first_few
from .missing import is_rankable
from .model import Model


def with_ranks(
    table: pd.DataFrame, ranks: Mapping[str, str], X: Candidates, model: Model, lowest_first: bool
) -> pd.DataFrame:
    """The `table` with the last columns. Its first rows are those of X.

    `ranks` names each column of ranks, and the column that it ranks.
    """
    known = [str(name) for name in table if name != "id"]
    if absent := [name for name in ranks.values() if name not in known]:
        raise ValueError(f"cannot rank by {absent[0]!r}: the columns are {first_few(known, 16)}")
    unranked = np.zeros(len(table), bool)
    if X.lost is not None:
        unranked[: len(X.lost)] = ~is_rankable(X.lost)
    if unranked.any():
        cause = "" if model.linkage is not None else ", and this model cannot impute the others"
        warnings.warn(
            f"{unranked.sum():,} individuals get no rank, as they have too few calls{cause}: "
            + examples(table["id"][unranked].tolist()),
            stacklevel=3,
        )
    columns: dict[str, object] = {
        name: ranks_of(table[merit].mask(unranked), lowest_first) for name, merit in ranks.items()
    }
    if X.call_rates is not None:
        columns["call_rate"] = np.pad(X.call_rates, (0, len(table) - len(X.call_rates))).round(4)
    return table.assign(**columns)  # type: ignore[arg-type]


def ranks_of(merit: pd.Series, lowest_first: bool) -> pd.Series:
    """Whole ranks from 1. Equal values share the better rank, and NaN gets none."""
    places = merit.rank(method="min", ascending=lowest_first)
    return places.astype("Int64" if places.hasnans else int)
