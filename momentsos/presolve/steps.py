"""The sequence of presolve steps."""

from dataclasses import dataclass

import numpy as np

from momentsos.algebra import Domain
from momentsos.arrays import Ints
from momentsos.model.problem import Problem
from momentsos.presolve.bound_products import propose_bound_products, propose_linear_bounds
from momentsos.presolve.elimination import propose_elimination, without_objective_variable
from momentsos.presolve.linear_box import propose_linear_narrowing
from momentsos.presolve.redundancy import propose_selection
from momentsos.presolve.scaling import propose_balancing, propose_rescaling, with_room
from momentsos.proof.certificate import Cutoff, Digits, LinearBounds, Selection, TwoValued
from momentsos.proof.derivation import Derivation
from momentsos.proof.floating.lemmas import two_valued_equalities
from momentsos.runtime.stages import stage

_MOST_DIGITS = (300, 14, 9)
"""In all, for a least order of 1, of 2, and above."""
_MOST_DIGITS_EACH, _LARGEST_INTEGER = 12, 2.0**48
_MOST_ELIMINATIONS, _MOST_LINEAR_ROUNDS = 40, 3


@dataclass(frozen=True)
class Presolve:
    reformulate: bool = True
    """Without it, real variables and constraints stay as written, and a box serves the proof."""
    substitute: bool = True
    """Whether variables and constraints may go."""
    shift: bool = True
    """Without it, real variables are only scaled, which keeps their monomials."""
    is_linear: bool = False
    """A linear program gets the box as linear bounds."""

    @property
    def may_substitute(self) -> bool:
        return self.reformulate and self.substitute

    @stage("presolve")
    def __call__(self, problem: Problem, cutoff: Cutoff | None = None) -> Derivation:
        """If the box is empty, the derivation ends there."""
        derivation = Derivation.start(problem)
        equalities, variables, _ = two_valued_equalities(derivation.problem)
        if len(equalities):
            _, first = np.unique(variables, return_index=True)
            derivation = derivation.then(TwoValued(equalities[first]))
        if self.may_substitute:
            derivation = without_objective_variable(_without_repeats(derivation))
        if cutoff is not None:
            return self.within(derivation.then(cutoff), derivation.problem)
        derivation = self.boxed(derivation)
        return derivation if derivation.is_contradictory else self.finished(derivation)

    @stage("presolve")
    def within(self, derivation: Derivation, base: Problem) -> Derivation:
        """On the box that more constraints give, with only those of `base`.

        A cutoff would tie all the objective's variables into one clique.
        """
        derivation = self.boxed(derivation)
        if derivation.is_contradictory:
            return derivation
        kept = Selection(np.arange(base.inequalities.size), np.arange(base.equalities.size))
        return self.finished(derivation.then(kept))

    def boxed(self, derivation: Derivation) -> Derivation:
        """By propagation, and by linear programs for what that leaves open."""
        for remaining in reversed(range(_MOST_LINEAR_ROUNDS + 1 if self.reformulate else 1)):
            if derivation.implied_box is None:
                return derivation.examined()
            derivation = derivation.then(with_room(derivation.implied_box))
            if not (remaining and (narrowing := propose_linear_narrowing(derivation.problem))):
                break
            derivation = derivation.then(narrowing)
        return derivation

    def finished(self, derivation: Derivation) -> Derivation:
        """All that follows a new box."""
        table = derivation.problem.variables
        integers = _integers_to_write(derivation.problem)
        if (table.domains == Domain.INTEGER).any():
            derivation = derivation.then(Digits(integers))
        if rescaling := propose_rescaling(
            derivation.problem, binaries_only=not self.reformulate, centre=self.shift
        ):
            derivation = derivation.then(rescaling)
        if self.may_substitute and (balancing := propose_balancing(derivation.problem)):
            derivation = derivation.then(balancing)
        if self.is_linear:
            return derivation.then(propose_linear_bounds(derivation.problem))
        if self.may_substitute:
            derivation = _without_repeats(derivation)
        if self.reformulate and (products := propose_bound_products(derivation.problem)):
            derivation = derivation.then(products)
        return _reduced(derivation, integers) if self.may_substitute else derivation


def _integers_to_write(problem: Problem) -> Ints:
    table = problem.variables
    integers = np.flatnonzero(
        (table.domains == Domain.INTEGER)
        & (np.maximum(-table.lower, table.upper) < _LARGEST_INTEGER)
    )
    if not len(integers):
        return integers
    digits = np.frexp((np.floor(table.upper) - np.ceil(table.lower))[integers])[1]
    order, most = np.argsort(digits, kind="stable"), _MOST_DIGITS[min(problem.minimum_order, 3) - 1]
    fits = (np.cumsum(digits[order]) <= most) & (digits[order] <= _MOST_DIGITS_EACH)
    return np.sort(integers[order[fits]])


def _without_repeats(derivation: Derivation) -> Derivation:
    selection = propose_selection(derivation.problem)
    return derivation if selection is None else derivation.then(selection)


def _reduced(derivation: Derivation, integers: Ints) -> Derivation:
    """Without the variables that linear equalities define, and without what that makes void."""
    steps = len(derivation.steps)
    for _ in range(_MOST_ELIMINATIONS):
        if not (elimination := propose_elimination(derivation.problem, integers)):
            break
        # The product of a variable's bounds alone would leave no linear factors.
        problem, chosen = derivation.problem, elimination.variables
        is_long = problem.equalities[elimination.equalities].flat.expanded.counts > 3
        if len(boxed := chosen[is_long & problem.variables.bounded[chosen]]):
            derivation = derivation.then(LinearBounds(np.arange(problem.inequalities.size), boxed))
        derivation = _without_repeats(derivation.then(elimination))
    return derivation.examined() if len(derivation.steps) > steps else derivation
