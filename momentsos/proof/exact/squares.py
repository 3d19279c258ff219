"""Sums of squares: multiplying them out, and finding one near a quadratic."""

import math
from collections import defaultdict
from fractions import Fraction
from operator import mul

import numpy as np

from momentsos.proof.exact.outcomes import UndecidedError
from momentsos.proof.exact.polynomials import Monomial, Poly, Ring

Rows = list[list[float]]
_ROUNDOFF = 2.0**-53
_FACTOR_BITS = 64


def steps_for(size: int, rank: float) -> float:
    """What `sum_of_squares` takes for a factor of this shape."""
    return size**2 / 2 * (2 + rank / 12) + size * rank


def sum_of_squares(ring: Ring, basis: list[Monomial], factor: Rows) -> Poly:
    """The polynomial |factor' basis|^2."""
    ratios = [[entry.as_integer_ratio() for entry in row] for row in factor]
    common = max((power for row in ratios for _, power in row), default=1)
    rows = [[whole * (common // power) for whole, power in row] for row in ratios]
    # Leading and trailing zeros are skipped, so a triangular or banded factor costs less.
    used = [[k for k, entry in enumerate(row) if entry] or [0, -1] for row in rows]
    spans = [(places[0], places[-1] + 1) for places in used]
    sums = defaultdict[Monomial, int](int)
    for i, (start, stop) in enumerate(spans):
        ring.poll(0)  # the steps were paid for at the start
        left = rows[i][start:stop]
        for j in range(i, len(rows)):
            if spans[j][0] < stop and start < spans[j][1]:
                product = sum(map(mul, left, rows[j][start:stop]))
                sums[ring.monomial(basis[i] + basis[j])] += product if i == j else 2 * product
    return Poly({m: value for m, value in sums.items() if value}, {}, common**2)


def proposed_factor(
    quadratic: Poly, basis: list[Monomial], diagonal: list[float], is_free: list[bool]
) -> tuple[Rows, list[float]]:
    """An L with L L' near the quadratic's matrix plus `diagonal`, and a size for each row.

    This is a guess in floating point. The proof subtracts its square exactly, and bounds the rest.
    """
    size = len(basis)
    places = {monomial: place for place, monomial in enumerate(basis)}
    mid, radius = np.zeros((2, size, size))
    for matrix, numerators in ((mid, quadratic.mid), (radius, quadratic.radius)):
        for monomial, value in numerators.items():
            matrix[places[monomial[:1]], places[monomial[1:]]] += value / quadratic.denominator / 2
        matrix += matrix.T.copy()
    present = mid.diagonal().copy()
    sizes = np.sqrt(np.where(present + diagonal > 0, present + diagonal, 1.0))
    # A variable with no box must keep a square that outweighs the radii and the guess's errors.
    errors = radius @ (1 / sizes) * sizes + size * (2 * size + 6) * _ROUNDOFF * (present + diagonal)
    wanted = present + np.where(is_free, np.minimum(diagonal, -1.1 * errors), diagonal)
    np.fill_diagonal(mid, wanted)
    used = mid.any(axis=1)
    largest = np.abs(mid).sum(axis=1).max()
    factor = np.zeros((size, size))
    block = np.ix_(used, used)
    for share in [0, *np.logspace(-16, 0.5, 45)]:
        for excess in (0, size * _ROUNDOFF):
            pivots = np.where(used, wanted + share * largest, 0) * (1 + 2 * excess)
            np.fill_diagonal(mid, pivots)
            try:
                factor[block] = np.linalg.cholesky(mid[block])
            except np.linalg.LinAlgError:
                continue
            sizes = np.sqrt(np.where(used, pivots, 1.0))
            units = np.ldexp(1.0, np.frexp(sizes)[1] - _FACTOR_BITS)[:, None]
            if np.isfinite(rounded := np.round(factor / units) * units).all():
                return rounded.tolist(), sizes.tolist()
    raise UndecidedError("no factor of the remainder was found")


def diagonal_below(ring: Ring, quadratic: Poly, sizes: dict[Monomial, float]) -> Poly:
    """Replace each term r p q, for distinct p and q, by -|r| (w p^2 + q^2 / w) / 2.

    Any w > 0 is sound. It is the ratio of the sizes of p and q.
    """
    scale = 2 ** (_FACTOR_BITS - math.frexp(min(sizes.values()))[1])
    weights = {m: int(Fraction(size) * Fraction(scale)) for m, size in sizes.items()}
    one = max(weights.values()) << _FACTOR_BITS
    inverses = {m: -(-one // weight) for m, weight in weights.items()}  # rounded up
    crossed = [m for m in quadratic.monomials if m[:1] != m[1:]]
    sums = dict.fromkeys(sizes, 0)
    for monomial in crossed:
        magnitude = max(map(abs, quadratic.ends(monomial)))
        sums[monomial[:1]] += magnitude * inverses[monomial[1:]]
        sums[monomial[1:]] += magnitude * inverses[monomial[:1]]
    denominator = 2 * one * quadratic.denominator
    charges = Poly.of(
        (ring.monomial(m + m), Fraction(-total * weights[m], denominator), 0)
        for m, total in sums.items()
    )
    return ring.total([quadratic.without(crossed), charges])
