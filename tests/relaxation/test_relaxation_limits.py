"""Sparsity and assembly ask the budget before they take time or memory."""

import numpy as np
import pytest
from budgets import expired

import momentsos as ms
from momentsos.linalg.sets import Sets
from momentsos.relaxation import assemble
from momentsos.runtime.budget import Budget, OutOfTimeError
from momentsos.sparsity.correlative import Cliques
from momentsos.sparsity.cover import Cover
from momentsos.sparsity.krivine import krivine_pattern
from momentsos.sparsity.rules import ordered
from momentsos.sparsity.sublevel import Sublevel
from momentsos.sparsity.symmetry import sign_symmetries
from momentsos.sparsity.terms import term_sparse


def ring(count):
    x = ms.variables("x", count)
    return ms.minimize((x**3 * np.roll(x, 1)).sum(), [1 - x >= 0, 1 + x >= 0])


def dense(problem, order=2):
    return Cover.holding(problem, Sets.of([problem.occurring]), order).pattern(problem)


def choose_subsets(problem, _):
    cliques = Sets.of([problem.occurring])
    Sublevel(problem, None, cliques, 2, ordered, 3, 1, np.random.default_rng(0)).choose(None)


@pytest.mark.parametrize(
    "step",
    [
        assemble,
        choose_subsets,
        lambda problem, _: dense(problem),
        lambda problem, _: sign_symmetries(problem),
        lambda problem, _: Cliques.found(problem, 2, "min-degree", merge=True),
        lambda problem, pattern: term_sparse(problem, pattern, 1, "maximal"),
    ],
)
def test_a_step_is_not_taken_after_the_deadline(step):
    problem = ring(6)
    pattern = dense(problem)
    step(problem, pattern)
    with expired().applied(), pytest.raises(OutOfTimeError):
        step(problem, pattern)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (lambda problem: assemble(problem, dense(problem)), "assembling the relaxation"),
        (lambda problem: dense(problem, 4), "the bas"),
        (lambda problem: krivine_pattern(problem, Sets.of([problem.occurring]), 4), "products"),
    ],
)
def test_a_step_that_cannot_fit_is_refused_by_name(step, words):
    with Budget(memory_limit=0.02).applied(), pytest.raises(ms.TooLargeError, match=words):
        step(ring(50))
