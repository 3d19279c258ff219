import json
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest
from click.testing import CliRunner
from commands import answer

import momentsos as ms
import nnpop.cli.main
from momentsos.cli import progress_line
from momentsos.cli.main import main


def test_solve_in_a_new_process():
    arguments = ["solve", "--max", "-x*y", "--st", "x^2+y^2<=1"]
    output = subprocess.check_output([sys.executable, "-m", "momentsos", *arguments], text=True)
    assert output.startswith("status       optimal\nupper bound  0.50000")


def test_solve_as_json():
    fields = answer(main, "solve", "--min", "x + y", "--st", "1 <= x <= 2", "--st", "y^2 = 4")
    assert (fields["status"], fields["stopped"]) == ("optimal", "converged")
    assert fields["point"] == pytest.approx({"x": 1, "y": -2})
    assert fields["bound"] <= fields["value"] + 1e-12
    assert {"estimate", "gap", "seconds", "blocks", "minimizers"} <= fields.keys()


def test_maxcut_gives_a_list_of_sides(write):
    fields = answer(main, "maxcut", write("g", "3 2\n1 2 1\n2 3 2\n"), "--order", 1)
    assert (fields["status"], fields["value"]) == ("optimal", 3)
    assert fields["point"] in ([1, -1, 1], [-1, 1, -1])


@pytest.mark.parametrize(
    ("entries", "status", "estimate"),
    [
        ("0 1 1 2 3\n1 1 1 1 1\n1 1 2 2 1", "optimal", 6),
        ("0 1 1 1 1\n0 1 2 2 1\n1 1 1 1 1\n1 1 2 2 -1", "primal_infeasible", None),
        ("1 1 1 1 -1\n1 1 2 2 -1", "dual_infeasible", None),
    ],
)
def test_sdp_uses_the_conventions_of_sdpa(write, entries, status, estimate):
    fields = answer(main, "sdp", write("p.dat-s", f"1\n1\n2\n2\n{entries}\n"))
    assert (fields["status"], fields["estimate"]) == (status, pytest.approx(estimate))
    assert "not a proof" in fields["message"]


def test_lipschitz(tmp_path):
    np.savez(tmp_path / "n.npz", W1=np.diag([1.0, 2.0]), W2=np.ones((1, 2)))
    fields = answer(nnpop.cli.main.main, "lipschitz", tmp_path / "n.npz", "--norm", "inf")
    assert (fields["status"], fields["value"]) == ("optimal", pytest.approx(3))
    assert np.shape(fields["witness"]) == (2, 2)
    np.save(tmp_path / "x.npy", [[5.0, 5.0]])
    for domain in (
        ["--center", tmp_path / "x.npy", "--radius", 1],
        ["--center", "5, 5", "--radius", 1],
        ["--lower", 4, "--upper", "6,6"],
    ):
        fields = answer(nnpop.cli.main.main, "lipschitz", tmp_path / "n.npz", "--norm", 2, *domain)
        assert np.abs(np.subtract(fields["witness"], 5)).max() <= 1


@pytest.mark.parametrize(
    "arguments",
    [
        ["solve"],
        ["solve", "--min", "x", "--min", "y"],
        ["solve", "--min", "x", "--st", "x < 1"],
        ["solve", "--min", "x^4", "--order", "1"],
        ["solve", "absent.json"],
        ["maxcut", "."],
    ],
)
def test_bad_input_gets_one_line_and_status_two(arguments):
    outcome = CliRunner().invoke(main, [*arguments, "--json"], catch_exceptions=False)
    assert (outcome.exit_code, outcome.stdout, outcome.stderr.count("\n")) == (2, "", 1)


def test_progress_goes_to_standard_error(capsys):
    with progress_line() as show:
        for seconds in (1.0, 6.0, 7.0):
            show(ms.Progress("order 2", seconds, ms.Sense.MINIMIZE, bound=1.0, value=2.0, gap=0.5))
    assert capsys.readouterr() == ("", "order 2  bound 1  value 2  gap 0.5  6 s\n")


def test_the_progress_of_a_tree_has_its_nodes(capsys):
    with progress_line() as show:
        show(ms.Progress("tree", 6.0, ms.Sense.MINIMIZE, 1.0, 2.0, 0.5, nodes=1200, open_nodes=7))
    assert capsys.readouterr().err == "tree  nodes 1,200  open 7  bound 1  value 2  gap 0.5  6 s\n"


@pytest.mark.parametrize("command", ["solve", "maxcut"])
def test_the_options_of_a_tree_are_passed_on(command, write, tmp_path):
    given = ["--min", "x^2"] if command == "solve" else [write("g", "3 2\n1 2 1\n2 3 2\n")]
    picture = tmp_path / "run.png"
    with patch("momentsos.search.api.solve", wraps=ms.solve) as solve:
        assert answer(main, command, *given)["nodes"] == 1
        answer(main, command, *given, "--no-branch", "--workers", 2, "--plot", picture)
    asked = [(call.kwargs["branch"], call.kwargs["workers"]) for call in solve.call_args_list]
    assert asked == [(None, None), (False, 2)]
    assert picture.read_bytes().startswith(b"\x89PNG")
    both = CliRunner().invoke(main, [command, *map(str, given), "--workers=2", "--scheduler=a"])
    assert (both.exit_code, "not both" in both.stderr) == (2, True)


def test_a_cut_names_its_nodes(write):
    path = write("path.csv", "source,target\nb,a\na,c\n")
    fields = json.loads(CliRunner().invoke(main, ["maxcut", str(path), "--json"]).stdout)
    side = dict(zip(fields["names"], fields["point"], strict=True))
    assert side["b"] == side["c"] == -side["a"]
