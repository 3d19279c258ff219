"""A number in a file or on the command line means its decimal, and is written back as that."""

import json
from fractions import Fraction

import numpy as np
import pytest
from truth import typed

import momentsos as ms
from momentsos.algebra import Domain
from momentsos.rigorous.traced import exact_values

NUMBERS = [
    "0.1",
    "2.5e-7",
    "0.30000000000000004",
    "0.50000000000000000000000001",
    "10000000000000001",
    "1e-400",
]
LP = "min\n {0} x\nst\n {0} x >= {0}\nbounds\n {1} <= x <= {2}\n{3}end\n"
GAMS = """Variables x, z; {3} Equations cost, row;
cost.. z =E= {0}*x; row.. {0}*x =G= {0}; x.lo = {1}; x.up = {2};
Model m /all/; Solve m using minlp min z;
"""
QPLIB = "p\nL{3}L\nminimize\n1\n1\n{0}\n0\n0\n1\n1 1 {0}\n1e30\n{0}\n0\n1e30\n0\n{1}\n0\n{2}\n0\n"
MODELS = {
    "m.lp": (LP, "", "general x\n"),
    "m.gms": (GAMS, "", "Integer Variables x;"),
    "m.qplib": (QPLIB + "0\n" * 8, "C", "I"),
}
POEMA = """{{"nvar": 1, "objective": {{"set": "inf", "polynomial": {{"terms": [[{0}, [1.0]]]}}}},
"constraints": [{{"set": {1}, "polynomial": {{"terms": [[{0}, [1]]]}}}}]}}"""


def model(write, name, number="1", lower="-5", upper="5", is_integer=False):
    text, *kinds = MODELS[name]
    return ms.read(write(name, text.format(number, lower, upper, kinds[is_integer])))


def coefficients(polynomials):
    """The exact coefficients, which their enclosures must hold."""
    enclosure = polynomials.flat.expanded.coefficients
    values = exact_values(enclosure).tolist()
    for value, mid, radius in zip(values, enclosure.mid, enclosure.radius, strict=True):
        assert abs(value - Fraction(mid)) <= Fraction(radius)
    return values


@pytest.mark.parametrize("number", NUMBERS)
def test_coefficients_and_right_sides(write, number):
    meant = Fraction(number)
    problems = [model(write, name, number) for name in MODELS]
    problems.append(typed(f"{number}*x", f"{number}*x >= {number}"))
    intervals = [f"[{number}, Infinity]", f'"[{number}, inf]"']
    problems += [ms.read(write("m.json", POEMA.format(number, ends))) for ends in intervals]
    for problem in problems:
        assert coefficients(problem.inequalities) == [-meant, meant]
        objective = -problem.equalities if problem.equalities.size else problem.objective
        assert meant in coefficients(objective)


@pytest.mark.parametrize("number", NUMBERS)
def test_weights_and_halved_or_doubled_entries(write, number):
    meant = Fraction(number)
    pair = f"2 1\n1 2 {number}\n"
    banner = "%%MatrixMarket matrix coordinate real symmetric\n2 "
    for text in (pair, banner + pair, f"from,to,weight\na,b,{number}\n"):
        cut = ms.maxcut(ms.read_graph(write("g", text)))
        assert coefficients(cut.objective) == [meant / 2, -meant / 2]
    assert coefficients(ms.read(write("q.sparse", pair)).objective) == [2 * meant]
    quadratic = f"box\nQBN\nminimize\n2\n1\n2 1 {number}\n0\n0\n0\n1e20\n0\n0\n0\n0\n0\n0"
    assert coefficients(ms.read(write("m.qplib", quadratic)).objective) == [meant / 2]


@pytest.mark.parametrize("number", NUMBERS)
@pytest.mark.parametrize("name", MODELS)
def test_bounds_hold_their_decimals(write, name, number):
    table = model(write, name, lower=f"-{number}", upper=number).variables
    assert Fraction(table.lower[0]) < -Fraction(number)
    assert Fraction(table.upper[0]) > Fraction(number)
    assert table.upper[0] <= np.nextafter(float(number), np.inf)
    assert [ends[0] for ends in table.point_bounds] == [-float(number), float(number)]


@pytest.mark.parametrize(
    ("lower", "upper", "ends", "domain"),
    [
        ("0.1", "3.9", [1, 3], Domain.INTEGER),
        ("1.00000000000000000001", "3.99999999999999999999", [2, 3], Domain.INTEGER),
        ("0.99999999999999999999", "4.00000000000000000001", [1, 4], Domain.INTEGER),
        ("-0.1", "1.99999999999999999999", [0, 1], Domain.BINARY),
    ],
)
@pytest.mark.parametrize("name", MODELS)
def test_integers_keep_just_the_values_within_their_bounds(write, name, lower, upper, ends, domain):
    table = model(write, name, lower=lower, upper=upper, is_integer=True).variables
    assert ([table.lower[0], table.upper[0]], table.domains[0]) == (ends, domain)


def test_the_formulas_of_gams_bounds_are_exact(write):
    table = model(write, "m.gms", lower="0.1*30", upper="0.7/0.1", is_integer=True).variables
    assert (table.lower[0], table.upper[0]) == (3, 7)
    table = model(write, "m.gms", upper="1e17 + 0.5 - 1e17").variables
    assert table.upper[0] == 0.5


def test_a_range_is_an_equality_only_if_its_decimals_are_equal(write):
    problem = ms.read(write("m.json", POEMA.format(1, "[0.1, 0.10]")))
    assert coefficients(problem.equalities) == [Fraction("-0.1"), 1]
    problem = ms.read(write("m.json", POEMA.format(1, "[0.1, 0.10000000000000000001]")))
    assert (problem.equalities.size, problem.inequalities.size) == (0, 2)


def test_decimals_cancel_and_a_long_exponent_is_not_whole(write):
    assert typed("0.1*x + 0.2*x - 0.3*x").objective.degree == 0
    with pytest.raises(ms.InputError, match="division by zero"):
        typed("x / (0.1 + 0.2 - 0.3)")
    with pytest.raises(ms.InputError, match="not a whole number"):
        typed("x^2.00000000000000000001")
    text = POEMA.format(1, '">=0"').replace("1.0", "1.00000000000000000001")
    with pytest.raises(ms.InputError, match="whole numbers"):
        ms.read(write("m.json", text))


def test_programs_that_are_feasible_only_in_decimals(write):
    mix = "min\n x + y\nst\n x + y <= 0.3\nbounds\n x >= 0.1\n y >= 0.2\nend"
    result = ms.solve(ms.read(write("m.lp", mix)))
    assert (result.status, result.value) == ("optimal", pytest.approx(0.3))
    assert Fraction(result.bound) <= Fraction("0.3")
    knapsack = "max\n n + m\nst\n 0.1 n + 0.2 m <= 0.3\nbounds\n n <= 9\n 1 <= m <= 9\ngen n m\nend"
    result = ms.solve(ms.read(write("m.lp", knapsack)))
    assert (result.status, result.value) == ("optimal", 2)


@pytest.mark.parametrize("number", NUMBERS)
def test_decimals_are_written_as_they_are(tmp_path, number):
    meant = Fraction(number)
    ms.write(typed(f"(x - {number})^2", f"x*y <= {number}/8"), tmp_path / "p.json")
    written = json.loads((tmp_path / "p.json").read_text(), parse_float=Fraction)
    assert written["objective"]["polynomial"]["terms"][0] == [meant**2]
    again = ms.read(tmp_path / "p.json")
    assert coefficients(again.objective) == [meant**2, -2 * meant, 1]
    assert coefficients(again.inequalities) == [meant / 8, -1]


@pytest.mark.parametrize("number", [*NUMBERS, "0.10000000000000001"])
def test_decimal_bounds_are_written_as_they_are(write, tmp_path, number):
    ms.write(model(write, "m.lp", lower=number, upper="2.5"), tmp_path / "p.json")
    bounds = ms.read(tmp_path / "p.json").inequalities[1:]
    assert coefficients(bounds) == [-Fraction(number), 1, Fraction("2.5"), -1]
    with pytest.raises(ms.InputError, match="no known exact decimal"):
        ms.write(model(write, "m.gms", upper="1/3"), tmp_path / "p.json")
