"""Large steps of algebra ask the budget first, and their pieces give what one call gives."""

import tracemalloc

import numpy as np
import pytest
from budgets import expired

import momentsos as ms
from momentsos.algebra import Terms, evaluation
from momentsos.algebra import monomials as mono
from momentsos.runtime import steps
from momentsos.runtime.budget import Budget, OutOfTimeError

REAL = np.zeros(500, dtype=np.int64)


def power_of_a_sum(count, degree):
    return (ms.variables("x", count).sum() + 1) ** degree


def square_of_a_dense_quadratic():
    quadratic = power_of_a_sum(80, 2).expand()
    return quadratic * quadratic


LARGE_STEPS = [
    lambda: power_of_a_sum(80, 4).expand(),
    square_of_a_dense_quadratic,
    lambda: mono.basis(np.arange(500), 4, REAL),
    lambda: mono.pair_products(mono.basis(np.arange(100), 2, REAL)[None], REAL),
    lambda: ms.variables("x", (5000, 1)) + ms.variables("y", 5000),
]


@pytest.mark.parametrize("step", LARGE_STEPS)
def test_a_large_step_is_refused_before_it_allocates(step):
    tracemalloc.start()
    try:
        with Budget(memory_limit=0.1).applied(), pytest.raises(ms.TooLargeError, match=r"0\.1 GB"):
            step()
        assert tracemalloc.get_traced_memory()[1] < 1e8
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("step", LARGE_STEPS)
def test_a_large_step_is_not_begun_after_the_deadline(step):
    with expired().applied(), pytest.raises(OutOfTimeError):
        step()


def test_small_steps_run_after_the_deadline_and_after_cancelling():
    budget = expired()
    budget.cancel()
    with budget.applied():
        assert power_of_a_sum(3, 4).expand()({"x[0]": 1, "x[1]": 2, "x[2]": -1}) == 81


def test_an_expansion_that_was_stopped_is_whole_the_next_time():
    power = power_of_a_sum(30, 4)
    with expired().applied(), pytest.raises(OutOfTimeError):
        power.expand()
    assert power.expand().flat.terms.coefficients.mid.sum() == 31**4


@pytest.mark.parametrize("evaluate", [evaluation.evaluate, evaluation.sparse_jacobian])
def test_a_large_evaluation_sees_a_cancellation(evaluate):
    rows = mono.basis(np.arange(50), 4, REAL)
    flat = power_of_a_sum(50, 1).flat.with_terms(Terms.of_monomials(rows))
    budget = Budget()
    budget.cancel()
    with budget.applied(), pytest.raises(KeyboardInterrupt):
        evaluate(flat, np.ones(50))


@pytest.mark.parametrize("distinct", [1, 7, 10**12])
def test_sorting_in_buckets_is_stable(distinct, monkeypatch):
    checkpoints = []
    monkeypatch.setattr(mono, "_MOST_SORTED_AT_ONCE", 100)
    monkeypatch.setattr(mono, "checkpoint", lambda: checkpoints.append(None))
    keys = np.random.default_rng(0).integers(0, distinct, 5000)
    assert mono.stable_order(keys).tolist() == sorted(range(5000), key=keys.__getitem__)
    assert checkpoints


def test_pieces_give_the_same_terms_and_ranges(monkeypatch):
    rng = np.random.default_rng(0)
    x = ms.concatenate([ms.variables("x", 4), ms.variables("s", 3, domain="spin")])
    weights, lower = rng.normal(size=(2, 7))

    def computed():
        terms = ((weights @ x + 1) ** 4).expand().flat.terms
        ranges = evaluation.term_ranges(terms, lower, lower + 1)
        return [terms.monomials, terms.coefficients.mid, *mono.unique(terms.monomials), *ranges]

    whole = computed()
    checkpoints = []
    monkeypatch.setattr(mono, "_MOST_SORTED_AT_ONCE", 50)
    monkeypatch.setattr(evaluation, "_RANGES_AT_ONCE", 20)
    monkeypatch.setattr(steps, "checkpoint", lambda: checkpoints.append(None))
    assert all(map(np.array_equal, computed(), whole))
    assert len(checkpoints) > 20
