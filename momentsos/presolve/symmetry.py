"""Keeping one of each set of symmetric points, so that a tree does not visit them all."""

from contextlib import suppress

import numpy as np

from momentsos.algebra import Variables
from momentsos.arrays import Ints, sum_by
from momentsos.model.problem import Problem
from momentsos.presolve.automorphisms import POLICY, symmetry_group
from momentsos.presolve.bound_rows import restated_bounds, without_inequalities
from momentsos.presolve.optional import optional
from momentsos.proof.derivation import Derivation
from momentsos.proof.lemmas import Representatives, Symmetry
from momentsos.proof.lemmas.symmetry import one_of_many, opposite, orbit, orbits
from momentsos.proof.schema import InvalidCertificateError


@optional
def with_fixed_spin(derivation: Derivation, variable: int) -> Derivation:
    """With this spin or binary at 1 in the box, if flipping all of them keeps the problem."""
    table = derivation.problem.variables
    count = len(table)
    image = np.arange(count) + np.where(table.is_two_valued & (table.lower < table.upper), count, 0)
    lemma = Symmetry(
        image[None], np.array([count + variable]), np.zeros(1, np.int64), np.array([variable])
    )
    return derivation.then(lemma)


@optional
def with_symmetry_broken(derivation: Derivation) -> Derivation:
    """Without most images under the symmetries that are found.

    Where exactly one of some binaries is 1, all but one of each orbit are fixed at 0. What is then
    left of the group gives Schreier-Sims cuts, and halves the box for reflections. Rows that
    restate the box are dropped, as they could hide a reflection.
    """
    bounded = derivation.problem.variables.bounded
    plain = without_inequalities(derivation, restated_bounds(derivation.problem, bounded))
    seconds = POLICY.seconds
    with suppress(InvalidCertificateError):
        for remaining in reversed(range(POLICY.most_choices + 1)):
            group = symmetry_group(plain.problem, seconds)
            seconds -= group.seconds
            if not len(group.images):
                break
            if remaining and (lemma := _propose_representatives(plain.problem, group.images)):
                derivation = plain = plain.then(lemma)
                continue
            chain = orbits(group.images, group.leaders)
            if cuts := _cuts(plain.problem.variables, group.leaders, chain):
                levels, followers = np.array(cuts).T
                return plain.then(Symmetry(group.images, group.leaders, levels, followers))
            break
    return derivation


def _propose_representatives(problem: Problem, images: Ints) -> Representatives | None:
    """For the equality that loses the largest share of its choices; of those, the one whose
    binaries weigh most in the objective, as a tree branches on them first."""
    table = problem.variables
    choices = one_of_many(problem.equalities.flat)
    choices = choices.where((table.upper[choices.monomials] == 1).all(axis=1))
    variables = choices.monomials.ravel()
    labels = np.full(2 * len(table), -1)
    for variable in np.unique(variables).tolist():
        if labels[variable] < 0:
            labels[orbit(images, variable)] = variable
    _, firsts = np.unique(choices.owners * len(table) + labels[variables], return_index=True)
    is_excluded = ~np.isin(np.arange(len(variables)), firsts)
    if not is_excluded.any():
        return None
    shares = np.bincount(choices.owners[is_excluded], minlength=choices.size) / choices.counts.clip(
        1
    )
    objective = problem.objective.flat.expanded
    holders, places = np.nonzero(objective.monomials >= 0)
    sizes = np.abs(objective.coefficients.mid[holders])
    weights = sum_by(objective.monomials[holders, places], sizes, len(table))
    best = np.lexsort((-sum_by(choices.owners, weights[variables], choices.size), -shares))[:1]
    return Representatives(images, best, variables[is_excluded & (choices.owners == best)])


def _cuts(table: Variables, leaders: Ints, chain: list[Ints]) -> list[tuple[int, int]]:
    """Each level with its followers, but for those that the box or two other cuts imply."""
    count = len(table)
    reflected = opposite(leaders, count).tolist()
    members = [set(sides.tolist()) for sides in chain]
    cuts = []
    for level, leader in enumerate(leaders.tolist()):
        variable = leader % count
        if table.lower[variable] == table.upper[variable]:
            continue
        followers = members[level] - {leader}
        if table.is_two_valued[variable] and reflected[level] in followers:
            followers = {reflected[level]}
        for later, other in enumerate(leaders.tolist()[level + 1 :], level + 1):
            if other in followers:
                followers -= members[later] - {other}
        cuts += [(level, follower) for follower in sorted(followers)]
    return cuts
