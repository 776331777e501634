"""Comparing the calls of pairs of individuals, and finding duplicates."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .. import _core
from .genotypes import Genotypes

# A sample that is genotyped twice differs in under 1% of its calls on a chip, and in a few percent
# by shallow sequencing. Full sibs differ in about 30%.
DUPLICATE_LIMIT = 0.03
FEWEST_SHARED_CALLS = 40
_SCREENED_INDIVIDUALS = 100_000
_BLOCK_CALLS = 1 << 22
_LOW_BITS = 0x55


class Comparison(NamedTuple):
    """For each pair, the markers that both have called, and those at which they differ.

    They are opposed where no gamete of one could have given the other: at opposite homozygotes,
    and in polyploids wherever the counts are more than half the ploidy apart.
    """

    shared: np.ndarray
    differing: np.ndarray
    opposed: np.ndarray


class Individuals:
    """Genotypes with a row for each individual."""

    def __init__(self, geno: Genotypes, threads: int) -> None:
        self.geno, self.markers = geno, geno.shape[1]
        self.rows = geno.dosages
        if self.rows is None:
            self.rows = _core.transpose_packed(geno.inputs(), threads)
        self.threads = threads

    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        """Each individual's number of calls, and of heterozygous ones."""
        assert self.rows is not None
        if self.geno.dosages is None:
            codes = _core.count_codes(_core.Inputs.packed(self.rows, self.markers), self.threads)
            return self.markers - codes[:, 1], codes[:, 2]
        mixed = ((row >= 0.5) & (row < self.geno.ploidy - 0.5) for row in self.rows)
        calls = [np.count_nonzero(row >= 0) for row in self.rows]
        return np.array(calls), np.array([np.count_nonzero(row) for row in mixed])

    def compare(self, first: np.ndarray, second: np.ndarray) -> Comparison:
        """Compares the individuals ``first[k]`` and ``second[k]``. Dosages are rounded."""
        assert self.rows is not None
        counts = np.zeros((3, len(first)), np.int64)
        step = max(1, _BLOCK_CALLS // 4 // self.markers)
        for start in range(0, len(first), step):
            some = slice(start, start + step)
            a, b = self.rows[first[some]], self.rows[second[some]]
            if self.geno.dosages is None:
                counts[:, some] = _compare_codes(a, b, self.markers)
            else:
                gaps = np.abs(a.round() - b.round())
                limits = 0, 1, (self.geno.ploidy + 1) // 2 + 1
                counts[:, some] = [np.sum(gaps >= limit, axis=1) for limit in limits]
        return Comparison(*counts)


def _compare_codes(a: np.ndarray, b: np.ndarray, markers: int) -> list[np.ndarray]:
    """Homozygotes have equal bits, and a missing call has the low one alone."""
    missing = (a & ~(a >> 1) | b & ~(b >> 1)) & _LOW_BITS
    change = a ^ b
    differing = (change | change >> 1) & ~missing & _LOW_BITS
    opposed = change & change >> 1 & ~(a ^ a >> 1) & _LOW_BITS
    totals = [
        np.bitwise_count(x).sum(axis=1, dtype=np.int32) for x in (missing, differing, opposed)
    ]
    return [markers - totals[0], *totals[1:]]


def find_duplicates(individuals: Individuals) -> pd.DataFrame | None:
    """Each individual that nearly repeats another; None if the markers are too few to tell."""
    geno = individuals.geno
    identity = _core.identify(geno.inputs(), geno.ploidy, individuals.threads)
    if not identity["telling"] or geno.shape[1] < FEWEST_SHARED_CALLS:
        return None
    partners = identity["alike"]
    if len(geno) <= _SCREENED_INDIVIDUALS:  # this also finds copies with more errors
        partners = _closest_earlier(geno[:, identity["panel"]], individuals.threads)
    rows = np.flatnonzero(partners != np.arange(len(geno)))
    shared, differing, _ = individuals.compare(rows, partners[rows])
    table = {
        "id": geno.samples[rows],
        "other_id": geno.samples[partners[rows]],
        "shared_calls": shared,
        "differing_calls": differing,
    }
    alike = (shared >= FEWEST_SHARED_CALLS) & (differing <= DUPLICATE_LIMIT * shared)
    return pd.DataFrame(table)[alike].reset_index(drop=True)


def _closest_earlier(geno: Genotypes, threads: int) -> np.ndarray:
    """For each individual the earlier one that it correlates most with, or itself if none much."""
    means, n = geno.means(), len(geno)
    calls = Individuals(geno, threads).counts()[0]
    # Missing calls lower a correlation by the root of each one's call rate.
    scales = _core.centered_squares(geno.inputs(), means, threads) * calls / geno.shape[1]
    scales = np.where(calls >= FEWEST_SHARED_CALLS, scales.clip(1e-9) ** -0.5, 0).astype(np.float32)
    partners, step = np.arange(n), int(np.clip((1 << 25) // n, 256, 2048))
    for start in range(0, n, step):
        rows = np.arange(start, min(n, start + step))
        parts = geno[rows].inputs(), geno[: rows[-1] + 1].inputs()
        block = _core.centered_products(*parts, means, True, threads)
        block *= scales[: rows[-1] + 1]
        block[:, start:] *= np.tri(len(rows), k=-1, dtype=bool)
        best = block.argmax(axis=1)
        close = block[rows - start, best] * scales[rows] > 0.6
        partners[rows[close]] = best[close]
    return partners
