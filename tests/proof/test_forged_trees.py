"""Both checkers accept a tree that is right, and reject it after any one change that matters."""

import math
from dataclasses import replace

import hand_tree as tree
import numpy as np
import pytest
from hand_tree import (
    DEMAND,
    FIRST_CUT,
    FIRST_ENVELOPE,
    FIRST_PRODUCT,
    OBJECTIVE,
    ONE,
    UPPER,
    XX,
    XY,
    N,
    X,
    Y,
    combination,
    doubles,
    hand_certificate,
    hand_nodes,
    integers,
    propagation,
    verdicts,
    with_node,
)

import momentsos as ms
from momentsos.proof import check
from momentsos.proof.exact.trees.walk import DEDUCTION_CHECKS, SPLIT_CHECKS
from momentsos.proof.lemmas import Cutoff
from momentsos.proof.trees import kinds  # noqa: F401
from momentsos.proof.trees.cases import DEDUCTIONS, SPLITS, NodeProof, TreeProof
from momentsos.proof.trees.lifting import Columns
from momentsos.proof.trees.relaxed import Relaxed
from momentsos.proof.trees.splits import Complementarity, Interval

NODES = hand_nodes()
SQUARE = NODES[5].deductions[0]
ON_BOX = NODES[6].deductions[0]


def test_the_tree_proves_the_optimum_and_no_more():
    assert verdicts(hand_certificate()) == {True}
    assert verdicts(hand_certificate(bound=math.nextafter(tree.OPTIMUM, 2))) == {False}
    assert verdicts(hand_certificate(bound=None)) == {False}


def test_each_kind_of_step_has_an_exact_check():
    for declared, checks in ((DEDUCTIONS, DEDUCTION_CHECKS), (SPLITS, SPLIT_CHECKS)):
        ours = {name for name, kind in declared.items() if kind.__module__.startswith("momentsos")}
        assert ours == checks.keys()


def in_order(*labels):
    return [NODES[label] for label in labels]


def first_taking(label, deduction):
    """The node's own deductions still give its bound, so only the added one is at fault."""
    return with_node(label, deductions=(deduction, *NODES[label].deductions))


FORGED = {
    "no node": [],
    "a missing child": in_order(0, 1, 2, 3, 4, 6),
    "a missing subtree": in_order(0, 1, 3, 4),
    "a leaf twice for its sibling": in_order(0, 1, 2, 3, 4, 6, 6),
    "a child before its parent": in_order(0, 3, 1, 2, 4, 5, 6),
    "a node with no parent": [*NODES.values(), NodeProof(9, ())],
    "one label for both children": with_node(2, children=(6, 6))[:5] + in_order(6),
    "the label of an open case": [
        *with_node(1, children=(3, 2))[:2],
        NODES[3],
        replace(NODES[4], label=2),
    ],
    "too few labels": with_node(2, children=(5,))[:6],
    "labels with no split": with_node(5, children=(7,)),
    "a gap between real intervals": with_node(2, split=Interval(X, 1.0, math.nextafter(1, 2))),
    "a real split as an integer": with_node(2, split=Interval(X, 1.0, 2.0)),
    "a gap that holds an integer": with_node(0, split=Interval(N, 0.0, 2.0)),
    "a split of no column": with_node(2, split=Interval(6, 1.0, 1.0)),
    "a split of no product": with_node(1, split=Complementarity(2)),
    "a product that is zero on one side": with_node(0, deductions=(propagation((XY, 0, 16)),)),
    "a leaf from elsewhere": with_node(5, deductions=NODES[4].deductions),
    "a relaxation from elsewhere": with_node(5, deductions=(ON_BOX,)),
    "children that are swapped": with_node(1, children=(4, 3)),
    "a leaf with no proof": with_node(5, deductions=()),
    "a claim beyond a leaf's cutoff": first_taking(5, propagation((X, 0, 2), cutoff=1.0)),
    "a claim beyond a sum's cutoff": first_taking(5, combination({}, bounds={X: 0}, cutoff=1.0)),
    "a claim beyond a relaxation's cutoff": with_node(
        5, deductions=(Relaxed(1.25, (Cutoff(doubles(0.5)),), None),)
    ),
    "a bound past its reason": first_taking(4, propagation((X, math.nextafter(1.5, 2), 2))),
    "an inequality turned round": first_taking(6, propagation((UPPER + X, -0.5, 2 * DEMAND + 1))),
    "the objective as an inequality": first_taking(5, propagation((XX, -7, 0), cutoff=2.0)),
    "the objective with no cutoff": first_taking(6, propagation((XX, 1, 18), (UPPER + Y, -1, 1))),
    "a real rounded up": first_taking(4, propagation((X, 2, 2 * DEMAND))),
    "a reason that is none": first_taking(6, propagation((Y, 1, FIRST_PRODUCT + 2))),
    "a side that is none": first_taking(6, propagation((2 * UPPER, 0, 2))),
    "a factor that may be zero": first_taking(5, propagation((UPPER + Y, 0, FIRST_PRODUCT + 1))),
    "a row with the wrong sign": first_taking(5, combination({DEMAND: -1})),
    "an envelope with the wrong sign": first_taking(5, combination({FIRST_ENVELOPE: -1})),
    "a cut with the wrong sign": first_taking(5, combination({FIRST_CUT: -1}, cut={X: 1})),
    "the objective twice over": first_taking(5, combination({OBJECTIVE: -2})),
    "the objective in second place": first_taking(5, combination({DEMAND: 1, OBJECTIVE: -1})),
    "a row that is none": first_taking(5, combination({FIRST_CUT + 1: 1})),
    "a real cut as whole": first_taking(5, combination({FIRST_CUT: 1}, {X: 1}, is_whole=True)),
    "a half as whole": first_taking(5, combination({FIRST_CUT: 1}, {ONE: 0.5}, is_whole=True)),
    "a cut with no product": first_taking(5, combination({FIRST_CUT: 1}, {Y: 1})),
    "a cut past its arrays": first_taking(5, replace(SQUARE, cut_starts=integers(0, 3))),
    "a bound past its sum": first_taking(4, combination({DEMAND: 3}, bounds={X: 1.51})),
    "too few weights": first_taking(5, replace(SQUARE, weights=doubles(-1, 1))),
}


@pytest.mark.parametrize("nodes", FORGED.values(), ids=FORGED)
def test_a_forged_tree_is_rejected(nodes):
    assert verdicts(hand_certificate(nodes)) == {False}


@pytest.mark.parametrize("false", [(X, Y, XX), (X, X, X), (N, N, N), (X, ONE, XY), (X, Y, 6)])
def test_a_false_product_is_rejected(false):
    products = [(X, X, XX), (X, Y, XY)]
    nodes = [NodeProof(0, (propagation((XX, 0, FIRST_PRODUCT)), combination({OBJECTIVE: -1})))]
    assert verdicts(hand_certificate(nodes, 0.0, [*products, (X, ONE, X)])) == {True}
    assert verdicts(hand_certificate(nodes, 0.0, [*products, false])) == {False}


def test_a_claim_beyond_the_cutoff_of_a_lemma_is_rejected():
    s = ms.variables("s", domain="spin")
    empty = TreeProof(Columns.plain(), [NodeProof(0, (Relaxed(math.inf, (), None),))])
    certificate = ms.Certificate(ms.minimize(s), -2.0, (Cutoff(doubles(-2)),), None, empty)
    assert verdicts(certificate) == {True}
    assert verdicts(replace(certificate, bound=-1.5)) == {False}
    assert verdicts(replace(certificate, bound=None)) == {False}


@pytest.mark.parametrize(("domain", "holds"), [("spin", True), ("integer", False), ("real", False)])
def test_only_a_spin_leaves_out_zero(domain, holds):
    x = ms.variables("x", domain=domain, **({} if holds else {"lower": -1, "upper": 1}))
    leaf = (replace(ON_BOX, bound=0.5, lemmas=()),)
    nodes = [
        NodeProof(0, (), Interval(0, -1.0, 1.0), (1, 2)),
        NodeProof(1, leaf),
        NodeProof(2, leaf),
    ]
    proof = TreeProof(Columns.plain(), nodes)
    assert verdicts(ms.Certificate(ms.minimize(x**2), 0.5, (), None, proof)) == {holds}


MALFORMED = {
    "single precision": replace(SQUARE, weights=SQUARE.weights.astype(np.float32)),
    "unsigned rows": replace(SQUARE, rows=SQUARE.rows.astype(np.uint64)),
    "a list": replace(SQUARE, weights=[-1.0, 1.0, 1.0]),
    "two axes": replace(SQUARE, weights=SQUARE.weights[:, None]),
    "a NaN": replace(SQUARE, sides=integers(X), bounds=doubles(math.nan)),
    "a NaN for a cutoff": replace(SQUARE, cutoff=math.nan),
    "a text for a cutoff": replace(SQUARE, cutoff="9"),
    "a negative index": replace(SQUARE, cut_columns=integers(X, -3)),
    "a split for a deduction": Complementarity(1),
    "a deduction for a lemma": replace(ON_BOX, lemmas=(SQUARE,)),
}


@pytest.mark.parametrize("deduction", MALFORMED.values(), ids=MALFORMED)
def test_a_node_that_is_not_well_formed_is_rejected(deduction):
    certificate = hand_certificate(first_taking(5, deduction))
    assert verdicts(certificate) == {False}
    assert not ms.check(certificate)


def test_kernels_get_contiguous_copies(monkeypatch):
    strided = replace(SQUARE, weights=np.repeat(SQUARE.weights, 2)[::2])
    seen = []
    apply = type(SQUARE).apply

    def watched(self, lifting, case):
        seen.append(self.weights.flags.c_contiguous)
        return apply(self, lifting, case)

    monkeypatch.setattr(type(SQUARE), "apply", watched)
    assert ms.check(hand_certificate(with_node(5, deductions=(strided,))))
    assert seen == [True, True]


def test_the_exact_budget_goes_by_node_and_auto_gives_up_early(monkeypatch):
    certificate = tree.long_certificate(200)
    monkeypatch.setattr(check, "_STEPS", {"auto": 5000, "exact": 5000})
    assert ms.recheck(certificate, arithmetic="exact")
    splits = []
    interval = SPLIT_CHECKS["Interval"]
    monkeypatch.setitem(SPLIT_CHECKS, "Interval", lambda *a: splits.append(a) or interval(*a))
    checked = ms.recheck(certificate)
    assert (checked.valid, checked.arithmetic) == (True, "floating")
    assert 0 < len(splits) < 10


def test_a_verdict_counts_the_nodes_and_says_why_there_is_no_identity():
    checked = ms.recheck(hand_certificate())
    assert (checked.arithmetic, checked.nodes, checked.to_dict()["nodes"]) == ("exact", 7, 7)
    assert ("nodes", "7") in checked.summary_rows()
    with pytest.raises(ms.InputError, match="tree of cases"):
        checked.identity()
    for arithmetic in ("exact", "floating"):
        rejected = ms.recheck(hand_certificate(FORGED["a missing child"]), arithmetic=arithmetic)
        assert "a case has no node" in rejected.message


@pytest.mark.parametrize("arithmetic", ["exact", "floating"])
def test_a_long_check_heeds_the_memory_limit(arithmetic):
    with ms.Budget(memory_limit=0.001).applied():
        checked = ms.recheck(tree.long_certificate(200), arithmetic=arithmetic)
    assert not checked
    assert "memory ran out" in checked.message


def test_a_long_cut_is_refused_before_it_is_multiplied_out():
    zeros = np.zeros(5000, dtype=np.int64)
    cut = {"cut_columns": zeros, "cut_coefficients": 0.0 * zeros, "cut_starts": integers(0, 5000)}
    idle = replace(combination({FIRST_CUT: 1}), **cut)
    certificate = hand_certificate(with_node(5, deductions=(idle, SQUARE)))
    assert "a cut has too many terms" in ms.recheck(certificate, arithmetic="floating").message


def test_the_check_of_many_products_heeds_the_memory_limit():
    wide = Columns(np.zeros((1, 100), dtype=np.int64), np.zeros((30_000, 3), dtype=np.int64))
    certificate = replace(hand_certificate(), tree=TreeProof(wide, []))
    with ms.Budget(memory_limit=0.05).applied():
        assert "memory ran out" in ms.recheck(certificate, arithmetic="floating").message
