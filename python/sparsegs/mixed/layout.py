"""What a mixed model knows of its records besides genotypes and response."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lstsq, qr

from .algebra import Array, namespace, product

PERMANENT = "permanent"
"""The effect that the repeated records of an individual share, and that is not inherited."""


@dataclass(frozen=True)
class Layout:
    design: np.ndarray  # (n, 1 + k): the intercept and the fixed effects
    basis: np.ndarray  # orthonormal columns of the same span
    weights: np.ndarray  # (n,) with mean 1
    mean_weight: float  # as they were given
    individuals: np.ndarray  # (n,) codes from 0
    repeated: bool  # whether some individual has several records

    @classmethod
    def of(
        cls, n: int, design: np.ndarray | None, weights: np.ndarray | None, codes: np.ndarray | None
    ) -> "Layout":
        full = np.ones((n, 1)) if design is None else np.column_stack([np.ones(n), design])
        mean = 1.0 if weights is None else float(weights.mean())
        weights = np.ones(n) if weights is None else weights / mean
        codes = np.arange(n) if codes is None else np.unique(codes, return_inverse=True)[1]
        repeated = bool(0 < codes.max() < n - 1)
        codes = codes if repeated else np.arange(n)
        return cls(full, qr(full, mode="economic")[0], weights, mean, codes, repeated)

    def residuals(self, y: np.ndarray) -> np.ndarray:
        """`y` (n,) less its least-squares fit on the fixed effects."""
        return y - product(self.basis, product(self.basis.T, y))

    def coefficients(self, y: np.ndarray) -> np.ndarray:
        """The intercept and the fixed effects (1 + k,) that fit `y` by weighted least squares."""
        root = np.sqrt(self.weights)
        sizes = np.maximum(np.abs(self.design).max(axis=0), np.finfo(float).tiny)
        scaled = self.design / sizes * root[:, None]
        return lstsq(scaled, y * root, lapack_driver="gelsy")[0] / sizes

    def subsets(self, size: int, most: int, generator: np.random.Generator) -> list[np.ndarray]:
        """Random sets of up to `size` records, which keep an individual's records together."""
        ranks = generator.permutation(len(self.individuals))[self.individuals]
        order = np.argsort(ranks, kind="stable")[: most * size]
        return [np.sort(rows) for rows in np.array_split(order, -(-len(order) // size))]

    def permanent_kernel(self, rows: np.ndarray | slice, like: Array) -> dict[str, Array]:
        """The kernel among `rows`, by its name, if records repeat."""
        if not self.repeated:
            return {}
        codes = namespace(like).asarray(self.individuals[rows])
        return {PERMANENT: (codes[:, None] == codes).astype(like.dtype)}
