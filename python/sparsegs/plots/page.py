"""The parts of a self-contained HTML page. Every text is escaped, and pictures are embedded."""

import base64
import io
import math
from collections.abc import Iterable
from html import escape
from typing import Literal, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from .. import __version__
from ..io.output import atomic_write
from ..io.paths import PathLike

_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 66rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h3 { margin: 2rem 0 .6rem }
h2 { border-bottom: 2px solid #0072b2; margin-top: 2.5rem }
table { display: block; overflow-x: auto; border-collapse: collapse; margin: 1rem 0;
  font-variant-numeric: tabular-nums; white-space: nowrap;
  background: linear-gradient(#fff, #fff) right / 1rem 100% no-repeat local,
    linear-gradient(to left, #0003, #0000) right / 1rem 100% no-repeat }
th, td { border-bottom: 1px solid #ddd; padding: .25rem .8rem; text-align: right }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
pre { background: #f5f5f5; padding: .8rem; white-space: pre-wrap; font-size: .85rem }
.verdict { background: #e8f3fa; border-left: 4px solid #0072b2; padding: .6rem 1rem }
.pictures { display: flex; flex-wrap: wrap; gap: 1.5rem 2%; margin-top: 1rem }
figure { margin: 0; width: 49%; break-inside: avoid } figure.wide, img { width: 100% }
figcaption, footer, .note { color: #555; font-size: .9rem } dt { font-weight: 600 }
details { margin: .8rem 0 } summary { cursor: pointer; color: #0072b2 }
footer { margin-top: 2rem }
.tiles { display: flex; flex-wrap: wrap; gap: .6rem }
.tiles p { flex: 1 1 12rem; margin: 0; padding: .7rem 1rem; background: #e8f3fa }
.tiles strong { display: block; font-size: 1.7rem }
.findings { list-style: none; padding: 0; margin: 0 }
.findings li { position: relative; padding: .2rem 0 .2rem 1.6rem }
.findings li::before { content: "\\2022"; position: absolute; left: .3rem; font-weight: 700 }
.findings .good::before { content: "\\2713"; color: #007a58 }
.findings .warning::before { content: "!"; color: #b34700 }
.findings .warning { background: #fdf0e6 }
.bars p { margin: .6rem 0 0 } .bars div { height: .7rem; max-width: 40rem; background: #eee }
.bars div div { background: #0072b2 }
@media (max-width: 40rem) {
  figure { width: 100% } h1 { font-size: 1.6rem }
  table { font-size: .85rem } th, td { padding: .25rem .4rem }
  th { white-space: normal; overflow-wrap: normal; vertical-align: bottom }
  figure.wide figcaption::after { content: " Scroll the picture sideways." }
  figure.wide div { overflow-x: auto } figure.wide img { width: 46rem }
}
</style>"""


def write_page(path: PathLike, title: str, heading: str, parts: Iterable[str]) -> None:
    """Writes a page of these parts, which are HTML."""
    page = [_HEAD, tag("title", title), "</head><body>", tag("h1", heading), *parts]
    page += [tag("footer", f"sparsegs {__version__}"), "</body></html>\n"]
    with atomic_write(path) as file:
        file.write("\n".join(page).encode())


def tag(name: str, text: str, kind: str = "") -> str:
    attribute = f' class="{kind}"' if kind else ""
    return f"<{name}{attribute}>{escape(text)}</{name}>"


def table(frame: pd.DataFrame) -> str:
    """A table that scrolls sideways where it is too wide."""
    cells = {f"{name}": _cells(column) for name, column in frame.items()}
    rows = ("".join(tag("td", cell) for cell in row) for row in zip(*cells.values(), strict=True))
    heading = "".join(tag("th", name) for name in cells)
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in (heading, *rows)) + "</table>"


def top_of_table(rows: pd.DataFrame, most: int, source: str) -> str:
    """A table of up to `most` rows, and a note that names the `source` of any others."""
    if len(rows) <= most:
        return table(rows)
    note = tag("p", f"These are {most} of {len(rows):,}; {source} has them all.", "note")
    return table(rows[:most]) + note


def _cells(column: pd.Series) -> list[str]:
    """A column as text. Numbers get the decimals that show three digits of the largest."""
    form = "{}"
    if column.dtype.kind == "f" and 0 < (largest := column.abs().max()) < math.inf:
        whole = (column.dropna() % 1 == 0).all()
        decimals = 0 if whole else max(0, 2 - math.floor(math.log10(largest)))
        form = f"{{:z.{decimals}f}}" if 1e-4 < largest < 1e12 else "{:.4g}"
    return ["undefined" if pd.isna(value) else form.format(value) for value in column]


class Finding(NamedTuple):
    kind: Literal["good", "note", "warning"]
    text: str


def findings(items: Iterable[Finding]) -> str:
    """A list of sentences, each marked by its kind."""
    sentences = (
        tag(
            "li",
            text[:1].upper() + text[1:].removesuffix(".") + ".",
            "" if kind == "note" else kind,
        )
        for kind, text in items
    )
    return f'<ul class="findings">{"".join(sentences)}</ul>'


def tiles(figures: Iterable[tuple[str, str]]) -> str:
    """Large figures side by side, each above its meaning."""
    parts = (f"<p>{tag('strong', figure)}{escape(meaning)}</p>" for figure, meaning in figures)
    return f'<div class="tiles">{"".join(parts)}</div>'


def bars(shares: Iterable[tuple[str, float, str]]) -> str:
    """A bar for each name, share and meaning."""
    parts = (
        f"<p>{tag('strong', f'{share:.0%} {name}')}: {escape(meaning)}</p>"
        f'<div><div style="width: {share:.1%}"></div></div>'
        for name, share, meaning in shares
    )
    return f'<div class="bars">{"".join(parts)}</div>'


def folded(title: str, parts: Iterable[str]) -> str:
    """Parts that show once the title is clicked."""
    return f"<details>{tag('summary', title)}{''.join(parts)}</details>"


def gallery(pictures: Iterable[str]) -> str:
    """Pictures side by side, as far as they fit."""
    return f'<div class="pictures">{"".join(pictures)}</div>'


def picture(figure: Figure, caption: str) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=130, metadata={"Software": None})
    source = "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
    kind = ' class="wide"' if figure.get_figwidth() > 8 else ""
    image_tag = f'<div><img src="{source}" alt="{escape(caption)}"></div>'
    return f"<figure{kind}>{image_tag}{tag('figcaption', caption)}</figure>"
