"""Average-information REML for the covariances across traits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
from scipy.linalg import block_diag, eigvalsh

from ...runtime.progress import counted
from ..algebra import Operator, product, ranges
from .parameters import Form, Parameters, Prior
from .steps import bounded_step
from .system import Covariances, Evaluation, Stage
from .terms import level_images

_MOST_STEPS = 80
_MOST_HALVINGS = 8
# In any parameter; the traits have variance 1.
_LONGEST_STEP = 0.25
_LONGEST_LAST_STEP = 0.05
_SECANTS = 6
# A stage of the iterative system starts afresh once the noise has changed by this factor in some
# direction. A little of the genetic variance counts as noise.
_FARTHEST = 3.0
_GENETIC_WEIGHT = 0.1
_MOST_RESTARTS = 15
_MOVED = "moved"
_VALUES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class JointEstimate:
    """The parameters' `values`, and the `information` (parameters, parameters) at values `near`."""

    values: np.ndarray
    near: np.ndarray
    information: np.ndarray
    stop_reason: str  # "converged", "stalled" or "step limit"


class _Point:
    """The likelihood times the prior, and its derivatives, at some `values` of the parameters."""

    def __init__(
        self, parameters: Parameters, prior: Prior, values: np.ndarray, found: Evaluation
    ) -> None:
        self._parameters, self.values, self.found = parameters, values, found
        value, slopes, self._curvature = parameters.prior(values, prior)
        self._images = level_images(parameters.terms, found.dual)
        self._slopes = [
            slope + (term.products(term.summed(found.dual), image) - traces) / 2
            for slope, term, image, traces in zip(
                slopes, parameters.terms, self._images, found.traces, strict=True
            )
        ]
        self.value, self.score = found.value + value, parameters.gradient(values, self._slopes)

    def information(self, project: Operator) -> np.ndarray:
        """The average information, for this projection."""
        p, records = self._parameters, len(self.found.dual)
        dtype = np.float64 if records * p.count < _VALUES_AT_ONCE else np.float32
        working, matrix = np.empty((p.count, records), dtype), np.zeros((p.count, p.count))
        directions = p.directions(self.values)
        for rows in ranges(p.count, max(_VALUES_AT_ONCE // records, 8)):
            part = working[rows]
            for row, (k, trait, loadings) in zip(part, islice(directions, len(part)), strict=True):
                row[:] = p.terms[k].working(self._images[k][:, :, 0], trait, loadings)
            projected = project(np.ascontiguousarray(part.T, np.float64))
            matrix[: rows.stop, rows] = product(working[: rows.stop], projected) / 2
        return np.triu(matrix) + np.triu(matrix, 1).T

    @cached_property
    def further_curvature(self) -> np.ndarray:
        """What the prior and the squaring of the loadings add to the information."""
        return self._curvature + block_diag(
            *map(Form.bending, self._parameters.forms, self._slopes)
        )

    def gain_over(self, old: "_Point") -> float:
        """The rise from `old`; without values, by the trapezoid rule."""
        if np.isnan(self.value):
            return float((old.score + self.score) @ (self.values - old.values) / 2)
        return self.value - old.value


def maximize(
    parameters: Parameters, prior: Prior, stage: Stage, start: np.ndarray
) -> JointEstimate:
    """Climbs from `start` until a step promises less than the stage's gain, and takes that too."""
    for _ in range(_MOST_RESTARTS):
        estimate = _climb(parameters, prior, stage, start)
        if estimate.stop_reason != _MOVED:
            return estimate
        start = estimate.values
    return replace(estimate, stop_reason="step limit")


def _has_moved(parameters: Parameters, start: np.ndarray, end: np.ndarray) -> bool:
    """Whether a model near the `start` would be a poor preconditioner at the `end`."""
    weights = [_GENETIC_WEIGHT if term.related else 1 for term in parameters.terms]
    old, new = (np.tensordot(weights, parameters.covariances(v), 1) for v in (start, end))
    return bool(np.abs(np.log(eigvalsh(new, old))).max() > np.log(_FARTHEST))


def _climb(parameters: Parameters, prior: Prior, stage: Stage, start: np.ndarray) -> JointEstimate:
    evaluate = stage.evaluator(parameters.covariances(start))
    here = _point(parameters, prior, evaluate, start)
    dear = here.found.quick is not None
    # Where the true information is dear it is found once, and secants keep it up to date.
    once = dear and not stage.quick
    information = here.information(here.found.project) if once else np.empty(0)
    secants: list[tuple[np.ndarray, np.ndarray]] = []
    values = near = start
    reason, rounding = "step limit", here.found.rounding
    noise, reach = 1 + 1 / here.found.probes, _LONGEST_STEP
    for _ in counted(range(_MOST_STEPS), "REML step"):
        if not once:
            information = here.information(here.found.quick or here.found.project)
            near = here.values
        curvature = _corrected(information + here.further_curvature, secants[-_SECANTS:])
        step = bounded_step(parameters, here.values, here.score, curvature, reach)
        promised = step @ here.score - 0.5 * step @ curvature @ step
        # A long step that promises little is along a ridge, and is not taken blindly.
        short = np.abs(step).max() < _LONGEST_LAST_STEP
        if promised < max(stage.gain * (1 if short else 0.1), 0.01 * rounding):
            values, reason = here.values + step * short, "converged"
            break
        del here.found  # frees the system's memory
        step *= min(_LONGEST_STEP / np.abs(step).max(), 1)
        for _ in range(_MOST_HALVINGS):
            new = _point(parameters, prior, evaluate, here.values + step)
            if new.gain_over(here) > -rounding:
                break
            step /= 2
        else:
            # Half a unit of log-likelihood is one standard error.
            reason = "stalled" if promised > max(0.5, rounding) else "converged"
            break
        # The loadings' reach follows how well the quadratic model has held.
        held = new.gain_over(here) > 0.4 * promised
        reach = min(2 * reach if held else max(np.abs(step).max() / 2, reach / 4), _LONGEST_STEP)
        # After a long step the secant describes another region.
        if dear or promised < parameters.count / 4:
            secants.append((new.values - here.values, here.score - new.score))
        here, values = new, new.values
        if dear and _has_moved(parameters, start, values):
            reason = _MOVED
            break
    return JointEstimate(values, near, information / noise, reason)


def _point(
    parameters: Parameters,
    prior: Prior,
    evaluate: Callable[[Covariances], Evaluation],
    values: np.ndarray,
) -> _Point:
    return _Point(parameters, prior, values, evaluate(parameters.covariances(values)))


def _corrected(curvature: np.ndarray, secants: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Updated as in BFGS, by the changes of the score over earlier steps."""
    for moved, change in secants:
        expected = curvature @ moved
        if moved @ expected > 0 and 0.1 < (moved @ change) / (moved @ expected) < 5:
            curvature = curvature + np.outer(change, change) / (moved @ change)
            curvature -= np.outer(expected, expected) / (moved @ expected)
    return curvature
