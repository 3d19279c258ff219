"""Measure blocks and the builder that joins them, on programs whose answers are known."""

import tracemalloc

import numpy as np
import pytest
from scipy import linalg, sparse

import momentsos as ms
from momentsos import sdp
from momentsos.linalg.sets import Sets
from momentsos.relaxation import assemble
from momentsos.relaxation.measure_blocks import MatrixBlock, MomentBlock, slack_variables
from momentsos.relaxation.program_builder import ProgramBuilder
from momentsos.relaxation.proof_slack import slack_ladder
from momentsos.relaxation.sizes import assembly_cost, least_moment_dimensions
from momentsos.sparsity.cover import Cover

x = ms.variables("x")
ONE = np.array([[-1]])
MEAN = np.array([[0]])


def dense(problem, order):
    return Cover.holding(problem, Sets.of([problem.occurring]), order).pattern(problem)


def moment_block(polynomials, where, order):
    """The block, and the coefficients of the polynomials in its rows, a column for each."""
    problem = ms.minimize(polynomials[0], where)
    block = MomentBlock(problem, dense(problem, order), ms.stack(polynomials))
    columns = np.zeros((block.row_count, len(polynomials)))
    columns[block.term_rows, block.terms.owners] = block.terms.coefficients.mid
    return block, columns


def test_a_measure_can_be_normalised_by_a_denominator():
    """(x^2 + 3) / (x + 1) on [0, 4] is least at x = 1, where it is 2."""
    block, columns = moment_block([x**2 + 3, x + 1], x * (4 - x) >= 0, 2)
    builder = ProgramBuilder()
    rows = builder.new_rows(columns[:, 0])
    measure = builder.add(rows, block.groups, block.free)
    column = sparse.coo_array(np.append(-1.0, columns[:, 1])[:, None])
    bound = builder.add(np.append(sdp.COST, rows), free=column)
    solution = sdp.solve(builder.build())
    assert builder.read(bound, solution).free == pytest.approx([2], abs=1e-6)
    moments = block.moments(builder.read(measure, solution))
    assert moments.of(np.vstack([ONE, MEAN])) == pytest.approx([0.5, 0.5], abs=1e-3)


def test_two_measures_share_their_mass_and_mean():
    """With mass 1 and mean 1 on [-2, -1] and {2, 3}, x^2 is least with 1/3 at -1 and 2/3 at 2."""
    sets = [(x + 2) * (-1 - x) >= 0, (x - 2) * (x - 3) == 0]
    blocks = [moment_block([x**2, 0 * x + 1, x], where, 2) for where in sets]
    builder = ProgramBuilder()
    rows = [builder.new_rows(columns[:, 0]) for _, columns in blocks]
    measures = [builder.add(r, b.groups, b.free) for r, (b, _) in zip(rows, blocks, strict=True)]
    shared = np.vstack([[-1.0, -1.0], *(columns[:, 1:] for _, columns in blocks)])
    builder.add(np.concatenate([[sdp.COST], *rows]), free=sparse.coo_array(shared))
    solution = sdp.solve(builder.build())
    assert -solution.primal_value == pytest.approx(3, abs=1e-6)
    for (block, _), measure, expected in zip(blocks, measures, ([1, -1], [2, 4]), strict=True):
        part = builder.read(measure, solution)
        moments = block.moments(part).of(np.vstack([ONE, MEAN]))
        assert 3 * moments == pytest.approx(expected, abs=1e-4)
        assert len(block.identity(part).multiples) == block.problem.equalities.size


def test_the_matrix_form_leaves_the_mass_open_too():
    """The least ratio of two quadratic forms in (1, v) is a generalised eigenvalue."""
    rng = np.random.default_rng(0)
    above, root = rng.normal(size=(2, 4, 4))
    above = above + above.T
    below = root @ root.T + np.eye(4)
    terms = ms.concatenate([[1], ms.variables("v", 3)])
    forms = ms.stack([terms @ (matrix @ terms) for matrix in (above, below)])
    problem = ms.minimize(forms[0])
    block = MatrixBlock(problem, dense(problem, 1), forms)
    builder = ProgramBuilder()
    rows = np.append(sdp.COST, builder.new_rows(np.array([1.0, 0.0])))
    builder.add(rows, [*block.groups, slack_variables(block.mass_rows)])
    least = linalg.eigh(above, below, eigvals_only=True)[0]
    assert sdp.solve(builder.build()).primal_value == pytest.approx(least, abs=1e-6)


def test_a_dropped_row_is_read_back_in_its_place():
    """Minimise a + 2 b with a + b = 1, stated twice, and b = 1/4."""
    builder = ProgramBuilder()
    rows = np.append(sdp.COST, builder.new_rows(np.array([1.0, 2.0, 0.25])))
    matrix = sparse.coo_array([[1.0, 2.0], [1.0, 1.0], [2.0, 2.0], [0.0, 1.0]])
    corner = np.zeros(matrix.nnz, dtype=np.int64)
    group = sdp.BlockGroup(
        1, 2, matrix.row, matrix.col.astype(np.int64), corner, corner, matrix.data
    )
    placement = builder.add(rows, [group])
    program = builder.build_independent()
    assert len(program.rhs) == 2
    part = builder.read(placement, sdp.solve(program))
    assert part.factors[0].ravel() ** 2 == pytest.approx([0.75, 0.25], abs=1e-6)
    assert part.dual[0] == -1
    assert part.dual @ matrix == pytest.approx([0, 0], abs=1e-6)


def test_the_memory_of_assembly_is_estimated_from_above_and_closely():
    v = ms.variables("v", 20)
    problem = ms.minimize((v**4).sum() + v.sum(), v @ v <= 1)
    pattern = dense(problem, 2)
    estimate = assembly_cost(least_moment_dimensions(problem, pattern), 2).size
    tracemalloc.start()
    try:
        assemble(problem, pattern)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak <= estimate <= 2 * peak


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [((1,), [1, 10, 100, 1e4, 1e6]), ((2, 2e4), [2, 20, 200]), ((1, 1), [])],
)
def test_the_ladder_of_slacks(arguments, expected):
    assert slack_ladder(*arguments) == expected
