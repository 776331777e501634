"""The variances of a liability, from the covariances between its working records.

A score's own variance follows from its mean, so the scatter of working records says nothing of the
liability's variances, and their heavy tails mislead REML: with groups of 15 it gave a heritability
of 0.49 for 0.3. These are REML's equations with each term's diagonal taken out. A term gains its
variance at the cost of the liability's residual, and their total stays as it is.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..data.arrays import Floats, Indices
from ..data.records import Records
from ..runtime.progress import counted
from .iterative import IterativeSystem
from .level_space import LevelSystem
from .solution import LinearModel, Solution, even_shares, solve
from .structures import Identity
from .terms import Term, images
from .variances import Variances

# All of these variances are shares of the liability's.
_LEAST_RESIDUAL = 0.05
_STARTING_HERITABILITY = 0.2
_LEAST_OF_FACTOR, MOST_OF_FACTOR = 1e-3, 9.0
_SMALL = 0.02  # a larger variance keeps at least a quarter of itself in a step
_RIDGE = 0.1  # the information on each variance that keeps a step finite

# As in the iterative system's REML.
_FIRST_PROBES, _LAST_PROBES = 7, 47
_LAST_GAIN = 0.5
_TOLERANCE = 3e-3
_MOST_STEPS = 30
_PRICES, _BISECTIONS = (1e-12, 1e12), 36


@dataclass(frozen=True)
class LiabilityVariances:
    """The variances of a `model`'s terms but the residual, and then those of the fixed factors.

    Attributes:
        total: The liability's variance at weight 1, the fixed effects aside: 1, unless given.
        gain: The log-likelihood that the step to these variances gained.
    """

    model: LinearModel
    terms: list[Term]
    variances: Floats
    total: float
    gain: float = np.inf

    @classmethod
    def start(cls, model: LinearModel, factors: dict[str, Indices], weight: float) -> Self:
        """The given variances, or even ones. `weight` is the typical one of the scores."""
        *terms, residual = model.terms
        count, given = len(terms), model.options.variances
        terms += [Term.independent(name, levels) for name, levels in factors.items()]
        shares = even_shares([*terms, residual], _STARTING_HERITABILITY)[:-1]
        if given is None:
            return cls(model, terms, shares, 1.0)
        total = float(given[:-1].sum() + given[-1] * weight)
        return cls(model, terms, np.append(given[:-1], total * shares[count:]), total)

    def near(self, other: Self) -> Self:
        """A start from the variances of a model with other kernels."""
        variances, related = self.variances.copy(), self._related
        variances[related] = (other.variances[other._related].sum() + _SMALL) / related.sum()
        variances[~related] = other.variances[~other._related]
        return replace(self, variances=np.where(self._free, variances, self.variances))

    @property
    def of_factors(self) -> Floats:
        """The variance among the levels of each fixed factor."""
        return self.variances[self._count :]

    @property
    def residual(self) -> float:
        """What the model's terms leave of the liability's variance."""
        return float(self.total - self.variances[: self._count].sum())

    def solve(self, working: Records) -> Solution:
        """The model of working records, whose weights are inverse to their noise."""
        noise = replace(self.model.terms[-1], structure=Identity(1 / working.relative_weights))
        variances = np.append(self.variances, 1 / working.typical_weight)
        options = replace(self.model.options, variances=variances)
        return solve(working, [*self.terms, noise], options)

    def improved(self, solution: Solution, length: float) -> Self:
        """The variances after this share of a rough step from their `solution`."""
        if not self._free.any():
            return replace(self, gain=0.0)
        return self._stepped(_Slope.of(solution, _FIRST_PROBES), length)

    def estimated(self, working: Records, residual: float, weights: Floats) -> Variances:
        """The model's variances. The working noise holds this `residual` over the `weights`."""
        found, count, reason = self, self._count, "given"
        errors = np.full(count + 1, np.nan)
        for _ in counted(range(_MOST_STEPS if self._free[:count].any() else 0), "REML step"):
            noise = with_residual(1 / working.weights, residual, found.residual, weights)
            slope = _Slope.of(found.solve(replace(working, weights=1 / noise)), _LAST_PROBES)
            found, covariance = found._stepped(slope, 1), slope.covariance()[:count, :count]
            errors = np.sqrt(np.append(covariance.diagonal(), covariance.sum()).clip(0))
            reason = "converged" if found.gain < _LAST_GAIN else "step limit"
            if reason == "converged":
                break
        names, total = [term.name for term in self.model.terms], self.total
        parts = np.append(found.variances[:count], found.residual)
        sizes = np.array([self.model.sizes.get(name, 1) for name in names])
        reason = "converged" if self.model.options.variances is None and not count else reason
        return Variances(
            names, parts / sizes, errors / sizes, parts / total, errors / total, reason
        )

    def _stepped(self, slope: "_Slope", length: float) -> Self:
        old, count, total, prior = self.variances, self._count, self.total, self.model.options.prior
        pull = self._related / (total - old[self._related].sum())
        curvature = slope.information + prior * np.outer(pull, pull)
        curvature += _RIDGE / total**2 * np.eye(len(old))
        lowest = np.where(old > _SMALL * total, -0.75, -1) * old
        taking = self._free & (np.arange(len(old)) < count)  # from the residual
        room = max(self.residual - _LEAST_RESIDUAL * total, 0)

        def step(price: float) -> Floats:
            return _newton(
                slope.score - prior * pull - price * taking, curvature, lowest, self._free
            )

        # Where the residual would run out, the terms that the records say least about give way.
        new = old + length * step(_least_price(lambda price: step(price) @ taking <= room))
        new[count:] = new[count:].clip(_LEAST_OF_FACTOR * total, MOST_OF_FACTOR * total)
        return replace(self, variances=new, gain=float((new - old) @ curvature @ (new - old) / 2))

    @property
    def _count(self) -> int:
        return len(self.model.terms) - 1

    @property
    def _free(self) -> np.ndarray:
        given = 0 if self.model.options.variances is None else self._count
        return np.arange(len(self.terms)) >= given

    @property
    def _related(self) -> np.ndarray:
        return np.array([term.related for term in self.terms], bool)


def with_residual(noise: Floats, old: float, new: float, weights: Floats) -> Floats:
    """The working records' `noise` (n,), if the liability's residual variance changes."""
    return np.maximum(noise - old / weights, 0) + new / weights


@dataclass(frozen=True)
class _Slope:
    """The score (k,) of all terms' variances but the residual's, and its information (k, k)."""

    score: Floats
    information: Floats
    probes: float

    @classmethod
    def of(cls, solution: Solution, probes: int) -> Self:
        """The slope at a `solution`'s variances. Only the iterative system takes `probes`."""
        system, terms, scale = solution.system, solution.terms[:-1], solution.variances.sum()
        own = [_diagonal(term)[:, None] for term in terms]

        def between(right: Floats) -> list[Floats]:
            return [image - d * right for image, d in zip(images(terms, right), own, strict=True)]

        with solution.options.blas_threads(solution.records):
            working = np.hstack(between(solution.dual[:, None] / scale))
            if isinstance(system, LevelSystem):
                traces = system.traces[:-1] - system.diagonal() @ np.hstack(own)
                projected, count = system.precondition(working), np.inf
            else:
                assert isinstance(system, IterativeSystem)
                vectors = system.sample(probes)
                solved = system.project(np.hstack([vectors, working]), _TOLERANCE)
                parts = between(system.precondition(vectors))
                traces = np.array([np.sum(solved[:, :probes] * part) / probes for part in parts])
                projected, count = solved[:, probes:], probes
            score, cubics = working.T @ solution.dual - traces, working.T @ projected
        return cls(score / (2 * scale), (cubics + cubics.T) / (4 * scale), count)

    def covariance(self) -> Floats:
        """The covariance (k, k) of the estimates; NaN where the records cannot tell."""
        sizes = np.sqrt(self.information.diagonal().clip(0))
        known = np.flatnonzero(sizes > 1e-4)
        covariance, block = np.full(self.information.shape, np.nan), np.ix_(known, known)
        scales = np.outer(sizes[known], sizes[known])
        # Terms that stand in for each other get huge errors, and leave the others' as they are.
        correlations = self.information[block] / scales + 1e-8 * np.eye(len(known))
        covariance[block] = np.linalg.inv(correlations) / scales * (1 + 1 / self.probes)
        return covariance


def _newton(score: Floats, curvature: Floats, lowest: Floats, free: np.ndarray) -> Floats:
    """Newton's step (k,) in the `free` coordinates, each of which is held once it is too low."""
    step, free = np.zeros(len(score)), free.copy()
    while free.any():
        step[free] = 0
        step[free] = np.linalg.solve(
            curvature[np.ix_(free, free)], (score - curvature @ step)[free]
        )
        if not (below := free & (step < lowest)).any():
            break
        worst = np.argmax(np.where(below, (lowest - step) * curvature.diagonal() ** 0.5, -1))
        step[worst], free[worst] = lowest[worst], False
    return step


def _least_price(suffices: Callable[[float], bool]) -> float:
    """The smallest number from 0 that `suffices`, to nine digits."""
    if suffices(0):
        return 0.0
    low, high = _PRICES
    for _ in range(_BISECTIONS):
        middle = (low * high) ** 0.5
        low, high = (low, middle) if suffices(middle) else (middle, high)
    return high


def _diagonal(term: Term) -> Floats:
    """Each record's variance (n,) under the term."""
    others = np.ones(term.count - term.structure.size)
    return np.append(term.structure.diagonal, others)[term.levels]
