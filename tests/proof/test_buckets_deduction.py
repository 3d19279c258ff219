"""The deduction `Buckets`, against enumeration and with forged steps."""

import itertools
import math

import numpy as np
import pytest
from mixed_problems import mixed_problem

import momentsos as ms
from momentsos.proof.certificate import Certificate
from momentsos.proof.derivation import Derivation
from momentsos.proof.schema import InvalidCertificateError
from momentsos.proof.trees import elimination
from momentsos.proof.trees.cases import Case, NodeProof, TreeProof
from momentsos.proof.trees.elimination import Buckets, minimum
from momentsos.proof.trees.elimination_grids import Order
from momentsos.proof.trees.elimination_tables import Axes, Table, added, tabulated
from momentsos.proof.trees.lifting import Columns, Lifting
from momentsos.proof.trees.splits import Interval


def order_of(variables, sizes=None):
    sizes = [1] * len(variables) if sizes is None else sizes
    return Order(np.array(variables, dtype=np.int64), np.array(sizes, dtype=np.int64))


def least(problem, order, sizes=None):
    lifting = Lifting(Derivation.start(problem).problem, Columns.plain())
    return minimum(lifting, Case(*lifting.box()), order_of(order, sizes))


def verdicts(problem, bound, *nodes):
    """Of the floating-point check and of the exact one."""
    claim = None if bound == math.inf else problem.sense.sign * bound
    tree = TreeProof(Columns.plain(), nodes)
    certificate = Certificate(problem, claim, (), None, tree)
    return [ms.recheck(certificate, arithmetic=kind).valid for kind in ("floating", "exact")]


def claimed(problem, order, bound, sizes=None):
    deduction = Buckets(*order_of(order, sizes), bound)
    return verdicts(problem, bound, NodeProof(0, (deduction,)))


def test_tables_hold_the_values_of_polynomials_and_of_their_sums():
    rng = np.random.default_rng(0)
    counts = [3, 2, 40, 2, 2, 5, 2, 3]
    axes = Axes(counts, list(range(8)), -np.ones(8), np.ones(8), {})
    points = np.meshgrid(*(np.arange(count) - 1 for count in counts), indexing="ij")
    total = Table((), np.zeros(()))
    expected = 0
    for scope in ([1, 3, 6], [0, 2, 4, 7], [4, 5], range(8)):
        monomials = [tuple(sorted(rng.choice(scope, size).tolist())) for size in [0, 1, 2, 4] * 9]
        polynomial = {monomial: float(rng.integers(1, 9)) for monomial in monomials}
        expected += sum(c * math.prod(points[v] for v in m) for m, c in polynomial.items())
        total = added(total, tabulated(polynomial, axes), axes)
    assert np.array_equal(total.values, expected)


@pytest.mark.parametrize("family", ["binaries", "integers", "discrete"])
def test_any_order_proves_the_minimum_and_no_more(family):
    for seed in range(6):
        mixed = mixed_problem(family, seed)
        order = np.random.default_rng(seed).permutation(len(mixed.problem.variables))
        sizes = [[1] * len(order), [len(order)], [2, 0, len(order) - 2]][seed % 3]
        found = least(mixed.problem, order, sizes)
        assert mixed.least_cost - 1e-12 * mixed.reach <= found.bound <= mixed.least_cost
        assert claimed(mixed.problem, order, found.bound - found.error, sizes) == [True, True]
        if mixed.least_cost < math.inf:
            beyond = math.nextafter(float(mixed.least_cost), math.inf)
            assert claimed(mixed.problem, order, beyond, sizes) == [False, False]
            assert claimed(mixed.problem, order, math.inf, sizes) == [False, False]


def test_whole_coefficients_lose_nothing():
    x = ms.variables("x", 3, domain="binary")
    problem = ms.minimize(2.0**48 * (x[0] + x[1] - 1) ** 2 + 3 * x[0] + 2 * x[1] - x[1] * x[2])
    found = least(problem, [0, 1, 2])
    assert (found.bound, found.point.tolist()) == (1, [0, 1, 1])
    assert claimed(problem, [0, 1, 2], 1.0) == [True, True]


def test_a_constraint_that_fails_only_by_rounding_excludes_no_point():
    x = ms.variables("x", 3, domain="binary")
    problem = ms.minimize(-x.sum(), [0.1 * x[0] + 0.2 * x[1] == 0.3 * x[2]])
    assert least(problem, [0, 1, 2]).bound == -3
    assert claimed(problem, [0, 1, 2], -2.5) == [False, False]


def test_values_beyond_64_bits_are_checked():
    k = ms.variables("k", 2, domain="integer", lower=-90, upper=90)
    problem = ms.minimize(k[0] ** 12 - k[0] * k[1] ** 11 + k[1], [k[0] ** 11 + k[1] >= 7])
    pairs = itertools.product(range(-90, 91), repeat=2)
    truth = min(a**12 - a * b**11 + b for a, b in pairs if a**11 + b >= 7)
    assert claimed(problem, [0, 1], truth * (1 + 1e-12)) == [True, True]
    assert claimed(problem, [0, 1], truth * (1 - 1e-12)) == [False, False]


@pytest.mark.parametrize("order", [[0], [0, 1, 1], [0, 1, 2], []])
def test_an_order_must_list_each_free_variable_once(order):
    s = ms.variables("s", 2, domain="spin")
    problem = ms.minimize(s[0] * s[1])
    assert claimed(problem, [1, 0], -5.0) == [True, True]
    assert claimed(problem, order, -5.0) == [False, False]


@pytest.mark.parametrize("sizes", [[6, 6], [6, 8], [13], [2**62] * 4 + [13], [14, -1]])
def test_groups_must_add_up_to_the_order_and_be_short(sizes):
    s = ms.variables("s", 13, domain="spin")
    problem = ms.minimize(s.sum())
    assert claimed(problem, range(13), -13.0, [12, 1]) == [True, True]
    assert claimed(problem, range(13), -13.0, sizes) == [False, False]


@pytest.mark.parametrize(
    "declaration",
    [
        {"lower": 0, "upper": 1},
        {"domain": "integer", "lower": 0},
        {"domain": "integer", "lower": 0, "upper": 2**26},
    ],
    ids=["real", "unbounded", "too many values"],
)
def test_a_variable_must_have_a_short_list_of_values(declaration):
    x = ms.variables("x", 1, **declaration)[0]
    assert claimed(ms.minimize(x * x - x), [0], 0.0) == [False, False]


def test_a_fixed_real_is_substituted():
    a = ms.variables("a", 1, lower=0.5, upper=0.5)[0]
    k = ms.variables("k", 1, domain="integer", lower=-4, upper=4)[0]
    problem = ms.minimize(a * k * k - 3 * a * a * k)
    order = [problem.variables.names.index("k[0]")]
    assert claimed(problem, order, -0.25) == [True, True]
    assert claimed(problem, order, -0.2499) == [False, False]


def test_the_bound_of_one_case_does_not_pass_for_its_sibling():
    k = ms.variables("k", 1, domain="integer", lower=0, upper=5)[0]
    problem = ms.minimize(-k)
    root = NodeProof(0, (), Interval(0, 2.0, 3.0), (1, 2))
    low, high = (Buckets(*order_of([0]), bound) for bound in (-2.0, -5.0))
    first = NodeProof(1, (low,))
    assert verdicts(problem, -5.0, root, first, NodeProof(2, (high,))) == [True, True]
    assert verdicts(problem, -2.0, root, first, NodeProof(2, (low,))) == [False, False]


def test_too_much_work_is_refused_before_any_table_is_made(monkeypatch):
    monkeypatch.delattr(elimination, "tabulated")
    s = ms.variables("s", 200, domain="spin")
    band = sum((s[:-shift] * s[shift:]).sum() for shift in range(1, 25))
    with pytest.raises(InvalidCertificateError, match="too large"):
        least(ms.minimize(band), range(200))


def test_values_that_would_overflow_are_refused():
    k = ms.variables("k", 1, domain="integer", lower=-1000, upper=1000)[0]
    with pytest.raises(InvalidCertificateError, match="overflow"):
        least(ms.minimize(1e290 * k**9), [0])
