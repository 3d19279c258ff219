"""Gathering a formula's cases by their input boxes."""

from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from momentsos import InputError, TooLargeError
from momentsos.rigorous import Enclosure, as_typed
from nnpop.model.domains import Box
from nnpop.model.properties import Clause, Property, Region
from nnpop.readers.vnnlib.formulas import Bound, Formula, Row, all_on_lines, conjuncts, expansion
from nnpop.readers.vnnlib.variables import Declarations, Variable

MAX_NUMBERS = 20_000_000

_Rows = tuple[Row, ...]
_Ends = dict[tuple[int, bool], Decimal | Fraction]
"""The bound for each pair of an input and whether it is the upper one."""


def expand(assertions: list[tuple[Formula, int]], declared: Declarations) -> Property:
    """Each assertion comes with its line."""
    inputs, outputs = declared.count("X"), declared.count("Y")
    parts = [(part, line) for formula, line in assertions for part in conjuncts(formula)]
    # Bounds that always hold are applied once, and not in every case.
    shared = _tighter({}, (part for part, _ in parts if isinstance(part, Bound)))
    rest = all_on_lines((part, line) for part, line in parts if not isinstance(part, Bound))
    cases = _by_bounds(rest)
    rows = sum(len(clause) for clauses in cases.values() for clause in clauses)
    if 2 * inputs * len(cases) + outputs * rows > MAX_NUMBERS:
        raise TooLargeError(f"the property expands past the limit of {MAX_NUMBERS:,} numbers")

    if any(_is_crossed(shared, {}, number) for number in range(inputs)):
        return Property(inputs, outputs, ())
    boxes: dict[frozenset[Any], dict[_Rows, None]] = {}
    for bounds, clauses in cases.items():
        ends = _tighter(shared, bounds)
        if not any(_is_crossed(shared, ends, number) for number, _ in ends):
            _require_bounded(shared, ends, inputs, declared)
            boxes.setdefault(frozenset(ends.items()), {}).update(clauses)
    sides = [_side(shared, inputs, is_upper) for is_upper in (False, True)]
    regions = (
        Region(_box(sides, dict(ends)), tuple(_clause(clause, outputs) for clause in clauses))
        for ends, clauses in boxes.items()
    )
    return Property(inputs, outputs, tuple(regions))


def _by_bounds(formula: Formula) -> dict[tuple[Bound, ...], dict[_Rows, None]]:
    """The inner dicts are sets that keep the file's order."""
    cases: dict[tuple[Bound, ...], dict[_Rows, None]] = {}
    for atoms in expansion(formula):
        bounds = tuple(atom for atom in atoms if isinstance(atom, Bound))
        rows = dict.fromkeys(atom for atom in atoms if isinstance(atom, Row))
        cases.setdefault(bounds, {})[tuple(rows)] = None
    return cases


def _tighter(shared: _Ends, bounds: Iterable[Bound]) -> _Ends:
    """The tightest of the bounds, where they are tighter than the shared ones."""
    ends: _Ends = {}
    for number, is_upper, value in bounds:
        known = ends.get((number, is_upper), shared.get((number, is_upper)))
        if known is None or (value < known if is_upper else value > known):
            ends[number, is_upper] = value
    return ends


def _is_crossed(shared: _Ends, ends: _Ends, number: int) -> bool:
    lower, upper = (ends.get(key, shared.get(key)) for key in ((number, False), (number, True)))
    return lower is not None and upper is not None and lower > upper


def _require_bounded(shared: _Ends, ends: _Ends, inputs: int, declared: Declarations) -> None:
    if len(shared) + sum(key not in shared for key in ends) == 2 * inputs:
        return
    keys = ((number, is_upper) for number in range(inputs) for is_upper in (False, True))
    number, is_upper = next(key for key in keys if key not in shared and key not in ends)
    variable, side = Variable("X", number), "upper" if is_upper else "lower"
    raise InputError(
        f"line {declared.lines[variable]}: {variable} has no {side} bound; each input needs "
        "both bounds, in every branch of an `or`"
    )


def _side(shared: _Ends, inputs: int, is_upper: bool) -> Enclosure:
    """With 0 for an input that each box bounds by itself."""
    return _numbers([shared.get((number, is_upper), 0) for number in range(inputs)])


def _box(sides: list[Enclosure], ends: _Ends) -> Box:
    def side(is_upper: bool) -> Enclosure:
        values = {number: value for (number, key), value in ends.items() if key == is_upper}
        return _replaced(sides[is_upper], values)

    return Box(side(is_upper=False), side(is_upper=True))


def _clause(rows: _Rows, outputs: int) -> Clause:
    entries = {
        position * outputs + number: weight
        for position, row in enumerate(rows)
        for number, weight in row.weights
    }
    flat = _replaced(as_typed(np.zeros(len(rows) * outputs), "a weight"), entries)
    weights: Any = flat[np.arange(flat.mid.size).reshape(len(rows), outputs)]
    offsets: Any = _numbers([row.offset for row in rows])
    return Clause(weights, offsets)


def _replaced(numbers: Enclosure, values: dict[int, Any]) -> Enclosure:
    """With other values at a few positions. Only those are converted."""
    if not values:
        return numbers
    places = np.arange(size := len(numbers.mid))
    places[list(values)] = size + np.arange(len(values))
    return Enclosure.concatenate([numbers, _numbers(list(values.values()))])[places]


def _numbers(values: list[Any]) -> Enclosure:
    return as_typed(np.array(values, dtype=object), "a number")
