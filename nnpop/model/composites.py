"""Operations on several numbers at once, each of which is exactly some ReLUs or squares.

max(a, b) = b + relu(a - b)        min(a, b) = a - relu(a - b)
4 a b = (a + b)^2 - (a - b)^2
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from momentsos import InputError
from momentsos.arrays import Ints
from nnpop.model.activations import Relu, Square
from nnpop.model.affine import Affine
from nnpop.model.graph import Composite, Concatenation, Graph, Sum


@dataclass(frozen=True, eq=False)
class Maxima(Composite):
    """The largest entry of each window. Windows may overlap, and may name an entry twice."""

    windows: Ints
    """Positions in the operand, with a row for each result."""

    def size(self, operands: Sequence[int]) -> int:
        """One result for each window."""
        _require_positions(self.windows, operands)
        return len(self.windows)

    def expand(self, graph: Graph, operands: Sequence[int]) -> int:
        """A knockout tournament, with a layer for each round. Windows share equal matches."""
        values = _Combinations.of(graph, operands[0])
        field = self.windows
        while field.shape[1] > 1:
            if field.shape[1] % 2:
                field = np.column_stack([field, field[:, -1]])
            pairs = np.sort(field.reshape(-1, 2), axis=1)
            matches, numbers = np.unique(pairs, axis=0, return_inverse=True)
            first, second = matches.T
            values = values.rows(second).plus(values.excess(graph, first, second))
            field = numbers.reshape(len(field), -1)
        return values.rows(field[:, 0]).node(graph)


@dataclass(frozen=True, eq=False)
class Sorting(Composite):
    """Sorts each group in place: its least entry goes to its first position, and so on."""

    groups: Ints
    """Positions in the operand, with a row for each group. Each position occurs once."""

    def size(self, operands: Sequence[int]) -> int:
        """That of the operand."""
        _require_positions(self.groups, operands)
        if self.groups.size != operands[0] or np.bincount(self.groups.ravel()).max() > 1:
            raise InputError("each value must be in exactly one of the groups that are sorted")
        return operands[0]

    def expand(self, graph: Graph, operands: Sequence[int]) -> int:
        """A sorting network, with one ReLU for each comparison."""
        values = _Combinations.of(graph, operands[0])
        for lows, highs in _merge_exchanges(self.groups.shape[1]):
            first = self.groups[:, lows].ravel()
            second = self.groups[:, highs].ravel()
            exchange = _picking(second, self.groups.size) - _picking(first, self.groups.size)
            values = values.plus(values.excess(graph, first, second).mapped(exchange.T))
        return values.node(graph)


@dataclass(frozen=True)
class Product(Composite):
    """The product of two operands of one size, entry by entry."""

    def size(self, operands: Sequence[int]) -> int:
        """That of each operand."""
        if len(operands) != 2 or operands[0] != operands[1]:
            raise InputError(f"a product takes two vectors of one size, not {list(operands)}")
        return operands[0]

    def expand(self, graph: Graph, operands: Sequence[int]) -> int:
        """One layer of squares."""
        first, second = operands
        if first == second:
            return graph.add(Square(), first)
        identity = sparse.eye_array(graph.nodes[first].size)
        sum_and_difference = Affine.of(sparse.kron([[1, 1], [1, -1]], identity, format="csr"))
        both = graph.add(sum_and_difference, graph.add(Concatenation(), first, second))
        quarters = Affine.of(sparse.kron([[0.25, -0.25]], identity, format="csr"))
        return graph.add(quarters, graph.add(Square(), both))


@dataclass(frozen=True)
class _Combinations:
    """A vector as a sum of matrices times nodes. Their small integers multiply exactly."""

    matrices: dict[int, sparse.csr_array]

    @staticmethod
    def of(graph: Graph, node: int) -> _Combinations:
        return _Combinations({node: sparse.eye_array(graph.nodes[node].size, format="csr")})

    def rows(self, chosen: Ints) -> _Combinations:
        return _Combinations({node: matrix[chosen] for node, matrix in self.matrices.items()})

    def mapped(self, step: sparse.sparray) -> _Combinations:
        products = {node: (step @ matrix).tocsr() for node, matrix in self.matrices.items()}
        return _Combinations(products)

    def plus(self, other: _Combinations) -> _Combinations:
        """The sum with combinations of other nodes."""
        return _Combinations(self.matrices | other.matrices)

    def excess(self, graph: Graph, first: Ints, second: Ints) -> _Combinations:
        """relu(a - b) for the entries at these positions. An entry and itself get no neuron."""
        contested = np.flatnonzero(first != second)
        if not len(contested):
            return _Combinations({})
        size = next(iter(self.matrices.values())).shape[0]
        gaps = self.mapped(_picking(first[contested], size) - _picking(second[contested], size))
        neurons = graph.add(Relu(), gaps.node(graph))
        return _Combinations({neurons: _picking(contested, len(first)).T.tocsr()})

    def node(self, graph: Graph) -> int:
        used = [node for node, matrix in self.matrices.items() if matrix.nnz]
        terms = [graph.add(Affine.of(self.matrices[node]), node) for node in used]
        return terms[0] if len(terms) == 1 else graph.add(Sum(), *terms)


def _picking(chosen: Ints, count: int) -> sparse.csr_array:
    """These rows of the identity."""
    size = len(chosen)
    return sparse.csr_array((np.ones(size), chosen, np.arange(size + 1)), shape=(size, count))


def _merge_exchanges(count: int) -> Iterator[tuple[Ints, Ints]]:
    """The rounds of Batcher's sorting network, each as the lower and the higher places compared.

    The letters are those of Knuth's The Art of Computer Programming, algorithm 5.2.2M.
    """
    powers = [2**exponent for exponent in reversed(range((count - 1).bit_length()))]
    for p in powers:
        for d, r in [(p, 0), *((q - p, p) for q in powers if q > p)]:
            lows = np.flatnonzero(np.arange(count - d) & p == r)
            yield lows, lows + d


def _require_positions(positions: Ints, operands: Sequence[int]) -> None:
    is_table = positions.ndim == 2 and positions.size and positions.dtype.kind == "i"
    if len(operands) != 1 or not is_table or positions.min() < 0 or positions.max() >= operands[0]:
        raise InputError("windows and groups must be rows of positions in one operand")
