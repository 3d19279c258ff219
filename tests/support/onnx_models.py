"""Small ONNX models, and ONNX Runtime as the judge of what they compute."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

PREVIOUS = object()
"""As an operand: the output of the step before. It is the first operand unless placed."""


def weights(*shape, seed=1):
    """Seeded float32 numbers of this shape."""
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def step(operator, *operands, **attributes):
    """Operands are arrays, lists of integers, or the names "x", "v0", "v1", ... of values."""
    return operator, operands, attributes


def chain(shape, *steps, opset=19, dtype=onnx.TensorProto.FLOAT):
    """A model that applies the steps in turn to an input "x" of this shape."""
    nodes = []
    tensors = []
    previous = "x"
    for number, (operator, operands, attributes) in enumerate(steps):
        if operator != "Constant" and not any(
            o is PREVIOUS or (isinstance(o, str) and o) for o in operands
        ):
            operands = PREVIOUS, *operands
        names = []
        for operand in operands:
            if operand is not PREVIOUS and not isinstance(operand, str):
                tensors.append(numpy_helper.from_array(np.asarray(operand), f"c{len(tensors)}"))
                operand = tensors[-1].name
            names.append(previous if operand is PREVIOUS else operand)
        previous = f"v{number}"
        nodes.append(helper.make_node(operator, names, [previous], f"n{number}", **attributes))
    ends = [
        [helper.make_tensor_value_info(*end)]
        for end in (("x", dtype, shape), (previous, dtype, ["n"]))
    ]
    graph = helper.make_graph(nodes, "chain", *ends, tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)


def public_chains(data):
    """The other folders hold graphs and layers that are not read."""
    folders = "networks", "vnncomp", "more"
    paths = sorted(path for folder in folders for path in (data / folder).rglob("*.onnx"))
    assert paths
    return paths


def assert_agrees_with_runtime(network, path, ending=lambda logits: logits):
    """Compare the network, followed by `ending`, with ONNX Runtime on the file."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    (source,) = session.get_inputs()
    for seed in range(3):
        point = weights(*(size if isinstance(size, int) else 1 for size in source.shape), seed=seed)
        expected = session.run(None, {source.name: point})[0].ravel()
        tolerance = 1e-4 * np.abs(expected).max() + 1e-6
        np.testing.assert_allclose(
            ending(network(point.ravel())),
            expected,
            rtol=0,
            atol=tolerance,
            err_msg=str(path),
        )
        assert network.sizes[-1] == expected.size
