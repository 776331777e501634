"""Variance components in the user's units: those estimated, and those given."""

import numbers
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from .solution import Solution
from .terms import PERMANENT, RESIDUAL, Term

_LEAST_GIVEN_RESIDUAL = 1e-6  # of the total


@dataclass(frozen=True)
class Variances:
    """The variance of each term, the residual's last. All are for a record of weight 1."""

    names: list[str]
    values: np.ndarray  # what multiplies each term's matrix as it is
    errors: np.ndarray  # their standard errors; NaN where given, or where the data cannot tell
    shares: np.ndarray  # of the record's variance
    share_errors: np.ndarray
    stop_reason: str = "converged"

    @classmethod
    def of(cls, solution: Solution, sizes: Mapping[str, float]) -> Self:
        """`sizes` are the variances among the individuals of the kernels as they are."""
        estimate, names = solution.estimate, [term.name for term in solution.terms]
        to_weight_one = np.append(np.ones(len(names) - 1), solution.records.typical_weight)
        with np.errstate(over="ignore", invalid="ignore"):
            units = estimate.scale * np.square(solution.unit) * to_weight_one
            units /= [sizes.get(name, 1) for name in names]
            values, errors = (
                estimate.shares * units,
                np.sqrt(estimate.covariance.diagonal()) * units,
            )
        factors = to_weight_one / (estimate.shares @ to_weight_one)
        shares = estimate.shares * factors
        slopes = (np.eye(len(names)) - shares[:, None]) * factors
        share_errors = np.sqrt(np.abs((slopes @ estimate.covariance @ slopes.T).diagonal()))
        return cls(names, values, errors, shares, share_errors, estimate.stop_reason)

    def by_name(self) -> dict[str, float]:
        """Each term's value."""
        return dict(zip(self.names, self.values.tolist(), strict=True))

    def shares_by_name(self, weight: float = 1.0) -> dict[str, float]:
        """Each term's share, for a record of this `weight`."""
        shares = np.append(self.shares[:-1], self.shares[-1] / weight)
        return dict(zip(self.names, (shares / shares.sum()).tolist(), strict=True))

    def table(self) -> pd.DataFrame:
        """A row for each term."""
        columns = {
            "variance": self.values,
            "standard_error": self.errors,
            "share": self.shares,
            "share_standard_error": self.share_errors,
        }
        return pd.DataFrame(columns, index=pd.Index(self.names, name="component"))


@dataclass(frozen=True)
class GivenVariances:
    """Variances by name, for each of the fits that make up a model.

    Attributes:
        whole: Of the model with all its kernels.
        additive: Of the model with the additive kernel alone, if they are known.
        remaining: Of what sparse parts leave, if they are known.
    """

    whole: dict[str, float]
    additive: dict[str, float] | None = None
    remaining: dict[str, float] | None = None

    @classmethod
    def of(cls, variances: object) -> Self:
        """From a mapping, or from text such as ``additive=0.3,residual=0.7``."""
        if isinstance(variances, cls):
            return variances
        if isinstance(variances, str):
            variances = dict(map(_pair, variances.split(",")))
        if not isinstance(variances, Mapping | pd.Series):
            raise ValueError(f"variances must map terms to numbers, got {variances!r}")
        for name, value in variances.items():
            if not (isinstance(value, numbers.Real) and 0 <= float(value) < np.inf):
                raise ValueError(f"the variance {name!r} must be a number from 0, got {value!r}")
        return cls({str(name): float(value) for name, value in variances.items()})


def _pair(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise ValueError(
            f"expected variances like additive=0.3,residual=0.7, got {text!r}"
        ) from None


def check_names(given: Mapping[str, float], kernels: Sequence[str], others: Sequence[str]) -> None:
    """Raises unless the variances are those of the `kernels`, the `others` and the residual."""
    wanted = [*kernels, *others, RESIDUAL]
    if unknown := [name for name in given if name not in (*wanted, PERMANENT)]:
        raise ValueError(
            f"a variance is given for {unknown[0]!r}, but the model's terms are {', '.join(wanted)}"
        )
    if absent := [name for name in wanted if name not in (*given, PERMANENT)]:
        raise ValueError(f"no variance is given for {absent[0]!r}; give all of {', '.join(wanted)}")
    if not given[RESIDUAL] > _LEAST_GIVEN_RESIDUAL * sum(given.values()):
        raise ValueError(f"the residual variance must be above 0, got {given[RESIDUAL]:g}")
    if PERMANENT in wanted and PERMANENT not in given:
        message = "records repeat, but no permanent variance is given: it is taken as 0"
        warnings.warn(message, stacklevel=2)


def in_order(
    given: Mapping[str, float], terms: Sequence[Term], sizes: Mapping[str, float], weight: float
) -> np.ndarray:
    """The variances of the `terms`, with the residual's at the typical `weight`.

    A kernel that is not among the terms adds to what an individual's records share.
    """
    names = [term.name for term in terms]
    values = np.array([given.get(name, 0) * sizes.get(name, 1) for name in names])
    values[-1] /= weight
    others = sum(given.get(name, 0) * size for name, size in sizes.items() if name not in names)
    values[names.index(PERMANENT) if PERMANENT in names else -1] += others
    return values
