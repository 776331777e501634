"""The mixed model's fast products and its probed likelihood, against plain NumPy."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import mixed_reference as reference
from sparsegs import _core
from sparsegs.mixed.algebra import Cholesky
from sparsegs.mixed.codes import Machine
from sparsegs.mixed.stochastic import FactoredLikelihood
from sparsegs.mixed.tall import Tall, Triangle

with_variants = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@with_variants
@given(n=st.integers(1, 300), m=st.integers(1, 1200), k=st.integers(1, 7))
def test_thin_products(variant, n, m, k):
    rng = np.random.default_rng(n)
    rows, right, left = (rng.standard_normal(shape, "f") for shape in [(n, m), (m, k), (n, k)])
    assert_allclose(Tall(2).times(rows, right), rows @ right.astype(float), atol=1e-5 * m**0.5)
    found = Tall(2).transpose_times(rows, left)
    assert_allclose(found, rows.T @ left.astype(float), atol=1e-5 * n**0.5)
    assert_array_equal(found, Tall(1).transpose_times(rows, left))


def test_quadratic_forms_over_several_strips_and_panels():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((2500, 300), "f")
    square = np.cov(rng.normal(size=(300, 900)))
    root = Triangle(Cholesky(square.copy()).inverse_root())
    one, three = (Tall(threads).squared_lengths(rows, root) for threads in (1, 3))
    assert_allclose(one, np.sum(rows * np.linalg.solve(square, rows.T).T, axis=1), rtol=1e-5)
    assert_array_equal(one, three)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-6), (np.float64, 1e-14)])
@with_variants
@given(n=st.integers(1, 70), m=st.integers(1, 40), spread=st.sampled_from([0.1, 1, 30]))
def test_sums_of_kernels(variant, dtype, tolerance, n, m, spread):
    points = np.random.default_rng(n).normal(0, spread / 3, (n + m, 9))
    rows, columns = points[:n], points[n:]
    block, own, theirs = rows @ columns.T, (rows**2).sum(axis=1), (columns**2).sum(axis=1)
    halves, terms = (own[:, None] + theirs) / 2, [(1.0, 0.5), (4.0, 2.0), (0.0, 0.1)]
    gaussians = sum(h * np.exp(rate * (block - halves)) for rate, h in terms[:2])
    linear = sum(h * rate * np.exp(-rate * halves) * block for rate, h in terms)
    for curved, expected in [(False, gaussians + 0.1 * block), (True, gaussians - linear)]:
        found = Machine().kernel_sum(block.astype(dtype), own, theirs, terms, curved)
        assert found.dtype == dtype
        assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def test_malformed_arguments_are_refused():
    with pytest.raises(ValueError, match="each row and column"):
        _core.sum_kernels(np.ones((2, 3)), np.ones(3), np.ones(3), [], False, 1)
    with pytest.raises(ValueError, match="3 rows"):
        _core.thin_product(np.ones((2, 3)), np.ones((2, 1)), False, 1)
    with pytest.raises(ValueError, match="not empty"):
        _core.thin_product(np.ones((2, 0)), np.ones((0, 1)), False, 1)


@given(seed=st.integers(0, 10_000))
def test_the_probed_terms_are_exact_but_for_their_traces(seed):
    counts, _, y = reference.population(200, 100, seed)
    rng, shares = np.random.default_rng(seed), np.array([0.3, 0.2, 0.5])
    weights, basis = rng.uniform(0.5, 2, 200), np.linalg.qr(rng.normal(size=(200, 3)))[0]
    kernels = [reference.kernel(name, counts, 200) for name in ("additive", "dominance")]
    terms = FactoredLikelihood(kernels, weights, seed, basis).terms(y, shares)
    P, determinants = reference.projection(shares, kernels, basis, weights)
    matrices = [*kernels, np.diag(1 / weights)]
    working = np.array([K @ P @ y for K in matrices])
    assert terms.log_determinant == pytest.approx(determinants, abs=1e-3)
    assert terms.sum_of_squares == pytest.approx(y @ P @ y, rel=1e-5)
    assert_allclose(terms.quadratics, working @ P @ y, rtol=1e-3)
    assert_allclose(
        terms.cubics, working @ P @ working.T, rtol=1e-3, atol=1e-4 * terms.cubics.max()
    )
    assert_allclose(terms.traces, [np.sum(P * K) for K in matrices], rtol=0.1)
