"""Which columns of a list of edges hold the ends and the weight."""

import re
from typing import NamedTuple

from momentsos.files.text import complaint
from momentsos.formats.graphs.cells import Row
from momentsos.formats.graphs.edges import INDEX_NAME, require_no_numbers, weight_name

NAME_THE_COLUMNS = "name the columns in a first line, as in source,target,weight"
_NODE = "(node|vertex|id)"
_SOURCE = re.compile(rf"{_NODE}?(source|src|from|tail|start|origin){_NODE}*|{_NODE}[1aiu]")
_TARGET = re.compile(rf"{_NODE}?(target|dst|dest|destination|to|head|end){_NODE}*|{_NODE}[2bjv]")
_TINY_GRAPH_EDGES = 4


class Columns(NamedTuple):
    source: int
    target: int
    weight: int | None


def named_ends(names: list[str]) -> tuple[int, int] | None:
    """The columns with such names as source and target, or FromNodeId and ToNodeId."""
    plain = [re.sub(r"[\W_]", "", name.lower()) for name in names]
    sources = [column for column, name in enumerate(plain) if _SOURCE.fullmatch(name)]
    targets = [column for column, name in enumerate(plain) if _TARGET.fullmatch(name)]
    return (sources[0], targets[0]) if len(sources) == len(targets) == 1 else None


def has_known_name(names: list[str]) -> bool:
    """Whether a row reads like the header of a list of edges."""
    has_index = any(INDEX_NAME.fullmatch(name.lower()) for name in names)
    return has_index or named_ends(names) is not None or weight_name(names) is not None


def columns_of(header: Row, rows: list[Row]) -> Columns:
    """Ends with unknown names are the two columns that are neither an index nor the weight."""
    names = header.cells
    chosen = weight_name(names)
    weight = None if chosen is None else names.index(chosen)
    others = [column for column in range(len(names)) if column != weight]
    unknown = [column for column in others if not INDEX_NAME.fullmatch(names[column].lower())]
    ends = named_ends(names) or (others if len(others) == 2 else unknown)
    if len(ends) != 2:
        raise complaint(header.line, f"the ends of the edges are not clear; {NAME_THE_COLUMNS}")
    if weight is None:
        for column in unknown:
            if column not in ends:
                require_no_numbers(names[column], (row.cells[column] for row in rows))
    return Columns(ends[0], ends[1], weight)


def columns_by_position(rows: list[Row], separator: str) -> Columns:
    """With no header they come in that order, unless pandas may have added to the table."""
    first = rows[0]
    width = len(first.cells)
    if width > 3:
        raise complaint(first.line, f"expected two nodes and a weight; else {NAME_THE_COLUMNS}")
    if first.line[0] == 1 and separator != " " and _may_be_pandas_header(rows):
        raise complaint(
            first.line,
            f"this could be an edge, or the header that pandas writes; {NAME_THE_COLUMNS}",
        )
    if width == 3 and _may_have_index(rows, separator):
        raise complaint(
            first.line, f"the first column could be nodes, or an index; {NAME_THE_COLUMNS}"
        )
    return Columns(0, 1, 2 if width == 3 else None)


def _may_be_pandas_header(rows: list[Row]) -> bool:
    """Whether the first row is 0,1 or 0,1,2, and is not an edge that is also listed backwards."""
    cells = rows[0].cells
    if cells != ["0", "1", "2"][: len(cells)] or rows[0].attributes is not None:
        return False
    return ["1", "0", *cells[2:]] not in (row.cells for row in rows)


def _may_have_index(rows: list[Row], separator: str) -> bool:
    """Whether the first column counts the rows."""
    counting = list(map(str, range(len(rows))))
    if [row.cells[0] for row in rows] != counting:
        return False
    # Spaces are how NetworkX writes, and in its paths, cycles and tiny graphs nodes do count so.
    is_path = [row.cells[1] for row in rows[:-1]] == counting[1:]
    return separator != " " or not (is_path or len(rows) <= _TINY_GRAPH_EDGES)
