"""From the solution of a model of markers to its predictor and its average allele effects."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from ..data.calls import Reading
from .algebra import Operator
from .conjugate_gradients import project
from .kernels import MarkerKernels
from .predictors import Component, MarkerPredictor
from .solution import Solution
from .structures import Structure
from .terms import Term

REGRESSION_TOLERANCE = 3e-3
"""Of conjugate gradients, where genetic values are regressed on allele counts."""


def marker_predictor(
    reading: Reading,
    source: MarkerKernels,
    solution: Solution,
    duals: dict[Term, np.ndarray],
    regress: Callable[[np.ndarray], np.ndarray],
) -> MarkerPredictor:
    """The predictor of one trait, from the `duals` of its terms' levels."""
    typed = solution.records.genotyped
    kernels = {
        term.name: (term.structure, dual[:typed], solution.genetic_values(term.name))
        for term, dual in duals.items()
    }
    return predictor_of(reading, source, kernels, regress)


def predictor_of(
    reading: Reading,
    source: MarkerKernels,
    kernels: Mapping[str, tuple[Structure, np.ndarray, np.ndarray]],
    regress: Operator,
    traits: tuple[int, ...] = (),
) -> MarkerPredictor:
    """The predictor, from each kernel's structure, dual and genetic values (q, *traits).

    The average effects regress the total genetic value on allele counts. What is linear in the
    codes carries over exactly; a dominance effect d adds ``d (q - p)``. Only the rest of a Gaussian
    kernel's values goes through `regress`, which shrinks. What an individual's own records put into
    that rest is left out: no offspring inherits it, and its regression would count them twice.
    """
    encodings, levels = [codes.encoding for codes in source.codes], source.calls.samples
    average, rest = np.zeros((source.calls.markers, *traits)), np.zeros((levels, *traits))
    parts: dict[str, Component] = {}
    reference = None
    for name, (structure, dual, values) in kernels.items():
        parts[name] = part = _component(structure, dual)
        codes, effects = source.codes[part.encoding], part.effects
        if part.rate or effects is None:
            sums = codes.transpose_times(dual.reshape(levels, -1))
            effects = structure.slope / codes.encoding.mean_square * sums
            private = (1 - structure.slope) * dual
            rest += values - codes.times(effects).reshape(rest.shape) - private
            compared = (
                structure.sketches()[0][1].landmarks if part.curved_only else np.arange(levels)
            )
            reference = source.reference(compared)
        factors = codes.encoding.multipliers
        if codes.encoding.dominance:
            factors = factors * (1 - 2 * encodings[0].frequencies) * 2 / source.calls.ploidy
        average += (effects.T * factors).T.reshape(average.shape)
    if rest.any():
        average += regress(rest)
    return MarkerPredictor(reading, encodings, parts, reference, average)


def shrunk_effects(
    source: MarkerKernels, structure: Structure | None, values: np.ndarray
) -> np.ndarray:
    """Additive GBLUP's effects (p, ...) for `values` (q, ...), at a heritability of a half."""
    codes, columns = source.codes[0], values.reshape(len(values), -1)

    def times(right: np.ndarray) -> np.ndarray:
        if structure is None:
            return right + codes.times(codes.transpose_times(right)) / codes.encoding.mean_square
        return right + sum(factor * multiply(right) for factor, multiply in structure.summands())

    duals = project(times, lambda right: right - right.mean(axis=0), columns, REGRESSION_TOLERANCE)
    effects = codes.transpose_times(duals) / codes.encoding.mean_square
    return effects.reshape(-1, *values.shape[1:])


def _component(structure: Structure, dual: np.ndarray) -> Component:
    if dual.ndim == 1:
        return structure.predictor(dual)
    each = [structure.predictor(column) for column in dual.T]
    arrays = [name for name in ("effects", "dual") if getattr(each[0], name) is not None]
    return replace(each[0], **{n: np.column_stack([getattr(c, n) for c in each]) for n in arrays})
