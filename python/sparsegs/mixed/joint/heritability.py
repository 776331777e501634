"""The heritability of a line's mean in a trial."""

import numpy as np

from ..terms import PERMANENT
from .replication import unreplicated
from .solution import JointSolution


def line_mean_heritabilities(solution: JointSolution, units: np.ndarray) -> np.ndarray | None:
    """The broad-sense heritabilities (T + 1,) within each environment, and then across them.

    The lines' variance is the additive and their own. Across environments, it is the mean
    covariance between two, and a line's mean is that of its means where it was grown. Its variance
    is averaged over the lines. NaN marks an environment without replicates; None, traits.
    """
    records, relative = solution.records, units / (units.max() or 1)
    if not records.are_environments:
        return None
    scales = np.outer(relative, relative)
    pairs = zip(solution.terms, solution.covariances, strict=True)
    lines = scales * sum(c for term, c in pairs if term.related or term.name == PERMANENT)
    totals, varied = records.by_cell(records.relative_weights), units > 0
    grown = (totals > 0) & varied
    noise = grown * (scales * solution.covariances[-1]).diagonal() / np.where(grown, totals, 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        within = lines.diagonal() / (lines.diagonal() + noise.sum(axis=0) / grown.sum(axis=0))
        shared = (lines.sum() - lines.trace()) / (varied.sum() * (varied.sum() - 1))
        sums = np.sum(grown @ lines * grown, axis=1) + noise.sum(axis=1)
        counts = grown.sum(axis=1)
        across = shared * np.sum(counts > 0) / np.sum(sums[counts > 0] / counts[counts > 0] ** 2)
    return np.append(np.where(unreplicated(records), np.nan, within), np.clip(across, 0, 1))
