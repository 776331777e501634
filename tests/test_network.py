"""The forward and backward passes, against snnR, NumPy and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import network_reference as reference
import published
from sparsegs import _core
from sparsegs.sparse.networks import Branch
from storages import STORAGES, imputed, random_counts

architectures = st.lists(st.integers(1, 8), max_size=4)


def check_passes(branch, inputs, X, signal):
    expected = reference.output(branch.coefs, branch.intercepts, X)
    np.testing.assert_allclose(branch.predict(inputs), expected, atol=1e-12)

    output, gradient, _ = _core.derivatives(inputs, branch, signal, 0.0)
    np.testing.assert_allclose(output + branch.intercepts[-1], expected, atol=1e-5)
    slopes = reference.backward(branch.coefs, branch.intercepts, X, signal)
    np.testing.assert_allclose(gradient, reference.flatten(*slopes), atol=1e-4)


@pytest.mark.parametrize("storage", STORAGES)
def test_matches_snnr(variant, storage):
    case = published.SNNR
    coefs, intercepts = ([np.array(a) for a in part] for part in case["parameters"].values())
    branch = Branch(4, np.arange(4), np.zeros(4), coefs, intercepts)
    X = np.array(case["x"])
    inputs = STORAGES[storage](X)
    if storage == "packed":
        inputs = _core.Inputs.packed(_core.pack(X, -1, 1), len(X), (1, np.nan, 0, -1))
    residuals = case["y"] - branch.predict(inputs)
    np.testing.assert_allclose(branch.predict(inputs), case["predictions"], rtol=1e-13)
    assert residuals @ residuals == pytest.approx(case["sum_of_squares"], rel=1e-13)

    output, gradient, subgradient = _core.derivatives(inputs, branch, -2 * residuals, case["l1"])
    np.testing.assert_allclose(output + intercepts[-1], case["predictions"], atol=1e-6)
    for ours, name in [(gradient, "gradient"), (subgradient, "minimum_norm_subgradient")]:
        np.testing.assert_allclose(ours, reference.flatten(**case[name]), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("storage", STORAGES)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=10)
@given(samples=st.integers(1, 200), markers=st.integers(1, 40), hidden=architectures)
def test_matches_numpy(variant, storage, samples, markers, hidden):
    rng = np.random.default_rng(samples)
    counts = random_counts(samples, markers, missing=0.1)
    X, signal = imputed(counts), rng.normal(size=samples)
    branch, inputs = reference.random_branch(X.mean(axis=0), hidden, rng), STORAGES[storage](counts)
    check_passes(branch, inputs, X, signal)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20)
@given(samples=st.integers(1, 2500), markers=st.integers(5, 100), hidden=architectures)
def test_rounded_passes_are_near_the_exact_ones(variant, samples, markers, hidden):
    rng = np.random.default_rng(samples)
    counts, signal = random_counts(samples, markers), rng.normal(size=samples)
    branch = reference.random_branch(counts.mean(axis=0), hidden, rng)
    inputs = STORAGES["packed"](counts)
    exact, rounded = (
        _core.derivatives(inputs, branch, signal, 0.0, flag) for flag in (False, True)
    )
    size = np.abs(branch.coefs[0]).max()
    np.testing.assert_allclose(rounded[0], exact[0], atol=1e-3 * size * markers**0.5)
    np.testing.assert_allclose(rounded[1], exact[1], atol=5e-3 * samples**0.5)


@pytest.mark.parametrize("sign", [-1, 1])
def test_rounded_sums_do_not_overflow(variant, sign):
    counts = np.repeat([[0.0], [2.0]], 1024, axis=0) * np.ones(64)
    branch = Branch(64, np.arange(64), np.ones(64), [np.full((64, 1), sign / 3)], [np.zeros(1)])
    signal = sign * (counts[:, 0] - 1)
    output, gradient, _ = _core.derivatives(STORAGES["packed"](counts), branch, signal, 0.0, True)
    np.testing.assert_allclose(output, sign / 3 * counts.sum(axis=1), atol=0.05)
    np.testing.assert_allclose(gradient, counts.T @ signal, rtol=1e-5)


@given(seed=st.integers(0, 10_000), hidden=architectures)
def test_neurons_without_weights_change_nothing(seed, hidden):
    rng = np.random.default_rng(seed)
    X, signal = random_counts(70, 9), rng.normal(size=70)
    branch = reference.random_branch(X.mean(axis=0), hidden, rng)
    for layer, width in enumerate(hidden):
        incoming, bias, outgoing = rng.random((3, width)) < 0.7
        branch.coefs[layer][:, incoming] = branch.intercepts[layer][bias] = 0
        branch.coefs[layer + 1][outgoing] = 0
    check_passes(branch, STORAGES["packed"](X), X, signal)


@pytest.mark.parametrize("storage", STORAGES)
def test_gradient_matches_finite_differences(variant, storage):
    rng = np.random.default_rng(0)
    counts, signal = random_counts(90, 12), rng.normal(size=90)
    branch, toward = (reference.random_branch(np.zeros(12), (4, 3), rng) for _ in range(2))
    toward.intercepts[-1][:] = 0
    inputs = STORAGES[storage](counts)

    def value(step):
        parts = {
            name: [
                a + step * b for a, b in zip(vars(branch)[name], vars(toward)[name], strict=True)
            ]
            for name in ("coefs", "intercepts")
        }
        return signal @ replace(branch, **parts).predict(inputs)

    gradient = _core.derivatives(inputs, branch, signal, 0.0)[1]
    slope = gradient @ reference.flatten(toward.coefs, toward.intercepts)
    assert slope == pytest.approx((value(1e-6) - value(-1e-6)) / 2e-6, rel=1e-4)


def test_tanh_is_accurate_from_tiny_to_saturated(variant):
    x = np.geomspace(1e-20, 1e20, 5000, dtype=np.float32) * np.resize(np.float32([1, -1]), 5000)
    branch = Branch(1, np.arange(1), np.zeros(1), [np.ones((1, 1))] * 2, [np.zeros(1)] * 2)
    output = _core.derivatives(_core.Inputs.dense(x[:, None]), branch, np.zeros(5000), 0.0)[0]
    np.testing.assert_allclose(output, np.tanh(x.astype(float)), rtol=4e-7)
    precise = branch.predict(_core.Inputs.dense(x[:, None]))
    np.testing.assert_allclose(precise, np.tanh(x.astype(float)), rtol=1e-15)


@given(hidden=architectures, seed=st.integers(0, 99))
def test_a_merged_branch_is_the_weighted_sum(hidden, seed):
    rng = np.random.default_rng(seed)
    inputs = _core.Inputs.dense(rng.normal(size=(20, 9)))
    branches = [
        replace(
            reference.random_branch(np.zeros(count), [width + count for width in hidden], rng),
            markers=rng.permutation(9)[:count],
        )
        for count in (3, 5, 1)
    ]
    shares = [0.5, -2.0, 0.25]
    expected = shares @ np.array([branch.predict(inputs) for branch in branches])
    np.testing.assert_allclose(Branch(9, *_core.merge(branches, shares)).predict(inputs), expected)


@pytest.mark.parametrize(
    "damage",
    [
        {"markers": np.array([0, 1, 3])},
        {"markers": np.array([0, 1, -1])},
        {"means": np.zeros(2)},
        {"coefs": [np.ones((3, 2)), np.ones((3, 1))]},
        {"intercepts": [np.ones(2), np.ones(2)]},
        {"intercepts": [np.ones(2)]},
        {"coefs": [], "intercepts": []},
    ],
)
def test_a_malformed_branch_is_refused(damage):
    branch = replace(reference.random_branch(np.zeros(3), [2], np.random.default_rng(0)), **damage)
    with pytest.raises(ValueError, match=r"layers|marker"):
        branch.predict(_core.Inputs.dense(np.ones((4, 3))))
