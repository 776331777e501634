"""Pictures of a population through its generations."""

from typing import Any

import numpy as np
import pandas as pd

from .figure import Figure
from .style import BLUE, COLOURS, ORANGE, NothingToDrawError, axes, plain

_LEAST_SHARE = 0.002  # of the individuals; the mean of a smaller generation says little


def plot_trend(model: Any, ax: Any = None) -> Figure:
    """The mean breeding value of each generation, in a band that holds 80% of its individuals.

    A joint model gets a line for each trait, in standard deviations of its values.
    """
    generations = _generations(model, "genetic trend")
    table = model.values(reliability=False).filter(like="breeding_value")
    ax = axes(ax, title="Genetic trend", xlabel="generation", ylabel="breeding value")
    if "breeding_value" in table:
        _draw(ax, table["breeding_value"], generations, BLUE)
        return ax.figure
    for colour, (name, values) in zip(COLOURS, table.items(), strict=False):
        means = (values / (values.std() or 1)).groupby(generations).mean()
        ax.plot(means, "o-", color=colour, label=plain(name.removeprefix("breeding_value_")))
    ax.set_ylabel("mean breeding value, in SD")
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.legend(frameon=False)
    return ax.figure


def plot_inbreeding(model: Any, ax: Any = None) -> Figure:
    """The mean inbreeding of each generation, in a band that holds 80% of its individuals."""
    generations = _generations(model, "inbreeding")
    ax = axes(ax, title="Inbreeding", xlabel="generation", ylabel="inbreeding, %")
    _draw(ax, pd.Series(100 * model.pedigree_.inbreeding), generations, ORANGE)
    ax.set_ylim(0, max(ax.get_ylim()[1], 1))
    return ax.figure


def _generations(model: Any, picture: str) -> np.ndarray:
    """Everybody's generation, or NaN where that has too few individuals."""
    if (pedigree := getattr(model, "pedigree_", None)) is None:
        raise NothingToDrawError(f"only a model with a pedigree has its {picture} to draw")
    generations = pedigree.generations
    shares = np.bincount(generations) / len(pedigree)
    return np.where(shares[generations] >= min(_LEAST_SHARE, shares.max()), generations, np.nan)


def _draw(ax: Any, values: pd.Series, generations: np.ndarray, colour: str) -> None:
    groups = values.groupby(generations)
    low, high = groups.quantile(0.1), groups.quantile(0.9)
    ax.fill_between(low.index, low, high, color=colour, alpha=0.15, linewidth=0)
    ax.plot(groups.mean(), "o-", color=colour)
    ax.xaxis.get_major_locator().set_params(integer=True)
