"""The parts of the report that a cross-validation gives."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..validation import wording
from ..validation.contestants import BASELINE, PLAIN
from ..validation.result import WITHIN_FAMILIES, Validation
from .model_sections import genetic_share
from .page import Finding, findings, folded, gallery, picture, table, tag, tiles
from .predictions import plot_folds, plot_predictions
from .style import plain

_SHOWN_SUBSETS = 16
_WIDE_MARGIN = 0.15
_SLOPE_TOLERANCE = 0.15
_SCHEMES = {
    "random": "Random folds put close relatives on both sides. Expect less in a new family or "
    "generation: --groups and --time test those.",
    "given": "The folds are your own. The scores hold for candidates that are as close to the "
    "training records as each fold is to the others.",
    "sparse": "The scores are for lines that were grown elsewhere. Expect less for new lines.",
    "groups": "Whole groups were held out, so the scores are for a new group.",
    "time": "Each period was predicted from earlier ones only, as in practice.",
}


def accuracy(validation: Validation, model: Any) -> Iterator[str]:
    """The first model's scores, large, and then those of all. `model` is its fit to all records."""
    name, first = validation.models[0], validation.scores.iloc[0]
    yield tag("h3", "How accurate is it?")
    shown = []
    if np.isfinite(first["correlation"]):
        meaning = f"correlation of {name}'s predictions with unseen records"
        shown.append((f"{first['correlation']:.2f} ± {first['margin']:.2f}", meaning))
    if (estimate := _accuracy(validation, model)) is not None:
        shown.append((f"about {estimate:.2f}", "accuracy: correlation with true genetic values"))
    if name != BASELINE and np.isfinite(first["difference"]):
        gain = f"{first['difference']:+.3f} ± {first['difference_margin']:.3f}"
        shown.append((gain, "difference from GBLUP, the usual method"))
    yield tiles(shown)
    yield tag("p", " ".join([wording.description(validation) + ".", *wording.remarks(validation)]))
    yield table(wording.readable_scores(validation).drop(columns="seconds"))
    details = wording.readable_details(validation)
    if len(details) > _SHOWN_SUBSETS:
        yield folded(f"The correlation in {len(details):,} subsets", [table(details)])
    elif len(details):
        yield table(details)


def _accuracy(validation: Validation, model: Any) -> float | None:
    """An estimate of the accuracy, where a sound one can be had.

    Legarra and Reverter's assumes a dispersion near 1. The correlation over the root of a record's
    genetic share is unsound with weights, for individuals whose own records train, within levels
    that hold relatives, and with a vague heritability.
    """
    first, tested = validation.scores.iloc[0], validation.tested
    if not first["correlation"] > first["margin"]:
        return None
    if np.isfinite(first.get("lr_accuracy", np.nan)):
        dispersed = abs(first["lr_dispersion"] - 1) <= 2 * _SLOPE_TOLERANCE
        return float(first["lr_accuracy"]) if dispersed else None
    if validation.known_share or np.ptp(tested.weights) or np.mean(tested.cells >= 0) > 0.1:
        return None
    if model is None or not (share := genetic_share(model)):
        return None
    estimate = float(first["correlation"] / np.sqrt(share))
    return estimate if estimate < 1 else None


def trust(validation: Validation, models: Sequence[Any]) -> Iterator[str]:
    """What speaks for the predictions, and what against."""
    yield tag("h3", "Can I trust it?")
    found = [*_signal(validation), *_spread(validation)]
    found += [Finding("note", sentence) for sentence in validation.verdicts()]
    details = validation.details
    for row in details[details["subset"] == WITHIN_FAMILIES][:1].itertuples():
        found.append(
            Finding(
                "note",
                f"Within families the correlation is {row.correlation:.2f} ± {row.margin:.2f}. "
                "That is what counts in choosing among sibs.",
            )
        )
    found.append(Finding("note", _SCHEMES[validation.kind]))
    cautions = (note for model in models for note in model.cautions().values())
    yield findings([*found, *(Finding("warning", note) for note in [*cautions, *validation.notes])])


def _signal(validation: Validation) -> Iterator[Finding]:
    correlation, margin = validation.scores.iloc[0][["correlation", "margin"]]
    if np.isnan(correlation):
        yield Finding("warning", "The tested records are too few, or too alike, to be scored.")
        return
    span = (
        f"(95% interval {max(correlation - margin, -1):.2f} to {min(correlation + margin, 1):.2f})"
    )
    if correlation <= margin:
        yield Finding(
            "warning",
            f"The predictions are not clearly better than chance {span}. Do not select on them "
            "without more evidence.",
        )
        return
    yield Finding("good", f"The predictions are clearly better than chance {span}.")
    if margin > _WIDE_MARGIN:
        yield Finding("warning", "The interval is wide, so the scores are only a rough guide.")


def _spread(validation: Validation) -> Iterator[Finding]:
    """The finding on the slope, which for its size is as uncertain as the correlation."""
    correlation, margin, slope = validation.scores.iloc[0][["correlation", "margin", "slope"]]
    if not correlation > margin or np.isnan(slope):
        return
    delivered = f"a predicted difference of 1 was {slope:.2f} in the records"
    if abs(slope - 1) <= _SLOPE_TOLERANCE:
        yield Finding("good", f"Differences are of the right size: {delivered}.")
    elif abs(slope - 1) <= abs(slope) * margin / correlation:
        yield Finding("note", f"Within chance, differences are of the right size: {delivered}.")
    else:
        fault = "overstated" if slope < 1 else "understated"
        yield Finding("warning", f"Differences are {fault}: {delivered}.")


def evidence(validation: Validation) -> Iterator[str]:
    """The pictures and the tables behind the scores."""
    if validation.forward is not None:
        yield tag("h3", "Did the breeding values hold?")
        yield tag(
            "p",
            "Each period's values from before its records came are set against those from all "
            "records (Legarra and Reverter's method). A bias above 0 means that the young were "
            "overrated. A dispersion below 1 means that their values were spread too widely. The "
            "correlation tells how little the ranking changed.",
        )
        yield table(wording.readable_forward(validation))
    yield tag("h3", "Predictions against records")
    pictures = []
    for name in (name for name in validation.models if name not in PLAIN):
        figure = plot_predictions(*validation.scored_pairs(name))
        figure.axes[0].set_title(plain(name))
        caption = "what was scored, as deviations from the records that each is compared with."
        pictures.append(picture(figure, f"{name}: {caption}"))
    if len(validation.fold_scores) > len(validation.models):
        pictures.append(picture(plot_folds(validation), "The correlation in each fold."))
    yield gallery(pictures)
    yield folded("Scores of each fold", [table(validation.fold_scores)])
