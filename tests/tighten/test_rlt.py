"""Products of constraints, against brute force."""

import itertools

import numpy as np
import pytest

import momentsos as ms


def test_products_close_the_gap_of_a_box_problem_at_order_1():
    rng, x = np.random.default_rng(1), ms.variables("x", 10, lower=0, upper=1)
    matrix, slope = np.triu(rng.normal(size=(10, 10)), 1), rng.normal(size=10) / 3
    corners = np.array(list(itertools.product((0, 1), repeat=10)))
    exact = (np.vecdot(corners @ matrix, corners) + corners @ slope).min()
    problem = ms.minimize(x @ matrix @ x + slope @ x)
    plain, tight = (ms.solve(problem, order=1, products=own) for own in (False, True))
    assert plain.bound + 0.01 < exact - 1e-4 <= tight.bound <= exact
    assert ms.check(tight.certificate)
    with pytest.raises(ms.InputError, match="order 1"):
        ms.solve(problem, products=True)
