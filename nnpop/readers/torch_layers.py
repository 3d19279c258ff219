"""Which layer of a PyTorch module a step of its export came from."""

import re
from typing import Any

import onnx

from nnpop.readers.onnx.refusals import SUPPORTED_LAYERS, layer_name

_REPEAT = re.compile(r"_\d+$")
"""The exporter numbers the later calls of one layer."""
_OPERATOR = re.compile(r"aten::\w+")


class Layers:
    """The layers of a module, by their paths."""

    def __init__(self, module: Any) -> None:
        parts = module.named_modules(remove_duplicate=False)
        self._classes = {path: type(part).__name__ for path, part in parts}

    def __call__(self, node: onnx.NodeProto) -> str:
        """The layer of a node named as "/features/features.3/Relu". Plain containers are absent."""
        path = ""
        for scope in node.name.split("/")[1:-1]:
            path = self._below(path, scope) or self._below(path, _REPEAT.sub("", scope)) or path
        return layer_name(path, self._classes[path])

    def _below(self, parent: str, scope: str) -> str:
        """The nearest descendant whose path ends in this scope, or ""."""
        found = (
            path
            for path in self._classes
            if f".{path}".endswith(f".{scope}") and (not parent or path.startswith(f"{parent}."))
        )
        return min(found, key=len, default="")

    def explaining(self, failure: str, traced: Any) -> str:
        """The exporter's complaint of an operator, as one of the first layer that uses it."""
        graph = traced.inlined_graph  # the nodes last only as long as it does
        for operator in _OPERATOR.findall(failure):
            for node in graph.findAllNodes(operator):
                path = node.scopeName().rpartition("/")[2].removeprefix("__module").lstrip(".")
                layer = layer_name(path, self._classes.get(path, "a layer"))
                return f"{layer}: {operator} is not supported. Supported are {SUPPORTED_LAYERS}"
        return failure
