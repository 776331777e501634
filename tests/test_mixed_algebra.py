"""The mixed model's fast products and factorisations, against plain NumPy."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import mixed_reference as reference
from sparsegs import _core
from sparsegs.data.least_squares import LeastSquares, incidence
from sparsegs.mixed.conjugate_gradients import project
from sparsegs.mixed.predictors import gaussian_kernel
from sparsegs.mixed.sketch import LowRank
from sparsegs.mixed.strips import thin_product

with_variants = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@with_variants
@given(n=st.integers(1, 300), m=st.integers(1, 1200), k=st.integers(1, 7))
def test_thin_products(variant, n, m, k):
    rng = np.random.default_rng(n)
    rows, right, left = (rng.standard_normal(shape, "f") for shape in [(n, m), (m, k), (n, k)])
    assert_allclose(thin_product(rows, right, 2), rows @ right.astype(float), atol=1e-5 * m**0.5)
    found = thin_product(rows, left, 2, transpose=True)
    assert_allclose(found, rows.T @ left.astype(float), atol=1e-5 * n**0.5)
    assert_array_equal(found, thin_product(rows, left, 1, transpose=True))


def test_a_sketch_over_several_strips_and_panels():
    points = np.random.default_rng(0).standard_normal((2500, 900), "f")
    landmarks = np.arange(0, 2400, 8)
    columns = points @ points[landmarks].T
    one, three = (LowRank(columns.copy(), landmarks, threads) for threads in (1, 3))
    spanned = np.sum(columns * np.linalg.solve(columns[landmarks], columns.T).T, axis=1)
    assert_allclose(one.diagonal, spanned, rtol=3e-3)
    assert_allclose(one.loadings, three.loadings, atol=1e-4)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-6), (np.float64, 1e-14)])
@with_variants
@given(n=st.integers(1, 70), m=st.integers(1, 40), spread=st.sampled_from([0.1, 1, 30]))
def test_gaussian_kernels(variant, dtype, tolerance, n, m, spread):
    points = np.random.default_rng(n).normal(0, spread / 3, (n + m, 9))
    rows, columns = points[:n], points[n:]
    block, own, theirs = rows @ columns.T, (rows**2).sum(axis=1), (columns**2).sum(axis=1)
    for rate in (1.0, 4.0):
        found = gaussian_kernel(block.astype(dtype), own, theirs, rate, 2)
        assert found.dtype == dtype
        expected = np.exp(rate * (block - (own[:, None] + theirs) / 2))
        assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def test_malformed_arguments_are_refused():
    with pytest.raises(ValueError, match="each row and column"):
        _core.gaussian_kernel(np.ones((2, 3)), np.ones(3), np.ones(3), 1.0, 1)
    with pytest.raises(ValueError, match="3 rows"):
        _core.thin_product(np.ones((2, 3)), np.ones((2, 1)), False, 1)
    with pytest.raises(ValueError, match="not empty"):
        _core.thin_product(np.ones((2, 0)), np.ones((0, 1)), False, 1)


@given(seed=st.integers(0, 10_000), fixed=st.integers(1, 5))
def test_conjugate_gradients_give_the_projection(seed, fixed):
    rng = np.random.default_rng(seed)
    roots, weights = rng.normal(size=(40, 10)), rng.uniform(0.1, 5, 40)
    design, right = rng.normal(size=(40, fixed)), rng.normal(size=(40, 3))
    V = roots @ roots.T + np.diag(1 / weights)
    near = LeastSquares(sparse.csr_array(design), weights)
    P = reference.projection([1, 1], [roots @ roots.T], design, weights)[0]
    assert_allclose(project(V.__matmul__, near.project, right, 1e-7), P @ right, atol=1e-5)


@given(
    seed=st.integers(0, 10_000),
    counts=st.lists(st.sampled_from([1, 2, 30, 200, 500]), min_size=1, max_size=3),
    nested=st.booleans(),
)
def test_sparse_least_squares_equals_the_dense(seed, counts, nested):
    n, rng = 900, np.random.default_rng(seed)
    factors = [(rng.integers(count, size=n), count) for count in counts]
    factors += [(factors[0][0] // 3, counts[0])] * nested
    columns = [
        np.ones((n, 1)),
        *(incidence(*factor) for factor in factors),
        rng.normal(size=(n, 1)),
    ]
    design = sparse.hstack(list(map(sparse.csr_array, columns)), format="csr")
    weights, y = 10 ** rng.uniform(-1, 1, n), rng.normal(size=(n, 2))
    fit, root = LeastSquares(design, weights), np.sqrt(weights)[:, None]
    left, values, _ = np.linalg.svd(design.toarray() * root, full_matrices=False)
    basis = left[:, values > 1e-9]
    assert fit.normal.rank == basis.shape[1]
    assert_allclose(fit.residuals(y), y - basis @ (basis.T @ (y * root)) / root, atol=1e-6)
    assert_allclose(weights * fit.normal.quadratic_forms(design), (basis**2).sum(axis=1), atol=1e-6)
