"""The inequalities that a `SpinCuts` lemma states."""

import numpy as np

from momentsos.algebra import Polynomial, Terms, Variables
from momentsos.algebra import monomials as mono
from momentsos.arrays import concatenated_ranges
from momentsos.proof.certificate import SpinCuts
from momentsos.rigorous.enclosure import Enclosure


def cut_polynomials(cuts: SpinCuts, variables: Variables) -> Polynomial:
    """One polynomial for each cut, which the lemma says is nonnegative. All are exact."""
    lengths, count = cuts.lengths, len(cuts.lengths)
    starts = np.cumsum(lengths) - lengths
    owners, places = concatenated_ranges(starts, lengths)
    ends, in_cycle = (starts + lengths)[owners], cuts.is_cycle[owners]
    steps = places[in_cycle]
    following = np.where(steps + 1 == ends[in_cycle], starts[owners[in_cycle]], steps + 1)
    first, second = concatenated_ranges(places + 1, np.where(in_cycle, 0, ends - places - 1))
    pairs = np.column_stack([np.append(steps, first), np.append(following, second)])
    constants = np.where(cuts.is_cycle, lengths - 2, lengths // 2)
    coefficients = [constants, -cuts.signs[steps], cuts.signs[first] * cuts.signs[second]]
    terms = Terms.collect(
        count,
        np.append(np.arange(count), owners[pairs[:, 0]]),
        mono.concatenate(
            [mono.constant(count), mono.normalized(cuts.nodes[pairs], variables.domains)]
        ),
        Enclosure.exact(np.concatenate(coefficients)),
    )
    return Polynomial.of_terms(variables, terms)
