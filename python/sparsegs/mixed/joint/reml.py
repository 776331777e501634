"""Average-information REML for the covariances across traits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np
from scipy.linalg import block_diag, eigvalsh

from ...runtime.progress import counted
from ..algebra import product
from .parameters import Form, Parameters, Prior
from .steps import bounded_step
from .system import Covariances, Evaluation, JointStage, JointSystem
from .terms import level_images

OPEN = 1e-6
"""A direction with less information than this, in units of the diagonal, has none."""

_MOST_STEPS = 80
_MOST_HALVINGS = 8
# In any parameter; the traits have variance 1.
_LONGEST_STEP = 0.25
_LONGEST_LAST_STEP = 0.05
_NEAR = 0.3  # of a variance, or of a small one
_SMALL_VARIANCE = 0.02
# Of each covariance, in a step of the iterative system. From far above, a step would overshoot to
# 0, where the average information is too large for the way back.
_KEPT = 0.3
_SECANTS = 6  # earlier steps that correct the curvature
# A stage of the iterative system starts afresh once the noise has changed by this factor in some
# direction. A little of the genetic variance counts as noise.
_FARTHEST = 3.0
_GENETIC_WEIGHT = 0.1
_MOST_RESTARTS = 14
_MOVED = "moved"
_DOUBLE_VALUES = 1 << 22  # more working values than this are held in float32

_Secants: TypeAlias = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class JointEstimate:
    """The parameters' `values`, and the `information` (parameters, parameters) at values `near`.

    The `system` is the last one that was evaluated, within one short step of the values.
    """

    values: np.ndarray
    near: np.ndarray
    information: np.ndarray
    system: JointSystem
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

    def working(self) -> np.ndarray:
        """``dV P y`` (n, parameters), whose products under P are twice the average information."""
        p, records = self._parameters, len(self.found.dual)
        dtype = np.float64 if records * p.count < _DOUBLE_VALUES else np.float32
        working = np.empty((records, p.count), dtype)
        for k, (form, own) in enumerate(p.parts(self.values)):
            image = self._images[k][:, :, 0]
            p.terms[k].fill_working(working[:, p.spans[k]], image, form.traits, form.vectors(own))
        return working

    def true_information(self, quick: np.ndarray) -> np.ndarray:
        """The average information under the true P.

        It is solved for along directions that the `quick` information makes independent, so that
        rough solutions leave open just what is open.
        """
        sizes = np.sqrt(np.maximum(quick.diagonal(), 1e-30))
        values, vectors = np.linalg.eigh(quick / np.outer(sizes, sizes))
        roots, vectors = np.sqrt(values[values > OPEN]), vectors[:, values > OPEN]
        columns = product(self.working(), vectors / roots / sizes[:, None]).astype(np.float64)
        assert self.found.solve is not None
        among = product(columns.T, self.found.solve(columns))
        back = vectors * roots * sizes[:, None]
        return back @ (among + among.T) @ back.T / 4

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
    parameters: Parameters, prior: Prior, stage: JointStage, start: np.ndarray
) -> JointEstimate:
    """Climbs from `start` until a step promises less than the stage's gain, and takes that too."""
    estimate = _climb(parameters, prior, stage, start)
    for _ in range(_MOST_RESTARTS):
        if estimate.stop_reason != _MOVED:
            break
        start = estimate.values
        del estimate  # frees its system first
        estimate = _climb(parameters, prior, stage, start)
    moving = estimate.stop_reason == _MOVED
    return replace(estimate, stop_reason="step limit") if moving else estimate


def _has_moved(parameters: Parameters, start: np.ndarray, end: np.ndarray) -> bool:
    """Whether a model near the `start` would be a poor preconditioner at the `end`."""
    weights = [_GENETIC_WEIGHT if term.related else 1 for term in parameters.terms]
    old, new = (np.tensordot(weights, parameters.covariances(v), 1) for v in (start, end))
    return bool(np.abs(np.log(eigvalsh(new, old))).max() > np.log(_FARTHEST))


def _is_short(parameters: Parameters, values: np.ndarray, step: np.ndarray) -> bool:
    """Whether the `step` changes all variances so little that the information holds along it."""
    old, new = (
        np.array(parameters.covariances(v)).diagonal(0, 1, 2) for v in (values, values + step)
    )
    near = np.abs(new - old) < _NEAR * (np.minimum(old, new) + _SMALL_VARIANCE)
    return bool(near.all() and np.abs(step).max() < _LONGEST_LAST_STEP)


def _climb(
    parameters: Parameters, prior: Prior, stage: JointStage, start: np.ndarray
) -> JointEstimate:
    evaluate = stage.evaluator(parameters.covariances(start))
    here, reach = _point(parameters, prior, evaluate, start), _LONGEST_STEP
    iterative, rounding = here.found.solve is not None, here.found.rounding
    kept, noise = _KEPT if iterative else 0.0, 1 / here.found.probes
    secants: _Secants = []

    def proposal(information: np.ndarray, secants: _Secants) -> tuple[np.ndarray, float, bool]:
        """A step, its promised gain, and whether that ends the stage."""
        curvature = _corrected(information + here.further_curvature, secants)
        step = bounded_step(parameters, here.values, here.score, curvature, reach, kept)
        promised = step @ here.score - 0.5 * step @ curvature @ step
        if stage.rough or _is_short(parameters, here.values, step):
            return step, promised, promised < max(stage.gain, 0.01 * rounding)
        # A long step that promises little is along a ridge, and is not taken blindly.
        ends = promised < max(stage.gain / 10, 0.01 * rounding)
        return np.zeros_like(step) if ends else step, promised, ends

    for _ in counted(range(_MOST_STEPS), "REML step"):
        information = here.found.products(here.working()) / 2
        step, promised, ends = proposal(information, secants[-_SECANTS:])
        if ends and iterative and not stage.quick:
            information = here.true_information(information)
            step, promised, ends = proposal(information, [])
        result = partial(JointEstimate, near=here.values, information=information / (1 + noise))
        if ends:
            return result(here.values + step, system=here.found.system, stop_reason="converged")
        del here.found  # frees the system's memory
        step *= min(_LONGEST_STEP / np.abs(step).max(), 1)
        for _ in range(_MOST_HALVINGS):
            new = _point(parameters, prior, evaluate, here.values + step)
            if new.gain_over(here) > -rounding:
                break
            step /= 2
        else:
            # Half a unit of log-likelihood is one standard error.
            stalled = promised > max(0.5, rounding, stage.gain * 10)
            reason = "stalled" if stalled else "converged"
            return result(here.values, system=new.found.system, stop_reason=reason)
        # The loadings' reach follows how well the quadratic model has held.
        held = new.gain_over(here) > 0.4 * promised
        reach = min(2 * reach if held else max(np.abs(step).max() / 2, reach / 4), _LONGEST_STEP)
        # After a long step the secant describes another region.
        if promised < parameters.count * (1 if iterative else 0.25):
            secants.append((new.values - here.values, here.score - new.score))
        here = new
        if iterative and _has_moved(parameters, start, here.values):
            return result(here.values, system=here.found.system, stop_reason=_MOVED)
    return result(here.values, system=here.found.system, stop_reason="step limit")


def _point(
    parameters: Parameters,
    prior: Prior,
    evaluate: Callable[[Covariances], Evaluation],
    values: np.ndarray,
) -> _Point:
    return _Point(parameters, prior, values, evaluate(parameters.covariances(values)))


def _corrected(curvature: np.ndarray, secants: _Secants) -> np.ndarray:
    """The `curvature`, updated as in BFGS by the changes of the score over earlier steps."""
    for moved, change in secants:
        expected = curvature @ moved
        if moved @ expected > 0 and 0.1 < (moved @ change) / (moved @ expected) < 5:
            curvature = curvature + np.outer(change, change) / (moved @ change)
            curvature -= np.outer(expected, expected) / (moved @ expected)
    return curvature
