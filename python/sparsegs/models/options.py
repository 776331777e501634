"""What the options of all models share: from the user's data to a training set, and its fit."""

import dataclasses
import warnings
from typing import Any, ClassVar

from ..data.alignment import marker_map_of
from ..data.arrays import as_matrix, is_relationship_frame
from ..data.linkage import PendingSketch, Sketch
from ..data.training import Observations, TrainingSet, gather
from ..runtime.parameters import flag
from ..runtime.progress import shown
from ..runtime.resources import threads
from .missing import with_imputed_calls
from .model import Model, described


class Options:
    """The parameters of one kind of model, as the fields of a dataclass."""

    kind: ClassVar[str]
    has_background: ClassVar[bool] = False

    n_jobs: int | None
    keep_outliers: bool
    impute: bool
    verbose: bool | str = "auto"

    def parameters(self) -> dict[str, Any]:
        """Each parameter's value, by name."""
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self)}  # type: ignore[arg-type]

    def takes_matrices(self) -> bool:
        """Whether X holds relationship matrices as kernels."""
        return False

    def keeps_outliers(self) -> bool:
        """Whether gross outliers are fitted too."""
        return bool(flag(self.keep_outliers, "keep_outliers"))

    def fit_model(
        self, X: Any, observations: Observations, earlier: Model | None = None, **matrices: Any
    ) -> Model:
        """Fits the `observations`, whose rows point into X. `earlier` serves a warm start."""
        with shown(f"Fitting {self.kind}", self.verbose):
            return self._fit_observations(X, observations, earlier, **matrices)

    def _fit_observations(
        self, X: Any, observations: Observations, earlier: Model | None, **matrices: Any
    ) -> Model:
        if observations.random is not None and not self.has_background:
            raise ValueError(f"random effects need GBLUP or MixedSparseNet, not {self.kind}")
        if observations.traits is not None and not self.has_background:
            raise ValueError(f"a joint model needs GBLUP or MixedSparseNet, not {self.kind}")
        kernels, count = self.takes_matrices(), threads(self.n_jobs)
        training = gather(
            X if kernels else as_matrix(X),
            observations,
            relationships=kernels,
            # A network keeps copies in one fold, where they only add to their record's weight.
            keep_copies=not self.has_background,
            keep_outliers=self.keeps_outliers(),
            threads=count,
        )
        linkage = None
        if flag(self.impute, "impute") and not (kernels or is_relationship_frame(X)):
            markers = marker_map_of(training.X)
            training, linkage = with_imputed_calls(training, markers, self.has_background, count)
        fields = {"kind": self.kind, "parameters": self.parameters()}
        model = self._fit(
            training, fields | described(training, X, not kernels), earlier, **matrices
        )
        if linkage is not None and training.identity.reading is not None:
            model.lowest_code = training.identity.reading.lowest
            if model.holds_individuals() or isinstance(linkage, Sketch):
                model.linkage = linkage
            elif (needed := model.marker_reliance_ > 0).any():
                model.linkage = PendingSketch(linkage, needed, count)
        return model

    def _fit(self, training: TrainingSet, fields: dict[str, Any], earlier: Any) -> Model:
        """Fits the `training` set. `fields` are those of all models, but for the fixed effects."""
        raise NotImplementedError


def warn_about(model: Model, unconverged: type[Warning] = UserWarning) -> None:
    """Tells the caller of a fit what was left out, and what is wrong with the result."""
    for note in model.set_aside():
        warnings.warn(note, stacklevel=4)
    for topic, note in model.cautions().items():
        warnings.warn(note, unconverged if topic == "convergence" else UserWarning, stacklevel=4)
