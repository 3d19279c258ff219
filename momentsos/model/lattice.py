"""The step between the values of an objective in discrete variables."""

from fractions import Fraction

import numpy as np

from momentsos.algebra import monomials as mono
from momentsos.algebra.evaluation import monomial_ranges
from momentsos.arrays import Floats
from momentsos.model.discrete_objective import DiscreteObjective
from momentsos.model.lengths import NOISE, without_constants
from momentsos.model.point import Frame
from momentsos.rigorous.enclosure import Enclosure, quietly

_MOST_STEPS = 2.0**52
"""The most steps in one coefficient that a double can count."""
_LARGEST_DENOMINATOR = 10**7
"""With a larger one, any ratio would be near some fraction."""
_DATA_ROUNDING = 1e-14
"""Relative error up to which a ratio of coefficients counts as a fraction."""
_MOST_BLUR = 1e-6
"""The share of a step by which rounding in the data may move a value of the objective."""


def objective_step(objective: DiscreteObjective, frame: Frame) -> float:
    """The least distance between two of its values and limits, or 0 if none is known.

    Values that differ only by rounding in the data count as equal.
    """
    simplified = objective.polynomial.simplified
    terms = without_constants(simplified)
    if not len(terms) or terms.monomials.max() >= len(frame.user):
        return 0.0
    # A limit counts as one more term, which leads there from the constant.
    constant = simplified.coefficients[mono.degrees(simplified.monomials) == 0].sum()
    coefficients = Enclosure.concatenate([terms.coefficients, objective.limits - constant])
    monomials = mono.concatenate([terms.monomials, mono.constant(len(objective.limits.mid))])
    if not np.isfinite(coefficients.magnitude).all():
        return 0.0
    sizes = np.abs(coefficients.mid)
    # Being small does not make a cost noise: the others may be penalties, or far bounds.
    unit = _common_divisor(sizes[sizes > NOISE * coefficients.radius])
    if not unit:
        return 0.0
    whole = (coefficients.mid / unit).round()
    doubts = (coefficients - Enclosure.exact(whole) * Enclosure.exact(unit)).magnitude
    lower, upper = frame.box
    lows, highs = monomial_ranges(monomials[doubts > 0], lower - 0.5, upper + 0.5)
    blur = float(doubts[doubts > 0] @ (highs - lows + np.maximum(-lows, highs)))
    if not blur <= _MOST_BLUR * unit:
        return 0.0
    # A term's values differ by multiples of its coefficient, or of twice that on spins alone.
    # Binaries are the working spins with a shift.
    is_spin = frame.working.is_spin & (frame.scaling.shift == 0)
    on_spins = np.append(is_spin, True)[monomials].all(axis=1) & (len(monomials) == len(terms))
    jumps = np.abs(whole).astype(np.int64) * np.where(on_spins, 2, 1)
    step = Enclosure.exact(float(np.gcd.reduce(jumps))) * Enclosure.exact(unit)
    return max(0.0, float((step - Enclosure.exact(4 * blur)).lower))


@quietly
def _common_divisor(sizes: Floats) -> float:
    """A number of which all these positive sizes are nearly whole multiples, or 0."""
    if not len(sizes):
        return 0.0
    finest = np.ldexp(1.0, np.frexp(sizes.max())[1]) / _MOST_STEPS
    if not (sizes % finest).any():
        exact = float(np.gcd.reduce((sizes / finest).astype(np.int64))) * finest
        # The last digits of whole numbers are no rounding error, however large those are.
        if finest <= 1 <= exact or exact > _DATA_ROUNDING * 100 * sizes.max():
            return float(exact)
    ratios = sizes / sizes.min()
    denominator = 1
    while denominator <= _LARGEST_DENOMINATOR and denominator * ratios.max() < _MOST_STEPS:
        multiples = ratios * denominator
        misfits = multiples[np.abs(multiples - multiples.round()) > _DATA_ROUNDING * multiples]
        if not len(misfits):
            return float(sizes.min() / denominator)
        nearest = Fraction(misfits.min()).limit_denominator(_LARGEST_DENOMINATOR // denominator)
        if nearest.denominator == 1:
            break
        denominator *= nearest.denominator
    return 0.0
