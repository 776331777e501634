"""Checks on the arrays and frames that a model is given, and taking their rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .alignment import AlignmentReport
from .genotypes import Genotypes, column_totals, numeric_matrix
from .r_values import with_gaps

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

_SKETCHED_COLUMNS = 128


@dataclass(frozen=True)
class Candidates:
    """Genotypes that are ready for one model: aligned, and imputed where it can do that.

    Attributes:
        samples: Their identifiers, if they have any.
        call_rates, lost, helped: What `Imputed` says of them; None if they are no genotypes.
        report: What the alignment took, if there was one.
    """

    X: Any
    samples: np.ndarray | None
    report: AlignmentReport | None = None
    call_rates: Floats | None = None
    lost: Floats | None = None
    helped: np.ndarray | None = None

    @property
    def lost_if_imputed(self) -> Floats | None:
        """The `lost` shares of those whom imputation helped, and NaN for the others."""
        if self.helped is None or self.lost is None:
            return None
        return np.where(self.helped, self.lost, np.nan)


def is_frame(X: Any) -> bool:
    """Whether X is a data frame of pandas or of polars."""
    return hasattr(X, "columns") and hasattr(X, "to_numpy")


def as_matrix(X: Any) -> Genotypes | np.ndarray:
    """X as Genotypes or a non-empty 2-D array. Those of a usual type are not copied."""
    if not isinstance(X, Genotypes):
        X = numeric_matrix(X)
        X = X if X.dtype.char in "fdbBhilq" and X.dtype.isnative else X.astype(np.float64)
    if 0 in X.shape:
        raise ValueError(f"X is empty: it has shape {X.shape}")
    return X


def as_vector(values: Any, name: str, count: int) -> Floats:
    """One finite number for each of `count` records."""
    values = with_gaps(np.asarray(values, np.float64))
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, got shape {values.shape}")
    if len(values) != count:
        raise ValueError(f"{name} has {len(values)} values, but X has {count} rows")
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        raise ValueError(
            f"{name} is missing (NaN) or infinite in {len(bad)} records, first in row {bad[0]}: "
            "leave those records out"
        )
    return values


def value_range(X: np.ndarray) -> tuple[float, float]:
    """The least and greatest value. NaN is a missing call and ignored; infinity is refused."""
    low, high = np.fmin.reduce(X, axis=None), np.fmax.reduce(X, axis=None)
    if low == -np.inf or high == np.inf:
        row = next(i for i, values in enumerate(X) if np.isinf(values).any())
        raise ValueError(f"X contains infinity, in row {row}, column {np.isinf(X[row]).argmax()}")
    return low, high


def column_means(X: Genotypes | np.ndarray) -> Floats:
    """Means (p,) that ignore missing calls, and are 0 where all are missing. Refuses infinity."""
    if isinstance(X, Genotypes):
        return X.means()
    with np.errstate(invalid="ignore"):
        means = X.mean(axis=0, dtype=np.float64)
    if np.isfinite(means).all():
        return means
    value_range(X)
    sums, calls = column_totals(X)
    return sums / np.maximum(calls, 1)


def sample_names(X: Any) -> np.ndarray | None:
    """The identifiers of the rows of Genotypes or of a labelled frame."""
    if isinstance(X, Genotypes | Candidates):
        return X.samples
    if isinstance(X, pd.DataFrame) and not isinstance(X.index, pd.RangeIndex):
        return None if _is_renumbered(X) else X.index.to_flat_index().astype(str).to_numpy()
    return sample_names(matrices[0]) if (matrices := _several(X)) else None


def _is_renumbered(X: pd.DataFrame) -> bool:
    """Whether different rows share a number, as after concatenating frames without labels."""
    if X.index.inferred_type != "integer" or X.index.is_unique:
        return False
    sketch = X.iloc[:, :: max(1, X.shape[1] // _SKETCHED_COLUMNS)]
    return pd.util.hash_pandas_object(sketch).nunique() > X.index.nunique()


def is_relationship_frame(X: Any) -> bool:
    """Whether X is a frame in which the identifier of each row also heads a column."""
    labelled = isinstance(X, pd.DataFrame) and X.index.inferred_type == "string"
    return labelled and bool(X.index.isin(X.columns.get_level_values(-1)).all())


def check_order(samples: np.ndarray | None, **tables: Any) -> None:
    """Refuse a table whose text index names the individuals of X in another order."""
    for name, table in tables.items():
        if samples is None or not isinstance(table, pd.DataFrame | pd.Series):
            continue
        index = table.index
        if index.inferred_type != "string" or len(index) != len(samples):
            continue
        if (differs := index.to_numpy() != samples).any() and index.isin(samples).any():
            row = differs.argmax()
            raise ValueError(
                f"row {row} is {str(samples[row])!r} in X but {index[row]!r} in {name}: "
                f"put them in the same order, as in {name}.loc[genotypes.samples]"
            )


def count_rows(X: Any) -> int:
    return np.shape(matrices[0] if (matrices := _several(X)) else X)[0]


def take_rows(X: Any, rows: Indices) -> Any:
    """Rows of Genotypes, an array, a frame, or of each matrix in a list or dict; None stays."""
    if isinstance(X, dict):
        return {name: take_rows(matrix, rows) for name, matrix in X.items()}
    if _several(X):
        return [take_rows(matrix, rows) for matrix in X]
    if X is not None and len(rows) == len(X) and np.array_equal(rows, np.arange(len(X))):
        return X
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[rows]
    return None if X is None else X[rows] if isinstance(X, Genotypes) else np.asarray(X)[rows]


def _several(X: Any) -> list[Any]:
    """The matrices of a list or dict of relationship matrices; else nothing."""
    if isinstance(X, dict):
        return list(X.values())
    return list(X) if isinstance(X, list | tuple) and len(X) and np.ndim(X[0]) == 2 else []
