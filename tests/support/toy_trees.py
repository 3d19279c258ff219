"""A brancher for subset sums, small enough to check by enumeration. Workers can import it."""

import itertools
import math
import os
import signal
import time
import uuid
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from momentsos.runtime.budget import Budget
from momentsos.tree.brancher import Brancher, Growth
from momentsos.tree.incumbent import Incumbent
from momentsos.tree.tree import Tree


@dataclass(frozen=True)
class Choice:
    taken: tuple[int, ...]
    bound: float
    size: int


class Entry(NamedTuple):
    taken: tuple[int, ...]
    bound: float | None
    """None for a node that was split."""
    process: int
    copy: str
    count: int
    """How many nodes that copy of the brancher had expanded."""


class SubsetSum(Brancher):
    """The least distance from a target to a sum of some weights. A node fixes the first few."""

    def __init__(self, count, seed=0, size=100):
        self.weights = np.random.default_rng(seed).integers(10**5, 10**6, count).tolist()
        self.target = sum(self.weights) // 2
        self.size = size
        self.home = os.getpid()
        self.copy = "original"
        self.expanded = []

    def __setstate__(self, state):
        vars(self).update(state, copy=uuid.uuid4().hex, expanded=[])

    @property
    def optimum(self):
        sums = np.zeros(1, int)
        for weight in self.weights:
            sums = np.concatenate([sums, sums + weight])
        return np.abs(sums - self.target).min()

    def node(self, taken):
        least = sum(itertools.compress(self.weights, taken))
        most = least + sum(self.weights[len(taken) :])
        return Choice(taken, max(least - self.target, self.target - most, 0), self.size)

    def start(self, cutoff):
        return Growth([self.node(())], nodes=1, seconds=1e-3)

    def expand(self, nodes, cutoff):
        assert 0 < len(nodes) <= self.batch_size
        growth = Growth(seconds=1e-3 * len(nodes))
        for node in nodes:
            self.before(node)
            self.expanded.append(node)
            growth.records.append(self.entry(node, None))
            growth.children += [self.node((*node.taken, bit)) for bit in (1, 0)]
        growth.nodes = len(growth.children)
        whole = [child for child in growth.children if len(child.taken) == len(self.weights)]
        growth.witnesses = [(child.bound, child.taken) for child in whole if child.bound < cutoff]
        return growth

    def before(self, node):
        """A place for a fault."""

    def leaf(self, node):
        return self.entry(node, node.bound)

    def entry(self, node, bound):
        return Entry(node.taken, bound, os.getpid(), self.copy, len(self.expanded))


class Breadthwise(SubsetSum):
    """Its bounds rise with the depth, so that best first opens the whole tree."""

    def node(self, taken):
        node = super().node(taken)
        is_whole = len(taken) == len(self.weights)
        return node if is_whole else Choice(taken, len(taken) - 100, node.size)


class Fatal(SubsetSum):
    """The first worker to expand 20 nodes is killed, and leaves the file `mark`."""

    mark = None

    def before(self, node):
        if os.getpid() != self.home and len(self.expanded) == 20 and not self.mark.exists():
            self.mark.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)


def planted(brancher):
    """A tree with no node yet, and its log."""
    log = []
    return Tree(brancher, Incumbent(lambda _: 0.0), log.extend), log


def proved_by(log):
    """The least bound of a leaf, once the log is seen to hold each node once, after its parent."""
    unproved = {()}
    for entry in log:
        unproved.remove(entry.taken)
        if entry.bound is None:
            unproved |= {(*entry.taken, 0), (*entry.taken, 1)}
    assert not unproved
    return min((entry.bound for entry in log if entry.bound is not None), default=math.inf)


def assert_solved(tree, log):
    assert tree.is_finished
    assert tree.bound == proved_by(log) == tree.incumbent.cost == tree.brancher.optimum
    assert tree.nodes == len(log)


def assert_whole_when_closed(tree, log):
    bound = tree.bound
    assert not tree.is_finished
    tree.close()
    assert bound == tree.bound == proved_by(log) <= tree.brancher.optimum


def grow_until(condition, crew, tree):
    """Take short turns, each followed by a pause in which workers can start."""
    for _ in range(2000):
        if condition():
            return
        crew.grow(tree, Budget(), 0.002)
        time.sleep(0.05)
    raise AssertionError("the workers never took part")
