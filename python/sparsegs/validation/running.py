"""A whole cross-validation: the folds, any fits to all records, and the results."""

from collections.abc import Sequence
from typing import Any

from ..runtime.tasks import spread
from .assembly import assemble, folds_of
from .checkpoints import Checkpoints
from .contestants import PARENT_AVERAGE, Contestants
from .folds import fit_on, run_folds
from .forward import compare_with_whole
from .result import Validation
from .study import Study


class Run:
    """Fits all the folds of the `studies`. The fits run through joblib: see `cluster`."""

    def __init__(
        self,
        models: Contestants,
        X: Any,
        studies: Sequence[Study],
        store: Checkpoints | None = None,
        progress: bool | None = None,
    ) -> None:
        self._shared = models, X, studies
        fits = run_folds(models, X, studies, store, progress)
        self._folds = [folds_of(*pair) for pair in zip(studies, fits, strict=True)]

    def validations(self, forward: bool = True, fitted: Sequence[Any] = ()) -> list[Validation]:
        """The result of each trait.

        With `forward`, a validation in time fits each model to all records, to check its breeding
        values. `fitted` may hold those fits of the first model, one for each study.
        """
        models, X, studies = self._shared
        if not forward or studies[0].scheme.kind != "time":
            return [result for folds in self._folds for result in assemble(folds)]
        names = [name for name in models.starts if name != PARENT_AVERAGE]
        wholes = {(number, names[0]): model for number, model in enumerate(fitted)}
        tasks = [
            (n, name) for n in range(len(studies)) for name in names if (n, name) not in wholes
        ]
        wholes |= {tasks[index]: model for index, model, _ in spread(_fit, self._shared, tasks)}
        results = []
        for number, folds in enumerate(self._folds):
            own = {name: wholes[number, name] for name in names}
            results += assemble(folds, compare_with_whole(folds, own, X))
        return results


def _fit(shared: tuple[Contestants, Any, Sequence[Study]], task: tuple[int, str]) -> Any:
    models, X, studies = shared
    return fit_on(models.starts[task[1]][0], X, studies[task[0]].observations)
