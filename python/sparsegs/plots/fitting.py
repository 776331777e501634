"""Pictures of how a model was fitted."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from .style import BLUE, GREEN, GREY, ORANGE, NothingToDrawError, axes, fitted


def plot_path(model: Any, ax: Any = None) -> Figure:
    """Validation and training error, and the network's size, as the L1 penalty falls."""
    path = fitted(model, "path_", "penalty path")
    if not np.isfinite(path["validation_error"]).any():
        raise NothingToDrawError("the penalty was not tuned, so there is no path to draw")
    ax = axes(ax, xlabel="L1 penalty", ylabel="mean squared error", xscale="log")
    ax.plot(path["l1"], path["validation_error"], "o-", ms=3, color=BLUE, label="validation")
    ax.plot(path["l1"], path["training_error"], color=GREY, label="training")
    ax.axvline(model.l1_, color=ORANGE, linestyle="--", label="chosen")
    ax.invert_xaxis()
    if path["l1"].max() < 1000 * path["l1"].min():
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    size = ax.twinx()
    size.plot(path["l1"], path["nonzero"], ":", color=GREEN)
    size.set_ylabel("non-zero parameters (dotted)", color=GREEN)
    size.set_ylim(bottom=0)
    size.spines["top"].set_visible(False)
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return ax.figure


def plot_convergence(model: Any, ax: Any = None) -> Figure:
    """The objective at each iteration of the last run of the solver."""
    history = fitted(model, "history_", "solver history")
    outcome = "not converged" if model.network_.stop_reason == "iteration limit" else "converged"
    ax = axes(
        ax,
        xlabel="iteration",
        ylabel="objective",
        title=outcome,
    )
    ax.plot(history, color=BLUE, marker="." if len(history) < 50 else "")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if np.max(history) > 10 * np.min(history) > 0:
        ax.set_yscale("log")
    return ax.figure


def plot_architectures(trace: pd.DataFrame, ax: Any = None) -> Figure:
    """AIC and BIC of each architecture in a search's trace; a ring marks each one's least."""
    size = (float(np.clip(0.3 * len(trace), 5.6, 16)), 4.2)
    ax = axes(ax, size, xlabel="neurons in each layer", ylabel="criterion (lower is better)")
    table = trace.sort_values(["layers", "neurons"], kind="stable").reset_index(drop=True)
    for name, colour in (("aic", BLUE), ("bic", ORANGE)):
        for number, (_, depth) in enumerate(table.groupby("layers")):
            ax.plot(depth[name], "o-", ms=4, color=colour, label="" if number else name.upper())
        ax.plot(table[name].idxmin(), table[name].min(), "o", ms=11, mfc="none", color=colour)
    names = [",".join(map(str, hidden)) for hidden in table["hidden"]]
    crowded = len(names) * max(map(len, names)) > 9 * size[0]
    ax.set_xticks(table.index, names, rotation=90 if crowded else 0)
    ax.legend(frameon=False)
    return ax.figure
