"""A network as its author wrote it: operations on flat vectors, each of which reads earlier ones.

Readers build a graph, and certificates store it. Bounds and formulations work on its stages, which
`nnpop.model.lowering` derives.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from momentsos import InputError
from nnpop.model.activations import Activation
from nnpop.model.affine import Affine

INPUT = 0
"""The number of the node that holds all inputs."""


@dataclass(frozen=True)
class Input:
    """The network's inputs. Those of a model with several lie one after another."""


@dataclass(frozen=True)
class Sum:
    """The sum of its operands, which have one size."""


@dataclass(frozen=True)
class Concatenation:
    """Its operands, one after another."""


class Composite(ABC):
    """An operation on several numbers at once, which is exactly some simpler operations."""

    @abstractmethod
    def size(self, operands: Sequence[int]) -> int:
        """The length of the result, from those of the operands. Wrong ones are refused."""

    @abstractmethod
    def expand(self, graph: Graph, operands: Sequence[int]) -> int:
        """Add nodes that compute it from these, none of them composite, and give the last."""


Operation = Input | Affine | Activation | Sum | Concatenation | Composite


@dataclass(frozen=True, eq=False)
class Node:
    """A vector: an operation on the nodes with these numbers, which come earlier."""

    operation: Operation
    operands: tuple[int, ...]
    size: int
    origin: str = ""
    """Names the exact data that an affine step was computed from, if its reader knows it.

    Two steps with the same enclosures are one map on real numbers only if they share an origin.
    """


class Graph:
    """Nodes are only ever added. The last one is the output."""

    def __init__(self, inputs: int) -> None:
        self.nodes = [Node(Input(), (), inputs)]

    @staticmethod
    def chain(inputs: int, steps: Iterable[Operation], origin: str = "") -> Graph:
        """Each step reads the one before."""
        graph = Graph(inputs)
        for step in steps:
            graph.add(step, graph.output, origin=origin)
        return graph

    @property
    def output(self) -> int:
        """The number of the last node."""
        return len(self.nodes) - 1

    @property
    def is_chain(self) -> bool:
        """Whether each node is an affine step or an activation of the one before."""
        return all(
            isinstance(node.operation, Affine | Activation) and node.operands == (number,)
            for number, node in enumerate(self.nodes[1:])
        )

    def add(self, operation: Operation, *operands: int, origin: str = "") -> int:
        """Append a node, and give its number."""
        sizes = [self.nodes[operand].size for operand in operands]
        self.nodes.append(Node(operation, operands, _size(operation, sizes), origin))
        return self.output

    def _copy(self, node: Node, numbers: Sequence[int] | Mapping[int, int]) -> int:
        """Append a node of another graph, whose nodes have these numbers here."""
        operands = (numbers[operand] for operand in node.operands)
        return self.add(node.operation, *operands, origin=node.origin)

    def include(self, other: Graph, operand: int) -> int:
        """Append another graph, with that node as its input, and give its output's number."""
        numbers = [operand]
        for node in other.nodes[1:]:
            numbers.append(self._copy(node, numbers))
        return numbers[-1]

    def ending_at(self, output: int) -> Graph:
        """A graph of only the nodes that this one depends on."""
        needed = {output}
        for number in reversed(range(output + 1)):
            if number in needed:
                needed.update(self.nodes[number].operands)
        graph = Graph(self.nodes[INPUT].size)
        numbers = {INPUT: INPUT}
        for number in sorted(needed - {INPUT}):
            numbers[number] = graph._copy(self.nodes[number], numbers)
        return graph

    def followed_by(self, step: Operation) -> Graph:
        """A graph that applies one more step to the output."""
        graph = self.ending_at(self.output)
        graph.add(step, graph.output)
        return graph

    def preceded_by(self, step: Affine) -> Graph:
        """A graph that first applies this step to its inputs."""
        graph = Graph.chain(step.shape[1], [step])
        graph.include(self, graph.output)
        return graph

    def without_last_activations(self) -> Graph:
        """A graph whose affine steps at the end read what the activations before them receive."""
        graph = Graph(self.nodes[INPUT].size)
        graph.include(self, INPUT)
        numbers = [INPUT]
        for node in self.nodes[1:]:
            is_skipped = isinstance(node.operation, Activation)
            numbers.append(node.operands[0] if is_skipped else graph._copy(node, numbers))
        return graph.ending_at(numbers[-1])

    def expanded(self) -> Graph:
        """The same function, with no composite operation."""
        graph = Graph(self.nodes[INPUT].size)
        numbers = [INPUT]
        for node in self.nodes[1:]:
            operands = [numbers[each] for each in node.operands]
            if isinstance(node.operation, Composite):
                numbers.append(node.operation.expand(graph, operands))
            else:
                numbers.append(graph.add(node.operation, *operands))
        return graph.ending_at(numbers[-1])


def _size(operation: Operation, operands: list[int]) -> int:
    match operation:
        case Composite():
            return operation.size(operands)
        case Concatenation() if operands:
            return sum(operands)
        case Sum() if len(set(operands)) == 1:
            return operands[0]
        case Affine() if operands == [operation.shape[1]]:
            return operation.shape[0]
        case Activation() if len(operands) == 1 and operation.width in (None, operands[0]):
            return operands[0]
    what = f"a layer {operation.shape}" if isinstance(operation, Affine) else "an operation"
    if isinstance(operation, Activation) and operation.width:
        what = f"a {operation} for {operation.width} neurons"
    sizes = " and ".join(map(str, operands)) or "no"
    raise InputError(f"mismatched shapes: {what} follows {sizes} values")
