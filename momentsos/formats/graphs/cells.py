"""The lines of a table, cut into cells at commas, semicolons, tabs or spaces."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from momentsos.files.text import Line, complaint
from momentsos.formats.graphs.edges import NUMBER

_GROUP = r'"[^"]*"|\([^()]*\)'
_WORD = re.compile(rf"(?:{_GROUP})(?!\S)|\S+")
_DECIMAL_COMMA_AFTER_SPACES = re.compile(r"\s*[^\s,]+\s+[^\s,]+\s+[+-]?[0-9.]+,[0-9]\S*\s*")
_NUMBER_AND_MORE = re.compile(r"(^|\t) *[0-9.]+ +[0-9.+-]")
_ATTRIBUTES = re.compile(r"[\s,;]*(\{('.*)?\})\s*$")
_ATTRIBUTE = re.compile(r"'([^']*)': (?:np\.\w+\()?'?([^,')}]*)")
_SAMPLED_LINES = 20


class Row(NamedTuple):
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
    """Spaces around a cell, and quotes, are no part of it."""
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
    """With a decimal point or a decimal comma."""
    return NUMBER.fullmatch(cell.replace(",", ".")) is not None
