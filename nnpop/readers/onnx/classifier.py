"""Classifiers converted from scikit-learn by skl2onnx, which end in a look-up of the label."""

from collections.abc import Iterable
from typing import NamedTuple

import onnx
from onnx import helper, numpy_helper

from momentsos import InputError
from nnpop.model.source import Label
from nnpop.readers.guards import failing_as

_Makers = dict[str, onnx.NodeProto]
"""The node that gives each value."""


class Classifier(NamedTuple):
    """A model without its look-up of the label, and the classes that were looked up."""

    model: onnx.ModelProto
    """As far as the scores of the classes."""
    classes: tuple[Label, ...] | None = None
    is_binary: bool = False
    """Whether the model now ends in one sigmoid, the probability of the second class."""


def without_labelling(model: onnx.ModelProto) -> Classifier:
    """Split off the nodes that turn scores into a label. Any other model is left as it is."""
    graph = model.graph
    makers = {name: node for node in graph.node for name in node.output}
    look_ups = [node for node in graph.node if node.op_type == "ArrayFeatureExtractor"]
    stored = {tensor.name: tensor for tensor in graph.initializer}
    if len(look_ups) != 1 or len(look_ups[0].input) != 2 or look_ups[0].input[0] not in stored:
        return Classifier(model)
    with failing_as("the nodes that give the label are not as skl2onnx writes them"):
        table, choice = look_ups[0].input
        if makers[choice].op_type != "ArgMax" or _attribute(makers[choice], "axis") not in (1, -1):
            raise InputError("the label is not that of the highest score")
        scores = _origin(makers[choice].input[0], makers, ("Identity",))
        for output in graph.output:
            label = _origin(output.name, makers, ("Identity", "Reshape", "Cast"))
            probabilities = _origin(output.name, makers, ("Identity", "ZipMap"))
            if label != look_ups[0].output[0] and probabilities != scores:
                raise InputError(f"the output {output.name!r} is neither the label nor the scores")
        labels = numpy_helper.to_array(stored[table]).ravel().tolist()
        classes = tuple(each.decode() if isinstance(each, bytes) else each for each in labels)
        second = _second_probability(scores, makers, stored)
        return Classifier(_as_far_as(model, second or scores), classes, second is not None)


def _attribute(node: onnx.NodeProto, name: str) -> object:
    found = (helper.get_attribute_value(each) for each in node.attribute if each.name == name)
    return next(found, None)


def _origin(name: str, makers: _Makers, passing: tuple[str, ...]) -> str:
    """Follow a value back through these operators."""
    for _ in makers:
        if name not in makers or makers[name].op_type not in passing:
            break
        name = makers[name].input[0]
    return name


def _second_probability(
    scores: str, makers: _Makers, stored: dict[str, onnx.TensorProto]
) -> str | None:
    """The p of scores (1 - p, p), where p is a sigmoid's value."""
    joined = makers[scores]
    if joined.op_type != "Concat" or len(joined.input) != 2:
        return None
    first, second = (makers[name] for name in joined.input)
    if (first.op_type, second.op_type) != ("Sub", "Sigmoid") or first.input[1] != joined.input[1]:
        return None
    is_complement = (numpy_helper.to_array(stored[first.input[0]]) == 1).all()
    return joined.input[1] if is_complement else None


def needed_nodes(graph: onnx.GraphProto, targets: Iterable[str]) -> dict[int, onnx.NodeProto]:
    """Those that these values depend on, in order, by their numbers."""
    needed = set(targets)
    nodes = {}
    for number, node in reversed(list(enumerate(graph.node))):
        if needed.intersection(node.output):
            needed.update(filter(None, node.input))
            nodes[number] = node
    return dict(reversed(nodes.items()))


def _as_far_as(model: onnx.ModelProto, target: str) -> onnx.ModelProto:
    graph = model.graph
    nodes = list(needed_nodes(graph, [target]).values())
    needed = {target, *(name for node in nodes for name in node.input)}
    inputs = [each for each in graph.input if each.name in needed]
    tensors = [tensor for tensor in graph.initializer if tensor.name in needed]
    kind = inputs[0].type.tensor_type.elem_type
    output = helper.make_tensor_value_info(target, kind, [None, None])
    shorter = helper.make_graph(nodes, graph.name, inputs, [output], tensors)
    return helper.make_model(shorter, opset_imports=model.opset_import, ir_version=model.ir_version)
