"""A model near the true one that can be solved directly, whatever its size.

The fixed and the independent random effects are kept as they are. The genetic terms become
``F a + d``: F has a few hundred columns, and d is independent between individuals, with the
variance that F leaves. It is the iterative system's preconditioner and its source of probes.

In truth d is correlated, and so partly known from others' records. If it is spread over many
directions, the true projection behaves like this model's with the variance of d shrunk by one
common factor. `calibrated` finds that factor from probes, and then error variances are close too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..data.least_squares import LeastSquares, incidence
from ..data.records import Records
from .absorption import AbsorbedModel, Absorption, HeldFeatures
from .algebra import Operator, row_products
from .probes import signs
from .sketch import LowRank, leading_loadings
from .strips import Triangle
from .system import Explained
from .terms import Term

RANK = 256
"""The columns of F where it combines several terms."""

# The products of float32 features are uncertain by this share of their diagonal.
_ROUNDING = 1e-5
_LEAST_NOISE = 1e-4
_CALIBRATING_PROBES = 1, 16
_PROBED_VALUES = 2**18  # a trace's error falls with their number, however they are divided
_MOST_CALIBRATIONS = 4
_SETTLED = 0.1  # Newton's method leaves about the square of its last step
_LEAST_SHRINKAGE = 1e-3


@dataclass(frozen=True, eq=False)
class Approximation:
    """The model near that of these `terms` and `shares`. The effects a have variance `scale`."""

    records: Records
    terms: Sequence[Term]
    shares: np.ndarray
    loadings: np.ndarray  # F (genotyped, columns)
    scale: float
    rest: np.ndarray  # (genotyped,) the variances of d
    threads: int
    shrinkage: float = 1.0

    @classmethod
    def of(
        cls,
        records: Records,
        terms: Sequence[Term],
        shares: np.ndarray,
        threads: int,
    ) -> Self:
        """The approximation at these shares. With a single sketch, F is all of it."""
        pairs = zip(shares.tolist(), terms, strict=True)
        genetic = [(share, term.structure) for share, term in pairs if term.related and share]
        rest = sum((share * s.diagonal for share, s in genetic), np.zeros(records.genotyped))
        loadings, scale = np.empty((records.genotyped, 0), np.float32), 1.0
        sketches: dict[LowRank, float] = {}
        for share, structure in genetic:
            for factor, sketch in structure.sketches():
                sketches[sketch] = sketches.get(sketch, 0) + share * factor
        if len(sketches) == 1:
            ((sketch, scale),) = sketches.items()
            loadings, rest = sketch.loadings, rest - scale * sketch.diagonal
        elif sketches:
            loadings = leading_loadings([(share, s) for s, share in sketches.items()], RANK)
            rest -= row_products(loadings, loadings)
        return cls(records, terms, shares, loadings, scale, rest.clip(0), threads)

    @cached_property
    def _own_variances(self) -> np.ndarray:
        """The variance of d for every genetic level."""
        genetic = self.shares[[term.related for term in self.terms]].sum()
        others = np.full(self.records.levels - self.records.genotyped, genetic)
        return np.append(self.shrinkage * self.rest, others)

    @cached_property
    def _model(self) -> AbsorbedModel:
        records, own, factors = self.records, self._own_variances, []
        for share, term in zip(self.shares[:-1], self.terms, strict=False):
            if not term.related and term.levels is records.individuals:
                own = own + share * term.structure.diagonal
            elif not term.related and share:
                factors.append((term.levels, share * term.structure.diagonal))
        noise = np.maximum(self.shares[-1] / records.relative_weights, _LEAST_NOISE)
        factors.append((records.individuals, own))
        sparse_model = LeastSquares.with_factors(records.fixed, noise, factors)
        levels = incidence(records.individuals, records.genotyped)
        features = HeldFeatures(self.loadings, self.threads)
        absorption = Absorption(sparse_model, levels, features, self.threads)
        variances = np.full(features.shape[1], self.scale)
        return AbsorbedModel(absorption, variances, margin=_ROUNDING * absorption.sizes)

    def project(self, right: np.ndarray) -> np.ndarray:
        """This model's ``P @ right`` (n, k)."""
        return self._model.project(right)

    def sample(self, generator: np.random.Generator, count: int) -> np.ndarray:
        """Random columns (n, count) with this model's covariance, the fixed effects aside."""
        a = self._model.absorption
        design, fixed = a.sparse_model.design, self.records.fixed.shape[1]
        values = signs(generator, design.shape[0], count) / np.sqrt(a.sparse_model.weights)[:, None]
        values += design[:, fixed:] @ signs(generator, design.shape[1] - fixed, count)
        effects = np.sqrt(self.scale) * signs(generator, a.features.shape[1], count)
        return values + a.levels @ a.features.times(effects)

    def calibrated(self, true: Operator, generator: np.random.Generator) -> "Approximation":
        """This model, with d shrunk until the trace of P over d is that of the `true` projection.

        Both traces come from the same probes, which cancels most of their noise.
        """
        a, model = self._model.absorption, self
        if self.rest.sum() < 1e-3 * len(self.rest) * self.shares[:-1].sum() or not self.rest.any():
            return self
        roots = np.sqrt(self.rest)[:, None]
        count = np.clip(_PROBED_VALUES // len(roots), *_CALIBRATING_PROBES)
        probes = a.levels @ (roots * signs(generator, len(roots), count))
        target = np.sum(probes * true(probes))
        for _ in range(_MOST_CALIBRATIONS):
            solved = model.project(probes)
            trace, slope = np.sum(probes * solved), np.sum((roots * (a.sums @ solved)) ** 2)
            if not min(target, slope) > 0:
                break
            # The reciprocal of the trace is nearly linear in the shrinkage.
            wanted = model.shrinkage + trace * (trace / target - 1) / slope
            wanted = float(np.clip(wanted, _LEAST_SHRINKAGE, 1))
            if abs(wanted - model.shrinkage) < _SETTLED**3:
                break
            change, model = wanted - model.shrinkage, replace(self, shrinkage=wanted)
            if abs(change) < _SETTLED:
                break
        return model

    def information(self) -> np.ndarray:
        """What each genetic level's own records are worth, were a known: ``diag(Z' S Z)``."""
        levels = incidence(self.records.individuals, self.records.levels)
        return self._model.absorption.sparse_model.information(levels)

    def diagonal(self) -> np.ndarray:
        """The diagonal (n,) of this model's P."""
        a, count = self._model.absorption, len(self.records)
        levels, design = a.levels.astype(np.float32), a.sparse_model.design.astype(np.float32)

        def combine(errors: np.ndarray, fits: np.ndarray) -> np.ndarray:
            return levels @ (self.loadings[:, : len(errors)] @ errors) - design @ fits

        alone = a.sparse_model.information(incidence(np.arange(count), count))
        if not self.loadings.size:
            return alone
        return alone - a.sparse_model.weights**2 * self._model.error_variances(combine)

    def fixed_covariance(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The error variances (m,) of the fixed effects, and their covariance times `vectors`."""
        return self._model.fixed_covariance(vectors)

    def explained(self) -> Explained:
        """What the records explain of the first term, which must be the only genetic one."""
        structure, genotyped = self.terms[0].structure, self.records.genotyped
        own, prior = self._own_variances, np.full(self.records.levels, self.scale)
        prior[:genotyped] *= structure.diagonal
        errors = own * (1 - own * self.information()) + self._errors_through_effects()
        known = 1 - errors / np.maximum(prior, np.finfo(float).tiny)
        sketch = structure.sketches()[0][1]
        root = sketch.root.astype(np.float32)
        unknown = Triangle(self._model.error_root).after(root)
        matrix = np.float32(self.shrinkage) * (root @ root.T) - unknown @ unknown.T
        rest, landmarks = 1 - self.shrinkage, sketch.landmarks
        return Explained(matrix, 1.0, rest, landmarks, known[:genotyped], known[genotyped:])

    def _errors_through_effects(self) -> np.ndarray:
        """The variance that errors in a cause in each level's value. Its d takes up a part."""
        a, own, records = self._model.absorption, self._own_variances, self.records
        scaled = incidence(records.individuals, records.levels, own[records.individuals])
        coupling = (scaled.T @ a.sparse_model.weighted).tocsr().astype(np.float32)
        kept = (1 - own[: records.genotyped] * a.totals).astype(np.float32)[:, None]

        def combine(errors: np.ndarray, fits: np.ndarray) -> np.ndarray:
            values = coupling @ fits
            values[: len(kept)] += kept * (self.loadings[:, : len(errors)] @ errors)
            return values

        return self._model.error_variances(combine)
