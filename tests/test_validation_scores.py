import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparsegs.validation import scores

Z = 1.959964


def scored(y, predicted, **columns):
    """Each record is an individual of its own in one fold, unless the `columns` differ."""
    predicted, zeros = np.atleast_2d(predicted), np.zeros(len(y), int)
    plain = {"weights": zeros + 1.0, "centres": np.zeros_like(predicted), "cells": zeros - 1}
    plain |= {"spreads": np.ones_like(predicted), "individuals": np.arange(len(y))}
    plain |= dict.fromkeys(["repeats", "folds", "strata"], zeros)
    return scores.Scores(scores.Tested(target=y, predicted=predicted, **plain | columns))


@given(st.integers(0, 999), st.sampled_from([1e-150, 1, 1e150]))
def test_scores_equal_the_textbook_formulas(seed, unit):
    rng = np.random.default_rng(seed)
    y, x, counts = *rng.normal(100, 1, (2, 30)), rng.integers(1, 4, 30)
    found = scored(y * unit, x * unit, weights=counts).means[:, 0] / [1, unit, unit, 1]
    y, x = y.repeat(counts), x.repeat(counts)
    rmse = np.sqrt(np.mean((x - y) ** 2))
    assert found == pytest.approx(
        [np.corrcoef(x, y)[0, 1], rmse, np.mean(x - y), np.polyfit(x, y, 1)[0]]
    )


@given(st.integers(0, 999))
def test_the_margin_of_a_difference_is_the_plain_jackknife(seed):
    rng = np.random.default_rng(seed)
    y, *models = rng.normal(size=400) + rng.normal(size=(3, 400))
    individuals, folds = np.arange(400) // 4, np.arange(400) % 2

    def gain(kept):
        parts = [np.corrcoef(np.array([y, *models])[:, kept & (folds == k)]) for k in (0, 1)]
        return np.mean([part[0, 1] - part[0, 2] for part in parts])

    changes = np.array([gain(individuals != k) for k in range(100)]) - gain(individuals >= 0)
    found = scored(y, models, individuals=individuals, folds=folds)
    margin = found.margins(np.array([[1.0, -1.0]]), overlapping=False, folds_differ=False)
    assert margin[0] == pytest.approx(Z * np.sqrt(0.99 * changes @ changes), rel=1e-3)


def test_a_few_records_do_not_count_as_much_as_a_fold():
    x, folds = np.arange(100.0), 1 * (np.arange(100) >= 96)
    assert scored(np.where(folds, -x, x), x, folds=folds).means[0, 0] == pytest.approx(0.92 / 1.08)


def test_folds_that_differ_widen_the_interval():
    rng, folds = np.random.default_rng(0), np.arange(4000) % 4
    x = rng.normal(size=4000)
    found = scored(x * folds / 2 + rng.normal(size=4000), x, folds=folds)
    alike, unlike = (found.margins(np.eye(1), True, differ)[0] for differ in (False, True))
    assert unlike == pytest.approx(3.182 * found.by_part[0].std(ddof=1) / 2, rel=1e-3)
    assert alike < unlike / 5


def ridge(x, y):
    """The intercept and the effects, with the likeliest of a few variance ratios, 0 among them."""
    z, ratios = x - x.mean(axis=0), np.array([0, 0.1, 0.3, 1, 3]) / x.shape[1]
    values, vectors = (part[..., 1:] for part in np.linalg.eigh(z @ z.T))
    rotated, variances = vectors.T @ y, 1 + ratios[:, None] * values
    best = np.argmin(
        np.log(variances).sum(1) + len(values) * np.log((rotated**2 / variances).sum(1))
    )
    effects = z.T @ (vectors @ (rotated * ratios[best] / variances[best]))
    return y.mean() - x.mean(axis=0) @ effects, effects


@pytest.mark.parametrize(("count", "heritability"), [(40, 0), (40, 0.6), (60, 0.6)])
def test_correlations_are_unbiased_and_their_intervals_cover(count, heritability):
    rng, folds, errors, margins = np.random.default_rng(0), np.arange(count) % 5, [], []
    for _ in range(150):
        x, true = rng.normal(size=(count, 60)), rng.normal(size=60)
        true *= np.sqrt(heritability / (true @ true))
        y = x @ true + rng.normal(size=count) * np.sqrt(1 - heritability)
        (predicted, centres, spreads), truth = np.zeros((3, 1, count)), 0
        for test in (folds == k for k in range(5)):
            intercept, effects = ridge(x[~test], y[~test])
            values = intercept + x @ effects
            predicted[0, test] = values[test]
            centres[0, test], spreads[0, test] = values[~test].mean(), values[~test].std()
            truth += effects @ true / (np.linalg.norm(effects) or 1) / 5
        found = scored(y, predicted, folds=folds, centres=centres, spreads=spreads)
        errors.append(found.means[0, 0] - truth)
        margins.append(found.margins(np.eye(1), overlapping=True, folds_differ=False)[0])
    assert abs(np.mean(errors)) < 0.04
    assert np.mean(np.abs(errors) < margins) > 0.93
    assert np.mean(margins) < 1.25 * Z * np.sqrt(2 / count)
