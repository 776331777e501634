"""The picture of a joint model's correlations."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from .style import NothingToDrawError, axes, plain

_WRITTEN_TRAITS = 10
_NAMED_TRAITS = 40
_LONGEST_NAME = 32


def plot_correlations(model: Any, ax: Any = None) -> Figure:
    """The genetic correlations below the diagonal, and the heritabilities on it.

    Above it are the residual correlations of traits. Standard errors are in brackets. Many
    environments are ordered so that those which rank the lines alike lie together.
    """
    if not getattr(model, "heritable_", False):
        raise NothingToDrawError("only a joint model has correlations to draw")
    values, errors = (table.to_numpy() for table in model.correlations())
    count = len(values)
    order = _by_likeness(values) if count > _WRITTEN_TRAITS else np.arange(count)
    upper = np.argsort(order)[:, None] < np.argsort(order)
    title = "Genetic correlations"
    if not model.environments_:
        residual, spread = model.correlations("residual")
        values, errors = np.where(upper, residual, values), np.where(upper, spread, errors)
        title = "Correlations: genetic below the diagonal, residual above"
    values, errors = values[np.ix_(order, order)], errors[np.ix_(order, order)]
    side = float(np.clip(0.62 * count + 1.8, 4.6, 8))
    places = np.arange(0, count, -(-count // _NAMED_TRAITS))
    names = [plain(model.traits_[k], _LONGEST_NAME) for k in order[places]]
    margin = 0.07 * max(map(len, names))
    ax = axes(ax, (side + 0.6 + margin, side + 0.6 * margin))
    ax.set_title(title, fontsize="medium")
    shown = np.where(np.eye(count, dtype=bool), np.nan, values)
    image = ax.imshow(shown, cmap=colormaps["RdBu"].with_extremes(bad="0.93"), vmin=-1, vmax=1)
    ax.figure.colorbar(image, ax=ax, shrink=0.7, ticks=[-1, -0.5, 0, 0.5, 1])
    ax.spines[:].set_visible(False)
    ax.set_xticks(places, names, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(places, names)
    ax.tick_params(length=0, labelsize="medium" if count <= _WRITTEN_TRAITS else "x-small")
    if count <= _WRITTEN_TRAITS:
        np.fill_diagonal(values, model.heritability_at_mean_weight)
        np.fill_diagonal(errors, model.heritability_error_ if model.mean_weight == 1 else np.nan)
        for (row, column), value in np.ndenumerate(values):
            text = "–" if np.isnan(value) else f"{value:.2f}"  # noqa: RUF001
            if row == column:
                text = f"h² {text}"
            if not np.isnan(errors[row, column]):
                text += f"\n({errors[row, column]:.2f})"
            colour = "white" if abs(shown[row, column]) > 0.6 else "black"
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize="small")
    return ax.figure


def _by_likeness(correlations: np.ndarray) -> np.ndarray:
    from scipy.cluster import hierarchy  # slow to import

    distances = 1 - np.nan_to_num(correlations)[np.triu_indices(len(correlations), 1)]
    return hierarchy.leaves_list(hierarchy.linkage(distances, "average", optimal_ordering=True))
