"""The reliability of every individual in a pedigree: exact where that is cheap, else calibrated."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from ...data.arrays import Floats, Indices
from ...runtime.progress import stage
from ..algebra import ranges, row_products
from ..conjugate_gradients import project
from ..level_space import LevelSystem
from ..terms import covariance
from .fitting import PedigreeFit

MOST_EXACT_VALUES = 5e8  # everybody times the recorded and the genotyped: some ten seconds
_SAMPLE_SIZES = 8, 48
_SAMPLED_VALUES = 2**24
# How far an approximation lies from the exact value, and what to expect of its coefficients.
_NOISE = 0.025
_PRIOR, _PRIOR_SPREAD = np.array([0.97, 0.65, 0.6]), np.array([0.15, 0.3, 0.2])


def all_reliabilities(fit: PedigreeFit, genomic: Floats | None) -> Floats:
    """Everybody's reliability (N,). `approximate_reliabilities` explains `genomic`."""
    if not fit.heritable:
        return np.zeros(len(fit.kinship))
    with stage("reliabilities"):
        exact = exact_reliabilities(fit)
        return approximate_reliabilities(fit, genomic) if exact is None else exact


def exact_reliabilities(fit: PedigreeFit) -> Floats | None:
    """``h' P h / H_ii`` (N,), where h is an individual's column; None if that takes too long."""
    kinship, system = fit.kinship, fit.solution.system
    columns = len(fit.places) + kinship.genotyped.sum()
    if not isinstance(system, LevelSystem) or len(kinship) * columns > MOST_EXACT_VALUES:
        return None
    explained = np.zeros(len(kinship))
    for rows, root in root_panels(system.among_individuals(), kinship.panel_width):
        image = kinship.times(kinship.placed(fit.places[rows], root))
        explained += row_products(image, image)
    return np.clip(system.shares[0] * explained / kinship.exact_diagonal(), 0, 1)


def root_panels(matrix: np.ndarray, width: int) -> Iterator[tuple[Indices, np.ndarray]]:
    """Yields a root R of a singular ``matrix = R R'``, `width` columns at a time.

    It is Cholesky's with pivoting, so each panel comes with the rows of R that its own rows are.
    """
    upper, order, rank, _ = lapack.get_lapack_funcs("pstrf", [matrix])(matrix)
    for panel in ranges(rank, width):
        yield order - 1, np.triu(upper[:rank][panel], panel.start).T


def reliabilities_at(fit: PedigreeFit, chosen: Indices, error: float = 2e-3) -> Floats:
    """The reliabilities of a few individuals to within `error`, at the cost of a solve each."""
    kinship, solution = fit.kinship, fit.solution
    columns = kinship.times(kinship.placed(chosen, np.eye(len(chosen))))
    scales = np.sqrt(fit.share / columns[chosen, np.arange(len(chosen))])
    right = scales * columns.take(fit.places[solution.records.individuals], axis=0)
    del columns
    near = solution.system.precondition
    sizes = np.einsum("ij,ij->j", right, near(right))
    times = covariance(solution.terms, solution.estimate.shares)
    solved = project(times, near, right, np.sqrt(error / np.maximum(sizes, error)))
    return np.einsum("ij,ij->j", right, solved)


def approximate_reliabilities(fit: PedigreeFit, genomic: Floats | None) -> Floats:
    """Reliabilities (N,) from messages in the pedigree, calibrated on a sample of exact ones.

    `genomic` (g,) are those of the genotyped individuals' deviations from their mean.
    """
    kinship, evidence = fit.kinship, fit.evidence
    priors, diagonal = evidence.priors, kinship.diagonal
    if kinship.genomic is None or genomic is None:
        errors = evidence.errors()
    else:
        errors = evidence.errors_with_markers(kinship.genomic.places, fit.information, genomic)
    explained, expected = (priors - errors).clip(0), kinship.pedigree.diagonal
    # Messages know nothing of what mates have in common, nor of an individual's own homozygosity.
    common = (expected - priors) * np.sqrt(explained)
    features = np.column_stack([explained, common, diagonal - expected]) / diagonal[:, None]
    generator, values = np.random.default_rng(0), np.zeros(len(kinship))
    groups = [np.flatnonzero(marks) for marks in (kinship.genotyped, ~kinship.genotyped)]
    groups = [group for group in groups if len(group)]
    count = int(np.clip(_SAMPLED_VALUES // len(kinship), *_SAMPLE_SIZES)) // len(groups)
    samples = [generator.choice(group, min(count, len(group)), replace=False) for group in groups]
    values[np.concatenate(samples)] = reliabilities_at(fit, np.concatenate(samples))
    for group, sample in zip(groups, samples, strict=True):
        rows = np.vstack([features[sample] / _NOISE, np.diag(1 / _PRIOR_SPREAD)])
        right = np.append(values[sample] / _NOISE, _PRIOR / _PRIOR_SPREAD)
        values[group] = features[group] @ np.linalg.lstsq(rows, right)[0]
    return values.clip(0, 0.999)


def improved(fit: PedigreeFit, reliabilities: Floats, offset: float, slope: float) -> Floats:
    """The `reliabilities` (N,), if a better model of the markers turns r into offset + slope r.

    Without genotypes, only the part of the error that comes from genotyped relatives shrinks.
    """
    kinship = fit.kinship
    assert kinship.genomic is not None
    errors = np.maximum(1 - reliabilities, 1e-3) * kinship.diagonal
    reached = (1 - fit.evidence.errors(kinship.genomic.places) / errors).clip(0, 1)
    return (reliabilities + reached * (offset + (slope - 1) * reliabilities)).clip(0, 1)


def scale_to_pedigree(genomic: Floats, whole: Floats, information: Floats) -> float:
    """What takes the `genomic` reliabilities (g,) to those of the `whole` fit.

    It is for new candidates, so it comes from those with the least `information`.
    """
    young = information <= np.quantile(information, 0.25)
    return float(whole[young].sum() / (genomic[young].sum() or 1))
