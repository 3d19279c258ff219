"""The deduction `Quadratic`, against enumeration and with forged steps."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

import momentsos as ms
from momentsos.proof.schema import InvalidCertificateError
from momentsos.proof.trees.cases import Case
from momentsos.proof.trees.lifting import Columns, Lifting
from momentsos.proof.trees.quadratic import Quadratic
from momentsos.proof.trees.quadratic_forms import Cube, Multipliers, QuadraticRows, lagrangian


def root_of(problem):
    lifting = Lifting(problem, Columns.plain())
    return lifting, Case(*lifting.box())


def mixed_problem(rng):
    """Rows 1 and 2 are inequalities and rows 3 and 4 equalities, each linear and then not."""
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
        rows=np.array([1, 2, 3, 4]),
        row_weights=rng.random(4) * [1, 1, -1, -1],
        cliques=np.array([[1, -2, 5, 0, 0], [1, 2, -3, 4, -5], [3, -3, 5, 0, 0], [-4, 5, 0, 0, 0]]),
        clique_weights=rng.random(4),
        products=np.array([[11, 0], [11, 7], [11, 11], [3, 6]]),
        product_weights=rng.random(4),
        secants=np.array([[2, 1]]),
        secant_weights=rng.random(1),
        equalities=np.array([3]),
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


def test_only_a_variable_with_two_values_gains_from_a_negative_shift():
    step = Quadratic(0.9, Multipliers(), np.array([-0.99, 0.01]))
    lifting, case = root_of(ms.minimize(ms.variables("x", 1, lower=-1, upper=1)[0] ** 2))
    with pytest.raises(InvalidCertificateError):
        step.apply(lifting, case)
    k = ms.variables("k", 1, domain="integer", lower=0, upper=1)[0]
    lifting, case = root_of(ms.minimize((2 * k - 1) ** 2))
    assert Quadratic.best(lifting, case, Multipliers(), np.zeros(2)).bound > 0.99


def test_a_box_is_shown_empty():
    x = ms.variables("x", 2, lower=-2, upper=2)
    lifting, case = root_of(ms.minimize(x[0], [x[0] ** 2 + x[1] ** 2 <= 1]))
    given = Multipliers(rows=np.array([1]), row_weights=np.ones(1))
    far = Case(np.array([1.5, -2, 1]), np.array([2.0, 2, 1]))
    step = Quadratic.best(lifting, far, given, np.array([0.4, 4, 0.5]), is_empty=True)
    assert step.apply(lifting, far).floor == math.inf
    with pytest.raises(InvalidCertificateError):
        step.apply(lifting, case)
    assert Quadratic.best(lifting, case, given, np.zeros(3), is_empty=True) is None


FORGED = [
    {"rows": np.array([0, 2, 3, 4])},
    {"rows": np.array([1, 2, 3, 5])},
    {"row_weights": np.array([1, -1e-30, 1, 1])},
    {"clique_weights": np.array([1, -1e-30, 1, 1])},
    {"clique_weights": np.ones(1)},
    {"cliques": np.array([[1, 2, 6]] * 4)},
    {"cliques": np.array([[1, 0, 2]] * 4)},
    {"products": np.array([[10, 0]] * 4)},
    {"products": np.array([[12, 0]] * 4)},
    {"products": np.array([[13, 0]] * 4)},
    {"product_weights": np.array([1, -1e-30, 1, 1])},
    {"secants": np.array([[0, 1]])},
    {"secant_weights": np.array([-1e-30])},
    {"equalities": np.array([1])},
    {"equalities": np.array([4])},
    {"equality_forms": np.zeros((1, 4))},
]


def forgeries():
    """A true step, and then others that are not allowed, though their matrices are definite."""
    rng = np.random.default_rng(1)
    lifting, case = root_of(mixed_problem(rng)[0])
    true = Quadratic.best(lifting, case, some_multipliers(rng, 5), np.zeros(5))
    loose = replace(true, bound=-1e5, shifts=np.full(5, 1e4))
    forged = [replace(loose, multipliers=replace(true.multipliers, **each)) for each in FORGED]
    forged += [replace(true, bound=true.bound + 1e-6), replace(true, bound=math.inf)]
    forged += [replace(true, bound=true.bound + 4e-3, shifts=true.shifts - 1e-3)]
    return lifting, case, [true, loose], [*forged, replace(loose, shifts=np.full(1, 1e4))]


def test_forged_steps_are_rejected():
    lifting, case, true, forged = forgeries()
    for step in true:
        assert step.apply(lifting, case).floor == step.bound
    for step in forged:
        with pytest.raises(InvalidCertificateError):
            step.apply(lifting, case)
