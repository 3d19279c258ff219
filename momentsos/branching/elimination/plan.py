"""Choosing the order of elimination and the variables to split, and forecasting the time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from momentsos.algebra.terms import Terms
from momentsos.arrays import Floats, Ints
from momentsos.linalg.clique_tree import CliqueTree
from momentsos.linalg.sets import Sets
from momentsos.proof.trees.elimination import MOST_WORK
from momentsos.proof.trees.elimination_grids import MOST_LISTED, Grid, Order, Ordered
from momentsos.proof.trees.elimination_tables import Scope
from momentsos.runtime.budget import checkpoint


@dataclass(frozen=True)
class EliminationPolicy:
    """The numbers that decide whether a problem is eliminated, and in what pieces."""

    most_seconds: float = 40.0
    """A problem whose whole tree would take longer is not suited."""
    leaf_seconds: float = 0.3
    """Variables are split until one elimination takes this long, if that adds little work."""
    long_leaf_penalty: float = 2.0
    """A plan with longer eliminations counts as this many times slower than it is."""
    most_entries: float = 2.0**22
    """In one table. Larger ones leave the processor's cache."""
    most_terms: float = 200_000
    """Of the problem, multiplied out."""
    most_variables: int = 20_000
    """That are not fixed."""
    most_bits: float = 35.0
    """No splits can bring a table of 2 to this power within the time."""
    quick_seconds: float = 0.05
    """With a plan as quick as this, no other order is tried."""
    most_density: float = 0.3
    """Where more of the pairs of variables interact, a greedy order gains nothing."""
    most_for_minimum_fill: int = 3_000
    """With more variables, the greedy order is by minimum degree."""
    seconds_per_leaf: float = 1.5e-3
    """For preparing an elimination, and for testing its minimiser."""
    seconds_per_term: float = 2e-6
    """For sorting a term into its bucket."""
    seconds_per_table: float = 7e-5
    """Whatever its size."""
    seconds_per_value: float = 5e-9
    """For an entry of a polynomial's table."""
    seconds_per_sum: float = 2e-9
    """For an entry of a bucket, and each table that is added there."""


POLICY = EliminationPolicy()


@dataclass(frozen=True)
class Plan:
    """Each group is split until it has at most `counts` values, and then all are eliminated."""

    order: Order
    counts: Floats
    """For each group of the order."""
    leaves: float
    leaf_seconds: float

    @property
    def seconds(self) -> float:
        """The estimated time of the whole tree."""
        return self.leaves * self.leaf_seconds


def best_plan(terms: Terms, ceilings: Floats, grid: Grid) -> Plan | None:
    """The quickest that any of a few orders gives, or None if all are too slow."""
    plans: list[Plan] = []
    for order in _orders(terms, ceilings, grid):
        checkpoint()
        plans += _plans(order, Ordered.of(terms, ceilings, grid, order), len(terms))
        if any(plan.seconds <= POLICY.quick_seconds for plan in plans):
            break
    return min(plans, key=_price, default=None)


def _price(plan: Plan) -> float:
    is_long = plan.leaf_seconds > POLICY.leaf_seconds
    return plan.seconds * (POLICY.long_leaf_penalty if is_long else 1.0)


def _orders(terms: Terms, ceilings: Floats, grid: Grid) -> Iterator[Order]:
    """With the variables of short equalities in groups, and then with each on its own."""
    rows, places = np.nonzero(np.append(grid.counts > 1, False)[terms.monomials])
    variables, members = np.unique(terms.monomials[rows, places], return_inverse=True)
    if len(variables) > POLICY.most_variables:
        return
    # Each term of the objective ties its variables together, and so does each whole constraint.
    numbers = np.where(terms.owners[rows] == 0, rows, len(terms) + terms.owners[rows] - 1)
    cliques = Sets.of_pairs(numbers, members, len(terms) + len(ceilings))
    equalities = cliques.take(len(terms) + np.flatnonzero(ceilings == 0))
    alone = np.arange(len(variables))
    joined = _groups(equalities, grid.counts[variables])
    for groups in [alone] if np.array_equal(joined, alone) else [joined, alone]:
        sizes = np.bincount(groups)
        merged = Sets.of_pairs(cliques.owners, groups[cliques.items], len(cliques))
        for sequence in _sequences(merged, len(sizes)):
            ranks = np.argsort(sequence)[groups]
            yield Order(variables[np.argsort(ranks, kind="stable")], sizes[sequence])


def _groups(equalities: Sets, counts: Floats) -> Ints:
    """A number for each variable, shared by those of some short equalities that do not overlap."""
    leaders = np.arange(len(counts))
    is_taken = np.zeros(len(counts), dtype=bool)
    for members in equalities:
        is_short = len(members) > 1 and math.prod(counts[members].tolist()) <= MOST_LISTED
        if is_short and not is_taken[members].any():
            leaders[members] = members[0]
            is_taken[members] = True
    return np.unique(leaders, return_inverse=True)[1]


def _sequences(cliques: Sets, count: int) -> Iterator[Ints]:
    """As the user wrote them, which often sweeps a band or a grid; by bandwidth; and greedily."""
    if cliques.sizes.max(initial=0) > POLICY.most_bits:
        return
    incidence = _incidence(cliques, count)
    graph = sparse.csr_array(incidence.T @ incidence)
    # A graph has no more edges than its nodes times its treewidth.
    if graph.nnz > 2 * POLICY.most_bits * count:
        return
    yield np.arange(count)
    if count:
        yield reverse_cuthill_mckee(graph, symmetric_mode=True)
    if graph.nnz < POLICY.most_density * count**2:
        is_small = count <= POLICY.most_for_minimum_fill
        tree = CliqueTree.extending(cliques, count, minimum_fill=is_small)
        yield np.argsort(tree.owners, kind="stable")


def _incidence(sets: Sets, count: int) -> sparse.csr_array:
    ones = np.ones(len(sets.items))
    return sparse.csr_array((ones, sets.items, sets.starts), shape=(len(sets), count))


def _plans(order: Order, ordered: Ordered, term_count: int) -> Iterator[Plan]:
    """With more and more splits, each of the axis whose tables take the most time."""
    whole = np.array(ordered.axes.counts, dtype=np.float64).clip(min=1)
    if (tables := _tables(ordered, np.log2(whole.clip(min=2)).tolist())) is None:
        return
    scopes, rates, additions = tables
    overhead = POLICY.seconds_per_leaf + POLICY.seconds_per_term * term_count
    overhead += POLICY.seconds_per_table * len(rates)
    counts = whole
    while True:
        entries = np.exp2(scopes @ np.log2(counts))
        leaves = float(np.ceil(whole / counts).prod())
        plan = Plan(order, counts, leaves, overhead + float(rates @ entries))
        if plan.seconds > POLICY.most_seconds:
            return
        if entries.max(initial=0) <= POLICY.most_entries and additions @ entries < MOST_WORK / 2:
            yield plan
            if plan.leaf_seconds <= POLICY.leaf_seconds or (counts == 1).all():
                return
        axis = np.argmax(np.where(counts > 1, (rates * entries) @ scopes, 0.0))
        counts = counts.copy()
        counts[axis] = math.ceil(counts[axis] / 2)


def _tables(ordered: Ordered, bits: list[float]) -> tuple[sparse.csr_array, Floats, Floats] | None:
    """A row of axes for each table, and its seconds and its additions for each entry."""
    scopes: list[Scope] = []
    additions = []
    for scope, written, passed in ordered.scopes():
        if sum(bits[axis] for axis in scope) > POLICY.most_bits:
            return None
        scopes += [scope, *written]
        additions += [max(1, len(written) + passed)] + [0] * len(written)
    added = np.array(additions, dtype=np.float64)
    rates = np.where(added > 0, added * POLICY.seconds_per_sum, POLICY.seconds_per_value)
    return _incidence(Sets.of(scopes), len(bits)), rates, added
