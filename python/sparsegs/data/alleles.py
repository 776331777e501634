"""Whether two files count the same allele, judged by its labels and by its frequency."""

from dataclasses import dataclass

import numpy as np

from .markers import UNKNOWN_ALLELES, MarkerMap

_COMPLEMENT = str.maketrans("ACGT", "TGCA")
# Frequencies settle an orientation when both lie this far from one half, at odds of 100 to 1.
_DECISIVE_DISTANCE = 0.1
_DECISIVE_LOG_ODDS = np.log(100)


@dataclass(frozen=True)
class Orientations:
    """For each pair of markers, the readings that their allele labels allow."""

    same: np.ndarray
    swapped: np.ndarray
    same_on_other_strand: np.ndarray
    swapped_on_other_strand: np.ndarray
    complete: np.ndarray  # all four alleles are named
    presumed_flipped: np.ndarray | bool = False  # where the labels allow both readings

    @classmethod
    def of(cls, model: MarkerMap, given: MarkerMap) -> "Orientations":
        """Compares two maps of equal size, marker by marker."""
        if not (model.names_alleles and given.names_alleles):
            either = np.ones(len(model), bool)
            return cls(either, either, either, either, complete=~either)
        if model.names_a_and_b != given.names_a_and_b:
            # A chip's alleles A and B are no bases. B is what its numbers count.
            coded = model if model.names_a_and_b else given
            counted, other = coded.column("counted_alleles"), coded.column("other_alleles")
            swapped, either = (counted == "A") | (other == "B"), np.ones(len(model), bool)
            return cls(either, either, either, either, ~either, presumed_flipped=swapped)
        sides = [m.column(c) for m in (model, given) for c in ("counted_alleles", "other_alleles")]
        labels = np.concatenate(sides).tolist()
        numbers = dict.fromkeys(UNKNOWN_ALLELES, 0)
        forward, reverse = {}, {}
        for label in set(labels):
            allele = label.upper()
            opposite = complement(allele)
            forward[label] = numbers.setdefault(allele, len(numbers))
            reverse[label] = numbers.setdefault(opposite, len(numbers))
        a, b, c, d = np.array([forward[label] for label in labels], int).reshape(4, -1)
        e, f = np.array([reverse[label] for label in labels[2 * len(a) :]], int).reshape(2, -1)
        readings = (_agree(a, b, *pair) for pair in ((c, d), (d, c), (e, f), (f, e)))
        return cls(*readings, complete=np.all([a, b, c, d], axis=0))  # type: ignore[misc]

    @property
    def direct(self) -> np.ndarray:
        """Marks the pairs whose labels fit as they stand."""
        return self.same | self.swapped

    @property
    def complemented(self) -> np.ndarray:
        """Marks the pairs whose labels fit only on the other strand."""
        return ~self.direct & (self.same_on_other_strand | self.swapped_on_other_strand)

    @property
    def flipped(self) -> np.ndarray:
        """Marks the pairs that count other alleles, by the labels as they stand if those fit."""
        return np.where(self.direct, ~self.same, ~self.same_on_other_strand) | self.presumed_flipped

    @property
    def unlabelled(self) -> np.ndarray:
        """Marks the pairs whose labels do not say which allele is counted."""
        return self.same & self.swapped

    @property
    def unproven(self) -> np.ndarray:
        """Marks the pairs where an unnamed allele leaves the orientation in some doubt."""
        return self.unlabelled | (self.strand_dependent & ~self.complete)

    @property
    def strand_dependent(self) -> np.ndarray:
        """Marks the pairs that the other strand would reverse, such as A/T and C/G."""
        opposed = np.where(self.same, self.swapped_on_other_strand, self.same_on_other_strand)
        return self.direct & ~self.unlabelled & opposed


def complement(allele: str) -> str:
    """The allele as the other strand has it, if it is made of bases."""
    return allele if allele.strip("ACGT") else allele.translate(_COMPLEMENT)[::-1]


def are_indels(markers: MarkerMap) -> np.ndarray:
    """Whether the alleles of each marker are sequences of different lengths."""
    pairs = zip(markers.column("counted_alleles"), markers.column("other_alleles"), strict=True)
    found = [len(a) != len(b) and bool(a and b) and not (a + b).strip("ACGTacgt") for a, b in pairs]
    return np.array(found, bool)


def counts_no_allele(model: MarkerMap, given: MarkerMap) -> np.ndarray:
    """Marks the .raw columns such as rs1_0, where all are homozygous for an unnamed allele."""

    def unnamed(markers: MarkerMap) -> np.ndarray:
        return (markers.column("counted_alleles") == "0") & (markers.column("other_alleles") == "")

    if given.counted_alleles is None or not (found := unnamed(given)).any():
        return np.zeros(len(given), bool)
    return found & ~unnamed(model)


def _agree(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    """Whether the pairs (a, b) and (c, d) can be equal, 0 being an unknown allele."""
    fits = ((a == c) | (a == 0) | (c == 0)) & ((b == d) | (b == 0) | (d == 0))
    crossed = ((a == d) & (a != 0) & (a != b)) | ((b == c) & (b != 0) & (a != b))
    return fits & ~crossed


def orient_by_frequency(training: np.ndarray, given: np.ndarray, calls: np.ndarray) -> np.ndarray:
    """+1 where the frequencies show the same allele, -1 the other one, and 0 where in doubt.

    An individual counts as one draw, not two, so that the odds hold for inbred lines too.
    """
    bounded = np.clip(training, 0.02, 0.98)
    log_odds = calls * (2 * given - 1) * np.log(bounded / (1 - bounded))
    distance = np.minimum(np.abs(training - 0.5), np.abs(given - 0.5))
    decisive = (distance >= _DECISIVE_DISTANCE) & (np.abs(log_odds) >= _DECISIVE_LOG_ODDS)
    return np.where(decisive, np.sign(log_odds), 0)


def evident_reversals(training: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Indices of markers with mirrored frequencies, if there are more than descent can explain."""
    change = np.abs(given - training)
    mirror_error = np.abs(given - (1 - training))
    # Even one inbred line is fixed for an allele of frequency under 0.2 less than a fifth of the
    # time. This test therefore holds for any candidates, but needs many markers to be reversed.
    skewed = np.abs(training - 0.5) > 0.3
    crossed = skewed & ((given - 0.5) * np.sign(training - 0.5) < -0.2)
    if crossed.sum() > 0.2 * skewed.sum() + 1.5 * np.sqrt(skewed.sum()) + 1:
        return np.flatnonzero(crossed)
    # Where the candidates otherwise resemble the training set, a few mirrored markers stand out.
    drift = np.sqrt(np.sum(np.minimum(change, mirror_error) ** 2) / max(len(change), 1))
    mirrored = (change > max(0.4, 6 * drift)) & (mirror_error <= 3 * drift + 0.02)
    return np.flatnonzero(mirrored & (mirrored.sum() >= max(3, 0.01 * len(change))))
