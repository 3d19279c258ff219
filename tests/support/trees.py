"""Growing the tree of one brancher, with no hierarchy before it."""

from dataclasses import dataclass

import momentsos as ms
from momentsos.options import Options
from momentsos.relaxation.planner import Planner
from momentsos.runtime.run import running
from momentsos.search.points import PointFinder
from momentsos.search.pop_incumbent import PopIncumbent
from momentsos.search.trees import ProofTree, trunk_of


@dataclass
class Grown:
    tree: ProofTree
    incumbent: PopIncumbent
    certificate: ms.Certificate | None


def planted(problem, make, look=True, **keywords):
    """A tree with no node yet. With `look`, its incumbent has what a blind search finds."""
    options = Options.of(keywords)
    with running(None, None) as budget:
        derivation = Planner.of(problem, options.relaxation).derivation
        incumbent = PopIncumbent(problem, derivation.frame, options.gap_tolerance)
        if look and not derivation.is_contradictory:
            PointFinder(derivation, incumbent, options, budget).look(None)
        brancher = make(trunk_of(incumbent, options), options)
    return None if brancher is None else ProofTree(brancher, incumbent)


def grown(problem, make, turn=60.0, look=True, **keywords):
    """Grow it for a turn of that many estimated seconds, and close it."""
    tree = planted(problem, make, look, **keywords)
    assert tree is not None, "the brancher does not suit the problem"
    with running(None, None) as budget:
        tree.grow(budget, turn)
    certificate = tree.certificate()
    tree.incumbent.offer_certificate(certificate)
    return Grown(tree, tree.incumbent, certificate)
