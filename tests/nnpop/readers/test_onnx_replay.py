import pickle

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_models import chain, public_chains, step, weights
from onnx_operators import MODELS, NORMALISATION

from nnpop.readers import load

OLDER_FORMS = {
    **{
        f"{name} {opset} {axis}": chain(shape, step(name, **axis), opset=opset)
        for name in ("Softmax", "LogSoftmax")
        for opset, shape, axis in [
            (9, [1, 3, 4], {}),
            (9, [2, 3, 4], {"axis": 0}),
            (13, [1, 1, 4], {}),
            (13, [1, 3, 1], {"axis": 1}),
        ]
    },
    **{
        f"{name} of rank {len(shape)}": chain(shape, step(name))
        for name in ("GlobalMaxPool", "GlobalAveragePool")
        for shape in ([1, 2, 5], [1, 2, 3, 2, 3])
    },
    "valid padding": chain([1, 2, 5, 4], step("Conv", weights(3, 2, 2, 3), auto_pad="VALID")),
    "same padding": chain(
        [1, 2, 5, 7], step("Conv", weights(3, 2, 2, 3), auto_pad="SAME_LOWER", strides=[2, 2])
    ),
    "backwards from before the start": chain([4], step("Slice", [-6], [-9], [0], [-1])),
    "no axes": chain([2, 3], step("ReduceMean", np.int64([]), noop_with_empty_axes=1)),
    "opset 7": chain(
        [1, 4],
        step("Unsqueeze", axes=[2, 3]),
        step("BatchNormalization", *NORMALISATION, momentum=0.9),
        step("Dropout", ratio=0.5),
        step("Squeeze", axes=[2, 3]),
        step("Gemm", weights(4, 3), weights(3)),
        step("Slice", starts=[1], ends=[3], axes=[1]),
        opset=7,
    ),
}


def loaded(model, folder):
    onnx.save(model, folder / "model.onnx")
    return load(folder / "model.onnx")


def assert_replays(network, path):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    (source,) = session.get_inputs()
    point = weights(*(size if isinstance(size, int) else 1 for size in source.shape))
    expected = session.run(None, {source.name: point})[0].ravel()
    found = network.replay(point.astype(float).ravel())
    assert (network.input_type, found.dtype) == (np.float32, np.float64)
    tolerance = 1e-5 * np.abs(expected).max() + 1e-7
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, err_msg=str(path))


@pytest.mark.parametrize("name", MODELS | OLDER_FORMS)
def test_operators_replay_as_in_onnx_runtime(tmp_path, name):
    network = loaded((MODELS | OLDER_FORMS)[name], tmp_path)
    assert_replays(network, tmp_path / "model.onnx")
    assert network.drops_last_step == ("Softmax" in name)


def test_public_files_replay_as_in_onnx_runtime(data):
    for path in public_chains(data):
        assert_replays(load(path), path)


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_a_replay_rounds_as_the_model_does(tmp_path, kind):
    stored = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    network = loaded(chain([1], step("Add", kind(1)), dtype=stored), tmp_path)
    assert network.input_type is kind
    assert network.replay(np.array([0.1])) == [float(kind(0.1) + kind(1))]
    assert pickle.loads(pickle.dumps(network.replay))(np.array([1.0])) == [2]


def test_an_nnet_file_drops_nothing_and_has_no_replay(write):
    network = load(write("n.nnet", "1,1,1,1\n1,1\n0\n-1\n1\n0,0\n1,1\n2\n0\n"))
    assert not network.drops_last_step
    assert network.replay is None
