"""What all fitted joint models share: a value for each trait or environment, and their tables."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data.arrays import Candidates, Floats, check_order, sample_names, take_rows
from ..data.design import FixedEffects, as_covariates
from ..data.genotypes import core_inputs
from ..data.pedigree import Pedigree
from ..data.training import Observations
from ..sparse.effects import linear_values
from .index import INDEX, index_weights
from .marker_effects import SHARED, EffectsModel
from .model import Model
from .pedigree_model import as_pedigree
from .ranks import with_ranks


@dataclass(frozen=True)
class TraitValues:
    """Some individuals' predictions and breeding values (n, T), and the reliabilities (n, r)."""

    ids: np.ndarray
    predictions: Floats
    breeding_values: Floats
    reliabilities: Floats | None

    def followed_by(self, others: "TraitValues") -> "TraitValues":
        pairs = zip(vars(self).values(), vars(others).values(), strict=True)
        parts: list[Any] = [None if a is None else np.concatenate([a, b]) for a, b in pairs]
        return TraitValues(*parts)

    def take(self, rows: np.ndarray | slice) -> "TraitValues":
        known = None if self.reliabilities is None else self.reliabilities[rows]
        return TraitValues(
            self.ids[rows], self.predictions[rows], self.breeding_values[rows], known
        )


@dataclass(kw_only=True, eq=False, repr=False)
class JointModel(Model):
    """A model of T traits, or of one trait in T environments. Its results have a column for each.

    Attributes:
        traits_: Their names.
        environments_: Whether they are environments.
        means, bases: Each one's mean prediction, and what is taken off its breeding values (T,).
        effects: The average allele effects (p, T).
        fixed_by_trait: Each one's fixed effects. `fixed` has the levels of all, without effects.
    """

    traits_: list[str]
    environments_: bool
    means: Floats
    bases: Floats
    effects: Floats
    fixed_by_trait: list[FixedEffects] = field(default_factory=list)

    def predict(self, X: Any, covariates: Any = None) -> pd.DataFrame:  # type: ignore[override]
        """Total genetic values plus the fixed part; without covariates, its training mean."""
        found = self._values(self._ready(X), None)
        return self._frame(found, found.predictions + self._covariates_part(X, covariates, found))

    def breeding_values(self, X: Any) -> pd.DataFrame:  # type: ignore[override]
        """The additive, inherited part of the genetic values, about the training mean."""
        found = self._values(self._ready(X), None)
        return self._frame(found, found.breeding_values - self.bases)

    def values(  # type: ignore[override]
        self,
        X: Any = None,
        covariates: Any = None,
        *,
        reliability: bool = True,
        lower_is_better: bool = False,
        ungenotyped: bool = False,
        pedigree: Any = None,
        index: Any = None,
        rank_by: str | None = None,
    ) -> pd.DataFrame:
        """The table that ``sparsegs predict`` writes; `value_table` explains the options.

        `index` gives traits their weights. The ranks follow it, or else the mean across
        environments. Without either, each trait has ranks of its own.
        """
        targets = dict(
            zip([f"_{name}" for name in self.traits_], np.eye(len(self.means)), strict=True)
        )
        if self.environments_:
            targets = {"": self.trait_weights()} | targets
        if index is not None:
            if INDEX in self.traits_:
                raise ValueError(f"a trait is named {INDEX!r}, as the index's columns would be")
            targets = {f"_{INDEX}": index_weights(index, self.traits_)} | targets
        weights = np.column_stack([*targets.values()])
        pedigree = as_pedigree(pedigree)
        model, X = self._knowing(pedigree), self._ready(X)
        found = model._listed(
            X, weights if reliability else None, covariates, ungenotyped, pedigree
        )
        columns: dict[str, Any] = {"id": found.ids}
        for k, (suffix, target) in enumerate(targets.items()):
            merit = (found.breeding_values - self.bases) @ target
            if index is not None and k == 0:
                columns[INDEX] = merit
            else:
                columns[f"prediction{suffix}"] = found.predictions @ target
                columns[f"breeding_value{suffix}"] = merit
            if found.reliabilities is not None:
                columns[f"reliability{suffix}"] = found.reliabilities[:, k].round(4)
        by = rank_by or (INDEX if index is not None else "breeding_value")
        ranks = {"rank": by}
        if not (rank_by or by in columns):
            ranks = {f"rank{suffix}": f"breeding_value{suffix}" for suffix in targets}
        calls = X if isinstance(X, Candidates) else Candidates(None, None)
        return model._completed(
            with_ranks(pd.DataFrame(columns), ranks, calls, self, lower_is_better)
        )

    def record_values(self, X: Any, observations: Observations) -> pd.DataFrame:
        """Each observation's values in its own trait. A new environment gets the mean of all."""
        predictions, values = self._by_record(X, observations)
        weights = self._record_weights(observations)
        both = {"prediction": predictions, "breeding_value": values - self.bases}
        return pd.DataFrame({name: np.sum(part * weights, axis=1) for name, part in both.items()})

    def record_fixed_part(self, observations: Observations) -> Floats:
        parts = self.fixed_part(observations.covariates, len(observations), average_unseen=True)
        return np.sum(parts * self._record_weights(observations), axis=1)

    def set_base(self, X: Any, members: Observations) -> None:
        self.bases = self._by_record(X, self._known_members(members))[1].mean(axis=0)

    def fixed_part(self, covariates: Any, records: int, average_unseen: bool = False) -> Floats:
        """What the covariates add (records, T). A level that a trait lacks adds nothing to it."""
        super().fixed_part(covariates, records, average_unseen)
        table = as_covariates(covariates, records)
        parts = [fixed.values(table, average_unseen=True) for fixed in self.fixed_by_trait]
        return np.column_stack(parts) if parts else np.zeros((records, len(self.means)))

    def fixed_effects(self) -> pd.DataFrame:
        """Each trait's mean, then its slopes, and its levels as deviations from that mean."""
        rows: list[tuple] = []
        for k, (name, mean) in enumerate(zip(self.traits_, self.means, strict=True)):
            rows.append((name, "mean", "", mean, self._record_counts()[k], np.nan))
            if self.fixed_by_trait:
                table = self.fixed_by_trait[k].table()
                rows += [(name, *row) for row in table.itertuples(index=False)]
        return pd.DataFrame(rows, columns=["trait", *self.fixed.table().columns])

    def marker_effects(self) -> pd.DataFrame:
        """A row a marker, with the average effects of one more copy of its counted allele."""
        table = self._marker_table(self.effects.mean(axis=1) if self.environments_ else None)
        names = [f"effect_{name}" for name in self.traits_]
        return pd.concat([table, pd.DataFrame(self.effects, columns=names)], axis=1)

    def allele_effects(self) -> Floats:
        """The effects on the mean across environments. Traits have no mean."""
        return self.effects @ self.trait_weights()

    def value_offset(self) -> float:
        return float((self._offsets() - self.bases) @ self.trait_weights())

    def combined(self, index: Any = None) -> EffectsModel:
        """The marker-effect model of an `index`, or else of the mean across environments."""
        self.require_markers()
        weights = self.trait_weights(index)
        mean = float((self.means + self._offsets()) @ weights)
        shared: dict[str, Any] = self._shared() | {"phenotype_mean_": mean}
        return EffectsModel(
            **shared,
            base_=float((self.bases - self._offsets()) @ weights),
            effects_=self.effects @ weights,
        )

    def shareable(self) -> "JointEffectsModel":
        self.require_markers()
        kept = {name: getattr(self, name) for name in ("traits_", "environments_", "effects")}
        means, bases = self.means + self._offsets(), self.bases - self._offsets()
        return JointEffectsModel(**self._shared(), **kept, means=means, bases=bases)

    def _shared(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SHARED} | {
            "kind": "MarkerEffectModel",
            "parameters": {},
            "fixed": FixedEffects([]),
            "source_": getattr(self, "source_", self.kind),
            "source_cautions": self.cautions(),
        }

    def trait_weights(self, index: Any = None) -> Floats:
        """The weights (T,) of an `index`, or else those of the mean across environments."""
        if index is not None:
            return index_weights(index, self.traits_)
        if not self.environments_:
            raise ValueError(
                f"the model has several traits ({', '.join(self.traits_)}): give an index of them"
            )
        return np.full(len(self.means), 1 / len(self.means))

    def _offsets(self) -> Floats:
        """The breeding values (T,) of a new candidate with the mean count at every marker."""
        return np.zeros(len(self.means))

    def _record_counts(self) -> Any:
        return [pd.NA] * len(self.means)

    def _ready(self, X: Any) -> Any:
        if X is None:
            raise ValueError(
                "give the candidates' genotypes: the model was fitted without a pedigree"
            )
        return self.candidates(X)

    def _knowing(self, pedigree: Pedigree | None) -> Self:
        """The model with the further individuals of this pedigree."""
        if pedigree is not None:
            raise ValueError("a pedigree was given, but the model was fitted without one")
        return self

    def _values(self, X: Any, targets: Floats | None) -> TraitValues:
        """The values of ready candidates, before any base. `targets` ask for reliabilities."""
        values = self._marker_values(X.X)
        return TraitValues(self._ids(X, len(values)), self.means + values, values, None)

    def _others(self, targets: Floats | None) -> TraitValues:
        """The values of the individuals that the model knows by name alone."""
        none = np.empty((0, len(self.means)))
        return TraitValues(np.empty(0, object), none, none, None)

    def _listed(
        self, X: Any, targets: Floats | None, covariates: Any, others: bool, pedigree: Any
    ) -> TraitValues:
        """The rows of `values`."""
        found = self._candidate_values(X, targets, covariates)
        return found.followed_by(self._others(targets)) if others else found

    def _candidate_values(self, X: Any, targets: Floats | None, covariates: Any) -> TraitValues:
        found = self._values(X, targets)
        fixed = self._covariates_part(X, covariates, found)
        return replace(found, predictions=found.predictions + fixed)

    def _completed(self, table: pd.DataFrame) -> pd.DataFrame:
        return table

    def _marker_values(self, X: Any) -> Floats:
        inputs, means = core_inputs(X, self._threads), self.marker_means_
        return np.transpose(
            [linear_values(inputs, e, means, self._threads) for e in self.effects.T]
        )

    def _ids(self, X: Candidates, count: int) -> np.ndarray:
        return np.arange(1, count + 1) if X.samples is None else X.samples

    def _frame(self, found: TraitValues, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(
            values, found.ids if found.ids.dtype.kind != "i" else None, self.traits_
        )

    def _covariates_part(self, X: Any, covariates: Any, found: TraitValues) -> Floats | float:
        if covariates is None:
            return 0.0
        check_order(sample_names(X), covariates=covariates)
        return self.fixed_part(covariates, len(found.ids))

    def _by_record(self, X: Any, observations: Observations) -> tuple[Floats, Floats]:
        """The predictions and the breeding values (n, T) of the observations' individuals."""
        predictions = np.tile(self.means, (len(observations), 1))
        values = np.zeros(predictions.shape)
        if (typed := observations.rows >= 0).any():
            rows, places = np.unique(observations.rows[typed], return_inverse=True)
            found = self._values(self._ready(take_rows(X, rows)), None).take(places)
            predictions[typed], values[typed] = found.predictions, found.breeding_values
        if observations.names is not None and not typed.all():
            others = self._others(None)
            places = pd.Index(others.ids).get_indexer(pd.Index(observations.names))
            found = others.take(places[known := ~typed & (places >= 0)])
            predictions[known], values[known] = found.predictions, found.breeding_values
        return predictions, values

    def _record_weights(self, observations: Observations) -> Floats:
        count = len(self.means)
        if observations.traits is None:
            return np.tile(self.trait_weights(), (len(observations), 1))
        places = pd.Index(self.traits_).get_indexer(pd.Index(observations.traits))
        if places.min() < 0 and not self.environments_:
            raise ValueError(f"the model has no trait {observations.traits[places.argmin()]!r}")
        return np.vstack([np.eye(count), np.full(count, 1 / count)])[places]

    def _telling_effects(self) -> Floats:
        """The traits' effects added up, each of the same size and in the first one's direction."""
        scaled = self._scaled_effects()
        return scaled @ np.where(scaled.T @ scaled[:, 0] < 0, -1, 1)

    def _reliance(self) -> Floats:
        return np.sum(self._scaled_effects() ** 2, axis=1) * self._marker_spreads()

    def _scaled_effects(self) -> Floats:
        scaled = self.effects / np.maximum(np.abs(self.effects).max(axis=0), np.finfo(float).tiny)
        return scaled / np.maximum(np.linalg.norm(scaled, axis=0), 1)


@dataclass(kw_only=True, eq=False, repr=False)
class JointEffectsModel(JointModel):
    """Predicts each trait's mean plus the breeding value. Made by a joint model's `shareable`."""

    source_: str
    source_cautions: dict[str, str]

    def cautions(self) -> dict[str, str]:
        return self.source_cautions

    def _describe(self) -> list[str]:
        return [
            f"Additive effects of {self.n_features_in_:,} markers on {', '.join(self.traits_)}, "
            f"from {self.source_} fitted to {self.n_records_:,} records"
        ]
