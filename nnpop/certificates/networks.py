"""Networks as they stand in a certificate file: a graph of operations, or a monDEQ."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from momentsos import InputError, TooLargeError
from momentsos.files.layouts import Array, Kinds, Maybe, Record
from momentsos.rigorous import EnclosedMatrix, Enclosure
from momentsos.runtime.steps import paced
from nnpop.certificates.records import VECTOR, require
from nnpop.model.activations import STORED_ACTIVATIONS, Activation, activation_of, activation_record
from nnpop.model.affine import Affine
from nnpop.model.composites import Maxima, Product, Sorting
from nnpop.model.convolution import Convolution
from nnpop.model.convolutional_mondeq import ConvolutionalMonDEQ
from nnpop.model.costs import MAX_WEIGHTS, require_weight_count
from nnpop.model.graph import INPUT, Concatenation, Graph, Operation, Sum
from nnpop.model.models import Model
from nnpop.model.mondeq import MonDEQ
from nnpop.model.network import Network
from nnpop.model.tiers import Tier, TieredFeedback

MAX_OPERANDS = 100_000
"""Of all nodes together. Their entries may together number `MAX_WEIGHTS`."""

_BIAS = {"bias": VECTOR, "bias_radius": VECTOR}
_ENTRIES = {"positions": Maybe(Array(np.int64)), "values": VECTOR}
MATRIX_LAYER = {"inputs": int, "mid": _ENTRIES, "radius": _ENTRIES} | _BIAS
_SLIDING = ("input_shape", "strides", "pads", "dilations")
_CONVOLUTION = {
    "kernel_shape": [int],
    "kernel": VECTOR,
    "kernel_radius": VECTOR,
    "groups": int,
    **{name: [int] for name in _SLIDING},
    **_BIAS,
}
_LAYERS: dict[str, Record] = {"matrix": MATRIX_LAYER, "convolution": _CONVOLUTION}
_PLAIN = {"sum": Sum(), "concatenation": Concatenation(), "product": Product()}
_POSITIONS = Array(np.int64, 2)
_OPERATION = Kinds(
    "operation",
    {
        **_LAYERS,
        **STORED_ACTIVATIONS,
        **{name: {} for name in _PLAIN},
        "maxima": {"windows": _POSITIONS},
        "sorting": {"groups": _POSITIONS},
    },
)
_LAYER = Kinds("layer", _LAYERS)
_OF_TIER = Kinds("layer", {"convolution": _CONVOLUTION})
_ENDS = {"injection": _LAYER, "head": _LAYER}
NETWORK = Kinds(
    "network",
    {
        "graph": {"inputs": int, "nodes": [{"operation": _OPERATION, "operands": [int]}]},
        "mondeq": {"feedback": _LAYER} | _ENDS,
        "convolutional mondeq": {
            "tiers": [{"symmetric": _OF_TIER, "skew": _OF_TIER, "down": Maybe(_OF_TIER)}],
            "m": float,
            "m_radius": float,
            **_ENDS,
        },
    },
)


def network_record(model: Model) -> Record:
    """A model's operations, and their weights with their radii."""
    if isinstance(model, Network):
        return graph_record(model.graph)
    ends = {"injection": _layer_record(model.injection), "head": _layer_record(model.head)}
    if not isinstance(model, ConvolutionalMonDEQ):
        return {"kind": "mondeq", "feedback": _layer_record(model.feedback)} | ends
    tiers = [
        {name: layer and _layer_record(layer) for name, layer in vars(tier).items()}
        for tier in model.feedback.tiers
    ]
    m = {"m": float(model.feedback.m.mid), "m_radius": float(model.feedback.m.radius)}
    return {"kind": "convolutional mondeq", "tiers": tiers} | m | ends


def graph_record(graph: Graph) -> Record:
    """The nodes after the input."""
    nodes = [
        {"operation": _operation_record(node.operation), "operands": list(map(int, node.operands))}
        for node in graph.nodes[1:]
    ]
    return {"kind": "graph", "inputs": int(graph.nodes[INPUT].size), "nodes": nodes}


def network_of(record: Record) -> Model:
    """The model that a record stands for, if its sizes and positions agree."""
    if record["kind"] == "graph":
        return Network.of_graph(_graph(record))
    entry = _layer(record["injection"])
    head = _layer(record["head"])
    if record["kind"] == "mondeq":
        feedback = _layer(record["feedback"])
        require(not feedback.bias.magnitude.any(), "a monDEQ's W has a bias")
        return MonDEQ(feedback.dense, entry.dense, entry.bias, head.dense, head.bias)
    tiers = [
        Tier(**{name: layer and _convolution(layer) for name, layer in tier.items()})
        for tier in record["tiers"]
    ]
    m = _enclosure(*(np.array(record[name], dtype=np.float64) for name in ("m", "m_radius")))
    return ConvolutionalMonDEQ(TieredFeedback(tiers, m), entry, head)


def _graph(record: Record) -> Graph:
    require(record["inputs"] > 0, "the network has no inputs")
    require_weight_count(record["inputs"])
    if sum(len(node["operands"]) for node in record["nodes"]) > MAX_OPERANDS:
        raise TooLargeError(f"the network has more operands than the limit of {MAX_OPERANDS:,}")
    graph = Graph(record["inputs"])
    entries = 0
    for node in paced(record["nodes"], "the network"):
        operands = node["operands"]
        require(len(operands) > 0 and max(operands) <= graph.output, "a node reads no earlier one")
        entries += sum(graph.nodes[operand].size for operand in operands)
        if entries > MAX_WEIGHTS:
            raise TooLargeError(f"the nodes read more entries than the limit of {MAX_WEIGHTS:,}")
        graph.add(_operation(node["operation"]), *operands)
    return graph


def _operation_record(operation: Operation) -> Record:
    match operation:
        case Affine():
            return _layer_record(operation)
        case Activation():
            return activation_record(operation)
        case Maxima():
            return {"kind": "maxima", "windows": operation.windows.astype(np.int64)}
        case Sorting():
            return {"kind": "sorting", "groups": operation.groups.astype(np.int64)}
    for name, known in _PLAIN.items():
        if operation == known:
            return {"kind": name}
    raise InputError(f"a certificate cannot hold the operation {type(operation).__name__}")


def _operation(record: Record) -> Operation:
    kind = record["kind"]
    if kind in _LAYERS:
        return _layer(record)
    if kind == "maxima":
        return Maxima(record["windows"])
    if kind == "sorting":
        return Sorting(record["groups"])
    plain: Any = _PLAIN.get(kind)
    return plain or activation_of(record)


def _layer_record(layer: Affine) -> Record:
    bias = {"bias": layer.bias.mid, "bias_radius": layer.bias.radius}
    if isinstance(layer, Convolution):
        return {
            "kind": "convolution",
            "kernel_shape": list(layer.kernel.mid.shape),
            "kernel": layer.kernel.mid.ravel(),
            "kernel_radius": layer.kernel.radius.ravel(),
            "groups": layer.groups,
            **{name: list(map(int, getattr(layer, name))) for name in _SLIDING},
            **bias,
        }
    weights = {"mid": _entries(layer.weight.mid), "radius": _entries(layer.weight.radius)}
    return {"kind": "matrix", "inputs": int(layer.shape[1])} | weights | bias


def _entries(matrix: sparse.csr_array) -> Record:
    """Those that are not 0. A full matrix needs no positions."""
    if not matrix.has_canonical_format or not matrix.data.all():
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    rows, columns = matrix.shape
    if matrix.nnz == rows * columns:
        return {"positions": None, "values": matrix.data}
    starts = np.repeat(np.arange(rows, dtype=np.int64) * columns, np.diff(matrix.indptr))
    return {"positions": starts + matrix.indices, "values": matrix.data}


def _enclosure(mid: Any, radius: Any) -> Enclosure:
    require(mid.shape == radius.shape, "a layer has a wrong size")
    require((radius >= 0).all(), "a radius is negative")
    return Enclosure(mid, radius)


def _layer(record: Record) -> Affine:
    if record["kind"] == "convolution":
        return _convolution(record)
    shape = len(record["bias"]), record["inputs"]
    require_weight_count(max(shape))
    require(min(shape) > 0, "a layer has a wrong size")
    require((record["radius"]["values"] >= 0).all(), "a radius is negative")
    weight = EnclosedMatrix(_matrix(record["mid"], shape), _matrix(record["radius"], shape))
    return Affine(weight, _enclosure(record["bias"], record["bias_radius"]))


def _matrix(entries: Record, shape: tuple[int, int]) -> sparse.csr_array:
    positions = entries["positions"]
    values = entries["values"]
    rows, columns = shape
    require_weight_count(len(values))
    if positions is None:
        require(len(values) == rows * columns, "a layer has a wrong size")
        indices = np.tile(np.arange(columns, dtype=np.int32), rows)
        starts = np.arange(rows + 1, dtype=np.int32) * columns
        return sparse.csr_array((values, indices, starts), shape)
    in_range = ((positions >= 0) & (positions < rows * columns)).all()
    is_sorted = in_range and (np.diff(positions) > 0).all()
    require(is_sorted and len(positions) == len(values), "a layer's positions are wrong")
    return sparse.csr_array((values, np.divmod(positions, columns)), shape)


def _convolution(record: Record) -> Convolution:
    shape = record["kernel_shape"]
    is_shaped = 3 <= len(shape) == len(record["input_shape"]) + 1 <= 8
    require(is_shaped and math.prod(shape) == len(record["kernel"]) > 0, "a kernel is misshapen")
    require_weight_count(math.prod(record["input_shape"]))
    flat = _enclosure(record["kernel"], record["kernel_radius"])
    kernel = Enclosure(flat.mid.reshape(shape), flat.radius.reshape(shape))
    bias = _enclosure(record["bias"], record["bias_radius"])
    sliding = {name: record[name] for name in _SLIDING}
    return Convolution(kernel, bias, groups=record["groups"], **sliding)
