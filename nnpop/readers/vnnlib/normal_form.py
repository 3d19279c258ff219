"""A property's disjunctive normal form.

A formula knows the size of its expansion, so one that is too large is refused before that is made.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from itertools import chain, product
from typing import NamedTuple

from momentsos import TooLargeError

MAX_CASES = 100_000
MAX_ATOMS = 2_000_000
MAX_NUMBERS = 20_000_000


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
    is_strict: bool


class Row(NamedTuple):
    """The sum of the weighted variables, inputs first, plus the offset, is at most 0."""

    weights: tuple[tuple[Variable, Fraction], ...]
    offset: Fraction
    is_strict: bool


class Junction(NamedTuple):
    """A conjunction or a disjunction, with the size of its expansion."""

    is_and: bool
    parts: list[Formula]
    cases: int
    """How many conjunctions it expands to."""
    atoms: int
    """In all of those together."""


Atom = Bound | Row
Formula = Atom | Junction


def all_of(parts: Iterable[Formula], line: int) -> Formula:
    """The conjunction of the parts. A refusal of its size names this line."""
    return all_on_lines((part, line) for part in parts)


def all_on_lines(parts: Iterable[tuple[Formula, int]]) -> Formula:
    """The conjunction of the parts. A refusal names the line of the part that passes a limit."""
    flat: list[Formula] = []
    cases = 1
    atoms = 0
    for part, line in parts:
        more_cases, more_atoms = _size(part)
        atoms = atoms * more_cases + more_atoms * cases
        cases *= more_cases
        _require_size(cases, atoms, line)
        flat += conjuncts(part)
    return flat[0] if len(flat) == 1 else Junction(True, flat, cases, atoms)


def any_of(parts: list[Formula], line: int) -> Formula:
    """The disjunction of the parts. A refusal of its size names this line."""
    sizes = list(map(_size, parts))
    cases = sum(size[0] for size in sizes)
    atoms = sum(size[1] for size in sizes)
    _require_size(cases, atoms, line)
    return parts[0] if len(parts) == 1 else Junction(False, parts, cases, atoms)


def conjuncts(formula: Formula) -> list[Formula]:
    """The formulas that this one is the conjunction of."""
    return formula.parts if isinstance(formula, Junction) and formula.is_and else [formula]


def expansion(formula: Formula) -> Iterator[tuple[Atom, ...]]:
    """The cases of its disjunctive normal form."""
    if not isinstance(formula, Junction):
        yield (formula,)
    elif not formula.is_and:
        for part in formula.parts:
            yield from expansion(part)
    elif formula.cases:
        atoms = tuple(part for part in formula.parts if not isinstance(part, Junction))
        choices = [expansion(part) for part in formula.parts if isinstance(part, Junction)]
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
