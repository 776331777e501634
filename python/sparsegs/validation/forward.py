"""Legarra and Reverter's (2018) check of breeding values: the early ones against the final ones."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import Floats
from .assembly import Fold
from .contestants import BASELINE
from .folds import values_of
from .scores import first_rows

STATISTICS = ("lr_bias", "lr_dispersion", "lr_correlation", "lr_accuracy")


def compare_with_whole(folds: list[Fold], wholes: dict[str, Any], X: Any) -> pd.DataFrame:
    """A row for each model, period and stratum. The `wholes` were fitted to all records."""
    study, rows = folds[0].study, []
    observations, strata = study.observations, study.strata
    needed = np.unique(np.concatenate([np.r_[fold.test, fold.reference] for fold in folds]))
    for name, model in wholes.items():
        final = np.full(len(observations), np.nan)
        final[needed] = values_of(model, X, observations.take(needed))["breeding_value"]
        if np.isnan(final).all():
            continue
        variances = _additive_variances(model if hasattr(model, "components") else wholes[BASELINE])
        for fold in folds:
            early, early_reference = fold.values(name, "breeding_value")
            for stratum in np.unique(strata[fold.test]):
                own = np.flatnonzero(strata[fold.test] == stratum)
                own = own[first_rows(study.scheme.individuals[fold.test[own]])]
                # Each fit has its own base, so the two are aligned on the training records.
                shifts = (early_reference - final[fold.reference])[
                    strata[fold.reference] == stratum
                ]
                shift = shifts.mean() if len(shifts) else np.nan
                trait = (
                    "" if observations.traits is None else observations.traits[fold.test[own[0]]]
                )
                variance = variances.get(trait, variances.iloc[0])
                found = _statistics(early[own], final[fold.test[own]], shift, variance)
                rows.append((trait, name, fold.name, len(own), *found))
    return pd.DataFrame(rows, columns=["trait", "model", "fold", "individuals", *STATISTICS])


def _statistics(early: Floats, final: Floats, shift: float, variance: float) -> Floats:
    """The `STATISTICS`; `variance` is the additive one among these individuals."""
    bias = np.mean(early - final) - shift
    if len(early) < 3 or not (np.ptp(early) and np.ptp(final)):
        return np.array([bias, np.nan, np.nan, 0.0 if len(early) >= 3 else np.nan])
    (own, shared), (_, whole) = np.cov(early, final)
    accuracy = np.sqrt(np.clip(shared / max(variance, whole), 0, 1))
    return np.array([bias, shared / own, shared / np.sqrt(own * whole), accuracy])


def _additive_variances(model: Any) -> pd.Series:
    """Each trait's additive variance among the individuals, which is that of the first term."""
    table = model.components()
    table = table[table["trait"] == table["other_trait"]]
    additive, residual = (
        table[table["term"] == term].set_index("trait")
        for term in (table["term"].iloc[0], "residual")
    )
    return additive["share"] * residual["value"] / residual["share"]
