"""`certify`, `verify`, `maximum` and `check` under limits, on clocks that the tests set."""

import sys

import numpy as np
import pytest
from budgets import expired
from clocks import ManualClock
from linear_regions import exact_maximum
from networks import points_in, random_mondeq, random_network

import momentsos as ms
import nnpop
from momentsos.runtime.budget import checkpoint
from nnpop.branching.batches import BatchBrancher
from nnpop.branching.neurons import NeuronBrancher
from nnpop.verification import cells, methods, milp, safety
from nnpop.verification.methods import METHODS

NETWORK = random_network(1, (2, 4, 4, 2))
BOX = nnpop.Box([-1, -1], [1, 1])
WEIGHTS = np.array([1.0, -1.0])
WIDE = random_network(0, (12, 12, 12, 2))
CUBE = nnpop.Ball(np.zeros(12), 0.5)


@pytest.fixture(scope="module")
def exact():
    return exact_maximum(NETWORK, BOX, WEIGHTS)


def at_least(level):
    return nnpop.Clause(-WEIGHTS[None], np.array([level]))


def unsafe_above(domain, *levels):
    region = nnpop.Region(domain, tuple(map(at_least, levels)))
    return nnpop.Property(len(domain.center), 2, (region,))


def counted(monkeypatch, owner, name):
    calls = []
    function = getattr(owner, name)

    def counting(*arguments, **keywords):
        calls.append(arguments)
        return function(*arguments, **keywords)

    monkeypatch.setattr(owner, name, counting)
    return calls


@pytest.mark.parametrize(
    "options",
    [*({"method": method} for method in METHODS), {"grid": 3}, {"grid": "adaptive"}],
    ids=str,
)
def test_with_no_time_every_method_has_a_valid_answer(options, exact):
    with expired().applied():
        found = nnpop.maximum(NETWORK, BOX, WEIGHTS, workers=1, **options)
        verified = nnpop.verify(NETWORK, unsafe_above(BOX, exact + 1e-3), workers=1, **options)
    assert found.value <= exact <= found.bound
    assert WEIGHTS @ NETWORK(found.point) == pytest.approx(found.value)
    assert verified.verdict == "timeout"
    assert verified.margin < 0


@pytest.mark.parametrize(
    ("model", "domain"),
    [(NETWORK, BOX), (WIDE, CUBE), (random_mondeq(1, (2, 4, 2)), BOX)],
    ids=["inputs", "neurons", "sdps"],
)
def test_a_bound_holds_wherever_the_time_ends(model, domain):
    sampled = (model(points_in(domain, 500)) @ WEIGHTS).max()
    bounds = set()
    for readings in (3, 30, 120):
        with ms.Budget(clock=ManualClock(tick=1.0)).applied():
            found = nnpop.maximum(model, domain, WEIGHTS, time_limit=readings)
        assert found.bound >= max(sampled, found.value)
        bounds.add(found.bound)
    assert len(bounds) > 1


def test_a_quadratic_objective_has_a_bound_with_no_time():
    outputs = NETWORK(points_in(BOX, 500))
    with expired().applied():
        found = nnpop.maximum(NETWORK, BOX, WEIGHTS, quadratic=np.eye(2))
    assert found.bound >= (outputs @ WEIGHTS + np.vecdot(outputs, outputs)).max()


def test_turns_do_not_depend_on_the_speed_of_the_machine(monkeypatch):
    class Relaxed(Exception):  # noqa: N818
        pass

    def stop(*_):
        raise Relaxed

    steps = counted(monkeypatch, BatchBrancher, "expand")
    monkeypatch.setattr(methods, "relax", stop)
    monkeypatch.setattr(methods, "sdp_seconds", lambda _: 0.2)
    monkeypatch.setattr(methods, "attack", lambda *_: None)
    counts = []
    for tick in (0.0, 0.01):
        with ms.Budget(clock=ManualClock(tick)).applied(), pytest.raises(Relaxed):
            nnpop.maximum(WIDE, CUBE, WEIGHTS)
        counts.append(len(steps))
        steps.clear()
    assert counts[0] == counts[1] > 1


def test_ctrl_c_in_a_tree_keeps_a_valid_bound(monkeypatch, exact):
    expand = BatchBrancher.expand
    calls = []

    def interrupted(brancher, nodes, cutoff):
        calls.append(nodes)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return expand(brancher, nodes, cutoff)

    crown = nnpop.maximum(NETWORK, BOX, WEIGHTS, method="crown")
    monkeypatch.setattr(BatchBrancher, "expand", interrupted)
    with ms.Budget().applied() as budget:
        found = nnpop.maximum(NETWORK, BOX, WEIGHTS)
    assert (len(calls), budget.is_cancelled) == (2, True)
    assert exact <= found.bound < crown.bound


def test_open_cases_stay_within_the_memory(monkeypatch):
    steps = counted(monkeypatch, NeuronBrancher, "split")
    found = nnpop.maximum(WIDE, CUBE, WEIGHTS, method="branch", memory_limit=2e-5)
    assert 1 < max(len(cases.numbers) for _, cases in steps) < 100
    assert found.bound > found.value


def test_a_wide_first_layer_is_refused_before_the_neurons_are_bounded(monkeypatch):
    wide = random_network(0, (2, 10_000, 2, 2))
    points = points_in(BOX, 50)
    highest = (wide(points) @ WEIGHTS).max()
    monkeypatch.delattr("nnpop.verification.progress.proved_bounds")
    keywords = {"method": "sdp", "memory_limit": 0.1}
    with pytest.raises(ms.TooLargeError, match="the first layer alone would need"):
        nnpop.verify(wide, unsafe_above(BOX, 1e9), **keywords)
    assert nnpop.verify(wide, unsafe_above(BOX, highest), **keywords).verdict == "sat"


def test_many_clauses_share_several_trees(monkeypatch, exact):
    trees = counted(monkeypatch, methods, "InputTree")
    levels = exact + np.linspace(0.01, 0.02, 34)
    found = nnpop.verify(NETWORK, unsafe_above(BOX, *levels))
    assert (found.verdict, found.method) == ("unsat", "branch")
    assert found.margin <= 0.01 + 1e-7
    assert len(trees) == 2
    assert sorted(clause for _, clauses in trees for clause in clauses) == list(range(34))


def test_hard_regions_hide_no_easy_counterexample(monkeypatch, exact):
    looks = counted(monkeypatch, safety, "screen")
    monkeypatch.delattr(methods, "InputTree")
    hard = nnpop.Region(BOX, (at_least(exact + 1e-6),))
    easy = nnpop.Region(BOX, (at_least(-1e3),))
    assert nnpop.verify(NETWORK, nnpop.Property(2, 2, (hard,) * 5 + (easy,))).verdict == "sat"
    assert len(looks) == 6


def test_regions_and_cells_are_not_begun_after_the_deadline(monkeypatch, exact):
    looks = counted(monkeypatch, safety, "screen")
    made = counted(monkeypatch, cells, "grid_cell")
    safe = nnpop.Region(BOX, (at_least(1e3),))
    with expired().applied():
        verified = nnpop.verify(NETWORK, nnpop.Property(2, 2, (safe,) * 100))
        found = nnpop.maximum(NETWORK, BOX, WEIGHTS, method="crown", grid=100, workers=1)
    assert (verified.verdict, verified.margin, len(looks)) == ("timeout", None, 1)
    assert (found.bound >= exact, len(made)) == (True, 1)


def test_a_sample_that_a_caller_cut_short_is_not_stored(tmp_path):
    x = np.zeros((3, 12))
    y = WIDE(x).argmax(axis=1)
    with expired().applied():
        result = nnpop.certify(WIDE, x, y, "inf", 0.5, out=tmp_path, workers=1)
    assert (result.stopped, result.unknown, len(result.samples)) == ("time limit", 1, 1)
    assert (tmp_path / "journal.jsonl").read_text() == ""


def test_a_large_milp_is_solved_in_a_child(monkeypatch, exact):
    borrowings = counted(monkeypatch, milp._CHILDREN, "borrowed")
    monkeypatch.setattr(milp, "_SMALL_ENTRIES", 0)
    found = nnpop.maximum(NETWORK, BOX, WEIGHTS, method="milp")
    milp._CHILDREN.end()
    assert (len(borrowings), found.estimate) == (1, pytest.approx(exact, abs=1e-5))


def test_a_check_with_no_time_proves_nothing(tmp_path, monkeypatch):
    nnpop.maximum(NETWORK, BOX, WEIGHTS, method="sdp", certificate=tmp_path / "file")
    with expired().applied(), monkeypatch.context() as patch:
        patch.setattr(ms, "recheck", lambda *_, **__: checkpoint())  # as a large proof does
        checked = nnpop.check(tmp_path / "file")
    assert (checked.valid, "time ran out" in checked.message) == (False, True)
    assert nnpop.check(tmp_path / "file", arithmetic="floating", memory_limit=1)
    with pytest.raises(ms.InputError, match="memory_limit"):
        nnpop.check(tmp_path / "file", memory_limit=-1)


def test_a_proof_is_neither_lost_nor_called_wrong_for_lack_of_memory(tmp_path, monkeypatch):
    refusals = []

    def too_large(*_):
        refusals.append(True)
        checkpoint(size=1e18)

    with monkeypatch.context() as patch:
        patch.setattr(ms, "check", too_large)
        nnpop.maximum(NETWORK, BOX, WEIGHTS, method="lp", certificate=tmp_path / "file")
    assert len(refusals) == 1
    assert nnpop.check(tmp_path / "file", arithmetic="floating")
    monkeypatch.setattr(sys.modules[ms.recheck.__module__], "_verdict", too_large)
    checked = nnpop.check(tmp_path / "file")
    assert not checked.valid
    assert "was not checked" in checked.message
    assert "memory ran out" in checked.message
