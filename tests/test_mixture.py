"""The marker mixture's sampler, against the exact posterior of a few markers."""

import _thread
import dataclasses
import functools
import itertools
import threading

import numpy as np
import pytest
import scipy.linalg
from scipy.special import betaln, logsumexp, softmax
from scipy.stats import beta

from sparsegs import _core
from sparsegs.sparse import mixture
from sparsegs.sparse.mixture import Mixture
from storages import STORAGES, imputed, random_counts

SIZES = (0.01, 0.05, 0.5)
LONG = {"sizes": SIZES, "tolerance": 0, "max_sweeps": 20_000}
packed = STORAGES["packed"]


def fit_mixture(inputs, y, weights=(), *, covariates=None, projection=None, factors=(), **settings):
    covariates, projection = (
        None if values is None else _core.Inputs.dense(values)
        for values in (covariates, projection)
    )
    records = _core.Records(y, weights, covariates, projection=projection, factors=factors)
    return mixture.fit_mixture(inputs, records, **settings)


@functools.cache
def log_prior(counts):
    """Of one assignment with these counts in the four parts, for markers that make one run."""
    zero, small, medium, large = counts
    shares = np.minimum(np.array([0.5, 0.35, 0.15]) * 0.3 / 0.7 / sum(counts) / SIZES, 0.33)
    sizeable = shares[1:].sum()

    def shapes(mean):
        return np.array([0.25, 0.25 * (1 / mean - 1)])

    # Quantiles of the overall share, and the beta-binomial chance of the run at each.
    q = beta.ppf((np.arange(4000) + 0.5) / 4000, *shapes(sizeable)).clip(1e-12, 1 - 1e-12)
    run = betaln(15 * q + medium + large, 15 * (1 - q) + zero + small) - betaln(
        15 * q, 15 * (1 - q)
    )
    return (
        logsumexp(run)
        + betaln(*shapes(shares[2] / sizeable) + np.array([large, medium]))
        + betaln(*shapes(shares[0] / (1 - sizeable)) + np.array([small, zero]))
    )


def exact_posterior(X, y, covariance, fixed):
    """Effects, probabilities and residual variance, summed over all assignments to the parts."""
    X = imputed(X)
    markers, variances = X.shape[1], X.var(axis=0)
    prior = np.c_[
        np.zeros(markers),
        np.outer(np.ones(markers) / variances.mean(), SIZES[:2]),
        SIZES[2] / variances,
    ]
    contrasts = scipy.linalg.null_space(fixed.T)
    white = np.linalg.solve(np.linalg.cholesky(contrasts.T @ covariance @ contrasts), contrasts.T)
    X, y = white @ X, white @ y
    logs, results = [], []
    for parts in map(np.array, itertools.product(range(4), repeat=markers)):
        own, counts = prior[range(markers), parts], np.bincount(parts, minlength=4)
        system = np.eye(markers) + own[:, None] * (X.T @ X)
        effects = np.linalg.solve(system, own * (X.T @ y))
        squares = y @ (y - X @ effects)
        logs.append(
            log_prior(tuple(counts))
            - np.linalg.slogdet(system)[1] / 2
            - len(y) / 2 * np.log(squares)
        )
        results.append(np.r_[effects, parts >= 2, squares / (len(y) - 2)])
    return np.split(softmax(logs) @ np.array(results), [markers, 2 * markers])


def assert_exact(found, X, y, covariance, fixed):
    effects, probabilities, (residual_variance,) = exact_posterior(X, y, covariance, fixed)
    assert found.effects == pytest.approx(effects, abs=0.01)
    assert found.probabilities == pytest.approx(probabilities, abs=0.02)
    assert found.residual_variance == pytest.approx(residual_variance, rel=0.01)
    assert found.values == pytest.approx((imputed(X) - found.means) @ found.effects, abs=1e-4)


def small_trial(seed, records=139):
    rng = np.random.default_rng(seed)
    X = random_counts(records, 4, missing=0.05, seed=seed)
    X[: records * 3 // 4, 1] = X[: records * 3 // 4, 0]
    return X, 5 + imputed(X) @ [0.6, 0, -0.25, 0] + rng.normal(size=records), rng


@pytest.mark.parametrize(
    ("storage", "records"), [("packed", 203), ("packed", 530), ("float32 rows", 203)]
)
@pytest.mark.usefixtures("variant")
def test_plain_records_give_the_exact_posterior(storage, records):
    X, y, _ = small_trial(0, records)
    found = fit_mixture(STORAGES[storage](X), y, **LONG)
    assert_exact(found, X, y, np.eye(records), np.ones((records, 1)))


@pytest.mark.parametrize("case", ["plain", "weights", "outlier", "projection"])
@pytest.mark.usefixtures("variant")
def test_rounded_residuals_follow_the_chain_of_floats(case):
    """With one seed, the chains of calls and of their dense copy make the same draws."""
    X, y, rng = small_trial(3, 2250)
    weights = np.exp(2 * rng.normal(size=2250)) if case == "weights" else ()
    y[7] += 300 * (case == "outlier")
    loss = {"projection": np.eye(2250) - 1 / 2250} if case == "projection" else {}
    rounded, floats = (
        fit_mixture(STORAGES[storage](X), y, weights, max_sweeps=20, **loss)
        for storage in ("packed", "float32 rows")
    )
    assert np.abs(rounded.draws - floats.draws).max() < 0.02 * floats.draws.std(axis=0).max()
    assert rounded.residual_variance == pytest.approx(floats.residual_variance, rel=1e-4)


@pytest.mark.parametrize("how", ["factors", "ridge", "projection", "dense projection"])
@pytest.mark.usefixtures("variant")
def test_weights_and_other_effects_give_the_exact_posterior(how):
    X, y, rng = small_trial(1)
    weights, ages = rng.uniform(1, 6, 139), rng.normal(size=(139, 1))
    herds, litters = rng.integers(20, size=139), np.arange(139) // 3
    y += 50 * herds + ages[:, 0] + 0.5 * rng.normal(size=47)[litters]
    fixed, random = np.c_[ages, np.eye(20)[herds]], np.eye(47)[litters]
    covariance = np.diag(1 / weights) + random @ random.T / 8
    factors = [(herds, 0), (herds // 4, 0)]
    if how == "factors":
        factors.append((2 * litters, 8))
        found = fit_mixture(packed(X), y, weights, covariates=ages, factors=factors, **LONG)
        unit = weights.mean()
    elif how == "ridge":
        options, columns = _core.MixtureOptions(), _core.Inputs.dense(np.c_[ages, random])
        options.sizes, options.tolerance, options.max_sweeps = LONG.values()
        records = _core.Records(y, weights, columns, [0, *[8] * 47], factors=factors)
        found, unit = Mixture(**_core.fit_mixture(packed(X), records, options)), weights.mean()
    else:
        inverse = np.linalg.inv(covariance)
        P = (
            inverse
            - inverse @ fixed @ np.linalg.pinv(fixed.T @ inverse @ fixed) @ fixed.T @ inverse
        )
        inputs = packed(X) if how == "projection" else _core.Inputs.dense(X)
        found = fit_mixture(inputs, y - 50 * herds, projection=P, absorbed=21, **LONG)
        unit = P.diagonal().mean()
        scaled = imputed(X) / imputed(X).std(axis=0)
        assert found.information == pytest.approx(np.diag(scaled.T @ P @ scaled), rel=1e-3)
    found = dataclasses.replace(found, residual_variance=found.residual_variance / unit)
    assert_exact(found, X, y, unit * covariance, fixed)


@pytest.mark.parametrize("projected", [False, True])
def test_a_fold_is_predicted_from_the_other_records_alone(projected):
    X, y, _ = small_trial(2)
    folds = np.arange(139) % 3 - 1
    loss = {"projection": np.eye(139) - 1 / 139} if projected else {}
    found = fit_mixture(packed(X), y, folds=folds, **loss, **LONG)
    assert np.isnan(found.validation_residuals[folds < 0]).all()
    for fold in (0, 1):
        held = folds == fold
        effects = exact_posterior(X, y, np.eye(139), np.c_[np.ones(139), np.eye(139)[:, held]])[0]
        values = (imputed(X) - found.means) @ effects
        errors = y - values - np.mean((y - values)[~held])
        assert found.validation_values[held] == pytest.approx(values[held], abs=0.02)
        assert found.validation_residuals[held] == pytest.approx(errors[held], abs=0.02)


def polygenic(seed, records=1500, markers=800):
    rng = np.random.default_rng(seed)
    X = random_counts(records, markers, seed=seed)
    effects = rng.normal(size=markers) * (rng.random(markers) < 0.3)
    return X, effects / (X @ effects).std(), rng


def test_draws_are_calibrated_and_the_variances_right():
    X, effects, rng = polygenic(3, 3000)
    found = fit_mixture(packed(X[:2000]), X[:2000] @ effects + rng.normal(size=2000))
    candidates = X[2000:] - found.means
    errors = candidates @ (found.effects - effects)
    assert found.converged
    assert (candidates @ found.draws.T).var(axis=1).mean() == pytest.approx(errors.var(), rel=0.2)
    assert found.genetic_variance == pytest.approx(1, abs=0.15)
    assert found.residual_variance == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("frequency", [0.005, 0.05, 0.5])
def test_a_large_locus_is_found_at_any_frequency(frequency):
    X, effects, rng = polygenic(4)
    X[:, 17], effects[17] = rng.binomial(2, frequency, 1500), 0
    effects[17] = 0.4 / X[:, 17].std()
    found = fit_mixture(packed(X), X @ effects + rng.normal(size=1500))
    assert found.probabilities[17] > 0.95
    assert found.effects[17] == pytest.approx(effects[17], rel=0.25)


def test_the_share_of_small_effects_settles_within_the_default_sweeps():
    rng = np.random.default_rng(9)
    X, effects = random_counts(1600, 1500, seed=9), np.zeros(1500)
    effects[::100] = rng.normal(size=15)
    values = X @ effects / (X @ effects).std()
    found = fit_mixture(packed(X[:800]), values[:800] + rng.normal(size=800), heritability=0.5)
    assert found.shares[1] < 0.05  # it starts at 0.24


def test_a_sizeable_marker_raises_the_chances_of_its_run():
    X, _, rng = polygenic(10, markers=70)
    found = fit_mixture(packed(X), X[:, 25] / X[:, 25].std() + rng.normal(size=1500))
    chances = np.delete(found.probabilities, 25)
    assert found.probabilities[25] > 0.99
    assert np.median(chances[20:39]) > 2 * np.median(np.r_[chances[:20], chances[39:]])


def test_noise_gives_no_probable_marker():
    X, _, rng = polygenic(5)
    found = fit_mixture(packed(X), rng.normal(size=1500))
    assert found.probabilities.max() < 0.5
    assert found.genetic_variance < 0.1


def test_the_seed_alone_decides_the_result():
    X, effects, rng = polygenic(6)
    y, arguments = X @ effects + rng.normal(size=1500), {"folds": np.arange(1500) % 3}
    arguments["factors"] = [(rng.integers(50, size=1500), 2)]
    first, second, other = (
        fit_mixture(packed(X), y, threads=threads, seed=seed, **arguments)
        for threads, seed in ((1, 1), (4, 1), (1, 2))
    )
    np.testing.assert_equal(dataclasses.asdict(first), dataclasses.asdict(second))
    difference = np.var(first.values - other.values) / first.genetic_variance
    assert difference == pytest.approx(first.error + other.error, rel=0.5)


def test_sampling_stops_at_the_tolerance_or_says_that_it_did_not():
    X, effects, rng = polygenic(7)
    y = X @ effects + rng.normal(size=1500)
    rough, fine = (
        fit_mixture(packed(X), y, tolerance=value, max_sweeps=1000) for value in (0.01, 0.0002)
    )
    assert rough.sweeps < fine.sweeps
    assert fine.error <= 0.0002
    assert not fit_mixture(packed(X), y, max_sweeps=20).converged


def test_ctrl_c_stops_the_sampler():
    X, effects, _ = polygenic(8)
    inputs, timer = packed(X), threading.Timer(0.2, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        fit_mixture(inputs, X @ effects, tolerance=0, max_sweeps=10**9, threads=2)


@pytest.mark.parametrize("case", ["constant y", "constant X", "one record", "no noise", "huge"])
def test_degenerate_data_give_finite_results(case):
    X = random_counts(60, 30)
    X, y = {
        "constant y": (X, np.ones(60)),
        "constant X": (np.ones_like(X), X[:, 0]),
        "one record": (X[:1], X[:1, 0]),
        "no noise": (X, X[:, 0]),
        "huge": (X, 1e30 * X[:, :3].sum(axis=1)),
    }[case]
    found = fit_mixture(packed(X), y)
    assert all(np.isfinite(field).all() for field in dataclasses.astuple(found))
    assert np.std(found.values - y) <= (0.05 if case in ("no noise", "huge") else 1) * np.std(y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sizes": (1, 0.1, 2)}, "ascending sizes"),
        ({"chains": 1}, "chains must be between 2"),
        ({"heritability": np.nan}, "heritability"),
        ({"folds": np.array([0, 1])}, "expected 3 folds"),
        ({"folds": np.array([0, 0, 0])}, "must divide the records"),
        ({"folds": np.array([0, 1, -2])}, "a record's fold"),
        ({"weights": np.zeros(3)}, "all weights are zero"),
    ],
)
def test_malformed_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        fit_mixture(packed(np.eye(3)), np.arange(3.0), **arguments)
