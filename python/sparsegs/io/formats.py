"""Choosing the reader for each file."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..data.genotypes import Genotypes
from ..data.merging import merge
from ..runtime.parameters import takes_whole_floats
from . import axiom, blupf90, dart, genotype_tables, hapmap, illumina, long_tables, vcf, vcftools
from .contents import Contents, FileOptions, Source
from .paths import PathLike, file_set
from .ped import read_ped
from .plink import read_bed, read_pgen
from .relationships import holds_relationships, read_relationships
from .rows import MAX_PLOIDY
from .text import first_lines, naming_faults, open_bytes

# Each has `recognises(source)` and `read(source, options)`. The first to know a file reads it.
_TEXT_FORMATS = vcf, hapmap, long_tables, illumina, dart, axiom, vcftools, blupf90, genotype_tables
_TO_CONVERT = {".tped": "--tfile", ".bgen": "--bgen"}


@takes_whole_floats
def read_genotypes(
    paths: PathLike | Iterable[PathLike],
    *,
    min_maf: float = 0.0,
    min_call_rate: float = 0.0,
    ploidy: int | None = None,
    vcf_field: str | None = None,
    markers_in: str | None = None,
    missing: str | float | Iterable[str | float] = (),
    family_ids: bool = False,
) -> Genotypes:
    """Reads PLINK's files, VCF, BCF, HapMap, a laboratory's report or any table of calls.

    Text may be gzipped. ``notes`` on the result counts whatever was skipped or recoded.

    Args:
        paths: A file, or several, with other individuals or other markers, as one data set.
        min_maf, min_call_rate: Markers below either are dropped.
        ploidy: The largest count in a table; 2 by default. A VCF's calls show their own.
        vcf_field: "GT" or "DS". By default GT, and dosages (DS, HDS or GP) where there is no GT.
        markers_in: "rows" or "columns", for a table whose labels do not show it.
        missing: Further codes for a missing call in a table.
        family_ids: Identify PLINK's individuals as ``FID_IID``, not by IID alone.
    """
    for name, value, allowed in (
        ("vcf_field", vcf_field, ("GT", "DS")),
        ("markers_in", markers_in, ("rows", "columns")),
    ):
        if value not in (None, *allowed):
            raise ValueError(f"{name} must be {allowed[0]!r} or {allowed[1]!r}, got {value!r}")
    if ploidy is not None and ploidy not in range(1, MAX_PLOIDY + 1):
        raise ValueError(f"ploidy must be a whole number from 1 to {MAX_PLOIDY}, got {ploidy!r}")
    codes = [
        str(code) for code in ([missing] if isinstance(missing, str | int | float) else missing)
    ]
    options = FileOptions(ploidy and int(ploidy), vcf_field, markers_in, codes)
    files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not files:
        raise ValueError("no genotype file was given")
    parts = []
    for path in files:
        contents = _read_file(path, options)
        with naming_faults(path):
            parts.append(contents.to_genotypes(family_ids))
        del contents
    geno = parts.pop() if len(parts) == 1 else merge(parts, files)
    return geno.filter(min_maf, min_call_rate) if min_maf or min_call_rate else geno


def read_source(
    paths: Sequence[PathLike], relationships: bool | None = None, **reading: Any
) -> Any:
    """`Genotypes`, or relationships as one frame; several matrices get two-level columns.

    Args:
        relationships: Whether the files hold relationships; by default what they show.
        reading: The options of `read_genotypes`.
    """
    if not (all(map(holds_relationships, paths)) if relationships is None else relationships):
        return read_genotypes(paths, **reading)
    import pandas as pd

    matrices = [read_relationships(path, reading.get("family_ids", False)) for path in paths]
    for path, matrix in zip(paths, matrices, strict=True):
        if len(differing := matrix.index.symmetric_difference(matrices[0].index)):
            raise ValueError(f"{differing[0]!r} is in only one of {paths[0]} and {path}")
    if len(matrices) == 1:
        return matrices[0]
    return pd.concat(matrices, axis=1, keys=[f"K{k + 1}" for k in range(len(paths))])


def _read_file(path: PathLike, options: FileOptions) -> Contents:
    if found := file_set(path):
        kind, files = found
        if kind == "gcta":
            raise ValueError(f"{path} holds relationships, not genotypes")
        if kind == "ped":
            return read_ped(files[0], files[1], options)
        return read_bed(*files) if kind == "bed" else read_pgen(*files)
    suffix = Path(path).suffix.lower()
    if suffix in _TO_CONVERT:
        raise ValueError(f"{path}: convert it first, with plink2 {_TO_CONVERT[suffix]} --make-bed")
    with open_bytes(path) as stream:
        if vcf.is_bcf(stream):
            return vcf.read_bcf(stream, options)
        source = Source(Path(path), stream, first_lines(stream))
        return next(kind for kind in _TEXT_FORMATS if kind.recognises(source)).read(source, options)
