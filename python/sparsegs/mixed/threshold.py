"""The threshold model: each score is replaced by a working record of the liability behind it.

This is expectation propagation (Minka 2001). The other records give a record's liability a mean
and a variance, and under that distribution its score is linearised. The working record is then a
measurement of the liability with a known error variance, to which any linear model can be fitted.
That variance comes from the expected information, so a record's weight says nothing of its score.

Penalised quasi-likelihood linearises at the fitted value instead. That has seen the record itself,
which is why it underestimates the variances.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from ..data.arrays import Floats, Indices
from ..data.records import Records
from ..runtime.progress import counted
from .iterative import IterativeSystem
from .level_space import LevelSystem
from .liability_variances import MOST_OF_FACTOR, LiabilityVariances, with_residual
from .probit import best_thresholds, score_and_information
from .solution import LinearModel, Solution
from .ungenotyped import core_of, incidental
from .variances import Variances

_MOST_ROUNDS = 40
# Of the change in the liabilities' means, in their standard deviations. The working records are
# unbiased around any nearby mean, and only lose efficiency with its square.
_SETTLED = 0.02
_SETTLED_GAIN = 0.1  # of log-likelihood: a step of half a standard error
_DAMPING = 0.6  # of each step, once the steps have stopped shrinking
_MOST_NOISE = 1000.0  # times the liability's variance; a vaguer record counts for nothing


@dataclass(frozen=True)
class Liabilities:
    """The working records of some scores.

    Attributes:
        values, noise: Each working record (n,), and the variance of its error.
        thresholds: Between the classes, (c - 1,).
        total: The liability's variance at weight 1, the fixed effects aside: 1, unless given.
        variances: Of the liability, under each model.
        factor_variances: The variance among the levels of each fixed factor.
    """

    values: Floats
    noise: Floats
    thresholds: Floats
    total: float
    variances: list[Variances]
    factor_variances: dict[str, float]

    def working_variances(self) -> list[dict[str, float]]:
        """For each model, the variances at which to fit the working records.

        Their weights are inverse to their noise. That holds the first model's residual, of which
        further kernels take a part.
        """
        typical, first = float(np.median(self.noise)), self.variances[0].values[-1]
        found = [variances.by_name() | self.factor_variances for variances in self.variances]
        for named, variances in zip(found, self.variances, strict=True):
            named[variances.names[-1]] = max(1 + (variances.values[-1] - first) / typical, 0.05)
        return found


def liabilities_of(
    scores: Records, groups: dict[str, Indices], models: Sequence[LinearModel]
) -> Liabilities:
    """The `scores` number their classes from 0, and each class occurs.

    The first of the `models` gives the working records, and any others only their variances.

    `groups` has each record's level of the fixed factors, which the design of the `scores` lacks.
    The levels of each are drawn from a normal distribution, whose variance is estimated and is no
    part of the liability's. A group in which all have one score then has a finite effect.
    """
    found, *others = (
        LiabilityVariances.start(model, groups, scores.typical_weight) for model in models
    )
    found, working, thresholds, settled = _propagate(scores, found)
    informing = working
    if scores.factors and core_of(scores) is not None:  # see `ungenotyped`
        informing = replace(working, weights=working.weights / _MOST_NOISE ** incidental(scores))
    variances = [
        components.estimated(informing, found.residual, scores.weights)
        for components in (found, *(other.near(found) for other in others))
    ]
    if not settled:
        variances[0] = replace(variances[0], stop_reason="step limit")
    residual = variances[0].values[-1]
    noise = with_residual(1 / working.weights, found.residual, residual, scores.weights)
    of_factors = dict(zip(groups, found.of_factors.tolist(), strict=True))
    return Liabilities(working.y, noise, thresholds, found.total, variances, of_factors)


def _propagate(
    scores: Records, found: LiabilityVariances
) -> tuple[LiabilityVariances, Records, Floats, bool]:
    """Rough variances, the working records and thresholds at those, and whether they settled."""
    classes, total = scores.y.astype(np.intp), found.total
    means, spreads = np.zeros(len(scores)), np.full(len(scores), total - found.residual)
    thresholds = np.sqrt(total) * ndtri(np.bincount(classes).cumsum()[:-1] / len(classes))
    change, length = np.inf, 1.0
    for number in counted(range(_MOST_ROUNDS + 1), "liability round"):
        deviations = np.sqrt(spreads + found.residual / scores.weights)
        thresholds = best_thresholds(classes, thresholds, means, deviations)
        score, information = score_and_information(classes, thresholds, means, deviations)
        # What a score keeps of the information in the liability itself.
        kept = np.clip(information * deviations**2, 1 / _MOST_NOISE, 1)
        variances = deviations**2 / kept
        working = replace(scores, y=means + score * variances, weights=1 / (variances - spreads))
        settled = change < _SETTLED and found.gain < _SETTLED_GAIN
        if settled or number == _MOST_ROUNDS:
            break
        solution = found.solve(working)
        new_means, spreads = _given_the_others(solution)
        spreads = spreads.clip(0, found.variances.sum() + MOST_OF_FACTOR * total)
        moved = np.average((new_means - means) ** 2, weights=kept)
        change, before = float(np.sqrt(moved / total)), change
        length = _DAMPING if change > 0.8 * before else length
        means += length * (new_means - means)
        found = found.improved(solution, length)
    return found, working, thresholds, settled


def _given_the_others(solution: Solution) -> tuple[Floats, Floats]:
    """The mean and the variance (n,) of what each record measures, from all the other records."""
    records, system = solution.records, solution.system
    assert isinstance(system, LevelSystem | IterativeSystem)
    with solution.options.blas_threads(records):
        diagonal = system.diagonal()
    scale, noise = solution.variances.sum(), 1 / records.weights
    # Where a slope fits a record exactly, the others say nothing of it.
    diagonal = np.maximum(diagonal, scale / (_MOST_NOISE * noise))
    return records.y - solution.dual / diagonal, scale / diagonal - noise
