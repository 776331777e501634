"""A whole cross-validation: the folds, any fits to all records, and the results."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ..io.paths import PathLike
from ..runtime.tasks import spread
from .assembly import Fold, assemble, folds_of
from .checkpoints import Checkpoints
from .contestants import PARENT_AVERAGE, Contestants
from .folds import fit_on, keys_of, run_folds, tasks_of
from .forward import compare_with_whole
from .result import Validation
from .study import Study


@dataclass(frozen=True)
class Run:
    """The fitted `folds` of each of the `studies`, and the `checkpoints` that hold them, if any."""

    models: Contestants
    X: Any
    studies: Sequence[Study]
    folds: list[list[Fold]]
    checkpoints: Checkpoints | None

    @classmethod
    def fit(
        cls,
        models: Contestants,
        X: Any,
        studies: Sequence[Study],
        folder: PathLike | None = None,
        progress: bool | None = None,
    ) -> Self:
        """Fits all folds that the `folder` of checkpoints lacks, through joblib: see `cluster`."""
        tasks, store = tasks_of(models, studies), None
        if folder is not None:
            store = Checkpoints(Path(folder), keys_of(models, X, studies, tasks))
        fits = run_folds(models, X, studies, tasks, store, progress)
        folds = [folds_of(*pair) for pair in zip(studies, fits, strict=True)]
        return cls(models, X, studies, folds, store)

    def validations(self, forward: bool = True, fitted: Sequence[Any] = ()) -> list[Validation]:
        """The result of each trait.

        With `forward`, a validation in time fits each model to all records, to check its breeding
        values. `fitted` may hold those fits of the first model, one for each study.
        """
        shared = models, X, studies = self.models, self.X, self.studies
        if not forward or studies[0].scheme.kind != "time":
            return [result for folds in self.folds for result in assemble(folds)]
        names = [name for name in models.starts if name != PARENT_AVERAGE]
        wholes = {(number, names[0]): model for number, model in enumerate(fitted)}
        tasks = [
            (n, name) for n in range(len(studies)) for name in names if (n, name) not in wholes
        ]
        wholes |= {tasks[index]: model for index, model, _ in spread(_fit, shared, tasks)}
        results = []
        for number, folds in enumerate(self.folds):
            own = {name: wholes[number, name] for name in names}
            results += assemble(folds, compare_with_whole(folds, own, X))
        return results


def _fit(shared: tuple[Contestants, Any, Sequence[Study]], task: tuple[int, str]) -> Any:
    models, X, studies = shared
    return fit_on(models.starts[task[1]][0], X, studies[task[0]].observations)
