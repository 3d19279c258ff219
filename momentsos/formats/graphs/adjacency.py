"""Adjacency matrices as tables, such as pandas and `numpy.savetxt` write."""

import numpy as np

from momentsos.errors import InputError
from momentsos.formats.graphs.counted import blaming, matrix_graph
from momentsos.formats.graphs.edges import numbered_nodes, weights_of, with_decimal_points
from momentsos.formats.graphs.layout import (
    NAME_THE_COLUMNS,
    Row,
    has_known_name,
    is_number,
    require_width,
)
from momentsos.model.graphs import Graph

_WIDEST_LIST = 3
"""A square table that is no wider can also be a list of edges."""


def read_adjacency(rows: list[Row], separator: str) -> Graph | None:
    """The graph of a square table, whose rows and columns may have labels. None for any other."""
    found = _labelled(rows) or _with_header(rows) or _unlabelled(rows)
    if found is None:
        return None
    names, rows = found
    require_width(rows, len(names))
    blame = blaming([row.line for row in rows for _ in names])
    texts = [cell or "0" for row in rows for cell in row.cells]
    values = weights_of(with_decimal_points(texts, blame, separator == ";"), blame)
    return matrix_graph(names, np.argwhere(np.ones((len(names), len(names)))), values, blame)


def _labelled(rows: list[Row]) -> tuple[list[str], list[Row]] | None:
    top = rows[0].cells
    names = [row.cells[0] for row in rows[1:] if row.cells]
    if len(names) < 2 or len(rows[1].cells) != len(names) + 1:
        return None
    # R leaves out the corner, where pandas leaves it empty.
    if names != top and (names != top[1:] or is_number(top[0])):
        return None
    body = [Row(row.line, row.cells[1:]) for row in rows[1:]]
    if (
        names == numbered_nodes(len(names))
        and len(names) <= _WIDEST_LIST
        and not _is_plausible(body)
    ):
        return None
    return names, body


def _with_header(rows: list[Row]) -> tuple[list[str], list[Row]] | None:
    top, *body = rows
    if len(body) != len(top.cells) or not _is_plausible(body) or has_known_name(top.cells):
        return None
    is_named = not any(map(is_number, top.cells))
    if len(body) > _WIDEST_LIST or (is_named and len(body) == _WIDEST_LIST):
        return top.cells, body
    return None


def _unlabelled(rows: list[Row]) -> tuple[list[str], list[Row]] | None:
    size = len(rows[0].cells)
    if not all(len(row.cells) == len(rows) and all(map(is_number, row.cells)) for row in rows):
        return None
    if size > _WIDEST_LIST:
        return numbered_nodes(size), rows
    if _is_plausible(rows):
        raise InputError(
            "this could be an adjacency matrix or a list of edges; "
            f"label its rows and columns, or {NAME_THE_COLUMNS}"
        )
    return None


def _is_plausible(rows: list[Row]) -> bool:
    """Whether a table is symmetric, with one value all along its diagonal."""
    cells = [row.cells for row in rows]
    if any(len(row) != len(cells) for row in cells):
        return False
    diagonal = {row[position] for position, row in enumerate(cells)}
    return len(diagonal) == 1 and cells == list(map(list, zip(*cells, strict=True)))
