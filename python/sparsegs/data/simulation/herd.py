"""A livestock nucleus: discrete generations, few sires, litters and herd-year-seasons."""

from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from .meiosis import Genomes, SimulatedMap
from .trait import Bytes, Floats, GeneticBasis, Indices

if TYPE_CHECKING:
    import pandas as pd

_SEASONS = 4


@dataclass(frozen=True)
class HerdDesign:
    """The arguments of `simulate` that only a herd has."""

    generations: int = 5
    sires: int = 15
    litter_size: int = 4
    herds: int = 5
    selection: bool = False
    litter_variance: float = 0.0
    herd_variance: float = 0.25

    def check(self, samples: int, heritability: float) -> None:
        """Raise ValueError if no such herd can be bred."""
        for name in ("generations", "sires", "litter_size", "herds"):
            count = getattr(self, name)
            if not isinstance(count, Integral) or count < 1:
                raise ValueError(f"{name} must be a whole number of at least 1, got {count!r}")
        if samples < 2 * self.generations:
            raise ValueError(
                f"{self.generations} generations need at least {2 * self.generations} samples, "
                f"got {samples}"
            )
        if not (self.litter_variance >= 0 and self.litter_variance + heritability <= 1):
            raise ValueError(
                f"litter_variance must be from 0 to 1 - heritability = {1 - heritability:g}, "
                f"got {self.litter_variance}"
            )
        if not 0 <= self.herd_variance < np.inf:
            raise ValueError(f"herd_variance must be 0 or more, got {self.herd_variance}")


@dataclass(frozen=True)
class Herd:
    """The animals, oldest first. `values` (2, samples) are the genetic and breeding values."""

    packed: Bytes
    values: Floats
    phenotypes: Floats
    records: "pd.DataFrame"


def breed(
    design: HerdDesign,
    names: list[str],
    genetic_map: SimulatedMap,
    ancestors: Genomes,
    trait: GeneticBasis,
    heritability: float,
    rng: np.random.Generator,
) -> Herd:
    """Breed one animal for each name. The founders are random offspring of the ancestors."""
    samples = len(names)
    cohorts = np.array_split(np.arange(samples), design.generations)
    founders = len(cohorts[0])
    genomes = np.empty((samples, ancestors.shape[1]), np.uint64)
    genomes[:founders] = genetic_map.mate_at_random(ancestors, founders, rng)
    generation = np.repeat(np.arange(design.generations), [len(cohort) for cohort in cohorts])
    male = np.arange(samples) % 2 == 0
    sire, dam = np.full((2, samples), -1)
    herd = rng.integers(design.herds, size=samples)

    # Each founder is a litter of its own.
    firstborn = np.concatenate([cohorts[0], *(c[:: design.litter_size] for c in cohorts[1:])])
    litter = np.searchsorted(firstborn, np.arange(samples), side="right") - 1
    residual_variance = 1 - (heritability + design.litter_variance)
    noise = rng.normal(0, np.sqrt(residual_variance), samples)
    noise += _effects(litter, design.litter_variance, rng)

    def genetic_values(packed: Bytes, size: int) -> Floats:
        return np.sqrt(heritability) * trait.values(packed, size, founders)

    for parents, young in pairwise(cohorts):
        if design.selection:
            rows = np.concatenate([cohorts[0], parents])
            genetic = genetic_values(genetic_map.calls(genomes[rows]), len(rows))[0, founders:]
            merit = _selection_index(genetic + noise[parents], sire[parents])
        else:
            merit = rng.random(len(parents))
        ranked = parents[np.argsort(-merit)]
        mating = litter[young] - litter[young[0]]
        matings = mating[-1] + 1
        sires = ranked[male[ranked]][: design.sires]
        sire[young] = rng.permutation(np.resize(sires, matings))[mating]
        dam[young] = np.resize(ranked[~male[ranked]], matings)[mating]
        herd[young] = herd[dam[young]]
        genomes[young] = genetic_map.mate(genomes, sire[young], dam[young], rng)

    season = rng.integers(_SEASONS, size=len(firstborn))[litter]
    hys = np.array(
        [f"H{h}-{g}-{s}" for h, g, s in zip(herd + 1, generation, season + 1, strict=True)]
    )
    management = sum(_effects(levels, design.herd_variance / 2, rng) for levels in (herd, hys))
    packed = genetic_map.calls(genomes)
    values = genetic_values(packed, samples)

    import pandas as pd

    name_or_none = np.array([*names, None], object)
    columns = {
        "sire": name_or_none[sire],
        "dam": name_or_none[dam],
        "sex": np.where(male, "M", "F"),
        "generation": generation,
        "herd": [f"H{number}" for number in herd + 1],
        "hys": hys,
        "litter": [f"L{number}" for number in litter + 1],
    }
    records = pd.DataFrame(columns, pd.Index(names, name="id"))
    return Herd(packed, values, values[0] + noise + management, records)


def _effects(levels: np.ndarray, variance: float, rng: np.random.Generator) -> Floats:
    """The effect of each animal's level, with one normal draw a level."""
    distinct, codes = np.unique(levels, return_inverse=True)
    return rng.normal(0, np.sqrt(variance), len(distinct))[codes]


def _selection_index(own_records: Floats, sires: Indices) -> Floats:
    """Each animal's own record plus the mean of its paternal half-sib family."""
    family = np.unique(sires, return_inverse=True)[1]
    return own_records + (np.bincount(family, own_records) / np.bincount(family))[family]
