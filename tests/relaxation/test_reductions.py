"""The steps that make a pattern smaller keep the value that Clarabel finds without them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sparse_problems import KINDS, chain, value
from truth import clarabel_value

import momentsos as ms
from momentsos.linalg.sets import Sets
from momentsos.relaxation import assemble
from momentsos.relaxation.reductions import pruned
from momentsos.sparsity.cover import Cover
from momentsos.sparsity.site import monomials_of

seeds = st.integers(0, 10**6)


@settings(max_examples=10)
@given(seeds, st.sampled_from(KINDS), st.sampled_from(["dense", "correlative", "both"]))
def test_reductions_keep_the_value_that_clarabel_finds_without_them(seed, kind, sparsity):
    problem = chain(seed, kind, 6 if kind in ("mixed", "sphere") else 5)
    outline = ms.relax(problem, order=2, sparsity=sparsity)
    expected = -clarabel_value(assemble(outline.problem, outline.outline).program)
    assert value(problem, order=2, sparsity=sparsity) == pytest.approx(expected, rel=1e-4, abs=1e-4)


@settings(max_examples=10)
@given(seeds, st.sampled_from([{"order": 2, "sparsity": "both"}, {"level": 2}]))
def test_splitting_the_blocks_of_a_wide_ball_keeps_the_value(seed, options):
    rng = np.random.default_rng(seed)
    x = ms.variables("x", 6)
    objective = rng.normal(size=5) @ (x[1:] * x[:-1]) + rng.normal(size=6) @ x ** rng.choice([1, 2])
    problem = ms.minimize(objective, [x @ x <= 1, x[0] * x[1] >= 0.1 * x[2]])
    outline = ms.relax(problem, **options)
    assert outline.solved_blocks != outline.blocks
    expected = -clarabel_value(assemble(outline.problem, outline.outline).program)
    assert value(problem, **options) == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_pruning_leaves_half_the_newton_polytope():
    x = ms.variables("x")
    y = ms.variables("y")
    problem = ms.minimize(x**4 * y**2 + x**2 * y**4 - 3 * x**2 * y**2)
    full = Cover.holding(problem, Sets.of([[0, 1]]), 3).pattern(problem)
    for has_bound, expected in (
        (True, {(), (0, 1), (0, 0, 1), (0, 1, 1)}),
        (False, {(0, 1), (0, 0, 1), (0, 1, 1)}),
    ):
        (batch,) = pruned(problem, full, has_bound=has_bound).blocks
        assert set(monomials_of(batch.monomials)) == expected


def test_a_boxed_problem_is_not_pruned():
    x = ms.variables("x", 2, lower=-1, upper=1)
    problem = ms.minimize(x[0] ** 2 * x[1] ** 2)
    full = Cover.holding(problem, Sets.of([[0, 1]]), 2).pattern(problem)
    assert pruned(problem, full) is full
