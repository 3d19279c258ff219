"""A problem in lifted columns. Each column stands for a monomial, so every polynomial is linear."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from momentsos.algebra import Factored
from momentsos.algebra import monomials as mono
from momentsos.arrays import Floats, Ints
from momentsos.model.problem import Problem
from momentsos.proof.schema import IntegerRows, require, require_within


@dataclass(frozen=True)
class Columns:
    """Of n variables, column i is x_i and column n is the constant 1. Then come `monomials`."""

    monomials: IntegerRows
    products: IntegerRows
    """Rows (a, b, w), each saying that column a times column b is column w."""

    @staticmethod
    def plain() -> Columns:
        """The variables and the constant alone."""
        return Columns(np.zeros((0, 0), dtype=np.int64), np.zeros((0, 3), dtype=np.int64))


class Rows(NamedTuple):
    """The objective, the inequalities and the equalities, in that order, as kernels read them."""

    starts: Ints
    columns: Ints
    lows: Floats
    highs: Floats
    """Each coefficient lies between its low and its high."""
    first_equality: int
    constant: int
    """The column of the constant."""
    steps: Floats
    """For each column: 0 if it is real, 1 if it is whole, and 2 if it is odd, as a spin is."""
    products: Ints
    pair_keys: Ints
    """Ascending: a * columns + b with a <= b, for each product."""
    pair_columns: Ints


class Lifting:
    """The problem that a tree starts from, with its columns. Raises InvalidCertificateError if
    they are not what they say."""

    def __init__(self, problem: Problem, columns: Columns) -> None:
        table = problem.variables
        require_within(columns.monomials, mono.PAD, len(table))
        listed = [np.arange(len(table))[:, None], mono.constant(), columns.monomials]
        count = len(table) + len(columns.monomials) + len(columns.products)
        width = 2 * columns.monomials.shape[1]
        mono.checkpoint_rows(count, width, "the columns of a tree", passes=2, copies=4)
        self.problem = problem
        self.columns = columns
        self.monomials = mono.normalized(mono.concatenate(listed), table.domains)
        self.constant = len(table)
        self.count = len(self.monomials)
        require(columns.products.shape[1] == 3, "a product has not three columns")
        require_within(columns.products, 0, self.count)
        left, right, stated = (self.monomials[chosen] for chosen in columns.products.T)
        product = mono.multiply(left, right, table.domains)
        require(product == mono.with_width(stated, product.shape[1]), "a product is another column")
        is_whole = np.append(~table.is_real, True)[self.monomials].all(axis=1)
        is_odd = np.append(table.is_spin, True)[self.monomials].all(axis=1)
        self.steps = np.select([is_odd, is_whole], [2.0, 1.0], 0.0)
        """As in `Rows`."""

    def box(self) -> tuple[Floats, Floats]:
        """That of the root. Deductions have to bound the monomials."""
        table = self.problem.variables
        anywhere = np.full(len(self.columns.monomials), np.inf)
        lower = np.concatenate([table.lower, [1.0], -anywhere])
        return lower, np.concatenate([table.upper, [1.0], anywhere])

    @cached_property
    def rows(self) -> Rows:
        """Every monomial of the problem, multiplied out, must be a column."""
        parts = self.problem.objective, self.problem.inequalities, self.problem.equalities
        terms = Factored.concatenate([part.flat for part in parts]).expanded
        # Where a monomial is listed twice, it is the first such column.
        found = mono.find(self.monomials[::-1], terms.monomials)
        require(found >= 0, "a monomial of the problem is no column")
        products = np.ascontiguousarray(self.columns.products)
        keys = products[:, :2].min(axis=1) * self.count + products[:, :2].max(axis=1)
        order = np.argsort(keys, kind="stable")
        return Rows(
            starts=np.append(0, np.cumsum(terms.counts)),
            columns=self.count - 1 - found,
            lows=np.array(terms.coefficients.lower),
            highs=np.array(terms.coefficients.upper),
            first_equality=1 + self.problem.inequalities.size,
            constant=self.constant,
            steps=self.steps,
            products=products,
            pair_keys=keys[order],
            pair_columns=products[order, 2],
        )
