"""Taking the lemmas of a derivation through the exact checker too, and enumerating its points."""

import itertools
import math

import numpy as np
import pytest

from momentsos.algebra.evaluation import evaluate
from momentsos.presolve.steps import Presolve
from momentsos.proof import exact
from momentsos.proof.certificate import stored_name
from momentsos.proof.exact.proof import take_lemmas
from momentsos.proof.exact.state import State
from momentsos.proof.problem_record import problem_record
from momentsos.proof.schema import InvalidCertificateError, record_of


def ints(*values):
    return np.array(values, dtype=np.int64)


def trunk(problem):
    return Presolve().with_integers(problem)


def exact_state(problem, lemmas):
    state = State.of(problem_record(problem), math.inf, lambda _: None)
    records = [{"kind": stored_name(lemma), **record_of(lemma)} for lemma in lemmas]
    take_lemmas(state, {"lemmas": records, "identity": None})
    return state


def assert_agreed(derivation):
    """The exact checker accepts the lemmas, and arrives at the same problem."""
    state = exact_state(derivation.original, derivation.lemmas)
    problem = derivation.problem
    table = problem.variables
    assert (state.names, state.ring.domains) == (list(table.names), table.domains.tolist())
    box = np.array(list(state.box.values()), dtype=float)
    assert box == pytest.approx(np.column_stack([table.lower, table.upper]), rel=1e-12)
    point = np.random.default_rng(0).normal(size=len(table))
    point = np.select([table.is_binary, table.is_spin], [point > 0, np.sign(point)], point)
    lists = ([state.objective], state.inequalities, state.equalities)
    for polynomials, flat in zip(lists, problem.polynomials(), strict=True):
        values = [
            sum(value / poly.denominator * point[list(m)].prod() for m, value in poly.mid.items())
            for poly in map(state.expanded, polynomials)
        ]
        assert values == pytest.approx(evaluate(flat, point), rel=1e-9, abs=1e-9)


def assert_refused(derivation, lemma):
    """Both checkers refuse the lemma, and not one before it."""
    with pytest.raises(InvalidCertificateError):
        derivation.then(lemma)
    number = len(derivation.lemmas) + 1
    with pytest.raises((exact.RefutedError, exact.UndecidedError), match=f"lemma {number} "):
        exact_state(derivation.original, (*derivation.lemmas, lemma))


def values_at(flat, points):
    """A row for each point, and a column for each polynomial."""
    terms = flat.expanded
    padded = np.column_stack([points, np.ones(len(points))])
    products = padded[:, terms.monomials].prod(axis=2) * terms.coefficients.mid
    return products @ (terms.owners[:, None] == np.arange(terms.size))


def feasible_points(problem, values=None):
    """All of them, where each variable takes `values`, or else the whole numbers of its box."""
    table = problem.variables
    ranges = [
        [
            v
            for v in values or range(int(low), int(high) + 1)
            if low <= v <= high and (v or not spin)
        ]
        for low, high, spin in zip(table.lower, table.upper, table.is_spin, strict=True)
    ]
    points = np.array(list(itertools.product(*ranges)), dtype=float).reshape(-1, len(table))
    is_feasible = (values_at(problem.inequalities.flat, points) >= -1e-9).all(axis=1)
    is_feasible &= (abs(values_at(problem.equalities.flat, points)) <= 1e-9).all(axis=1)
    return points[is_feasible]


def least_value(problem, values=None):
    return values_at(problem.objective.flat, feasible_points(problem, values)).min(initial=np.inf)
