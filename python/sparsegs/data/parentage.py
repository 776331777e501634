"""Testing a pedigree's parents against the genotypes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .autosomes import autosomal_markers, has_map
from .genotypes import Genotypes
from .linkage import evenly_spaced
from .markers import examples
from .pairs import FEWEST_SHARED_CALLS, Individuals
from .pedigree import ROLES, Pedigree

# Shares of the conflict rate of random pairs. A parent's full sib has about 0.5, and an offspring's
# own full sib 0.25; true parents have only genotyping errors.
_SURELY_TRUE, _CLEARLY_FALSE, _POSSIBLY_TRUE = 0.1, 0.3, 0.4
_RANDOM_PAIRS = 300  # that give the conflict rate of unrelated individuals
_FEWEST_EXPECTED_CONFLICTS = 4
_TESTED_MARKERS = 5000  # an unrelated parent conflicts at about 400 of them
# Shares of the expected heterozygosity. One selfing leaves half.
_INBRED, _OUTBRED = 0.25, 0.6


def check_parentage(individuals: Individuals, parents: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """A verdict on each genotyped pair of offspring and parent, and the limit of the conflict rate.

    Args:
        individuals: At autosomal markers.
        parents: The columns id, sire and dam.
    """
    table, limit = _judged(individuals, parents)
    return table.drop(columns="clear"), limit


def checked_parents(
    pedigree: Pedigree, geno: Genotypes, threads: int
) -> tuple[Pedigree, pd.DataFrame]:
    """The pedigree without the parents that the genotypes clearly exclude, and all in conflict.

    The test is that of `check_parentage`, on up to 5,000 autosomal markers. Without a map nobody is
    removed, since sons conflict with their true sires on X. Positions do not change, and the
    pedigree gains a note.

    Returns:
        The pedigree, and a table of id, parent, role, conflicts (in markers) and removed.
    """
    parents = genotyped_parents(pedigree, geno)
    columns = ["id", "parent", "role", "conflicts", "removed"]
    if geno.ploidy == 1 or not parents[list(ROLES)].notna().any(axis=None):
        return pedigree, pd.DataFrame(columns=columns)
    mapped = has_map(geno)
    usable = autosomal_markers(geno, parents, threads)
    if mapped:  # markers without a place may be on X
        usable &= ~pd.Index(geno.marker_map.column("chromosomes")).isin(["", "0"])
    table, _ = _judged(Individuals(geno[:, _tested(geno, usable)], threads), parents)
    table = table[table["verdict"] == "conflict"].reset_index(drop=True)
    table["removed"] = table["clear"] & mapped
    if table.empty:
        return pedigree, table[columns]

    positions = {"sires": pedigree.sires.copy(), "dams": pedigree.dams.copy()}
    for role, kept in zip(ROLES, positions.values(), strict=True):
        kept[pedigree.find(table["id"][table["removed"] & (table["role"] == role)])] = -1
    reason = "not clearly" if mapped else "the markers have no map that would show X"
    outcomes = {True: "set to unknown", False: f"kept ({reason})"}
    notes = [
        f"parents that conflict with their offspring's genotypes, {outcomes[bool(removed)]}: "
        f"{len(rows):,} (of {examples(rows['id'].unique())})"
        for removed, rows in table.groupby("removed")
    ]
    sires, dams = positions.values()
    checked = replace(pedigree, sires=sires, dams=dams, notes=(*pedigree.notes, *notes))
    return checked, table[columns]


def genotyped_parents(pedigree: Pedigree, geno: Genotypes) -> pd.DataFrame:
    """The id, sire and dam of the genotyped individuals, with None for a parent that is not."""
    rows = np.unique(pedigree.find(geno.samples))
    rows = rows[rows >= 0]
    names = np.full(len(pedigree) + 1, None)
    names[rows] = pedigree.names[rows]
    sires, dams = names[pedigree.sires[rows]], names[pedigree.dams[rows]]
    return pd.DataFrame({"id": names[rows], "sire": sires, "dam": dams}, dtype=object)


def _tested(geno: Genotypes, usable: np.ndarray) -> np.ndarray:
    """Evenly spread usable markers; where chips are mixed, first those that most samples have."""
    candidates = np.flatnonzero(usable)
    if len(candidates) <= _TESTED_MARKERS:
        return candidates
    calls = geno.totals()[1][candidates]
    candidates = candidates[calls >= 0.95 * np.sort(calls)[-_TESTED_MARKERS // 5]]
    return candidates[evenly_spaced(len(candidates), _TESTED_MARKERS)]


def _judged(individuals: Individuals, parents: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """`check_parentage`'s table with a column that says whether a conflict is beyond doubt."""
    geno = individuals.geno
    pairs = parents.melt("id", list(ROLES), "role", "parent", ignore_index=False).dropna()
    pairs = pairs.sort_index(kind="stable").drop_duplicates()[["id", "parent", "role"]]
    young, old = (
        pd.Index(geno.samples).get_indexer(pairs[c].astype(str)) for c in ("id", "parent")
    )
    typed = (young >= 0) & (old >= 0)
    pairs, young, old = pairs[typed].reset_index(drop=True), young[typed], old[typed]
    shared, _, opposed = individuals.compare(young, old)
    rates = opposed / shared.clip(1)

    first, second = np.random.default_rng(0).integers(len(geno), size=(2, _RANDOM_PAIRS))
    chance = individuals.compare(first[first != second], second[first != second])
    unrelated = chance.opposed.sum() / max(chance.shared.sum(), 1)
    enough = (shared >= FEWEST_SHARED_CALLS) & (shared * unrelated >= _FEWEST_EXPECTED_CONFLICTS)
    # A line that was selfed after the cross is homozygous against each parent at many markers.
    calls, mixed = individuals.counts()
    frequencies = geno.means() / geno.ploidy
    expected = np.mean(1 - frequencies**geno.ploidy - (1 - frequencies) ** geno.ploidy) * calls
    inbred, outbred = (mixed < _INBRED * expected)[young], mixed > _OUTBRED * expected
    limit = _conflict_limit(rates[enough & ~inbred], unrelated)
    conflict = opposed > np.maximum(limit * shared, 1)
    verdicts = np.select(
        [~enough, ~conflict, inbred], ["too few calls", "consistent", "inbred"], "conflict"
    )
    bound = max(limit, _CLEARLY_FALSE * unrelated) * shared
    clear = (opposed > bound + 3 * np.sqrt(bound)) & outbred[young] & outbred[old]
    table = pairs.assign(shared_calls=shared, conflicts=opposed, conflict_rate=rates)
    return table.assign(verdict=verdicts, clear=clear), limit


def _conflict_limit(rates: np.ndarray, unrelated: float) -> float:
    """Well above the rates of the pairs that may be true, and at most halfway to random pairs."""
    plausible = rates[rates < _POSSIBLY_TRUE * unrelated]
    typical = float(np.median(plausible)) if len(plausible) else 0.0
    deviation = 1.48 * float(np.median(np.abs(plausible - typical))) if len(plausible) else 0.0
    limit = max(typical + 6 * deviation, 2 * typical, _SURELY_TRUE * unrelated)
    return min(limit, (typical + unrelated) / 2)
