"""Where the signal is: windows of linked markers, judged by the marker mixture's posterior."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.arrays import Floats, Indices
from ..data.markers import MarkerMap
from ..mixed.algebra import product

SIZEABLE_SHARE = 0.01
"""A window stands out if it holds this share of the genetic variance, and..."""
SIZEABLE_MULTIPLE = 3
"""...this many times the share that its number of markers would give it."""
CLEAR = 0.9
"""Above this probability of standing out, a window is named as a peak."""

# A locus's evidence spreads over the markers whose squared correlation with it is above this.
_LINKED = 0.3
_LEAST_REACH = 5  # markers to each side
_WINDOWS_AT_MOST = 1000
_GROUPS_AT_MOST = 64
_PROBED_MARKERS = 200


@dataclass(frozen=True)
class Windows:
    """Each window has a lead marker, and the others near it or correlated with it.

    Attributes:
        members: Each marker's window (p,), or -1. Windows are numbered by falling share.
        leads: Each window's marker with the most evidence.
        shares: Each window's expected share of the genetic variance.
        probabilities: The probability that a window stands out.
    """

    members: Indices
    leads: Indices
    shares: Floats
    probabilities: Floats

    @classmethod
    def none(cls, markers: int) -> "Windows":
        return cls(np.full(markers, -1), np.empty(0, np.intp), np.empty(0), np.empty(0))

    def table(self, markers: MarkerMap) -> pd.DataFrame:
        """A row for each window."""
        inside = self.members >= 0
        columns = {
            "window": np.arange(1, len(self.leads) + 1),
            "marker": markers.labels()[self.leads],
        }
        if is_mapped(markers):
            places = pd.Series(markers.column("positions")[inside]).groupby(self.members[inside])
            columns["chromosome"] = markers.column("chromosomes")[self.leads]
            columns |= {"start": places.min().to_numpy(), "end": places.max().to_numpy()}
        columns["markers"] = np.bincount(self.members[inside], minlength=len(self.leads))
        return pd.DataFrame(columns | {"share": self.shares, "probability": self.probabilities})


def is_mapped(markers: MarkerMap) -> bool:
    """Whether most markers have a chromosome and a position."""
    known = markers.placed() & ~np.isin(markers.column("chromosomes"), ("", "0"))
    return bool(known.mean() > 0.5)


def find_windows(sample: np.ndarray, draws: np.ndarray, markers: MarkerMap) -> Windows:
    """The windows, from some individuals' centred counts (p, m) and draws (k, p) of effects."""
    sizes = np.sqrt(np.einsum("ij,ij->i", sample, sample))
    evidence = np.einsum("ij,ij->j", draws, draws) * sizes**2
    groups = (_along_map if is_mapped(markers) else _by_correlation)(
        sample, sizes, evidence, markers
    )
    effects = np.ascontiguousarray(draws.T)
    variances = np.array([_sums_of_squares(sample[group], effects[group]) for group in groups])
    totals = _sums_of_squares(sample, effects)
    shares = np.reshape(variances, (-1, len(draws))) / np.maximum(totals, np.finfo(np.float32).tiny)
    usual = np.array([len(group) for group in groups]) / len(sample)
    standing_out = (
        shares > np.maximum(SIZEABLE_SHARE, SIZEABLE_MULTIPLE * usual).clip(0, 0.5)[:, None]
    )
    means = np.reshape(variances, shares.shape).sum(axis=1) / (totals.sum() or 1)
    order, members = np.argsort(-means, kind="stable"), np.full(len(sample), -1)
    for number, k in enumerate(order):
        members[groups[k]] = number
    leads = np.array([groups[k][evidence[groups[k]].argmax()] for k in order], np.intp)
    return Windows(members, leads, means[order].astype(float), standing_out.mean(axis=1)[order])


def _sums_of_squares(sample: np.ndarray, effects: np.ndarray) -> np.ndarray:
    values = product(effects.T, sample)
    return np.einsum("ij,ij->i", values, values)


def _along_map(
    sample: np.ndarray, sizes: Floats, evidence: Floats, markers: MarkerMap
) -> list[Indices]:
    """Stretches of a chromosome, centred on the markers with the most evidence first."""
    chromosomes = pd.factorize(markers.column("chromosomes"))[0]
    order = np.lexsort((markers.column("positions"), chromosomes))
    order = order[markers.placed()[order]]
    chromosomes = chromosomes[order]
    reach = max(_reach(sample, sizes, order), len(order) // (2 * _WINDOWS_AT_MOST))
    starts, stops = (np.searchsorted(chromosomes, chromosomes, side) for side in ("left", "right"))
    taken, groups = np.zeros(len(order), bool), []
    for centre in np.argsort(-evidence[order], kind="stable").tolist():
        if not taken[centre]:
            near = np.arange(
                max(centre - reach, starts[centre]), min(centre + reach + 1, stops[centre])
            )
            runs = np.cumsum(taken[near])  # a window ends where an earlier one begins
            near = near[~taken[near] & (runs == runs[centre - near[0]])]
            taken[near] = True
            groups.append(order[near])
    return groups


def _reach(sample: np.ndarray, sizes: Floats, order: Indices) -> int:
    """How many markers apart a tenth of all pairs are still linked, to within a factor of two."""
    reach = _LEAST_REACH
    while 8 * reach < len(order):
        places = np.linspace(0, len(order) - 2 * reach - 1, _PROBED_MARKERS).astype(int)
        left, right = order[places], order[places + 2 * reach]
        products = np.einsum("ij,ij->i", sample[left], sample[right])
        if np.mean(products**2 > 2 * _LINKED * (sizes[left] * sizes[right]) ** 2) < 0.1:
            break
        reach *= 2
    return reach


def _by_correlation(
    sample: np.ndarray, sizes: Floats, evidence: Floats, markers: MarkerMap
) -> list[Indices]:
    """The markers with the most evidence, each with those linked to it that are still free."""
    leads = np.argsort(-evidence, kind="stable")[: 2 * _GROUPS_AT_MOST]
    linked = product(sample[leads], sample.T) ** 2 > _LINKED * np.outer(sizes[leads], sizes) ** 2
    taken = np.zeros(len(sample), bool)
    groups: list[Indices] = []
    for lead, row in zip(leads, linked, strict=True):
        if evidence[lead] > 0 and not taken[lead] and len(groups) < _GROUPS_AT_MOST:
            groups.append(np.flatnonzero(row & ~taken))
            taken |= row
    return groups
