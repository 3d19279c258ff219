"""The solvers that use the structure of one block, the norms, and Krivine's hierarchy."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import fractions
from scipy import sparse
from scipy.optimize import linprog
from truth import contains, sign_vectors

import momentsos as ms
from momentsos.rigorous import norms
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.products import EnclosedMatrix, enclose_product
from momentsos.sdp.arrow.matrices import Arrow, Completion, Inverse

seeds = st.integers(0, 10**6)


def arrow_of(matrix, head):
    return Arrow(matrix.diagonal()[:head], matrix[head:, :head], matrix[head:, head:], np.ones(0))


def assert_same(arrow, matrix):
    difference = arrow.plus(-1, arrow_of((matrix + matrix.T) / 2, len(arrow.diagonal)))
    assert difference.dot(difference) < 1e-10 * arrow.dot(arrow)


@given(seeds, st.integers(1, 5), st.integers(1, 4))
def test_arrow_products_match_dense_ones(seed, head, tail):
    rng, size = np.random.default_rng(seed), head + tail
    matrices = rng.normal(size=(4, size, size))
    matrices += matrices.mT
    matrices[:, :head, :head] *= np.eye(head)
    primal, slack, middle, change = matrices + 3 * size * np.eye(size)

    def completed(matrix):
        whole, side = matrix.copy(), matrix[head:, :head]
        whole[:head, :head] += (side.T @ np.linalg.solve(matrix[head:, head:], side)) * (
            1 - np.eye(head)
        )
        return whole

    completion, inverse = Completion(arrow_of(primal, head)), Inverse(arrow_of(slack, head))
    assert completion.whole_factor() @ completion.whole_factor().T == pytest.approx(
        completed(primal)
    )
    assert_same(inverse.projected, np.linalg.inv(slack))
    response, carried = completion.response(arrow_of(middle, head), inverse)
    assert_same(response, completed(primal) @ middle @ np.linalg.inv(slack))
    derivative = (completed(primal + 1e-5 * change) - completed(primal - 1e-5 * change)) / 2e-5
    changed = completion.changed_response(
        arrow_of(change, head), arrow_of(middle, head), inverse, carried
    )
    assert_same(changed, derivative @ middle @ np.linalg.inv(slack))


@settings(max_examples=15)
@given(seeds)
def test_arrow_agrees_with_interior_on_any_quadratic_problem(seed):
    rng = np.random.default_rng(seed)
    x, s = ms.variables("x", 6, lower=-1, upper=2), ms.variables("s", 3, domain="spin")
    a, b, c = (rng.normal(size=(3, 6)) @ x for _ in range(3))
    constraints = [a * b <= 1, c + s >= -1.5, c[0] ** 2 == 0.3]
    problem = ms.minimize(s @ a + b[0] * c[1] + x.sum(), constraints)
    first, second = (
        ms.solve(problem, order=1, sparsity="dense", solver=solver, points=False)
        for solver in ("interior", "arrow")
    )
    assert second.bound == pytest.approx(first.bound, rel=1e-5, abs=1e-5)
    assert second.moments(problem.objective) == pytest.approx(first.bound, rel=1e-4, abs=1e-4)


def cascade(seed, width, norm=2):
    rng = np.random.default_rng(seed)
    t = ms.variables("t", width, domain="real" if norm == 2 else "spin")
    v, w = ms.variables("v", width), ms.variables("w", width)
    first, second, skip = rng.normal(size=(3, width, width)) / width**0.5
    constraints = [v * (first @ t - 2 * v) >= 0, w * (w - second @ v - skip @ t + 0.2) <= 0]
    return ms.maximize(rng.normal(size=width) @ w, constraints + [t @ t <= 3] * (norm == 2))


@pytest.mark.parametrize("solver", ["arrow", "lowrank"])
@settings(max_examples=8)
@given(seeds, st.sampled_from([2, "inf"]))
def test_bounds_are_proved_without_a_box(solver, seed, norm):
    problem = cascade(seed, 5, norm)
    options = {"order": 1, "sparsity": "dense", "points": False}
    result = ms.solve(problem, solver=solver, presolve=False, **options)
    assert ms.check(result.certificate)
    assert result.bound == pytest.approx(ms.solve(problem, **options).estimate, rel=1e-5)


def test_a_large_cascade_goes_to_lowrank_and_stops_at_a_target():
    problem, options = cascade(0, 40), {"order": 1, "presolve": False, "points": False}
    whole = ms.solve(problem, **options)
    assert (whole.solver, whole.point) == ("lowrank", None)
    for solver in ("lowrank", "arrow"):
        early = ms.solve(problem, target=2 * whole.bound, solver=solver, **options)
        assert 1.001 * whole.bound < early.bound < 2 * whole.bound


def test_an_infeasible_problem_passes_from_arrow_to_interior():
    rng = np.random.default_rng(0)
    x, y = ms.variables("x", 300, lower=-1, upper=1), ms.variables("y", 2, lower=-1, upper=1)
    products = y * (rng.normal(size=(2, 300)) @ x)
    problem = ms.minimize(x.sum(), [products.sum() >= 1, products[0] <= 0.2, products[1] <= 0.2])
    assert ms.relax(problem, order=1, sparsity="dense").solver == "arrow"
    assert ms.solve(problem, order=1, sparsity="dense").status == "infeasible"


def is_semidefinite(matrix):
    return sympy.Matrix(matrix.tolist()).is_positive_semidefinite


@settings(max_examples=25)
@given(seeds, st.integers(1, 3), st.integers(1, 4), st.sampled_from([1.0, 1e-170, 1e170]))
def test_norms_are_bounded_in_exact_arithmetic(seed, rows, columns, scale):
    rng = np.random.default_rng(seed)
    matrix = scale * rng.normal(size=(rows, 2)) @ rng.normal(size=(2, columns))
    enclosure, gram = Enclosure.exact(matrix), fractions(matrix) @ fractions(matrix).T
    norm = norms.spectral_norm_above(enclosure)
    assert is_semidefinite(Fraction(norm) ** 2 * np.eye(rows, dtype=int) - gram)
    assert norm / scale == pytest.approx(np.linalg.norm(matrix / scale, 2), rel=1e-10)
    factor = fractions(norms.compressed(enclosure).mid)
    assert is_semidefinite(factor @ factor.T - gram)
    assert (fractions(norms.row_norms_above(enclosure, 2)) ** 2 >= gram.diagonal()).all()
    other = rng.normal(size=(columns, 2))
    exact = (fractions(matrix) @ fractions(other)).ravel()
    assert contains(enclose_product(enclosure, Enclosure.exact(other)), exact)


def test_the_norm_of_a_huge_sparse_matrix():
    size = 20_000
    mid = sparse.diags_array([np.ones(size), -np.ones(size - 1)], offsets=[0, 1], format="csr")
    assert 2 - 1e-7 < norms.spectral_norm_above(EnclosedMatrix(mid, 0 * mid)) < 2.001


def sherali_adams(coefficients, count, degree):
    """The least of a multilinear function over locally consistent distributions, by HiGHS."""
    subsets = [s for k in range(degree + 1) for s in itertools.combinations(range(count), k)]
    rows = [
        [-np.prod([signs[own.index(i)] for i in s]) if set(s) <= set(own) else 0 for s in subsets]
        for own in itertools.combinations(range(count), degree)
        for signs in sign_vectors(degree)
    ]
    cost, ranges = (
        [coefficients.get(s, 0) for s in subsets],
        [(1, 1)] + [(-1, 1)] * (len(subsets) - 1),
    )
    return linprog(cost, rows, np.zeros(len(rows)), bounds=ranges).fun


@settings(max_examples=10)
@given(seeds, st.integers(2, 4))
def test_krivine_on_spins_is_sherali_adams(seed, degree):
    rng, s = np.random.default_rng(seed), ms.variables("s", 5, domain="spin")
    terms = {own: rng.normal() for k in (1, 2) for own in itertools.combinations(range(5), k)}
    objective = sum(c * s[own[0]] * (s[own[1]] if own[1:] else 1) for own, c in terms.items())
    result = ms.solve(ms.minimize(objective), krivine=degree)
    assert result.bound == pytest.approx(sherali_adams(terms, 5, degree), abs=1e-6)
    assert list(result.blocks) == [1]
    assert ms.check(result.certificate)


def test_krivine_on_a_box_with_constraints():
    x = ms.variables("x", lower=0, upper=1)
    bounds = [ms.solve(ms.minimize(x * (x - 1)), krivine=degree).bound for degree in (2, 3, 5)]
    assert bounds == pytest.approx([-1 / 2, -1 / 3, -3 / 10], abs=1e-6)
    y = ms.variables("y", 2, lower=0, upper=1)
    result = ms.solve(ms.minimize(y[0] * y[1] - y[0], [y.sum() == 1, y[0] <= 0.5]), krivine=2)
    assert (result.status, result.bound) == ("optimal", pytest.approx(-0.25, abs=1e-6))


def test_krivine_refusals():
    x = ms.variables("x", 300, lower=0, upper=1)
    with pytest.raises(ms.InputError, match="below the problem's degree"):
        ms.solve(ms.minimize(x[0] ** 3), krivine=2)
    with pytest.raises(ms.TooLargeError, match="lower degree"):
        ms.solve(ms.minimize(x.sum() ** 2), krivine=4)
