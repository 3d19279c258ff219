"""A sweep's folder: journals of release 0.2.0, files that cannot be written, and odd names."""

import gzip
import json
import os
import shutil
from fractions import Fraction
from pathlib import Path
from unittest.mock import Mock

import networkx as nx
import numpy as np
import pytest

import momentsos as ms
import nnpop

STORED = Path(__file__).parents[1] / "sweeps" / "0.2.0" / "sweep.jsonl"
K7 = {"k7": nx.complete_graph(7)}
NETWORK = {"net": nnpop.Network([np.array([[1.0, 2], [3, -1]]), np.array([[1.0, -1]])])}
MODEL = "Minimize\n obj: x\nSubject To\n c: x >= 2\nEnd\n"


def wrongly_optimal():
    """Release 0.2.0 stored each as optimal: at 1, at 1000151, and at an infeasible point."""
    n = ms.variables("n", 2, domain="integer", lower=0, upper=5)
    b = ms.variables("b", 12, domain="binary")
    s = ms.variables("s", 3)
    values = np.array([28, 19, 20, 27, 17, 23, 25, 7, 2, 9, 9, 26])
    weights = np.array([27, 1, 15, 24, 4, 24, 4, 14, 24, 9, 10, 9])
    return {
        "decimals": ms.maximize(n.sum(), [0.1 * n[0] + 0.2 * n[1] <= 0.3, n[1] >= 1]),
        "shifted": ms.maximize(values @ b + 10**6, [weights @ b <= 82]),
        "tiny": ms.minimize(s[0], [s**2 == 2.0**-28, s.sum() == 0]),
    }


@pytest.fixture
def old_folder(tmp_path):
    shutil.copy(STORED, tmp_path)
    yield tmp_path
    assert (tmp_path / STORED.name).read_bytes().startswith(STORED.read_bytes())
    cells = set(ms.read_sweep(tmp_path)["cell"])
    assert cells >= set(ms.read_sweep(STORED.parent)["cell"])


def test_an_old_journal_opens_whole():
    stored = [json.loads(line)["row"] for line in STORED.read_text().splitlines()]
    asked = [row for row in stored if not row["is_baseline"]]
    table = ms.read_sweep(STORED.parent)
    assert len(table) == len(asked) == 7
    for name in ("instance", "status", "bound", "value", "gap", "witness", "seconds"):
        assert table[name] == [row[name] for row in asked]
    assert set(table["revision"]) == {1}
    assert "0.2.0" in table.message


def test_a_journal_from_before_branching_resumes_with_its_keys(tmp_path):
    stored = STORED.parents[1] / "0.4.0" / STORED.name
    shutil.copy(stored, tmp_path)
    table = ms.sweep(K7, level=[None, 0, 3], branch=None, out=tmp_path)
    assert (tmp_path / STORED.name).read_bytes() == stored.read_bytes()
    assert table["nodes"] == ms.read_sweep(tmp_path)["nodes"] == [None] * 3
    assert "nodes" not in table.to_markdown() + table.summary().to_markdown()


def test_old_rows_that_stand_are_not_solved_again(old_folder):
    old = ms.read_sweep(old_folder)
    table = ms.sweep(K7, level=[0, 3, 7], out=old_folder, workers=1)
    assert table["seconds"][:2] == old["seconds"][:2]
    assert table["bound"] == pytest.approx([7**2 / 4] * 3, abs=1e-4)
    assert table["gap"][0] == pytest.approx(ms.solve(ms.maxcut(K7["k7"]), level=0).gap, rel=1e-4)
    before = (old_folder / STORED.name).read_bytes()
    assert ms.sweep(K7, level=[0, 3, 7], out=old_folder).rows == table.rows
    assert (old_folder / STORED.name).read_bytes() == before
    assert ms.read_sweep(old_folder).summary(by=["revision"])["cells"] == [7, 3]


def test_old_rows_that_were_wrong_are_solved_again(old_folder):
    table = ms.sweep(wrongly_optimal(), out=old_folder, workers=1)
    assert table["value"] == [2, 10**6 + 157, None]
    assert table["status"][2] == "infeasible"


def test_an_old_row_of_a_network_is_solved_again(old_folder):
    table = nnpop.sweep(NETWORK, norm=2, method="shor", out=old_folder, workers=1)
    assert table["bound"] == pytest.approx([13**0.5])
    assert table["function"] == ["the network's outputs"]
    assert "are about the network's outputs" in table.message
    assert table["seconds"][0] not in ms.read_sweep(STORED.parent)["seconds"]


def test_a_table_does_not_replace_an_instance(write, tmp_path):
    graph = write("results.csv", "3 2\n1 2 1\n2 3 1\n")
    with pytest.raises(ms.InputError, match="would replace"):
        ms.sweep(graph, out=tmp_path)
    assert graph.read_text() == "3 2\n1 2 1\n2 3 1\n"


def test_a_full_disk_loses_no_row(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", full := Mock(side_effect=OSError("No space left")))
    with pytest.warns(ms.OutputWarning, match="No space left"):
        table = ms.sweep(K7, order=1, out=tmp_path)
    full.assert_called()
    assert table["value"] == [12]
    assert "sweep.jsonl" in table.message
    assert "results.csv" in table.message


def test_a_gzipped_file_with_an_odd_name_is_swept_and_drawn(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9\x1b.lp.gz")
    path.write_bytes(gzip.compress(MODEL.encode()))
    table = ms.sweep(path, order=1, out=tmp_path)
    assert table["value"] == pytest.approx([2])
    assert not table.message
    assert repr(table).replace("\n", "").isprintable()
    assert (tmp_path / "time.png").exists()


def test_a_fraction_is_a_setting_of_its_own():
    radii = [Fraction(8, 255), 8 / 255]
    table = nnpop.sweep(NETWORK, norm=2, method="product", center=0.5, radius=radii, workers=1)
    assert table["radius"] == ["8/255", 8 / 255]
    assert len(set(table["cell"])) == 2
    assert all(bound >= 13**0.5 for bound in table["bound"])


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1, 1e9)])
def test_summaries_do_not_depend_on_units(scale, shift):
    def record(rule, bound):
        head = {"question": "", "cell": "", "version": "", "instance": "p", "seconds": 1.0}
        found = {"bound": scale * bound + shift, "value": scale * 4 + shift, "gap": bound / 4 - 1}
        roles = {"settings": {"rule": rule}, "is_baseline": rule is None}
        return head | found | roles | {"status": "bounded", "sense": "maximize"}

    records = [record(None, 8), record("a", 7), record("b", 5)]
    summary = ms.SweepResults.of(records, {}, is_complete=True).summary()
    assert summary["mean_closed"] == pytest.approx([0.25, 0.75])
    assert summary["wins"] == [0, 1]
