"""The parts of the report that a fitted model gives."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..mixed.background import ADDITIVE, NON_ADDITIVE
from ..mixed.kernels import KERNELS
from ..mixed.terms import PERMANENT, RESIDUAL
from ..models.joint_mixed_model import JointVarianceModel
from ..models.mixed_model import MixedModel
from ..sparse.windows import CLEAR
from .correlations import plot_correlations
from .fitting import plot_architectures, plot_convergence, plot_path
from .genome import plot_importance
from .network import plot_network
from .page import Finding, bars, findings, folded, gallery, picture, table, tag, tiles, top_of_table
from .pedigree import plot_inbreeding, plot_trend
from .style import NothingToDrawError

Drawing = tuple[Callable[[Any], Figure], str]
"""Draws a model, or raises `NothingToDrawError`; and its caption."""

VARIANCE_PICTURES: list[Drawing] = [
    (plot_correlations, "Near 1, two rank the individuals alike. Standard errors are in brackets."),
]
PEDIGREE_PICTURES: list[Drawing] = [
    (plot_trend, "The mean by generation, counted from the founders. A band holds 80%."),
    (plot_inbreeding, "From the pedigree, by generation. Unknown parents count as unrelated."),
]
SOLVER_PICTURES: list[Drawing] = [
    (plot_network, "The connections that survived the penalty."),
    (plot_path, "The penalty is chosen by validation within the training records."),
    (plot_convergence, "The solver's last run."),
]

_LISTED = 10
_LISTED_ROWS = 200
_SURE_HERITABILITY = 3  # standard errors
_VAGUE_SHARE = 0.1  # as a standard error
_MEANINGS = {
    ADDITIVE: "genes that offspring inherit; selection works on this part",
    NON_ADDITIVE: "combinations of genes, which show in an individual but are not passed on",
    PERMANENT: "whatever else an individual's records share",
    RESIDUAL: "environment and measurement, different for every record",
}


def values_of(model: Any, X: Any) -> pd.DataFrame | None:
    """Everybody's values, if there is anybody to list."""
    if X is None and not hasattr(model, "pedigree_"):
        return None
    with warnings.catch_warnings(action="ignore"):  # `predict` says who has no rank, and why
        return model.values(X, ungenotyped=True)


def genetic_share(model: Any) -> float | None:
    """The share of a record's variance that is genetic, if the model knows it well."""
    if not isinstance(model, MixedModel) or model.classes is not None:  # a liability is no record
        return None
    if model.heritability_ < _SURE_HERITABILITY * model.heritability_error_:
        return None
    shares = model.background.shares()
    return shares.get(ADDITIVE, model.heritability_) + shares.get(NON_ADDITIVE, 0)


def expectations(model: Any, values: pd.DataFrame | None, validated: bool) -> Iterator[str]:
    """What the model itself expects, where no validation of its own stands beside it."""
    shown = [(f"{model.n_records_:,}", f"records in this fit of {model.kind}")]
    if values is not None and "reliability" in values:
        meaning = f"mean reliability of {len(values):,} individuals, as the model expects it"
        shown.insert(0, (f"{values['reliability'].mean():.2f}", meaning))
    found = [Finding("warning", note) for note in model.cautions().values()]
    if not validated:
        yield tag("h3", "How accurate is it?")
        untested = "This fit was not tested on unseen records. sparsegs cv, with the same options,"
        found.append(Finding("note", f"{untested} does that."))
    yield tiles(shown)
    if found:
        yield tag("h3", "Can I trust it?") + findings(found)


def candidates(values: pd.DataFrame | None) -> Iterator[str]:
    """The two ends of the ranking, since either may be the good one."""
    if values is None:
        return
    yield tag("h3", "The best candidates")
    ranked = values.dropna(subset="rank").sort_values("rank", kind="stable")
    if ranked["breeding_value"].nunique() < 2:
        yield tag("p", "All breeding values are equal, so nobody can be ranked.")
        return
    wanted = ["rank", "id", "breeding_value", "reliability", "prediction", "inbreeding"]
    ranked = ranked[[name for name in wanted if name in ranked]]
    ranked = ranked.rename(columns=lambda name: name.replace("_", " "))
    yield tag("p", f"The highest breeding values of {len(ranked):,}, from the fit to all records.")
    yield table(ranked[:_LISTED])
    yield folded("The lowest, if less is better", [table(ranked[::-1][:_LISTED])])


def variances(model: Any) -> Iterator[str]:
    """Why the records differ."""
    if isinstance(model, MixedModel | JointVarianceModel):
        yield tag("h3", "Why records differ")
        yield from _shares(model) if isinstance(model, MixedModel) else _joint_shares(model)
        yield gallery(_pictures(model, VARIANCE_PICTURES))


def generations(model: Any) -> Iterator[str]:
    """Where a population with a pedigree is going."""
    if hasattr(model, "pedigree_"):
        yield tag("h3", "From generation to generation")
        yield gallery(_pictures(model, PEDIGREE_PICTURES))


def _shares(model: MixedModel) -> Iterator[str]:
    background = model.background
    heritability = background.heritability_at_mean_weight
    shares, error = pd.Series(background.shares()), model.heritability_error_
    scale = f" on the {background.scale} scale" if background.scale else ""
    if background.mean_weight != 1:
        error = np.nan
        scale += " at the mean weight"
    uncertainty = f" (standard error {error:.2f})" if pd.notna(error) else ""
    yield tag(
        "p",
        f"The heritability{scale} is {heritability:.2f}{uncertainty}: that share of the "
        "variation between records, fixed effects aside, is inherited.",
    )
    yield bars((str(name), share, _meaning(name)) for name, share in shares.items())
    if NON_ADDITIVE in shares and (spread := background.split_error) > _VAGUE_SHARE:
        unsure = "The data hardly tell the non-additive part from the residual"
        yield tag("p", f"{unsure}: the standard error of that split is {spread:.0%}.")


def _joint_shares(model: JointVarianceModel) -> Iterator[str]:
    if model.line_means is not None:
        yield tag(
            "p",
            f"The heritability of a line's mean is {model.line_mean_heritability_:.2f}: that share "
            "of the variation between the lines' means is genetic.",
        )
    own = model.components().query("trait == other_trait")
    shares = own.pivot(index="trait", columns="term", values="share")
    shares = shares.loc[model.traits_, own["term"].unique()]
    shares[RESIDUAL] /= model.mean_weight
    shares = shares.div(shares.sum(axis=1), axis=0).map("{:.0%}".format)
    kind = "environment" if model.environments_ else "trait"
    weight = "" if model.mean_weight == 1 else " at the mean weight"
    yield tag("p", f"The shares of the variation in each {kind}{weight}, fixed effects aside:")
    listing = table(shares.rename_axis(kind).reset_index())
    yield folded(f"{len(shares):,} {kind}s", [listing]) if len(shares) > 2 * _LISTED else listing
    yield findings(Finding("note", f"{name}: {_meaning(name)}") for name in shares.columns)
    errors = own.groupby("term")["share_error"].count()
    if errors.get(PERMANENT) == 0 and errors.any():
        yield tag("p", "Without replicates, only the sum of permanent and residual is known.")


def _meaning(term: Any) -> str:
    if term in KERNELS and term not in _MEANINGS:
        term = NON_ADDITIVE if KERNELS[term].dominance else ADDITIVE
    return _MEANINGS.get(term, f"what records with the same {term} share")


def records(model: Any) -> Iterator[str]:
    """What was read, and what was left out."""
    yield tag("h3", "Records used and left out")
    found = [Finding("warning", note) for note in model.set_aside()]
    searched = not (model.parameters.get("keep_outliers") or getattr(model, "classes", None))
    if searched and not model.n_outliers_:
        found.append(Finding("good", "No record is a gross outlier."))
    used = Finding("note", f"The fit has {model.n_records_:,} records.")
    yield findings([used, *found])
    if model.notes_:
        yield tag("pre", "\n".join(model.notes_))
    if model.outliers_ is not None:
        yield folded("Outliers", [top_of_table(model.outliers_, _LISTED_ROWS, "outliers_")])


def signal(model: Any, trait: str | None = None) -> Iterator[str]:
    """Where along the genome the trait lies. A joint model needs to be told which."""
    drawing = partial(plot_importance, trait=trait), "Each marker, along the genome."
    if not (pictures := _pictures(model, [drawing])):
        return
    yield tag("h3", "Where the signal is")
    if getattr(getattr(model, "sparse", None), "probabilities", None) is not None:
        clear = model.windows().query(f"probability > {CLEAR}")
        if clear.empty:
            yield tag("p", f"No region stands out with a probability above {CLEAR}.")
        else:
            regions = "One region stands" if len(clear) == 1 else f"{len(clear):,} regions stand"
            share = f"{clear['share'].sum():.0%} of the additive variance"
            yield tag("p", f"{regions} out with a probability above {CLEAR}, and {share}.")
            clear = clear.assign(share=clear["share"].map("{:.1%}".format))
            yield table(clear.drop(columns=["window", "markers"])[:_LISTED])
    yield gallery(pictures)


def workings(model: Any) -> Iterator[str]:
    """The folded sections: the fixed effects, the summary and the solver's pictures."""
    if len(effects := model.fixed_effects()):
        yield folded("Fixed effects", [top_of_table(effects, _LISTED_ROWS, "--fixed-effects")])
    pictures = _pictures(model, SOLVER_PICTURES)
    if (trace := model.search_trace_) is not None:
        pictures.append(picture(plot_architectures(trace), "The architectures that were tried."))
    yield folded(f"How {model.kind} was fitted", [tag("pre", model.summary()), gallery(pictures)])


def _pictures(model: Any, drawings: Iterable[Drawing]) -> list[str]:
    pictures = []
    for draw, caption in drawings:
        try:
            pictures.append(picture(draw(model), caption))
        except NothingToDrawError:
            continue
    return pictures
