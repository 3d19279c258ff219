"""GML and GraphML, which NetworkX reads. It is handed numbers as strings, to keep their digits."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from momentsos.errors import InputError
from momentsos.files.text import UNSIGNED
from momentsos.formats.graphs.edges import attribute_weights, undirected
from momentsos.model.graphs import Graph

_GML_STRING_OR_REAL = re.compile(rf'"[^"]*"|#.*|(?<=\s)(?![+-]?[0-9]+[\s\]])([+-]?{UNSIGNED})')
_NUMERIC_TYPE = re.compile(rb"""attr\.type\s*=\s*["'](int|integer|long|float|double)["']""")
_GRAPH_TAG = re.compile(rb"<(\w+:)?graph[\s>]")


def read_gml(text: str) -> Graph:
    """Read GML. Nodes are named by their labels if those tell them apart, or else by ids."""
    import networkx as nx

    quoted = _GML_STRING_OR_REAL.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], text)
    with _parsing("GML"):
        graph = nx.parse_gml(quoted, label=None)
    labels = [str(label) for _, label in graph.nodes(data="label") if label is not None]
    return _converted(graph, labels if len(set(labels)) == len(graph) else list(map(str, graph)))


def read_graphml(content: bytes) -> Graph:
    """Read GraphML. Nodes are named by their ids."""
    import networkx as nx

    if len(_GRAPH_TAG.findall(content)) > 1:
        raise InputError("the file holds several graphs, or nested ones; save just one")
    as_strings = _NUMERIC_TYPE.sub(b'attr.type="string"', content)
    with _parsing("GraphML"):
        graph = nx.read_graphml(io.BytesIO(as_strings), force_multigraph=True)
    for *_, attributes in graph.edges(data=True):
        attributes |= graph.graph["edge_default"] | attributes
    return _converted(graph, list(map(str, graph)))


@contextmanager
def _parsing(format_name: str) -> Iterator[None]:
    from networkx import NetworkXError

    # NetworkX lets Python's own errors through where a file has the wrong structure.
    malformed = (SyntaxError, LookupError, ValueError, TypeError, AttributeError, RecursionError)
    try:
        # Its warnings are about ports and the types of keys, which no edge depends on.
        with warnings.catch_warnings(action="ignore"):
            yield
    except (NetworkXError, *malformed) as error:
        raise InputError(f"not valid {format_name}: {' '.join(str(error).split())[:200]}") from None


def _converted(graph: Any, names: list[str]) -> Graph:
    positions = {node: position for position, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    ends = np.array([(positions[u], positions[v]) for u, v, _ in edges], dtype=np.int64)
    ends = ends.reshape(-1, 2)

    def blame(position: int, message: str) -> InputError:
        source, target = ends[position]
        return InputError(f"the edge from {names[source]!r} to {names[target]!r}: {message}")

    attributes = [{name: str(value).strip() for name, value in edge[2].items()} for edge in edges]
    weights = attribute_weights(attributes, blame)
    if graph.is_directed():
        return undirected(names, ends, weights, blame, is_directed=True)
    return Graph(names, ends, weights)
