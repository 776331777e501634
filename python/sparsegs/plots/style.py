"""What the pictures have in common."""

from typing import Any

from .figure import Figure

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, SKY, GREY = "#0072B2", "#D55E00", "#009E73", "#56B4E9", "#777777"
COLOURS = (BLUE, ORANGE, GREEN, "#CC79A7", "#E69F00", SKY)


class NothingToDrawError(ValueError):
    """The model has no such part."""


def axes(ax: Any, size: tuple[float, float] = (5.6, 4.2), **labels: str) -> Any:
    """`ax`, or the axes of a new figure that needs no display, with these labels."""
    ax = ax or Figure(size, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(**labels)
    return ax


def plain(text: object, width: int = 24) -> str:
    """A user's label, shortened, and never read as mathematics."""
    label = str(text)
    return (label if len(label) <= width else label[: width - 1] + "…").replace("$", r"\$")


def fitted(model: Any, name: str, picture: str) -> Any:
    """An attribute of the model that the picture needs."""
    value = getattr(model, name, None)
    if value is None or not len(value):
        raise NothingToDrawError(
            f"this {getattr(model, 'kind', type(model).__name__)} has no {picture} to draw"
        )
    return value
