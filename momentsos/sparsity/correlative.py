"""Correlative sparsity: cliques of variables that occur together."""

from __future__ import annotations

from dataclasses import dataclass
from math import comb

import numpy as np

from momentsos.arrays import Ints
from momentsos.errors import InputError
from momentsos.linalg.clique_tree import front_flops
from momentsos.linalg.sets import Sets
from momentsos.model.problem import Problem
from momentsos.sparsity.chordal import chordal_extension
from momentsos.sparsity.supports import supports, term_supports

_FLOPS_PER_ENTRY_PAIR = 100
"""What assembling the Schur matrix costs for two entries of a block, in factorisation flops."""


@dataclass(frozen=True)
class Cliques:
    """Sets of variables. In a clique tree, leaves come first and parents after children."""

    sets: Sets
    shared_sizes: Ints
    """How many variables each has in common with its parent."""

    @staticmethod
    def unrelated(sets: Sets) -> Cliques:
        return Cliques(sets, np.zeros(len(sets), dtype=np.int64))

    @staticmethod
    def dense(problem: Problem) -> Cliques:
        return Cliques.unrelated(Sets.of([problem.occurring]))

    @staticmethod
    def given(problem: Problem, sets: Sets) -> Cliques:
        """A user's cliques. They need not be those of a chordal graph."""
        terms = term_supports(problem.objective.flat)
        missed = np.flatnonzero((sets.first_supersets(terms) < 0) & (terms.sizes > 0))
        if len(missed):
            names = ", ".join(problem.variables.names[i] for i in terms[missed[0]][:6])
            raise InputError(f"no clique holds the objective's term in {names}")
        return Cliques.unrelated(sets)

    @staticmethod
    def found(problem: Problem, order: int, method: str, *, merge: bool) -> Cliques:
        members = problem.occurring
        positions = np.zeros(len(problem.variables), dtype=np.int64)
        positions[members] = np.arange(len(members))
        tree = chordal_extension(
            couplings(problem, order).relabelled(positions), len(members), method
        )
        if merge:
            tree = tree.merged(lambda *counts: _is_quicker_united(order, *counts))
        # Ties by variable spread the sites of a regular graph evenly over its cliques.
        _, first_own = np.unique(tree.owners, return_index=True)
        ranked = np.lexsort((first_own, tree.heights)) if len(members) else np.arange(1)
        return Cliques(tree.cliques.take(ranked).relabelled(members), tree.shared.sizes[ranked])


def couplings(problem: Problem, order: int) -> Sets:
    """The sets of variables that must share a clique. Their union is the sparsity graph.

    A constraint whose multiplier is a constant at this order couples only within its terms.
    """
    objective, inequalities, equalities = problem.parts
    found = [term_supports(objective)]
    for part, least_degree in ((inequalities, 2), (equalities, 1)):
        is_whole = 2 * order - part.simplified.degrees >= least_degree
        found.append(supports(part).take(np.flatnonzero(is_whole)))
        found.append(term_supports(part).take(np.flatnonzero(~is_whole[part.simplified.owners])))
    whole = Sets.concatenate(found)
    return whole.take(np.flatnonzero(whole.sizes > 1))


def _is_quicker_united(
    order: int, own: int, shared: int, parent_own: int, parent_shared: int
) -> bool:
    def flops(own: int, shared: int) -> float:
        sizes = comb(own + shared + order, order), comb(own + shared + 2 * order, 2 * order)
        size, moments = (float(min(count, 10**30)) for count in sizes)
        common = float(min(comb(shared + 2 * order, 2 * order), 10**30))
        return float(front_flops(moments - common, common)) + _FLOPS_PER_ENTRY_PAIR * size**4 / 8

    return flops(own + parent_own, parent_shared) < flops(own, shared) + flops(
        parent_own, parent_shared
    )
