import numpy as np

import momentsos as ms
from momentsos import sdp
from momentsos.relaxation import candidates
from momentsos.sdp import rates

LARGE = sdp.Dimensions({150: 1}, 12_000, 12_000)
SMALL = sdp.Dimensions({4: 1}, 8, 10)


def seconds(sizes, threads, device="cpu"):
    with sdp.assuming(sdp.Machine(threads, device)):
        return sdp.GENERAL.seconds(sizes)


def test_cores_and_a_gpu_shorten_only_large_programs():
    assert seconds(LARGE, 1) > 1.4 * seconds(LARGE, 2) > 3 * seconds(LARGE, 16)
    assert seconds(LARGE, 16) > 3 * seconds(LARGE, 1, "cuda")
    assert seconds(SMALL, 1) < 1.1 * seconds(SMALL, 16) < seconds(SMALL, 16, "cuda")


def test_a_named_order_is_the_same_relaxation_on_every_machine(monkeypatch):
    x = ms.variables("x", 14, lower=-1, upper=1)
    problem = ms.minimize(np.cos(np.arange(12)) @ (x[2:] * x[1:-1] * x[:-2]) + x.sum())
    sizes = ms.relax(problem, order=2, sparsity="dense").dimensions
    on_one, on_many = seconds(sizes, 1), seconds(sizes, 64)
    policy = candidates.SparsityPolicy(dense_patience=(on_one + on_many) / 2)
    monkeypatch.setattr(candidates, "POLICY", policy)
    chosen = set()
    for threads in (1, 64):
        monkeypatch.setattr("momentsos.runtime.threads.thread_count", lambda count=threads: count)
        monkeypatch.setattr(rates, "thread_count", lambda count=threads: count)
        chosen.add(ms.relax(problem, order=2).sparsity)
    assert len(chosen) == 1


def test_the_public_estimate_is_the_same_on_every_machine():
    with sdp.assuming(sdp.Machine(64)):
        on_many = ms.estimate(800, 2000, terms=8000)
    assert on_many == ms.estimate(800, 2000, terms=8000)
