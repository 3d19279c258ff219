"""A table as a LaTeX tabular, with its numbers rounded alike and aligned on the decimal point."""

import math
from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from numbers import Integral
from typing import Any

import numpy as np

from momentsos.experiments.columns import BOUNDS, OBJECTIVES, SHARES, heading, is_cost

_OBJECTIVE_DIGITS = 6
_OTHER_DIGITS = 3
_LEAST_DIGITS = 2
"""Of the smallest number in a column."""
_MOST_WIDTH = 12
_MOST_LEADING_ZEROS = 3
"""Beyond either, a column is written with powers of ten."""
_OUTWARD = {"minimize": ROUND_FLOOR, "maximize": ROUND_CEILING}
_ESCAPES = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "*": "{*}",
    }
)

Row = Mapping[str, Any]


def tabular(
    rows: Sequence[Row],
    texts: Mapping[str, list[str]],
    headings: Mapping[str, str],
    digits: int | None,
) -> str:
    """`texts` has each column's cells as plain text, which are used where they are no numbers."""
    alignments = ""
    columns = []
    for name, plain in texts.items():
        is_numeric = all(_is_number(row.get(name)) or row.get(name) is None for row in rows)
        alignments += "r" if is_numeric else "l"
        cells = _numbers(rows, name, digits) if is_numeric else [_escaped(text) for text in plain]
        columns.append([_escaped(headings.get(name, heading(name))), *cells])
    columns = columns or [[""]]
    alignments = alignments or "l"
    widths = [max(map(len, column)) for column in columns]
    first, *rest = (
        " & ".join(map(_padded, cells, widths, alignments)) + r" \\"
        for cells in zip(*columns, strict=True)
    )
    opening = rf"\begin{{tabular}}{{{alignments}}}"
    return "\n".join([opening, r"\hline", first, r"\hline", *rest, r"\hline", r"\end{tabular}"])


def _is_number(value: Any) -> bool:
    return (
        isinstance(value, Integral | float) and not isinstance(value, bool) and math.isfinite(value)
    )


def _escaped(text: str) -> str:
    return text.translate(_ESCAPES)


def _padded(text: str, width: int, alignment: str) -> str:
    return text.rjust(width) if alignment == "r" else text.ljust(width)


def _numbers(rows: Sequence[Row], name: str, digits: int | None) -> list[str]:
    values = [_plain(row.get(name)) for row in rows]
    if name in SHARES:
        return ["--" if share is None else _signed(f"{100 * share:.1f}") for share in values]
    if name not in OBJECTIVES and all(isinstance(value, int | None) for value in values):
        return ["--" if count is None else _signed(str(count)) for count in values]
    if name in OBJECTIVES:  # a bound and a value are to be compared digit by digit
        digits = digits or _OBJECTIVE_DIGITS
        places = _places([_plain(row.get(other)) for row in rows for other in OBJECTIVES], digits)
    elif not is_cost(name) and name != "gap" and all(map(_is_short, values)):
        return _exact(values)  # such as a setting, which stays as it was typed
    else:
        digits = digits or _OTHER_DIGITS
        places = _places(values, digits)
    cells = []
    for row, value in zip(rows, values, strict=True):
        rounding = _OUTWARD.get(row.get("sense", "")) if name in BOUNDS else ROUND_HALF_EVEN
        if value is None or rounding is None:
            cells += _exact([value])
        else:
            cells.append(_rounded(Decimal(value), places, digits, rounding))
    return cells


def _plain(value: Any) -> Any:
    """One of NumPy's numbers as Python's."""
    return value.item() if isinstance(value, np.generic) else value


def _is_short(value: float | None) -> bool:
    return value is None or value == float(f"{value:.{_OBJECTIVE_DIGITS}g}")


def _exact(values: list[Any]) -> list[str]:
    numbers = [None if value is None else Decimal(repr(value)) for value in values]
    places = max((-int(n.normalize().as_tuple().exponent) for n in numbers if n), default=0)
    if max(places, *(n.adjusted() for n in numbers if n), 0) > _MOST_WIDTH // 2:
        return ["--" if n is None else _with_power(n.normalize()) for n in numbers]
    return ["--" if n is None else _signed(f"{n:.{max(places, 0)}f}") for n in numbers]


def _places(values: list[Any], digits: int) -> int | None:
    """The decimal places for all of these, or None if they need powers of ten."""
    powers = [Decimal(value).adjusted() for value in values if _is_number(value) and value]
    if not powers or all(isinstance(value, int | None) for value in values):
        return 0
    places = max(digits - 1 - max(powers), _LEAST_DIGITS - 1 - min(powers), 0)
    is_too_wide = places + max(powers) >= max(_MOST_WIDTH, digits)
    return None if is_too_wide or -max(powers) - 1 > _MOST_LEADING_ZEROS else places


def _rounded(value: Decimal, places: int | None, digits: int, rounding: str) -> str:
    if places is None:
        return _with_power(Context(prec=digits, rounding=rounding).plus(value))
    exact = Context(prec=2 * _MOST_WIDTH + digits)
    return _signed(f"{value.quantize(Decimal(1).scaleb(-places), rounding, exact):f}")


def _with_power(value: Decimal) -> str:
    if not value:
        return "0"
    mantissa, _, power = f"{value:e}".partition("e")
    return rf"${mantissa}\times10^{{{int(power)}}}$"


def _signed(text: str) -> str:
    """With a true minus sign, unless the number has been rounded to 0."""
    size = text.removeprefix("-")
    return f"$-${size}" if text != size and size.strip("0.") else size
