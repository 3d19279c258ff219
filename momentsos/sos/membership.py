"""`is_sos`: whether a polynomial is a sum of squares, with an exactly checked answer."""

import time
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from momentsos import sdp
from momentsos.errors import InputError
from momentsos.model.summary import Summarized
from momentsos.runtime.threads import one_thread_pool
from momentsos.sos.gram import Grams, Squares
from momentsos.sos.newton import is_square, vertices
from momentsos.sos.program import checked_options
from momentsos.sos.rational import Rational, monomials_of

_SAMPLES = 500


@dataclass(frozen=True, repr=False)
class SosAnswer(Summarized):
    answer: str
    """ "yes" or "no", both proved, or "unknown"."""
    reason: str
    squares: Squares | None = None
    """Pairs (w, q) with w > 0, whose w q^2 add up to the polynomial exactly."""
    point: dict[str, Fraction] | None = None
    """Where the polynomial is negative."""
    functional: dict[str, Fraction] | None = None
    """By monomial: negative on the polynomial, but on no square that could be part of it."""

    def __bool__(self) -> bool:
        if self.answer == "unknown":
            raise InputError("the answer is unknown, so it has no truth value; read `answer`")
        return self.answer == "yes"

    def summary_rows(self) -> list[tuple[str, str]]:
        proved = "" if self.answer == "unknown" else " (proved)"
        return [("sum of squares", self.answer + proved), ("reason", self.reason)]


def is_sos(polynomial: Any, **keywords: Any) -> SosAnswer:
    """On all of space: variables' bounds are ignored. Takes `time_limit` and `memory_limit`."""
    options = checked_options(keywords, ("time_limit", "memory_limit"))
    settings = sdp.Settings(interior_tolerance=1e-10, deadline=time.monotonic() + options.seconds)
    exact = Rational.of(polynomial)
    if exact is None:
        reason = "a coefficient is irrational, or took too many operations to be known exactly"
        return SosAnswer("unknown", reason)
    if not exact.coefficients:
        return SosAnswer("yes", "it is zero", squares=())
    with one_thread_pool(), np.errstate(all="ignore"):
        if (obstacle := _by_terms(exact)) is not None or (
            obstacle := _by_points(exact)
        ) is not None:
            return obstacle
        return _by_grams(Grams(exact, options), settings)


def _by_terms(polynomial: Rational) -> SosAnswer | None:
    rows = polynomial.rows
    if rows.shape[1] % 2:
        return SosAnswer("no", f"its degree, {rows.shape[1]}, is odd")
    corners = rows[vertices(rows)]
    for row, monomial in zip(corners, monomials_of(corners), strict=True):
        if not is_square(row) or polynomial.coefficients[monomial] < 0:
            flaw = "has a negative coefficient" if is_square(row) else "is not a square"
            name = polynomial.name_of(monomial)
            return SosAnswer("no", f"the vertex {name} of its Newton polytope {flaw}")
    return None


def _by_points(polynomial: Rational) -> SosAnswer | None:
    rng, rows = np.random.default_rng(0), polynomial.rows
    weights = np.array(list(polynomial.normalized.coefficients.values()), dtype=np.float64)
    points = rng.integers(-8, 9, (_SAMPLES, len(polynomial.names))) / 2.0 ** rng.integers(
        0, 5, (_SAMPLES, 1)
    )
    values = [np.append(point, 1.0)[rows].prod(axis=1) @ weights for point in points]
    point = [Fraction(value) for value in points[np.argmin(values)].tolist()]
    if polynomial(point) >= 0:
        return None
    named = dict(zip(polynomial.names, point, strict=True))
    where = ", ".join(f"{name} = {value}" for name, value in named.items())
    return SosAnswer("no", f"it is negative at {where}", point=named)


def _by_grams(grams: Grams, settings: sdp.Settings) -> SosAnswer:
    name_of = grams.polynomial.name_of
    for monomial in grams.unreachable:
        reason = f"no square that its Newton polytope allows has the term {name_of(monomial)}"
        return SosAnswer("no", reason)
    gram, moments = grams.most_definite(settings)
    if not np.isfinite([*gram.ravel(), *moments.values()]).all():
        return SosAnswer("unknown", "the solver failed; try rescaling the variables")
    if (functional := grams.separation(moments)) is not None:
        named = {name_of(monomial): value for monomial, value in functional.items()}
        reason = "a linear functional separates it from the sums of squares"
        return SosAnswer("no", reason, functional=named)
    if (squares := grams.decomposition(gram)) is not None:
        reason = (
            f"it is exactly the sum of {len(squares)} weighted square{'s' * (len(squares) > 1)}"
        )
        return SosAnswer("yes", reason, squares=squares)
    if time.monotonic() > settings.deadline - 1:
        return SosAnswer("unknown", "the solver had not finished; allow more time")
    return SosAnswer("unknown", "it is too near the boundary of the sums of squares to round")
