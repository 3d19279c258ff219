"""A certificate about a network cannot hold a tree of `momentsos.solve`."""

import numpy as np
import pytest
from networks import random_network

import momentsos as ms
import nnpop

NETWORK = random_network(0, [2, 4, 2])
BALL = nnpop.Ball(np.zeros(2), 1.0, "inf")
CALLS = {
    "lipschitz": lambda **more: nnpop.lipschitz(NETWORK, "inf", method="shor", **more),
    "margin": lambda **more: nnpop.maximum(NETWORK, BALL, [1, -1], method="sdp", **more),
    "quadratic": lambda **more: nnpop.maximum(
        NETWORK, BALL, [0, 0], quadratic=np.eye(2), method="qc", **more
    ),
    "reach": lambda **more: nnpop.reach(NETWORK, BALL, **more),
    "sweep": lambda **more: nnpop.sweep(NETWORK, 2, **more),
}


@pytest.mark.parametrize("name", ["lipschitz", "margin", "quadratic"])
def test_every_solve_is_of_the_root_alone(name, monkeypatch):
    asked = []
    solve = ms.solve

    def noted(problem, **keywords):
        asked.append([keywords.get(option) for option in ("branch", "workers", "scheduler")])
        return solve(problem, **keywords)

    monkeypatch.setattr(ms, "solve", noted)
    CALLS[name](**{} if name == "lipschitz" else {"workers": 2})
    assert asked
    assert all(keywords == [False, None, None] for keywords in asked)


@pytest.mark.parametrize(
    ("name", "keywords"),
    [(name, {"branch": True}) for name in CALLS]
    + [(name, {"workers": 2}) for name in ("lipschitz", "reach")]
    + [(name, {"scheduler": "tcp://127.0.0.1:1"}) for name in ("lipschitz", "reach")],
)
def test_the_keywords_of_a_tree_are_unknown(name, keywords):
    with pytest.raises(ms.InputError, match=f"unknown option '{next(iter(keywords))}'"):
        CALLS[name](**keywords)
