"""Any table of numbers or of letter calls, either way round.

That covers PLINK's .raw and .traw, TASSEL's numeric form, KASP grids, Flapjack and R/qtl.
"""

import re
from dataclasses import replace

import numpy as np

from ..data.markers import MarkerMap, examples
from .contents import Contents, FileOptions, Source
from .grids import Grid, read_grid
from .headings import STATISTIC, find_grid
from .relationships import is_matrix
from .text import word

_RAW_HEADING = re.compile(r"(.*)_([^_(]+)(?:\(/(.+)\))?")
_CONTROL = re.compile(rf"ntc\d*|mean|average|total|sum|{STATISTIC.pattern}")
_HALVES = frozenset({"0.5", "0.50", ".5", "0,5"})
_FEWEST_SHARES = 50  # fewer dosages may all be 0, 0.5 or 1 by chance
_ALLELE_NUMBER = re.compile(r"[._ -]?(?:allele|a)?[12ab]$", re.IGNORECASE)


def recognises(source: Source) -> bool:
    return True


def read(source: Source, options: FileOptions) -> Contents:
    if source.lines[0][1].replace(" ", "").lower().startswith("#fjfile=genotype"):
        options = replace(options, markers_in=options.markers_in or "columns")
    grid, notes = find_grid(source.lines, options)
    if is_matrix(source.stream, grid.layout) and not options.markers_in:
        raise ValueError("it holds relationships, not genotypes")
    dialect = grid.dialect(options)
    if dialect.across and (names := _paired_headings(grid)):
        if dialect.later_labels:
            raise ValueError("with a column for each allele, all other columns must come first")
        dialect = replace(dialect, calls="pairs", width=len(names))
        grid = replace(grid, column_markers={"names": names})
        notes.append("each two columns are read as the alleles of one marker")
    contents = read_grid(source.stream, grid, dialect)
    contents.notes += notes
    header = [word(name) for name in (grid.layout.header or [])[:7]]
    if {"pat", "phenotype"} <= set(header):
        _split_raw_headings(contents)
    _drop_controls(contents)
    _double_shares(contents, grid)
    return contents


def _paired_headings(grid: Grid) -> list[str] | None:
    """The markers, if each has two columns of single alleles: m1 and m1, or m1_1 and m1_2."""
    if not grid.layout.header or any(len(c) == 2 and c != "NA" for c in grid.sample_calls()):
        return None
    headings = grid.calls_of(grid.layout.header)
    names = []
    for first, second in zip(headings[::2], headings[1::2], strict=False):
        stems = {_ALLELE_NUMBER.sub("", heading) for heading in (first, second)}
        if second in ("", first, f"{first}.1"):
            names.append(first)
        elif len(stems) == 1 and len(headings) > 2 and first[-1] in "1aA":
            names.append(stems.pop())
        else:
            return None
    return names if len(headings) % 2 == 0 else None


def _split_raw_headings(contents: Contents) -> None:
    """Splits headings such as rs1_A and rs1_A(/G), and drops the dominance columns rs1_HET."""
    headings = contents.markers.column("names")
    parts = [part for heading in headings if (part := _RAW_HEADING.fullmatch(heading))]
    if len(parts) == len(headings) and not contents.markers.names_alleles:
        names, counted, other = ([part[k] or "" for part in parts] for k in (1, 2, 3))
        contents.markers = MarkerMap(len(parts), names, None, None, counted, other)
        contents.keep_markers(np.array(counted) != "HET")


def _drop_controls(contents: Contents) -> None:
    """Leaves out what is neither an individual nor a marker: empty wells, statistics and units."""
    samples, markers = contents.samples, contents.markers
    short = {name for name in samples if len(name) < 25 and not name[-3:].isdecimal()}
    if controls := sorted(name for name in short if _CONTROL.fullmatch(word(name))):
        contents.keep_samples(~np.isin(samples, controls))
        contents.notes.append(f"left out as no individuals: {examples(controls)}")
    if markers.names is not None and len(markers) > 1:
        ends = {*range(min(3, len(markers))), *range(max(0, len(markers) - 6), len(markers))}
        odd = [j for j in sorted(ends) if _CONTROL.fullmatch(word(markers.names[j]))]
        if markers.names[0] == "" != markers.names[1] and not contents.has_calls(0):
            odd.append(0)
        if 0 < len(odd) < len(markers):
            contents.keep_markers(~np.isin(np.arange(len(markers)), odd))
            contents.notes.append(f"left out as no markers: {examples(markers.names[odd])}")


def _double_shares(contents: Contents, grid: Grid) -> None:
    """TASSEL gives the share of the major allele, 0, 0.5 or 1, in place of its count."""
    tassel = (grid.layout.header or [""])[0].lower() == "<marker>"
    cells = grid.sample_calls()
    halves = len(cells) >= _FEWEST_SHARES and not _HALVES.isdisjoint(cells)
    if contents.ploidy != 2 or not (tassel or halves):
        return
    if contents.calls.dtype == np.uint8:
        if contents.code_counts()[:, 0].any():
            return
        contents.translate({1: 2})
    else:
        doubled = contents.calls
        if np.fmax.reduce(doubled, axis=None) > 1:
            return
        if not tassel and any((row % 0.5 > 0).any() for row in doubled):
            return
        doubled *= 2
        contents.pack()
    contents.notes.append("the shares 0/0.5/1 are read as the counts 0/1/2")
