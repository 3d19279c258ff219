from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_models import PREVIOUS, assert_agrees_with_runtime, chain, public_chains, step, weights
from onnx_operators import IMAGE, MODELS, NORMALISATION, RELU
from scipy import special

import momentsos as ms
from nnpop.readers import load

fractions = np.vectorize(Fraction, otypes=[object])


@pytest.fixture
def saved(tmp_path):
    def saved(model):
        onnx.save(model, tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return saved


@pytest.mark.parametrize("name", MODELS)
def test_operators_agree_with_onnx_runtime(saved, name):
    path = saved(MODELS[name])
    assert_agrees_with_runtime(load(path), path)


def test_public_files_agree_with_onnx_runtime(data):
    for path in public_chains(data):
        assert_agrees_with_runtime(load(path), path)


@pytest.mark.parametrize(
    ("operator", "ending"), [("Softmax", special.softmax), ("LogSoftmax", special.log_softmax)]
)
def test_a_final_softmax_is_left_out_with_a_note(saved, operator, ending):
    path = saved(chain([1, 3], step("MatMul", weights(3, 4)), step(operator), step("Identity")))
    assert "logits" in load(path).notes[0]
    assert_agrees_with_runtime(load(path), path, ending)


def test_a_maximum_of_two_takes_one_neuron(saved):
    pool = step("MaxPool", kernel_shape=[2], strides=[2])
    assert load(saved(chain([1, 1, 2], pool))).sizes == (2, 1, 1)
    assert load(saved(chain([1, 1, 2], RELU, pool))).sizes == (2, 1, 1, 1)


def test_stored_weights_stay_exact(saved):
    model = chain([1, 3], step("Flatten"), step("MatMul", weights(3, 2)), step("Add", weights(2)))
    (layer,) = load(saved(model)).layers
    assert (layer.dense.mid == weights(3, 2).T).all()
    assert (layer.bias.mid == weights(2)).all()
    assert not layer.dense.radius.any()
    assert not layer.bias.radius.any()


def assert_encloses(enclosure, exact):
    assert (abs(fractions(enclosure.mid) - exact) <= fractions(enclosure.radius)).all()
    assert (fractions(enclosure.mid) != exact).any()
    assert enclosure.radius.max() < 1e-12


def test_derived_weights_enclose_the_exact_ones(saved):
    mean, deviation, last = weights(3), weights(3, seed=2), weights(4, 2)
    model = chain(
        [1, 4, 3],
        step("Sub", mean),
        step("Div", deviation),
        step("BatchNormalization", *NORMALISATION, epsilon=0.125),
        step("AveragePool", kernel_shape=[3]),
        step("Flatten"),
        step("Gemm", last, weights(2), alpha=0.3, beta=0.7),
    )
    with localcontext(prec=80):
        roots = fractions([(Decimal(float(v)) + Decimal("0.125")).sqrt() for v in NORMALISATION[3]])
    mean, deviation, last, offset, (alpha, beta), gain, bias, centre = (
        fractions(np.float32(part).astype(float))
        for part in (mean, deviation, last, weights(2), [0.3, 0.7], *NORMALISATION[:3])
    )

    def exact(point):
        averages = ((fractions(point).reshape(4, 3) - mean) / deviation).sum(axis=1) / 3
        return alpha * ((averages - centre) * gain / roots + bias) @ last + beta * offset

    (layer,) = load(saved(model)).layers
    at_zero = exact(np.zeros(12))
    assert_encloses(layer.bias, at_zero)
    assert_encloses(layer.dense, np.array([exact(unit) - at_zero for unit in np.eye(12)]).T)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (chain([2], RELU, step("Floor")), "Floor node 'n1': this operator is not"),
        (chain([2], step("Relu", domain="custom")), "Relu node 'n0': the domain"),
        (chain([2], step("Relu", ceiling=6.0)), "ceiling.*Relu.*n0"),
        (chain([2], step("Pow", weights(2), PREVIOUS)), "Pow node.*must be constant"),
        (chain([2], step("Div", np.float32([1, 0]))), "divisor is zero"),
        (chain([2], step("Softmax"), RELU), "Relu node 'n1'.*softmax"),
        (chain([2], step("Dropout", np.float32(0.5), True)), "Dropout node.*training"),
        (chain(IMAGE, step("BatchNormalization", *NORMALISATION, training_mode=1)), "training"),
        (chain(IMAGE, step("BatchNormalization", *[-NORMALISATION[3]] * 4)), "negative"),
        (chain([2], step("Cast", to=TensorProto.INT64)), "Cast node.*INT64"),
        (chain([2], step("Pow", np.float32(1.5))), "Pow node.*whole power"),
        (chain([2], step("Erf")), "only in a GELU"),
        (chain([2], step("Pad", [1, 1], mode="mirror")), "Pad node.*mirror"),
        (chain(IMAGE, step("MaxPool", kernel_shape=[2, 2], auto_pad="FULL")), "FULL"),
        (
            chain(
                [1, 1, 5], step("MaxPool", kernel_shape=[2], dilations=[2], auto_pad="SAME_UPPER")
            ),
            "give pads",
        ),
        (chain(IMAGE, step("MaxPool", kernel_shape=[9, 9])), "does not fit"),
        (chain(IMAGE, step("MaxPool", kernel_shape=[1, 1], pads=[1] * 4)), "wholly"),
        (chain(IMAGE, step("Conv", weights(2, 3, 2, 2))), "Conv node.*mismatched"),
        (chain([1, 3], step("MatMul", weights(1, 2))), "MatMul node.*mismatched"),
        (chain([1, 3], step("Reshape", [2, 2])), "Reshape node"),
        (chain([2], step("Mul", np.float32([1, np.nan]))), "NaN"),
        (chain([2], step("Shape")), "function of the input"),
        (chain([1, "width"], RELU), "only the batch axis"),
        (chain([2], RELU, dtype=TensorProto.INT32), "tensor of floats"),
        (chain([2], RELU, opset=6), "too old"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_unsupported_is_named(saved, model, message):
    with pytest.raises(ms.InputError, match=message):
        load(saved(model))


def test_several_inputs_and_outputs_lie_one_after_another(saved):
    model = chain([2], RELU, step("Sub", "v0", "other"))
    model.graph.input.append(helper.make_tensor_value_info("other", TensorProto.FLOAT, [1]))
    model.graph.output.append(helper.make_tensor_value_info("v0", TensorProto.FLOAT, [2]))
    network = load(saved(model))
    assert network([3, -1, 2]).tolist() == [1, -2, 3, 0]
    assert network.replay([3, -1, 2]).tolist() == [1, -2, 3, 0]


@pytest.mark.parametrize(
    "model",
    [
        chain([10**6, 10**6], RELU),
        chain([2], step("Pad", [0, 10**12])),
        chain([1], step("Expand", [10**6, 10**6])),
        chain([1], step("Constant", value_ints=[10**12]), step("ConstantOfShape")),
        chain([1, 1, 1000, 1000], step("AveragePool", kernel_shape=[500, 500])),
        chain([1, 1, 1000, 1000], step("Conv", weights(1000, 1, 1, 1))),
        chain([1], step("Constant", value=TensorProto(data_type=1, dims=[10**6, 10**6]))),
        chain([10**6], *[step("Tanh")] * 200),
    ],
    ids=lambda model: model.graph.node[-1].op_type,
)
def test_small_files_that_declare_huge_layers_are_refused(saved, model):
    with pytest.raises(ms.TooLargeError):
        load(saved(model))


def test_side_files_come_only_from_the_models_folder(tmp_path):
    (tmp_path / "inner").mkdir()
    path, model = tmp_path / "inner" / "model.onnx", chain([3], step("MatMul", weights(3, 2)))
    onnx.save(model, path, save_as_external_data=True, location="side.data", size_threshold=0)
    assert_agrees_with_runtime(load(path), path)
    outside = (tmp_path / "inner" / "side.data").rename(tmp_path / "side.data")
    model = onnx.load(path, load_external_data=False)
    for location in "side.data", "../side.data", str(outside):
        model.graph.initializer[0].external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        with pytest.raises(ms.InputError, match="side file"):
            load(path)
