"""Graphs in rudy format: a line `nodes edges`, then a line `i j weight` for each edge."""

import numpy as np

from momentsos.algebra.table import require_variable_count
from momentsos.arrays import Floats, Ints
from momentsos.errors import InputError
from momentsos.formats.text import (
    FilePath,
    Line,
    complaint,
    content_lines,
    leading_numbers,
    reading,
    require,
    table,
    without_title,
)
from momentsos.model.graphs import Graph


def read_graph(path: FilePath) -> Graph:
    """Read a rudy file. Its nodes are named "1", "2" and so on."""
    with reading(path) as file:
        size, ends, weights = _read_pairs(content_lines(file, ["#", "%", "//"], ",;"))
        return Graph([str(node) for node in range(1, size + 1)], ends, weights)


def _read_pairs(lines: list[Line]) -> tuple[int, Ints, Floats]:
    header, *lines = without_title(lines)
    counts = leading_numbers(header)[:2]
    if len(counts) < 2 or any(count % 1 for count in counts) or counts[0] < 1 or counts[1] < 0:
        raise complaint(header, "expected the numbers of nodes and of edges")
    size, announced = map(int, counts)
    require_variable_count(size)
    entries = table(lines, "node node weight")
    if len(entries) != announced:
        raise InputError(f"line {header[0]} announces {announced} edges, but {len(entries)} follow")
    ends = entries[:, :2]
    in_range = ((ends >= 1) & (ends <= size) & (ends % 1 == 0)).all(axis=1)
    require(in_range, lines, f"nodes must be whole numbers from 1 to {size}")
    pairs = np.sort(ends, axis=1).astype(np.int64) - 1
    # A repeat could be a parallel edge, a correction, or the same edge from its other end.
    is_first = np.zeros(len(pairs), dtype=bool)
    is_first[np.unique(pairs[:, 0] * size + pairs[:, 1], return_index=True)[1]] = True
    require(is_first, lines, "this edge was given before; list each edge once")
    return size, pairs, entries[:, 2]
