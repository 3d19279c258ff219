"""One measure on a problem's set, as a block of rows for the builder. There are two forms.

A block is made for some polynomials, whose integrals its client needs. It fixes no right side and
no objective, so it does not say that the measure has mass 1. Its variables are the moments on one
side of the conic program, and the terms of an identity on the other.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from scipy import sparse

from momentsos.algebra import Polynomial, Terms, concatenate
from momentsos.algebra import monomials as mono
from momentsos.algebra.fingerprints import Keys, monomial_keys, polynomial_keys, scrambled
from momentsos.algebra.quadratic import quadratic_forms
from momentsos.arrays import Bools, Floats, Ints
from momentsos.model.moments import FactoredMoments, MomentTable, TabulatedMoments
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Identity, MatrixSquares, Multiples, Squares
from momentsos.relaxation.layout import Layout, lay_out
from momentsos.relaxation.proof_slack import slack_polynomial
from momentsos.rigorous.enclosure import Enclosure
from momentsos.runtime.budget import checkpoint
from momentsos.sdp import BlockGroup, Solution, SolverStatus
from momentsos.sparsity.pattern import Batch, Pattern

_SECONDS_PER_PROJECTION_FLOP = 2e-10
"""For the multipliers of a face: a pseudo-inverse and three products."""


class MeasureBlock(ABC):
    """A measure's rows. The methods read its part of a solution, as the builder gives it."""

    NO_IDENTITY: ClassVar[SolverStatus]
    """The solver's verdict when no identity exists, so that the moments have a ray."""
    NO_MOMENTS: ClassVar[SolverStatus]
    """Its verdict when no moments are feasible. `identity` then gives the ray."""
    FREE_WEIGHT: ClassVar[float | None] = None
    """As in the solvers' `Settings`."""

    groups: tuple[BlockGroup, ...]
    free: sparse.coo_array | None = None
    row_count: int
    moment_count: int
    """Besides the mass."""

    def __init__(
        self, problem: Problem, pattern: Pattern, polynomials: Polynomial, slack: float
    ) -> None:
        """`polynomials` is a vector in the problem's variables. The first gives up the `slack`."""
        self.problem = problem
        self.pattern = pattern
        self.slack = slack
        self.polynomials = polynomials
        if slack:
            lowered = polynomials[0] - slack_polynomial(problem, pattern) * Enclosure.exact(slack)
            self.polynomials = concatenate([lowered.ravel(), polynomials[1:]])

    @property
    @abstractmethod
    def row_keys(self) -> Keys:
        """A key for each row, the same in every block that has it."""

    @abstractmethod
    def moments(self, part: Solution) -> MomentTable:
        """The measure's moments. That of the constant is its mass."""

    @abstractmethod
    def identity(self, part: Solution) -> Identity:
        """The squares and the multiples of equalities, in the units of the problem."""

    def _multiples(self, values: Floats) -> tuple[Multiples, ...]:
        """Sort coefficients of the scaled equalities, listed batch after batch."""
        batches = self.pattern.multipliers
        pieces = np.split(values, np.cumsum([b.count * b.size for b in batches], dtype=np.int64))
        multiples = []
        for batch, piece in zip(batches, pieces[:-1], strict=True):
            equalities = batch.constraints[:, 0]
            scales = self.problem.equalities[equalities].flat.scales[:, None]
            coefficients = piece.reshape(batch.count, -1) / scales
            multiples.append(Multiples(equalities, batch.bases, coefficients))
        return tuple(multiples)


class MomentBlock(MeasureBlock):
    """The moment form, for any Pattern: a row for each monomial, and row 0 for the constant.

    A row is that monomial's coefficient in the identity. X holds the Gram matrices and u the
    coefficients of the multipliers; y is minus the moments, and S the localising matrices.
    """

    NO_IDENTITY = SolverStatus.PRIMAL_INFEASIBLE
    NO_MOMENTS = SolverStatus.DUAL_INFEASIBLE
    ROWS_ARE_MONOMIALS: ClassVar[bool] = True

    def __init__(
        self, problem: Problem, pattern: Pattern, polynomials: Polynomial, slack: float = 0.0
    ) -> None:
        super().__init__(problem, pattern, polynomials, slack)
        self.terms, layout = self._laid_out()
        self.monomials = layout.monomials
        self.term_rows = layout.term_moments
        """The row of each of `terms`."""
        self.row_count = len(layout.monomials)
        self.moment_count = self.row_count - 1
        self._scales = [entries.scales for entries in layout.blocks]
        self.groups = tuple(
            BlockGroup(
                size=batch.size,
                count=batch.count,
                matrices=entries.moments,
                members=entries.members,
                rows=entries.rows,
                columns=entries.columns,
                values=entries.values * np.where(entries.rows == entries.columns, 1, 2),
            )
            for batch, entries in zip(pattern.all_blocks, layout.blocks, strict=True)
        )
        if pattern.multipliers:
            *starts, width = np.cumsum([0, *(b.count * b.size for b in pattern.multipliers)])
            parts = zip(starts, pattern.multipliers, layout.multipliers, strict=True)
            columns = [start + e.members * batch.size + e.rows for start, batch, e in parts]
            rows = np.concatenate([entries.moments for entries in layout.multipliers])
            values = np.concatenate([entries.values for entries in layout.multipliers])
            places = rows, np.concatenate(columns)
            self.free = sparse.coo_array((values, places), (self.row_count, width))

    def _laid_out(self) -> tuple[Terms, Layout]:
        """The terms of the polynomials, and where they and the pattern's entries stand."""
        terms = self.polynomials.flat.expanded
        return terms, lay_out(self.problem, self.pattern, terms)

    @property
    def coefficients(self) -> Floats:
        """The first polynomial's coefficient in each row."""
        is_first = self.terms.owners == 0
        coefficients = np.zeros(self.row_count)
        coefficients[self.term_rows[is_first]] = self.terms.coefficients.mid[is_first]
        return coefficients

    @property
    def empty_rows(self) -> Bools:
        """Which monomials no identity on this pattern can have."""
        is_empty = np.ones(self.row_count, dtype=bool)
        for group in self.groups:
            is_empty[group.matrices] = False
        if self.free is not None:
            is_empty[self.free.row] = False
        return is_empty

    @property
    def row_keys(self) -> Keys:
        """The keys of the monomials."""
        return monomial_keys(self.monomials)

    def moments(self, part: Solution) -> TabulatedMoments:
        """A value for each row's monomial."""
        return TabulatedMoments(self.monomials, -part.dual, self.pattern.symmetries)

    def identity(self, part: Solution) -> Identity:
        """The factors of X are the squares, and u gives the multiples."""
        batches = zip(self.pattern.blocks, self._scales, part.factors, strict=False)
        squares = tuple(
            Squares(batch.constraints, batch.bases, factor / np.sqrt(scales)[:, None, None])
            for batch, scales, factor in batches
        )
        row_scales = self.problem.matrices.row_scales
        others = zip(self.pattern.matrix_blocks, part.factors[len(squares) :], strict=True)
        matrix_squares = tuple(
            MatrixSquares(batch.rows, batch.plain_bases, factor / row_scales[batch.rows, None])
            for batch, factor in others
        )
        return Identity(squares, self._multiples(part.free), matrix_squares=matrix_squares)


class MatrixBlock(MeasureBlock):
    """The matrix form, for a quadratic problem at order 1: X is the moment matrix itself.

    There is a row for each constraint, not for each of the n^2 / 2 moments, and products of affine
    forms reach the solver as factors. The rows are, in order: the integrals of the polynomials;
    the diagonal entries of 1 and the spins, which all equal the mass; the inequalities less their
    slack variables; and the equalities. y holds their multipliers, and S is the Gram matrix.

    A linear equality a'(1, x) = 0 times every variable says X a = 0, which leaves (P) no interior.
    It is stated as a' X a = 0 instead, so that the solver works on that face.
    """

    NO_IDENTITY = SolverStatus.DUAL_INFEASIBLE
    NO_MOMENTS = SolverStatus.PRIMAL_INFEASIBLE

    def __init__(
        self, problem: Problem, pattern: Pattern, polynomials: Polynomial, slack: float = 0.0
    ) -> None:
        super().__init__(problem, pattern, polynomials, slack)
        self._units = units = unit_positions(problem)
        self.mass_rows = polynomials.size + np.arange(len(units))
        weights = concatenate([[], *(problem.products(b.constraints) for b in pattern.blocks[1:])])
        self._scales = weights.flat.scales
        self._integrands = concatenate(
            [
                self.polynomials,
                weights / Enclosure.exact(self._scales),
                *(_equality_multiples(problem, batch) for batch in pattern.multipliers),
            ]
        )
        checkpoint()
        forms = quadratic_forms(self._integrands.flat, problem.occurring)
        lifted_size, size = forms.vectors.mid.shape
        self.row_count = self._integrands.size + len(units)
        self.moment_count = size * (size + 1) // 2 - len(units)
        other_rows = np.delete(np.arange(self.row_count), self.mass_rows)
        main = BlockGroup(
            size=size,
            count=1,
            matrices=np.append(self.mass_rows, other_rows[forms.owners]),
            members=np.zeros(len(units) + len(forms.owners), dtype=np.int64),
            rows=np.append(units, forms.rows),
            columns=np.append(units, forms.columns),
            values=np.append(np.ones(len(units)), forms.values.mid),
            factors=forms.vectors.mid[size:] if lifted_size > size else None,
        )
        slack_rows = other_rows[polynomials.size :][: weights.size]
        self.groups = (main, slack_variables(slack_rows)) if weights.size else (main,)

    @property
    def row_keys(self) -> Keys:
        """The keys of the polynomials that the rows integrate."""
        keys = polynomial_keys(self._integrands.flat.terms)
        return np.insert(keys, self.polynomials.size, scrambled(self._units))

    def moments(self, part: Solution) -> FactoredMoments:
        """The factor of X."""
        return FactoredMoments(self.problem.occurring, part.factors[0][0])

    def identity(self, part: Solution) -> Identity:
        """The Gram matrix is left to the checker, which is given its diagonal's shift."""
        ends = np.cumsum([self.polynomials.size, len(self._units), len(self._scales)])
        _, of_units, of_inequalities, of_equalities = np.split(part.dual, ends)
        roots = np.sqrt(of_inequalities.clip(min=0) / self._scales)[:, None, None]
        squares = tuple(Squares(b.constraints, b.bases, roots) for b in self.pattern.blocks[1:])
        is_bounded = np.append(True, self.problem.variables.bounded[self.problem.occurring])
        diagonal = np.where(is_bounded, 0.0, -self.slack)
        diagonal[self._units] = -of_units
        if has_face(self.pattern):
            of_equalities = self._off_the_face(part.dual, int(ends[-1]))
        return Identity(squares, self._multiples(of_equalities), diagonal)

    def _off_the_face(self, dual: Floats, first: int) -> Floats:
        """The multipliers' coefficients, where the linear equalities begin at row `first`.

        S is PSD on the face only. With P the projection on the normals A, take away multiples
        W'A + A'W that leave (I - P) S (I - P) and a moderate multiple of P.
        """
        linear = self.pattern.multipliers[0]
        seconds = _SECONDS_PER_PROJECTION_FLOP * linear.count * linear.size**2
        checkpoint(seconds, 24 * linear.size * (linear.size + 2 * linear.count), "the proof")
        weights = -dual
        weights[first : first + linear.count] = 0.0
        gram = self.groups[0].combination(weights).toarray()
        equalities = self.problem.equalities[linear.constraints[:, 0]].flat
        terms = equalities.expanded
        normals = np.zeros((linear.count, linear.size))
        places = mono.find(linear.bases[0], terms.monomials)
        normals[terms.owners, places] = terms.coefficients.mid / equalities.scales[terms.owners]
        inverse = np.linalg.pinv(normals, rtol=1e-10).T
        crossed = inverse @ gram
        doubled = 2 * crossed - (crossed @ inverse.T) @ normals - np.abs(gram).max() * inverse
        return np.append(doubled, dual[first + linear.count :])


def slack_variables(rows: Ints, members: Ints | None = None) -> BlockGroup:
    """Nonnegative variables, of which number members[t] is subtracted in rows[t].

    By default each row has its own.
    """
    members = np.arange(len(rows)) if members is None else members
    corner = np.zeros_like(rows)
    return BlockGroup(1, int(members.max()) + 1, rows, members, corner, corner, -np.ones(len(rows)))


def suits_matrix_form(problem: Problem, pattern: Pattern) -> bool:
    """Whether the pattern is the dense first order of a quadratic problem with no binaries."""
    if not problem.is_quadratic or not pattern.blocks or pattern.matrix_blocks:
        return False
    main, *scalars = pattern.blocks
    degrees = problem.equalities.flat.terms.degrees
    return bool(
        main.count == 1
        and main.unweighted.all()
        and np.array_equal(main.monomials, np.append(mono.PAD, problem.occurring)[:, None])
        and all(batch.bases.shape[1:] == (1, 0) for batch in scalars)
        and all(batch.constraints.shape[1] == 1 for batch in scalars)
        and not any(batch.unweighted.any() for batch in scalars)
        and all(
            batch.bases.shape[1:] == (1, 0)
            or (
                batch.bases.shape[1:] == main.bases.shape[1:]
                and (degrees[batch.constraints] == 1).all()
            )
            for batch in pattern.multipliers
        )
        and not problem.variables.is_binary[problem.occurring].any()
    )


def has_face(pattern: Pattern) -> bool:
    """Whether an equality has more than a constant multiplier, which makes blocks singular."""
    return any(batch.size > 1 for batch in pattern.multipliers)


def unit_positions(problem: Problem) -> Ints:
    """The places of 1 and the spins in the basis of the matrix form."""
    return np.flatnonzero(np.append(True, problem.variables.is_spin[problem.occurring]))


def _equality_multiples(problem: Problem, batch: Batch) -> Polynomial:
    equalities = problem.equalities[batch.constraints[:, 0]]
    scaled = equalities / Enclosure.exact(equalities.flat.scales)
    return scaled * scaled if batch.size > 1 else scaled
