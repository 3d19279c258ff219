"""The open nodes of a branch and bound, and the loop that expands them."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Generic

from momentsos.runtime.budget import Budget, Stopped
from momentsos.runtime.interrupts import uninterrupted
from momentsos.tree.brancher import Brancher, Growth, Node, Record, Witness
from momentsos.tree.incumbent import Incumbent

_BEST_FIRST_SHARE = 0.25
"""Once open nodes take this share of the memory, the search goes depth first, and adds few."""
_MOST_SHARE = 0.5
"""At this share, it stops."""


class Tree(Generic[Node, Record, Witness]):
    """Best first, with dives. At every moment its open nodes and leaves cover the problem.

    `log` is given the record of each node that is no longer open, a parent before its children.
    """

    def __init__(
        self,
        brancher: Brancher[Node, Record, Witness],
        incumbent: Incumbent[Any, Witness],
        log: Callable[[Iterable[Record]], None],
    ) -> None:
        self.brancher = brancher
        self.incumbent = incumbent
        self.log = log
        self.nodes = 0
        self.seconds = 0.0
        """The estimated time of all its work."""
        self.floor = math.inf
        """The least bound of a leaf."""
        self.cutoff = incumbent.cutoff
        self.has_started = False
        self._heap: list[tuple[float, int, Node]] = []
        self._dive: list[Node] = []
        """Nodes that go before those of the heap, the last one first."""
        self._lent: dict[int, list[Node]] = {}
        self._serial = 0
        """Breaks ties in the heap, in favour of the newest node, and numbers the loans."""
        self._bytes = 0
        self._memory = math.inf
        self._unfinished_changes = 0

    @property
    def is_whole(self) -> bool:
        """Whether its open nodes and leaves cover the problem."""
        return self.has_started and not self._unfinished_changes

    @property
    def bound(self) -> float:
        """Proved for all that the tree covers."""
        if not self.is_whole:
            return -math.inf
        others = [node.bound for nodes in (self._dive, *self._lent.values()) for node in nodes]
        return min(self.floor, self._heap[0][0] if self._heap else math.inf, *others)

    @property
    def open_nodes(self) -> list[Node]:
        """Those that are neither split nor leaves."""
        lent = [node for nodes in self._lent.values() for node in nodes]
        return [node for *_, node in self._heap] + self._dive + lent

    @property
    def open_count(self) -> int:
        """How many nodes are neither split nor leaves."""
        return len(self._heap) + len(self._dive) + sum(map(len, self._lent.values()))

    @property
    def is_finished(self) -> bool:
        """Whether no node is open. The gap is then closed, unless a node could not be split."""
        return self.has_started and not self.open_count

    @property
    def is_depth_first(self) -> bool:
        """Whether open nodes take so much memory that the newest go first."""
        return self._bytes > min(_BEST_FIRST_SHARE * self._memory, self.brancher.best_first_bytes)

    def grow(
        self, budget: Budget, turn: float = math.inf, observe: Callable[[], None] = lambda: None
    ) -> Stopped | None:
        """Expand nodes for a turn of that many estimated seconds. Gives the limit that it met.

        `observe` is called after each batch. What the brancher raises passes through.
        """
        end = self.seconds + turn
        self.prepare(budget)
        while not self.is_finished and self.seconds < end:
            if stopped := self.reason_to_stop(budget):
                return stopped
            if self.has_started:
                self._expand_next()
            else:
                self.absorb(self.brancher.start(self.cutoff))
            observe()
        return None

    def prepare(self, budget: Budget) -> None:
        """Before a turn, take note of the memory, and of points that were found elsewhere."""
        self._memory = budget.memory_left + self._bytes
        self.absorb(Growth())

    def reason_to_stop(self, budget: Budget) -> Stopped | None:
        """Why no more nodes should be expanded, if none should."""
        is_full = self._bytes > max(0.0, _MOST_SHARE * self._memory)
        return Stopped.MEMORY if is_full else budget.reason_to_stop()

    def _expand_next(self) -> None:
        loan, nodes = self.lend(self.brancher.batch_size)
        try:
            self.absorb(self.brancher.expand(nodes, self.cutoff), loan)
        finally:
            self.take_back(loan)

    def lend(self, count: int) -> tuple[int, list[Node]]:
        """The next nodes to expand, with a number for `absorb` or `take_back`. They stay open."""
        with self._changing():
            self._serial += 1
            nodes = self._lent[self._serial] = []
            while len(nodes) < count and (self._dive or self._heap):
                nodes.append(self._dive.pop() if self._dive else heapq.heappop(self._heap)[2])
            return self._serial, nodes

    def take_back(self, loan: int) -> None:
        """Queue lent nodes again, unless their growth has been absorbed."""
        if loan in self._lent:
            with self._changing():
                for node in self._lent.pop(loan):
                    self._push(node)

    def absorb(self, growth: Growth[Node, Record, Witness], loan: int | None = None) -> None:
        """Put what came of lent nodes in their place."""
        for cost, witness in growth.witnesses:
            if cost < self.incumbent.cost:
                self.incumbent.offer_witness(cost, witness)
        cutoff = self.incumbent.cutoff if growth.witnesses or loan is None else self.cutoff
        with self._changing():
            self.log(growth.records)
            self.floor = min(self.floor, growth.floor)
            self.nodes += growth.nodes
            self.seconds += growth.seconds
            self.has_started |= bool(growth.children or growth.records)
            if loan is not None:
                self._bytes -= sum(node.size for node in self._lent.pop(loan))
            self._bytes += sum(node.size for node in growth.children)
            is_lower = cutoff < self.cutoff
            self.cutoff = cutoff
            if is_lower:
                self._queue(self._pruned(self._emptied()))
            self._queue_children(self._pruned(growth.children))

    def harvest(self) -> list[Node]:
        """Give up all open nodes, for a caller that takes charge of them."""
        for loan in list(self._lent):
            self.take_back(loan)
        self._bytes = 0
        return self._emptied()

    def close(self) -> None:
        """Make every open node a leaf, so that the log is a whole proof of `bound`."""
        with self._changing():
            self._make_leaves(self.harvest())
            self._bytes = 0

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """An exception inside, as from a program's own signal handler, may lose nodes. The tree
        then has no bound."""
        with uninterrupted():
            self._unfinished_changes += 1
            yield
            self._unfinished_changes -= 1

    def _emptied(self) -> list[Node]:
        nodes = [node for *_, node in self._heap] + self._dive
        self._heap = []
        self._dive = []
        return nodes

    def _pruned(self, nodes: list[Node]) -> list[Node]:
        """Those that stay open."""
        self._make_leaves([node for node in nodes if not node.bound < self.cutoff])
        return [node for node in nodes if node.bound < self.cutoff]

    def _make_leaves(self, nodes: list[Node]) -> None:
        self.log(map(self.brancher.leaf, nodes))
        for node in nodes:
            # A bound of NaN proves nothing, and no comparison would show that.
            self.floor = min(self.floor, -math.inf if math.isnan(node.bound) else node.bound)
            self._bytes -= node.size

    def _queue_children(self, children: list[Node]) -> None:
        if self.is_depth_first:
            self._dive += reversed(children)
        elif children and self._is_worth_a_dive(children[0]):
            self._dive.append(children[0])
            self._queue(children[1:])
        else:
            self._queue(children)

    def _is_worth_a_dive(self, node: Node) -> bool:
        share = self.brancher.dive_share
        if not share or not self._heap:
            return False
        least = self._heap[0][0]
        has_gap = math.isfinite(self.cutoff - least)
        return has_gap and node.bound <= least + share * (self.cutoff - least)

    def _queue(self, nodes: list[Node]) -> None:
        for node in nodes:
            self._push(node)

    def _push(self, node: Node) -> None:
        self._serial += 1
        heapq.heappush(self._heap, (node.bound, -self._serial, node))
