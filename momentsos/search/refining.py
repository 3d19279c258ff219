"""Sequences of relaxations between two orders. Each is chosen from the outcome of the last."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from momentsos.algebra import Domain
from momentsos.arrays import Floats
from momentsos.heuristics.sampling import first_order_factor
from momentsos.model.moments import Moments
from momentsos.proof.certificate import Identity
from momentsos.relaxation.plan import Choice, Relaxation
from momentsos.relaxation.planner import Planner
from momentsos.search.proving import Outcome
from momentsos.sparsity.cover import Cover
from momentsos.sparsity.rules import RULES, level_by_mismatch
from momentsos.sparsity.sublevel import Sublevel
from momentsos.tighten.products import ProductPool

Rounds = Generator[Relaxation, Outcome, None]
"""Yields a relaxation and is sent its outcome."""

_DEFAULT_CUT_LEVEL, _DEFAULT_SUBSET_LEVEL = 7, 6
_QUICK_INTERIOR = 0.3
"""Seconds up to which a round of cuts is solved accurately."""


def sublevel_rounds(planner: Planner) -> Rounds:
    """The subsets of a rule: one round, or more if the rule is to see moments."""
    options, frame = planner.options, planner.derivation.frame
    rule = options.subsets or "ordered"
    words = f"{rule if isinstance(rule, str) else 'custom'} subsets"
    if options.level is not None and not callable(options.level):
        words = f"level {options.level}, {words}"
    sparsity = "correlative" if options.structure == "auto" else options.structure
    choice = Choice(planner.first_order, sparsity, options.sparse_order or 1, words)
    sublevel = Sublevel(
        planner.problem,
        frame,
        planner.cliques(choice).sets,
        choice.order,
        RULES[rule] if isinstance(rule, str) else rule,
        level_by_mismatch if options.level is None else options.level,
        options.depth,
        np.random.default_rng(options.seed),
    )
    sublevel.choose(None)
    for remaining in reversed(range(options.rounds or (3 if options.level is None else 1))):
        outcome = yield planner.build(choice, sublevel.cover(), sublevel.monomial_blocks)
        if not (remaining and outcome.moments and sublevel.choose(Moments(outcome.moments, frame))):
            return


def adaptive_rounds(planner: Planner, outcome: Outcome, deadline: float) -> Rounds:
    """Cuts for a quadratic problem in spins, and subsets for any other or any constraints."""
    problem, choice = planner.problem, outcome.relaxation.choice
    is_spin = problem.variables.domains[problem.occurring] == Domain.SPIN
    takes_cuts = choice.order == 1 and choice.sparsity == "dense" and problem.is_quadratic
    if not len(is_spin) or planner.options.level == 0:
        return
    if takes_cuts and is_spin.all():
        # Any products stay.
        own = Planner(outcome.relaxation.derivation, planner.options, planner.presolve)
        yield from _cut_rounds(own, outcome)
        if not problem.inequalities.size and not problem.equalities.size:
            return
    if not planner.options.is_order_1_only:
        yield from _subset_rounds(planner, outcome, deadline)


def takes_products(outcome: Outcome) -> bool:
    """On spins alone, the products of bounds are among the cuts."""
    problem, choice = outcome.relaxation.problem, outcome.relaxation.choice
    is_spin = problem.variables.domains[problem.occurring] == Domain.SPIN
    is_linear = problem.inequalities.flat.terms.degrees == 1
    is_first = choice.order == 1 and choice.sparsity == "dense" and problem.is_quadratic
    has_use = is_linear.any() or not is_spin.all()
    return (
        is_first
        and has_use
        and outcome.relaxation.options.presolve
        and not outcome.relaxation.options.is_order_1_only
    )


def product_rounds(planner: Planner, outcome: Outcome) -> Rounds:
    problem, rng = planner.problem, np.random.default_rng(planner.options.seed)
    pool, first = ProductPool(problem), problem.inequalities.size
    while outcome.moments and outcome.identity:
        domains = problem.variables.domains
        factor = first_order_factor(outcome.moments, problem.occurring, domains, rng)
        if not pool.renew(factor, _weights(outcome.identity, first, len(pool.pairs))):
            return
        choice = Choice(1, "dense", refinement=f"{len(pool.pairs):,} products of constraints")
        outcome = yield planner.plan(choice, planner.derivation.then(pool.lemma))


def _weights(identity: Identity, first: int, count: int) -> Floats:
    """The multipliers of the last inequalities."""
    weights = np.zeros(first + count)
    for squares in identity.squares:
        if squares.bases.shape[1:] == (1, 0):
            weighted = squares.constraints[:, 0] >= 0
            weights[squares.constraints[weighted, 0]] = squares.factors[weighted, 0, 0] ** 2
    return weights[first:]


def _level(planner: Planner, default: int) -> int:
    level = planner.options.level
    return default if level is None or callable(level) else int(level)


def _cut_rounds(planner: Planner, outcome: Outcome) -> Rounds:
    from momentsos.tighten.cuts import CutPool  # keeps Numba off the import path

    problem, options = planner.problem, planner.options
    rng = np.random.default_rng(options.seed)
    pool, first = (
        CutPool(problem, _level(planner, _DEFAULT_CUT_LEVEL), rng),
        problem.inequalities.size,
    )
    has_constraints = bool(first or problem.equalities.size)
    while outcome.moments and outcome.identity:
        factor = first_order_factor(
            outcome.moments, problem.occurring, problem.variables.domains, rng
        )
        fresh = pool.renew(factor, _weights(outcome.identity, first, len(pool.cuts.lengths)))
        if not fresh and (outcome.is_accurate or not len(pool.cuts.lengths)):
            return
        choice = Choice(1, "dense", refinement=f"{len(pool.cuts.lengths):,} adaptive cuts")
        relaxation = planner.plan(choice, planner.derivation.then(pool.cuts))
        # With constraints of its own a problem may be infeasible, which only `interior` can tell.
        sizes, patience = relaxation.dimensions, _QUICK_INTERIOR * (10 if has_constraints else 1)
        if (
            options.solver == "auto"
            and sizes.fixed_diagonal
            and sizes.seconds("interior") > patience
        ):
            relaxation = replace(relaxation, options=replace(options, solver="lowrank"))
        outcome = yield relaxation


def _subset_rounds(planner: Planner, outcome: Outcome, deadline: float) -> Rounds:
    from momentsos.tighten.subsets import SubsetPool

    problem, options, start = planner.problem, planner.options, outcome.relaxation.choice
    sparsity = start.sparsity if options.structure != "auto" else "correlative"
    choice = Choice(start.order, sparsity, start.sparse_order, "adaptive subsets")
    cliques = planner.cliques(choice).sets
    level, rng = _level(planner, _DEFAULT_SUBSET_LEVEL), np.random.default_rng(options.seed)
    pool, base = (
        SubsetPool(problem, cliques, choice.order, level, rng),
        Cover.holding(problem, cliques, choice.order),
    )
    while (
        outcome.moments
        and outcome.identity
        and pool.renew(outcome.moments, outcome.identity, deadline)
    ):
        words = f"{len(pool.subsets):,} adaptive subsets"
        outcome = yield planner.build(
            replace(choice, refinement=words), Cover.concatenate([base, pool.cover])
        )
