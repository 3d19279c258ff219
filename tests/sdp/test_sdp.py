import csv
from dataclasses import replace
from decimal import Decimal
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from programs import (
    assert_optimal,
    planted,
    random_group,
    residuals,
    two_by_two,
    unit_diagonal,
    with_cost,
)
from scipy import sparse
from truth import clarabel_value, dense_blocks

import momentsos as ms
from momentsos import sdp
from momentsos.formats import read_sdpa
from momentsos.linalg.clique_tree import CliqueTree
from momentsos.linalg.sets import Sets
from momentsos.runtime.budget import Budget
from momentsos.sdp.interior import schur
from momentsos.sdp.interior.blocks import longest_step
from momentsos.sdp.interior.cones import Cones
from momentsos.sdp.mixing.kernels import relax_rows
from momentsos.sdp.transforms.chordal import decomposed
from momentsos.sdp.transforms.free_variables import with_free_variables

seeds = st.integers(0, 10**6)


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
    monkeypatch.setattr(schur, "_HEAVY_FLOPS", 1000)
    rng = np.random.default_rng(size)
    program = sdp.Program((random_group(rng, size, 2, 9, factors, entries),), np.zeros(9))
    assert_schur_solves(program, CliqueTree.single(9), rng)


@pytest.mark.parametrize(("size", "entries"), [(1, 40), (14, 150), (30, 3000), (90, 9000)])
def test_schur_matrix_with_several_batches_of_constraints(size, entries):
    rng = np.random.default_rng(size)
    group = random_group(rng, size, 60 if size == 1 else 2, 37, entries=entries + 200 * (size == 1))
    skewed = (37 * rng.random(len(group.values)) ** 2).astype(int)
    skewed[:37] = np.arange(37)
    program = sdp.Program((replace(group, matrices=skewed),), np.zeros(37))
    assert_schur_solves(program, CliqueTree.single(37), rng)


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
    monkeypatch.setattr("momentsos.sdp.interior.spaces._LARGEST_COMPILED", 0)
    solutions = []
    for threads in (1, 3):
        monkeypatch.setattr(schur, "thread_count", thread_count := Mock(return_value=threads))
        solutions.append(sdp.solve(program))
        thread_count.assert_called()
    assert solutions[0].status == "optimal"
    np.testing.assert_array_equal(solutions[0].dual, solutions[1].dual)


def test_a_warm_start_saves_iterations():
    program, _ = planted(2)
    cold = sdp.solve(program)
    warm = sdp.solve(program, settings=sdp.Settings(start=sdp.Start(cold.factors, cold.dual)))
    assert_optimal(program, warm)
    assert warm.iterations < cold.iterations


@given(seeds, st.sampled_from([(5, 0.999), (30, 0.98), (90, 0.98)]))
def test_step_kernel_matches_the_least_eigenvalue(seed, case):
    size, least_share = case
    a, b = np.random.default_rng(seed).standard_normal((2, 4, size, size))
    point, direction = a @ a.mT + np.eye(size), b + b.mT
    factors = np.linalg.cholesky(point)
    whitening = np.linalg.inv(factors)
    exact = min(2.0, -1 / np.linalg.eigvalsh(whitening @ direction @ whitening.mT).min())
    found = longest_step(point, factors, direction, 2.0, np.zeros(1, np.uint8))
    assert least_share * exact <= found <= exact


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
    monkeypatch.setattr("momentsos.sdp.mixing.solver._FIRST_RANK", 2)
    program = unit_diagonal(3, 60)
    assert_optimal(program, sdp.solve(program, "lowrank"))


def test_sweep_kernel_matches_its_definition():
    rng = np.random.default_rng(0)
    cost = np.triu(rng.standard_normal((6, 6)), k=1)
    cost += cost.T
    factor = rng.standard_normal((6, 3))
    expected, matrix = factor.copy(), sparse.csr_array(cost)
    for i in (0, 2, 4, 1, 3, 5):
        target = -cost[i] @ expected
        row = 1.5 * target / np.linalg.norm(target) - 0.5 * expected[i]
        expected[i] = row / np.linalg.norm(row)
    pattern = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32)
    relax_rows(*pattern, matrix.data, factor, np.array([1.5]))
    np.testing.assert_allclose(factor, expected)


@pytest.mark.parametrize("solver", ["interior", "lowrank"])
def test_an_early_stop_keeps_the_best_iterate(solver):
    program, errors = unit_diagonal(0, 90), []

    def interrupt(current):
        errors.append(current().error)
        if len(errors) == (8 if solver == "interior" else 2):
            raise KeyboardInterrupt

    solution = sdp.solve(program, solver, sdp.Settings(monitor=interrupt, tolerance=1e-12))
    assert (solution.stopped, solution.error) == ("interrupted", min(errors))
    late = sdp.solve(program, solver, sdp.Settings(budget=Budget(1e-9)))
    assert (late.stopped, late.status) == ("time limit", "inaccurate")


@pytest.mark.slow
def test_sdplib(data):
    slow = ("thetaG11",)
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


def sparse_program(seed, size, parts=1):
    """MaxCut on ladders with some long rungs, with inequalities on the diagonal and one trace."""
    rng, every = np.random.default_rng(seed), np.arange(size)
    cost, rows = np.zeros((1, size, size)), np.append(every, every)
    for reach in (parts, 2 * parts, 5 * parts):
        cost[0, every[reach:], every[:-reach]] = rng.normal(size=size - reach)
    matrices = np.append(every, np.full(size, size))
    group = sdp.BlockGroup(size, 1, matrices, 0 * rows, rows, rows, np.ones(2 * size))
    slacks = sdp.BlockGroup(1, size, every, every, 0 * every, 0 * every, np.ones(size))
    return sdp.Program((with_cost(group, cost), slacks), np.append(np.ones(size), 0.8 * size))


def test_sparse_products_follow_the_same_path(monkeypatch):
    program = sparse_program(0, 160)
    dense = sdp.solve(program, "interior")
    monkeypatch.setattr("momentsos.sdp.interior.support._DENSEST", 1)
    monkeypatch.setattr("momentsos.sdp.interior.support._LEAST_SHARED_WORK", 0)
    solution = sdp.solve(program, "interior")
    assert_optimal(program, solution)
    assert solution.iterations == dense.iterations
    np.testing.assert_allclose(solution.dual, dense.dual, atol=1e-7)


@pytest.mark.parametrize("parts", [1, 2, 21])
def test_cliques_give_a_solution_of_the_whole_program(parts):
    program = sparse_program(parts, 110, parts)
    split = decomposed(program)
    assert max(split.blocks) < 60
    found, whole = sdp.solve(split), sdp.solve(program)
    assert found.status == "optimal"
    assert_optimal(program, replace(whole, dual=found.dual[: len(program.rhs)]))


def test_a_diagonal_block_becomes_nonnegative_variables():
    program = sparse_program(0, 110)
    group = program.groups[0]
    program = replace(program, groups=(group.with_entries(group.rows == group.columns),))
    assert decomposed(program).blocks == {1: 110}


def test_a_sparse_file_is_solved_on_its_cliques(tmp_path):
    program, file = sparse_program(0, 400), tmp_path / "ladder.dat-s"
    ms.write_sdpa(program, file)
    result = ms.solve_sdpa(file)
    assert (result.status, result.blocks, len(result.x)) == ("optimal", {400: 1, 1: 400}, 401)
    slack = program.groups[0].combination(np.append(result.x, 1.0)).toarray()
    assert np.linalg.eigvalsh(slack)[0] > -1e-7
    assert result.estimate == pytest.approx(-sdp.solve(program).dual_value, rel=1e-7)
    assert 1e-7 < ms.solve_sdpa(file, tolerance=1e-3).error <= 1e-3
    with pytest.raises(ms.InputError, match="tolerance"):
        ms.solve_sdpa(file, tolerance=0)


def test_free_variables_come_back_from_a_file(tmp_path):
    (program, value), file = planted(0, free=2), tmp_path / "free.dat-s"
    ms.write_sdpa(program, file)
    found = with_free_variables(read_sdpa(file))
    assert (found.blocks, len(found.free.cost)) == (program.blocks, 3)
    assert ms.solve_sdpa(file).estimate == pytest.approx(program.offset - value, rel=1e-7)


def test_a_constraint_in_one_row_of_a_file_becomes_a_factor(tmp_path):
    base, every, file = unit_diagonal(0, 60), np.arange(60), tmp_path / "star.dat-s"
    star = sdp.BlockGroup(60, 1, 0 * every + 60, 0 * every, 0 * every + 7, every, np.cos(every))
    fields = ("matrices", "members", "rows", "columns", "values")
    both = [np.append(getattr(base.groups[0], name), getattr(star, name)) for name in fields]
    program = sdp.Program((sdp.BlockGroup(60, 1, *both),), np.append(base.rhs, 0.5))
    ms.write_sdpa(program, file)
    assert read_sdpa(file).groups[0].factors.shape == (1, 60)
    assert ms.solve_sdpa(file).estimate == pytest.approx(-sdp.solve(program).dual_value, rel=1e-5)
