"""The page of `sparsegs qc`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..data.quality import Quality
from ..io.paths import PathLike
from .page import picture, tag, top_of_table, write_page
from .style import BLUE, ORANGE, axes

_LISTED = 50
_SIZE = 5.6, 3.6


def write_quality_page(quality: Quality, path: PathLike) -> None:
    """Writes the findings, pictures and the worst rows of the tables to one HTML file."""
    size = f"{len(quality.individuals):,} individuals and {len(quality.markers):,} markers."
    parts = [tag("p", size), "<ul>", *(tag("li", line) for line in quality.findings()), "</ul>"]
    parts += [*_individuals(quality), *_markers(quality.markers), *_parentage(quality)]
    write_page(path, "Genotype quality", "Genotype quality", parts)


def _individuals(quality: Quality) -> Iterator[str]:
    people = quality.individuals
    yield tag("h2", "Individuals") + '<div class="pictures">'
    ax = _scatter(people["call_rate"], people["heterozygosity"], "call rate", "heterozygosity")
    yield picture(
        ax.figure, "A mixed sample has too many heterozygous calls, and a poor one few calls."
    )
    if len(quality.explained) > 1:
        labels = (f"component {k + 1} ({quality.explained[k]:.1%})" for k in (0, 1))
        ax = _scatter(people["pc1"], people["pc2"], *labels)
        yield picture(ax.figure, "Breeds and large families form clusters.")
    yield "</div>"
    poor = people[people["call_rate"] < 0.9].sort_values("call_rate", kind="stable")
    yield from _listing("Call rates under 90%", poor.iloc[:, :3], "individuals.csv")
    yield from _listing("Duplicates", quality.duplicates, "duplicates.csv")


def _markers(markers: pd.DataFrame) -> Iterator[str]:
    yield tag("h2", "Markers") + '<div class="pictures">'
    minor = np.minimum(markers["frequency"], 1 - markers["frequency"])
    evidence = -np.log10(markers["hardy_weinberg_p"].clip(lower=1e-20))
    for values, label, span, caption in (
        (minor, "minor allele frequency", (0, 0.5), "Rare alleles say little about any trait."),
        (markers["call_rate"], "call rate", (0, 1), "Several chips show as several peaks."),
        (
            evidence,
            "Hardy-Weinberg test, -log10 p (at most 20)",
            (0, 20),
            "A few extreme markers suggest failed assays. Inbreeding and structure shift them all.",
        ),
    ):
        yield picture(_histogram(values, label, "markers", span).figure, caption)
    yield "</div>"


def _parentage(quality: Quality) -> Iterator[str]:
    if quality.parentage is None or quality.parentage.empty:
        return
    pairs = quality.parentage
    yield tag("h2", "Parentage") + '<div class="pictures">'
    rates = pairs["conflict_rate"][pairs["verdict"] != "too few calls"]
    span = 0, max(1.5 * quality.conflict_limit, rates.to_numpy().max(initial=0), 1e-3)
    ax = _histogram(rates, "share of calls in conflict", "pairs", span)
    ax.axvline(quality.conflict_limit, color=ORANGE)
    yield picture(
        ax.figure, "True parents differ only by genotyping errors. The line is the limit."
    )
    yield "</div>"
    yield from _listing("Conflicts", pairs[pairs["verdict"] == "conflict"], "parentage.csv")


def _scatter(x: Any, y: Any, xlabel: str, ylabel: str) -> Any:
    ax = axes(None, _SIZE, xlabel=xlabel, ylabel=ylabel)
    ax.plot(x, y, ".", color=BLUE, markersize=6 if len(x) < 1000 else 3, alpha=0.6)
    return ax


def _histogram(values: Any, xlabel: str, ylabel: str, span: tuple[float, float]) -> Any:
    ax = axes(None, _SIZE, xlabel=xlabel, ylabel=ylabel)
    ax.stairs(*np.histogram(values.dropna(), 50, span), fill=True, color=BLUE)
    return ax


def _listing(title: str, rows: pd.DataFrame, file: str) -> Iterator[str]:
    if len(rows):
        yield tag("h3", title) + top_of_table(rows, _LISTED, file)
