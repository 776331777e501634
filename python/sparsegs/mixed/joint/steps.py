"""The maximum of REML's quadratic model, among the covariances that are positive semi-definite."""

from contextlib import suppress

import numpy as np

from ..algebra import Cholesky
from .parameters import Parameters

_DAMPING = 1e-6  # of the typical curvature; settles what the likelihood leaves open
# The likelihood changes too fast near a zero residual for one quadratic model to reach it.
_KEPT_RESIDUAL = 0.1
# Weights of the barrier. The last is the log-likelihood that each bound may cost.
_FIRST_BARRIER, _BARRIER_RATIO, _LAST_BARRIER = 0.1, 30, 3e-6
_TOWARD_BOUND = 0.8  # the share of the way to a bound that one move may go
_INSIDE = 0.02  # how far from the bounds the barrier's path begins
_MOST_ITERATIONS = 30
_MOST_SHORTENINGS = 60
_ROUNDING = 1e-10  # of the diagonal, which is huge next to a bound


def bounded_step(
    parameters: Parameters,
    values: np.ndarray,
    score: np.ndarray,
    curvature: np.ndarray,
    reach: float,
    kept: float,
) -> np.ndarray:
    """Newton's step from the `values` if that is allowed; else found with a logarithmic barrier.

    Newton's step moves no loading by more than `reach`. The share `kept` of each covariance stays.
    """
    curvature, step = _damped(parameters, curvature, score, reach)
    origin = values * (1 - kept)
    origin[parameters.spans[-1]] = values[parameters.spans[-1]] * (1 - max(kept, _KEPT_RESIDUAL))
    if _is_inside(parameters, origin + step):
        return step
    step = _INSIDE * np.concatenate([form.identity() for form in parameters.forms])
    weight = max(_INSIDE * np.abs(score - curvature @ step).mean(), _FIRST_BARRIER)
    # Where rounding ends the path early, its last point is still allowed.
    with suppress(np.linalg.LinAlgError):
        while weight > _LAST_BARRIER:
            for _ in range(_MOST_ITERATIONS):
                slope, bend = _barrier(parameters, origin + step)
                gradient = score - curvature @ step + weight * slope
                matrix = curvature + weight * bend
                matrix.flat[:: len(matrix) + 1] *= 1 + _ROUNDING
                move = Cholesky(matrix).solve(gradient[:, None])[:, 0]
                settled = move @ gradient < weight
                step += _allowed_share(parameters, origin + step, move) * move
                if settled:
                    break
            weight /= _BARRIER_RATIO
    promises_gain = step @ score > 0.5 * step @ curvature @ step
    return step if promises_gain else np.zeros_like(step)


def _damped(
    parameters: Parameters, curvature: np.ndarray, score: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """The curvature, damped as by Levenberg until no loading moves far; and Newton's step."""
    loadings = np.concatenate([np.arange(len(f.traits)) < f.loadings for f in parameters.forms])
    damping = np.full(len(score), _DAMPING * max(np.median(curvature.diagonal()), 1.0))
    while np.isfinite(damping).all():
        damped = curvature + np.diag(damping)
        try:
            step = Cholesky(damped.copy()).solve(score[:, None])[:, 0]
        except np.linalg.LinAlgError:  # rounding has left the curvature slightly indefinite
            damping *= 10
            continue
        if np.abs(step[loadings]).max(initial=0) <= reach:
            return damped, step
        damping[loadings] *= 4
    raise np.linalg.LinAlgError("the likelihood's derivatives are not finite")


def _allowed_share(parameters: Parameters, values: np.ndarray, move: np.ndarray) -> float:
    for share in 0.7 ** np.arange(_MOST_SHORTENINGS):
        if _is_inside(parameters, values + share * move / _TOWARD_BOUND):
            return share
    raise np.linalg.LinAlgError("the values are at a bound")


def _is_inside(parameters: Parameters, values: np.ndarray) -> bool:
    return all(
        np.linalg.eigvalsh(form.specific(own) + np.diag(~form.varied))[0] > 0
        if form.unstructured
        else own[form.loadings :].min() > 0
        for form, own in parameters.parts(values)
    )


def _barrier(parameters: Parameters, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and the curvature of the logarithms of the bounded parts' determinants."""
    slope, bend = np.zeros(len(values)), np.zeros((len(values),) * 2)
    for (form, own), span in zip(parameters.parts(values), parameters.spans, strict=True):
        if form.unstructured:
            inverse = np.linalg.inv(form.specific(own) + np.diag(~form.varied))
            slope[span], bend[span, span] = form.gradient(own, inverse), form.squares(own, inverse)
        else:
            places = np.arange(span.start + form.loadings, span.stop)
            slope[places], bend[places, places] = 1 / values[places], values[places] ** -2
    return slope, bend
