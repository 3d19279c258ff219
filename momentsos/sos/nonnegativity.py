"""One constraint "nonnegative on a set": its relaxation, and its proof for given values."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from momentsos.algebra import Polynomial, as_polynomial
from momentsos.algebra import monomials as mono
from momentsos.errors import InputError, TooLargeError
from momentsos.linalg.sets import Sets
from momentsos.model.problem import Problem
from momentsos.options import Options
from momentsos.proof.certificate import Certificate, Identity
from momentsos.proof.derivation import Derivation
from momentsos.relaxation.assembly import matrix_dimensions
from momentsos.relaxation.margin import margin_polynomial, without_forced_zeros
from momentsos.relaxation.planner import Planner
from momentsos.relaxation.vanishing import without_vanishing_rows
from momentsos.rigorous.enclosure import Enclosure
from momentsos.search.api import first_relaxation
from momentsos.sos.unknowns import Unknowns, fixed, split
from momentsos.sparsity.cover import bases_on
from momentsos.sparsity.pattern import Batch, Pattern
from momentsos.sparsity.supports import supports

_MOST_PRODUCTS = 100_000
_LARGEST_TO_PRUNE_AT_ORDER_1 = 45
"""A shorter basis rules out the matrix form, which a larger block needs."""


@dataclass(frozen=True)
class Statement:
    """The problem's objective is nonnegative wherever its constraints hold."""

    problem: Problem
    products: int
    options: dict[str, Any]


class Nonnegativity:
    """The relaxation is planned for random values of the decision variables, so that its sparsity
    and its symmetries suit all values."""

    def __init__(self, statement: Statement, unknowns: Unknowns) -> None:
        given, options = statement.problem, statement.options
        self.parts, width = split(given.objective, unknowns), len(unknowns) + 1
        constraints = [split(part, unknowns) for part in (given.inequalities, given.equalities)]
        if any((part.flat.terms.owners % width).any() for part in constraints):
            raise InputError("the set after `where` cannot depend on decision variables")
        weights = Enclosure.exact(np.random.default_rng(0).uniform(1, 2, width))
        generic = fixed(self.parts, weights)
        self.stated = Problem(given.sense, generic, *(part[:, 0] for part in constraints))
        if Options.of(options).is_automatic:
            options = options | {"order": self.stated.minimum_order}
        planner = Planner.of(self.stated, Options.of(options), substitute=False)
        self.relaxation = relaxation = first_relaxation(planner)
        self.problem = problem = relaxation.problem
        self.working = Polynomial(relaxation.derivation.frame.to_working(self.parts), (width,))
        pattern = relaxation.pattern
        if statement.products > 1:
            more = _products(problem, relaxation.clique_sets, relaxation.order, statement.products)
            pattern = Pattern.of([*pattern.blocks, *more], pattern.multipliers)
        self.pattern = _pruned(problem, without_vanishing_rows(problem, pattern))

    @property
    def suits_matrix_form(self) -> bool:
        has_face = any(batch.size > 1 for batch in self.pattern.multipliers)
        return not has_face and matrix_dimensions(self.problem, self.pattern) is not None

    def with_margin(self, margin: float) -> Polynomial:
        """The parts in the working variables, less what is to absorb the errors of the proof."""
        if not margin:
            return self.working
        has_one = any(
            (mono.degrees(batch.bases[batch.unweighted]) == 0).any()
            for batch in self.pattern.blocks
        )
        reserve = margin_polynomial(self.problem, self.pattern) + float(has_one)
        return self.working - reserve * as_polynomial(margin * np.eye(1, len(self.working))[0])

    def derivation_at(self, values: Enclosure) -> Derivation:
        """Every lemma is checked again, on the polynomial with these values."""
        start = Derivation.start(replace(self.stated, objective=fixed(self.parts, values)))
        return reduce(Derivation.then, self.relaxation.derivation.lemmas, start)

    def prove(self, values: Enclosure, identity: Identity) -> Certificate | None:
        """A lower bound on the polynomial with these values, or that the set is empty."""
        derivation = self.derivation_at(values)
        if self.relaxation.derivation.is_contradictory:
            return derivation.prove_infeasible(None)
        if identity.diagonal is not None:
            remains = np.isin(self.problem.occurring, derivation.problem.occurring)
            identity = replace(identity, diagonal=identity.diagonal[np.append(True, remains)])
        found = derivation.prove_bound(identity)
        if not shows_nonnegative(found):
            # A polynomial that touches zero leaves no room for errors, but its terms may suffice.
            plain = derivation.prove_bound(Identity((), ()))
            return plain if shows_nonnegative(plain) else found
        return found


def shows_nonnegative(certificate: Certificate | None) -> bool:
    return certificate is not None and (certificate.bound is None or certificate.bound >= 0)


def _pruned(problem: Problem, pattern: Pattern) -> Pattern:
    is_large = max(pattern.block_counts, default=0) > _LARGEST_TO_PRUNE_AT_ORDER_1
    if problem.is_boxed or (is_large and matrix_dimensions(problem, pattern)):
        return pattern
    smaller = without_forced_zeros(problem, pattern, has_bound=False)
    return smaller if smaller.blocks else pattern


def _products(problem: Problem, cliques: Sets, order: int, most: int) -> Iterator[Batch]:
    """Stengle's blocks: for each product of 2 to `most` inequalities within a clique."""
    inequalities = problem.inequalities.flat
    degrees = inequalities.simplified.degrees
    within = Sets.of_pairs(*cliques.supersets(supports(inequalities))[::-1], len(cliques))
    for count in range(2, min(most, 2 * order) + 1):
        if sum(comb(size, count) for size in within.sizes.tolist()) > _MOST_PRODUCTS:
            raise TooLargeError(
                f"there are over {_MOST_PRODUCTS:,} products of {count} inequalities; "
                "allow fewer factors with `products`"
            )
        listed = [(k, *own) for k, held in enumerate(within) for own in combinations(held, count)]
        rows = np.array(listed, dtype=np.int64).reshape(-1, count + 1)
        rooms = order - (degrees[rows[:, 1:]].sum(axis=1) + 1) // 2
        rows, rooms = rows[rooms >= 0], rooms[rooms >= 0]
        for which, bases in bases_on(cliques, rows[:, 0], rooms, problem.variables.domains):
            yield Batch(rows[which, 1:], bases)
