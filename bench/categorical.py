"""The threshold model against simulated truth: scores of a pedigree's animals, in small groups."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import sparsegs as sg

from .pedigrees import simulate_pedigree, simulate_values
from .problems import correlation
from .runner import timed
from .spec import Case, Figures, Run, Task, figure

_ANIMALS, _GROUP, _GROUP_DEVIATION = 4500, 15, 0.6
_HERDS = 20


def herds(task: Task, heritability: float, thresholds: list[float]) -> Figures:
    """The probabilities are held against a second record of each animal, in the same group."""
    size, count = (120, 2) if task.quick else (_ANIMALS, _HERDS)
    found, figures = timed(
        task, lambda: [_herd(size, heritability, thresholds, k) for k in range(count)]
    )
    rows, chances = zip(*found, strict=True)
    means, table = pd.DataFrame(rows).mean(), pd.concat(chances, ignore_index=True)
    fifths = table.groupby(pd.qcut(table["chance"], 5, labels=False, duplicates="drop")).mean()
    truth = {
        "bias of the heritability": means["heritability"] - heritability,
        "spread over standard error": pd.DataFrame(rows)["heritability"].std() / means["error"],
        "accuracy minus linear": means["accuracy"] - means["linear"],
        "largest miss of a fifth's probability": (fifths["chance"] - fifths["seen"]).abs().max(),
    }
    return figures | {name: float(value) for name, value in truth.items()}


def _herd(
    size: int, heritability: float, thresholds: list[float], seed: int
) -> tuple[dict[str, float], pd.DataFrame]:
    rng, pedigree = (
        np.random.default_rng([seed, 1]),
        simulate_pedigree(size, 3, size // 60, 8, seed),
    )
    truth, names = simulate_values(pedigree, 1, seed)[:, 0] * heritability**0.5, pedigree.names
    groups = rng.integers(size // _GROUP, size=size)
    means = truth + rng.normal(0, _GROUP_DEVIATION, size)[groups]
    noise = rng.normal(0, (1 - heritability) ** 0.5, (2, size))
    first, second = np.searchsorted(thresholds, means + noise)
    records = pd.DataFrame({"id": names, "group": groups.astype(str), "score": first})
    options: dict[str, Any] = {
        "trait": "score",
        "factors": "group",
        "model": "gblup",
        "pedigree": pedigree,
    }
    model, linear = (sg.evaluate(records, categorical=flag, **options) for flag in (True, False))
    row = {
        "heritability": model.heritability_,
        "error": model.heritability_error_,
        "accuracy": correlation(model.breeding_values(names), truth),
        "linear": correlation(linear.breeding_values(names), truth),
    }
    lowest = model.probabilities(names, records[["group"]]).iloc[:, 0].to_numpy()
    return row, pd.DataFrame({"chance": lowest, "seen": second == 0})


def categorical() -> Iterator[Case]:
    targets = (
        figure("bias of the heritability", -0.03, 0.03),
        figure("spread over standard error", 0.7, 1.35),  # 95% of the ratios from 20 herds
        figure("accuracy minus linear", 0),
        figure("largest miss of a fifth's probability", most=0.02),
    )
    for name, heritability, thresholds in (
        ("binary", 0.15, [1.5]),
        ("scores", 0.4, [-0.5, 0.6, 1.5]),
    ):
        options = {"heritability": heritability, "thresholds": thresholds}
        run = Run("Python", "categorical:herds", None, 20, options)
        title = f"{len(thresholds) + 1} classes, heritability {heritability}, {_HERDS} herds"
        yield Case(f"categorical/{name}", title, run, (), targets)
