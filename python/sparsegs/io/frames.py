"""Data frames of genotypes that name their rows in a column, as those of R and of read_csv do."""

from typing import Any

import pandas as pd

from ..data.pedigree import as_names
from .text import ID_WORDS, word


def with_named_rows(X: Any) -> Any:
    """X itself, or a frame indexed by its first column if that holds identifiers."""
    if not isinstance(X, pd.DataFrame) or X.shape[1] < 2 or not isinstance(X.columns[0], str):
        return X
    if word(X.columns[0]) not in ID_WORDS:
        if X.dtypes.iloc[0].kind in "biuf":
            return X
        if pd.to_numeric(X.iloc[:, 0].astype(object), errors="coerce").notna().any():
            return X
    return X.iloc[:, 1:].set_axis(pd.Index(as_names(X.iloc[:, 0]), name="id"))
