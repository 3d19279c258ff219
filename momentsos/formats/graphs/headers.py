"""What stands above the edges of a table: titles, and a header."""

from collections.abc import Sequence

from momentsos.files.text import complaint
from momentsos.formats.graphs.cells import Row, is_number, row_of, usual_width
from momentsos.formats.graphs.columns import has_known_name, named_ends

MOST_TITLE_LINES = 50
_PANDAS_COLUMNS = ["", "source", "target", "weight"]
"""For the header `,0,1,2` of a data frame whose columns were not named."""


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
    """SNAP and `numpy.savetxt` name the columns in the last comment."""
    text = comments.rstrip().rpartition("\n")[2].lstrip("#%/ ")
    row = row_of((comments.rstrip().count("\n") + 1, text), separator) if text else None
    return row if row and len(row.cells) == width and named_ends(row.cells) else None


def require_no_edge_above(titles: list[Row], header: Row | None, nodes: Sequence[str]) -> None:
    """Words above named nodes may be a damaged edge, unless a header stands between."""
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
