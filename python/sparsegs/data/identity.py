"""Which records are of one individual, settled once for a fit; and knowing it again later."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from .. import _core
from .arrays import Indices, as_matrix, take_rows
from .calls import Calls, Reading
from .genotypes import Genotypes
from .matrices import named_matrices, row_prints

# A matrix with fewer distinct values in a row marks groups, whose members have equal rows.
_LEAST_DISTINCT_RELATIONSHIPS = 10


@dataclass(frozen=True)
class Roster:
    """Recognises the training individuals among candidates, by identifier and by genotype.

    Attributes:
        names, levels: Identifiers, and the genetic level of each.
        panel, prints: Some markers, and each level's calls at them.
        telling: Whether those calls identify an individual without the help of a name.
    """

    names: np.ndarray
    levels: Indices
    panel: Indices
    prints: np.ndarray
    telling: bool

    def find(self, calls: Calls, names: np.ndarray | None, threads: int) -> Indices:
        """Each candidate's genetic level, or -1. A name counts only if the calls agree."""
        hints = np.full(calls.samples, -1)
        if names is not None and len(self.names):
            places = pd.Index(self.names, dtype=object).get_indexer(pd.Index(names, dtype=object))
            hints = np.where(places < 0, -1, self.levels[places])
        prints = _core.fingerprints(calls.inputs(), calls.ploidy, self.panel, threads)
        return _core.recognise(self.prints, prints, hints, self.telling)


@dataclass(frozen=True)
class RecordIdentity:
    """Whose each of n records is. Genetic levels with genotypes come first, in the rows' order.

    Attributes:
        levels: Each record's genetic level (n,). Equal genotypes share one.
        groups: Codes (n,) that are shared by one name, and by nearly equal genotypes too.
        rows: The row of X that stands for each genotyped level.
        genotypes: Those rows of X.
        reading, calls, roster: Their coding, their calls and what knows them again; None for
            relationship matrices.
    """

    levels: Indices
    groups: Indices
    rows: Indices
    genotypes: Any
    reading: Reading | None = None
    calls: Calls | None = None
    roster: Roster | None = None

    @classmethod
    def of(
        cls, X: Any, rows: Indices, names: np.ndarray | None, relationships: bool, threads: int
    ) -> Self:
        """The identity of records with these `rows` (n,) in X; -1 is one without genotypes."""
        typed = rows >= 0
        people = pd.factorize(rows if names is None else names)[0]
        first = _first_rows(X, rows[typed], people[typed])
        distinct, places = np.unique(first, return_inverse=True)
        reading = calls = roster = None
        equal = alike = np.arange(len(distinct))
        genotypes = take_rows(X, distinct)
        if relationships:
            equal = alike = _equal_relationships(genotypes)
        else:
            reading = Reading.of(genotypes)
            calls = reading.calls(genotypes)
            found = _core.identify(calls.inputs(), calls.ploidy, threads)
            telling = found["telling"] and calls.ploidy > 0
            if telling:
                equal, alike = found["equal"], found["alike"]
            roster = Roster(
                np.empty(0, object), np.empty(0, int), found["panel"], found["prints"], telling
            )
        levels, groups = np.empty((2, len(rows)), np.intp)
        levels[typed], groups[typed] = equal[places], alike[places]
        levels[~typed] = groups[~typed] = len(distinct) + people[~typed]
        if not np.array_equal(first, _first_of(rows[typed], people[typed])):
            groups = _first_of(groups, people)  # one name has different rows
        everyone = cls(levels, groups, distinct, genotypes, reading, calls, roster)
        return everyone.take(np.arange(len(rows)), names)

    def take(self, records: Indices, names: np.ndarray | None) -> Self:
        """The identity of some of the records, whose `names` these are."""
        used, levels = np.unique(self.levels[records], return_inverse=True)
        used = used[used < len(self.rows)]
        genotypes, calls, roster = take_rows(self.genotypes, used), self.calls, self.roster
        if self.reading is not None and len(used) < len(self.rows):
            calls = self.reading.calls(genotypes)
        if roster is not None:
            roster = replace(roster, prints=roster.prints[used])
        if roster is not None and names is not None:
            once = ~pd.Index(names, dtype=object).duplicated() & (levels < len(used))
            roster = replace(roster, names=names[once], levels=levels[once])
        groups = np.unique(self.groups[records], return_inverse=True)[1]
        return type(self)(levels, groups, self.rows[used], genotypes, self.reading, calls, roster)


def _first_of(values: Indices, codes: Indices) -> Indices:
    """For each entry, the value of the first entry with its code."""
    first = np.empty(codes.max() + 1, values.dtype)
    first[codes[::-1]] = values[::-1]
    return first[codes]


def _first_rows(X: Any, rows: Indices, people: Indices) -> Indices:
    """Each record's row of X, or the first row of that name if the two are equal."""
    first = _first_of(rows, people)
    if isinstance(X, np.ndarray) and len(later := np.flatnonzero(first != rows)):
        ours, theirs = X[rows[later]], X[first[later]]
        both_missing = np.isnan(ours) & np.isnan(theirs)
        differing = later[((ours != theirs) & ~both_missing).any(axis=1)]
        first[differing] = rows[differing]
    return first


def _equal_relationships(X: Any) -> Indices:
    """For each row, the first one that has the same relationships in every matrix."""
    matrices = [as_matrix(matrix) for matrix in named_matrices(X).values()]
    arrays = [matrix for matrix in matrices if not isinstance(matrix, Genotypes)]
    everyone = np.arange(len(matrices[0]))
    if not arrays or len(np.unique(arrays[0][0])) < _LEAST_DISTINCT_RELATIONSHIPS:
        return everyone
    codes = pd.MultiIndex.from_arrays([*map(row_prints, arrays)]).factorize()[0]
    return _first_of(everyone, codes)
