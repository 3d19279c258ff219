"""Small costs that a large penalty has been multiplied into still decide what is optimal."""

import numpy as np
import pytest

import momentsos as ms
from momentsos.model.gap import GapScale
from momentsos.presolve import Presolve


@pytest.mark.parametrize("cost", [0.0, 5e-4, -4.8e-3])
def test_the_tolerance_is_below_the_costs_that_a_penalty_hides(cost):
    b = ms.variables("b", 10, domain="binary")
    costs = np.random.default_rng(0).uniform(1e-3, 2e-3, 10)
    problem = ms.minimize((1e9 * (b.sum() - 5) ** 2 - costs @ b).expand())
    scale = GapScale(problem, Presolve()(problem).frame, np.zeros(10, dtype=bool))
    assert scale.step == 0
    assert 1e-5 * scale.of_cost(cost) < costs.min()
