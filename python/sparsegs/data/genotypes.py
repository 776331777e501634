"""Allele counts with their identifiers, kept at two bits a call wherever they allow it."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _core
from ..runtime.parameters import as_whole
from .coding import LOWEST_CODES, SLACK, lowest_code
from .markers import MarkerMap, text_array
from .r_values import with_gaps

GAPS = (0, 1, 0, 0)
"""The coding of packed calls that gives 1 for a missing call, and 0 for any other."""

_BLOCK_VALUES = 1 << 22


class Genotypes:
    """A samples x markers matrix of allele counts.

    Index it as ``geno[rows]`` or ``geno[rows, columns]``, with numbers, slices, masks or
    identifiers. ``np.asarray(geno)`` expands it, with NaN for a missing call.

    Args:
        counts: Shape ``(n, p)``: copies of the counted allele, whole or fractional, NaN if missing.
            Diploid counts coded -1/0/1 are moved to 0/1/2. A data frame brings its own labels.
        samples: ``n`` distinct identifiers; by default "1", "2", ...
        markers: ``p`` names, or a `MarkerMap`.
        ploidy: The largest possible count.
        copy: If False, float32 dosages that are complete and in range are used where they lie.

    Attributes:
        samples: Identifiers, shape ``(n,)``.
        families: PLINK's family identifiers, shape ``(n,)``, or None.
        marker_map: Names, places and alleles, as far as they are known.
        packed: Shape ``(p, ceil(n / 4))`` in the coding of a .bed file, for diploid hard calls.
        dosages: float32 of shape ``(n, p)``, where ``packed`` is None.
        names_reference: Whether each marker's other allele is the reference genome's, as in VCF.
        notes: What a reader skipped or recoded, a line each.
    """

    ndim = 2
    samples: np.ndarray
    families: np.ndarray | None = None
    marker_map: MarkerMap
    packed: np.ndarray | None = None
    dosages: np.ndarray | None = None
    ploidy: int = 2
    names_reference: bool = False
    notes: tuple[str, ...] = ()

    def __init__(
        self,
        counts: ArrayLike,
        samples: Any = None,
        markers: Any = None,
        *,
        ploidy: int = 2,
        copy: bool = True,
    ) -> None:
        ploidy = as_whole(ploidy)
        if not isinstance(ploidy, int | np.integer) or ploidy < 1:
            raise ValueError(f"ploidy must be a positive whole number, got {ploidy!r}")
        values = numeric_matrix(counts)
        if samples is None and hasattr(counts, "columns"):
            samples = getattr(counts, "index", None)
        self._label(values.shape, samples, column_names(counts) if markers is None else markers)
        self.ploidy = int(ploidy)
        coded = _pack(values) if ploidy == 2 else None
        if coded is not None:
            self.packed = coded[0]
        elif not copy and _float32_up_to(values, self.ploidy):
            self.dosages = values
        else:
            self.dosages = self._checked_dosages(values)

    @classmethod
    def from_packed(
        cls, packed: np.ndarray, n_samples: int, samples: Any = None, markers: Any = None
    ) -> "Genotypes":
        """Wraps, without copying, the ``(p, ceil(n_samples / 4))`` bytes of a .bed file."""
        geno = cls.__new__(cls)
        geno.packed = np.ascontiguousarray(packed)
        geno._label(_core.Inputs.packed(geno.packed, n_samples).shape, samples, markers)
        return geno

    @classmethod
    def from_dosages(
        cls, dosages: np.ndarray, samples: Any, markers: Any, ploidy: int
    ) -> "Genotypes":
        """Wraps, without copying or checking, float32 counts ``(n, p)`` from 0 to ``ploidy``."""
        geno = cls.__new__(cls)
        geno.dosages, geno.ploidy = dosages, ploidy
        geno._label(dosages.shape, samples, markers)
        return geno

    def _label(self, shape: tuple[int, ...], samples: Any, markers: Any) -> None:
        n, p = shape
        samples = [samples] if isinstance(samples, str) else samples
        self.samples = text_array(range(1, n + 1) if samples is None else samples)
        self.marker_map = markers if isinstance(markers, MarkerMap) else MarkerMap(p, markers)
        if self.shape != shape:
            raise ValueError(
                f"got {len(self.samples)} identifiers and {len(self.marker_map)} markers "
                f"for a matrix of {n} samples x {p} markers"
            )
        require_distinct(self.samples, "genotypes")

    def _checked_dosages(self, values: np.ndarray) -> np.ndarray:
        low = np.fmin.reduce(values, axis=0, dtype=float, initial=np.inf)
        high = np.fmax.reduce(values, axis=0, dtype=float, initial=-np.inf)
        lowest = lowest_code(
            low.min(initial=np.inf), high.max(initial=-np.inf), self.ploidy, certain=True
        )
        if lowest is None:  # blame a value outside the coding that more markers show
            lowest = -int(self.ploidy == 2 and np.mean(low < -SLACK) > np.mean(high > 1 + SLACK))
            j = int(((low < lowest - SLACK) | (high > lowest + self.ploidy + SLACK)).argmax())
            i = int(np.nanargmax(np.abs(values[:, j] - (lowest + self.ploidy / 2))))
            raise ValueError(
                f"marker {self.markers[j]!r} has the value {values[i, j]:g} for sample "
                f"{self.samples[i]!r}, outside {lowest} to {lowest + self.ploidy}; correct it, "
                "mark it as missing, or give the ploidy"
            )
        dosages = np.subtract(values, lowest, dtype=np.float32)
        return np.clip(dosages, 0, self.ploidy, out=dosages)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.samples), len(self.marker_map)

    @cached_property
    def markers(self) -> np.ndarray:
        """Marker names, shape ``(p,)``; one is made up for a marker that has none."""
        return self.marker_map.labels()

    def __len__(self) -> int:
        return len(self.samples)

    def __repr__(self) -> str:
        kind = "hard calls" if self.dosages is None else f"dosages from 0 to {self.ploidy}"
        return f"Genotypes({self.shape[0]:,} samples x {self.shape[1]:,} markers, {kind})"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("genotypes cannot become an array without a copy")
        wanted = np.dtype(np.float64 if dtype is None else dtype)
        if wanted.kind != "f" and self.call_rates().min(initial=1) < 1:
            raise ValueError(f"missing calls cannot be held in an array of {wanted}")
        if self.dosages is not None:
            return self.dosages.astype(wanted)
        if wanted.kind != "f":
            counts = _core.Inputs.packed(self.packed, len(self), (2, 0, 1, 0))  # type: ignore[arg-type]
            return _core.unpack(counts, np.dtype(np.int8)).astype(wanted, copy=False)
        direct = np.dtype(np.float64 if wanted.itemsize > 4 else np.float32)
        return _core.unpack(self.inputs(), direct).astype(wanted, copy=False)

    def __getitem__(self, key: Any) -> "Genotypes":
        rows, columns = (*key, ...)[:2] if isinstance(key, tuple) else (key, ...)
        geno = self
        if columns is not ...:
            indices = _indices(columns, self.markers, "marker")
            if not _is_everything(indices, self.shape[1]):
                geno = self.recode(indices, False, self.marker_map.take(indices))
        indices = _indices(rows, self.samples, "sample")
        if _is_everything(indices, len(self)):
            return geno
        return geno._replace(
            samples=geno.samples[indices],
            families=None if geno.families is None else geno.families[indices],
            packed=None if geno.packed is None else _core.take_samples(geno.inputs(), indices),
            dosages=None if geno.dosages is None else geno.dosages[indices],
        )

    def _replace(self, **changes: Any) -> "Genotypes":
        geno = Genotypes.__new__(Genotypes)
        vars(geno).update(vars(self), **changes)
        vars(geno).pop("markers", None)
        return geno

    def with_calls(self, calls: np.ndarray) -> "Genotypes":
        """The same individuals and markers with other calls: a row for each marker, as stored."""
        return self._replace(
            **({"packed": calls} if self.dosages is None else {"dosages": calls.T})
        )

    def recode(self, columns: np.ndarray, flipped: ArrayLike, markers: MarkerMap) -> "Genotypes":
        """Takes ``columns`` (-1: all missing), counting the other allele where ``flipped``."""
        flips = np.broadcast_to(flipped, columns.shape)
        if _is_everything(columns, self.shape[1]) and not flips.any():
            return self._replace(marker_map=markers)
        if self.dosages is None:
            packed = _core.take_markers(self.inputs(), columns, flips)
            return self._replace(marker_map=markers, packed=packed)
        dosages = self.dosages[:, columns]
        np.subtract(self.ploidy, dosages, out=dosages, where=flips)
        dosages[:, columns < 0] = np.nan
        return self._replace(marker_map=markers, dosages=dosages)

    def inputs(self, heterozygosity: bool = False) -> _core.Inputs:
        """The core's view of the counts, or of heterozygosity: ``1 - |2 x / ploidy - 1|``."""
        if self.packed is not None:
            coding = _core.HETEROZYGOSITY if heterozygosity else _core.ALLELE_COUNTS
            return _core.Inputs.packed(self.packed, len(self), coding)
        assert self.dosages is not None
        if not heterozygosity:
            return _core.Inputs.dense(self.dosages)
        values = self.ploidy - self.dosages
        np.minimum(values, self.dosages, out=values)
        values *= 2 / self.ploidy
        return _core.Inputs.dense(values)

    def totals(self) -> tuple[np.ndarray, np.ndarray]:
        """Each marker's sum of counts and its number of calls, both of shape ``(p,)``."""
        if self.dosages is not None:
            return column_totals(self.dosages)
        codes = _core.count_codes(self.inputs())
        return 2.0 * codes[:, 0] + codes[:, 2], len(self) - codes[:, 1]

    def means(self) -> np.ndarray:
        """Each marker's mean count over its calls, shape ``(p,)``; 0 where it has none."""
        sums, calls = self.totals()
        return sums / np.maximum(calls, 1)

    def call_rates(self) -> np.ndarray:
        """The share of samples in which each marker is called, shape ``(p,)``."""
        return self.totals()[1] / max(len(self), 1)

    def filter(self, min_maf: float = 0.0, min_call_rate: float = 0.0) -> "Genotypes":
        """The markers with at least this minor allele frequency and this call rate."""
        if not (0 <= min_maf <= 0.5 and 0 <= min_call_rate <= 1):
            raise ValueError(
                "the minor allele frequency must lie from 0 to 0.5 and the call rate from 0 to 1, "
                f"got {min_maf} and {min_call_rate}"
            )
        sums, calls = self.totals()
        alleles = self.ploidy * calls
        common = np.minimum(sums, alleles - sums) / np.maximum(alleles, 1) >= min_maf
        called = calls / max(len(self), 1) >= min_call_rate
        if not (common & called).any():
            raise ValueError(f"none of the {self.shape[1]:,} markers passes the filters")
        note = (
            f"filters dropped {np.sum(~called):,} markers for call rate "
            f"and {np.sum(called & ~common):,} for allele frequency"
        )
        return self[:, common & called]._replace(notes=(*self.notes, note))


def as_genotypes(X: Any) -> Genotypes:
    """``X`` itself, or an array or data frame of diploid counts wrapped as `Genotypes`."""
    return X if isinstance(X, Genotypes) else Genotypes(X)


def core_inputs(X: Any, threads: int = 0) -> _core.Inputs:
    """The core's view of ``X``, with the same values; an array of genotype codes gets packed."""
    if isinstance(X, Genotypes):
        return X.inputs()
    values = numeric_matrix(X)
    coded = _pack(values, threads)
    if coded is None:
        return _core.Inputs.dense(values)
    packed, lowest = coded
    return _core.Inputs.packed(packed, len(values), [c + lowest for c in _core.ALLELE_COUNTS])


def numeric_matrix(X: Any) -> np.ndarray:
    """``X`` as a 2-D array of real numbers, without a copy where it already is one."""
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    frame = hasattr(X, "iloc")
    values = X.to_numpy() if frame else np.asarray(X)
    if frame or values.dtype.kind == "i":  # a frame of integers and floats gives floats
        values = with_gaps(values)
    if values.dtype.kind not in "biufc":
        try:
            values = X.to_numpy(float, na_value=np.nan) if frame else values.astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"genotypes must be numbers: {error}") from None
    if values.ndim != 2 or values.dtype.kind == "c":
        raise ValueError(
            "expected a real matrix of samples x markers, "
            f"got {values.dtype} of shape {values.shape}"
        )
    return values


def column_names(X: Any) -> np.ndarray | None:
    """A data frame's column labels, unless they are only pandas' default numbering."""
    columns = getattr(X, "columns", None)
    if columns is None:
        return None
    names = text_array(columns)
    numbered = all(name == j for j, name in enumerate(columns))
    return None if numbered else names


def column_totals(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum and the number of each column's values that are not NaN."""
    n, p = values.shape
    sums, calls = np.zeros(p), np.zeros(p, np.int64)
    step = max(1, _BLOCK_VALUES // max(p, 1))
    for first in range(0, n, step):
        block = values[first : first + step]
        present = ~np.isnan(block)
        sums += np.where(present, block, 0).sum(axis=0, dtype=np.float64)
        calls += present.sum(axis=0)
    return sums, calls


def clear_padding(packed: np.ndarray, samples: int) -> None:
    """Zeroes, in place, the bits after the last sample in each marker's bytes."""
    packed[:, -1] &= 0xFF >> 2 * (-samples % 4)


def require_distinct(identifiers: Any, source: object) -> None:
    """Raises ValueError naming an identifier that occurs twice."""
    if len(set(identifiers)) < len(identifiers):
        name, count = Counter(identifiers).most_common(1)[0]
        raise ValueError(f"the identifier {name!r} occurs {count} times in the {source}")


def _pack(values: np.ndarray, threads: int = 0) -> tuple[np.ndarray, int] | None:
    """The packed form and the lowest code, if the values are all 0/1/2 or all -1/0/1."""
    for lowest in LOWEST_CODES:
        packed = _core.pack(values, lowest, threads)
        if packed is not None:
            return packed, lowest
    return None


def _float32_up_to(values: np.ndarray, highest: int) -> bool:
    """Whether all are float32 from 0 to ``highest``. As bits, NaN and negatives are larger."""
    limit = np.float32(highest).view(np.uint32)
    return values.dtype == np.float32 and bool(values.view(np.uint32).max(initial=0) <= limit)


def _indices(key: Any, labels: np.ndarray, kind: str) -> np.ndarray:
    if not (isinstance(key, slice) or key is ...):
        key = np.atleast_1d(key)
        if key.ndim != 1:
            raise IndexError(f"{kind}s are selected by a one-dimensional index")
        if key.dtype.kind in "OUT" or key.size == 0:
            place = {label: i for i, label in enumerate(labels)}
            try:
                return np.array([place[label] for label in key.tolist()], dtype=np.intp)
            except KeyError as error:
                raise KeyError(f"no {kind} is named {error}") from None
    return np.arange(len(labels))[key]


def _is_everything(indices: np.ndarray, size: int) -> bool:
    return len(indices) == size and bool((indices == np.arange(size)).all())
