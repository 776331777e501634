"""The summary of a joint model, in a breeder's words."""

from typing import Any

import numpy as np
import pandas as pd

from ..mixed.terms import RESIDUAL

_LISTED_TRAITS = 12
_LISTED_CORRELATIONS = 6
_LONGEST_HEADING = 14


def describe_joint(model: Any, kind: str) -> list[str]:
    """Lines on a `JointVarianceModel`, of which the first begins with `kind`."""
    count, whole = len(model.traits_), model.variances.whole
    noun = "environments" if model.environments_ else "traits"
    lacking = f" ({model.n_ungenotyped_:,} without genotypes)" if model.n_ungenotyped_ else ""
    markers = f", {model.n_features_in_:,} markers" if model.n_features_in_ else ""
    how = "given covariances"
    if whole.stop_reason != "given":
        shape = f"factor-analytic covariances ({whole.factors} factors)"
        how = f"{shape if whole.factors else 'unstructured covariances'} by REML"
    lines = [
        f"{kind} of {count} {noun} jointly: {model.n_records_:,} records{lacking}{markers}",
        f"Mixed model: {model.form_} form, {how}",
        *_heritabilities(model),
    ]
    if model.line_means is not None and model.line_means[-1] >= 0:
        lines.append(
            f"Heritability of a line's mean across environments: {model.line_means[-1]:.3f}"
        )
    if count > 1 and model.heritable_:
        lines += _correlations("Genetic correlations", *model.correlations())
    additive = model.variances.additive
    if whole.names == additive.names and not np.array_equal(whole.values, additive.values):
        lines.append("These are weak or uncertain, so the values use smaller ones.")
    if count > 1 and not model.environments_:
        lines += _correlations("Residual correlations", *model.correlations(RESIDUAL))
    if blends := [gain.sparse.weights for gain in model.gains if gain.sparse]:
        weights = pd.DataFrame(blends).mean()
        lines.append("Blend, on average: " + ", ".join(f"{k} {v:z.2f}" for k, v in weights.items()))
    return lines


def _heritabilities(model: Any) -> list[str]:
    values, typical = model.heritability_, model.heritability_at_mean_weight
    if len(values) > _LISTED_TRAITS:
        record = "a record" if model.mean_weight == 1 else "a record of mean weight"
        return [f"Heritability of {record}: {_spread(typical.to_numpy())}"]
    table = pd.DataFrame({"records": [f"{count:,}" for count in model.counts]}, model.traits_)
    table["heritability (SE)"] = list(map(_with_error, values, model.heritability_error_))
    if model.mean_weight != 1:
        table["at the mean weight"] = [_with_error(value, np.nan) for value in typical]
    if model.line_means is not None and not np.isnan(model.line_means[:-1]).all():
        table["of a line's mean"] = [_with_error(value, np.nan) for value in model.line_means[:-1]]
    return _indented(table)


def _correlations(title: str, values: pd.DataFrame, errors: pd.DataFrame) -> list[str]:
    pairs = np.tril_indices(len(values), -1)
    if np.isnan(values.to_numpy()[pairs]).all():
        return []
    if len(values) > _LISTED_CORRELATIONS:
        return [f"{title}: {_spread(values.to_numpy()[pairs])}"]
    cells = np.full(values.shape, "", object)
    cells[pairs] = list(map(_with_error, values.to_numpy()[pairs], errors.to_numpy()[pairs]))
    names = list(values.index)
    if max(map(len, names)) > _LONGEST_HEADING:  # the empty first row then explains its number
        numbers = [str(number + 1) for number in range(len(names))]
        labels = [f"{number} {name}" for number, name in zip(numbers, names, strict=True)]
        table = pd.DataFrame(cells, labels, numbers)
    else:
        table = pd.DataFrame(cells, names, names).iloc[1:]
    return [f"{title} (SE):", *_indented(table.iloc[:, :-1])]


def _with_error(value: float, error: float) -> str:
    if np.isnan(value):
        return "-"
    return f"{value:.2f}" + ("" if np.isnan(error) else f" ({error:.2f})")


def _spread(values: np.ndarray) -> str:
    low, middle, high = np.nanquantile(values, [0, 0.5, 1])
    return f"median {middle:.2f}, from {low:.2f} to {high:.2f}"


def _indented(table: pd.DataFrame) -> list[str]:
    return [f"  {line}".rstrip() for line in table.to_string().splitlines()]
