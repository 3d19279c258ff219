import math
from concurrent.futures import ThreadPoolExecutor

import pytest
from clocks import ManualClock

import momentsos as ms
from momentsos.runtime import machine
from momentsos.runtime.budget import OutOfTimeError, checkpoint, current_budget, without_deadline


def test_a_child_ends_no_later_than_its_parent():
    clock = ManualClock()
    parent = ms.Budget(10, clock=clock)
    clock.now = 4
    assert (parent.child(100).left, parent.child(1).left, parent.share(0.5).left) == (6, 1, 3)
    assert (parent.elapsed, parent.child().elapsed, parent.child().total) == (4, 0, 6)
    clock.now = 11
    assert (parent.left, parent.child(5).left) == (0, 0)
    assert parent.reason_to_stop() == "time limit"


def test_a_budget_without_a_limit_allows_anything():
    budget = ms.Budget()
    assert budget.share(0.1).reserving(5).left == math.inf
    assert budget.allows(math.inf)
    budget.require_time(math.inf)


def test_the_reserve_is_a_share_up_to_a_cap():
    lefts = [ms.Budget(limit, clock=ManualClock()).reserving().left for limit in (10, 1000)]
    assert lefts == pytest.approx([9.7, 998])


def test_a_checkpoint_refuses_a_step_that_would_end_well_after_the_deadline():
    clock = ManualClock()
    with ms.Budget(5, clock=clock).applied():
        checkpoint(5.2)
        with pytest.raises(OutOfTimeError):
            checkpoint(6)
        clock.now = 6
        with pytest.raises(OutOfTimeError):
            checkpoint()
        with current_budget().wrap_up().applied():
            checkpoint()
    checkpoint(1e9)


def test_cancelling_a_child_from_another_thread_stops_the_parent():
    parent = ms.Budget()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(parent.child(5).cancel).result()
    assert (parent.left, parent.reason_to_stop()) == (0, "interrupted")
    with parent.applied(), pytest.raises(KeyboardInterrupt):
        checkpoint()
    assert 0 < parent.wrap_up().left < 1


def test_memory_counts_what_the_run_has_come_to_hold(monkeypatch):
    readings = [3e9]
    monkeypatch.setattr(machine, "resident_bytes", lambda: readings[-1])
    budget = ms.Budget(memory_limit=1)
    assert budget.fits(0.9e9)
    assert not budget.child(memory_limit=50).fits(1.1e9)
    assert not budget.child(memory_limit=0.5).fits(0.6e9)
    readings.append(3.7e9)
    with pytest.raises(ms.TooLargeError, match=r"0\.9 GB on top of the 0\.67? GB in use"):
        budget.require_memory(0.9e9, "the table")
    with pytest.raises(ms.TooLargeError, match=r"about 10\^391 GB, and the limit is 1 GB"):
        budget.require_memory(10**400, "the table")


@pytest.mark.parametrize("limit", [0, -1, math.nan, "5"])
def test_bad_limits_are_named(limit):
    with pytest.raises(ms.InputError, match="time_limit must be a positive number"):
        ms.Budget(limit)


def test_lifting_the_deadline_keeps_the_memory_limit_and_its_baseline(monkeypatch):
    monkeypatch.setattr("momentsos.runtime.machine.resident_bytes", lambda: 1e9)
    budget = ms.Budget(1.0, 2.0).ending_earlier(100.0)
    monkeypatch.setattr("momentsos.runtime.machine.resident_bytes", lambda: 2.5e9)
    with budget.applied(), without_deadline():
        checkpoint(1e6, 5e8)
        with pytest.raises(ms.TooLargeError, match="in use"):
            checkpoint(size=1e9)


def test_only_cancellable_work_without_a_deadline_hears_a_cancellation():
    with ms.Budget(1.0).applied() as budget:
        budget.cancel()
        with without_deadline():
            checkpoint()
        with without_deadline(is_cancellable=True), pytest.raises(KeyboardInterrupt):
            checkpoint()


def test_a_smaller_memory_limit_counts_from_its_own_start_and_within_its_parents(monkeypatch):
    readings = [1e9]
    monkeypatch.setattr(machine, "resident_bytes", lambda: readings[-1])
    unlimited = ms.Budget(100)
    limited = ms.Budget(memory_limit=1)
    readings.append(1.9e9)
    assert unlimited.child(memory_limit=0.5).memory_left == 0.5e9
    assert limited.child(memory_limit=0.1).memory_left == 0.1e9
    for limit in (0.5, 1):
        assert limited.child(memory_limit=limit).memory_left == pytest.approx(0.2e9)
