"""The polygenic background of a trait: variances by REML, and solutions for any response."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from .codes import Machine
from .exact import ExactForm
from .given import GivenKernels
from .kernels import MarkerKernels, resolve
from .large import LargeForm
from .layout import Layout
from .reml import Estimate
from .reuse import marker_kernels
from .solution import Solution, Variances
from .working import LowRankLoss

EXACT_LIMIT = 5000
"""The most records for which ``form="auto"`` takes the exact form."""

_HERITABILITY_GAIN = 0.05  # reliabilities come from the last factorisation, so it must be near
_FORMS = ("auto", "exact", "large")
_Method = TypeVar("_Method", bound=Callable[..., Any])


def _within_thread_limit(method: _Method) -> _Method:
    @functools.wraps(method)
    def limited(self: "Background", *args: Any, **kwargs: Any) -> Any:
        with self.machine.limited(len(self._y)):
            return method(self, *args, **kwargs)

    return cast(_Method, limited)


def _start(form: ExactForm | LargeForm, genetic: float) -> np.ndarray:
    """Shares that divide `genetic` equally among the kernels."""
    shares = np.full(len(form.names), min(genetic, 0.95) / max(len(form.names), 1))
    return np.append(shares, 1 - shares.sum())


class Background:
    """Fits ``y = mu + design b + sum_k u_k + e`` with ``u_k ~ N(0, s_k K_k)``.

    Args:
        X: Genotypes or an array (n, p); relationship matrices if `kernels` is "precomputed".
        y, weights: (n,).
        design: (n, k), centred and linearly independent, without an intercept.
        kernels: Names from `KERNELS`.
        individuals: Codes (n,); where some repeat, a permanent effect joins the kernels.
        kept: The records' positions (n,) among the columns of matrices without labels.
        gain: REML ends with the first step that promises less log-likelihood than this.
        seed: Of the large form's samples.

    Attributes:
        form: "exact" or "large".
        scale: The standard deviation of a record of average weight, fixed effects aside.
    """

    def __init__(
        self,
        X: Any,
        y: np.ndarray,
        weights: np.ndarray | None = None,
        design: np.ndarray | None = None,
        kernels: str | Sequence[str] = "additive",
        *,
        individuals: np.ndarray | None = None,
        kept: np.ndarray | None = None,
        form: str = "auto",
        machine: Machine | None = None,
        gain: float = 0.02,
        seed: int = 0,
    ) -> None:
        if form not in _FORMS:
            raise ValueError(f"form must be one of {', '.join(_FORMS)}; got {form!r}")
        self.machine = machine or Machine()
        self._y, self._gain = y, gain
        with self.machine.limited(len(y)):
            self._layout = Layout.of(len(y), design, weights, individuals)
            self._source: MarkerKernels | GivenKernels
            if isinstance(kernels, str) and kernels == "precomputed":
                self._source = GivenKernels(X, np.arange(len(y)) if kept is None else kept)
                wanted = self._source.names
            else:
                chosen = resolve(kernels)
                self._source = marker_kernels(X, chosen, self.machine)
                wanted = [kernel.name for kernel in chosen]
            self._dropped = [name for name in wanted if name not in self._source.sizes]
            alone = [name for name in self._source.sizes if name == self._source.additive]
            self._form = self._additive = self._make_form(alone, form, seed)
            self.form = self._form.name
            self._estimate, self._unit = self._reml(self._form, y, _start(self._form, 0.4))
            self._additive_estimate = self._estimate
            heritable = self._heritability()[0] > 0
            self._reliability = self._form.reliability(self._estimate.shares) if heritable else None
            if wanted != alone:
                self._form = self._form.with_kernels([n for n in wanted if n not in self._dropped])
                # Further kernels take some of what the additive one left to the residual.
                genetic = 1 - 0.75 * self._estimate.shares[-1]
                self._estimate = self._reml(self._form, y, _start(self._form, genetic))[0]

    def _make_form(self, names: list[str], form: str, seed: int) -> ExactForm | LargeForm:
        if isinstance(self._source, GivenKernels):
            if form == "large":
                raise ValueError("the large form needs genotypes, not relationship matrices")
        elif form == "large" or (form == "auto" and len(self._y) > EXACT_LIMIT):
            return LargeForm(self._source, names, self._layout, self.machine.xp, seed)
        return ExactForm(self._source, names, self._layout, self.machine.xp)

    @property
    def scale(self) -> float:
        return self._unit * float(np.sqrt(self._estimate.scale))

    @_within_thread_limit
    def loss(self) -> tuple[np.ndarray, np.ndarray | LowRankLoss]:
        """A response (n,), and the loss ``r'Pr`` of its residuals r in units of `scale`.

        In the exact form these are y and P, (n, n) in float32, which must not be written to.
        """
        if isinstance(self._form, ExactForm):
            return self._y, self._form.loss(self._estimate.shares)
        standard, unit = self._standardize(self._y)
        loss = self._form.loss(standard, self._estimate.shares)
        return self._y.mean() + unit * loss.response, loss

    @_within_thread_limit
    def reestimate(self, y: np.ndarray) -> None:
        """Moves the variances to those of another response (n,). The heritability stays."""
        self._estimate, self._unit = self._reml(self._form, y, self._estimate.shares)

    @_within_thread_limit
    def solve(self, y: np.ndarray | None = None) -> Solution:
        """The solution at the current variances for `y` (n,), by default the first response."""
        y = self._y if y is None else y
        shares = self._estimate.shares
        standard, unit = self._standardize(y)
        dual = unit * self._form.dual(standard, shares) if unit else standard
        predictor, fitted = self._form.predictor(dual, shares)
        if isinstance(self._source, MarkerKernels):
            named = dict(zip(self._form.names, shares.tolist(), strict=False))
            predictor = self._source.with_breeding_effects(
                predictor, dual, named, fitted, self._regress
            )
        coefficients = self._layout.coefficients(y - sum(fitted.values()))
        heritability, error = self._heritability()
        return Solution(
            form=self.form,
            intercept=float(coefficients[0]),
            fixed_coef=coefficients[1:],
            variances=self._variances(self._form.names, self._estimate),
            heritability=heritability,
            heritability_error=error,
            dropped=self._dropped,
            predictor=predictor,
            reliability=self._reliability,
        )

    def _regress(self, values: np.ndarray) -> np.ndarray:
        assert isinstance(self._source, MarkerKernels)
        standard, unit = self._standardize(values)
        if not (unit and self._heritability()[0]):
            return np.zeros(self._source.calls.markers)
        shares = self._additive_estimate.shares
        dual = self._additive.dual(standard, shares)
        return unit * shares[0] * self._source.effects("additive", dual)

    def _standardize(self, y: np.ndarray) -> tuple[np.ndarray, float]:
        """`y` less its fixed effects, with mean square 1, and its unit: 0 if nothing is left."""
        largest = float(np.abs(y).max())
        residuals = self._layout.residuals(y / (largest or 1))
        spread = float(np.sqrt(np.mean(residuals**2)))
        if spread < 1e-13:
            return np.zeros_like(residuals), 0.0
        return residuals / spread, largest * spread

    def _reml(
        self, form: ExactForm | LargeForm, y: np.ndarray, start: np.ndarray
    ) -> tuple[Estimate, float]:
        standard, unit = self._standardize(y)
        k = len(form.names)
        gain = min(self._gain, _HERITABILITY_GAIN) if form is self._additive else self._gain
        if not unit:
            return Estimate(np.eye(k + 1)[k], 1.0, np.full((k + 1, k + 1), np.nan)), 0.0
        return form.estimate(standard, start, gain), unit

    def _variances(self, names: list[str], estimate: Estimate) -> Variances:
        sizes = [*(self._source.sizes.get(name, 1) for name in names), 1 / self._layout.mean_weight]
        with np.errstate(over="ignore", invalid="ignore"):
            return Variances.of([*names, "residual"], estimate, np.square(self._unit) / sizes)

    def _heritability(self) -> tuple[float, float]:
        if self._source.additive not in self._additive.names:
            return 0.0, np.nan
        variances = self._variances(self._additive.names, self._additive_estimate)
        return float(variances.shares[0]), float(variances.share_errors[0])
