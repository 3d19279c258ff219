"""Choosing the monomials that become columns, and how each is a product of two others."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice, product

import numpy as np

from momentsos.algebra import Factored
from momentsos.algebra import monomials as mono
from momentsos.model.problem import Problem
from momentsos.proof.trees.lifting import Columns
from momentsos.runtime.budget import checkpoint

Monomial = tuple[int, ...]

_MOST_DIVISORS = 300
"""Of one monomial, that are looked for among the others."""
_MOST_PRODUCTS = 3
"""For one monomial. Each more tightens the relaxation, and slows every node."""


def lifted_columns(problem: Problem) -> Columns:
    """Every monomial of the problem, with the factors that they need besides."""
    count = len(problem.variables)
    terms = Factored.concatenate(list(problem.polynomials())).expanded
    distinct, _ = mono.unique(terms.monomials)
    listed = [tuple(v for v in row if v >= 0) for row in distinct.tolist()]
    listed = [monomial for monomial in listed if len(monomial) > 1]
    numbers: dict[Monomial, int] = {(variable,): variable for variable in range(count)}
    numbers[()] = count
    numbers |= {monomial: count + 1 + place for place, monomial in enumerate(listed)}
    is_discrete = (~problem.variables.is_real).tolist()
    products = []
    for monomial in listed:  # which grows by the new factors
        checkpoint()
        pairs = sorted(_factorisations(monomial), key=lambda p: _rank(p, numbers, is_discrete))
        for factor in pairs[0]:
            if factor not in numbers:
                numbers[factor] = len(numbers)
                listed.append(factor)
        known = [pair for pair in pairs if pair[0] in numbers and pair[1] in numbers]
        products += [(numbers[a], numbers[b], numbers[monomial]) for a, b in known[:_MOST_PRODUCTS]]
    width = max(map(len, listed), default=0)
    rows = [(mono.PAD,) * (width - len(monomial)) + monomial for monomial in listed]
    return Columns(
        np.array(rows, dtype=np.int64).reshape(len(rows), width),
        np.array(products, dtype=np.int64).reshape(-1, 3),
    )


def _factorisations(monomial: Monomial) -> Iterator[tuple[Monomial, Monomial]]:
    """Unordered pairs of factors, of which the two halves are one."""
    halves = tuple(sorted((monomial[::2], monomial[1::2])))
    yield halves[0], halves[1]
    if len(monomial) == 2:
        return
    powers = Counter(monomial)
    for taken in islice(product(*(range(power + 1) for power in powers.values())), _MOST_DIVISORS):
        left = tuple(v for v, k in zip(powers, taken, strict=True) for _ in range(k))
        right = tuple(v for v, k in zip(powers, taken, strict=True) for _ in range(powers[v] - k))
        if left and left <= right and (left, right) != halves:
            yield left, right


def _rank(
    pair: tuple[Monomial, Monomial], numbers: dict[Monomial, int], is_discrete: list[bool]
) -> tuple[bool, int, bool, bool, int]:
    """A square is best, as it is convex. Then come pairs that need few new columns, those whose
    envelopes become exact when a discrete factor is fixed, and those that share no variable."""
    left, right = pair
    new = (left not in numbers) + (right not in numbers)
    has_discrete = any(all(is_discrete[v] for v in factor) for factor in pair)
    return left != right, new, not has_discrete, not set(left).isdisjoint(right), len(left)
