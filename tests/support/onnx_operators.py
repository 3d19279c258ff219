"""A small ONNX model for each supported operator."""

import numpy as np
from onnx import TensorProto
from onnx_models import PREVIOUS, chain, step, weights

IMAGE = [1, 4, 7, 6]
RELU = step("Relu")
NORMALISATION = weights(4), weights(4, seed=2), weights(4, seed=3), np.abs(weights(4, seed=4))

MODELS = {
    "gemm": chain([1, 3], step("Gemm", weights(2, 3), weights(2), transB=1, alpha=0.3, beta=-2.0)),
    "gemm, transposed input": chain([3, 2], step("Gemm", weights(3, 4), weights(2, 1), transA=1)),
    "gemm, weight first": chain([2, 3], step("Gemm", weights(3, 4), PREVIOUS, transA=1, transB=1)),
    "matmul on a stack": chain([2, 2, 3], step("MatMul", weights(3, 4))),
    "matmul, weight first": chain([3], step("MatMul", weights(2, 3), PREVIOUS), RELU),
    "matmul of stacks": chain([2, 3, 2], step("MatMul", weights(2, 4, 3), PREVIOUS)),
    "matmul by vectors": chain([2, 3], step("MatMul", weights(3)), step("MatMul", weights(2))),
    "vector times stack": chain([2, 3, 4], step("MatMul", weights(3), PREVIOUS)),
    "normalisation": chain(
        ["batch", 4, 2, 2],
        step("Sub", weights(4, 1, 1)),
        step("Div", weights(1, 4, 1, 1)),
        step("Sub", weights(2), PREVIOUS),
        step("Mul", np.float32(3), PREVIOUS),
        step("Neg"),
        step("Add", weights(3, 1, 1, 1, 1), PREVIOUS),
    ),
    "activations": chain(
        [5],
        step("LeakyRelu"),
        step("Tanh"),
        step("PRelu", np.float32([0.2])),
        step("Sigmoid"),
        RELU,
    ),
    "shift after relu": chain([5], RELU, step("Sub", np.float32(0.5)), RELU),
    "batch normalisation": chain(IMAGE, step("BatchNormalization", *NORMALISATION, epsilon=0.1)),
    "flat batch normalisation": chain([1, 4], step("BatchNormalization", *NORMALISATION), opset=9),
    "conv 1-d": chain([2, 2, 9], step("Conv", weights(3, 2, 3), weights(3), strides=[2])),
    "conv 3-d": chain([1, 2, 3, 4, 3], step("Conv", weights(2, 2, 2, 3, 1))),
    "conv": chain(
        IMAGE,
        step(
            "Conv",
            weights(6, 2, 3, 2),
            weights(6),
            group=2,
            strides=[2, 1],
            dilations=[1, 2],
            pads=[1, 0, 2, 3],
        ),
    ),
    **{
        f"{operator} {mode}": chain(
            IMAGE, step(operator, *operands, kernel_shape=[2, 3], strides=[1, 2], auto_pad=mode)
        )
        for operator, *operands in (["Conv", weights(2, 4, 2, 3)], ["AveragePool"], ["MaxPool"])
        for mode in ("VALID", "SAME_UPPER", "SAME_LOWER")
    },
    **{
        f"{operator} {options} ceil_mode={ceil}": chain(
            IMAGE,
            step(
                operator,
                kernel_shape=[3, 3],
                strides=[3, 2],
                pads=[1, 1, 2, 1],
                ceil_mode=ceil,
                **options,
            ),
        )
        for operator, options in [
            ("AveragePool", {}),
            ("AveragePool", {"count_include_pad": 1}),
            ("AveragePool", {"dilations": [1, 2]}),
            ("MaxPool", {}),
            ("MaxPool", {"dilations": [1, 2]}),
        ]
        for ceil in (0, 1)
    },
    "max pool of relu": chain(IMAGE, RELU, step("MaxPool", kernel_shape=[3, 2], pads=[1, 1, 1, 1])),
    "max pool of one": chain(IMAGE, step("MaxPool", kernel_shape=[1, 1], strides=[2, 2])),
    "max pool of negative padding": chain(
        [1, 1, 3],
        RELU,
        step("Pad", [0, 0, 2, 0, 0, 0], np.float32(-1)),
        step("MaxPool", kernel_shape=[2]),
    ),
    "global average": chain(IMAGE, step("GlobalAveragePool")),
    "global maximum": chain(IMAGE, step("GlobalMaxPool")),
    "means": chain(IMAGE, step("ReduceMean", [-1, 1], keepdims=0), step("MatMul", weights(7, 2))),
    "mean of all": chain(IMAGE, step("ReduceMean"), opset=13),
    "maxima": chain(IMAGE, step("ReduceMax", axes=[1]), opset=13),
    "pad": chain(IMAGE, step("Pad", [1, -2, 0, 3], np.float32(0.7), [-1, 2])),
    "old pad": chain([2, 3], step("Pad", pads=[0, 1, 2, 0], value=1.5), opset=9),
    **{
        f"pad {mode}": chain([3, 4], step("Pad", [1, 2, 0, 1], mode=mode))
        for mode in ("reflect", "edge", "wrap")
    },
    "layout": chain(
        IMAGE,
        step("Transpose", perm=[0, 2, 3, 1]),
        step("Squeeze", [0]),
        step("Unsqueeze", [-1, 1]),
        step("Reshape", [0, -1, 2]),
        step("Slice", [-1, 1], [-100, 9], [0, 1], [-2, 3]),
        step("Gather", [1, 1, -2], axis=2),
        step("Flatten", axis=-1),
        step("Transpose"),
        step("Dropout", np.float32(0.5), False),
        step("Cast", to=TensorProto.DOUBLE),
        step("Cast", to=TensorProto.FLOAT),
        step("Identity"),
    ),
    "computed shape": chain(
        ["batch", 2, 3],
        step("Shape"),
        step("Gather", 0),
        step("Unsqueeze", [0]),
        step("Shape", "x", start=1),
        step("ReduceProd"),
        step("Div", [4]),
        step("Concat", "v2", PREVIOUS, [-1], axis=0),
        step("Reshape", "x", PREVIOUS),
        step("MatMul", weights(6, 2)),
    ),
    "computed weights": chain(
        [2],
        step("Constant", value_floats=[2.0, 3.0]),
        step("Sqrt"),
        step("Reciprocal"),
        step("Mul", "x", PREVIOUS),
    ),
}
