"""The checks of `sparsegs qc`: of individuals, of markers, and of the population's structure."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from ..runtime import blas
from ..runtime.resources import require_memory, threads
from .autosomes import autosomal_markers
from .genotypes import Genotypes, as_genotypes
from .markers import examples
from .pairs import Individuals, find_duplicates
from .parentage import check_parentage, genotyped_parents
from .pedigree import Pedigree

_COMPONENTS = 10
_KRYLOV_BLOCK, _KRYLOV_STEPS = 16, 9


@dataclass(frozen=True)
class Quality:
    """What `check_quality` found.

    Attributes:
        individuals: id, call_rate, heterozygosity, and the principal components pc1, pc2, ...
        markers: marker, the frequency of its counted allele, call_rate, heterozygosity and
            hardy_weinberg_p, with what is known of its place and alleles.
        duplicates: id, other_id, shared_calls and differing_calls.
        parentage: A row for each genotyped pair of offspring and parent, with its verdict; None
            without parents.
        conflict_limit: The conflict rate above which a parent is rejected.
        explained: Each principal component's share of the variance.
        notes: What could not be checked and why, and what was found in the pedigree.
    """

    individuals: pd.DataFrame
    markers: pd.DataFrame
    duplicates: pd.DataFrame
    parentage: pd.DataFrame | None
    conflict_limit: float
    explained: np.ndarray
    notes: tuple[str, ...]

    def findings(self) -> list[str]:
        """A sentence on each check."""
        people, markers = self.individuals, self.markers
        minor = np.minimum(markers["frequency"], 1 - markers["frequency"])
        values = people["heterozygosity"]
        distance = (values - values.median()).abs()
        odd = distance > max(5 * 1.48 * distance.median(), 0.05)
        low = people["call_rate"] < 0.9
        found = [
            _counted("individuals with a call rate under 90%", people["id"][low]),
            _counted("individuals of unusual heterozygosity", people["id"][odd]),
            _counted("individuals that nearly repeat another", self.duplicates["id"]),
            _counted(
                "markers with a call rate under 90%", markers["marker"][markers["call_rate"] < 0.9]
            ),
            _counted(
                "markers with a minor allele frequency under 0.01", markers["marker"][minor < 0.01]
            ),
            _counted(
                "markers out of Hardy-Weinberg proportions (p < 1e-6)",
                markers["marker"][markers["hardy_weinberg_p"] < 1e-6],
            ),
        ]
        if self.parentage is not None:
            verdicts = self.parentage["verdict"]
            tested = verdicts.isin(["consistent", "conflict"]).sum()
            what = (
                f"parentage conflicts in {tested:,} tested pairs (limit {self.conflict_limit:.2%})"
            )
            found.append(_counted(what, self.parentage["id"][verdicts == "conflict"]))
        return [*found, *self.notes]


def _counted(what: str, names: Any) -> str:
    return f"{what}: {len(names):,} ({examples(names.tolist())})" if len(names) else f"{what}: 0"


def check_quality(
    X: Any, parents: Pedigree | pd.DataFrame | None = None, *, n_jobs: int | None = None
) -> Quality:
    """Checks genotypes before a fit. Nothing is changed or dropped.

    Args:
        X: `Genotypes`, or an array or data frame of diploid allele counts.
        parents: A `Pedigree`, or the columns id, sire and dam with None or NaN for the unknown.
        n_jobs: Threads.
    """
    geno, count = as_genotypes(X), threads(n_jobs)
    notes: list[str] = []
    if isinstance(parents, Pedigree):
        notes += parents.notes
        if len(absent := geno.samples[parents.find(geno.samples) < 0]):
            notes.append(_counted("genotyped individuals that the pedigree lacks", absent))
        parents = genotyped_parents(parents, geno)
    if parents is not None and not {"id", "sire", "dam"} <= set(parents.columns):
        raise ValueError(
            f"parents needs the columns id, sire and dam; it has {list(parents.columns)}"
        )
    require_memory(len(geno) * geno.shape[1] / 2, "Checking the genotypes", "Take fewer at a time.")
    autosomal = autosomal_markers(geno, parents, count)
    everywhere = Individuals(geno, count)
    on_autosomes = everywhere if autosomal.all() else Individuals(geno[:, autosomal], count)
    calls, mixed = on_autosomes.counts()
    markers = _marker_table(geno, autosomal)
    scores, explained = _components(geno, markers, autosomal, count)
    individuals = {
        "id": geno.samples,
        "call_rate": everywhere.counts()[0] / geno.shape[1],
        "heterozygosity": mixed / np.where(calls > 0, calls, np.nan),
    } | {f"pc{k}": column for k, column in enumerate(scores.T, 1)}
    if not autosomal.all():
        names = list(dict.fromkeys(geno.marker_map.column("chromosomes")[~autosomal]))
        notes.append(f"not taken as autosomes: {np.sum(~autosomal):,} markers on {examples(names)}")
    if (duplicates := find_duplicates(everywhere)) is None:
        duplicates = pd.DataFrame(columns=["id", "other_id", "shared_calls", "differing_calls"])
        notes.append("the markers are too few to tell duplicates from chance matches")
    parentage, limit = None, math.nan
    if parents is not None and geno.ploidy > 1:
        parentage, limit = check_parentage(on_autosomes, parents)
        if set(geno.marker_map.column("chromosomes")) <= {"", "0"}:
            notes.append("the markers have no chromosomes, so all are taken as autosomal")
    return Quality(
        pd.DataFrame(individuals), markers, duplicates, parentage, limit, explained, tuple(notes)
    )


def _marker_table(geno: Genotypes, autosomal: np.ndarray) -> pd.DataFrame:
    sums, calls = geno.totals()
    counts, called = _count_table(geno), np.where(calls > 0, calls, np.nan)
    chances = _core.hardy_weinberg(counts) if geno.ploidy == 2 else _dispersion_test(counts)
    known = geno.marker_map
    columns = {
        "marker": geno.markers,
        "chromosome": known.chromosomes,
        "position": known.positions,
        "counted_allele": known.counted_alleles,
        "other_allele": known.other_alleles,
        "frequency": sums / (geno.ploidy * called),
        "call_rate": calls / len(geno),
        "heterozygosity": counts[:, 1:-1].sum(axis=1) / called,
        "hardy_weinberg_p": np.where(autosomal & (calls > 0) & (geno.ploidy > 1), chances, np.nan),
    }
    return pd.DataFrame({name: values for name, values in columns.items() if values is not None})


def _count_table(geno: Genotypes) -> np.ndarray:
    """How often each marker has each count, once rounded: shape (p, ploidy + 1)."""
    if geno.dosages is None:
        return _core.count_codes(geno.inputs())[:, [3, 2, 0]]
    counts = np.zeros((geno.shape[1], geno.ploidy + 1), np.int64)
    for part in np.array_split(geno.dosages, 1 + geno.dosages.size // (1 << 22)):
        rounded = np.floor(part + 0.5)
        counts += np.stack([np.sum(rounded == k, axis=0) for k in range(geno.ploidy + 1)], axis=1)
    return counts


def _dispersion_test(counts: np.ndarray) -> np.ndarray:
    """Polyploids' two-sided score test of whether the counts vary as binomial ones would."""
    ploidy, n = counts.shape[1] - 1, counts.sum(axis=1).clip(1)
    doses = np.arange(ploidy + 1)
    means = counts @ doses / n
    binomial = means * (1 - means / ploidy)
    excess = np.where(
        binomial > 0, (counts @ doses**2 / n - means**2) / binomial.clip(1e-12) - 1, 0
    )
    scores = np.abs(excess) * np.sqrt(n * ploidy / (2 * max(ploidy - 1, 1)))
    return np.array([math.erfc(score / 2**0.5) for score in scores.tolist()])


def _components(
    geno: Genotypes, markers: pd.DataFrame, autosomal: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The leading components (n, k) of the standardised common markers, and their shares.

    They come from a block Krylov space (Musco and Musco 2015), which is exact for few individuals.
    """
    frequencies, rates = (markers[c].fillna(0).to_numpy() for c in ("frequency", "call_rate"))
    used = autosomal & (np.minimum(frequencies, 1 - frequencies) >= 0.01)
    # Where chips are mixed, markers that only some have would show the chips and not the families.
    if np.sum(used & (rates >= 0.9)) >= 200:
        used &= rates >= 0.9
    n, means = len(geno), frequencies * geno.ploidy
    if not used.any() or n < 3:
        return np.empty((n, 0)), np.empty(0)
    scales = used / np.sqrt(means * (1 - frequencies)).clip(1e-9)
    matrix = _core.Matrix(geno.inputs(), means, scales, count)
    basis, images = np.empty((n, 0)), np.empty((n, 0))
    block = np.random.default_rng(0).standard_normal((n, _KRYLOV_BLOCK))
    with blas.at_most(1):
        while (done := basis.shape[1]) < min(n, _KRYLOV_BLOCK * _KRYLOV_STEPS):
            for _ in range(2):  # once leaves rounding errors where the block is nearly spanned
                block = np.linalg.qr(block - basis @ (basis.T @ block))[0][:, : n - done]
            basis = np.hstack([basis, block])
            block = matrix.times(matrix.transpose_times(block)).astype(np.float64)
            images = np.hstack([images, block])
        sizes, vectors = (a[..., ::-1] for a in np.linalg.eigh(basis.T @ images))
    keep = min(_COMPONENTS, int(np.sum(sizes > 1e-5 * sizes[0])))
    scores = basis @ vectors[:, :keep] * np.sqrt(sizes[:keep] / used.sum())
    scores *= np.sign(scores[np.abs(scores).argmax(axis=0), np.arange(keep)])
    total = np.sum((_core.Matrix(geno.inputs(), threads=count).deviations * scales) ** 2) * n
    return scores, sizes[:keep] / max(total, sizes[0], 1e-12)
