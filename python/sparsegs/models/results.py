"""The tables and files that a fit gives, and where each trait's go."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ..data.arrays import Candidates
from ..data.hybrids import Hybrids
from ..io.output import write_table
from .inputs import model_arguments
from .mixed_model import MixedModel
from .model import Model
from .options import Options
from .pedigree_model import PedigreeModel, as_pedigree, split_covariates
from .ranks import with_ranks

RESULTS = {
    "out": "model",
    "share": "model",
    "effects": "marker effects",
    "windows": "windows",
    "fixed_effects": "fixed effects",
    "components": "variance components",
    "values": "predictions",
    "abilities": "combining abilities",
}
"""Each option of `fit` that names a result, and the kind of file that `is_result` knows it as."""


def value_table(
    model: Model,
    X: Any,
    covariates: Any = None,
    *,
    reliability: bool = True,
    lower_is_better: bool = False,
    ungenotyped: bool = False,
    pedigree: Any = None,
    index: Any = None,
    rank_by: str | None = None,
) -> pd.DataFrame:
    """The id, prediction, breeding_value, reliability, rank and call_rate of each row of X.

    An individual whose calls leave too much unknown has no rank. With `ungenotyped`, all other
    individuals that the model knows follow. So do those that only the `pedigree` has, which get
    their values from their parents; with `covariates`, those that have a row there after the rows
    of X. Without X, the rows are the pedigree's, or else the model's.
    The ranks follow the column `rank_by`, or the breeding value. An `index` needs a joint model.
    """
    if index is not None:
        raise ValueError("an index needs a model that was fitted with --joint or --environment")
    known = getattr(model, "pedigree_", None)
    if (pedigree := as_pedigree(pedigree)) is not None:
        if not isinstance(model, PedigreeModel):
            raise ValueError("a pedigree was given, but the model was fitted without one")
        model = model.with_pedigree(pedigree)
    classes = getattr(model, "classes", None)
    if isinstance(model, PedigreeModel) and (X is None or not model.has_calls(X)):
        table = model.relatives_table(pedigree.names if X is None and pedigree else X)
        if covariates is not None:
            table["prediction"] += model.fixed_part(covariates, len(table))
        X = Candidates(None, None)
    elif X is None:
        raise ValueError("give the candidates' genotypes: the model was fitted without a pedigree")
    else:
        arguments = model_arguments(model.kind, X)
        X = arguments["X"] = model.candidates(arguments["X"])
        own, further = split_covariates(covariates, X) if pedigree else (covariates, None)
        table = _candidates_table(model, arguments, own, reliability or bool(classes))
        if (ungenotyped or pedigree) and (others := model.others(table)) is not None:
            if known is not None and not ungenotyped:
                others = others[known.find(others["id"]) < 0]
            if further is not None:
                others = others[others["id"].isin(further.index)].copy()
                if len(others):
                    others["prediction"] += model.fixed_part(further.loc[others["id"]], len(others))
            table = pd.concat([table, others[table.columns]], ignore_index=True)
    if isinstance(model, MixedModel) and classes is not None:
        table = classes.with_probabilities(table, model.heritability_, covariates is not None)
    if not reliability:
        table = table.drop(columns="reliability", errors="ignore")
    ranks = {"rank": rank_by or "breeding_value"}
    table = with_ranks(table.round({"reliability": 4}), ranks, X, model, lower_is_better)
    if isinstance(model, PedigreeModel):
        table["inbreeding"] = model.inbreeding(table["id"])
    return table


def _candidates_table(
    model: Model, arguments: dict[str, Any], covariates: Any, reliability: bool
) -> pd.DataFrame:
    X = arguments["X"]
    values = model.breeding_values(X)
    table = pd.DataFrame(
        {
            "id": range(1, len(values) + 1) if X.samples is None else X.samples,
            "prediction": model.predict(**arguments, covariates=covariates),
            "breeding_value": values,
        }
    )
    if reliability and isinstance(model, MixedModel):
        try:
            table["reliability"] = model.reliabilities(X)
        except ValueError as error:
            warnings.warn(f"no reliabilities: {error}", stacklevel=3)
    return table


def check_results(kinds: Mapping[str, Any], options: Options, X: Any) -> None:
    """Raises before the fit if the model cannot give one of these results."""
    if {"share", "effects", "windows"} & set(kinds) and isinstance(X, pd.DataFrame):
        raise ValueError("--share, --effects and --windows need genotypes, not relationships")
    if {"share", "effects", "windows"} & set(kinds) and X is None:
        raise ValueError("--share, --effects and --windows need genotypes, not a pedigree alone")
    if "abilities" in kinds and not isinstance(X, Hybrids):
        raise ValueError("--abilities needs records of crosses, and --parents")
    if "windows" in kinds and options.kind != "MixedSparseNet":
        raise ValueError("--windows needs --model mixed, whose marker mixture they come from")
    if "components" in kinds and not options.has_background:
        raise ValueError(
            f"--components needs --model mixed or gblup: {options.kind} has no variances"
        )


def write_result(kind: str, model: Any, X: Any, path: Path) -> None:
    """Writes one of `RESULTS`. X has everybody's genotypes or relationships."""
    match kind:
        case "out":
            model.save(path)
        case "share":
            model.shareable().save(path)
        case "effects":
            write_table(model.marker_effects(), path)
        case "windows":
            write_table(model.windows(), path)
        case "fixed_effects":
            write_table(model.fixed_effects(), path)
        case "components":
            write_table(model.components(), path)
        case "abilities":
            if model.abilities_ is None:
                raise ValueError("too many pairs for --abilities: give sparsegs crosses two lists")
            write_table(model.abilities_, path)
        case "values":
            write_table(model.values(X, ungenotyped=True), path)
