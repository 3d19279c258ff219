"""Sweeps whose cells may branch."""

import networkx as nx
import pytest
from commands import answer

import momentsos as ms
from momentsos.cli.main import main


def test_the_command_compares_cells_with_and_without_a_tree(write):
    """Shor's bound for these two triangles is 18, and their best cut is 16."""
    triangles = write("triangles", "5 6\n1 2 1\n2 3 1\n1 3 1\n3 4 7\n4 5 7\n3 5 7\n")
    flags = ["--level", 0, "--no-branch", "--branch", "--workers", 1]
    rows = answer(main, "sweep", triangles, *flags)["rows"]
    found = [(row["branch"], row["status"], row["nodes"] > 1) for row in rows]
    assert found == [(False, "bounded", False), (True, "optimal", True)]
    assert "workers" not in rows[0]


def test_nodes_are_shown_and_averaged_once_a_cell_has_branched():
    shared = {"status": "optimal", "sense": "minimize", "bound": 1.0, "seconds": 1.0}
    shared |= {"is_baseline": False, "version": "", "cell": ""}
    records = [
        shared | {"instance": name, "question": name, "settings": {"level": level}, "nodes": nodes}
        for name, level, nodes in [("a", 0, 100), ("a", 4, 1), ("b", 0, 400), ("b", 4, 9)]
    ]
    table = ms.SweepResults.of(records, {}, is_complete=True)
    assert "nodes" in table.shown
    assert table.summary()["geometric_nodes"] == pytest.approx([200, 3])


def test_a_plot_is_for_one_solve():
    with pytest.raises(ms.InputError, match="plot is for one solve"):
        ms.sweep(nx.path_graph(3), plot="run.png")
