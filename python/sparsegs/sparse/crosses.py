"""Each part of a model's prediction for every pair of parents, without building any genotype.

A part is a sum over the two parents, or a function of a few dot products of theirs.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from ..data.arrays import Floats
from ..data.calls import Calls
from ..data.genotypes import Genotypes
from ..data.markers import MarkerMap
from ..data.matings import Matings
from ..mixed.algebra import precision, ranges
from ..mixed.codes import Codes, encode
from ..mixed.encoding import Encoding
from ..mixed.predictors import Component, MarkerPredictor, gaussian_kernel
from ..runtime.blas import map_on_threads
from .blend import SparseParts
from .networks import Branch

_BLOCK_VALUES = 1 << 20


class CrossValues:
    """The parts (r, c) of a model's predictions. Offspring that `segregate` differ in a family."""

    def __init__(self, matings: Matings, lowest: float, segregate: bool, threads: int) -> None:
        self._matings, self._segregate, self._threads = matings, segregate, threads
        self._lowest = lowest
        self._shape = len(matings.first), len(matings.second)

    def linear(self, effects: Floats, centres: Floats) -> Floats:
        """``(counts - centres) @ effects``."""
        return self._matings.sums(self._matings.values(effects)) / 2 - centres @ effects

    def background(self, predictor: MarkerPredictor) -> Floats:
        """The sum of all kernels' values."""
        total = np.zeros(self._shape)
        for place, encoding in enumerate(predictor.encodings):
            parts = [part for part in predictor.parts.values() if part.encoding == place]
            if not encoding.dominance and any(part.rate or part.fading for part in parts):
                total += self._gaussians(predictor, place, parts)
                continue
            for part in (part for part in parts if part.effects is not None):
                effects = part.effects * encoding.multipliers
                if encoding.dominance:
                    total += self._heterozygosity(effects) - encoding.centres @ effects
                else:
                    total += self.linear(effects, encoding.centres)
        return total

    def sparse(self, parts: SparseParts) -> Floats:
        """The sum of a blend's marker mixture and network."""
        mixture = self.linear(parts.linear, parts.means - self._lowest)
        return mixture + self.network(parts.network.branches[0])

    def network(self, branch: Branch) -> Floats:
        """A network of allele counts. Its first sums are halfway between the parents'."""
        matings, weights = self._matings, branch.coefs[0]
        halves, variances = np.zeros((2, len(matings.genotypes), weights.shape[1]))
        for places in matings.blocks(np.arange(len(weights))):
            markers = branch.markers[places]
            halves += (matings.counts(markers) + self._lowest).T @ weights[places] / 2
            if self._segregate:
                variances += matings.gamete_variances(markers).T @ weights[places] ** 2
        # Each gamete's sum takes two values, which is exact for a neuron of one marker.
        signs = (-1, 1) if variances.any() else (0,)
        gametes = [halves + branch.intercepts[0] / 2 + sign * np.sqrt(variances) for sign in signs]

        def outputs(rows: slice) -> Floats:
            pairs = product(gametes, repeat=2)
            sums = (a[matings.first[rows], None] + b[matings.second] for a, b in pairs)
            return np.mean([_output(branch, first_sums) for first_sums in sums], axis=0)

        step = max(1, _BLOCK_VALUES // (self._shape[1] * max(weights.shape[1], 1)))
        return np.vstack(map_on_threads(outputs, [*ranges(self._shape[0], step)], self._threads))

    def dominance_network(self, branch: Branch) -> Floats:
        """A network of heterozygosity, at the offspring's mean heterozygosity."""
        sums = [self._heterozygosity(weights) for weights in branch.full_coefs()[0].T]
        return _output(branch, np.stack(sums, axis=-1) + branch.intercepts[0])

    def _heterozygosity(self, effects: Floats) -> Floats:
        """The sum of the `effects` (p,) of the markers at which the two gametes differ."""
        matings, total = self._matings, np.zeros(self._shape)
        unit = np.abs(effects).max() or 1.0
        for markers in matings.blocks(np.flatnonzero(effects)):
            weights = effects[markers] / unit
            total += (weights.sum() - matings.products(matings.counts(markers) - 1, weights)) / 2
            if not self._segregate:  # the mean of two heterozygotes is one
                total += 8 * matings.products(matings.gamete_variances(markers), weights)
        return total * unit

    def _gaussians(self, predictor: MarkerPredictor, place: int, parts: list[Component]) -> Floats:
        """The `parts` of one encoding, of which some depend on distances.

        The squared distance from a midpoint to anyone is the mean of those from its two ends, less
        a quarter of that between the ends. So a cross's kernel is a product of its parents'.
        """
        matings, encoding = self._matings, predictor.encodings[place]
        scales = encoding.multipliers / np.sqrt(encoding.mean_square)
        codes = _codes(matings.genotypes, encoding, self._threads)
        own, between = codes.diagonal(), _between_parents(matings, encoding, self._threads)
        offspring = (matings.sums(own) + 2 * between) / 4
        if self._segregate:
            offspring += matings.sums(matings.mendelian_variances(scales))
        total = np.zeros(self._shape)
        for part in (part for part in parts if part.effects is not None):
            linear = self.linear(part.effects * encoding.multipliers, encoding.centres)
            total += linear * np.exp(-part.fading * offspring / 2)
        if predictor.reference is None:
            return total
        reference = encode(predictor.reference, encoding, self._threads)
        theirs = reference.diagonal()
        block = codes.relationships(reference, precision(len(theirs)))
        for part in (part for part in parts if part.dual is not None):
            rate, dual = part.rate, np.asarray(part.dual)
            roots = gaussian_kernel(block, own, theirs, rate / 2, self._threads)
            nearer = np.exp(rate * (matings.sums(own) / 4 - offspring / 2))
            total += matings.products(roots.T.astype(np.float64), dual) * nearer
            if part.curved_only:
                slopes = rate * (block @ (dual * np.exp(-rate * theirs / 2)))
                total -= matings.sums(slopes) / 2 * np.exp(-rate * offspring / 2)
        return total


def inbreeding(matings: Matings, threads: int) -> Floats:
    """The parents' genomic coancestry (r, c), at the allele frequencies of the `matings`' means."""
    means, ploidy = matings.means, matings.genotypes.ploidy
    spread = means * (ploidy - means)
    plain = Encoding(False, np.sign(spread), means / ploidy, means, ploidy, float(spread.sum()))
    return _between_parents(matings, plain, threads)


def _codes(genotypes: Genotypes, encoding: Encoding, threads: int) -> Codes:
    values = genotypes.dosages if genotypes.packed is None else genotypes.packed
    return encode(Calls(np.asarray(values), len(genotypes), genotypes.ploidy), encoding, threads)


def _between_parents(matings: Matings, encoding: Encoding, threads: int) -> Floats:
    """The relationships (r, c). Markers of weight 0 are taken out: the parents may vary there."""
    used = np.flatnonzero(encoding.multipliers)
    if not len(used):
        return np.zeros((len(matings.first), len(matings.second)))
    arrays = ("multipliers", "frequencies", "centres")
    encoding = replace(encoding, **{name: getattr(encoding, name)[used] for name in arrays})
    genotypes = matings.genotypes.recode(used, False, MarkerMap(len(used)))
    codes = _codes(genotypes, encoding, threads)
    others = None if np.array_equal(matings.first, matings.second) else codes.take(matings.second)
    return codes.take(matings.first).relationships(others, np.float64)


def _output(branch: Branch, first_sums: Floats) -> Floats:
    """The branch's output (r, c), from the sums (r, c, neurons) of its first layer."""
    sums = first_sums
    for weights, biases in zip(branch.coefs[1:], branch.intercepts[1:], strict=True):
        sums = np.tanh(sums.astype(np.float32)) @ weights + biases
    return sums[..., 0]
