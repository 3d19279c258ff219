"""A real Dask scheduler and workers, on loopback."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import networkx as nx
import numpy as np
import psutil
import pytest
from distributed import Client
from networks import random_network
from toy_trees import Fatal, assert_solved, grow_until, planted

import momentsos as ms
import nnpop
from momentsos.runtime.workers import Workers
from momentsos.tree.parallel import Crew, LendingPolicy

CLUSTER = """
import sys
from distributed import LocalCluster

if __name__ == "__main__":
    sys.path.append(sys.argv[1])
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(2, threads_per_worker=1, **addresses) as cluster:
        print(cluster.scheduler_address, cluster.workers[0].pid, flush=True)
        sys.stdin.read()
"""


@pytest.fixture(scope="module")
def cluster():
    """Its address, and the process number of one worker."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    support = str(Path(__file__).parents[1] / "support")
    command = [sys.executable, "-c", CLUSTER, support]
    with subprocess.Popen(command, text=True, **pipes) as process:
        address, worker = process.stdout.readline().split()
        yield address, int(worker)


@pytest.mark.slow
def test_a_sweep_survives_the_loss_of_a_worker(cluster):
    (address, worker), graph = cluster, nx.gnp_random_graph(14, 0.5, seed=0)

    def kill(progress):
        if progress.stage.startswith("3 of"):
            os.kill(worker, signal.SIGKILL)

    def rule(site):
        return [site.rng.choice(site.clique, min(site.level, len(site.clique)), replace=False)]

    table = ms.sweep(graph, level=5, subsets=rule, seed=range(16), scheduler=address, progress=kill)
    alone = [
        ms.solve(ms.maxcut(graph), level=5, subsets=rule, seed=seed).bound for seed in range(16)
    ]
    assert table["bound"] == pytest.approx(alone, rel=1e-7)


@pytest.mark.slow
def test_a_tree_survives_the_loss_of_a_worker(cluster, tmp_path):
    tree, log = planted(Fatal(14))
    mark = tree.brancher.mark = tmp_path / "killed"
    with Crew.of(Workers(cluster[0]), LendingPolicy(seconds_alone=0.0)) as crew:
        grow_until(mark.exists, crew, tree)
        grow_until(lambda: {entry.process for entry in log[-200:]} != {os.getpid()}, crew, tree)
        crew.grow(tree, ms.Budget())
    assert_solved(tree, log)
    assert not crew.note


def test_samples_and_cells_run_on_the_cluster(cluster):
    rng = np.random.default_rng(0)
    network, x = random_network(rng, [2, 6, 3]), rng.normal(size=(4, 2))
    y = network(x).argmax(axis=1)
    for count in (4, 1):
        keywords = {"method": "interval", "grid": 3, "first": count}
        here = nnpop.certify(network, x, y, "inf", 0.01, workers=1, **keywords)
        there = nnpop.certify(network, x, y, "inf", 0.01, scheduler=cluster[0], **keywords)
        assert [own.margin for own in there.samples] == pytest.approx(
            [own.margin for own in here.samples]
        )


def test_sdpa_and_certify_run_inside_a_worker(cluster):
    pytest.importorskip("sdpap")

    def bound():
        x = ms.variables("x", 2)
        return ms.solve(ms.minimize(x[0] * x[1], [x @ x <= 1]), order=1, solver="sdpa").bound

    def verdicts():
        network, x = nnpop.Network([np.eye(2), np.eye(2)]), np.array([[1, 0], [0.5, 0.4]])
        with patch("momentsos.runtime.workers._WORTH_PROCESSES", -1):
            result = nnpop.certify(network, x, [0, 0], "inf", 0.1, workers=2)
        assert len(psutil.Process().children()) >= 2
        return [sample.verdict for sample in result.samples]

    with Client(cluster[0], set_as_default=False) as client:
        assert client.submit(verdicts).result() == ["robust", "falsified"]
        assert client.submit(bound).result() == pytest.approx(-0.5, abs=1e-5)


def test_a_missing_dask_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ms.InputError, match=r'pip install "dask\[distributed\]"'):
        ms.sweep(nx.path_graph(3), scheduler="tcp://127.0.0.1:1")
