"""Lemmas are accepted only where they hold."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from truth import sign_vectors
from typed_problems import typed

import momentsos as ms
from momentsos.proof import lemmas
from momentsos.proof.certificate import Identity
from momentsos.proof.derivation import Derivation
from momentsos.proof.lemmas import SpinCuts
from momentsos.proof.schema import InvalidCertificateError


def test_a_cutoff_never_proves_more_than_its_value():
    problem = typed("x", "0 <= x <= 1")
    derivation = Derivation.start(problem).then(lemmas.Cutoff(np.array([-1.0])))
    proved = derivation.prove_infeasible(None)
    assert (proved.bound, ms.check(proved)) == (-1, True)
    assert not ms.check(replace(proved, bound=None))
    assert not ms.check(replace(proved, bound=-0.5))


def ints(*values):
    return np.array(values, dtype=np.int64)


@pytest.mark.parametrize(
    ("problem", "lemma"),
    [
        (("t", "t <= x"), lemmas.Epigraph(ints(0), ints(0))),
        (("t", "t >= x", "t >= 2"), lemmas.Epigraph(ints(0), ints(0))),
        (("t^2 + t", "t >= x"), lemmas.Epigraph(ints(0), ints(0))),
        (("t", "t + t*x = 1"), lemmas.Elimination(ints(0), ints(0))),
        (("t", "t + x = 1", "t - x = 0"), lemmas.Elimination(ints(0, 1), ints(0, 1))),
        (("t", "t >= 0"), lemmas.BinaryExpansion(ints(0))),
        (("t", "t >= 0"), lemmas.RltProducts(ints(0, 1)[None])),
        (
            ("t", "t <= 1"),
            lemmas.LinearBoundTightening(ints(0), np.ones(1), ints(0), ints(0), -np.ones(1)),
        ),
        (
            ("t", "t >= 1e-9*x"),
            lemmas.LinearBoundTightening(ints(0), -np.ones(1), ints(0), ints(0), np.ones(1)),
        ),
        (("t", "t >= 0"), lemmas.BoundTightening(ints(0), np.ones(1), (Identity((), ()),))),
    ],
)
def test_false_lemmas_are_refused(problem, lemma):
    with pytest.raises(InvalidCertificateError):
        Derivation.start(typed(*problem)).then(lemma)


@settings(max_examples=150)
@given(
    st.booleans(),
    st.lists(st.tuples(st.integers(-1, 4), st.sampled_from([1, -1, 1, -1, 0, 2])), max_size=7),
)
def test_a_cut_is_accepted_only_if_every_point_meets_it(is_cycle, members):
    x = ms.concatenate([ms.variables("s", 4, domain="spin"), ms.variables("r", 1)])
    nodes, signs = np.array(members, dtype=np.int64).reshape(-1, 2).T
    lemma = SpinCuts(np.array([is_cycle]), np.array([len(nodes)]), nodes, signs)
    is_odd = signs.prod() == -1 if is_cycle else len(nodes) % 2
    derivation = Derivation.start(ms.minimize(x.sum()))
    if not (is_odd and 4 not in nodes and set(signs) <= {1, -1}):
        with pytest.raises(InvalidCertificateError):
            derivation.then(lemma)
        return
    cut = derivation.then(lemma).problem.inequalities[0]
    names = derivation.problem.variables.names
    assert min(cut(dict(zip(names, point, strict=False))) for point in sign_vectors(4)) >= 0
