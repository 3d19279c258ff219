"""Graph files that begin with their counts of nodes and edges: rudy, DIMACS and Matrix Market."""

import io
import re

import numpy as np

from momentsos.algebra.table import require_variable_count
from momentsos.arrays import Floats, Ints, first_mentions
from momentsos.errors import InputError
from momentsos.files.text import (
    Line,
    complaint,
    decimal_table,
    leading_numbers,
    numbered_lines,
    require,
    table,
)
from momentsos.formats.graphs.edges import Blame, numbered_nodes, undirected, with_decimal_points
from momentsos.model.graphs import Graph
from momentsos.rigorous.enclosure import Enclosure

DIMACS_START = re.compile(r"(\s*c\b.*\n)*+\s*p[ \t]+[a-z]+[ \t]+[0-9]+[ \t]+[0-9]", re.I)
MATRIX_MARKET_START = re.compile(r"\s*%+\s*MatrixMarket", re.I)
_DIMACS_LETTERS = {"edge": "e", "edges": "e", "col": "e", "sp": "a"}
_SPACES = str.maketrans(',;"', "   ")
_COMMA_AFTER_FIRST = re.compile(r'^[\s;"]*[0-9.]*"?\s*,', re.M)


def blaming(lines: list[Line]) -> Blame:
    """The errors for a list that has an edge on each of these lines."""
    return lambda position, message: complaint(lines[position], message)


def spaced(line: Line) -> Line:
    """The line with spaces for the separators and quotes that spreadsheets write."""
    return line[0], line[1].translate(_SPACES)


def spaced_entries(lines: list[Line]) -> list[Line]:
    """Lines `i j number` with spaces between the three, and with decimal points."""
    text = "\n".join([line for _, line in lines])
    if not any(mark in text for mark in ',;"'):
        return lines
    if _COMMA_AFTER_FIRST.search(text):
        return list(map(spaced, lines))
    rows = [line.replace(";", " ").replace('"', " ").rstrip(", ").split() for _, line in lines]
    values = with_decimal_points([row[-1] for row in rows], blaming(lines), ";" in text)
    return [
        (number, " ".join([*row[:-1], value]))
        for (number, _), row, value in zip(lines, rows, values, strict=True)
    ]


def announced_size(header: Line, entry_count: int, node: str, edge: str) -> int:
    """The n of a line `n count`, once the count is found to be right."""
    counts = leading_numbers(header)[:2]
    if len(counts) < 2 or any(count % 1 for count in counts) or counts[0] < 1 or counts[1] < 0:
        raise complaint(header, f"expected the numbers of {node}s and of {edge}s")
    size, announced = map(int, counts)
    require_variable_count(size)
    if entry_count != announced:
        raise InputError(
            f"line {header[0]} announces {announced} {edge}s, but {entry_count} follow"
        )
    return size


def positions_of(numbers: Floats, lines: list[Line], size: int, node: str, first: int = 1) -> Ints:
    """Positions from 0, for pairs of nodes that are numbered from `first`."""
    last = first + size - 1
    in_range = (numbers >= first) & (numbers <= last) & (np.floor(numbers) == numbers)
    require(in_range.all(axis=1), lines, f"{node}s must be whole numbers from {first} to {last}")
    return numbers.astype(np.int64) - first


def read_rudy(header: Line, lines: list[Line], is_directed: bool = False) -> Graph:
    """A line `n count`, and lines `i j weight` or `i j`. Nodes count from 1, or else from 0."""
    lines = spaced_entries(lines)
    numbers, weights = _entries(lines, is_weighted=not lines or len(lines[0][1].split()) != 2)
    size = announced_size(spaced(header), len(lines), "node", "edge")
    first = 0 if len(lines) and numbers.min() == 0 and numbers.max() < size else 1
    ends = positions_of(numbers, lines, size, "node", first)
    return undirected(numbered_nodes(size, first), ends, weights, blaming(lines), is_directed)


def read_dimacs(text: str) -> Graph:
    """`p edge n count` and lines `e i j`, or `p sp n count` and lines `a i j weight`."""
    # Lines with n give the nodes weights, which no cut depends on.
    header, *lines = (line for line in numbered_lines(text) if _letter(line) not in "cn")
    _, kind, counts = header[1].lower().split(maxsplit=2)
    if kind not in _DIMACS_LETTERS:
        raise complaint(header, "expected a DIMACS file of the kind edge, col or sp")
    letter = _DIMACS_LETTERS[kind]
    for line in lines:
        if _letter(line) != letter:
            raise complaint(line, f"expected an edge, which begins with {letter}")
    entries = [(number, line.lstrip()[1:]) for number, line in lines]
    return read_rudy((header[0], counts), entries, is_directed=letter == "a")


def read_matrix_market(text: str) -> Graph:
    """Read an adjacency matrix.

    SciPy reads the banner only: `mmread` keeps no decimals, and takes `1,5` for 1 in silence.
    """
    from scipy.io import mminfo

    first_line = MATRIX_MARKET_START.sub("%%MatrixMarket", text, count=1).partition("\n")[0]
    banner = " ".join(first_line.split())
    header, *lines = numbered_lines(text, ["%"])
    try:
        size, columns, count, layout, field, symmetry = mminfo(
            io.BytesIO(f"{banner}\n{' '.join(header[1].split())}\n".encode())
        )
    except (ValueError, OverflowError) as error:
        raise InputError(f"not a Matrix Market file: {error}") from None
    if size != columns:
        raise complaint(header, "an adjacency matrix must be square")
    if field == "complex" or symmetry not in ("general", "symmetric"):
        raise InputError(f"an adjacency matrix must be real and symmetric, not {field} {symmetry}")
    is_triangle = symmetry == "symmetric"
    if layout == "array" and is_triangle:
        count = size * (size + 1) // 2
    announced_size((header[0], f"{size} {count}"), len(lines), "row", "value")
    if layout == "array":
        _, weights = decimal_table(lines, "value")
        is_listed = np.ones((size, size), dtype=bool)
        ends = np.argwhere(np.triu(is_listed) if is_triangle else is_listed)
    else:
        numbers, weights = _entries(lines, is_weighted=field != "pattern")
        ends = positions_of(numbers, lines, size, "node")
    if is_triangle:
        require(first_mentions(np.sort(ends, axis=1)), lines, "this entry was given before")
    return matrix_graph(numbered_nodes(size, 1), ends, weights, blaming(lines), is_triangle)


def matrix_graph(
    nodes: list[str], cells: Ints, values: Enclosure, blame: Blame, is_triangle: bool = False
) -> Graph:
    """The graph of a matrix's entries. Zeros and the diagonal are no edges."""
    edges = np.flatnonzero((values.magnitude > 0) & (cells[:, 0] != cells[:, 1]))
    return undirected(
        nodes,
        cells[edges],
        values[edges],
        lambda position, message: blame(edges[position], message),
        is_directed=not is_triangle,
    )


def _entries(lines: list[Line], is_weighted: bool) -> tuple[Floats, Enclosure]:
    if is_weighted:
        return decimal_table(lines, "node node weight")
    return table(lines, "node node"), Enclosure.exact(np.ones(len(lines)))


def _letter(line: Line) -> str:
    return line[1].lstrip()[0].lower()
