"""The solvers for one block: arrow, and lowrank on a cascade."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import momentsos as ms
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
