"""With a given penalty, SparseNet minimises the stated objective."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import ElasticNet

import network_reference as reference
import sparsegs as sg
from sparsegs import _core
from sparsegs.sparse.training import BranchPlan, fit_options, train
from storages import imputed, random_counts


@pytest.fixture(scope="module")
def data():
    counts = random_counts(150, 30, missing=0.02)
    X = imputed(counts)
    noise = np.random.default_rng(0).normal(size=150)
    return counts, X, 7 + 2 * X[:, 0] - X[:, 1] + 2 * X[:, 2] * X[:, 3] + noise


def violation(model, X, y, l1, l2=0.0, weights=1.0):
    parameters = reference.flatten(model.coefs_, model.intercepts_)
    gradient = reference.loss_gradient(model.coefs_, model.intercepts_, X, y, weights)
    return np.abs(reference.subgradient(parameters, gradient + 2 * l2 * parameters, l1)).max()


def test_a_deep_network_that_collapses_is_started_again(shared):
    G = pd.read_csv(shared / "data/jersey_G.csv", index_col=0).to_numpy()
    milk = pd.read_csv(shared / "data/jersey.csv")["milk"].to_numpy()
    y = 2 * (milk - milk.min()) / np.ptp(milk) - 1
    for seed in range(8):
        model = sg.SparseNet((4, 4, 4), l1=1, standardize=False, random_state=seed).fit(G, y)
        assert model.history_[-1] < len(y) * y.var() / 2


@pytest.mark.parametrize("hidden", [(), (3,), (3, 2)])
@pytest.mark.parametrize("packed", [True, False])
def test_the_fit_is_a_stationary_point(data, variant, hidden, packed):
    counts, X, y = data
    weights = np.linspace(0.5, 3, len(y))
    model = sg.SparseNet(hidden, l1=20.0, l2=0.5, standardize=False, tol=0)
    model.fit(sg.Genotypes(counts) if packed else X, y, sample_weight=weights)
    assert [weights.shape[1] for weights in model.coefs_] == [*hidden, 1]
    assert 3 <= len(model.selected_markers_) < 30
    assert violation(model, X, y, 20.0, 0.5, weights) < 0.05
    value = reference.objective(model.coefs_, model.intercepts_, X, y, 20.0, 0.5, weights)
    assert model.history_[-1] == pytest.approx(value, rel=1e-5)
    np.testing.assert_allclose(
        model.predict(counts), reference.output(model.coefs_, model.intercepts_, X)
    )


def test_layers_and_markers_have_their_own_penalties(data):
    _, X, y = data
    factors = np.r_[1e6, np.ones(28), 0]
    model = sg.SparseNet((2,), l1=[15.0, 4.0], marker_penalties=factors, standardize=False, tol=0)
    model.fit(X, y)
    l1 = reference.flatten([np.outer(15 * factors, [1, 1]), np.full((2, 1), 4)], [[15, 15], [0]])
    assert violation(model, X, y, l1) < 0.05
    assert 0 not in model.selected_markers_
    assert 29 in model.selected_markers_


def test_standardize_puts_the_penalty_on_unit_scales(data):
    _, X, y = data
    model = sg.SparseNet((3,), l1=5.0, tol=0).fit(X, y)
    coefs = [model.coefs_[0] * X.std(axis=0)[:, None], model.coefs_[1] / y.std()]
    intercepts = [
        model.intercepts_[0] + X.mean(axis=0) @ model.coefs_[0],
        model.intercepts_[1] / y.std(),
    ]
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    gradient = reference.loss_gradient(coefs, intercepts, scaled, y / y.std())
    parameters = reference.flatten(coefs, intercepts).round(12)
    assert parameters.any()
    assert np.abs(reference.subgradient(parameters, gradient, 5.0)).max() < 0.01


def test_no_hidden_layer_is_the_elastic_net(data):
    _, X, y = data
    model = sg.SparseNet((), l1=30.0, l2=15.0, standardize=False, tol=0).fit(X, y)
    expected = ElasticNet(30 / len(y), l1_ratio=0.5, tol=1e-12).fit(X, y)
    np.testing.assert_allclose(model.coefs_[0][:, 0], expected.coef_, atol=1e-4)
    np.testing.assert_allclose(model.intercepts_[0], expected.intercept_, atol=1e-3)


@pytest.mark.parametrize("share", [0.5, 1.0])
def test_the_group_penalty_removes_whole_markers(data, share):
    _, X, y = data
    model = sg.SparseNet((3,), l1=8.0, group_share=share, standardize=False, tol=0).fit(X, y)
    signal = -2 * (y - model.predict(X))
    gradient = reference.backward(model.coefs_, model.intercepts_, X, signal)[0][0]
    weights, plain, group = model.coefs_[0], 8 * (1 - share), 8 * share
    norms = np.linalg.norm(weights, axis=1)
    assert 4 <= np.count_nonzero(norms) < 30
    pull = np.linalg.norm(reference.subgradient(weights, gradient, plain)[norms == 0], axis=1)
    assert pull.max() < group * 1.01
    smooth = gradient[norms > 0] + group * weights[norms > 0] / norms[norms > 0, None]
    assert np.abs(reference.subgradient(weights[norms > 0], smooth, plain)).max() < 0.08


def test_covariates_are_fitted_jointly_and_unpenalised(data):
    _, X, y = data
    year = np.random.default_rng(1).integers(2000, 2020, len(y)) + X[:, 0]
    covariates = np.c_[year, year**2]
    y = y + 0.01 * (year - 2010) ** 2
    model = sg.SparseNet((2,), l1=20.0, standardize=False, tol=0).fit(X, y, covariates=covariates)
    residuals = y - model.predict(X, covariates)
    basis = np.linalg.qr(covariates - covariates.mean(axis=0))[0]
    assert np.abs(basis.T @ residuals).max() < 1e-3
    assert violation(model, X, residuals + model.predict(X), 20.0) < 0.05


@pytest.mark.parametrize("dense", [True, False])
def test_a_mixed_model_loss_is_generalised_least_squares(data, variant, dense):
    """Both forms of the loss give the lasso on whitened data, and true out-of-fold errors."""
    counts, X, y = data
    Z = np.random.default_rng(2).normal(size=(len(y), 40)) + 0.2 * X[:, :1]
    y, weights = y + Z.sum(axis=1) / 3, np.linspace(0.5, 2, len(y))
    V = np.diag(1 / weights) + Z @ Z.T / 8
    inverse = np.linalg.inv(V)
    P = inverse - np.outer(inverse.sum(axis=0), inverse.sum(axis=0)) / inverse.sum()
    records = _core.Records(y, weights, _core.Inputs.dense(Z), np.full(40, 8.0))
    if dense:
        records = _core.Records(y, weights, projection=_core.Inputs.dense(P))
    plan, options = BranchPlan(sg.Genotypes(counts).inputs(), [], [], []), fit_options(150, 1, 0)

    options.l2 = 0
    tuned = train([plan], records, options, 1)
    errors = np.array(
        [P @ (y - net[0][0].predict(plan.inputs)) / P.diagonal() for net in tuned.networks]
    )
    assert np.abs(errors - tuned.validation_residuals).min(axis=0).max() < 5e-3

    options.l1, options.standardize, options.tolerance = 25.0, False, 0
    effects = train([plan], records, options, 1).average[0][0].full_coefs()[0][:, 0]
    assert effects.any()
    assert np.abs(reference.subgradient(effects, -2 * X.T @ P @ (y - X @ effects), 25)).max() < 0.05
