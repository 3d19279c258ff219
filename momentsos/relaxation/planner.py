"""From a choice of relaxation to one that is known to fit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from momentsos.algebra import Polynomial, Terms
from momentsos.algebra import monomials as mono
from momentsos.algebra.fingerprints import Keys
from momentsos.algebra.terms import NO_TERMS
from momentsos.errors import InputError
from momentsos.linalg.sets import Sets
from momentsos.model.problem import Problem
from momentsos.options import Options
from momentsos.presolve import Presolve
from momentsos.presolve.bound_products import implying_balls
from momentsos.proof.certificate import BoundProducts
from momentsos.proof.derivation import Derivation
from momentsos.relaxation.assembly import least_moment_dimensions, matrix_dimensions
from momentsos.relaxation.decoupling import decoupled
from momentsos.relaxation.entries import lay_out
from momentsos.relaxation.plan import Choice, Relaxation
from momentsos.relaxation.sizes import clique_dimensions
from momentsos.relaxation.vanishing import without_vanishing_rows
from momentsos.runtime.stages import stage
from momentsos.sdp import Dimensions
from momentsos.sparsity.correlative import Cliques
from momentsos.sparsity.cover import Cover
from momentsos.sparsity.krivine import krivine_pattern
from momentsos.sparsity.pattern import Batch, Pattern
from momentsos.sparsity.selection import listed, monomial_rows, variable_positions
from momentsos.sparsity.supports import supports
from momentsos.sparsity.symmetry import sign_symmetries, split_by_sign
from momentsos.sparsity.terms import require_lookups, term_sparse

_MOST_FOR_REDUCTION_AT_ORDER_1 = 45
"""With more variables the full basis is kept, as the much smaller matrix form needs it."""
_MOST_FOR_VANISHING = 3000
"""Multipliers times blocks."""


class Planner:
    """Every method that sizes or builds a relaxation raises TooLargeError if it would not fit."""

    def __init__(self, derivation: Derivation, options: Options, presolve: Presolve) -> None:
        self.derivation, self.options, self.presolve = derivation, options, presolve
        self.problem, self._cliques = derivation.problem, dict[int, Cliques]()
        self._estimates: dict[Choice, Dimensions] = {}

    @staticmethod
    def of(problem: Problem, options: Options, *, substitute: bool = True) -> "Planner":
        """Cliques, bases and subsets speak of the user's variables, which must then stay."""
        if not isinstance(problem, Problem):
            kind = type(problem).__name__
            raise InputError(
                f"expected a problem from minimize, maximize, maxcut or read, not {kind}"
            )
        is_named = options.has_rule or options.cliques is not None or options.bases is not None
        presolve = Presolve(
            reformulate=options.presolve,
            substitute=substitute and not is_named,
            shift=not options.names_monomials,
            is_linear=options.krivine is not None,
        )
        return Planner(presolve(problem), options, presolve)

    @cached_property
    def first_order(self) -> int:
        least, order = self.problem.minimum_order, self.options.order
        if order is not None and order < least:
            raise InputError(
                f"order {order} is below the minimum of {least} for a problem of degree "
                f"{max(part.simplified.degree for part in self.derivation.original.parts)}"
            )
        return least if order is None else int(order)

    @cached_property
    def symmetries(self) -> Keys:
        return sign_symmetries(self.problem)

    @stage("assembly")
    def cliques(self, choice: Choice) -> Cliques:
        """Those of a refined relaxation have room for the next order."""
        if not choice.has_cliques:
            return Cliques.dense(self.problem)
        options, problem = self.options, self.problem
        order = choice.order + bool(choice.refinement)
        if order not in self._cliques and options.cliques is not None:
            given = [
                variable_positions(own, problem.variables)
                for own in listed(options.cliques, "cliques")
            ]
            self._cliques[order] = Cliques.given(problem, Sets.of(given or [[]]))
        elif order not in self._cliques:
            self._cliques[order] = Cliques.found(
                problem, order, options.chordal, merge=options.merges_cliques
            )
        return self._cliques[order]

    def estimate(self, choice: Choice) -> Dimensions:
        """The size without term sparsity or refinement, found without listing a long basis."""
        if choice not in self._estimates:
            self._estimates[choice] = self._estimate(choice)
        return self._estimates[choice]

    @stage("assembly")
    def _estimate(self, choice: Choice) -> Dimensions:
        cliques = self.cliques(choice)
        if choice.order == 1 and len(cliques.sets) == 1:
            pattern = Cover.holding(self.problem, cliques.sets, 1).pattern(self.problem)
            if found := matrix_dimensions(self.problem, pattern):
                return found
        orders = np.full(len(cliques.sets), choice.order)
        return clique_dimensions(self.problem, cliques, orders, self.symmetries)

    def require_fit(self, choice: Choice) -> None:
        estimate = self.estimate(choice)
        self._require_memory(choice, estimate)

    @stage("assembly")
    def plan(self, choice: Choice, derivation: Derivation | None = None) -> Relaxation:
        """An unrefined relaxation, or one of a problem to which `derivation` has added cuts."""
        derivation = derivation or self.derivation
        cover = Cover.holding(derivation.problem, self.cliques(choice).sets, choice.order)
        return self.build(choice, cover, derivation=derivation)

    @stage("assembly")
    def linear_program(self, degree: int) -> Relaxation:
        problem, options = self.problem, self.options
        if degree < (least := max(part.simplified.degree for part in problem.parts)):
            raise InputError(f"the Krivine degree {degree} is below the problem's degree {least}")
        sparsity = "dense" if options.structure == "dense" else "correlative"
        choice = Choice((degree + 1) // 2, sparsity, krivine=degree)
        cliques = self.cliques(choice).sets
        pattern = krivine_pattern(problem, cliques, degree)
        # Ordering the Schur matrix of a program that cannot fit would take minutes.
        most = mono.basis_size(
            problem.variables.domains[cliques[int(cliques.sizes.argmax())]], degree
        )
        rough = replace(least_moment_dimensions(problem, pattern), constraints=most)
        self._require_memory(choice, rough)
        relaxation = Relaxation(self.derivation, options, choice, cliques, pattern, pattern)
        self._require_memory(choice, relaxation.dimensions, relaxation.solver)
        return relaxation

    @stage("assembly")
    def build(
        self,
        choice: Choice,
        cover: Cover,
        extra: Sequence[Batch] = (),
        derivation: Derivation | None = None,
    ) -> Relaxation:
        """The cover begins with the choice's cliques."""
        derivation = derivation or self.derivation
        self._require_listable(choice, cover)
        if self.options.presolve and len(cover.sets) > 1:
            derivation, cover = _with_redundant_balls(derivation, cover)
        return self.on_cover(choice, cover, extra, derivation)

    @stage("assembly")
    def on_cover(
        self,
        choice: Choice,
        cover: Cover,
        extra: Sequence[Batch] = (),
        derivation: Derivation | None = None,
    ) -> Relaxation:
        """With no constraint added."""
        options, cliques, derivation = (
            self.options,
            self.cliques(choice),
            derivation or self.derivation,
        )
        problem = derivation.problem
        outline = pattern = self._outline(choice, problem, cover, extra)
        is_large = cover.sets.sizes.max() > _MOST_FOR_REDUCTION_AT_ORDER_1
        is_large = is_large and matrix_dimensions(problem, outline) is not None
        if len(cover.equalities) and not (choice.has_term_graphs or is_large):
            pattern = self._outline(choice, problem, cover, extra, reduced=True)
        if matrix_dimensions(problem, pattern) is None:
            whole = pattern
            if (
                len(cover.equalities) * sum(batch.count for batch in pattern.blocks)
                <= _MOST_FOR_VANISHING
            ):
                pattern = without_vanishing_rows(problem, pattern)
            bits = self.symmetries if problem is self.problem else sign_symmetries(problem)
            if (pattern := split_by_sign(problem, pattern, bits)) is not whole:
                pattern = pattern.without_repeats()
            self._require_memory(choice, least_moment_dimensions(problem, pattern))
            if choice.has_term_graphs or choice.refinement:
                pattern = decoupled(problem, pattern)
        raised = cover.sets.take(np.flatnonzero(cover.orders > choice.order))
        relaxation = Relaxation(derivation, options, choice, cliques.sets, outline, pattern, raised)
        self._require_memory(choice, relaxation.dimensions, relaxation.solver)
        return relaxation

    def _outline(
        self,
        choice: Choice,
        problem: Problem,
        cover: Cover,
        extra: Sequence[Batch],
        *,
        reduced: bool = False,
    ) -> Pattern:
        options, outline = self.options, cover.pattern(problem, reduced=reduced)
        if options.bases is not None:
            rows = (
                monomial_rows(basis, problem.variables) for basis in listed(options.bases, "bases")
            )
            given = [Batch.sharing(basis, np.array([-1])) for basis in rows]
            weighted = [batch.take(~batch.unweighted) for batch in outline.blocks]
            outline = Pattern.of([*given, *weighted], outline.multipliers)
            _require_objective_in(problem, outline)
        elif choice.has_term_graphs:
            method = "maximal" if options.closure == "block" else options.chordal
            outline = term_sparse(problem, outline, choice.sparse_order, method)
        if len(cover.sets) == 1 and not extra:
            return outline
        return Pattern.of([*outline.blocks, *extra], outline.multipliers).without_repeats()

    def _require_listable(self, choice: Choice, cover: Cover) -> None:
        if cover.orders.max() == 1 and len(cover.sets) == 1 and not choice.has_term_graphs:
            return
        cliques = self.cliques(choice)
        added = np.zeros(len(cover.sets) - len(cliques.sets), dtype=np.int64)
        everything = Cliques(cover.sets, np.append(cliques.shared_sizes, added))
        estimate = clique_dimensions(self.problem, everything, cover.orders, self.symmetries)
        if choice.has_term_graphs or self.options.bases is not None:
            require_lookups(2 * estimate.entries, max(estimate.blocks))
        else:
            self._require_memory(choice, estimate)

    def _require_memory(self, choice: Choice, dimensions: Dimensions, solver: str = "") -> None:
        """Without a solver, for a first estimate that any would have to meet."""
        if not solver:
            general = "splitting" if self.options.solver == "splitting" else "auto"
            solver = dimensions.solver(general, self.options.memory_limit)
        ideas = ["a lower level", "adaptive subsets"] if choice.refinement else []
        ideas += ["a lower order"] * (choice.order > self.problem.minimum_order)
        ideas += ["the sparsity both"] * (choice.sparsity != "both")
        ideas = ["a lower degree"] if choice.krivine else ideas
        advice = f"Try {', '.join(ideas)}{', or ' * bool(ideas)}fewer variables."
        dimensions.require_memory(
            solver, self.options.memory_limit, f"the relaxation ({choice})", advice
        )


def _require_objective_in(problem: Problem, pattern: Pattern) -> None:
    terms = problem.objective.flat.expanded
    present = lay_out(problem, pattern, NO_TERMS).monomials
    missing = terms.monomials[mono.find(present, terms.monomials) < 0]
    if len(missing):
        term = Polynomial.of_terms(problem.variables, Terms.of_monomials(missing[:1]))[0]
        raise InputError(f"no product of the bases gives the objective's term {term}")
    if not pattern.blocks:
        raise InputError("bases must hold at least one monomial")


def _with_redundant_balls(derivation: Derivation, cover: Cover) -> tuple[Derivation, Cover]:
    """Where a set holds a variable but not the ball that bounds it, add the product of its bounds.

    Every set is then compact on its own, which the sparse hierarchy needs in order to converge.
    """
    problem, count = derivation.problem, len(cover.sets)
    members, balls = implying_balls(problem)
    holders = cover.sets.transposed(len(problem.variables)).take(members)
    balls, ball_of = np.unique(balls, return_inverse=True)
    extents = Sets.concatenate([supports(part) for part in problem.parts[1:]]).take(balls)
    inside, around = cover.sets.supersets(extents)
    has_ball = np.isin(ball_of[holders.owners] * count + holders.items, inside * count + around)
    places = members[holders.owners] * count + holders.items
    lacking, sets = np.divmod(
        np.setdiff1d(places[cover.orders[holders.items] > 1], places[has_ball]), count
    )
    if not len(sets):
        return derivation, cover
    variables, numbers = np.unique(lacking, return_inverse=True)
    present = problem.inequalities.size
    pairs = np.vstack([cover.inequalities, np.column_stack([present + numbers, sets])])
    lemma = BoundProducts(np.arange(present), variables)
    return derivation.then(lemma), replace(cover, inequalities=pairs)
