"""What a tree needs from a problem: a way to bound nodes and to split them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar


class Bounded(Protocol):
    """A part of the problem, with what has been proved of it."""

    @property
    def bound(self) -> float:
        """The proved least cost there, and infinity for an empty part."""

    @property
    def size(self) -> int:
        """The bytes that it holds."""


Node = TypeVar("Node", bound=Bounded)
Record = TypeVar("Record")
Witness = TypeVar("Witness")


@dataclass
class Growth(Generic[Node, Record, Witness]):
    """What came of some nodes. Its children and its leaves cover them."""

    children: list[Node] = field(default_factory=list)
    """Already bounded. The tree prunes them, and dives into the first that is left."""
    records: list[Record] = field(default_factory=list)
    """The proof of each node that was split or became a leaf, after that of its parent."""
    floor: float = math.inf
    """The least bound of the leaves in `records`."""
    witnesses: list[tuple[float, Witness]] = field(default_factory=list)
    """Feasible points, with their costs."""
    nodes: int = 0
    """How many the tree has gained."""
    seconds: float = 0.0
    """Estimated from counts of work, and never read from a clock, so that runs are repeatable."""


class Brancher(ABC, Generic[Node, Record, Witness]):
    """A node whose bound reaches the cutoff is pruned, so no bound needs to be better than that.

    A method may raise what `checkpoint` raises, and then leaves the nodes as they were.
    A brancher and its nodes can be pickled, to work in another process.
    """

    batch_size = 1
    """The most nodes for one call of `expand`."""
    dive_share = 0.0
    """A child is expanded next if its bound is within this share of the gap from the least."""
    best_first_bytes = math.inf
    """Once the open nodes take more, the search goes depth first, however much memory is left."""

    @abstractmethod
    def start(self, cutoff: float) -> Growth[Node, Record, Witness]:
        """The whole problem, bounded, as the one child."""

    @abstractmethod
    def expand(self, nodes: Sequence[Node], cutoff: float) -> Growth[Node, Record, Witness]:
        """Split each node, and bound its children.

        A node may instead come back with more work done on it. One that nothing can be done for
        becomes a leaf, and its bound then limits the tree's.
        """

    @abstractmethod
    def leaf(self, node: Node) -> Record:
        """The proof of a node that will not be split."""
