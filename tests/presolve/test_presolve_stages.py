"""Integers in the first stage of presolve, and presolve with too little time or memory."""

import itertools

import numpy as np
import pytest

import momentsos as ms
from momentsos.presolve import Presolve, steps
from momentsos.proof.lemmas import Cutoff
from momentsos.runtime.budget import Budget

N = ms.variables("n", 2, domain="integer")
X = ms.variables("x", 2)
B = ms.variables("b", domain="binary")
MIXED = ms.minimize(
    N[0] + X[0] * X[1] * B,
    [N >= 0.5, N <= [7.5, 1e6 + 0.5], X.sum() == N[0], X[0] - X[1] <= 2, X[1] - X[0] <= 2],
)
"""Its minimum is 0.25, at n[0] = 1, x = (1.5, -0.5) and b = 1."""


def names(derivation):
    return [type(lemma).__name__ for lemma in derivation.lemmas]


def test_integers_stay_integers_with_whole_bounds_until_the_second_stage():
    first = Presolve().with_integers(MIXED)
    table = first.problem.variables
    assert table.names == MIXED.variables.names
    assert table.lower[table.is_integer].tolist() == [1, 1]
    assert table.upper[table.is_integer].tolist() == [7, 1e6]
    second = Presolve().finished(first)
    assert (second.problem.variables.is_real | second.problem.variables.is_spin).all()
    assert second.relaxed_integers == 1


def test_a_node_tightens_its_integers_and_leaves_its_parent_alone():
    root = Presolve().with_integers(ms.minimize(N @ N, N >= 1))
    node = Presolve().boxed(root.then(Cutoff(np.array([20.0]))), root.problem)
    assert node.problem.variables.is_integer.all()
    assert node.problem.variables.upper.tolist() == [4, 4]
    assert node.ids.tolist() == root.ids.tolist()
    assert np.isinf(root.problem.variables.upper).all()
    certificate = Presolve().finished(node).prove_box_bound()
    assert certificate.bound <= 2
    assert ms.recheck(certificate, arithmetic="exact")


def test_whenever_the_time_runs_out_the_derivation_is_valid():
    seen = set()
    for allowed in range(1, 120, 10):
        readings = itertools.chain([0.0] * allowed, itertools.repeat(100.0))
        with Budget(1, clock=readings.__next__).applied():
            derivation = Presolve()(MIXED)
        seen.add(tuple(names(derivation)))
        assert not derivation.problem.variables.is_integer.any()
        if certificate := derivation.prove_box_bound():
            assert certificate.bound <= 0.25
            assert ms.check(certificate)
    assert len(seen) >= 5
    assert ("BinaryExpansion", "Rescaling") in seen


def test_a_step_that_is_too_large_leaves_the_later_ones(monkeypatch):
    calls = []

    def refuse(problem):
        calls.append(problem)
        raise ms.TooLargeError("no room")

    monkeypatch.setattr(steps, "propose_linear_tightening", refuse)
    taken = names(Presolve()(MIXED))
    assert calls
    assert "LinearBoundTightening" not in taken
    assert {"Box", "Rescaling", "Elimination"} <= set(taken)


def test_cancelling_ends_presolve():
    budget = Budget()
    budget.cancel()
    with budget.applied(), pytest.raises(KeyboardInterrupt):
        Presolve()(MIXED)
