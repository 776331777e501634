"""The rows for ranking crosses, and their check against progeny that are really simulated."""

from collections.abc import Iterator

import numpy as np

import sparsegs as sg
from sparsegs.data.simulation.meiosis import Genomes, SimulatedMap, ancestors

from .runner import timed
from .runs import command, fit_command
from .spec import Case, Figures, Problem, Run, Task, figure

# A problem's test part has 1,000 individuals, who are the parents here.
HERD = Problem("herd", 2000, 50_000)
_CHROMOSOMES = 10


def crosses() -> Iterator[Case]:
    line = "crosses {earlier}/model {problem}/test.bed --progeny dh --out {out}/crosses.csv"
    run = command(line, HERD, 8, after=fit_command("mixed", HERD, 10))
    title = "rank the 499,500 crosses of 1,000 heterozygous parents"
    yield Case("crosses/command", title, run, (), (figure("seconds", most=9),))
    for parents, progeny in (
        ("inbred", "dh"),
        ("inbred", "f2"),
        ("outbred", "dh"),
        ("outbred", "f1"),
    ):
        options = {"inbred": parents == "inbred", "progeny": progeny}
        run = Run("Python", "crosses:spreads", None, 15, options)
        targets = figure("bias", -0.05, 0.05), figure("root mean square error", most=0.05)
        title = f"spread of {parents} parents' {progeny.upper()}, against simulated progeny"
        yield Case(f"crosses/{parents}-{progeny}", title, run, (), targets)


def spreads(task: Task, inbred: bool, progeny: str) -> Figures:
    """The relative errors of 50 crosses' spreads. Sampling 4,000 progeny alone gives 1.1%."""
    markers, trained, count, size = (100, 60, 2, 50) if task.quick else (5000, 1000, 50, 4000)
    rng = np.random.default_rng(0)
    genome, founders = ancestors(markers, _CHROMOSOMES, rng)
    people = genome.mate_at_random(founders, trained + 2 * count, rng)
    people = _doubled(genome, people, rng) if inbred else people
    X = _genotypes(genome, people)
    merit = np.asarray(X) @ (rng.normal(size=markers) * (rng.random(markers) < 200 / markers))
    y = merit + rng.normal(0, merit.std(), len(merit))
    model = sg.MixedSparseNet().fit(X[:trained], y[:trained])
    ranked, figures = timed(task, lambda: sg.rank_crosses(model, X[trained:], progeny=progeny))
    table = ranked.sample(count, random_state=0)
    errors = []
    for first, second, spread in table[["parent", "other_parent", "spread"]].to_numpy():
        sires, dams = (np.full(size, int(name) - 1) for name in (first, second))
        family, selves = genome.mate(people, sires, dams, rng), np.arange(size)
        if progeny != "f1":
            selfed = progeny == "f2"
            family = (
                genome.mate(family, selves, selves, rng)
                if selfed
                else _doubled(genome, family, rng)
            )
        offspring = sg.Genotypes.from_packed(genome.calls(family), size, None, X.marker_map)
        errors.append(spread / model.breeding_values(offspring).std() - 1)
    return figures | {
        "bias": float(np.mean(errors)),
        "root mean square error": float(np.sqrt(np.mean(np.square(errors)))),
    }


def _doubled(genome: SimulatedMap, people: Genomes, rng: np.random.Generator) -> Genomes:
    """A doubled haploid of each. A mate without any counted allele leaves the gamete alone."""
    everyone = np.arange(len(people))
    with_blank = np.vstack([people, np.zeros_like(people[:1])])
    gametes = genome.mate(with_blank, everyone, np.full(len(people), -1), rng)
    return gametes | gametes << np.uint64(1)


def _genotypes(genome: SimulatedMap, people: Genomes) -> sg.Genotypes:
    chromosomes, morgans = np.divmod(genome.positions, 1)
    places = sg.MarkerMap(len(morgans), None, chromosomes.astype(int) + 1, np.ceil(morgans * 1e8))
    return sg.Genotypes.from_packed(genome.calls(people), len(people), None, places)
