"""Rows of numbers and text, and the forms in which they go into a paper."""

import csv
import html
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from momentsos.errors import InputError, printable
from momentsos.experiments import latex
from momentsos.experiments.columns import BOUNDS, OBJECTIVES
from momentsos.model.problem import Sense
from momentsos.model.summary import format_bound

_LONGEST_FIELD = 32_000
"""A spreadsheet's cell holds no more."""
_MOST_DIGITS = 17
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


@dataclass(frozen=True, repr=False)
class Table:
    """Rows by their columns' names. `pandas.DataFrame(table.rows)` takes them as they are."""

    rows: list[dict[str, Any]]
    shown: Sequence[str]
    """The columns of the Markdown and LaTeX forms."""

    @property
    def columns(self) -> list[str]:
        """The names of all the columns, in order of first appearance."""
        return list(dict.fromkeys(name for row in self.rows for name in row)) or list(self.shown)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.rows)

    def __getitem__(self, column: str) -> list[Any]:
        self.checked([column])
        return [row.get(column) for row in self.rows]

    def checked(self, columns: Sequence[str]) -> list[str]:
        """These names as a list, or InputError if one is no column."""
        columns = [columns] if isinstance(columns, str) else list(columns)
        known = self.columns
        for name in columns:
            if name not in known:
                raise InputError(f"there is no column {name!r}; choose from {', '.join(known)}")
        return columns

    def to_csv(self) -> str:
        """Every column. Text is quoted, with an apostrophe before what could pass for a formula."""
        text = io.StringIO()
        columns = self.columns
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerows(
            [columns, *([_field(row.get(name)) for name in columns] for row in self.rows)]
        )
        return text.getvalue()

    def to_markdown(self, columns: Sequence[str] | None = None) -> str:
        """These columns, or those shown by default, with bounds rounded outward."""
        head, *body = self._texts(
            columns,
            lambda text: re.sub(r"([\\`*\[\]<>|&$~!]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text),
        )
        return "\n".join(f"| {' | '.join(cells)} |" for cells in [head, ["---"] * len(head), *body])

    def to_latex(
        self,
        columns: Sequence[str] | None = None,
        *,
        headings: Mapping[str, str] | None = None,
        digits: int | None = None,
    ) -> str:
        """A tabular that needs no package, with bounds rounded outward and shares in percent.

        `headings` replace the usual ones, as plain text. `digits` are those of a column's largest
        number: by default 6 for bounds and values, and 3 for costs.
        """
        if digits is not None and (type(digits) is not int or not 1 <= digits <= _MOST_DIGITS):
            raise InputError(f"digits must be a whole number from 1 to {_MOST_DIGITS}")
        if not isinstance(headings, Mapping | None):
            raise InputError(f"headings must map columns to text, not {headings!r}")
        given = {name: _cleaned(str(text)) for name, text in (headings or {}).items()}
        self.checked(list(given))
        usual = [name for name in self.shown if name != "reason"]  # too long for a page
        chosen = self._chosen(usual if columns is None else columns)
        texts = {name: [_cleaned(_text(row, name)) for row in self.rows] for name in chosen}
        return latex.tabular(self.rows, texts, given, digits)

    def __repr__(self) -> str:
        lines = self._texts(None, str)
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def _repr_html_(self) -> str:
        head, *body = self._texts(None, html.escape)
        lines = [f"<tr><th>{'</th><th>'.join(head)}</th></tr>"]
        lines += [f"<tr><td>{'</td><td>'.join(cells)}</td></tr>" for cells in body]
        return f"<table>{''.join(lines)}</table>"

    def _chosen(self, columns: Sequence[str] | None) -> list[str]:
        return self.checked(self.shown if columns is None else columns)

    def _texts(
        self, columns: Sequence[str] | None, escape: Callable[[str], str]
    ) -> list[list[str]]:
        columns = self._chosen(columns)
        lines = [columns, *([_text(row, name) for name in columns] for row in self.rows)]
        return [[escape(_cleaned(text)) for text in line] for line in lines]


def _cleaned(text: str) -> str:
    return printable(_CONTROLS.sub(" ", text))


def _text(row: dict[str, Any], name: str) -> str:
    """A bound is rounded outward."""
    if (value := row.get(name)) is None:
        return ""
    if name in BOUNDS:
        return format_bound(value, Sense(row["sense"])) if row.get("sense") else repr(value)
    if isinstance(value, float):
        return f"{value:.{10 if name in OBJECTIVES else 4}g}"
    return str(value)


def _field(value: Any) -> Any:
    if isinstance(value, list | dict):
        value = json.dumps(value)
        return value if len(value) <= _LONGEST_FIELD else "too long; see the journal"
    is_risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_risky else value
