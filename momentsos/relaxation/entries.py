"""Where each moment stands in the blocks and the equalities of a Pattern."""

from dataclasses import dataclass

import numpy as np

from momentsos.algebra import Polynomial, Terms
from momentsos.algebra import monomials as mono
from momentsos.arrays import Floats, Ints
from momentsos.model.problem import Problem
from momentsos.sparsity.pattern import Pattern


@dataclass(frozen=True)
class Entries:
    """Position (rows[t], columns[t]) of member members[t] holds values[t] times moments[t].

    The batch's constraints are divided by `scales`. A multiplier has one column, numbered 0.
    """

    members: Ints
    rows: Ints
    columns: Ints
    moments: Ints
    values: Floats
    scales: Floats


@dataclass(frozen=True)
class Layout:
    """Moment 0 is that of the constant."""

    monomials: Ints
    objective: Floats
    blocks: list[Entries]
    multipliers: list[Entries]


def lay_out(problem: Problem, pattern: Pattern, objective: Terms) -> Layout:
    domains = problem.variables.domains
    raw = []
    for batch in pattern.blocks:
        weights = problem.products(batch.constraints)
        raw.append(_times(weights, *mono.pair_products(batch.bases, domains)))
    for batch in pattern.multipliers:
        weights, rows = problem.equalities[batch.constraints[:, 0]], np.arange(batch.size)
        raw.append(_times(weights, rows, np.zeros_like(rows), batch.monomials))
    pieces = [mono.constant(), objective.monomials, *(products for products, _ in raw)]
    monomials, numbers = mono.unique(mono.concatenate(pieces))
    _, of_objective, *of_batches = np.split(numbers, np.cumsum([len(p) for p in pieces])[:-1])
    coefficients = np.zeros(len(monomials))
    coefficients[of_objective] = objective.coefficients.mid
    entries = [
        Entries(members, rows, columns, moments, values, scales)
        for moments, (_, (members, rows, columns, values, scales)) in zip(
            of_batches, raw, strict=True
        )
    ]
    split = len(pattern.blocks)
    return Layout(monomials, coefficients, entries[:split], entries[split:])


def _times(
    weights: Polynomial, rows: Ints, columns: Ints, monomials: Ints
) -> tuple[Ints, tuple[Ints, Ints, Ints, Floats, Floats]]:
    """Multiply each member's monomials, one for each position, by that member's weight."""
    terms, scales = weights.flat.expanded, weights.flat.scales
    cells, chosen = terms.terms_of(np.repeat(np.arange(weights.size), len(rows)))
    members, positions = np.divmod(cells, len(rows))
    products = monomials[cells]
    if terms.degree:
        products = mono.multiply(products, terms.monomials[chosen], weights.flat.variables.domains)
    values = terms.coefficients.mid[chosen] / scales[members]
    return products, (members, rows[positions], columns[positions], values, scales)
