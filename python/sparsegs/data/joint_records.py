"""The records of several traits, or of one trait in several environments, for one model."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from .arrays import Floats, Indices, take_rows
from .design import Covariate, Design
from .records import Records


@dataclass(frozen=True)
class JointRecords(Records):
    """An environment is a trait, and a missing record is an absent row.

    Attributes:
        names: The names of the T traits.
        traits: Each record's trait (n,), from 0.
        occasions: Codes (n,) shared by the records of one row of a table, whose residuals are
            correlated. None where the traits are environments.
    """

    names: tuple[str, ...] = ()
    traits: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    occasions: Indices | None = None

    @property
    def count(self) -> int:
        """The number of traits."""
        return len(self.names)

    @property
    def are_environments(self) -> bool:
        """Whether the traits are the environments of one trait."""
        return self.occasions is None

    @cached_property
    def sizes(self) -> Indices:
        """The number of records (T,) of each trait."""
        return np.bincount(self.traits, minlength=self.count)

    @cached_property
    def freedoms(self) -> np.ndarray:
        """Each trait's records less its independent fixed effects, (T,)."""
        plain = self.least_squares
        leverages = plain.weights * plain.normal.quadratic_forms(self.fixed)
        return np.bincount(self.traits, 1 - leverages, self.count).round()

    @cached_property
    def cells(self) -> tuple[Indices, Indices, Indices]:
        """Each record's cell (n,), and each cell's trait and genetic level. Traits are in order."""
        keys, cells = np.unique(self.traits * self.levels + self.individuals, return_inverse=True)
        return cells, keys // self.levels, keys % self.levels

    def by_cell(self, values: Floats) -> np.ndarray:
        """The sums (levels, T) of the records' `values` (n,)."""
        places = self.individuals * self.count + self.traits
        return np.bincount(places, values, self.levels * self.count).reshape(-1, self.count)

    def trait_means(self, values: Floats) -> Floats:
        """Each trait's mean (T,) of the records' `values` (n,)."""
        return np.bincount(self.traits, values, self.count) / np.maximum(self.sizes, 1)

    def first_groups(self) -> Indices:
        """Codes (levels,) of the finest fixed level that each individual's first record has."""
        first = np.unique(self.individuals, return_index=True)[1]
        return np.unique(self.finest_levels()[first], return_inverse=True)[1]

    def take(self, rows: Indices) -> Self:
        occasions = self.occasions
        if occasions is not None:
            occasions = np.unique(occasions[rows], return_inverse=True)[1]
        some = super().take(rows)
        return replace(some, names=self.names, traits=self.traits[rows], occasions=occasions)


def rows_by_trait(traits: np.ndarray | None, count: int) -> list[Indices]:
    """The places of each trait's records among `count`, in the order in which the traits appear."""
    if traits is None:
        return [np.arange(count)]
    codes = pd.factorize(traits)[0]
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def joint_design(traits: np.ndarray, covariates: pd.DataFrame | None) -> Design:
    """Gives every trait its own intercept and covariates.

    The intercept of each trait but the first is listed as a slope, before that trait's covariates.
    """
    groups, none = rows_by_trait(traits, len(traits)), np.empty(0)
    designs = [Design.of(len(rows), take_rows(covariates, rows)) for rows in groups]
    matrix = sparse.csr_array(sparse.block_diag([d.matrix for d in designs], format="csr"))
    intercept = Covariate("", None, np.zeros(1), np.zeros(1, np.intp), none, none)
    return Design(
        matrix[np.argsort(np.concatenate(groups))],
        [covariate for d in designs for covariate in (intercept, *d.covariates)][1:],
        [scale for d in designs for scale in (1.0, *d.scales)][1:],
    )


def as_joint(records: Records, traits: np.ndarray, occasions: Indices | None) -> JointRecords:
    """The `records`, with each one's trait as text, and its row of the table."""
    codes, names = pd.factorize(traits)
    if occasions is not None:
        occasions = np.unique(occasions, return_inverse=True)[1]
    r = records
    plain = r.y, r.weights, r.individuals, r.genotyped, r.fixed, r.factors
    return JointRecords(*plain, tuple(map(str, names)), codes, occasions)
