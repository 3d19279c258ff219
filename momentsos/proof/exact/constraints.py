"""The lemmas that add or drop constraints. Each changes the state in place."""

import math
from fractions import Fraction
from itertools import combinations, islice

from momentsos.proof.exact.outcomes import require
from momentsos.proof.exact.polynomials import SPIN, Poly
from momentsos.proof.exact.state import Record, State, columns, picked


def selection(state: State, lemma: Record) -> None:
    """Keep only the listed constraints."""
    state.inequalities = picked(state.inequalities, lemma["inequalities"].tolist())
    state.equalities = picked(state.equalities, lemma["equalities"].tolist())


def cutoff(state: State, lemma: Record) -> None:
    """Add value - objective >= 0, and note that nothing above the value follows."""
    require(len(lemma["value"]) == 1, "a cutoff is not one number")
    value = Fraction(lemma["value"].item())
    state.inequalities.append(state.ring.total([Poly.constant(value), -state.objective]))
    state.cutoff = min(state.cutoff, value)


def bound_products(state: State, lemma: Record) -> None:
    """Keep the listed inequalities, and add (x - lower)(upper - x) for each variable."""
    state.inequalities = picked(state.inequalities, lemma["kept"].tolist()) + [
        state.ring.times(state.bound(variable, False), state.bound(variable, True))
        for variable in lemma["variables"].tolist()
    ]


def linear_bounds(state: State, lemma: Record) -> None:
    """Keep the listed inequalities, and add each x - lower and then each upper - x."""
    state.inequalities = picked(state.inequalities, lemma["kept"].tolist()) + [
        state.bound(variable, is_upper)
        for is_upper in (False, True)
        for variable in lemma["variables"].tolist()
    ]


def rlt_products(state: State, lemma: Record) -> None:
    """Add products of two factors, each an inequality or a bound."""
    require(lemma["pairs"].shape[1] == 2, "a product has not two factors")
    present = len(state.inequalities)
    count = len(state.box)

    def factor(number: int) -> Poly:
        require(0 <= number < present + 2 * count, "an index is out of range")
        if number < present:
            return state.inequalities[number]
        is_upper, variable = divmod(number - present, count)
        return state.bound(variable, bool(is_upper))

    state.inequalities += [state.product(*map(factor, pair)) for pair in lemma["pairs"].tolist()]


def equality_products(state: State, lemma: Record) -> None:
    """Add each of these equalities times its variable."""
    pairs = columns(lemma, "equalities", "variables")
    equalities = picked(state.equalities, (number for number, _ in pairs))
    variables = picked(range(len(state.box)), (variable for _, variable in pairs))
    state.equalities += [
        state.ring.times(state.expanded(equality), Poly.affine(0, 1, variable))
        for equality, variable in zip(equalities, variables, strict=True)
    ]


def spin_cuts(state: State, lemma: Record) -> None:
    """Add inequalities that hold for all spins, as a cycle or a sum is odd."""
    cuts = columns(lemma, "is_cycle", "lengths")
    members = columns(lemma, "nodes", "signs")
    lengths = [length for _, length in cuts]
    spins = state.ring.two_valued
    require(min(lengths, default=1) >= 1 and sum(lengths) == len(members), "wrong lengths of cuts")
    require(all(v == -1 or spins.get(v) == SPIN for v, _ in members), "a cut's node is not a spin")
    require(all(sign in (1, -1) for _, sign in members), "a cut's sign is not 1 or -1")
    remaining = (((node,) if node >= 0 else (), sign) for node, sign in members)
    for is_cycle, length in cuts:
        state.ring.spend(10 + 4 * length * (1 if is_cycle else length))
        cut = list(islice(remaining, length))
        if is_cycle:
            require(math.prod(sign for _, sign in cut) == -1, "a cut is not odd")
            steps = zip(cut, cut[1:] + cut[:1], strict=True)
            terms = [((), length - 2), *((y + z, -sign) for (y, sign), (z, _) in steps)]
        else:
            require(length % 2, "a cut is not odd")
            terms = [
                ((), length // 2),
                *((y + z, s * t) for (y, s), (z, t) in combinations(cut, 2)),
            ]
        state.inequalities.append(Poly.of((state.ring.monomial(m), c, 0) for m, c in terms))
