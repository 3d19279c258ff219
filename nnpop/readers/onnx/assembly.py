"""Numbering the expressions that ONNX nodes give, which makes them a `Graph`."""

from momentsos import InputError, TooLargeError
from nnpop.model.costs import MAX_WEIGHTS
from nnpop.model.graph import INPUT, Graph
from nnpop.readers.onnx.gates import Unfinished
from nnpop.readers.onnx.values import INPUTS, Expression

_MAX_TOTAL_WEIGHTS = 2 * MAX_WEIGHTS


class Assembly:
    """A graph that grows with each node that is read."""

    def __init__(self, inputs: int) -> None:
        self._graph = Graph(inputs)
        self._numbers = {INPUTS: INPUT}
        self._weight_count = 0

    def number(self, expression: Expression, origin: str = "") -> int:
        """That of the expression's node. If it is new, it is added, as made from these data."""
        if expression not in self._numbers:
            operands = [
                self.number(operand, origin and f"{origin}.{position}")
                for position, operand in enumerate(expression.operands)
            ]
            number = self._graph.add(expression.operation, *operands, origin=origin)
            self._numbers[expression] = number
            self._weight_count += expression.weight_count
        if self._weight_count > _MAX_TOTAL_WEIGHTS:
            raise TooLargeError(f"the network is past the limit of {_MAX_TOTAL_WEIGHTS:,} weights")
        return self._numbers[expression]

    @property
    def remarks(self) -> tuple[str, ...]:
        """All in which the expressions differ from the model."""
        return tuple(dict.fromkeys(each.remark for each in self._numbers if each.remark))

    def graph_of(self, expression: Expression) -> Graph:
        """The graph whose output is this expression."""
        graph = self._graph.ending_at(self.number(expression))
        for node in graph.nodes:
            if isinstance(node.operation, Unfinished):
                raise InputError(node.operation.complaint)
        return graph
