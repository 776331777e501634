"""A fitted polygenic background: what a model keeps, saves and predicts from."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.calls import Calls
from ..data.identity import Roster
from ..runtime import blas
from .algebra import SINGLE_FROM
from .given import MatrixPredictor
from .kernels import KERNELS
from .predictors import MarkerPredictor
from .reliability import Reliability
from .reml import SHORT_STOPS
from .terms import PERMANENT, RESIDUAL
from .variances import GivenVariances, Variances

ADDITIVE, NON_ADDITIVE = "additive", "non-additive"


@dataclass(frozen=True)
class Background:
    """The mixed model of a trait, solved.

    Attributes:
        form: "exact" or "large".
        variances: Of the terms that predict. With sparse parts, they are of what those leave.
        whole: Of the same terms, for the whole trait.
        additive: Of the model with the additive kernel alone.
        heritability, heritability_error: From that model, for a record of weight 1.
        mean_weight: Of the records.
        dropped: Kernels that do not vary among the individuals.
        reliability: Under the additive model; None without additive variance.
        own: What each training individual has besides the predictor's value: its permanent effect.
        ungenotyped: The id, prediction, breeding_value and reliability of recorded individuals
            without genotypes.
        scale: Of the variances: "liability", "observed" for a trait of two values, or empty.
    """

    form: str
    intercept: float
    variances: Variances
    whole: Variances
    additive: Variances | None
    heritability: float
    heritability_error: float
    dropped: list[str]
    predictor: MarkerPredictor | MatrixPredictor
    reliability: Reliability | None
    mean_weight: float = 1.0
    roster: Roster | None = None
    own: np.ndarray | None = None
    ungenotyped: pd.DataFrame | None = None
    scale: str = ""

    @property
    def markers(self) -> MarkerPredictor:
        """The predictor, where there are markers."""
        if not isinstance(self.predictor, MarkerPredictor):
            raise ValueError("a model of relationship matrices has no marker effects")
        return self.predictor

    def genetic_parts(self, X: Any, threads: int) -> dict[str, np.ndarray]:
        """Each kernel's part (rows,) of the genetic values."""
        if isinstance(self.predictor, MatrixPredictor):
            with self._blas_threads(threads):
                return self.predictor.components(X, threads)
        with self._blas_threads(threads):
            return self.predictor.components(self.predictor.reading.calls(X), threads)

    def genetic_values(self, X: Any, threads: int) -> np.ndarray:
        """The intercept and all kernels' parts, (rows,)."""
        return self.intercept + np.sum([*self.genetic_parts(X, threads).values()], axis=0)

    def own_values(self, X: Any, names: np.ndarray | None, threads: int) -> np.ndarray | float:
        """The permanent effects (rows,) of the candidates that have records; 0 for the others."""
        if self.own is None:
            return 0.0
        if isinstance(self.predictor, MatrixPredictor):
            levels = self.predictor.find(X)
        else:
            levels = self._find(self.predictor.reading.calls(X), names, threads)
        return np.append(self.own, 0)[levels]

    def reliabilities(
        self, X: Any, names: np.ndarray | None, threads: int, lost: np.ndarray | None = None
    ) -> np.ndarray:
        """The reliabilities (rows,) of the breeding values, under the additive model."""
        reliability = self.reliability
        if reliability is None:
            return np.zeros_like(self.genetic_values(X, threads))
        with self._blas_threads(threads):
            if isinstance(self.predictor, MatrixPredictor):
                return reliability.of_relationships(*self.predictor.relationships(X))
            calls = self.predictor.reading.calls(X)
            levels = None if reliability.known is None else self._find(calls, names, threads)
            return reliability.of_calls(calls, self.predictor.encodings[0], levels, threads, lost)

    def _find(self, calls: Calls, names: np.ndarray | None, threads: int) -> np.ndarray:
        assert self.roster is not None
        return self.roster.find(calls, names, threads)

    def _blas_threads(self, threads: int) -> AbstractContextManager:
        small = self.reliability is None or len(self.reliability.matrix) < SINGLE_FROM
        return blas.at_most(1 if small else threads)

    @property
    def curved(self) -> bool:
        """Whether a kernel is Gaussian, and so holds additive and non-additive variance both."""
        names = self.whole.names if isinstance(self.predictor, MarkerPredictor) else []
        return any(name in KERNELS and KERNELS[name].rate for name in names)

    @property
    def heritability_at_mean_weight(self) -> float:
        """The heritability of a typical record. One of weight 1 may be like none of the user's."""
        residual = 0.0 if self.additive is None else float(self.additive.shares[-1])
        return self.heritability / (1 - residual + residual / self.mean_weight)

    def shares(self) -> dict[str, float]:
        """The shares of the variance of a record of the mean weight, in a breeder's words."""
        whole = self.whole.shares_by_name(self.mean_weight)
        if self.curved and self.additive is not None:
            # The non-additive part is what the Gaussian kernels take from the environment.
            shares = self.additive.shares_by_name(self.mean_weight)
            gains = {n: shares[n] - whole[n] for n in (PERMANENT, RESIDUAL) if n in shares}
            positive = sum(max(gain, 0) for gain in gains.values())
            taken = max(sum(gains.values()), 0)
            for name, gain in gains.items():
                shares[name] -= taken * max(gain, 0) / (positive or 1)
            return {ADDITIVE: shares.pop(ADDITIVE, 0.0), NON_ADDITIVE: taken} | shares
        shares = {}
        for name, share in whole.items():
            if name in KERNELS and isinstance(self.predictor, MarkerPredictor):
                name = NON_ADDITIVE if KERNELS[name].rate or KERNELS[name].dominance else ADDITIVE
            shares[name] = shares.get(name, 0) + share
        return shares

    def given_variances(self) -> GivenVariances:
        """The variances, for a later fit to take over."""
        additive = self.additive.by_name() if self.additive else None
        return GivenVariances(self.whole.by_name(), additive, self.variances.by_name())

    def unconverged(self) -> str | None:
        """Why REML stopped short, if it did."""
        fits = (fit for fit in (self.additive, self.whole, self.variances) if fit is not None)
        return next(filter(None, (SHORT_STOPS.get(fit.stop_reason) for fit in fits)), None)

    @property
    def split_error(self) -> float:
        """The standard error of the residual's share at the mean weight, by the delta method."""
        share, weight = self.whole.shares[-1], self.mean_weight
        return float(self.whole.share_errors[-1] / weight / (1 - share + share / weight) ** 2)

    def describe(self) -> list[str]:
        """Lines for a model's summary."""
        given = self.whole.stop_reason == "given" and self.whole.values.any()
        how = "given variances" if given else "variances by REML"
        lines = [
            f"Mixed model: {self.form} form, {how}",
            f"Heritability: {self.heritability:.3f}",
        ]
        if not np.isnan(self.heritability_error):
            lines[-1] += f" (SE {self.heritability_error:.3f})"
        if self.scale:
            lines[-1] += f" on the {self.scale} scale"
        if self.mean_weight != 1 and self.additive is not None:
            at_mean = self.heritability_at_mean_weight
            lines[-1] += f" at weight 1; {at_mean:.3f} at the mean weight, {self.mean_weight:.3g}"
        if self.scale == "observed":
            lines[-1] += "; --categorical gives that of the liability"
        parts = ", ".join(f"{name} {text}" for name, text in _percentages(self.shares()).items())
        where = "" if self.mean_weight == 1 else " at the mean weight"
        lines.append(f"Shares of the variance{where}: {parts}")
        if self.curved and (spread := self.split_error) > 0:
            lines.append(f"The split between non-additive and residual has an SE of {spread:.2f}.")
        return lines + [f"Dropped the {name} kernel: it does not vary." for name in self.dropped]


def _percentages(shares: dict[str, float]) -> dict[str, str]:
    """Rounded to a tenth of a percent, so that they still add up to 100."""
    exact = 1000 * np.array([*shares.values()])
    tenths = np.floor(exact)
    tenths[np.argsort(tenths - exact)[: round(1000 - tenths.sum())]] += 1
    return {name: f"{value / 10:.1f}%" for name, value in zip(shares, tenths, strict=True)}
