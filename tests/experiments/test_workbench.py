import re
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from networks import random_network

import momentsos as ms
import nnpop
from momentsos.cli.main import main
from nnpop.cli.main import main as nnpop_main


def results(*cells):
    """Each cell is an instance, a level, a rule, an upper bound and its seconds. Cuts are 0."""
    records = [
        {"instance": name, "question": name, "cell": "", "version": "", "status": "bounded"}
        | {"settings": {"level": level, "subsets": rule}, "is_baseline": level is None}
        | {"bound": bound, "value": 0.0, "sense": "maximize", "seconds": seconds}
        for name, level, rule, bound, seconds in cells
    ]
    return ms.SweepResults.of(records, {}, is_complete=True)


TABLE = results(
    ("p", None, None, 10.0, 1.0),
    ("q", None, None, 20.0, 1.0),
    *(("p", 4, "a", 8.0, 1.0), ("p", 6, "a", 5.0, 2.0), ("p", 6, "b", 5.0, 8.0)),
    *(("q", 4, "a", 12.0, 4.0), ("q", 6, "a", 6.0, 32.0), ("q", 6, "b", 2.0, 16.0)),
)


def test_the_mean_and_the_spread_across_instances():
    line, _, (bars,) = TABLE.plot("level", mean=True).axes[0].containers[0]
    assert list(line.get_ydata()) == pytest.approx([30, 60])
    assert list(line.get_xdata()) == pytest.approx([4, 6], abs=0.1)
    assert [np.ptp(bar[:, 1]) / 2 for bar in bars.get_segments()] == pytest.approx([200**0.5] * 2)
    costs = TABLE.plot("level", "seconds", mean=True).axes[0]
    assert list(costs.containers[0][0].get_ydata()) == pytest.approx([2, 8])
    assert costs.get_yscale() == "log"


def test_a_profile_counts_the_cells_that_reach_the_best_bound():
    lines = {line.get_label(): line.get_xydata() for line in TABLE.plot("profile").axes[0].lines}
    assert lines["level 4, subsets a"][:, 1].max() == 0
    assert lines["level 6, subsets a"][1:-1].tolist() == [[1, 50]]
    assert lines["level 6, subsets b"][1:-1].tolist() == [[1, 50], [4, 100]]


def test_any_column_against_any_other():
    ax = TABLE.plot("bound", "closed").axes[1]
    assert ax.lines[0].get_xydata() == pytest.approx(np.array([[12, 40], [6, 70]]))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Proved bound", "Gap closed (%)")
    names = TABLE.plot("setting").axes[0].get_xticklabels()
    assert names[2].get_text() == "level 6, subsets b"


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (("level", "nothing"), {}, "no column 'nothing'"),
        (("level", "status"), {"mean": True}, "more than numbers"),
        (("blocks",), {"mean": True}, "takes no mean"),
    ],
)
def test_a_plot_that_makes_no_sense_is_refused(arguments, keywords, message):
    with pytest.raises(ms.InputError, match=message):
        TABLE.plot(*arguments, **keywords)


def test_a_notebook_can_show_plots_and_tables():
    assert TABLE.plot("level")._repr_png_().startswith(b"\x89PNG")
    page = results(("<b>", 4, "a", 1.0, 1.0)).with_note("a < b")._repr_html_()
    assert "<td>&lt;b&gt;</td>" in page
    assert page.endswith("<p>a &lt; b</p>")


def test_latex_has_words_for_headings_and_aligned_numbers():
    table = results(
        ("p", None, None, 200.0, 1.0),
        ("p", 4, "a", 123.456701, 0.01234),
        ("p", 12, "a", 9.5, 12.3456),
        ("p", 6, "a", None, 1.0),
    )
    chosen = ["level", "bound", "closed", "seconds"]
    assert table.to_latex(chosen, headings={"level": "l & q"}).splitlines()[:7] == [
        r"\begin{tabular}{rrrr}",
        r"\hline",
        r"l \& q & Proved bound & Gap closed (\%) & Time (s) \\",
        r"\hline",
        r"     4 &      123.457 &            38.3 &    0.012 \\",
        r"    12 &        9.500 &            95.2 &   12.346 \\",
        r"     6 &           -- &              -- &    1.000 \\",
    ]
    with pytest.raises(ms.InputError, match="digits"):
        table.to_latex(digits=0)


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=3),
    st.sampled_from(["minimize", "maximize"]),
    st.integers(1, 17),
)
def test_a_bound_in_latex_is_still_a_bound(bounds, sense, digits):
    table = ms.Table([{"bound": bound, "sense": sense} for bound in bounds], ["bound"])
    for bound, line in zip(bounds, table.to_latex(digits=digits).splitlines()[4:], strict=False):
        shown = Fraction(re.sub(r"[$}\\ ]", "", line.replace(r"\times10^{", "e")))
        assert shown <= bound if sense == "minimize" else shown >= bound


def test_a_list_of_settings_and_the_reason_for_a_refusal(tmp_path):
    settings = ["order=1", "order=2 solver=interior,lowrank", "level=3 depth=2"]
    words = [word for text in settings for word in ("--setting", text)]
    options = ["--seed", "1", "--workers", "1", "--out", str(tmp_path)]
    run = CliRunner().invoke(main, ["sweep", "maxcut:7", *words, *options])
    assert re.search(r"refused +\S+ +the lowrank solver needs one block", run.output)
    table = ms.read_sweep(tmp_path)
    assert {(row["order"], row["solver"], row["level"], row["depth"]) for row in table} >= {
        (1, None, None, None),
        (2, "interior", None, None),
        (2, "lowrank", None, None),
        (None, None, 3, 2),
    }
    assert len(table) == 4
    assert (tmp_path / "setting.png").exists()
    assert "needs one block" not in (tmp_path / "results.tex").read_text()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"settings": [{"level": 3}], "level": 4}, "both in settings and beside"),
        ({"settings": {"level": 3}}, "list of dicts"),
        ({"settings": []}, "list of dicts"),
        ({"settings": [{"out": "runs"}]}, "for the whole sweep"),
        ({"settings": [{"levle": 3}]}, "levle"),
    ],
)
def test_a_bad_list_of_settings_is_refused(keywords, message):
    with pytest.raises(ms.InputError, match=message):
        ms.sweep("maxcut:5", **keywords)


@pytest.mark.slow
def test_a_sweep_of_certify_counts_what_certify_finds(tmp_path):
    rng = np.random.default_rng(0)
    network = random_network(rng, [3, 8, 3])
    x = rng.normal(size=(8, 3)).round(2)
    y = np.array([network(row).argmax() for row in x])
    keywords = {"method": ["interval", "milp"], "workers": 1, "out": tmp_path}
    table = nnpop.sweep_certify(network, x, y, "inf", [0.1, 0.4], **keywords)
    for row in table:
        alone = nnpop.certify(network, x, y, "inf", row["radius"], method=row["method"], workers=1)
        assert (row["robust"], row["unknown"]) == (alone.robust, alone.unknown)
        assert (row["bound"], row["value"]) == (alone.robust, 8 - alone.falsified)
    assert len(set(table["robust"])) > 2
    assert table.summary("method")["robust"] == [sum(table["robust"][k : k + 2]) for k in (0, 2)]
    assert ms.read_sweep(tmp_path).plot("radius").axes[0].get_ylabel() == "Robust"
    other = nnpop.sweep_certify(network, x, (y + 1) % 3, "inf", 0.1, **keywords)
    assert other["robust"] == [0, 0]


def test_the_command_that_sweeps_certify(tmp_path):
    np.savez(tmp_path / "net.npz", W1=np.eye(2), W2=np.eye(2))
    np.savez(tmp_path / "data.npz", x=[[1.0, 0.5], [0.1, 0.9]], y=[0, 1])
    files = [str(tmp_path / "net.npz"), "--data", str(tmp_path / "data.npz")]
    options = ["--norm", "inf", "--radius", "0.2,3/10,0.5", "--workers", "1"]
    run = CliRunner().invoke(nnpop_main, ["sweep-certify", *files, *options])
    rows = [line.split()[3:6] for line in run.output.splitlines() if line.startswith("net.npz")]
    assert rows == [["2", "0", "0"], ["1", "1", "0"], ["0", "2", "0"]]


def with_failure():
    table = results(("p", 1, "a", 9.0, 2.0), ("p", 2, "a", 8.0, 4.0), ("q", 1, "a", 900.0, 50.0))
    failed = table.rows[2] | {"level": 2, "bound": None, "seconds": 0.01, "reason": "too large"}
    alone = failed | {"instance": "r", "question": "r"}
    return replace(table, rows=[*table.rows, failed, alone])


def test_a_cell_that_failed_is_in_no_mean_and_breaks_no_plot():
    table = with_failure()
    for column, expected in (("seconds", [2, 4]), ("bound", [9, 8])):
        ax = table.plot("level", column, mean=True).axes[0]
        assert list(ax.containers[0][0].get_ydata()) == pytest.approx(expected)
        assert ax.get_title().endswith("over 1 instance")
    assert table.plot("time")._repr_png_()


def test_none_is_a_value_of_an_option():
    table = results(("p", 4, None, 9.0, 2.0), ("p", 4, "a", 8.0, 4.0))
    ax = table.plot("subsets").axes[0]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["None", "a"]


def test_latex_takes_columns_of_the_users_own_and_none_at_all():
    rows = [{"ratio": np.float64(1.04678339), "count": np.int64(3), "radius": np.float64(0.125)}]
    line = ms.Table(rows, list(rows[0])).to_latex().splitlines()[4]
    assert line.split() == ["1.05", "&", "3", "&", "0.125", "\\\\"]
    assert results().summary().to_latex().endswith(r"\end{tabular}")


def test_a_sweep_of_certify_spares_its_data_and_needs_a_ball(tmp_path):
    np.savez(tmp_path / "net.npz", W1=np.eye(2), W2=np.eye(2))
    (data := tmp_path / "results.csv").write_text("0,1.0,0.5\n")
    words = ["sweep-certify", str(tmp_path / "net.npz"), "--data", str(data), "--labels", "first"]
    ball = ["--setting", "norm=inf radius=0.1"]
    assert CliRunner().invoke(nnpop_main, [*words, *ball, "--out", str(tmp_path)]).exit_code == 2
    assert data.read_text() == "0,1.0,0.5\n"
    assert "give a radius" in CliRunner().invoke(nnpop_main, [*words, "--norm", "2"]).output
    with pytest.raises(ms.InputError, match="first"):
        nnpop.sweep_certify(tmp_path / "net.npz", [[1, 0]], [0], 2, 0.1, first=2.0)
