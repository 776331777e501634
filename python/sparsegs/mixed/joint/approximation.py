"""A joint model near the true one that can be solved directly, whatever its size.

The genetic terms keep their leading directions, among the individuals and among the traits. What
those leave is taken as independent between individuals. With the permanent effect and the residual
it makes a small block for each individual, by which the records are whitened.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import qr

from ...data.elimination import TooCrossedError
from ...data.joint_records import JointRecords
from ...data.least_squares import LeastSquares, incidence
from ..absorption import AbsorbedModel, Absorption
from ..algebra import product, ranges, row_products
from ..approximation import RANK
from ..probes import signs
from ..sketch import LowRank, leading_loadings
from ..strips import each_range, each_strip, stacked, thin_product
from .blocks import Blocks
from .noise import root_of
from .system import Covariances
from .terms import JointTerm

_MOST_FEATURES = 1536  # directions among the individuals times those among the traits
_ALL_DIRECTIONS = 10  # of up to so many traits are kept; of more, only the leading ones
_LEADING_DIRECTIONS = 6
_MOST_BLOCK_RECORDS = 64  # an individual with more has several blocks
_LARGEST_CORE = 4000  # of crossed levels
_ROUNDING = 1e-5  # of the diagonal of float32 products
_PROBES = 16


class Leading:
    """The directions F (genotyped, r) that lead among the individuals, in all genetic `terms`.

    Attributes:
        weights: By each term's place, the multiple of ``F F'`` that its structure is along them.
        gram: ``L'L`` of the terms' sketch L, if they have just one.
    """

    def __init__(self, records: JointRecords, terms: Sequence[JointTerm], threads: int) -> None:
        genetic = {k: term.structure for k, term in enumerate(terms) if term.related}
        count = records.count
        self.directions = count if count <= _ALL_DIRECTIONS else _LEADING_DIRECTIONS
        sketches: dict[LowRank, float] = {}
        for factor, sketch in (pair for s in genetic.values() for pair in s.sketches()):
            sketches[sketch] = sketches.get(sketch, 0) + factor / len(genetic)
        self.loadings = np.zeros((records.genotyped, 0), np.float32)
        self.gram = np.zeros((0, 0), np.float32)
        self.weights = dict.fromkeys(genetic, 0.0)
        if sketches:
            rank = min(RANK, _MOST_FEATURES // self.directions)
            if len(sketches) > 1:
                self.loadings = leading_loadings([(f, s) for s, f in sketches.items()], rank)
            else:
                self.loadings, self.gram = _principal_loadings(next(iter(sketches)), rank)
            gram = product(self.loadings.T, self.loadings).astype(np.float64)
            gram.flat[:: len(gram) + 1] *= 1 + _ROUNDING
            draws = signs(np.random.default_rng(0), len(gram), _PROBES)
            probes = thin_product(self.loadings, np.linalg.solve(gram, draws), threads)
            for k, structure in genetic.items():
                forms = (f * np.sum(probes * s.times(probes)) for f, s in structure.sketches())
                self.weights[k] = float(sum(forms) / draws.size)
        self.squares = np.zeros(records.levels)
        self.squares[: len(self.loadings)] = row_products(self.loadings, self.loadings)


def _principal_loadings(sketch: LowRank, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """The sketch's loadings along its leading directions, by subspace iteration; and ``L'L``."""
    loadings, threads = sketch.loadings, sketch.threads
    gram = np.sum([*each_strip(lambda s: loadings[s].T @ loadings[s], len(loadings), threads)], 0)
    basis = signs(np.random.default_rng(0), len(gram), min(rank, len(gram))).astype(np.float32)
    for _ in range(2):
        basis = qr(product(gram, basis), mode="economic", check_finite=False)[0]
    principal = stacked(lambda rows: loadings[rows] @ basis, len(loadings), threads)
    sizes = np.einsum("ij,ij->j", principal, principal)
    return np.ascontiguousarray(principal[:, sizes > _ROUNDING * sizes.max()]), gram


class _Features:
    """F, once for each of c directions among the traits. Rows and columns vary fastest by those."""

    def __init__(self, loadings: np.ndarray, count: int, threads: int) -> None:
        self._loadings, self._threads = loadings, threads
        self.shape = len(loadings) * count, loadings.shape[1] * count

    def times(self, right: np.ndarray) -> np.ndarray:
        return self._product(right, False)

    def transpose_times(self, right: np.ndarray) -> np.ndarray:
        return self._product(right, True)

    def _product(self, right: np.ndarray, transpose: bool) -> np.ndarray:
        if not self.shape[1]:
            return np.zeros((0 if transpose else self.shape[0], right.shape[1]))
        levels, rank = self._loadings.shape
        wide = right.reshape(levels if transpose else rank, -1)
        result = thin_product(self._loadings, wide, self._threads, transpose)
        return result.reshape(-1, right.shape[1])


class _Absorption(Absorption):
    """The absorption of `_Features`, on which the records have these `loadings` (n, c)."""

    def __init__(
        self,
        sparse_model: LeastSquares,
        individuals: np.ndarray,
        loadings: np.ndarray,
        leading: np.ndarray,
        threads: int,
    ) -> None:
        (levels, rank), count = leading.shape, loadings.shape[1]
        self.sparse_model, self.threads, self.dtype = sparse_model, threads, np.float32
        self.features = _Features(leading, count, threads)  # type: ignore[assignment]
        parts = [incidence(individuals, levels, column) for column in loadings.T]
        by_individual = np.arange(count * levels).reshape(count, levels).T.ravel()
        self.sums = sparse.vstack([part.T for part in parts], format="csr")[by_individual]
        self.levels = self.sums.T.tocsr()
        pairs = list(combinations_with_replacement(range(count), 2))

        def gram_of(some: slice) -> np.ndarray:
            ((c, d),) = pairs[some]
            totals = np.bincount(individuals, loadings[:, c] * loadings[:, d])[:levels, None]
            return leading.T @ (leading * totals.astype(np.float32))

        gram, jobs = np.empty((rank, count, rank, count)), ranges(len(pairs), 1)
        for (c, d), block in zip(pairs, each_range(gram_of, jobs, threads), strict=True):
            gram[:, c, :, d] = gram[:, d, :, c] = block
        self.gram = gram.reshape(rank * count, rank * count)
        self.sizes = self.gram.diagonal().copy()
        crossed = [(sparse_model.design.T @ part).astype(np.float32) @ leading for part in parts]
        self.whitened = sparse_model.normal.forward(
            np.stack(crossed, 2).reshape(len(crossed[0]), -1)
        )
        self.gram -= product(self.whitened.T, self.whitened)


class JointApproximation:
    """The approximation of the model with these `terms` and `covariances`."""

    def __init__(
        self,
        records: JointRecords,
        terms: Sequence[JointTerm],
        covariances: Covariances,
        leading: Leading,
        threads: int,
    ) -> None:
        self._records, self._parts = records, list(zip(terms, covariances, strict=True))
        self._leading, zero = leading, np.zeros(covariances[0].shape)
        genetic = sum((weight * covariances[k] for k, weight in leading.weights.items()), zero)
        directions = root_of(genetic)[:, -leading.directions :]
        self._trailing = genetic - directions @ directions.T
        factors = [k for k, term in enumerate(terms) if term.name in records.factors]
        rows = terms[-1].levels
        # Where levels cross too thoroughly to be solved for quickly, they count as noise.
        try:
            sparse_model = self._whitened(self._groups(rows), factors, _LARGEST_CORE)
        except TooCrossedError:
            try:
                sparse_model = self._whitened(self._groups(rows), [], _LARGEST_CORE)
            except TooCrossedError:
                sparse_model = self._whitened(rows, [], np.inf)
        loadings = self._whitening @ directions[records.traits]
        a = _Absorption(sparse_model, records.individuals, loadings, leading.loadings, threads)
        self._model = AbsorbedModel(a, np.ones(len(a.gram)), margin=_ROUNDING * a.sizes)

    def _groups(self, rows: np.ndarray) -> np.ndarray:
        """Codes (n,) for an individual's records, in portions that keep the `rows` whole."""
        individuals = self._records.individuals
        order = np.lexsort((rows, individuals))
        firsts = np.full(rows.max() + 1, len(rows))
        np.minimum.at(firsts, rows[order], np.arange(len(rows)))
        places = firsts[rows] - np.searchsorted(individuals[order], individuals)
        return pd.factorize(individuals * len(rows) + places // _MOST_BLOCK_RECORDS)[0]

    def _whitened(self, groups: np.ndarray, factors: list[int], largest: float) -> LeastSquares:
        """The fixed effects and these `factors`, whitened by the rest within the `groups`."""
        records, leading, blocks = self._records, self._leading, Blocks(groups)
        rows, columns = blocks.rows, blocks.columns
        elements = records.traits[rows] * records.count + records.traits[columns]
        squares = leading.squares[records.individuals[rows]]
        values, designs = squares * self._trailing.ravel()[elements], [records.fixed]
        for k, (term, matrix) in enumerate(self._parts):
            if k in factors:
                designs.append(_loadings(term, matrix))
                continue
            levels = term.levels[rows]
            rest = (term.variances[levels] - leading.weights.get(k, 0) * squares).clip(0)
            values += rest * (levels == term.levels[columns]) * matrix.ravel()[elements]
        self._root, self._whitening = blocks.roots(values)
        self._unwhitening = self._whitening.T.tocsr()
        design = sparse.csr_array(self._whitening @ sparse.hstack(designs, format="csr"))
        ridge = np.where(np.arange(design.shape[1]) < records.fixed.shape[1], 0.0, 1.0)
        return LeastSquares(design, np.ones(len(records)), ridge, largest)

    def project(self, right: np.ndarray) -> np.ndarray:
        """This model's ``P @ right`` (n, k)."""
        return self._unwhitening @ self._model.project(self._whitening @ right)

    def products(self, columns: np.ndarray) -> np.ndarray:
        """``columns' P columns`` for `columns` (n, k), mostly in their precision."""
        a, dtype = self._model.absorption, columns.dtype
        columns = self._whitening.astype(dtype) @ columns
        sums = a.sparse_model.design.T.astype(dtype) @ columns
        fixed = a.sparse_model.normal.forward(sums.astype(np.float64))
        features = a.features.transpose_times(a.sums.astype(dtype) @ columns)
        features -= product(a.whitened.T, fixed)
        matrix = (
            columns.T @ columns - fixed.T @ fixed - features.T @ self._model.factor.solve(features)
        )
        return (matrix + matrix.T) / 2

    def sample(self, generator: np.random.Generator, count: int) -> np.ndarray:
        """Random columns (n, count) with this model's covariance, the fixed effects aside."""
        a = self._model.absorption
        factors = a.sparse_model.design[:, self._records.fixed.shape[1] :]
        values = signs(generator, factors.shape[0], count)
        values += factors @ signs(generator, factors.shape[1], count)
        values += a.levels @ a.features.times(signs(generator, len(a.gram), count))
        return self._root @ values

    def fixed_covariance(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The error variances (m,) of the fixed effects, and their covariance times `vectors`."""
        return self._model.fixed_covariance(vectors)


def _loadings(term: JointTerm, covariance: np.ndarray) -> sparse.csr_array:
    """The records' loadings (n, effects) on independent effects that make up this term."""
    if not term.correlated:
        return incidence(term.levels, term.count, np.sqrt(covariance.diagonal())[term.traits])
    root = root_of(covariance)[term.traits]
    return sparse.hstack([incidence(term.levels, term.count, c) for c in root.T], format="csr")
