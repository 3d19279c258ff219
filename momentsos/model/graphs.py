"""Problems on graphs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from momentsos.algebra import Domain, Polynomial, Terms, Variables, as_vector, variables
from momentsos.algebra import monomials as mono
from momentsos.algebra.terms import require_term_count
from momentsos.arrays import Floats, Ints, real_array
from momentsos.errors import InputError
from momentsos.model.problem import Problem, maximize, minimize
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.literals import as_typed


@dataclass(frozen=True, init=False)
class Graph:
    """An undirected graph. Edge e joins the nodes at positions ends[e]; parallel edges add up.

    Weights count as they were typed, and `weights` holds their nearest doubles.
    """

    nodes: Sequence[str]
    ends: Ints
    weights: Floats

    def __init__(self, nodes: Sequence[str], ends: Any, weights: Any) -> None:
        positions = real_array(ends, "edges")
        typed = weights if isinstance(weights, Enclosure) else as_typed(weights, "edge weights")
        if typed.mid.ndim != 1 or positions.shape != (len(typed.mid), 2):
            raise InputError("a graph needs two ends and one weight for each edge")
        if ((positions < 0) | (positions >= len(nodes)) | (np.floor(positions) != positions)).any():
            raise InputError(f"the ends of edges must be positions from 0 to {len(nodes) - 1}")
        object.__setattr__(self, "nodes", nodes)
        object.__setattr__(self, "ends", positions.astype(np.int64))
        object.__setattr__(self, "weights", typed.mid.copy())
        object.__setattr__(self, "_typed", typed)

    @property
    def typed_weights(self) -> Enclosure:
        """The weights as they were given, or as they are now if `weights` was changed in place."""
        typed: Enclosure = vars(self)["_typed"]
        is_unchanged = np.array_equal(typed.mid, self.weights)
        return typed if is_unchanged else as_typed(self.weights, "edge weights")


def as_graph(graph: Any, weight: str | None = "weight") -> Graph:
    """Convert a NetworkX graph, or a symmetric adjacency matrix, dense or sparse."""
    if isinstance(graph, Graph):
        return graph
    if hasattr(graph, "is_directed"):
        if graph.is_directed():
            raise InputError("the graph is directed; convert it with to_undirected()")
        positions = {node: position for position, node in enumerate(graph)}
        edges = list(graph.edges(data=weight, default=1))
        ends = np.array([(positions[u], positions[v]) for u, v, _ in edges], dtype=np.int64)
        return Graph([str(node) for node in graph], ends.reshape(-1, 2), [e[2] for e in edges])
    size, cells, values = _square_entries(graph, "the adjacency matrix")
    doubles = sparse.coo_array((values.mid, tuple(cells.T)), (size, size))
    if len(unequal := np.transpose((doubles - doubles.T).nonzero())):
        i, j = unequal[0]
        raise InputError(
            f"the adjacency matrix must be symmetric, but entries ({i}, {j}) and ({j}, {i}) differ"
        )
    is_upper = cells[:, 0] < cells[:, 1]
    return Graph([str(node) for node in range(size)], cells[is_upper], values[is_upper])


def _square_entries(matrix: Any, what: str) -> tuple[int, Ints, Enclosure]:
    """The matrix's size, and the row, column and value of each stored or nonzero entry."""
    if sparse.issparse(matrix):
        entries = sparse.coo_array(matrix)
        shape = entries.shape
        cells = np.column_stack(entries.coords)
        values = as_typed(entries.data, what)
    else:
        dense = as_typed(matrix, what)
        shape = dense.mid.shape
        is_nonzero = (dense.mid != 0) | (dense.radius != 0)
        cells = np.argwhere(is_nonzero)
        values = dense[is_nonzero]
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InputError(f"{what} must be square, but has shape {shape}")
    return shape[0], cells.astype(np.int64), values


def maxcut(graph: Any, weight: str | None = "weight") -> Problem:
    """The largest total weight of edges between two sides, with a spin named after each node.

    `graph` is a NetworkX graph, whose edges weigh their attribute `weight` or else 1, a symmetric
    adjacency matrix, or the result of `read_graph`.
    """
    graph = _with_nodes(graph, weight)
    spins = Variables.named(graph.nodes, Domain.SPIN)
    halves = graph.typed_weights * Enclosure.exact(0.5)
    monomials = [mono.constant(len(graph.ends)), mono.normalized(graph.ends, spins.domains)]
    cut = Terms.of_one(mono.concatenate(monomials), Enclosure.concatenate([halves, -halves]))
    return maximize(Polynomial.of_terms(spins, cut))


def qubo(matrix: Any) -> Problem:
    """Minimise x' Q x over binary x[0], x[1] and so on. Q is square, dense or sparse."""
    return qubo_of_entries(*_square_entries(matrix, "the QUBO matrix"))


def qubo_of_entries(size: int, cells: Ints, values: Enclosure) -> Problem:
    """`qubo` of the matrix that has these values at these rows and columns."""
    x = variables("x", size, domain="binary").flat.variables
    terms = Terms.of_one(mono.normalized(cells, x.domains), values)
    return minimize(Polynomial.of_terms(x, terms))


def max_clique(graph: Any) -> Problem:
    """The most nodes that are all joined, with a binary named after each node.

    Weights do not count, but an edge of weight 0 in a matrix or a file is no edge.
    """
    graph = _with_nodes(graph, None)
    count = len(graph.nodes)
    require_term_count(count * (count - 1) // 2)
    is_joined = np.tri(count, dtype=bool)
    is_joined[*np.sort(graph.ends[graph.typed_weights.magnitude > 0], axis=1).T] = True
    x = as_vector(Variables.named(graph.nodes, Domain.BINARY))
    first, second = np.nonzero(~is_joined)
    return maximize(x.sum(), x[first] * x[second] == 0)


def _with_nodes(graph: Any, weight: str | None) -> Graph:
    converted = as_graph(graph, weight)
    if not len(converted.nodes):
        raise InputError("the graph has no nodes")
    return converted
