"""Adaptive tightening for spins at order 1, by the linear cuts that the moments violate.

Three spins extend to order 2 exactly when their triangle inequalities hold. A cycle inequality is
a sum of those, and needs no moment outside the problem's graph. The cuts on 5, 7 or more spins
follow from order 2 as well, and are the usual way in which larger subsets fail to extend.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from momentsos.algebra import monomials as mono
from momentsos.algebra.fingerprints import polynomial_keys
from momentsos.algebra.quadratic import quadratic_matrix
from momentsos.arrays import Floats, Ints, concatenated_ranges, sum_by
from momentsos.linalg.sets import Sets
from momentsos.model.moments import FactoredMoments
from momentsos.model.problem import Problem
from momentsos.proof.lemmas import SpinCuts
from momentsos.runtime.budget import checkpoint
from momentsos.sparsity.chordal import chordal_extension
from momentsos.tighten.separation import odd_cliques, odd_cycles

_LEAST_VIOLATION = 1e-3
_SPARSE_DEGREE = 16
_SMALLEST_SPARSE = 150
_SMALL_CLIQUE = 20
_LARGE_CLIQUE = 80
"""On a sparse graph, cliques are united up to the first size and searched up to the second."""
_NEW_PER_NODE_SPARSE = 1
_NEW_PER_NODE_DENSE = 10
_SMALLEST_LARGE = 300
"""A dense graph of this size has few and dear rounds. Each gets twice the cuts, of all kinds."""
_TRIES_PER_NEW = 10
_FIRST_ROUNDS = 4
"""These add only triangles and cycles, which gain the most for their cost."""
_PATIENCE = 2
_LARGEST_CLIQUE_CUT = 15
_LONGEST_CYCLE = 64
_TOLL = 0.01
"""On each edge of a cycle, so that short ones are preferred."""
_SEARCH_WORK = 200_000_000
"""Visits to matrix entries in one search; a visit to an arc counts as 20."""


class CutPool:
    """Nodes are rows of the factor of (1, x), restricted to 1 and the spins."""

    def __init__(self, problem: Problem, level: int, rng: np.random.Generator) -> None:
        self.problem = problem
        self.level = level
        self.rng = rng
        members = problem.occurring
        is_spin = problem.variables.is_spin[members]
        rows = np.flatnonzero(np.append(True, is_spin))
        self._rows = rows
        self._labels = np.append(mono.PAD, members)[rows]
        self.size = len(rows)
        costs = quadratic_matrix(problem.objective.flat, members).mid[rows][:, rows]
        fields = np.sqrt(costs.power(2).sum(axis=1))
        self._ease = np.zeros(len(problem.variables) + 1)
        self._ease[self._labels] = 1 / (fields + 0.05 * (fields.mean() or 1.0))
        self._edges = np.column_stack(sparse.triu(costs, k=1).nonzero()).astype(np.int64)
        self._is_sparse = (
            self.size > _SMALLEST_SPARSE
            and 2 * len(self._edges) < _SPARSE_DEGREE * self.size
            and (not problem.constraint_count or self.size > 10 * _SMALLEST_SPARSE)
        )
        self._neighbourhoods = [np.arange(self.size)]
        if self._is_sparse:
            tree = chordal_extension(Sets.of_rows(self._edges), self.size, "min-degree")
            tree = tree.merged(lambda size, _, *parent: size + sum(parent) <= _SMALL_CLIQUE)
            self._neighbourhoods = [
                clique for clique in tree.cliques if 3 <= len(clique) <= _LARGE_CLIQUE
            ]
        self._most = self.size * (_NEW_PER_NODE_SPARSE if self._is_sparse else _NEW_PER_NODE_DENSE)
        self._first_rounds = _FIRST_ROUNDS
        self._patience = _PATIENCE
        if not self._is_sparse and self.size >= _SMALLEST_LARGE:
            self._most *= 2
            self._first_rounds = self._patience = 1
        self.cuts = _joined([])
        self._idle = np.zeros(0, dtype=np.int64)
        self._rounds = 0

    def adopt(self, cuts: SpinCuts) -> None:
        """Start from these cuts."""
        self.cuts = cuts
        self._idle = np.zeros(len(cuts.lengths), dtype=np.int64)

    def renew(self, factor: Floats, weights: Floats) -> int:
        """Drop the cuts that have long had no weight, and add violated ones. Returns how many."""
        self._rounds += 1
        self._idle = np.where(weights <= 1e-5 * weights.max(initial=0), self._idle + 1, 0)
        kept = np.flatnonzero(self._idle < self._patience)
        both = _joined([_take(self.cuts, kept), *self._violated(factor[self._rows])])
        terms = both.polynomials(self.problem.variables).flat.terms
        distinct, places = mono.unique(terms.monomials)
        moments = FactoredMoments(self.problem.occurring, factor).of(distinct)
        slacks = sum_by(terms.owners, terms.coefficients.mid * moments[places], terms.size)
        _, fresh = np.unique(polynomial_keys(terms), return_index=True)
        fresh = fresh[(fresh >= len(kept)) & (slacks[fresh] < -_LEAST_VIOLATION)]
        if not len(fresh) and self._rounds <= self._first_rounds:
            self._rounds = self._first_rounds
            return self.renew(factor, np.ones(len(weights)))
        # A cut gains about its squared violation over how easily its nodes give way.
        ease = sum_by(terms.owners, self._ease[terms.monomials].sum(axis=1), terms.size)
        distances = slacks[fresh] / np.sqrt(ease[fresh])
        fresh = fresh[np.argsort(distances, kind="stable")[: self._most]]
        self.cuts = _take(both, np.append(np.arange(len(kept)), fresh))
        self._idle = np.append(self._idle[kept], np.zeros(len(fresh), dtype=np.int64))
        return len(fresh)

    def _violated(self, factor: Floats) -> Iterator[SpinCuts]:
        lengths = list(range(3, min(self.level, _LARGEST_CLIQUE_CUT) + 1, 2))
        if self._is_sparse and lengths:
            yield self._cycles(factor)
        if self._rounds <= self._first_rounds:
            lengths = [] if self._is_sparse else lengths[:1]
        total = sum(map(len, self._neighbourhoods))
        for members in self._neighbourhoods if lengths else []:
            checkpoint(size=8 * len(members) ** 2)
            gram = (factor[members] @ factor[members].T).astype(np.float32)
            for length in (length for length in lengths if length <= len(members)):
                checkpoint()
                wanted = _TRIES_PER_NEW * self._most * len(members) // total
                affordable = _SEARCH_WORK // (total * (1 if length == 3 else 3 * length))
                yield self._cliques(gram, members, length, 1 + min(wanted, affordable))

    def _cliques(
        self, gram: NDArray[np.float32], members: Ints, length: int, tries: int
    ) -> SpinCuts:
        """A local search from random sets, each with distinct nodes."""
        size = len(members)
        rng = self.rng
        gaps = rng.integers(1, 1 + size // length, (tries, length))
        nodes = rng.permutation(size)[
            (gaps.cumsum(axis=1) + rng.integers(size, size=(tries, 1))) % size
        ]
        signs = 2 * rng.integers(2, size=nodes.shape) - 1
        found = odd_cliques(gram, nodes, signs, 2 if length == 3 else 1) < 1 - 2 * _LEAST_VIOLATION
        count = int(found.sum())
        labels = self._labels[members[nodes[found]]]
        return SpinCuts(
            np.zeros(count, dtype=bool),
            np.full(count, length),
            labels.ravel(),
            signs[found].ravel(),
        )

    def _cycles(self, factor: Floats) -> SpinCuts:
        arcs = Sets.of_pairs(self._edges.ravel(), self._edges[:, ::-1].ravel(), self.size)
        entries = np.vecdot(factor[arcs.owners], factor[arcs.items]).clip(-1, 1)
        tolls = _TOLL * self.rng.uniform(0.2, 1.8, (len(entries), 1))
        costs = (1 - np.outer(entries, [1, -1])) / 2 + tolls
        visits = _SEARCH_WORK // 20 // self.size
        nodes, signs = np.zeros((2, self.size, _LONGEST_CYCLE), dtype=np.int64)
        lengths = odd_cycles(arcs.starts, arcs.items, costs, visits, nodes, signs)
        used = np.arange(_LONGEST_CYCLE) < lengths[:, None]
        lengths = lengths[lengths > 0]
        return SpinCuts(
            np.ones(len(lengths), dtype=bool), lengths, self._labels[nodes[used]], signs[used]
        )


def _joined(parts: Sequence[SpinCuts]) -> SpinCuts:
    nothing = np.zeros(0, dtype=np.int64)
    return SpinCuts(
        np.concatenate([nothing.astype(bool), *(part.is_cycle for part in parts)]),
        np.concatenate([nothing, *(part.lengths for part in parts)]),
        np.concatenate([nothing, *(part.nodes for part in parts)]),
        np.concatenate([nothing, *(part.signs for part in parts)]),
    )


def _take(cuts: SpinCuts, chosen: Ints) -> SpinCuts:
    starts = np.cumsum(cuts.lengths) - cuts.lengths
    _, places = concatenated_ranges(starts[chosen], cuts.lengths[chosen])
    return SpinCuts(
        cuts.is_cycle[chosen], cuts.lengths[chosen], cuts.nodes[places], cuts.signs[places]
    )
