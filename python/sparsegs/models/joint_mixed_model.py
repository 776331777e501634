"""A fitted joint `GBLUP` or `MixedSparseNet`."""

import warnings
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import Candidates, Floats, Indices
from ..data.markers import examples
from ..mixed.given import MatrixPredictor
from ..mixed.joint.background import JointBackground
from ..mixed.joint.variances import GivenJointVariances, JointVariances
from ..mixed.reml import SHORT_STOPS
from ..runtime import blas
from ..sparse.gains import Gain
from .joint_model import JointModel, TraitValues
from .joint_summary import describe_joint

_NO_HERITABILITY = 1e-3


@dataclass(kw_only=True, eq=False, repr=False)
class JointVarianceModel(JointModel):
    """A joint model with covariances. If a kernel is Gaussian, it reports the additive model's.

    Attributes:
        form_: "exact" or "large".
        counts: The records (T,) of each trait.
        heritable_: Whether the first term is the additive one.
        curved: Whether a kernel is Gaussian.
        line_means: See `line_mean_heritabilities`.
        gains: What the mixture and the network add.
        mean_weight: That of the records.
    """

    form_: str
    counts: Indices
    variances: GivenJointVariances
    heritable_: bool
    curved: bool
    line_means: Floats | None
    gains: list[Gain] = field(default_factory=list)
    mean_weight: float = 1.0

    @property
    def heritability_(self) -> pd.Series:
        """Each trait's narrow-sense heritability, for a record of weight 1."""
        shares = self.variances.additive.shares[0].diagonal()
        return pd.Series(np.where(self.heritable_, shares, 0.0), self.traits_)

    @property
    def heritability_error_(self) -> pd.Series:
        """The standard errors of `heritability_`."""
        errors = self.variances.additive.share_errors[0].diagonal()
        return pd.Series(np.where(self.heritable_, errors, np.nan), self.traits_)

    @property
    def heritability_at_mean_weight(self) -> pd.Series:
        """Each trait's heritability, whatever the unit of the weights."""
        residual = self.variances.additive.shares[-1].diagonal()
        return self.heritability_ / (1 - residual + residual / self.mean_weight)

    @property
    def line_mean_heritability_(self) -> float:
        """The broad-sense heritability of a line's mean across the environments that it was in."""
        if self.line_means is None:
            raise AttributeError(
                "only a model of environments has the heritability of a line's mean"
            )
        return float(self.line_means[-1])

    @property
    def variance_components_(self) -> pd.DataFrame:
        """The variances and covariances of the terms that predict, in the form of `components`."""
        return self.variances.whole.table()

    def components(self) -> pd.DataFrame:
        """The variances and covariances, as ``sparsegs fit --components`` writes them."""
        return self._reported_variances().table()

    def correlations(self, term: str | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A term's correlations and their standard errors; by default the additive genetic ones."""
        variances = self._reported_variances()
        if term is None:
            variances, term = self.variances.additive, self.variances.additive.names[0]
        return variances.correlations(term)

    def reliabilities(self, X: Any) -> pd.DataFrame:
        """The squared accuracies to expect of the breeding values, under the additive model."""
        found = self._values(self._ready(X), np.eye(len(self.means)))
        if found.reliabilities is None:
            raise ValueError("these relationships give no reliabilities")
        return self._frame(found, found.reliabilities)

    def cautions(self) -> dict[str, str]:
        found, heritabilities = {}, self.heritability_at_mean_weight
        if len(lacking := heritabilities.index[~(heritabilities > _NO_HERITABILITY)]):
            found["signal"] = (
                f"no additive variance shows in {', '.join(lacking)}: do not select on "
                f"{'its' if len(lacking) == 1 else 'their'} breeding values"
            )
        unknown = self.heritability_error_.isna() & (heritabilities > _NO_HERITABILITY)
        if self.variances.additive.stop_reason != "given" and unknown.any():
            found["precision"] = (
                f"the data cannot tell the heritability of {examples(unknown.index[unknown])}: "
                "trust neither it nor any correlation that lacks a standard error"
            )
        for fit in self.variances.whole, self.variances.additive:
            if reason := SHORT_STOPS.get(fit.stop_reason):
                found["convergence"] = (
                    f"REML has not converged, as {reason}: the variances are unsure"
                )
        return found

    def holds_individuals(self) -> bool:
        return True

    def _reported_variances(self) -> JointVariances:
        whole, additive = self.variances.whole, self.variances.additive
        return additive if self.curved or whole.names == additive.names else whole

    def _record_counts(self) -> Any:
        return self.counts

    def _describe(self) -> list[str]:
        return describe_joint(self, self.kind)

    def _gained(self, X: Any) -> Floats | float:
        return sum((gain.values(X, self._threads) for gain in self.gains), 0.0)

    def _blas_threads(self) -> AbstractContextManager:
        return blas.at_most(1 if self.n_records_ < 2000 else self._threads)


@dataclass(kw_only=True, eq=False, repr=False)
class JointMixedModel(JointVarianceModel):
    """A joint model of markers, or of relationship matrices."""

    background: JointBackground

    @property
    def takes_matrices(self) -> bool:
        return isinstance(self.background.predictor, MatrixPredictor)

    def _values(self, X: Candidates, targets: Floats | None) -> TraitValues:
        background, threads, reliabilities = self.background, self._threads, None
        with self._blas_threads():
            total = background.genetic_values(X.X, X.samples, threads) + self._gained(X.X)
            if self.takes_matrices:
                values = background.genetic_parts(X.X, threads)[0]
            else:
                values = self._marker_values(X.X)
            try:
                if targets is not None:
                    lost = X.lost_if_imputed
                    reliabilities = background.reliabilities(X.X, X.samples, targets, threads, lost)
            except ValueError as error:
                warnings.warn(f"no reliabilities: {error}", stacklevel=5)
        return TraitValues(self._ids(X, len(total)), self.means + total, values, reliabilities)

    def _others(self, targets: Floats | None) -> TraitValues:
        background = self.background
        return TraitValues(
            background.ungenotyped,
            self.means + background.own[background.genotyped :],
            background.ungenotyped_values,
            None if targets is None else background.ungenotyped_reliabilities(targets),
        )
