"""The additive model that is safe to share: marker effects, and nothing about any individual."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..data.arrays import Floats
from ..data.design import FixedEffects
from .model import Model

SHARED = (
    "n_records_",
    "phenotype_mean_",
    "n_features_in_",
    "marker_map_",
    "marker_means_",
    "ploidy_",
    "trait_",
)


@dataclass(kw_only=True, eq=False, repr=False)
class EffectsModel(Model):
    """Predicts the training mean plus the breeding value. Made by a fitted model's `shareable`.

    It keeps no fixed effects, since the level of a small herd gives away its records.
    """

    effects_: Floats
    source_: str
    source_cautions: dict[str, str]

    @classmethod
    def of(cls, source: Model) -> Self:
        source.require_markers()
        return cls(
            **{name: getattr(source, name) for name in SHARED},
            kind="MarkerEffectModel",
            parameters={},
            base_=-source.value_offset(),
            fixed=FixedEffects([]),
            effects_=np.asarray(source.allele_effects(), np.float64),
            source_=getattr(source, "source_", source.kind),
            source_cautions=source.cautions(),
        )

    def cautions(self) -> dict[str, str]:
        return self.source_cautions

    def allele_effects(self) -> Floats:
        return self.effects_

    def _describe(self) -> list[str]:
        return [
            f"Additive effects of {self.n_features_in_:,} markers, "
            f"from {self.source_} fitted to {self.n_records_:,} records"
        ]

    def _genetic_values(self, X: Any, names: np.ndarray | None) -> Floats:
        return self.phenotype_mean_ + self._breeding_values(X)

    def _reliance(self) -> Floats:
        return (self.effects_ / (np.abs(self.effects_).max() or 1.0)) ** 2 * self._marker_spreads()
