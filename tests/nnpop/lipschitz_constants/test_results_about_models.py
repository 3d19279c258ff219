"""`lipschitz` and `reach` on models as people have them, and on numbers as they are typed."""

import json
from fractions import Fraction

import numpy as np
import onnx
import onnxruntime
import pytest
from click.testing import CliRunner
from onnx_models import chain, step, weights

import momentsos as ms
import nnpop
from momentsos.errors import OutputWarning
from nnpop.cli.main import main

# 3 relu(x - 2) + relu(x) on inputs clipped to [0, 1], so that the steep part is out of reach.
CLIPPED = "2,1,1,2\n1,2,1\n0\n0\n1\n0,0\n1,1\n1\n1\n-2\n0\n3,1\n0\n"


def classifier(activation="Relu", *ending):
    first = step("Gemm", weights(4, 8), weights(8))
    return chain([1, 4], first, step(activation), step("Gemm", weights(8, 3), weights(3)), *ending)


@pytest.fixture
def softmax_file(tmp_path):
    onnx.save(classifier("Relu", step("Softmax")), tmp_path / "n.onnx")
    return str(tmp_path / "n.onnx")


@pytest.mark.parametrize("command", [["reach"], ["lipschitz", "--method", "propagation"]])
def test_results_say_that_they_are_about_logits(softmax_file, command):
    arguments = [*command, softmax_file, "--center", "1/3", "--radius", "8/255", "--norm", "inf"]
    assert "the logits, before the final softmax" in CliRunner().invoke(main, arguments).stdout
    record = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)
    assert record["function"] == "the logits, before the final softmax"


def test_a_constant_names_its_outputs():
    result = nnpop.lipschitz(nnpop.Network([np.eye(2)]), 2, output=1, minus=0)
    assert result.function == "output 1 less output 0 of the network's outputs"


@pytest.mark.parametrize("activation", ["Relu", "Tanh"])
@pytest.mark.parametrize("norm", [2, np.inf])
@pytest.mark.parametrize("radius", [None, 1e-3])
def test_a_witness_reproduces_in_float32(tmp_path, activation, norm, radius):
    onnx.save(classifier(activation), path := tmp_path / "n.onnx")
    domain = radius and nnpop.Ball(np.full(4, 0.25), radius, norm)
    result = nnpop.lipschitz(nnpop.load(path), norm, domain=domain, method="propagation")
    session = onnxruntime.InferenceSession(path)
    pair = result.witness.astype(np.float32)
    first, second = (session.run(None, {"x": point[None]})[0][0].astype(float) for point in pair)
    quotient = np.linalg.norm(first - second, norm) / np.linalg.norm(pair[0] - pair[1], norm)
    assert quotient == pytest.approx(result.value, rel=0.01)
    assert domain is None or all(map(domain.contains, result.witness))
    if activation == "Relu" and radius:
        assert result.status == "optimal"


@pytest.mark.parametrize(
    ("options", "constant"),
    [
        ({}, 1),
        ({"lower": -5, "upper": 5}, 1),
        ({"lower": 0, "upper": 1}, 1),
        ({"center": 0.5, "radius": 0.1}, 1),
        ({"center": 0.9, "radius": 0.5}, 1),
        ({"lower": 0.3, "upper": 3}, 1),
        ({"lower": 2, "upper": 3}, 0),
    ],
)
@pytest.mark.parametrize("norm", [2, "inf"])
def test_the_constant_of_an_nnet_file_is_that_of_the_clipped_function(
    write, options, norm, constant
):
    network = nnpop.load(write("n.nnet", CLIPPED))
    result = nnpop.lipschitz(network, norm, **options)
    assert constant <= result.bound < constant + 1e-4
    assert constant - 1e-6 < result.value <= constant
    (first,), (second,) = result.witness
    assert options.get("lower", -np.inf) <= min(first, second)
    rise = abs(np.clip(first, 0, 1) - np.clip(second, 0, 1))
    assert rise / abs(first - second) == pytest.approx(constant)


@pytest.mark.parametrize("second", [(0.1, 0.1), (0.5, 2), (-3, -2)])
def test_an_input_that_is_fixed_or_wholly_clipped_does_not_count(write, second):
    """The function is a + 5 b, with both clipped to [0.1, 0.3]."""
    text = "1,2,1,2\n2,1\n0\n0.1,0.1\n0.3,0.3\n0,0,0\n1,1,1\n1,5\n0\n"
    network = nnpop.load(write("n.nnet", text))
    box = nnpop.Box([0, second[0]], [1, second[1]])
    result = nnpop.lipschitz(network, "inf", domain=box)
    assert 1 - 1e-9 < result.value <= 1 <= result.bound < 1 + 1e-9
    assert all(map(box.contains, result.witness))
    outer = nnpop.reach(network, box, "polytope")
    shift = 5 * Fraction("0.3" if second[0] > 0.3 else "0.1")
    assert 0 <= Fraction(outer.upper[0]) - (Fraction("0.3") + shift) < 1e-9
    assert 0 <= (Fraction("0.1") + shift) - Fraction(outer.lower[0]) < 1e-9


def test_reach_and_certificates_clip_too(write, tmp_path):
    network = nnpop.load(write("n.nnet", CLIPPED))
    result = nnpop.reach(network, lower=1.5, upper=4, shape="polytope")
    assert [result.lower[0], result.upper[0]] == pytest.approx([1, 1])
    result = nnpop.reach(network, lower=0.5, upper=4, shape="polytope")
    assert [result.lower[0], result.upper[0]] == pytest.approx([0.5, 1])
    path = tmp_path / "proof.cert"
    found = nnpop.lipschitz(network, 2, lower=0.25, upper=3, method="shor", certificate=path)
    assert 1 <= found.bound < 1.001
    assert nnpop.check(path)


@pytest.mark.parametrize("leak", [0.3, Fraction(1, 3)])
def test_a_leak_means_what_was_typed(leak):
    network = nnpop.Network([[1], [1]], None, nnpop.Relu(leak))
    typed = Fraction(str(leak))
    assert typed / Fraction(float(leak)) <= Fraction(network.layers[-1].dense.upper.item())
    result = nnpop.lipschitz(network, "inf", lower=-2, upper=-1, method="propagation")
    assert Fraction(result.value) <= typed <= Fraction(result.bound)
    lower, upper = nnpop.neuron_bounds(network, nnpop.Box([-1], [-1]), "interval")[-1]
    assert Fraction(lower[0]) <= -typed <= Fraction(upper[0])


@pytest.mark.parametrize("m", [0.7, Fraction(2, 3)])
def test_the_m_of_a_mondeq_means_what_was_typed(m):
    state = {"A.weight": [[0]], "B.weight": [[0]], "U.weight": [[1]], "Wout.weight": [[1]]}
    feedback = nnpop.from_state_dict(state, m).feedback.dense
    assert Fraction(feedback.lower.item()) <= 1 - Fraction(str(m))
    assert Fraction(feedback.upper.item()) >= 1 - Fraction(str(m))


def test_directions_mean_what_was_typed():
    network = nnpop.Network([[0]], [[1]])
    direction = [[0.3]]
    result = nnpop.reach(network, lower=0, upper=1, shape="polytope", directions=direction)
    assert Fraction(result.b[0]) >= Fraction("0.3")
    assert Fraction(result.support(direction)[0]) >= Fraction("0.3")


def test_the_answer_outlives_an_output_that_cannot_be_written(tmp_path):
    network = nnpop.Network([weights(3, 2), weights(2, 3)])
    folder = tmp_path / "out"
    calls = {
        "proof.cert": lambda path, **more: nnpop.lipschitz(
            network, 2, method="shor", certificate=path, **more
        ),
        "set.png": lambda path, **more: nnpop.reach(network, lower=-1, upper=1, plot=path, **more),
    }
    for name, call in calls.items():
        folder.mkdir()
        with pytest.warns(OutputWarning):
            result = call(folder / name, progress=lambda _: folder.exists() and folder.rmdir())
        assert "(proved)" in str(result)
        assert "Writing failed" in result.message


def test_a_plot_that_cannot_be_written_is_refused_before_the_work(tmp_path):
    stages = []
    network = nnpop.Network([weights(3, 2), weights(2, 3)])
    for path in tmp_path / "set.doc", tmp_path / "missing" / "set.png":
        with pytest.raises(ms.InputError, match=path.name):
            nnpop.reach(network, lower=-1, upper=1, plot=path, progress=stages.append)
    assert not stages
    assert not list(tmp_path.iterdir())
