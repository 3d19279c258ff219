"""Recognising the structure of one block, which the specialised solvers take."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats, Ints
from momentsos.sdp.program import COST, BlockGroup, Program


@dataclass(frozen=True)
class FixedDiagonal:
    """One block X whose constraints are a_j X[j, j] = b_i > 0 for each j, and inequalities.

    An inequality is a constraint with a slack of its own, which costs nothing. It has no factors.
    """

    constraints: Ints
    coefficients: Floats
    """i and a_j, by j."""
    inequalities: Ints
    slack_coefficients: Floats
    """The constraint of each slack, and the slack's coefficient there."""


def fixed_diagonal(program: Program) -> FixedDiagonal | None:
    """Which constraints fix the diagonal, or None if the program is not of that kind."""
    if program.free is not None or not 1 <= len(program.groups) <= 2:
        return None
    group = program.groups[0]
    inequalities = np.zeros(0, np.int64)
    slack_coefficients = np.zeros(0)
    for slacks in program.groups[1:]:
        order = np.argsort(slacks.members)
        if slacks.size > 1 or not np.array_equal(slacks.members[order], np.arange(slacks.count)):
            return None
        inequalities = slacks.matrices[order]
        slack_coefficients = slacks.values[order]
    is_inequality = np.zeros(len(program.rhs) + 1, dtype=bool)
    is_inequality[inequalities] = True
    in_inequality = is_inequality[group.matrices]
    listed = np.flatnonzero((group.matrices != COST) & ~in_inequality)
    listed = listed[np.argsort(group.rows[listed])]
    every = np.arange(group.size)
    constraints = group.matrices[listed]
    matches = (
        group.count == 1
        and np.array_equal(
            np.sort(np.append(constraints, inequalities)), np.arange(len(program.rhs))
        )
        and np.array_equal(group.rows[listed], every)
        and np.array_equal(group.columns[listed], every)
        and (program.rhs[constraints] * group.values[listed] > 0).all()
        and slack_coefficients.all()
        and (np.maximum(group.rows, group.columns)[in_inequality] < group.size).all()
    )
    found = FixedDiagonal(constraints, group.values[listed], inequalities, slack_coefficients)
    return found if matches else None


@dataclass(frozen=True)
class ConstraintTerms:
    """The constraints on one block as weighted sums of squares q q' and of products sym(a b').

    The vectors are rows. The weights have a row for each constraint.
    """

    squares: sparse.csr_array
    square_weights: sparse.csr_array
    lefts: sparse.csr_array
    rights: sparse.csr_array
    product_weights: sparse.csr_array

    @staticmethod
    def of(group: BlockGroup, count: int) -> "ConstraintTerms":
        """The entries of one A_i in one row make a single product."""
        vectors = group.vectors()
        listed = group.matrices != COST
        size = group.lifted_size
        on_diagonal = listed & (group.rows == group.columns)
        apart = listed & (group.rows != group.columns)
        squared, places = np.unique(group.rows[on_diagonal], return_inverse=True)
        square_weights = sparse.csr_array(
            (group.values[on_diagonal], (group.matrices[on_diagonal], places)),
            (count, len(squared)),
        )
        first, second = np.sort([group.rows[apart], group.columns[apart]], axis=0)
        keys, places = np.unique(group.matrices[apart] * size + first, return_inverse=True)
        owners, lefts = np.divmod(keys, size)
        sums = sparse.csr_array((group.values[apart], (places, second)), (len(keys), size))
        product_weights = sparse.csr_array(
            (np.ones(len(keys)), (owners, np.arange(len(keys)))), (count, len(keys))
        )
        return ConstraintTerms(
            vectors[squared], square_weights, vectors[lefts], sums @ vectors, product_weights
        )


@dataclass(frozen=True)
class Cascade:
    """A program in which every constraint puts one row of V, with X = V V', on a sphere.

    A *source* is a group of rows on a fixed sphere: X_jj = b, or a ball. Any other row j has the
    one constraint v_j . (a_j - v_j) >= 0, where a_j combines earlier rows. It lies on the sphere
    whose diameter runs from 0 to a_j. The slope conditions of a feed-forward network are such.
    """

    constraints: Ints
    """The constraint that holds each row."""
    levels: Ints
    """0 for a source. Any other row reads only rows of lower levels."""
    coefficients: Floats
    """That of X_jj in row j's constraint."""
    reads: sparse.csr_array
    """Row j gives a_j."""
    totals: Floats
    """By constraint of a source: the sum of coefficient * X_jj over its rows, on the sphere."""
    of_units: sparse.csr_array
    """By constraint of a ball: its coefficients of the X_jj that are fixed."""


def cascade_of(program: Program) -> Cascade | None:
    """The spheres of the program's rows, or None if it is no cascade."""
    if not program.has_one_block or (signs := _slack_signs(program)) is None:
        return None
    group = program.groups[0]
    count = len(program.rhs)
    if count > group.size:
        return None
    terms = ConstraintTerms.of(group, count)
    squares = terms.squares
    lefts = terms.lefts
    if any(rows.nnz != rows.shape[0] or (rows.data != 1).any() for rows in (squares, lefts)):
        return None
    diagonal = sparse.csr_array(terms.square_weights @ squares)
    is_unit = (np.diff(diagonal.indptr) == 1) & (signs == 0) & (program.rhs != 0)
    fixed = np.zeros(group.size)
    firsts = diagonal.indptr[:-1][is_unit]
    fixed[diagonal.indices[firsts]] = program.rhs[is_unit] / diagonal.data[firsts]
    of_units = sparse.csr_array(diagonal.multiply(fixed != 0).multiply(~is_unit[:, None]))
    sources = sparse.coo_array(diagonal - of_units)
    totals = program.rhs - of_units @ fixed

    owners = terms.product_weights.tocsc().indices
    turning = lefts.indices
    rows = np.append(sources.col, turning)
    constraints = np.append(sources.row, owners).astype(np.int64)
    leads = terms.rights[np.arange(len(turning)), turning] if len(turning) else np.zeros(0)
    coefficients = np.append(sources.data, leads)
    is_cascade = (
        np.array_equal(np.sort(rows), np.arange(group.size))
        and np.array_equal(np.sort(np.append(np.unique(sources.row), owners)), np.arange(count))
        and not (np.diff(diagonal.indptr)[owners].any() or program.rhs[owners].any())
        and (sources.data * totals[sources.row] > 0).all()
        and coefficients.all()
        and (coefficients * signs[constraints] >= 0).all()
    )
    if not is_cascade:
        return None
    spread = sparse.csr_array(
        (-1 / leads, (turning, np.arange(len(leads)))), (group.size, len(leads))
    )
    reads = sparse.coo_array(spread @ terms.rights)
    apart = reads.row != reads.col
    reads = sparse.csr_array((reads.data[apart], (reads.row[apart], reads.col[apart])), reads.shape)
    order = np.argsort(rows)
    levels = _levels(reads, sources.col)
    if levels is None:
        return None
    return Cascade(constraints[order], levels, coefficients[order], reads, totals, of_units)


def _slack_signs(program: Program) -> Floats | None:
    """Of each constraint's slack, or 0. None unless every slack is in one constraint of its own."""
    signs = np.zeros(len(program.rhs))
    for group in program.groups[1:]:
        is_own = np.array_equal(np.sort(group.members), np.arange(group.count))
        if not is_own or (group.matrices == COST).any():
            return None
        signs[group.matrices] = np.sign(group.values)
    slacks = sum(group.count for group in program.groups[1:])
    return signs if np.count_nonzero(signs) == slacks else None


def _levels(reads: sparse.csr_array, sources: Ints) -> Ints | None:
    """None if rows read each other in a cycle, or one reads nothing."""
    readers = reads.T.tocsr()
    waiting = np.diff(reads.indptr).astype(np.int64)
    levels = np.full(len(waiting), -1)
    ready = sources
    level = 0
    while len(ready):
        levels[ready] = level
        level = level + 1
        reached, counts = np.unique(readers[ready].indices, return_counts=True)
        waiting[reached] -= counts
        ready = reached[waiting[reached] == 0]
    return levels if (levels >= 0).all() else None
