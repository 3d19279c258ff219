"""RLT cuts: products of two linear constraints or bounds that order-1 moments violate."""

import numpy as np

from momentsos.algebra import monomials as mono
from momentsos.arrays import Floats
from momentsos.model.problem import Problem
from momentsos.proof.lemmas import RltProducts
from momentsos.proof.lemmas.bound_tightening import side_bounds
from momentsos.proof.lemmas.constraints import product_factors
from momentsos.runtime.budget import checkpoint

_MOST_FACTORS = 3000
_LEAST_VIOLATION = 1e-7
_LEAST_WEIGHT = 1e-6
_FRESH_PER_VARIABLE = 6
_MOST_FRESH = 1000


class RltPool:
    """The products in use, as pairs of linear factors."""

    def __init__(self, problem: Problem) -> None:
        table = problem.variables
        members = problem.occurring
        sides = np.append(members, len(table) + members)
        bounds = problem.inequalities.size + sides[np.isfinite(side_bounds(table)[sides])]
        linear = np.flatnonzero(problem.inequalities.flat.terms.degrees == 1)
        self.numbers = np.append(linear, bounds)[:_MOST_FACTORS]
        terms = product_factors(problem, self.numbers).flat.expanded
        checkpoint(size=24 * terms.size * (len(members) + terms.size), what="the RLT cuts")
        vectors = np.zeros((terms.size, len(members) + 1))
        columns = np.searchsorted(np.append(mono.PAD, members), mono.with_width(terms.monomials, 1))
        vectors[terms.owners, columns[:, 0]] = terms.coefficients.mid
        self.vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-300)
        self.pairs = np.zeros((0, 2), dtype=np.int64)
        self.room = min(_FRESH_PER_VARIABLE * len(members), _MOST_FRESH)

    @property
    def lemma(self) -> RltProducts:
        """The step that adds the products to a derivation."""
        return RltProducts(self.numbers[self.pairs])

    def renew(self, factor: Floats, weights: Floats) -> int:
        """Drop those with no weight, and add the most violated. Returns how many are new.

        `factor` is of the moment matrix.
        """
        images = self.vectors @ factor
        values = np.triu(images @ images.T, 1)
        sizes = np.linalg.norm(images, axis=1) + 0.01
        is_slack = values[tuple(self.pairs.T)] > 100 * _LEAST_VIOLATION
        values[tuple(self.pairs.T)] = 0.0
        violated = np.argwhere(values < -_LEAST_VIOLATION)
        depths = values[tuple(violated.T)] / sizes[violated].prod(axis=1)
        fresh = violated[np.argsort(depths, kind="stable")[: self.room]]
        is_idle = is_slack & (weights < _LEAST_WEIGHT * weights.max(initial=0))
        self.pairs = np.vstack([self.pairs[~is_idle], fresh])
        return len(fresh)
