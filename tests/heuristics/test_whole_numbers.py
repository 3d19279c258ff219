"""Rounding with repair and local search, against enumeration."""

import pickle
from itertools import combinations, permutations, product

import numpy as np
import pytest
from polishers import finder_of, polisher_of

import momentsos as ms


def test_an_assignment_is_rounded_to_one_that_no_exchange_improves():
    rng = np.random.default_rng(0)
    flows, distances = rng.integers(0, 9, (2, 6, 6))
    x = ms.variables("x", (6, 6), domain="binary")
    objective = (flows * (x @ distances @ x.T)).sum()
    finder = finder_of(ms.minimize(objective, [x.sum(axis=0) == 1, x.sum(axis=1) == 1]))

    def cost(places):
        return (flows * distances[np.ix_(places, places)]).sum()

    found = finder.explorer.polisher.polished(np.full(36, 1 / 6))
    places = found.coordinates.reshape(6, 6).argmax(axis=1)
    assert found.cost == cost(places)
    for i, j in combinations(range(6), 2):
        exchanged = places.copy()
        exchanged[[i, j]] = places[[j, i]]
        assert cost(exchanged) >= found.cost
    finder.search_again()
    assert finder.incumbent.cost == min(map(cost, permutations(range(6))))


def test_switches_are_counted_and_what_is_off_is_exactly_zero():
    x = ms.variables("x", 8, lower=0)
    on = ms.variables("on", 8, domain="binary")
    problem = ms.minimize(x @ x, [x <= 1e6 * on, on.sum() == 3, x.sum() == 1])
    guess = dict.fromkeys(problem.variables.names, 0.1) | {"on[1]": 0.4, "on[4]": 0.3, "on[6]": 0.3}
    polisher = polisher_of(problem)
    found = polisher.polished(np.array(list(guess.values())))
    assert np.flatnonzero(found.point(problem)[x]).tolist() == [1, 4, 6]
    assert found.cost == pytest.approx(1 / 3)
    assert pickle.loads(pickle.dumps(polisher)).tested(found.coordinates).cost == found.cost


@pytest.mark.parametrize("seed", range(4))
def test_integers_and_spins_under_a_curved_constraint(seed):
    rng = np.random.default_rng(seed)
    n = ms.variables("n", 3, domain="integer", lower=-3, upper=3)
    s = ms.variables("s", 3, domain="spin")
    matrix = rng.integers(-5, 6, (3, 3))

    def parts(n, s):
        return n @ matrix @ s + n[0] * n[1] * n[2], n @ n - 14, n.sum() + s.sum() - 1

    objective, ball, total = parts(n, s)
    finder = finder_of(ms.minimize(objective, [ball <= 0, total == 0]))
    finder.search_again()
    grid = product(product(range(-3, 4), repeat=3), product([-1, 1], repeat=3))
    values = (parts(np.array(n), np.array(s)) for n, s in grid)
    assert finder.incumbent.cost == min(f for f, ball, total in values if ball <= 0 == total)


def test_no_point_is_made_up_where_parity_forbids_one():
    s = ms.variables("s", 5, domain="spin")
    assert polisher_of(ms.minimize(s[0] * s[1], [s.sum() == 0])).polished(np.zeros(5)) is None
