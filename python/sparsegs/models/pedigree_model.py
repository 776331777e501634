"""A fitted model with a pedigree, which has a value for everybody in it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data.arrays import Candidates, Floats, sample_names
from ..data.markers import examples, first_few
from ..data.pedigree import Pedigree, as_names
from ..data.training import Observations
from ..mixed.relatives.relatives import Relatives
from .mixed_model import BlendedModel, MixedModel
from .model import Model

_NAMED = 20
_COLUMNS = ["id", "prediction", "breeding_value", "reliability"]


def as_pedigree(source: Any) -> Pedigree | None:
    """A `Pedigree` or None as it is, or else the pedigree in a file or a frame."""
    from ..io.pedigree import read_pedigree

    return source if isinstance(source, Pedigree | None) else read_pedigree(source)


def split_covariates(covariates: Any, X: Candidates) -> tuple[Any, pd.DataFrame | None]:
    """The covariates of the genotyped X, and the further rows of a frame, which name others."""
    if covariates is None:
        return None, None
    if not isinstance(covariates, pd.DataFrame):
        return covariates, pd.DataFrame()
    return covariates.iloc[: len(X.X)], covariates.iloc[len(X.X) :]


@dataclass(kw_only=True, eq=False, repr=False)
class WithPedigree(Model):
    """What the models of one trait and of several share, where they have a pedigree.

    Attributes:
        n_founders_added_: How many recorded or genotyped individuals the pedigree lacked.
        excluded_parents_: The parents that the genotypes rule out, and whether each was removed.
    """

    relatives: Any
    n_founders_added_: int = 0
    excluded_parents_: pd.DataFrame | None = None

    @property
    def pedigree_(self) -> Pedigree:
        """The pedigree as it was used, with the founders added and without removed parents."""
        return self.relatives.pedigree

    def with_pedigree(self, pedigree: Pedigree) -> Self:
        """The model, knowing the further individuals of this pedigree by their parents."""
        if self.pedigree_.find(pedigree.names).max() < 0:
            raise ValueError(
                f"the pedigree has none of the model's individuals: it has "
                f"{examples(pedigree.names)}, and the model {examples(self.pedigree_.names)}"
            )
        return replace(self, relatives=self.relatives.extended(pedigree))

    def inbreeding(self, names: Any) -> Floats:
        """Each individual's inbreeding in the pedigree; 0 for one that it lacks."""
        places, needed = self.pedigree_.find(names), np.zeros(len(self.pedigree_) + 1, bool)
        needed[places] = True
        variances = np.append(self.relatives.variances(needed[:-1]), 1)[places]
        return (variances - 1) / (self.pedigree_.ploidy - 1)

    def knows(self, observations: Observations) -> np.ndarray:
        return super().knows(observations) | (self.pedigree_.find(observations.names) >= 0)

    def require_markers(self) -> None:
        if not self.n_features_in_:
            raise ValueError("a model of a pedigree alone has no marker effects")

    def set_aside(self) -> list[str]:
        notes = super().set_aside()
        if self.n_founders_added_:
            notes.append(
                f"{self.n_founders_added_:,} recorded or genotyped individuals are not in the "
                "pedigree, and count as founders"
            )
        for removed, table in self._exclusions():
            pairs = [f"{row.role} {row.parent} of {row.id}" for row in table.itertuples()]
            named = first_few(pairs, _NAMED)
            fate = (
                "are set to unknown; --keep-parents keeps them"
                if removed
                else "are kept, as the conflict is slight or, without a map, may lie on X"
            )
            notes.append(f"the genotypes rule out {len(table):,} parents, which {fate}: {named}")
        return notes

    def cautions(self) -> dict[str, str]:
        found, errors = super().cautions(), getattr(self, "heritability_error_", 0.0)
        if self.parameters.get("variances") is None and np.isnan(errors).all():
            found.setdefault(
                "signal",
                "the pedigree does not relate the recorded individuals enough to tell the additive "
                "variance, so the heritability is arbitrary: give the variances",
            )
        return found

    def has_calls(self, X: Any) -> bool:
        """Whether X holds genotypes that the model can use, and not just identifiers."""
        if isinstance(X, str):
            raise ValueError(f"expected genotypes or a list of identifiers, got the text {X!r:.60}")
        if isinstance(X, list | tuple | np.ndarray | pd.Series | pd.Index) and np.ndim(X) == 1:
            return False
        if not self.n_features_in_:
            raise ValueError("the model is of a pedigree alone: give identifiers, not genotypes")
        return True

    def _exclusions(self) -> Any:
        return () if self.excluded_parents_ is None else self.excluded_parents_.groupby("removed")

    def _find(self, candidates: Any) -> np.ndarray:
        return self._places(sample_names(candidates), len(candidates.X))

    def _places(self, names: np.ndarray | None, count: int) -> np.ndarray:
        return np.full(count, -1) if names is None else self.pedigree_.find(names)

    def _known(self, names: Any) -> np.ndarray:
        if ((places := self.pedigree_.find(names)) < 0).any():
            absent = as_names(names)[places < 0]
            raise ValueError(
                f"{len(absent):,} individuals are not in the pedigree: {examples(absent)}"
            )
        return places

    def _describe_pedigree(self) -> str:
        mean, typed = self.pedigree_.inbreeding.mean(), self.relatives.genotyped.sum()
        known = f"Pedigree: {len(self.pedigree_):,} individuals, mean inbreeding {mean:.3f}"
        return f"{known}; {typed:,} genotyped" if self.n_features_in_ else known


@dataclass(kw_only=True, eq=False, repr=False)
class PedigreeModel(WithPedigree, MixedModel):
    """Pedigree BLUP or, with markers, single-step. Candidates are known by their identifiers.

    Where there are no markers, X is a list of identifiers.

    Attributes:
        intercept: The mean of the records' fixed part.
    """

    relatives: Relatives
    intercept: float

    def predict(self, X: Any, covariates: Any = None) -> Floats:
        if self.has_calls(X):
            return super().predict(X, covariates)
        return self._with_fixed_part(self._by_name(X, "prediction"), None, covariates)

    def breeding_values(self, X: Any) -> Floats:
        if not self.has_calls(X):
            return self._by_name(X, "breeding_value")
        done = self.candidates(X)
        return super().breeding_values(done) + self.relatives.beyond_markers(self._find(done))

    def reliabilities(self, X: Any) -> Floats:
        if not self.has_calls(X):
            return self._by_name(X, "reliability")
        done, relatives = self.candidates(X), self.relatives
        places = self._find(done)
        known = np.where(places < 0, 0, relatives.reliabilities[places])
        if (fitted := (places >= 0) & relatives.genotyped[places]).all():
            return known
        return np.where(fitted, known, np.maximum(super().reliabilities(done), known))

    def relatives_table(
        self, names: Any = None, genotyped: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """The values of the named individuals, or of all, from the pedigree alone.

        The progeny of new individuals inherit what those have in the table `genotyped`.
        """
        relatives = self.relatives
        if genotyped is not None and relatives.fitted < len(self.pedigree_):
            given = genotyped.set_axis(self.pedigree_.find(genotyped["id"]))
            given = given[given.index >= 0].reindex(columns=_COLUMNS)
            given["breeding_value"] += self.base_
            relatives = relatives.inherited(given)
        places = np.arange(len(self.pedigree_)) if names is None else self._known(names)
        values = relatives.values[places]
        columns = (
            self.pedigree_.names[places],
            self.intercept + values + relatives.own_values(places),
            values - self.base_,
            relatives.reliabilities[places],
        )
        return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)))

    def others(self, table: pd.DataFrame) -> pd.DataFrame:
        rest = np.ones(len(self.pedigree_) + 1, bool)
        rest[self.pedigree_.find(table["id"])] = False
        return self.relatives_table(None, table)[rest[:-1]]

    def record_values(self, X: Any, observations: Observations) -> pd.DataFrame:
        table = super().record_values(X, observations)
        assert observations.names is not None
        known = (observations.rows < 0) & (self.pedigree_.find(observations.names) >= 0)
        table.loc[observations.rows < 0] = self.intercept, -self.base_
        table.loc[known] = self.relatives_table(observations.names[known])[table.columns].to_numpy()
        return table

    def value_offset(self) -> float:
        return self.relatives.offset + self.relatives.typical - self.base_

    def shareable(self) -> Model:
        """The marker-effect model, about the mean of the genotyped and not of the recorded."""
        mean = self.intercept + self.value_offset() + self.base_
        return replace(super().shareable(), phenotype_mean_=mean)

    def _has_genetics(self) -> bool:
        return bool(self.relatives.values.any())

    def _describe(self) -> list[str]:
        _, *lines = super()._describe()
        known, records = self._describe_pedigree(), f"{self.n_records_:,} records"
        if not self.n_features_in_:
            return [f"Pedigree BLUP: {records}", known, *lines]
        return [
            f"{self.kind}, single-step: {records} ({self.n_ungenotyped_:,} without genotypes), "
            f"{self.n_features_in_:,} markers",
            known,
            *lines,
        ]

    def _genetic_values(self, X: Any, names: np.ndarray | None) -> Floats:
        places, relatives = self._places(names, len(X)), self.relatives
        beyond = relatives.beyond_markers(places)
        if (places >= 0).all() and relatives.genotyped[places].all():
            # Kernels are slow, and the fit has kept what they give these very genotypes.
            values = self.marker_values(X) + beyond
            if np.abs(values - relatives.values[places]).max() < 1e-4 * relatives.values.std():
                return self.intercept + values + relatives.own_values(places)
        permanent = np.where(places < 0, 0, relatives.permanent[places])
        return super()._genetic_values(X, names) + beyond + permanent

    def _by_name(self, names: Any, column: str) -> Floats:
        return self.relatives_table(names)[column].to_numpy()


@dataclass(kw_only=True, eq=False, repr=False)
class BlendedPedigreeModel(PedigreeModel, BlendedModel):
    """Single-step `MixedSparseNet`."""

    def contributions(self, X: Any) -> pd.DataFrame:
        """Each part's share of the predictions; `pedigree` is what relatives and records add."""
        done = self.candidates(X)
        parts = super().contributions(done)
        return parts.assign(pedigree=self.predict(done) - parts.sum(axis=1).to_numpy())
