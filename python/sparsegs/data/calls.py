"""Genotypes or any other array as bare allele counts, at two bits each where they allow it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from .arrays import value_range
from .coding import lowest_code
from .genotypes import GAPS, Genotypes, numeric_matrix


@dataclass(frozen=True)
class Calls:
    """Allele counts without labels: the bytes of a .bed file, or floats (samples, markers)."""

    values: np.ndarray
    samples: int
    ploidy: int  # 0 for numbers that are no allele counts

    @property
    def packed(self) -> bool:
        return self.values.dtype == np.uint8

    @property
    def markers(self) -> int:
        return self.values.shape[0 if self.packed else 1]

    def inputs(self, coding: Any = _core.ALLELE_COUNTS) -> _core.Inputs:
        """The core's view of the calls; `coding` gives the values of packed ones."""
        if not self.packed:
            return _core.Inputs.dense(self.values)
        return _core.Inputs.packed(self.values, self.samples, coding)

    def take(self, rows: np.ndarray, threads: int = 0) -> "Calls":
        """A copy of some samples."""
        if self.packed and _fill_whole_bytes(rows):
            whole_bytes = self.values[:, rows[0] // 4 : (rows[0] + len(rows)) // 4]
            return Calls(whole_bytes.copy(), len(rows), self.ploidy)
        values = (
            _core.take_samples(self.inputs(), rows, threads) if self.packed else self.values[rows]
        )
        return Calls(values, len(rows), self.ploidy)

    def shuffled(self, segments: int, threads: int) -> "Calls":
        """New samples, made of runs of markers that each come from another of these."""
        generator, parts = np.random.default_rng(0), []
        axis = 0 if self.packed else 1
        for values in np.array_split(self.values, min(segments, self.markers), axis):
            run = replace(self, values=np.ascontiguousarray(values))
            parts.append(run.take(generator.permutation(self.samples), threads).values)
        return replace(self, values=np.concatenate(parts, axis))

    def missing(self, values: np.ndarray, threads: int) -> np.ndarray:
        """For each sample, the sum of the `values` (p,) of the markers that it lacks."""
        if not self.packed:
            return np.array([values[np.isnan(row)].sum() for row in self.values])
        gaps = _core.Matrix(self.inputs(GAPS), np.zeros(len(values)), threads=threads)
        return gaps.times(values[:, None])[:, 0].astype(np.float64)

    def copy(self) -> "Calls":
        """Calls that no longer depend on the caller's array or file."""
        return replace(self, values=np.array(self.values))


@dataclass(frozen=True)
class Reading:
    """Arrays are read as ``(X - lowest) / unit``, which runs from 0 to 2 in training."""

    lowest: float
    unit: float
    ploidy: int

    @classmethod
    def of(cls, X: Any) -> "Reading":
        """Recognises counts from 0 to 2 and codes from -1 to 1."""
        if isinstance(X, Genotypes):
            return cls(0.0, 1.0, X.ploidy)
        values = numeric_matrix(X)
        low, high = map(float, value_range(values))
        if (lowest := lowest_code(low, high)) is not None:
            return cls(float(lowest), 1.0, 2)
        return cls(low, (high / 2 - low / 2) or 1.0, 0)

    def calls(self, X: Any) -> Calls:
        """`X` as calls, at two bits where it allows that."""
        if isinstance(X, Genotypes) and (self.lowest, self.unit) == (0, 1):
            values = X.dosages if X.packed is None else X.packed
            assert values is not None
            return Calls(values, len(X), self.ploidy)
        values = numeric_matrix(X)
        packed = _core.pack(values, int(self.lowest)) if self.ploidy == 2 else None
        if packed is not None:
            return Calls(packed, len(values), 2)
        if (self.lowest, self.unit) != (0, 1) or values.dtype.kind != "f":
            values = (values - self.lowest) / self.unit
        return Calls(values, len(values), self.ploidy)


def _fill_whole_bytes(rows: np.ndarray) -> bool:
    """Whether the samples are consecutive, and begin and end with a byte of four calls."""
    aligned = len(rows) > 0 and rows[0] % 4 == 0 and len(rows) % 4 == 0
    return bool(aligned and (np.diff(rows) == 1).all())
