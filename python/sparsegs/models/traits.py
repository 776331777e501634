"""From a table of records to each trait's observations, joined to the genotypes by identifier."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ..data.design import INTERACTION, column_of
from ..data.gaps import fixed_levels, random_levels
from ..data.markers import examples
from ..data.outliers import count_stray_zeros
from ..data.pedigree import Pedigree, as_names
from ..data.training import Observations
from ..io.joining import match_records, match_with_pedigree
from ..io.paths import PathLike
from ..io.phenotypes import read_phenotypes
from .hybrids import by_cross
from .joint_traits import environment_order, joined

Log: TypeAlias = Callable[[str], None]
"""Is told what was read, joined and left out."""


@dataclass(frozen=True)
class Columns:
    """Which columns of the records play which part. `labels` and `numbers` are further ones."""

    traits: Sequence[str]
    covariates: Sequence[str] = ()
    factors: Sequence[str] = ()
    random: Sequence[str] = ()
    weights: str | None = None
    labels: Sequence[str] = ()
    numbers: Sequence[str] = ()
    parents: Sequence[str] = ()
    order: Any = None  # the classes of the traits, which are then read as places in it
    base: str | None = None  # COLUMN=VALUE
    joint: bool = False  # whether one model has all the traits
    environment: str | None = None

    @property
    def levels(self) -> list[str]:
        """The columns whose values are levels of an effect. ``A:B`` crosses two."""
        return [*self.factors, *self.random, *filter(None, [self.environment])]

    @property
    def base_column(self) -> list[str]:
        """The column that marks the base group, if there is one."""
        if self.base is not None and not all(self.base.partition("=")):
            raise ValueError(f"expected a base like year=2020, got {self.base!r}")
        return [] if self.base is None else [self.base.partition("=")[0].strip()]


@dataclass(frozen=True)
class Trait:
    """The complete records of one trait in the order of the genotypes, or of a joint model."""

    name: str
    observations: Observations
    labels: dict[str, np.ndarray] = field(default_factory=dict)
    base: Observations | None = None  # the individuals whose mean value is 0
    notes: list[str] = field(default_factory=list)  # how the records were read and joined


def read_records(
    path: PathLike, X: Any, columns: Columns, pedigree: Pedigree | None = None, **reading: Any
) -> pd.DataFrame:
    """Reads the `columns`, and the parts of their interactions. See `read_phenotypes`.

    With parents, the rows are indexed by cross.
    """
    if parents := columns.parents:
        with_parents = replace(columns, parents=(), labels=[*columns.labels, *parents])
        key = reading.pop("id", None)
        table = read_records(path, None, with_parents, id=key or parents[0], **reading)
        return by_cross(table, parents, key is not None)
    if pedigree is not None:  # it shows better than the genotypes which column identifies
        X = pd.DataFrame(index=pd.Index(pedigree.names, dtype=object))
    numbers = [*columns.numbers, *filter(None, [columns.weights])]
    # A covariate stays a slope where it also marks the base or the periods.
    covariates = {name.casefold() for name in columns.covariates}
    labels = [*columns.labels, *columns.base_column]
    levels = [*columns.levels, *(name for name in labels if name.casefold() not in covariates)]
    mixed = [*columns.covariates, *(name for name in labels if name not in levels)]

    def read(factors: Sequence[str]) -> pd.DataFrame:
        roles: dict[str, Any] = {"covariates": mixed, "numbers": numbers}
        roles["order"] = columns.order
        return read_phenotypes(
            path, columns.traits, factors=factors, genotypes=X, **roles, **reading
        )

    if any(INTERACTION in name for name in levels):
        try:
            return read(levels)  # a heading may itself hold a colon
        except ValueError:
            levels = [part for name in levels for part in name.split(INTERACTION)]
    return read(levels)


def traits_of(
    table: pd.DataFrame,
    X: Any,
    columns: Columns,
    *,
    with_ungenotyped: bool,
    zeros_settled: bool,
    log: Log,
    pedigree: Pedigree | None = None,
) -> list[Trait]:
    """Joins the `table`, which is indexed by identifier, to the genotypes or relationships X.

    `zeros_settled` says that the user has said whether a 0 is a value.
    """
    if pedigree is None:
        rows, report = match_records(X, table.index)
        log(str(report))
    else:  # the genotyped need no records of their own
        X = pd.DataFrame() if X is None else X
        rows, spelled, note = match_with_pedigree(X, pedigree, table.index)
        table = table.set_axis(pd.Index(spelled, dtype=object))
        log(note)
    order = np.argsort(np.where(rows < 0, len(X), rows), kind="stable")
    order = order if with_ungenotyped else order[: np.sum(rows >= 0)]
    table, rows = _named(table, columns, log).iloc[order], rows[order]
    samples = X.index.to_numpy() if hasattr(X, "index") else X.samples
    names = table.index.to_numpy(object, copy=True)
    names[rows >= 0] = samples[rows[rows >= 0]].astype(object)
    heading, base = table.attrs["headings"], _base_group(table, rows, names, columns)
    informative = rows >= 0 if pedigree is None else np.ones(len(rows), bool)
    fixed, random = (
        list(dict.fromkeys(heading[name] for name in part))
        for part in ([*columns.covariates, *columns.factors], columns.random)
    )
    weights = [heading[columns.weights]] if columns.weights else []
    labels = [heading[name] for name in columns.labels]
    if fixed:
        log("fixed effects: " + ", ".join(_describe_fixed(table[name]) for name in fixed))
    if random:
        log("random effects: " + ", ".join(f"{n} ({table[n].nunique():,} levels)" for n in random))
    if columns.joint and columns.environment:
        raise ValueError("give --joint or --environment: the latter fits each trait by itself")
    places = [heading[columns.environment]] if columns.environment else []
    traits, occasions = [], []
    for name in dict.fromkeys(heading[name] for name in columns.traits):
        if name in (*fixed, *random):
            kind = "fixed" if name in fixed else "random"
            raise ValueError(f"{name!r} cannot be both a trait and a {kind} effect")
        if name in places:
            raise ValueError(f"{name!r} cannot be both a trait and the environment")
        needed = [name, *places, *fixed, *random, *weights, *labels]
        complete, environments = np.flatnonzero(_complete(table, informative, needed, log)), None
        if places:
            complete = complete[
                _linked(table[places[0]].iloc[complete], informative[complete], log)
            ]
            environments = as_names(table[places[0]].astype(object).iloc[complete])
            order = environment_order(environments, name, places[0])
            complete, environments = complete[order], environments[order]
        kept = table.iloc[complete].set_axis(names[complete])
        y = _numbers(kept[name])
        if not zeros_settled and (zeros := count_stray_zeros(y)):
            raise ValueError(
                f"{name!r} has {zeros:,} zeros, far from all its other values (their median is "
                f"{np.median(y[y != 0]):g}). If they stand for missing records, give --missing 0; "
                "if they were measured, give --missing none"
            )
        observations = Observations(
            rows[complete],
            names[complete],
            y,
            _numbers(kept[weights[0]]) if weights else None,
            kept[fixed] if fixed else None,
            kept[random] if random else None,
            environments,
        )
        texts = {label: as_names(kept[heading[label]].astype(object)) for label in columns.labels}
        traits.append(Trait(name, observations, texts, base))
        occasions.append(complete)
    if not columns.joint:
        return traits
    titles = [trait.name for trait in traits]
    observations = joined(titles, [trait.observations for trait in traits], occasions)
    texts = {label: np.concatenate([t.labels[label] for t in traits]) for label in columns.labels}
    return [Trait(",".join(titles), observations, texts, base)]


def _named(table: pd.DataFrame, columns: Columns, log: Log) -> pd.DataFrame:
    """The table with its interactions, factors as text, and a heading for every name in use."""
    headings = {str(name): str(name) for name in table} | table.attrs.get("headings", {})
    table = table.rename(columns=str)
    levels = columns.levels
    others = [
        *columns.traits,
        *columns.covariates,
        *columns.labels,
        *columns.base_column,
        *filter(None, [columns.weights]),
    ]
    for name in [*levels, *others]:
        parts = name.split(INTERACTION) if name in levels and name not in headings else [name]
        if absent := [part for part in parts if part not in headings]:
            raise ValueError(
                f"the records have no column {absent[0]!r}, only {', '.join(table.columns)}"
            )
        headings[name] = INTERACTION.join(headings[part] for part in parts)
    for name, column in _effect_levels(table, columns, headings, log).items():
        table[name] = column
    table.attrs = {"headings": headings}
    return table


def _effect_levels(
    table: pd.DataFrame, columns: Columns, headings: dict[str, str], log: Log
) -> dict[str, pd.Series]:
    """The column of each effect that has levels, with the gaps filled that need cost no record."""
    texts = [name for name in columns.covariates if not is_numeric_dtype(table[headings[name]])]
    given = {headings[name]: column_of(table, headings[name]) for name in [*columns.levels, *texts]}
    found, trials = dict(given), []
    if columns.environment:
        place = headings[columns.environment]
        trials = [place] if place in table else place.split(INTERACTION)
    for name in (headings[name] for name in [*columns.factors, *texts]):
        found[name] = fixed_levels(table, name, trials)
        if count := found[name].count() - given[name].count():
            log(f"{name}: {count:,} rows are of trials without any, which count as one level each")
    for name in (headings[name] for name in columns.random):
        found[name] = random_levels(table, name)
        if count := found[name].count() - given[name].count():
            log(f"{name}: {count:,} rows have none, so their individuals get levels of their own")
    return {name: column.astype("category") for name, column in found.items()}


def _base_group(
    table: pd.DataFrame, rows: np.ndarray, names: np.ndarray, columns: Columns
) -> Observations | None:
    """Each individual that has a row with the base's value, whichever traits that row has."""
    if columns.base is None:
        return None
    column = table[table.attrs["headings"][columns.base_column[0]]].astype(object)
    levels, value = as_names(column.fillna("")), columns.base.partition("=")[2].strip()
    if not len(members := np.flatnonzero(levels == value)):
        raise ValueError(
            f"no record has {column.name}={value} for the base; that column has "
            + examples(pd.unique(levels))
        )
    members = members[~pd.Index(names[members]).duplicated()]
    return Observations(rows[members], names[members], np.zeros(len(members)))


def _describe_fixed(column: pd.Series) -> str:
    if is_numeric_dtype(column):
        return f"{column.name} (slope)"
    levels, alone = f"{column.nunique():,} levels", int((column.value_counts() == 1).sum())
    if alone > len(column) / 10:
        levels += f"; {alone:,} have a single record, which then tells nothing"
    return f"{column.name} ({levels})"


def _linked(environments: pd.Series, informative: np.ndarray, log: Log) -> np.ndarray:
    """Marks the records of environments with a genotyped line; no other has known genetics."""
    linked = environments.isin(environments[informative]).to_numpy()
    if not linked.all():
        log(
            f"dropped the {np.sum(~linked):,} records of environments without a genotyped line "
            f"({examples(environments[~linked].astype(str).unique())}); --pedigree would keep them"
        )
    return linked


def _numbers(column: pd.Series) -> np.ndarray:
    values = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if (bad := ~np.isfinite(values)).any():
        name, value = next(column[bad].items())
        raise ValueError(f"{column.name!r} must be a finite number, but {name!r} has {value!r}")
    return values


def _complete(
    table: pd.DataFrame, informative: np.ndarray, columns: list[str], log: Log
) -> np.ndarray:
    """Which records have all the columns; the first column is the trait."""
    complete, losses = np.ones(len(table), bool), []
    for column in columns:
        lacking = complete & table[column].isna().to_numpy()
        complete &= ~lacking
        if lacking.any():
            losses.append(f"{lacking.sum():,} missing {column}")
    dropped = f"; dropped {', '.join(losses)}" if losses else ""
    if not complete[informative].any():
        whom = "genotyped individual" if complete.any() else "individual"
        raise ValueError(f"no {whom} has a complete record of {columns[0]}{dropped}")
    lacking_genotypes = int(complete[~informative].sum())
    untyped = f", {lacking_genotypes:,} of them without genotypes" if lacking_genotypes else ""
    log(f"{columns[0]}: {complete.sum():,} records{untyped}{dropped}")
    return complete
