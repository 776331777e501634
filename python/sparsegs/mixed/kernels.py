"""The kernels that can be computed from markers, as structures among the training individuals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..data.calls import Calls
from ..runtime.resources import require_memory
from .algebra import precision
from .codes import Codes, encode
from .encoding import Encoding
from .predictors import Component, gaussian_kernel
from .structures import Given, Markers, Structure, gaussian_scale

LANDMARKS = 1024
# A lone kernel gives the reliabilities. In herds of 5,000, 1,024 landmarks overstate them by 0.02.
LONE_LANDMARKS = 1536
HELD_LIMIT = 8192
"""The most individuals whose Gaussian kernels the iterative system holds, at 270 MB each."""
# Past this many values in a sketch it gets fewer landmarks.
_SKETCH_VALUES = 2**26


@dataclass(frozen=True)
class Kernel:
    """The relationship matrix of some marker codes or, with a `rate`, ``exp(-rate d)``.

    ``d`` is the squared distance between two individuals' codes over its mean.
    """

    name: str
    rate: float = 0.0
    dominance: bool = False
    balanced: bool = False  # weight markers halfway to standardising them


KERNELS = {
    kernel.name: kernel
    for kernel in (
        Kernel("additive"),
        Kernel("dominance", dominance=True),
        Kernel("balanced", balanced=True),
        Kernel("gaussian", rate=1.0, balanced=True),
        Kernel("sharp_gaussian", rate=4.0, balanced=True),
    )
}


def resolve(kernels: str | Sequence[str]) -> list[Kernel]:
    """The kernels of these names."""
    listed = [kernels] if isinstance(kernels, str) else kernels
    if not isinstance(listed, Sequence) or not listed:
        raise ValueError(f"kernels must be one name or several, got {kernels!r}")
    for name in listed:
        if not (isinstance(name, str) and name in KERNELS):
            raise ValueError(
                f"kernels must be 'precomputed' or among {', '.join(KERNELS)}; got {name!r}"
            )
    return [KERNELS[name] for name in dict.fromkeys(listed)]


class MarkerKernels:
    """The `kernels` of the training individuals' `calls`, and always the additive one.

    Attributes:
        names: Of the kernels that were asked for.
        sizes: The variance among the individuals of each kernel that is not constant, on its
            customary scale.
        codes: One for each encoding, the additive one first; `places` has each kernel's.
    """

    additive = "additive"

    def __init__(self, calls: Calls, kernels: Sequence[Kernel], threads: int) -> None:
        self.calls, self.threads, self.names = calls, threads, [kernel.name for kernel in kernels]
        self.codes: list[Codes] = []
        self.places: dict[str, int] = {}
        self.sizes: dict[str, float] = {}
        self._held: dict[str, Given] = {}
        self._references: dict[bytes, Calls] = {}
        known: dict[tuple[bool, bool], tuple[int, float]] = {}
        for kernel in (KERNELS[self.additive], *kernels):
            if (options := (kernel.dominance, kernel.balanced)) not in known:
                encoding, size = Encoding.learn(calls, *options, threads)
                known[options] = len(self.codes), size
                self.codes.append(encode(calls, encoding, threads))
            place, size = known[options]
            if self.codes[place].encoding.mean_square:
                self.places[kernel.name] = place
                self.sizes[kernel.name] = 1.0 if kernel.rate else size

    def linear(self, place: int, landmarks: np.ndarray) -> Markers:
        """The relationships of one of the `codes`."""
        return Markers(self.codes[place], place, self.calls.samples, landmarks)

    def implicit(self, names: list[str], seed: int) -> dict[str, Structure]:
        """Structures for products. `seed` draws their landmarks.

        Only Gaussian kernels of few enough individuals are formed, since that keeps them exact.
        """
        levels = self.calls.samples
        limits = (LANDMARKS, LONE_LANDMARKS) if len(names) == 1 else (LANDMARKS // 2, LANDMARKS)
        count = np.clip(_SKETCH_VALUES // levels, *limits)
        landmarks = np.sort(np.random.default_rng(seed).permutation(levels)[:count])
        if levels <= HELD_LIMIT and any(KERNELS[name].rate for name in names):
            held = self.held(names, working_copies=1).items()
            return {n: replace(s, landmarks=landmarks, threads=self.threads) for n, s in held}
        structures: dict[str, Structure] = {}
        require_memory(
            4 * levels * len(landmarks) * (len(names) + 1),
            f"The large form of the mixed model, with {levels:,} individuals,",
            "Use fewer kernels, or fewer records.",
        )
        for place in {self.places[name] for name in names}:
            markers = self.linear(place, landmarks)
            rates = {name: KERNELS[name].rate for name in names if self.places[name] == place}
            structures |= dict.fromkeys(rates, markers)
            if curved := {name: rate for name, rate in rates.items() if rate}:
                structures.update(zip(curved, markers.gaussians([*curved.values()]), strict=True))
        return {name: structures[name] for name in names}

    def held(self, names: list[str], working_copies: int = 4) -> dict[str, Given]:
        """Structures that hold their matrices. Each is computed once."""
        levels = self.calls.samples
        require_memory(
            (len(names) + working_copies) * levels**2 * np.dtype(precision(levels)).itemsize,
            f"The exact mixed model of {levels:,} individuals",
            "Give genotypes and form='large'.",
        )
        matrices: dict[int, np.ndarray] = {}
        for name in (name for name in names if name not in self._held):
            place, rate = self.places[name], KERNELS[name].rate
            markers = self.linear(place, np.arange(0))
            if place not in matrices:
                matrices[place] = markers.block(np.arange(levels))
            matrix = matrices[place]
            if rate:
                own = matrix.diagonal()
                matrix = gaussian_kernel(matrix, own, own, rate, self.threads)
                height, slope = gaussian_scale(matrix, rate)
                matrix *= height
                predictor = partial(_gaussian_component, place, rate, height)
                self._held[name] = Given(matrix, predictor, slope)
            else:
                self._held[name] = Given(matrix, markers.predictor)
        return {name: self._held[name] for name in names}

    def reference(self, levels: np.ndarray) -> Calls:
        """The calls of some individuals, in memory of their own. Equal requests share one."""
        if (key := levels.tobytes()) not in self._references:
            everyone = len(levels) == self.calls.samples
            calls = self.calls.copy() if everyone else self.calls.take(levels, self.threads)
            self._references[key] = calls
        return self._references[key]


def _gaussian_component(place: int, rate: float, height: float, dual: np.ndarray) -> Component:
    return Component(place, None, rate, height * dual)
