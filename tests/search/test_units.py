"""No verdict depends on the units of the variables, the constraints or the objective."""

import itertools

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from polishers import finder_of
from truth import RandomPolynomial, typed

import momentsos as ms

FREE, BINARY = (-np.inf, np.inf), "binary"
VALUES = np.array([28, 19, 20, 27, 17, 23, 25, 7, 2, 9, 9, 26])
WEIGHTS = np.array([27, 1, 15, 24, 4, 24, 4, 14, 24, 9, 10, 9])

# The minimum, each variable's bounds, and the objective, the inequalities and the equalities.
KNOWN = {
    "disc": (-0.5, [FREE] * 2, lambda x, y: (x * y, [1 - x**2 - y**2], [])),
    "volume": (3, [(0, 2)] * 3, lambda x, y, z: (x + y + z, [x * y * z - 1], [])),
    "switch": (1, [BINARY, (0, 100)], lambda b, w: (b, [100 * b - w, w - 5], [])),
    "no signs add up": (None, [FREE] * 3, lambda *s: (s[0], [], [sum(s), *(t**2 - 1 for t in s)])),
    "apart": (None, [FREE] * 2, lambda x, y: (x, [1 - x**2 - y**2, x * y - 0.6], [])),
    "squares": (0, [FREE] * 2, lambda x, y: ((x - 1) ** 2 + (y - 2) ** 2, [], [])),
    "origin": (0, [(-1, 2)] * 2, lambda x, y: (x**2 + x * y + y**2, [], [])),
    "rosenbrock": (0, [(-5, 5)] * 2, lambda x, y: ((1 - x) ** 2 + 100 * (y - x**2) ** 2, [], [])),
    "himmelblau": (
        0,
        [FREE] * 2,
        lambda x, y: ((x**2 + y - 11) ** 2 + (x + y**2 - 7) ** 2, [], []),
    ),
    "motzkin": (
        0,
        [FREE] * 2,
        lambda x, y: (x**2 * y**2 * (x**2 + y**2 - 3) + 1, [4 - x**2 - y**2], []),
    ),
    "far wells": (-1, [FREE], lambda x: ((x - 300) ** 4 - 2 * (x - 300) ** 2, [], [])),
    "wide box": (-1, [(-1000, 1000)], lambda x: (x**4 - 2 * x**2, [], [])),
    "complementary": (0.3, [(0, 1)] * 2, lambda x, y: (x + 2 * y, [x + y - 0.3], [x * y])),
    "plane": (0.5, [FREE] * 2, lambda x, y: (x**2 + y**2, [], [x + y - 1])),
    "half-bounded": (1, [(0, np.inf)] * 2, lambda x, y: (x + 2 * y, [x + y - 1], [])),
    "objective variable": (-2, [FREE, (-1, 1), (-2, 2)], lambda t, x, y: (t, [], [t - x * y])),
    "knapsack": (
        -157,
        [BINARY] * 12,
        lambda *b: (-VALUES @ ms.stack(b), [82 - WEIGHTS @ ms.stack(b)], []),
    ),
}


def in_units(bounds, polynomials, factors):
    """The problem with each part multiplied by the next factor, and the objective's factor."""
    x = []
    for number, ends in enumerate(bounds):
        if ends == BINARY:
            x.append(ms.variables(f"x{number}", domain=BINARY))
        else:
            unit = next(factors)
            x.append(unit * ms.variables(f"x{number}", lower=ends[0] / unit, upper=ends[1] / unit))
    objective, inequalities, equalities = polynomials(*x)
    constraints = [next(factors) * g >= 0 for g in inequalities]
    constraints += [next(factors) * h == 0 for h in equalities]
    weight = next(factors)
    return ms.minimize(weight * objective, constraints), weight


units = st.lists(st.floats(-9, 9) | st.sampled_from([-9, 9]), min_size=9, max_size=9).map(
    lambda exponents: iter(10.0 ** np.array(exponents))
)


@pytest.mark.parametrize("name", KNOWN)
@settings(max_examples=6)
@given(units)
def test_known_answers_in_any_units(name, factors):
    least, bounds, polynomials = KNOWN[name]
    problem, weight = in_units(bounds, polynomials, factors)
    result = ms.solve(problem)
    assert result.status == ("infeasible" if least is None else "optimal")
    if least is not None:
        assert result.value / weight == pytest.approx(least, rel=1e-6, abs=1e-7)
        assert result.bound / weight <= least + 1e-12


def random_problem(seed):
    rng = np.random.default_rng(seed)
    bounds = [
        [BINARY, (-0.7, 2.3), (0, 1)][kind] for kind in rng.integers(3, size=rng.integers(1, 4))
    ]
    objective = RandomPolynomial(rng, len(bounds), rng.integers(1, 5), summands=3)
    inequalities = [RandomPolynomial(rng, len(bounds), 2, 2) for _ in range(rng.integers(3))]
    return bounds, lambda *x: (objective(x), [g(x) for g in inequalities], [])


@settings(max_examples=40, phases=[Phase.generate])  # shrinking would take minutes
@given(st.integers(0, 10**6), units)
@pytest.mark.slow
def test_random_problems_keep_their_answer_in_any_units(seed, factors):
    plain = ms.solve(in_units(*random_problem(seed), itertools.repeat(1))[0])
    problem, weight = in_units(*random_problem(seed), factors)
    result = ms.solve(problem)
    assert result.status == plain.status in ("optimal", "infeasible")
    if plain.value is not None:
        assert result.value / weight == pytest.approx(plain.value, rel=2e-5, abs=1e-7)


def test_a_volume_in_metres():
    x = ms.variables("x", 3, lower=0, upper=0.002)
    result = ms.solve(ms.minimize(1000 * x.sum(), x[0] * x[1] * x[2] >= 1e-9))
    assert (result.status, result.value) == ("optimal", pytest.approx(3))


def test_a_big_m_on_either_side():
    b, w = ms.variables("b", domain=BINARY), ms.variables("w")
    for link in (w / 1e9 <= b, w <= 1e9 * b):
        result = ms.solve(ms.minimize(b, [link, w >= 5]))
        assert (result.status, result.value) == ("optimal", 1)


def test_a_big_m_that_cancels_forgives_nothing():
    b, x = ms.variables("b", domain=BINARY), ms.variables("x", 2, lower=0, upper=10)
    problem = ms.maximize(x[0] - x[1], [x[0] <= x[1] + 1 + 1e9 * (1 - b), b == 1])
    assert ms.solve(problem).value == pytest.approx(1)


def test_small_reals_that_cannot_add_up():
    s = ms.variables("s", 3)
    assert ms.solve(ms.minimize(0, [s**2 == 2**-28, s.sum() == 0])).status == "infeasible"


@pytest.mark.parametrize(("factor", "constant"), [(1, 0), (1e-7, 0), (1, 10**6), (0.1, -157 / 10)])
def test_a_knapsack_scaled_down_or_with_a_constant(factor, constant):
    x = ms.variables("x", 12, domain=BINARY)
    result = ms.solve(ms.maximize((factor * VALUES) @ x + constant, WEIGHTS @ x <= 82))
    assert (result.status, VALUES @ result.point[x]) == ("optimal", 157)


@pytest.mark.parametrize("disguise", ["{}", "1e-9*({})", "{} + 1e9", "{} + 1e9*c", "{} + 1"])
def test_an_open_gap_stays_open(disguise):
    """On the cube the least value is -1, and that of order 1 is -1.5."""
    cube = ["x^2 <= 1", "y^2 <= 1", "z^2 <= 1", "c = 1"]
    result = ms.solve(typed(disguise.format("x*y + y*z + x*z"), *cube), order=1)
    assert result.status == "bounded"
    assert result.gap > (0.04 if "c" in disguise else 0.3)
    assert "gap is open" in result.message


@pytest.mark.parametrize("constant", [1e3, 1e6, -1e9])
def test_a_constant_costs_no_accuracy(constant):
    result = ms.solve(typed(f"x*y + {constant}", "x^2 + y^2 <= 1"))
    assert result.status == "optimal"
    assert result.bound - constant == pytest.approx(-0.5, abs=1e-5)


def test_a_large_penalty_does_not_hide_the_costs():
    rng, x = np.random.default_rng(0), ms.variables("x", 8, domain=BINARY)
    costs = rng.uniform(1, 2, 8)
    result = ms.solve(ms.minimize((costs @ x + 1e6 * (x.sum() - 3) ** 2).expand()))
    assert result.value - result.bound < 0.01 or result.status == "bounded"
    assert result.bound <= np.sort(costs)[:3].sum() + 1e-8


@pytest.mark.parametrize("centre", [10, 300, 10_000])
def test_large_terms_that_cancel_far_from_the_origin_do_not_close_a_gap(centre):
    """The least value is -1 at two corners, and that of order 1 on the cube is -1.5."""
    x = ms.variables("x", 3, lower=centre - 1, upper=centre + 1) - centre
    objective = (x[0] * x[1] + x[1] * x[2] + x[0] * x[2] + 1).expand()
    result = ms.solve(ms.minimize(objective), order=1)
    assert result.status == "bounded"
    assert result.gap > 0.1


@pytest.mark.parametrize("width", [1e3, 1e6, 1e9])
@pytest.mark.parametrize("limit", ["box", "ball", "big M"])
def test_loose_limits_do_not_close_a_gap(limit, width):
    x = ms.variables("x", 3, lower=0, upper=np.inf if limit == "ball" else width)
    on = ms.variables("on", 3, domain=BINARY)
    least, constraints = {
        "box": (1, [x[0] * x[1] == 0]),
        "ball": (1, [x[0] * x[1] == 0, x @ x <= width**2]),
        "big M": (5, [x <= width * on, on.sum() <= 1]),
    }[limit]
    result = ms.solve(ms.minimize(((x - [1, 2, 3]) ** 2).sum(), constraints), memory_limit=0.003)
    assert result.status == "optimal" or width > 1e6
    if result.status == "optimal":
        assert (result.value, result.bound) == pytest.approx((least, least), rel=2e-5)


@pytest.mark.parametrize(("start", "width"), [(1e6, 0.01), (1.7e9, 10)])
def test_a_box_far_from_the_origin_forgives_nothing(start, width):
    t = ms.variables("t", 3, lower=start, upper=start + width)
    distance, apart = ms.variables("d", lower=0, upper=width), t - t[[1, 2, 0]]
    result = ms.solve(ms.maximize(distance, apart**2 >= distance**2))
    assert (result.status, result.value) == ("optimal", pytest.approx(width / 2, rel=1e-5))
    too_far = (apart - 0.6 * width) * (apart + 0.6 * width) >= 0
    assert ms.solve(ms.minimize(t[0], too_far)).status == "infeasible"


def test_a_difference_in_a_wide_box_forgives_nothing():
    x, y = ms.variables("v", 2, lower=-1e9, upper=1e9)
    result = ms.solve(ms.minimize(x - y, (x - y - 2) * (x - y - 3) <= 0), order=1)
    assert result.value is None or result.value > 1.999
    assert result.bound <= 2


def test_costs_merged_with_a_penalty_are_resolved():
    costs = np.array([4, 8, 7, 0, 8, 9, 9, -8, -1, 2, -4, -2])
    weights = np.array([25, -32, -23, 7, 27, 34, 9, -22, 14, 36, 3, 19])
    points = np.array(list(itertools.product([0, 1], repeat=12)))
    result = ms.solve(ms.qubo(1e7 * np.outer(weights, weights) + np.diag(costs)))
    assert result.value == (points @ costs)[points @ weights == 0].min()


@pytest.mark.parametrize(("penalty", "factor"), [(1e9, 1e-5), (1e15, 1)])
def test_costs_beside_a_penalty_are_not_rounding_error(penalty, factor):
    x, over = ms.variables("x", 12, domain=BINARY), ms.variables("over", domain=BINARY)
    objective = penalty * over - factor * (VALUES @ x)
    result = ms.solve(ms.minimize(objective, WEIGHTS @ x <= 82 + 200 * over), order=1)
    assert result.bound <= -157 * factor
    assert result.status == "bounded" or VALUES @ result.point[x] == 157


def test_an_early_substitution_beside_a_bound():
    result = ms.solve(typed("x^2 + y^2 + z", "x + y = 1", "z >= 0"))
    assert (result.status, result.value) == ("optimal", pytest.approx(0.5))


def test_a_single_feasible_point_beside_a_constant():
    problem = typed("0.636*x - 0.21", "0.111*x^2 + 0.315*x <= 0", "0 <= x <= 1")
    assert ms.solve(problem).status == "optimal"


def test_the_time_limit_ends_a_local_search_with_an_answer():
    problem = typed("x^4 + y^4 - 3*x*y", "x^2 + 2*y^2 <= 1")
    finder = finder_of(problem)
    with ms.Budget(1e-9).applied():
        found = finder.multistart.local_solver.polished(np.array([0.3, 0.1]))
    assert np.isfinite(found).all()


@pytest.mark.parametrize("is_declared", [True, False])
@pytest.mark.parametrize(("factor", "constant"), [(1e-9, 0), (1, 1e9)])
def test_a_narrow_box_far_from_the_origin_is_not_a_fixed_variable(is_declared, factor, constant):
    """The least value is -100, and that of order 1 is -112.5."""
    start, end = 1.7e9, 1.7e9 + 10
    t = ms.variables("t", 3, **({"lower": start, "upper": end} if is_declared else {}))
    u = t - start
    objective = factor * (u @ u[[1, 2, 0]] - 10 * u.sum()) + constant
    limits = [] if is_declared else [t >= start, t <= end]
    assert ms.solve(ms.minimize(objective, limits), order=1).status == "bounded"
