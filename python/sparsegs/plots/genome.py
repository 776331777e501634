"""The picture of where along the genome a model found its signal."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..data.markers import MarkerMap
from ..sparse.windows import CLEAR
from .style import BLUE, GREY, ORANGE, SKY, axes, fitted, plain

_NAMED_PEAKS = 12
_MAX_CHROMOSOME_LABELS = 32
_LABEL_WIDTH = 0.09  # of the axis
_LABEL_ROWS = 3


def plot_importance(model: Any, ax: Any = None, trait: str | None = None) -> Figure:
    """The markers along the genome: a network's importances, or else the sizes of their effects.

    For `MixedSparseNet`, the probabilities of its markers and windows, with the clear peaks named.
    For a joint model, the effects on one `trait` or environment, or else across the environments.
    """
    markers = fitted(model, "marker_map_", "markers")
    effects = None if model.on_relationships_ else model.marker_effects()
    values, label = getattr(model, "marker_importances_", None), "importance"
    if effects is not None and "probability" in effects:
        values, label = effects["probability"].to_numpy(), "probability of a sizeable effect"
    elif effects is not None and not np.any(values):
        if (column := "effect" if trait is None else f"effect_{trait}") not in effects:
            known = [name.removeprefix("effect_") for name in effects.filter(like="effect_")]
            raise ValueError(f"trait must be one of a joint model's, {known}; got {trait!r}")
        values, label = effects[column].abs().to_numpy(), "|allele effect|"
    assert values is not None
    ax = axes(ax, (11.2, 3.6), ylabel=label)
    places, chromosomes, names = _genome(markers)
    shown = np.flatnonzero(values)
    colours = np.array([BLUE, SKY])[chromosomes[shown] % 2]
    dots = ax.scatter(places[shown], values[shown], s=10, c=colours, linewidths=0, rasterized=True)
    if len(shown) < 1000:
        ax.vlines(places[shown], 0, values[shown], colors=colours, linewidth=0.7)
    span = np.ptp(places) or 1.0
    ax.set_xlim(places.min() - 0.01 * span, places.max() + 0.01 * span)
    ax.set_ylim(0, 1.12 * values.max() or 1)
    ax.set_xlabel("chromosome" if names else "input")
    if 0 < len(names) <= _MAX_CHROMOSOME_LABELS:
        ends = pd.Series(places).groupby(chromosomes).agg(["min", "max"])
        ax.set_xticks(ends.mean(axis=1), [plain(name, 6) for name in names])
    elif names:
        ax.set_xticks([])
    if effects is not None and "probability" in effects:
        dots.set_label("marker")
        _draw_windows(ax, model.windows(), pd.Series(places, effects["marker"]), span)
    return ax.figure


def _draw_windows(ax: Any, windows: pd.DataFrame, places: pd.Series, span: float) -> None:
    """Each window at its lead marker, on an axis that is the same for every fit."""
    windows = windows.assign(place=windows["marker"].map(places[~places.index.duplicated()]))
    seen = windows[windows["probability"] > 0.1]
    style = {"marker": "D", "s": 22, "facecolors": "none", "edgecolors": ORANGE}
    ax.scatter(seen["place"], seen["probability"], label="window", **style)
    ax.axhline(CLEAR, color=GREY, linestyle=":", linewidth=0.8)
    ax.set(ylim=(0, 1.25), yticks=np.linspace(0, 1, 6))
    ax.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2)
    rows: list[list[float]] = [[] for _ in range(_LABEL_ROWS)]
    clear = windows[windows["probability"] > CLEAR][:_NAMED_PEAKS]
    for name, place in zip(clear["marker"], clear["place"], strict=True):
        along = (place - places.min()) / span
        middle = np.clip(along, _LABEL_WIDTH / 2, 1 - _LABEL_WIDTH / 2)
        for number, row in enumerate(rows):
            if all(abs(middle - other) > _LABEL_WIDTH for other in row):
                row.append(middle)
                point = places.min() + middle * span, 1.04 + 0.07 * number
                ax.text(*point, plain(name, 16), ha="center", fontsize=8)
                break


def _genome(markers: MarkerMap) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Each marker's place with chromosomes end to end, its chromosome's number, and their names."""
    order = np.arange(len(markers), dtype=float)
    chromosomes, names = pd.factorize(markers.column("chromosomes"))
    if set(names) <= {"", "0"}:
        return order + 1, chromosomes, []
    positions = pd.Series(markers.column("positions"), dtype=float)
    groups = (positions if positions.any() else pd.Series(order)).groupby(chromosomes)
    lengths = (groups.max() - groups.min()).to_numpy()
    lengths = lengths + max(1, 0.008 * lengths.sum())
    within = groups.transform(lambda group: group - group.min()).to_numpy()
    return (np.cumsum(lengths) - lengths)[chromosomes] + within, chromosomes, list(names)
