"""The history of a run, its picture, and what a tree reports on the way."""

from dataclasses import replace

import networkx as nx
import pytest
from clocks import ManualClock

import momentsos as ms
from momentsos.proof.derivation import Derivation
from momentsos.results.history import History, Snapshot, figure
from momentsos.search.pop_incumbent import PopIncumbent
from momentsos.search.progress import ProgressReporter


@pytest.fixture(scope="module")
def problem():
    return ms.maxcut(nx.petersen_graph())


def test_a_history_ends_with_the_result_and_only_improves(problem):
    result = ms.solve(problem, subsets="adaptive", rounds=2)
    seconds, bounds, values, _ = zip(*result.history, strict=True)
    assert list(seconds) == sorted(seconds)
    assert (bounds[-1], values[-1]) == (result.bound, result.value)
    proved = [bound for bound in bounds if bound is not None]
    assert proved == sorted(proved, reverse=True)
    assert proved[0] == pytest.approx(12.5, abs=1e-3)


def test_a_long_history_is_thinned_and_keeps_its_ends():
    history = History()
    for step in range(1, 20_000):
        history.add(Snapshot(step * 4.0, -1 / step, 0.0, step))
        history.add(Snapshot(step * 4.0 + 1, -1 / step, 0.0, step))
    assert len(history.snapshots) < 500
    assert [history.snapshots[end].nodes for end in (0, 1, -1)] == [1, 2, 19_999]
    assert history.snapshots[-1].seconds == 4 * 19_999


@pytest.mark.parametrize("has_callback", [True, False])
def test_a_tree_is_recorded_and_reported_now_and_then(problem, has_callback):
    clock, reports = ManualClock(), []
    incumbent = PopIncumbent(problem, Derivation.start(problem).frame, 1e-5)
    callback = reports.append if has_callback else None
    reporter = ProgressReporter(callback, incumbent, ms.Budget(clock=clock))
    for batch in range(1, 26):
        clock.now = batch / 8
        reporter.observe_tree(-40.0 + batch, 2 * batch, batch)
    expected = [(32.0, 16, 8), (24.0, 32, 16), (16.0, 48, 24)] if has_callback else []
    assert [(each.bound, each.nodes, each.open_nodes) for each in reports] == expected
    assert reporter.history()[:-1] == tuple(
        (batch / 8, 40.0 - batch, None, 2 * batch) for batch in range(1, 25)
    )


def test_the_picture_has_both_sides_and_leaves_out_a_weak_first_bound():
    history = [Snapshot(0.01, -1e9, None, 1), Snapshot(0.1, 1, 5, 1), Snapshot(7, 3, 4, 9)]
    (ax,) = figure(history, 10.0).axes
    lines = {line.get_label(): line.get_xydata().tolist() for line in ax.lines}
    assert lines["proved bound"][1:] == [[0.1, 1], [7, 3], [10, 3]]
    assert lines["best value"] == [[0.1, 5], [7, 4], [10, 4]]
    assert ax.get_ylim() == pytest.approx((0.8, 5.2))
    assert not figure([], 0.0).axes[0].lines


def test_a_plot_is_written_or_refused_before_the_run(problem, tmp_path):
    ms.solve(problem, order=1, plot=tmp_path / "run.svg")
    assert "proved bound" in (tmp_path / "run.svg").read_text()
    for name in ("run.txt", "absent/run.png", "proof.png"):
        with pytest.raises(ms.InputError, match=name):
            ms.solve(None, plot=tmp_path / name, certificate=tmp_path / "proof.png")


def test_the_summary_shows_nodes_only_for_a_tree(problem):
    root = ms.solve(problem, order=1)
    assert "nodes" not in str(root)
    branched = replace(root, nodes=1234)
    assert ("nodes", "1,234") in branched.summary_rows()
    assert (root.to_dict()["nodes"], branched.to_dict()["nodes"]) == (1, 1234)
