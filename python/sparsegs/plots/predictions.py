"""Pictures of predictions."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ..validation.contestants import BASELINE
from ..validation.result import Validation
from .style import BLUE, COLOURS, GREY, ORANGE, axes, plain

_FEW_FOLDS, _MAX_NAMED_FOLDS = 12, 40
_MAX_POINTS = 20_000


def plot_predictions(observed: ArrayLike, predicted: ArrayLike, ax: Any = None) -> Figure:
    """Observed against predicted values (n,), with the identity and the regression line."""
    y, x = np.asarray(observed, float), np.asarray(predicted, float)
    if y.ndim != 1 or y.shape != x.shape or not len(y):
        raise ValueError(f"expected two vectors of one length, got shapes {y.shape} and {x.shape}")
    ax = axes(ax, xlabel="predicted", ylabel="observed")
    step = -(-len(y) // _MAX_POINTS)
    opacity = float(np.clip(12 / np.sqrt(len(y) / step), 0.04, 0.8))
    ax.plot(x[::step], y[::step], "o", markersize=3.5, markeredgewidth=0, alpha=opacity, color=BLUE)
    ends = np.array([x.min(), x.max()])
    ax.plot(ends, ends, "--", color=GREY, label="observed = predicted")
    if span := np.ptp(x):
        scaled = (x - x.mean()) / span
        slope = scaled @ (y - y.mean()) / (scaled @ scaled) / span
        ax.plot(ends, y.mean() + slope * (ends - x.mean()), color=ORANGE, label="regression")
    ax.legend(frameon=False, loc="upper left")
    return ax.figure


def plot_folds(validation: Validation, ax: Any = None) -> Figure:
    """Each model's correlation in each fold, beside GBLUP's."""
    by_model = validation.fold_scores.groupby("model", sort=False)
    values = np.array([table["correlation"] for _, table in by_model])
    places = np.arange(1, values.shape[1] + 1)
    width = 5.6 if len(places) <= _FEW_FOLDS else 11.2
    ax = axes(ax, (width, 4.2), xlabel="fold", ylabel="correlation")
    ax.vlines(places, np.fmin.reduce(values), np.fmax.reduce(values), color="#cccccc", zorder=0)
    for number, (name, row) in enumerate(zip(validation.models, values, strict=True)):
        style = {"marker": "s", "color": GREY} if name == BASELINE else {"marker": "o", "zorder": 3}
        style.setdefault("color", COLOURS[number % len(COLOURS)])
        ax.plot(places, row, linestyle="", label=plain(name), **style)
    folds, step = by_model.get_group(BASELINE), -(-len(places) // _MAX_NAMED_FOLDS)
    names = [plain(name) for name in folds["fold"]]
    if folds["repeat"].max() > 1:
        names = [f"{name} ({repeat})" for name, repeat in zip(names, folds["repeat"], strict=True)]
        ax.set_xlabel("fold (repeat)")
    crowded = len(names[::step]) * (max(map(len, names)) + 1) > 10 * width
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(places[::step], names[::step], **slanted)
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return ax.figure
