"""Verdicts on classifiers as people have them, against the libraries that run them."""

import json
import warnings
from fractions import Fraction

import numpy as np
import onnx
import onnxruntime
import pytest
from click.testing import CliRunner
from networks import fractions, random_network
from onnx_models import chain, step

import momentsos as ms
import nnpop
from nnpop.cli.main import main

CLIPPING = "2,1,2,2,\n1,2,2,\n0,\n0,\n1,\n0,0,\n1,1,\n1,\n-1,\n0,\n0,\n1,-1,\n0,0,\n0,\n1.5,\n"
"""The outputs are x and 1.5, for x clipped to [0, 1]."""


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def verdicts(result):
    return [sample.verdict for sample in result.samples]


def property_text(inputs, outputs, *assertions):
    names = [f"X_{i}" for i in range(inputs)] + [f"Y_{i}" for i in range(outputs)]
    declared = [f"(declare-const {name} Real)" for name in names]
    return "\n".join([*declared, *(f"(assert {each})" for each in assertions)])


@pytest.fixture
def saved(tmp_path):
    def save(shape, *steps):
        onnx.save(chain(shape, *steps), tmp_path / "net.onnx")
        return tmp_path / "net.onnx"

    return save


def runtime_outputs(path, point):
    session = onnxruntime.InferenceSession(path)
    (entry,) = session.get_inputs()
    return session.run(None, {entry.name: np.float32(point).reshape(entry.shape)})[0].ravel()


def test_case_29_a_final_sigmoid_decides_at_one_half(saved, tmp_path):
    path = saved([1, 1], step("Relu"), step("Add", np.float32([-2])), step("Sigmoid"))
    network = nnpop.load(path)
    x = [[0.0], [2.25], [1.0], [3.0]]
    y = [1, 1, 0, 1]
    for options in ({}, {"model": "lipschitz"}, {"method": "lp", "certificate": tmp_path / "c"}):
        result = nnpop.certify(network, x, y, "inf", 0.5, workers=1, **options)
        assert verdicts(result) == ["falsified", "falsified", "robust", "robust"]
    assert runtime_outputs(path, result.samples[1].counterexample) <= 0.5
    assert "logits" in str(result)
    assert "above 0 means class 1" in result.to_dict()["function"]
    assert nnpop.check(tmp_path / "c", network=network, data=(x, y))


def test_a_property_is_about_the_sigmoid_itself(saved, write):
    network = nnpop.load(saved([1, 1], step("Sigmoid")))
    for least, verdict in ((0.7, "sat"), (0.75, "unsat")):
        text = property_text(1, 1, "(<= 0 X_0 1)", f"(>= Y_0 {least})")
        found = nnpop.verify(network, write("p.vnnlib", text))
        assert (found.verdict, "after the final sigmoid" in str(found)) == (verdict, True)


@pytest.mark.parametrize("classes", [[1, 2, 3], ["b", "a\x1b[2J", "c"], [-1, 1]], ids=ascii)
def test_case_30_labels_are_those_of_scikit_learn(classes):
    from sklearn.neural_network import MLPClassifier

    rng = np.random.default_rng(0)
    x = rng.normal(size=(12, 2))
    y = np.resize(classes, 12)
    with warnings.catch_warnings(action="ignore"):
        fitted = MLPClassifier((4,), max_iter=5, random_state=0).fit(x, y)
    network = nnpop.from_sklearn(fitted)
    result = nnpop.certify(network, x, y, "inf", 1e-6, workers=1)
    is_right = fitted.predict(x) == y
    assert 0 < is_right.sum() < len(y)
    assert verdicts(result) == np.where(is_right, "robust", "falsified").tolist()
    assert [sample.label for sample in result.samples] == y.tolist()
    for sample in result.samples:
        if sample.counterexample is not None:
            assert fitted.predict([sample.counterexample])[0] == sample.rival
    with pytest.raises(ms.InputError, match="not one of the model's classes"):
        nnpop.certify(network, x, np.zeros(12), "inf", 0.1)


def test_case_31_another_layout_is_named(saved):
    weights = np.random.default_rng(0).normal(size=(48, 2)).astype(np.float32)
    network = nnpop.load(saved([1, 3, 4, 4], step("Flatten"), step("MatMul", weights)))
    x = np.random.default_rng(1).uniform(size=(2, 4, 4, 3))
    with pytest.raises(ms.InputError, match="NHWC"):
        nnpop.certify(network, x, [0, 1], "inf", 0.01)
    with pytest.raises(ms.InputError, match="NHWC"):
        nnpop.maximum(network, nnpop.Ball(x[0], 0.01), [1, 0])
    with pytest.raises(ms.InputError, match="NHWC"):
        nnpop.lipschitz(network, 2, domain=nnpop.Box(x[0], 1))
    flat = np.moveaxis(x, -1, 1).reshape(2, -1)
    labels = ((flat - np.repeat([0.1, 0.5, 0.9], 16)) @ weights).argmax(axis=1)
    assert nnpop.certify(network, flat, labels, "inf", 1e-6, mean=[0.1, 0.5, 0.9]).robust == 2


def test_case_33_results_say_that_they_are_about_logits(saved, write):
    network = nnpop.load(saved([1, 2], step("Add", np.float32([-9, -11])), step("Softmax")))
    box = nnpop.Box([0, 0], 1)
    for options in ({}, {"quadratic": np.eye(2)}):
        found = nnpop.maximum(network, box, [1, 0], **options)
        assert "logits, before the final softmax" in found.function
        assert str(found).count("logits") == 1
    for top, verdict in ((1, "unsat"), (3, "sat")):
        text = property_text(2, 2, "(<= 0 X_0 1)", f"(<= 0 X_1 {top})", "(>= Y_1 Y_0)")
        found = nnpop.verify(network, write("p.vnnlib", text))
        assert (found.verdict, "logits" in found.to_dict()["function"]) == (verdict, top == 1)
    assert found.outputs.sum() == pytest.approx(1)
    for unsafe in ("(>= Y_1 (+ Y_0 0.5))", "(>= Y_1 (* 2 Y_0))"):
        with pytest.raises(ms.InputError, match="misjudged"):
            nnpop.verify(network, write("p.vnnlib", text.replace("(>= Y_1 Y_0)", unsafe)))


def test_case_40_clipping_is_part_of_the_function(write):
    net = write("clip.nnet", CLIPPING)
    assert verdicts(nnpop.certify(nnpop.load(net), [0.9], 1, "inf", 1)) == ["robust"]
    for inputs in ("(<= 0.2 X_0 0.4)", "(<= -5 X_0 5)"):
        prop = write("p.vnnlib", property_text(1, 2, inputs, "(>= Y_0 Y_1)"))
        assert json.loads(run("verify", net, prop, "--json").stdout)["verdict"] == "unsat"


@pytest.mark.parametrize(
    "options",
    [
        {"norm": 2},
        {"norm": "inf", "clip": (0.1, 0.9)},
        {"norm": "inf", "max_changed": 2},
        {"norm": 2, "mean": 0.45, "std": 0.7},
    ],
    ids=str,
)
def test_a_counterexample_holds_in_float32_and_stays_in_the_ball(options, saved):
    plain = random_network(2, (4, 8, 3))
    first, second = (step("MatMul", np.float32(weights.T)) for weights in plain.weights)
    path = saved([1, 4], first, step("Relu"), second, step("Softmax"))
    x = np.random.default_rng(0).uniform(0.2, 0.8, (6, 4)).astype(np.float32)

    def predicted(point):
        mean, std = np.float32([options.get("mean", 0), options.get("std", 1)])
        return runtime_outputs(path, (np.float32(point) - mean) / std).argmax()

    labels = list(map(predicted, x))
    result = nnpop.certify(
        nnpop.load(path), x, labels, radius=0.7, method="crown", workers=1, **options
    )
    assert result.falsified >= 2
    for sample in result.samples:
        if (point := sample.counterexample) is not None:
            assert (np.float32(point) == point).all()
            assert predicted(point) != sample.label
            squares = (fractions(point) - fractions(x[sample.index].astype(float))) ** 2
            assert (sum if options["norm"] == 2 else max)(squares) <= Fraction(49, 100)


def test_what_holds_only_in_real_numbers_is_not_falsified(saved):
    # In real numbers the output is x - 1/2; in float32 it is -1/2.
    big = np.float32([2**30])
    steps = step("Add", big), step("Relu"), step("Sub", big), step("Sub", np.float32([0.5]))
    network = nnpop.load(saved([1, 1], *steps))
    assert verdicts(nnpop.certify(network, [0], 0, "inf", 1, method="crown")) == ["unknown"]


def test_a_misclassified_sample_that_float32_cannot_hold_is_falsified(saved):
    network = nnpop.load(saved([1, 2], step("Relu")))
    for norm in (2, "inf"):
        result = nnpop.certify(network, [0.1, 0.3], 0, norm, [0, 1e-12, 1e-3], workers=1)
        assert verdicts(result) == ["falsified"] * 3


def test_the_command_takes_a_table_and_fractions(tmp_path, write):
    np.savez(tmp_path / "net.npz", W1=np.eye(2), b1=[0, 0])
    data = write("data.csv", "a,kind,b\n0.5,0,0.4\n0.5,1,0.55\n")
    arguments = "certify", tmp_path / "net.npz", data, "--norm", "inf", "--labels", "kind"
    printed = run(*arguments, "--radius", "8/255,0.01234567", "--clip", "1/255", 1).stdout
    assert "radius 0.01234567 " in printed
    assert f"radius {8 / 255!r}  1 robust (proved), 1 falsified" in printed
    assert "the network's outputs" in printed
