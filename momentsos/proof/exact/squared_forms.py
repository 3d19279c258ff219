"""The lemma that restates quadratic parts as squares. It changes the state in place."""

import math
from collections import defaultdict
from fractions import Fraction

from momentsos.proof.exact.forms import affine_forms
from momentsos.proof.exact.outcomes import UndecidedError, require
from momentsos.proof.exact.polynomials import REAL, Monomial, Poly
from momentsos.proof.exact.ranges import above, is_infinite
from momentsos.proof.exact.state import Record, State, columns, picked

Members = dict[int, tuple[Fraction, bool]]
"""By variable: its typical size, and whether its linear term is part of the residue."""

_STEPS_PER_TERM = 40


def squared_forms(state: State, lemma: Record) -> None:
    """Give each form a variable, and replace polynomials by ones that are no greater."""
    ring = state.ring
    count = len(state.box)
    forms = affine_forms(state, lemma["forms"])
    targets = columns(lemma, "rows", "signs", "slacks")
    require([row for row, _, _ in targets].count(0) <= 1, "the objective is restated twice")
    names = [Poly.affine(0, 1, variable) for variable in range(count + len(forms))]
    meanings = names[:count] + forms
    squares: list[list[tuple[int, Poly]]] = [[] for _ in targets]
    for owner, variable, weight in columns(lemma["squares"], "owners", "variables", "values"):
        require(0 <= variable < len(names), "an index is out of range")
        picked(squares, [owner])[0].append((variable, Poly.constant(weight)))

    def total(listed: list[tuple[int, Poly]], roots: list[Poly]) -> Poly:
        return ring.total(ring.times(ring.times(roots[v], w), roots[v]) for v, w in listed)

    rows = [state.objective, *state.inequalities, *state.equalities]
    added = []
    members = _members(lemma, len(targets), count)
    for (row, sign, slack), listed, chosen in zip(targets, squares, members, strict=True):
        allowed = (1,) if row == 0 else (-1,) if row <= len(state.inequalities) else (1, -1)
        require(sign in allowed, "a polynomial is bounded on the wrong side")
        old = state.expanded(picked(rows, [row])[0])
        difference = ring.total([old if sign == 1 else -old, -total(listed, meanings)])
        rest = _without_residue(state, difference, chosen, Fraction(slack))
        new = ring.total([rest, total(listed, names), Poly.constant(-slack)])
        if row == 0:
            state.objective = new
        else:
            added.append(-new)
    state.inequalities = picked(state.inequalities, lemma["kept"].tolist()) + added
    state.equalities += [ring.total([forms[k], -y]) for k, y in enumerate(names[count:])]
    mark = "#" * (1 + max((name.count("#") for name in state.names), default=0))
    state.names += [f"form{mark}{number}" for number in range(len(forms))]
    state.box |= dict.fromkeys(range(count, len(names)), (-math.inf, math.inf))
    ring.declare(ring.domains + [REAL] * len(forms))


def _members(lemma: Record, target_count: int, variable_count: int) -> list[Members]:
    record = lemma["members"] | {"is_centred": lemma["is_centred"]}
    members: list[Members] = [{} for _ in range(target_count)]
    for owner, variable, size, is_centred in columns(
        record, "owners", "variables", "values", "is_centred"
    ):
        require(0 <= variable < variable_count, "an index is out of range")
        require(size > 0, "a member's size is not positive")
        picked(members, [owner])[0][variable] = Fraction(size), is_centred
    return members


def _without_residue(state: State, poly: Poly, members: Members, slack: Fraction) -> Poly:
    """The residue is at least -lost - sum(deficit_i x_i^2), as 2 |a b| <= a^2 t + b^2 / t."""
    state.ring.spend(_STEPS_PER_TERM * len(poly))
    residue: list[Monomial] = [
        monomial
        for monomial in poly.monomials
        if all(variable in members for variable in monomial)
        and (len(monomial) == 2 or (len(monomial) == 1 and members[monomial[0]][1]))
    ]
    deficits = defaultdict[int, Fraction](Fraction)
    lost = Fraction(0)
    for monomial in residue:
        low, high = poly.interval(monomial)
        half = max(-low, high) / 2
        first = monomial[0]
        last = monomial[-1]
        if len(monomial) == 1:
            lost += half * members[last][0]
            deficits[last] += Fraction(above(half / members[last][0]))
        elif first == last:
            deficits[last] -= low
        else:
            ratio = members[first][0] / members[last][0]
            deficits[first] += Fraction(above(half / ratio))
            deficits[last] += Fraction(above(half * ratio))
    wanting = {variable: deficit for variable, deficit in deficits.items() if deficit > 0}
    reaches = {v: max(-state.box[v][0], state.box[v][1]) for v in wanting}
    if any(map(is_infinite, reaches.values())) or (
        lost + sum(deficit * reaches[v] ** 2 for v, deficit in wanting.items()) > slack
    ):
        raise UndecidedError("squares were not found to match their polynomial")
    return poly.without(residue)
