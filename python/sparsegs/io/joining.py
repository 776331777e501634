"""Joining records to genotypes and to a pedigree, by identifier."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from ..data.genotypes import Genotypes, require_distinct
from ..data.markers import examples, text_array
from ..data.pedigree import Pedigree, as_names
from .text import word


class KnownIndividuals:
    """The row of each genotyped individual, by its identifier or by PLINK's FID_IID."""

    def __init__(self, X: Any) -> None:
        self.samples = text_array(
            X.samples if isinstance(X, Genotypes) else getattr(X, "index", ())
        )
        require_distinct(self.samples, "genotypes")
        self.families = X.families if isinstance(X, Genotypes) else None
        self.rows: dict[str, int] = {}
        if self.families is not None:
            self._add(self.families + "_" + self.samples)
        self._add(self.samples)

    def _add(self, names: np.ndarray) -> None:
        self.rows.update((normalize("NFC", n), i) for i, n in enumerate(names) if not n.isascii())
        self.rows.update(zip(names.tolist(), range(len(names)), strict=True))

    def find(self, names: Iterable[str]) -> np.ndarray:
        rows = self.rows
        found = (rows[n] if n in rows else rows.get(normalize("NFC", n), -1) for n in names)
        return np.fromiter(found, np.intp)

    def overlap(self, names: Iterable[str]) -> int:
        return int(np.sum(self.find(set(names)) >= 0))


@dataclass(frozen=True)
class JoinReport:
    """How phenotype records and genotyped individuals met."""

    records: int
    individuals: int
    without_genotypes: int
    without_records: int
    near_miss: tuple[str, str] | None = None

    def __str__(self) -> str:
        text = (
            f"joined by identifier: {self.records:,} records of {self.individuals:,} individuals; "
            f"{self.without_genotypes:,} records have no genotypes, "
            f"{self.without_records:,} genotyped individuals no record"
        )
        return text + (_near_miss_text(self.near_miss) if self.near_miss else "")


def match_records(X: Any, identifiers: Any) -> tuple[np.ndarray, JoinReport]:
    """For each record its row in ``X`` (`Genotypes` or a labelled frame), or -1."""
    known, names = KnownIndividuals(X), text_array(identifiers)
    rows = known.find(names)
    near = _near_miss(names[rows < 0], np.delete(known.samples, rows[rows >= 0]))
    if not (rows >= 0).any():
        raise ValueError(
            f"no identifier is in both files: the records have {examples(pd.unique(names))} and "
            f"the genotypes {examples(known.samples)}"
            + (_near_miss_text(near) if near else "; --id names another column")
        )
    records, individuals = int(np.sum(rows >= 0)), len(np.unique(rows[rows >= 0]))
    unmatched = len(rows) - records, len(known.samples) - individuals
    return rows, JoinReport(records, individuals, *unmatched, near)


def match_with_pedigree(
    X: Any, pedigree: Pedigree, identifiers: Any
) -> tuple[np.ndarray, np.ndarray, str]:
    """For each record its row in ``X`` or -1, and its individual's name; and a note on the join.

    A name is spelled as in the genotypes, or else as in the pedigree.
    """
    known, names = KnownIndividuals(X), as_names(identifiers).copy()
    rows = known.find(names)
    names[rows >= 0] = known.samples[rows[rows >= 0]]
    places, typed = pedigree.find(names), pedigree.find(known.samples)
    listed, strange = (rows < 0) & (places >= 0), (rows < 0) & (places < 0)
    names[listed] = pedigree.names[places[listed]]
    near = None
    if len(lacking := np.concatenate([names[places < 0], known.samples[typed < 0]])):
        near = _near_miss(names[strange], known.samples) or _near_miss(lacking, pedigree.names)
    hint = _near_miss_text(near) if near else ""
    if strange.all():
        raise ValueError(
            f"no identifier of the records is in the pedigree: they have "
            f"{examples(pd.unique(names))}, and the pedigree has {examples(pedigree.names)}"
            + (hint or "; --id names another column")
        )
    note = f"joined by identifier: {len(names):,} records of {len(pd.unique(names)):,} individuals"
    if len(lacking):
        note += f"; the pedigree lacks {examples(pd.unique(lacking))}{hint}"
    return rows, names, note


def join(X: Any, phenotypes: Any) -> tuple[Any, Any, JoinReport]:
    """Pairs each record with its individual's genotypes, by identifier and never by position.

    Args:
        X: `Genotypes`, or a data frame indexed by identifier.
        phenotypes: A data frame or series indexed by identifier. Records with NaN are left out.

    Returns:
        ``X`` and ``phenotypes`` with a row for each record, in the order of ``X``; and the counts.
    """
    if isinstance(phenotypes.index, pd.RangeIndex):
        raise ValueError("the phenotypes must be indexed by identifier, as in set_index('id')")
    complete = phenotypes.dropna()
    if complete.empty:
        raise ValueError("every record has a missing value")
    rows, report = match_records(X, complete.index)
    order = np.argsort(rows, kind="stable")[np.sum(rows < 0) :]
    X = X[rows[order]] if isinstance(X, Genotypes) else X.iloc[rows[order]]
    index = pd.Index(X.samples if isinstance(X, Genotypes) else X.index, name="id")
    return X, complete.iloc[order].set_axis(index), report


def _near_miss(names: np.ndarray, others: np.ndarray) -> tuple[str, str] | None:
    """One of the `names`, and one of the `others` that is only written differently."""
    spare = {_loosely(name): name for name in others} if len(names) else {}
    return next(((n, spare[_loosely(n)]) for n in names if _loosely(n) in spare), None)


def _loosely(name: str) -> str:
    return word(name.removesuffix(".0")).removeprefix("x").lstrip("0")


def _near_miss_text(pair: tuple[str, str]) -> str:
    return f"; {pair[0]!r} is not {pair[1]!r}, since identifiers are compared as text"
