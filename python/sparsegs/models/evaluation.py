"""A genetic evaluation in one call: from records and genotypes to the fitted model."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.genotypes import Genotypes
from ..data.hybrids import Hybrids
from ..data.matrices import is_relationships, labelled_relationships
from ..data.pedigree import Pedigree
from ..data.r_values import frame_with_codes, frame_with_gaps
from ..data.scores import ordered_values
from ..io.formats import read_source
from ..io.frames import with_named_rows
from ..io.pedigree import read_pedigree
from ..io.phenotypes import Names
from ..io.text import ID_WORDS, word
from ..mixed.reuse import reusing_kernels
from ..runtime.parameters import takes_whole_floats
from ..runtime.tasks import spread
from .catalogue import configured, for_relationships, options_of
from .hybrids import by_cross, describe_crosses, recorded_crosses
from .inputs import model_arguments
from .labelled import LabelledModel
from .model import Model
from .options import Options
from .traits import Columns, Log, Trait, read_records, traits_of

_READING_RECORDS = ("id", "missing", "decimal", "sheet")
_READING_GENOTYPES = ("ploidy", "vcf_field", "markers_in", "family_ids")
_FILTERS = ("min_maf", "min_call_rate")


@takes_whole_floats
def evaluate(
    records: Any, genotypes: Any = None, *, trait: Names, model: Any = None, **options: Any
) -> Any:
    """Fit a model to the records, which are joined to the genotypes by identifier.

    Args:
        records: A file, or a frame with the identifiers in its index or in a column.
        genotypes: One file or several, `Genotypes`, a labelled frame of allele counts, or labelled
            relationship matrices. With the option `pedigree` (a file, a frame or a `Pedigree`)
            they may be left out.
        trait: One column or several.
        model: "mixed" (the default), "gblup", "sparse" or "extended"; or an estimator, whose
            parameters are taken.
        covariates: Fixed effects: a slope for numbers, and an effect for each level of text.
        factors: Fixed effects whose numbers are levels. ``"A:B"`` is an interaction.
        random: Independent random effects, named like the factors.
        weights: A column; a record's residual variance is proportional to 1 / weight.
        base: "COLUMN=VALUE" names the group whose mean breeding value is 0.
        parents: Two columns. The records are then of crosses, and `genotypes` their parents'.
        joint: Whether to fit all the traits in one model.
        environment: A column; a trait is fitted in all these environments jointly.
        options: Any other option of ``sparsegs fit`` on reading or on the model, such as
            `variances`, `variances_from`, `keep_outliers`, `missing` or `seed`; or any parameter
            of the estimator.

    Returns:
        The fitted model, with the methods and attributes of its estimator, and results that are
        labelled by identifier. For a list of traits, a dict of them, unless they are joint.
    """
    chosen, X, traits = prepare(records, genotypes, (), trait=trait, model=model, **options)
    models = {}
    for number, fitted, caught in fit_traits(chosen, X, traits):
        models[number] = LabelledModel(fitted)
        for note in dict.fromkeys([*caught, *fitted.set_aside(), *fitted.cautions().values()]):
            warnings.warn(f"{fitted.trait_}: {note}", stacklevel=3)
    if len(traits) == 1 and (options.get("joint") or isinstance(trait, str | int)):
        return models[0]
    return {t.name: models[number] for number, t in enumerate(traits)}


def prepare(
    records: Any,
    genotypes: Any,
    labels: Sequence[str],
    *,
    trait: Names,
    model: Any = None,
    covariates: Names = (),
    factors: Names = (),
    random: Names = (),
    weights: str | int | None = None,
    base: str | None = None,
    parents: Names = (),
    joint: bool = False,
    environment: str | int | None = None,
    **options: Any,
) -> tuple[Options, Any, list[Trait]]:
    """The model's options, the genotypes and the traits. See `evaluate`.

    `labels` are further columns of the records, which each trait keeps as text.
    """
    if genotypes is None and options.get("pedigree", getattr(model, "pedigree", None)) is None:
        raise ValueError("give the genotypes, relationship matrices or a pedigree")
    missing = _listed(options.get("missing", ()))
    if not isinstance(options.get("pedigree"), Pedigree | None):
        ploidy, family_ids = options.get("ploidy") or 2, options.get("family_ids", False)
        options["pedigree"] = read_pedigree(
            options["pedigree"], ploidy=ploidy, family_ids=family_ids, missing=missing
        )
    reading = {name: options.pop(name) for name in _READING_RECORDS if name in options}
    X = _source(genotypes, options)
    chosen, unused = configured(options_of(model), options)
    if unused:
        raise ValueError(f"{min(unused)!r} is no option of {chosen.kind}")
    chosen = for_relationships(chosen) if isinstance(X, pd.DataFrame) else chosen
    weights, environment = (None if name is None else str(name) for name in (weights, environment))
    columns = Columns(
        _listed(trait),
        _listed(covariates),
        _listed(factors),
        _listed(random),
        weights,
        labels,
        base=base,
        parents=_listed(parents),
        joint=joint,
        environment=environment,
        order=getattr(chosen, "order", None),
    )
    pedigree = getattr(chosen, "pedigree", None)
    if isinstance(records, pd.DataFrame):
        table = _indexed(records, columns, reading.get("id"), missing)
    else:
        table = read_records(records, X, columns, pedigree, **reading)
    return chosen, *join_traits(table, X, columns, [chosen], missing)


def join_traits(
    table: pd.DataFrame,
    X: Any,
    columns: Columns,
    models: Sequence[Options],
    missing: Sequence[str],
    say: Log | None = None,
) -> tuple[Any, list[Trait]]:
    """The genotypes that the `models` are to be fitted on, and each trait's complete records.

    With parents, those are the genotypes of the recorded crosses. `missing` has the user's codes,
    and `say` is told each new note as it is made.
    """
    notes, pedigree = list(table.attrs.get("notes", ())), getattr(models[0], "pedigree", None)

    def log(note: str) -> None:
        notes.append(note)
        if say:
            say(note)

    if columns.parents:
        X = recorded_crosses(table, X, columns.parents, pedigree, log, models[0].impute)
    traits = traits_of(
        table,
        X,
        columns,
        with_ungenotyped=any(model.has_background for model in models),
        zeros_settled=any(code.strip().lower() in ("none", "0", "0.0") for code in missing),
        log=log,
        pedigree=pedigree,
    )
    return X, [replace(trait, notes=notes) for trait in traits]


def fit_traits(
    options: Options, X: Any, traits: Sequence[Trait], here: bool = False
) -> Iterator[tuple[int, Model, list[str]]]:
    """Yields the index, the fitted model and the warnings of each trait, as it finishes.

    With `here`, the fits stay in this process whatever cluster there is, and warn as they go.
    """
    if here:
        yield from ((number, _fit((options, X), t), []) for number, t in enumerate(traits))
        return
    with reusing_kernels() if len(traits) > 1 else nullcontext():
        yield from spread(_fit, (options, X), traits)


def _fit(shared: tuple[Options, Any], trait: Trait) -> Model:
    options, X = shared
    model = options.fit_model(**model_arguments(options.kind, X), observations=trait.observations)
    model.trait_, model.notes_ = trait.name, trait.notes
    if trait.base is not None:
        model.set_base(X, trait.base)
    if isinstance(X, Hybrids):
        describe_crosses(model, X, trait.observations.rows)
    return model


def _listed(names: Any) -> list[str]:
    if isinstance(names, str):
        return [name.strip() for name in names.split(",")]
    return [str(name) for name in np.atleast_1d(np.asarray(names, object))]


def _source(genotypes: Any, options: dict[str, Any]) -> Genotypes | pd.DataFrame | None:
    """`Genotypes`, or relationships as one frame. Takes its own options out of `options`."""
    reading = {name: options.pop(name) for name in _READING_GENOTYPES if name in options}
    reading["missing"] = _listed(options.pop("missing_call", ()))
    limits = [options.pop(name, 0) for name in _FILTERS]
    if genotypes is None:
        return None
    paths = [genotypes] if isinstance(genotypes, str | os.PathLike) else genotypes
    if isinstance(paths, list | tuple) and all(isinstance(p, str | os.PathLike) for p in paths):
        genotypes = read_source(paths, **reading)
        if not isinstance(genotypes, Genotypes):
            return labelled_relationships(genotypes)
    elif isinstance(genotypes, np.ndarray):
        raise ValueError("an array names no individual: give sg.Genotypes(array, samples=...)")
    elif not isinstance(genotypes, Genotypes):
        genotypes = with_named_rows(genotypes)
        if isinstance(getattr(genotypes, "index", None), pd.RangeIndex):
            raise ValueError("the genotypes name no individual: give them a first column 'id'")
        if is_relationships(genotypes):
            return labelled_relationships(genotypes)
        genotypes = Genotypes(genotypes, ploidy=reading.get("ploidy") or 2)
    return genotypes.filter(*limits) if any(limits) else genotypes


def _indexed(
    frame: pd.DataFrame, columns: Columns, id: Any, missing: Sequence[str]
) -> pd.DataFrame:
    """The frame indexed by identifier, with the `missing` codes of its traits as NaN."""
    frame = frame_with_codes(frame_with_gaps(frame))
    named = [name for name in frame if word(str(name)) in ID_WORDS]
    if id is None and frame.index.name is None and not columns.parents:
        id = next((name for name in named if word(str(name)) == "id"), None)
    if columns.parents and id is None:
        frame = by_cross(frame, columns.parents, named=False)
    if id is None and frame.index.name is None and frame.index.inferred_type == "integer":
        if len(named) != 1:
            raise ValueError("index the records by identifier, or name that column with id=")
        id = named[0]
    if id is not None:
        if id not in frame:
            raise ValueError(f"the records have no column {id!r}")
        frame = frame.set_index(id, drop=False)
        frame = by_cross(frame, columns.parents, named=True) if columns.parents else frame
    frame = frame[frame.index.notna()]
    codes = pd.to_numeric(pd.Series(missing), errors="coerce").dropna().tolist()
    recoded = {
        n: frame[n].mask(frame[n].isin([*codes, *missing])) for n in columns.traits if n in frame
    }
    if columns.order is not None:
        recoded = {name: ordered_values(columns.order, cells) for name, cells in recoded.items()}
    return frame.assign(**recoded).set_axis(frame.index.astype(str))
