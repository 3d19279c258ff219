"""ONNX files and their side files of weights."""

import math
import warnings
from dataclasses import replace
from pathlib import Path

import onnx
from onnx.external_data_helper import load_external_data_for_model

from nnpop.model.affine import require_weight_count
from nnpop.model.network import Network
from nnpop.readers.common import failing_as, require_unpacked_size
from nnpop.readers.onnx.graph import lower


def read_onnx(file: Path, folder: Path) -> Network:
    """`folder` holds any side files."""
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
    with failing_as("not an ONNX file"):
        model = onnx.load_model_from_string(content)
    counts = [abs(math.prod(tensor.dims)) for tensor in _tensors(model)]
    require_weight_count(max(counts, default=0))
    require_unpacked_size(8 * sum(counts))
    return model


def _tensors(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    inline = [attribute.t for node in model.graph.node for attribute in node.attribute]
    return [*model.graph.initializer, *inline]
