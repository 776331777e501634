"""Genetic values of new genotypes, from what a mixed model of markers has stored."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from .. import _core
from ..data.calls import Calls, Reading
from .algebra import in_range, precision, ranges
from .codes import Codes, encode
from .encoding import Encoding
from .strips import thin_product

_BLOCK_ROWS = 2048  # new individuals at a time: enough for the full speed of their relationships


def gaussian_kernel(
    block: np.ndarray, rows: np.ndarray, columns: np.ndarray, rate: float, threads: int
) -> np.ndarray:
    """``exp(-rate d)``, from a `block` of relationships and its `rows`' and `columns`' own."""
    return _core.gaussian_kernel(np.ascontiguousarray(block), rows, columns, rate, threads)


def less_linear_term(
    kernel: np.ndarray, block: np.ndarray, rows: np.ndarray, columns: np.ndarray, rate: float
) -> None:
    """Takes from a Gaussian `kernel`, in place, its term that is linear in the `block`."""
    left, right = (np.exp(-rate * own / 2).astype(kernel.dtype) for own in (rows, columns))
    for some in ranges(len(block), 64):
        kernel[some] -= block[some] * np.outer(rate * left[some], right)


@dataclass(frozen=True)
class Component:
    """A kernel's value: ``exp(-fading G_ii / 2) codes @ effects + exp(-rate d) @ dual``."""

    encoding: int  # its place among the predictor's
    effects: np.ndarray | None  # (codes,)
    rate: float = 0.0
    dual: np.ndarray | None = None  # (reference individuals,)
    curved_only: bool = False  # whether the dual is for the kernel less its linear term
    fading: float = 0.0  # only in the large form of model format 1


@dataclass(frozen=True)
class MarkerPredictor:
    """Takes calls that are aligned with the training markers.

    That of a joint model has a further axis, of the traits, on its effects, duals and values.
    """

    reading: Reading
    encodings: list[Encoding]  # the additive one first
    parts: dict[str, Component]
    reference: Calls | None  # the training individuals that Gaussian kernels compare with
    breeding_effects: np.ndarray  # (p,) average effects, per unit of the additive codes

    @property
    def marker_effects(self) -> np.ndarray:
        """The average effect (p,) of one more copy of the counted allele."""
        return self.breeding_effects / self.reading.unit

    def components(self, calls: Calls, threads: int) -> dict[str, np.ndarray]:
        """Each kernel's part (rows,) of the genetic values."""
        traits = self.breeding_effects.shape[1:]
        shape = calls.samples, math.prod(traits)
        values = {name: np.zeros(shape) for name in self.parts or ["additive"]}
        for place in {part.encoding for part in self.parts.values()}:
            parts = {name: part for name, part in self.parts.items() if part.encoding == place}
            codes = encode(calls, self.encodings[place], threads)
            for name, part in parts.items():
                if part.effects is not None:
                    values[name] += codes.times(part.effects.reshape(-1, shape[1]))
            duals = {name: part.dual for name, part in parts.items() if part.dual is not None}
            if not duals or self.reference is None:
                continue
            reference = encode(self.reference, codes.encoding, threads)
            theirs = reference.diagonal()
            for rows, some, own in blocks(codes):
                block = some.relationships(reference, precision(len(theirs)))
                for name, dual in duals.items():
                    kernel = gaussian_kernel(block, own, theirs, parts[name].rate, threads)
                    if parts[name].curved_only:
                        less_linear_term(kernel, block, own, theirs, parts[name].rate)
                    times = partial(thin_product, kernel, threads=threads)
                    values[name][rows] *= np.exp(-parts[name].fading * own[:, None] / 2)
                    values[name][rows] += in_range(times, dual.reshape(-1, shape[1]))
        return {name: part.reshape(calls.samples, *traits) for name, part in values.items()}

    def reliance(self) -> np.ndarray:
        """The variance (p,) of each marker's part of the breeding values, up to a factor."""
        effects = self.breeding_effects
        return (effects / (np.abs(effects).max() or 1)) ** 2 * self.encodings[0].variance_shares()


def blocks(codes: Codes) -> Iterator[tuple[slice, Codes, np.ndarray]]:
    """Ranges of individuals, with their codes and their relationships with themselves."""
    own = codes.diagonal()
    for rows in ranges(len(own), _BLOCK_ROWS):
        some = codes if len(own) <= _BLOCK_ROWS else codes.take(np.arange(len(own))[rows])
        yield rows, some, own[rows]
