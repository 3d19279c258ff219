"""A network's outputs as fractions, for the rare question that rounding errors leave open."""

from fractions import Fraction
from typing import Any, cast

import numpy as np

from nnpop.model.activations import Activation, RationalRelu, Relu
from nnpop.model.affine import Affine
from nnpop.model.graph import Concatenation, Node, Sum
from nnpop.model.literals import fractions
from nnpop.model.models import Model
from nnpop.model.network import Network
from nnpop.model.rearrangements import is_exact

_MOST_WEIGHTS = 50_000
"""Fractions for more would take seconds."""
_MOST_BITS = 20_000
"""Each square doubles the length of a fraction."""


def rational_outputs(model: Model, point: Any) -> Any:
    """The outputs at doubles or fractions, or None.

    The network must be small, its weights exact, and the values of its activations rational.
    """
    if not isinstance(model, Network) or sum(model.sizes) > _MOST_WEIGHTS:
        return None
    nodes = model.graph.expanded().nodes
    steps = [node.operation for node in nodes if isinstance(node.operation, Affine)]
    if sum(step.entries for step in steps) > _MOST_WEIGHTS:
        return None
    if not all(is_exact(step.unwidened or step) for step in steps):
        return None
    values = [fractions(point)]
    for node in nodes[1:]:
        found = _value(node, nodes, values)
        if found is None or max(map(_bits, found)) > _MOST_BITS:
            return None
        values.append(found)
    return values[-1]


def _value(node: Node, nodes: list[Node], values: list[Any]) -> Any:
    operands = [values[operand] for operand in node.operands]
    match node.operation:
        case Affine(unwidened=Affine() as step):
            # It was widened for the typed leak of the ReLU before it, which fractions hold exactly.
            before = nodes[node.operands[0]]
            if not isinstance(before.operation, Relu):
                return None
            typed = RationalRelu(cast(float, before.operation.typed_leak))
            return _mapped(step, typed.in_fractions(values[before.operands[0]]))
        case Affine() as step:
            return _mapped(step, operands[0])
        case Activation() as activation:
            return activation.in_fractions(operands[0])
        case Sum():
            return sum(operands)
        case Concatenation():
            return np.concatenate(operands)
    return None


def _mapped(step: Affine, values: Any) -> Any:
    entries = step.weight.mid.tocoo()
    result = fractions(step.bias.mid)
    np.add.at(result, entries.row, fractions(entries.data) * values[entries.col])
    return result


def _bits(value: Fraction) -> int:
    return value.numerator.bit_length() + value.denominator.bit_length()
