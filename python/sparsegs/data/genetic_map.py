"""Where markers lie in Morgans: from a genetic map, or else from their base pairs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .arrays import Floats, Indices
from .markers import MarkerMap

_USUAL_CM_PER_MB = 1.0
# Genetic lengths vary far less than physical ones: a chromosome of wheat has 700 Mb, one of yeast
# less than 1 Mb, and both have 100 to 300 cM. So the usual rate serves only for usual sizes.
_USUAL_MEGABASES = 10, 350
_CM_OF_A_HUGE_CHROMOSOME = 150
_UNKNOWN_CHROMOSOMES = frozenset({"", "0", "00", "u", "un", "unk", "unknown", "unmapped"})


@dataclass(frozen=True)
class GeneticMap:
    """The places of p markers.

    Attributes:
        chromosomes: The markers of each, in order.
        morgans: Each marker's place (p,) on its chromosome; NaN if it has none.
        source: A phrase that says where the distances come from.
    """

    chromosomes: list[Indices]
    morgans: Floats
    source: str

    def unplaced(self) -> Indices:
        """The markers that lie on no chromosome."""
        return np.flatnonzero(np.isnan(self.morgans))

    def __str__(self) -> str:
        length = 100 * sum(np.ptp(self.morgans[markers]) for markers in self.chromosomes)
        text = (
            f"map: {len(self.chromosomes):,} chromosomes of {length:,.0f} cM in all, {self.source}"
        )
        if loose := len(self.unplaced()):
            text += f"; {loose:,} markers have no place, and are taken as unlinked"
        return text


def place_markers(
    markers: MarkerMap, listed: pd.DataFrame | None, cm_per_mb: float | None = None
) -> GeneticMap | None:
    """The genetic map of the `markers`; None if nothing says how far apart they are.

    Args:
        listed: Indexed by marker, with the columns chromosome, cm and bp; NaN is unknown. A marker
            without centimorgans is placed by its base pairs, between those that have both.
        cm_per_mb: The rate for chromosomes that have only base pairs.
    """
    table = pd.DataFrame(
        {
            "chromosome": _plain(markers.column("chromosomes")),
            "cm": np.nan,
            "bp": np.where(markers.placed(), markers.column("positions"), np.nan),
        }
    )
    if listed is not None:
        table = _merged(table, listed.reindex(markers.labels()).reset_index(drop=True))
    groups = [group for _, group in table.dropna(subset="chromosome").groupby("chromosome")]
    rate = cm_per_mb or _assumed_rate([group["bp"].max() / 1e6 for group in groups])
    morgans, chromosomes, sources = np.full(len(markers), np.nan), [], []
    for group in groups:
        cm, anchors = group["cm"], group.dropna().sort_values("bp")
        if cm.notna().any():
            sources.append("from the given centimorgans")
            if len(anchors):
                between = np.interp(group["bp"], anchors["bp"], anchors["cm"])
                cm = cm.fillna(pd.Series(between, group.index).where(group["bp"].notna()))
        elif rate and group["bp"].notna().any():
            sources.append(
                f"from base pairs at {'' if cm_per_mb else 'an assumed '}{rate:.2g} cM/Mb"
            )
            cm = group["bp"] * rate / 1e6
        if len(cm := cm.dropna().sort_values(kind="stable")):
            chromosomes.append(cm.index.to_numpy())
            morgans[cm.index] = cm / 100
    source = " and ".join(dict.fromkeys(sources))
    return GeneticMap(chromosomes, morgans, source) if chromosomes else None


def _plain(labels: np.ndarray | pd.Series) -> pd.Series:
    """Chromosomes' labels in one spelling, with NaN for an unknown one."""
    names = pd.Series(labels, dtype=object).fillna("").astype(str).str.lower()
    names = names.str.removeprefix("chr").str.lstrip("0")
    return names.where(~names.isin(_UNKNOWN_CHROMOSOMES))


def _merged(own: pd.DataFrame, listed: pd.DataFrame) -> pd.DataFrame:
    """The `listed` places, and the markers' `own` where they add to those without a conflict."""
    listed = listed.assign(chromosome=_plain(listed["chromosome"]))
    known = listed["chromosome"].notna()
    # Linkage groups are often numbered otherwise than the assembly's chromosomes.
    pairs = pd.DataFrame({"own": own["chromosome"], "listed": listed["chromosome"]}).value_counts()
    usual = dict(pairs.index[::-1].tolist())
    renamed = own["chromosome"].map(
        lambda name: usual.get(name, f"unlisted {name}"), na_action="ignore"
    )
    chromosomes = listed["chromosome"].where(known, renamed)
    base_pairs = own["bp"].where(chromosomes == renamed)
    return pd.DataFrame(
        {
            "chromosome": chromosomes,
            "cm": listed["cm"].where(known),
            "bp": listed["bp"].where(known & listed["bp"].notna(), base_pairs),
        }
    )


def _assumed_rate(megabases: list[float]) -> float | None:
    """Centimorgans for a megabase, given the chromosomes' lengths; None if they are too short."""
    lengths = np.array([length for length in megabases if length > 0])
    if not len(lengths) or lengths.max() < _USUAL_MEGABASES[0]:
        return None
    if lengths.max() <= _USUAL_MEGABASES[1]:
        return _USUAL_CM_PER_MB
    return _CM_OF_A_HUGE_CHROMOSOME / float(np.average(lengths, weights=lengths))
