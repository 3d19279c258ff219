"""The generic tree, on subset sums that enumeration solves."""

import math
import signal
from dataclasses import replace

import pytest
from clocks import ManualClock
from toy_trees import (
    Breadthwise,
    SubsetSum,
    assert_solved,
    assert_whole_when_closed,
    planted,
    proved_by,
)

from momentsos.errors import TooLargeError
from momentsos.runtime.budget import Budget, OutOfTimeError, Stopped
from momentsos.tree.brancher import Growth


def most_open(brancher, budget):
    """Solve it, and give the most nodes that were open at once."""
    tree, log = planted(brancher)
    counts = []
    assert tree.grow(budget, observe=lambda: counts.append(tree.open_count)) is None
    assert_solved(tree, log)
    return max(counts)


@pytest.mark.parametrize(("batch_size", "dive_share"), [(1, 0.0), (4, 0.0), (1, 0.5), (3, 1.0)])
@pytest.mark.parametrize("count", [1, 5, 9])
def test_a_tree_finds_and_proves_the_optimum(count, batch_size, dive_share):
    brancher = SubsetSum(count, seed=count)
    brancher.batch_size = batch_size
    brancher.dive_share = dive_share
    tree, log = planted(brancher)
    bounds = []
    assert tree.bound == -math.inf
    assert tree.grow(Budget(), observe=lambda: bounds.append(tree.bound)) is None
    assert_solved(tree, log)
    assert bounds == sorted(bounds)


def test_a_point_from_elsewhere_prunes_open_nodes():
    tree, log = planted(SubsetSum(9))
    tree.grow(Budget(), 0.1)
    assert tree.open_count > 1
    expanded = len(tree.brancher.expanded)
    tree.incumbent.offer_witness(0, ())
    tree.grow(Budget())
    assert tree.is_finished
    assert len(tree.brancher.expanded) == expanded
    assert tree.bound == proved_by(log) == 0


def test_turns_make_the_same_tree_as_one_call():
    (whole, whole_log), (tree, log) = planted(SubsetSum(8)), planted(SubsetSum(8))
    whole.grow(Budget())
    while not tree.is_finished:
        before = tree.seconds
        tree.grow(Budget(), 0.0045)
        assert tree.seconds - before < 0.0055
    assert log == whole_log


@pytest.mark.parametrize(("share", "expected"), [(0.0, "best"), (0.2, "best"), (0.4, "child")])
def test_a_dive_takes_a_child_within_its_share_of_the_gap(share, expected):
    class Named(float):
        size = 1
        bound = property(float)

    brancher = SubsetSum(1)
    brancher.dive_share = share
    tree, _ = planted(brancher)
    tree.incumbent.offer_witness(10.0, ())
    tree.absorb(Growth([Named(0.0)]))
    tree.absorb(Growth([Named(3.0), Named(1.0)]))
    assert tree.bound == 0.0
    assert tree.lend(1)[1] == [{"best": 0.0, "child": 3.0}[expected]]


def test_lent_nodes_stay_open():
    tree, log = planted(SubsetSum(8))
    tree.grow(Budget(), 0.02)
    count, bound = tree.open_count, tree.bound
    loan, nodes = tree.lend(1000)
    assert (len(nodes), tree.open_count, tree.bound) == (count, count, bound)
    assert not tree.is_finished
    tree.take_back(loan)
    tree.take_back(loan)
    assert tree.open_count == count
    tree.lend(2)
    assert_whole_when_closed(tree, log)


def test_under_a_memory_limit_the_search_goes_depth_first():
    brancher = Breadthwise(8, size=10**9)
    assert most_open(brancher, Budget(memory_limit=10**4)) >= 128
    assert 25 <= most_open(brancher, Budget(memory_limit=100)) <= 25 + 9


def test_open_nodes_stop_at_half_the_memory():
    tree, log = planted(Breadthwise(12, size=10**9))
    assert tree.grow(Budget(memory_limit=9)) is Stopped.MEMORY
    assert tree.open_count == 5
    assert_whole_when_closed(tree, log)


def test_the_time_limit_and_cancelling_leave_a_whole_proof():
    tree, log = planted(SubsetSum(10))
    assert tree.grow(Budget(30, clock=ManualClock(tick=1.0))) is Stopped.TIME_LIMIT
    assert 10 < tree.nodes < 70
    budget = Budget()
    assert tree.grow(budget, observe=budget.cancel) is Stopped.INTERRUPTED
    assert_whole_when_closed(tree, log)


@pytest.mark.parametrize("error", [OutOfTimeError, TooLargeError, KeyboardInterrupt, ValueError])
def test_an_exception_in_expand_loses_no_node(error):
    class Failing(SubsetSum):
        batch_size = 3
        has_failed = False

        def before(self, node):
            if len(self.expanded) == 20 and not self.has_failed:
                self.has_failed = True
                raise error

    tree, log = planted(Failing(8))
    with pytest.raises(error):
        tree.grow(Budget())
    tree.grow(Budget())
    assert_solved(tree, log)


@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_waits_until_a_growth_is_absorbed():
    tree, log = planted(SubsetSum(8))
    tree.grow(Budget(), 0.01)

    def interrupted_log(records):
        log.extend(records)
        tree.log = log.extend
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        tree.grow(Budget(), observe=lambda: setattr(tree, "log", interrupted_log))
    assert_whole_when_closed(tree, log)


def test_a_tree_that_has_lost_nodes_claims_nothing():
    """A program's own signal handler can raise at any moment."""
    tree, _ = planted(Breadthwise(8))
    tree.grow(Budget(), 0.01)

    def interrupted_leaf(node):
        raise KeyboardInterrupt

    tree.brancher.leaf = interrupted_leaf
    tree.incumbent.offer_witness(-1000, ())
    with pytest.raises(KeyboardInterrupt):
        tree.grow(Budget())
    assert tree.bound == -math.inf


def test_a_node_whose_bound_is_nan_leaves_the_tree_with_none():
    class Overflowing(SubsetSum):
        def node(self, taken):
            found = super().node(taken)
            return replace(found, bound=math.nan) if taken == (1,) else found

    tree, _ = planted(Overflowing(4))
    tree.grow(Budget())
    assert tree.bound == -math.inf
