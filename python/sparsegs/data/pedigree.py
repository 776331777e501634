"""A pedigree, and products with its relationship matrix A, which is never formed."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import _core
from ..runtime.resources import threads
from .markers import examples

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from .conditional import Conditional

ROLES = ("sire", "dam")
_SHOWN_OF_A_LOOP = 8


@dataclass(frozen=True, eq=False, repr=False)
class Pedigree:
    """Individuals and their parents, sorted so that parents come first.

    `read_pedigree`, `Pedigree.of` and `Pedigree.of_positions` make one. Products take and return
    arrays of shape (N,) or (N, k), with a row for each individual.

    Attributes:
        names: The identifiers (N,), as text.
        sires: The position (N,) of each individual's sire, or -1 if it is unknown.
        dams: The positions (N,) of the dams, likewise. A parent may have both roles.
        ploidy: Any even number. Polyploids have no double reduction (Kerr et al. 2012).
        notes: Sentences on what reading did.
    """

    names: np.ndarray
    sires: np.ndarray
    dams: np.ndarray
    ploidy: int = 2
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, ids: Any, sires: Any, dams: Any, ploidy: int = 2) -> "Pedigree":
        """The pedigree of rows in any order, with None or NaN for an unknown parent.

        Parents without a row become founders, and a row may be repeated. A loop, or an individual
        with two sets of parents, is a ValueError that names it.
        """
        if not len(ids) == len(sires) == len(dams):
            raise ValueError(
                f"ids, sires and dams must have one length; got {len(ids)}, {len(sires)} "
                f"and {len(dams)}"
            )
        return cls.of_codes(*coded(ids, sires, dams), ploidy)

    @classmethod
    def of_codes(cls, names: np.ndarray, rows: np.ndarray, ploidy: int = 2) -> "Pedigree":
        """The pedigree of ids, sires and dams (3, rows) as places in the `names`, or -1."""
        ids, listed = rows[0], rows[1:]
        if (ids < 0).any():
            raise ValueError(f"row {np.argmax(ids < 0) + 1} of the pedigree has no identifier")
        parents = np.full((2, len(names)), -1, np.int32)
        parents[:, ids] = listed
        has_row = np.zeros(len(names), bool)
        has_row[ids] = True
        notes = []
        if repeats := len(ids) - np.count_nonzero(has_row):
            if len(other := np.flatnonzero((parents[:, ids] != listed).any(axis=0))):
                clashing = pd.unique(ids[other])
                raise _two_sets(names, clashing, listed[:, other[0]], parents[:, clashing[0]])
            notes.append(f"repeated rows of the pedigree: {repeats:,}")
        if len(added := names[~has_row]):
            notes.append(
                f"parents without a row, taken as founders: {len(added):,} ({examples(added)})"
            )
            order = np.argsort(has_row, kind="stable")
            names, parents = names[order], _reordered(parents, order)
        return replace(cls.of_positions(parents[0], parents[1], names, ploidy), notes=tuple(notes))

    @classmethod
    def of_positions(
        cls, sires: ArrayLike, dams: ArrayLike, names: Any = None, ploidy: int = 2
    ) -> "Pedigree":
        """The pedigree of parents' positions (N,), with -1 for an unknown parent.

        The order is kept if parents come first, and is by generation otherwise. ``names`` must be
        distinct; by default they are "1", "2", ...
        """
        if not isinstance(ploidy, Integral) or ploidy < 2 or ploidy % 2:
            raise ValueError(f"a pedigree's ploidy must be an even number, got {ploidy!r}")
        parents = np.array([sires, dams], np.int32)
        positions = np.arange(parents.shape[1])
        names = as_names(positions + 1 if names is None else names)
        if len(names) != len(positions):
            raise ValueError(f"expected {len(positions):,} names, got {len(names):,}")
        generations = _core.Parents(*parents).generations()
        if (generations < 0).any():
            raise _loop(names, parents, generations < 0)
        if generations.max(initial=0) > _core.MOST_GENERATIONS:
            raise ValueError(
                f"{names[generations.argmax()]!r} has {generations.max():,} generations of "
                f"ancestors in the pedigree; the limit is {_core.MOST_GENERATIONS:,}"
            )
        if (parents >= positions).any():
            order = np.argsort(generations.astype(np.int16), kind="stable")
            names, parents = names[order], _reordered(parents, order)
        return cls(names, parents[0], parents[1], int(ploidy))

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"Pedigree({len(self):,} individuals, ploidy {self.ploidy})"

    def __deepcopy__(self, memo: dict[int, Any]) -> "Pedigree":
        return self  # it never changes, and scikit-learn's clones then share what is cached

    def find(self, names: Any) -> np.ndarray:
        """The position of each name, or -1 if the pedigree lacks it."""
        names = as_names(names)
        places = self._index.get_indexer(pd.Index(names, dtype=object))
        for form in "NFC", "NFD":  # an accent is one character, or two as macOS may write it
            if missed := [k for k in np.flatnonzero(places < 0) if not names[k].isascii()]:
                spelled = pd.Index([normalize(form, names[k]) for k in missed], dtype=object)
                places[missed] = self._index.get_indexer(spelled)
        return places

    def with_founders(self, names: Any) -> "Pedigree":
        """The pedigree with those of the names that it lacks at its end, without parents."""
        names = as_names(names)
        if not len(new := pd.unique(names[self.find(names) < 0])):
            return self
        sires, dams = np.pad(self._positions, [(0, 0), (0, len(new))], constant_values=-1)
        grown = replace(self, names=np.concatenate([self.names, new]), sires=sires, dams=dams)
        return grown._knowing(self, lambda known: np.pad(known, (0, len(new))))

    def ancestry(self, mask: ArrayLike) -> np.ndarray:
        """The mask (N,) of the masked individuals and all their ancestors."""
        return self._parents.ancestry(np.asarray(mask, bool).view(np.uint8)).view(bool)

    def take(self, mask: ArrayLike) -> "Pedigree":
        """The pedigree of the masked individuals and all their ancestors, in the same order."""
        kept = np.flatnonzero(self.ancestry(mask))
        sires, dams = _reordered(self._positions, kept)
        part = replace(self, names=self.names[kept], sires=sires, dams=dams)
        return part._knowing(self, lambda known: known[kept])

    def merged(self, other: "Pedigree") -> "Pedigree":
        """This pedigree with the other's individuals, and with parents that only the other knows.

        Positions may change. An individual with different parents in the two is a ValueError.
        """
        whole = self.with_founders(other.names)
        places = whole.find(other.names)
        parents = whole._positions
        ours, theirs = parents[:, places], np.append(places, -1)[other._positions]
        differ = ((ours != theirs) & (ours >= 0) & (theirs >= 0)).any(axis=0)
        if len(rows := np.flatnonzero(differ)):
            raise _two_sets(whole.names, places[rows], ours[:, rows[0]], theirs[:, rows[0]])
        if (theirs <= ours).all():
            return whole
        parents[:, places] = np.maximum(ours, theirs)
        both = Pedigree.of_positions(parents[0], parents[1], whole.names, self.ploidy)
        return replace(both, notes=self.notes)

    def parents(self) -> pd.DataFrame:
        """The columns id, sire and dam, with None for an unknown parent."""
        names = np.append(self.names, np.array([None]))
        columns = {"id": self.names, "sire": names[self.sires], "dam": names[self.dams]}
        return pd.DataFrame(columns, dtype=object)

    def table(self) -> pd.DataFrame:
        """The columns id, sire, dam, generation and inbreeding."""
        return self.parents().assign(generation=self.generations, inbreeding=self.inbreeding)

    @cached_property
    def generations(self) -> np.ndarray:
        """Each individual's generation: 0 for founders, else one more than its later parent's."""
        return self._parents.generations()

    @cached_property
    def inbreeding(self) -> np.ndarray:
        """The chance that two of an individual's alleles at a locus are identical by descent."""
        return self._parents.inbreeding(self.ploidy, threads(None))

    @cached_property
    def diagonal(self) -> np.ndarray:
        """The diagonal of A, which is 1 without inbreeding."""
        return 1 + (self.ploidy - 1) * self.inbreeding

    @cached_property
    def sampling_variances(self) -> np.ndarray:
        """Each individual's Mendelian variance: D in A = (I - P)^-1 D (I - P)^-T."""
        return self._parents.sampling_variances(self.inbreeding)

    def inverse(self, n_jobs: int | None = None) -> "csr_array":
        """The inverse of A."""
        from scipy.sparse import csr_array

        values, columns, starts = self._parents.inverse(self.sampling_variances, threads(n_jobs))
        if starts[-1] < 2**31:  # or else SciPy would widen the columns
            starts = starts.astype(np.int32)
        return csr_array((values, columns, starts), shape=(len(self), len(self)))

    def times(self, right: ArrayLike, n_jobs: int | None = None) -> np.ndarray:
        """A @ right (Colleau 2002)."""
        product = self.ascend(right, n_jobs)
        columns = as_columns(product)
        columns *= self.sampling_variances[:, None]
        self._parents.descend(columns, threads(n_jobs))
        return product

    def descend(self, right: ArrayLike, n_jobs: int | None = None) -> np.ndarray:
        """(I - P)^-1 @ right, where P has a half for each known parent."""
        product = np.array(right, np.float64, order="C")
        self._parents.descend(as_columns(product), threads(n_jobs))
        return product

    def ascend(self, right: ArrayLike, n_jobs: int | None = None) -> np.ndarray:
        """(I - P)^-T @ right: the transpose of `descend`."""
        product = np.array(right, np.float64, order="C")
        self._parents.ascend(as_columns(product), threads(n_jobs))
        return product

    def given(self, known: ArrayLike, n_jobs: int | None = None) -> "Conditional":
        """The distribution of all values, given those of the individuals in the mask (N,)."""
        from .conditional import Conditional

        return Conditional(self, np.asarray(known, bool), threads(n_jobs))

    @property
    def _positions(self) -> np.ndarray:
        return np.array([self.sires, self.dams])

    @property
    def _parents(self) -> _core.Parents:
        return _core.Parents(self.sires, self.dams)

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.names, dtype=object)

    def _knowing(self, source: "Pedigree", carry: Any) -> "Pedigree":
        """This new pedigree, with its source's inbreeding carried over if that is at hand."""
        if "inbreeding" in vars(source):
            vars(self)["inbreeding"] = carry(source.inbreeding)
        return self


def coded(*columns: Any) -> tuple[np.ndarray, np.ndarray]:
    """The distinct names in the columns, and each cell's position among them, or -1 for a gap."""
    cells = np.stack([np.asarray(column, object) for column in columns], axis=1)
    codes, distinct = pd.factorize(cells.ravel())
    if (names := as_names(distinct)) is not distinct:  # 7 and "7" are one individual
        recoded, names = pd.factorize(names)
        codes = np.append(recoded, -1)[codes]
    return names, codes.reshape(cells.shape).T


def as_names(labels: Any) -> np.ndarray:
    """Identifiers as text objects. 7.0 is "7", as in a column of numbers that has gaps."""
    names = np.asarray(labels, object)
    if pd.api.types.infer_dtype(names, skipna=False) == "string":
        return names
    whole = (int(n) if isinstance(n, float) and n.is_integer() else n for n in names.tolist())
    return np.fromiter(map(str, whole), object, len(names))


def as_columns(values: np.ndarray) -> np.ndarray:
    """A view of values (n,) or (n, k) that has two dimensions."""
    return values[:, None] if values.ndim == 1 else values


def _reordered(parents: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The parents' positions (2, n) once the individuals are taken in this order."""
    places = np.full(parents.shape[1] + 1, -1, np.int32)
    places[order] = np.arange(len(order))
    return places[parents.take(order, axis=1)]


def _two_sets(names: np.ndarray, clashing: np.ndarray, *sets: np.ndarray) -> ValueError:
    first, second = (
        " x ".join(repr(names[parent]) if parent >= 0 else "unknown" for parent in pair)
        for pair in sets
    )
    message = f"{names[clashing[0]]!r} has two sets of parents: {first}, and {second}"
    if len(others := names[clashing[1:]]):
        message += f"; so have {len(others):,} more ({examples(others)})"
    return ValueError(message)


def _loop(names: np.ndarray, parents: np.ndarray, affected: np.ndarray) -> ValueError:
    """The error for the loop that is met by going up through the ``affected`` individuals."""
    steps: dict[int, int] = {}
    individual = int(affected.argmax())
    while individual not in steps:
        steps[individual] = len(steps)
        sire, dam = parents[:, individual].tolist()
        individual = sire if sire >= 0 and affected[sire] else dam
    loop = list(steps)[steps[individual] :]
    if len(loop) == 1:
        return ValueError(f"the pedigree has a loop: {names[individual]!r} is its own parent")
    shown = [repr(name) for name in names[loop[:_SHOWN_OF_A_LOOP]]]
    shown += ["..."] if len(loop) > _SHOWN_OF_A_LOOP else []
    return ValueError(
        f"the pedigree has a loop: {shown[0]} is its own ancestor "
        f"({' < '.join([*shown, shown[0]])}, each an offspring of the next)"
    )
