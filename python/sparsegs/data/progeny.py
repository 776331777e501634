"""The variance of the breeding values among the progeny of every cross.

Crossovers follow Haldane's map. The strand that a gamete copies is then a Markov chain along a
chromosome, and its signs at two markers d Morgans apart have the correlation ``R = exp(-2 d)``.

With effects a, the doubled haploids of two inbred parents have the variance ``u'Ru``, where u is
``a (x_1 - x_2) / 2``. A heterozygous parent adds ``v'Rv`` by its own gametes and ``v'(R*R)v`` by
those of its offspring, where v is a times half the difference of its two haplotypes.
"""

from functools import partial

import numpy as np

from ..runtime.blas import map_on_threads
from .arrays import Floats, Indices
from .genetic_map import GeneticMap
from .genotypes import Genotypes
from .matings import Matings, filled_counts

PROGENY = {"f1": 0.0, "f2": 0.5, "dh": 1.0}
"""How much of the variance among an F1's doubled haploids each kind of progeny shows."""

# Pairs of markers cost the square of their number, so denser chromosomes are sampled.
_MOST_PAIRED_MARKERS = 4096
_TILE = 256


def progeny_variances(
    matings: Matings,
    effects: Floats,
    genetic_map: GeneticMap,
    progeny: str,
    population: Genotypes,
    threads: int,
) -> Floats:
    """The variances (r, c) for diploid parents. The `population` shows which phases are likely."""
    share, unit = PROGENY[progeny], np.abs(effects).max() or 1.0
    effects = (effects / unit).astype(np.float32)
    chromosomes = [markers[effects[markers] != 0] for markers in genetic_map.chromosomes]
    loose = genetic_map.unplaced()
    own = partial(_within_parents, matings, effects, genetic_map.morgans, share, population)
    within = (1 + share) * matings.mendelian_variances(effects)
    variances = matings.sums(sum(map_on_threads(own, chromosomes, threads), within).clip(0))
    if share:
        order = np.concatenate([*chromosomes, loose])
        links = [_links(genetic_map.morgans[markers]) for markers in chromosomes]
        links.append(np.zeros(len(loose)))
        variances = variances + share * _between_parents(matings, effects, order, np.hstack(links))
    return variances.astype(np.float64) * unit**2


def _links(morgans: Floats) -> Floats:
    """Each marker's correlation with the next; the last has none."""
    return np.exp(-2 * np.diff(morgans, append=np.inf))


def _between_parents(
    matings: Matings, effects: np.ndarray, order: Indices, links: Floats
) -> Floats:
    """``u'Ru`` (r, c), as the squared distance between the parents' rows of ``(a x / 2) L``.

    L is the triangular root of R. A product with it is one running sum along the markers.
    """
    between = np.zeros((len(matings.first), len(matings.second)))
    own, carried = np.zeros(len(matings.genotypes)), np.zeros(len(matings.genotypes), np.float32)
    for places in matings.blocks(np.arange(len(order))):
        markers = order[places]
        rows = matings.counts(markers)
        rows -= matings.means[markers, None].astype(np.float32)
        rows *= effects[markers, None] / 2
        for row, link in zip(rows, links[places].tolist(), strict=True):
            row += carried
            np.multiply(row, link, out=carried)
        rows *= np.sqrt(1 - links[places, None] ** 2).astype(np.float32)
        between += matings.products(rows)
        own += np.einsum("ij,ij->j", rows, rows)
    return (matings.sums(own) - 2 * between).clip(0)


def _within_parents(
    matings: Matings,
    effects: np.ndarray,
    morgans: Floats,
    share: float,
    population: Genotypes,
    markers: Indices,
) -> Floats:
    """What the pairs of one chromosome's `markers` add to each parent's own variance.

    The phase of two heterozygous markers is unknown, and takes its expectation in the population.
    """
    total = np.zeros(len(matings.genotypes))
    if not len(markers):
        return total
    sizes = [matings.gamete_variances(some).mean(axis=1) for some in matings.blocks(markers)]
    kept, chances = _sample(np.abs(effects[markers]) * np.sqrt(np.concatenate(sizes)))
    markers = markers[kept]
    halves = matings.gamete_variances(markers)
    halves *= (2 * effects[markers] / chances).astype(np.float32)[:, None]
    phases = _Phases(filled_counts(population, markers, matings.means))
    places = morgans[markers].astype(np.float32)
    for start in range(0, len(markers), _TILE):
        rows, earlier = slice(start, start + _TILE), slice(0, start + _TILE)
        links = np.exp(-2 * np.abs(places[rows, None] - places[earlier]))
        weights = phases.expected(rows, earlier) * links * (1 + share * links)
        weights[:, start:] = np.tril(weights[:, start:], -1)
        total += 2 * np.einsum("ij,ij->j", halves[rows], weights @ halves[earlier])
    return total


def _sample(sizes: Floats) -> tuple[Indices, np.ndarray]:
    """Markers spread along a chromosome in proportion to their sizes, and each one's chance."""
    chances = (sizes > 0).astype(float)
    if chances.sum() > _MOST_PAIRED_MARKERS:
        chances = np.minimum(sizes * (_MOST_PAIRED_MARKERS / sizes.sum()), 1)
    kept = np.flatnonzero(np.diff(np.floor(chances.cumsum(dtype=np.float64) + 0.5), prepend=0))
    return kept, chances[kept]


class _Phases:
    """The phase to expect of a double heterozygote: 1 if the counted alleles share a haplotype.

    With haplotype frequencies f and the disequilibrium ``D = f11 f00 - f10 f01``, that is
    ``D / (f11 f00 + f10 f01)``. D comes from the correlation of the counts (markers, individuals).
    """

    def __init__(self, counts: np.ndarray) -> None:
        frequencies = counts.mean(axis=1) / 2
        self._standard = counts - 2 * frequencies[:, None]
        self._standard /= np.maximum(np.linalg.norm(self._standard, axis=1), 1e-3)[:, None]
        self._spreads = np.sqrt(frequencies * (1 - frequencies))
        self._skews = 1 - 2 * frequencies

    def expected(self, rows: slice, columns: slice) -> np.ndarray:
        """The expected phases of these markers with those."""
        correlations = self._standard[rows] @ self._standard[columns].T
        total = np.outer(2 * self._spreads[rows], self._spreads[columns]) * (1 + correlations**2)
        total += np.outer(self._skews[rows], self._skews[columns]) * correlations
        return correlations / np.maximum(total, np.abs(correlations) + 1e-12)
