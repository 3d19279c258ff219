"""Term sparsity: the TSSOS hierarchy of Wang, Magron and Lasserre, on any Pattern.

The support starts as the problem's monomials and the squares of the bases. In a step, two monomials
b and c of a block with weight g are joined if g b c has a term in the support; the block is
replaced by the cliques of a chordal extension of that graph, and their terms join the support.
"""

from collections.abc import Iterator

import numpy as np

from momentsos.algebra import Polynomial
from momentsos.algebra import monomials as mono
from momentsos.algebra.fingerprints import Index, Keys, Prints
from momentsos.arrays import Bools, Ints
from momentsos.errors import TooLargeError
from momentsos.linalg.sets import Sets
from momentsos.model.problem import Problem
from momentsos.sparsity.chordal import chordal_extension
from momentsos.sparsity.pattern import Batch, Pattern

MOST_LOOKUPS = 300_000_000
_LOOKUPS_AT_ONCE = 1_000_000


def require_lookups(count: int, size: int) -> None:
    if count > MOST_LOOKUPS:
        raise TooLargeError(
            f"the term graphs, on up to {float(size):.4g} monomials, take more than the limit of "
            f"{MOST_LOOKUPS:,} lookups. Try a lower order, or the sparsity both."
        )


def term_sparse(problem: Problem, pattern: Pattern, sparse_order: int, method: str) -> Pattern:
    domains = problem.variables.domains
    squares = [Prints.of(b.bases[b.unweighted], domains) for b in pattern.blocks]
    support = np.concatenate(
        [Prints.of(part.expanded.monomials, domains).keys for part in problem.parts]
        + [(square * square).keys.ravel() for square in squares]
    )
    for step in range(sparse_order):
        index = Index(support := np.unique(support))
        blocks = [part for b in pattern.blocks for part in _divided(problem, b, index, method)]
        if step + 1 == sparse_order and not pattern.multipliers:
            return Pattern.of(blocks, [])
        require_lookups(sum(b.count * b.size**2 for b in blocks), max(b.size for b in blocks))
        found = [
            support,
            *(keys.ravel() for block in blocks for *_, keys in _products(problem, block)),
        ]
        index = Index(np.unique(np.concatenate(found)))
        multipliers: list[Batch] = []
        for batch in pattern.multipliers:
            keep, keys = _useful_multiples(problem, batch, index)
            multipliers += batch.restricted(keep)
            found.append(keys)
        if step and np.isin(np.concatenate(found), support).all():
            break
        support = np.concatenate(found)
    return Pattern.of(blocks, multipliers)


def _divided(problem: Problem, batch: Batch, support: Index, method: str) -> Iterator[Batch]:
    if batch.size == 1:
        return iter([batch])
    edges = []
    for members, rows, first, keys in _products(problem, batch):
        which, columns = np.nonzero(support.contains(keys))
        columns += first
        ends = np.column_stack([rows[which], columns]) + batch.size * members[which, None]
        edges.append(ends[rows[which] < columns])
    graph = Sets.of_rows(mono.unique(np.concatenate(edges))[0])
    return batch.divided(chordal_extension(graph, batch.count * batch.size, method).cliques)


def _products(problem: Problem, batch: Batch) -> Iterator[tuple[Ints, Ints, int, Keys]]:
    """For each term t of a member's weight and each row b: the keys of t b c for each c from
    a first one on, which is not after b."""
    members, weights = _term_prints(problem.products(batch.constraints))
    bases, size = Prints.of(batch.bases, problem.variables.domains), batch.size
    require_lookups(len(members) * size**2, size)
    step = 1 + _LOOKUPS_AT_ONCE // size
    for start in range(0, len(members) * size, step):
        rows, terms = np.divmod(
            np.arange(start, min(start + step, len(members) * size)), len(members)
        )
        left, first = weights[terms] * bases[members[terms], rows], int(rows[0])
        yield members[terms], rows, first, (left[:, None] * bases[members[terms], first:]).keys


def _useful_multiples(problem: Problem, batch: Batch, support: Index) -> tuple[Bools, Keys]:
    """Which multiples of the equalities meet the support, and their terms."""
    members, weights = _term_prints(problem.equalities[batch.constraints[:, 0]])
    keys = (weights[:, None] * Prints.of(batch.bases, problem.variables.domains)[members]).keys
    keep = np.zeros((batch.count, batch.size), dtype=bool)
    which, columns = np.nonzero(support.contains(keys))
    keep[members[which], columns] = True
    return keep, keys[keep[members]]


def _term_prints(polynomials: Polynomial) -> tuple[Ints, Prints]:
    terms = polynomials.flat.expanded
    return terms.owners, Prints.of(terms.monomials, polynomials.flat.variables.domains)
