"""Constraints w' X w = 0, which leave (P) no interior, solved for instead of imposed.

They say X w = 0, so X = Q Y Q' for a smaller Y. Q has a unit row for most coordinates, and the
remaining rows become factors.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg, sparse

from momentsos.arrays import Floats, Ints
from momentsos.linalg.batched import factor_in_place
from momentsos.runtime.steps import checkpoint_if_large
from momentsos.sdp.program import COST, BlockGroup, Program
from momentsos.sdp.solution import Solution

_MOST_WORK = 1e7
"""Beyond this, dependent constraints are not looked for."""


class Face:
    """`program` is the original one on the face. The constraints solved for stay, but empty."""

    def __init__(self, original: Program) -> None:
        self._original = original
        groups = list(original.groups)
        self._reductions: list[tuple[int, Ints, Floats]] = []
        count = len(original.rhs)
        listed = [np.bincount(g.matrices - COST, minlength=count + 1) for g in groups]
        lengths = sum(listed, np.zeros(count + 1))
        rhs = original.rhs.copy()
        is_single = np.append((original.rhs == 0) & (lengths[1:] == 1), False)
        for number, group in enumerate(groups):
            null = is_single[group.matrices] & (group.rows == group.columns) & (group.values != 0)
            if original.free is None and group.count == 1 and 0 < null.sum() < group.size:
                groups[number], basis = _restricted(group, np.flatnonzero(null))
                self._reductions.append((number, np.flatnonzero(null), basis))
                confined = np.flatnonzero(((listed[number] == lengths) & (lengths > 0))[1:])
                dependent = _dependent(groups[number], confined, rhs)
                groups[number] = groups[number].with_entries(
                    ~np.isin(groups[number].matrices, dependent)
                )
                rhs[dependent] = 0.0
        self.is_proper = bool(self._reductions)
        self.program = (
            replace(original, groups=tuple(groups), rhs=rhs) if self.is_proper else original
        )

    def restore(self, solution: Solution) -> Solution:
        """A solution on the face, as one of the original program."""
        factors = list(solution.factors)
        dual = solution.dual.copy()
        for number, null, basis in self._reductions:
            factors[number] = basis @ factors[number]
            group = self._original.groups[number]
            dual[group.matrices[null]] = 0.0
            slack = group.combination(np.append(-dual, 1.0)).toarray()
            vectors = _unit_rows(group.vectors()[group.rows[null]].toarray())
            lengths = group.vectors()[group.rows[null]].power(2).sum(axis=1)
            weight = _weight_for_definiteness(slack, vectors.T @ vectors)
            dual[group.matrices[null]] = -weight / (group.values[null] * lengths.clip(min=1e-300))
        return replace(solution, factors=tuple(factors), dual=dual)


def _restricted(group: BlockGroup, null: Ints) -> tuple[BlockGroup, Floats]:
    seconds = 2e-10 * group.size * len(null) ** 2
    checkpoint_if_large(seconds, 24 * group.size * group.lifted_size, "the program's face")
    vectors = group.vectors()
    normals = _unit_rows(vectors[group.rows[null]].toarray())
    triangle, pivots = linalg.qr(normals, mode="r", pivoting=True)
    rank = int((np.abs(triangle.diagonal()) > 1e-10).sum())
    basis = np.zeros((group.size, group.size - rank))
    basis[pivots[rank:]] = np.eye(group.size - rank)
    basis[pivots[:rank]] = -linalg.solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:])
    order = np.concatenate([pivots[rank:], pivots[:rank], np.arange(group.size, group.lifted_size)])
    places = np.argsort(order)
    kept = np.setdiff1d(np.arange(len(group.values)), null)
    reduced = BlockGroup(
        size=group.size - rank,
        count=1,
        matrices=group.matrices[kept],
        members=group.members[kept],
        rows=places[group.rows[kept]],
        columns=places[group.columns[kept]],
        values=group.values[kept],
        factors=sparse.csr_array(vectors[order[group.size - rank :]] @ basis),
    )
    return reduced, basis


def _dependent(group: BlockGroup, candidates: Ints, rhs: Floats) -> Ints:
    """Constraints that others imply on the face, as seen at random points. Left in, their
    multipliers would drift far, and drown the proof in rounding errors."""
    count = len(candidates)
    entries = np.flatnonzero(np.isin(group.matrices, candidates))
    if not len(entries) or (len(entries) + count**2 / 30) * count > _MOST_WORK:
        return candidates[:0]
    points = group.vectors() @ np.random.default_rng(0).normal(size=(group.size, count + 5))
    cells = np.searchsorted(candidates, group.matrices[entries]), np.arange(len(entries))
    weights = sparse.csr_array((group.values[entries], cells), (count, len(entries)))
    values = weights @ (points[group.rows[entries]] * points[group.columns[entries]])
    sizes = abs(weights).sum(axis=1).clip(min=1e-300)[:, None]
    rows = np.column_stack([values, rhs[candidates]]) / sizes
    triangle, pivots = linalg.qr(rows.T, mode="r", pivoting=True)
    return np.asarray(candidates[pivots[(np.abs(triangle.diagonal()) > 1e-10).sum() :]])


def _unit_rows(matrix: Floats) -> Floats:
    return np.asarray(matrix / np.linalg.norm(matrix, axis=1, keepdims=True).clip(min=1e-150))


def _weight_for_definiteness(slack: Floats, normal: Floats) -> float:
    """The multipliers of these constraints cost nothing, and need only be large enough.

    The optimum of (D) is seldom attained, so S is allowed to be indefinite by a hair.
    """
    scale = float(np.abs(slack).max()) or 1.0
    slack = slack + 1e-9 * scale * np.eye(len(slack))
    for weight in scale * 4.0 ** np.arange(16):
        if factor_in_place(slack + weight * normal):
            break
    return float(weight)
