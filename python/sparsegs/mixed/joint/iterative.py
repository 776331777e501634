"""The iterative system of a joint model: conjugate gradients, and Monte Carlo REML on all records.

The columns of all traits and all probes share each pass over the genotypes.
"""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from ...data.joint_records import JointRecords
from ..algebra import row_products
from ..conjugate_gradients import project
from ..probes import signs
from .approximation import JointApproximation, Leading
from .noise import CellNoise
from .reliability import MeanFieldReliability
from .system import Covariances, Evaluation, JointStage
from .terms import JointTerm, covariance, level_images

_FIRST_PROBES = 7
# The last stage has this many columns, traits times probes and y, within limits on the probes.
_LAST_COLUMNS = 48
_LAST_PROBES = (7, 31)
# Of log-likelihood for each parameter. A step of one standard error in each promises a half.
_FIRST_GAIN = 1.0
_LAST_GAIN = 0.5
# With more columns than this, parameters times traits, the true information is too dear.
_MOST_SOLVED_COLUMNS = 1000
# Of conjugate gradients. Traces and information are quadratic forms, which converge the faster.
_FIRST_TOLERANCE = 5e-2
_SCORE_TOLERANCE = 1.5e-2
_FORM_TOLERANCE = 0.15
_CHANGE_TOLERANCE = 0.25  # of what a step has changed, however short it was
_REST_PROBES = 8


class JointIterativeEquations:
    """The records and terms as they are. `seed` fixes the probes."""

    def __init__(
        self, records: JointRecords, terms: Sequence[JointTerm], seed: int, threads: int
    ) -> None:
        self.records, self.terms, self.seed, self.threads = records, terms, seed, threads

    def stages(self, y: np.ndarray, gain: float, parameters: int) -> list[JointStage]:
        traits = self.records.count
        probes = int(np.clip(_LAST_COLUMNS // traits - 1, *_LAST_PROBES))
        first = partial(_Evaluator, self, y, _FIRST_PROBES, _FIRST_TOLERANCE)
        last = partial(_Evaluator, self, y, probes, _SCORE_TOLERANCE)
        quick = parameters * traits > _MOST_SOLVED_COLUMNS
        return [
            JointStage(first, parameters * _FIRST_GAIN, quick=True, rough=True),
            JointStage(last, parameters * _LAST_GAIN, quick),
        ]

    def at(self, covariances: Covariances) -> "JointIterativeSystem":
        return JointIterativeSystem(self, covariances)

    @cached_property
    def leading(self) -> Leading:
        return Leading(self.records, self.terms, self.threads)


class JointIterativeSystem:
    """The preconditioner at these `covariances`."""

    def __init__(self, equations: JointIterativeEquations, covariances: Covariances) -> None:
        e = self._equations = equations
        self.near = JointApproximation(e.records, e.terms, covariances, e.leading, e.threads)

    def precondition(self, right: np.ndarray) -> np.ndarray:
        return self.near.project(right)

    def fixed_covariance(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.near.fixed_covariance(vectors)

    def reliability(self, covariances: Covariances) -> MeanFieldReliability:
        e = self._equations
        records, structure = e.records, e.terms[0].structure
        sketch, ((_, multiply),) = structure.sketches()[0][1], structure.summands()
        rest = float((structure.diagonal - sketch.diagonal).clip(0).mean())
        probes = signs(np.random.default_rng(e.seed), structure.size, _REST_PROBES)
        squares = np.mean((multiply(probes) - sketch.times(probes)) ** 2)
        crowding = max(float(squares) / max(rest, 1e-6) ** 2 - 1, 0)
        # The fixed effects take their share of every record.
        kept = records.freedoms / records.sizes
        totals = (records.by_cell(records.relative_weights) * kept).astype(np.float32)
        return MeanFieldReliability(
            covariances[0],
            records.genotyped,
            CellNoise.of(totals, covariances[1:]),
            sketch.landmarks,
            sketch.root.astype(np.float32),
            e.leading.gram,
            rest,
            crowding,
        )


class _Evaluator:
    """Estimates ``tr(P dV)`` as `Probes` does, with `count` probes from the model near the `start`.

    A stage keeps its probes, so that its likelihood is a smooth function of the covariances. Each
    solution starts from the one before.
    """

    def __init__(
        self,
        equations: JointIterativeEquations,
        y: np.ndarray,
        count: int,
        tolerance: float,
        start: Covariances,
    ) -> None:
        self._system = equations.at(start)
        self._equations, self._near, self._count = equations, self._system.near, count
        probes = self._near.sample(np.random.default_rng([equations.seed, count]), count)
        self._right = np.column_stack([y, probes])
        projected = self._near.project(self._right)
        self._images = level_images(equations.terms, np.ascontiguousarray(projected[:, 1:]))
        self._goals = tolerance**2 * row_products(self._right.T, projected.T).clip(1e-12)
        self._solved = np.zeros(projected.shape)

    def __call__(self, covariances: Covariances) -> Evaluation:
        terms, near = self._equations.terms, self._near.project
        times = covariance(terms, covariances)
        rest = self._right - times(self._solved) if self._solved.any() else self._right
        sizes = row_products(rest.T, near(rest).T)
        tolerances = np.sqrt(self._goals / np.maximum(sizes, self._goals / _CHANGE_TOLERANCE**2))
        self._solved = self._solved + project(times, near, rest, tolerances)
        solved = np.ascontiguousarray(self._solved[:, 1:])
        traces = [t.products(t.summed(solved), i) for t, i in zip(terms, self._images, strict=True)]
        # Each trait's tr(P V) is known, which takes the probes' common error out of the traces.
        found = sum(np.sum(t * c, axis=1) for t, c in zip(traces, covariances, strict=True))
        scales = np.sqrt(self._equations.records.freedoms / np.maximum(found, 1e-9))
        scales = scales.clip(*np.array([0.5, 2]) / np.sqrt(self._count))
        return Evaluation(
            np.nan,
            np.sqrt(self._goals[0]),
            self._solved[:, :1],
            [np.outer(scales, scales) * matrix for matrix in traces],
            self._system,
            self._near.products,
            lambda right: project(times, near, right, _FORM_TOLERANCE),
            self._count,
        )
