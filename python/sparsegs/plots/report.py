"""One self-contained HTML page on cross-validations and fitted models."""

import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from ..validation.result import Validation
from ..validation.wording import readable_scores
from . import model_sections, validation_sections
from .page import folded, table, tag, write_page

_GLOSSARY = {
    "correlation": "Of predictions with records that the fit never saw, as a mean over the folds, "
    "with half its 95% interval. Records are noisy, so it is lower than the accuracy.",
    "accuracy": "The correlation with true genetic values, which can only be estimated.",
    "RMSE, bias": "The typical error, and the mean of predicted less observed.",
    "slope": "Of observed on predicted. Below 1, the predictions overstate differences.",
    "fixed effects": "Those that GBLUP estimated in the training part are taken off the records "
    "first, so that a large effect of sex or herd does not pass for accuracy.",
    "breeding value": "What an individual passes on. Choose parents by it.",
    "prediction": "How the individual itself will do. Choose lines and clones for release by it.",
    "reliability": "The squared accuracy to expect of a breeding value, from 0 to 1.",
}


class _Fit(NamedTuple):
    model: Any
    values: pd.DataFrame | None


@dataclass
class _Section:
    """A trait's validations and fitted models."""

    validations: list[Validation] = field(default_factory=list)
    fits: list[_Fit] = field(default_factory=list)


def write_report(
    path: str | os.PathLike[str], validations: Any = (), models: Any = (), genotypes: Any = None
) -> None:
    """Write one HTML file on `validations` and fitted `models`: single ones, lists or dicts.

    The best candidates are listed from `genotypes`, and from a model's pedigree.
    """
    validations, sections = _listed(validations), dict[str, _Section]()
    for validation in validations:
        sections.setdefault(validation.trait, _Section()).validations.append(validation)
    models = [getattr(model, "model_", model) for model in _listed(models)]
    for model in models:
        alone = validations[0].trait if len(validations) == 1 else "Fitted models"
        values = model_sections.values_of(model, genotypes)
        for name in _joint_traits(model) or [model.trait_ or alone]:
            own = _of_trait(values, name) if _joint_traits(model) else values
            sections.setdefault(name, _Section()).fits.append(_Fit(model, own))
    page = []
    if len(validations) > 1:
        tables = {validation.trait: readable_scores(validation) for validation in validations}
        overview = pd.concat(tables, names=["trait", None]).reset_index(0)
        page.append(table(overview[["trait", "model", "correlation", "slope"]]))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, section in sections.items():
            page += [tag("h2", name), *_trait(name, section, bool(validations))]
        for model in filter(_joint_traits, models):
            page += [tag("h2", "The traits together"), *model_sections.variances(model)]
            page += model_sections.generations(model)
            page += [*model_sections.records(model), *model_sections.workings(model)]
    terms = (tag("dt", term) + tag("dd", meaning) for term, meaning in _GLOSSARY.items())
    page.append(folded("What the words mean", ["<dl>", *terms, "</dl>"]))
    write_page(path, "Genomic prediction: " + ", ".join(sections), "Genomic prediction", page)


def _listed(items: Any) -> list[Any]:
    if isinstance(items, dict):
        return list(items.values())
    return list(items) if isinstance(items, Iterable) else [items]


def _trait(name: str, section: _Section, validated: bool) -> Iterator[str]:
    """A trait's section. What a breeder needs comes first, and a statistician's part last."""
    models = [fit.model for fit in section.fits]
    for validation in section.validations:
        yield from validation_sections.accuracy(validation, models[0] if models else None)
        yield from validation_sections.trust(validation, models)
    for model, values in section.fits:
        if len(models) > 1:
            yield tag("p", f"{model.kind}, fitted to {model.n_records_:,} records", "verdict")
        if not section.validations:
            yield from model_sections.expectations(model, values, validated)
        yield from model_sections.candidates(values)
        if _joint_traits(model):
            yield from model_sections.signal(model, name)
        else:
            yield from [*model_sections.variances(model), *model_sections.generations(model)]
            yield from model_sections.records(model)
            yield from model_sections.signal(model)
    for validation in section.validations:
        yield from validation_sections.evidence(validation)
    for model in models:
        if not _joint_traits(model):
            yield from model_sections.workings(model)


def _joint_traits(model: Any) -> list[str]:
    """The traits of a model that has several; else nothing."""
    return [] if getattr(model, "environments_", True) else model.traits_


def _of_trait(values: pd.DataFrame | None, trait: str) -> pd.DataFrame | None:
    """A joint model's values, with one trait's columns under the plain names."""
    if values is None:
        return None
    own = ("rank", "breeding_value", "reliability", "prediction")
    return values.rename(columns={f"{name}_{trait}": name for name in own})
