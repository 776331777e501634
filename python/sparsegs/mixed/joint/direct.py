"""The direct system of a joint model, among the cells: the individuals' traits that have records.

A cell's records are split into their generalised mean and the contrasts around it. Terms that are
constant within cells make up the dense covariance of the means. The fixed effects and the other
terms get equations of their own.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ...data.joint_records import JointRecords
from ...data.least_squares import incidence
from ...runtime.resources import require_memory
from ..algebra import Cholesky, precision, product, ranges, row_products
from ..level_space import crosses
from .blocks import Blocks
from .reliability import ExactReliability
from .system import Covariances, Evaluation, JointStage
from .terms import JointTerm

_LEAST_VARIANCE = 1e-9  # stands in for 0 in a crossing term's equations
# Past this size of an element of V^-1 (V has diagonal near 1), float32 leaves too few digits.
_SINGLE_INVERSE_LIMIT = 100.0


class _Pairs(Blocks):
    """A term's covariance among some effects, each of one of its `levels` and `traits`."""

    def __init__(self, term: JointTerm, levels: np.ndarray, traits: np.ndarray) -> None:
        super().__init__(levels)
        self._count, self._scales = term.trait_count, term.variances[levels[self.rows]]
        self._elements = traits[self.rows] * term.trait_count + traits[self.columns]

    def values(self, covariance: np.ndarray) -> np.ndarray:
        return covariance.ravel()[self._elements] * self._scales

    def traces(self, values: np.ndarray) -> np.ndarray:
        """The traces (T, T), from P's `values` at the pairs."""
        sums = np.bincount(self._elements, values * self._scales, self._count**2)
        return sums.reshape(self._count, -1)


class DirectEquations:
    """The parts of the equations that do not depend on the covariances."""

    def __init__(self, records: JointRecords, terms: Sequence[JointTerm]) -> None:
        self.records, self.terms = records, terms
        self.cells, self.traits, self.levels = records.cells
        count, crossing = len(self.traits), [crosses(t.levels, self.cells) for t in terms[:-1]]
        self.dtype, self.repeated = precision(count), count < len(records)
        self.sums = incidence(self.cells, count).T.tocsr()
        self.edges = np.searchsorted(self.traits, np.arange(records.count + 1))
        self.crossing: dict[int, tuple[slice, _Pairs]] = {}
        self.basis = records.least_squares.normal.backward(np.eye(len(records) - records.freedom))
        columns, width = [], self.basis.shape[1]
        for k in np.flatnonzero(crossing).tolist():
            _, first, effects = np.unique(terms[k].slots, return_index=True, return_inverse=True)
            pairs = _Pairs(terms[k], terms[k].levels[first], records.traits[first])
            self.crossing[k] = slice(width, width + len(first)), pairs
            width += len(first)
            columns.append(incidence(effects, len(first)))
        require_memory(
            np.dtype(self.dtype).itemsize * (len(terms) + 3) * count**2 + 32 * len(records) * width,
            f"The exact joint model of {count:,} individuals' traits and {width:,} other effects",
            "Give genotypes and form='large'.",
        )
        self.design = np.hstack([records.fixed @ self.basis, *(c.toarray() for c in columns)])
        first = np.unique(self.cells, return_index=True)[1]
        # Each other term among the cells: a matrix, or else its pairs.
        self.nested: dict[int, np.ndarray | _Pairs] = {
            k: term.block(term.levels[first]).astype(self.dtype, copy=False)
            if term.related
            else _Pairs(term, term.levels[first], self.traits)
            for k, term in enumerate(terms[:-1])
            if not crossing[k]
        }
        self.residual = _Pairs(terms[-1], terms[-1].levels, records.traits)
        self.means = Blocks(self.levels if terms[-1].correlated else np.arange(count))
        rows, others = self.cells[self.residual.rows], self.cells[self.residual.columns]
        self.mean_places = self.means.places(rows, others)

    def stages(self, y: np.ndarray, gain: float, parameters: int) -> list[JointStage]:
        def evaluate(covariances: Covariances) -> Evaluation:
            return DirectSystem(self, covariances).evaluation(y)

        return [JointStage(lambda _: evaluate, gain)]

    def at(self, covariances: Covariances) -> "DirectSystem":
        return DirectSystem(self, covariances)

    def strips(self) -> list[tuple[int, slice]]:
        """Ranges of the cells, each within a trait."""
        return [
            (trait, slice(start + rows.start, min(start + rows.stop, stop)))
            for trait, (start, stop) in enumerate(zip(self.edges, self.edges[1:], strict=False))
            for rows in ranges(stop - start)
        ]


class DirectSystem:
    """``P = A' V^-1 A + C - B B'``, for the means A with covariance V, and the contrasts' part C.

    B stands for the fixed effects and the crossing terms.
    """

    def __init__(self, equations: DirectEquations, covariances: Covariances) -> None:
        self._equations = e = equations
        self._covariances = covariances
        self._precisions, self._logarithm = e.residual.inverse(e.residual.values(covariances[-1]))
        self._totals = np.bincount(e.mean_places, self._precisions)
        noise, logarithm = e.means.inverse(self._totals)
        self._precision = e.residual.matrix(self._precisions)
        self._averaging = e.means.matrix(noise) @ e.sums @ self._precision
        factor = self._factorise(noise)
        self._logarithm += logarithm + factor.log_determinant
        self._among_cells = inverse = factor.inverse(in_place=True)
        self._at_means = inverse[e.means.rows, e.means.columns].astype(np.float64)

        solved = self._averaging.T @ product(inverse, self._averaging @ e.design)
        solved += self._contrasts(e.design)
        effects = np.ascontiguousarray(product(e.design.T, solved))
        for k, (span, pairs) in e.crossing.items():
            least = _LEAST_VARIANCE * np.eye(e.records.count)
            ridge, logarithm = pairs.inverse(pairs.values(covariances[k] + least))
            effects[span.start + pairs.rows, span.start + pairs.columns] += ridge
            self._logarithm += logarithm
        normal = Cholesky(effects)
        self._logarithm += normal.log_determinant
        self._error_root = normal.inverse_root()
        self._explained = product(solved, self._error_root)
        self._explained_sums = (e.sums @ self._explained).astype(inverse.dtype)
        product(self._explained_sums, self._explained_sums.T, subtract_from=inverse)

    def _factorise(self, noise: np.ndarray) -> Cholesky:
        """The covariance of the means: in single precision, unless it is ill-conditioned."""
        if self._equations.dtype == np.float32:
            try:
                factor = Cholesky(self._lower_covariance(noise, np.float32))
                if factor.pivots.min() ** -2 < _SINGLE_INVERSE_LIMIT:
                    return factor
            except np.linalg.LinAlgError:
                pass  # float64 decides whether V itself is at fault
        return Cholesky(self._lower_covariance(noise, np.float64))

    def _lower_covariance(self, noise: np.ndarray, dtype: type) -> np.ndarray:
        e = self._equations
        matrix: np.ndarray = np.zeros((len(e.traits),) * 2, dtype)
        matrix[e.means.rows, e.means.columns] = noise
        for k, part in e.nested.items():
            if isinstance(part, _Pairs):
                matrix[part.rows, part.columns] += part.values(self._covariances[k])
                continue
            factors: np.ndarray = self._covariances[k][:, e.traits].astype(dtype)
            for trait, rows in e.strips():
                matrix[rows, : rows.stop] += part[rows, : rows.stop] * factors[trait, : rows.stop]
        return matrix

    def _contrasts(self, right: np.ndarray) -> np.ndarray | float:
        if not self._equations.repeated:
            return 0.0
        return self._precision @ (right - (self._averaging @ right)[self._equations.cells])

    def precondition(self, right: np.ndarray) -> np.ndarray:
        means = self._averaging @ right
        result = self._averaging.T @ product(self._among_cells, means)
        if self._equations.repeated:
            sums, explained = self._explained_sums, self._explained
            result += self._averaging.T @ product(sums, product(sums.T, means))
            result += self._contrasts(right) - product(explained, product(explained.T, right))
        return result

    def evaluation(self, y: np.ndarray) -> Evaluation:
        dual, dtype = self.precondition(y[:, None]), self._equations.dtype
        value = -0.5 * (self._logarithm + float(np.sum(y * dual[:, 0])))
        traces = [*map(self._traces, range(len(self._covariances) - 1)), self._residual_traces()]
        rounding = 20 * len(y) * float(np.finfo(dtype).eps)
        return Evaluation(value, rounding, dual, traces, self, self._products)

    def _products(self, columns: np.ndarray) -> np.ndarray:
        matrix = product(columns.T, self.precondition(columns)).astype(np.float64)
        return (matrix + matrix.T) / 2

    def _traces(self, k: int) -> np.ndarray:
        e, matrix = self._equations, self._among_cells
        if k in e.crossing:
            span, pairs = e.crossing[k]
            among = product(e.design[:, span].T, self.precondition(e.design[:, span]))
            return pairs.traces(among[pairs.rows, pairs.columns])
        if isinstance(part := e.nested[k], _Pairs):
            return part.traces(matrix[part.rows, part.columns])
        traces = np.zeros((e.records.count,) * 2)
        for trait, rows in e.strips():
            stop = e.edges[trait + 1]
            sums = np.einsum("ij,ij->j", matrix[rows, :stop], part[rows, :stop])
            traces[trait] += np.bincount(e.traits[:stop], sums, len(traces))
        return traces + np.tril(traces, -1).T

    def _residual_traces(self) -> np.ndarray:
        e, explained = self._equations, self._explained
        rows, columns = e.residual.rows, e.residual.columns
        if not e.repeated:
            return e.residual.traces(self._among_cells[e.cells[rows], e.cells[columns]])
        spreading = sparse.csr_array(self._averaging.T)
        middle = e.means.matrix(self._at_means - self._totals)
        values = self._precisions + ((spreading @ middle)[rows] * spreading[columns]).sum(axis=1)
        for some in ranges(len(rows), 1024):
            values[some] -= row_products(explained[rows[some]], explained[columns[some]])
        return e.residual.traces(values)

    def fixed_covariance(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        basis = self._equations.basis
        root = product(basis, self._error_root[: basis.shape[1]])
        return row_products(root, root), product(root, product(root.T, vectors))

    def reliability(self, covariances: Covariances) -> ExactReliability:
        e = self._equations
        matrix: np.ndarray = self._among_cells.astype(e.dtype, copy=False)
        return ExactReliability(
            self._covariances[0], e.records.genotyped, matrix, e.levels, e.traits
        )
