"""The weights of a blend, from its parts' out-of-fold errors."""

from collections.abc import Sequence

import numpy as np

from ..data.arrays import Floats
from ..mixed.nonnegative import nonnegative_minimum

# The precision of the prior: a weight is expected to lie within 15^-1/2 = 0.26 of it.
_PRIOR_PRECISION = 15.0
# From here on, the plain mixture is the best part in simulated herds.
MANY_INDIVIDUALS = 5000
# A heritability of 0.15. At 0.04 the full prior weights lost 0.03 to GBLUP in simulated herds.
_CLEAR_SIGNAL = 0.17
_LEAST_CONFIDENCE = 0.2


def prior_weights(individuals: int) -> Floats:
    """The prior weights of the plain mixture, the network under the background and the plain one.

    Parts without a background need many individuals. Mean accuracy on 28 real traits moves by under
    0.001 when any of the three is changed by 0.1.
    """
    size = min(individuals / MANY_INDIVIDUALS, 1)
    return np.array([0.7 * size**2, 0.4 * (1 - size**2), 0.2 * size])


def confidence(signal: float) -> float:
    """What the priors' centres and spread are multiplied by, at this ratio of genetics to noise.

    With a faint signal the sparse parts mostly fit noise, and the folds are too noisy to show it.
    """
    return float(np.clip(signal / _CLEAR_SIGNAL, _LEAST_CONFIDENCE, 1))


def stack(
    base: Floats, others: Sequence[Floats], weights: Floats, prior: Floats, trust: float = 1.0
) -> Floats:
    """How far (k,) to move from a base model toward each of k others. None is negative.

    The arguments are each model's errors (n,) on the same held-out records, and those records'
    weights. The result is the posterior mode of a regression, whose prior is centred on `prior`.
    `trust` multiplies that centre and the prior's spread.
    """
    roots = np.sqrt(weights / weights.mean()) / (np.abs(base).max() or 1)
    target, gains = base * roots, np.column_stack([(base - errors) * roots for errors in others])
    prior = trust * prior
    noise = np.std(target - gains @ prior) or 1.0
    target, gains, pull = (
        target / noise,
        gains / noise,
        _PRIOR_PRECISION / trust**2 * np.eye(len(prior)),
    )
    # The ridge keeps the prior from being rounded away where the parts fit without any noise.
    curvature = gains.T @ gains
    curvature += pull + 1e-12 * np.diag(curvature.diagonal())
    return nonnegative_minimum(curvature, gains.T @ target + pull @ prior)
