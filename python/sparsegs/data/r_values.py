"""Numbers as R hands them over: a missing integer is the lowest int32, and a code is a double."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

_MISSING_INTEGER = np.iinfo(np.int32).min


def with_gaps(values: np.ndarray) -> np.ndarray:
    """The array itself or, if it holds R's missing integer, floats with NaN for that."""
    wide = values.dtype.kind in "if" and values.itemsize >= 4
    if not wide or np.fmin.reduce(values, axis=None, initial=0) != _MISSING_INTEGER:
        return values
    return np.where(values == _MISSING_INTEGER, np.nan, values)


def frame_with_gaps(frame: "pd.DataFrame") -> "pd.DataFrame":
    """The frame with NaN for R's missing integer, in each column that holds it."""
    columns = np.flatnonzero([isinstance(t, np.dtype) and t.kind == "i" for t in frame.dtypes])
    gappy = columns[(frame.iloc[:, columns].to_numpy() == _MISSING_INTEGER).any(axis=0)]
    if len(gappy):
        frame = frame.copy(deep=False)
        for j in gappy.tolist():
            frame.isetitem(j, with_gaps(frame.iloc[:, j].to_numpy()))
    return frame


def frame_with_codes(frame: "pd.DataFrame") -> "pd.DataFrame":
    """The frame with integers in each column of whole floats, so that as a label 7.0 is "7"."""
    frame = frame.copy(deep=False)
    for j in np.flatnonzero([dtype == np.float64 for dtype in frame.dtypes]).tolist():
        known = frame.iloc[:, j].dropna().to_numpy()
        if np.all((known == np.round(known)) & (np.abs(known) < 2**53)):
            frame.isetitem(j, frame.iloc[:, j].astype("Int64").array)
    return frame
