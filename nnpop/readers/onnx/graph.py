"""Reading an ONNX model: its nodes are run on a signal, which collects the network's steps."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.external_data_helper import load_external_data_for_model

from momentsos import InputError
from momentsos.arrays import real_array
from momentsos.rigorous import Enclosure
from nnpop.model.costs import require_weight_count
from nnpop.model.network import Network
from nnpop.model.source import FinalStep, Source
from nnpop.readers.guards import failing_as, require_unpacked_size
from nnpop.readers.onnx.assembly import Assembly
from nnpop.readers.onnx.casts import FLOAT_TYPES, cast, result_type
from nnpop.readers.onnx.classifier import without_labelling
from nnpop.readers.onnx.operators import CASTS, OPERATORS
from nnpop.readers.onnx.replay import Replay
from nnpop.readers.onnx.values import Signal, Value, refuse_training_mode, shape_of

_DOMAINS = "", "ai.onnx"
_OLDEST_OPSET = 7
"""Earlier ones broadcast differently, and default to training mode."""
_FIRST_OPSET_WITH_SOFTMAX_ON_ONE_AXIS = 13
_INTEGER_TYPES = onnx.TensorProto.INT64, onnx.TensorProto.INT32, onnx.TensorProto.BOOL


def read_onnx(file: Path, folder: Path) -> Network:
    """The network of a file. `folder` holds any side files of weights."""
    model = parse(file.read_bytes())
    entries = (entry for tensor in _tensors(model) for entry in tensor.external_data)
    side_files = {folder / str(entry.value) for entry in entries if entry.key == "location"}
    with failing_as("the weights in a side file cannot be read"), warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        # This refuses any location outside the folder.
        load_external_data_for_model(model, str(folder))
    network = lower(model)
    network.source = replace(network.source, files=tuple(sorted(side_files)))
    return network


def parse(content: bytes) -> onnx.ModelProto:
    """The model that these bytes hold, unless its tensors are past the limits."""
    with failing_as("not an ONNX file"):
        model = onnx.load_model_from_string(content)
    counts = [abs(math.prod(tensor.dims)) for tensor in _tensors(model)]
    require_weight_count(max(counts, default=0))
    require_unpacked_size(8 * sum(counts))
    return model


def _tensors(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    inline = [attribute.t for node in model.graph.node for attribute in node.attribute]
    return [*model.graph.initializer, *inline]


def lower(model: onnx.ModelProto, doubles: Sequence[float] = ()) -> Network:
    """The model's network. The exporter may have rounded the `doubles` to float32 attributes."""
    model, classes, is_binary = without_labelling(model)
    _check(model)
    graph = model.graph
    values = {tensor.name: _tensor(tensor) for tensor in graph.initializer}
    types = {tensor.name: tensor.data_type for tensor in graph.initializer}
    entry = _only([each for each in graph.input if each.name not in values], "input")
    target = _only(graph.output, "output")
    values[entry.name] = start = _input(entry)
    types[entry.name] = precision = entry.type.tensor_type.elem_type
    computed = 0
    assembly = Assembly(start.size)
    for number, node in enumerate(graph.node):
        with _blaming(node, number):
            operands = _operands(node, values)
            types |= dict.fromkeys(node.output, result_type(node, types))
            results: Value | tuple[Value, ...]
            if node.op_type in CASTS:
                results = cast(operands[0], types[node.output[0]], precision)
            else:
                attributes = _attributes(node, _opset(model), doubles)
                results = OPERATORS[node.op_type](*operands, **attributes)
            results = results if isinstance(results, tuple) else (results,)
            for name, result in zip(node.output, results, strict=False):
                values[name] = result
                if isinstance(result, Signal):
                    assembly.number(result.expression)
                else:
                    computed += math.prod(shape_of(result))
            require_unpacked_size(8 * computed)
    if not isinstance(end := values.get(target.name), Signal):
        raise InputError(f"the output {target.name!r} is not a supported function of the input")
    if classes is not None and end.shape != (1, 1 if is_binary else len(classes)):
        raise InputError(f"scores of shape {end.shape} do not suit {len(classes)} classes")
    if is_binary:
        end = replace(end, expression=end.expression.operands[0], left_out=FinalStep.SIGMOID)
    network = Network.of_graph(assembly.graph.ending_at(assembly.number(end.expression)))
    network.source = Source(
        final_step=end.left_out or network.source.final_step,
        is_left_out=end.left_out is not None,
        classes=classes,
        shape=start.shape,
        dtype=onnx.helper.tensor_dtype_to_np_dtype(precision).type,
        runner=Replay(model, entry.name),
    )
    return network


def _check(model: onnx.ModelProto) -> None:
    for number, node in enumerate(model.graph.node):
        with _blaming(node, number):
            if node.domain not in (("ai.onnx.ml",) if node.op_type == "Scaler" else _DOMAINS):
                raise InputError(f"the domain {node.domain!r} is not supported")
            if node.op_type not in OPERATORS and node.op_type not in CASTS:
                raise InputError("this operator is not supported")
    with failing_as("not a valid ONNX model"):
        onnx.checker.check_model(model)
    if (opset := _opset(model)) < _OLDEST_OPSET:
        raise InputError(f"opset {opset} is too old; export with {_OLDEST_OPSET} or later")


def _opset(model: onnx.ModelProto) -> int:
    return min((each.version for each in model.opset_import if each.domain in _DOMAINS), default=1)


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


def _operands(node: onnx.NodeProto, values: dict[str, Value]) -> list[Any]:
    if missing := [name for name in node.input if name and name not in values]:
        raise InputError(f"{missing[0]!r} is a node's second output or a sparse tensor")
    inputs = [values.get(name) for name in node.input]
    used = inputs[:1] if node.op_type == "CastLike" else inputs
    signals = [value for value in used if isinstance(value, Signal)]
    for signal in signals:
        if signal.left_out and node.op_type not in ("Identity", *CASTS):
            raise InputError(f"it follows a {signal.left_out}, which is supported only at the end")
    refuse_training_mode(node.op_type == "BatchNormalization" and any(node.output[1:]))
    return inputs


def _attributes(node: onnx.NodeProto, opset: int, doubles: Sequence[float]) -> dict[str, Any]:
    attributes = {each.name.lower(): _attribute(each, doubles) for each in node.attribute}
    if node.op_type.endswith("Softmax") and opset < _FIRST_OPSET_WITH_SOFTMAX_ON_ONE_AXIS:
        return {"axis": 1, "with_later_axes": True} | attributes
    if node.op_type == "Split":
        return attributes | {"num_outputs": len(node.output)}
    return attributes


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
