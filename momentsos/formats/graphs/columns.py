"""Which columns of a list of edges hold the ends and the weight, by the names above them."""

import re
from typing import NamedTuple

from momentsos.formats.graphs.cells import Row
from momentsos.formats.graphs.edges import INDEX_NAME, require_no_numbers, weight_name
from momentsos.formats.text import complaint

NAME_THE_COLUMNS = "name the columns in a first line, as in source,target,weight"
_NODE = "(node|vertex|id)"
_SOURCE = re.compile(rf"{_NODE}?(source|src|from|tail|start|origin){_NODE}*|{_NODE}[1aiu]")
_TARGET = re.compile(rf"{_NODE}?(target|dst|dest|destination|to|head|end){_NODE}*|{_NODE}[2bjv]")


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
