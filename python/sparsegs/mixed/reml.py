"""Average-information REML (Gilmour, Thompson and Cullis 1995) with non-negative variances.

The covariance of the records is ``V = sum_k variances[k] K_k``, the residual's matrix coming last.
Its overall scale has a closed form, so the search works with shares that sum to one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..runtime.progress import counted, stage
from .algebra import product
from .nonnegative import nonnegative_minimum

SHORT_STOPS = {"stalled": "no step raised the likelihood", "step limit": "it ran out of steps"}
"""The stop reasons of a REML that has not converged, in words."""

_MOST_STEPS = 60
_MOST_HALVINGS = 8
_LOGARITHMIC_FROM = 0.03  # smaller shares take plain steps, which can reach the bound


@dataclass(frozen=True)
class Likelihood:
    """The restricted likelihood at some shares, and at the best scale for them."""

    value: float  # its logarithm up to a constant; NaN where only the derivatives are known
    score: np.ndarray  # (k,)
    information: np.ndarray  # (k, k)
    scale: float  # the sum of the variances
    rounding: float  # how far rounding may have moved the value
    probes: float = np.inf  # from which the score was estimated

    @classmethod
    def of(
        cls,
        y: np.ndarray,
        dual: np.ndarray,
        working: np.ndarray,
        projected: np.ndarray,
        *,
        traces: np.ndarray,
        freedom: int,
        log_determinant: float,
        dtype: type,
        probes: float = np.inf,
    ) -> Self:
        """The likelihood, from ``P y``, the columns ``K_k P y``, P times those, and tr(P K_k)."""
        scale = float(np.sum(y * dual)) / freedom
        if not scale > 0:
            raise np.linalg.LinAlgError("the covariance is not positive definite")
        cubics = product(working.T, projected)
        return cls(
            -0.5 * (log_determinant + freedom * float(np.log(scale))),
            0.5 * (product(working.T, dual) / scale - traces),
            0.25 * (cubics + cubics.T) / scale,
            scale,
            20 * len(y) * float(np.finfo(dtype).eps),
            probes,
        )

    def with_prior(self, shares: np.ndarray, favoured: np.ndarray, strength: float) -> Self:
        """Multiplied by the sum of the `favoured` shares, to the power `strength`."""
        total = shares[favoured].sum()
        slope = favoured / total - 1
        return replace(
            self,
            value=self.value + strength * np.log(total),
            score=self.score + strength * slope,
            information=self.information + strength * np.outer(slope, slope),
        )

    def gain_over(self, old: "Likelihood", start: np.ndarray, end: np.ndarray) -> float:
        """The rise from `old` at the shares `start`; without values, by the trapezoid rule."""
        if not np.isnan(self.value):
            return self.value - old.value
        # In the logarithms of the shares, the score is far nearer to linear.
        before, after = start + _LOGARITHMIC_FROM, end + _LOGARITHMIC_FROM
        return float((old.score * before + self.score * after) @ np.log(after / before) / 2)


@dataclass(frozen=True)
class Estimate:
    """The variances are ``scale * shares``."""

    shares: np.ndarray  # (k,)
    scale: float
    covariance: np.ndarray  # (k, k) of the variances over `scale`; NaN if the data can't tell
    stop_reason: str  # "converged", "stalled", "step limit" or "given"

    @classmethod
    def given(cls, variances: np.ndarray) -> Self:
        """Variances (k,) that are not estimated."""
        total = float(variances.sum())
        return cls(variances / total, total, np.full((len(variances),) * 2, np.nan), "given")


def maximize(
    evaluate: Callable[[np.ndarray], Likelihood], start: np.ndarray, gain: float, floor: float
) -> Estimate:
    """Climbs from the shares `start` until a step promises less log-likelihood than `gain`.

    That last step is taken without a look at where it leads, which saves a factorisation.
    The residual's share stays above `floor`. `evaluate` raises LinAlgError where V is not
    positive definite.
    """
    with stage("REML start"):
        shares, here = start, evaluate(start)
    curvature, reason = here.information, "step limit"
    for _ in counted(range(_MOST_STEPS), "REML step"):
        step = _bounded_step(shares, here.score, curvature, floor)
        promised = step @ here.score - 0.5 * step @ curvature @ step
        if promised < 0.01 * here.rounding or (promised < gain and step[-1] > -shares[-1] / 2):
            near = step[-1] > -shares[-1] / 2
            return _estimate(np.maximum(shares + step, 0) if near else shares, here, "converged")
        if len(shares) == 2 and shares.min() > _LOGARITHMIC_FROM:
            step = _logarithmic_step(shares, here.score, curvature)
        found = _search_line(evaluate, shares, here, step)
        if found is None:
            # Half a unit of log-likelihood is one standard error.
            reason = "stalled" if promised > max(0.5, here.rounding) else "converged"
            break
        curvature = _corrected_curvature(shares, here, *found)
        shares, here = found
    return _estimate(shares, here, reason)


def _estimate(variances: np.ndarray, nearby: Likelihood, reason: str) -> Estimate:
    total = float(variances.sum())
    covariance = _covariance(nearby.information) * (1 + 1 / nearby.probes)
    return Estimate(variances / total, nearby.scale * total, covariance, reason)


def _bounded_step(
    shares: np.ndarray, score: np.ndarray, curvature: np.ndarray, floor: float
) -> np.ndarray:
    """The maximum of the quadratic model over non-negative variances."""
    # The likelihood changes too fast near a zero residual for one model to reach it.
    lowest = np.zeros_like(shares)
    lowest[-1] = max(floor, shares[-1] / 50)
    values, vectors = np.linalg.eigh(curvature)
    curvature = (vectors * np.maximum(values, 1e-10 * values[-1])) @ vectors.T
    step = np.linalg.solve(curvature, score)
    if (shares + step >= lowest).all():
        return step
    return nonnegative_minimum(curvature, score + curvature @ (shares - lowest)) + lowest - shares


def _logarithmic_step(shares: np.ndarray, score: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """Newton's step in the logarithms of the variances, where one kernel's likelihood is nearly
    quadratic. From far away it saves half the factorisations."""
    step = np.linalg.lstsq(curvature, score, rcond=1e-10)[0]
    return shares * np.expm1(np.clip(step / shares, -3, 3))


def _search_line(
    evaluate: Callable[[np.ndarray], Likelihood],
    shares: np.ndarray,
    old: Likelihood,
    step: np.ndarray,
) -> tuple[np.ndarray, Likelihood] | None:
    """The first of `step`, its half, its quarter... that does not lower the likelihood."""
    for halvings in range(_MOST_HALVINGS):
        trial = np.maximum(shares + step / 2**halvings, 0)
        trial /= trial.sum()
        try:
            new = evaluate(trial)
        except np.linalg.LinAlgError:
            continue
        if new.gain_over(old, shares, trial) > -old.rounding:
            return trial, new
    return None


def _corrected_curvature(
    old_shares: np.ndarray, old: Likelihood, shares: np.ndarray, new: Likelihood
) -> np.ndarray:
    """The average information, updated as in BFGS by the last step's change of score.

    Average information alone converges linearly, and slowly where the model fits badly. After a
    long step the secant describes another region, and is not used.
    """
    ratio = old.scale / new.scale
    moved, change = shares - ratio * old_shares, old.score / ratio - new.score
    expected = new.information @ moved
    if not 0 < moved @ expected < 1 or not 0.2 < (moved @ change) / (moved @ expected) < 5:
        return new.information
    gained = np.outer(change, change) / (moved @ change)
    return new.information + gained - np.outer(expected, expected) / (moved @ expected)


def _covariance(information: np.ndarray) -> np.ndarray:
    spread = np.sqrt(np.abs(np.outer(information.diagonal(), information.diagonal())))
    if spread.all() and np.linalg.eigvalsh(information / spread)[0] > 1e-9:
        return np.linalg.inv(information)
    return np.full_like(information, np.nan)
