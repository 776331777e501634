"""Products with centred marker codes, whether the calls are packed or dosages."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from .. import _core
from ..data.calls import Calls
from ..runtime.resources import require_memory
from .algebra import in_range, product, row_products
from .encoding import Encoding
from .strips import thin_product

_STRIP_SAMPLES = 8192
_FLOAT64_VALUES = 1 << 23  # larger tables of dosages are held in float32


class Codes(Protocol):
    """A matrix Z (n, c) of codes. Relationships are ``Z Z' / encoding.mean_square``."""

    encoding: Encoding
    threads: int

    def take(self, rows: np.ndarray) -> Self:
        """The codes of some of the rows."""

    def dense(self, dtype: type) -> np.ndarray:
        """Z itself."""

    def times(self, right: np.ndarray) -> np.ndarray:
        """``Z @ right`` for `right` (c, k)."""

    def transpose_times(self, right: np.ndarray) -> np.ndarray:
        """``Z' @ right`` for `right` (n, k)."""

    def relationships(self, other: Self | None, dtype: type) -> np.ndarray:
        """The relationships (n, m) of its rows with those of `other`, or with its own."""

    def diagonal(self) -> np.ndarray:
        """Each row's relationship with itself, (n,) in float64."""


@dataclass
class DenseCodes:
    """Codes written out as floats."""

    values: np.ndarray
    encoding: Encoding
    threads: int

    def take(self, rows: np.ndarray) -> "DenseCodes":
        return replace(self, values=self.values[rows])

    def dense(self, dtype: type) -> np.ndarray:
        return self.values.astype(dtype, copy=False)

    def times(self, right: np.ndarray) -> np.ndarray:
        return in_range(lambda r: thin_product(self.values, r, self.threads), right)

    def transpose_times(self, right: np.ndarray) -> np.ndarray:
        return in_range(lambda r: thin_product(self.values, r, self.threads, True), right)

    def relationships(self, other: "DenseCodes | PackedCodes | None", dtype: type) -> np.ndarray:
        if isinstance(other, PackedCodes):
            return np.ascontiguousarray(other.relationships(self, dtype).T)
        block: np.ndarray = product(self.values, (other or self).values.T).astype(dtype, copy=False)
        block *= 1 / self.encoding.mean_square
        return block

    def diagonal(self) -> np.ndarray:
        return row_products(self.values, self.values) / self.encoding.mean_square


@dataclass
class PackedCodes:
    """Codes that the C++ core makes from two bits a call as it goes."""

    calls: Calls
    encoding: Encoding
    threads: int

    def take(self, rows: np.ndarray) -> "PackedCodes":
        return replace(self, calls=self.calls.take(rows, self.threads))

    def dense(self, dtype: type) -> np.ndarray:
        return _written_out(self.calls, self.encoding, dtype, self.threads)

    def times(self, right: np.ndarray) -> np.ndarray:
        return in_range(self._matrix.times, right)

    def transpose_times(self, right: np.ndarray) -> np.ndarray:
        return in_range(self._matrix.transpose_times, right)

    def relationships(self, other: "DenseCodes | PackedCodes | None", dtype: type) -> np.ndarray:
        if isinstance(other, DenseCodes):
            return (self.times(other.values.T) / self.encoding.mean_square).astype(dtype)

        def among(rows: "PackedCodes") -> np.ndarray:
            total = None
            for weight, markers in self._classes:
                block = _core.centered_products(
                    rows._inputs(markers),
                    None if other is None else other._inputs(markers),
                    self.encoding.centres[markers],
                    dtype == np.float32,
                    self.threads,
                )
                block *= weight / self.encoding.mean_square
                total = block if total is None else np.add(total, block, out=total)
            return np.asarray(total)

        if other is None or len(self._classes) == 1:
            return among(self)
        result: np.ndarray = np.empty((self.calls.samples, other.calls.samples), dtype)
        for rows, part in self._strips():
            result[rows] = among(part)
        return result

    def diagonal(self) -> np.ndarray:
        classes, centres = self._classes, self.encoding.centres
        if len(classes) == 1:  # new individuals may differ where the training ones did not
            classes = [*classes, (-classes[0][0], np.flatnonzero(self.encoding.multipliers == 0))]
        squares = np.zeros(self.calls.samples)
        for weight, markers in classes:
            # Taking some of the markers copies them, so that is done by strips.
            whole = isinstance(markers, slice)
            for rows, part in [(slice(None), self)] if whole else self._strips():
                if centres[markers].size:
                    inputs = part._inputs(markers)
                    squares[rows] += weight * _core.centered_squares(
                        inputs, centres[markers], self.threads
                    )
        return squares / self.encoding.mean_square

    @functools.cached_property
    def _classes(self) -> list[tuple[float, np.ndarray | slice]]:
        """The markers of each weight. Those of weight 0 are constant in training, and can join."""
        multipliers = self.encoding.multipliers
        levels = np.unique(multipliers[multipliers > 0]).tolist()
        if len(levels) == 1:
            return [(levels[0] ** 2, slice(None))]
        return [(level**2, np.flatnonzero(multipliers == level)) for level in levels]

    def _strips(self) -> Iterator[tuple[slice, "PackedCodes"]]:
        """Ranges of samples, few enough to copy."""
        for start in range(0, self.calls.samples, _STRIP_SAMPLES):
            stop = min(start + _STRIP_SAMPLES, self.calls.samples)
            calls = Calls(self.calls.values[:, start // 4 : (stop + 3) // 4], stop - start, 2)
            yield slice(start, stop), replace(self, calls=calls)

    def _inputs(self, markers: np.ndarray | slice) -> _core.Inputs:
        values = np.ascontiguousarray(self.calls.values[markers])
        coding = _core.HETEROZYGOSITY if self.encoding.dominance else _core.ALLELE_COUNTS
        return replace(self.calls, values=values).inputs(coding)

    @functools.cached_property
    def _matrix(self) -> _core.Matrix:
        e = self.encoding
        return _core.Matrix(self._inputs(slice(None)), e.centres, e.multipliers, self.threads)


def encode(calls: Calls, encoding: Encoding, threads: int) -> Codes:
    """The codes of `calls`."""
    if calls.packed:
        return PackedCodes(calls, encoding, threads)
    require_memory(
        4 * calls.values.size,
        "Centring the dosages",
        "Round them to hard calls, which take two bits each, or use fewer markers.",
    )
    dtype = np.float64 if calls.values.size <= _FLOAT64_VALUES else np.float32
    return DenseCodes(_written_out(calls, encoding, dtype, threads), encoding, threads)


def _written_out(calls: Calls, e: Encoding, dtype: type, threads: int) -> np.ndarray:
    single = dtype == np.float32
    return _core.centered_scores(
        calls.inputs(), e.dominance, e.ploidy, e.centres, e.multipliers, single, threads
    )
