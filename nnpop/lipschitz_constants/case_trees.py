"""The core's tree for upper bounds on several aims, each of which has its own cases."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.tree.brancher import Brancher, Growth
from momentsos.tree.incumbent import Incumbent
from momentsos.tree.tree import Tree
from nnpop.certificates.proofs.trees import Splits
from nnpop.lipschitz_constants.witness import Witness

Path = tuple[tuple[int, float, int], ...]
"""As `Splits.path` gives it."""
_BYTES_PER_CASE = 1000
"""For its Python objects."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """A proved upper bound for an aim on the case at the end of a path."""

    aim: int
    value: float
    path: Path | None = None
    """None stands for a bound that was known before the tree."""
    proof: Any = None
    """What a checker needs to prove that again, if the tree is recorded."""


@dataclass(frozen=True, eq=False)
class Case:
    """A node. Its evidence may be that of an ancestor."""

    bound: float
    """As the tree counts, which minimises."""
    evidence: Evidence
    path: Path
    cuts: Sequence[tuple[int, float]] | None
    """The columns and points to split at, the best first; None before it has been bounded."""

    @property
    def size(self) -> int:
        """The bytes that it holds."""
        return _BYTES_PER_CASE


Node = TypeVar("Node", bound=Case)


class CaseBrancher(Brancher[Node, Evidence, Witness]):
    """It starts with a case for each aim. A leaf's record is its evidence."""

    def __init__(self, aims: int, *, is_recorded: bool) -> None:
        self.aims = aims
        self.is_recorded = is_recorded
        self.known = np.full(aims, np.inf)
        """Bounds on the aims that were proved in other ways."""

    def expand(self, nodes: Sequence[Node], cutoff: float) -> Growth[Node, Evidence, Witness]:
        """The cases of an aim whose known bound is good enough become leaves."""
        is_settled = self.known <= -cutoff
        growth = self.expand_open([n for n in nodes if not is_settled[n.evidence.aim]], cutoff)
        for node in nodes:
            if is_settled[node.evidence.aim]:
                self.close(node, growth)
        return growth

    @abstractmethod
    def expand_open(self, nodes: Sequence[Node], cutoff: float) -> Growth[Node, Evidence, Witness]:
        """As `Brancher.expand`, for the other cases."""

    def close(self, node: Node, growth: Growth[Node, Evidence, Witness]) -> None:
        """Make it a leaf."""
        growth.records.append(node.evidence)
        growth.floor = min(growth.floor, node.bound)

    def leaf(self, node: Node) -> Evidence:
        """What is proved of it."""
        return node.evidence


class CaseTree(Generic[Node]):
    """A tree, with what its leaves have proved of each aim."""

    def __init__(self, brancher: CaseBrancher[Node], incumbent: Incumbent[Any, Witness]) -> None:
        self.tree = Tree(brancher, incumbent, self._log)
        self._is_recorded = brancher.is_recorded
        self._highest = np.full(brancher.aims, -np.inf)
        self._leaves: list[Evidence] = []

    def _log(self, leaves: Iterable[Evidence]) -> None:
        for leaf in leaves:
            self._highest[leaf.aim] = max(self._highest[leaf.aim], leaf.value)
            if self._is_recorded:
                self._leaves.append(leaf)

    def proved(self) -> tuple[Floats, list[Evidence]]:
        """A bound on each aim, and the evidence for that if it is recorded."""
        if not self.tree.is_whole:
            return np.full(len(self._highest), np.inf), []
        others = [case.evidence for case in self.tree.open_nodes]
        bounds = self._highest.copy()
        aims = np.array([each.aim for each in others], dtype=np.int64)
        np.maximum.at(bounds, aims, [each.value for each in others])
        return bounds, self._leaves + others if self._is_recorded else []


def stored_trees(evidence: Iterable[Evidence]) -> dict[int, tuple[Splits, Ints, list[Any]]]:
    """For each aim that its tree has improved: the splits, the cases with proofs, and those."""
    by_aim: dict[int, list[Evidence]] = {}
    for each in evidence:
        by_aim.setdefault(each.aim, []).append(each)
    return {
        aim: _stored_tree([(each.path or (), each.proof) for each in found])
        for aim, found in by_aim.items()
        if all(each.path is not None for each in found)
    }


def _stored_tree(leaves: list[tuple[Path, Any]]) -> tuple[Splits, Ints, list[Any]]:
    """The bound on a case holds on all its parts, so nothing below such a case is stored."""
    splits: dict[tuple[int, int, float], int] = {}
    proofs: dict[int, Any] = {}
    for path, proof in sorted(leaves, key=lambda leaf: len(leaf[0])):
        case = 0
        for column, point, side in path:
            if case in proofs:
                break
            case = 2 * splits.setdefault((case, column, point), len(splits)) + 1 + (side > 0)
        proofs.setdefault(case, proof)
    return Splits.of(list(splits)), np.array(list(proofs), dtype=np.int64), list(proofs.values())
