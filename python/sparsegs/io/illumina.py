"""The matrix form of Illumina's FinalReport: a row for each marker below the line [Data]."""

from dataclasses import replace

from .contents import Contents, FileOptions, Source
from .grids import read_grid
from .headings import find_grid
from .text import word


def recognises(source: Source) -> bool:
    return _data_line(source) is not None


def read(source: Source, options: FileOptions) -> Contents:
    lines = source.lines[(_data_line(source) or 0) + 1 :]
    if not lines:
        raise ValueError("the FinalReport ends at its [Data] line")
    if word(lines[0][1][:20]).startswith(("snpname", "sampleid")) and "Allele" in lines[0][1]:
        raise ValueError(
            "a FinalReport needs the columns SNP Name and Sample ID and both alleles of one strand"
        )
    if lines[0][1][0] in "\t,;":  # the markers' column has no heading
        lines[0] = lines[0][0], "marker" + lines[0][1]
    grid, _ = find_grid(lines, replace(options, markers_in="rows"))
    return read_grid(source.stream, grid, grid.dialect(options))


def _data_line(source: Source) -> int | None:
    starts = (line.lstrip('" ')[:6].lower() for _, line in source.lines[:50])
    return next((k for k, start in enumerate(starts) if start == "[data]"), None)
