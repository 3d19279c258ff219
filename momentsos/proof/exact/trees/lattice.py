"""Rounding a bound up to a value that an objective in discrete variables can take."""

import math
from fractions import Fraction

from momentsos.proof.exact.polynomials import REAL, SPIN, Number, Ring
from momentsos.proof.exact.state import State


def rounded_up(state: State, least: Number) -> Number:
    """A bound that follows from `least`, by the objective as it was before any relaxation."""
    objective, factors, domains = state.unrelaxed or state.snapshot()
    ring = Ring(domains, state.ring.steps, state.ring.poll)
    objective = ring.substituted(objective, factors)
    is_discrete = all(domains[variable] != REAL for variable in objective.symbols)
    if abs(least) == math.inf or not is_discrete or any(objective.radius):
        return least
    # A product of spins is 1 plus an even number, and any other monomial is whole.
    spacing = 0
    low, high = objective.ends(())
    for monomial, coefficient in objective.mid.items():
        if monomial and all(domains[variable] == SPIN for variable in monomial):
            spacing = math.gcd(spacing, 2 * coefficient)
            low += coefficient
            high += coefficient
        elif monomial:
            spacing = math.gcd(spacing, coefficient)
    if not spacing:
        return least
    count = math.ceil((Fraction(least) * objective.denominator - high) / spacing)
    return max(least, Fraction(low + count * spacing, objective.denominator))
