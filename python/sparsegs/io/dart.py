"""The reports of Diversity Arrays Technology: DArTseq in one or two rows, SilicoDArT and DArTag."""

import re
from dataclasses import replace
from itertools import takewhile

import numpy as np

from ..data.genotypes import clear_padding
from ..data.markers import MarkerMap
from .contents import Contents, FileOptions, Source
from .grids import Grid, Role, read_grid
from .rows import Dialect
from .text import Layout, find_heading, find_layout, word

_NAMES = ("alleleid", "markerid", "cloneid", "markername")
_METRIC = re.compile(
    r"(allele|trimmed|clusterconsensus)sequence(ref|snp)?|snp(position)?|callrate|oneratio(ref|snp)?"
    r"|freq(homref|homsnp|hets)|(avg)?pic(ref|snp)?|avgcount(ref|snp)|ratioavgcount\w*|repavg"
    r"|reproducibility|(avg|stdev)readdepth|qpmr|rdepth|(chrom|alncnt|alnevalue|strand)\w*"
)
_SIGNATURE = re.compile(
    r'\W*(AlleleID|CloneID)\b|"?\*"?[,;\t]|\W*Marker(ID|Name)\b.{0,300}\bAvgCountRef'
    r"|.{0,500}\b(OneRatio(Ref|Snp)|FreqHom(Ref|Snp)|AvgPIC|RepAvg)\b",
    re.IGNORECASE,
)
_CHANGE = re.compile(r"\d+:([ACGT])>([ACGT])$")
# The identifier of a reference allele has no change of its own: 1000|F|0--12:A>G.
_REFERENCE_ROW = re.compile(r"--\d+:[ACGT]>[ACGT]$")
_DARTAG_NAME_ROW = 6


def recognises(source: Source) -> bool:
    return any(_SIGNATURE.match(line) for _, line in source.lines[:12])


def read(source: Source, options: FileOptions) -> Contents:
    layout, starred = _layout(source)
    words = [word(heading) for heading in (layout.header or [])[:200]]
    known = takewhile(lambda heading: heading in _NAMES or _METRIC.fullmatch(heading), words[1:])
    stars = takewhile(lambda cell: cell == "*", starred[-1] if starred else ())
    labels = max(len(list(stars)), 1 + len(list(known)))
    words = words[:labels]
    name = max(find_heading(words, _NAMES), 0)
    if not words or _METRIC.fullmatch(words[name]):
        raise ValueError("a DArT report needs a column headed AlleleID, CloneID or MarkerID")
    doses = words[name] == "markerid" and "snp" not in words
    grid = Grid(layout, dict.fromkeys(range(labels), Role.STANDARD) | _roles(words, name), "rows")
    dialect = grid.dialect(options)
    _require_calls(grid, dialect, doses)
    contents = read_grid(source.stream, grid, replace(dialect, stray_codes=()))
    if dialect.calls == "letters":
        return contents
    if doses:
        return _from_doses(contents, starred, labels)
    if contents.calls.dtype != np.uint8:
        raise ValueError("a DArTseq report holds the diploid codes 0, 1 and 2, and no others")
    return _from_codes(contents, silico="snp" not in words and words[name] == "cloneid")


def _layout(source: Source) -> tuple[Layout, list[list[str]]]:
    """The table, and the rows above it that start with stars and describe the samples."""
    starred = [(number, line) for number, line in source.lines if line.lstrip('"')[:1] == "*"]
    below = [(number, line) for number, line in source.lines if line.lstrip('"')[:1] != "*"]
    layout = find_layout(below or starred, headings=_NAMES)
    return layout, [layout.split(line) for _, line in starred]


def _roles(words: list[str], name: int) -> dict[int, Role]:
    roles = {name: Role.NAME}
    for role, pattern in (
        (Role.COUNTED_ALLELE, "snp$"),  # kept as text, such as 12:A>G, until the rows are paired
        (Role.CHROMOSOME, "chrom(?!pos)"),
        (Role.POSITION, "chrompos(?!tag)"),
    ):
        found = [k for k, heading in enumerate(words) if re.match(pattern, heading)]
        roles |= dict.fromkeys(found[:1], role)
    return roles


def _require_calls(grid: Grid, dialect: Dialect, doses: bool) -> None:
    numbers = [int(cell) for cell in grid.sample_calls() if cell.isdecimal() and len(cell) < 9]
    if max(numbers, default=0) > (max(dialect.ploidy, 8) if doses else 2):
        raise ValueError(
            f"this DArT report holds numbers up to {max(numbers)}, which are read counts; give the "
            "report of SNP calls or of allele doses"
        )


def _from_doses(contents: Contents, starred: list[list[str]], labels: int) -> Contents:
    """DArTag counts the reference allele, and heads its columns with DArT's own numbers."""
    contents.keep_markers(np.ones(len(contents.markers), bool), flipped=True)
    contents.notes.append("DArTag's doses of the reference allele are read as counts of the other")
    rows = [cells[labels : labels + len(contents.samples)] for cells in starred]
    names = next((row for row in rows[::-1] if any(row)), [])
    named = len(rows) >= _DARTAG_NAME_ROW or not "".join(names).isdecimal()
    if named and len(names) == len(contents.samples) and "".join(contents.samples).isdecimal():
        contents.samples = names
        contents.notes.append("the individuals are named by the last row of stars")
    return contents


def _from_codes(contents: Contents, silico: bool) -> Contents:
    names, changes = contents.markers.column("names"), contents.markers.column("counted_alleles")
    binary = not contents.code_counts()[:, 0].any()
    references = np.array([bool(_REFERENCE_ROW.search(name)) for name in names])
    if not references.any() and (changes != "").any():
        references = changes == ""
    elif (
        not references.any() and len(names) % 2 == 0 and all(map(_extends, names[::2], names[1::2]))
    ):
        references[::2] = True
    if binary and references.any():
        _join_rows(contents, references)
    elif binary and silico:
        contents.translate({1: 2})
        contents.notes.append("SilicoDArT's absence and presence are read as 0 and 2")
    else:
        contents.translate({1: 2, 2: 1})
        contents.notes.append("DArT's one-row codes are read with 2 as the heterozygote")
    markers = contents.markers
    texts = zip(markers.column("counted_alleles"), markers.column("names"), strict=True)
    found = [_CHANGE.search(change) or _CHANGE.search(name) for change, name in texts]
    other, counted = ([match[k] if match else "" for match in found] for k in (1, 2))
    places = markers.chromosomes, markers.positions
    contents.markers = MarkerMap(len(markers), markers.names, *places, counted, other)
    return contents


def _extends(reference: str, snp: str) -> bool:
    return snp == reference or snp.startswith(f"{reference}-")


def _join_rows(contents: Contents, references: np.ndarray) -> None:
    """Makes a marker of each two rows, which show the presence of its reference and its SNP."""
    names = contents.markers.column("names")
    clones = np.array([re.split(r"[|-]", name)[0] for name in names], object)
    pairs = len(names) // 2
    wrong = ~references[::2][:pairs] | references[1::2] | (clones[::2][:pairs] != clones[1::2])
    if wrong.any() or len(names) % 2:
        name = names[2 * wrong.argmax() if wrong.any() else -1]
        raise ValueError(f"in DArT's two-row report, {name!r} lacks the row of its other allele")
    # Absent is the code 3 and present 2: both have the high bit, and absent has the low one too.
    reference, snp, low = contents.calls[::2], contents.calls[1::2], np.uint8(0x55)
    called = (reference & snp) >> 1 & ~(reference & snp) & low
    calls = (called & ~reference) << 1 | (called & snp) | (~called & low)
    neither = int(np.bitwise_count((reference & snp) >> 1 & reference & snp & low).sum())
    contents.calls, contents.markers = calls, contents.markers.take(np.arange(1, len(names), 2))
    clear_padding(contents.calls, len(contents.samples))
    contents.notes.append("DArT's two rows of each marker are joined")
    if neither:
        contents.notes.append(f"calls read as missing for showing neither allele: {neither:,}")
