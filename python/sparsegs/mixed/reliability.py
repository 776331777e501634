"""Reliabilities of breeding values: the share of an individual's genetic variance that is known."""

from dataclasses import dataclass, replace

import numpy as np

from ..data.calls import Calls
from .algebra import precision, product, row_products
from .codes import encode
from .encoding import Encoding
from .predictors import blocks

_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Reliability:
    """``factor g' matrix g / G + rest``, where G is an individual's relationship with itself.

    g holds its relationships with m reference individuals: all the training ones in the direct
    system, and a sample in the iterative one. With markers but no `reference`, g holds its codes.

    Attributes:
        known: The training individuals' own reliabilities, where the formula is only for others.
    """

    matrix: np.ndarray  # (m, m)
    factor: float
    rest: float = 0.0
    reference: Calls | None = None
    known: np.ndarray | None = None

    def mapped(self, offset: float, slope: float) -> "Reliability":
        """The reliabilities ``offset + slope r``, where r are these."""
        known = None if self.known is None else offset + slope * self.known
        return replace(
            self, factor=slope * self.factor, rest=offset + slope * self.rest, known=known
        )

    def line_to(self, other: "Reliability") -> tuple[float, float]:
        """The offset and the slope with which these were `mapped` to the `other`."""
        slope = other.factor / self.factor
        return other.rest - slope * self.rest, slope

    def of_relationships(self, block: np.ndarray, own: np.ndarray) -> np.ndarray:
        """The reliabilities (rows,) of individuals whose g are the rows of `block`."""
        explained = self.factor * row_products(product(self.matrix, block.T).T, block)
        return np.clip(explained / np.maximum(own, _TINY) + self.rest, 0, 1)

    def of_calls(
        self,
        calls: Calls,
        encoding: Encoding,
        levels: np.ndarray | None,
        threads: int,
        lost: np.ndarray | None = None,
    ) -> np.ndarray:
        """The reliabilities (rows,) of genotypes. `levels` has each one's place in `known`, or -1.

        Nothing is known of the variance at the markers that an individual lacks. For one whose
        calls were imputed, `lost` has the share that is unknown instead; for the others, NaN.
        """
        codes, dtype = encode(calls, encoding, threads), precision(len(self.matrix))
        reference = self.reference and encode(self.reference, encoding, threads)
        values, variances = np.empty((2, calls.samples))
        for rows, some, own in blocks(codes):
            if reference:
                block = some.relationships(reference, dtype)
            else:
                block = some.dense(dtype) * encoding.mean_square**-0.5
            values[rows], variances[rows] = self.of_relationships(block, own), own
        if levels is not None and self.known is not None:
            values = np.where(levels < 0, values, self.known[levels].clip(0, 1))
        return values * called_shares(calls, encoding, variances, lost, threads)


def called_shares(
    calls: Calls, encoding: Encoding, own: np.ndarray, lost: np.ndarray | None, threads: int
) -> np.ndarray:
    """The share (rows,) of each individual's variance that its calls show. See `of_calls`."""
    lacking = calls.missing(encoding.variance_shares(), threads)
    kept = own / np.maximum(own + lacking, _TINY)
    return kept if lost is None else np.where(np.isnan(lost), kept, 1 - lost)
