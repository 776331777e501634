"""A kinship as the structure of a genetic term, whose levels are the recorded individuals."""

from functools import cached_property

import numpy as np

from ...data.arrays import Floats, Indices
from ...runtime.resources import require_memory
from ..algebra import Operator, precision
from ..sketch import LowRank
from ..structures import Given, Structure
from .kinship import Kinship

_MOST_LANDMARKS = 256
_SKETCH_VALUES = 2**26


class Recorded(Structure):
    """A or H among the distinct `places` of a `kinship`, multiplied without being formed.

    Its variances are those of the pedigree's base, so they are 1 but for inbreeding.
    """

    def __init__(self, kinship: Kinship, places: Indices, threads: int) -> None:
        self._kinship, self._places = kinship.pruned(places)
        self.size, self._threads = len(places), threads

    def summands(self) -> list[tuple[float, Operator]]:
        return [(1.0, self._times)]

    def block(self, levels: np.ndarray) -> np.ndarray:
        places = self._places[levels]
        return self._columns(places, places, precision(len(levels)))

    @cached_property
    def diagonal(self) -> np.ndarray:
        return self._kinship.diagonal[self._places]

    def sketches(self) -> list[tuple[float, LowRank]]:
        return [(1.0, self._sketch)]

    def held(self) -> Given:
        """The same structure as a matrix, for the direct system."""
        require_memory(
            5 * self.size**2 * np.dtype(precision(self.size)).itemsize,
            f"The exact mixed model of {self.size:,} individuals",
            "Give form='large'.",
        )
        return Given(self.block(np.arange(self.size)))

    def _multiply(self, right: Floats) -> Floats:
        return self._kinship.times(right)

    def _times(self, right: np.ndarray) -> np.ndarray:
        image = np.empty(right.shape)
        for panel in self._kinship.panels(right.shape[1]):
            columns = self._kinship.placed(self._places, right[:, panel])
            image[:, panel] = self._multiply(columns).take(self._places, axis=0)
        return image

    def _columns(self, rows: Indices, columns: Indices, dtype: type) -> np.ndarray:
        result: np.ndarray = np.empty((len(rows), len(columns)), dtype)
        for panel in self._kinship.panels(len(columns)):
            units = np.zeros((len(self._kinship), len(columns[panel])))
            units[columns[panel], np.arange(units.shape[1])] = 1
            result[:, panel] = self._multiply(units).take(rows, axis=0)
        return result

    @cached_property
    def _sketch(self) -> LowRank:
        """A sketch whose landmarks are the ancestors whose own genes reach most records."""
        kinship, pedigree = self._kinship, self._kinship.pedigree
        reach = pedigree.ascend(kinship.placed(self._places, np.ones((self.size, 1))))[:, 0]
        count = min(_MOST_LANDMARKS, _SKETCH_VALUES // len(kinship), len(kinship))
        chosen = np.sort(np.argsort(-reach, kind="stable")[:count])
        columns = self._columns(np.append(self._places, chosen), chosen, np.float32)
        sketch = LowRank(columns, self.size + np.arange(count), self._threads)
        return sketch.of_first(self.size)


class Private(Recorded):
    """The covariance among the `places` that is left when the genotyped ones' values are known."""

    @cached_property
    def diagonal(self) -> np.ndarray:
        """Rough variances, for preconditioners: at least the Mendelian sampling is left."""
        kinship = self._kinship
        return (~kinship.genotyped * kinship.pedigree.sampling_variances)[self._places]

    def sketches(self) -> list[tuple[float, LowRank]]:
        return []

    def _multiply(self, right: Floats) -> Floats:
        return self._kinship.private_times(right)
