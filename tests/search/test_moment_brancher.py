"""The tree with a moment relaxation at each node, against enumeration and known optima."""

import itertools

import numpy as np
import pytest
from trees import grown

import momentsos as ms
from momentsos.search.branchers import MAKERS

make = MAKERS["moments"]


def spin_glass(count, seed):
    rng = np.random.default_rng(seed)
    couplings = np.triu(rng.normal(size=(count, count)), 1)
    fields = rng.normal(size=count)
    s = ms.variables("s", count, domain="spin")
    points = np.array(list(itertools.product([-1, 1], repeat=count)))
    least = (np.vecdot(points @ couplings, points) + points @ fields).min()
    return ms.minimize(s @ couplings @ s + fields @ s), least


def assert_proves(result, least):
    assert result.incumbent.is_closed
    assert result.incumbent.cost == pytest.approx(least, rel=2e-5)
    assert result.incumbent.bound <= least + 1e-9
    assert ms.recheck(result.certificate, arithmetic="floating")
    assert ms.recheck(result.certificate, arithmetic="exact")


def test_order_one_at_every_node_finds_the_least_of_all_spins():
    problem, least = spin_glass(7, 0)
    result = grown(problem, make, order=1, branch=True)
    assert result.tree.nodes > 1
    assert_proves(result, least)
