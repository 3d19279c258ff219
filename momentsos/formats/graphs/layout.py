"""The layout of a table: its cells, the titles and the header above its edges, and its columns."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from momentsos.files.text import Line, complaint
from momentsos.formats.graphs.edges import (
    INDEX_NAME,
    NUMBER,
    numbered_nodes,
    require_no_numbers,
    weight_name,
)

_GROUP = r'"[^"]*"|\([^()]*\)'
_WORD = re.compile(rf"(?:{_GROUP})(?!\S)|\S+")
_DECIMAL_COMMA_AFTER_SPACES = re.compile(r"\s*[^\s,]+\s+[^\s,]+\s+[+-]?[0-9.]+,[0-9]\S*\s*")
_NUMBER_AND_MORE = re.compile(r"(^|\t) *[0-9.]+ +[0-9.+-]")
_ATTRIBUTES = re.compile(r"[\s,;]*(\{('.*)?\})\s*$")
_ATTRIBUTE = re.compile(r"'([^']*)': (?:np\.\w+\()?'?([^,')}]*)")
_SAMPLED_LINES = 20

NAME_THE_COLUMNS = "name the columns in a first line, as in source,target,weight"
_NODE = "(node|vertex|id)"
_SOURCE = re.compile(rf"{_NODE}?(source|src|from|tail|start|origin){_NODE}*|{_NODE}[1aiu]")
_TARGET = re.compile(rf"{_NODE}?(target|dst|dest|destination|to|head|end){_NODE}*|{_NODE}[2bjv]")
_TINY_GRAPH_EDGES = 4

MOST_TITLE_LINES = 50
_PANDAS_COLUMNS = ["", "source", "target", "weight"]
"""For the header `,0,1,2` of a data frame whose columns were not named."""


class Row(NamedTuple):
    """A line of a table, and its cells."""

    line: Line
    cells: list[str]
    attributes: dict[str, str] | None = None
    """What NetworkX writes after an edge, as in `0 1 {'weight': 2.5}`."""


def separator_of(lines: list[Line]) -> str:
    """What stands between the cells in the later half of the lines, where no title is."""
    later = lines[len(lines) // 2 :][-_SAMPLED_LINES:]
    samples = [re.sub(_GROUP, "x", _ATTRIBUTES.sub("", text)) for _, text in later]

    def is_usual(mark: str) -> bool:
        return 2 * sum(mark in text.strip().strip(mark) for text in samples) >= len(samples)

    if is_usual(";"):
        return ";"
    if is_usual("\t") and not is_usual(",\t"):
        is_regular = len({text.count("\t") for text in samples if "\t" in text}) == 1
        return "\t" if is_regular and not any(map(_NUMBER_AND_MORE.search, samples)) else " "
    if is_usual(",") and not any(map(_DECIMAL_COMMA_AFTER_SPACES.fullmatch, samples)):
        return ","
    return " "


def row_of(line: Line, separator: str) -> Row:
    """The line cut into cells. Spaces around a cell, and quotes, are no part of it."""
    text = line[1]
    attributes = None
    if "}" in text and (found := _ATTRIBUTES.search(text)):
        attributes = dict(_ATTRIBUTE.findall(found[1]))
        text = text[: found.start()]
    if separator == " ":
        cells = [word.strip('"') for word in _WORD.findall(text.rstrip(" ,;"))]
    else:
        try:
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise complaint(line, str(error)) from None
    return Row(line, [cell.strip() for cell in cells], attributes)


def usual_width(rows: list[Row]) -> int:
    """The commonest number of cells. In a tie that is the later rows', as titles come first."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def without_margins(rows: list[Row]) -> list[Row]:
    """Without the empty columns that a spreadsheet leaves on either side of a table."""
    filled = {column for row in rows for column, cell in enumerate(row.cells) if cell}
    if not filled:
        raise complaint(rows[0].line, "expected an edge")
    columns = slice(min(filled), max(filled) + 1)
    return [Row(row.line, row.cells[columns], row.attributes) for row in rows]


def require_width(rows: list[Row], width: int) -> None:
    """Complain about the first row with another number of cells."""
    for row in rows:
        if len(row.cells) != width:
            raise complaint(row.line, f"expected {width} cells, as in the other rows")


def is_number(cell: str) -> bool:
    """Whether it is a number, with a decimal point or a decimal comma."""
    return NUMBER.fullmatch(cell.replace(",", ".")) is not None


class Columns(NamedTuple):
    """Where a row holds an edge's two ends, and its weight if it has one."""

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
    """The columns by their names. Unnamed ends are the two that are no index or weight."""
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
    """The columns of a table with no header, unless pandas may have added to it."""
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
    counting = numbered_nodes(len(rows))
    if [row.cells[0] for row in rows] != counting:
        return False
    # Spaces are how NetworkX writes, and in its paths, cycles and tiny graphs nodes do count so.
    is_path = [row.cells[1] for row in rows[:-1]] == counting[1:]
    return separator != " " or not (is_path or len(rows) <= _TINY_GRAPH_EDGES)


def split_at_header(rows: list[Row], separator: str) -> tuple[list[Row], Row | None, list[Row]]:
    """The titles, the header if there is one, and the edges."""
    width = usual_width(rows)
    for position, row in enumerate(rows[:MOST_TITLE_LINES]):
        if row.cells == ["", *map(str, range(width - 1))] and width <= len(_PANDAS_COLUMNS):
            row = Row(row.line, _PANDAS_COLUMNS[:width])
        if len(row.cells) == width and _is_header(row, rows[position + 1 :]):
            return rows[:position], row, rows[position + 1 :]
        if row.attributes is not None or (row.cells and is_number(row.cells[0])):
            break
    has_numbers = any(map(is_number, rows[-1].cells))
    start = 0
    while start < len(rows) - 1 and _is_above_edges(rows[start], width, has_numbers):
        start += 1
    titles = rows[:start]
    if not titles:
        return [], None, rows
    last = titles[-1]
    if named_ends(last.cells) and abs(len(last.cells) - width) == 1:
        raise complaint(last.line, f"the rows have {width} cells; give each column a name")
    is_full = len(last.cells) == width and sum(map(bool, last.cells)) > 1
    if is_full and (separator != " " or has_known_name(last.cells)):
        return titles[:-1], last, rows[start:]
    return titles, None, rows[start:]


def _is_above_edges(row: Row, width: int, has_numbers: bool) -> bool:
    filled = [cell for cell in row.cells if cell]
    if row.attributes is not None or (filled and is_number(filled[0])):
        return False
    if len(row.cells) != width or len(filled) < 2:
        return True
    return has_numbers and not any(map(is_number, filled))


def _is_header(row: Row, below: list[Row]) -> bool:
    """Whether a row names the ends, in words that are not also nodes, and holds no weight."""
    ends = named_ends(row.cells)
    if ends is None or not below or row.attributes is not None or any(map(is_number, row.cells)):
        return False
    names = {row.cells[column] for column in ends}
    return all(names.isdisjoint(other.cells) for other in below)


def header_in_comment(comments: str, separator: str, width: int) -> Row | None:
    """The header in the last comment, where SNAP and `numpy.savetxt` name the columns."""
    text = comments.rstrip().rpartition("\n")[2].lstrip("#%/ ")
    row = row_of((comments.rstrip().count("\n") + 1, text), separator) if text else None
    return row if row and len(row.cells) == width and named_ends(row.cells) else None


def require_no_edge_above(titles: list[Row], header: Row | None, nodes: Sequence[str]) -> None:
    """Refuse words above named nodes, which may be a damaged edge, unless a header follows."""
    names = {node for node in nodes if not is_number(node)}
    if not names:
        return
    if header and has_known_name(list(filter(None, header.cells))):
        titles = [row for row in titles if len(names.intersection(row.cells)) > 1]
    elif header and names.intersection(header.cells):
        titles = [*titles, header]
    if titles:
        raise complaint(
            titles[0].line, "this is not like the edges below it; if it is a title, put # before it"
        )
