"""A property's disjunctive normal form, with its cases gathered by their input boxes.

A formula knows the size of its expansion, so one that is too large is refused before that is made.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

from momentsos import InputError, TooLargeError
from momentsos.rigorous import Enclosure, as_typed
from nnpop.model.domains import Box
from nnpop.model.properties import Clause, Property, Region

MAX_CASES = 100_000
MAX_ATOMS = 2_000_000
MAX_NUMBERS = 20_000_000

_Ends = dict[tuple[int, bool], Decimal | Fraction]
"""The bound for each pair of an input and whether it is the upper one."""


class Variable(NamedTuple):
    """An input, with the letter X, or an output, with Y."""

    letter: str
    number: int

    def __str__(self) -> str:
        return f"{self.letter}_{self.number}"


class Bound(NamedTuple):
    """A bound on one input."""

    number: int
    is_upper: bool
    value: Decimal | Fraction


class Row(NamedTuple):
    """The sum of weight * Y_number over the pairs (number, weight), plus offset, is at most 0."""

    weights: tuple[tuple[int, Fraction], ...]
    offset: Fraction


class Junction(NamedTuple):
    """A conjunction or a disjunction, with the size of its expansion."""

    is_and: bool
    parts: list[Formula]
    cases: int
    """How many conjunctions it expands to."""
    atoms: int
    """In all of those together."""


_Rows = tuple[Row, ...]
Atom = Bound | Row
Formula = Atom | Junction


def all_of(parts: Iterable[Formula], line: int) -> Formula:
    """The conjunction of the parts. A refusal of its size names this line."""
    return _all_on_lines((part, line) for part in parts)


def _all_on_lines(parts: Iterable[tuple[Formula, int]]) -> Formula:
    """A refusal names the line of the part that passes a limit."""
    flat: list[Formula] = []
    cases = 1
    atoms = 0
    for part, line in parts:
        more_cases, more_atoms = _size(part)
        atoms = atoms * more_cases + more_atoms * cases
        cases *= more_cases
        _require_size(cases, atoms, line)
        flat += _conjuncts(part)
    return flat[0] if len(flat) == 1 else Junction(True, flat, cases, atoms)


def any_of(parts: list[Formula], line: int) -> Formula:
    """The disjunction of the parts. A refusal of its size names this line."""
    sizes = list(map(_size, parts))
    cases = sum(size[0] for size in sizes)
    atoms = sum(size[1] for size in sizes)
    _require_size(cases, atoms, line)
    return parts[0] if len(parts) == 1 else Junction(False, parts, cases, atoms)


def _conjuncts(formula: Formula) -> list[Formula]:
    return formula.parts if isinstance(formula, Junction) and formula.is_and else [formula]


def _expansion(formula: Formula) -> Iterator[tuple[Atom, ...]]:
    """The cases of its disjunctive normal form."""
    if not isinstance(formula, Junction):
        yield (formula,)
    elif not formula.is_and:
        for part in formula.parts:
            yield from _expansion(part)
    elif formula.cases:
        atoms = tuple(part for part in formula.parts if not isinstance(part, Junction))
        choices = [_expansion(part) for part in formula.parts if isinstance(part, Junction)]
        for choice in product(*choices):
            yield tuple(chain(atoms, *choice))


def _size(formula: Formula) -> tuple[int, int]:
    """A case without atoms counts as one, since it takes as long to expand."""
    if isinstance(formula, Junction):
        return formula.cases, max(formula.atoms, formula.cases)
    return 1, 1


def _require_size(cases: int, atoms: int, line: int) -> None:
    if cases > MAX_CASES or atoms > MAX_ATOMS:
        limit = f"{MAX_CASES:,} cases" if cases > MAX_CASES else f"{MAX_ATOMS:,} comparisons"
        raise TooLargeError(f"line {line}: the property expands past the limit of {limit}")


def property_of(
    assertions: list[tuple[Formula, int]], inputs: int, outputs: int, lines: dict[Variable, int]
) -> Property:
    """Expand the assertions, each of which comes with its line. `lines` has the declarations'."""
    parts = [(part, line) for formula, line in assertions for part in _conjuncts(formula)]
    # Bounds that always hold are applied once, and not in every case.
    shared = _tighter({}, (part for part, _ in parts if isinstance(part, Bound)))
    rest = _all_on_lines((part, line) for part, line in parts if not isinstance(part, Bound))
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
            _require_bounded(shared, ends, inputs, lines)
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
    for atoms in _expansion(formula):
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


def _require_bounded(shared: _Ends, ends: _Ends, inputs: int, lines: dict[Variable, int]) -> None:
    if len(shared) + sum(key not in shared for key in ends) == 2 * inputs:
        return
    keys = ((number, is_upper) for number in range(inputs) for is_upper in (False, True))
    number, is_upper = next(key for key in keys if key not in shared and key not in ends)
    variable = Variable("X", number)
    side = "upper" if is_upper else "lower"
    raise InputError(
        f"line {lines[variable]}: {variable} has no {side} bound; each input needs "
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
