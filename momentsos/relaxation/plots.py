"""Drawing a relaxation's sparsity graphs with their cliques."""

from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np

from momentsos.algebra import monomials as mono
from momentsos.algebra.notation import format_monomial
from momentsos.errors import TooLargeError, missing_extra
from momentsos.linalg.sets import Sets
from momentsos.model.problem import Problem
from momentsos.sparsity.correlative import couplings
from momentsos.sparsity.pattern import Pattern

_MOST_NODES = 1000
_MOST_LABELS = 40
_MOST_EDGES = 100_000


def draw_correlative(problem: Problem, order: int, cliques: Sets, ax: Any) -> Any:
    """Draw the graph of the variables that occur together, and return the axes."""
    labels = dict(enumerate(problem.variables.names))
    return _draw("correlative", labels, couplings(problem, order), cliques, ax)


def draw_terms(problem: Problem, pattern: Pattern, ax: Any) -> Any:
    """Draw the graph of the monomials that share a moment block, and return the axes."""
    blocks = [batch.take(batch.unweighted) for batch in pattern.blocks]
    rows, numbers = mono.unique(mono.concatenate([batch.monomials for batch in blocks]))
    names = problem.variables.names
    labels = {number: format_monomial(row, names, " ") for number, row in enumerate(rows.tolist())}
    sizes = np.repeat([batch.size for batch in blocks], [batch.count for batch in blocks])
    cliques = Sets.of_pairs(np.repeat(np.arange(len(sizes)), sizes), numbers, len(sizes))
    return _draw("term", labels, cliques, cliques, ax)


def _draw(graph: str, labels: dict[int, str], given: Sets, cliques: Sets, ax: Any) -> Any:
    pairs = sum(int((sets.sizes**2).sum()) // 2 for sets in (given, cliques))
    if len(np.unique(cliques.items)) > _MOST_NODES or pairs > _MOST_EDGES:
        raise TooLargeError(f"at most {_MOST_NODES:,} nodes and {_MOST_EDGES:,} edges can be drawn")
    try:
        from matplotlib import pyplot
    except ImportError:
        raise missing_extra("drawing", "Matplotlib", "plot") from None
    ax = ax or pyplot.subplots(figsize=(7, 6))[1]
    _paint(ax, labels, _graph(given), cliques)
    ax.set_title(f"{graph} graph: {len(cliques):,} cliques of up to {cliques.sizes.max():,}")
    return ax


def _graph(cliques: Sets) -> Any:
    graph = nx.Graph(pair for clique in cliques for pair in combinations(clique.tolist(), 2))
    graph.add_nodes_from(cliques.items.tolist())
    return graph


def _paint(ax: Any, labels: dict[int, str], given: Any, cliques: Sets) -> None:
    """The problem's edges are solid, those of the extension dashed, and each clique is shaded."""
    from scipy.spatial import ConvexHull

    extended = _graph(cliques)
    given.add_nodes_from(extended)
    distances = dict(nx.shortest_path_length(given))
    apart = 1 + max((max(row.values()) for row in distances.values()), default=0)
    distances = {node: dict.fromkeys(given, apart) | row for node, row in distances.items()}
    places = nx.kamada_kawai_layout(given, distances)
    turns = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    halo = min(0.12, 0.5 / max(len(extended), 1) ** 0.5) * np.column_stack(
        [np.cos(turns), np.sin(turns)]
    )
    for number, clique in enumerate(cliques):
        points = np.vstack([places[node] + halo for node in clique.tolist()] or [halo])
        ax.fill(*points[ConvexHull(points).vertices].T, color=f"C{number % 10}", alpha=0.18, lw=0)
    for is_given, style in ((True, "solid"), (False, "dashed")):
        edges = [edge for edge in extended.edges if given.has_edge(*edge) == is_given]
        nx.draw_networkx_edges(
            extended, places, edges, ax=ax, style=style, width=0.8, edge_color="0.35"
        )
    ax.scatter(*np.reshape(list(places.values()), (-1, 2)).T, s=14, color="0.15", zorder=3)
    if len(places) <= _MOST_LABELS:
        for node, place in places.items():
            ax.annotate(
                labels[node], place, (4, 4), textcoords="offset points", size=9, parse_math=False
            )
    ax.set_aspect("equal")
    ax.set_axis_off()
