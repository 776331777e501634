"""Cross-validation of a table of records, with the arguments of `evaluate`."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ..io.phenotypes import Names
from ..models.evaluation import prepare
from ..models.traits import Trait
from ..runtime.parameters import takes_whole_floats
from .contestants import Contestants
from .running import Run
from .study import Study


@takes_whole_floats
def validate(
    records: Any,
    genotypes: Any = None,
    *,
    trait: Names,
    folds: int | str = 5,
    repeats: int = 1,
    groups: str | None = None,
    time: str | None = None,
    sparse_testing: str | None = None,
    test: str | None = None,
    family: str | None = None,
    by: str | None = None,
    checkpoints: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Any:
    """Cross-validate, beside GBLUP, the model that `evaluate` would fit.

    Args:
        records, genotypes, trait, options: As for `evaluate`. The `seed` also draws the folds.
        folds: Their number, or a column.
        groups, time, sparse_testing, family, by: Columns, with `cross_validate`'s meanings.
        repeats, test, checkpoints, progress: As for `cross_validate`.

    Returns:
        A `Validation`; for a list of traits, a dict of them by trait.
    """
    roles = {"groups": groups, "time": time, "sparse_testing": sparse_testing}
    roles |= {"family": family, "by": by, "folds": folds if isinstance(folds, str) else None}
    columns = {role: str(name) for role, name in roles.items() if name is not None}
    labels = list(dict.fromkeys(columns.values()))
    chosen, X, traits = prepare(records, genotypes, labels, trait=trait, **options)
    models = Contestants.of({chosen.kind: chosen}, X, isinstance(X, pd.DataFrame))
    design = {"folds": folds, "repeats": repeats, "test": test}
    studies = studies_of(traits, X, models, columns, random_state=options.get("seed", 0), **design)
    validations = Run.fit(models, X, studies, checkpoints, progress).validations()
    for validation in validations:
        for note in validation.notes:
            warnings.warn(f"{validation.trait}: {note}", stacklevel=3)
    if len(validations) == 1 and isinstance(trait, str | int):
        return validations[0]
    return {validation.trait: validation for validation in validations}


def studies_of(
    traits: Sequence[Trait], X: Any, models: Contestants, columns: Mapping[str, str], **design: Any
) -> list[Study]:
    """Each trait's study. `columns` names the labels that go into the `design`, by argument."""
    studies = []
    for trait in traits:
        labels = {role: pd.Series(trait.labels[n], name=n) for role, n in columns.items()}
        studies.append(Study.of(trait.name, X, trait.observations, models, **design | labels))
    return studies
