"""Jobs get the caller's limits wherever they run."""

import math
import pickle
import threading
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import pytest

from momentsos.errors import TooLargeError
from momentsos.runtime import workers
from momentsos.runtime.budget import Budget, current_budget
from momentsos.runtime.workers import Workers


class Pickling(Executor):
    """Runs each call as another machine would get it."""

    def submit(self, function, *arguments):
        future = Future()
        future.set_result(function(*pickle.loads(pickle.dumps(arguments))))
        return future


def limits(_):
    return current_budget().total, current_budget().memory


def test_a_job_that_is_sent_away_has_the_callers_limits():
    with Budget(1000, 3, clock=lambda: 0.0).applied():
        found = dict(Workers(Pickling()).each(limits, [0, 1]))
    assert 900 < found[0][0] <= 1000.001
    assert found[0][1] == 3e9
    assert dict(Workers(Pickling()).each(limits, [0, 1]))[0] == (math.inf, Budget().memory)


def test_local_processes_share_the_memory_and_a_large_job_runs_alone(monkeypatch):
    def job(gigabytes):
        if gigabytes * 1e9 > current_budget().memory:
            raise TooLargeError
        return current_budget().memory

    monkeypatch.setattr(workers, "_WORTH_PROCESSES", -1)
    with Budget(memory_limit=4).applied():
        assert dict(Workers(2).each(job, [1, 3, 1])) == {0: 2e9, 1: 4e9, 2: 2e9}


@pytest.mark.parametrize("is_here", [True, False])
def test_cancelling_ends_the_wait_and_the_jobs_not_begun(is_here):
    budget = Budget()
    released = threading.Event()
    begun = []

    def job(number):
        begun.append(number)
        current_budget().cancel()
        assert is_here or released.wait(60)

    with ThreadPoolExecutor(1) as pool, budget.applied():
        with pytest.raises(KeyboardInterrupt):
            list(Workers(1 if is_here else pool).each(job, range(5)))
        released.set()
    assert begun == [0]
