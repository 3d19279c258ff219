"""Small random networks with every kind of connection, each beside a plain NumPy function."""

import numpy as np

import nnpop
from nnpop.model.activations import as_activation
from nnpop.model.affine import Affine
from nnpop.model.graph import INPUT, Concatenation, Graph, Sum


def random_graph(seed, inputs=3, width=4, outputs=2, activation="relu"):
    """A residual block, a parallel branch and a skip from the inputs to the outputs."""
    rng = np.random.default_rng(seed)
    sigma = as_activation(activation)
    shapes = [(width, inputs), (width, width), (width, width), (width, inputs)]
    shapes.append((outputs, 2 * width + inputs))
    layers = [(rng.normal(size=shape) / 2, rng.normal(size=shape[0]) / 2) for shape in shapes]

    def function(x):
        def affine(number, values):
            return values @ layers[number][0].T + layers[number][1]

        first = sigma(affine(0, x))
        block = sigma(first + affine(2, sigma(affine(1, first))))
        return affine(4, np.concatenate([block, sigma(affine(3, x)), x], axis=-1))

    graph = Graph(inputs)

    def affine(number, operand):
        return graph.add(Affine.of(*layers[number]), operand)

    first = graph.add(sigma, affine(0, INPUT))
    inner = affine(2, graph.add(sigma, affine(1, first)))
    block = graph.add(sigma, graph.add(Sum(), first, inner))
    branch = graph.add(sigma, affine(3, INPUT))
    affine(4, graph.add(Concatenation(), block, branch, INPUT))
    return nnpop.Network.of_graph(graph), function
