"""From two weighted sums of linear constraints to the cut that both imply."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from momentsos.algebra import Terms
from momentsos.algebra import monomials as mono
from momentsos.arrays import Bools, Floats, Ints, max_by
from momentsos.model.problem import Problem
from momentsos.proof.lemmas import SplitCuts
from momentsos.proof.lemmas.forms import AffineForms
from momentsos.proof.lemmas.split_cuts import Disjunctions, margins
from momentsos.rigorous.enclosure import Enclosure, quietly

_ROOM = 4.0
"""A coefficient is this many radii clear of its sums, and a constant this many shortfalls."""
_ROUNDING = 1e-14
"""The further share of its size by which a constant that fell short is raised."""
_REPAIRS = 2


@dataclass(frozen=True)
class LinearRows:
    """The midpoints of the linear constraints, as matrix @ x + constants."""

    rows: Ints
    """Where they stand in `Problem.constraints`."""
    matrix: sparse.csr_array
    constants: Floats
    is_equality: Bools

    @staticmethod
    def of(problem: Problem) -> LinearRows:
        """Those that are linear as they are written."""
        constraints = problem.constraints
        rows = np.flatnonzero(constraints.terms.degrees == 1)
        whole = as_matrix(constraints.take(rows).expanded, len(problem.variables))
        constants = whole[:, [-1]].toarray().ravel()
        return LinearRows(rows, whole[:, :-1], constants, problem.ceilings[rows] == 0)


def as_matrix(terms: Terms, variable_count: int) -> sparse.csr_array:
    """The midpoints of affine polynomials, with their constants in the last column."""
    columns = mono.with_width(terms.monomials, 1)[:, 0] % (variable_count + 1)
    entries = terms.coefficients.mid, (terms.owners, columns)
    matrix = sparse.csr_array(entries, shape=(terms.size, variable_count + 1))
    matrix.eliminate_zeros()
    return matrix


@dataclass(frozen=True)
class Splits:
    """`Disjunctions` as matrices, from which some can be chosen."""

    splits: sparse.csr_array
    """With their constants in the last column."""
    assumed: Floats
    weights: sparse.csr_array
    """A row for each case, and a column for each of `rows`."""
    rows: Ints

    def stated(self, chosen: Ints) -> Disjunctions:
        """These splits, with their cases."""
        cases = (2 * chosen[:, None] + np.arange(2)).ravel()
        splits = self.splits[chosen]
        columns = splits.indices.astype(np.int64)
        variables = np.where(columns == splits.shape[1] - 1, mono.PAD, columns)
        forms = AffineForms(np.diff(splits.indptr).astype(np.int64), variables, splits.data)
        weights = self.weights[cases].tocoo()
        owners = weights.row.astype(np.int64)
        return Disjunctions(
            forms, self.assumed[cases], owners, self.rows[weights.col], weights.data
        )

    def lemma(self, kept: Ints, cuts: Terms, chosen: Ints) -> SplitCuts:
        """The lemma that adds the chosen ones of these splits' cuts."""
        return SplitCuts(kept, AffineForms.of(cuts.take(chosen)), self.stated(chosen))

    @quietly
    def cuts(
        self, problem: Problem, is_at_upper: Callable[[Ints, Ints], Bools], least_share: float
    ) -> tuple[Terms, Bools]:
        """A cut for each split, and whether it is proved.

        A variable takes the greater of its coefficients in the two sums, which is exact at its
        lower bound; or the lesser, where `is_at_upper(split, variable)`. No coefficient stays
        below `least_share` of the largest.
        """
        count = self.splits.shape[0]
        sums = self.stated(np.arange(count)).sums(problem)
        owners, variables, values = _slopes(problem, sums, is_at_upper, least_share)
        owners = np.append(owners, np.arange(count))
        monomials = np.append(variables, np.full(count, mono.PAD))[:, None]

        def with_constants(constants: Floats) -> tuple[Terms, Floats]:
            finite = np.where(np.isfinite(constants), constants, 0.0)
            cuts = Terms.collect(
                count, owners, monomials, Enclosure.exact(np.append(values, finite))
            )
            return cuts, margins(problem, cuts, sums)

        constants = -with_constants(np.zeros(count))[1]
        cuts, margin = with_constants(constants)
        for _ in range(_REPAIRS):
            if not (is_short := np.isfinite(margin) & (margin < 0)).any():
                break
            sizes = max_by(cuts.owners, np.abs(cuts.coefficients.mid), count)
            constants = constants + np.where(is_short, _ROUNDING * sizes - _ROOM * margin, 0.0)
            cuts, margin = with_constants(constants)
        return cuts, margin >= 0


def _slopes(
    problem: Problem, sums: Terms, is_at_upper: Callable[[Ints, Ints], Bools], least_share: float
) -> tuple[Ints, Ints, Floats]:
    """The cuts' linear terms. A variable with one bound has to err on the side of that bound."""
    table = problem.variables
    terms = sums.where(mono.degrees(sums.monomials) == 1)
    keys = terms.owners // 2 * len(table) + mono.with_width(terms.monomials, 1)[:, 0]
    keys, places = np.unique(keys, return_inverse=True)
    owners, variables = np.divmod(keys, len(table))
    is_bounded = table.bounded[variables]
    is_upper = np.where(
        is_bounded, is_at_upper(owners, variables), np.isinf(table.lower[variables])
    )
    signs = np.where(is_upper, -1.0, 1.0)
    room = np.where(is_bounded[places], 0.0, _ROOM * terms.coefficients.radius)
    both = np.zeros((len(keys), 2))
    both[places, terms.owners % 2] = Enclosure(signs[places] * terms.coefficients.mid, room).upper
    values = both.max(axis=1)
    least = least_share * max_by(owners, np.abs(values), sums.size)[owners]
    raised = np.where(is_bounded | (values <= 0), 0.0, least)
    return owners, variables, signs * np.where(np.abs(values) < least, raised, values)
