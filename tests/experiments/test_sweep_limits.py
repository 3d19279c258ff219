"""A sweep within a budget, with its cells run in this process."""

import pytest

import momentsos as ms
from momentsos.experiments import cells
from momentsos.experiments.study import Study
from momentsos.runtime.budget import Budget, current_budget


@pytest.fixture(autouse=True)
def no_children(monkeypatch):
    calls = []

    def call(_, function, seconds):
        calls.append(seconds)
        return function()

    monkeypatch.setattr(cells.Children, "call", call)
    yield
    assert calls


def study(solve):
    return Study(
        name="test",
        is_instance=lambda _: False,
        load=int,
        content=int,
        solve=lambda instance, keywords: {"status": "bounded", "bound": solve(instance)},
        validate=len,
        defaults={},
        whole=(),
        question=(),
        baseline=lambda _: {},
    )


@pytest.mark.parametrize("is_option", [True, False])
def test_cells_share_the_memory_and_a_large_one_runs_again_alone(is_option, tmp_path, monkeypatch):
    def gigabytes_given(needed):
        if needed * 1e9 > current_budget().memory:
            raise ms.TooLargeError("too large")
        return current_budget().memory / 1e9

    saved = []
    monkeypatch.setattr(ms.SweepResults, "_save", lambda _, folder: saved.append(folder))
    keywords = {"workers": 2, "out": tmp_path} | ({"memory_limit": 4} if is_option else {})
    with Budget(memory_limit=None if is_option else 4).applied():
        table = study(gigabytes_given).run([1, 3, 5], keywords)
    assert saved == [tmp_path]
    assert table["bound"] == [2, 4, None]
    assert table["status"][2] == "out of memory"
    assert len((tmp_path / "sweep.jsonl").read_text().splitlines()) == (3 if is_option else 2)


@pytest.mark.parametrize("ending", ["deadline", "cancellation"])
def test_a_budget_ends_a_sweep_and_shortens_no_cell(ending):
    now = [0.0]
    budget = Budget(10, clock=lambda: now[0])

    def end(_):
        if ending == "deadline":
            now[0] = 11.0
        else:
            budget.cancel()

    with budget.applied():
        table = study(lambda _: current_budget().total).run([1, 2], {"workers": 1, "progress": end})
    assert not table.is_complete
    assert table["bound"] == [float("inf")]


def test_a_row_that_lacked_the_callers_memory_is_solved_again_later(tmp_path, monkeypatch):
    def one(_):
        current_budget().require_memory(5e6, "the cell")
        return 1.0

    monkeypatch.setattr(ms.SweepResults, "_save", lambda *_: "")
    keywords = {"workers": 1, "out": tmp_path}
    with Budget(memory_limit=1e-3).applied():
        assert study(one).run([1], keywords)["status"] == ["out of memory"]
    assert study(one).run([1], keywords)["bound"] == [1.0]
