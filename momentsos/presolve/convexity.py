"""Recognising convex and concave quadratic parts, and giving their squares variables."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from momentsos.algebra import Factored
from momentsos.algebra import monomials as mono
from momentsos.arrays import Floats, Ints, sum_by
from momentsos.model.problem import Problem
from momentsos.presolve.bound_tightening import propose_box
from momentsos.presolve.optional import optional
from momentsos.presolve.quadratic_parts import (
    POLICY,
    Decomposition,
    Form,
    from_blocks,
    from_factors,
)
from momentsos.proof.derivation import Derivation
from momentsos.proof.lemmas import Elimination, SquaredForms, Symmetry
from momentsos.proof.lemmas.forms import AffineForms
from momentsos.proof.lemmas.squared_forms import Entries
from momentsos.rigorous.enclosure import Enclosure, quietly


@optional
def with_squares(derivation: Derivation, *, concave: bool = False) -> Derivation:
    """With each convex block of products written as weighted squares of new real variables, which
    linear equalities define, and on the box that then follows. With `concave`, those blocks too.

    Convex refers to the objective, and to a constraint written as p <= 0. A restated inequality
    replaces the old one; an equality stays, beside its restated sides.
    """
    lemma = propose_squares(derivation.problem, concave=concave)
    if lemma is None or lemma.rows.all():
        substituted = _without_named_factors(derivation)
        if substituted is not derivation:
            other = propose_squares(substituted.problem, concave=concave)
            if other is not None and not other.rows.all():
                derivation = substituted
                lemma = other
    if lemma is None:
        return derivation
    derivation = derivation.then(lemma)
    box = propose_box(derivation.problem)
    return derivation if box is None else derivation.then(box)


@optional
def _without_named_factors(derivation: Derivation) -> Derivation:
    """With the objective's factors substituted that one linear equality alone defines. So x'y with
    y = C x shows as x'C x."""
    problem = derivation.problem
    count = len(problem.variables)
    rows = problem.objective.flat.terms.monomials
    equalities = problem.equalities.flat
    # After a symmetry the box may be all that states a variable's bounds, which would be lost.
    is_box_needed = any(isinstance(lemma, Symmetry) for lemma in derivation.lemmas)
    if rows.shape[1] != 2 or not equalities.size or is_box_needed:
        return derivation
    is_linear = equalities.terms.degrees == 1
    terms = equalities.take(np.flatnonzero(is_linear)).expanded
    terms = terms.where(mono.degrees(terms.monomials) == 1)
    variables = terms.monomials.ravel()
    is_named = problem.variables.is_real & (np.bincount(variables, minlength=count) == 1)
    is_named &= np.isin(np.arange(count), rows[(rows[:, 0] >= 0) & (rows[:, 0] != rows[:, 1])])
    is_named[problem.inequalities.flat.occurring] = False
    is_named[equalities.take(np.flatnonzero(~is_linear)).occurring] = False
    owners, first = np.unique(terms.owners[is_named[variables]], return_index=True)
    if 0 < len(owners) <= POLICY.largest_block:
        lemma = Elimination(
            np.flatnonzero(is_linear)[owners], variables[is_named[variables]][first]
        )
        return derivation.then(lemma)
    return derivation


@quietly
def propose_squares(problem: Problem, *, concave: bool) -> SquaredForms | None:
    """Each polynomial takes the first way that loses nothing to speak of, or else the best."""
    polynomials = Factored.concatenate(list(problem.polynomials()))
    rows, signs = _candidates(problem, polynomials)
    ways: list[Callable[[Factored], dict[int, Decomposition]]] = [
        partial(from_factors, concave=concave, only_sparse=True),
        partial(from_blocks, concave=concave, is_shifted=False),
        partial(from_blocks, concave=concave, is_shifted=True),
        partial(from_factors, concave=concave, only_sparse=False),
    ]
    best: dict[int, Decomposition] = {}
    slacks = np.zeros(len(rows))
    losses = np.full(len(rows), np.inf)
    for way in ways:
        if not len(waiting := np.flatnonzero(losses > POLICY.negligible_slack)):
            break
        chosen = polynomials.take(rows[waiting])
        signed = chosen.terms.coefficients * Enclosure.exact(signs[waiting][chosen.terms.owners])
        found = way(chosen.with_terms(chosen.terms.with_coefficients(signed)))
        parts = {int(waiting[owner]): part for owner, part in found.items() if _is_finite(part)}
        if not parts:
            continue
        _, needed = _lemma(problem, parts, rows, signs, slacks).rests(problem)
        for (target, part), slack in zip(parts.items(), needed.tolist(), strict=True):
            if slack < losses[target] * part.size:
                best[target] = part
                slacks[target] = slack
                losses[target] = slack / part.size
    parts = {
        target: best[target] for target in sorted(best) if losses[target] <= POLICY.largest_slack
    }
    if not parts:
        return None
    # Sums are enclosed a little differently among other polynomials, so the slacks get room.
    lemma = _lemma(problem, parts, rows, signs, 2 * slacks)
    return replace(lemma, slacks=np.maximum(lemma.slacks, lemma.rests(problem)[1]))


def _candidates(problem: Problem, polynomials: Factored) -> tuple[Ints, Ints]:
    """The rows and signs of the nonlinear polynomials p, the shortest if there are too many."""
    terms = polynomials.terms
    rows = np.flatnonzero(terms.degrees >= 2)
    lengths = sum_by(terms.owners, polynomials.expanded_counts, terms.size)[rows]
    order = np.argsort(lengths, kind="stable")
    rows = np.sort(rows[order[np.cumsum(lengths[order]) <= POLICY.most_terms]])
    from_above = rows[np.append(True, problem.ceilings == 0)[rows]]
    from_below = rows[rows > 0]
    return np.append(from_above, from_below), np.repeat([1, -1], [len(from_above), len(from_below)])


def _is_finite(part: Decomposition) -> bool:
    """Whether nothing has overflowed or underflowed."""
    return 0 < part.size < np.inf and all(0 < size < np.inf for _, size, _ in part.members)


def _lemma(
    problem: Problem, parts: dict[int, Decomposition], rows: Ints, signs: Ints, slacks: Floats
) -> SquaredForms:
    """For the candidates that `parts` names. Equal forms share one variable."""
    count = len(problem.variables)
    forms: dict[Form, int] = {}

    def variable_of(form: Form) -> int:
        is_plain = len(form) == 1 and form[0][1] == 1
        return form[0][0] if is_plain else forms.setdefault(form, count + len(forms))

    listed = list(enumerate(parts.values()))
    squares = [
        (k, variable_of(form), weight) for k, part in listed for form, weight in part.squares
    ]
    members = np.array([(k, *member) for k, part in listed for member in sorted(part.members)])
    entries = np.array([entry for form in forms for entry in form]).reshape(-1, 2)
    counts = np.array([len(form) for form in forms], dtype=np.int64)
    targets = np.array(list(parts))
    return SquaredForms(
        forms=AffineForms(counts, entries[:, 0].astype(np.int64), entries[:, 1].copy()),
        rows=rows[targets],
        signs=signs[targets],
        slacks=slacks[targets],
        squares=_entries(np.array(squares)),
        members=_entries(members),
        is_centred=members[:, 3] == 1,
        kept=np.setdiff1d(np.arange(problem.inequalities.size), rows[targets] - 1),
    )


def _entries(table: Floats) -> Entries:
    return Entries(table[:, 0].astype(np.int64), table[:, 1].astype(np.int64), table[:, 2].copy())
