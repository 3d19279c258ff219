"""Keeping one of each set of symmetric points, so that a tree does not visit them all."""

from contextlib import suppress

import numpy as np

from momentsos.algebra import Variables
from momentsos.arrays import Ints
from momentsos.presolve.automorphisms import generators
from momentsos.presolve.bound_rows import restated_bounds, without_inequalities
from momentsos.proof.derivation import Derivation
from momentsos.proof.lemmas import Symmetry
from momentsos.proof.lemmas.symmetry import opposite, orbits
from momentsos.proof.schema import InvalidCertificateError


def with_fixed_spin(derivation: Derivation, variable: int) -> Derivation:
    """With this spin or binary at 1 in the box, if flipping all of them keeps the problem."""
    table = derivation.problem.variables
    count = len(table)
    image = np.arange(count) + count * (table.is_two_valued & (table.lower < table.upper))
    lemma = Symmetry(
        image[None], np.array([count + variable]), np.zeros(1, np.int64), np.array([variable])
    )
    with suppress(InvalidCertificateError):
        return derivation.then(lemma)
    return derivation


def with_symmetry_broken(derivation: Derivation) -> Derivation:
    """With Schreier-Sims cuts for the symmetries that are found, and the halves of the box that
    reflections allow. Rows that restate the box are dropped, as they could hide a reflection."""
    table = derivation.problem.variables
    plain = without_inequalities(derivation, restated_bounds(derivation.problem, table.bounded))
    images, leaders = generators(plain.problem)
    cuts = _cuts(table, leaders, orbits(images, leaders))
    if cuts:
        levels, followers = np.array(cuts).T
        with suppress(InvalidCertificateError):
            return plain.then(Symmetry(images, leaders, levels, followers))
    return derivation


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
