"""Polynomials with exact rational coefficients, as dictionaries from monomials."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from momentsos.algebra import Polynomial, Terms, Variables, as_polynomial
from momentsos.algebra import monomials as mono
from momentsos.algebra.polynomial import is_sympy
from momentsos.arrays import Ints
from momentsos.errors import InputError
from momentsos.rigorous.literals import sympy_fraction
from momentsos.rigorous.traced import exact_values, of_fractions

Monomial = tuple[int, ...]
"""Its variables, ascending, each as often as its power."""
Coefficients = dict[Monomial, Fraction]


@dataclass(frozen=True)
class Rational:
    names: tuple[str, ...]
    coefficients: Coefficients

    @staticmethod
    def of(given: Any) -> Rational | None:
        """None if a coefficient is known only to within its radius."""
        polynomial = as_polynomial(given)
        flat, names = polynomial.flat, polynomial.flat.variables.names
        if polynomial.size != 1:
            raise InputError(f"expected one polynomial, not an array of shape {polynomial.shape}")
        if flat.variables.domains[flat.occurring].any():
            raise InputError("is_sos takes real variables; use an SosProgram for spins or binaries")
        if is_sympy(given) and given.free_symbols:
            return _from_sympy(given)
        terms, forms = _listed(flat.terms), _listed(flat.forms)
        if terms is None or forms is None:
            return None
        variables: list[Coefficients] = [{(i,): Fraction(1)} for i in range(len(names))]
        return Rational(names, total(_expanded_terms(terms[0], variables + forms)))

    @property
    def rows(self) -> Ints:
        width = max(map(len, self.coefficients), default=0)
        padded = [(mono.PAD,) * (width - len(own)) + own for own in self.coefficients]
        return np.array(padded, dtype=np.int64).reshape(len(padded), width)

    @property
    def normalized(self) -> Rational:
        """With the largest coefficient of size 1."""
        return self.scaled(1 / self.size)

    @property
    def size(self) -> Fraction:
        return max(map(abs, self.coefficients.values()))

    def scaled(self, factor: Fraction) -> Rational:
        return Rational(self.names, {own: factor * c for own, c in self.coefficients.items()})

    def rounded(self) -> Polynomial:
        owners = np.zeros(len(self.coefficients), dtype=np.int64)
        terms = Terms.collect(1, owners, self.rows, of_fractions(list(self.coefficients.values())))
        return Polynomial.of_terms(Variables.named(self.names), terms)[0]

    def __call__(self, point: Sequence[Fraction]) -> Fraction:
        terms = (c * math.prod(point[i] for i in own) for own, c in self.coefficients.items())
        return sum(terms, Fraction(0))

    def name_of(self, monomial: Monomial) -> str:
        powers = {self.names[i]: monomial.count(i) for i in monomial}
        return "*".join(f"{x}^{k}" if k > 1 else x for x, k in powers.items()) or "1"

    def to_sympy(self) -> Any:
        import sympy  # slow to import

        symbols = [sympy.Symbol(name) for name in self.names]
        terms = self.coefficients.items()
        return sympy.Add(
            *(sympy.Mul(sympy.Rational(c), *(symbols[i] for i in m)) for m, c in terms)
        )

    def __repr__(self) -> str:
        return str(self.to_sympy())


def monomials_of(rows: Ints) -> list[Monomial]:
    return [tuple(i for i in row if i != mono.PAD) for row in rows.tolist()]


def times(left: Coefficients, right: Coefficients) -> Coefficients:
    return total(
        (tuple(sorted(first + second)), a * b)
        for first, a in left.items()
        for second, b in right.items()
    )


def total(terms: Iterator[tuple[Monomial, Fraction]]) -> Coefficients:
    sums: Coefficients = defaultdict(Fraction)
    for monomial, coefficient in terms:
        sums[monomial] += coefficient
    return {monomial: coefficient for monomial, coefficient in sums.items() if coefficient}


def _listed(terms: Terms) -> list[Coefficients] | None:
    values = exact_values(terms.coefficients)
    if values is None:
        return None
    polynomials: list[Coefficients] = [{} for _ in range(terms.size)]
    entries = zip(terms.owners.tolist(), monomials_of(terms.monomials), values, strict=True)
    for owner, monomial, value in entries:
        polynomials[owner][monomial] = value
    return polynomials


def _expanded_terms(
    polynomial: Coefficients, symbols: list[Coefficients]
) -> Iterator[tuple[Monomial, Fraction]]:
    for factors, coefficient in polynomial.items():
        product: Coefficients = {(): coefficient}
        for symbol in factors:
            product = times(product, symbols[symbol])
        yield from product.items()


def _from_sympy(expression: Any) -> Rational | None:
    import sympy  # slow to import

    symbols = sorted(expression.free_symbols, key=str)
    floats = expression.atoms(sympy.Float)
    exact = expression.xreplace({each: sympy.Rational(sympy_fraction(each)) for each in floats})
    terms = sympy.Poly(exact, *symbols).terms()
    if not all(coefficient.is_Rational for _, coefficient in terms):
        return None
    listed = (
        (tuple(np.repeat(np.arange(len(symbols)), powers).tolist()), Fraction(c.p, c.q))
        for powers, c in terms
    )
    return Rational(tuple(map(str, symbols)), total(listed))
