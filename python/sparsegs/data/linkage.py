"""What a training set shows of the linkage among its markers, in windows of neighbours.

A `Panel` holds some of its genotypes, and gives the covariance of any markers. A `Sketch` holds no
individual: only a covariance of low rank for each of some fixed windows.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from .. import _core
from ..runtime.blas import map_on_threads
from .genotypes import GAPS, Genotypes
from .markers import MarkerMap

FEWEST_INDIVIDUALS = 20
# The error of regression on 100 calls is then within 5% of what any number would leave.
PANEL_SIZE = 2048
_SKETCH_RANK = 80
_SKETCH_STRIDE = 4  # a sketch's windows are those for one call in so many markers
_DOSAGE_STEPS = 120  # a multiple of every usual ploidy, so that calls stay exact
_NO_DOSAGE = -1
_SAMPLED_MARKERS = 512
# Neighbours on real maps have an r^2 of 0.2 to 0.6 above that of distant markers; in files
# without any order, of 0.03 at most.
_ORDERED_EXCESS = 0.05


class Window(NamedTuple):
    """Neighbouring markers, of which the ``core`` is imputed from all.

    ``start`` is the place of the first in the order from which they were cut; a sketch gives the
    ``number`` of the stored window that it cut them from.
    """

    markers: np.ndarray
    core: slice
    start: int
    number: int = 0


def windows(order: np.ndarray, stride: int, span: slice = slice(None)) -> list[Window]:
    """Windows whose cores cover a span of markers, for individuals with one call in ``stride``.

    Each holds about 100 calls. In simulated herds, twice as many raise the correlation of breeding
    values with those at full density by 0.003 at most.
    """
    width = min(len(order), 128 * stride if stride > 2 else 144)
    core = width if width == len(order) else width * 5 // 8
    begin, end, _ = span.indices(len(order))
    found = []
    for first in range(begin, end, core):
        start = max(0, min(first - (width - core) // 2, len(order) - width))
        inner = slice(first - start, min(first + core, end) - start)
        found.append(Window(order[start : start + width], inner, start))
    return found


def evenly_spaced(count: int, most: int) -> np.ndarray:
    """Up to ``most`` evenly spaced indices below ``count``."""
    size = min(count, most)
    return np.arange(size) * count // max(size, 1)


def sampled_gaps(geno: Genotypes) -> np.ndarray:
    """Which calls are missing at some markers from all over the genome: shape (n, some)."""
    columns = evenly_spaced(geno.shape[1], _SAMPLED_MARKERS)
    if geno.dosages is not None:
        return np.isnan(geno.dosages[:, columns])
    rows = _core.Inputs.packed(np.asarray(geno.packed)[columns], len(geno), GAPS)
    return _core.unpack(rows, np.dtype(np.int8), 1).view(bool)


@dataclass(frozen=True, eq=False)
class Panel:
    """The best-called training individuals, without their identifiers.

    Attributes:
        calls: A row for each marker: the bytes of a .bed file, or dosages in int8 steps.
        map_order: The markers by their places; None if that is their own order, or unknown.
    """

    calls: np.ndarray
    individuals: int
    ploidy: int
    map_order: np.ndarray | None

    @classmethod
    def of(cls, geno: Genotypes, most: int = PANEL_SIZE, threads: int = 0) -> "Panel | None":
        """A panel of up to ``most`` individuals; None if there are too few."""
        if len(geno) < FEWEST_INDIVIDUALS or geno.shape[1] < 2:
            return None
        # Where chips are mixed, only the densest shows the linkage of all markers.
        rates = 1 - sampled_gaps(geno).mean(axis=1)
        rows = np.flatnonzero(rates >= 0.8 * np.sort(rates)[-FEWEST_INDIVIDUALS])
        if geno.dosages is None:
            rows = rows[evenly_spaced(len(rows), most)]
            whole = np.array_equal(rows, np.arange(len(geno)))
            calls = (
                np.array(geno.packed) if whole else _core.take_samples(geno.inputs(), rows, threads)
            )
        else:
            rows = rows[evenly_spaced(len(rows), min(most, PANEL_SIZE // 2))]
            steps = geno.dosages[rows].T
            steps *= _DOSAGE_STEPS / geno.ploidy
            calls = np.fmax(np.rint(steps, out=steps), _NO_DOSAGE, out=steps).astype(np.int8)
        return cls(calls, len(rows), geno.ploidy, _map_order(geno.marker_map))

    def __len__(self) -> int:
        return len(self.calls)

    def is_sound(self) -> bool:
        """Whether the arrays fit together, as those from a damaged file may not."""
        width = -(-self.individuals // 4) if self.calls.dtype == np.uint8 else self.individuals
        ordered = self.map_order is None or _is_order(self.map_order, len(self))
        return self.calls.shape[1:] == (width,) and self.individuals > 1 and ordered

    def genotypes(self) -> Genotypes:
        """The genotypes of the panel's individuals."""
        if self.calls.dtype == np.uint8:
            return Genotypes.from_packed(self.calls, self.individuals)
        counts = self.calls.T * np.float32(self.ploidy / _DOSAGE_STEPS)
        return Genotypes.from_dosages(np.where(counts < 0, np.nan, counts), None, None, self.ploidy)

    def centred(self, markers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The markers' means, and their deviations (markers, individuals) with 0 for no call.

        Deviations are divided by the call rate, so that their products with a complete marker
        are unbiased.
        """
        if self.calls.dtype == np.uint8:
            inputs = _core.Inputs.packed(self.calls[markers], self.individuals)
            values = _core.unpack(inputs, np.dtype(np.float32), 1).T
            codes = _core.count_codes(inputs, 1)
            sums, calls = 2 * codes[:, 0] + codes[:, 2], self.individuals - codes[:, 1]
        else:
            steps = self.calls[markers]
            values = np.where(steps < 0, np.nan, steps * np.float32(self.ploidy / _DOSAGE_STEPS))
            sums, calls = np.nansum(values, axis=1, dtype=np.float64), np.sum(steps >= 0, axis=1)
        means = sums / calls.clip(1)
        values -= means[:, None].astype(np.float32)
        if (calls < self.individuals).any():
            np.copyto(values, 0, where=np.isnan(values))
            values *= (self.individuals / calls.clip(1))[:, None].astype(np.float32)
        return means, values

    def windows(self, stride: int) -> list[Window]:
        """The windows for individuals with one call in ``stride``."""
        order, learned = self.order
        # Without a map, near markers explain less, and the families that all of them show more.
        return windows(order, min(16, 3 * stride) if learned and stride > 2 else stride)

    def moments(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The means and the covariance of a window's markers."""
        means, values = self.centred(window.markers)
        return means, (values @ values.T).astype(np.float64) / self.individuals

    @cached_property
    def order(self) -> tuple[np.ndarray, bool]:
        """The markers with linked ones together; and whether that had to be learned."""
        order = np.arange(len(self)) if self.map_order is None else self.map_order
        if len(windows(order, 1)) == 1:
            return order, False
        places = evenly_spaced(len(order) - 1, _SAMPLED_MARKERS)
        some, neighbours = (self._unit_rows(order[places + k]) for k in (0, 1))
        distant = np.roll(some, len(some) // 2, axis=0)
        near, far = (np.mean(np.sum(some * rows, axis=1) ** 2) for rows in (neighbours, distant))
        if near - far > _ORDERED_EXCESS:
            return order, False
        learned = self._order_by_correlation()
        return (order, False) if learned is None else (learned, True)

    def _unit_rows(self, markers: np.ndarray) -> np.ndarray:
        values = self.centred(markers)[1]
        return values / np.sqrt(np.einsum("ij,ij->i", values, values))[:, None].clip(1e-9)

    def _order_by_correlation(self) -> np.ndarray | None:
        """Clusters some markers, and puts every other beside the one that it correlates most with.

        None if those markers correlate no more than chance makes them.
        """
        seeds = self._unit_rows(evenly_spaced(len(self), int(np.clip(len(self) // 8, 256, 1024))))
        pairs = np.abs(seeds @ seeds.T)[np.triu_indices(len(seeds), 1)].astype(np.float64)
        if np.mean(pairs**2) * (self.individuals - 1) < 1.1:
            return None
        from scipy.cluster.hierarchy import leaves_list, linkage

        seeds = seeds[leaves_list(linkage((1 - pairs).clip(0), "average"))]
        parts = np.array_split(np.arange(len(self)), 1 + len(self) // 2048)
        nearest = [np.abs(self._unit_rows(part) @ seeds.T).argmax(axis=1) for part in parts]
        return np.argsort(np.concatenate(nearest), kind="stable")


@dataclass(frozen=True, eq=False)
class Sketch:
    """The leading factors of the markers' correlations, in the windows that a model relies on.

    Attributes:
        order: The markers, with linked ones together.
        numbers: The numbers of the k sketched windows, in ascending order.
        means, deviations: The moments (k, width) of each window's markers.
        loadings: Shape (k, width, rank), in steps of 1/127.
    """

    order: np.ndarray
    numbers: np.ndarray
    means: np.ndarray
    deviations: np.ndarray
    loadings: np.ndarray
    individuals: int
    ploidy: int

    @classmethod
    def of(cls, panel: Panel, needed: np.ndarray, threads: int) -> "Sketch":
        """A sketch of the windows that hold a marker of the mask ``needed``, which has some."""
        order = panel.order[0]
        every = windows(order, _SKETCH_STRIDE)
        numbers = np.flatnonzero([needed[window.markers[window.core]].any() for window in every])
        parts = map_on_threads(lambda k: _factors(panel, every[k]), numbers.tolist(), threads)
        means, deviations, loadings = (np.array(part) for part in zip(*parts, strict=True))
        return cls(
            order.astype(np.int32),
            numbers,
            means,
            deviations,
            loadings,
            panel.individuals,
            panel.ploidy,
        )

    def __len__(self) -> int:
        return len(self.order)

    def is_sound(self) -> bool:
        """Whether the arrays fit together, as those from a damaged file may not."""
        every = windows(self.order, _SKETCH_STRIDE)
        shape = len(self.numbers), len(every[0].markers)
        fits = self.means.shape == self.deviations.shape == self.loadings.shape[:-1] == shape
        listed = set(self.numbers.tolist()) <= set(range(len(every)))
        return fits and listed and self.individuals > 1 and _is_order(self.order, len(self))

    def windows(self, stride: int) -> list[Window]:
        """The sketched windows, cut smaller for individuals with more than one call in four."""
        every = windows(self.order, _SKETCH_STRIDE)
        return [
            part._replace(number=k)
            for k, window in enumerate(every[number] for number in self.numbers)
            for part in windows(window.markers, stride, window.core)
        ]

    def moments(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The means and the covariance of a window's markers."""
        at = window.number, slice(window.start, window.start + len(window.markers))
        deviations = self.deviations[at].astype(np.float64)
        factors = self.loadings[at] * (deviations / 127)[:, None]
        covariance = factors @ factors.T
        np.fill_diagonal(covariance, np.maximum(deviations**2, covariance.diagonal()))
        return self.means[at].astype(np.float64), covariance


class PendingSketch:
    """A sketch that is made when it is first used, saved or pickled, so that no fit waits."""

    def __init__(self, panel: Panel, needed: np.ndarray, threads: int) -> None:
        self._make = partial(Sketch.of, panel, needed, threads)

    @cached_property
    def sketch(self) -> Sketch:
        return self._make()

    def __reduce__(self) -> tuple[type, tuple]:
        return Sketch, tuple(vars(self.sketch).values())


def _is_order(order: np.ndarray, size: int) -> bool:
    return order.dtype.kind == "i" and np.array_equal(np.sort(order), np.arange(size))


def _factors(panel: Panel, window: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A window's means, deviations and loadings, by one power iteration from spread markers.

    The rank stays far below the number of individuals, so that none can be worked out from them.
    """
    means, values = panel.centred(window.markers)
    rank = min(_SKETCH_RANK, panel.individuals // 4)
    basis = (values[evenly_spaced(len(values), rank)] @ values.T @ values).astype(np.float64)
    sizes, rotation = np.linalg.eigh(basis @ basis.T)
    scales = np.where(sizes > 1e-11 * sizes[-1], sizes, np.inf) ** -0.5
    basis = ((rotation * scales).T @ basis).astype(np.float32)
    norms = np.sqrt(np.einsum("ij,ij->i", values, values))
    loadings = np.rint(values @ basis.T * (127 / norms.clip(1e-9))[:, None]).clip(-127, 127)
    return means.astype(np.float32), norms / panel.individuals**0.5, loadings.astype(np.int8)


def _map_order(markers: MarkerMap) -> np.ndarray | None:
    if markers.positions is None:
        return None
    labels = markers.column("chromosomes")
    starts = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1]])
    numbers: dict[str, int] = {}
    runs = [numbers.setdefault(label, len(numbers)) for label in labels[starts].tolist()]
    chromosomes = np.repeat(runs, np.diff(starts, append=len(labels)))
    steps = np.diff(chromosomes), np.diff(markers.positions)
    if ((steps[0] > 0) | ((steps[0] == 0) & (steps[1] >= 0))).all():
        return None
    return np.lexsort((markers.positions, chromosomes)).astype(np.int32)
