"""A joint model's covariances in the user's units, with their standard errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..terms import PERMANENT, RESIDUAL
from .parameters import LEAST_RESIDUAL
from .reml import OPEN
from .replication import unreplicated
from .solution import JointSolution
from .terms import JointTerm

_NO_VARIANCE = 1e-6  # of a trait's; with less, a term has no correlations


@dataclass(frozen=True)
class JointVariances:
    """Each term's covariance across the traits, the residual's last. Arrays are (terms, T, T).

    Attributes:
        correlated: For each term, whether it has covariances between traits.
        values: What multiplies each term's matrix as it is, for a record of weight 1.
        shares: The shares of a record's variance on the diagonal, and the correlations off it.
        errors, share_errors: Their standard errors; NaN where given, or where the data cannot tell.
        factors: The number of factors of the covariances; None for unstructured ones.
    """

    names: list[str]
    traits: list[str]
    correlated: list[bool]
    values: np.ndarray
    errors: np.ndarray
    shares: np.ndarray
    share_errors: np.ndarray
    factors: int | None
    stop_reason: str

    @classmethod
    def of(cls, solution: JointSolution, units: np.ndarray, sizes: Mapping[str, float]) -> Self:
        """The covariances of a `solution` in the traits' `units` (T,). `sizes` are the kernels'."""
        records, names = solution.records, [term.name for term in solution.terms]
        to_weight_one = np.append(np.ones(len(names) - 1), records.typical_weight)[:, None, None]
        matrices = np.array(solution.covariances) * to_weight_one
        variances = np.einsum("kaa->ka", matrices)
        totals, eye = variances.sum(axis=0), np.eye(len(units), dtype=bool)
        roots = np.sqrt(
            np.where((variances > _NO_VARIANCE * totals) & (units > 0), variances, np.nan)
        )
        products = roots[:, :, None] * roots[:, None]
        shares = np.where(eye, matrices / totals, np.clip(matrices / products, -1, 1))

        errors, share_errors = np.full((2, *matrices.shape), np.nan)
        if (estimate := solution.estimate) is not None and solution.parameters is not None:
            steps, open_ = _error_steps(estimate.information)
            changes = solution.parameters.changes(estimate.near, steps)
            moved = [w * change for w, change in zip(to_weight_one, changes, strict=True)]
            total = sum(change[eye] for change in moved)
            for k, change in enumerate(moved):
                errors[k], own = _errors(change, open_), change[eye]
                relative = own / (2 * roots[k, :, None] ** 2)
                change = change / products[k, :, :, None]
                change -= shares[k, :, :, None] * (relative[:, None] + relative)
                change[eye] = (own - shares[k][eye][:, None] * total) / totals[:, None]
                share_errors[k] = _errors(change, open_)
            share_errors[share_errors > 1] = np.nan
            if PERMANENT in names:
                split, own = unreplicated(records), names.index(PERMANENT)
                for matrix in (errors[own], errors[-1], share_errors[-1]):
                    matrix[split, split] = np.nan
                share_errors[own][split] = share_errors[own][:, split] = np.nan

        with np.errstate(over="ignore", invalid="ignore"):
            scales = (
                np.outer(units, units) / np.array([sizes.get(n, 1) for n in names])[:, None, None]
            )
            values, errors = matrices * scales, errors * scales
        return cls(
            names,
            list(records.names),
            [term.correlated for term in solution.terms],
            values,
            errors,
            shares,
            share_errors,
            solution.parameters.factors if solution.parameters else None,
            estimate.stop_reason if estimate else "given",
        )

    def table(self) -> pd.DataFrame:
        """A row for each term and trait, and for each pair of traits where it has a covariance."""
        pairs, traits = np.triu(np.ones(self.values.shape[1:], bool)), np.array(self.traits, object)
        wanted = [pairs if full else np.eye(len(pairs), dtype=bool) for full in self.correlated]
        terms, first, second = places = np.nonzero(wanted)
        return pd.DataFrame(
            {
                "term": np.array(self.names, object)[terms],
                "trait": traits[first],
                "other_trait": traits[second],
                "value": self.values[places],
                "error": self.errors[places],
                "share": self.shares[places],
                "share_error": self.share_errors[places],
            }
        )

    def correlations(self, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A term's correlations (T, T), and their standard errors."""
        known = [name for name, full in zip(self.names, self.correlated, strict=True) if full]
        if name not in known:
            raise ValueError(f"the terms with correlations are {', '.join(known)}; got {name!r}")
        k, eye = self.names.index(name), np.eye(len(self.traits), dtype=bool)
        values, errors = np.where(eye, 1, self.shares[k]), np.where(eye, 0, self.share_errors[k])
        labels = self.traits, self.traits
        return pd.DataFrame(values, *labels), pd.DataFrame(errors, *labels)

    def in_order(
        self,
        traits: Sequence[str],
        terms: Sequence[JointTerm],
        units: np.ndarray,
        sizes: Mapping[str, float],
        weight: float,
    ) -> list[np.ndarray]:
        """The covariances of these `terms` in standard `units`; the residual's at this `weight`."""
        names = [term.name for term in terms]
        if set(names) != set(self.names):
            raise ValueError(
                f"variances are given for {', '.join(self.names)}, but the model's terms are "
                + ", ".join(names)
            )
        if self.correlated[-1] != terms[-1].correlated:
            raise ValueError("the variances of traits and of environments cannot be exchanged")
        given = self.standard(traits, units, sizes, weight)
        return [given[name] for name in names]

    def standard(
        self, traits: Sequence[str], units: np.ndarray, sizes: Mapping[str, float], weight: float
    ) -> dict[str, np.ndarray]:
        """Each term's covariance among these `traits`, by name, and scaled as for `in_order`."""
        if absent := [name for name in traits if name not in self.traits]:
            raise ValueError(
                f"no variances are given for {absent[0]!r}, only for {', '.join(self.traits)}"
            )
        places = [self.traits.index(name) for name in traits]
        scales = np.divide(1, units, out=np.zeros(len(units)), where=units > 0)
        given = {
            name: matrix[np.ix_(places, places)] * np.outer(scales, scales) * sizes.get(name, 1)
            for name, matrix in zip(self.names, self.values, strict=True)
        }
        residual = given[RESIDUAL] / weight
        least = np.where(residual.diagonal() > 0, LEAST_RESIDUAL / 100, 1)
        given[RESIDUAL] = residual + np.diag(least)
        return given


@dataclass(frozen=True)
class GivenJointVariances:
    """The covariances of a model with all its kernels, and with the additive kernel alone."""

    whole: JointVariances
    additive: JointVariances


def _error_steps(information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A root (parameters, r) of the inverse, and marks (r,) on the directions left open."""
    sizes = np.sqrt(np.maximum(information.diagonal(), 1e-30))
    values, vectors = np.linalg.eigh(information / np.outer(sizes, sizes))
    return vectors / np.sqrt(np.maximum(values, OPEN)) / sizes[:, None], values < OPEN


def _errors(changes: np.ndarray, open_: np.ndarray) -> np.ndarray:
    """The standard errors of what has these `changes` (..., r); NaN where it is left open."""
    known, unknown = (np.sum(changes[..., some] ** 2, axis=-1) for some in (~open_, open_))
    return np.where(unknown > 1000 * known, np.nan, np.sqrt(known))
