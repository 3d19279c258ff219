"""Numbering the expressions that ONNX nodes give, which makes them a `Graph`."""

from momentsos import TooLargeError
from nnpop.model.costs import MAX_WEIGHTS
from nnpop.model.graph import INPUT, Graph
from nnpop.readers.onnx.values import INPUTS, Expression

_MAX_TOTAL_WEIGHTS = 2 * MAX_WEIGHTS


class Assembly:
    """A graph that grows with each node that is read."""

    def __init__(self, inputs: int) -> None:
        self.graph = Graph(inputs)
        self._numbers = {INPUTS: INPUT}
        self._weight_count = 0

    def number(self, expression: Expression) -> int:
        """That of the expression's node, which is added if it is new."""
        if expression not in self._numbers:
            operands = [self.number(operand) for operand in expression.operands]
            self._numbers[expression] = self.graph.add(expression.operation, *operands)
            self._weight_count += expression.weight_count
        if self._weight_count > _MAX_TOTAL_WEIGHTS:
            raise TooLargeError(f"the network is past the limit of {_MAX_TOTAL_WEIGHTS:,} weights")
        return self._numbers[expression]
