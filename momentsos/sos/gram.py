"""The Gram matrices of one polynomial: a numerical one, and exact ones or a functional from it."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from math import prod

import numpy as np
from scipy import linalg, sparse

from momentsos import sdp
from momentsos.algebra import monomials as mono
from momentsos.arrays import Floats
from momentsos.model.problem import minimize
from momentsos.options import Options
from momentsos.relaxation.margin import without_forced_zeros
from momentsos.relaxation.moment_form import MomentForm
from momentsos.search.api import relax
from momentsos.sos.exact import Row, simplest_near, solution_near, weighted_squares
from momentsos.sos.rational import Coefficients, Monomial, Rational, monomials_of, times, total
from momentsos.sparsity.pattern import Batch, Pattern

Squares = tuple[tuple[Fraction, Rational], ...]
_ROUNDINGS = (6, 12, 20, 30, 44)
"""Bits to which a Gram matrix is rounded. Few give short fractions."""


class Grams:
    """All G with polynomial = b' G b, where b lists the monomials that a square can hold."""

    def __init__(self, polynomial: Rational, options: Options) -> None:
        self.polynomial, self.problem = polynomial, minimize(polynomial.normalized.rounded())
        problem, order = self.problem, self.problem.minimum_order
        self.memory_limit = options.memory_limit
        # This refuses a basis that is too long even to list.
        relax(problem, order=order, sparsity="dense", memory_limit=self.memory_limit)
        # The pruning must see every term, also one that underflows.
        ones = Rational(polynomial.names, dict.fromkeys(polynomial.coefficients, Fraction(1)))
        support = minimize(ones.rounded())
        full = mono.basis(
            support.occurring, (support.objective.degree + 1) // 2, problem.variables.domains
        )
        pattern = Pattern.of([Batch.sharing(full, np.array([-1]))], [])
        self.pattern = without_forced_zeros(support, pattern, has_bound=False)
        self.basis = [own for b in self.pattern.blocks for own in monomials_of(b.monomials)]
        self.products = [[tuple(sorted(a + b)) for b in self.basis] for a in self.basis]

    @property
    def unreachable(self) -> list[Monomial]:
        reached = {own for line in self.products for own in line}
        return [own for own in self.polynomial.coefficients if own not in reached]

    def most_definite(self, settings: sdp.Settings) -> tuple[Floats, dict[Monomial, float]]:
        """The G, of the normalised polynomial, with the greatest least eigenvalue; and the dual."""
        form = MomentForm(self.problem, self.pattern, 0.0)
        (group,), layout = form.program.groups, form.layout
        group = replace(group, matrices=group.matrices - sdp.COST)
        traces = np.bincount(
            group.matrices[group.rows == group.columns], None, len(layout.objective)
        )
        shift = sdp.FreeVariables(sparse.csr_array(traces[:, None] * 1.0), -np.ones(1))
        program = sdp.Program((group,), layout.objective, shift)
        sizes, advice = sdp.Dimensions.of(program), "Try an SosProgram with a sparsity."
        sizes.require_memory("interior", self.memory_limit, "the Gram matrix's program", advice)
        solution = sdp.run(program, "interior", settings)
        factor, moments = solution.factors[0][0], (-solution.dual).tolist()
        gram = factor @ factor.T + solution.free[0] * np.eye(len(factor))
        return gram, dict(zip(monomials_of(layout.monomials), moments, strict=True))

    def decomposition(self, gram: Floats) -> Squares | None:
        """Round G, correct it so that it gives the polynomial exactly, and factor it."""
        size, upper = len(gram), np.triu_indices(len(gram))
        cells = np.zeros((size, size), dtype=np.int64)
        cells[upper] = cells.T[upper] = 1 + np.arange(len(upper[0]))
        matches: dict[Monomial, Row] = {}
        for line, products in zip(cells.tolist(), self.products, strict=True):
            for cell, own in zip(line, products, strict=True):
                row = matches.setdefault(own, {})
                row[cell] = row.get(cell, Fraction(0)) + 1
        for own, coefficient in self.polynomial.normalized.coefficients.items():
            matches[own][0] = -coefficient
        for kernel in _kernels(gram):
            annulled = [
                {line[j]: v for j, v in own.items()} for own in kernel for line in cells.tolist()
            ]
            for bits in _ROUNDINGS:
                guess = [
                    Fraction(round(value * 2**bits), 2**bits) for value in gram[upper].tolist()
                ]
                values = solution_near([*matches.values(), *annulled], [Fraction(1), *guess])
                if values is None:
                    break
                if squares := self._squares([[values[cell] for cell in line] for line in cells]):
                    return squares
        return None

    def _squares(self, gram: list[list[Fraction]]) -> Squares | None:
        if np.linalg.eigvalsh(np.array(gram, dtype=np.float64))[0] < -1e-12:
            return None
        names, size = self.polynomial.names, self.polynomial.size
        squares = tuple(
            (weight * size, Rational(names, {self.basis[j]: value for j, value in vector.items()}))
            for weight, vector in weighted_squares(gram) or []
        )
        expansions = (times(q.scaled(w).coefficients, q.coefficients) for w, q in squares)
        whole = total(term for own in expansions for term in own.items())
        return squares if whole == self.polynomial.coefficients else None

    def separation(self, moments: dict[Monomial, float]) -> Coefficients | None:
        """A functional that is negative on the polynomial, but on no square on the basis."""
        gaussian = {own: _gaussian_moment(own) for own in moments}
        largest = max(gaussian.values())
        for bits in _ROUNDINGS[1:]:
            # A little of a measure with a density makes the moment matrix safely definite.
            functional = {
                own: Fraction(round(value * 2**bits), 2**bits)
                + Fraction(gaussian[own], 2 ** (2 * bits // 3) * largest)
                for own, value in moments.items()
            }
            if sum(c * functional[own] for own, c in self.polynomial.coefficients.items()) >= 0:
                continue
            matrix = [[functional[own] for own in line] for line in self.products]
            if weighted_squares(matrix) is not None:
                return functional
        return None


def _gaussian_moment(monomial: Monomial) -> int:
    powers = [monomial.count(i) for i in set(monomial)]
    return prod(0 if power % 2 else prod(range(1, power, 2)) for power in powers)


def _kernels(gram: Floats) -> Iterator[list[Row]]:
    """No kernel, and then guesses at a rational one. Rounding a singular G must keep its kernel."""
    yield []
    values, vectors = np.linalg.eigh(gram)
    counts = {int((values < share * values[-1]).sum()) for share in (1e-7, 1e-5, 1e-3)}
    for count in sorted(counts - {0, len(gram)}):
        kernel = vectors[:, :count].T
        pivots = linalg.qr(kernel, mode="r", pivoting=True)[1][:count]
        reduced = np.linalg.solve(kernel[:, pivots], kernel).tolist()
        for tolerance in (1e-2, 1e-4, 1e-7):
            yield [{j: simplest_near(v, tolerance) for j, v in enumerate(own)} for own in reduced]
