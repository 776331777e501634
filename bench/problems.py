"""The data of the benchmarks, and the scores of predictions.

A problem's folder holds `train` and `test` inputs, as .bed files or else as column-major float32
(.f32), the phenotypes `y.f64`, and `truth.f64`: the test individuals' genetic values. Real data are
fitted whole, and have no test part. Calls come with the records as `y.csv`, too.

A "nucleus" is a herd with 100 hidden loci, whose sixth generation is the test part.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

import sparsegs as sg

from . import populations
from .spec import Figures, Problem

_TEST_SAMPLES = 1000
_JERSEY_TRAITS = {"milk": "yield_devMilk", "fat": "yield_devFat", "protein": "yield_devProt"}


def real_trait(data: Path, name: str, trait: str) -> tuple[sg.Genotypes, np.ndarray, np.ndarray]:
    """The genotypes, phenotypes (n,) and folds (n,) of the individuals with a record."""
    bed = data / f"{name}.bed"
    geno = sg.read_genotypes(bed if bed.exists() else data / f"{name}_dosage.csv")
    table = pd.read_csv(data / f"{name}.csv", dtype={"id": str}).set_index("id").loc[geno.samples]
    rows = np.flatnonzero(table[trait].notna())
    return geno[rows], table[trait].to_numpy()[rows], table["fold"].to_numpy()[rows]


def jersey(path: Path) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray], np.ndarray]:
    """G and D (297, 297), the three traits and the ten folds, from brnn's Jersey.RData."""
    import rdata

    found = rdata.read_rda(path, default_encoding="ascii")
    traits = {name: found["pheno"][own].to_numpy(float) for name, own in _JERSEY_TRAITS.items()}
    return np.asarray(found["G"]), np.asarray(found["D"]), traits, np.asarray(found["partitions"])


def write(problem: Problem, folder: Path, data: Path) -> None:
    if problem.source in ("programme", "country"):
        populations.write(problem, folder)
        return
    n, p = problem.samples, problem.markers
    train: Any
    test: Any = None
    factors: dict[str, Any] = {}
    if problem.source == "curve":
        train, y, test, truth = sg.simulate_curve(n)
    elif problem.source == "jersey":
        G, _, traits, _ = jersey(data / "Jersey.RData")
        milk = traits["milk"][:n]
        train, y = G[:n, :p], 2 * (milk - milk.min()) / np.ptp(milk) - 1
    elif problem.source == "mice":
        geno, hdl, _ = real_trait(data, "mice", "hdl")
        train, y = sg.Genotypes(np.asarray(geno)[:n, :p], geno.samples[:n]), hdl[:n]
    elif problem.source == "nucleus":
        herd = _nucleus(n, p)
        assert herd.records is not None
        train, test = herd.genotypes[:n], herd.genotypes[n:]
        y, truth = herd.phenotypes[:n], herd.breeding_values[n:]
        factors = {name: herd.records[name].to_numpy()[:n] for name in ("hys", "sex")}
    else:
        simulation = sg.simulate(
            n + _TEST_SAMPLES,
            p,
            population=cast(Any, problem.source),
            dominance=problem.dominance,
            missing_rate=problem.missing_rate,
        )
        train, test = simulation.genotypes[:n], simulation.genotypes[n:]
        y, truth = simulation.phenotypes[:n], simulation.genetic_values[n:]

    if problem.groups:
        rng = np.random.default_rng(0)
        factors["group"] = rng.integers(problem.groups, size=n)
        y = y + rng.normal(0, 0.5, problem.groups)[factors["group"]]
    y.tofile(folder / "y.f64")
    if test is not None:
        truth.tofile(folder / "truth.f64")
    for part, X in {"train": train, "test": test}.items():
        if isinstance(X, sg.Genotypes) and not problem.dosages:
            sg.write_bed(X, folder / f"{part}.bed")
        elif X is not None:
            write_dense(blurred(X) if problem.dosages else X, folder / f"{part}.f32")
    if isinstance(train, sg.Genotypes):
        pd.DataFrame({"id": train.samples, "y": y} | factors).to_csv(folder / "y.csv", index=False)


def _nucleus(recorded: int, markers: int) -> sg.Simulation:
    return sg.simulate(
        recorded * 6 // 5,
        markers,
        population="herd",
        chromosomes=30,
        additive=100,
        hidden_loci=True,
        heritability=0.3,
        generations=6,
        sires=max(recorded // 200, 2),
        litter_size=2,
        herds=max(recorded // 600, 1),
    )


def blurred(geno: sg.Genotypes) -> np.ndarray:
    """Dosages (n, p) as from imputation: the counts with noise, to two decimals."""
    noise = np.random.default_rng(0).standard_normal(geno.shape, np.float32)
    return np.clip(np.asarray(geno, np.float32) + noise / 10, 0, 2).round(2)


def write_dense(X: Any, path: Path) -> None:
    np.ascontiguousarray(np.asarray(X, np.float32).T).tofile(path)


def phenotypes(folder: Path, part: str = "train") -> np.ndarray:
    return np.fromfile(folder / ("y.f64" if part == "train" else "truth.f64"))


def inputs(folder: Path, part: str = "train") -> Any:
    if (folder / f"{part}.bed").exists():
        return sg.read_genotypes(folder / f"{part}.bed")
    values = np.fromfile(folder / f"{part}.f32", np.float32)
    return values.reshape(-1, len(phenotypes(folder, part))).T


def dense(folder: Path, part: str = "train") -> np.ndarray:
    return np.asarray(inputs(folder, part), np.float32)


def correlation(observed: np.ndarray, predicted: np.ndarray) -> float:
    """Pearson's; 0 for a constant prediction."""
    return float(np.corrcoef(observed, predicted)[0, 1]) if np.ptp(predicted) else 0.0


def scores(folder: Path, predict: Callable[[Any], np.ndarray]) -> Figures:
    """The correlation with the truth, and the mean squared error, on the test part."""
    if not (folder / "truth.f64").exists():
        return {}
    truth, predicted = phenotypes(folder, "test"), predict(inputs(folder, "test"))
    return {"r": correlation(truth, predicted), "error": float(np.mean((truth - predicted) ** 2))}


def out_of_fold(folds: np.ndarray, fit_predict: Callable[..., np.ndarray]) -> np.ndarray:
    """Predictions (n,) from `fit_predict(training rows, test rows)`."""
    predicted = np.empty(len(folds))
    for fold in np.unique(folds):
        test = np.flatnonzero(folds == fold)
        predicted[test] = fit_predict(np.flatnonzero(folds != fold), test)
    return predicted


def fold_mean(y: np.ndarray, predicted: np.ndarray, folds: np.ndarray) -> float:
    """The mean of the folds' correlations."""
    parts = [folds == fold for fold in np.unique(folds)]
    return float(np.mean([correlation(y[part], predicted[part]) for part in parts]))
