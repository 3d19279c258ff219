"""Running a graph's nodes on a signal, which collects the network's steps."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx

from momentsos import InputError
from momentsos.toolkit import Enclosure, real_array
from nnpop.network import Network
from nnpop.readers.common import failing_as, require_unpacked_size
from nnpop.readers.onnx.constants import FLOAT_TYPES
from nnpop.readers.onnx.operators import OPERATORS
from nnpop.readers.onnx.replay import Replay
from nnpop.readers.onnx.values import Signal, Value, shape_of
from nnpop.source import Source

_DOMAINS = "", "ai.onnx"
_OLDEST_OPSET = 7
"""Earlier ones broadcast differently, and default to training mode."""
_INTEGER_TYPES = onnx.TensorProto.INT64, onnx.TensorProto.INT32, onnx.TensorProto.BOOL


def lower(model: onnx.ModelProto, doubles: Sequence[float] = ()) -> Network:
    """`doubles` are numbers that the exporter may have rounded to float32 attributes."""
    _check(model)
    graph = model.graph
    values = {tensor.name: _tensor(tensor) for tensor in graph.initializer}
    source = _only([each for each in graph.input if each.name not in values], "input")
    target = _only(graph.output, "output")
    values[source.name] = start = _input(source)
    computed = 0
    for number, node in enumerate(graph.node):
        with _blaming(node, number):
            values[node.output[0]] = result = _run(node, values, doubles)
            computed += 0 if isinstance(result, Signal) else math.prod(shape_of(result))
            require_unpacked_size(8 * computed)
    if not isinstance(end := values.get(target.name), Signal):
        raise InputError(f"the output {target.name!r} is not a supported function of the input")
    network = Network.of(start.size, end.steps)
    network.source = Source(
        final_step=end.left_out or network.source.final_step,
        is_left_out=end.left_out is not None,
        shape=start.shape,
        dtype=onnx.helper.tensor_dtype_to_np_dtype(source.type.tensor_type.elem_type).type,
        runner=Replay(model, source.name),
    )
    return network


def _check(model: onnx.ModelProto) -> None:
    for number, node in enumerate(model.graph.node):
        with _blaming(node, number):
            if node.domain not in _DOMAINS:
                raise InputError(f"the domain {node.domain!r} is not supported")
            if node.op_type not in OPERATORS:
                raise InputError("this operator is not supported")
    with failing_as("not a valid ONNX model"):
        onnx.checker.check_model(model)
    opset = min((each.version for each in model.opset_import if each.domain in _DOMAINS), default=1)
    if opset < _OLDEST_OPSET:
        raise InputError(f"opset {opset} is too old; export with {_OLDEST_OPSET} or later")


@contextmanager
def _blaming(node: onnx.NodeProto, number: int) -> Iterator[None]:
    try:
        with failing_as("its operands or attributes do not fit"), np.errstate(all="ignore"):
            yield
    except InputError as error:
        name = repr(node.name) if node.name else f"number {number + 1}"
        raise type(error)(f"{node.op_type} node {name}: {error}") from None


def _only(found: Sequence[onnx.ValueInfoProto], what: str) -> onnx.ValueInfoProto:
    if len(found) != 1:
        names = ", ".join(repr(each.name) for each in found) or "none"
        raise InputError(f"the model must have one {what}, but has {names}")
    return found[0]


def _input(source: onnx.ValueInfoProto) -> Signal:
    declared = source.type.tensor_type
    if declared.elem_type not in FLOAT_TYPES:
        raise InputError(f"the input {source.name!r} must be a tensor of floats")
    sizes = [axis.dim_value for axis in declared.shape.dim]
    if len(sizes) > 1:
        sizes[0] = max(sizes[0], 1)
    if min(sizes, default=1) < 1:
        raise InputError(f"only the batch axis of the input {source.name!r} may have no fixed size")
    return Signal(tuple(sizes))


def _tensor(tensor: onnx.TensorProto) -> Value:
    what = f"the tensor {tensor.name!r}"
    with failing_as(f"{what} cannot be read"), np.errstate(all="ignore"):
        if tensor.data_type in FLOAT_TYPES:
            return Enclosure.exact(
                real_array(onnx.numpy_helper.to_array(tensor).astype(float), what)
            )
        if tensor.data_type in _INTEGER_TYPES:
            return onnx.numpy_helper.to_array(tensor).astype(np.int64)
        kind = onnx.TensorProto.DataType.Name(tensor.data_type)
    raise InputError(f"{what} has the unsupported type {kind}")


def _run(node: onnx.NodeProto, values: dict[str, Value], doubles: Sequence[float]) -> Value:
    if missing := [name for name in node.input if name and name not in values]:
        raise InputError(f"{missing[0]!r} is a node's second output or a sparse tensor")
    inputs = [values.get(name) for name in node.input]
    used = inputs[:1] if node.op_type == "CastLike" else inputs
    signals = [value for value in used if isinstance(value, Signal)]
    if len(signals) > 1:
        raise InputError(
            "several operands depend on the input, as in a skip connection; only a chain of layers "
            "is supported"
        )
    if signals and signals[0].left_out and node.op_type not in ("Identity", "Cast"):
        raise InputError(f"it follows a {signals[0].left_out}, which is supported only at the end")
    if node.op_type == "BatchNormalization" and any(node.output[1:]):
        raise InputError("training mode is not supported; export the model in eval mode")
    attributes = {each.name.lower(): _attribute(each, doubles) for each in node.attribute}
    return OPERATORS[node.op_type](*inputs, **attributes)


def _attribute(attribute: onnx.AttributeProto, doubles: Sequence[float]) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return _tensor(value)
    if isinstance(value, bytes):
        return value.decode()
    if attribute.type in (attribute.FLOAT, attribute.FLOATS):
        real_array(value, attribute.name)
    if isinstance(value, float):
        originals = {double for double in doubles if float(np.float32(double)) == value}
        if len(originals) > 1:
            raise InputError(f"ONNX cannot tell which of {sorted(originals)} is {attribute.name}")
        return min(originals, default=value)
    return value
