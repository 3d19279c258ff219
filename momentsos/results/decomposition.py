"""Gram matrices and multipliers in the user's variables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from momentsos.algebra import Polynomial, Terms
from momentsos.algebra import monomials as mono
from momentsos.algebra.quadratic import quadratic_matrix
from momentsos.arrays import Floats, Ints
from momentsos.model.point import Frame
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Identity
from momentsos.proof.expansion import multipliers, remainder


@dataclass(frozen=True)
class Gram:
    """The term constraint * (basis @ matrix @ basis). The moment block's constraint is 1."""

    constraint: Polynomial
    basis: Polynomial
    matrix: Floats


@dataclass(frozen=True)
class Multiplier:
    """The term constraint * polynomial, for a constraint that is zero."""

    constraint: Polynomial
    polynomial: Polynomial


@dataclass(frozen=True)
class Decomposition:
    """An identity on the presolved problem, translated when it is first read."""

    problem: Problem
    identity: Identity
    frame: Frame

    @cached_property
    def grams(self) -> list[Gram]:
        problem, identity, grams = self.problem, self.identity, []
        if identity.diagonal is not None:
            matrix = quadratic_matrix(remainder(problem, identity).flat, problem.occurring).mid
            basis = np.append(mono.PAD, problem.occurring)[:, None]
            one = problem.products(np.array([[-1]]))[0]
            grams.append(self._gram(one, basis, matrix.toarray() + np.diag(identity.diagonal)))
        for squares in identity.squares:
            weights = problem.products(squares.constraints)
            for weight, basis, factor in zip(weights, squares.bases, squares.factors, strict=True):
                grams.append(self._gram(weight, basis, factor @ factor.T))
        return sorted(grams, key=lambda gram: gram.constraint.flat.terms.degree > 0)

    def _gram(self, weight: Polynomial, basis: Ints, matrix: Floats) -> Gram:
        monomials = Polynomial.of_terms(self.problem.variables, Terms.of_monomials(basis))
        return Gram(self.frame.to_user(weight), self.frame.to_user(monomials), matrix)

    @cached_property
    def multipliers(self) -> list[Multiplier]:
        found = [
            (int(number), polynomial)
            for multiples in self.identity.multiples
            for number, polynomial in zip(
                multiples.equalities, multipliers(multiples, self.problem.variables), strict=True
            )
        ]
        to_user = self.frame.to_user
        return [
            Multiplier(to_user(self.problem.equalities[number]), to_user(polynomial))
            for number, polynomial in sorted(found, key=lambda pair: pair[0])
        ]
