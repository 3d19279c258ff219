"""The product of operator norms, on a graph.

The gain of a node is how far it can change, in some norm, when the inputs change by 1. Along a
chain the gains multiply, in a sum they add, and a concatenation has the norm of its parts' gains.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure
from nnpop.bounds.operator_norms import (
    SpectralNorm,
    conversion,
    length,
    line_norms,
    operator_norm,
    times,
)
from nnpop.model.activations import Activation
from nnpop.model.affine import Affine
from nnpop.model.composites import Maxima, Sorting
from nnpop.model.graph import INPUT, Concatenation, Graph, Node, Sum
from nnpop.model.intervals import Interval, unbounded
from nnpop.model.network import Network
from nnpop.model.norms import dual_norm


class Gains:
    """Each node is measured in the inputs' norm, and in that of the outputs."""

    def __init__(
        self,
        graph: Graph,
        norms: tuple[float, float],
        spectral: SpectralNorm,
        slopes: Mapping[int, Interval] | None = None,
    ) -> None:
        """`slopes` is for some activations, by node. The others have those that hold everywhere."""
        self.nodes = graph.nodes
        self.spectral = spectral
        self.slopes = slopes or {}
        self.norms = set(norms)
        inputs = self.nodes[INPUT].size
        self.gains = [{norm: conversion(inputs, norms[0], norm) for norm in self.norms}]
        for number in range(1, graph.output):
            self.gains.append({norm: self._gain(number, norm) for norm in self.norms})

    @staticmethod
    def of_stages(
        network: Network,
        norms: tuple[float, float],
        spectral: SpectralNorm,
        slopes: Sequence[Interval],
    ) -> "Gains":
        """On the network's stages, where affine steps are folded and what cancels is gone."""
        graph = Graph(network.sizes[0])
        signals = [INPUT]
        for number, stage in enumerate(network.stages):
            terms = [graph.add(term, signals[signal]) for signal, term in stage.terms.items()]
            if len(terms) > 1:
                graph.add(Sum(), *terms)
            if number < len(network.activations):
                signals.append(graph.add(network.activations[number], graph.output))
        return Gains(graph, norms, spectral, dict(zip(signals[1:], slopes, strict=True)))

    def of_output(self, norm: float) -> float:
        """The gain of the whole output, in one of the two norms."""
        return self._gain(len(self.nodes) - 1, norm)

    def of_each_output(self) -> Floats:
        """The gain of each entry of the output."""
        return self._entry_gains(len(self.nodes) - 1)

    def _gain(self, number: int, norm: float) -> float:
        node = self.nodes[number]
        if number < len(self.gains):
            return self.gains[number][norm]
        operands = [self.gains[operand] for operand in node.operands]
        match node.operation:
            case Affine() as layer:
                return min(
                    times(gain, operator_norm(layer, source, norm, self.spectral))
                    for source, gain in operands[0].items()
                )
            case Sum():
                return length([gains[norm] for gains in operands], 1)
            case Concatenation():
                return length([gains[norm] for gains in operands], norm)
            case Activation() as activation:
                slopes = self.slopes.get(number) or activation.slope_bounds(unbounded(node.size))
                return times(operands[0][norm], np.abs(slopes).max())
        return times(max(gains[norm] for gains in operands), _composite_gain(node, norm))

    def _entry_gains(self, number: int) -> Floats:
        node = self.nodes[number]
        if isinstance(layer := node.operation, Affine):
            options = [
                Enclosure.exact(line_norms(layer, dual_norm(norm), 1)) * Enclosure.exact(gain)
                for norm, gain in self.gains[node.operands[0]].items()
            ]
            return np.asarray(np.min([option.upper for option in options], axis=0))
        if isinstance(node.operation, Sum) and number == len(self.nodes) - 1:
            parts = (Enclosure.exact(self._entry_gains(operand)) for operand in node.operands)
            return sum(parts, Enclosure.exact(0.0)).upper
        return np.full(node.size, min(self._gain(number, norm) for norm in self.norms))


def _composite_gain(node: Node, norm: float) -> float:
    """A maximum changes by no more than some entry of its window, and sorting is 1-Lipschitz."""
    if isinstance(node.operation, Sorting):
        return 1.0
    if not isinstance(node.operation, Maxima):
        return math.inf
    windows = np.sort(node.operation.windows, axis=1)
    is_new = np.diff(windows, axis=1, prepend=-1) > 0
    return conversion(int(np.bincount(windows[is_new]).max()), math.inf, norm)
