"""Claims hold for the decimals, fractions and integers that were typed, not for their doubles."""

import itertools
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import sympy
from marks import slow
from truth import typed

import momentsos as ms

x, y = ms.variables("x"), ms.variables("y")
n, m = (ms.variables(name, domain="integer", lower=0) for name in "nm")
K = 10**16 + 1


def assert_optimal(problem, value):
    result = ms.solve(problem)
    assert result.status == "optimal"
    assert result.value == pytest.approx(float(value), rel=1e-12)
    assert problem.sense.sign * (value - Fraction(result.bound)) >= 0
    assert ms.recheck(result.certificate, arithmetic="exact")
    return result


@pytest.mark.parametrize("number", [float, Decimal, Fraction, sympy.Float, sympy.Rational])
def test_decimals_that_add_up_are_feasible(number):
    small, middle, large = map(number, ("0.1", "0.2", "0.3"))
    assert_optimal(ms.minimize(x + y, [x + y <= large, x >= small, y >= middle]), Fraction(3, 10))
    knapsack = ms.maximize(n + m, [n * small + m * middle <= large, m >= 1])
    assert_optimal(knapsack, 2)


def test_decimals_in_an_expression_are_feasible():
    assert_optimal(typed("x + y", "x + y <= 0.3", "x >= 0.1", "y >= 0.2"), Fraction(3, 10))


@pytest.mark.parametrize("ends", [(0.1, 0.9), (Fraction(1, 10), Fraction(9, 10))])
def test_bounds_mean_what_was_typed_and_points_meet_them(ends):
    z = ms.variables("z", 2, lower=list(ends))
    result = assert_optimal(ms.minimize(z[0], z.sum() <= 1), Fraction(1, 10))
    assert (result.point[z] >= [0.1, 0.9]).all()


def test_a_variable_can_be_fixed_at_a_decimal():
    fixed, free = ms.variables("f", lower=0.1, upper=0.1), ms.variables("g", lower=-1, upper=1)
    result = assert_optimal(ms.minimize(fixed * free), Fraction(-1, 10))
    assert result.point[fixed] == 0.1


def test_large_integers_are_exact():
    assert_optimal(ms.minimize(n, [K * n >= 3 * K, n <= 3]), 3)
    assert ms.solve(ms.minimize(n, [K * n >= 3 * K + 1, n <= 3])).point is None


@pytest.mark.parametrize("x", [x, sympy.Symbol("x")], ids=["native", "sympy"])
def test_sums_of_squares_are_decided_for_the_numbers_typed(x):
    assert ms.is_sos(0.3 * x**2 - 1.8 * x + 2.7).answer == "yes"
    assert ms.is_sos(K * x**2 - 6 * K * x + 9 * K).answer == "yes"
    assert ms.is_sos(2**60 * x**2 - 2**61 * x + (2**60 - 1)).answer == "no"


def test_decimals_cancel():
    assert ((0.1 * x**4 + y) - 0.1 * x**4).degree == 1
    assert (0.1 * x + 0.2 * x - 0.3 * x).degree == 0
    spin = assert_optimal(ms.minimize(x, 0.1 * x**2 == 0.1), -1)
    assert type(spin.certificate.lemmas[0]).__name__ == "TwoValued"


def test_sympy_floats_are_their_decimals():
    count = ms.variables("count", domain="integer", lower=0, upper=sympy.Float(3))
    assert_optimal(ms.maximize(count), 3)
    assert ms.is_sos(sympy.Symbol("x") ** 2 - sympy.Float("1e-400")).answer == "no"


def test_a_variable_that_was_substituted_out_is_found_to_be_zero():
    b, k = (
        ms.variables("b", domain="binary"),
        ms.variables("k", domain="integer", lower=-2, upper=4),
    )
    objective = b**2 + 0.1 * (y - 0.3) ** 2 + 0.1 * k**2
    problem = ms.minimize(objective, [-k + 0.1 * y <= 0.1, 2.5 * y == 0.1 * k])
    assert_optimal(problem, Fraction(9, 1000))


def test_an_sos_program_meets_decimal_equalities_exactly():
    program = ms.SosProgram()
    a, b = program.variables("a"), program.variables("b")
    program.require(a == 0.1, b == 0.2, a + b == 0.3)
    program.nonnegative(x**2 + a)
    result = program.solve()
    assert (result.status, result.values["a"]) == ("verified", Fraction(1, 10))


class IntegerProgram:
    """With one-decimal data, held in tenths, and tight at a planted point."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        count, rows = rng.integers(2, 4), rng.integers(1, 4)
        self.upper = rng.integers(1, 4, count)
        self.cost, self.matrix = rng.integers(-30, 31, count), rng.integers(-9, 20, (rows, count))
        self.relations = rng.choice(["<=", ">=", "="], rows, p=[0.5, 0.3, 0.2])
        self.sides = self.matrix @ rng.integers(0, self.upper + 1)
        points = itertools.product(*(range(end + 1) for end in self.upper))
        self.best = max(map(self.value, filter(self.is_feasible, points)))

    def value(self, point):
        return Fraction(int(self.cost @ point), 10)

    def is_feasible(self, point):
        excess = self.matrix @ point - self.sides
        return (excess[self.relations != ">="] <= 0).all() and (
            excess[self.relations != "<="] >= 0
        ).all()

    def in_python(self, _):
        x = ms.variables("x", len(self.upper), domain="integer", lower=0, upper=self.upper)
        rows = zip((self.matrix / 10) @ x, self.relations, self.sides / 10, strict=True)
        constraints = [{"<=": a <= b, ">=": a >= b, "=": a == b}[kind] for a, kind, b in rows]
        return ms.maximize((self.cost / 10) @ x, constraints)

    def from_file(self, write):
        def linear(row):
            return " ".join(f"{tenths / 10:+.1f} x{i}" for i, tenths in enumerate(row))

        rows = zip(self.matrix, self.relations, self.sides, strict=True)
        lines = [
            *("Maximize", linear(self.cost), "Subject To"),
            *(f"c{k}: {linear(a)} {kind} {b / 10:.1f}" for k, (a, kind, b) in enumerate(rows)),
            *("Bounds", *(f"0 <= x{i} <= {end}" for i, end in enumerate(self.upper))),
            *("General", " ".join(f"x{i}" for i in range(len(self.upper))), "End"),
        ]
        return ms.read(write("program.lp", "\n".join(lines)))


@pytest.mark.parametrize("state", [IntegerProgram.in_python, IntegerProgram.from_file])
@pytest.mark.parametrize("count", [20, *slow(500)])
def test_integer_programs_with_one_decimal_against_enumeration(count, state, write):
    closed = 0
    for seed in range(count):
        program = IntegerProgram(seed)
        result = ms.solve(state(program, write))
        assert result.status in ("optimal", "bounded"), seed
        assert Fraction(result.bound) >= program.best, seed
        if result.status == "optimal":
            point = np.asarray(result.point).astype(int)
            assert program.is_feasible(point), seed
            assert program.value(point) == program.best, seed
            closed += 1
    assert closed >= 0.99 * count
