"""A simulated population with one trait."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Literal

import numpy as np

from ...runtime.parameters import takes_whole_floats
from ...runtime.resources import require_memory
from ..genotypes import Genotypes, clear_padding
from ..markers import MarkerMap, text_array
from .calls import f2_calls, lose_calls, unrelated_calls
from .herd import HerdDesign, breed
from .meiosis import ancestors
from .trait import Floats, GeneticBasis, Indices

if TYPE_CHECKING:
    import pandas as pd

_BASE_PAIRS_PER_MORGAN = 10**8


@dataclass(frozen=True)
class Simulation:
    """A simulated population of n individuals, and the truth behind its trait.

    `phenotypes`, `genetic_values` and `breeding_values` have shape (n,). The loci are marker
    indices, and empty if they are hidden; `epistatic_loci` has one row a pair. Only a herd has
    `records`: a table by id of sire, dam, sex, generation, herd, hys and litter.
    """

    genotypes: Genotypes
    phenotypes: Floats
    genetic_values: Floats
    breeding_values: Floats
    additive_loci: Indices
    dominance_loci: Indices
    epistatic_loci: Indices
    records: "pd.DataFrame | None" = None


@takes_whole_floats
def simulate(
    samples: int = 1000,
    markers: int = 1000,
    *,
    population: Literal["f2", "unrelated", "herd"] = "f2",
    chromosomes: int = 10,
    additive: int = 50,
    dominance: int = 0,
    epistatic: int = 0,
    hidden_loci: bool = False,
    heritability: float = 0.5,
    missing_rate: float = 0.0,
    generations: int = HerdDesign.generations,
    sires: int = HerdDesign.sires,
    litter_size: int = HerdDesign.litter_size,
    herds: int = HerdDesign.herds,
    selection: bool = HerdDesign.selection,
    litter_variance: float = HerdDesign.litter_variance,
    herd_variance: float = HerdDesign.herd_variance,
    random_state: int | None = 0,
) -> Simulation:
    """Simulate genotypes, straight into 2-bit storage, and one trait.

    An "f2" descends from two inbred lines, with evenly spaced markers on chromosomes of one Morgan.
    "unrelated" individuals have independent markers with allele frequencies from 0.05 to 0.95.
    A "herd" has linkage disequilibrium from drift. Its samples are divided among `generations`,
    each bred from `sires` males of the one before in litters of `litter_size`. Parents are chosen
    at random or, with `selection`, on their own and their half-sibs' records.

    `additive` and `dominance` count loci, and `epistatic` counts interacting pairs. Each kind takes
    a share of the genetic variance in proportion to its count. With `hidden_loci` they are not
    among the markers. The phenotype has variance near 1, of which `heritability` is genetic. Calls
    go missing after the trait is formed.

    In a herd those variances hold among the founders, and `litter_variance` is part of the 1.
    `herd_variance` comes on top: half of it between the `herds`, and half between the
    herd-year-seasons of a herd.
    """
    counts = (additive, dominance, epistatic)
    _check_sizes_and_shares(
        samples, markers, chromosomes, counts, hidden_loci, heritability, missing_rate
    )
    design = HerdDesign(
        generations, sires, litter_size, herds, selection, litter_variance, herd_variance
    )
    _check_population(population, design, samples, heritability)
    loci = markers + (additive + dominance + 2 * epistatic if hidden_loci else 0)
    chromosomes = min(chromosomes, loci)
    _check_memory(samples, loci, population == "herd", hidden_loci)

    rng = np.random.default_rng(random_state)
    names = [f"ind{i + 1}" for i in range(samples)]
    if population == "herd":
        genetic_map, genomes = ancestors(loci, chromosomes, rng)
        trait = GeneticBasis.draw(loci, counts, hidden_loci, rng)
        herd = breed(design, names, genetic_map, genomes, trait, heritability, rng)
        packed, values = herd.packed, herd.values
        phenotypes, records = herd.phenotypes, herd.records
        chromosome, morgans = np.divmod(genetic_map.positions, 1)
        position = 1 + (morgans * _BASE_PAIRS_PER_MORGAN).astype(np.int64)
    else:
        sizes = [len(part) for part in np.array_split(np.arange(loci), chromosomes)]
        if population == "f2":
            packed = f2_calls(samples, sizes, rng)
        else:
            packed = unrelated_calls(samples, loci, rng)
        trait = GeneticBasis.draw(loci, counts, hidden_loci, rng)
        values = np.sqrt(heritability) * trait.values(packed, samples, base=samples)
        phenotypes, records = values[0] + rng.normal(0, np.sqrt(1 - heritability), samples), None
        chromosome = np.repeat(np.arange(chromosomes), sizes)
        position = np.concatenate(
            [np.linspace(1, _BASE_PAIRS_PER_MORGAN, size, dtype=np.int64) for size in sizes]
        )

    known = (trait.additive, trait.dominance, trait.epistatic)
    if hidden_loci:
        chip = np.delete(np.arange(loci), trait.loci)
        packed, chromosome, position = packed[chip], chromosome[chip], position[chip]
        known = (trait.additive[:0], trait.dominance[:0], trait.epistatic[:0])
    if missing_rate:
        lose_calls(packed, missing_rate, rng)
    clear_padding(packed, samples)
    genotypes = Genotypes.from_packed(packed, samples, names, _marker_map(chromosome, position))
    return Simulation(genotypes, phenotypes, values[0], values[1], *known, records)


def _check_sizes_and_shares(
    samples: int,
    markers: int,
    chromosomes: int,
    counts: tuple[int, int, int],
    hidden_loci: bool,
    heritability: float,
    missing_rate: float,
) -> None:
    if min(samples - 1, markers, chromosomes) < 1:
        raise ValueError("a simulation needs at least 2 samples, 1 marker and 1 chromosome")
    additive, dominance, epistatic = counts
    most = max(additive, dominance, 2 * epistatic)
    if min(counts) < 0 or most < 1 or (most > markers and not hidden_loci):
        needed = (
            "1 or more loci" if hidden_loci else f"from 1 to {markers} loci, the number of markers"
        )
        raise ValueError(
            f"the trait needs {needed}; got {additive} additive loci, {dominance} dominance loci "
            f"and {epistatic} epistatic pairs"
        )
    if not 0 <= heritability <= 1:
        raise ValueError(f"heritability must be from 0 to 1, got {heritability}")
    if not 0 <= missing_rate < 1:
        raise ValueError(f"missing_rate must be at least 0 and below 1, got {missing_rate}")


def _check_population(
    population: str, design: HerdDesign, samples: int, heritability: float
) -> None:
    if population == "herd":
        design.check(samples, heritability)
        return
    if population not in ("f2", "unrelated"):
        raise ValueError(f"population must be 'f2', 'unrelated' or 'herd', got {population!r}")
    for option in fields(design):
        if getattr(design, option.name) != option.default:
            raise ValueError(f"{option.name} needs the population 'herd', got {population!r}")


def _check_memory(samples: int, loci: int, herd: bool, hidden_loci: bool) -> None:
    """A herd holds its genomes, its calls, the gametes of a mating and its ancestors' alleles."""
    copies, bytes_per_locus = (4, 2000) if herd else (1 + hidden_loci, 200)
    needed = loci * (copies * ((samples + 3) // 4) + bytes_per_locus) + 200 * copies * samples
    require_memory(needed, "The simulation", "Make it smaller.")


def _marker_map(chromosome: np.ndarray, position: np.ndarray) -> MarkerMap:
    """The map of markers with these chromosomes, counted from 0, and positions in base pairs."""
    total = len(position)
    return MarkerMap(
        total,
        names=text_array(f"snp{j + 1}" for j in range(total)),
        chromosomes=text_array(range(1, int(chromosome[-1]) + 2))[chromosome.astype(np.intp)],
        positions=position,
        counted_alleles=np.full(total, "A", object),
        other_alleles=np.full(total, "G", object),
    )
