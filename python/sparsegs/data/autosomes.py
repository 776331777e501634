"""Telling the autosomes from the sex chromosomes and those of organelles."""

import numpy as np
import pandas as pd

from .genotypes import Genotypes
from .linkage import evenly_spaced
from .pairs import Individuals

_NOT_AUTOSOMES = frozenset({"x", "y", "xy", "z", "w", "m", "mt", "mito", "pt", "par1", "par2"})
_SAMPLED_INDIVIDUALS = 400
_LEAST_INDIVIDUALS, _LEAST_MARKERS = 5, 30  # whose calls are asked whether a chromosome is X
_MOST_CHROMOSOMES = 100  # more are taken for scaffolds


def has_map(geno: Genotypes) -> bool:
    """Whether the markers are on chromosomes, rather than on none, on one, or on scaffolds."""
    names = set(geno.marker_map.column("chromosomes")) - {"", "0"}
    autosomes = sum(map(_may_be_autosome, names))
    return autosomes > 0 and (autosomes < len(names) or 2 < autosomes <= _MOST_CHROMOSOMES)


def autosomal_markers(geno: Genotypes, parents: pd.DataFrame | None, count: int) -> np.ndarray:
    """Which markers are on autosomes: by their chromosome's name, and by calls if X is a number."""
    codes, names = pd.factorize(geno.marker_map.column("chromosomes"))
    autosomes = np.array([_may_be_autosome(name) for name in names])
    sizes = np.bincount(codes)
    groups = [np.arange(len(geno))]
    if parents is not None:
        listed = (parents[role].dropna().astype(str) for role in ("sire", "dam"))
        groups += [np.flatnonzero(pd.Index(geno.samples).isin(names)) for names in listed]
    tested = np.flatnonzero(autosomes & (sizes >= _LEAST_MARKERS))
    if 2 < len(tested) <= _MOST_CHROMOSOMES and geno.ploidy == 2:
        for rows in groups:
            some = geno[rows[evenly_spaced(len(rows), _SAMPLED_INDIVIDUALS)]]
            if len(some) >= _LEAST_INDIVIDUALS:
                autosomes[tested[_hemizygous(some, codes, tested, count)]] = False
    return autosomes[codes] if autosomes.any() else np.ones(len(codes), bool)


def _hemizygous(geno: Genotypes, codes: np.ndarray, tested: np.ndarray, count: int) -> np.ndarray:
    """Whether far more individuals lack heterozygous calls on a chromosome than on the others."""
    counts = np.array([Individuals(geno[:, codes == k], count).counts() for k in tested])
    calls, mixed = counts[:, 0], counts[:, 1]
    own = mixed.sum(axis=0) / calls.sum(axis=0).clip(1)
    # The part that X shares with Y leaves a male a few.
    lacking = np.mean(mixed < 0.15 * own * calls, axis=1)
    return lacking > 0.25 + 2 * np.median(lacking)


def _may_be_autosome(name: str) -> bool:
    return name.lower().removeprefix("chr") not in _NOT_AUTOSOMES
