"""A tree's bound is rounded up to a value that the objective can take."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hand_tree import doubles, verdicts

import momentsos as ms
from momentsos.proof.certificate import Identity
from momentsos.proof.derivation import Derivation
from momentsos.proof.lemmas import Cutoff, Rescaling
from momentsos.proof.trees.cases import NodeProof, TreeProof
from momentsos.proof.trees.lattice import rounded_up
from momentsos.proof.trees.lifting import Columns
from momentsos.proof.trees.relaxed import Relaxed


def claimed(problem, least, *lemmas):
    """By a tree of one leaf, whose box shows that least cost."""
    derivation = Derivation.start(problem)
    for lemma in lemmas:
        derivation = derivation.then(lemma)
    leaf = NodeProof(0, (Relaxed(least, (), Identity((), ())),))
    return derivation.claim_by_tree(least, TreeProof(Columns.plain(), [leaf]))


def assert_claims(certificate, bound):
    """And that neither checker accepts any more."""
    assert certificate.bound == bound
    assert verdicts(certificate) == {True}
    beyond = bound + certificate.problem.sense.sign * 1e-9
    assert verdicts(replace(certificate, bound=beyond)) == {False}


def test_a_cut_is_whole():
    s = ms.variables("s", 4, domain="spin")
    cut = sum((1 - s[i] * s[i + 1]) / 2 for i in range(3))
    assert_claims(claimed(ms.maximize(cut), -3.999), 3)
    assert_claims(claimed(ms.maximize(cut), -4.0), 4)


def test_binaries_keep_their_spacing_when_they_become_spins():
    b = ms.variables("b", 2, domain="binary")
    halves = doubles(0.5, 0.5)
    assert_claims(
        claimed(ms.minimize(0.25 - 3 * b[0] * b[1]), -5.5, Rescaling(halves, halves)), -2.75
    )


def test_rounding_stops_at_a_cutoff():
    n = ms.variables("n", domain="integer", lower=1, upper=5)
    assert_claims(claimed(ms.minimize(4 * n), 1.0, Cutoff(doubles(3))), 3)


def test_a_real_variable_or_an_inexact_coefficient_leaves_no_lattice():
    n = ms.variables("n", domain="integer", lower=1, upper=5)
    x = ms.variables("x", lower=1, upper=5)
    assert_claims(claimed(ms.minimize(n + x), 1.5), 1.5)
    assert_claims(claimed(ms.minimize(0.1 * n), 0.05), 0.05)


def test_an_inexact_constant_counts_at_both_ends():
    problem = ms.minimize(ms.variables("n", domain="integer", lower=0, upper=5) + 0.1)
    certificate = claimed(problem, -0.5)
    assert 0.1 - 1e-16 < certificate.bound < 0.1, "the double 0.1 is above the decimal"
    assert verdicts(certificate) == {True}
    assert verdicts(replace(certificate, bound=0.1)) == {False}
    flat = Derivation.start(problem).problem.objective.flat
    assert rounded_up(flat, 0.1) == 0.1, "the constant may be the double 0.1 itself"


@pytest.mark.parametrize("seed", range(5))
def test_rounding_passes_no_value_of_the_objective(seed):
    rng = np.random.default_rng(seed)
    a, b, c, d = rng.integers(-3, 4, 4) * rng.choice([0.25, 1, 6], 4)

    def objective(s, t, n):
        return a * s * t + b * s * n + c * n * n + d + 6 * t

    s, t = ms.variables("s", 2, domain="spin")
    flat = ms.minimize(objective(s, t, ms.variables("n", domain="integer"))).objective.flat
    for point in itertools.product([-1, 1], [-1, 1], range(-2, 3)):
        value = float(objective(*point))
        for least in (value, math.nextafter(value, -math.inf), value - 0.2):
            assert rounded_up(flat, least) == value
