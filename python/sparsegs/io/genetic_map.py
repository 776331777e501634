"""Genetic maps: a table of markers, chromosomes and positions, or PLINK's list of markers."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.markers import text_array
from .paths import PathLike, file_set
from .plink import read_marker_places
from .table import Table
from .text import find_heading, word

_HEADINGS = {
    "marker": (
        *("marker", "markers", "markername", "markerid", "snp", "snpid", "snpname"),
        *("locus", "rs", "name", "id"),
    ),
    "chromosome": ("chromosome", "chrom", "chr", "linkagegroup", "lg", "group"),
    "cm": ("cm", "positioncm", "poscm", "cmposition", "geneticposition", "centimorgans", "mapcm"),
    "bp": ("bp", "positionbp", "posbp", "physicalposition", "basepairs"),
    "position": ("position", "pos"),
}
_BARE_COLUMNS = {3: ["marker", "chromosome", "position"], 4: ["chromosome", "marker", "cm", "bp"]}
# PLINK allows Morgans too. No map ends before this many centimorgans, or runs to as many Morgans.
_MORGANS_BELOW = 10
_BASE_PAIRS_FROM = 10_000


def read_genetic_map(source: PathLike | pd.DataFrame, decimal: str | None = None) -> pd.DataFrame:
    """The columns chromosome, cm and bp, indexed by marker; NaN is unknown.

    A column headed "position" holds base pairs if it reaches 10,000, and else centimorgans.
    """
    if isinstance(source, pd.DataFrame):
        frame = source.reset_index(drop=source.index.inferred_type == "integer")
        found = _find([str(name) for name in frame], "the map")
        return _checked({role: frame.iloc[:, j] for role, j in found.items()}, "the map")
    if Path(source).suffix.lower() in (".bim", ".pvar"):
        return _checked(_of_plink(read_marker_places(Path(source))), source)
    table = Table(source, [h for headings in _HEADINGS.values() for h in headings], decimal=decimal)
    found = _find(table.names, source) if table.has_header else _find_bare(table)
    columns = {
        role: table.labels(j) if role in ("marker", "chromosome") else table.numbers(j)
        for role, j in found.items()
    }
    return _checked(_of_plink(columns) if "bp" in columns else columns, source)


def listed_map(paths: Iterable[PathLike]) -> pd.DataFrame | None:
    """The map in the .bim, .pvar or .map of these genotype files, if any has centimorgans."""
    sets = filter(None, map(file_set, paths))
    lists = [files[1] for kind, files in sets if kind in ("bed", "pgen", "ped")]
    places = [pd.DataFrame(_of_plink(read_marker_places(path))) for path in lists]
    if not any(part["cm"].notna().any() for part in places):
        return None
    table = pd.concat(places).drop_duplicates().drop_duplicates("marker", keep=False)
    return _checked(dict(table.items()), lists[0])  # type: ignore[arg-type]


def _find(names: list[str], source: object) -> dict[str, int]:
    words = [word(name) for name in names]
    places = {role: find_heading(words, headings) for role, headings in _HEADINGS.items()}
    found = {role: j for role, j in places.items() if j >= 0}
    if "marker" not in found and words[:1] in ([""], ["index"]):  # the row names of a data frame
        found["marker"] = 0
    if not ({"marker", "chromosome"} <= set(found) and len(found) > 2):
        raise ValueError(
            f"{source} needs the columns marker, chromosome and cM; it has {', '.join(names)}"
        )
    return found


def _find_bare(table: Table) -> dict[str, int]:
    roles = _BARE_COLUMNS.get(len(table.names))
    if roles is None:
        raise ValueError(f"{table.path} needs a header that names marker, chromosome and cM")
    found = {role: j for j, role in enumerate(roles)}
    if len(set(table.cells[:, found["marker"]])) < len(set(table.cells[:, found["chromosome"]])):
        found["marker"], found["chromosome"] = found["chromosome"], found["marker"]
    return found


def _of_plink(columns: dict[str, Any]) -> dict[str, Any]:
    """The columns with NaN for PLINK's 0, unless it starts a chromosome that has no base pairs."""
    bp = np.where(np.asarray(columns["bp"]) > 0, columns["bp"], np.nan)
    if "cm" not in columns:
        return columns | {"bp": bp}
    cm = pd.Series(columns["cm"], dtype=float)
    mapped = (cm.fillna(0) != 0).groupby(np.asarray(columns["chromosome"], str)).transform("any")
    return columns | {"bp": bp, "cm": cm.where((cm != 0) | (mapped & np.isnan(bp))).to_numpy()}


def _checked(columns: dict[str, Any], source: object) -> pd.DataFrame:
    table = pd.DataFrame({role: np.asarray(values) for role, values in columns.items()})
    table = table.dropna(subset="marker").drop_duplicates()
    for role in {"cm", "bp", "position"} & set(table):
        numbers = pd.to_numeric(table[role], errors="coerce").astype(float)
        if (bad := table[role].notna() & ~np.isfinite(numbers)).any():
            marker, value = table.loc[bad, ["marker", role]].iloc[0]
            raise ValueError(f"{source}: the place of marker {marker!r} is no number: {value!r}")
        table[role] = numbers
    if "position" in table:
        role = "bp" if table["position"].max() >= _BASE_PAIRS_FROM else "cm"
        table[role] = table.get(role, table["position"])
    table = table.set_axis(pd.Index(text_array(table["marker"]), dtype=object))
    table = table[~table.index.isin([".", ""])].reindex(columns=["chromosome", "cm", "bp"])
    if table.index.has_duplicates:
        twice = table.index[table.index.duplicated()][0]
        raise ValueError(f"{source} puts the marker {twice!r} in two places")
    if (highest := table["cm"].max()) >= _BASE_PAIRS_FROM:
        raise ValueError(f"{source} has {highest:,.0f} cM; if those are base pairs, head them bp")
    return table.assign(cm=table["cm"] * (100 if highest < _MORGANS_BELOW else 1))
