"""From the solution of a model of markers to its predictor and its average allele effects."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from ..data.calls import Reading
from .algebra import Operator
from .kernels import MarkerKernels
from .predictors import Component, MarkerPredictor
from .solution import Solution
from .structures import Structure
from .terms import Term


def marker_predictor(
    reading: Reading,
    source: MarkerKernels,
    solution: Solution,
    duals: dict[Term, np.ndarray],
    regress: Callable[[np.ndarray], np.ndarray],
) -> MarkerPredictor:
    """That of one trait, from the `duals` of its terms' levels."""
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
    """From each kernel's structure, dual and genetic values, which have the shape (q, *traits).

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


def _component(structure: Structure, dual: np.ndarray) -> Component:
    if dual.ndim == 1:
        return structure.predictor(dual)
    each = [structure.predictor(column) for column in dual.T]
    arrays = [name for name in ("effects", "dual") if getattr(each[0], name) is not None]
    return replace(each[0], **{n: np.column_stack([getattr(c, n) for c in each]) for n in arrays})
