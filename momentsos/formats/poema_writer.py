"""Writing problems in the JSON format of the POEMA database."""

import json
from collections import Counter
from collections.abc import Iterator
from decimal import Context, Decimal, Inexact
from fractions import Fraction

import numpy as np

from momentsos.algebra import Domain, Factored, Terms, Variables
from momentsos.algebra import monomials as mono
from momentsos.algebra.table import domain_ranges
from momentsos.arrays import Ints
from momentsos.errors import InputError, TooLargeError
from momentsos.files.output import writing
from momentsos.files.text import FilePath
from momentsos.model.problem import Problem, Sense
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.literals import as_typed
from momentsos.rigorous.traced import exact_values

MAX_EXPANDED_TERMS = 10_000_000
"""The most terms that multiplying out affine factors may give, by an estimate from above."""
_MOST_DIGITS = 1000


def write_poema(problem: Problem, path: FilePath, allow_rounding: bool) -> None:
    """Write the same problem, or with `allow_rounding` one whose numbers are near."""
    variables = problem.variables
    if (integers := variables.domains == Domain.INTEGER).any():
        name = variables.names[int(integers.argmax())]
        raise InputError(f"the POEMA format has no integer variables, and {name} is one")
    objective, inequalities, equalities = map(_expanded, problem.parts)
    decimals = _Decimals()
    (goal,) = _entries(objective, "inf" if problem.sense is Sense.MINIMIZE else "sup", decimals)
    constraints = [
        *_entries(inequalities, ">=0", decimals),
        *_entries(equalities, "=0", decimals),
        *_ranges(variables, decimals),
    ]
    if decimals.rounded and not allow_rounding:
        raise InputError(
            f"{decimals.rounded:,} of the bounds and multiplied-out coefficients have no known "
            "exact decimal, as 1/3 has none, so the file would hold a slightly different problem; "
            "accept that with allow_rounding (--allow-rounding)"
        )
    with writing(path) as stream:
        stream.write(
            f'{{\n"type": "polynomial",\n"nvar": {len(variables)},\n'
            f'"variables": {json.dumps(variables.names)},\n'
            f'"objective": {goal},\n"constraints": [\n'
        )
        stream.write(",\n".join(constraints) + "\n]\n}\n")


class _Decimals:
    """Writes numbers as the decimals that they are, and counts those that had to be rounded."""

    def __init__(self) -> None:
        self.rounded = 0

    def texts(self, numbers: Enclosure) -> list[str]:
        """A double gets all its digits, since a shorter decimal would be another number."""
        doubles = numbers.mid.tolist()
        texts = [str(Decimal(double + 0.0)) for double in doubles]
        inexact = np.flatnonzero(numbers.radius)
        fractions = exact_values(numbers) if len(inexact) else None
        for position in inexact.tolist():
            exact = None if fractions is None else _terminating(fractions[position])
            texts[position] = repr(doubles[position]) if exact is None else str(exact)
            if exact is None:
                self.rounded += 1
        return texts


def _terminating(number: Fraction) -> Decimal | None:
    context = Context(prec=_MOST_DIGITS, flags=[], traps=[])
    quotient = context.divide(number.numerator, number.denominator)
    return None if context.flags[Inexact] else quotient


def _expanded(part: Factored) -> Terms:
    lengths = np.concatenate([np.ones(len(part.variables)), part.forms.counts, [1.0]])
    with np.errstate(over="ignore"):
        products = lengths[part.terms.monomials].prod(axis=1)
    # Like terms merge, so a high power of a short form stays short.
    distinct = mono.basis_size(np.zeros_like(part.occurring), part.terms.degree)
    if np.minimum(products[products > 1], float(min(distinct, 2**100))).sum() > MAX_EXPANDED_TERMS:
        raise TooLargeError(
            f"multiplying out could give more than the limit of {MAX_EXPANDED_TERMS:,} terms"
        )
    return part.expanded


def _entries(terms: Terms, condition: str, decimals: _Decimals) -> Iterator[str]:
    listed = list(map(_term, decimals.texts(terms.coefficients), terms.monomials.tolist()))
    ends = np.cumsum(terms.counts).tolist()
    for end, count in zip(ends, terms.counts.tolist(), strict=True):
        yield _entry(listed[end - count : end], condition)


def _ranges(table: Variables, decimals: _Decimals) -> Iterator[str]:
    """The format has neither bounds nor domains, so they become constraints."""
    least, greatest = domain_ranges(table.domains)
    lower, upper = table.point_bounds
    below = np.flatnonzero(lower > least)
    above = np.flatnonzero(upper < greatest)
    offsets = decimals.texts(-_stated(table, 0, below))
    limits = decimals.texts(_stated(table, 1, above))
    offset_of = dict(zip(below.tolist(), offsets, strict=True))
    limit_of = dict(zip(above.tolist(), limits, strict=True))
    for i, domain in enumerate(table.domains.tolist()):
        if domain == Domain.BINARY:
            yield _entry([_term("1", [i, i]), _term("-1", [i])], "=0")
        elif domain == Domain.SPIN:
            yield _entry([_term("1", [i, i]), _term("-1", [])], "=0")
        if i in offset_of:
            yield _entry([_term("1", [i]), _term(offset_of[i], [])], ">=0")
        if i in limit_of:
            yield _entry([_term("-1", [i]), _term(limit_of[i], [])], ">=0")


def _stated(table: Variables, side: int, chosen: Ints) -> Enclosure:
    """Lower (0) or upper (1) bounds as they were given, or else as their short decimals."""
    nearest = table.point_bounds[side][chosen]
    outer = (table.lower, table.upper)[side][chosen]
    typed = table.given[side][chosen] if table.given else as_typed(nearest, "bounds")
    is_rounded = nearest != outer
    if (is_rounded & (typed.radius == 0)).any():
        return Enclosure(nearest, np.abs(nearest - outer))
    both = Enclosure.concatenate([Enclosure.exact(nearest), typed])
    return both[np.arange(len(nearest)) + np.where(is_rounded, len(nearest), 0)]


def _term(coefficient: str, factors: list[int]) -> str:
    powers = Counter(factor + 1 for factor in factors if factor != mono.PAD)
    if not powers:
        return f"[{coefficient}]"
    return f"[{coefficient}, {list(powers.values())}, {list(powers)}]"


def _entry(terms: list[str], condition: str) -> str:
    polynomial = f'{{"coeftype": "Float64", "terms": [{", ".join(terms)}]}}'
    return f'{{"set": "{condition}", "polynomial": {polynomial}}}'
