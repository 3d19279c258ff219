"""Tables of samples as pandas, NumPy, R and spreadsheets write them: CSV and its relatives."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from momentsos import InputError
from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, of_decimals, untraced

_DELIMITERS = "\t;|,"
"""The first that a row holds separates its cells. With none of them, spaces do."""
_ROW_NUMBERS = re.compile(r"|unnamed: 0(\.\d+)?|index|id", re.IGNORECASE)
"""The names of a first column that only numbers the rows."""
_COMMENT = re.compile(r'[ "]*#(?!N/A|[A-Z/0]+[!?]|[#\w]+"?[\t;|,] *"?[-+.\d])')
"""But not a row that begins with a spreadsheet's error, or with a label such as #1."""
_SURE_NUMBERING = 4
"""This many cells that count 0, 1, 2, ... are no sample."""
_SHORT_CELL = 15
"""Characters, up to which a cell's exact value is kept."""


@dataclass(frozen=True)
class Table:
    """Rows of text, which are split into cells when they are read."""

    names: list[str] | None
    """Of the columns, if there is a header."""
    lines: list[tuple[int, str]]
    """Each row's text, with its line number."""
    delimiter: str
    has_decimal_commas: bool
    skipped: int
    """How many columns at the left only number the rows."""

    @property
    def width(self) -> int:
        """The number of columns, without any that only number the rows."""
        return len(next(self._rows())[1])

    def text_columns(self) -> list[int]:
        """Those that hold no number in the first row."""
        _, cells = next(self._rows())
        return [column for column, cell in enumerate(cells) if not self._is_number(cell)]

    def texts(self, column: int) -> list[str]:
        """The cells of a column, with a decimal point for any decimal comma."""
        cells = (row[column].strip() for _, row in self._rows())
        return [self._with_point(cell) if self._is_number(cell) else cell for cell in cells]

    def numbers(self, columns: Sequence[int]) -> Floats:
        """The cells of these columns, each of which must hold a finite number."""
        values = np.empty((len(self.lines), len(columns)))
        for position, (line, row) in enumerate(self._rows()):
            try:
                values[position] = [float(self._with_point(row[column])) for column in columns]
            except ValueError:
                values[position] = np.nan
            if not np.isfinite(values[position]).all():
                column = next(column for column in columns if not self._is_finite(row[column]))
                raise InputError(
                    f"line {line}: expected a finite number in column "
                    f"{column + self.skipped + 1}, found {row[column].strip()[:40]!r}"
                )
        return values

    def decimals(self, position: int, columns: Sequence[int]) -> Enclosure:
        """One row of `numbers`, as its cells state them."""
        row = _cells(self.lines[position][1], self.delimiter)[self.skipped :]
        texts = [self._with_point(row[column]).strip() for column in columns]
        numbers = of_decimals(texts, "x")
        # Exact values only settle ties, and long ones would take a hundred bytes a cell.
        return untraced(numbers) if max(map(len, texts)) > _SHORT_CELL else numbers

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        return ((line, _cells(text, self.delimiter)[self.skipped :]) for line, text in self.lines)

    def _with_point(self, cell: str) -> str:
        """Beside decimal commas a point groups thousands, and such a cell is no number."""
        return cell.translate({ord(","): ".", ord("."): ","}) if self.has_decimal_commas else cell

    def _is_number(self, cell: str) -> bool:
        return _is_number(self._with_point(cell)) and "," not in self._with_point(cell)

    def _is_finite(self, cell: str) -> bool:
        return self._is_number(cell) and bool(np.isfinite(float(self._with_point(cell))))


def read_table(file: Path, require_count: Callable[[int], None]) -> Table:
    """Titles, comments and empty rows are skipped. `require_count` sees the number of cells."""
    numbered = enumerate(file.read_text(encoding="utf-8-sig").split("\n"), 1)
    lines = [(number, text) for number, text in numbered if text.strip(f' "{_DELIMITERS}')]
    comments = [line for line in lines if _COMMENT.match(line[1])]
    lines = [line for line in lines if not _COMMENT.match(line[1])]
    if not lines:
        raise InputError("the file holds no samples")
    middle = lines[len(lines) // 2][1].strip()
    delimiter = next((mark for mark in _DELIMITERS if mark in middle), " ")
    require_count(len(lines) * len(_cells(middle, delimiter)))
    widths = [len(_cells(text, delimiter)) for _, text in lines]
    width = Counter(reversed(widths)).most_common(1)[0][0]
    while len(lines) > 1 and widths[0] < width and _is_title(lines[0][1], delimiter):
        del lines[0], widths[0]
    names = _header(lines, delimiter)
    if names is None:
        names = _commented_header(comments, lines[0][0], delimiter, width)
    else:
        del lines[0], widths[0]
    if not lines:
        raise InputError("the file holds a header, and no samples")
    for (number, _), found in zip(lines, widths, strict=True):
        if found != width:
            raise InputError(f"line {number}: expected {width} cells like the rest, found {found}")
    if names is not None and len(names) != width:
        raise InputError(f"the header names {len(names)} columns, but the rows have {width}")
    skipped = 0
    while names and skipped < width - 1 and _ROW_NUMBERS.fullmatch(names[skipped]):
        skipped += 1
    # Spreadsheets use semicolons where the comma is the decimal mark.
    has_commas = delimiter == ";" and any(re.search(r"\d,\d", text) for _, text in lines)
    return Table(names and names[skipped:], lines, delimiter, has_commas, skipped)


def _cells(text: str, delimiter: str) -> list[str]:
    """Without the empty ones at the end, which spreadsheets add."""
    row = text.strip() if delimiter == " " else text.rstrip(f"{delimiter} ")
    try:
        return next(csv.reader([row], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"not a table of text: {error}") from None


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


def _is_title(text: str, delimiter: str) -> bool:
    """Of a short line above the table. One that begins with a number is a row cut short."""
    return not _is_number(_cells(text, delimiter)[0])


def _header(lines: list[tuple[int, str]], delimiter: str) -> list[str] | None:
    """The first line's cells, if they are words, or the numbers that pandas gives to columns."""
    first = [cell.strip() for cell in _cells(lines[0][1], delimiter)]
    second = _cells(lines[1][1], delimiter) if len(lines) > 1 else first
    numbers = [cell for cell in first if _is_number(cell)]
    pairs = list(zip(first, second, strict=False))
    has_word_over_number = any(not _is_number(top) and _is_number(below) for top, below in pairs)
    if not numbers:
        return first if len(first) > 1 or has_word_over_number else None
    counting = [str(number) for number in range(len(numbers))]
    # Labels that are joined to a table keep their own number, 0.
    is_joined = len(numbers) > 2 and numbers in ([*counting[:-1], "0"], ["0", *counting[:-1]])
    if numbers != counting and not is_joined:
        return None
    has_decimals = any(_is_number(top) and "." in below for top, below in pairs)
    if has_word_over_number or len(set(numbers)) >= _SURE_NUMBERING:
        return first
    if (len(numbers) == 1 or is_joined) and not has_decimals:
        return None
    raise InputError(
        f"line {lines[0][0]} could be a sample, or the numbers of the columns; "
        "give the table a header with names"
    )


def _commented_header(
    comments: list[tuple[int, str]], first_row: int, delimiter: str, width: int
) -> list[str] | None:
    """The header that `numpy.savetxt` writes."""
    above = [text.lstrip("# ") for number, text in comments if number < first_row]
    names = [cell.strip() for cell in _cells(above[-1], delimiter)] if above and above[-1] else []
    return names if len(names) == width and not any(map(_is_number, names)) else None
