"""From a graph to stages. Affine steps between activations are folded, with rounding enclosed.

A chain keeps its layers and neurons as they were given. Any other graph is reduced.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from nnpop.model.activations import Activation, Relu
from nnpop.model.affine import Affine
from nnpop.model.composites import Maxima
from nnpop.model.graph import INPUT, Concatenation, Graph, Sum
from nnpop.model.rearrangements import folded
from nnpop.model.reduction import Layers, reduced, stacked, summed
from nnpop.model.stages import Stage

_MOST_WEIGHTS_WRITTEN_OUT = 2_000_000
"""Of a layer whose results are compared directly. A larger convolution stays an operator."""

_Fold = Callable[[Affine, Affine], Affine]
"""From a second and a first step to both in one."""


@dataclass(frozen=True)
class _Signal:
    """A node that is a signal itself. Folding a step with its identity would only add radii."""

    number: int
    size: int


_Form = _Signal | Stage
"""A node in terms of the signals."""


def lowered(graph: Graph) -> Layers:
    """The stages, and the activation that follows each but the last."""
    if graph.is_chain:
        return _layers(graph, lambda second, first: second.after(first))
    return reduced(*_layers(_pooling_first(graph).expanded(), folded))


def _pooling_first(graph: Graph) -> Graph:
    """With relu(max(a, b)) for max(relu(a), relu(b)), which has fewer neurons.

    After a large layer, both ReLUs stay: they keep the convolutions on either side operators.
    """
    readers = Counter(operand for node in graph.nodes for operand in node.operands)
    result = Graph(graph.nodes[INPUT].size)
    numbers = [INPUT]
    for node in graph.nodes[1:]:
        operands = [numbers[operand] for operand in node.operands]
        before = graph.nodes[node.operands[0]]
        relu = before.operation
        if not isinstance(node.operation, Maxima) or not isinstance(relu, Relu):
            numbers.append(result.add(node.operation, *operands))
            continue
        is_large = _weights_into(graph, before.operands[0]) > _MOST_WEIGHTS_WRITTEN_OUT
        if not is_large and readers[node.operands[0]] == 1 and node.size < before.size:
            numbers.append(
                result.add(relu, result.add(node.operation, numbers[before.operands[0]]))
            )
        elif is_large and not relu.leak:
            numbers.append(result.add(relu, result.add(node.operation, *operands)))
        else:
            numbers.append(result.add(node.operation, *operands))
    return result.ending_at(numbers[-1])


def _weights_into(graph: Graph, number: int) -> int:
    """Those of the affine steps between this node and the activations before it."""
    count = 0
    pending = {number}
    while pending:
        pending.remove(number := max(pending))
        node = graph.nodes[number]
        if isinstance(node.operation, Affine | Sum | Concatenation):
            count += node.operation.entries if isinstance(node.operation, Affine) else 0
            pending.update(node.operands)
    return count


def _layers(graph: Graph, fold: _Fold) -> Layers:
    first, *nodes = graph.nodes
    forms: list[_Form] = [_Signal(0, first.size)]
    stages = []
    activations = []
    for node in nodes:
        operands = [forms[operand] for operand in node.operands]
        match node.operation:
            case Affine() as step:
                forms.append(_mapped(operands[0], step, fold))
            case Sum():
                forms.append(summed(list(map(_as_stage, operands))))
            case Concatenation():
                forms.append(stacked(list(map(_as_stage, operands))))
            case Activation() as activation:
                stages.append(_as_stage(operands[0]))
                activations.append(activation)
                forms.append(_Signal(len(activations), node.size))
    return [*stages, _as_stage(forms[-1])], activations


def _as_stage(form: _Form) -> Stage:
    return Stage({form.number: Affine.identity(form.size)}) if isinstance(form, _Signal) else form


def _mapped(form: _Form, step: Affine, fold: _Fold) -> Stage:
    if isinstance(form, _Signal):
        return Stage({form.number: step})
    first = min(form.terms)
    return Stage(
        {
            signal: fold(step if signal == first else step.linear, term)
            for signal, term in form.terms.items()
        }
    )
