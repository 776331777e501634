"""The marker mixture: every marker's effect is zero, small, medium or large (BayesR)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..data.arrays import Floats
from ..runtime.progress import stage


@dataclass(frozen=True)
class Mixture:
    """The posterior of the marker mixture, for n records and p markers.

    Attributes:
        effects: The mean effect (p,) of one more unit of each marker.
        means: The markers' means (p,), on which they are centred and which fill missing calls.
        probabilities: Each marker's probability (p,) of a medium or large effect.
        information: ``x'Px`` (p,) for each marker scaled to unit variance; ``x'Wx`` without a P.
        draws: Draws (about 100, p) of the effects from their posterior.
        values: The records' mean genetic values (n,).
        shares: The shares (4,) of the markers whose effect is zero, small, medium and large.
        sizes: The variances (3,) that one such effect explains, over the residual variance.
        genetic_variance: The variance of the genetic values among the records.
        residual_variance: The residual variance of a record of weight 1.
        validation_values: Each record's genetic value (n,) as the other folds predict it. It is
            NaN in fold -1, and empty without folds.
        validation_residuals: The response less its whole prediction (n,), likewise.
        sweeps: The length of each chain.
        error: The Monte Carlo error's variance in `values`, as a share of the genetic variance.
        converged: Whether that error fell below the tolerance before the sweeps ran out.
    """

    effects: Floats
    means: Floats
    probabilities: Floats
    information: Floats
    draws: NDArray[np.float32]
    values: Floats
    shares: Floats
    sizes: Floats
    genetic_variance: float
    residual_variance: float
    validation_values: Floats
    validation_residuals: Floats
    sweeps: int
    error: float
    converged: bool


def fit_mixture(
    inputs: _core.Inputs,
    records: _core.Records,
    *,
    folds: np.ndarray | None = None,
    threads: int = 0,
    **settings: float | Sequence[float],
) -> Mixture:
    """Sample the posterior. The GIL is released, and Ctrl-C raises KeyboardInterrupt.

    Args:
        inputs: The records' genotypes (n, p).
        records: The response, and how its errors count.
        folds: Each record's fold (n,), counted from 0; -1 for one that is never held out.
        threads: The number of threads, which never changes the result; 0 takes all.
        settings: Fields of the core's `MixtureOptions`, such as `seed`, `heritability`,
            `tolerance` and, with a projection, `absorbed`.
    """
    options = _core.MixtureOptions()
    for name, value in settings.items():
        setattr(options, name, value)
    if folds is not None:
        options.folds = folds.tolist()
    with stage("marker mixture") as reached:
        options.progress = lambda sweeps: reached(f"after {sweeps} sweeps")
        return Mixture(**_core.fit_mixture(inputs, records, options, threads))
