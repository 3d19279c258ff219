"""Naming the node that cannot be read, and the PyTorch layer that it came from."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import onnx

from momentsos import InputError
from nnpop.readers.guards import failing_as
from nnpop.readers.onnx.operators import CASTS, OPERATORS

LayerNames = Callable[[onnx.NodeProto], str]
"""Gives the layer of a node as in "features.3 (LayerNorm)", or "" if it is not known."""

SUPPORTED_LAYERS = (
    "Linear, Conv, BatchNorm, AvgPool, MaxPool, Flatten, Dropout, padding, ReLU, LeakyReLU, PReLU, "
    "ReLU6, Hardtanh, Hardsigmoid, Hardswish, ELU, SELU, CELU, Softplus, GELU, SiLU, Mish, Tanh, "
    "Sigmoid, LogSigmoid, a final Softmax, and + - * / @ with whole powers, abs, clamp, minimum, "
    "maximum, sort, sin, cos, sum, mean, cat, split, indexing and reshaping"
)
_QUOTED = re.compile(r"'([^']*)'")


def recorded_layer(node: onnx.NodeProto) -> str:
    """The layer that PyTorch's newer exporter notes. Both of its lists end in the operator."""
    notes = {str(each.key): str(each.value) for each in node.metadata_props}
    paths = _QUOTED.findall(notes.get("pkg.torch.onnx.name_scopes", ""))[:-1]
    classes = _QUOTED.findall(notes.get("pkg.torch.onnx.class_hierarchy", ""))[:-1]
    return layer_name(paths[-1], classes[-1].rpartition(".")[2]) if paths and classes else ""


def layer_name(path: str, kind: str) -> str:
    """From its path in the module, which is empty for the module itself, and its class."""
    return f"{path or 'the module'} ({kind})"


def require_supported(node: onnx.NodeProto, layers: LayerNames) -> None:
    """Refuse an unknown operator, with a list of the known ones in the user's terms."""
    if node.op_type not in OPERATORS and node.op_type not in CASTS:
        known = SUPPORTED_LAYERS if layers(node) else ", ".join(sorted([*OPERATORS, *CASTS]))
        raise InputError(f"this operator is not supported. Supported are {known}")


@contextmanager
def blaming(node: onnx.NodeProto, number: int, layers: LayerNames) -> Iterator[None]:
    """Turn any failure into an InputError that names the node."""
    try:
        with failing_as("its operands or attributes do not fit"), np.errstate(all="ignore"):
            yield
    except InputError as error:
        name = repr(node.name) if node.name else f"number {number + 1}"
        layer = layers(node)
        place = f"{layer}, as {node.op_type}" if layer else f"{node.op_type} node {name}"
        raise type(error)(f"{place}: {error}") from None
