import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import momentsos as ms
from momentsos.runtime import clock, jit, machine, threads
from momentsos.runtime.budget import Budget


def blas_threads():
    """Of the library that large operations use."""
    return max(
        library.num_threads
        for library in threads._controller().select(user_api="blas").lib_controllers
    )


@pytest.fixture
def free_cores(monkeypatch):
    """BLAS has four threads, on a machine with as many free cores as the mock returns."""
    if not threads._controller().select(user_api="blas").lib_controllers:
        pytest.skip("the threads of this BLAS cannot be set")
    monkeypatch.setattr(threads, "thread_count", lambda: 4)
    monkeypatch.setattr(machine.Load, "free_cores", cores := Mock(return_value=4))
    with threadpool_limits(4, user_api="blas"):
        yield cores
    cores.assert_called()


def test_a_run_gives_up_the_cores_that_others_use_and_takes_them_back(free_cores):
    with threads.one_thread_pool():
        for cores, expected in [(4, 4), (1, 1), (3, 3), (16, 4), (2, 2)]:
            free_cores.return_value = cores
            threads.share_cores()
            assert blas_threads() == expected
    assert blas_threads() == 4


def test_limits_that_overlap_leave_blas_as_it_was(free_cores):
    before = threadpool_info()
    first, second = threads.one_thread(), threads.one_thread_pool()
    first.__enter__()
    second.__enter__()
    assert blas_threads() == 1
    first.__exit__(None, None, None)
    assert blas_threads() == 4
    second.__exit__(None, None, None)
    assert threadpool_info() == before


def test_solves_in_several_threads_leave_blas_as_it_was(free_cores):
    x = ms.variables("x", 2)
    problem = ms.minimize(x[0] * x[1], subject_to=[x @ x <= 1])
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: ms.solve(problem, order=1), range(6)))
    assert [result.status for result in results] == ["optimal"] * 6
    libraries = threads._controller().select(user_api="blas").info()
    assert {library["num_threads"] for library in libraries} == {4}


def test_any_thread_may_set_a_limit_and_any_may_lift_it(free_cores):
    before = threadpool_info()
    first, second = threads.one_thread(), threads.one_thread()
    with ThreadPoolExecutor(1) as other:
        other.submit(first.__enter__).result()
        assert blas_threads() == 1
        second.__enter__()
        other.submit(first.__exit__, None, None, None).result()
        second.__exit__(None, None, None)
        assert threadpool_info() == before


def test_the_default_heeds_a_quota(monkeypatch):
    monkeypatch.setattr(machine, "cpu_quota", quota := Mock(return_value=3))
    controller = Mock()
    controller.select().info.return_value = [{"num_threads": 64}]
    monkeypatch.setattr(threads, "_controller", lambda: controller)
    assert threads.thread_count.__wrapped__() == 3
    quota.assert_called()


def test_cancelling_halts_compiled_work_and_drops_its_value():
    budget = Budget()
    seen = []

    def work(halt):
        budget.cancel()
        while not jit.is_halted(halt):
            threading.Event().wait(0.001)
        seen.append(True)

    with budget.applied(), pytest.raises(KeyboardInterrupt):
        threads.interruptibly(work, seconds=100)
    assert seen


def test_the_clock_stands_still_while_a_kernel_is_compiled(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(jit, "CLOCK", paused := clock._Clock())
    doubled = jit.njit(lambda number: 2 * number)
    compile_it = doubled._compiler.compile

    def slowly(*arguments):
        now[0] += 100
        return compile_it(*arguments)

    monkeypatch.setattr(doubled._compiler, "compile", slowly)
    assert doubled(3) == 6
    now[0] += 1
    assert (now[0], paused.read()) == (101, 1)
