"""Linear constraints times variables, and reals that are copies of discrete variables."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from both_checkers import assert_agreed, assert_refused, feasible_points, ints, trunk, values_at
from scipy.optimize import linprog
from trees import grown

import momentsos as ms
from momentsos.branching.linear.brancher import LinearBrancher
from momentsos.presolve.rlt import with_constraint_products, without_copies
from momentsos.proof.derivation import Derivation
from momentsos.proof.lemmas import Elimination, EqualityProducts, RltProducts

PRICES = np.array([6, 16, 11])
SULPHUR = np.array([3, 1, 2.5])
REVENUES = np.array([9, 15])
LIMITS = np.array([2.5, 1.5])


def pooling():
    """Three crudes have shares in one pool, which flows to two products."""
    shares = ms.variables("q", 3, lower=0, upper=1)
    flows = ms.variables("y", 2, lower=0, upper=[100, 200])
    cost = (PRICES @ shares) * flows.sum() - REVENUES @ flows
    return ms.minimize(cost, [shares.sum() == 1, (SULPHUR @ shares) * flows <= LIMITS * flows])


def linear_bound(problem):
    """With each monomial as a variable, and McCormick's envelopes. It is for bilinear problems."""
    table = problem.variables
    count = len(table)
    pairs = list(itertools.combinations(range(count), 2))
    points = np.random.default_rng(0).normal(size=(200, count))
    lifted = np.column_stack([np.ones(200), points, points[:, pairs].prod(axis=2)])
    slacks = [[points[:, v] - table.lower[v], table.upper[v] - points[:, v]] for v in range(count)]
    envelopes = [a * b for i, j in pairs for a in slacks[i] for b in slacks[j]]
    cost, above, zero = (values_at(flat, points) for flat in problem.polynomials())
    above = np.column_stack([above, *envelopes])

    def coefficients(values):
        fitted = np.linalg.lstsq(lifted, values, rcond=None)[0].round(8)
        assert lifted @ fitted == pytest.approx(values)
        return fitted.T

    cost, above, zero = map(coefficients, (cost, above, zero))
    rows = -above[:, 1:], above[:, 0], zero[:, 1:], -zero[:, 0]
    return cost[0, 0] + linprog(cost[0, 1:], *rows, bounds=(None, None)).fun


def places(problem, *names):
    return [problem.variables.names.index(name) for name in names]


def tree_with_products(trunk, options):
    return LinearBrancher(trunk, with_constraint_products(trunk.derivation))


def test_the_shares_of_a_pool_are_multiplied_by_its_flows():
    derivation = with_constraint_products(Derivation.start(pooling()))
    (lemma,) = derivation.lemmas
    assert isinstance(lemma, EqualityProducts)
    assert (lemma.equalities.tolist(), lemma.variables.tolist()) == ([0, 0], [3, 4])
    points = np.random.default_rng(0).normal(size=(5, 5))
    excess = points[:, :3].sum(axis=1, keepdims=True) - 1
    added = values_at(derivation.problem.equalities.flat, points)[:, 1:]
    assert added == pytest.approx(excess * points[:, 3:])
    assert_agreed(derivation)


def test_the_products_raise_the_linear_bound():
    """The optimum is -300: three parts of the second crude to one of the first, for product 2."""
    problem = pooling()
    raised = linear_bound(with_constraint_products(Derivation.start(problem)).problem)
    assert linear_bound(problem) + 100 < raised <= -300


def test_a_file_with_the_lemma_passes_both_checkers(tmp_path):
    certificate = grown(pooling(), tree_with_products, turn=3.0, look=False).certificate
    assert certificate.bound == pytest.approx(-300, rel=2e-5)
    (place,) = (k for k, x in enumerate(certificate.lemmas) if isinstance(x, EqualityProducts))
    lemmas = list(certificate.lemmas)
    lemmas[place] = replace(lemmas[place], variables=lemmas[place].variables[::-1].copy())
    for claim, holds in (certificate, True), (replace(certificate, lemmas=tuple(lemmas)), False):
        ms.write_certificate(claim, tmp_path / "pool.cert")
        for arithmetic in ("floating", "exact"):
            assert ms.recheck(tmp_path / "pool.cert", arithmetic=arithmetic).valid == holds


@pytest.mark.parametrize(
    ("equalities", "variables"),
    [([1], [0]), ([-1], [0]), ([0], [5]), ([0], [-1]), ([0, 0], [3]), ([0], [3, 4]), ([], [3])],
)
def test_forged_indices_are_refused(equalities, variables):
    lemma = EqualityProducts(ints(*equalities), ints(*variables))
    assert_refused(Derivation.start(pooling()), lemma)


def test_any_equality_may_be_multiplied_by_any_variable():
    b = ms.variables("b", domain="binary")
    s = ms.variables("s", domain="spin")
    n = ms.variables("n", domain="integer", lower=-3, upper=3)
    problem = ms.minimize(b + s + n, [b + s + n == 1, 0.1 * (n * s + b) ** 2 == 0.4])
    pairs = np.array(list(itertools.product(range(2), range(3)))).T.copy()
    derivation = Derivation.start(problem).then(EqualityProducts(*pairs))
    assert derivation.problem.equalities.size == 8
    assert feasible_points(derivation.problem).tolist() == [[0, -1, 2]]
    assert feasible_points(problem).tolist() == [[0, -1, 2]]
    assert_agreed(derivation)


def test_an_inequality_is_multiplied_by_the_bounds_that_exist():
    n = ms.variables("n", 3, domain="integer", lower=0, upper=3)
    m = ms.variables("m", domain="integer", lower=1)
    problem = ms.maximize(m * (np.arange(1, 4) @ n), n.sum() <= 4)
    start = Derivation.start(problem)
    derivation = with_constraint_products(start)
    (lemma,) = derivation.lemmas
    assert isinstance(lemma, RltProducts)
    points = np.random.default_rng(0).normal(size=(5, 4))
    factor = points[:, problem.variables.names.index("m")]
    slack = 4 - (points.sum(axis=1) - factor)
    added = values_at(derivation.problem.inequalities.flat, points)
    assert added[:, start.problem.inequalities.size :] == pytest.approx(
        (slack * (factor - 1))[:, None]
    )
    assert_agreed(derivation)


def test_products_that_need_new_monomials_are_left_out():
    x = ms.variables("x", 4, lower=0, upper=1)
    y = ms.variables("y", lower=0, upper=1)
    for problem, is_multiplied in [
        (ms.minimize(x.sum() + y, [x.sum() == 1, x[0] <= y]), False),
        (ms.minimize(y * x[:2].sum(), x.sum() == 1), False),
        (ms.minimize(y * x[:3].sum(), x.sum() == 1), True),
        (ms.minimize(y * x[:3].sum(), x.sum() <= 1), False),
        (ms.minimize(y * x.sum(), x.sum() + x[0] * x[1] == 1), False),
    ]:
        derivation = Derivation.start(problem)
        assert (with_constraint_products(derivation) is not derivation) == is_multiplied


def test_a_real_copy_of_a_discrete_variable_is_substituted():
    b = ms.variables("b", domain="binary")
    n = ms.variables("n", domain="integer", lower=0, upper=4)
    x, y = ms.variables("x", 2, lower=-1, upper=5)
    problem = ms.minimize(x * x - x * y + b - n, [x == 2 * b - 1, 2 * y == 4 * n - 2])
    derivation = without_copies(trunk(problem))
    derived = derivation.problem
    assert isinstance(derivation.lemmas[-1], Elimination)
    assert derived.equalities.size == 0
    assert not derived.variables.is_real[derived.occurring].any()
    points = feasible_points(derived)
    keys = map(tuple, points[:, places(derived, "b", "n")])
    costs = dict(zip(keys, values_at(derived.objective.flat, points)[:, 0], strict=True))
    expected = {(i, k): 1 - (2 * i - 1) * (2 * k - 1) + i - k for i in range(2) for k in range(4)}
    assert costs == pytest.approx(expected)
    assert_agreed(derivation)


def test_a_copy_of_two_variables_keeps_them_equal():
    a, b = ms.variables("b", 2, domain="binary")
    x = ms.variables("x", lower=0, upper=1)
    derivation = without_copies(trunk(ms.minimize(a - 2 * b + x, [x == a, x == b])))
    assert derivation.problem.equalities.size == 1
    assert set(map(tuple, feasible_points(derivation.problem)[:, :2])) == {(0, 0), (1, 1)}
    assert_agreed(derivation)


def test_other_equalities_make_no_copy():
    n, m = ms.variables("n", 2, domain="integer", lower=0, upper=4)
    x, y = ms.variables("x", 2, lower=0, upper=9)
    for equality in x == y, n == m, x == n + m, x == n * m, x == n**2, x == 0.1 * n, x == 2:
        derivation = Derivation.start(ms.minimize(x * y + n * m, equality))
        assert without_copies(derivation) is derivation


def test_a_tree_gives_a_copy_its_value():
    n = ms.variables("n", 2, domain="integer", lower=0, upper=6)
    x = ms.variables("x", 2)
    problem = ms.maximize(x[0] * x[1], [x == 2 * n + 1, 3 * n[0] + 2 * n[1] <= 13])

    def make(trunk, options):
        return LinearBrancher(trunk, without_copies(trunk.derivation))

    found = grown(problem, make, turn=3.0, look=False)
    pairs = [pair for pair in itertools.product(range(7), repeat=2) if np.dot(pair, [3, 2]) <= 13]
    best = max(math.prod(2 * k + 1 for k in pair) for pair in pairs)
    assert any(isinstance(lemma, Elimination) for lemma in found.certificate.lemmas)
    assert found.incumbent.is_closed
    point = found.incumbent.witness.point(problem)
    assert point[x] == pytest.approx(2 * point[n] + 1)
    assert -found.incumbent.cost == pytest.approx(best)
    assert ms.recheck(found.certificate, arithmetic="exact").valid
