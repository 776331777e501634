"""A fitted `GBLUP` or `MixedSparseNet`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import Floats, Indices, sample_names
from ..data.genotypes import core_inputs
from ..data.training import Observations
from ..mixed.background import Background
from ..mixed.given import MatrixPredictor
from ..mixed.variances import Variances
from ..sparse.blend import SparseParts
from ..sparse.networks import Network
from ..sparse.windows import CLEAR, Windows
from .classes import PREFIX, Classes
from .model import Model

_LARGE_SAMPLING_ERROR = 0.05  # of the genetic variance
_NAMED_WINDOWS = 5


@dataclass(kw_only=True, eq=False, repr=False)
class MixedModel(Model):
    """A model with a polygenic background. With `classes`, its values are liabilities."""

    background: Background
    classes: Classes | None = None

    @property
    def heritability_(self) -> float:
        """The narrow-sense heritability of a record of weight 1, by the additive kernel alone."""
        return self.background.heritability

    @property
    def heritability_error_(self) -> float:
        """The standard error of `heritability_`."""
        return self.background.heritability_error

    @property
    def variance_components_(self) -> pd.DataFrame:
        """The variance and the share of each term that predicts, with standard errors."""
        return self.background.variances.table()

    @property
    def form_(self) -> str:
        """The form that was fitted: "exact" or "large"."""
        return self.background.form

    @property
    def takes_matrices(self) -> bool:
        return isinstance(self.background.predictor, MatrixPredictor)

    def reliabilities(self, X: Any) -> Floats:
        """The squared accuracy (n,) to expect of the breeding values, ``1 - PEV / (G_ii s_g)``.

        For `GBLUP` they are those of the additive kernel alone.
        """
        done = self.candidates(X)
        lost = done.lost_if_imputed
        return self.background.reliabilities(done.X, done.samples, self._threads, lost)

    def probabilities(self, X: Any, covariates: Any = None) -> pd.DataFrame:
        """The chance of each class in a new record; without covariates, over the training ones."""
        if self.classes is None:
            raise ValueError("probabilities need a threshold model: fit with categorical=True")
        table = self.values(X, covariates).set_index("id")
        return table[[PREFIX + name for name in self.classes.names]].set_axis(
            self.classes.names, axis=1
        )

    def record_values(self, X: Any, observations: Observations) -> pd.DataFrame:
        table, recorded = super().record_values(X, observations), self._ungenotyped()
        if recorded is not None and observations.names is not None:
            places = pd.Index(recorded["id"]).get_indexer(pd.Index(observations.names))
            known = (observations.rows < 0) & (places >= 0)
            table.loc[known] = recorded[table.columns].to_numpy()[places[known]]
        return table

    def others(self, table: pd.DataFrame) -> pd.DataFrame | None:
        return self._ungenotyped()

    def _ungenotyped(self) -> pd.DataFrame | None:
        if (table := self.background.ungenotyped) is None:
            return None
        return table.assign(breeding_value=table["breeding_value"] - self.base_)

    def total_values(self, X: Any) -> Floats:
        """The genetic values (n,) of prepared genotypes, the intercept included."""
        return self._genetic_values(X, sample_names(X))

    def components(self) -> pd.DataFrame:
        """The trait's variances, as ``sparsegs fit --components`` writes them."""
        variances, trait = self._reported_variances(), self.trait_ or "y"
        columns = {"value": variances.values, "error": variances.errors, "share": variances.shares}
        return pd.DataFrame(
            {"term": variances.names, "trait": trait, "other_trait": trait} | columns
        )

    def cautions(self) -> dict[str, str]:
        found = {}
        if not self._has_genetics():
            found["signal"] = (
                "the trait shows no genetic variance, so every breeding value is 0 and the "
                "candidates cannot be ranked"
            )
        elif not self.heritability_:
            found["signal"] = (
                "the trait shows no additive variance, so every reliability is 0: do not select "
                "on these breeding values"
            )
        if reason := self.background.unconverged():
            found["convergence"] = f"REML has not converged, as {reason}: the variances are unsure"
        return found

    def _has_genetics(self) -> bool:
        predictor = self.background.predictor
        if isinstance(predictor, MatrixPredictor):
            return any(dual.any() for dual in predictor.duals.values())
        return bool(self.allele_effects().any())

    def allele_effects(self) -> Floats:
        return self.background.markers.marker_effects

    def holds_individuals(self) -> bool:
        return True

    def _reported_variances(self) -> Variances:
        return self.background.whole

    def _describe(self) -> list[str]:
        lacking = f" ({self.n_ungenotyped_:,} without genotypes)" if self.n_ungenotyped_ else ""
        markers = "" if self.takes_matrices else f", {self.n_features_in_:,} markers"
        heading = f"{self.kind}: {self.n_records_:,} records{lacking}{markers}"
        classes = [] if self.classes is None else self.classes.describe()
        return [heading, *classes, *self.background.describe()]

    def _genetic_values(self, X: Any, names: np.ndarray | None) -> Floats:
        background, threads = self.background, self._threads
        return background.genetic_values(X, threads) + background.own_values(X, names, threads)

    def _breeding_values(self, X: Any) -> Floats:
        if not self.takes_matrices:
            return super()._breeding_values(X)
        return next(iter(self.background.genetic_parts(X, self._threads).values()))

    def _reliance(self) -> Floats:
        return self.background.markers.reliance()


@dataclass(kw_only=True, eq=False, repr=False)
class BlendedModel(MixedModel):
    """A background with sparse parts, if it has markers. `MixedSparseNet` describes it."""

    sparse: SparseParts | None
    explained_: dict[str, float]

    @property
    def _parts(self) -> SparseParts:
        if self.sparse is None:
            raise AttributeError("a model of relationship matrices has no sparse parts")
        return self.sparse

    @property
    def network_(self) -> Network:
        return self._parts.network

    @property
    def networks_(self) -> list[Network]:
        return self._parts.networks

    @property
    def l1_(self) -> float:
        return self._parts.l1

    @property
    def path_(self) -> dict[str, Floats]:
        return self._parts.path

    @property
    def marker_importances_(self) -> Floats:
        return self._parts.importances

    @property
    def coefs_(self) -> list[Floats]:
        return self.network_.coefs_

    @property
    def intercepts_(self) -> list[Floats]:
        return self.network_.branches[0].intercepts

    @property
    def history_(self) -> Floats:
        return self.network_.history

    @property
    def linear_coef_(self) -> Floats:
        return self._parts.linear

    @property
    def selected_markers_(self) -> Indices:
        return self.network_.markers

    @property
    def blend_(self) -> dict[str, float] | None:
        return self._parts.weights

    def marker_effects(self) -> pd.DataFrame:
        """A row a marker, with its effect, its probability of a sizeable one, and its window."""
        table, parts = super().marker_effects(), self._parts
        if parts.probabilities is not None:
            table["probability"] = parts.probabilities
        if parts.windows is not None:
            numbers = pd.Series(parts.windows.members + 1, dtype="Int64")
            table["window"] = numbers.where(numbers > 0)
        return table

    def windows(self) -> pd.DataFrame:
        """Groups of linked markers, by falling share of the genetic variance."""
        self.require_markers()
        if self._parts.probabilities is None:
            raise ValueError("this model has no marker mixture, and so no windows: fit it again")
        return (self._parts.windows or Windows.none(self.n_features_in_)).table(self.marker_map_)

    def cautions(self) -> dict[str, str]:
        found = super().cautions()
        if self.sparse is not None and self.sparse.sampling_error > _LARGE_SAMPLING_ERROR:
            found.setdefault(
                "convergence",
                "the marker mixture has not converged: its sampling error is "
                f"{self.sparse.sampling_error:.0%} of the genetic variance",
            )
        return found

    def contributions(self, X: Any) -> pd.DataFrame:
        """Each part's share of the predictions; the background's includes the intercept."""
        prepared, names, threads = self._prepare(X), sample_names(X), self._threads
        parts = {"background": self.background.genetic_values(prepared, threads)}
        parts |= zip(["network", "linear"], self._sparse_values(prepared), strict=False)
        if self.background.own is not None:
            parts["permanent"] = np.asarray(self.background.own_values(prepared, names, threads))
        return pd.DataFrame(parts, names)

    def allele_effects(self) -> Floats:
        return super().allele_effects() + self._parts.effects

    def _reported_variances(self) -> Variances:
        """The additive model's variances if a kernel is Gaussian, as those trade theirs freely."""
        background = self.background
        return (background.curved and background.additive) or background.whole

    def _describe(self) -> list[str]:
        lines = super()._describe()
        if self.sparse is None:
            return [*lines, "No sparse parts: relationship matrices have no markers."]
        if self.blend_ is not None:
            lines.append("Blend: " + ", ".join(f"{k} {v:z.2f}" for k, v in self.blend_.items()))
        lines.append(self.network_.branches[0].describe("Network"))
        if (windows := self.sparse.windows) is not None:
            clear = np.flatnonzero(windows.probabilities > CLEAR)
            names = self.marker_map_.labels()[windows.leads[clear[:_NAMED_WINDOWS]]]
            pairs = zip(names, windows.shares[clear], strict=False)
            peaks = ", ".join(f"{name} ({share:.0%})" for name, share in pairs) or "none"
            if len(clear) > _NAMED_WINDOWS:
                peaks += f" and {len(clear) - _NAMED_WINDOWS} more"
            lines.append(f"Clear peaks, with their part of the genetic variance: {peaks}")
        return lines

    def _sparse_values(self, X: Any) -> list[Floats]:
        if self.sparse is None:
            return []
        return self.sparse.values(core_inputs(X, self._threads), self._threads)

    def _genetic_values(self, X: Any, names: np.ndarray | None) -> Floats:
        return sum(self._sparse_values(X), super()._genetic_values(X, names))

    def _reliance(self) -> Floats:
        """Each marker's share of the variance that the model explains."""
        diffuse, sparse = super()._reliance(), self.marker_importances_
        explained = self.explained_
        return (
            explained["background"] * diffuse / (diffuse.sum() or 1)
            + max(explained["network"] + explained["linear"], 0) * sparse
        )
