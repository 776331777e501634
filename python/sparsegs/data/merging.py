"""Making one data set of files with other individuals, other markers, or both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from ..runtime.resources import require_memory, threads
from .alignment import MarkerPairs
from .alleles import complement
from .genotypes import Genotypes, clear_padding
from .markers import MarkerMap, examples, is_allele, text_array
from .matching import match_markers

# Two chips agree in more than 99% of an animal's calls, and full sibs in about 70%.
_MOST_CHANGED = 0.1
_CHANGES_BY_CHANCE = 5
# Fewer calls do not give a frequency against which another file's coding could be checked.
_CALLS_FOR_A_FREQUENCY = 20
_ALL_MISSING = 0x55


@dataclass(frozen=True)
class _Placement:
    """Where each marker of a part goes, -1 if nowhere; and whether it counts the other allele."""

    columns: np.ndarray
    flipped: np.ndarray


def merge(parts: list[Genotypes], names: Sequence[object]) -> Genotypes:
    """Every individual and every marker of the parts; calls that no part has are missing.

    Individuals are matched by identifier, and markers as candidates' are to a model's. ``parts``
    is emptied, so that each is let go once it is copied. ``names`` stand for them in messages.
    """
    for part, name in zip(parts, names, strict=True):
        if part.ploidy != parts[0].ploidy:
            raise ValueError(
                f"{names[0]} has ploidy {parts[0].ploidy}, but {name} has {part.ploidy}"
            )
    notes = [f"{name}: {note}" for p, name in zip(parts, names, strict=True) for note in p.notes]
    samples, families, rows = _individuals(parts)
    markers, placements = _markers(parts, rows, names, notes)
    _require_links(rows, [placement.columns for placement in placements], names)
    n, p, ploidy = len(samples), len(markers), parts[0].ploidy
    if (
        any(part.shape != (n, p) for part in parts)
        and sum(len(a) * a.shape[1] for a in parts) != n * p
    ):
        notes.append(
            "the files differ in their individuals and markers; the gaps are missing calls"
        )
    packed = all(part.dosages is None for part in parts)
    require_memory(n * p * (0.25 if packed else 4), "Joining the files", "Take fewer at a time.")
    calls = np.empty((p, -(-n // 4) if packed else n), np.uint8 if packed else np.float32)
    calls.fill(_ALL_MISSING if packed else np.nan)
    repeats, filled = np.zeros((n, 2), np.int64), np.zeros(p, bool)
    for own_rows, placement in zip(rows, placements, strict=True):
        kept = np.flatnonzero(placement.columns >= 0)
        part, columns = parts.pop(0), placement.columns[kept]
        part = part.recode(kept, placement.flipped[kept], MarkerMap(len(kept)))
        if packed and len(part) == n and not filled[columns].any():
            calls[columns] = part[np.argsort(own_rows)].packed
        else:
            repeats[own_rows] += (_enter_codes if packed else _enter_dosages)(
                part, own_rows, columns, calls
            )
        filled[columns] = True
    if packed:
        clear_padding(calls, n)
        geno = Genotypes.from_packed(calls, n, samples, markers)
    else:
        geno = Genotypes.from_dosages(calls.T, samples, markers, ploidy)
    geno.families, geno.notes = families, (*notes, *judge_repeats(repeats, samples))
    return geno


def judge_repeats(repeats: np.ndarray, samples: Sequence[str]) -> list[str]:
    """A note on calls given twice, from each individual's number of those and of changed ones.

    Raises ValueError if so many changed that one identifier must stand for two individuals.
    """
    repeated, changed = repeats.T
    if len(wrong := np.flatnonzero(changed > _MOST_CHANGED * repeated + _CHANGES_BY_CHANCE)):
        i = wrong[0]
        raise ValueError(
            f"{samples[i]!r} is genotyped twice, and {changed[i]:,} of its {repeated[i]:,} "
            f"repeated calls differ ({len(wrong):,} individuals are like it). Give different "
            "individuals different identifiers, and check that the files count the same alleles"
        )
    if not repeated.any():
        return []
    return [
        f"{np.count_nonzero(repeated):,} individuals have {repeated.sum():,} calls twice; "
        f"the {changed.sum():,} that differ are read as missing"
    ]


def _individuals(parts: list[Genotypes]) -> tuple[list[str], np.ndarray | None, list[np.ndarray]]:
    """All identifiers and families, and the place among them of each part's individuals."""
    places: dict[str, int] = {}
    rows = [
        np.array([places.setdefault(name, len(places)) for name in part.samples.tolist()])
        for part in parts
    ]
    families = text_array([""] * len(places))
    for part, own_rows in zip(parts[::-1], rows[::-1], strict=True):
        if part.families is not None:
            families[own_rows] = part.families
    return list(places), families if any(families) else None, rows


def _markers(
    parts: list[Genotypes], rows: list[np.ndarray], names: Sequence[object], notes: list[str]
) -> tuple[MarkerMap, list[_Placement]]:
    """All markers. Larger parts come first, since theirs are the better allele frequencies."""
    order = sorted(range(len(parts)), key=lambda k: -len(parts[k]))
    markers, totals = MarkerMap(0), np.zeros((2, 0))
    placements: dict[int, _Placement] = {}
    for k in order:
        part = parts[k]
        same_individuals = set(rows[k].tolist()) == set(rows[order[0]].tolist())
        try:
            columns = _match(part.marker_map, markers, same_individuals)
            markers, placement = _place(part, columns, markers, totals)
        except ValueError as error:
            raise ValueError(f"{names[k]} does not fit {names[order[0]]}: {error}") from None
        placements[k], used = placement, placement.columns >= 0
        sums, calls = part.totals()
        sums = np.where(placement.flipped, part.ploidy * calls - sums, sums)
        totals = np.pad(totals, ((0, 0), (0, len(markers) - totals.shape[1])))
        totals[:, placement.columns[used]] += sums[used], calls[used]
        if (columns >= 0).any():
            labelled = part.marker_map.names_alleles and markers.names_alleles
            notes.append(
                f"{names[k]}: {np.sum(columns >= 0):,} markers are in other files too; "
                f"{placement.flipped.sum():,} flipped, {np.sum(~used):,} left out for other "
                f"alleles or an unknown strand{'' if labelled else '; alleles are taken as coded'}"
            )
    return markers, [placements[k] for k in range(len(parts))]


def _match(given: MarkerMap, markers: MarkerMap, same_individuals: bool) -> np.ndarray:
    """For each given marker its place in ``markers``, or -1."""
    comparable = any(a and b for a, b in zip(given.identified, markers.identified, strict=True))
    if not len(markers) or (same_individuals and not comparable):
        return np.full(len(given), -1)
    if not comparable and len(given) != len(markers):
        raise ValueError(
            f"they have {len(given):,} and {len(markers):,} markers, and no names or positions "
            "by which to match them"
        )
    return match_markers(given, markers)[0]


def _place(
    part: Genotypes, columns: np.ndarray, markers: MarkerMap, totals: np.ndarray
) -> tuple[MarkerMap, _Placement]:
    """Orients the part's known markers, and appends its new ones."""
    given, found, new = part.marker_map, np.flatnonzero(columns >= 0), np.flatnonzero(columns < 0)
    columns, flipped = columns.copy(), np.zeros(len(given), bool)
    if len(found):
        sums, calls = totals[:, columns[found]]
        known = calls >= _CALLS_FOR_A_FREQUENCY
        means = np.where(known, sums / np.maximum(calls, 1), part.ploidy / 2)
        pairs = MarkerPairs(markers.take(columns[found]), given.take(found), part, found, means)
        markers = _completed(markers, columns[found], given.take(found), pairs)
        flipped[found] = pairs.flipped & pairs.usable
        columns[found[~pairs.usable]] = -1
    columns[new] = len(markers) + np.arange(len(new))
    return MarkerMap.concatenate([markers, given.take(new)]), _Placement(columns, flipped)


def _completed(
    markers: MarkerMap, at: np.ndarray, given: MarkerMap, pairs: MarkerPairs
) -> MarkerMap:
    """The markers with whatever else ``given`` knows of those ``at``."""
    changes: dict[str, Any] = {}
    unplaced = pairs.usable & ~markers.placed()[at] & given.placed()
    if unplaced.any():
        for name in "chromosomes", "positions":
            changes[name] = markers.column(name).copy()
            changes[name][at[unplaced]] = given.column(name)[unplaced]
    sides = "counted_alleles", "other_alleles"
    open_pairs = np.flatnonzero(pairs.usable & ~pairs.labels.complete & ~pairs.labels.unlabelled)
    for name, opposite in (sides, sides[::-1]):
        alleles = changes[name] = markers.column(name).copy()
        theirs = np.where(pairs.flipped, given.column(opposite), given.column(name))
        turned = pairs.labels.complemented
        for j in open_pairs.tolist():
            if not is_allele(alleles[at[j]]):
                alleles[at[j]] = complement(theirs[j]) if turned[j] else theirs[j]
    return replace(markers, **changes)


def _require_links(
    rows: list[np.ndarray], columns: list[np.ndarray], names: Sequence[object]
) -> None:
    """Refuses a part that has neither an individual nor a marker in common with the others."""
    columns = [own[own >= 0] for own in columns]
    row_uses, column_uses = (np.bincount(np.concatenate(places)) for places in (rows, columns))
    apart = [
        name
        for name, own_rows, own_columns in zip(names, rows, columns, strict=True)
        if row_uses[own_rows].max() == 1 and column_uses[own_columns].max(initial=1) == 1
    ]
    if apart:
        raise ValueError(
            f"{examples(apart[-1:])} has no individual and no usable marker in common with the "
            "other files, so they do not make one data set"
        )


def _enter_codes(
    part: Genotypes, rows: np.ndarray, columns: np.ndarray, calls: np.ndarray
) -> np.ndarray:
    return _core.merge_packed(part.inputs(), rows, columns, calls, threads(None))


def _enter_dosages(
    part: Genotypes, rows: np.ndarray, columns: np.ndarray, calls: np.ndarray
) -> np.ndarray:
    """Enters dosages as `_core.merge_packed` enters calls. Those over 0.5 apart differ."""
    repeats = np.zeros((len(rows), 2), np.int64)
    step = max(1, (1 << 22) // len(rows))
    for first in range(0, len(columns), step):
        place = np.ix_(columns[first : first + step], rows)
        old, new = calls[place], np.asarray(part[:, first : first + step], np.float32).T
        gap = np.abs(old - new)
        repeats += np.stack([np.sum(gap >= 0, axis=0), np.sum(gap > 0.5, axis=0)], axis=1)
        calls[place] = np.where(gap > 0.5, np.nan, np.where(np.isnan(old), new, old))
    return repeats
