"""Typed numbers and their exact values, against Python's fractions."""

import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from momentsos.algebra import Domain, Variables
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.literals import as_typed, of_decimals
from momentsos.rigorous.traced import exact_values


def assert_encloses(numbers, meant):
    for mid, radius, value in zip(numbers.mid.flat, numbers.radius.flat, meant, strict=True):
        assert abs(Fraction(mid) - value) <= Fraction(radius)
        assert (radius == 0) == (Fraction(mid) == value)


def random_decimals(rng, count, most_digits):
    lengths = rng.integers(1, most_digits + 1, count)
    digits = ["".join(map(str, rng.integers(0, 10, length))) for length in lengths]
    return [f"{rng.choice(['-', ''])}{each}e{rng.integers(-40, 25)}" for each in digits]


@pytest.mark.parametrize("count", [10, 3000])
def test_a_short_float_is_its_decimal(count):
    texts = random_decimals(np.random.default_rng(0), count, 15)
    texts += ["0.5", "999999999999999", "0.999999999999999", "1e-8", "1e23", "5e-324"]
    numbers = as_typed(np.array([float(text) for text in texts]), "numbers")
    assert_encloses(numbers, map(Fraction, texts))
    assert exact_values(numbers).tolist() == list(map(Fraction, texts))


def test_a_long_float_is_itself():
    doubles = np.random.default_rng(1).normal(size=2000) * np.logspace(-20, 20, 2000)
    long = [x for x in doubles.tolist() if len(Decimal(repr(x)).normalize().as_tuple().digits) > 15]
    assert len(long) > 1500
    assert not as_typed(np.array(long), "numbers").radius.any()


@pytest.mark.parametrize(
    "data",
    [
        [10**16 + 1, 0.5],
        np.array([2**60 - 1, 3]),
        [Fraction(1, 3), 2],
        [Decimal("0.1234567890123456789"), 10**30],
    ],
)
def test_integers_fractions_and_decimals_are_exact(data):
    meant = [Fraction(int(x) if isinstance(x, np.integer) else x) for x in data]
    assert_encloses(as_typed(data, "numbers"), meant)
    assert exact_values(as_typed(data, "numbers")).tolist() == meant


def test_text_of_any_length_is_its_decimal():
    texts = random_decimals(np.random.default_rng(2), 500, 30)
    for chosen in (texts, ["1.00000000000000000001"], ["10000000000000001"], ["1e-400", "0.1"]):
        assert_encloses(of_decimals(chosen, "numbers"), map(Fraction, chosen))
    for text in ("1e-999999999", "1e-" + "9" * 30):
        tiny = of_decimals([text], "numbers")
        assert tiny.radius[0] > 0
        assert exact_values(tiny) is None


def test_arithmetic_keeps_exact_values_and_cancels():
    tenths = as_typed([0.1, 0.2, -0.3], "numbers")
    total = tenths.sum()
    assert (total.mid, total.radius) == (0, 0)
    joined = Enclosure.concatenate([Enclosure.exact([1.0]), tenths[1:]])
    result = Enclosure.exact(2.0) * joined / tenths - tenths
    expected = [Fraction(199, 10), Fraction(9, 5), Fraction(23, 10)]
    assert exact_values(result).tolist() == expected
    assert exact_values(pickle.loads(pickle.dumps(result))).tolist() == expected
    assert exact_values(tenths * Enclosure(np.ones(3), np.ones(3))) is None


def test_repeated_squaring_gives_up_its_exact_value():
    number = as_typed([0.1], "a number")
    for _ in range(60):
        number = number * number
    assert exact_values(number) is None


def test_bounds_are_rounded_outward_for_proofs_only():
    lower, upper = as_typed([0.1, -np.inf], "a", allow_infinite=True), as_typed([0.3, 2], "b")
    table = Variables.named(["x", "y"]).with_bounds(lower, upper)
    assert Fraction(table.lower[0]) <= Fraction(1, 10)
    assert Fraction(table.upper[0]) >= Fraction(3, 10)
    assert np.array_equal(table.point_bounds, [[0.1, -np.inf], [0.3, 2]])
    ends = of_decimals(["3.00000000000000000001", "0.5"], "a"), of_decimals(["7.5", "9"], "b")
    whole = Variables.named(["m", "n"], Domain.INTEGER).with_bounds(*ends)
    assert np.array_equal([whole.lower, whole.upper], [[4, 1], [7, 9]])
