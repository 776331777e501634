"""Rows that were entered more than once, told apart from repeated records that happen to tie."""

import numpy as np

from .arrays import Floats, Indices

# Two records of one individual tie more often than two of different ones. These odds are for a
# repeatability of 0.96, with values rounded far more finely than they vary.
_TIE_ODDS = 5
# A tie of a value that is commoner than this says too little by itself.
_COMMON_SHARE = 0.02
_LEAST_VALUES = 30  # on a coarser scale, even a rare value ties with its own repeat
_SIGNIFICANCE = 1e-3
_LEAST_DOUBLED_ROWS = 20


def find_copies(y: Floats, circumstances: Indices) -> np.ndarray:
    """Marks (n,) the rows that repeat an earlier one, where chance ties cannot explain that.

    Rows with one code in `circumstances` have the same genotype and covariates.
    """
    n, groups = len(y), np.bincount(circumstances)
    if groups.max() == 1:
        return np.zeros(n, bool)
    order = np.lexsort((y, circumstances))
    values, group = np.unique(y, return_inverse=True)[1][order], circumstances[order]
    follows = np.append(False, group[1:] == group[:-1])
    steps = np.diff(values, prepend=0)
    tied = follows & (steps == 0)
    starts = np.flatnonzero(~tied)
    lengths = np.diff(starts, append=n)
    # The share of the other distinct rows that have a row's value.
    shares = (np.bincount(values[starts])[values] - 1) / max(len(starts) - 1, 1)
    chances = _TIE_ODDS * shares / (1 + (_TIE_ODDS - 1) * shares)

    copies = np.zeros(n, bool)
    times = int(np.gcd.reduce(lengths))
    if np.array_equal(tied, follows) and np.prod(chances[tied]) < _SIGNIFICANCE:
        copies = tied  # no repeat differs at all
    elif times > 1 and len(starts) >= _LEAST_DOUBLED_ROWS and (follows & ~tied).any():
        copies = np.arange(n) % times > 0  # the whole table, several times over
    elif values.max() >= _LEAST_VALUES and (suspects := tied & (shares <= _COMMON_SHARE)).any():
        from scipy.special import gammainc  # slow to import

        rare = shares <= _COMMON_SHARE
        expected = np.sum((chances * (groups[group] - 1) / 2)[rare])
        # Near ties show what chance does. Only those between values that recur are on a grid.
        expected = max(
            expected, np.sum(follows & (steps == 1) & (rare | np.roll(rare, 1)) & (shares > 0))
        )
        found = suspects.sum()
        if found > 2 * expected and gammainc(found, expected) < _SIGNIFICANCE:
            copies = suspects
    result = np.empty(n, bool)
    result[order] = copies
    return result
