import csv
import io
import json
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import psutil
import pytest
from click.testing import CliRunner
from networks import random_network

import momentsos as ms
import nnpop
from momentsos.cli.main import main
from momentsos.experiments.function_keys import behaviour
from momentsos.files.journal import fingerprint

GRAPHS = {"k5": nx.complete_graph(5), "k7": nx.complete_graph(7)}
STORED = Path(__file__).parents[1] / "sweeps" / "v1"


def lines(folder):
    path = folder / "sweep.jsonl"
    return path.read_text().splitlines() if path.exists() else []


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    out = tmp_path_factory.mktemp("sweep")
    return ms.sweep(GRAPHS, level=[0, 3, 7], depth=[1, 2], out=out), out


def test_rows_hold_what_a_solve_gives(swept):
    table, _ = swept
    assert len(table) == 12
    for row in table:
        size = len(GRAPHS[row["instance"]])
        alone = ms.solve(ms.maxcut(GRAPHS[row["instance"]]), level=row["level"], depth=row["depth"])
        assert row["bound"] == pytest.approx(alone.bound)
        assert row["subsets_used"] == [list(subset) for subset in alone.subsets]
        assert {len(subset) for subset in row["subsets_used"]} <= {min(row["level"], size)}
        assert (row["first_bound"], row["best"]) == pytest.approx((size**2 / 4, size**2 // 4))
        assert row["closed"] == pytest.approx((size**2 / 4 - row["bound"]) * 4, abs=1e-5)
        assert abs(sum(row["witness"].values())) == 1
        assert 0 < row["solver_seconds"] < row["seconds"]
        assert row["megabytes"] > 10


def test_the_files_and_plots(swept):
    table, out = swept
    stored = list(csv.DictReader(io.StringIO((out / "results.csv").read_text())))
    assert [float(row["bound"]) for row in stored] == table["bound"]
    assert {file.name for file in out.glob("*.png")} == {
        f"{name}.png" for name in ("level", "time", "blocks", "mean", "profile")
    }
    assert sorted(ms.read_sweep(out)["cell"]) == sorted(table["cell"])
    drawn = table.plot("level").axes[0].lines[0]
    assert list(drawn.get_ydata()) == table["bound"][:6:2]
    with pytest.raises(ms.InputError, match="plot one of"):
        table.plot("order")


def test_a_rerun_computes_only_what_is_new(swept):
    table, out = swept
    before = lines(out)
    again = ms.sweep({"renamed": GRAPHS["k5"]}, level=[3, 7], out=out, best={"renamed": 6.125})
    assert lines(out) == before
    assert again["seconds"] == table["seconds"][2:6:2]
    assert again["best"] == [6.125] * 2
    assert again["instance"] == ["renamed"] * 2


def results(*rows):
    keys = ("instance", "rule", "bound", "seconds")
    records = [
        {"question": row[0], "cell": "", "version": "", "is_baseline": row[1] is None}
        | {"settings": {"rule": row[1]}, "status": "bounded", "sense": "maximize", "value": 0.0}
        | dict(zip(keys, row, strict=True))
        for row in rows
    ]
    return ms.SweepResults.of(records, {}, is_complete=True)


def test_summaries_by_hand():
    firsts = [("p", None, 10.0, 1.0), ("q", None, 4.0, 1.0)]
    cells = [
        ("p", "a", 5.0, 2.0),
        ("q", "a", 1.0, 8.0),
        ("p", "b", 5.0, 1.0),
        ("q", "b", None, 9.0),
    ]
    first, second = results(*firsts, *cells).summary()
    assert list(first.values()) == pytest.approx(["a", 2, 0.625, 0.25 / 2**0.5, 2, 4.0, 0])
    assert list(second.values()) == ["b", 2, 0.5, None, 1, 1.0, 1]


def test_names_stay_text():
    names = ["=1+1", "007", "a|b_\n*c*", r"50% & $x_1$ \input{y}"]
    table = results(*((name, "a", 2 / 3, 1.0) for name in names))
    stored = list(csv.reader(io.StringIO(table.to_csv()), quoting=csv.QUOTE_NONNUMERIC))
    assert [row[0] for row in stored[1:]] == ["'=1+1", *names[1:]]
    assert r"| a\|b\_ \*c\* | 0.6666666667 |" in table.to_markdown(["instance", "bound"])
    assert r"50\% \& \$x\_1\$ \textbackslash{}input\{y\} &" in table.to_latex()
    table.plot("time").savefig(io.BytesIO())


def key(source, **names):
    exec(source, names)
    return fingerprint(behaviour(names["rule"]))


@pytest.mark.parametrize(
    "source",
    [
        "def rule(site): return [site.clique[:N]]",
        "SIZE = N\ndef rule(site): return [site.clique[:SIZE]]",
        "def helper(): return N\ndef rule(site): return [[helper() for _ in site.clique]]",
        "def make(size): return lambda site: size\nrule = make(N)",
        "def rule(site, size=N): return rule(size)",
        "import types\nown = types.SimpleNamespace(f=lambda: N)\nrule = lambda site: own.f()",
        "import dataclasses as d\n@d.dataclass(slots=True)\nclass R:\n n: int\nrule = R(N)",
        "class R:\n __wrapped__ = max\nrule = R()\nrule.n = N",
        "import functools\nrule = functools.partial(max, N)",
        "import functools\n@functools.cache\ndef helper(): return N\nrule = lambda site: helper()",
        "class Rule:\n def __call__(self, site): return N\nrule = Rule()",
        "class R:\n def pick(self, site): return self.n\nown = R()\nown.n = N\nrule = own.pick",
        "import numpy\nTABLE = {'a': numpy.arange(N)}\ndef rule(site): return TABLE",
        "import types\nmine = types.ModuleType('mine')\nmine.n = N\nrule = lambda site: mine.n",
    ],
)
def test_an_edit_changes_the_key_and_nothing_else_does(source):
    three, four = (re.sub(r"\bN\b", size, source) for size in "34")
    same = key("\n# moved\n" + three, __name__="__main__", other=1)
    assert key(three, __name__="__main__") == same != key(four, __name__="__main__")


@pytest.mark.slow
def test_a_rule_runs_as_it_is_in_memory_and_its_imports_count(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    source = (
        "def rule(site):\n    import own_sizes\n    return [site.clique[: own_sizes.SIZE + {}]]"
    )
    (tmp_path / "own_rules.py").write_text(source.format(0))
    rule = __import__("own_rules").rule
    (tmp_path / "own_rules.py").write_text(source.format(1))
    for size in (3, 4):
        (tmp_path / "own_sizes.py").write_text(f"SIZE = {size}" + " " * size)
        table = ms.sweep(GRAPHS["k7"], level=5, subsets=rule, out=tmp_path, workers=1)
        assert len(table["subsets_used"][0][0]) == size
    assert ms.sweep(GRAPHS["k7"], order=1, out=tmp_path)["closed"] == [0]
    assert sorted(map(str, ms.read_sweep(tmp_path)["subsets"])) == [
        "None",
        "rule",
        "rule (version 2)",
    ]


def test_the_share_closed_ignores_a_short_limit_and_a_refuted_value():
    table = ms.sweep(GRAPHS, level=0, time_limit=[1e-4, np.inf], best={"k5": 7}, workers=1)
    assert table["closed"][1::2] == pytest.approx([0, 0], abs=1e-5)
    assert table["best"][0] == 6
    assert "k5 is past a proved bound" in table.message
    assert "| 6.25000" in table.to_markdown(["first_bound"])
    json.dumps(table.to_dict(), allow_nan=False)


@pytest.mark.slow
def test_cells_that_fail_become_rows(tmp_path):
    def failing(how, site):
        if how == "memory":
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(1000 * (how == "slow"))
        return os._exit(3) if how == "exit" else 1 / 0

    rules = [partial(failing, how) for how in ("exit", "memory", "slow", "bug")]
    keywords = {"level": 3, "subsets": [*rules, lambda site: [site.clique[:3]]], "timeout": 8}
    table = ms.sweep(GRAPHS["k5"], out=tmp_path, **keywords)
    assert table["status"] == ["crashed", "out of memory", "timed out", "crashed", "optimal"]
    assert table["subsets"] == ["failing", "failing #2", "failing #3", "failing #4", "<lambda>"]
    assert "ZeroDivisionError" in table["message"][3]
    assert table.summary()["failures"] == [1, 1, 1, 1, 0]
    assert ms.sweep(GRAPHS["k5"], out=tmp_path, **keywords).rows == table.rows
    ms.sweep(GRAPHS["k5"], out=tmp_path, retry=True, level=3, subsets=rules[3])
    assert len(lines(tmp_path)) == 7


def test_generators_executors_and_refusals():
    def ring(seed):
        return nx.cycle_graph(5 + seed)

    with ThreadPoolExecutor(1) as pool:
        table = ms.sweep(
            [ring, "qubo:6"],
            instance_seeds=[0, 1],
            order=1,
            level=[None, 3],
            depth=[1, 2],
            workers=pool,
        )
    assert table["instance"][::4] == [
        "ring seed 0",
        "ring seed 1",
        "qubo:6 seed 0",
        "qubo:6 seed 1",
    ]
    assert table["value"][:8:4] == [4, 6]
    assert table["status"][1::4] == ["refused"] * 4


@pytest.mark.parametrize(
    ("instances", "keywords", "message"),
    [
        ([], {}, "no instances"),
        ([3], {}, "an instance must be"),
        ("absent.txt", {}, "absent.txt"),
        ("maxcut:x", {}, "SIZE"),
        (GRAPHS, {"level": []}, "no values"),
        (GRAPHS, {"levels": [1]}, "unknown option"),
        (GRAPHS, {"solver": ["auto", "best"]}, "solver must be"),
        (GRAPHS, {"best": {"k6": 9}}, "k6"),
        (GRAPHS, {"workers": 0}, "workers must be"),
        (GRAPHS, {"timeout": -1}, "timeout"),
        (GRAPHS, {"seed": range(10**9)}, "limit of 1,000,000"),
    ],
)
def test_bad_input_is_refused_before_any_work(instances, keywords, message):
    with pytest.raises(ms.InputError, match=message):
        ms.sweep(instances, **keywords)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_command_that_is_stopped_resumes(tmp_path, stop):
    arguments = [
        "sweep",
        "maxcut:14",
        "--level",
        "0,4",
        "--seed",
        "0,1,2,3,4,5,6,7,8,9",
        "--out",
        str(tmp_path),
    ]
    process = psutil.Popen(
        [sys.executable, "-m", "momentsos", *arguments, "--workers=1"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    while len(lines(tmp_path)) < 4 and process.poll() is None:
        time.sleep(0.005)
    children = process.children(recursive=True)
    process.send_signal(stop)
    process.wait()
    before = lines(tmp_path)[:-1]
    rows = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)["rows"]
    assert len(rows) == 20
    assert lines(tmp_path)[: len(before)] == before
    assert len([line for line in lines(tmp_path) if line.endswith("}")]) == 21
    assert all(not own.is_running() or own.status() == psutil.STATUS_ZOMBIE for own in children)


def test_a_stored_sweep_of_version_1_opens():
    table = ms.read_sweep(STORED)
    assert table["status"] == ["optimal", "optimal", "refused"]
    assert table["closed"][:2] == pytest.approx([0, 1], abs=1e-5)


def test_networks_sweep_the_same_way():
    network = random_network(np.random.default_rng(0), [3, 5, 1])
    table = nnpop.sweep(network, norm=[2, "inf"], method=["product", "shor"], workers=1)
    for row in table:
        assert row["bound"] == pytest.approx(
            nnpop.lipschitz(network, row["norm"], method=row["method"]).bound
        )
        assert row["first_bound"] <= row["bound"] * (1 + 1e-6)
    assert len(set(table["best"])) == 2
