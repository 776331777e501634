"""Bringing candidates to a model's markers, marker order and counted alleles."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .alleles import (
    Orientations,
    are_indels,
    counts_no_allele,
    evident_reversals,
    orient_by_frequency,
)
from .genotypes import Genotypes, column_names, column_totals, numeric_matrix
from .markers import MarkerMap, examples
from .matching import match_markers

MAX_ABSENT_RELIANCE = 1 / 3
# Among fewer candidates, a marker without any call is ordinary missing data.
_SAMPLES_TO_MISS_A_MARKER = 10


@dataclass(frozen=True)
class AlignmentReport:
    """How many of the model's markers were found, and what was done to them."""

    markers: int
    by_name: int = 0
    by_position: int = 0
    by_order: int = 0
    flipped: int = 0
    complemented: int = 0
    by_frequency: int = 0
    not_found: int = 0
    other_alleles: int = 0
    undecided: int = 0
    uncalled: int = 0
    unused: int = 0
    unlabelled: int = 0
    absent_reliance: float = 0.0
    examples: str = ""

    @property
    def absent(self) -> int:
        """Markers at which no candidate has a usable call."""
        return self.not_found + self.other_alleles + self.undecided + self.uncalled

    @property
    def changed(self) -> bool:
        """Whether markers were flipped, complemented, imputed or left out."""
        return bool(self.flipped or self.complemented or self.absent or self.unused)

    def __str__(self) -> str:
        matched = _counts(
            by_name=self.by_name, by_position=self.by_position, by_order=self.by_order
        )
        parts = [
            f"markers: of the model's {self.markers:,}, matched {matched or 'none'}",
            f"{self.flipped:,} flipped, {self.complemented:,} on the other strand",
            f"{self.absent:,} absent and imputed{self.causes()}",
        ]
        optional = {
            "A/T or C/G oriented by frequency": self.by_frequency,
            "name no alleles and are taken as coded": self.unlabelled,
            "in the input are unused": self.unused,
        }
        return "; ".join(parts + [f"{count:,} {what}" for what, count in optional.items() if count])

    def refusal(self, lost: float | None = None) -> str:
        """Why nothing can be predicted; ``lost`` is the share that imputation leaves open."""
        after = "" if lost is None else f", and imputing them still leaves {lost:.0%} unknown"
        return (
            f"too much is absent to predict: {self.absent:,} of the model's {self.markers:,} "
            f"markers{self.causes()}{after}.\n{self.examples}. Impute them, or refit on the "
            "markers in common."
        )

    def causes(self) -> str:
        """Why markers are absent, in brackets; empty if none is."""
        causes = _counts(
            not_found=self.not_found,
            with_other_alleles=self.other_alleles,
            of_unknown_strand=self.undecided,
            without_calls=self.uncalled,
        )
        return f" ({causes}; {self.absent_reliance:.1%} of the model's weight)" if causes else ""


def _examples(absent: np.ndarray, given: MarkerMap) -> str:
    first = given.take(np.arange(min(4, len(given))))
    return f"Absent: {examples(absent)}; the input has {examples(first.labels())}"


def _counts(**counts: int) -> str:
    return ", ".join(f"{n:,} {what.replace('_', ' ')}" for what, n in counts.items() if n)


def marker_map_of(X: Any) -> MarkerMap:
    """What `Genotypes`, a data frame or an array say about their columns."""
    if isinstance(X, Genotypes):
        return X.marker_map
    return MarkerMap(np.shape(X)[1], column_names(X))


def align(
    X: Any,
    marker_map: MarkerMap,
    means: np.ndarray,
    reliance: np.ndarray,
    ploidy: int | None = None,
    will_impute: bool = False,
) -> tuple[Genotypes | np.ndarray, AlignmentReport]:
    """Returns ``X`` with the model's markers, order and counted alleles; absent ones are missing.

    Args:
        X: Candidates: `Genotypes`, a data frame or an array.
        marker_map: The model's ``p`` markers.
        means: Their means in the training set, shape ``(p,)``.
        reliance: How much the model leans on each, shape ``(p,)``, not negative.
        ploidy: That of the training `Genotypes`; None for a model fitted on other numbers.
        will_impute: Whether the caller judges what is absent, once it has imputed it.

    Raises:
        ValueError: Too much is absent, or the counts evidently have another coding.
    """
    p = len(marker_map)
    if isinstance(X, Genotypes) and X.marker_map is marker_map:
        return X, AlignmentReport(p, by_order=p)
    given = marker_map_of(X)
    values = _on_training_scale(X, given, means, ploidy)
    if len(values) < _SAMPLES_TO_MISS_A_MARKER and marker_map.names_alleles and given == marker_map:
        return values, AlignmentReport(p, **match_markers(marker_map, given)[1])
    columns, matches = match_markers(marker_map, given)
    found = np.flatnonzero(columns >= 0)
    theirs = columns[found]
    pairs = MarkerPairs(marker_map.take(found), given.take(theirs), values, theirs, means[found])

    uncalled = pairs.usable & (pairs.calls == 0) & (len(values) >= _SAMPLES_TO_MISS_A_MARKER)
    absent = np.ones(p, bool)
    absent[found[pairs.usable & ~uncalled]] = False
    report = AlignmentReport(
        p,
        **matches,
        **pairs.counts(),
        not_found=p - len(found),
        uncalled=int(uncalled.sum()),
        unused=len(given) - len(found),
        absent_reliance=float(reliance[absent].sum() / (reliance.sum() or 1)),
        examples=_examples(marker_map.labels()[absent], given) if absent.any() else "",
    )
    if (report.absent_reliance > MAX_ABSENT_RELIANCE and not will_impute) or absent.all():
        raise ValueError(report.refusal())
    columns[found[~pairs.usable]] = -1
    if isinstance(values, Genotypes):
        flipped = np.zeros(p, bool)
        flipped[found] = pairs.flipped
        return values.recode(columns, flipped, marker_map), report
    if np.array_equal(columns, np.arange(len(given))):
        return values, report
    return np.where(columns < 0, np.float32(np.nan), values[:, columns]), report


def _on_training_scale(
    X: Any, given: MarkerMap, means: np.ndarray, ploidy: int | None
) -> Genotypes | np.ndarray:
    if not isinstance(X, Genotypes):
        values = numeric_matrix(X)
        return Genotypes(values, markers=given, ploidy=ploidy) if ploidy else values
    if means.min() < 0:
        raise ValueError(
            "the input holds allele counts, but the model was fitted on negative values, such as "
            "relationships or codes -1/0/1; give it input of the same kind"
        )
    if ploidy not in (None, X.ploidy):
        raise ValueError(f"the input has ploidy {X.ploidy}, but the model has ploidy {ploidy}")
    return X


class MarkerPairs:
    """Matched markers: which can be used, and which count the other allele.

    The `given` markers are these `columns` of the `values`, and the `model`'s have these `means`.
    Allele frequencies settle what the labels leave open.

    Attributes:
        doubtful: Marks the pairs whose strand the labels do not show, such as A/T.
        calls: The number of calls of each given marker.
    """

    def __init__(
        self,
        model: MarkerMap,
        given: MarkerMap,
        values: Genotypes | np.ndarray,
        columns: np.ndarray,
        means: np.ndarray,
    ) -> None:
        self.labels = labels = Orientations.of(model, given)
        self.usable = (labels.direct | labels.complemented) & ~counts_no_allele(model, given)
        # Against a reference genome, A>AT inserts a base where AT>A deletes one.
        if isinstance(values, Genotypes) and values.names_reference:
            turned = np.flatnonzero(labels.flipped & self.usable)
            self.usable[turned[are_indels(given.take(turned))]] = False
        self.flipped = labels.flipped & self.usable
        self.doubtful = self.usable & labels.strand_dependent & labels.complemented.any()
        totals = values.totals() if isinstance(values, Genotypes) else column_totals(values)
        sums, self.calls = (total[columns] for total in totals)
        if (scale := _count_scale(values, columns, means)) is not None:
            lowest, ploidy = scale
            frequencies = (sums / np.maximum(self.calls, 1) - lowest) / ploidy
            self._orient(model, (means - lowest) / ploidy, frequencies)

    def _orient(self, model: MarkerMap, training: np.ndarray, given: np.ndarray) -> None:
        """Settles the doubtful pairs by the two sides' frequencies, and refuses evident faults."""
        verdict = orient_by_frequency(training, given, self.calls)
        self.flipped[self.doubtful] = verdict[self.doubtful] < 0
        self.usable[self.doubtful] = verdict[self.doubtful] != 0
        unproven = np.flatnonzero(self.usable & self.labels.unproven & (self.calls > 0))
        oriented = np.where(self.flipped, 1 - given, given)
        if len(reversals := unproven[evident_reversals(training[unproven], oriented[unproven])]):
            j = reversals[0]
            raise ValueError(
                f"the input seems to count the other allele at {len(reversals):,} markers or more: "
                f"{model.labels()[j]!r} has frequency {oriented[j]:.2f} here and "
                f"{training[j]:.2f} in training.\nRecode it as the training genotypes were coded, "
                "or use a format that names both alleles, such as .bed or VCF, for both."
            )

    def counts(self) -> dict[str, Any]:
        masks = {
            "flipped": self.flipped & self.usable,
            "complemented": self.labels.complemented,
            "by_frequency": self.doubtful & self.usable,
            "undecided": self.doubtful & ~self.usable,
            "other_alleles": ~self.doubtful & ~self.usable,
            "unlabelled": self.labels.unlabelled,
        }
        return {name: int(mask.sum()) for name, mask in masks.items()}


def _count_scale(
    values: Genotypes | np.ndarray, columns: np.ndarray, means: np.ndarray
) -> tuple[int, int] | None:
    """The lowest code and the ploidy, or None if the numbers are not allele counts."""
    if isinstance(values, Genotypes):
        return 0, values.ploidy
    if not len(columns) or means.min() < -1 or means.max() > 2:
        return None
    low, high = (f.reduce(f.reduce(values)[columns]) for f in (np.fmin, np.fmax))
    trained_centred, trained_counts = np.mean(means < 0) > 0.1, np.mean(means > 1) > 0.1
    if (trained_centred and (low, high) == (0, 2)) or (trained_counts and (low, high) == (-1, 1)):
        raise ValueError("one of the input and the training set is coded 0/1/2, the other -1/0/1")
    lowest = -1 if means.min() < 0 else 0
    return (lowest, 2) if lowest <= low and high <= lowest + 2 else None
