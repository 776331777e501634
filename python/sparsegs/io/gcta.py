"""GCTA's binary relationship files.

``.grm.bin`` holds the lower triangle, row by row, as float32; ``.grm.N.bin`` the number of markers
behind each entry, likewise; ``.grm.id`` a family and an individual identifier on each line.
"""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.genotypes import as_genotypes, numeric_matrix, require_distinct
from ..data.markers import text_array
from ..data.relationships import grm_builder
from ..runtime.resources import format_bytes, require_memory, threads
from .output import atomic_write
from .paths import FILE_SETS, PathLike, file_set
from .text import numbered_lines, open_bytes

if TYPE_CHECKING:
    import pandas as pd

_ENTRY = np.dtype("<f4")
_BLOCK_ROWS = 2048


def gcta_files(path: PathLike) -> list[Path]:
    """The .grm.bin, .grm.id and .grm.N.bin of a prefix, or of any one of the three."""
    found = file_set(path)
    if found and found[0] == "gcta":
        return found[1]
    return [Path(os.fspath(path) + suffix) for suffix in FILE_SETS["gcta"]]


def read_gcta(path: PathLike, family_ids: bool = False) -> "pd.DataFrame":
    """Reads a relationship matrix as a labelled, symmetric float32 frame.

    Args:
        path: The files' prefix, or one of them. The .grm.N.bin is not needed.
        family_ids: Label individuals FID_IID instead of IID.
    """
    import pandas as pd

    entries, identifiers, _ = gcta_files(path)
    samples = read_samples(identifiers, family_ids)
    n = len(samples)
    if (size := entries.stat().st_size) != triangle_bytes(n):
        raise ValueError(
            f"{entries} has {size:,} bytes, but the {n:,} individuals of {identifiers} need "
            f"{triangle_bytes(n):,}; it is truncated, or the two do not belong together"
        )
    require_memory(_ENTRY.itemsize * n * n, f"Reading {entries}", "Fit on the genotypes instead.")
    matrix = np.empty((n, n), np.float32)
    with open(entries, "rb") as file:
        for i in range(n):
            matrix[i, : i + 1] = np.frombuffer(file.read(_ENTRY.itemsize * (i + 1)), _ENTRY)
            _require_finite(matrix[i, : i + 1], samples, entries)
    for first in range(0, n, 128):
        last = first + 128
        corner = matrix[first:last, first:last]
        corner[...] = np.where(np.tri(len(corner), dtype=bool), corner, corner.T)
        matrix[first:last, last:] = matrix[last:, first:last].T
    return pd.DataFrame(matrix, samples, samples, copy=False)


def write_gcta(matrix: "pd.DataFrame", prefix: PathLike, n_markers: int) -> list[Path]:
    """Writes a labelled, symmetric matrix made from ``n_markers`` markers; returns the files."""
    if not hasattr(matrix, "columns") or list(map(str, matrix.index)) != list(
        map(str, matrix.columns)
    ):
        raise ValueError("expected a data frame with the same identifiers as index and columns")
    if not n_markers >= 1:
        raise ValueError(f"n_markers must be at least 1, got {n_markers}")
    samples, values = text_array(matrix.index), numeric_matrix(matrix)
    require_distinct(samples, "relationship matrix")

    def rows() -> Iterator[np.ndarray]:
        for i, row in enumerate(values):
            _require_finite(row[: i + 1], samples, "the matrix")
            if not np.allclose(row[:i], values[:i, i], atol=1e-5 * abs(row[i])):
                raise ValueError(f"the matrix is not symmetric in the row of {samples[i]!r}")
            yield row[: i + 1]

    return _write(rows(), None, samples, n_markers, prefix)


def write_grm(X: Any, prefix: PathLike, *, n_jobs: int | None = None, **options: Any) -> list[Path]:
    """Computes a relationship matrix straight to GCTA's files, never holding all of it.

    Args:
        X: `Genotypes`, or an array or data frame of diploid allele counts.
        prefix: The start of the three files' names. Their paths are returned.
        n_jobs: Threads.
        options: ``dominance=True``, and `additive_grm`'s ``center``, ``standardize``,
            ``frequencies`` and ``weights``.
    """
    geno, n_threads = as_genotypes(X), threads(n_jobs)
    n = len(geno)
    require_memory(
        _ENTRY.itemsize * min(n, _BLOCK_ROWS) * n,
        f"Writing the relationships of {n:,} individuals",
        "Take fewer individuals; the models need no such file.",
    )
    builder = grm_builder(geno, n_threads, **options)

    def rows() -> Iterator[np.ndarray]:
        for first in range(0, n, _BLOCK_ROWS):
            block = builder.lower_rows(first, min(n, first + _BLOCK_ROWS), True, n_threads)
            yield from (block[i, : first + i + 1].copy() for i in range(len(block)))
            block = np.empty(0)  # Frees this block before the next is made.

    return _write(rows(), geno.families, geno.samples, builder.markers_used, prefix)


def _write(
    rows: Iterable[np.ndarray],
    families: Iterable[str] | None,
    samples: np.ndarray,
    n_markers: int,
    prefix: PathLike,
) -> list[Path]:
    families = ["0"] * len(samples) if families is None else [name or "0" for name in families]
    for name in (*samples, *families):
        if name.split() != [name]:
            raise ValueError(
                f"GCTA's files cannot hold the identifier {name!r}: it is not one word"
            )
    paths = gcta_files(prefix)
    counts = np.full(len(samples), n_markers, _ENTRY)
    with (
        atomic_write(paths[1]) as identifiers,
        atomic_write(paths[2]) as markers,
        atomic_write(paths[0]) as entries,
    ):
        needed, free = 2 * triangle_bytes(len(samples)), shutil.disk_usage(entries.name).free
        if needed > free:
            sizes = f"the files need {format_bytes(needed)}, but {format_bytes(free)} is free"
            raise OSError(errno.ENOSPC, sizes, str(paths[0]))
        identifiers.writelines(
            f"{f}\t{s}\n".encode() for f, s in zip(families, samples, strict=True)
        )
        for row in rows:
            entries.write(np.ascontiguousarray(row, _ENTRY).data)
            markers.write(counts[: len(row)].data)
        # A full disk must show before any of the three replaces an earlier file.
        identifiers.flush()
        markers.flush()
    return paths


def read_samples(path: Path, family_ids: bool) -> np.ndarray:
    """The identifiers in a file of them, each alone on its line or after its family."""
    with open_bytes(path) as stream:
        rows = [(number, line.split()) for number, line in numbered_lines(stream) if line.strip()]
        headed = bool(rows) and rows[0][1] in (["#FID", "IID"], ["#IID"], ["IID"], ["FID", "IID"])
        width = len(rows.pop(0)[1]) if headed else min(2, len(rows[0][1]) if rows else 2)
        if not rows:
            raise ValueError("it lists no individuals")
        for number, cells in rows:
            if len(cells) != width:
                raise ValueError(
                    f"line {number} has {len(cells)} fields; expected a family and an individual "
                    "identifier, separated by a tab or spaces"
                )
    samples = text_array("_".join(cells) if family_ids else cells[-1] for _, cells in rows)
    require_distinct(samples, f"file {path}; --family-ids identifies individuals as FID_IID")
    return samples


def triangle_bytes(n: int) -> int:
    """The size of the .grm.bin of ``n`` individuals."""
    return _ENTRY.itemsize * n * (n + 1) // 2


def _require_finite(row: np.ndarray, samples: np.ndarray, source: object) -> None:
    """Checks a row of the lower triangle."""
    if not np.isfinite(row).all():
        j = int(np.isfinite(row).argmin())
        pair = f"{samples[len(row) - 1]!r} and {samples[j]!r}"
        raise ValueError(f"{source}: the relationship of {pair} is {row[j]}")
