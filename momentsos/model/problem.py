"""Polynomial optimization problems."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from momentsos.algebra import (
    Constraint,
    Factored,
    Polynomial,
    Terms,
    Variables,
    as_polynomial,
    as_vector,
    concatenate,
)
from momentsos.algebra import monomials as mono
from momentsos.algebra.polynomial import is_sympy
from momentsos.algebra.table import union
from momentsos.arrays import Ints
from momentsos.errors import InputError
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.traced import exact_values


class Sense(StrEnum):
    MINIMIZE = "minimize"
    MAXIMIZE = "maximize"

    @property
    def sign(self) -> float:
        """Multiplying the objective by this gives one to minimise."""
        return 1.0 if self is Sense.MINIMIZE else -1.0


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Optimise `objective` where `inequalities` >= 0 and `equalities` = 0.

    All three are written in one table of variables, whose bounds and domains hold as well.
    """

    sense: Sense
    objective: Polynomial
    inequalities: Polynomial
    equalities: Polynomial

    def __post_init__(self) -> None:
        if self.objective.size != 1:
            shape = self.objective.shape
            raise InputError(f"the objective must be one polynomial, but has shape {shape}")
        object.__setattr__(self, "sense", Sense(self.sense))
        variables = union([part.variables for part in self.parts])
        for name, part in zip(("objective", "inequalities", "equalities"), self.parts, strict=True):
            shared = part if part.variables is variables else part.over(variables)
            shape = () if name == "objective" else (part.size,)
            object.__setattr__(self, name, Polynomial(shared, shape))

    @property
    def variables(self) -> Variables:
        return self.objective.flat.variables

    @property
    def x(self) -> Polynomial:
        """All the variables as a vector, in the order of `variables.names`."""
        return as_vector(self.variables)

    @property
    def parts(self) -> tuple[Factored, Factored, Factored]:
        return self.objective.flat, self.inequalities.flat, self.equalities.flat

    @cached_property
    def occurring(self) -> Ints:
        """The variables that the objective or a constraint mentions, ascending."""
        return np.unique(np.concatenate([part.occurring for part in self.parts]))

    @cached_property
    def minimum_order(self) -> int:
        """The least relaxation order that covers every degree."""
        if self.is_quadratic:
            return 1
        return max(1, *((part.simplified.degree + 1) // 2 for part in self.parts))

    @property
    def is_quadratic(self) -> bool:
        """Whether no term, as written, has more than two factors."""
        return all(part.terms.degree <= 2 for part in self.parts)

    @property
    def is_boxed(self) -> bool:
        return bool(self.variables.bounded[self.occurring].all())

    def subject_to(self, constraints: Any) -> Problem:
        """This problem with more constraints."""
        present = [Constraint(self.inequalities, False), Constraint(self.equalities, True)]
        return _problem(self.sense, self.objective, [present, constraints])

    def mapped(self, change: Callable[[Factored], Factored]) -> Problem:
        """This problem with one change made to all its polynomials."""
        changed = (Polynomial(part, (part.size,)) for part in map(change, self.parts))
        return Problem(self.sense, *changed)

    def products(self, factors: Ints) -> Polynomial:
        """For each row of `factors`, the product of those inequalities; -1 stands for 1."""
        if not (factors >= 0).any():
            return self._ones(len(factors))
        padded = self.inequalities
        if not (factors >= 0).all():
            padded = concatenate([padded, self._ones(1)])
        product = padded[factors[:, 0]]
        for column in factors.T[1:]:
            product = product * padded[column]
        return product

    def _ones(self, count: int) -> Polynomial:
        return Polynomial.of_terms(self.variables, Terms.of_monomials(mono.constant(count)))

    def __repr__(self) -> str:
        lines = [f"{self.sense} {self.objective}"]
        if self.inequalities.size:
            lines.append(f"  subject to {self.inequalities} >= 0")
        if self.equalities.size:
            lines.append(f"  subject to {self.equalities} == 0")
        lines.append(f"  in {len(self.variables):,} variable{'s' * (len(self.variables) != 1)}")
        return "\n".join(lines)


def minimize(objective: Any, subject_to: Any = ()) -> Problem:
    """State a problem. Objective and constraints are built from `variables`, or from SymPy."""
    return _problem(Sense.MINIMIZE, objective, subject_to)


def maximize(objective: Any, subject_to: Any = ()) -> Problem:
    """Like `minimize`; a bound on this problem is an upper bound."""
    return _problem(Sense.MAXIMIZE, objective, subject_to)


def _problem(sense: Sense, objective: Any, subject_to: Any) -> Problem:
    objective = as_polynomial(objective)
    constraints = list(_flattened(subject_to))
    inequalities, equalities = (
        concatenate([[], *(c.expression.ravel() for c in constraints if c.is_equality == wanted)])
        for wanted in (False, True)
    )
    return Problem(sense, objective, inequalities, _without_common_factors(equalities))


def _without_common_factors(equalities: Polynomial) -> Polynomial:
    """Write 0.1 x^2 = 0.1 as x^2 = 1, and so for x^2 = x. With radii, a proof cannot see that the
    coefficients are one number, and that x has two values."""
    terms = equalities.flat.terms
    values, pairs = terms.coefficients, np.flatnonzero(terms.counts[terms.owners] == 2)
    first, second = pairs[::2], pairs[1::2]
    is_alike = (np.abs(values.mid[first]) == np.abs(values.mid[second])) & (
        values.radius[first] > 0
    )
    leading = mono.with_width(terms.monomials, max(terms.degree, 2))[second]
    is_square = (mono.degrees(leading) == 2) & (leading[:, -2] == leading[:, -1])
    is_alike &= is_square & (mono.degrees(terms.monomials[first]) < 2)
    first, second = first[is_alike], second[is_alike]
    if not len(first) or (exact := exact_values(values)) is None:
        return equalities
    is_equal = (abs(exact[first]) == abs(exact[second])) & (exact[first] != 0)
    chosen = np.append(first[is_equal], second[is_equal])
    places = np.arange(len(terms))
    places[chosen] = len(terms) + np.arange(len(chosen))
    signs = Enclosure.exact(np.where(exact[chosen] > 0, 1.0, -1.0))
    terms = terms.with_coefficients(Enclosure.concatenate([values, signs])[places])
    return Polynomial(equalities.flat.with_terms(terms), equalities.shape)


def _flattened(constraints: Any) -> Iterator[Constraint]:
    if isinstance(constraints, Constraint):
        yield constraints
    elif isinstance(constraints, bool | np.bool_):
        raise InputError(
            f"a constraint was evaluated to {constraints} before it arrived; "
            "write an equality between SymPy expressions as sympy.Eq(left, right)"
        )
    elif is_sympy(constraints):
        from momentsos.algebra.symbolic import constraint_from_sympy

        yield constraint_from_sympy(constraints)
    elif isinstance(constraints, Iterable) and not isinstance(constraints, Polynomial | str):
        for entry in constraints:
            yield from _flattened(entry)
    else:
        raise InputError(f"{constraints!r} is not a constraint; compare with <=, >= or ==")
