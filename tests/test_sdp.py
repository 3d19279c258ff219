import csv
import time
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from truth import clarabel_value, dense_blocks

import momentsos as ms
from momentsos import sdp
from momentsos.linalg import batched
from momentsos.linalg.clique_tree import CliqueTree
from momentsos.sdp.interior import schur
from momentsos.sdp.interior.cones import Cones
from momentsos.sdp.interior.kernels import longest_step
from momentsos.sdp.lowrank.kernels import relax_rows
from momentsos.sets import Sets

seeds = st.integers(0, 10**6)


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
            solution.dual @ program.free.matrix, program.free.cost, atol=1e-8
        )


@given(seeds, st.sampled_from([0, 3]))
def test_interior_finds_a_planted_optimum(seed, free):
    program, value = planted(seed, free)
    solution = sdp.solve(program)
    assert_optimal(program, solution)
    assert solution.dual_value == pytest.approx(value, rel=1e-6, abs=1e-6)


def test_single_precision_start_reaches_full_accuracy(monkeypatch):
    monkeypatch.setattr(schur, "_FEWEST_FLOPS_FOR_SINGLE", 1)
    program, _ = planted(1)
    assert_optimal(program, sdp.solve(program))


def assert_schur_solves(program, tree, rng):
    """The factorisation inverts <A_i, X A_j Z>, formed here from its definition."""
    (group,), cones = program.groups, Cones(program)
    x, z = (m @ m.mT for m in rng.standard_normal((2, group.count, group.size, group.size + 2)))
    stack = np.array(dense_blocks(program))[:, :-1] * cones.row_scales[:, None, None]
    matrix = np.einsum("kiab,kbc,kjcd,kda->ij", stack, x, stack, z, optimize=True)
    factored, wanted = schur.Schur(cones, tree), rng.standard_normal(len(matrix))
    factored.factor(cones.lifted(x.ravel()), cones.lifted(z.ravel()))
    np.testing.assert_allclose(factored.solve(matrix @ wanted), wanted, atol=1e-6)


@pytest.mark.parametrize(("size", "entries", "factors"), [(4, 60, 0), (40, 60, 2), (12, 3000, 0)])
def test_dense_schur_matrix_matches_its_definition(size, entries, factors, monkeypatch):
    monkeypatch.setattr(schur, "_HEAVY_PAIRS", 1000)
    rng = np.random.default_rng(size)
    program = sdp.Program((random_group(rng, size, 2, 9, factors, entries),), np.zeros(9))
    assert_schur_solves(program, CliqueTree.single(9), rng)


@given(seeds, st.booleans())
def test_sparse_schur_matrix_matches_its_definition(seed, minimum_fill):
    rng = np.random.default_rng(seed)
    group = random_group(rng, 5, 30, 60, entries=900)
    reachable = np.column_stack([np.arange(60).reshape(30, 2), rng.integers(60, size=(30, 2))])
    members, choices = np.arange(900) % 30, np.arange(900) // 30 % 4
    group = replace(group, members=members, matrices=reachable[members, choices])
    tree = CliqueTree.extending(Sets.of_rows(reachable), 60, minimum_fill=minimum_fill)
    assert len(tree) > 5
    assert_schur_solves(sdp.Program((group,), np.zeros(60)), tree, rng)


def test_threads_give_the_same_solution(monkeypatch):
    x = ms.variables("x", 60, lower=-1, upper=1)
    problem = ms.minimize(np.cos(np.arange(58)) @ (x[2:] * x[1:-1] * x[:-2]))
    program = ms.relax(problem, order=2, sparsity="correlative").program
    monkeypatch.setattr("momentsos.sdp.interior.schedule._FEWEST_FLOPS", 0)
    solutions = []
    for threads in (1, 3):
        monkeypatch.setattr(schur, "thread_count", lambda threads=threads: threads)
        solutions.append(sdp.solve(program))
    assert solutions[0].status == "optimal"
    np.testing.assert_array_equal(solutions[0].dual, solutions[1].dual)


def test_a_warm_start_saves_iterations():
    program, _ = planted(2)
    cold = sdp.solve(program)
    warm = sdp.solve(program, settings=sdp.Settings(start=sdp.Start(cold.factors, cold.dual)))
    assert_optimal(program, warm)
    assert warm.iterations < cold.iterations


@pytest.mark.parametrize("size", [9, 80, 200])
def test_batched_operations_match_numpy(size):
    a, b = np.random.default_rng(0).standard_normal((2, 2, size, size))
    np.testing.assert_allclose(batched.multiply(a.mT, b), a.mT @ b, atol=1e-11)
    np.testing.assert_allclose(batched.multiply(a, b.mT), a @ b.mT, atol=1e-11)
    definite, direction = a @ a.mT + np.eye(size), b + b.mT
    whitening = batched.invert_lower(batched.cholesky(definite))
    np.testing.assert_allclose(whitening, np.linalg.inv(np.linalg.cholesky(definite)), atol=1e-10)
    least = np.linalg.eigvalsh(whitening @ direction @ whitening.mT).min()
    assert batched.least_eigenvalue(whitening, direction) == pytest.approx(least, rel=0.02)
    with pytest.raises(np.linalg.LinAlgError):
        batched.cholesky(direction)


@given(seeds)
def test_step_kernel_matches_the_least_eigenvalue(seed):
    a, b = np.random.default_rng(seed).standard_normal((2, 4, 5, 5))
    point, direction = a @ a.mT + np.eye(5), b + b.mT
    whitening = np.linalg.inv(np.linalg.cholesky(point))
    exact = min(2.0, -1 / np.linalg.eigvalsh(whitening @ direction @ whitening.mT).min())
    assert 0.999 * exact <= longest_step(point, direction, 2.0) <= exact


def two_by_two(entries, rhs):
    matrices, rows, columns, values = map(np.array, zip(*entries, strict=True))
    group = sdp.BlockGroup(2, 1, matrices, 0 * rows, rows, columns, values.astype(float))
    return sdp.Program((group,), np.array(rhs, dtype=float))


def test_primal_infeasibility_comes_with_a_ray():
    program = two_by_two([(0, 0, 0, 1), (1, 1, 1, 1), (2, 0, 1, 1)], [1, 1, 2])
    solution = sdp.solve(program)
    assert solution.status == "primal_infeasible"
    ((combination, _),) = residuals(program, solution)[2]
    assert np.linalg.eigvalsh(combination).max() < 1e-6 * (program.rhs @ solution.dual)


def test_dual_infeasibility_comes_with_a_ray():
    program = two_by_two([(0, 0, 0, 1), (0, 1, 1, -1), (sdp.COST, 0, 1, -1)], [1])
    solution = sdp.solve(program)
    assert solution.status == "dual_infeasible"
    applied, cost, _ = residuals(program, solution)
    assert abs(applied).max() < -1e-6 * cost


def test_contradictory_free_variables_give_a_ray():
    program, _ = planted(0, free=2)
    program.free.cost[-1] += 1
    solution = sdp.solve(program)
    assert solution.status == "dual_infeasible"
    applied, cost, _ = residuals(program, solution)
    assert abs(applied).max() < -1e-6 * cost


def unit_diagonal(seed, size):
    rng = np.random.default_rng(seed)
    every = np.arange(size)
    group = sdp.BlockGroup(size, 1, rng.permutation(size), 0 * every, every, every, 1.0 + every % 3)
    cost = rng.standard_normal((1, size, size)) * (rng.random((1, size, size)) < 0.3)
    return sdp.Program((with_cost(group, cost),), rng.uniform(0.5, 2, size))


def test_a_program_without_interior_is_solved_on_its_face():
    base = unit_diagonal(0, 12)
    (group,), corner = base.groups, np.array([12])
    group = replace(
        group,
        matrices=np.append(group.matrices, 12),
        members=np.append(group.members, 0),
        rows=np.append(group.rows, corner),
        columns=np.append(group.columns, corner),
        values=np.append(group.values, 1.0),
        factors=sparse.csr_array(np.ones((1, 12))),
    )
    program = sdp.Program((group,), np.append(base.rhs, 0))
    assert_optimal(program, sdp.solve(program))


@settings(max_examples=15)
@given(seeds, st.integers(1, 25))
def test_lowrank_agrees_with_clarabel(seed, size):
    program = unit_diagonal(seed, size)
    solution = sdp.solve(program, "lowrank")
    assert_optimal(program, solution)
    assert solution.primal_value == pytest.approx(clarabel_value(program), rel=2e-6, abs=1e-6)


def test_lowrank_widens_a_factor_that_is_too_narrow(monkeypatch):
    monkeypatch.setattr("momentsos.sdp.lowrank.solver._FIRST_RANK", 2)
    program = unit_diagonal(3, 60)
    assert_optimal(program, sdp.solve(program, "lowrank"))


def test_sweep_kernel_matches_its_definition():
    rng = np.random.default_rng(0)
    cost = np.triu(rng.standard_normal((6, 6)), k=1)
    cost += cost.T
    factor = rng.standard_normal((6, 3))
    expected, matrix = factor.copy(), sparse.csr_array(cost)
    for i in range(6):
        target = -cost[i] @ expected
        row = 1.5 * target / np.linalg.norm(target) - 0.5 * expected[i]
        expected[i] = row / np.linalg.norm(row)
    pattern = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32)
    relax_rows(*pattern, matrix.data, factor, np.array([1.5]))
    np.testing.assert_allclose(factor, expected)


def test_auto_chooses_by_structure():
    assert sdp.Dimensions.of(unit_diagonal(0, 80)).solver("auto") == "lowrank"
    assert sdp.Dimensions.of(planted(0)[0]).solver("auto") == "interior"
    with pytest.raises(ms.InputError, match="fixed diagonal"):
        sdp.solve(planted(0)[0], "lowrank")


@pytest.mark.parametrize("solver", ["interior", "lowrank"])
def test_an_early_stop_keeps_the_best_iterate(solver):
    program, errors = unit_diagonal(0, 90), []

    def interrupt(current):
        errors.append(current().error)
        if len(errors) == (8 if solver == "interior" else 2):
            raise KeyboardInterrupt

    solution = sdp.solve(program, solver, sdp.Settings(monitor=interrupt, lowrank_tolerance=1e-12))
    assert (solution.stopped, solution.error) == ("interrupted", min(errors))
    late = sdp.solve(program, solver, sdp.Settings(deadline=time.monotonic()))
    assert (late.stopped, late.status) == ("time limit", "inaccurate")


def test_sdplib(data):
    slow = ("qpG11", "theta6", "thetaG11")
    with (data / "sdplib" / "reference.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["file"][:-6] not in slow]
    for row in rows:
        result = ms.solve_sdpa(data / "sdplib" / row["file"])
        if not row["value"]:
            assert result.status == row["kind"]
        elif result.status != "inaccurate" or not row["file"].startswith(("hinf", "qap")):
            digit = 10.0 ** Decimal(row["value"]).as_tuple().exponent
            assert result.status == "optimal", row
            assert result.estimate == pytest.approx(float(row["value"]), rel=1e-6, abs=digit), row
