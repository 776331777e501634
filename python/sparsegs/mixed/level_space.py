"""The direct system in the space of individuals, or of records.

The records of a *unit*, which is an individual or else a single record, are split into their
weighted mean and the contrasts around it. Terms that are constant within units make up the dense
covariance of the means. The fixed effects and the other terms cross the units, and get equations
of their own. So plots cost next to nothing: 8,600 plots of 788 lines are a problem of size 788.
"""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from ..data.least_squares import incidence
from ..data.records import Records
from ..runtime.resources import require_memory
from .algebra import Cholesky, precision, product, ranges, row_products
from .probes import Probes, signs
from .reml import Likelihood
from .system import Explained, Stage, System
from .terms import Term, images

ROUGH_GAIN = 0.2
"""Of log-likelihood. The noise of probes stays well below it."""

_PROBES = 32
_LAST_PROBED_GAIN = 3.0  # a step that promises less lands next to the maximum
_LEAST_SHARE = 1e-9  # stands in for 0 in a crossing term's equations
# Past this size of an element of V^-1 (V has diagonal near 1), float32 leaves too few digits.
_SINGLE_INVERSE_LIMIT = 200.0


def crosses(levels: np.ndarray, units: np.ndarray) -> bool:
    """Whether some unit has records in different levels."""
    return bool((_of_units(levels, units)[units] != levels).any())


def _of_units(levels: np.ndarray, units: np.ndarray) -> np.ndarray:
    result = np.empty(units.max() + 1, levels.dtype)
    result[units] = levels
    return result


class LevelEquations:
    """The parts of the equations that do not depend on the variances.

    `probed` lets probes stand in for V's inverse. A step taken on them needs terms that are surely
    positive semi-definite, as those of rounded files are not.
    """

    least_residual = 1e-5  # keeps V invertible when the kernels are singular

    def __init__(
        self, records: Records, terms: Sequence[Term], units: np.ndarray, probed: bool
    ) -> None:
        self.records, self.terms, self.units = records, terms, units
        count, weights = int(units.max()) + 1, records.relative_weights
        self.dtype, self.slow = precision(count), probed
        self.totals = np.bincount(units, weights)
        self.averaging = incidence(units, count, weights / self.totals[units]).T.tocsr()
        self.contrasts = len(units) - count
        self.crossing = {k: t for k, t in enumerate(terms[:-1]) if crosses(t.levels, units)}
        # Each other term among the units: a matrix, or only its diagonal.
        self.nested = {len(terms) - 1: 1 / self.totals}
        for k, term in enumerate(terms[:-1]):
            if k not in self.crossing:
                levels = _of_units(term.levels, units)
                alone = not term.related and term.count == count
                self.nested[k] = term.structure.diagonal[levels] if alone else term.block(levels)
        self._prepare_design()

    def _prepare_design(self) -> None:
        """Fixed effects as orthonormal columns, then the levels of the crossing terms."""
        normal, count = self.records.least_squares.normal, len(self.totals)
        self.rank, levels = normal.rank, sum(term.count for term in self.crossing.values())
        require_memory(
            8 * (self.rank + levels) * (3 * (self.rank + levels) + 2 * count),
            f"The exact mixed model with {self.rank + levels:,} levels",
            "Give genotypes and form='large'.",
        )
        self.basis = normal.backward(np.eye(self.rank))
        self.design = self.records.fixed
        if self.crossing:
            columns = [
                incidence(term.levels, term.count, np.sqrt(term.structure.diagonal[term.levels]))
                for term in self.crossing.values()
            ]
            self.design = sparse.hstack([self.design, *columns], format="csr")
        edges = np.cumsum([self.rank, *(term.count for term in self.crossing.values())]).tolist()
        self.spans = dict(zip(self.crossing, map(slice, edges, edges[1:]), strict=False))
        means = self.averaging @ self.design
        self.mean_design = self.on_basis(means.T.toarray()).T
        self.within = np.zeros((edges[-1], edges[-1]))
        if self.contrasts:
            whole = self.design.T @ sparse.diags_array(self.records.relative_weights) @ self.design
            within = (whole - means.T @ sparse.diags_array(self.totals) @ means).toarray()
            self.within = self.on_basis(self.on_basis(within).T)

    def on_basis(self, rows: np.ndarray) -> np.ndarray:
        """Takes sums over the design's columns to sums over the independent ones."""
        fixed = len(self.basis)
        return np.vstack([self.records.least_squares.normal.forward(rows[:fixed]), rows[fixed:]])

    def stages(self, gain: float) -> list[Stage]:
        """Many units get V's inverse only for the last steps, which are exact."""
        exact = Stage(lambda _: partial(LevelSystem, self), gain)
        if not self.slow:
            return [exact]
        plain = self.records.least_squares
        noise = signs(np.random.default_rng(0), len(self.units), _PROBES)
        noise /= np.sqrt(plain.weights)[:, None]
        probes = Probes(self.terms, noise, plain.project(noise), self.records.freedom)

        def probed(gain: float) -> Stage:
            return Stage(lambda _: partial(LevelSystem, self, probes=probes), gain)

        return [probed(gain)] if gain >= ROUGH_GAIN else [probed(_LAST_PROBED_GAIN), exact]

    def at(self, shares: np.ndarray, nearby: System | None = None) -> System:
        return nearby or LevelSystem(self, shares)


class LevelSystem:
    """The equations, factorised. With `probes`, the likelihood does without an inverse."""

    def __init__(
        self, equations: LevelEquations, shares: np.ndarray, probes: Probes | None = None
    ) -> None:
        self.shares, self._equations, self._probes = shares, equations, probes
        self._factor, self._dtype = self._factorise()
        self._solved = self._factor.solve(equations.mean_design)
        effects = product(equations.mean_design.T, self._solved) + equations.within / shares[-1]
        self._ridge = np.zeros(len(effects))
        for k, span in equations.spans.items():
            self._ridge[span] = 1 / max(shares[k], _LEAST_SHARE)
        self._effects = Cholesky(np.ascontiguousarray(effects + np.diag(self._ridge)))
        self._inverted = None if probes else self._invert(in_place=True)

    def _factorise(self) -> tuple[Cholesky, type]:
        """The covariance of the means: in single precision, unless it is ill-conditioned."""
        if self._equations.dtype == np.float32:
            try:
                factor = Cholesky(self._lower_covariance(np.float32))
                if factor.pivots.min() ** -2 < _SINGLE_INVERSE_LIMIT:
                    return factor, np.float32
            except np.linalg.LinAlgError:
                pass  # float64 decides whether V itself is at fault
        return Cholesky(self._lower_covariance(np.float64)), np.float64

    def _lower_covariance(self, dtype: type) -> np.ndarray:
        count = len(self._equations.totals)
        matrix: np.ndarray = np.zeros((count, count), dtype)
        used = [(dtype(self.shares[k]), part) for k, part in self._equations.nested.items()]
        for rows in ranges(count, 64):
            for share, part in used:
                if share and part.ndim == 2:
                    matrix[rows, : rows.stop] += share * part[rows, : rows.stop]
        matrix.ravel()[:: count + 1] += sum(share * part for share, part in used if part.ndim == 1)
        return matrix

    def precondition(self, right: np.ndarray) -> np.ndarray:
        e = self._equations
        means = e.averaging @ right
        sums = product(self._solved.T, means)
        if self._inverted is None:
            solved = self._factor.solve(means)
        else:  # has the effects of `sums` taken out already
            solved = product(self._inverted, means) + product(
                self._solved, self._effects.solve(sums)
            )
        if e.contrasts:
            sums += e.on_basis(e.design.T @ self._contrasts(right, means))
        effects = self._effects.solve(sums)
        result = e.averaging.T @ (solved - product(self._solved, effects))
        if e.contrasts:
            rest = right - e.design @ np.vstack(
                [product(e.basis, effects[: e.rank]), effects[e.rank :]]
            )
            result += self._contrasts(rest, e.averaging @ rest)
        return result

    def _contrasts(self, right: np.ndarray, means: np.ndarray) -> np.ndarray:
        e = self._equations
        return (right - means[e.units]) * (e.records.relative_weights / self.shares[-1])[:, None]

    def likelihood(self, y: np.ndarray) -> Likelihood:
        e, probes = self._equations, self._probes
        solved = self.precondition(np.column_stack([y, probes.vectors] if probes else [y]))
        working = np.hstack([*images(e.terms, solved[:, :1])])
        log_determinant = self._factor.log_determinant + self._effects.log_determinant
        log_determinant += e.contrasts * np.log(self.shares[-1])
        log_determinant -= np.log(self._ridge[e.rank :]).sum()
        return Likelihood.of(
            y,
            solved[:, 0],
            working,
            self.precondition(working),
            traces=probes.traces(solved[:, 1:], self.shares) if probes else self.traces,
            freedom=e.records.freedom,
            log_determinant=log_determinant,
            dtype=e.dtype,
            probes=probes.count if probes else np.inf,
        )

    @cached_property
    def _effect_errors(self) -> np.ndarray:
        return self._effects.inverse()

    @cached_property
    def _among_units(self) -> np.ndarray:
        """P, summed over the records of each unit."""
        return self._invert(in_place=False) if self._inverted is None else self._inverted

    def _invert(self, in_place: bool) -> np.ndarray:
        matrix = self._factor.inverse(in_place)
        explained: np.ndarray = product(self._solved, self._effect_errors).astype(self._dtype)
        return product(explained, self._solved.T, subtract_from=matrix)

    @cached_property
    def traces(self) -> np.ndarray:
        """``tr(P K)`` for each term."""
        e, matrix, noise = self._equations, self._among_units, self.shares[-1]
        traces = np.zeros(len(self.shares))
        for k, part in e.nested.items():
            sums = row_products(matrix, part) if part.ndim == 2 else matrix.diagonal() * part
            traces[k] = sums.sum()
        for k, span in e.spans.items():
            ridge = self._ridge[span]
            traces[k] = np.sum((1 - self._effect_errors.diagonal()[span] * ridge) * ridge)
        traces[-1] += (e.contrasts - np.sum(self._effect_errors * e.within) / noise) / noise
        return traces

    def diagonal(self) -> np.ndarray:
        """The diagonal (n,) of P."""
        e = self._equations
        weights = e.records.relative_weights
        parts = weights / e.totals[e.units]  # of each record in its unit's mean
        diagonal = parts**2 * self._among_units.diagonal()[e.units]
        if not e.contrasts:
            return diagonal
        weights = weights / self.shares[-1]
        for rows in ranges(len(parts), 2048):
            units = e.units[rows]
            contrasts = e.on_basis(e.design[rows].T.toarray()).T - e.mean_design[units]
            contrasts *= weights[rows, None]
            both = contrasts + 2 * parts[rows, None] * self._solved[units]
            diagonal[rows] -= row_products(product(contrasts, self._effect_errors), both)
        return diagonal + weights * (1 - parts)

    def among_individuals(self) -> np.ndarray:
        """P, summed over the records of each genetic level. It must not be written to."""
        e = self._equations
        if e.units is e.records.individuals:
            return self._among_units
        sums = incidence(e.records.individuals, e.records.levels).T.tocsr()
        return sums @ (sums @ self._among_units).T

    def fixed_covariance(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        e = self._equations
        left = product(e.basis, self._effect_errors[: e.rank, : e.rank])
        return row_products(left, e.basis), product(left, product(e.basis.T, vectors))

    def explained(self) -> Explained:
        matrix, genotyped = self.among_individuals(), self._equations.records.genotyped
        share = float(self.shares[0])
        among = np.ascontiguousarray(matrix[:genotyped, :genotyped])
        others = share * matrix.diagonal()[genotyped:].astype(np.float64)
        return Explained(among, share, 0.0, np.arange(genotyped), None, others)
