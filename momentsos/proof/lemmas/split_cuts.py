"""Split cuts (Cook, Kannan and Schrijver, 1990): inequalities that hold on both sides of a gap
between whole numbers.

Mixed-integer rounding cuts, Gomory's and Chvatal's are of this kind, and so is a big-M row with
tightened coefficients. Checking the two sides needs no division and no fractional part, so a
coefficient whose radius spans a whole number does no harm.
"""

from dataclasses import dataclass

import numpy as np

from momentsos.algebra import Polynomial, Terms
from momentsos.algebra import monomials as mono
from momentsos.algebra.evaluation import term_ranges
from momentsos.arrays import Floats
from momentsos.model.constraints import Kind
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Consequence, Lemma
from momentsos.proof.lemmas.constraints import rearranged
from momentsos.proof.lemmas.forms import AffineForms
from momentsos.proof.schema import Indices, Numbers, require, require_within
from momentsos.rigorous.enclosure import Enclosure, quietly


@dataclass(frozen=True)
class Disjunctions:
    """Split k takes whole values. It is at least 0 in case 2 k, and at most -1 in case 2 k + 1.
    Each case has a weighted sum of that assumption and of the constraints."""

    splits: AffineForms
    assumed: Numbers
    """For each case, the weight of its assumption."""
    cases: Indices
    constraints: Indices
    """For each weight, a row of `Problem.constraints`."""
    weights: Numbers

    def sums(self, problem: Problem) -> Terms:
        """For each case its sum, which is at least 0 at all feasible points of that case."""
        table = problem.variables
        splits = self.splits.terms(len(table))
        count = 2 * splits.size
        is_whole = self.splits.coefficients % 1 == 0
        is_whole &= np.append(~table.is_real, True)[self.splits.variables]
        require(is_whole, "a split need not be whole")
        require(len(self.assumed) == count, "each case needs a weight for its assumption")
        require(self.cases.shape == self.constraints.shape == self.weights.shape, "unequal lengths")
        require_within(self.cases, 0, count)
        require_within(self.constraints, 0, problem.constraint_count)
        is_equality = problem.ceilings[self.constraints] == 0
        require(
            np.append(is_equality | (self.weights >= 0), self.assumed >= 0), "a weight is negative"
        )
        used = problem.constraints.take(self.constraints).expanded
        cases = np.arange(count)
        twice = splits.take(cases // 2)
        signed = np.where(cases % 2, -self.assumed, self.assumed)
        coefficients = [
            used.coefficients * Enclosure.exact(self.weights[used.owners]),
            twice.coefficients * Enclosure.exact(signed[twice.owners]),
            Enclosure.exact(signed[1::2]),
        ]
        return Terms.collect(
            count,
            np.concatenate([self.cases[used.owners], twice.owners, cases[1::2]]),
            mono.concatenate([used.monomials, twice.monomials, mono.constant(splits.size)]),
            Enclosure.concatenate(coefficients),
        )


@dataclass(frozen=True)
class SplitCuts(Lemma, stored_as="SplitCuts"):
    """Keep only the inequalities `kept`, then add the cuts. All over the box, each is at least the
    sums of both cases of its split."""

    kept: Indices
    cuts: AffineForms
    disjunctions: Disjunctions

    def apply(self, problem: Problem) -> Consequence:
        """Append the cuts, which are exact."""
        table = problem.variables
        cuts = self.cuts.terms(len(table))
        sums = self.disjunctions.sums(problem)
        require(sums.size == 2 * cuts.size, "each cut needs one split")
        require(margins(problem, cuts, sums) >= 0, "a cut does not follow from its weights")
        added = {Kind.INEQUALITY: Polynomial.of_terms(table, cuts)}
        return rearranged(problem, {Kind.INEQUALITY: self.kept}, added)


@quietly
def margins(problem: Problem, cuts: Terms, sums: Terms) -> Floats:
    """For each cut, a lower bound over the box on the cut less either of its sums."""
    table = problem.variables
    cases = np.arange(sums.size)
    both = Terms.concatenate([cuts.take(cases // 2), -sums])
    rests = both.summed_into(np.tile(cases, 2), sums.size)
    lows, _ = term_ranges(rests, table.lower, table.upper)
    floors = Enclosure.exact(lows).sum_by(rests.owners, rests.size).lower
    return np.asarray(floors.reshape(-1, 2).min(axis=1))
