"""A quadratic function of a network's outputs, as a linear one of a network with one layer more.

With M = V' diag(c) V + E, y'M y is the sum of c (V y)^2 and of y'E y. The last is at most
norm(E) |y|^2, and |V y|^2 is at least (1 - norm(V'V - I)) |y|^2. So a slightly larger c covers it.
"""

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, enclose_product, spectral_norm_above
from nnpop.model.activations import Square
from nnpop.model.affine import Affine
from nnpop.model.graph import INPUT, Concatenation, Graph
from nnpop.model.network import Network


def with_squares(
    network: Network, linear: Enclosure, matrix: Enclosure, axes: Floats, curvatures: Floats
) -> tuple[Network, Enclosure] | None:
    """A network, and weights on its outputs whose sum is at least linear @ y + y @ matrix @ y.

    `axes` is V and `curvatures` is c. None if those rows are far from orthonormal.
    """
    rows = Enclosure.exact(axes)
    columns = rows.transposed()
    symmetric = (matrix + matrix.transposed()) * Enclosure.exact(0.5)
    error = symmetric - enclose_product(columns * Enclosure.exact(curvatures), rows)
    skew = spectral_norm_above(enclose_product(columns, rows) - Enclosure.exact(np.eye(len(axes))))
    raised = (Enclosure.exact(curvatures) + Enclosure.exact(2 * spectral_norm_above(error))).upper
    if not (skew < 0.5 and np.isfinite(raised).all()):
        return None
    graph = Graph(network.sizes[0])
    outputs = graph.include(network.graph, INPUT)
    graph.add(Concatenation(), outputs, graph.add(Square(), graph.add(Affine.of(rows), outputs)))
    return Network.of_graph(graph), Enclosure.concatenate([linear, Enclosure.exact(raised)])
