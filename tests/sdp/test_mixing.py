"""The low-rank solver with inequalities."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from programs import unit_diagonal

import momentsos as ms
from momentsos import sdp
from momentsos.sdp.mixing import descent
from momentsos.sdp.mixing.quasi_newton import Pairs, lagrangian

seeds = st.integers(0, 10**6)


@pytest.mark.parametrize("is_dense", [False, True])
@pytest.mark.parametrize(("precision", "tolerance"), [(np.float64, 1e-6), (np.float32, 1e-4)])
def test_the_lagrangian_kernel_matches_its_definition(is_dense, precision, tolerance):
    rng = np.random.default_rng(0)
    lefts, rights = np.array(np.triu_indices(5, 1), dtype=np.uint32)
    costs, offsets, weights, matrix = *rng.normal(size=(3, 10)), rng.normal(size=(10, 10))
    starts, columns = np.arange(0, 101, 10, dtype=np.uint32), np.arange(100, dtype=np.uint32) % 10
    squares = np.zeros((2, 5 * is_dense, 5 * is_dense), precision)
    copies = np.zeros((2, 5, 3), precision)
    pairs = Pairs(lefts, rights, costs, starts, columns, matrix.ravel(), offsets, squares, copies)

    def defined(factor):
        factor = factor / np.linalg.norm(factor, axis=1, keepdims=True)
        entries = (factor @ factor.T)[lefts, rights]
        return (
            costs @ entries
            + ((weights - 2 * (matrix @ entries + offsets)).clip(min=0) ** 2).sum() / 4
        )

    factor, direction, gradient = rng.normal(size=(3, 5, 3))
    factor /= np.linalg.norm(factor, axis=1, keepdims=True)
    scratch = np.zeros((2, 10), precision)
    found = lagrangian(pairs, weights, 2.0, factor, gradient, np.zeros(10), scratch)
    slope = (defined(factor + 1e-6 * direction) - defined(factor - 1e-6 * direction)) / 2e-6
    expected = pytest.approx((defined(factor), slope), rel=tolerance)
    assert (found, np.vdot(gradient, direction)) == expected


@settings(max_examples=8)
@given(seeds)
def test_lowrank_with_inequalities_agrees_with_interior(seed):
    rng, x = np.random.default_rng(seed), ms.variables("x", 12, domain="spin")
    a, b, c = (x[column] for column in np.argsort(rng.random((40, 12)))[:, :3].T)
    constraints = [3 * (a * b + b * c + a * c) >= -3, rng.normal(size=12) @ x <= 0.5]
    problem = ms.minimize(x @ rng.normal(size=(12, 12)) @ x, constraints)
    accurate, found = (ms.solve(problem, order=1, solver=name) for name in ("interior", "lowrank"))
    assert found.bound == pytest.approx(accurate.bound, rel=1e-4)


def test_sweeps_in_single_precision_reach_the_tolerance(monkeypatch):
    monkeypatch.setattr("momentsos.sdp.mixing.descent.LARGE", 10)
    precisions = set()
    sweep = descent.relax_rows
    monkeypatch.setattr(
        descent, "relax_rows", lambda *args: precisions.add(args[2].dtype) or sweep(*args)
    )
    program = unit_diagonal(0, 90)
    solution = sdp.solve(program, "lowrank")
    assert precisions == {np.dtype(np.float32)}
    assert solution.status == "optimal"
    assert solution.dual_value == pytest.approx(sdp.solve(program, "interior").dual_value, rel=2e-6)
