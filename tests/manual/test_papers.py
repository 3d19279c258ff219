"""The scripts for the experiments of the thesis and the report, each with --small."""

import importlib
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import click
import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
SCRIPTS = [
    path
    for folder in ("thesis", "report")
    for path in sorted(EXAMPLES.glob(f"{folder}/*.py"))
    if not path.stem.endswith("_common")
]


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("thesis", "report"):
        monkeypatch.syspath_prepend(EXAMPLES / folder)
    return importlib.import_module


@pytest.fixture
def run(load, capsys):
    def run(script, *arguments, plots=()):
        result = load(script).main(["--small", *arguments], standalone_mode=False)
        printed = capsys.readouterr().out
        for table in result if isinstance(result, tuple) else [result]:
            assert str(table) in printed
        assert {path.stem for path in Path().glob("*.png")} == set(plots)
        return result

    return run


def column(table, name, *keys):
    """The column by the value of one other, or of several."""
    return {
        row[keys[0]] if len(keys) == 1 else tuple(row[key] for key in keys): row.get(name)
        for row in table
    }


def falls(values, slack=1e-4):
    return all(later <= earlier + slack for earlier, later in pairwise(values))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_the_page_gives_the_command(script):
    page = (EXAMPLES.parent / "docs" / "published.md").read_text(encoding="utf-8")
    assert f"python examples/{script.parent.name}/{script.name}" in page


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([], "either"), ([".", "--small"], "either"), (["."], "lacks maxcut/G11.txt")],
)
def test_a_script_names_the_data_that_it_lacks(load, arguments, cause):
    with pytest.raises(click.UsageError, match=cause):
        load("g11").main(arguments, standalone_mode=False)


def test_block_sizes(run):
    sizes, examples = run("block_sizes", plots=["block_sizes"])
    assert sizes["blocks"][:3] == [{45: 1}, {21: 4}, {9: 1, 6: 4, 2: 16, 1: 12}]
    assert examples["largest"] == [10, 3]
    assert examples["bound"] == pytest.approx([-2, -(0.5**0.5)])


def test_both_level_and_depth_tighten_a_torus(run):
    table = run("g11", plots=["g11"])
    bounds = column(table, "bound", "level", "depth")
    assert bounds[0, 1] > bounds[3, 1] + 0.1 > bounds[4, 1] + 0.2
    assert bounds[3, 1] > bounds[3, 2] + 0.1
    assert min(table["bound"]) >= max(table["value"])


def test_levels_close_most_of_the_gap(run):
    shares = defaultdict(list)
    for row in run("levels"):
        shares[row["instance"]].append(row["closed"])
    assert len(shares) == 3
    for closed in shares.values():
        assert falls(closed[::-1])
        assert 0.5 < closed[-1] <= 1


@pytest.mark.slow
def test_every_method_tightens_shor_on_banded_networks(run):
    table = run("banded", plots=["banded"])
    bounds, values = (column(table, name, "instance", "method") for name in ("bound", "value"))
    for name in set(table["instance"]):
        for method in ("Sub-2, ordered", "Sub-2, adaptive", "LipOpt-3", "LipOpt-4"):
            assert values[name, "sampling"] <= bounds[name, method] < bounds[name, "Shor"] - 1e-3


def test_the_saved_witness_lies_in_the_ball_and_attains_the_best_value(run, load):
    table = run("mnist_lipschitz")
    bounds = column(table, "bound", "method")
    pair = np.load("witness.npy")
    outputs = load("thesis_common").random_network(10, 6, 1)(pair)
    quotient = np.ptp(outputs) / np.abs(pair[0] - pair[1]).max()
    assert np.abs(pair).max() <= 10
    assert quotient == pytest.approx(max(table["value"]))
    assert quotient - 1e-9 <= max(bounds["sublevel"], bounds["auto"]) < bounds["shor"]


def test_shor_improves_on_the_closed_form_for_a_mondeq(run):
    table = run("mondeq_lipschitz")
    bounds, values = (column(table, name, "norm", "method") for name in ("bound", "value"))
    for norm in (2, "inf"):
        assert bounds[norm, "pabbaraju"] > bounds[norm, "shor"]
        assert falls([bounds[norm, "shor"], bounds[norm, "auto"], values[norm, "auto"]])


@pytest.mark.slow
def test_certified_ratios_fall_with_the_radius(run):
    for table in run("certified_ratios"):
        counts = {row["method"]: [row[radius] for radius in table.shown[4:]] for row in table}
        for by_radius in counts.values():
            assert falls([table["of"][0], *by_radius], slack=0)
            assert by_radius[0] > by_radius[-1]
            assert (np.array(by_radius) <= counts["witnesses"]).all()


def test_the_lipschitz_criterion_adds_the_constants_of_the_label_and_the_rival(load):
    certified = load("certified_ratios").certified
    scores = np.array([[0.0, 6, 3]])
    logits = np.array([[-2.0], [1.0]])
    assert [certified(scores, np.array([4, 2, 0]), radius) for radius in (0.9, 1)] == [1, 0]
    assert [certified(logits, np.array([2]), radius) for radius in (0.4, 0.5, 1)] == [2, 1, 0]


def test_the_robustness_model_certifies_the_most(run):
    table = run("three_models")
    robust = column(table, "robust", "norm", "model")
    assert {row["robust"] + row["falsified"] + row["unknown"] for row in table} == {3}
    for (norm, _), count in robust.items():
        assert robust[norm, "robustness"] >= count >= robust[norm, "Lipschitz, sum"] > 0


def test_levels_lead_from_order_1_to_the_least_ellipsoid(run):
    first, one, two, dense = run("ellipsoids", "--dense", plots=["ellipsoids"])["closed"]
    assert first == 0
    assert 0.1 < one < 0.9 < two <= dense + 0.01 <= 1.011


def test_the_l1_model_is_above_enumeration_until_all_inputs_change(run):
    table = run("sparse_attacks", plots=["sparse_attacks"])
    assert (table["LPs"], table["below"], table["exact"][-1]) == ([5, 10, 10, 5, 1], [0] * 5, 1)
    assert table["l1"][1] > table["enumeration"][1]
    assert table["enumeration"] == sorted(table["enumeration"])


def test_products_of_constraints_tighten_the_iris_bounds(run):
    costs, counts = run("iris")
    for row in costs:
        assert falls([float(row["sdp"]), float(row["sdp+"]), row["value"]], slack=2e-4)
    assert costs["sdp+"][0] < costs["sdp"][0]
    assert counts["robust"][0] <= counts["robust"][1]


def test_width_and_radius_loosen_the_outer_box(run):
    for table in run("width_and_radius", plots=["width", "radius"]):
        least, most = table["relative"]
        assert 0 <= least < most - 0.01


def test_a_grid_tightens_the_polygon(run):
    whole, cut = run("gridding", plots=["gridding"])
    assert (whole["cells"], cut["cells"]) == (1, 4)
    assert whole["lead"] > cut["lead"] >= cut["sampled"]


def test_order_1_is_the_sdp_and_order_2_is_exact(run):
    (row,) = run("sos_orders")
    sdp, first, second = (float(row[name]) for name in ("sdp", "order 1", "order 2"))
    assert first == pytest.approx(sdp, abs=2e-4)
    assert row["value"] <= second < row["value"] + 1e-3 < first - 0.1
