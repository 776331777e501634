"""Values that are surely no measurement: gross outliers, and zeros that stand for missing."""

import numpy as np

from .arrays import Floats
from .least_squares import LeastSquares
from .records import Records

# In robust standard deviations. Major loci and skewed traits reach 10, but without such a gap.
_FAR = 8.0
_GAP = 2.0
# A skewed trait leaves such gaps too. One of this ratio it leaves in under 1% of lognormal samples.
_SURE_GAP = 5.0
_TAIL = 15
_CHANCE = 0.005
_SUSPECT = 5.0
_CONTRADICTING = 4.0  # lower, for a record that is also far out in a covariate
_MOST_SHARE = 0.05
_LEAST_RECORDS = 20
_MOST_ROUNDS = 12
_LEAST_PILE = 3
_LARGEST_COUNT = 30  # whole numbers with a median up to this are counts or scores
# The variance of a fixed effect, over the residual's, where it must be predicted without records.
_VAGUE = 1e4
_MEDIAN_TO_DEVIATION = 1.4826


def find_outliers(records: Records) -> np.ndarray:
    """Marks (n,) the records with a gross residual, and one or two zeros far from all others."""
    zeros = records.y == 0
    lone = 0 < zeros.sum() < _LEAST_PILE and _zeros_are_stray(records.y, _SUSPECT)
    return _gross_residuals(records) | (zeros & lone)


def find_mistyped(records: Records, covariate: Floats) -> np.ndarray:
    """Marks (n,) the few records whose `covariate` is far out, and contradicts the others' slope.

    Such a record would decide the slope, and so have no large residual. One that is far out but
    follows the slope stays, unless it shares its covariate with one that does not, as 0 may be.
    """
    n, sizes = len(records), np.abs(covariate - np.median(covariate))
    far = sizes > _FAR * _deviation(sizes, covariate)
    if n < _LEAST_RECORDS or not 0 < far.mean() <= _MOST_SHARE or not np.ptp(covariate[~far]):
        return np.zeros(n, bool)
    y, noise = _scaled(records)
    # They keep a trace of weight, the less the further out, so that all of their levels stay.
    trace = np.where(far, _VAGUE * (sizes / sizes[~far].max()) ** 2, 1)
    fit = LeastSquares(records.fixed, 1 / (noise * trace))
    residuals = np.abs(fit.residuals(y)[:, 0])
    deviation = _deviation((residuals / np.sqrt(noise))[~far], y)
    errors = fit.normal.quadratic_forms(fit.design)
    contradicting = far & (residuals > _CONTRADICTING * deviation * np.sqrt(noise + errors))
    return np.isin(covariate, covariate[contradicting])


def _scaled(records: Records) -> tuple[Floats, Floats]:
    """The values (n, 1) about their median and of size 1 at most, and their relative noise (n,)."""
    y = records.y / (np.abs(records.y).max() or 1)
    # A light record is allowed its noise, and a heavy one still has its genetic value.
    return (y - np.median(y))[:, None], 1 / np.minimum(records.relative_weights, 1)


def _gross_residuals(records: Records) -> np.ndarray:
    """Marks (n,) the few records whose weighted residual is far out, and set apart by a gap.

    Residuals are from the fixed and random effects, and from an individual's other records.
    """
    n, none = len(records), np.zeros(len(records), bool)
    values, counts = np.unique(records.y, return_counts=True)
    # The scale comes from the values outside the largest pile, which may be most of a trait.
    varied = records.y != values[counts.argmax()] if counts.max() > n / 10 else ~none
    if varied.sum() < _LEAST_RECORDS or len(values) < 3:
        return none
    y, noise = _scaled(records)
    eligible = (records.y != 0) | (np.sum(records.y == 0) < _LEAST_PILE)
    first = np.abs(records.least_squares.residuals(y)[:, 0]) / np.sqrt(noise)
    if first.max() <= _SUSPECT * _deviation(first[varied], y):
        return none

    suspects = none
    for _ in range(_MOST_ROUNDS):
        distances = _distances(records, y, noise, suspects, varied) * eligible
        worst = distances[~suspects].max()
        if worst < _SUSPECT or suspects.mean() > _MOST_SHARE:
            break
        # An outlier drags the other records of its levels along, but at most half as far.
        suspects = suspects | (distances > max(0.7 * worst, _SUSPECT))
    ranked = -np.sort(-distances)
    for count in range(int(_MOST_SHARE * n), 0, -1):
        if ranked[count - 1] > max(_FAR, _GAP * ranked[count]) and _is_apart(ranked, count):
            return distances >= ranked[count - 1]
    return none


def _is_apart(ranked: Floats, count: int) -> bool:
    """Whether the gap below the first `count` is wider than the tail beneath it would leave.

    In a tail that falls like a power, the k-th gap between logarithms is exponential with a mean
    proportional to 1 / k. The next records estimate that mean.
    """
    tail = np.log(np.maximum(ranked[count - 1 : count + _TAIL + 1], 1e-3))
    gaps = -np.diff(tail) * np.arange(len(tail) - 1).clip(1)
    chance = (1 + gaps[0] / max(gaps[1:].sum(), 1e-9)) ** -len(gaps[1:])
    return bool(chance < _CHANCE or gaps[0] > np.log(_SURE_GAP))


def _distances(
    records: Records, y: Floats, noise: Floats, left_out: np.ndarray, varied: np.ndarray
) -> Floats:
    """Each record's studentised residual (n,), in robust standard deviations."""
    n = len(records)
    factors = [records.individuals, *records.factors.values()]
    shared = [codes for codes in factors if codes.max() + 1 < n]
    # Records that are left out keep a trace of weight, so that all of their levels stay.
    fit = LeastSquares.with_factors(
        records.fixed,
        noise * np.where(left_out, _VAGUE**3, 1),
        [(codes, np.ones(codes.max() + 1)) for codes in shared],
    )
    errors = fit.normal.quadratic_forms(fit.design)
    residuals = np.abs(fit.residuals(y)[:, 0])
    variances = np.where(left_out, noise + errors, 1 / fit.weights - errors)
    distances = residuals / np.sqrt(np.maximum(variances, 1e-6 * noise))
    informative = ~left_out & (variances > 1e-3 * noise)
    if (varied & informative).sum() < _LEAST_RECORDS // 2:
        return np.zeros(n)
    distances /= _deviation(distances[varied & informative], y[~left_out])
    # Where a whole level is suspect, only the other records can say which of its values is odd.
    if (alone := left_out & (errors > _VAGUE * noise)).any():
        plain = np.abs(y[:, 0]) / np.sqrt(noise)
        distances[alone] = plain[alone] / _deviation(plain[varied], y[~left_out])
    return distances


def _deviation(sizes: Floats, y: Floats) -> float:
    """A robust standard deviation from absolute residuals; never as small as y's rounding."""
    middle, high = np.quantile(sizes, [0.5, 0.9])
    return float(max(_MEDIAN_TO_DEVIATION * middle, high / 1.645, 1e-7 * np.abs(y).max(), 1e-300))


def count_stray_zeros(y: Floats) -> int:
    """The number of zeros, if they form a pile far from all other values of a continuous trait."""
    zeros = int(np.sum(y == 0))
    return zeros if zeros >= _LEAST_PILE and _zeros_are_stray(y, 3) else 0


def _zeros_are_stray(y: Floats, distance: float) -> bool:
    """Whether 0 is over so many deviations from a continuous trait, with next to nothing near."""
    others = y[y != 0]
    if len(np.unique(others)) < 10:
        return False
    middle = np.median(others)
    if abs(middle) <= _LARGEST_COUNT and not (others % 1).any():
        return False
    deviation = _MEDIAN_TO_DEVIATION * np.median(np.abs(others - middle))
    near = np.sum(others * np.sign(middle) < deviation)
    return bool(abs(middle) > distance * deviation and near <= np.sum(y == 0) / 10)
