"""The supported operators, by their names in ONNX.

A function's parameters are the operator's inputs, in order, and its attributes, in lower case.
"""

from collections.abc import Callable

from nnpop.readers.onnx import activations, arithmetic, layout, spatial
from nnpop.readers.onnx.values import Value

CASTS = "Cast", "CastLike"
"""These need the types of the graph's values, and are run apart."""
OPERATORS: dict[str, Callable[..., Value | tuple[Value, ...]]] = {
    "Add": arithmetic.add,
    "AveragePool": spatial.average_pool,
    "BatchNormalization": arithmetic.batch_normalization,
    "Concat": layout.concat,
    "Constant": layout.constant,
    "ConstantOfShape": layout.constant_of_shape,
    "Conv": spatial.convolution,
    "Div": arithmetic.divide,
    "Dropout": layout.dropout,
    "Expand": layout.expand,
    "Flatten": layout.flatten,
    "Gather": layout.gather,
    "Gemm": arithmetic.gemm,
    "GlobalAveragePool": spatial.global_average_pool,
    "GlobalMaxPool": spatial.global_max_pool,
    "Identity": layout.identity,
    "LeakyRelu": activations.leaky_relu,
    "LogSoftmax": activations.log_softmax,
    "MatMul": arithmetic.matmul,
    "MaxPool": spatial.max_pool,
    "Mod": arithmetic.remainder,
    "Mul": arithmetic.multiply,
    "Neg": arithmetic.negate,
    "PRelu": activations.parametric_relu,
    "Pad": layout.pad,
    "Reciprocal": arithmetic.reciprocal,
    "ReduceMax": spatial.reduce_max,
    "ReduceMean": spatial.reduce_mean,
    "ReduceProd": arithmetic.reduce_product,
    "Relu": activations.relu,
    "Reshape": layout.reshape,
    "Scaler": arithmetic.scaler,
    "Shape": layout.shape_,
    "Sigmoid": activations.sigmoid,
    "Slice": layout.slice_,
    "Softmax": activations.softmax,
    "Split": layout.split,
    "Sqrt": arithmetic.square_root,
    "Squeeze": layout.squeeze,
    "Sub": arithmetic.subtract,
    "Sum": arithmetic.add_all,
    "Tanh": activations.tanh,
    "Transpose": layout.transpose,
    "Unsqueeze": layout.unsqueeze,
}
