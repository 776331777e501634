"""From what a fit is given to its records: identities settled, copies and outliers set aside."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .arrays import Floats, Indices, as_vector, check_order, count_rows, sample_names, take_rows
from .copies import find_copies
from .design import Design, as_covariates, level_codes
from .identity import RecordIdentity
from .joint_records import as_joint, joint_design, rows_by_trait
from .outliers import find_mistyped, find_outliers
from .records import Records


@dataclass(frozen=True)
class Observations:
    """The n observed values of one trait, or of a joint model, as the user has them.

    Attributes:
        rows: Each one's row in the genotypes or relationships; -1 without genotypes.
        names: Identifiers, where there are any.
        covariates, random: A column for each fixed and each independent random effect.
        traits: For a joint model, each value's trait or environment, as text.
        occasions: Each value's row in the table, where the traits are its columns.
    """

    rows: Indices
    names: np.ndarray | None
    y: Floats
    weights: Floats | None = None
    covariates: pd.DataFrame | None = None
    random: pd.DataFrame | None = None
    traits: np.ndarray | None = None
    occasions: Indices | None = None

    @classmethod
    def of(
        cls, X: Any, y: Any, weights: Any = None, covariates: Any = None, random: Any = None
    ) -> "Observations":
        """Checks arguments that have one row for each row of X against each other."""
        count, names = count_rows(X), sample_names(X)
        check_order(names, y=y, sample_weight=weights, covariates=covariates, random=random)
        return cls(
            np.arange(count),
            names,
            as_vector(y, "y", count),
            None if weights is None else as_vector(weights, "sample_weight", count),
            None if covariates is None else as_covariates(covariates, count),
            None if random is None else as_covariates(random, count, "random"),
        )

    def __len__(self) -> int:
        return len(self.y)

    @property
    def has_environments(self) -> bool:
        """Whether the values are of one trait in several environments."""
        return self.traits is not None and self.occasions is None

    def take(self, records: Indices) -> "Observations":
        """Some of the values."""
        return Observations(*(take_rows(part, records) for part in vars(self).values()))


@dataclass(frozen=True)
class TrainingSet:
    """The records of a fit, and what ties them to the user's data.

    Attributes:
        X: The genotypes or relationships, as they were given.
        observations: The observations that became records.
        outliers: The id and the value of each record that was left out as one; and the
            `covariate`, like "age=1600", where that is what is far out.
        copies: How many rows were left out because they repeat another.
    """

    X: Any
    observations: Observations
    identity: RecordIdentity
    design: Design
    records: Records
    outliers: pd.DataFrame | None = None
    copies: int = 0


def gather(
    X: Any,
    observations: Observations,
    *,
    relationships: bool,
    keep_copies: bool,
    keep_outliers: bool,
    threads: int,
    identify: Callable[[Observations], RecordIdentity] | None = None,
) -> TrainingSet:
    """Leaves out what has weight 0 and, unless they are to be kept, copies and gross outliers.

    `identify` tells the individuals apart where X does not.
    """
    if (weights := observations.weights) is not None:
        if weights.min() < 0 or not weights.any():
            raise ValueError("weights must not be negative, nor zero for every record")
        observations = observations.take(np.flatnonzero(weights))
    if (len(observations) if identify else np.sum(observations.rows >= 0)) < 2:
        raise ValueError("a fit needs at least 2 records with genotypes, got 1 sample")
    if identify:
        identity = identify(observations)
    else:
        identity = RecordIdentity.of(
            X, observations.rows, observations.names, relationships, threads
        )
    copies = np.zeros(len(observations), bool)
    if not keep_copies and identity.groups.max() + 1 < len(observations):
        circumstances = _circumstances(observations, identity)
        for rows in rows_by_trait(observations.traits, len(observations)):
            copies[rows] = find_copies(observations.y[rows], circumstances[rows])
    if copies.any():
        observations, identity = _without(copies, observations, identity)
    design, records = _records(observations, identity)
    table = None if keep_outliers else _outliers(records, observations)
    if table is not None:
        outliers = np.isin(np.arange(len(records)), table.index)
        observations, identity = _without(outliers, observations, identity)
        design, records = _records(observations, identity)
    return TrainingSet(X, observations, identity, design, records, table, int(copies.sum()))


def _outliers(records: Records, observations: Observations) -> pd.DataFrame | None:
    """The gross outliers, if there are any, indexed by record. Each is judged within its trait."""
    names, traits, covariates = observations.names, observations.traits, observations.covariates
    slopes = pd.DataFrame() if covariates is None else covariates.select_dtypes("number")
    marks, causes = np.zeros(len(records), bool), np.full(len(records), "", object)
    for rows in rows_by_trait(traits, len(records)):
        own = records if traits is None else records.take(rows)
        marks[rows] = find_outliers(own)
        for name, column in slopes.items():
            values = column.to_numpy(float)
            mistyped = rows[find_mistyped(own, values[rows])]
            marks[mistyped], causes[mistyped] = True, [f"{name}={v:g}" for v in values[mistyped]]
    if not marks.any():
        return None
    labels = [f"row {row}" for row in observations.rows] if names is None else names
    table = pd.DataFrame({"id": labels, "value": observations.y})[marks]
    if traits is not None:
        table["trait"] = traits[marks]
    return table.assign(covariate=causes[marks]) if causes.any() else table


def _without(
    unwanted: np.ndarray, observations: Observations, identity: RecordIdentity
) -> tuple[Observations, RecordIdentity]:
    kept = np.flatnonzero(~unwanted)
    observations = observations.take(kept)
    return observations, identity.take(kept, observations.names)


def _circumstances(observations: Observations, identity: RecordIdentity) -> Indices:
    """Codes (n,) shared by records with the same genotype, weight and effects."""
    codes = identity.groups
    tables = [t for t in (observations.covariates, observations.random) if t is not None]
    columns = [column for table in tables for _, column in table.items()]
    if observations.weights is not None:
        columns.append(pd.Series(observations.weights))
    for column in columns:
        codes = pd.factorize(codes * (len(codes) + 1) + pd.factorize(column)[0] + 1)[0]
    return codes


def design_of(observations: Observations) -> Design:
    """The design of the fixed effects; in a joint model, each trait has its own."""
    traits, covariates = observations.traits, observations.covariates
    if traits is None:
        return Design.of(len(observations), covariates)
    return joint_design(traits, covariates)


def _records(observations: Observations, identity: RecordIdentity) -> tuple[Design, Records]:
    n, covariates, random = len(observations), observations.covariates, observations.random
    traits, design = observations.traits, design_of(observations)
    factors = {} if random is None else {str(k): level_codes(v)[0] for k, v in random.items()}
    weights = np.ones(n) if observations.weights is None else observations.weights
    records = Records(
        observations.y, weights, identity.levels, len(identity.rows), design.matrix, factors
    )
    if traits is not None:
        records = as_joint(records, traits, observations.occasions)
    if covariates is not None and design.covariates and records.freedom < 1:
        raise ValueError(
            f"the covariates ({', '.join(map(str, covariates))}) give each of the "
            f"{n} records its own fixed effect, which leaves nothing to learn genetics from"
        )
    return design, records
