"""Derivatives of factored polynomials."""

import numpy as np

import momentsos as ms
from momentsos.algebra.evaluation import gradient, sparse_hessian


def test_second_derivatives_against_differences():
    rng, x = np.random.default_rng(0), ms.variables("x", 3)
    flat = ms.stack([(x.sum() - 1) ** 3 * x[0], x[1] ** 2 * x[2] + x[0], x[0] * 0 + 2]).flat
    point, weights, step = rng.normal(size=(3, 3))
    slopes = [gradient(flat, point + side * 1e-6 * step, weights) for side in (1, -1)]
    found = sparse_hessian(flat, point, weights) @ step
    np.testing.assert_allclose(found, (slopes[0] - slopes[1]) / 2e-6, rtol=1e-6)
