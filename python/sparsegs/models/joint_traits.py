"""From the traits of a table to the one `Trait` that a joint model fits."""

import re
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.training import Observations

_MOST_ENVIRONMENTS = 500
_MOST_TRAITS = 30


def joined(
    names: Sequence[str], parts: Sequence[Observations], rows: Sequence[Any]
) -> Observations:
    """The observations of several traits, whose values stand in these `rows` of one table."""
    if not 1 < len(names) <= _MOST_TRAITS:
        raise ValueError(f"--joint needs from 2 to {_MOST_TRAITS} traits, got {len(names)}")

    def stacked(name: str) -> Any:
        values = [getattr(part, name) for part in parts]
        if values[0] is None:
            return None
        return pd.concat(values) if isinstance(values[0], pd.DataFrame) else np.concatenate(values)

    whole = Observations(*(stacked(field.name) for field in fields(Observations)))
    traits = np.repeat(np.array(names, object), [len(part) for part in parts])
    return replace(whole, traits=traits, occasions=np.concatenate(rows))


def environment_order(environments: np.ndarray, trait: str, column: str) -> np.ndarray:
    """The order (n,) that sorts the records by their environments' names, with 2 before 10."""
    codes, names = pd.factorize(environments)
    if not 1 < len(names) <= _MOST_ENVIRONMENTS:
        raise ValueError(
            f"--environment needs from 2 to {_MOST_ENVIRONMENTS} environments, but the records of "
            f"{trait} have {len(names):,} in {column!r}"
        )
    keys = [re.sub(r"\d+", lambda number: number[0].zfill(20), name) for name in names]
    return np.argsort(np.argsort(np.argsort(keys))[codes], kind="stable")
