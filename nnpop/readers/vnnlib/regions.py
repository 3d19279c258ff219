"""From assertions to regions: the cases of their normal form, gathered by their sets of inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from momentsos import InputError, TooLargeError
from momentsos.rigorous import Enclosure, as_typed
from nnpop.model.domains import Box, Domain
from nnpop.model.polytope_hulls import EmptySetError, UnboundedSetError
from nnpop.model.polytopes import Polytope
from nnpop.model.properties import Clause, Region
from nnpop.readers.vnnlib.normal_form import (
    MAX_NUMBERS,
    Bound,
    Formula,
    Row,
    all_on_lines,
    conjuncts,
    expansion,
)

MAX_POLYTOPES = 1_000
"""Each takes some linear programs."""

_End = tuple[Decimal | Fraction | float, int]
"""A bound, and the sign of a step too small for any number, by which a strict one lies inward."""
_Ends = dict[tuple[int, bool], _End]
"""The bound for each pair of an input and whether it is the upper one."""
_Rows = tuple[Row, ...]
_NO_END: dict[bool, _End] = {False: (-np.inf, 0), True: (np.inf, 0)}


def regions_of(
    assertions: list[tuple[Formula, int]],
    inputs: int,
    outputs: int,
    described: Callable[[int], tuple[str, int]],
) -> tuple[Region, ...]:
    """Expand the assertions, each of which comes with its line. Empty sets of inputs are left out.

    `described` gives an input's name, and the line that declares it.
    """
    parts = [(part, line) for formula, line in assertions for part in conjuncts(formula)]
    # Bounds that always hold are applied once, and not in every case.
    shared = _tighter({}, (part for part, _ in parts if isinstance(part, Bound)))
    rest = all_on_lines((part, line) for part, line in parts if not isinstance(part, Bound))
    cases = _by_inputs(rest)
    _require_size(cases, inputs, outputs)
    if any(_is_crossed(shared, {}, number) for number, is_upper in shared if is_upper):
        return ()
    sets: dict[tuple[frozenset[Any], _Rows], dict[_Rows, None]] = {}
    for (bounds, sides), clauses in cases.items():
        ends = _tighter(shared, bounds)
        if not any(_is_crossed(shared, ends, number) for number, _ in ends):
            sets.setdefault((frozenset(ends.items()), sides), {}).update(clauses)
    limits = [_Limits(shared, inputs, is_upper) for is_upper in (False, True)]
    regions = []
    for (own, sides), clauses in sets.items():
        try:
            domain = _domain(limits, dict(own), sides)
        except EmptySetError:
            continue
        except UnboundedSetError as error:
            name, line = described(error.position)
            raise InputError(
                f"line {line}: {name} has no {'upper' if error.is_upper else 'lower'} bound; each "
                "input needs both bounds, in every branch of an `or`"
            ) from None
        regions.append(Region(domain, tuple(_clause(rows, inputs, outputs) for rows in clauses)))
    return tuple(regions)


def _by_inputs(formula: Formula) -> dict[tuple[tuple[Bound, ...], _Rows], dict[_Rows, None]]:
    """For the bounds and the rows on inputs alone, the clauses. Dicts serve as ordered sets."""
    cases: dict[tuple[tuple[Bound, ...], _Rows], dict[_Rows, None]] = {}
    for atoms in expansion(formula):
        bounds = tuple(atom for atom in atoms if isinstance(atom, Bound))
        rows = dict.fromkeys(atom for atom in atoms if isinstance(atom, Row))
        sides = tuple(row for row in rows if row.weights[-1][0].letter == "X")
        clause = tuple(row for row in rows if row.weights[-1][0].letter == "Y")
        cases.setdefault((bounds, sides), {})[clause] = None
    return cases


def _require_size(cases: dict[Any, dict[_Rows, None]], inputs: int, outputs: int) -> None:
    numbers = 0
    for (_, sides), clauses in cases.items():
        numbers += (2 + len(sides)) * inputs
        numbers += sum(len(rows) * (outputs + inputs * _reads_inputs(rows)) for rows in clauses)
    if numbers > MAX_NUMBERS:
        raise TooLargeError(f"the property expands past the limit of {MAX_NUMBERS:,} numbers")
    if sum(bool(sides) for _, sides in cases) > MAX_POLYTOPES:
        raise TooLargeError(f"the property expands past the limit of {MAX_POLYTOPES:,} polytopes")


def _reads_inputs(rows: _Rows) -> bool:
    return any(row.weights[0][0].letter == "X" for row in rows)


def _tighter(shared: _Ends, bounds: Iterable[Bound]) -> _Ends:
    """The tightest of the bounds, where they are tighter than the shared ones."""
    ends: _Ends = {}
    for number, is_upper, value, is_strict in bounds:
        key = number, is_upper
        end = value, -is_strict if is_upper else +is_strict
        known = ends.get(key) or shared.get(key)
        if known is None or (end < known if is_upper else end > known):
            ends[key] = end
    return ends


def _is_crossed(shared: _Ends, ends: _Ends, number: int) -> bool:
    lower = ends.get((number, False)) or shared.get((number, False))
    upper = ends.get((number, True)) or shared.get((number, True))
    return lower is not None and upper is not None and lower > upper


class _Limits:
    """The lower or the upper ends that all regions share."""

    def __init__(self, shared: _Ends, inputs: int, is_upper: bool) -> None:
        missing = _NO_END[is_upper]
        ends = [shared.get((number, is_upper), missing) for number in range(inputs)]
        self._is_upper = is_upper
        self._values = _numbers([end[0] for end in ends])
        self._is_open = np.array([end[1] for end in ends], dtype=bool)

    def within(self, ends: _Ends) -> tuple[Enclosure, Any]:
        """With these ends in place of the shared ones: the values, and which are strict."""
        own = {number: end for (number, key), end in ends.items() if key == self._is_upper}
        is_open = self._is_open.copy()
        is_open[list(own)] = [end[1] for end in own.values()]
        return _replaced(self._values, {number: end[0] for number, end in own.items()}), is_open


def _domain(limits: list[_Limits], ends: _Ends, sides: _Rows) -> Domain:
    (lower, is_lower_open), (upper, is_upper_open) = (each.within(ends) for each in limits)
    open_ends = is_lower_open, is_upper_open
    if sides:
        normals = _weights(sides, "X", len(lower.mid))
        offsets = _numbers([-row.offset for row in sides])
        strict = [row.is_strict for row in sides]
        return Polytope(normals, offsets, lower, upper, strict=strict, open_ends=open_ends)
    for position, is_upper in np.argwhere(np.isinf([lower.mid, upper.mid]).T)[:1].tolist():
        raise UnboundedSetError(position, bool(is_upper))
    return Box(lower, upper, open_ends=open_ends)


def _clause(rows: _Rows, inputs: int, outputs: int) -> Clause:
    offsets: Any = _numbers([row.offset for row in rows])
    of_inputs = _weights(rows, "X", inputs) if _reads_inputs(rows) else None
    return Clause(_weights(rows, "Y", outputs), offsets, of_inputs, [row.is_strict for row in rows])


def _weights(rows: _Rows, letter: str, size: int) -> Any:
    """The matrix of the weights on the inputs "X" or on the outputs "Y"."""
    entries = {
        position * size + variable.number: weight
        for position, row in enumerate(rows)
        for variable, weight in row.weights
        if variable.letter == letter
    }
    flat = _replaced(as_typed(np.zeros(len(rows) * size), "a weight"), entries)
    return flat[np.arange(flat.mid.size).reshape(len(rows), size)]


def _replaced(numbers: Enclosure, values: dict[int, Any]) -> Enclosure:
    """With other values at a few positions. Only those are converted."""
    if not values:
        return numbers
    places = np.arange(size := len(numbers.mid))
    places[list(values)] = size + np.arange(len(values))
    return Enclosure.concatenate([numbers, _numbers(list(values.values()))])[places]


def _numbers(values: list[Any]) -> Enclosure:
    return as_typed(np.array(values, dtype=object), "a number", allow_infinite=True)
