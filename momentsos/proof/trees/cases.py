"""Cases, the steps that lead from one to others, and the walk that checks a whole tree."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from momentsos.arrays import Floats
from momentsos.model.problem import Problem
from momentsos.proof.schema import InvalidCertificateError
from momentsos.proof.trees.lifting import Columns, Lifting
from momentsos.runtime.budget import checkpoint

ROOT_LABEL = 0
_NODES_BETWEEN_POLLS = 200
_BYTES_BETWEEN_POLLS = 2e7
"""About the most that the cases of so many nodes add to the memory in use."""


class Case(NamedTuple):
    """Some of the feasible points. Each costs more than `cutoff`, or else has its columns in the
    box and costs at least `floor`. Nothing changes the arrays of a case."""

    lower: Floats
    upper: Floats
    floor: float = -math.inf
    cutoff: float = math.inf

    @property
    def bound(self) -> float:
        """The least cost of these points, and infinity if there are none."""
        return min(self.floor, self.cutoff)

    def at_least(self, floor: float) -> Case:
        """The same case, once that floor has been proved. Infinity says that the box is empty."""
        return self._replace(floor=floor) if floor > self.floor else self


DEDUCTIONS: dict[str, type[Deduction]] = {}
SPLITS: dict[str, type[Split]] = {}
"""Every kind of each, by its name in files."""


class Deduction(ABC):
    """A step within a case. A kind is declared as one of `Lemma` is."""

    def __init_subclass__(cls, stored_as: str) -> None:
        DEDUCTIONS[stored_as] = cls

    @abstractmethod
    def apply(self, lifting: Lifting, case: Case) -> Case:
        """Check the step and take it. Raises InvalidCertificateError if it does not hold."""


class Split(ABC):
    """A step from a case to several. A kind is declared as one of `Lemma` is."""

    def __init_subclass__(cls, stored_as: str) -> None:
        SPLITS[stored_as] = cls

    @abstractmethod
    def apply(self, lifting: Lifting, case: Case) -> list[Case]:
        """The children. Raises InvalidCertificateError unless they cover the case."""


@dataclass(frozen=True, slots=True)
class NodeProof:
    """What is done with the case that has this label. With no split, it ends as a leaf."""

    label: int
    deductions: tuple[Deduction, ...]
    split: Split | None = None
    children: tuple[int, ...] = ()
    """A label for each case that the split gives."""


@dataclass(frozen=True)
class TreeProof:
    """Nodes in any order in which a parent comes before its children."""

    columns: Columns
    nodes: Iterable[NodeProof]
    """It can be gone through more than once."""


def proved_bound(problem: Problem, tree: TreeProof) -> float:
    """The least bound of a leaf, once each step is checked and the leaves are seen to cover all.

    Raises InvalidCertificateError otherwise. It holds only the cases that are open at one time.
    The nodes must be well formed, as those that a `NodeLog` gives are.
    """
    lifting = Lifting(problem, tree.columns)
    unproved = {ROOT_LABEL: Case(*lifting.box())}
    least = math.inf
    for number, node in enumerate(tree.nodes, 1):
        is_due = number % _NODES_BETWEEN_POLLS == 0
        checkpoint(0.0, _BYTES_BETWEEN_POLLS if is_due else 0.0, "the check of a tree")
        if (case := unproved.pop(node.label, None)) is None:
            raise InvalidCertificateError("a node is the child of no other")
        for deduction in node.deductions:
            case = deduction.apply(lifting, case)
        children = [] if node.split is None else node.split.apply(lifting, case)
        count = len(unproved)
        unproved.update(zip(node.children, children, strict=False))
        if len(unproved) != count + len(children) or len(children) != len(node.children):
            raise InvalidCertificateError("each child needs a label that is not in use")
        if node.split is None:
            least = min(least, case.bound)
    if unproved:
        raise InvalidCertificateError("a case has no node")
    return least
