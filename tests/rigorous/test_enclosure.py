import operator
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from truth import contains, is_exactly_semidefinite

from momentsos.rigorous.definiteness import cholesky_succeeds, proved_shift
from momentsos.rigorous.enclosure import Enclosure, product_bounds
from momentsos.rigorous.products import EnclosedMatrix, enclose_gram

doubles = st.floats(allow_nan=False, allow_infinity=False)
radii = st.one_of(st.just(0.0), st.floats(0, 1e30))
fractions = np.vectorize(Fraction, otypes=[object])


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul, operator.truediv])
@settings(max_examples=400)
@given(doubles, radii, doubles, radii)
def test_operations_enclose_every_corner(operation, a, a_radius, b, b_radius):
    result = operation(
        Enclosure(np.array(a), np.array(a_radius)), Enclosure(np.array(b), np.array(b_radius))
    )
    for left in (Fraction(a) - Fraction(a_radius), Fraction(a) + Fraction(a_radius)):
        for right in (Fraction(b) - Fraction(b_radius), Fraction(b) + Fraction(b_radius)):
            if right or operation is not operator.truediv:
                assert float(result.lower) <= operation(left, right) <= float(result.upper)


@settings(max_examples=300)
@given(st.lists(doubles, max_size=12))
def test_sums_are_enclosed(values):
    total = Enclosure.exact(values).sum()
    assert float(total.lower) <= sum(map(Fraction, values)) <= float(total.upper)


def test_exact_operations_add_no_radius():
    a, b = Enclosure.exact([3.0, 0.1, 1e20]), Enclosure.exact([0.25, 0.0, 2.0])
    assert not (a * b).radius.any()
    assert not (a / Enclosure.exact(4.0)).radius.any()
    total = Enclosure.exact([0.1, 1e10, 0.7, -0.1, -1e10, -0.7, 2.0]).sum()
    assert (total.mid, total.radius) == (2.0, 0.0)


def test_interval_products_with_infinite_ends():
    left = np.array([0.0, -np.inf, 0.0, 2.0]), np.array([np.inf, -1.0, 0.0, 3.0])
    right = np.array([1.0, -2.0, -np.inf, -1.0]), np.array([2.0, -1.0, np.inf, np.inf])
    lower, upper = product_bounds(left, right)
    assert lower.tolist() == [0, 1, 0, -3]
    assert upper.tolist() == [np.inf, np.inf, 0, np.inf]


def enclosed(matrix, radius=0.0):
    return EnclosedMatrix(sparse.csr_array(matrix), sparse.csr_array(radius * (matrix != 0)))


@given(st.integers(0, 10**6), st.sampled_from([1.0, 1e-170, 1e100]))
def test_matrix_products_are_enclosed(seed, scale):
    a, b = np.random.default_rng(seed).standard_normal((2, 5, 5)) * scale
    product = enclosed(a) @ enclosed(b)
    result = Enclosure(product.mid.toarray(), product.radius.toarray())
    assert contains(result, (fractions(a) @ fractions(b)).ravel())
    assert contains(enclose_gram(a[None]), (fractions(a) @ fractions(a).T).ravel())


@given(st.integers(0, 10**6), st.sampled_from([0.0, 1e-16, 1e-9, 1.0]))
def test_proved_shift_makes_a_nearly_singular_matrix_semidefinite(seed, deficit):
    factor = np.random.default_rng(seed).standard_normal((7, 4))
    matrix = factor @ factor.T - deficit * np.eye(7)
    shift = proved_shift(enclosed(matrix), np.zeros(7))
    assert is_exactly_semidefinite(fractions(matrix) + np.diag(fractions(shift)))
    assert shift.max() <= 10 * deficit + 1e-11


def test_proved_shift_covers_the_radius():
    shift = proved_shift(enclosed(np.ones((2, 2)), radius=0.25), np.zeros(2))
    assert is_exactly_semidefinite(
        fractions(np.array([[0.75, 1.25], [1.25, 0.75]]) + np.diag(shift))
    )


def test_sparse_cholesky_finds_the_least_eigenvalue_of_a_torus():
    ring = sparse.diags_array([1.0] * 4, offsets=[-1, 1, -59, 59], shape=(60, 60))
    torus, identity = sparse.kronsum(ring, ring), sparse.eye_array(3600)
    assert cholesky_succeeds(sparse.csr_array(torus + (4 + 1e-9) * identity))
    assert not cholesky_succeeds(sparse.csr_array(torus + (4 - 1e-9) * identity))
