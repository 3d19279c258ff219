"""The form that every model has for bounds and formulations.

Signal 0 is the input. Stage k is a sum of affine maps of signals. Hidden layer k receives it, and
applies one activation to each entry, which gives signal k + 1. The last stage is the output.

In a chain, stage k reads signal k alone. With skip connections it reads earlier ones too. In a
monDEQ, stage 0 also reads signal 1, its own.
"""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure
from nnpop.model.affine import Affine


@dataclass(frozen=True, eq=False)
class Stage:
    """The sum of its terms, each of which has a bias of its own."""

    terms: Mapping[int, Affine]
    """By the number of the signal that each reads. There is at least one."""

    @property
    def size(self) -> int:
        """The length of the sum."""
        return next(iter(self.terms.values())).shape[0]

    @property
    def bias(self) -> Enclosure:
        """The sum where all signals are 0."""
        return reduce(operator.add, (term.bias for term in self.terms.values()))

    @property
    def entries(self) -> int:
        """How many weights it multiplies by."""
        return sum(term.entries for term in self.terms.values())

    @property
    def content(self) -> list[Any]:
        """All that defines it."""
        return [[signal, term.content] for signal, term in self.terms.items()]

    def __call__(self, signals: Sequence[Floats]) -> Floats:
        """The sum, up to rounding. Each signal is a vector, or has one in each row."""
        return reduce(operator.add, (term(signals[each]) for each, term in self.terms.items()))

    def forward(self, changes: Sequence[Floats]) -> Floats:
        """How the sum changes with these changes of the signals."""
        parts = (term.forward(changes[each]) for each, term in self.terms.items())
        return reduce(operator.add, parts)

    def backward(self, rows: Any, coefficients: dict[int, Floats]) -> None:
        """From coefficients on the sum, add to those on each signal that it reads."""
        for signal, term in self.terms.items():
            found = term.backward(rows)
            coefficients[signal] = found + coefficients[signal] if signal in coefficients else found

    def enclose(self, signals: Sequence[Enclosure]) -> Enclosure:
        """The sum for all signals in these enclosures."""
        parts = (term.enclose(signals[each]) for each, term in self.terms.items())
        return reduce(operator.add, parts)

    def followed_by(self, step: Affine) -> Stage:
        """The stage that applies this step to the sum."""
        first, *others = self.terms
        terms = {first: step.after(self.terms[first])}
        return Stage(terms | {each: step.linear.after(self.terms[each]) for each in others})

    def rows(self, chosen: Any) -> Stage:
        """The chosen entries of the sum alone."""
        return Stage({signal: term.rows(chosen) for signal, term in self.terms.items()})
