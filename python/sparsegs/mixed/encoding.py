"""How calls become the centred codes that kernels are made of."""

from dataclasses import dataclass

import numpy as np

from .. import _core
from ..data.calls import Calls


@dataclass(frozen=True)
class Encoding:
    """Codes are ``(score - centre) * multiplier``, and 0 for a missing call.

    The score is the allele count or, with `dominance`, the chance that two of the alleles differ.
    """

    dominance: bool
    multipliers: np.ndarray  # (p,), 0 where the score did not vary in training
    frequencies: np.ndarray  # (p,) of the counted alleles; the mean of numbers that are no counts
    centres: np.ndarray  # (p,) the expected scores
    ploidy: int
    mean_square: float  # the codes' summed variance in training

    @classmethod
    def learn(
        cls, calls: Calls, dominance: bool, balanced: bool, threads: int
    ) -> tuple["Encoding", float]:
        """The encoding of training `calls`, and their variance under the customary matrix."""
        if dominance and not calls.ploidy:
            raise ValueError("the dominance kernel needs allele counts, from 0 to 2 or -1 to 1")
        moments = _core.score_moments(calls.inputs(), dominance, calls.ploidy, threads)
        frequencies, centres, variances = (
            moments[name] for name in ("frequencies", "centres", "variances")
        )
        multipliers = np.where(variances > 1e-10 * (variances + centres**2), 1.0, 0.0)
        if weighted := balanced and calls.ploidy:
            multipliers *= _balanced_multipliers(frequencies)
        total = float(np.sum(variances * multipliers**2))
        customary = calls.ploidy and total and not weighted
        size = total / moments["expected_variances"].sum() if customary else 1.0
        return cls(dominance, multipliers, frequencies, centres, calls.ploidy, total), float(size)

    def variance_shares(self) -> np.ndarray:
        """Each marker's expected share (p,) of the additive codes' variance."""
        p = self.frequencies
        spread = self.multipliers**2 * (p * (1 - p) if self.ploidy else 1)
        return spread / (spread.sum() or 1)


def _balanced_multipliers(frequencies: np.ndarray) -> np.ndarray:
    """Multipliers (p,) halfway between plain allele counts and standardised ones.

    Their squares are ``(4pq)^-1/2``, at most 4 and rounded to a power of sqrt(2), so that five
    integer products make the relationship matrix.
    """
    spread = np.maximum(4 * frequencies * (1 - frequencies), 1 / 16)
    return 2 ** (np.round(-np.log2(spread)) / 4)
