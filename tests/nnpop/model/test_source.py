"""What a network knows of its model, and the steps that must not be lost in reading it."""

import gzip
import pickle
from fractions import Fraction

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import PREVIOUS, assert_agrees_with_runtime, chain, step, weights
from scipy import special
from sklearn.neural_network import MLPClassifier

import momentsos as ms
import nnpop
from momentsos.rigorous import Enclosure
from nnpop.model.models import normalized
from nnpop.model.source import Source

POINTS = np.random.default_rng(0).normal(size=(30, 2))
LAYER = step("MatMul", weights(2, 3))


@pytest.fixture
def loaded(tmp_path):
    def load(model):
        onnx.save(model, tmp_path / "model.onnx")
        return nnpop.load(tmp_path / "model.onnx")

    return load


def fitted(classes):
    labels = np.array(classes)[np.arange(len(POINTS)) % len(classes)]
    return MLPClassifier((4,), random_state=0).partial_fit(POINTS, labels, classes=classes)


def test_a_final_sigmoid_decides_at_one_half(loaded):
    network = loaded(chain([1, 2], step("MatMul", weights(2, 1)), step("Sigmoid")))
    assert network.source.threshold == 0.5
    assert "after the final sigmoid" in network.source.function
    answers = network.source.class_scores(POINTS).argmax(axis=1)
    assert (answers == (POINTS @ weights(2, 1) > 0).ravel()).all()
    assert nnpop.Network([[1, 2]], None, ["sigmoid"]).source.threshold == 0.5
    assert nnpop.Network([np.eye(2), [1, 2]], None, "sigmoid").source.threshold == 0


@pytest.mark.parametrize("ending", [step("Sub", np.float32(1), PREVIOUS), step("ReduceMean")])
def test_a_probability_with_no_one_logit_is_not_judged_at_zero(loaded, ending):
    count = 1 if ending[0] == "Sub" else 3
    network = loaded(chain([1, 2], step("MatMul", weights(2, count)), step("Sigmoid"), ending))
    with pytest.raises(ms.InputError, match="is a probability"):
        network.source.class_numbers([1], 1)


@pytest.mark.parametrize("classes", [[1, 2, 3], [-1, 1], ["cat", "dog", "eel"], [False, True]])
def test_labels_are_scikit_learns_classes(classes):
    mlp = fitted(classes)
    network = pickle.loads(pickle.dumps(nnpop.from_sklearn(mlp)))
    source, predicted = network.source, mlp.predict(POINTS)
    numbers = source.class_numbers(predicted, network.sizes[-1])
    assert (numbers == source.class_scores(POINTS).argmax(axis=1)).all()
    assert [source.label_of(number) for number in numbers] == predicted.tolist()
    assert (source.class_numbers(predicted.astype(str), network.sizes[-1]) == numbers).all()
    with pytest.raises(ms.InputError, match="label 7, not one of the model's classes"):
        source.class_numbers([7], network.sizes[-1])


def test_a_multilabel_classifier_has_no_one_class():
    mlp = MLPClassifier((4,), random_state=0).partial_fit(POINTS, POINTS > 0, classes=[0, 1])
    with pytest.raises(ms.InputError, match="several labels"):
        nnpop.from_sklearn(mlp).source.class_numbers([0], 2)


def as_skl2onnx_writes(classes):
    node, is_binary = helper.make_node, len(classes) == 2
    scores = [node("Softmax", ["logits"], ["scores"])]
    if is_binary:
        scores = [
            node("Sigmoid", ["logits"], ["second"]),
            node("Sub", ["unity", "second"], ["first"]),
            node("Concat", ["first", "second"], ["scores"], axis=1),
        ]
    ml = {"domain": "ai.onnx.ml"}
    nodes = [
        node("Scaler", ["X"], ["scaled"], offset=[0.5, -1.0], scale=[2.0, 0.3], **ml),
        node("MatMul", ["scaled", "W"], ["logits"]),
        *scores,
        node("Identity", ["scores"], ["probabilities"]),
        node("ArgMax", ["probabilities"], ["best"], axis=1),
        node("ArrayFeatureExtractor", ["classes", "best"], ["found"], **ml),
        node("Reshape", ["found", "flat"], ["label"]),
    ]
    stored = {"W": weights(2, 1 if is_binary else 3), "unity": np.float32(1), "flat": [-1]}
    tensors = [
        numpy_helper.from_array(np.asarray(array), name)
        for name, array in (stored | {"classes": classes}).items()
    ]
    value = helper.make_tensor_value_info
    outputs = [
        value("label", tensors[-1].data_type, [None]),
        value("probabilities", TensorProto.FLOAT, [None, len(classes)]),
    ]
    inputs = [value("X", TensorProto.FLOAT, [None, 2])]
    opsets = [helper.make_opsetid("", 19), helper.make_opsetid("ai.onnx.ml", 1)]
    graph = helper.make_graph(nodes, "mlp", inputs, outputs, tensors)
    return helper.make_model(graph, opset_imports=opsets, ir_version=9)


@pytest.mark.parametrize("classes", [np.array([1, 2, 3]), np.array(["no", "yes"], dtype=object)])
def test_converted_classifiers_keep_their_labels(loaded, classes):
    model = as_skl2onnx_writes(classes)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    labels, probabilities = session.run(None, {"X": POINTS.astype(np.float32)})
    network = loaded(model)
    logits = np.pad(network(POINTS), [(0, 0), (len(classes) - network.sizes[-1], 0)])
    assert special.softmax(logits, axis=1) == pytest.approx(probabilities, abs=1e-5)
    answers = network.source.class_scores(POINTS).argmax(axis=1)
    assert [network.source.label_of(number) for number in answers] == labels.tolist()


@pytest.mark.parametrize(
    ("model", "sample", "message"),
    [
        ((1, 3, 4, 4), (4, 4, 3), r"channels are last \(NHWC\).*moveaxis\(x, -1, -3\)"),
        ((1, 4, 4, 3), (3, 4, 4), r"channels are first \(NCHW\).*moveaxis\(x, -3, -1\)"),
        ((1, 1, 6, 8), (8, 6), "layout differs"),
        ((1, 3, 4, 4), (16, 3), "layout differs"),
    ],
)
def test_another_layout_is_named(model, sample, message):
    with pytest.raises(ms.InputError, match=message):
        Source(shape=model).sample_shape(sample, 48)


@pytest.mark.parametrize("sample", [(48,), (3, 16), (3, 4, 4)])
def test_merged_axes_keep_the_layout(sample):
    assert Source(shape=(1, 3, 4, 4)).sample_shape(sample, 48) == (3, 4, 4)


def test_a_centre_in_another_layout_is_refused(loaded):
    network, image = loaded(chain([1, 3, 4, 4], step("Relu"))), np.zeros((4, 4, 3))
    with pytest.raises(ms.InputError, match=r"center.*NHWC"):
        nnpop.lipschitz(network, 2, center=image, radius=0.1)
    with pytest.raises(ms.InputError, match=r"lower.*NHWC"):
        nnpop.reach(network, lower=image, upper=1)


def test_a_replay_survives_normalising_and_pickling(loaded):
    network = loaded(chain([1, 2], LAYER, step("Softmax")))
    mean, std = np.array([0.5, -1]), np.array([2, 0.25])
    wrapped = normalized(network, Enclosure.exact(mean), Enclosure.exact(std))
    expected = special.softmax((POINTS - mean) / std @ weights(2, 3), axis=1)
    found = pickle.loads(pickle.dumps(wrapped)).source.replay(POINTS)
    assert found == pytest.approx(expected, abs=1e-5)
    assert not network.outputs(np.array([0])).source.can_replay


def test_points_are_rounded_toward_the_centre():
    rounded = Source(dtype=np.float32).representable(POINTS, np.zeros(2))
    assert (rounded.astype(np.float32) == rounded).all()
    assert (np.abs(rounded) <= np.abs(POINTS)).all()
    assert rounded == pytest.approx(POINTS, rel=2e-7)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (chain([1, 2, 3], step("Softmax", axis=1)), "2 of the 6 values"),
        (chain([1, 2, 3], step("LogSoftmax")), "3 of the 6 values"),
        (chain([2, 3], step("Softmax"), opset=11), "3 of the 6 values"),
        (chain([1, 3], step("Softmax", axis=0)), "1 of the 3 values"),
        (chain([1, 1], step("Softmax")), "at least two"),
        (chain([2], step("Cast", to=TensorProto.FLOAT16)), "cast to FLOAT16"),
        (chain([2], step("Cast", to=TensorProto.BFLOAT16)), "cast to BFLOAT16"),
        (chain([2], step("CastLike", np.float16([1]))), "cast to FLOAT16"),
        (chain([2], step("Cast", to=TensorProto.FLOAT), dtype=TensorProto.DOUBLE), "cast to FLOAT"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_partial_softmaxes_and_narrowing_casts_are_refused(loaded, model, message):
    with pytest.raises(ms.InputError, match=message):
        loaded(model)


def test_a_cast_rounds_constants(loaded, tmp_path):
    model = chain(
        [3],
        step("Constant", value_floats=[0.1, 2049.0, -1e-6]),
        step("Cast", to=TensorProto.FLOAT16),
        step("Cast", to=TensorProto.FLOAT),
        step("Mul", "x", PREVIOUS),
    )
    network = loaded(model)
    assert (network(np.ones(3)) == np.float16([0.1, 2049, -1e-6])).all()
    assert_agrees_with_runtime(network, tmp_path / "model.onnx")


def test_a_gzipped_model_finds_its_side_file_and_protects_it(tmp_path):
    path, packed, side = tmp_path / "n.onnx", tmp_path / "n.onnx.gz", tmp_path / "side.png"
    model = chain([1, 2], LAYER)
    onnx.save(model, path, save_as_external_data=True, location=side.name, size_threshold=0)
    packed.write_bytes(gzip.compress(path.read_bytes()))
    network = nnpop.load(packed)
    assert network(POINTS) == pytest.approx(POINTS @ weights(2, 3))
    for file in packed, side:
        with pytest.raises(ms.InputError, match="would replace"):
            nnpop.lipschitz(network, 2, method="shor", certificate=file)
    with pytest.raises(ms.InputError, match="would replace"):
        nnpop.reach(network, lower=0, upper=1, plot=side)


def nnet_text(lower, upper, means="0,0,0", ranges="1,1,1"):
    """x -> x, for two inputs."""
    return f"1,2,2,2\n2,2\n0\n{lower}\n{upper}\n{means}\n{ranges}\n1,0\n0,1\n0\n0\n"


@pytest.mark.parametrize(
    ("lower", "upper"),
    [
        ("-0.3,0", "0.7,0"),
        ("-inf,0.1", "0.2,inf"),
        ("-inf,-inf", "inf,inf"),
        ("-inf,-1", "inf,1"),
        ("-1e30,-1e30", "1e30,0.5"),
    ],
)
def test_nnet_inputs_are_clipped(write, lower, upper):
    network = nnpop.load(write("n.nnet", nnet_text(lower, upper)))
    ends = (np.array(end.split(","), dtype=float) for end in (lower, upper))
    assert network(POINTS) == pytest.approx(POINTS.clip(*ends), abs=1e-14)


def test_nnet_limits_and_scales_mean_their_decimals(write):
    network = nnpop.load(write("n.nnet", nnet_text("0,0", "0.3,0.3")))
    _, upper = nnpop.neuron_bounds(network, nnpop.Box([0.5, 0.5], 1), "interval")[-1]
    assert Fraction(upper[0]) >= Fraction("0.3")
    text = nnet_text("-inf,-inf", "inf,inf", means="0,0,0.3")
    bias = nnpop.load(write("n.nnet", text)).layers[-1].bias
    assert Fraction(bias.lower[0]) <= Fraction("0.3") <= Fraction(bias.upper[0])
    with pytest.raises(ms.InputError, match="minimum and maximum of input 1"):
        nnpop.load(write("n.nnet", nnet_text("0,2", "1,1")))
