"""Which parents to cross: every pair's performance, progeny and inbreeding."""

import os
import warnings
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import Candidates, Floats, Indices
from ..data.genetic_map import GeneticMap, place_markers
from ..data.genotypes import Genotypes
from ..data.linkage import FEWEST_INDIVIDUALS, Panel, evenly_spaced
from ..data.markers import examples
from ..data.matings import Matings
from ..data.progeny import PROGENY, progeny_variances
from ..io.formats import read_genotypes
from ..io.genetic_map import listed_map, read_genetic_map
from ..runtime import blas
from ..runtime.parameters import whole_number
from ..runtime.progress import shown, stage
from ..runtime.resources import require_memory, threads
from ..sparse.crosses import inbreeding
from .hybrids import combining_abilities, matings_of, prepared_parents, rows_of
from .missing import is_rankable
from .model import Model
from .performance import expected_performance, progeny_means, single_trait

CRITERIA = ("usefulness", "performance", "mean")

_PROGENY_WORDS = {"f1": "F1 offspring", "f2": "F2 individuals", "dh": "doubled haploids"}
_BYTES_OF_A_CROSS = 160
# In simulated herds, 50 individuals show the phases within 1% of the spread, and 20 within 3%.
_ENOUGH_FOR_PHASES, _MOST_FOR_PHASES = 50, 200
_MOST_UNPLACED = 0.5


def rank_crosses(
    model: Any,
    genotypes: Any,
    first: Any = None,
    second: Any = None,
    *,
    index: Any = None,
    map: Any = None,
    cm_per_mb: float | None = None,
    progeny: str | None = None,
    selected: float = 0.1,
    rank_by: str | None = None,
    lower_is_better: bool = False,
    max_inbreeding: float | None = None,
    top: int | None = None,
    abilities: bool = False,
) -> Any:
    """Rank every pair of parents, or each of one list with each of another.

    Args:
        model: A fitted model or estimator that has marker effects.
        genotypes: The parents': one file or several, `Genotypes` or a labelled frame.
        first, second: Identifiers. By default `first` is everybody, and `second` is `first`.
        index: The weights of a joint model's traits; environments are by default averaged.
        map: A file or a frame with the columns marker, chromosome and cM. By default the
            centimorgans of the genotypes' files, or else the markers' base pairs.
        cm_per_mb: The recombination rate for base pairs; by default 1, for usual chromosomes.
        progeny: "dh", "f2" or "f1"; by default "dh" for inbred parents and "f1" for others.
        selected: The share of the progeny that usefulness keeps.
        rank_by: "usefulness", "performance" or "mean". By default performance for a model of
            hybrids, else usefulness or, without a map, the mean.
        lower_is_better: Whether low values are wanted.
        max_inbreeding: Leaves out the crosses above it.
        top: Keeps only this many crosses.
        abilities: Whether to return the combining abilities too, as a second table.

    Returns:
        From the best cross: parent, other_parent, performance, mean, spread, usefulness,
        inbreeding and rank. ``attrs["notes"]`` says what was assumed.
    """
    model = getattr(model, "model_", model)
    _check_options(cm_per_mb, progeny, selected, rank_by)
    top = None if top is None else whole_number(top, "top", 1)
    model.require_markers()
    additive = single_trait(model, index)
    listed = None if map is None else _matching_map(model, map)
    if isinstance(genotypes, str | os.PathLike):
        genotypes = [genotypes]
    if isinstance(genotypes, list) and all(isinstance(p, str | os.PathLike) for p in genotypes):
        listed = listed_map(genotypes) if listed is None else listed
        genotypes = read_genotypes(genotypes, ploidy=None if model.ploidy_ == 2 else model.ploidy_)
    done = prepared_parents(model, genotypes)
    matings = matings_of(model, done.X, *_sides(done, first, second))
    pairs = matings.distinct()
    if not pairs.any():
        raise ValueError("a cross needs two different parents")
    genetic_map = _usable_map(additive, listed, cm_per_mb, done.X.ploidy, rank_by == "usefulness")
    rank_by = rank_by or (
        "performance" if model.of_crosses_ else "mean" if genetic_map is None else "usefulness"
    )
    count = threads(model.parameters.get("n_jobs"))
    notes: list[str] = []
    with shown("Ranking crosses"), blas.at_most(count):
        with stage("performance"):
            columns = {"performance": expected_performance(model, matings, count, index)}
        columns["mean"] = progeny_means(model, matings, index)
        if genetic_map is not None:
            progeny = progeny or ("dh" if matings.heterozygosity() < 0.5 else "f1")
            population = _population(model, done.X, matings, notes)
            with stage("spread"):
                variances = progeny_variances(
                    matings, additive.allele_effects(), genetic_map, progeny, population, count
                )
            gain = _intensity(selected) * (-1 if lower_is_better else 1)
            columns["spread"] = np.sqrt(variances)
            columns["usefulness"] = columns["mean"] + gain * columns["spread"]
            kept = f"usefulness is the mean of the best {100 * selected:g}% of them"
            notes[:0] = [str(genetic_map), f"spread: among {_PROGENY_WORDS[progeny]}; {kept}"]
        columns["inbreeding"] = inbreeding(matings, count)
    if max_inbreeding is not None:
        least = columns["inbreeding"][pairs].min()
        if not (pairs := pairs & (columns["inbreeding"] <= max_inbreeding)).any():
            raise ValueError(
                f"no cross has inbreeding up to {max_inbreeding}; {least:.3f} is least"
            )
    i, j = _best(columns[rank_by] * (1 if lower_is_better else -1), pairs, top)
    table = _table(matings, columns, i, j)
    table.attrs["notes"] = [*notes, f"ranked by {rank_by}"]
    if not abilities:
        return table
    chosen = np.zeros_like(pairs)
    chosen[i, j] = True
    return table, combining_abilities(matings, columns["performance"], chosen)


def _check_options(
    cm_per_mb: float | None, progeny: str | None, selected: float, rank_by: str | None
) -> None:
    if cm_per_mb is not None and not 0 < cm_per_mb < np.inf:
        raise ValueError(f"the centimorgans of a megabase must be above 0, got {cm_per_mb}")
    if progeny not in (None, *PROGENY):
        raise ValueError(f"progeny must be one of {', '.join(PROGENY)}; got {progeny!r}")
    if not 0 < selected < 1:
        raise ValueError(f"the selected share must lie between 0 and 1, got {selected}")
    if rank_by not in (None, *CRITERIA):
        raise ValueError(f"crosses are ranked by one of {', '.join(CRITERIA)}; got {rank_by!r}")


def _matching_map(model: Model, source: Any) -> pd.DataFrame:
    listed, markers = read_genetic_map(source), model.marker_map_.labels()
    if not listed.index.isin(markers).any():
        raise ValueError(
            f"the map has none of the model's markers: it has {examples(listed.index)}, and the "
            f"model {examples(markers)}"
        )
    return listed


def _sides(done: Candidates, first: Any, second: Any) -> tuple[Indices, Indices]:
    """The rows of the two lists, without the parents of whom too little is known."""
    parents: Genotypes = done.X
    ours = np.arange(len(parents)) if first is None else np.unique(rows_of(parents, first))
    theirs = ours if second is None else np.unique(rows_of(parents, second))
    if first is None and second is not None and len(theirs) < len(ours):
        ours = np.setdiff1d(ours, theirs)
    if done.lost is not None:
        unknown = np.intersect1d(np.flatnonzero(~is_rankable(done.lost)), np.r_[ours, theirs])
        if len(unknown):
            named = examples(parents.samples[unknown])
            message = f"{len(unknown):,} parents are left out, as they have too few calls: {named}"
            ours, theirs = np.setdiff1d(ours, unknown), np.setdiff1d(theirs, unknown)
            if not (len(ours) and len(theirs)):
                raise ValueError(message)
            warnings.warn(message, stacklevel=3)
    require_memory(
        _BYTES_OF_A_CROSS * len(ours) * len(theirs),
        f"Crossing {len(ours):,} parents with {len(theirs):,}",
        "List only the better ones, with --first and --second.",
    )
    return ours, theirs


def _usable_map(
    model: Model, listed: pd.DataFrame | None, cm_per_mb: float | None, ploidy: int, needed: bool
) -> GeneticMap | None:
    """The map of the model's markers; or None, with a warning that says why."""
    genetic_map = place_markers(model.marker_map_, listed, cm_per_mb)
    reliance = model.marker_reliance_
    if ploidy != 2:
        reason = "they are known only for diploids"
    elif genetic_map is None and model.marker_map_.placed().any():
        reason = "the chromosomes are too short to guess their lengths in cM; give --map or "
        reason += "--cm-per-mb"
    elif genetic_map is None:
        reason = "the markers have no places; give a map with --map"
    elif reliance[genetic_map.unplaced()].sum() > _MOST_UNPLACED * reliance.sum():
        reason = f"{len(genetic_map.unplaced()):,} markers, with most of the model's weight, have "
        reason += "no place; give a fuller map with --map"
    else:
        return genetic_map
    if needed:
        raise ValueError(f"no spread or usefulness to rank by, as {reason}")
    warnings.warn(f"spread and usefulness are left out, as {reason}", stacklevel=3)
    return None


def _population(model: Model, parents: Genotypes, matings: Matings, notes: list[str]) -> Genotypes:
    """The genotypes whose linkage shows the phases: the candidates' or, if few, the model's."""
    population, whose, panel = parents, "candidates", model.linkage
    if len(parents) < _ENOUGH_FOR_PHASES and isinstance(panel, Panel):
        population, whose = panel.genotypes(), "training individuals"
    population = population[evenly_spaced(len(population), _MOST_FOR_PHASES)]
    if matings.heterozygosity() > 0.05:
        notes.append(
            "the phases of heterozygous markers are unknown: the spread is that to expect from the "
            f"linkage among {len(population):,} {whose}"
        )
        if len(population) < FEWEST_INDIVIDUALS:
            message = f"the spreads are too low, since {len(population)} show little of the phases"
            warnings.warn(f"{message}: add relatives to the genotypes", stacklevel=3)
    return population


def _intensity(selected: float) -> float:
    """The mean of this upper share of a standard normal distribution."""
    normal = NormalDist()
    return normal.pdf(normal.inv_cdf(selected)) / selected


def _best(keys: Floats, pairs: np.ndarray, top: int | None) -> tuple[Indices, Indices]:
    """The rows and columns of the `pairs` with the lowest `keys` (r, c), in that order."""
    places = np.flatnonzero(pairs)
    order = np.argsort(keys.ravel()[places], kind="stable")[:top]
    return np.divmod(places[order], keys.shape[1])


def _table(matings: Matings, columns: dict[str, Floats], i: Indices, j: Indices) -> pd.DataFrame:
    names = matings.genotypes.samples
    return pd.DataFrame(
        {"parent": names[matings.first[i]], "other_parent": names[matings.second[j]]}
        | {name: values[i, j] for name, values in columns.items()}
        | {"rank": np.arange(1, len(i) + 1)}
    ).round({"inbreeding": 4})
