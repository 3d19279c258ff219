"""A proof that ends in a tree: its lemmas, and then one node at a time."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from momentsos.proof.exact.outcomes import UndecidedError, naming, require
from momentsos.proof.exact.polynomials import Number, Poll
from momentsos.proof.exact.proof import claim_of, take_lemmas
from momentsos.proof.exact.state import Record, State
from momentsos.proof.exact.trees import buckets, linear, quadratic, relaxed, splits
from momentsos.proof.exact.trees.cases import Case, Lifting
from momentsos.proof.exact.trees.lattice import rounded_up

DEDUCTION_CHECKS: dict[str, Callable[[Lifting, Case, Record], Case]] = {
    "Buckets": buckets.buckets,
    "Propagation": linear.propagation,
    "Combination": linear.combination,
    "Quadratic": quadratic.quadratic,
    "Relaxed": relaxed.relaxed,
}
"""By the name of each kind in files. A check pays for its work with `lifting.ring.spend`, leaves
the lifting as it found it, and raises RefutedError or UndecidedError unless its step holds."""
SPLIT_CHECKS: dict[str, Callable[[Lifting, Case, Record], list[Case]]] = {
    "Interval": splits.interval,
    "Complementarity": splits.complementarity,
}

_HEAD_START = 0.1
"""The share of one budget for all nodes by which the first ones may run ahead of the rest."""
_STEPS_PER_NODE = 50
_STEPS_PER_COLUMN = 0.02


class Nodes(NamedTuple):
    """The records of a tree's nodes, which are gone through once, and about how many there are."""

    records: Iterable[Record]
    total: int


def prove_by_cases(content: Record, nodes: Nodes, steps: float, poll: Poll, by_node: bool) -> None:
    """Raises RefutedError or UndecidedError unless the proof's claim holds.

    With `by_node`, each node has that many steps. Otherwise they are shared out evenly, so that a
    tree that needs too many is given up early.
    """
    state = State.of(content["problem"], steps, poll)
    take_lemmas(state, content["proof"])
    claim = claim_of(content["problem"], content["proof"])
    require(claim <= state.cutoff, "the claim is beyond a cutoff")
    if state.is_empty:
        return
    least = _least_bound(Lifting(state, content["columns"]), nodes, steps if by_node else None)
    if claim > least and claim > rounded_up(state, least):
        raise UndecidedError("a leaf was not found to give the claim")


def _least_bound(lifting: Lifting, nodes: Nodes, node_steps: float | None) -> Number:
    """That of the leaves, once they are seen to cover the root."""
    ring = lifting.ring
    share = (1 - _HEAD_START) * ring.steps / max(nodes.total, 1)
    ring.allow(_HEAD_START * ring.steps)
    waiting = {0: lifting.root()}
    least: Number = math.inf
    for number, node in enumerate(nodes.records, 1):
        ring.allow(node_steps or ring.steps + share)
        ring.spend(_STEPS_PER_NODE + _STEPS_PER_COLUMN * len(lifting.monomials))
        with naming(f"node {number}"):
            require(node["label"] in waiting, "it is the child of no other")
            case = _deduced(lifting, waiting.pop(node["label"]), node["deductions"])
            split = node["split"]
            children = [] if split is None else SPLIT_CHECKS[split["kind"]](lifting, case, split)
            require(len(children) == len(node["children"]), "each child needs one label")
            for label, child in zip(node["children"], children, strict=True):
                require(label not in waiting, "a label is in use")
                waiting[label] = child
        if split is None:
            least = min(least, case.floor, case.cutoff)
    require(not waiting, "a case has no node")
    return least


def _deduced(lifting: Lifting, case: Case, deductions: list[Record]) -> Case:
    for deduction in deductions:
        if case.floor < math.inf:  # of an empty case, nothing is left to show
            with naming(deduction["kind"]):
                case = DEDUCTION_CHECKS[deduction["kind"]](lifting, case, deduction)
    return case
