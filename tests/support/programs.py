"""Conic programs with known solutions, and the conditions that a solution must meet."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from truth import dense_blocks

from momentsos import sdp


def random_group(rng, size, count, constraints, factors=0, entries=None):
    entries, lifted = entries or 3 * constraints * count, size + factors
    return sdp.BlockGroup(
        size,
        count,
        rng.integers(constraints, size=entries),
        rng.integers(count, size=entries),
        *rng.integers(lifted, size=(2, entries)),
        rng.standard_normal(entries),
        sparse.csr_array(rng.standard_normal((factors, size))) if factors else None,
    )


def with_cost(group, cost):
    members, rows, columns = np.nonzero(cost)
    return replace(
        group,
        matrices=np.append(group.matrices, np.full(len(rows), sdp.COST)),
        members=np.append(group.members, members),
        rows=np.append(group.rows, rows),
        columns=np.append(group.columns, columns),
        values=np.append(group.values, cost[members, rows, columns]),
    )


def planted(seed, free=0, constraints=12):
    """A program built around a complementary pair, and its optimal value."""
    rng = np.random.default_rng(seed)
    dual, rhs, groups = rng.standard_normal(constraints), np.zeros(constraints), []
    for size, count, factors in [(6, 1, 3), (3, 4, 0), (1, 5, 0)]:
        group = random_group(rng, size, count, constraints, factors)
        stack = np.array(dense_blocks(sdp.Program((group,), rhs)))[:, :-1]
        axes = np.linalg.qr(rng.standard_normal((count, size, size))).Q
        spectrum = rng.choice([-1, 1], (count, 1, size)) * rng.uniform(0.5, 2, (count, 1, size))
        primal, slack = ((axes * s.clip(min=0)) @ axes.mT for s in (spectrum, -spectrum))
        rhs = rhs + np.einsum("kiab,kab->i", stack, primal)
        groups.append(with_cost(group, slack + np.einsum("kiab,i->kab", stack, dual)))
    variables = None
    if free:
        matrix = rng.standard_normal((constraints, free))
        matrix = np.column_stack([matrix, matrix.sum(axis=1)])  # one dependent column
        variables = sdp.FreeVariables(sparse.csr_array(matrix), dual @ matrix)
        rhs = rhs + matrix @ rng.standard_normal(free + 1)
    return sdp.Program(tuple(groups), rhs, variables, offset=3.0), rhs @ dual + 3.0


def residuals(program, solution):
    """A(X) + B u, <C, X> + f'u, and the blocks of A*(y) and of C."""
    primal = [v @ v.T for stack in solution.factors for v in stack]
    blocks = dense_blocks(program)
    applied = sum(np.einsum("iab,ab->i", a, x) for a, x in zip(blocks, primal, strict=True))
    if program.free is not None:
        applied += np.append(program.free.matrix @ solution.free, program.free.cost @ solution.free)
    combined = [(np.tensordot(solution.dual, a[:-1], axes=1), a[-1]) for a in blocks]
    return applied[:-1], applied[-1], combined


def assert_optimal(program, solution, tolerance=1e-6):
    assert solution.status == "optimal"
    applied, cost, combined = residuals(program, solution)
    np.testing.assert_allclose(applied, program.rhs, atol=tolerance * (1 + abs(program.rhs).max()))
    assert min(np.linalg.eigvalsh(c - a)[0] for a, c in combined) > -tolerance
    assert cost == pytest.approx(program.rhs @ solution.dual, rel=2 * tolerance, abs=tolerance)
    if program.free is not None:
        np.testing.assert_allclose(
            solution.dual @ program.free.matrix, program.free.cost, atol=tolerance / 100
        )


def two_by_two(entries, rhs):
    matrices, rows, columns, values = map(np.array, zip(*entries, strict=True))
    group = sdp.BlockGroup(2, 1, matrices, 0 * rows, rows, columns, values.astype(float))
    return sdp.Program((group,), np.array(rhs, dtype=float))


def unit_diagonal(seed, size):
    rng = np.random.default_rng(seed)
    every = np.arange(size)
    group = sdp.BlockGroup(size, 1, rng.permutation(size), 0 * every, every, every, 1.0 + every % 3)
    cost = rng.standard_normal((1, size, size)) * (rng.random((1, size, size)) < 0.3)
    return sdp.Program((with_cost(group, cost),), rng.uniform(0.5, 2, size))
