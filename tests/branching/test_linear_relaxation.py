"""The columns of a linear tree, and what propagation and programs prove of one node."""

import itertools
import math

import numpy as np
import pytest
from scipy.optimize import linprog

import momentsos as ms
from momentsos.branching.cases import CaseNode
from momentsos.branching.linear.columns import lifted_columns
from momentsos.branching.linear.relaxation import LinearRelaxation
from momentsos.branching.linear.tightening import shrinking, tightened
from momentsos.proof.trees.cases import ROOT_LABEL, Case
from momentsos.proof.trees.lifting import Lifting

pytestmark = pytest.mark.usefixtures("quiet_overflow")


@pytest.fixture
def quiet_overflow():
    with np.errstate(all="ignore"):
        yield


def root_of(problem):
    lifting = Lifting(problem, lifted_columns(problem))
    relaxation = LinearRelaxation(lifting)
    return relaxation, CaseNode(ROOT_LABEL, Case(*lifting.box()), (), 0, relaxation.first_state())


def propagated(problem, cutoff=math.inf):
    relaxation, root = root_of(problem)
    return relaxation.propagated(root, cutoff).case


def bounded(problem, cutoff=math.inf):
    relaxation, root = root_of(problem)
    return relaxation.bounded(root, cutoff, is_patient=True)


def box_of(case, count):
    return np.column_stack([case.lower, case.upper])[:count]


def column_values(monomials, points):
    """A row for each point: its variables, 1, and its monomials."""
    padded = np.column_stack([points, np.ones(len(points))])
    return np.hstack([padded, padded[:, monomials].prod(axis=2)])


def factorisations(problem):
    """For each monomial that is a column, the pairs whose product it is said to be."""
    columns = lifted_columns(problem)
    names = problem.variables.names
    words = [*names, "", *("".join(names[v] for v in m if v >= 0) for m in columns.monomials)]
    pairs = {word: [] for word in words[len(names) + 1 :]}
    for left, right, product in columns.products:
        pairs[words[product]].append(sorted([words[left], words[right]]))
    return pairs


def test_a_linear_problem_needs_no_column():
    x = ms.variables("x", 3)
    assert factorisations(ms.minimize(x.sum(), x >= 1)) == {}


def test_each_monomial_is_one_column_wherever_it_occurs():
    x, y, z = map(ms.variables, "xyz")
    problem = ms.minimize((x + y) ** 2, [x * y + y * z >= 1, z * y == x**2])
    assert len(lifted_columns(problem).monomials) == 4
    assert factorisations(problem) == {word: [list(word)] for word in ("xx", "xy", "yy", "yz")}


def test_an_even_monomial_is_first_of_all_a_square():
    x, y = map(ms.variables, "xy")
    assert factorisations(ms.minimize(x**8)) == {"x" * 2 * k: [["x" * k] * 2] for k in (1, 2, 4)}
    pairs = factorisations(ms.minimize(x**2 * y**2 + x**2 + y**2))
    assert pairs["xxyy"] == [["xy", "xy"], ["xx", "yy"]]


@pytest.mark.parametrize(("pair", "other"), [("xy", "z"), ("xz", "y"), ("yz", "x")])
def test_a_factor_that_is_a_column_already_is_used(pair, other):
    x = {name: ms.variables(name) for name in "xyz"}
    problem = ms.minimize(math.prod(x.values()) + x[pair[0]] * x[pair[1]])
    assert factorisations(problem) == {pair: [list(pair)], "xyz": [sorted([pair, other])]}


def test_a_discrete_variable_is_a_factor_by_itself():
    x, y = map(ms.variables, "xy")
    z = ms.variables("z", domain="integer")
    assert factorisations(ms.minimize(x * y * z))["xyz"] == [["xy", "z"]]


@pytest.mark.parametrize("seed", range(4))
def test_every_column_is_a_true_product_of_smaller_ones(seed):
    rng = np.random.default_rng(seed)
    x = ms.variables("x", 4)
    wanted = [rng.integers(4, size=rng.integers(2, 9)) for _ in range(12)]
    columns = lifted_columns(ms.minimize(sum(math.prod(x[v] for v in m) for m in wanted)))
    primes = np.array([2, 3, 5, 7])
    (values,) = column_values(columns.monomials, primes[None])
    left, right, product = values[columns.products.T]
    assert len(set(values)) == len(values)
    assert {primes[monomial].prod() for monomial in wanted} <= set(values)
    assert (left * right == product).all()
    assert min(*left, *right) > 1
    assert set(product) == set(values[5:])


def test_bounds_pass_along_a_chain_of_rows():
    x = ms.variables("x", 4, lower=0, upper=[100, 100, 100, 10])
    case = propagated(ms.minimize(x[0], [x[1:] >= x[:-1] + 2]))
    assert box_of(case, 4) == pytest.approx(np.array([[0, 4], [2, 6], [4, 8], [6, 10]]))


def test_bounds_pass_both_ways_through_products():
    x = ms.variables("x", lower=0)
    y = ms.variables("y", lower=2, upper=4)
    z = ms.variables("z")
    case = propagated(ms.minimize(x + y + z, [x * y == 8, z**2 <= 9]))
    assert box_of(case, 3) == pytest.approx(np.array([[2, 4], [2, 4], [-3, 3]]))


def test_bounds_of_integers_and_spins_are_rounded_inward():
    n = ms.variables("n", domain="integer")
    s = ms.variables("s", domain="spin")
    case = propagated(ms.minimize(n + s, [2 * n >= -7, 3 * n <= 8, 2 * s >= -1]))
    assert box_of(case, 2).tolist() == [[-3, 2], [1, 1]]


def test_a_cutoff_bounds_the_variables_and_caps_the_bound():
    x = ms.variables("x", 2, lower=1)
    problem = ms.minimize(2 * x[0] + 4 * x[1])
    assert propagated(problem).upper[:2].tolist() == [math.inf] * 2
    case = propagated(problem, cutoff=14.0)
    assert case.upper[:2] == pytest.approx([5, 3])
    assert case.cutoff == 14


def test_propagation_finds_a_box_empty():
    n = ms.variables("n", 2, domain="integer", lower=2, upper=6)
    assert propagated(ms.minimize(n.sum(), n[0] * n[1] == 7)).bound == math.inf
    assert propagated(ms.minimize(n.sum(), n[0] * n[1] == 8)).bound < math.inf


def test_a_cycle_that_would_shrink_a_box_for_ever_is_left():
    x, y = ms.variables("x", 2, lower=0, upper=1)
    case = propagated(ms.minimize(x, [2 * x <= y, 2 * y <= x]))
    assert case.lower[:2].tolist() == [0, 0]
    assert 0 <= case.upper[:2].max() < 1e-3


@pytest.mark.parametrize("seed", range(6))
def test_a_node_keeps_every_point_below_the_cutoff(seed):
    rng = np.random.default_rng(seed)
    weights = rng.integers(-5, 6, (3, 6))

    def polynomials(a, b, c):
        terms = a, b, c, a * b, c**2, a * b * c
        return [sum(int(w) * t for w, t in zip(row, terms, strict=True)) for row in weights]

    points = np.array(list(itertools.product(range(-1, 6), repeat=3)))
    costs, *slacks = polynomials(*points.T)
    is_feasible = np.min(slacks, axis=0) >= -10
    cutoff = np.sort(costs[is_feasible])[3] + 0.5
    is_kept = is_feasible & (costs <= cutoff)
    cost, *rows = polynomials(*ms.variables("n", 3, domain="integer", lower=-1, upper=5))
    problem = ms.minimize(cost, [row >= -10 for row in rows])
    values = column_values(lifted_columns(problem).monomials, points[is_kept])
    for case in propagated(problem, cutoff), bounded(problem, cutoff).case:
        assert ((case.lower <= values) & (values <= case.upper)).all()
        assert case.bound <= costs[is_kept].min()
    assert case.bound > -math.inf


def random_polytope(seed, count=6):
    """Rows A x <= b that hold at 0."""
    rng = np.random.default_rng(seed)
    return rng.integers(-9, 10, (3 * count, count)), rng.integers(5, 20, 3 * count)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
def test_the_proved_bound_is_the_value_of_the_program(seed, unit):
    matrix, limits = random_polytope(seed)
    costs, normal = np.random.default_rng(seed).normal(size=(2, 6)).round(2)
    least = linprog(costs, matrix, limits, [normal], [0.1], bounds=(-5, 5)).fun
    units = unit ** np.array([1, 0, -1, 1, 0, -1])
    x = ms.variables("x", 6, lower=-5 * units, upper=5 * units) / units
    constraints = [unit * (limits - matrix @ x) >= 0, (normal @ x - 0.1) / unit == 0]
    node = bounded(ms.minimize(costs @ x + 3, constraints))
    assert node.state.value == pytest.approx(least + 3, abs=1e-7)
    assert least + 3 - 1e-6 <= node.bound <= least + 3 + 1e-12


@pytest.mark.parametrize("seed", range(4))
def test_a_bilinear_bound_is_that_of_mccormicks_envelopes(seed):
    rng = np.random.default_rng(seed)
    pairs = list(itertools.combinations(range(5), 2))
    lower = -rng.integers(1, 4, 5)
    upper = rng.integers(1, 4, 5)
    costs = rng.integers(1, 10, 15) * rng.choice([-1, 1], 15)
    rows = []
    limits = []
    for place, (i, j) in enumerate(pairs):
        for (a, a_sign), (b, b_sign) in itertools.product(
            *([(lower[v], 1), (upper[v], -1)] for v in (i, j))
        ):
            row = np.zeros(15)  # a_sign (x_i - a) b_sign (x_j - b) >= 0
            row[[i, j, 5 + place]] = b, a, -1
            rows.append(a_sign * b_sign * row)
            limits.append(a_sign * b_sign * a * b)
    bounds = [*zip(lower, upper, strict=True), *[(None, None)] * 10]
    least = linprog(costs, rows, limits, bounds=bounds).fun
    x = ms.variables("x", 5, lower=lower, upper=upper)
    products = sum(int(c) * x[i] * x[j] for c, (i, j) in zip(costs[5:], pairs, strict=True))
    assert bounded(ms.minimize(costs[:5] @ x + products)).bound == pytest.approx(least, rel=1e-6)


def test_tangents_bring_a_convex_bound_near_the_minimum():
    x = ms.variables("x", 2, lower=-4, upper=4)
    assert -13 - 0.05 <= bounded(ms.minimize(x @ x - 4 * x[0] + 6 * x[1]), -12.9).bound <= -13


def test_a_ray_proves_what_propagation_cannot():
    x = ms.variables("x", 3, lower=0, upper=1)
    problem = ms.minimize(x[0], [x + np.roll(x, 1) >= 1, x.sum() <= 1.49, x[0] - x[1] <= 1])
    assert propagated(problem).bound < math.inf
    assert bounded(problem).bound == math.inf


def test_an_unbounded_program_proves_nothing():
    x, y = ms.variables("x", 2, lower=0)
    assert bounded(ms.minimize(x - 2 * y, y - x <= 1)).bound == -math.inf


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("cutoff", [math.inf, -0.5])
def test_tightening_finds_the_box_of_a_polytope(seed, cutoff):
    matrix, limits = random_polytope(seed, count=4)
    x = ms.variables("x", 4, lower=-50, upper=50)
    relaxation, root = root_of(ms.minimize(x.sum(), matrix @ x <= limits))
    root = smaller = relaxation.bounded(root, cutoff)
    for _ in range(3):  # a round passes over a side that would gain little of the box it began on
        smaller = tightened(relaxation, smaller, np.arange(4), cutoff)
        smaller = relaxation.bounded(smaller, cutoff)
    rows = np.vstack([matrix, np.ones(4)]), np.append(limits, min(cutoff, 200))
    lower = np.array([linprog(axis, *rows, bounds=(-50, 50)).fun for axis in np.eye(4)])
    upper = np.array([-linprog(-axis, *rows, bounds=(-50, 50)).fun for axis in np.eye(4)])
    excess = np.array([lower - smaller.case.lower[:4], smaller.case.upper[:4] - upper])
    assert (excess >= -1e-9).all()
    assert (excess <= 0.04 * (upper - lower)).all()
    kept = (upper - lower) / (root.case.upper - root.case.lower)[:4]
    assert shrinking(root, smaller, np.arange(4)) == pytest.approx(1 - kept.mean(), abs=0.04)
    assert kept.mean() < 0.8
