"""Graphs as tables: lists of edges with or without a header, and adjacency matrices.

Such a file does not say what it is. Where its first line or column can be taken in two ways that
give two graphs, it is refused with the line to add.
"""

import re
import unicodedata
from decimal import Decimal
from itertools import islice

import numpy as np

from momentsos.arrays import Ints
from momentsos.errors import InputError
from momentsos.files.text import (
    Line,
    checkpoint_reading,
    complaint,
    leading_numbers,
    numbered_lines,
)
from momentsos.formats.graphs.adjacency import read_adjacency
from momentsos.formats.graphs.counted import blaming, read_rudy, spaced
from momentsos.formats.graphs.edges import (
    NUMBER,
    attribute_weights,
    undirected,
    weights_of,
    with_decimal_points,
)
from momentsos.formats.graphs.layout import (
    MOST_TITLE_LINES,
    NAME_THE_COLUMNS,
    Row,
    columns_by_position,
    columns_of,
    header_in_comment,
    is_number,
    named_ends,
    require_no_edge_above,
    require_width,
    row_of,
    separator_of,
    split_at_header,
    usual_width,
    without_margins,
)
from momentsos.model.graphs import Graph

_BYTES_PER_ROW = 700
_MARKS = ("#", "%", "//")
_COMMENT = re.compile(
    r'^[ \t]*"?(#|%|//).*'
    r'|[ \t](#|%|//)[ \t][^"\n]*$'
    r'|(?<=[0-9}])[ \t]*(#|//|%(?=[^\W\d]))[^"\n]*$',
    re.M,
)
"""A whole line, a mark between spaces, or a mark after a number."""
_LEADING_COMMENTS = re.compile(r"(\s*(#|%|//).*\n)*")
_DIRECTED = re.compile(r"^\W*(directed graph|asym)\b", re.I | re.M)
_SNAP_COUNTS = re.compile(r"Nodes: [0-9]+ Edges: ([0-9]{1,18})\b")

_SHORT_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]{0,99})(\.[0-9]{0,99})?([eE][+-]?[0-9]{1,2})?")


def read_table(text: str) -> Graph:
    """Read a rudy file, a list of edges or an adjacency matrix."""
    comments = next(_LEADING_COMMENTS.finditer(text))[0]
    is_directed = bool(_DIRECTED.search(comments))
    lines = _content(unicodedata.normalize("NFC", text))
    if (start := _rudy_start(lines)) is not None:
        return read_rudy(lines[start], lines[start + 1 :], is_directed)
    checkpoint_reading(_BYTES_PER_ROW * len(lines))
    separator = separator_of(lines)
    rows = without_margins([row_of(line, separator) for line in lines])
    if (graph := read_adjacency(rows, separator)) is not None:
        return graph
    titles, header, rows = split_at_header(rows, separator)
    require_width(rows, len(header.cells) if header else max(usual_width(rows), 2))
    header = header or header_in_comment(comments, separator, len(rows[0].cells))
    if header is None and _begins_with_counts(rows):
        return read_rudy(rows[0].line, [row.line for row in rows[1:]], is_directed)
    graph = _listed(titles, header, rows, separator, is_directed)
    counts = _SNAP_COUNTS.search(comments)
    if counts and int(counts[1]) not in (len(rows), len(graph.ends)):
        raise InputError(f"the comments announce {counts[1]} edges, but {len(rows)} follow")
    return graph


def _content(text: str) -> list[Line]:
    """A mark inside a word, as in `C#`, `Room #5` or `50%`, starts no comment."""
    if any(mark in text for mark in _MARKS):
        text = _COMMENT.sub("", text)
    return numbered_lines(text, filler=',;"')


def _rudy_start(lines: list[Line]) -> int | None:
    """Where a line of two counts stands above lines of three numbers, after any title."""
    for position, line in enumerate(map(spaced, islice(lines, len(lines) - 1))):
        counts = leading_numbers(line) if NUMBER.match(line[1].lstrip()) else []
        if counts:
            is_weighted = len(leading_numbers(spaced(lines[position + 1]))) > 2
            return position if len(counts) == 2 and counts[0] >= 1 and is_weighted else None
        words = line[1].split()
        if position > MOST_TITLE_LINES or (len(words) <= 3 and named_ends(words)):
            break
    return None


def _begins_with_counts(rows: list[Row]) -> bool:
    """Whether a first row that is as wide as the others holds the numbers of nodes and edges."""
    numbers = [_whole_number(cell) for row in rows for cell in row.cells[:2]]
    if None in numbers or rows[0].attributes is not None:
        return False
    size, count, *nodes = (number for number in numbers if number is not None)
    if size < 1 or count < 0:
        return False
    edge_count = len(rows) - 1
    covers_nodes = size >= max(nodes, default=0)
    is_no_node = count > max([size, *nodes]) + 1
    if covers_nodes and count == edge_count and (is_no_node or count in (0, size)):
        return True
    # A count that is far too small is no miscount. One that is too large may mean a cut file.
    if (covers_nodes and 2 * count >= edge_count) or (is_no_node and count == edge_count):
        raise complaint(
            rows[0].line,
            f"this could be the first edge, or the counts of nodes and edges ({edge_count} "
            f"follow); if it is an edge, {NAME_THE_COLUMNS}, and otherwise remove it",
        )
    return False


def _listed(
    titles: list[Row], header: Row | None, rows: list[Row], separator: str, is_directed: bool
) -> Graph:
    columns = columns_of(header, rows) if header else columns_by_position(rows, separator)
    blame = blaming([row.line for row in rows])
    labels = [row.cells[column] for row in rows for column in (columns.source, columns.target)]
    nodes, ends = _nodes_and_ends(labels, rows, has_header=header is not None)
    require_no_edge_above(titles, header, nodes)
    is_apart = not np.isin(ends[0], ends[1:]).any()
    if header is None and is_apart and not is_number(nodes[0]) and rows[0].attributes is None:
        raise blame(0, f"this could be an edge on its own, or a header; {NAME_THE_COLUMNS}")
    if columns.weight is None:
        weights = attribute_weights([row.attributes or {} for row in rows], blame)
    else:
        texts = [row.cells[columns.weight] for row in rows]
        weights = weights_of(with_decimal_points(texts, blame, separator == ";"), blame)
    # Gephi has a column that says this of each edge.
    is_directed |= header is not None and any("Directed" in row.cells[2:] for row in rows)
    return undirected(nodes, ends, weights, blame, is_directed)


def _nodes_and_ends(labels: list[str], rows: list[Row], has_header: bool) -> tuple[list[str], Ints]:
    """Numbered nodes in ascending order, or named ones as they first appear, and the ends."""
    numbers = {label: _whole_number(label) for label in dict.fromkeys(labels)}
    words = [label for label, number in numbers.items() if number is None]
    # A few words among numbers are a total, a repeated header or a gap in the data.
    are_stray = len(words) < len(numbers) and (not has_header or 2 * len(words) < len(numbers))
    for word in words:
        if not _is_name(word):
            message = f"{word[:30]!r} is no name or whole number of a node"
        elif are_stray and not (word.isascii() and word.isdigit()):
            message = f"other nodes are numbered, but {word[:30]!r} is no number"
        else:
            continue
        raise complaint(rows[labels.index(word) // 2].line, message)
    names = {label: label if number is None else str(number) for label, number in numbers.items()}
    nodes = list(dict.fromkeys(names.values()))
    if not words:
        nodes.sort(key=int)
    positions = {node: position for position, node in enumerate(nodes)}
    return nodes, np.array([positions[names[label]] for label in labels]).reshape(-1, 2)


def _is_name(word: str) -> bool:
    """Not a gap, a fraction, or what a wrong separator has left of something longer."""
    is_balanced = all(word.count(left) == word.count(right) for left, right in ("()", "[]", "{}"))
    is_fraction = is_number(word) and not word.isdigit()
    return is_balanced and not is_fraction and any(map(str.isalnum, word)) and word[0] not in "#%"


def _whole_number(label: str) -> int | None:
    """Also of 3.0 and 3.000e+00, as pandas and NumPy write nodes. 007 is a name."""
    if label.isascii() and label.isdigit() and label[0] != "0" and len(label) < 100:
        return int(label)
    if not _SHORT_NUMBER.fullmatch(label):
        return None
    number = Decimal(label)
    return int(number) if number == int(number) else None
