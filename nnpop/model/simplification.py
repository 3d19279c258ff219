"""Rewriting a graph, exactly: equal nodes become one, and what cancels is left out.

This comes before layers are folded, since two foldings of one map no longer cancel: each is known
only to within its rounding errors. A chain is left as it is.
"""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from momentsos.arrays import Ints
from momentsos.files.journal import fingerprint
from momentsos.rigorous import Enclosure
from nnpop.model.activations import Activation, Relu, Square
from nnpop.model.affine import Affine
from nnpop.model.composites import Maxima, Product, Sorting
from nnpop.model.graph import INPUT, Concatenation, Graph, Node, Operation, Sum
from nnpop.model.rearrangements import chosen_by, is_exact, zero_map

_LARGEST_MULTIPLE = 2**20
"""Whole factors up to this are followed through sums. Any other product is a node like others."""

_Multiples = dict[int, int]
"""A sum of whole multiples of nodes."""


def simplified(graph: Graph) -> Graph:
    """The same function. Simplifying the result again changes nothing."""
    graph = graph.ending_at(graph.output)
    while not graph.is_chain:
        rewriter = _Rewriter(graph.nodes[INPUT].size)
        numbers = [INPUT]
        for node in graph.nodes[1:]:
            numbers.append(rewriter.add(node, [numbers[operand] for operand in node.operands]))
        if not rewriter.has_changed:
            break
        graph = rewriter.graph.ending_at(numbers[-1])
    return graph


class _Rewriter:
    """One pass, which builds a new graph."""

    def __init__(self, inputs: int) -> None:
        self.graph = Graph(inputs)
        self.has_changed = False
        self._numbers: dict[Hashable, int] = {}
        self._multiples: dict[int, _Multiples] = {}

    def add(self, node: Node, operands: list[int]) -> int:
        """The number of a node that equals this one on these operands."""
        simpler = self._simpler(node, operands)
        if simpler is None:
            return self._shared(node.operation, operands, node.origin)
        self.has_changed = True
        return simpler

    def _simpler(self, node: Node, operands: list[int]) -> int | None:
        match node.operation:
            case Sum():
                parts = [self._multiples_of(operand) for operand in operands]
                total = _total(parts)
                is_shorter = not total or len(total) < sum(map(len, parts)) or len(operands) == 1
                return self._sum(total, node.size) if is_shorter and _is_small(total) else None
            case Concatenation():
                sources, picks = zip(*map(self._picks, operands), strict=True)
                if len(set(sources)) == 1:
                    return self._selection(sources[0], np.concatenate(picks))
            case Affine() as step if (chosen := chosen_by(step)) is not None:
                source, earlier = self._picks(operands[0])
                if source != operands[0] or np.array_equal(chosen, earlier):
                    return self._selection(source, earlier[chosen])
            case Product() if operands[0] == operands[1]:
                return self._shared(Square(), operands[:1])
        return None

    def _shared(self, operation: Operation, operands: Sequence[int], origin: str = "") -> int:
        order = sorted(operands) if isinstance(operation, Sum | Product) else operands
        key = _identity(operation, origin), *order
        if key in self._numbers:
            self.has_changed = True
            return self._numbers[key]
        number = self._numbers[key] = self.graph.add(operation, *operands, origin=origin)
        parts = [self._multiples_of(operand) for operand in operands]
        if isinstance(operation, Sum):
            self._multiples[number] = _total(parts)
        elif isinstance(operation, Affine) and (factor := _whole_factor(operation)) is not None:
            multiples = {term: factor * count for term, count in parts[0].items() if factor}
            self._multiples[number] = multiples if _is_small(multiples) else {number: 1}
        return number

    def _multiples_of(self, number: int) -> _Multiples:
        return self._multiples.get(number, {number: 1})

    def _sum(self, multiples: _Multiples, size: int) -> int:
        terms = [
            term if count == 1 else self._shared(scaling(count, size), [term])
            for term, count in multiples.items()
        ]
        if not terms:
            return self._shared(zero_map(size, self.graph.nodes[INPUT].size), [INPUT])
        return terms[0] if len(terms) == 1 else self._shared(Sum(), terms)

    def _picks(self, number: int) -> tuple[int, Ints]:
        """A node that is no selection, and the entries of it that make up this one."""
        node = self.graph.nodes[number]
        if isinstance(node.operation, Affine) and (chosen := chosen_by(node.operation)) is not None:
            return node.operands[0], chosen
        return number, np.arange(node.size)

    def _selection(self, source: int, chosen: Ints) -> int:
        size = self.graph.nodes[source].size
        if np.array_equal(chosen, np.arange(size)):
            return source
        return self._shared(Affine.selection(chosen, size), [source])


def scaling(factor: float, size: int) -> Affine:
    """x -> factor * x."""
    return Affine.diagonal(Enclosure.exact(np.full(size, factor)), Enclosure.exact(np.zeros(size)))


def _total(parts: Sequence[_Multiples]) -> _Multiples:
    total: Counter[int] = Counter()
    for part in parts:
        total.update(part)
    return {term: count for term, count in total.items() if count}


def _is_small(multiples: _Multiples) -> bool:
    return all(abs(count) <= _LARGEST_MULTIPLE for count in multiples.values())


def _whole_factor(step: Affine) -> int | None:
    """The whole number by which a step multiplies its operand, if that is all it does."""
    size = step.shape[0]
    if step.shape[1] != size or step.entries > size or not is_exact(step) or step.bias.mid.any():
        return None
    diagonal = step.weight.mid.diagonal()
    is_diagonal = step.weight.mid.count_nonzero() == np.count_nonzero(diagonal)
    is_whole = (diagonal == round(diagonal[0])).all()
    return round(diagonal[0]) if is_diagonal and is_whole else None


def _identity(operation: Operation, origin: str) -> Hashable:
    """Equal only for operations that are the same function on real numbers."""
    match operation:
        case Affine() if is_exact(operation):
            return fingerprint(operation.content)
        case Affine(unwidened=Affine() as exact) if is_exact(exact):
            # Its radii stand for the typed leak of its operand, whose identity has that leak.
            return "widened", fingerprint(exact.content, operation.content)
        case Affine():
            # Equal enclosures may hold different numbers, unless they come from the same data.
            return (origin, fingerprint(operation.content)) if origin else operation
        case Maxima():
            return "maxima", fingerprint(operation.windows)
        case Sorting():
            return "sorting", fingerprint(operation.groups)
        case Relu():
            return operation, operation.typed_leak
        case Activation() if not isinstance(operation, Hashable):
            return id(operation)
    return operation
