"""What is settled about one trait before any fit: its records, their labels and their folds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data.arrays import Indices, as_matrix, take_rows
from ..data.identity import RecordIdentity
from ..data.training import Observations, gather
from ..runtime.resources import threads
from .contestants import Contestants, parents_of
from .schemes import Scheme, as_labels, make_scheme
from .scores import crossed

ENVIRONMENT = "the environment"


@dataclass(frozen=True)
class Study:
    """The n records of one trait, or of one joint model.

    Attributes:
        outliers: Marks (n,) the records that a fit would leave out. They are not scored.
        families: Codes (n,) of the given families, or of the pedigree's full sibs; -1 for none.
        family_means: Whether those were given, so that their means predict too.
        by: Labels (n,) whose records are also scored apart.
    """

    trait: str
    observations: Observations
    scheme: Scheme
    outliers: np.ndarray
    families: Indices | None = None
    family_means: bool = False
    by: np.ndarray | None = None

    @classmethod
    def of(
        cls, trait: str, X: Any, observations: Observations, models: Contestants, **design: Any
    ) -> Self:
        """The study of a trait. `design` has `family`, `by` and the arguments of `make_scheme`."""
        if observations.weights is not None:
            kept = np.flatnonzero(observations.weights)
            if not len(kept):
                raise ValueError("weights must not be zero for every record")
            observations = observations.take(kept)
            design |= {k: take_rows(v, kept) for k, v in design.items() if np.ndim(v)}
        family, by = (
            None
            if (labels := design.pop(name, None)) is None
            else as_labels(labels, name, len(observations))
            for name in ("family", "by")
        )
        if by is None and design.get("sparse_testing") is not None:
            by = as_labels(design["sparse_testing"], "sparse_testing", len(observations))
        trial = observations.has_environments
        if trial and any(design.get(name) is not None for name in ("groups", "time")):
            design["test"] = design.get("test") or "all"
        identity = _identity(X, observations, models)
        testable = observations.rows >= 0 if models.need_genotypes else None
        scheme = make_scheme(pd.factorize(identity.groups)[0], testable=testable, **design)
        families = None if family is None else pd.factorize(family)[0]
        if family is None and models.pedigree is not None:
            parents = np.sort(parents_of(models.pedigree, observations), axis=0)
            families = np.where(parents[0] < 0, -1, crossed(*parents))
        outliers = _outliers(observations, identity, models)
        labels = None if by is None else _titles(by, observations.traits)
        return cls(trait, observations, scheme, outliers, families, family is not None, labels)

    @cached_property
    def strata(self) -> Indices:
        """Codes (n,) of the traits or environments of a joint model; else zeros."""
        traits = self.observations.traits
        return (
            np.zeros(len(self.observations), np.intp) if traits is None else pd.factorize(traits)[0]
        )

    @cached_property
    def factors(self) -> dict[str, Indices]:
        """Codes (n,) of each fixed factor's levels. Every stratum has levels of its own."""
        found = {ENVIRONMENT: self.strata} if self.has_environments else {}
        if (covariates := self.observations.covariates) is None:
            return found
        for name, column in covariates.items():
            if not pd.api.types.is_numeric_dtype(column):
                found[str(name)] = crossed(self.strata, pd.factorize(column)[0])
        return found

    @property
    def has_environments(self) -> bool:
        """Whether the strata are the environments of one trait."""
        return self.observations.has_environments


def _titles(by: pd.Series, traits: np.ndarray | None) -> np.ndarray | None:
    """Each label after its column's name; None for the environments, which are scored anyway."""
    labels = by.astype(str)
    if traits is not None and (labels == traits).all():
        return None
    return (labels if by.name is None else f"{by.name} " + labels).to_numpy()


def _identity(X: Any, observations: Observations, models: Contestants) -> RecordIdentity:
    """The records' identity. Each of its groups, of one name or genotype, stays in one fold."""
    if (observations.rows < 0).all():
        levels = pd.factorize(np.asarray(observations.names))[0]
        return RecordIdentity(levels, levels, np.arange(levels.max() + 1), genotypes=None)
    related = models.baseline.takes_matrices()
    inputs, count = X if related else as_matrix(X), threads(models.baseline.n_jobs)
    return RecordIdentity.of(inputs, observations.rows, observations.names, related, count)


def _outliers(
    observations: Observations, identity: RecordIdentity, models: Contestants
) -> np.ndarray:
    """Marks (n,) the outliers, which are not scored. Each fit judges its own records anew."""
    table = gather(
        None,
        observations,
        relationships=False,
        keep_copies=True,
        keep_outliers=models.baseline.keeps_outliers(),
        threads=1,
        identify=lambda _: identity,
    ).outliers
    return np.isin(np.arange(len(observations)), [] if table is None else table.index)
