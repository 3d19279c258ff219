"""A short turn for a subtree, as a worker takes it."""

import math
import pickle
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic

import cloudpickle

from momentsos.runtime.budget import Budget, OutOfTimeError, Stopped
from momentsos.runtime.run import running
from momentsos.runtime.workers import as_job
from momentsos.tree.brancher import Brancher, Growth, Node, Record, Witness
from momentsos.tree.incumbent import Incumbent
from momentsos.tree.tree import Tree

_MOST_BRANCHERS = 8
"""A worker forgets those that it has not used for longest. It cannot tell that a run has ended."""


@dataclass(frozen=True)
class Job(Generic[Node]):
    """Some open nodes, and what their tree knew when it lent them."""

    nodes: list[Node]
    cutoff: float
    cost: float
    """Of the best point. A better one ends the turn, as only the lender can lower the cutoff."""
    turn: float
    """In estimated seconds."""
    is_depth_first: bool

    def grown(
        self, brancher: Brancher[Node, Record, Witness], budget: Budget
    ) -> Growth[Node, Record, Witness]:
        """What comes of the nodes in the turn, or by the budget's deadline."""
        records: list[Record] = []
        tree = _Subtree(self, brancher, records)
        tree.absorb(Growth(self.nodes))
        with suppress(OutOfTimeError):
            tree.grow(budget, self.turn)
        children = tree.harvest()
        if self.is_depth_first:
            children.reverse()
        else:
            children.sort(key=lambda node: node.bound)
        witnesses = tree.incumbent.witnesses
        return Growth(children, records, tree.floor, witnesses, tree.nodes, tree.seconds)


class _Collector(Incumbent[None, Witness]):
    """It keeps points, and leaves the cutoff at its target."""

    @property
    def cutoff(self) -> float:
        return self.target


class _Subtree(Tree[Node, Record, Witness]):
    def __init__(
        self, job: Job[Node], brancher: Brancher[Node, Record, Witness], records: list[Record]
    ) -> None:
        super().__init__(brancher, _Collector(lambda _: 0.0, job.cutoff), records.extend)
        self._job = job

    @property
    def is_depth_first(self) -> bool:
        return self._job.is_depth_first or super().is_depth_first

    def reason_to_stop(self, budget: Budget) -> Stopped | None:
        if self.incumbent.cost < self._job.cost:
            return Stopped.CONVERGED
        # Nodes that came back untouched for lack of room would be lent again and again.
        return super().reason_to_stop(budget) if self.seconds else budget.reason_to_stop()


class _Kept(threading.local):
    """The branchers of one thread of a worker, by key, with the last one used at the end."""

    def __init__(self) -> None:
        self.branchers: dict[str, Brancher[Any, Any, Any]] = {}


_KEPT = _Kept()


@dataclass(frozen=True)
class Parcel:
    """A job on its way. Its parts are pickled, so that no executor inspects or shares them."""

    key: str
    """Names the tree."""
    brancher: bytes | None
    """None where the worker is thought to have it."""
    job: bytes | None = None
    time_limit: float = math.inf
    memory_limit: float | None = None

    def __call__(self) -> bytes | None:
        """The pickled growth, or None if this worker lacks the brancher."""
        if (brancher := self._kept_brancher()) is None:
            return None
        if self.job is None:
            return packed(Growth())
        with as_job(), running(self.time_limit, self.memory_limit) as budget:
            growth = pickle.loads(self.job).grown(brancher, budget)
        try:
            return pickle.dumps(growth, pickle.HIGHEST_PROTOCOL)  # it takes 60% of the time
        except (pickle.PicklingError, AttributeError):
            return packed(growth)

    def _kept_brancher(self) -> Brancher[Any, Any, Any] | None:
        """One that is here already stays, with what it has learned."""
        kept = _KEPT.branchers
        if self.key in kept:
            kept[self.key] = kept.pop(self.key)
        elif self.brancher is not None:
            kept[self.key] = pickle.loads(self.brancher)
        if len(kept) > _MOST_BRANCHERS:
            del kept[next(iter(kept))]
        return kept.get(self.key)


def packed(value: object) -> bytes:
    """The value for `pickle.loads`. It may hold a user's lambda."""
    return bytes(cloudpickle.dumps(value, pickle.HIGHEST_PROTOCOL))
