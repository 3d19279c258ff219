"""X and S, read at a program's entries."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from momentsos.arrays import Bools, Floats, Ints, reciprocals, sum_by
from momentsos.linalg.batched import is_definite, multiply, transposed
from momentsos.rigorous.definiteness import cholesky_succeeds
from momentsos.runtime.steps import checkpoint_if_large
from momentsos.sdp.solution import Solution
from momentsos.sdp.transforms.entries import GroupSpan, ProgramEntries

_LARGEST_DENSE = 400
"""A larger block is tested as a sparse matrix."""
_NEGLIGIBLE = (0.0, 1e-15, 1e-12, 1e-9, 1e-7, 1e-5, 1e-3, 1e-1, 1.0)
_MOST_STEPS = 1000


@dataclass(frozen=True)
class Primal:
    """X, with the free variables on its diagonal."""

    cells: Floats
    """At each entry."""
    lengths: Floats
    """The root of the size of each diagonal element."""

    @staticmethod
    def of(entries: ProgramEntries, solution: Solution) -> "Primal":
        """The solution's X and u."""
        primal = Primal.of_factors(entries, all_factors(entries, solution))
        return replace(primal, cells=primal.cells * row_signs(entries, solution)[entries.rows])

    @staticmethod
    def of_factors(entries: ProgramEntries, factors: list[Floats]) -> "Primal":
        """X = V V' for these factors, one stack for each group."""
        cells = np.empty(len(entries.values))
        for span, factor in zip(entries.spans, factors, strict=True):
            members, rows, columns = _places(entries, span)
            gathered = len(rows) * factor.shape[2]
            cheapest = min(gathered, span.count * span.size**2)
            checkpoint_if_large(5e-9 * cheapest, 16 * cheapest, "checking the solution")
            if gathered < span.count * span.size**2:
                cells[span.entries] = np.vecdot(factor[members, rows], factor[members, columns])
            else:
                cells[span.entries] = multiply(factor, transposed(factor))[members, rows, columns]
        return Primal(cells, row_lengths(factors))

    def on(self, entries: ProgramEntries, kept: Bools) -> "Primal":
        """With zeros in all other rows and columns, which keeps it semidefinite."""
        cells = np.where(kept[entries.rows] & kept[entries.columns], self.cells, 0.0)
        return Primal(cells, np.where(kept, self.lengths, 0.0))

    def products(self, entries: ProgramEntries) -> Floats:
        """Each <A_i, X>, and last the cost."""
        return by_matrix(entries, entries.values * self.cells)

    def sizes(self, entries: ProgramEntries) -> Floats:
        """What the diagonal allows the terms of each product to add up to."""
        reaches = self.lengths[entries.rows] * self.lengths[entries.columns]
        return by_matrix(entries, np.abs(entries.values) * reaches)


class Slack:
    """constant * C - A*(y), as a sum of terms."""

    def __init__(self, entries: ProgramEntries, dual: Floats, constant: float = 1.0) -> None:
        self._entries = entries
        self.terms = entries.values * np.append(-dual, constant)[entries.matrices]
        rows = entries.rows[entries.is_diagonal]
        terms = self.terms[entries.is_diagonal]
        self.diagonal = sum_by(rows, terms, entries.order)
        self.sizes = sum_by(rows, np.abs(terms), entries.order)
        """Of the terms of each diagonal element, added up."""

    def is_definite(self, allowances: Floats, left_out: Bools | None = None) -> bool:
        """With the allowances added to the diagonal. In a free row they are for both signs."""
        entries = self._entries
        if left_out is None:
            left_out = np.zeros(entries.order, dtype=bool)
        is_equality = entries.is_free & ~left_out
        if not (np.abs(self.diagonal) <= allowances)[is_equality].all():
            return False
        left_out = left_out | entries.is_free
        terms = np.where(left_out[entries.rows] | left_out[entries.columns], 0.0, self.terms)
        added = np.where(left_out, 1.0, allowances)
        return all(self._group_is_definite(span, terms, added) for span in entries.spans)

    def vanishes(self, rows: Bools, tolerance: float, largest_size: float = np.inf) -> bool:
        """Whether the terms of each element in these rows cancel, to a share of their size."""
        entries = self._entries
        chosen = rows[entries.rows] | rows[entries.columns]
        if not chosen.any():
            return True
        cells = entries.cells[chosen]
        terms = self.terms[chosen]
        sums = np.bincount(cells, terms)
        sizes = np.bincount(cells, np.abs(terms))
        return bool((np.abs(sums) <= tolerance * np.minimum(sizes, largest_size)).all())

    def terms_in(self, rows: Bools) -> sparse.csr_array:
        """For each element in these rows, its term from each A_i, and last from C."""
        entries = self._entries
        count = len(self._entries.rhs) + 1
        chosen = rows[entries.rows] | rows[entries.columns]
        cells, numbers = np.unique(entries.cells[chosen], return_inverse=True)
        coordinates = numbers, entries.matrices[chosen] % count
        return sparse.csr_array((self.terms[chosen], coordinates), (len(cells), count))

    def _group_is_definite(self, span: GroupSpan, terms: Floats, added: Floats) -> bool:
        entries = self._entries
        if span.size <= _LARGEST_DENSE:
            diagonals = added[span.rows].reshape(span.count, span.size, 1) * np.eye(span.size)
            return is_definite(stack_of(entries, span, terms) + diagonals)
        rows = entries.rows[span.entries] - span.rows.start
        columns = entries.columns[span.entries] - span.rows.start
        shape = (span.count * span.size,) * 2
        half = sparse.csr_array((terms[span.entries] / 2, (rows, columns)), shape)
        matrix = half + half.T + sparse.diags_array(added[span.rows])
        return cholesky_succeeds(sparse.csr_array(matrix))


def all_factors(entries: ProgramEntries, solution: Solution) -> list[Floats]:
    """Those of X, and then the roots of the sizes of the free variables."""
    roots = np.sqrt(np.abs(solution.free))[:, None, None]
    return [*solution.factors, roots][: len(entries.spans)]


def row_signs(entries: ProgramEntries, solution: Solution) -> Floats:
    """1, or the sign of the row's free variable."""
    return np.append(np.ones(entries.order - len(solution.free)), np.sign(solution.free))


def row_lengths(factors: list[Floats]) -> Floats:
    """The norm of each row of each factor, in one vector."""
    return np.concatenate([np.linalg.norm(factor, axis=2).ravel() for factor in factors])


def supports(sizes: Floats) -> list[Bools]:
    """Guesses at which of the elements are meant to be other than zero, from all to none."""
    guesses = [sizes > share * sizes.max() for share in _NEGLIGIBLE]
    return list({int(guess.sum()): guess for guess in guesses}.values())


def projected(matrix: sparse.csr_array, point: Floats, rhs: Floats | float = 0.0) -> Floats:
    """The nearest point that the matrix maps to `rhs`. A second pass removes the first's error."""
    scales = reciprocals(abs(matrix).sum(axis=1))
    matrix = sparse.diags_array(scales) @ matrix
    for _ in range(2):
        residual = matrix @ point - scales * rhs
        change = lsqr(matrix, residual, atol=1e-10, btol=1e-10, conlim=0, iter_lim=_MOST_STEPS)[0]
        point = point - change
    return point


def _places(entries: ProgramEntries, span: GroupSpan) -> tuple[Ints, Ints, Ints]:
    """The block, row and column of a group's entries in its stack."""
    members, rows = np.divmod(entries.rows[span.entries] - span.rows.start, span.size)
    return members, rows, (entries.columns[span.entries] - span.rows.start) % span.size


def stack_of(entries: ProgramEntries, span: GroupSpan, values: Floats) -> Floats:
    """A group's blocks, with these values for the program's entries."""
    shape = span.count, span.size, span.size
    cells = np.ravel_multi_index(_places(entries, span), shape)
    half = sum_by(cells, values[span.entries] / 2, span.count * span.size**2).reshape(shape)
    return half + transposed(half)


def entries_of(entries: ProgramEntries, stacks: list[Floats]) -> Floats:
    """The cells of the groups' blocks at the program's entries."""
    pairs = zip(entries.spans, stacks, strict=True)
    return np.concatenate([stack[_places(entries, span)] for span, stack in pairs])


def by_matrix(entries: ProgramEntries, values: Floats) -> Floats:
    """The sum over the entries of each A_i, and last over those of C."""
    count = len(entries.rhs) + 1
    return sum_by(entries.matrices % count, values, count)
