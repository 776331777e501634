"""The picture of a pruned network."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from ..data.markers import MarkerMap, text_array
from .figure import Figure
from .style import BLUE, GREY, ORANGE, NothingToDrawError, fitted, plain


def plot_network(model: Any, network: int = 0, max_inputs: int = 24) -> Figure:
    """The connections that survive in `model.networks_[network]`, a panel for each part in use.

    A line's width follows its weight, within its layer. Only the `max_inputs` strongest inputs are
    named, so the picture stays legible however many there are.
    """
    networks = fitted(model, "networks_", "network")
    panels = [pair for pair in enumerate(networks[network].branches) if len(pair[1].markers)]
    if not panels:
        raise NothingToDrawError("the network is empty")
    rows = max(min(len(branch.markers), max_inputs) for _, branch in panels)
    figure = Figure((11.2, max(3.6, 1.4 + 0.2 * rows)), layout="constrained")
    grid = figure.subplots(1, len(panels), squeeze=False)
    for ax, (number, branch) in zip(grid[0], panels, strict=True):
        labels = _input_labels(model, number, branch.n_inputs)[branch.markers]
        used = _draw(ax, branch.coefs, labels, max_inputs)
        part = "network"
        if model.kind == "ExtendedSparseNet":
            part = "dominance network" if number else "additive network"
        ax.set_title(f"{part}: {used:,} of {branch.n_inputs:,} inputs in use")
    if len(networks) > 1:
        figure.suptitle(f"fit {network + 1} of the {len(networks)} that are averaged", size=10)
    keys = [
        Line2D([], [], color=BLUE, label="positive weight"),
        Line2D([], [], color=ORANGE, label="negative weight"),
        Line2D([], [], color=GREY, marker="o", mfc="white", ls="", label="pruned neuron"),
    ]
    figure.legend(handles=keys, frameon=False, loc="outside lower center", ncols=3)
    return figure


def _input_labels(model: Any, branch: int, count: int) -> np.ndarray:
    source = getattr(model, "branch_inputs_", None)
    if branch and getattr(source, "dominance", None) == "given":
        return MarkerMap(count, model.dominance_columns_).labels()
    if getattr(source, "training", None) is not None:
        return text_array(f"individual {number + 1}" for number in range(count))
    return model.marker_map_.labels()


def _surviving(layers: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The weights (inputs, outputs) of each layer, less those on no path from input to output."""
    layers = [np.array(weights, float) for weights in layers]
    for before, after in pairwise(layers):
        after[~before.any(axis=0)] = 0
    for after, before in pairwise(layers[::-1]):
        before[:, ~after.any(axis=1)] = 0
    return layers


def _draw(ax: Any, layers: Sequence[np.ndarray], labels: np.ndarray, max_inputs: int) -> int:
    """Draw the strongest inputs, and one node for all others. Returns the number in use."""
    layers = _surviving(layers)
    reach = np.ones(1)
    for weights in layers[::-1]:
        reach = np.abs(weights) @ reach
    used = np.count_nonzero(reach)
    shown = np.sort(np.argsort(-reach, kind="stable")[: min(used, max_inputs)])
    names = [plain(label) for label in labels[shown]]
    others = np.abs(np.delete(layers[0], shown, axis=0)).max(axis=0, initial=0)
    layers[0] = layers[0][shown]
    if used > len(shown):
        names.append(f"{used - len(shown):,} weaker inputs")
        layers[0] = np.vstack([layers[0], others])

    sizes = [len(names), *(weights.shape[1] for weights in layers)]
    heights = [1 - (np.arange(size) + 0.5) / max(size, 1) for size in sizes]
    for depth, weights in enumerate(layers):
        rows, columns = np.nonzero(weights)
        strength = np.abs(weights[rows, columns]) / (np.abs(weights).max(initial=0) or 1)
        colours = np.where(weights[rows, columns] > 0, BLUE, ORANGE)
        colours[(rows == len(shown)) & (depth == 0)] = GREY
        starts = np.column_stack([np.full(len(rows), depth), heights[depth][rows]])
        ends = np.column_stack([np.full(len(rows), depth + 1), heights[depth + 1][columns]])
        segments = list(np.stack([starts, ends], axis=1))
        if segments:
            lines = LineCollection(segments, colors=colours, linewidths=0.4 + 2.8 * strength)
            ax.add_collection(lines).set_alpha(0.3 + 0.6 * strength)
        faces = np.where(weights.any(axis=0), "#333333", "white")
        area = min(220, (250 / sizes[depth + 1]) ** 2)
        places = np.full(len(faces), depth + 1), heights[depth + 1]
        ax.scatter(*places, s=area, c=faces, edgecolors=GREY, zorder=3)
    ax.scatter(np.zeros(len(names)), heights[0], s=22, c="#333333", marker="s", zorder=3)
    ax.set_yticks(heights[0], names, fontsize=9)
    ax.tick_params(length=0, labelbottom=False)
    ax.spines[:].set_visible(False)
    ax.set(xlim=(-0.02 * len(layers), 1.04 * len(layers)), ylim=(0, 1))
    return int(used)
