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
from momentsos.rounding import Enclosure


@dataclass(frozen=True)
class Graph:
    """An undirected graph. Edge e joins the nodes at positions ends[e]; parallel edges add up."""

    nodes: Sequence[str]
    ends: Ints
    weights: Floats

    def __post_init__(self) -> None:
        ends, weights = real_array(self.ends, "edges"), real_array(self.weights, "edge weights")
        if weights.ndim != 1 or ends.shape != (len(weights), 2):
            raise InputError("a graph needs two ends and one weight for each edge")
        if ((ends < 0) | (ends >= len(self.nodes)) | (ends % 1 != 0)).any():
            raise InputError(f"the ends of edges must be positions from 0 to {len(self.nodes) - 1}")
        object.__setattr__(self, "ends", ends.astype(np.int64))
        object.__setattr__(self, "weights", weights)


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
        weights = real_array([edge[2] for edge in edges], "edge weights")
        return Graph([str(node) for node in graph], ends.reshape(-1, 2), weights)
    entries = symmetric_entries(graph, "the adjacency matrix")
    upper = entries.row < entries.col
    ends = np.column_stack([entries.row, entries.col]).astype(np.int64)
    return Graph([str(node) for node in range(entries.shape[0])], ends[upper], entries.data[upper])


def square_entries(matrix: Any, what: str) -> sparse.coo_array:
    if not sparse.issparse(matrix):
        matrix = real_array(matrix, what)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{what} must be square, but has shape {matrix.shape}")
    entries = sparse.coo_array(matrix, copy=True)
    entries.data = real_array(entries.data, what)
    return entries


def symmetric_entries(matrix: Any, what: str) -> sparse.coo_array:
    entries = square_entries(matrix, what)
    rows, columns = (entries - entries.T).nonzero()
    if len(rows):
        i, j = rows[0], columns[0]
        raise InputError(f"{what} must be symmetric, but entries ({i}, {j}) and ({j}, {i}) differ")
    return entries


def maxcut(graph: Any, weight: str | None = "weight") -> Problem:
    """The largest total weight of edges between two sides, with a spin named after each node.

    `graph` is a NetworkX graph, whose edges weigh their attribute `weight` or else 1, a symmetric
    adjacency matrix, or the result of `read_graph`.
    """
    graph = _with_nodes(graph, weight)
    spins = Variables.named(graph.nodes, Domain.SPIN)
    halves = Enclosure.exact(graph.weights) * Enclosure.exact(0.5)
    monomials = [mono.constant(len(graph.ends)), mono.normalized(graph.ends, spins.domains)]
    cut = Terms.collect(
        1,
        np.zeros(2 * len(graph.ends), dtype=np.int64),
        mono.concatenate(monomials),
        Enclosure.concatenate([halves, -halves]),
    )
    return maximize(Polynomial.of_terms(spins, cut))


def qubo(matrix: Any) -> Problem:
    """Minimise x' Q x over binary x[0], x[1] and so on. Q is square, dense or sparse."""
    entries = square_entries(matrix, "the QUBO matrix")
    x = variables("x", entries.shape[0], domain="binary").flat.variables
    pairs = mono.normalized(np.column_stack([entries.row, entries.col]).astype(np.int64), x.domains)
    terms = Terms.collect(
        1, np.zeros(len(pairs), dtype=np.int64), pairs, Enclosure.exact(entries.data)
    )
    return minimize(Polynomial.of_terms(x, terms))


def max_clique(graph: Any) -> Problem:
    """The most nodes that are all joined, with a binary named after each node.

    Weights do not count, but an edge of weight 0 in a matrix or a file is no edge.
    """
    graph = _with_nodes(graph, None)
    count = len(graph.nodes)
    require_term_count(count * (count - 1) // 2)
    is_joined = np.tri(count, dtype=bool)
    is_joined[*np.sort(graph.ends[graph.weights != 0], axis=1).T] = True
    x, (first, second) = (
        as_vector(Variables.named(graph.nodes, Domain.BINARY)),
        np.nonzero(~is_joined),
    )
    return maximize(x.sum(), x[first] * x[second] == 0)


def _with_nodes(graph: Any, weight: str | None) -> Graph:
    converted = as_graph(graph, weight)
    if not len(converted.nodes):
        raise InputError("the graph has no nodes")
    return converted
