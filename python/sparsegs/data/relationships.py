"""Additive and dominance genomic relationship matrices."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _core
from ..runtime.resources import require_memory, threads
from .alignment import align
from .coding import lowest_code
from .genotypes import Genotypes, numeric_matrix
from .relationship_blocks import RelationshipBlocks


def additive_grm(
    X: Any,
    center: bool = True,
    dtype: DTypeLike = "float64",
    *,
    training: Any = None,
    frequencies: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    standardize: bool = False,
    ploidy: int | None = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """The additive relationship matrix ``Z Z' / (2 sum p q)`` (VanRaden 2008).

    ``Z`` holds allele counts less their expected value ``2p``; a missing call has that value.

    Args:
        X: `Genotypes`, or an array or data frame of shape ``(n, p)`` holding allele counts or
            dosages, NaN if missing. Diploids may also be coded -1/0/1.
        center: If False, ``Z`` holds the codes -1/0/1 themselves.
        dtype: float64 or float32.
        training: ``m`` other individuals. The result is then the block between ``X`` and them, on
            their frequencies. Labelled markers and alleles are matched to theirs.
        frequencies: The counted alleles' frequencies ``(p,)``, instead of the observed ones.
        weights: Shape ``(p,)``, not negative; they weight each marker's term in both the
            numerator and the denominator.
        standardize: Scale each marker to unit expected variance, as GCTA and PLINK do.
        ploidy: The largest count in an array; 2 by default. `Genotypes` know their own.
        n_jobs: Threads, which do not change the result.

    Returns:
        Shape ``(n, n)``, or ``(n, m)`` with ``training``.
    """
    options = {"frequencies": frequencies, "weights": weights, "standardize": standardize}
    return _matrix(X, training, dtype, ploidy, n_jobs, dominance=False, center=center, **options)


def dominance_grm(
    X: Any,
    center: bool = True,
    dtype: DTypeLike = "float64",
    *,
    training: Any = None,
    frequencies: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    standardize: bool = False,
    ploidy: int | None = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """The dominance relationship matrix ``Z Z' / (2 sum p q (1 - 2 p q))``.

    ``Z`` is 1 for a heterozygote and 0 otherwise, less ``2pq`` if ``center``. For polyploids it is
    the chance that two of an individual's alleles differ. Arguments are those of `additive_grm`.
    """
    options = {"frequencies": frequencies, "weights": weights, "standardize": standardize}
    return _matrix(X, training, dtype, ploidy, n_jobs, dominance=True, center=center, **options)


def grm_builder(
    training: Genotypes,
    n_threads: int,
    *,
    dominance: bool = False,
    center: bool = True,
    standardize: bool = False,
    frequencies: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> RelationshipBlocks:
    """A builder that gives the matrix in blocks. Options are `additive_grm`'s."""
    for name, flag in (("center", center), ("standardize", standardize)):
        if not isinstance(flag, bool | np.bool_):
            raise ValueError(f"{name} must be True or False, got {flag!r}")
    builder = _core.GrmBuilder(
        training.inputs(),
        dominance,
        center,
        standardize,
        training.ploidy,
        _per_marker(frequencies, "frequencies", training),
        _per_marker(weights, "weights", training),
        n_threads,
    )
    return RelationshipBlocks(builder, training)


def _matrix(
    X: Any, training: Any, dtype: DTypeLike, ploidy: int | None, n_jobs: int | None, **options: Any
) -> np.ndarray:
    if dtype is None or not any(np.dtype(real) == dtype for real in ("float32", "float64")):
        raise ValueError(f"dtype must be float32 or float64, got {dtype!r}")
    size, n_threads = np.dtype(dtype).itemsize, threads(n_jobs)
    rows, columns = (_genotypes(X, ploidy),) * 2 if training is None else _pair(X, training, ploidy)
    require_memory(
        size * len(rows) * len(columns),
        f"A relationship matrix of {len(rows):,} x {len(columns):,}",
        "Use dtype='float32', or write it to disk in blocks with write_grm or `sparsegs grm`.",
    )
    builder = grm_builder(columns, n_threads, **options)
    if training is None:
        return builder.lower_rows(0, len(rows), size == 4, n_threads)
    return builder.between(rows.inputs(), size == 4, n_threads)


def _genotypes(X: Any, ploidy: int | None) -> Genotypes:
    if not isinstance(X, Genotypes):
        return Genotypes(X, ploidy=2 if ploidy is None else ploidy, copy=False)
    if ploidy not in (None, X.ploidy):
        raise ValueError(f"expected genotypes of ploidy {ploidy}, got ploidy {X.ploidy}")
    return X


def _pair(X: Any, training: Any, ploidy: int | None) -> tuple[Genotypes, Genotypes]:
    """New and training individuals on one coding, with the training markers and alleles."""
    if ploidy in (None, 2) and not (isinstance(X, Genotypes) or isinstance(training, Genotypes)):
        # A few rows coded -1/0/1 may hold no -1, so the two arrays are judged together.
        low = min(np.fmin.reduce(numeric_matrix(a), axis=None, initial=0) for a in (X, training))
        if lowest_code(low, low, certain=True) == -1:  # a 2 beside a -1 is then refused
            X, training = np.add(X, 1), np.add(training, 1)
    columns = _genotypes(training, ploidy)
    rows = _genotypes(X, columns.ploidy)
    if rows.marker_map == columns.marker_map:
        return rows, columns
    means = columns.means()
    variances = means * (columns.ploidy - means)
    aligned, report = align(rows, columns.marker_map, means, variances, columns.ploidy)
    if report.absent > report.uncalled:
        warnings.warn(str(report), stacklevel=4)
    return _genotypes(aligned, columns.ploidy), columns


def _per_marker(values: Any, name: str, genotypes: Genotypes) -> np.ndarray:
    """One number a marker, or none for the default. A series of named markers is put in order."""
    if values is None:
        return np.empty(0)
    labelled = hasattr(values, "iloc") and values.index.inferred_type == "string"
    if labelled and genotypes.marker_map.names is not None:
        if absent := set(genotypes.markers) - set(values.index):
            raise ValueError(f"{name} lack {len(absent):,} markers, such as {min(absent)!r}")
        values = values.loc[genotypes.markers]
    values = np.asarray(values, dtype=np.float64)
    if values.shape != genotypes.shape[1:]:
        raise ValueError(f"expected {name} of shape {genotypes.shape[1:]}, got {values.shape}")
    return values
