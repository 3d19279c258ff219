"""Where each moment stands in the blocks and the equalities of a Pattern."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from momentsos.algebra import Polynomial, Terms
from momentsos.algebra import monomials as mono
from momentsos.arrays import Floats, Ints
from momentsos.model.problem import Problem
from momentsos.runtime.budget import Cost, checkpoint
from momentsos.runtime.memo import recalled
from momentsos.sparsity.pattern import MatrixBatch, Pattern

_SECONDS_PER_ENTRY = 2e-7
_BYTES_PER_ENTRY = 80
_BYTES_PER_FACTOR = 20
"""Each entry's monomial is held twice while the moments are numbered."""


@dataclass(frozen=True)
class Entries:
    """Position (rows[t], columns[t]) of member members[t] holds values[t] times moments[t].

    The batch's constraints are divided by `scales`. A multiplier has one column, numbered 0.
    A matrix inequality is scaled by its `row_scales` instead.
    """

    members: Ints
    rows: Ints
    columns: Ints
    moments: Ints
    values: Floats
    scales: Floats


@dataclass(frozen=True)
class Layout:
    """The moments are numbered in graded order, so moment 0 is that of the constant."""

    monomials: Ints
    term_moments: Ints
    """The moment of each term that was given beside the pattern."""
    blocks: list[Entries]
    """For each of `Pattern.all_blocks`."""
    multipliers: list[Entries]


def layout_cost(entries: int, degree: int) -> Cost:
    """The cost of laying out that many entries, with moments up to a degree."""
    count = float(min(entries, 10**100))  # a larger integer may be no float
    return Cost(count * _SECONDS_PER_ENTRY, count * (_BYTES_PER_ENTRY + _BYTES_PER_FACTOR * degree))


def lay_out(problem: Problem, pattern: Pattern, terms: Terms) -> Layout:
    """Number the monomials of a pattern and of some more terms, and list every entry."""

    def inputs() -> list[Any]:
        numbers = [group.polynomials.content for group in problem.groups()]
        parts = pattern.blocks, pattern.multipliers, terms.monomials
        return [lay_out, problem.variables.domains, numbers, parts]

    compute = partial(_laid_out, problem, pattern, terms)
    return compute() if pattern.matrix_blocks else recalled(inputs, compute)


def _laid_out(problem: Problem, pattern: Pattern, terms: Terms) -> Layout:
    weights = [problem.products(batch.constraints) for batch in pattern.blocks]
    equalities = [problem.equalities[batch.constraints[:, 0]] for batch in pattern.multipliers]
    checkpoint(
        *_cost(problem, pattern, [*weights, *equalities], terms), "assembling the relaxation"
    )
    listed = []
    for batch, weight in zip(pattern.blocks, weights, strict=True):
        listed.append(_times(weight, *mono.pair_products(batch.bases, problem.variables.domains)))
    listed += [_matrix_cells(problem, batch) for batch in pattern.matrix_blocks]
    for batch, equality in zip(pattern.multipliers, equalities, strict=True):
        rows = np.arange(batch.size)
        listed.append(_times(equality, rows, np.zeros_like(rows), batch.monomials))
    pieces = [mono.constant(), terms.monomials, *(products for products, _ in listed)]
    monomials, numbers = mono.unique(mono.concatenate(pieces))
    _, term_moments, *of_batches = np.split(numbers, np.cumsum(list(map(len, pieces)))[:-1])
    entries = [
        Entries(members, rows, columns, moments, values, scales)
        for moments, (_, (members, rows, columns, values, scales)) in zip(
            of_batches, listed, strict=True
        )
    ]
    count = len(pattern.all_blocks)
    return Layout(monomials, term_moments, entries[:count], entries[count:])


def _cost(problem: Problem, pattern: Pattern, weights: list[Polynomial], terms: Terms) -> Cost:
    shapes = [(b.size * (b.size + 1) // 2, 2 * b.bases.shape[2]) for b in pattern.blocks]
    shapes += [(batch.size, batch.bases.shape[2]) for batch in pattern.multipliers]
    entries = len(terms)
    degree = terms.degree
    for (cells, width), weight in zip(shapes, weights, strict=True):
        entries += cells * len(weight.flat.expanded)
        degree = max(degree, width + weight.flat.expanded.degree)
    for batch in pattern.matrix_blocks:
        entries += matrix_entry_count(problem, batch)
        degree = max(degree, 2 * batch.plain_bases.shape[2] + int(problem.matrices.degrees.max()))
    return layout_cost(entries, degree)


def matrix_entry_count(problem: Problem, batch: MatrixBatch) -> int:
    """About how many entries its blocks have, from the mean length of their matrices' entries."""
    matrices = problem.matrices
    counts = np.bincount(matrices.owners[matrices.entries.simplified.owners], None, len(matrices))
    means = counts / (matrices.sizes * (matrices.sizes + 1) // 2)
    return int(means[batch.constraints].sum() * (batch.size * (batch.size + 1) // 2))


def _matrix_cells(
    problem: Problem, batch: MatrixBatch
) -> tuple[Ints, tuple[Ints, Ints, Ints, Floats, Floats]]:
    """The cell of the elements (b, r) and (c, s) holds b c M_rs."""
    matrices = problem.matrices
    domains = problem.variables.domains
    terms = matrices.entries.expanded
    rows, columns, monomials = mono.pair_products(batch.plain_bases, domains)
    places = matrices.places(batch.rows[:, rows], batch.rows[:, columns]).ravel()
    cells, chosen = terms.terms_of(places)
    members, positions = np.divmod(cells, len(rows))
    products = mono.multiply(monomials[cells], terms.monomials[chosen], domains)
    values = terms.coefficients.mid[chosen] / matrices.entry_scales[places[cells]]
    checkpoint()
    return products, (members, rows[positions], columns[positions], values, np.ones(batch.count))


def _times(
    weights: Polynomial, rows: Ints, columns: Ints, monomials: Ints
) -> tuple[Ints, tuple[Ints, Ints, Ints, Floats, Floats]]:
    """Multiply each member's monomials, one for each position, by that member's weight."""
    terms = weights.flat.expanded
    scales = weights.flat.scales
    cells, chosen = terms.terms_of(np.repeat(np.arange(weights.size), len(rows)))
    members, positions = np.divmod(cells, len(rows))
    products = monomials[cells]
    if terms.degree:
        products = mono.multiply(products, terms.monomials[chosen], weights.flat.variables.domains)
    values = terms.coefficients.mid[chosen] / scales[members]
    checkpoint()
    return products, (members, rows[positions], columns[positions], values, scales)
