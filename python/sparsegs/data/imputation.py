"""Filling in missing calls from the linkage in a training set.

In each window of markers, a missing call is predicted from the individual's other calls by ridge
regression (Wen and Stephens 2010). The markers that a sparse chip lacks are then refined, once
for all individuals on that chip.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .. import _core
from ..runtime.blas import map_on_threads
from ..runtime.resources import require_memory
from .genotypes import GAPS, Genotypes
from .linkage import Panel, Sketch, Window, evenly_spaced, sampled_gaps
from .refinement import Regression, expected_counts, refine

Linkage = Panel | Sketch

# Multiples of the markers' mean variance. The error is flat within a factor of 2 of the best.
_RIDGES = 2.0 ** np.arange(-7, 5)
# A gain on masked calls must exceed this share of the variance, plus what chance gives.
_LEAST_GAIN = 0.02
_WIDEST_STRIDE = 16  # a chip with a stride of s has one call in s markers
_REFINED_STRIDE = 4  # denser chips lose too little to repay it
_WIDEST_REFINED = 1024  # absent markers in a window
_CHIP_TRIALS = 16  # individuals whose gaps are tried as the pattern of a chip
_FEWEST_ON_A_CHIP = 8
_CHUNK = 2048  # individuals at a time; a multiple of the four in a byte


@dataclass(frozen=True)
class Imputed:
    """Genotypes with their gaps filled, wherever that beats the training mean.

    Attributes:
        call_rates: Each individual's share (n,) of calls before imputation.
        lost: The share (n,) of the variance of its score, such as a breeding value, that its
            calls leave open.
        helped: Marks (n,) those for whom imputation made that share smaller.
    """

    genotypes: Genotypes
    call_rates: np.ndarray
    lost: np.ndarray
    helped: np.ndarray


def impute(
    geno: Genotypes,
    linkage: Linkage | None,
    threads: int,
    effects: np.ndarray | None = None,
    reliance: np.ndarray | None = None,
    rows: np.ndarray | None = None,
) -> Imputed:
    """Fills the gaps of genotypes that have the markers and counted alleles of the ``linkage``.

    Args:
        linkage: None leaves every gap, and only says what is lost.
        effects: Each marker's effect (p,) on the score. Without them, every gap counts as lost.
        reliance: Each marker's weight (p,) in the score's variance; by default all weigh alike.
        rows: The individuals to impute; by default all.
    """
    n, p = geno.shape
    gappy = geno.totals()[1] < n
    if not gappy.any():
        return Imputed(geno, np.ones(n), np.zeros(n), np.zeros(n, bool))
    weights = (
        np.full(p, 1 / p) if reliance is None or not reliance.any() else reliance / reliance.sum()
    )
    counts, lost = missing_sums(geno, np.c_[np.ones(p), weights], threads).T
    rates, filled, regained = 1 - np.rint(counts) / p, geno, np.zeros(n)
    if linkage is not None:
        job = _Job(linkage, gappy, np.zeros(p) if effects is None else effects, weights, threads)
        chosen = np.ones(n, bool) if rows is None else np.isin(np.arange(n), rows)
        filled, regained = job.run(geno, rates, chosen)
    return Imputed(filled, rates, (lost - regained).clip(0, 1), (regained > 0) & (rates < 1))


def has_gaps(X: Genotypes | np.ndarray) -> bool:
    """Whether any value is missing."""
    if isinstance(X, Genotypes) and X.dosages is None:
        return bool(_core.count_codes(X.inputs())[:, 1].any())
    values = X.dosages if isinstance(X, Genotypes) else X
    return values is not None and values.dtype.kind == "f" and bool(np.isnan(values.min()))


def missing_sums(geno: Genotypes, values: np.ndarray, threads: int) -> np.ndarray:
    """For each individual, the sums (n, k) of ``values`` (p, k) over the markers that it lacks."""
    if geno.dosages is not None:
        parts = np.array_split(geno.dosages, 1 + geno.dosages.size // (1 << 22))
        return np.concatenate([np.isnan(part) @ values for part in parts])
    gaps = _core.Inputs.packed(np.asarray(geno.packed), len(geno), GAPS)
    return _core.Matrix(gaps, np.zeros(len(values)), threads=threads).times(values).astype(float)


class _WindowModel(NamedTuple):
    """A window's normal distribution. Only the ``linked`` markers predict, and are imputed."""

    means: np.ndarray
    covariance: np.ndarray  # with the ridge on its diagonal
    ridge: float
    linked: np.ndarray


class _Chip:
    """Individuals with much the same markers called, and the copy of their calls that is filled."""

    def __init__(self, geno: Genotypes, rows: np.ndarray) -> None:
        self.rows, self.given = rows, geno[rows]
        self.counts = self.given.totals()[1]
        calls = self.given.packed if self.given.dosages is None else self.given.dosages.T
        self.filled = np.array(calls, order="C")

    def values(self, markers: np.ndarray, first: int) -> np.ndarray:
        """The counts (markers, individuals) of a chunk, with NaN for no call."""
        if self.given.packed is None:
            return np.ascontiguousarray(self.given.dosages[first : first + _CHUNK, markers].T)  # type: ignore[index]
        rows = self.given.packed[markers, first // 4 : (first + _CHUNK) // 4]
        inputs = _core.Inputs.packed(rows, min(_CHUNK, len(self.rows) - first))
        return _core.unpack(inputs, np.dtype(np.float32), 1).T

    def enter(
        self, expected: np.ndarray, means: np.ndarray, markers: np.ndarray, first: int
    ) -> None:
        """Puts the expected counts (markers, individuals) of a chunk into its gaps."""
        if self.given.packed is not None:
            _core.enter_calls(expected, means, markers, self.filled, first // 4)
            return
        old = self.filled[markers, first : first + _CHUNK]
        new = np.where(np.isnan(old), expected.clip(0, self.given.ploidy), old)
        self.filled[markers, first : first + _CHUNK] = new


@dataclass(frozen=True)
class _Job:
    """An imputation of the `gappy` markers (p,). See `impute` for the `effects` and `weights`."""

    linkage: Linkage
    gappy: np.ndarray
    effects: np.ndarray
    weights: np.ndarray
    threads: int

    def run(
        self, geno: Genotypes, rates: np.ndarray, chosen: np.ndarray
    ) -> tuple[Genotypes, np.ndarray]:
        """The filled genotypes, and the weight (n,) that each individual regains."""
        calls = geno.packed if geno.dosages is None else geno.dosages.T
        assert calls is not None
        require_memory(3 * calls.nbytes, "Imputing missing calls", "Give --no-impute.")
        strides = 2 ** np.rint(-np.log2(rates.clip(1 / _WIDEST_STRIDE))).astype(int)
        # Copying out the individuals with gaps pays only if many have none.
        needy = chosen & (rates > 0) & ((rates < 1) | (np.mean(rates[chosen] < 1) > 0.5))
        gaps, regained, result = sampled_gaps(geno), np.zeros(len(geno)), None
        for stride in np.unique(strides[needy]).tolist():
            rows = np.flatnonzero(needy & (strides == stride))
            chips = [_Chip(geno, rows[members]) for members in _alike(gaps[rows], stride)]
            found = [w for w in self.linkage.windows(stride) if self.gappy[w.markers[w.core]].any()]
            gains = map_on_threads(partial(self._window, stride, chips), found, self.threads)
            if not (gains := [gain for gain in gains if gain is not None]):
                continue
            regained[np.concatenate([chip.rows for chip in chips])] = sum(gains)
            for chip in chips:
                result = _put(chip, calls, result, len(geno), self.threads)
        return geno if result is None else geno.with_calls(result), regained

    def _window(self, stride: int, chips: list[_Chip], window: Window) -> np.ndarray | None:
        core = window.markers[window.core]
        if all((chip.counts[core] == len(chip.rows)).all() for chip in chips):
            return None
        model = _validated(*self.linkage.moments(window), self.linkage.individuals, max(2, stride))
        if model is None:
            return None
        gains = [self._fill(chip, window, model, stride) for chip in chips]
        return np.concatenate(gains).astype(np.float32)

    def _fill(self, chip: _Chip, window: Window, model: _WindowModel, stride: int) -> np.ndarray:
        """Fills a chip's gaps in the window's core; returns the weight that each regains."""
        markers, size = window.markers, len(chip.rows)
        in_core = np.zeros(len(markers), bool)
        in_core[window.core] = True
        wanted = in_core & model.linked & (chip.counts[markers] < size)
        if not wanted.any():
            return np.zeros(size)
        typed = model.linked & (chip.counts[markers] > 0)
        panel, others = np.flatnonzero(typed), np.flatnonzero(wanted & ~typed)
        inner = np.flatnonzero(wanted[panel])
        covariance = model.covariance[np.ix_(panel, panel)]
        precision = np.linalg.inv(covariance)
        rounds, left = self._rounds(window, model, typed, precision, others, stride)

        # The score is the core's linked part. The ridge is no part of its variance.
        effects = np.where(in_core & model.linked, self.effects[markers], 0)
        effects = effects / (np.abs(effects).max() or 1)
        weights = np.where(in_core & model.linked, self.weights[markers], 0) * effects.any()
        link, noise = model.covariance @ effects, model.ridge * effects**2
        variance = link @ effects - noise.sum()
        unexplained = link @ effects - link[panel] @ precision @ link[panel] - noise[others].sum()
        gap_sizes = np.stack([noise[panel][inner], weights[panel][inner]]).astype(np.float32)

        gains = []
        for first in range(0, size, _CHUNK):
            values = chip.values(markers[panel], first)
            gap_noise, gap_weight = (
                gap_sizes @ np.isnan(values[inner]) if gap_sizes.any() else (0, 0)
            )
            lost = _core.fill_gaps(values, model.means[panel], covariance, precision, link[panel])
            expected = expected_counts(rounds, values, chip.given.ploidy)
            for at, counts in ((panel[inner], values[inner]), (others, expected)):
                chip.enter(counts, model.means[at], markers[at], first)
            before = weights[others].sum() + gap_weight
            share = (left * unexplained + lost - gap_noise) / max(variance, 1e-9)
            gains.append(before - np.clip(share, 0, 1) * weights.sum())
        return np.concatenate(gains)

    def _rounds(
        self,
        window: Window,
        model: _WindowModel,
        typed: np.ndarray,
        precision: np.ndarray,
        wanted: np.ndarray,
        stride: int,
    ) -> tuple[list[Regression], float]:
        """The regressions of the ``wanted`` markers on the ``typed`` ones; see `refine`."""
        untyped = np.flatnonzero(model.linked & ~typed)
        slopes = model.covariance[np.ix_(untyped, typed)] @ precision
        offsets = model.means[untyped] - slopes @ model.means[typed]
        rounds, left = [Regression(slopes.astype("f4"), offsets.astype("f4")[:, None])], 1.0
        sparse = stride >= _REFINED_STRIDE and 0 < typed.sum() < len(untyped) <= _WIDEST_REFINED
        if isinstance(self.linkage, Panel) and sparse and len(wanted):
            means, counts = self.linkage.centred(window.markers)
            counts += means[:, None].astype(np.float32)
            rounds, left = refine(rounds[0], counts[typed], counts[untyped], self.linkage.ploidy)
        return [*rounds[:-1], rounds[-1].of(np.searchsorted(untyped, wanted))], left


def _validated(
    means: np.ndarray, covariance: np.ndarray, individuals: int, stride: int
) -> _WindowModel | None:
    """Masks all but every ``stride``-th marker, to choose the ridge and the markers to impute.

    Errors are those of generalised cross-validation, which leaves out one individual at a time.
    None if the window as a whole shows no gain over the means.
    """
    variances = covariance.diagonal().copy()
    varying = np.flatnonzero(variances > 1e-6)
    if len(varying) < 2:
        return None
    shown, masked = varying[::stride], np.delete(varying, slice(None, None, stride))
    sizes, vectors = np.linalg.eigh(covariance[np.ix_(shown, shown)])
    sizes, ridges = sizes.clip(0)[:, None], _RIDGES * variances[varying].mean()
    squares = (covariance[np.ix_(masked, shown)] @ vectors) ** 2
    freedom = 1 - (1 + np.sum(sizes / (sizes + ridges), axis=0)) / individuals
    inflation = ((1 - 1 / individuals) / freedom.clip(1e-3)) ** 2
    residuals = variances[masked, None] - squares @ ((sizes + 2 * ridges) / (sizes + ridges) ** 2)
    best = int(np.argmin(residuals.sum(axis=0) * inflation))
    errors, ridge = variances.copy(), float(ridges[best])
    errors[masked] = residuals[:, best] * inflation[best]
    limit = 1 - _LEAST_GAIN - 2 / individuals
    if errors[masked].sum() > limit * variances[masked].sum():
        return None
    # Each shown marker is masked in turn. With K the precision, its slopes are -K_j / K_jj.
    own, squared = (vectors**2 @ (sizes[:, 0] + ridge) ** -power for power in (1, 2))
    errors[shown] = (1 / own - ridge * squared / own**2) * inflation[best]
    linked = errors < limit * variances
    return _WindowModel(means, covariance + ridge * np.eye(len(means)), ridge, linked)


def _alike(gaps: np.ndarray, stride: int) -> list[np.ndarray]:
    """Groups of individuals, by their sampled gaps (n, some): each chip's, and then the rest.

    A group shares the solution for the markers that none of it has.
    """
    pattern, markers = gaps.astype(np.float32), gaps.shape[1]
    trials, own = evenly_spaced(len(gaps), _CHIP_TRIALS), pattern.sum(axis=1)[:, None]
    differing = own + own[trials].T - 2 * pattern @ pattern[trials].T
    near = differing < 0.5 * np.minimum(own, markers - own)
    if stride < _REFINED_STRIDE or len(gaps) >= _FEWEST_ON_A_CHIP:  # a few are each refined
        near[:, near.sum(axis=0) < _FEWEST_ON_A_CHIP] = False
    labels = np.where(near.any(axis=1), near.argmax(axis=1), -1)
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _put(
    chip: _Chip, calls: np.ndarray, result: np.ndarray | None, n: int, threads: int
) -> np.ndarray:
    """Enters a chip's filled calls into the ``result``, which starts as a copy of ``calls``."""
    if len(chip.rows) == n:
        return chip.filled
    result = np.array(calls, order="C") if result is None else result
    if calls.dtype == np.uint8:
        filled = _core.Inputs.packed(chip.filled, len(chip.rows))
        _core.merge_packed(filled, chip.rows, np.arange(len(calls)), result, threads)
    else:
        result[:, chip.rows] = chip.filled
    return result
