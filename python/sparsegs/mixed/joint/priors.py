"""How strongly a joint model's covariances are drawn toward simple ones."""

from dataclasses import replace

import numpy as np

from ...data.joint_records import JointRecords
from .parameters import Prior, are_many
from .variances import JointVariances

# From a simplicity of 0.5 to 2, sparse testing gains 0.004 to 0.007 in maize and 0.002 in wheat.
_SIMPLICITY = 3.0
# Many environments are each too small for plain REML, which would leave some without a residual.
_MANY_TRAITS_PRIOR = Prior(_SIMPLICITY, environment=0.5)
# Root mean squares of the genetic correlations: the least to expect, and what counts as weak.
_LEAST_CORRELATION, _WEAK_CORRELATION = 0.1, 0.2
_CHANCE = 0.05  # the level of the test that all genetic correlations are 0


def additive_prior(records: JointRecords) -> Prior:
    """The prior of the additive model, which is flat unless the traits are many."""
    return _MANY_TRAITS_PRIOR if are_many(records) else Prior()


def kernels_prior(environment: float, additive: JointVariances | None) -> Prior:
    """The prior of a model with several kernels, given the `additive` model if there is one."""
    return Prior(_SIMPLICITY, environment, 0 if additive is None else _independence(additive))


def shrinking_prior(prior: Prior, additive: JointVariances) -> Prior | None:
    """The `prior` with a pull toward genetic correlations of 0; None if they are clear and strong.

    Without that pull, unrelated traits would pass each other noise.
    """
    values, errors = _genetic_correlations(additive)
    if not len(values):
        return None
    from scipy.special import chdtrc  # slow to import

    strength = _SIMPLICITY + _independence(additive)
    by_chance = chdtrc(len(values), np.sum((values / errors) ** 2)) > _CHANCE
    if not by_chance and strength < _strength_for(_WEAK_CORRELATION**2):
        return None
    return replace(prior, independence=strength)


def _genetic_correlations(additive: JointVariances) -> tuple[np.ndarray, np.ndarray]:
    """The traits' correlations that have standard errors, and the errors; none in a trial."""
    pairs = np.triu_indices(len(additive.traits), 1)
    values, errors = additive.shares[0][pairs], additive.share_errors[0][pairs]
    known = (errors > 0) & additive.correlated[-1]
    return values[known], errors[known]


def _independence(additive: JointVariances) -> float:
    """The prior's further strength, where traits' genetic correlations may be mostly noise.

    The prior's variance is then the part of their mean square that their errors leave.
    """
    values, errors = _genetic_correlations(additive)
    if not len(values):
        return 0.0
    squares = np.average(values**2 - errors**2, weights=errors**-2)
    return float(max(_strength_for(max(squares, _LEAST_CORRELATION**2)) - _SIMPLICITY, 0))


def _strength_for(variance: float) -> float:
    """The power s for which the prior ``(1 - r^2)^s`` gives a small correlation this variance."""
    return 0.5 / variance
