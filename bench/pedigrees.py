"""Large simulated pedigrees, and the timed jobs of reading and using them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import sparsegs as sg

from .runner import timed
from .spec import Case, Figures, Run, Target, Task, faster, figure, ratio

_FILE = "pedigree.csv"


def simulate_pedigree(
    size: int, generations: int = 10, sires: int = 500, litter: int = 4, seed: int = 0
) -> sg.Pedigree:
    """`size` animals in equal generations, in which even positions are male.

    Each generation has `sires` sires, and a dam for every `litter` offspring. A quarter of the
    parents are from the generation before last, and every offspring is a mating of its own.
    """
    rng, cohort = np.random.default_rng(seed), max(2, size // generations // 2 * 2)
    parents = np.full((2, size), -1, np.int32)
    for start in range(cohort, size, cohort):
        born = min(cohort, size - start)
        for sex, count in enumerate([sires, cohort // litter]):
            count = np.clip(count, 1, cohort // 2)
            back = np.where((rng.random(count) < 0.25) & (start > cohort), 2, 1)
            chosen = start - back * cohort + 2 * rng.permutation(cohort // 2)[:count] + sex
            parents[sex, start : start + born] = rng.choice(chosen, born)
    names = [f"A{number}" for number in range(10_000_001, 10_000_001 + size)]
    return sg.Pedigree.of_positions(parents[0], parents[1], names)


def simulate_values(pedigree: sg.Pedigree, traits: int = 1, seed: int = 0) -> np.ndarray:
    """Breeding values (N, traits) whose covariance is A."""
    deviations = np.random.default_rng(seed).standard_normal((len(pedigree), traits))
    return pedigree.descend(deviations * np.sqrt(pedigree.sampling_variances)[:, None])


def choose_genotyped(pedigree: sg.Pedigree, count: int, seed: int = 0) -> np.ndarray:
    """A mask of `count` animals, at random from the youngest third; sires get no preference."""
    size = len(pedigree)
    mask = np.zeros(size, bool)
    mask[size - 1 - np.random.default_rng(seed).permutation(max(count, size // 3))[:count]] = True
    return mask


def _simulated(task: Task, size: int, generations: int, sires: int) -> sg.Pedigree:
    return simulate_pedigree(200 if task.quick else size, generations, sires)


def read_and_invert(task: Task, **shape: int) -> Figures:
    """Reading and sorting a file whose rows are in random order, inbreeding, and A's inverse."""
    table = _simulated(task, **shape).parents().sample(frac=1, random_state=0)
    table.to_csv(path := task.out / _FILE, index=False, na_rep="0")
    del table
    sg.Pedigree.of(["a"], [None], [None]).inverse()  # imports SciPy
    inverse, figures = timed(task, lambda: sg.read_pedigree(path).inverse())
    return figures | {"trace": float(inverse.diagonal().sum())}


def read_as_text(task: Task) -> Figures:
    return timed(task, lambda: pd.read_csv(task.earlier / _FILE, dtype=str))[1]


def condition(task: Task, **shape: int) -> Figures:
    """The pedigree's part of one single-step iteration, with one animal in twenty genotyped."""
    pedigree = _simulated(task, **shape)
    conditional = pedigree.given(choose_genotyped(pedigree, len(pedigree) // 20))
    right = simulate_values(pedigree)
    return timed(task, lambda: conditional.expected(conditional.split(right)[0]))[1]


def pedigrees() -> Iterator[Case]:
    def ours(job: str, expected: float, size: int, generations: int, sires: int) -> Run:
        shape = {"size": size, "generations": generations, "sires": sires}
        return Run("Python", f"pedigrees:{job}", None, expected, shape)

    run = ours("read_and_invert", 2, 20_000, 10, 50)
    words = "{rscript}", "{bench}/pedigree.R", f"{{earlier}}/{_FILE}", "{out}"
    nadiv = Run("nadiv", words, None, 10, needs=("R:nadiv",), after=run)
    agreement = Target(
        "relative error of the trace",
        lambda own, its: abs(own["trace"] / its["trace"] - 1),
        most=1e-9,
        other=nadiv,
    )
    job = "read a pedigree, inbreeding and A's inverse"
    targets = faster(nadiv, 100), agreement
    yield Case("pedigree/small", f"{job}, 20,000 animals", run, (nadiv,), targets)
    for name, generations in ("large", 10), ("deep", 20):
        run = ours("read_and_invert", 25, 2_000_000, generations, 1000)
        pandas = Run("pandas", "pedigrees:read_as_text", None, 8, after=run)
        title = f"{job}, 2 million animals in {generations} generations"
        target = ratio("seconds", pandas, "pandas reading the text", 3)
        yield Case(f"pedigree/{name}", title, run, (), (target,))
    title = "the ungenotyped given the genotyped, twice, 2 million animals"
    run = ours("condition", 10, 2_000_000, 20, 1000)
    yield Case("pedigree/given", title, run, (), (figure("seconds", most=0.2),))
