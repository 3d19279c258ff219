"""Small random networks with every kind of connection, each beside a plain NumPy function."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import nnpop
from momentsos.rigorous import Enclosure
from nnpop.model.activations import as_activation
from nnpop.model.affine import Affine
from nnpop.model.composites import Maxima
from nnpop.model.convolution import Convolution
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


def random_cnn(seed, activation="relu"):
    """A few layers of random geometry: strides, padding, residual blocks and both poolings."""
    rng = np.random.default_rng(seed)
    shape = (int(rng.integers(1, 3)), *rng.integers(4, 7, 2).tolist())
    graph = Graph(int(np.prod(shape)))
    sigma = as_activation(activation)

    def convolution(filters, taps, strides, pads):
        kernel = Enclosure.exact(rng.normal(size=(filters, shape[0], *taps)) / 2)
        layer = Convolution(kernel, None, shape, strides, pads)
        return layer.with_bias(Enclosure.exact(rng.normal(size=layer.shape[0]) / 4))

    for kind in ["plain", *rng.choice(["plain", "residual", "max", "mean"], 2)]:
        if kind == "residual":
            block = graph.output
            graph.add(sigma, graph.add(convolution(shape[0], (3, 3), (1, 1), (1,) * 4), block))
            graph.add(Sum(), block, graph.output)
        elif kind == "max" and min(shape[1:]) > 1:
            entries = np.arange(np.prod(shape)).reshape(shape)
            stride = rng.integers(1, 3)
            windows = sliding_window_view(entries, (2, 2), (1, 2))[:, ::stride, ::stride]
            graph.add(Maxima(windows.reshape(-1, 4)), graph.output)
            shape = windows.shape[:3]
        elif kind == "mean" and min(shape[1:]) > 1:
            layer = Convolution.mean(shape, (2, 2), (2, 2))
            graph.add(layer, graph.output)
            shape = layer.output_shape
        else:
            taps = np.minimum(rng.integers(1, 4, 2), shape[1:]).tolist()
            strides, pads = rng.integers(1, 3, 2).tolist(), rng.integers(0, 2, 4).tolist()
            layer = convolution(int(rng.integers(1, 4)), taps, strides, pads)
            graph.add(sigma, graph.add(layer, graph.output))
            shape = layer.output_shape
    if seed % 3:
        graph.add(Affine.of(rng.normal(size=(3, np.prod(shape)))), graph.output)
    return nnpop.Network.of_graph(graph)
