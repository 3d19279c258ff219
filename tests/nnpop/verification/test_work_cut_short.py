"""Work that a limit or Ctrl-C cut short says so, keeps its answer, and is not stored as final."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
from budgets import expired
from networks import points_in, random_network

import momentsos as ms
import nnpop
from momentsos.runtime import workers
from momentsos.runtime.budget import OutOfTimeError
from nnpop.bounds import feedforward
from nnpop.certificates.proofs import polynomial

NETWORK = random_network(1, (2, 4, 4, 2))
BOX = nnpop.Box([-1, -1], [1, 1])
WEIGHTS = np.array([1.0, -1.0])
BRANCHED = random_network(0, (2, 20, 20, 2))
RADIUS = 0.5
"""The sample is robust at this radius, which only branching proves."""
X = np.array([[0.1, 0.2]])


def unsafe_above(level):
    clause = nnpop.Clause(-WEIGHTS[None], np.array([level]))
    return nnpop.Property(2, 2, (nnpop.Region(BOX, (clause,)),))


def certify(x=X, **options):
    return nnpop.certify(BRANCHED, x, BRANCHED(x).argmax(axis=1), "inf", RADIUS, **options)


def test_a_sample_that_a_callers_memory_left_unknown_is_not_stored(tmp_path):
    with ms.Budget(memory_limit=1e-8).applied():
        cut = certify(out=tmp_path)
    assert certify(out=tmp_path).robust == 1
    assert (cut.unknown, cut.stopped) == (1, "memory")


def test_a_sample_that_its_own_memory_limit_left_unknown_is_stored(tmp_path):
    assert certify(out=tmp_path, memory_limit=1e-8, method="branch").unknown == 1
    assert (tmp_path / "journal.jsonl").read_text()


def test_a_sample_too_large_for_a_workers_share_runs_again_alone(monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_PROCESSES", -1)
    monkeypatch.setattr(workers, "memory_share", lambda *_: 1e-8)
    with ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr(workers._PROCESSES, "borrowed", lambda *_: nullcontext(pool))
        assert certify(np.repeat(X, 2, axis=0), workers=2).robust == 2
        assert pool._threads


def test_samples_are_not_stored_if_a_caller_shortened_the_time_of_their_constants(tmp_path):
    x = np.zeros((4, 2))
    y = NETWORK(x).argmax(axis=1)
    options = {"model": "lipschitz", "time_limit": 10, "workers": 1, "out": tmp_path}
    for seconds, stored in ((11, 0), (100, 4)):
        with ms.Budget(seconds, clock=lambda: 0.0).applied():
            result = nnpop.certify(NETWORK, x, y, 2, 0.2, **options)
        assert result.unknown == 4
        assert (tmp_path / "journal.jsonl").read_text().count("unknown") == stored


def test_a_deadline_in_the_only_sample_is_reported():
    with expired().applied():
        result = certify()
    assert (result.unknown, result.stopped) == (1, "time limit")


@pytest.mark.parametrize("call", ["verify", "maximum", "quadratic", "lipschitz"])
def test_ctrl_c_while_a_proof_is_recorded_keeps_the_answer(call, monkeypatch, tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(polynomial, "portable_proof", interrupt)
    path = tmp_path / "file"
    with ms.Budget().applied() as budget:
        try:
            if call == "verify":
                found = nnpop.verify(NETWORK, unsafe_above(1e3), method="sdp", certificate=path)
            elif call == "lipschitz":
                found = nnpop.lipschitz(NETWORK, 2, method="shor", certificate=path)
            else:
                matrix = np.eye(2) if call == "quadratic" else None
                found = nnpop.maximum(
                    NETWORK, BOX, WEIGHTS, quadratic=matrix, method="sdp", certificate=path
                )
        except KeyboardInterrupt:
            pytest.fail("Ctrl-C escaped")
    assert found.verdict == "unsat" if call == "verify" else found.bound >= found.value
    assert "No certificate was written: recording the proof was interrupted" in str(vars(found))
    assert (budget.is_cancelled, path.exists()) == (True, False)


@pytest.fixture
def late_neuron_bounds(monkeypatch):
    def out_of_time(*_):
        raise OutOfTimeError

    level = nnpop.maximum(NETWORK, BOX, WEIGHTS, method="crown").bound + 0.01
    monkeypatch.setattr(feedforward.Sweep, "_tighten", out_of_time)
    return level


def test_verify_reports_neuron_bounds_that_were_cut_short(late_neuron_bounds):
    found = nnpop.verify(NETWORK, unsafe_above(late_neuron_bounds), method="crown")
    assert found.verdict == "timeout"


@pytest.mark.usefixtures("late_neuron_bounds")
def test_reach_reports_neuron_bounds_that_were_cut_short(monkeypatch):
    monkeypatch.setattr("nnpop.reachability.strategy.tighten_outputs", lambda *_: None)
    found = nnpop.reach(NETWORK, BOX)
    assert found.stopped == "time limit"
    assert found.blocks


def test_a_recorded_quadratic_objective_has_a_bound_with_no_time(tmp_path):
    outputs = NETWORK(points_in(BOX, 500))
    with expired().applied():
        found = nnpop.maximum(
            NETWORK, BOX, WEIGHTS, quadratic=np.eye(2), method="qc", certificate=tmp_path / "file"
        )
    assert found.bound >= (outputs @ WEIGHTS + np.vecdot(outputs, outputs)).max()
    assert "No certificate was written" in found.message
