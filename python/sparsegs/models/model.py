"""What all fitted models share: markers and their alignment, fixed effects, tables and saving."""

import os
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..data.alignment import AlignmentReport, align, marker_map_of
from ..data.arrays import (
    Candidates,
    Floats,
    as_matrix,
    check_order,
    column_means,
    is_frame,
    is_relationship_frame,
    sample_names,
    take_rows,
    value_range,
)
from ..data.design import FixedEffects, as_covariates
from ..data.genotypes import Genotypes, core_inputs
from ..data.imputation import has_gaps
from ..data.linkage import Panel, PendingSketch, Sketch
from ..data.markers import MarkerMap, first_few
from ..data.training import Observations, TrainingSet
from ..io.frames import with_named_rows
from ..runtime.resources import threads
from ..sparse.effects import linear_values
from .inputs import model_arguments
from .missing import MAX_LOSS, filled

_NAMED_OUTLIERS = 20


@dataclass(kw_only=True, eq=False, repr=False)
class Model:
    """A fitted model. X is `Genotypes`, an array or a data frame; NaN is a missing call.

    Attributes:
        kind, parameters: The name of the estimator, and the options that it was fitted with.
        n_records_, phenotype_mean_: The number of training records, and their weighted mean.
        n_features_in_, marker_map_, marker_means_: The p training markers and their means (p,).
        ploidy_: That of the training `Genotypes`; None after a fit on an array or a frame.
        on_relationships_: Whether the inputs were the rows of a labelled relationship matrix.
        n_ungenotyped_: How many of the records are of individuals without genotypes.
        n_copies_, n_outliers_: How many rows were left out as copies, and as gross outliers.
        outliers_: The id and the value of each outlier. Files that name no individual lack it.
        of_crosses_: Whether the records were of crosses, known by their parents' genotypes.
        abilities_: The combining abilities of those parents and crosses. Files lack them.
        notes_: How `evaluate` read and joined the records. Files lack them.
        linkage: What missing calls are imputed from; without it they stand at the training mean.
        lowest_code: The number for no copies in the arrays that it imputes.
        base_: What is taken off all breeding values, so that those of a base group average 0.
        extras: Further attributes that the user gave the estimator.
    """

    kind: str
    parameters: dict[str, Any]
    n_records_: int
    phenotype_mean_: float
    fixed: FixedEffects
    n_features_in_: int = 0
    marker_map_: MarkerMap = field(default_factory=lambda: MarkerMap(0))
    marker_means_: Floats = field(default_factory=lambda: np.empty(0))
    ploidy_: int | None = None
    on_relationships_: bool = False
    n_ungenotyped_: int = 0
    n_copies_: int = 0
    n_outliers_: int = 0
    outliers_: pd.DataFrame | None = None
    trait_: str | None = None
    relationship_files_: list[str] = field(default_factory=list)
    search_trace_: pd.DataFrame | None = None
    notes_: list[str] = field(default_factory=list)
    of_crosses_: bool = False
    abilities_: pd.DataFrame | None = None
    linkage: Panel | Sketch | PendingSketch | None = None
    lowest_code: float = 0.0
    base_: float = 0.0
    extras: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<{self.kind} fitted to {self.n_records_:,} records>"

    def predict(self, X: Any, covariates: Any = None) -> Floats:
        """Total genetic values (n,) plus the fixed part; without covariates, its training mean.

        An individual with repeated training records also gets its permanent effect.
        """
        values = self._genetic_values(self._prepare(X), sample_names(X))
        return self._with_fixed_part(values, X, covariates)

    def breeding_values(self, X: Any) -> Floats:
        """The additive, inherited part of the genetic values (n,), about the training mean."""
        return self._breeding_values(self._prepare(X)) - self.base_

    def set_base(self, X: Any, members: Observations) -> None:
        """Moves all breeding values so that their mean is 0 among the known `members`."""
        values = self.record_values(X, self._known_members(members))
        self.base_ += float(values["breeding_value"].mean())

    def _known_members(self, members: Observations) -> Observations:
        if not (known := self.knows(members)).any():
            raise ValueError("nobody in the base group has genotypes, or is in a pedigree")
        return members.take(np.flatnonzero(known))

    def knows(self, observations: Observations) -> np.ndarray:
        """Marks (n,) the observations whose individuals' values draw on relatives."""
        return observations.rows >= 0

    def value_offset(self) -> float:
        """The breeding value of a new candidate with the mean count at every marker."""
        return -self.base_

    def others(self, table: pd.DataFrame) -> pd.DataFrame | None:
        """The values of the individuals that the model knows besides those in the `table`."""
        return None

    def record_values(self, X: Any, observations: Observations) -> pd.DataFrame:
        """The prediction and the breeding_value of each observation, without the covariates' part.

        The observations' rows point into X, and their y is never read. One without genotypes gets
        the training mean, unless the model knows its individual by name.
        """
        values = np.tile([self.phenotype_mean_, -self.base_], (len(observations), 1))
        if (typed := observations.rows >= 0).any():
            rows, places = np.unique(observations.rows[typed], return_inverse=True)
            arguments = model_arguments(self.kind, take_rows(X, rows))
            arguments["X"] = self.candidates(arguments["X"])
            both = self.predict(**arguments), self.breeding_values(arguments["X"])
            values[typed] = np.column_stack(both)[places]
        return pd.DataFrame(values, columns=["prediction", "breeding_value"])

    def record_fixed_part(self, observations: Observations) -> Floats:
        """What its covariates add to each observation (n,). A new level adds nothing."""
        return self.fixed_part(observations.covariates, len(observations), average_unseen=True)

    def marker_effects(self) -> pd.DataFrame:
        """A row a marker, with the average effect of one more copy of its counted allele."""
        self.require_markers()
        return self._marker_table(self.allele_effects())

    def _marker_table(self, effects: Floats | None) -> pd.DataFrame:
        markers = self.marker_map_
        known = {
            "marker": markers.labels(),
            "chromosome": markers.chromosomes,
            "position": markers.positions,
            "counted_allele": markers.counted_alleles,
            "other_allele": markers.other_alleles,
            "mean_count": self.marker_means_,
            "effect": effects,
        }
        return pd.DataFrame({name: values for name, values in known.items() if values is not None})

    def fixed_effects(self) -> pd.DataFrame:
        """Slopes, and levels as deviations from the mean, with counts and standard errors."""
        return self.fixed.table()

    def fixed_part(self, covariates: Any, records: int, average_unseen: bool = False) -> Floats:
        """What the covariates add to a prediction, shape (records,)."""
        table = as_covariates(covariates, records)
        if not (self.fixed.covariates or table.empty):
            raise ValueError("covariates were given, but the model was fitted without any")
        return self.fixed.values(table, average_unseen)

    def align(self, X: Any) -> tuple[Any, AlignmentReport | None]:
        """X with the model's markers and counted alleles, and what that took (None for arrays)."""
        if self.takes_matrices or not (isinstance(X, Genotypes) or is_frame(X)):
            return X, None
        known = self.marker_map_, self.marker_means_, self.marker_reliance_, self.ploidy_
        return align(X, *known, will_impute=self.linkage is not None)

    def complete(self, X: Any) -> Candidates:
        """X checked, aligned and imputed once, for any number of this model's methods."""
        if isinstance(X, Candidates):
            return X
        if not (self.takes_matrices or self._reads_first_column(X)):
            X = with_named_rows(X)
        names, (X, report) = sample_names(X), self.align(X)
        if self.takes_matrices:
            return Candidates(X, names)
        X = self._checked(X)
        if self.on_relationships_ or not (
            self.ploidy_ or self.linkage is not None or isinstance(X, Genotypes)
        ):
            return Candidates(X, names, report)  # numbers of any kind
        if not has_gaps(X):
            return Candidates(X, names, report, np.ones(len(X)), np.zeros(len(X)))
        weights = {"effects": self._telling_effects(), "reliance": self.marker_reliance_}
        X, result = filled(X, self.lowest_code, self.settled_linkage(), self._threads, **weights)
        if report is not None and min(report.absent_reliance, result.lost.min()) > MAX_LOSS:
            raise ValueError(report.refusal(result.lost.min()))
        return Candidates(X, names, report, result.call_rates, result.lost, result.helped)

    def settled_linkage(self) -> Panel | Sketch | None:
        """The `linkage`, with a pending sketch made."""
        return self.linkage.sketch if isinstance(self.linkage, PendingSketch) else self.linkage

    def candidates(self, X: Any) -> Candidates:
        """`complete`, with a warning if any marker is absent."""
        done = self.complete(X)
        if done is not X and done.report is not None and done.report.absent:
            warnings.warn(str(done.report), stacklevel=5)
        return done

    def values(self, X: Any = None, covariates: Any = None, **options: Any) -> pd.DataFrame:
        """The table that ``sparsegs predict`` writes. `value_table` has the options."""
        from .results import value_table

        return value_table(self, X, covariates, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model for `load_model`; for its owner only if it holds training individuals."""
        from .files import save_model

        save_model(self, path)

    def shareable(self) -> "Model":
        """The additive marker-effect model, which holds no training individual."""
        from .marker_effects import EffectsModel

        return EffectsModel.of(self)

    def summary(self) -> str:
        """A readable account of the fit."""
        notes = [*self.set_aside(), *self.cautions().values()]
        return "\n".join([*self._describe(), *(f"{note[0].upper()}{note[1:]}." for note in notes)])

    def set_aside(self) -> list[str]:
        """Sentences on the rows that the fit left out."""
        notes = []
        if self.n_copies_:
            notes.append(
                f"{_count(self.n_copies_, 'row')} left out as copies: each repeats another's "
                "genotype, value and covariates"
            )
        if self.n_outliers_:
            note = f"{_count(self.n_outliers_, 'record')} left out as gross outliers"
            if self.outliers_ is not None:
                named = self.outliers_[: _NAMED_OUTLIERS + 1].to_dict("records")
                note += ": " + first_few([_outlier_text(row) for row in named], _NAMED_OUTLIERS)
            notes.append(f"{note}; --keep-outliers keeps them")
        return notes

    def cautions(self) -> dict[str, str]:
        """What a user of the predictions must know, by topic, such as "signal"."""
        return {}

    def allele_effects(self) -> Floats:
        """Average allele effects (p,)."""
        raise NotImplementedError

    def marker_values(self, X: Any, effects: Floats | None = None) -> Floats:
        """The sums (n,) of the allele `effects`, by default its own, for prepared genotypes."""
        effects = self.allele_effects() if effects is None else effects
        inputs = core_inputs(X, self._threads)
        return linear_values(inputs, effects, self.marker_means_, self._threads)

    def holds_individuals(self) -> bool:
        """Whether the fitted state reveals training individuals."""
        return False

    def require_markers(self) -> None:
        """Raise unless the model was fitted on markers."""
        if self.takes_matrices or self.on_relationships_:
            raise ValueError("a model fitted on relationship matrices has no marker effects")

    @property
    def takes_matrices(self) -> bool:
        """Whether X holds relationship matrices, which the model checks and matches itself."""
        return False

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The training markers' names (p,), if they had any."""
        if self.marker_map_.names is None:
            raise AttributeError("the training markers had no names")
        return self.marker_map_.names

    @cached_property
    def marker_reliance_(self) -> Floats:
        """How much the model leans on each marker: (p,), not negative."""
        return self._reliance()

    @property
    def _threads(self) -> int:
        return threads(self.parameters.get("n_jobs"))

    def _describe(self) -> list[str]:
        raise NotImplementedError

    def _genetic_values(self, X: Any, names: np.ndarray | None) -> Floats:
        """Total genetic values (n,), intercept included, for X with the model's markers."""
        raise NotImplementedError

    def _telling_effects(self) -> Floats:
        """The effects (p,) by which the loss through missing calls is judged."""
        return self.allele_effects()

    def _reliance(self) -> Floats:
        raise NotImplementedError

    def _breeding_values(self, X: Any) -> Floats:
        return self.marker_values(X)

    def _marker_spreads(self) -> Floats | float:
        """Each marker's ``p (1 - p)``; 1 for numbers that are no allele counts."""
        if not self.ploidy_:
            return 1.0
        frequencies = np.clip(self.marker_means_ / self.ploidy_, 0, 1)
        return frequencies * (1 - frequencies)

    def _with_fixed_part(self, values: Floats, X: Any, covariates: Any) -> Floats:
        if covariates is None:
            return values
        check_order(sample_names(X), covariates=covariates)
        return values + self.fixed_part(covariates, len(values))

    def _prepare(self, X: Any) -> Any:
        """X aligned and imputed: `Genotypes` or a numeric array with the model's p columns."""
        return self.candidates(X).X

    def _reads_first_column(self, X: Any) -> bool:
        """Whether X has none, or one that may be an input and so holds no identifiers."""
        if not isinstance(X, pd.DataFrame) or X.empty:
            return True
        names = self.marker_map_.names
        return X.shape[1] == self.n_features_in_ if names is None else str(X.columns[0]) in names

    def _checked(self, X: Any) -> Any:
        X = as_matrix(X)
        if X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but {self.kind} is expecting "
                f"{self.n_features_in_} features as input"
            )
        if isinstance(X, np.ndarray):
            low, high = value_range(X)
            if self.ploidy_ and (low < 0 or high > self.ploidy_):
                return Genotypes(X, ploidy=self.ploidy_)  # moves -1/0/1, and names a stray value
        return X


def described(training: TrainingSet, given: Any, with_markers: bool) -> dict[str, Any]:
    """The fields of any model that its training set decides. `given` is X as the user has it."""
    records, outliers = training.records, training.outliers
    fields = {
        "n_records_": len(records),
        "phenotype_mean_": float(np.average(records.y, weights=records.relative_weights)),
        "n_ungenotyped_": int(np.sum(records.individuals >= records.genotyped)),
        "n_copies_": training.copies,
        "n_outliers_": 0 if outliers is None else len(outliers),
        "outliers_": None if outliers is None else outliers.reset_index(drop=True),
    }
    if not with_markers:
        return fields
    X = training.X
    return fields | {
        "n_features_in_": X.shape[1],
        "marker_means_": column_means(training.identity.genotypes),
        "on_relationships_": is_relationship_frame(given),
        "ploidy_": X.ploidy if isinstance(X, Genotypes) else None,
        "marker_map_": marker_map_of(given if is_frame(given) else X),
    }


def _count(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _outlier_text(row: dict[Any, Any]) -> str:
    """A row of `Model.outliers_`, as in "cow7 (90 in milk at age=1600)"."""
    value = f"{row['value']:.6g}"
    if row.get("trait"):
        value += f" in {row['trait']}"
    if row.get("covariate"):
        value += f" at {row['covariate']}"
    return f"{row['id']} ({value})"
