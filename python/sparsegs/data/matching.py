"""Finding a model's markers in another marker map."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .markers import MarkerMap

Keys = Sequence[Hashable]
Places = list[tuple[str, int] | None]

# PLINK writes these as the numbers after the last autosome: X is 23 in people and 30 in cattle.
_NUMBERED_LAST = ("x", "y", "xy", "mt", "z", "w")


def match_markers(model: MarkerMap, given: MarkerMap) -> tuple[np.ndarray, dict[str, Any]]:
    """For each of the model's markers its column in ``given``, or -1; and counts by method."""
    p = len(model)
    named, placed = (a and b for a, b in zip(model.identified, given.identified, strict=True))
    if len(given) == p and (model == given or not (named or placed)):
        return np.arange(p), {"by_name" if named else "by_position" if placed else "by_order": p}
    if not (any(model.identified) and any(given.identified)):
        raise ValueError(
            f"the model has {p:,} markers and the input {len(given):,}; without marker names "
            "or positions on both sides, they must be the same markers in the same order"
        )
    if named and not placed and np.array_equal(model.column("names"), given.column("names")):
        return np.arange(p), {"by_name": p}
    columns = np.full(p, -1)
    by_name = _pair_up(_names(model), _names(given), columns)
    by_position = 0
    if placed and by_name < min(p, len(given)):
        ours, theirs = _places(model), _places(given)
        ours, theirs = _with_letters(ours, theirs), _with_letters(theirs, ours)
        by_position = _pair_up(ours, theirs, columns)
        for kind in (tuple, frozenset):  # A>AT is told from AT>A before either may be swapped
            if by_name + by_position < min(p, len(given)) and _share_places(ours, theirs, columns):
                keys = _variants(model, ours, kind), _variants(given, theirs, kind)
                by_position += _pair_up(*keys, columns)
    return columns, {"by_name": by_name, "by_position": by_position}


def _pair_up(our_keys: Keys, their_keys: Keys, columns: np.ndarray) -> int:
    """Matches still unmatched markers whose key is unique on both sides; returns how many."""
    open_rows = columns < 0
    free = np.ones(len(their_keys), bool)
    free[columns[~open_rows]] = False
    ours, theirs = _unique(our_keys), _unique(their_keys)
    pairs = [(j, theirs[k]) for k, j in ours.items() if k in theirs]
    rows, sources = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
    new = open_rows[rows] & free[sources]
    columns[rows[new]] = sources[new]
    return int(new.sum())


def _unique(keys: Keys) -> dict[Hashable, int]:
    counts = Counter(keys)
    return {key: j for j, key in enumerate(keys) if key is not None and counts[key] == 1}


def _names(markers: MarkerMap) -> Keys:
    return np.where(markers.named() | markers.placed(), markers.labels(), np.array(None)).tolist()


def _places(markers: MarkerMap) -> Places:
    labels = markers.column("chromosomes").tolist()
    plain = {label: label.lower().removeprefix("chr").lstrip("0") for label in set(labels)}
    plain |= {label: "mt" for label, name in plain.items() if name == "m"}
    places = zip(
        labels, markers.column("positions").tolist(), markers.placed().tolist(), strict=True
    )
    return [(plain[label], at) if placed else None for label, at, placed in places]


def _with_letters(places: Places, others: Places) -> Places:
    """Renames a chromosome such as 23 to the others' X, if most of its positions are there."""
    names, their_names = ({place[0] for place in side if place} for side in (places, others))
    last = max((int(name) for name in their_names if name.isdecimal() and len(name) < 4), default=0)
    spare = {name for name in names if name.isdecimal() and len(name) < 4 and int(name) > last}
    if not spare:
        return places
    renamed = {}
    for letter in (their_names - names).intersection(_NUMBERED_LAST):
        theirs = {place[1] for place in others if place and place[0] == letter}
        ours = [place for place in places if place and place[0] in spare]
        shared = Counter(name for name, at in ours if at in theirs)
        for name, count in shared.most_common(1):
            if 2 * count >= min(len(theirs), sum(place[0] == name for place in ours)):
                renamed[name] = letter
    if not renamed:
        return places
    return [place and (renamed.get(place[0], place[0]), place[1]) for place in places]


def _share_places(ours: Places, theirs: Places, columns: np.ndarray) -> bool:
    """Whether an unmatched marker has a place that the other side has too."""
    return not {ours[j] for j in np.flatnonzero(columns < 0).tolist()}.isdisjoint(
        filter(None, theirs)
    )


def _variants(markers: MarkerMap, places: Places, kind: type) -> Keys:
    alleles = markers.column("counted_alleles"), markers.column("other_alleles")
    return [place and (place, kind((a, b))) for place, a, b in zip(places, *alleles, strict=True)]
