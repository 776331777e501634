"""What the mixture's posterior says of a blend: its reliabilities, and where its signal is."""

from dataclasses import replace

import numpy as np

from ..data.markers import MarkerMap
from ..data.training import TrainingSet
from ..mixed.algebra import product
from ..mixed.background import Background
from ..mixed.codes import encode
from ..runtime import blas
from .blend import Blend, SparseParts
from .windows import find_windows

_SAMPLED_INDIVIDUALS = 500
SEGMENTS = 20  # of a made-up candidate: long enough to keep linkage, too many to have relatives
_LEAST_GAP = 0.05
_SAMPLED_VALUES = 2**25


@blas.at_most(1)  # its threads gain nothing on 500 rows, and would slow the core's
def with_posterior(
    training: TrainingSet, background: Background, blend: Blend, markers: MarkerMap, threads: int
) -> tuple[Background, SparseParts]:
    """The background with the blend's reliabilities, and the sparse parts with their windows.

    The posterior gives the mean reliability of the blend's breeding values among training
    individuals, and among new ones. Everybody's is the additive model's, on the line through both.
    """
    calls, predictor, reliability = (
        training.identity.calls,
        background.markers,
        background.reliability,
    )
    if blend.mixture is None or calls is None:
        return background, blend.parts
    count = min(_SAMPLED_INDIVIDUALS, max(_SAMPLED_VALUES // calls.markers, 100))
    levels = np.sort(np.random.default_rng(0).permutation(calls.samples)[:count])
    calls, encoding = calls.take(levels, threads), predictor.encodings[0]
    sample = encode(calls, encoding, threads).dense(np.float32)
    unit = float(np.abs(blend.mixture.draws).max())
    if not 0 < unit < np.inf:
        return background, blend.parts
    draws = blend.mixture.draws / np.float32(unit)
    parts = replace(
        blend.parts, windows=find_windows(np.ascontiguousarray(sample.T), draws, markers)
    )
    if reliability is None:
        return background, parts
    effects = (predictor.marker_effects + parts.effects) / unit

    def realised(codes: np.ndarray) -> float:
        possible, estimated = product(codes, draws.T), product(codes, effects)[:, None]
        return float(1 - np.mean((possible - estimated) ** 2) / (np.mean(possible**2) or 1))

    new = calls.shuffled(SEGMENTS, threads)
    own = realised(sample), realised(encode(new, encoding, threads).dense(np.float32))
    additive = [
        reliability.of_calls(some, encoding, known, threads).mean()
        for some, known in ((calls, levels), (new, None))
    ]
    # Where the two points nearly coincide, all error variances are scaled alike.
    alike, gap = (1 - own[0]) / max(1 - additive[0], 1e-6), additive[0] - additive[1]
    slope = np.clip(
        (gap * (own[0] - own[1]) + _LEAST_GAP**2 * alike) / (gap**2 + _LEAST_GAP**2), 0, 1
    )
    offset = np.clip(np.mean(own) - slope * np.mean(additive), 0, 1 - slope)
    return replace(background, reliability=reliability.mapped(float(offset), float(slope))), parts
