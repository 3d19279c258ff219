"""What the benchmark of trees counts as closed or wrong, and what it gives to BiqBin."""

import itertools
import json
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return import_module


def row(**fields):
    head = {"set": "s", "file": "a", "solver": "momentsos", "limit": 7.0, "half": "tuning"}
    problem = {"sense": "minimize", "has_integers": False, "references": {"optimum": 5.0}}
    return head | problem | {"status": "optimal", "bound": 5, "value": 5, "seconds": 1.0} | fields


@pytest.mark.parametrize(
    ("fields", "is_wrong"),
    [
        ({}, False),
        ({"bound": 4.0, "value": 6.0}, False),
        ({"bound": 5.001}, True),
        ({"value": 4.99}, True),
        ({"bound": 4.0, "sense": "maximize"}, True),
        ({"bound": 4.0, "value": 4.0, "references": {"best_known": 5.0}}, False),
        ({"bound": 4.0, "value": 4.0, "references": {"lower_bound": 5.0}}, True),
        ({"status": "infeasible", "bound": None, "value": None}, True),
        ({"references": {"infeasible": None}}, True),
    ],
)
def test_a_row_that_contradicts_a_known_value_is_not_closed(script, fields, is_wrong):
    report = script("branching_report")
    assert bool(report.contradiction(row(**fields))) == is_wrong
    assert report.is_closed(row(**fields)) != is_wrong


def test_solvers_are_compared_on_the_files_that_all_have_run(script):
    rows = [row(), row(file="b", status="bounded", value=None), row(file="c")]
    rows += [row(solver="SCIP", file=name, seconds=3.0) for name in "ab"]
    text = "\n".join(script("branching_report").tables(rows))
    assert "| tuning | continuous | momentsos | 2 | 1 | 1 | 2 | 3.00 |" in text
    assert "| tuning | continuous | SCIP | 2 | 2 | 2 | 2 | 3.00 |" in text


def test_a_stored_row_is_not_run_again(script, tmp_path):
    pytest.importorskip("fcntl")
    path = tmp_path / "rows.jsonl"
    path.write_text(json.dumps(row()) + "\n")
    for limit, expected in ((7.0, False), (60.0, True)):
        with script("branching").claimed(path, row(limit=limit)) as is_missing:
            assert is_missing == expected


def test_the_graph_of_a_qubo_has_its_values_as_cuts(script):
    upper = np.triu(np.random.default_rng(0).integers(-9, 10, (5, 5)))
    lines = [f"{i + 1} {j + 1} {upper[i, j]}" for i, j in np.argwhere(upper)]
    graph = script("biqbin").graph_of_qubo("\n".join([f"5 {len(lines)}", *lines]))
    first, second, weights = np.loadtxt(graph.splitlines()[1:], int).T
    for x in map(np.array, itertools.product((0, 1), repeat=5)):
        side = np.append(x, 0)
        cut = weights[side[first - 1] != side[second - 1]].sum()
        assert cut == -x @ (upper + np.triu(upper, 1).T) @ x
