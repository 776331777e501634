"""The rows for joint models: their accuracy in sparse testing, their peers, and their scale."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import sparsegs as sg

from .problems import correlation, inputs, write_dense
from .runner import timed
from .spec import Case, Figures, Problem, Run, Target, Task, faster, figure, lead, ratio

HERD = Problem("nucleus", 12_000, 20_000)
SMALL_HERD = Problem("nucleus", 3_500, 20_000)
TRAITS = ["growth", "weight", "milk", "fert"]
_HERITABILITIES = np.array([0.3, 0.25, 0.3, 0.05])
_WITH_GROWTH = np.array([1, 0.6, 0.3, -0.4])
_YIELDS = {"wheat": "yield", "maize_drops": "grain_yield"}


def joint() -> Iterator[Case]:
    for name, least in ("wheat", 0.645), ("maize_drops", 0.74):
        run = Run(
            "Python", "joint:sparse_testing", None, 30, {"name": name}, needs=("data",), threads=1
        )
        targets = figure("r", least), figure("least lead over separate fits", -0.01)
        yield Case(f"joint/{name}", f"MixedSparseNet, sparse testing of {name}", run, (), targets)

    wheat = Run("two environments", "joint:write_wheat", None, needs=("data",))
    run, peer = Run("Python", "joint:two_traits", None, after=wheat), _in_r("sommer", wheat, 30)
    gap = Target("largest relative gap in a covariance", _largest_gap, most=0.01, other=peer)
    title = "GBLUP of two wheat environments"
    yield Case("joint/sommer", title, run, (peer,), (faster(peer, 50), gap))

    herd = Run("four traits", "joint:write_herd", HERD, 10)
    run, peer = Run("Python", "joint:four_traits", HERD, 10, after=herd), _in_r("bWGR", herd, 60)
    against = [lead(f"r of {name}", peer, "bWGR's", least=0) for name in TRAITS]
    against += [faster(peer, 2), ratio("megabytes", peer, "bWGR", 0.25)]
    yield Case("joint/herd", "GBLUP of four traits, with two factors", run, (peer,), tuple(against))

    for model in "gblup", "mixed":
        run = Run("Python", "joint:uncorrelated", SMALL_HERD, 60, {"model": model}, threads=1)
        title = f"four uncorrelated traits, jointly and alone, {model}"
        yield Case(f"joint/uncorrelated-{model}", title, run, (), (figure("loss", most=0.005),))

    few, many = (
        Run("Python", "joint:trials", None, n, {"environments": n}, threads=1) for n in (10, 100)
    )
    bounds = figure("megabytes", most=4000), ratio("seconds", few, "ten environments", 13)
    yield Case(
        "joint/environments", "5,000 lines, 100 environments of 1,000 plots", many, (), bounds
    )


def _in_r(package: str, after: Run, expected: float) -> Run:
    words = "{rscript}", "{bench}/joint.R", "{earlier}", "{out}", package
    check = {"sommer": "joint:read_covariances", "bWGR": "joint:score_effects"}[package]
    needs = (f"R:{package}",)
    return Run(package, words, after.problem, expected, needs=needs, after=after, check=check)


def _largest_gap(own: Figures, its: Figures) -> float:
    return float(np.abs(np.divide(own["covariances"], its["covariances"]) - 1).max())


def sparse_testing(task: Task, name: str) -> Figures:
    """The mean correlation within environments and `cv2` folds."""
    scores, figures = timed(replace(task, quick=True), lambda: _sparse_testing(task, name))
    return figures | scores


def _sparse_testing(task: Task, name: str) -> Figures:
    geno, trait = sg.read_genotypes(task.data / f"{name}.bed"), _YIELDS[name]
    table = pd.read_csv(task.data / f"{name}_records.csv", dtype={"id": str})
    table = table[table["id"].isin(geno.samples[: 30 if task.quick else None])]
    table = table[table["env"].isin(table["env"].unique()[: 2 if task.quick else None])]
    rows = []
    for fold in range(1, 2 if task.quick else 6):
        training, test = table[table["cv2"] != fold], table[table["cv2"] == fold]
        together = sg.evaluate(training, geno, trait=trait, environment="env").predict(geno)
        for place, plots in test.groupby("env"):
            model = sg.evaluate(training[training["env"] == place], geno, trait=trait)
            both = together[place], pd.Series(model.predict(geno), geno.samples)
            rows.append(
                [
                    place,
                    *(
                        correlation(plots[trait].to_numpy(), p.loc[plots["id"]].to_numpy())
                        for p in both
                    ),
                ]
            )
    means = pd.DataFrame(rows).groupby(0).mean()
    return {
        "r": means[1].mean(),
        "r of separate fits": means[2].mean(),
        "least lead over separate fits": (means[1] - means[2]).min(),
    }


def _wheat(task: Task) -> tuple[sg.Genotypes, pd.DataFrame]:
    geno = sg.read_genotypes(task.data / "wheat.bed")[: 60 if task.quick else None]
    table = pd.read_csv(task.data / "wheat.csv", dtype={"id": str}).set_index("id")
    return geno, table.loc[geno.samples, ["yield_env1", "yield_env2"]].set_axis(
        ["first", "second"], axis=1
    )


def write_wheat(task: Task) -> Figures:
    geno, table = _wheat(task)
    table.to_csv(task.out / "records.csv", index_label="id")
    write_dense(sg.additive_grm(geno), task.out / "inputs.f32")
    return {}


def two_traits(task: Task) -> Figures:
    """From the genotypes, whereas sommer is given G."""
    geno, table = _wheat(task)
    options: Any = {"trait": "first,second", "joint": True, "model": "gblup"}
    model, figures = timed(task, lambda: sg.evaluate(table, geno, **options))
    return figures | {"covariances": model.components()["value"].tolist()}


def read_covariances(task: Task) -> Figures:
    return {"covariances": np.fromfile(task.out / "result.f64").tolist()}


def _herd_traits(
    task: Task, with_growth: np.ndarray, seed: int = 0
) -> tuple[pd.DataFrame, np.ndarray]:
    """Records of four traits with 1,000 loci, two of them of females; and the test part's truth."""
    rng, table = np.random.default_rng(seed), pd.read_csv(task.problem / "y.csv")
    train, test = (inputs(task.problem, part) for part in ("train", "test"))
    loci = np.sort(rng.permutation(train.shape[1])[:1000])
    effects = rng.standard_normal((len(loci), 4))
    effects = effects[:, :1] * with_growth + effects * np.sqrt(1 - with_growth**2)
    values, truth = (np.asarray(geno[:, loci]) @ effects for geno in (train, test))
    y = values / values.std(axis=0) * np.sqrt(_HERITABILITIES)
    y += rng.standard_normal(y.shape) * np.sqrt(1 - _HERITABILITIES)
    groups = pd.factorize(table["hys"])[0]
    y += rng.normal(0, 0.5, (groups.max() + 1, 4))[groups]
    y[table["sex"] == "M", 2:] = np.nan
    table[TRAITS] = y
    return table, truth


def write_herd(task: Task) -> Figures:
    table, truth = _herd_traits(task, _WITH_GROWTH)
    table.to_csv(task.out / "records.csv", index=False)
    np.save(task.out / "truth.npy", truth)
    write_dense(inputs(task.problem), task.out / "inputs.f32")
    return {}


def _scores(task: Task, values: np.ndarray) -> Figures:
    pairs = zip(TRAITS, np.load(task.earlier / "truth.npy").T, values.T, strict=True)
    return {f"r of {name}": correlation(truth, found) for name, truth, found in pairs}


def four_traits(task: Task) -> Figures:
    geno, table = inputs(task.problem), pd.read_csv(task.earlier / "records.csv")
    options: Any = {"trait": TRAITS, "joint": True, "model": "gblup", "factors": "hys,sex"}
    model, figures = timed(task, lambda: sg.evaluate(table, geno, **options))
    return figures | _scores(task, model.breeding_values(inputs(task.problem, "test")).to_numpy())


def score_effects(task: Task) -> Figures:
    effects = np.fromfile(task.out / "result.f64").reshape(len(TRAITS), -1).T
    return _scores(task, np.asarray(inputs(task.problem, "test")) @ effects)


def uncorrelated(task: Task, model: str) -> Figures:
    """The mean loss of accuracy, over the traits and three draws of their loci."""
    scores, figures = timed(replace(task, quick=True), lambda: _losses(task, model))
    return figures | scores


def _losses(task: Task, model: str) -> Figures:
    train, test, losses = inputs(task.problem), inputs(task.problem, "test"), []
    options: Any = {"trait": TRAITS, "model": model, "factors": "hys,sex"}
    for seed in range(1 if task.quick else 3):
        table, truth = _herd_traits(task, np.eye(4)[0], seed)
        together = sg.evaluate(table, train, joint=True, **options).breeding_values(test)
        for k, (name, alone) in enumerate(sg.evaluate(table, train, **options).items()):
            before = correlation(truth[:, k], alone.breeding_values(test))
            losses.append(before - correlation(truth[:, k], together[name].to_numpy()))
    return {"loss": float(np.mean(losses)), "largest loss": max(losses)}


def simulate_trials(
    lines: int, markers: int, environments: int
) -> tuple[Any, pd.DataFrame, np.ndarray]:
    """A fifth of the lines in each environment, and their true values (lines, environments).

    The values have two factors, a part of each environment's own, and one that no marker has.
    """
    rng, geno = np.random.default_rng(0), sg.simulate(lines, markers, population="herd").genotypes
    loci = np.sort(rng.permutation(markers)[:500])
    parts = np.asarray(geno[:, loci]) @ rng.standard_normal((len(loci), 2 + environments))
    parts = (parts - parts.mean(axis=0)) / parts.std(axis=0)
    loadings = np.array([rng.normal(0.5, 0.1, environments), rng.normal(0, 0.25, environments)])
    truth = parts[:, :2] @ loadings + 0.25 * parts[:, 2:] + rng.normal(0, 0.25, (lines, 1))
    rows = np.concatenate([rng.permutation(lines)[: lines // 5] for _ in range(environments)])
    places = np.arange(environments).repeat(lines // 5)
    y = truth[rows, places] + places + rng.normal(0, rng.uniform(0.6, 1, environments)[places])
    return geno, pd.DataFrame({"id": geno.samples[rows], "env": places, "y": y}), truth


def trials(task: Task, environments: int, model: str = "mixed") -> Figures:
    size = (100, 100, 7) if task.quick else (5000, 5000, environments)
    geno, table, truth = simulate_trials(*size)
    options: Any = {"trait": "y", "environment": "env", "model": model}
    fitted, figures = timed(task, lambda: sg.evaluate(table, geno, **options))
    found = fitted.predict(geno).to_numpy()
    return figures | {"r": float(np.mean([*map(correlation, truth.T, found.T)]))}
