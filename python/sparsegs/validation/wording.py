"""A validation in words and rounded tables."""

import pandas as pd

from .contestants import BASELINE, PLAIN
from .result import Validation
from .scores import POOLED
from .study import ENVIRONMENT

_PRINTED_SUBSETS = 16


def summary(validation: Validation) -> str:
    """The scheme, the scores and the verdicts, for a terminal."""
    lines = [f"{validation.trait}: {description(validation)}", *remarks(validation)]
    lines += [_text(readable_scores(validation)), *verdicts(validation)]
    if len(details := readable_details(validation)):
        lines.append(_text(details[:_PRINTED_SUBSETS]))
    if len(details) > _PRINTED_SUBSETS:
        lines.append(f"{len(details) - _PRINTED_SUBSETS:,} more subsets are in the details.")
    if validation.forward is not None:
        lines.append("Breeding values before the records came, against those from all records:")
        lines.append(_text(readable_forward(validation)))
    return "\n".join(lines)


def description(validation: Validation) -> str:
    """The records and the scheme, in a line."""
    table = validation.predictions
    adjusted = ", adjusted for fixed effects" if "adjusted" in table else ""
    within = ", within environments" if "environment" in table else ""
    pooled = "; small folds are scored together" if POOLED in validation.scoring.folds else ""
    tested = f"{(table['repeat'] == 1).sum():,} records tested"
    return f"{tested}{within}{adjusted}; {validation.scheme}{pooled}"


def remarks(validation: Validation) -> list[str]:
    """Sentences on what was predicted and scored, where that is not plain."""
    found, first = [], validation.tested.repeats == 0
    if share := validation.known_share:
        found.append(
            f"{max(share, 0.01):.0%} of the tested records are of individuals that also have "
            "training records."
        )
    if ENVIRONMENT in validation.unseen:
        found.append("A new environment is predicted by the mean across the known ones.")
    if factors := [name for name in validation.unseen if name != ENVIRONMENT]:
        found.append(
            f"{(validation.tested.cells[first] >= 0).sum():,} records are in levels of "
            f"{' or '.join(factors)} that training lacks, and are compared within those levels."
        )
    if validation.outliers:
        found.append(f"Not scored, as gross outliers: {validation.outliers:,}.")
    if alone := (validation.predictions["repeat"] == 1).sum() - first.sum() - validation.outliers:
        found.append(f"Not scored, as alone in a level that training lacks: {alone:,}.")
    return found


def verdicts(validation: Validation) -> list[str]:
    """A sentence for each model, saying whether it differs from GBLUP."""
    sentences = []
    for model, row in validation.scores.drop(BASELINE).dropna(subset="difference").iterrows():
        gain, width = row["difference"], row["difference_margin"]
        side = "ahead of" if gain > 0 else "behind"
        side = side if abs(gain) > width else "not clearly different from"
        name = f"The {model}" if model in PLAIN else model
        if max(abs(gain), width) < 5e-4:
            sentences.append(f"{name} ranks the records as GBLUP does.")
            continue
        sentences.append(
            f"{name} is {side} GBLUP: the correlation differs by {gain:+.3f} "
            f"(95% interval {gain - width:+.3f} to {gain + width:+.3f})."
        )
    return sentences


def readable_scores(validation: Validation) -> pd.DataFrame:
    """The scores as rounded text."""
    table = validation.scores
    formats = {"rmse": "{:.4g}", "bias": "{:+.3g}", "slope": "{:.2f}", "seconds": "{:.1f}"}
    if table["bias"].isna().all():
        del formats["bias"]
    columns = {"model": validation.models, "correlation": _with_margins(table)}
    return pd.DataFrame(columns | _rounded(table, formats)).rename(columns={"rmse": "RMSE"})


def readable_details(validation: Validation) -> pd.DataFrame:
    """A row for each subset, with each model's correlation."""
    table, count = validation.details, len(validation.models)
    columns = {
        "subset": table["subset"][::count].tolist(),
        "records": [f"{records:,}" for records in table["records"][::count]],
    }
    by_model = {name: _with_margins(table[table["model"] == name]) for name in validation.models}
    return pd.DataFrame(columns | by_model)


def readable_forward(validation: Validation) -> pd.DataFrame:
    """The comparison of early and final breeding values, as rounded text."""
    table = validation.scores.filter(like="lr_").dropna(how="all")
    table = table.rename(columns=lambda name: name.removeprefix("lr_"))
    formats = dict.fromkeys(["dispersion", "correlation", "accuracy"], "{:.2f}")
    return pd.DataFrame({"model": [*table.index]} | _rounded(table, {"bias": "{:+.3g}"} | formats))


def _rounded(table: pd.DataFrame, formats: dict[str, str]) -> dict[str, list[str]]:
    return {
        name: [form.format(value) if pd.notna(value) else "undefined" for value in table[name]]
        for name, form in formats.items()
    }


def _with_margins(table: pd.DataFrame) -> list[str]:
    pairs = zip(table["correlation"], table["margin"], strict=True)
    return [f"{r:.3f} ± {width:.3f}" if pd.notna(r) else "undefined" for r, width in pairs]


def _text(table: pd.DataFrame) -> str:
    """The table in ASCII, with two spaces between its columns."""
    cells = table.map(lambda cell: " " + cell.replace(" ± ", " +/- "))
    return cells.rename(columns=" {}".format).to_string(index=False, col_space=9)
