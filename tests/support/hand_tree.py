"""A tree written by hand, with every step of a linear relaxation, and the means to forge it."""

import math
from dataclasses import replace

import numpy as np

import momentsos as ms
from momentsos.proof.certificate import Identity
from momentsos.proof.lemmas import Selection
from momentsos.proof.trees.cases import NodeProof, TreeProof
from momentsos.proof.trees.lifting import Columns
from momentsos.proof.trees.linear import Combination, Propagation
from momentsos.proof.trees.relaxed import Relaxed
from momentsos.proof.trees.splits import Complementarity, Interval

X, Y, N, ONE, XX, XY = range(6)
UPPER = 6
"""Added to a column, it gives the side that is its negative."""
OBJECTIVE, DEMAND, EQUALITY, FIRST_ENVELOPE, FIRST_CUT = 0, 1, 8, 9, 17
FIRST_PRODUCT = 18
"""As a reason."""
OPTIMUM = 1.25


def integers(*values):
    return np.array(values, dtype=np.int64)


def doubles(*values):
    return np.array(values, dtype=np.float64)


def propagation(*steps, cutoff=math.inf):
    """Each step is a side, its bound and its reason."""
    sides, bounds, reasons = zip(*steps, strict=True)
    return Propagation(cutoff, integers(*sides), doubles(*bounds), integers(*reasons))


def combination(weights, cut=None, is_whole=False, bounds=None, cutoff=math.inf):
    """From weights by row, a cut's coefficients by column, and bounds by side."""
    cut = cut or {}
    bounds = bounds or {}
    return Combination(
        cutoff,
        integers(*weights),
        doubles(*weights.values()),
        integers(0, len(cut)),
        integers(*cut),
        doubles(*cut.values()),
        np.array([is_whole]),
        integers(*bounds),
        doubles(*bounds.values()),
    )


def hand_nodes():
    """By label. The leaf 5 holds the minimum, and 3 is empty below a cutoff of 2."""
    zero = propagation((XY, 0, 2 * EQUALITY), (UPPER + XY, 0, 2 * EQUALITY + 1))
    too_dear = propagation(
        (XX, 0, FIRST_PRODUCT), (Y, 1.5, 2 * DEMAND), (UPPER + Y, -1, 1), cutoff=2.0
    )
    tangent = combination({OBJECTIVE: -1, FIRST_ENVELOPE: 1})
    square = combination({OBJECTIVE: -1, DEMAND: 1, FIRST_CUT: 1}, cut={X: 1, ONE: -0.5})
    on_box = Relaxed(1.99, (Selection(integers(), integers()),), Identity((), ()))
    nodes = [
        NodeProof(0, (zero,), Interval(N, 0.0, 1.0), (1, 2)),
        NodeProof(1, (), Complementarity(1), (3, 4)),
        NodeProof(2, (), Interval(X, 1.0, 1.0), (5, 6)),
        NodeProof(3, (too_dear,)),
        NodeProof(4, (propagation((X, 1.5, 2 * DEMAND)), tangent)),
        NodeProof(5, (square,)),
        NodeProof(6, (on_box,)),
    ]
    return dict(enumerate(nodes))


def hand_certificate(nodes=None, bound=OPTIMUM, products=((X, X, XX), (X, Y, XY))):
    x = ms.variables("x", lower=0, upper=2)
    y = ms.variables("y", lower=0, upper=2)
    n = ms.variables("n", domain="integer", lower=0, upper=3)
    problem = ms.minimize(x**2 + 2 * y + n, [x + y + n >= 1.5, x * y == 0])
    assert problem.variables.names == ("x", "y", "n")
    columns = Columns(integers((X, X), (X, Y)), integers(*products))
    nodes = list(hand_nodes().values()) if nodes is None else nodes
    return ms.Certificate(problem, bound, (), None, TreeProof(columns, nodes))


def with_node(label, /, **changes):
    """The nodes, with some fields of one of them changed."""
    nodes = hand_nodes()
    nodes[label] = replace(nodes[label], **changes)
    return list(nodes.values())


def long_certificate(splits):
    """A chain of splits that each cut nothing off, above the same tree."""
    chain = []
    for place in range(splits):
        label = place and 8 + 2 * place
        chain.append(NodeProof(label, (), Interval(N, 3.0, 4.0), (10 + 2 * place, 11 + 2 * place)))
        chain.append(NodeProof(11 + 2 * place, ()))
    return hand_certificate(chain + with_node(0, label=8 + 2 * splits))


def verdicts(certificate):
    """Of the two checkers."""
    return {ms.recheck(certificate, arithmetic=name).valid for name in ("exact", "floating")}
