"""Reading an ONNX model: its nodes are run on signals, whose expressions make the graph."""

import math
import warnings
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.external_data_helper import load_external_data_for_model

from momentsos import InputError
from momentsos.arrays import real_array
from momentsos.files.journal import fingerprint
from momentsos.rigorous import Enclosure
from nnpop.model.costs import require_weight_count
from nnpop.model.network import Network
from nnpop.model.source import FinalStep, Source
from nnpop.readers.guards import failing_as, require_unpacked_size
from nnpop.readers.onnx.assembly import Assembly
from nnpop.readers.onnx.casts import FLOAT_TYPES, cast, result_type
from nnpop.readers.onnx.classifier import needed_nodes, without_labelling
from nnpop.readers.onnx.operators import CASTS, OPERATORS
from nnpop.readers.onnx.refusals import LayerNames, blaming, recorded_layer, require_supported
from nnpop.readers.onnx.replay import Replay
from nnpop.readers.onnx.values import (
    Shape,
    Signal,
    Value,
    end_to_end,
    refuse_training_mode,
    shape_of,
)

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


def lower(
    model: onnx.ModelProto, doubles: Sequence[float] = (), layers: LayerNames = recorded_layer
) -> Network:
    """The model's network. The exporter may have rounded the `doubles` to float32 attributes."""
    model, classes, is_binary = without_labelling(model)
    nodes = needed_nodes(model.graph, [output.name for output in model.graph.output])
    _check(model, nodes, layers)
    run = _Run(model, doubles)
    for number, node in nodes.items():
        with blaming(node, number, layers):
            run.execute(node)
    end = run.output()
    if classes is not None and end.shape != (1, 1 if is_binary else len(classes)):
        raise InputError(f"scores of shape {end.shape} do not suit {len(classes)} classes")
    if is_binary:
        end = replace(end, expression=end.expression.operands[0], left_out=FinalStep.SIGMOID)
    network = Network.of_graph(run.assembly.graph_of(end.expression))
    network.source = Source(
        final_step=end.left_out or network.source.final_step,
        is_left_out=end.left_out is not None,
        classes=classes,
        shape=next(iter(run.shapes.values())) if len(run.shapes) == 1 else None,
        dtype=onnx.helper.tensor_dtype_to_np_dtype(run.precision).type,
        runner=Replay(model, run.shapes),
        remarks=run.assembly.remarks,
    )
    return network


class _Run:
    """The values of a model's tensors, as far as its nodes have been run."""

    def __init__(self, model: onnx.ModelProto, doubles: Sequence[float]) -> None:
        self._model = model
        self._doubles = doubles
        graph = model.graph
        self._values = {tensor.name: _tensor(tensor) for tensor in graph.initializer}
        self._types = {tensor.name: tensor.data_type for tensor in graph.initializer}
        self._origins = {name: fingerprint(_content(value)) for name, value in self._values.items()}
        """For each value, a fingerprint of all that it is computed from, whatever the names."""
        self._constant_count = 0
        entries = [each for each in graph.input if each.name not in self._values]
        self.shapes = {entry.name: _input_shape(entry) for entry in entries}
        precisions = {entry.type.tensor_type.elem_type for entry in entries}
        if len(precisions) != 1:
            raise InputError("the model must have an input, and all its inputs must have one type")
        self.precision = precisions.pop()
        inputs = Signal((sum(map(math.prod, self.shapes.values())),))
        self.assembly = Assembly(inputs.size)
        start = 0
        for name, shape in self.shapes.items():
            positions = start + np.arange(math.prod(shape)).reshape(shape)
            self._types[name] = self.precision
            self._keep(name, inputs.selected(positions), fingerprint(start, shape, self.precision))
            start += positions.size

    def execute(self, node: onnx.NodeProto) -> None:
        names = list(node.input)
        if missing := [name for name in names if name and name not in self._values]:
            raise InputError(f"{missing[0]!r} is a node's second output or a sparse tensor")
        if node.op_type in ("Max", "Min"):
            # So that both sort the same pair, in whichever order each names it.
            names.sort(key=self._origins.__getitem__)
        operands = [self._values.get(name) for name in names]
        _require_usable(node, operands)
        kind = result_type(node, self._types)
        self._types |= dict.fromkeys(node.output, kind)
        attributes = _attributes(node, _opset(self._model), self._doubles)
        results: Value | tuple[Value, ...]
        if node.op_type in CASTS:
            results = cast(self._values[names[0]], kind, self.precision)
        else:
            results = OPERATORS[node.op_type](*operands, **attributes)
        contents = {name: _content(value) for name, value in attributes.items()}
        origin = fingerprint(node.op_type, kind, contents, list(map(self._origins.get, names)))
        for position, result in enumerate(results if isinstance(results, tuple) else [results]):
            self._keep(node.output[position], result, f"{origin}/{position}")

    def _keep(self, name: str, value: Value, origin: str) -> None:
        self._values[name] = value
        self._origins[name] = origin
        if isinstance(value, Signal):
            self.assembly.number(value.expression, origin)
        else:
            self._constant_count += math.prod(shape_of(value))
            require_unpacked_size(8 * self._constant_count)

    def output(self) -> Signal:
        """The model's outputs, one after another."""
        ends = []
        for target in self._model.graph.output:
            if not isinstance(end := self._values.get(target.name), Signal):
                raise InputError(
                    f"the output {target.name!r} is not a supported function of the input"
                )
            ends.append(end)
        if not ends:
            raise InputError("the model has no output")
        if len(ends) > 1 and any(end.left_out for end in ends):
            raise InputError("a softmax is supported only where it gives the model's one output")
        return ends[0] if len(ends) == 1 else end_to_end(ends)


def _content(value: Any) -> Any:
    """A constant or an attribute, in a form that has a fingerprint. Stored ones have no radii."""
    return value.mid if isinstance(value, Enclosure) else value


def _check(model: onnx.ModelProto, needed: Container[int], layers: LayerNames) -> None:
    for number, node in enumerate(model.graph.node):
        with blaming(node, number, layers):
            if node.domain not in (("ai.onnx.ml",) if node.op_type == "Scaler" else _DOMAINS):
                raise InputError(f"the domain {node.domain!r} is not supported")
            if number in needed:
                require_supported(node, layers)
    with failing_as("not a valid ONNX model"):
        onnx.checker.check_model(model)
    if (opset := _opset(model)) < _OLDEST_OPSET:
        raise InputError(f"opset {opset} is too old; export with {_OLDEST_OPSET} or later")


def _opset(model: onnx.ModelProto) -> int:
    return min((each.version for each in model.opset_import if each.domain in _DOMAINS), default=1)


def _input_shape(source: onnx.ValueInfoProto) -> Shape:
    declared = source.type.tensor_type
    if declared.elem_type not in FLOAT_TYPES:
        raise InputError(f"the input {source.name!r} must be a tensor of floats")
    sizes = [axis.dim_value for axis in declared.shape.dim]
    if len(sizes) > 1:
        sizes[0] = max(sizes[0], 1)
    if min(sizes, default=1) < 1:
        raise InputError(f"only the batch axis of the input {source.name!r} may have no fixed size")
    return tuple(sizes)


def _tensor(tensor: onnx.TensorProto) -> Value:
    what = f"the tensor {tensor.name!r}"
    with failing_as(f"{what} cannot be read"), np.errstate(all="ignore"):
        if tensor.data_type in FLOAT_TYPES:
            values = onnx.numpy_helper.to_array(tensor).astype(float)
            return Enclosure.exact(real_array(values, what, allow_infinite=True))
        if tensor.data_type in _INTEGER_TYPES:
            return onnx.numpy_helper.to_array(tensor).astype(np.int64)
        kind = onnx.TensorProto.DataType.Name(tensor.data_type)
    raise InputError(f"{what} has the unsupported type {kind}")


def _require_usable(node: onnx.NodeProto, operands: list[Value | None]) -> None:
    for operand in operands[:1] if node.op_type == "CastLike" else operands:
        is_passed_on = node.op_type in ("Identity", *CASTS)
        if isinstance(operand, Signal) and operand.left_out and not is_passed_on:
            raise InputError(f"it follows a {operand.left_out}, which is supported only at the end")
    refuse_training_mode(node.op_type == "BatchNormalization" and any(node.output[1:]))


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
