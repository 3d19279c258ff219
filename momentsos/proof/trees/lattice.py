"""Rounding a bound up to a value that an objective in discrete variables can take."""

import math
import sys
from fractions import Fraction

import numpy as np

from momentsos.algebra import Factored
from momentsos.algebra import monomials as mono


def rounded_up(objective: Factored, least: float) -> float:
    """A bound on the objective that follows from `least`.

    With exact coefficients and whole monomials, its values are an offset plus the multiples of a
    spacing. Only the offset may be known inexactly.
    """
    table = objective.variables
    if not math.isfinite(least) or table.is_real[objective.occurring].any():
        return least
    terms = objective.simplified
    varies = mono.degrees(terms.monomials) > 0
    mid = terms.coefficients.mid
    radius = terms.coefficients.radius
    has_factors = terms.monomials.max(initial=mono.PAD) >= len(table)
    if has_factors or radius[varies].any() or not mid[varies].any():
        return least
    # A product of spins is 1 plus an even number. So is the constant monomial.
    is_odd = np.append(table.is_spin, True)[terms.monomials].all(axis=1)
    jumps = [2 * Fraction(size) for size in np.unique(mid[varies & is_odd]).tolist()]
    jumps += map(Fraction, np.unique(mid[~is_odd]).tolist())
    spacing = Fraction(
        math.gcd(*(jump.numerator for jump in jumps)), max(jump.denominator for jump in jumps)
    )
    values, counts = (part.tolist() for part in np.unique(mid[is_odd], return_counts=True))
    offset = sum(Fraction(value) * count for value, count in zip(values, counts, strict=True))
    doubt = Fraction(radius.max())
    steps = math.ceil((Fraction(least) - offset - doubt) / spacing)
    value = min(max(offset - doubt + steps * spacing, least), sys.float_info.max)
    return float(value) if float(value) <= value else math.nextafter(float(value), -math.inf)
