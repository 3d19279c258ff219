"""A measure on complex variables, as a block of rows for the builder.

There is a row for the real part of each monomial in z, conj(z) and i, so that of i m gives the
imaginary part of m. Entry (b, c) of a block is Re(conj(b) c). On a basis that has i b beside each
b, that is the real form of the Hermitian matrix.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from momentsos.algebra import Polynomial, Terms
from momentsos.algebra import monomials as mono
from momentsos.arrays import Floats, Ints, sum_by
from momentsos.model.moments import TabulatedMoments
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Hermitian, Identity
from momentsos.relaxation.hermitian.problem import HermitianProblem
from momentsos.relaxation.layout import Entries, Layout, layout_cost
from momentsos.relaxation.measure_blocks import MomentBlock
from momentsos.rigorous.enclosure import Enclosure
from momentsos.runtime.budget import checkpoint
from momentsos.sdp import Solution
from momentsos.sparsity.pattern import Pattern


@dataclass(frozen=True, kw_only=True)
class HermitianMoments(TabulatedMoments):
    """Its table has the real parts of monomials in z, conj(z) and i."""

    hermitian: HermitianProblem

    def of(self, monomials: Ints) -> Floats:
        """The moments of monomials in the real variables."""
        symbols = self.hermitian.symbols
        # Above the table's degree, only a symmetry or a unit circle could give a value.
        is_known = mono.degrees(monomials) <= max(2, self.monomials.shape[1])
        known = Polynomial.of_monomials(symbols.variables, monomials[is_known])
        values = np.full(len(monomials), np.nan)
        values[is_known] = self.means(symbols.rewritten(known.flat))
        return values

    @property
    def may_be_flat(self) -> bool:
        """Not where they are the mean over all phases."""
        return not self.hermitian.is_phase_invariant

    def centre(self, members: Ints) -> Floats:
        """A point near the moments. Where a symmetry makes the mean of z zero, its modulus comes
        from |z|^2, and its phase from products z conj(w) along a tree."""
        symbols = self.hermitian.symbols
        point = np.zeros(symbols.i)
        point[members] = super().centre(members)
        if self.hermitian.is_phase_invariant:
            z = symbols.pairs[:, 0]
            values = np.sqrt(np.abs(self.products(z, z))) * np.exp(1j * self._phases()[z])
            point[symbols.pairs] = np.nan_to_num(np.column_stack([values.real, values.imag]))
        return point[members]

    def _phases(self) -> Floats:
        """Along the products that are nearest to rank one, from 0 at each reference."""
        hermitian = self.hermitian
        root = hermitian.symbols.i
        rows = hermitian.holomorphic(self.monomials)
        rows = mono.with_width(rows[mono.degrees(rows) == 2], 2)
        left, right = mono.unique(rows[hermitian.is_complex[rows].all(axis=1)])[0].T
        moduli = np.sqrt(np.abs(self.products(left, left) * self.products(right, right)))
        lengths = 3 - np.nan_to_num(np.abs(self.products(left, right)) / moduli.clip(min=1e-300))
        to_root = np.where(np.isin(np.arange(root), hermitian.references), 1.0, 4.0)
        ends = np.append(left, np.arange(root)), np.append(right, np.full(root, root))
        graph = sparse.csr_array((np.append(lengths.clip(min=1.5), to_root), ends), (root + 1,) * 2)
        order, parents = breadth_first_order(minimum_spanning_tree(graph), root, directed=False)
        children = order[1:][parents[order[1:]] != root]
        turns = np.nan_to_num(np.angle(self.products(children, parents[children])))
        phases = np.zeros(root)
        for child, turn in zip(children.tolist(), turns.tolist(), strict=True):
            phases[child] = phases[parents[child]] + turn
        return phases

    def products(self, left: Ints, right: Ints) -> NDArray[np.complex128]:
        """The mean of z conj(w), for each z of `left` and w of `right`."""
        symbols = self.hermitian.symbols
        rows = np.sort(np.column_stack([left, symbols.conjugated(right[:, None])[0]]), axis=1)
        times_i = np.column_stack([rows, np.full(len(rows), symbols.i)])
        return self.real_parts(rows) - 1j * self.real_parts(times_i)

    def means(self, terms: Terms) -> Floats:
        """The real part of the mean of each polynomial in z, conj(z) and i."""
        values = terms.coefficients.mid * self.real_parts(terms.monomials)
        return sum_by(terms.owners, values, terms.size)

    def real_parts(self, monomials: Ints) -> Floats:
        """Those of the moments of monomials in z, conj(z) and i; NaN where they are missing."""
        hermitian = self.hermitian
        rows, signs = hermitian.symbols.real_parts(monomials)
        vanishes = (signs == 0) | ~hermitian.phases.keep(rows)
        vanishes |= hermitian.has_real_moments & hermitian.has_i(rows)
        return np.where(vanishes, 0.0, signs * super().of(rows))


class HermitianBlock(MomentBlock):
    """The moment form of a pattern whose monomials are in z, conj(z) and i."""

    FREE_WEIGHT = 300.0
    ROWS_ARE_MONOMIALS = False

    def __init__(
        self,
        hermitian: HermitianProblem,
        problem: Problem,
        pattern: Pattern,
        polynomials: Polynomial,
        slack: float = 0.0,
    ) -> None:
        self.hermitian = hermitian
        super().__init__(problem, pattern, polynomials, slack)

    def moments(self, part: Solution) -> HermitianMoments:
        """A value for each row."""
        return HermitianMoments(self.monomials, -part.dual, hermitian=self.hermitian)

    def identity(self, part: Solution) -> Identity:
        """One whose terms are all in its Hermitian part."""
        terms = super().identity(part)
        hermitian = self.hermitian
        found = Hermitian(
            hermitian.symbols.pairs, hermitian.circles, terms.squares, terms.multiples
        )
        return Identity((), (), hermitian=found)

    def _laid_out(self) -> tuple[Terms, Layout]:
        hermitian = self.hermitian
        symbols = hermitian.symbols
        problem = self.problem
        terms = symbols.real_part(hermitian.rewritten(self.polynomials))
        weights = Terms.concatenate([hermitian.inequalities, Terms.of_monomials(mono.constant())])
        weight_scales = np.append(problem.inequalities.flat.scales, 1.0)
        listed = []
        for batch in self.pattern.blocks:
            numbers = batch.constraints[:, -1] % weights.size
            cells = symbols.pair_products(batch.bases)
            listed.append(self._times(weights.take(numbers), weight_scales[numbers], *cells))
        for batch in self.pattern.multipliers:
            numbers = batch.constraints[:, 0]
            rows = np.arange(batch.size)
            cells = rows, np.zeros_like(rows), batch.monomials, np.ones(batch.count * batch.size)
            scales = problem.equalities.flat.scales[numbers]
            listed.append(self._times(hermitian.equalities.take(numbers), scales, *cells))
        pieces = [mono.constant(), terms.monomials, *(monomials for monomials, _ in listed)]
        monomials, numbers = mono.unique(mono.concatenate(pieces))
        _, term_moments, *moments = np.split(numbers, np.cumsum(list(map(len, pieces)))[:-1])
        entries = [replace(found, moments=m) for (_, found), m in zip(listed, moments, strict=True)]
        count = len(self.pattern.blocks)
        return terms, Layout(monomials, term_moments, entries[:count], entries[count:])

    def _times(
        self,
        weights: Terms,
        scales: Floats,
        rows: Ints,
        columns: Ints,
        monomials: Ints,
        signs: Floats,
    ) -> tuple[Ints, Entries]:
        """The real part of each member's monomials times its weight. Moments get numbers later."""
        symbols = self.hermitian.symbols
        cost = layout_cost(len(weights) * len(rows), monomials.shape[1] + weights.degree)
        checkpoint(*cost, "assembling the relaxation")
        cells, chosen = weights.terms_of(np.repeat(np.arange(weights.size), len(rows)))
        domains = symbols.variables.domains
        products = mono.multiply(monomials[cells], weights.monomials[chosen], domains)
        products, flips = symbols.real_parts(products)
        values = weights.coefficients.mid[chosen] * signs[cells] * flips
        # A term and its conjugate often give the same moment.
        terms = Terms.collect(len(monomials), cells, products, Enclosure.exact(values))
        members, places = np.divmod(terms.owners, len(rows))
        values = terms.coefficients.mid / scales[members]
        entries = Entries(members, rows[places], columns[places], members[:0], values, scales)
        return terms.monomials, entries
