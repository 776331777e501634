"""A fitted `SparseNet` or `ExtendedSparseNet`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import Floats, Indices, check_order, sample_names
from ..data.genotypes import column_names
from ..sparse.branch_inputs import BranchInputs
from ..sparse.networks import Network
from .model import Model


@dataclass(kw_only=True, eq=False, repr=False)
class NetworkModel(Model):
    """A sum of sparse networks. `SparseNet` describes the attributes."""

    network_: Network
    networks_: list[Network]
    l1_: Any
    l2_: float
    path_: dict[str, Floats]
    branch_inputs_: BranchInputs
    allele_effects_: Floats
    marker_importances_: Floats

    @property
    def coefs_(self) -> list[Floats]:
        return self.network_.coefs_

    @property
    def intercepts_(self) -> list[Floats]:
        return self.network_.intercepts_

    @property
    def history_(self) -> Floats:
        return self.network_.history

    @property
    def stop_reason_(self) -> str:
        return self.network_.stop_reason

    @property
    def n_iter_(self) -> int:
        return max(len(self.history_) - 1, 1)

    @property
    def training_error_(self) -> float:
        return self.network_.training_error

    @property
    def n_nonzero_(self) -> int:
        return self.network_.n_nonzero

    @property
    def selected_markers_(self) -> Indices:
        return self.network_.markers

    @property
    def aic_(self) -> float:
        return float(np.mean([network.aic for network in self.networks_]))

    @property
    def bic_(self) -> float:
        return float(np.mean([network.bic for network in self.networks_]))

    def cautions(self) -> dict[str, str]:
        found = {}
        if not len(self.selected_markers_):
            cause = (
                "no marker improved the validation error"
                if self.path_["l1"].size
                else f"no marker is worth the penalty l1={self.parameters['l1']}"
            )
            found["signal"] = f"the network is empty and predicts the mean for everyone: {cause}"
        if self.stop_reason_ == "iteration limit":
            limit = self.parameters["max_iter"]
            found["convergence"] = f"the fit has not converged in max_iter={limit} iterations"
        return found

    def allele_effects(self) -> Floats:
        return self.allele_effects_

    def holds_individuals(self) -> bool:
        return self.branch_inputs_.training is not None

    def _describe(self) -> list[str]:
        lines = [
            f"{self.kind}: {self.n_records_:,} records, {self.n_features_in_:,} markers",
            f"Penalties: l1 {np.max(self.l1_):.4g}, l2 {self.l2_:.4g}",
        ]
        if len(errors := self.path_["validation_error"]) and np.isfinite(errors[0]):
            lines[-1] += f", tuned along a path of {len(errors)}"
            lines.append(
                f"Validation mean squared error: {errors.min():.4g} "
                f"({errors[0]:.4g} for an empty network)"
            )
        lines.append(f"Training mean squared error: {self.training_error_:.4g}")
        if len(self.networks_) > 1:
            lines.append(f"The model is the average of {len(self.networks_)} networks.")
        lines += self._describe_branches()
        converged = "Not converged" if self.stop_reason_ == "iteration limit" else "Converged"
        return [*lines, f"AIC {self.aic_:.4f}, BIC {self.bic_:.4f}", f"{converged}."]

    def _describe_branches(self) -> list[str]:
        return [self.network_.branches[0].describe("Network", self.parameters["inputs"])]

    def _parts(self, X: Any, dominance: Any) -> list[Floats]:
        n_threads = self._threads if len(X) > 256 else 1
        views = self.branch_inputs_.views(X, dominance, n_threads)
        pairs = zip(self.network_.branches, views, strict=True)
        return [branch.predict(view, n_threads) for branch, view in pairs]

    def _genetic_values(self, X: Any, names: np.ndarray | None, dominance: Any = None) -> Floats:
        return sum(self._parts(X, dominance), np.full(len(X), self.network_.intercept))

    def _reliance(self) -> Floats:
        return self.marker_importances_


@dataclass(kw_only=True, eq=False, repr=False)
class ExtendedModel(NetworkModel):
    """An additive and a dominance network. `dominance_columns_` name the inputs that were given."""

    dominance_columns_: np.ndarray | None = None

    def predict(self, X: Any, covariates: Any = None, dominance: Any = None) -> Floats:
        """Total genetic values (n,) plus the fixed part. Give `dominance` if the fit had it."""
        values = self._genetic_values(self._prepare(X), None, self._matched(X, dominance))
        return self._with_fixed_part(values, X, covariates)

    def contributions(self, X: Any, dominance: Any = None) -> pd.DataFrame:
        """Each network's part of the genetic values, as a deviation from its training mean."""
        parts = self._parts(self._prepare(X), self._matched(X, dominance))
        columns = {"additive": parts[0], "dominance": sum(parts[1:], np.zeros_like(parts[0]))}
        return pd.DataFrame(columns, index=sample_names(X))

    @property
    def dominance_coefs_(self) -> list[Floats]:
        return [weights for branch in self.network_.branches[1:] for weights in branch.full_coefs()]

    @property
    def dominance_intercepts_(self) -> list[Floats]:
        return [biases for branch in self.network_.branches[1:] for biases in branch.intercepts]

    def _describe_branches(self) -> list[str]:
        pairs = zip(self.network_.branches, ["Additive network", "Dominance network"], strict=False)
        lines = [branch.describe(name, self.parameters["inputs"]) for branch, name in pairs]
        if len(lines) == 1:
            lines.append(f"Dropped the dominance network: {self.branch_inputs_.why_no_dominance}.")
        return lines

    def _matched(self, X: Any, dominance: Any) -> Any:
        """`dominance` with its columns in the training order."""
        if dominance is None or self.branch_inputs_.dominance != "given":
            return dominance
        check_order(sample_names(X), dominance=dominance)
        wanted, names = self.dominance_columns_, column_names(dominance)
        if wanted is not None and names is not None and not np.array_equal(names, wanted):
            if absent := set(wanted) - set(names):
                raise ValueError(f"dominance lacks {len(absent)} columns, such as {min(absent)!r}")
            dominance = dominance.set_axis(names, axis=1)[wanted]
        columns = self.network_.branches[1].n_inputs
        if np.shape(dominance)[1:] != (columns,):
            raise ValueError(f"dominance must have {columns} columns, got {np.shape(dominance)}")
        return dominance
