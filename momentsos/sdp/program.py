"""Conic programs. Every sign and packing convention of the solvers is stated here.

    (P)  minimise  <C, X> + f'u + offset   subject to  A(X) + B u = b,  X PSD,  u free
    (D)  maximise  b'y + offset            subject to  S = C - A*(y) PSD,  B'y = f

X is block diagonal, A(X)_i = <A_i, X>, and A*(y) is the sum of y_i A_i. A nonnegative variable is
a block of size 1.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from momentsos.arrays import Bools, Floats, Ints
from momentsos.linalg.clique_tree import CliqueTree, front_tree
from momentsos.linalg.sets import Sets
from momentsos.rigorous.products import sparse_product

COST = -1
"""The matrix number under which entries of C are listed."""


@dataclass(frozen=True)
class BlockGroup:
    """`count` blocks of one `size`, with their parts of C and of each A_i.

    Entry t adds values[t] * sym(w_r w_c') to matrix matrices[t] in block members[t], where
    r = rows[t], c = columns[t] and sym(M) = (M + M') / 2. So an entry contributes
    values[t] * X[r, c] to <A_i, X>, and an off-diagonal pair is listed once. For r < size, w_r is
    a unit vector; beyond that it is factors[r - size], which keeps a low-rank A_i short.
    """

    size: int
    count: int
    matrices: Ints
    members: Ints
    rows: Ints
    columns: Ints
    values: Floats
    factors: sparse.csr_array | None = None

    @property
    def lifted_size(self) -> int:
        """The number of vectors w_r."""
        return self.size + (0 if self.factors is None else self.factors.shape[0])

    def with_entries(self, kept: Bools) -> "BlockGroup":
        """The same blocks with only the chosen entries."""
        fields = ("matrices", "members", "rows", "columns", "values")
        return replace(self, **{name: getattr(self, name)[kept] for name in fields})

    def with_diagonal(self, matrices: Ints, value: float) -> "BlockGroup":
        """With `value` times the identity added, in each member, to that member's matrix."""
        members, rows = np.divmod(np.arange(self.count * self.size), self.size)
        return replace(
            self,
            matrices=np.append(self.matrices, matrices[members]),
            members=np.append(self.members, members),
            rows=np.append(self.rows, rows),
            columns=np.append(self.columns, rows),
            values=np.append(self.values, np.full(len(rows), value)),
        )

    def vectors(self) -> sparse.csr_array:
        """All w_r, as rows."""
        factors = [] if self.factors is None else [self.factors]
        return sparse.vstack([sparse.eye_array(self.size), *factors], format="csr")

    def combination(self, weights: Floats) -> sparse.csr_array:
        """For a single block: the sum of weights[i] A_i, and weights[COST] C, multiplied out."""
        half = sparse.csr_array(
            (weights[self.matrices] * self.values / 2, (self.rows, self.columns)),
            shape=(self.lifted_size, self.lifted_size),
        )
        if self.factors is not None:
            vectors = self.vectors()
            half = sparse_product(vectors.T.tocsr(), sparse_product(half, vectors))
        return sparse.csr_array(half + half.T)


@dataclass(frozen=True)
class FreeVariables:
    """B, with a column for each free variable, and their costs f."""

    matrix: sparse.csr_array
    cost: Floats


@dataclass(frozen=True)
class Program:
    """The pair (P), (D): the blocks with C and the A_i, then b, then B and f."""

    groups: tuple[BlockGroup, ...]
    rhs: Floats
    free: FreeVariables | None = None
    offset: float = 0.0

    @property
    def blocks(self) -> dict[int, int]:
        """The number of blocks of each size, largest first."""
        counts: Counter[int] = Counter()
        for group in self.groups:
            counts[group.size] += group.count
        return dict(sorted(counts.items(), reverse=True))

    @cached_property
    def all_groups(self) -> tuple[BlockGroup, ...]:
        """The groups, and then the free variables, written like blocks of size 1."""
        if self.free is None or not len(self.free.cost):
            return self.groups
        entries = sparse.vstack(
            [sparse.csr_array(self.free.cost[None]), self.free.matrix], format="coo"
        )
        matrices = entries.row.astype(np.int64) + COST
        members = entries.col.astype(np.int64)
        corner = np.zeros_like(members)
        free = BlockGroup(1, len(self.free.cost), matrices, members, corner, corner, entries.data)
        return (*self.groups, free)

    @property
    def has_one_block(self) -> bool:
        """Whether the first group is a single block, and all else is nonnegative variables."""
        sizes = [group.size for group in self.groups]
        is_single = bool(sizes) and sizes[0] > 1 and self.groups[0].count == 1
        return is_single and self.free is None and max(sizes[1:], default=1) == 1

    @cached_property
    def head(self) -> Bools:
        """Rows of the first block among which no matrix has an entry off the diagonal."""
        group = self.groups[0]
        factors = None if group.factors is None else group.factors.astype(bool).astype(np.float64)
        pattern = replace(group, values=np.ones(len(group.values)), factors=factors)
        return _independent_rows(pattern.combination(np.ones(len(self.rhs) + 1)))

    @cached_property
    def schur_tree(self) -> CliqueTree:
        """The fronts of the Schur matrix, in which constraints meet if they share a block."""
        if len(self.rhs) and any(_meets_most(g, len(self.rhs)) for g in self.groups):
            return CliqueTree.single(len(self.rhs))
        blocks = []
        for group in self.all_groups:
            listed = group.matrices != COST
            blocks.append(Sets.of_pairs(group.members[listed], group.matrices[listed], group.count))
        return front_tree(Sets.concatenate(blocks), len(self.rhs))


def _meets_most(group: BlockGroup, constraints: int) -> bool:
    present = int(np.count_nonzero(np.bincount(group.matrices - COST)))
    return group.count == 1 and present > constraints


def _independent_rows(links: sparse.csr_array) -> Bools:
    """Many rows of which no two are linked, but never all rows."""
    degrees = np.diff(links.indptr)
    best = np.zeros(len(degrees), dtype=bool)
    for order in (np.arange(len(degrees)), np.argsort(degrees, kind="stable")):
        chosen, blocked = np.zeros((2, len(degrees)), dtype=bool)
        for row in order.tolist():
            if not blocked[row]:
                chosen[row] = True
                blocked[links.indices[links.indptr[row] : links.indptr[row + 1]]] = True
        # The given order keeps like rows together, which is worth a few of them.
        best = chosen if chosen.sum() > 1.05 * best.sum() else best
    best[-1] &= not best.all()
    return best
