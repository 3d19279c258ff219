"""Trees on workers. Most tests use an executor whose timing they decide."""

import os
import signal
import threading
from collections import Counter
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import pytest
from clocks import ManualClock
from toy_trees import (
    Breadthwise,
    Fatal,
    SubsetSum,
    assert_solved,
    assert_whole_when_closed,
    grow_until,
    planted,
)

from momentsos.errors import TooLargeError
from momentsos.runtime.budget import Budget, Stopped
from momentsos.runtime.workers import Workers, as_job
from momentsos.tree.parallel import Crew, LendingPolicy

EAGER = LendingPolicy(seconds_alone=0.0, longest_turn=0.02, shortest_turn=0.004, polling=0.0)


class Stepped(Executor):
    """Two workers that take the calls in turn, one for each `step`."""

    _max_workers = 2

    def __init__(self):
        self.threads = [ThreadPoolExecutor(1), ThreadPoolExecutor(1)]
        self.queue = []
        self.parcels = []

    def submit(self, function, parcel):
        self.parcels.append(parcel)
        self.queue.append((Future(), parcel))
        return self.queue[-1][0]

    def step(self):
        if self.queue:
            future, parcel = self.queue.pop(0)
            self.threads.reverse()
            done = self.threads[0].submit(parcel)
            if future.set_running_or_notify_cancel():
                error = done.exception()
                future.set_exception(error) if error else future.set_result(done.result())

    def shutdown(self, wait=True):
        for thread in self.threads:
            thread.shutdown()


@pytest.fixture
def executor():
    with Stepped() as executor:
        yield executor


@pytest.fixture
def crew(executor):
    with Crew.of(Workers(executor), EAGER) as crew:
        yield crew


def hurried(time_limit=None, memory_limit=None):
    """Waiting for a job soon exhausts all patience."""
    return Budget(time_limit, memory_limit, clock=ManualClock(tick=0.5))


def copies(log):
    return Counter(entry.copy for entry in log if entry.bound is None)


def test_workers_share_the_tree_and_keep_what_they_learn(crew, executor):
    tree, log = planted(SubsetSum(12))
    assert crew.grow(tree, hurried(), observe=executor.step) is None
    assert_solved(tree, log)
    assert len(copies(log)) == crew.size == 3
    for copy, count in copies(log).items():
        assert max(entry.count for entry in log if entry.copy == copy) >= count > 50
    assert sum(parcel.brancher is not None for parcel in executor.parcels) <= 4
    assert not crew.note


def test_turns_of_several_trees_end_with_no_job_under_way(crew, executor):
    trees = [planted(SubsetSum(11, seed)) for seed in range(2)]
    while not all(tree.is_finished for tree, _ in trees):
        for tree, _ in trees:
            before = tree.seconds
            crew.grow(tree, hurried(), 0.04, executor.step)
            assert tree.seconds - before < 0.04 * crew.size + 0.03
            assert not any(parcel.job for _, parcel in executor.queue)
    for tree, log in trees:
        assert_solved(tree, log)
        assert len(copies(log)) == 3


@pytest.mark.parametrize("workers", [None, 1])
def test_one_worker_changes_nothing(workers):
    (alone, expected), (tree, log) = planted(SubsetSum(9)), planted(SubsetSum(9))
    alone.grow(Budget())
    with Crew.of(Workers(workers), EAGER) as crew:
        crew.grow(tree, Budget())
    assert crew.size == 1
    assert log == expected


def test_a_job_has_no_workers_of_its_own():
    with as_job(), Crew.of(Workers(4)) as crew:
        assert crew.size == 1


def test_a_small_tree_is_sent_nowhere(executor):
    tree, log = planted(SubsetSum(5))
    with Crew.of(Workers(executor)) as crew:
        crew.grow(tree, Budget())
    assert_solved(tree, log)
    assert not executor.parcels


def test_a_tree_does_not_wait_for_workers_to_start(crew, executor):
    tree, log = planted(SubsetSum(9))
    crew.grow(tree, Budget())
    assert_solved(tree, log)
    assert len(executor.parcels) == 1


def test_a_job_that_never_ends_is_taken_back(crew, executor):
    tree, log = planted(SubsetSum(9))
    crew.grow(tree, hurried(), observe=lambda: len(executor.parcels) < 10 and executor.step())
    assert_solved(tree, log)
    assert any(future.cancelled() for future, _ in executor.queue)


class Homesick(SubsetSum):
    def before(self, node):
        if self.copy != "original":
            raise TooLargeError("not here")


def test_jobs_that_keep_failing_run_here(crew, executor):
    tree, log = planted(Homesick(9))
    crew.grow(tree, hurried(), observe=executor.step)
    assert_solved(tree, log)
    assert "not here" in crew.note
    assert len(executor.parcels) < 20


@pytest.mark.parametrize("fault", ["brancher", "executor"])
def test_what_cannot_be_sent_stays_here(fault):
    tree, log = planted(SubsetSum(8))
    with ThreadPoolExecutor(2) as threads, Crew.of(Workers(threads), EAGER) as crew:
        if fault == "brancher":
            tree.brancher.lock = threading.Lock()
        else:
            threads.shutdown()
        crew.grow(tree, Budget())
    assert_solved(tree, log)
    assert {"brancher": "cannot pickle", "executor": "after shutdown"}[fault] in crew.note


def test_nodes_may_hold_a_lambda(crew, executor):
    class Local(SubsetSum):
        def node(self, taken):
            return SimpleNamespace(**vars(super().node(taken)), rule=lambda: None)

    tree, log = planted(Local(9))
    crew.grow(tree, hurried(), observe=executor.step)
    assert_solved(tree, log)
    assert len(copies(log)) == 3


class Faulty(SubsetSum):
    def before(self, node):
        if node.taken == (0, 1, 0, 1, 0):
            raise ZeroDivisionError


def test_an_error_of_the_brancher_is_raised_here(crew, executor):
    tree, log = planted(Faulty(11))
    with pytest.raises(ZeroDivisionError):
        crew.grow(tree, hurried(), observe=executor.step)
    assert_whole_when_closed(tree, log)


@pytest.mark.parametrize("end", ["time limit", "cancel", "ctrl-c"])
@pytest.mark.usefixtures("ctrl_c")
def test_an_early_end_leaves_a_tree_that_can_be_finished(crew, executor, end):
    tree, log = planted(SubsetSum(11))
    clock = ManualClock()
    budget = Budget(60, clock=clock)

    def observe():
        if len(executor.parcels) < 12:
            executor.step()
        elif end == "time limit":
            clock.now = 61
        elif end == "cancel":
            budget.cancel()
        else:
            signal.raise_signal(signal.SIGINT)

    try:
        stopped = crew.grow(tree, budget, observe=observe)
    except KeyboardInterrupt:
        stopped = Stopped.INTERRUPTED
    assert stopped is (Stopped.TIME_LIMIT if end == "time limit" else Stopped.INTERRUPTED)
    assert executor.queue
    assert all(future.cancelled() and parcel.time_limit == 60 for future, parcel in executor.queue)
    tree.grow(Budget())
    assert_solved(tree, log)


def test_under_a_memory_limit_the_workers_go_depth_first_too(crew, executor):
    tree, log = planted(Breadthwise(11, size=10**9))
    counts = []

    def observe():
        executor.step()
        counts.append(tree.open_count)

    assert crew.grow(tree, hurried(memory_limit=400), observe=observe) is None
    assert_solved(tree, log)
    assert 100 < max(counts) < 200
    tree, log = planted(Breadthwise(12, size=10**9))
    assert crew.grow(tree, hurried(memory_limit=9), observe=executor.step) is Stopped.MEMORY
    assert_whole_when_closed(tree, log)


def test_a_lost_process_loses_no_subtree_and_is_replaced(tmp_path):
    tree, log = planted(Fatal(14))
    mark = tree.brancher.mark = tmp_path / "killed"

    def others():
        return {entry.process for entry in log} - {os.getpid()}

    with Crew.of(Workers(2), EAGER) as crew:
        grow_until(lambda: mark.exists() and others() - {int(mark.read_text())}, crew, tree)
        crew.grow(tree, Budget())
    assert_solved(tree, log)
    assert not crew.note
    assert not any(map(psutil.pid_exists, others()))
