"""`certify`, in Python and as a command."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import loky
import numpy as np
import pytest
from click.testing import CliRunner
from commands import answer
from hypothesis import given, settings
from hypothesis import strategies as st
from linear_regions import exact_maximum, small_model
from networks import exact_outputs, points_in, random_mondeq, random_network

import momentsos as ms
import nnpop
from momentsos.runtime.budget import current_budget
from nnpop.cli.main import main
from nnpop.verification import criteria

NETWORK = random_network(2, (4, 8, 3))
X = np.random.default_rng(0).uniform(0, 1, (6, 4))
Y = NETWORK(X).argmax(axis=1)


def verdicts(result):
    return [sample.verdict for sample in result.samples]


@pytest.mark.slow
@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from(["relu", "mondeq"]), st.sampled_from([0.1, 0.4, 1]))
def test_verdicts_agree_with_the_exact_margin(seed, kind, radius):
    model = small_model(seed, kind)
    center = np.random.default_rng(seed).normal(size=2)
    label = int(model(center).argmax())
    lead = np.eye(2)[label] - np.eye(2)[1 - label]
    exact = -exact_maximum(model, nnpop.Ball(center, radius), -lead)
    choices = [{"method": method} for method in ("lp", "sdp", "milp")]
    for options in [*choices, {"model": "lipschitz"}, {"model": "ellipsoid"}, {"grid": 2}, {}]:
        (sample,) = nnpop.certify(model, center, label, "inf", radius, **options).samples
        assert sample.margin is None or sample.margin <= exact + 1e-9, options
        assert sample.verdict != ("robust" if exact < 0 else "falsified"), options
        assert sample.verdict != "robust" or options != {"method": "milp"}
        if sample.verdict == "falsified":
            assert np.abs(sample.counterexample - center).max() <= radius
            assert lead @ model(sample.counterexample) <= 0
    assert sample.verdict != "unknown"
    assert sample.verdict == "falsified" or sample.margin > 0


@pytest.mark.parametrize("model", [NETWORK, random_mondeq(1, (4, 5, 3))], ids=["chain", "mondeq"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "sdp"},
        {"model": "ellipsoid"},
        {"model": "lipschitz"},
        {"model": "lipschitz", "constants": "sum"},
    ],
    ids=str,
)
@pytest.mark.parametrize("clip", [None, (0, 1)])
def test_margins_on_l2_balls_are_below_all_samples(model, options, clip):
    labels = model(X).argmax(axis=1)
    result = nnpop.certify(model, X, labels, 2, [0.01, 0.5], first=3, clip=clip, **options)
    assert result.radii[0]["robust"] >= 2
    assert sum(sample.margin is not None for sample in result.samples) >= 2
    for sample in result.samples:
        ball = nnpop.Ball(X[sample.index], sample.radius, 2)
        outputs = model(points_in(ball, 500).clip(*clip or (-9, 9)))
        leads = outputs[:, sample.label] - np.delete(outputs, sample.label, 1).max(axis=1)
        assert sample.margin is None or sample.margin <= leads.min()
        if (point := sample.counterexample) is not None:
            assert ball.contains(point)
            assert clip is None or 0 <= point.min() <= point.max() <= 1


def test_a_misclassified_sample_and_a_tie_are_falsified():
    assert nnpop.certify(NETWORK, X, (Y + 1) % 3, "inf", 0).falsified == len(X)
    tie = nnpop.Network([np.ones((2, 1))], [None])
    assert verdicts(nnpop.certify(tie, [1], 0, "inf", 0.1)) == ["falsified"]


def test_mean_and_std_keep_the_radius_in_pixel_units():
    mean = np.repeat([0.5, 0.25], 2)
    std = np.repeat([2.0, 4.0], 2)
    first = NETWORK.weights[0] / std
    folded = nnpop.Network(
        [first, NETWORK.weights[1]], [NETWORK.biases[0] - first @ mean, NETWORK.biases[1]]
    )
    labels = folded(X).argmax(axis=1)
    options = {"norm": "inf", "radius": 0.2, "method": "crown"}
    expected = nnpop.certify(folded, X, labels, **options)
    found = nnpop.certify(
        NETWORK, X.reshape(6, 2, 2), labels, mean=[0.5, 0.25], std=[2, 4], **options
    )
    assert [s.margin for s in found.samples] == pytest.approx([s.margin for s in expected.samples])


@pytest.mark.parametrize("sparse", ["l1", "enumeration"])
def test_a_sparse_attack_names_the_input_that_matters(sparse):
    network = nnpop.Network([[[0.1, 0.2, 3, 0.1], [0, 0, 0, 0]]], [[1, 0]])
    options = {"max_changed": 1, "sparse": sparse}
    small, large = nnpop.certify(network, np.zeros(4), 0, "inf", [0.3, 0.4], **options).samples
    assert (small.verdict, small.margin, small.sensitive) == ("robust", pytest.approx(0.1), [2])
    assert (large.verdict, np.flatnonzero(large.counterexample).tolist()) == ("falsified", [2])
    assert nnpop.certify(network, np.zeros(4), 0, "inf", 0.3).falsified


def test_a_run_resumes_and_never_takes_rows_of_other_settings(tmp_path):
    def interrupt(progress):
        if progress.stage.startswith("2 of"):
            raise KeyboardInterrupt

    def run(network=NETWORK, **options):
        result = nnpop.certify(network, X, Y, "inf", 0.2, out=tmp_path, **options)
        return result, len((tmp_path / "journal.jsonl").read_text().splitlines())

    part, rows = run(progress=interrupt)
    assert (part.stopped, len(part.samples), rows) == ("interrupted", 2, 2)
    whole, rows = run()
    assert (whole.samples[1].seconds, rows) == (part.samples[1].seconds, 6)
    assert verdicts(whole) == verdicts(nnpop.certify(NETWORK, X, Y, "inf", 0.2))
    assert (run(clip=(0, 1))[1], run(random_network(3, (4, 8, 3)))[1], run()[1]) == (12, 18, 18)


def test_executors_give_the_same_answers():
    def margins(**options):
        result = nnpop.certify(NETWORK, X, Y, "inf", 0.1, method="crown", **options)
        return [sample.margin for sample in result.samples]

    with ThreadPoolExecutor(2) as threads, loky.ProcessPoolExecutor(1) as process:
        assert margins(workers=threads) == margins(workers=process, grid=1) == margins(workers=1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": Y + 3}, "not a class from 0 to 2"),
        ({"y": Y[:2]}, "as many labels"),
        ({"x": X[:, :3]}, "takes 4 inputs"),
        ({"x": X * np.nan}, "x"),
        ({"radius": -1}, "at least 0"),
        ({"clip": (0, 0.5)}, "outside the clip range"),
        ({"clip": (1, 0)}, "lower and then an upper"),
        ({"std": 0}, "positive"),
        ({"mean": [1, 2, 3]}, "channels"),
        ({"method": "simplex"}, "method must be"),
        ({"model": "lipschitz", "method": "lp"}, "model robustness"),
        ({"norm": 2, "max_changed": 1}, "norm inf"),
        ({"norm": 2, "grid": 2}, "takes a box"),
        ({"grid": 1000}, "100,000 cells"),
    ],
)
def test_bad_input_is_named(change, cause):
    with pytest.raises(ms.InputError, match=cause):
        nnpop.certify(NETWORK, **{"x": X, "y": Y, "norm": "inf", "radius": 0.1} | change)


def test_the_certify_and_reach_commands(tmp_path):
    net = tmp_path / "net.npz"
    data = tmp_path / "data.npz"
    (w1, w2) = NETWORK.weights
    (b1, b2) = NETWORK.biases
    np.savez(net, W1=w1, b1=b1, W2=w2, b2=b2)
    np.savez(data, x=X, y=Y)
    arguments = "certify", net, data, "--norm", "inf", "--radius", "0.001,5"
    fields = answer(main, *arguments, "--first", 4)
    assert (fields["robust"], fields["falsified"], fields["unknown"]) == (4, 4, 0)
    for sample in fields["samples"][1::2]:
        assert exact_outputs(NETWORK, sample["counterexample"]).argmax() != sample["label"]
    assert "6 robust (proved)" in CliRunner().invoke(main, list(map(str, arguments))).stdout
    refused = CliRunner().invoke(main, [*map(str, arguments), "--clip", "0", "0.1"])
    assert (refused.exit_code, refused.stdout) == (2, "")
    outer = answer(main, "reach", net, "--center", 0.5, "--radius", 0.1, "--norm", 2)
    assert np.linalg.norm(outer["Q"] @ NETWORK(np.full(4, 0.5)) + outer["q"]) <= 1
    assert json.dumps(fields, allow_nan=False)


def test_tiny_problems_overflow_and_neurons_unstable_only_by_rounding():
    network = nnpop.Network([[[0.1, 0], [0, 1]], [[1.0, 0], [0.0, 0]]], [[-0.1 * 0.3, 5], [1, 0]])
    for method in ("sdp", "qc", "sdp+"):
        assert nnpop.certify(network, [0.3, 0], 0, "inf", 0, method=method).robust
        found = nnpop.maximum(network, nnpop.Box([0.3, 0], [0.3, 1]), [1, 0], method=method)
        assert found.bound == pytest.approx(1, abs=1e-4)
    huge = nnpop.Network([[[1e200], [-1e200]], [[1e200, 1e200], [0, 0]]], [None, [1, 0]])
    for options in ({"method": "sdp"}, {"method": "milp"}, {"model": "ellipsoid"}):
        assert nnpop.certify(huge, [0], 0, "inf", 1, **options).unknown == 1


def test_an_interrupted_bound_is_not_stored(tmp_path, monkeypatch):
    calls = []

    def interrupted(*arguments, **options):
        calls.append(arguments)
        outer = nnpop.reach(*arguments, **options)
        current_budget().cancel()
        return replace(outer, stopped=ms.Stopped.INTERRUPTED)

    monkeypatch.setattr(criteria, "reach", interrupted)
    result = nnpop.certify(NETWORK, X, Y, "inf", 0.1, model="ellipsoid", out=tmp_path, workers=1)
    assert len(calls) == 1
    assert (result.stopped, (tmp_path / "journal.jsonl").read_text()) == ("interrupted", "")
