"""The deduction `Quadratic`, against enumeration and with forged steps."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hand_tree import verdicts

import momentsos as ms
from momentsos.proof.derivation import Derivation
from momentsos.proof.schema import InvalidCertificateError
from momentsos.proof.trees.cases import ROOT_LABEL, Case, NodeProof, TreeProof
from momentsos.proof.trees.lifting import Columns, Lifting
from momentsos.proof.trees.quadratic import Quadratic
from momentsos.proof.trees.quadratic_forms import Cube, Multipliers, QuadraticRows, lagrangian
from momentsos.proof.trees.splits import Interval


def root_of(problem):
    lifting = Lifting(Derivation.start(problem).problem, Columns.plain())
    return lifting, Case(*lifting.box())


def verdicts_on(problem, step):
    """Those of both checkers, on a tree with this one step."""
    tree = TreeProof(Columns.plain(), [NodeProof(ROOT_LABEL, (step,))])
    return verdicts(Derivation.start(problem).claim_by_tree(step.bound, tree))


def mixed_problem(rng):
    """Rows 1 and 2 are inequalities, 3 to 10 bounds, and 11 and 12 equalities. Of each pair, the
    first is linear."""
    a = ms.variables("a", 2, lower=-1, upper=3)
    k = ms.variables("k", 2, domain="integer", lower=0, upper=4)
    x = [a[0], a[1], k[0], k[1]]
    costs = rng.integers(-5, 6, (4, 4))
    objective = sum(int(costs[i, j]) * x[i] * x[j] for i in range(4) for j in range(4)) + 0.1 * x[0]
    inequalities = [x[0] + 2 * x[2] >= 1, x[1] * x[3] <= 5]
    equalities = [x[0] - x[1] + x[2] == 2, x[0] * x[3] == 1]

    def rows(p):
        cost = p @ costs @ p + 0.1 * p[0]
        linear = [p[0] + 2 * p[2] - 1, p[0] - p[1] + p[2] - 2]
        return np.array([cost, linear[0], 5 - p[1] * p[3], linear[1], p[0] * p[3] - 1])

    return ms.minimize(objective, inequalities + equalities), rows


def some_multipliers(rng, size):
    return Multipliers(
        rows=np.array([1, 2, 11, 12]),
        row_weights=rng.random(4) * [1, 1, -1, -1],
        cliques=np.array([[1, -2, 5, 0, 0], [1, 2, -3, 4, -5], [3, -3, 5, 0, 0], [-4, 5, 0, 0, 0]]),
        clique_weights=rng.random(4),
        products=np.array([[11, 0], [11, 7], [11, 11], [3, 6]]),
        product_weights=rng.random(4),
        secants=np.array([[2, 1]]),
        secant_weights=rng.random(1),
        equalities=np.array([11]),
        equality_forms=rng.standard_normal((1, size)),
    )


def test_the_matrix_is_the_objective_less_the_weighted_polynomials():
    rng = np.random.default_rng(0)
    problem, rows = mixed_problem(rng)
    lifting, _ = root_of(problem)
    case = Case(np.array([-0.5, 1, 0, 2, 1]), np.array([2, 1.5, 3, 2, 1]))
    given = some_multipliers(rng, 4)
    cube = Cube(lifting, case)
    matrix, error = lagrangian(QuadraticRows.of(lifting), cube, given, has_objective=True)
    assert 0 < error < 1e-10
    for _ in range(10):
        z = np.append(rng.uniform(-1, 1, 3), [1, 1])
        x = ((case.lower + case.upper + z * (case.upper - case.lower)) / 2)[:4]
        values = rows(x)
        expected = values[0] - given.row_weights @ values[1:]
        for clique, weight in zip(given.cliques, given.clique_weights, strict=True):
            literals = [np.sign(entry) * z[abs(entry) - 1] for entry in clique if entry]
            pairs = sum(a * b for a, b in itertools.combinations(literals, 2))
            expected -= weight * (pairs + len(literals) // 2)
        factors = np.concatenate([1 + z, 1 - z, values])
        expected -= given.product_weights @ factors[given.products].prod(axis=1)
        expected -= given.secant_weights[0] * (x[2] - 1) * (x[2] - 2)
        expected -= values[3] * given.equality_forms[0] @ z[cube.columns]
        assert z[cube.columns] @ matrix @ z[cube.columns] == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("domain", [{"domain": "spin"}, {"lower": -1, "upper": 1}])
def test_a_triangle_closes_the_gap_of_shors_bound(domain):
    x = ms.variables("x", 3, **domain)
    lifting, case = root_of(ms.minimize(x[0] * x[1] + x[1] * x[2] + x[0] * x[2]))
    plain = Quadratic.best(lifting, case, Multipliers(), np.array([0.5, 0.5, 0.5, 0]))
    assert plain.apply(lifting, case).floor == pytest.approx(-1.5)
    triangle = Multipliers(cliques=np.array([[1, 2, 3]]), clique_weights=np.ones(1))
    cut = Quadratic.best(lifting, case, triangle, np.zeros(4))
    assert -1 - 1e-12 < cut.apply(lifting, case).floor <= -1


@pytest.mark.parametrize(
    ("domain", "upper", "holds"), [("integer", 1, True), ("integer", 2, False), ("real", 1, False)]
)
def test_only_a_variable_with_two_values_gains_from_a_negative_shift(domain, upper, holds):
    x = ms.variables("x", 1, domain=domain, lower=0, upper=upper)[0]
    step = Quadratic(0.9, Multipliers(), np.array([-0.99, 0.01]))
    assert verdicts_on(ms.minimize((2 * x / upper - 1) ** 2), step) == {holds}


@pytest.mark.parametrize(("start", "holds"), [(1.5, True), (0.5, False)])
def test_a_box_is_shown_empty(start, holds):
    x = ms.variables("x", 2, lower=-2, upper=2)
    problem = ms.minimize(x[1], [x[0] ** 2 + x[1] ** 2 <= 1])
    lifting, case = root_of(problem)
    given = Multipliers(rows=np.array([1]), row_weights=np.ones(1))
    far = Interval(0, 1.5, 1.5).apply(lifting, case)[1]
    empty = Quadratic.best(lifting, far, given, np.array([0.4, 4, 0.5]), is_empty=True)
    assert Quadratic.best(lifting, case, given, np.zeros(3), is_empty=True) is None
    rest = Quadratic(-2.1, Multipliers(), np.array([0.01, 1.01, 1.01]))
    root = NodeProof(ROOT_LABEL, (), Interval(0, start, start), (1, 2))
    tree = TreeProof(Columns.plain(), [root, NodeProof(1, (rest,)), NodeProof(2, (empty,))])
    assert verdicts(Derivation.start(problem).claim_by_tree(-2.1, tree)) == {holds}


def test_a_step_holds_for_the_decimals_that_were_typed():
    x = ms.variables("x", 1, lower=-1, upper=1)[0]
    problem = ms.minimize(1e15 * x + 0.3 * x - 1e15 * x)  # 0.25 x, in floating point
    step = Quadratic.best(*root_of(problem), Multipliers(), np.full(2, 0.125))
    assert step.bound <= -0.3
    assert verdicts_on(problem, step) == {True}
    assert verdicts_on(problem, replace(step, bound=-0.29)) == {False}


FORGED = [
    {"rows": np.array([0, 2, 11, 12])},
    {"rows": np.array([1, 2, 11, 13])},
    {"row_weights": np.array([1, -1e-30, 1, 1])},
    {"clique_weights": np.array([1, -1e-30, 1, 1])},
    {"clique_weights": np.ones(1)},
    {"cliques": np.array([[1, 2, 6]] * 4)},
    {"cliques": np.array([[1, 0, 2]] * 4)},
    {"products": np.array([[10, 0]] * 4)},
    {"products": np.array([[12, 0]] * 4)},
    {"products": np.array([[21, 0]] * 4)},
    {"product_weights": np.array([1, -1e-30, 1, 1])},
    {"secants": np.array([[0, 1]])},
    {"secant_weights": np.array([-1e-30])},
    {"equalities": np.array([1])},
    {"equalities": np.array([12])},
    {"equality_forms": np.zeros((1, 4))},
]


def test_forged_steps_are_rejected_by_both_checkers():
    rng = np.random.default_rng(1)
    problem, _ = mixed_problem(rng)
    true = Quadratic.best(*root_of(problem), some_multipliers(rng, 5), np.zeros(5))
    # Its matrix is so far inside the cone that only the rules for multipliers can reject it.
    loose = replace(true, bound=-1e5, shifts=np.full(5, 1e4))
    assert verdicts_on(problem, true) == verdicts_on(problem, loose) == {True}
    forged = [replace(loose, multipliers=replace(true.multipliers, **each)) for each in FORGED]
    forged += [replace(true, bound=true.bound + 1e-6), replace(true, bound=math.inf)]
    forged += [replace(true, bound=true.bound + 4e-3, shifts=true.shifts - 1e-3)]
    for step in [*forged, replace(loose, shifts=np.full(1, 1e4))]:
        assert verdicts_on(problem, step) == {False}


def test_a_long_clique_is_refused_before_it_is_multiplied_out():
    problem, _ = mixed_problem(np.random.default_rng(1))
    long = Multipliers(cliques=np.ones((1, 1000), dtype=np.int64), clique_weights=np.zeros(1))
    with pytest.raises(InvalidCertificateError, match="too many literals"):
        Quadratic(-1e5, long, np.full(5, 1e4)).apply(*root_of(problem))
