"""PLINK's binary file sets: .bed with .bim and .fam, and .pgen with .pvar and .psam."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np

from .. import _core
from ..data.genotypes import Genotypes
from ..data.markers import MarkerMap
from ..runtime.extras import import_extra
from ..runtime.resources import require_memory
from .contents import Contents, by_marker
from .numbers import to_numbers
from .output import atomic_write
from .paths import FILE_SETS, PathLike
from .rows import NOTES, Dialect, read_rows
from .text import WHITESPACE, numbered_lines, open_bytes, split

_MAGIC = b"\x6c\x1b"
# A smaller file is copied, so that rewriting it later cannot change genotypes already read.
MAPPED_BYTES = 1 << 24
_CHECKED_MARKERS = 256
_BLOCK_CALLS = 1 << 20

_FAM_COLUMNS = {width: ["FID", "IID", "PAT", "MAT"][:width] for width in (2, 5, 6)}
_BIM_COLUMNS = {
    5: ["CHROM", "ID", "POS", "ALT", "REF"],
    6: ["CHROM", "ID", "CM", "POS", "ALT", "REF"],
}
_MAP_COLUMNS = {3: ["CHROM", "ID", "POS"], 4: ["CHROM", "ID", "CM", "POS"]}


def read_bed(bed: Path, bim: Path, fam: Path) -> Contents:
    with open(bed, "rb") as file:
        head, size = file.read(3), os.fstat(file.fileno()).st_size
        if head not in (_MAGIC + b"\0", _MAGIC + b"\1"):
            raise ValueError(f"{bed} is not a PLINK .bed file: it starts with {head!r}")
        (samples, families), markers = _read_individuals(fam), _read_markers(bim)
        n, p = len(samples), len(markers)
        shape = (p, -(-n // 4)) if head[2] else (n, -(-p // 4))
        if size != (expected := 3 + shape[0] * shape[1]):
            raise ValueError(
                f"{bed} has {size:,} bytes, but the {n:,} individuals in {fam.name} and the {p:,} "
                f"markers in {bim.name} need {expected:,}: one of the three is cut short or stale"
            )
        if size >= MAPPED_BYTES:
            calls = np.asarray(np.memmap(file, np.uint8, "r", 3, shape))
        else:
            calls = np.fromfile(file, np.uint8).reshape(shape)
    if not head[2]:
        calls = by_marker(calls, p)
    elif fault := _miscount(calls, samples):
        raise ValueError(f"{fam} lists {n:,} individuals, but {bed.name} {fault}")
    return Contents(calls, samples, markers, families)


def _miscount(calls: np.ndarray, samples: list[str]) -> str | None:
    """What each marker's last byte shows about a .fam that is wrong by fewer than four lines."""
    spread = calls[:: max(1, len(calls) // _CHECKED_MARKERS)]
    last, used = spread[:, -1], (len(samples) - 1) % 4 + 1
    if used < 4 and np.ptp(last >> 2 * used):
        return "holds calls of more"
    if used > 1 and len(last) >= 50 and not (last >> 2 * (used - 1)).any():
        # Padding reads as two copies everywhere. So does a parent of a cross coded by origin.
        others = Genotypes.from_packed(spread, len(samples)).means() / 2
        if others.mean() < 0.9 and np.mean(np.abs(others - 0.5) > 0.25) > 0.1:
            return f"seems to hold fewer: the last, {samples[-1]!r}, has only padding for calls"
    return None


def read_pgen(pgen: Path, pvar: Path, psam: Path) -> Contents:
    pgenlib = import_extra("pgenlib", "pgen")
    pgen.stat()  # names the file if it is absent
    (samples, families), markers = _read_individuals(psam), _read_markers(pvar)
    alleles = np.array([2 + alts.count(",") for alts in markers.column("counted_alleles")])
    kept = np.flatnonzero(alleles == 2).astype(np.uint32)
    if not len(kept):
        raise ValueError(f"{pvar}: every site has more than two alleles")
    offsets = np.r_[0, alleles.cumsum()].astype(np.uintp) if alleles.max() > 2 else None
    n = len(samples)
    try:
        with pgenlib.PgenReader(
            os.fsencode(pgen), n, len(markers), allele_idx_offsets=offsets
        ) as reader:
            calls = _pgen_calls(reader, kept, n)
    except RuntimeError as error:
        raise ValueError(
            f"{pgen} is damaged, or does not match {psam.name} and {pvar.name}: {error}"
        ) from None
    skipped = len(markers) - len(kept)
    notes = [f"{NOTES['many_alleles']}: {skipped:,}"] if skipped else []
    return Contents(
        calls, samples, markers.take(kept), families, 2, notes, ".pvar" in pvar.suffixes
    )


def _pgen_calls(reader: Any, variants: np.ndarray, n: int) -> np.ndarray:
    def dosages(block: slice) -> np.ndarray:
        values = np.empty((len(variants[block]), n), np.float32)
        reader.read_dosages_list(variants[block], values)
        values[values < 0] = np.nan
        return values

    step = max(1, _BLOCK_CALLS // n)
    blocks = [slice(first, first + step) for first in range(0, len(variants), step)]
    require_memory(len(variants) * n / 4, "Reading the .pgen", "Convert it to .bed with PLINK 2.")
    calls = np.empty((len(variants), -(-n // 4)), np.uint8)
    for block in blocks:
        if (packed := _core.pack(dosages(block).T)) is None:
            break
        calls[block] = packed
    else:
        return calls
    require_memory(
        4 * len(variants) * n, "Reading the dosages", "Convert them to .bed with PLINK 2."
    )
    floats = np.empty((len(variants), n), np.float32)
    for block in blocks:
        floats[block] = dosages(block)
    return floats


def _read_individuals(path: Path) -> tuple[list[str], list[str] | None]:
    columns = _read_columns(path, ("#FID", "#IID"), _FAM_COLUMNS, ["IID"], ["FID"])
    return columns["IID"], columns.get("FID")


def read_listed_parents(path: Path) -> list[list[str]] | None:
    """The families, individuals, sires and dams of a .fam or .psam, if it has those columns."""
    wanted = ["FID", "IID", "PAT", "MAT"]
    columns = _read_columns(path, ("#FID", "#IID"), _FAM_COLUMNS, ["IID"], wanted[:1] + wanted[2:])
    columns.setdefault("FID", ["0"] * len(columns["IID"]))
    return [columns[name] for name in wanted] if {"PAT", "MAT"} <= columns.keys() else None


def _read_markers(path: Path) -> MarkerMap:
    wanted = ["ID", "CHROM", "ALT", "REF"]
    columns = _read_columns(path, ("#CHROM",), _BIM_COLUMNS, wanted, [])
    names, chromosomes, *alleles = (columns[name] for name in wanted)
    return MarkerMap(len(names), names, chromosomes, columns["POS"], *alleles)


def read_map(path: Path) -> MarkerMap:
    """The markers of a .map file, or of a .bim that stands in for one."""
    columns = _read_columns(path, (), _MAP_COLUMNS | {6: _BIM_COLUMNS[6]}, ["ID", "CHROM"], [])
    return MarkerMap(len(columns["ID"]), columns["ID"], columns["CHROM"], columns["POS"])


def read_marker_places(path: Path) -> dict[str, Any]:
    """The marker, chromosome, cm and bp of a .bim, .pvar or .map. What it leaves open is 0."""
    layouts = _BIM_COLUMNS | _MAP_COLUMNS
    columns = _read_columns(path, ("#CHROM",), layouts, ["ID", "CHROM"], ["CM"])
    texts = np.array(columns.get("CM") or ["0"] * len(columns["ID"]), object)
    cm = to_numbers(np.where(texts == ".", "0", texts), ".")
    if np.isnan(cm).any():
        j = np.isnan(cm).argmax()
        raise ValueError(f"{path}: marker {columns['ID'][j]!r} lies at {texts[j]!r} cM")
    return {"marker": columns["ID"], "chromosome": columns["CHROM"], "cm": cm, "bp": columns["POS"]}


def _read_columns(
    path: Path,
    header_starts: tuple[str, ...],
    unheaded: Mapping[int, list[str]],
    needed: list[str],
    optional: list[str],
) -> dict[str, Any]:
    """Columns by PLINK 2's headings. ``unheaded`` gives those of a bare file, by its width."""
    with open_bytes(path) as stream:
        lines = ((k, s) for k, s in numbered_lines(stream) if s[:2] not in ("##", "# "))
        number, line = next(((k, s) for k, s in lines if s.strip()), (0, ""))
        lines.close()
        headed = line.startswith(header_starts)
        separator = "\t" if "\t" in line and (headed or _tabbed(stream, line)) else WHITESPACE
        cells = split(line.strip(), separator)
        if headed:
            names, skip = [cells[0][1:], *cells[1:]], number
        else:
            width = min(len(cells), 6) if "IID" in needed else len(cells)
            names, skip = unheaded.get(width, []), number - 1
        if not set(needed) <= set(names):
            raise ValueError(
                f"expected PLINK's columns, but the first line is {line.strip()[:60]!r}"
            )
        present = [name for name in needed + optional if name in names]
        position = names.index("POS") if "POS" in names else -1
        dialect = Dialect("numbers", separator, len(cells), 0, position=position)
        rows = read_rows(stream, dialect, skip, [names.index(name) for name in present])
    return dict(zip(present, rows.labels, strict=True), POS=rows.positions)


def _tabbed(stream: IO[bytes], line: str) -> bool:
    """Whether tabs alone separate the six columns, so that spaces belong to the names."""
    stream.seek(0)
    text = stream.read(1 << 26).rstrip()
    return b" " in text and "\t\t" not in line and text.count(b"\t") > 5 * text.count(b"\n") + 4


def bed_paths(path: PathLike) -> list[Path]:
    """The .bed, .bim and .fam that go by this .bed name or prefix."""
    return [Path(os.fspath(path).removesuffix(".bed") + suffix) for suffix in FILE_SETS["bed"]]


def write_bed(geno: Genotypes, path: PathLike) -> list[Path]:
    """Writes ``path`` (a .bed name or a prefix) with its .bim and .fam, and returns the three."""
    if geno.packed is None:
        raise ValueError("a .bed file holds only diploid hard calls, and these are dosages")
    column, n = geno.marker_map.column, len(geno)
    zeros = ["0"] * geno.shape[1]
    bim = _lines(
        [name or "0" for name in column("chromosomes")],
        [name or "." for name in column("names")],
        zeros,
        map(str, column("positions").tolist()),
        *([a or "0" for a in column(name)] for name in ("counted_alleles", "other_alleles")),
    )
    families = ["0"] * n if geno.families is None else [name or "0" for name in geno.families]
    sires = dams = sexes = ["0"] * n
    fam = _lines(families, geno.samples, sires, dams, sexes, ["-9"] * n)
    paths = bed_paths(path)
    contents: list[list[Any]] = [[_MAGIC, b"\1", geno.packed.data], [bim], [fam]]
    with ExitStack() as stack:  # no file is replaced before all three are written
        for target, parts in zip(paths, contents, strict=True):
            file = stack.enter_context(atomic_write(target))
            file.writelines(parts)
            file.flush()
    return paths


def _lines(*columns: Iterable[str]) -> bytes:
    lines = []
    for cells in zip(*columns, strict=True):
        lines.append("\t".join(cells) + "\n")
        if len(lines[-1].split()) != len(cells):
            name = next(cell for cell in cells if cell.split() != [cell])
            raise ValueError(
                f"PLINK's files cannot hold the name {name!r}: it is empty or has a space"
            )
    return "".join(lines).encode()
