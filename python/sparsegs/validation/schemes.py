"""Ways to split records into training and test parts."""

import numbers
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import Indices
from .scores import crossed, first_rows

TESTS = ("new", "all")

_MIN_TRAINING_RECORDS = 3
_MAX_SPLITS = 5000
# A trial is known by these: few of its later records are of new lines, and without the lines of
# one environment, little is left of the others.
_LEAST_SHARE_OF_NEW = 0.1
_LEAST_SHARE_OF_TRAINING = 0.5


@dataclass(frozen=True)
class Scheme:
    """The splits of n records. A split is stored as a test part; its training part is derived.

    Attributes:
        kind: "random", "sparse", "given", "groups" or "time".
        names: The folds' names.
        folds: Shape (repeats, n): the fold that holds each record out; -1 for none.
        individuals: Codes (n,).
        testable: Marks (n,) the records that can be predicted. The others only train.
        new_only: Whether a tested individual must have no training record.
    """

    kind: str
    description: str
    names: list[str]
    folds: Indices
    individuals: Indices
    testable: np.ndarray
    new_only: bool = False

    def split(self, repeat: int, fold: int) -> tuple[Indices, Indices]:
        """The training and the test records."""
        folds, individuals = self.folds[repeat], self.individuals
        test = np.flatnonzero((folds == fold) & self.testable)
        training = folds < fold if self.kind == "time" else folds != fold
        if self.new_only and self.kind == "time":
            test = test[~np.isin(individuals[test], individuals[training])]
        elif self.new_only:
            training &= ~np.isin(individuals, individuals[test])
        return np.flatnonzero(training), test

    def splits(self) -> list[tuple[int, int]]:
        """Every (repeat, fold) that has something to test."""
        keys = np.ndindex(len(self.folds), len(self.names))
        return [(repeat, fold) for repeat, fold in keys if len(self.split(repeat, fold)[1])]

    @cached_property
    def tests_known(self) -> bool:
        """Whether any tested individual has training records."""
        parts = (self.split(0, fold) for fold in range(len(self.names)))
        return any(np.isin(self.individuals[b], self.individuals[a]).any() for a, b in parts)

    def sizes(self) -> Indices:
        """The testable training records and the test records (2, folds) of the first repeat."""
        parts = (self.split(0, fold) for fold in range(len(self.names)))
        return np.array([(self.testable[training].sum(), len(test)) for training, test in parts]).T


def make_scheme(
    individuals: Indices,
    folds: Any = 5,
    repeats: int = 1,
    groups: Any = None,
    time: Any = None,
    sparse_testing: Any = None,
    test: str | None = None,
    random_state: int | None = 0,
    testable: np.ndarray | None = None,
) -> Scheme:
    """The scheme that the arguments of `cross_validate` describe."""
    given = not isinstance(folds, numbers.Integral)
    columns = {"groups": groups, "time": time, "sparse_testing": sparse_testing}
    chosen = {
        name: as_labels(values, name, len(individuals))
        for name, values in (columns | {"folds": folds if given else None}).items()
        if values is not None
    }
    _check(set(chosen), None if given else folds, repeats, test)
    testable = np.ones(len(individuals), bool) if testable is None else testable
    rng = np.random.default_rng(random_state)
    if given:
        scheme = _given(individuals, testable, chosen["folds"])
    elif time is not None:
        scheme = _whom_to_test(_forward(individuals, testable, chosen["time"], folds), test)
    elif groups is not None:
        scheme = _grouped(individuals, testable, chosen["groups"], folds, repeats, rng)
        scheme = _whom_to_test(scheme, test)
    elif sparse_testing is not None:
        scheme = _sparse(individuals, testable, chosen["sparse_testing"], folds, repeats, rng)
    else:
        scheme = _random(individuals, testable, individuals, "individuals", folds, repeats, rng)
    _require_training(scheme)
    return scheme


def _check(chosen: set[str], folds: int | None, repeats: int, test: str | None) -> None:
    if len(chosen) > 1:
        raise ValueError(
            "given folds, groups, time and sparse testing are different schemes: choose one"
        )
    if not isinstance(repeats, numbers.Integral) or repeats < 1:
        raise ValueError(f"repeats must be a whole number from 1, got {repeats!r}")
    if repeats > 1 and chosen & {"folds", "time"}:
        raise ValueError("only random folds can be repeated, not given folds or periods")
    if test is not None and (test not in TESTS or not chosen & {"groups", "time"}):
        raise ValueError(f"test is 'new' or 'all', and goes with groups or time; got {test!r}")
    least = 1 if "time" in chosen else 2
    if folds is not None and not least <= folds <= _MAX_SPLITS // repeats:
        raise ValueError(
            f"folds must be at least {least}, and folds x repeats at most {_MAX_SPLITS}; "
            f"got {folds} x {repeats}"
        )


def _require_training(scheme: Scheme) -> None:
    training, tested = scheme.sizes()
    advice = "split another way, or give --test all" if scheme.new_only else "split another way"
    if not tested.any():
        raise ValueError(f"no fold has a record of a new individual to test: {advice}")
    if (starved := (training < _MIN_TRAINING_RECORDS) & (tested > 0)).any():
        fold = starved.argmax()
        raise ValueError(
            f"fold {scheme.names[fold]!r} leaves {training[fold]} records to train on and "
            f"{tested[fold]} to test: {advice}"
        )


def _whom_to_test(scheme: Scheme, test: str | None) -> Scheme:
    """The scheme that tests only new individuals, unless the lines repeat as in a trial."""
    strict = replace(scheme, new_only=True)
    everyone, new = scheme.sizes(), strict.sizes()
    if np.array_equal(everyone, new):
        return strict
    if test is None:
        enough = (new[0] >= _LEAST_SHARE_OF_TRAINING * everyone[0]).all()
        test = (
            "new" if enough and new[1].sum() >= _LEAST_SHARE_OF_NEW * everyone[1].sum() else "all"
        )
    if test == "all":
        return scheme
    if scheme.kind == "time":
        effect = f"{(everyone - new)[1].sum():,} records of known individuals are not tested"
    else:
        effect = "a tested individual's records in other groups do not train"
    return replace(strict, description=f"{scheme.description}; {effect} (see --test)")


def _random(
    individuals: Indices,
    testable: np.ndarray,
    units: Indices,
    what: str,
    count: int,
    repeats: int,
    rng: np.random.Generator,
) -> Scheme:
    """Random folds of whole `units`. A unit without a testable record always trains."""
    sizes = np.bincount(units[testable], minlength=units.max() + 1)
    dealt = np.flatnonzero(sizes)
    if len(dealt) < count:
        raise ValueError(f"{count} folds need at least {count} {what}, got {len(dealt)}")
    folds = np.full((repeats, len(sizes)), -1)
    folds[:, dealt] = [_deal(sizes[dealt], count, rng) for _ in range(repeats)]
    description = f"{count} random folds of {what}{_repeated(repeats)}"
    return Scheme("random", description, _numbered(count), folds[:, units], individuals, testable)


def _grouped(
    individuals: Indices,
    testable: np.ndarray,
    groups: pd.Series,
    count: int,
    repeats: int,
    rng: np.random.Generator,
) -> Scheme:
    units, labels = pd.factorize(groups, sort=True)
    tested = np.unique(units[testable])
    if not 2 <= len(tested) <= count:
        scheme = _random(individuals, testable, units, "groups", count, repeats, rng)
        return replace(scheme, kind="groups")
    folds = pd.Index(tested).get_indexer(pd.Index(units))[None]
    description = f"each of {len(tested)} groups left out in turn"
    return Scheme("groups", description, [*map(str, labels[tested])], folds, individuals, testable)


def _deal(sizes: Indices, count: int, rng: np.random.Generator) -> Indices:
    """Give each unit, in random order, to the fold that has the fewest records so far."""
    folds, filled = np.empty_like(sizes), np.zeros(count, np.intp)
    for unit in rng.permutation(len(sizes)):
        folds[unit] = filled.argmin()
        filled[folds[unit]] += sizes[unit]
    return folds


def _sparse(
    individuals: Indices,
    testable: np.ndarray,
    environments: pd.Series,
    count: int,
    repeats: int,
    rng: np.random.Generator,
) -> Scheme:
    """Folds that keep a line's plots in one environment together, and part its environments."""
    units = crossed(individuals, pd.factorize(environments)[0])
    first = first_rows(units)
    dealt = np.flatnonzero(testable[first])
    lines = individuals[first[dealt]]
    if len(np.unique(lines)) == len(lines) or len(lines) < count:
        raise ValueError("sparse testing needs lines with records in several environments")
    folds = np.full((repeats, len(first)), -1)
    for row in folds:
        order = np.lexsort([rng.random(len(lines)), rng.permutation(lines.max() + 1)[lines]])
        row[dealt[order]] = np.arange(len(lines)) % count
    description = f"sparse testing: {count} folds hide lines in some environments"
    description += _repeated(repeats)
    return Scheme("sparse", description, _numbered(count), folds[:, units], individuals, testable)


def _given(individuals: Indices, testable: np.ndarray, labels: pd.Series) -> Scheme:
    values = pd.to_numeric(labels, errors="coerce")
    folds = pd.factorize(values if values.notna().all() else labels.astype(str), sort=True)[0]
    names = labels.astype(str).groupby(folds).first().tolist()
    if not 2 <= len(names) <= _MAX_SPLITS:
        raise ValueError(f"the given folds need 2 to {_MAX_SPLITS} labels, got {len(names)}")
    if divided := int(
        (pd.Series(folds[testable]).groupby(individuals[testable]).nunique() > 1).sum()
    ):
        warnings.warn(
            f"{divided:,} individuals have records in several of the given folds, so the scores "
            "are for individuals with records of their own, and not for new candidates",
            stacklevel=2,
        )
    return Scheme("given", f"{len(names)} given folds", names, folds[None], individuals, testable)


def _forward(individuals: Indices, testable: np.ndarray, time: pd.Series, count: int) -> Scheme:
    """Test each period on all before it; many periods are merged into `count` + 1 blocks."""
    order = _chronology(time)
    periods = np.unique(order[testable])
    if len(periods) < 2:
        raise ValueError(
            "validation forward in time needs two periods with records that can be predicted; "
            f"all are {time[testable].iloc[0]}"
        )
    # A period with nothing to test joins the one before it.
    blocks = (np.searchsorted(periods, order, side="right") - 1).clip(0)
    if len(periods) > count + 1:
        sizes = np.bincount(blocks[testable])
        middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
        blocks = crossed((middles * (count + 1)).astype(int))[blocks]
    by_date = np.flatnonzero(testable)[np.argsort(order[testable], kind="stable")]
    spans = time.astype(str).iloc[by_date].groupby(blocks[by_date]).agg(["first", "last"])
    names = [" to ".join(dict.fromkeys(span)) for span in spans.to_numpy()[1:]]
    each = f"{len(names)} periods, each" if len(names) > 1 else f"period {names[0]},"
    description = f"forward in time: {each} predicted from all earlier ones"
    return Scheme("time", description, names, blocks[None] - 1, individuals, testable)


def _chronology(time: pd.Series) -> Indices:
    """Codes (n,) that rise with the numbers or dates."""
    order = pd.to_numeric(time, errors="coerce")
    if order.notna().all():
        return pd.factorize(order, sort=True)[0]
    dates = pd.to_datetime(time.astype(str), format="ISO8601", errors="coerce", utc=True)
    if dates.isna().any():
        bad = time[dates.isna() & order.isna()].tolist() or time[dates.isna()].tolist()
        raise ValueError(f"time must be all numbers or all dates like 2024-03-01, got {bad[0]!r}")
    return pd.factorize(dates, sort=True)[0]


def _numbered(count: int) -> list[str]:
    return [str(fold + 1) for fold in range(count)]


def _repeated(repeats: int) -> str:
    return f", repeated {repeats} times" if repeats > 1 else ""


def as_labels(values: Any, name: str, count: int) -> pd.Series:
    """One label for each of `count` records."""
    if np.ndim(values) != 1 or len(values) != count:
        raise ValueError(
            f"{name} needs a label for each of {count} records, got {np.shape(values)}"
        )
    labels = pd.Series(np.asarray(values), name=getattr(values, "name", None))
    if labels.isna().any():
        raise ValueError(f"{name} is missing in row {labels.isna().argmax()}")
    return labels
