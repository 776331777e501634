"""Which column of a table of records identifies the individuals, and which ones name groups."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..data.markers import text_array
from .joining import KnownIndividuals
from .output import unescape
from .table import Table
from .text import ID_WORDS, word

# Whole numbers under a heading with one of these words name groups, unless another word makes it
# a measurement, as in litter_size or dam_age.
_GROUPS = (
    "batch|blk|block|bloc|boar|breed|bull|cage|cg|cohort|cross|dam|env|environment|experiment"
    "|family|farm|father|field|flock|group|hatch|herd|htd|hy|hys|litter|loc|location|mother|pen"
    "|plate|pond|population|rep|replicate|replication|season|sire|site|station|study|tank|trial"
)
_QUALIFIERS = (
    "id|dbid|no|nr|num|number|code|name|year|birth|sub|i|inc|incomplete|contemporary|test|day"
)
_GROUP_WORD = re.compile(f"(?:{_QUALIFIERS})*(?:{_GROUPS})(?:{_GROUPS}|{_QUALIFIERS})*")
_MEASURE_WORD = re.compile(
    "age|area|average|avg|bv|count|days|density|ebv|height|length|mean|n|pct|percent|score|size"
    "|temp|temperature|total|weight|wt|yield|(?:experiment|study|trial)day"
)
_PARENT_WORD = re.compile("sire|dam|father|mother|parent|male|bull|^(pat|mat|fid|p[12])$")
_PLOT_WORD = re.compile("plot|row|col|range|year|unit|^(obs|order|no|n|number|parity|sex|age)$")


def names_groups(heading: str) -> bool:
    """Whether whole numbers under this heading are levels, as those of litters are."""
    parts = [part.lower() for part in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", heading[:100])]
    words = ["".join(parts), *parts]
    return any(map(_GROUP_WORD.fullmatch, words)) and not any(map(_MEASURE_WORD.fullmatch, words))


def id_column(table: Table, known: KnownIndividuals, traits: list[int], numbers: list[int]) -> int:
    """The column of identifiers. The `traits` and the further `numbers` are not taken for it."""
    key = _likely_column(table, known, traits)
    return _matching_column(table, known, key, traits + numbers) if known.rows else key


def _likely_column(table: Table, known: KnownIndividuals, traits: list[int]) -> int:
    """The column that its heading, or else its place, marks as that of the identifiers."""
    words = [word(name) for name in table.names]
    if "iid" in words:
        return words.index("iid")
    candidates = [j for j, w in enumerate(words) if w in ID_WORDS and j not in traits]
    if not candidates:
        first = table.cells[:, 0].tolist()
        counter = any(first == [str(i + start) for i in range(len(first))] for start in (0, 1))
        second = not table.has_header or counter or words[0] == "fid"
        candidates = [0, 1] if second and 1 not in traits else [0]
    if len(candidates) == 1 or not known.rows:
        same = len(candidates) > 1 and (table.cells[:, 0] == table.cells[:, 1]).all()
        return candidates[1 if same and not table.has_header else 0]
    overlaps = {j: known.overlap(table.cells[:, j]) for j in candidates}
    if not any(overlaps.values()):
        composite = known.overlap(table.cells[:, 0] + "_" + table.cells[:, 1])
        return 1 if composite and not table.has_header else candidates[0]
    return _best_column(table, overlaps)


def _matching_column(table: Table, known: KnownIndividuals, key: int, numeric: list[int]) -> int:
    """The column `key`, unless it names parents or nobody known, and one other column fits."""
    family = family_column(table, key)
    names = table.cells[:, key]
    prefixed = () if family is None else table.cells[:, family] + "_" + names
    own = max(known.overlap(map(unescape, names)), known.overlap(prefixed))
    headed = word(table.names[key]) in ID_WORDS
    of_parents = _PARENT_WORD.search(word(table.names[key]))
    if own and (headed or not table.has_header or not (of_parents or _all_whole(names))):
        return key
    overlaps = {key: own} if own else {}
    for j, heading in enumerate(table.names):
        cells = set(table.cells[:, j].tolist())
        if j in (key, *numeric) or _PARENT_WORD.search(word(heading)):
            continue
        overlap = known.overlap(cells)
        # Small whole numbers match numbered individuals by chance.
        by_chance = _all_whole(cells) and (
            headed
            or 2 * overlap < max(len(cells), min(len(known.samples), len(names)) // 2)
            or names_groups(heading)
            or _PLOT_WORD.search(word(heading))
        )
        if overlap and not by_chance:
            overlaps[j] = overlap
    best = _best_column(table, overlaps) if overlaps else key
    if best != key:
        table.notes.append(f"column {table.names[best]!r} holds the genotypes' identifiers")
    return best


def _all_whole(cells: Iterable[str]) -> bool:
    return all(cell.isdecimal() and len(cell) < 7 for cell in cells if cell)


def _best_column(table: Table, overlaps: dict[int, int]) -> int:
    """The column that matches most individuals, if no different one comes near it."""
    best = max(reversed(overlaps), key=overlaps.__getitem__)
    for j, overlap in overlaps.items():
        if 2 * overlap > overlaps[best] and (table.cells[:, j] != table.cells[:, best]).any():
            raise ValueError(
                f"{table.path}: columns {table.names[j]!r} and {table.names[best]!r} both match "
                "genotyped individuals; name the identifiers with --id"
            )
    return best


def family_column(table: Table, key: int) -> int | None:
    """The column of PLINK's families, if there is one beside the identifiers in column `key`."""
    if not table.has_header:
        return 0 if key == 1 else None
    words = [word(name) for name in table.names]
    return words.index("fid") if "fid" in words and words[key] != "fid" else None


def identifiers_in(
    table: Table, key: int, family: int | None, known: KnownIndividuals
) -> np.ndarray:
    """Each record's identifier; as FID_IID where the genotypes or repeated names need that."""
    identifiers = text_array(map(unescape, table.cells[:, key]))
    if family is None:
        return identifiers
    composite = table.cells[:, family] + "_" + identifiers
    if known.overlap(composite) > known.overlap(identifiers):
        return composite
    distinct = pd.Series(identifiers, composite)[~pd.Index(composite).duplicated()]
    shared = distinct[distinct.duplicated() & (distinct != "")]
    # Without a header, the first column is a family only if the genotypes say so.
    if len(shared) and (table.has_header or known.overlap(composite)):
        if known.overlap(composite) == known.overlap(identifiers):
            return composite
        raise ValueError(
            f"{table.path}: the identifier {shared.iloc[0]!r} occurs in more than one family, and "
            "the genotypes do not say which is meant"
        )
    return identifiers
