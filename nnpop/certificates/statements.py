"""A certificate's claim in words. Every number reads back as the double in the file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from itertools import count

import numpy as np

from momentsos.arrays import Floats
from momentsos.files.journal import fingerprint
from nnpop.model.domains import Ball, Box, Domain
from nnpop.model.ellipsoids import Ellipsoid
from nnpop.model.literals import listed, shown
from nnpop.model.perturbations import Clipped, Sparse
from nnpop.model.polytopes import Polytope
from nnpop.model.properties import Clause, Region

_MOST_LISTED = 5
_MOST_CLAUSES = 3
"""A statement names this many samples or regions, and clauses or rows, and counts the rest."""


@dataclass(frozen=True)
class Robust:
    """One sample that keeps its class on one domain."""

    domain: Domain
    name: str
    identity: object
    """Equal for any two that are about the same sample."""


def upper_bound(bound: float) -> str:
    """The shortest decimal that is at least this double and reads back as it."""
    contexts = (Context(prec=digits, rounding=ROUND_CEILING) for digits in count(1))
    decimals = (context.create_decimal_from_float(bound) for context in contexts)
    shortest = next(decimal for decimal in decimals if float(decimal) == bound)
    return f"{shortest:f}" if abs(shortest.adjusted()) < 6 else f"{shortest:e}"


def rows_of(matrix: Floats) -> str:
    """A matrix in words: its first rows, and how many more there are."""
    return f"[{some(list(map(listed, matrix)), ', ', _MOST_CLAUSES)}]"


def described(domain: Domain | None) -> str:
    """A set of inputs in words. None stands for all inputs."""
    if domain is None:
        return "all inputs"
    if isinstance(domain, Clipped):
        words = f"{described(domain.ball)}, within {described(Box(domain.lower, domain.upper))}"
        return words + _changes(domain)
    if isinstance(domain, Ball):
        radius = shown(domain.radius)
        return f"the l-{domain.norm:g} ball of radius {radius} about {listed(domain.center)}"
    if isinstance(domain, Ellipsoid):
        return f"the ellipsoid norm({rows_of(domain.Q)} @ x + {listed(domain.q)}) <= 1"
    assert isinstance(domain, Box | Polytope)
    words = f"the box from {listed(domain.lower)} to {listed(domain.upper)}"
    if count := np.count_nonzero(domain.open_ends):
        words += f", less {count} of its faces"
    if isinstance(domain, Box):
        return words
    sides = [
        f"{listed(normal)} @ x {_relation(is_strict)} {shown(limit)}"
        for normal, is_strict, limit in zip(domain.A, domain.strict, domain.b, strict=True)
    ]
    within = f", within {words}" if np.isfinite([domain.lower, domain.upper]).any() else ""
    return f"the polytope {some(sides, ' and ', _MOST_CLAUSES)}{within}"


def _relation(is_strict: bool) -> str:
    return "<" if is_strict else "<="


def _changes(domain: Domain) -> str:
    return f", with at most {domain.max_changed} changed" if isinstance(domain, Sparse) else ""


def unsat_statement(regions: Sequence[Region]) -> str:
    """The claim that these regions are safe. A repeated region or clause counts once."""
    distinct = {_key(region): region for region in regions}
    names = [
        f"{described(region.domain)} has outputs y with {_unsafe(region.clauses)}"
        for region in distinct.values()
    ]
    return f"unsat: no input in {some(names, '; none in ')}"


def _key(region: Region) -> str:
    return fingerprint(
        described(region.domain), region.domain.outer, *map(_of_clause, region.clauses)
    )


def _of_clause(clause: Clause) -> str:
    return fingerprint([part.mid for part in clause.typed_numbers], clause.strict.tolist())


def _unsafe(clauses: Sequence[Clause]) -> str:
    distinct = {_of_clause(clause): clause for clause in clauses}
    names = [f"({_rows(clause)})" for clause in distinct.values()]
    return some(names, " or ", _MOST_CLAUSES)


def _rows(clause: Clause) -> str:
    rows = []
    for row, offset in enumerate(clause.offsets.tolist()):
        function = f"{listed(clause.weights[row])} @ y"
        if clause.input_weights is not None:
            function += f" + {listed(clause.input_weights[row])} @ x"
        rows.append(f"{function} {_relation(clause.strict[row])} {shown(0.0 - offset)}")
    return some(rows, " and ", _MOST_CLAUSES) or "any value"


def robust_statement(verdicts: Sequence[Robust]) -> str:
    """The claim that samples are robust: the distinct ones by their ball, the smallest first."""
    kinds: dict[tuple[float, str], list[Robust]] = {}
    for verdict in verdicts:
        kinds.setdefault(_kind(verdict.domain), []).append(verdict)
    parts = [part for kind in sorted(kinds) for part in _of_one_kind(kinds[kind])]
    return f"{len({verdict.identity for verdict in verdicts})} robust: {some(parts, '; ')}"


def _ball_of(domain: Domain) -> Ball | None:
    """The ball that a domain is, or is cut from."""
    if isinstance(domain, Clipped):
        return domain.ball
    return domain if isinstance(domain, Ball) else None


def _kind(domain: Domain) -> tuple[float, str]:
    ball = _ball_of(domain)
    if ball is None:
        return -math.inf, fingerprint(domain.outer)
    return ball.radius, f"l-{ball.norm:g} radius {shown(ball.radius)}{_changes(domain)}"


def _of_one_kind(verdicts: list[Robust]) -> list[str]:
    """Together, if one range for all inputs holds their centres and lies within their boxes."""
    domains = [verdict.domain for verdict in verdicts]
    clips = [domain.clip for domain in domains if isinstance(domain, Clipped)]
    lower = max((float(least.mid.max()) for least, _ in clips), default=-math.inf)
    upper = min((float(most.mid.min()) for _, most in clips), default=math.inf)
    centres = np.array([domain.middle for domain in domains])
    if _ball_of(domains[0]) is None or not lower <= centres.min() <= centres.max() <= upper:
        alone = {each.identity: f"1 in {described(each.domain)} ({each.name})" for each in verdicts}
        return list(alone.values())
    names = list({verdict.identity: verdict.name for verdict in verdicts}.values())
    words = f"{len(names)} at {_kind(domains[0])[1]}"
    if math.isfinite(lower) or math.isfinite(upper):
        words += f", for inputs from {shown(lower)} to {shown(upper)}"
    return [f"{words} ({some(names, ', ')})"]


def some(names: list[str], joint: str, most: int = _MOST_LISTED) -> str:
    """The first few, and how many more there are."""
    rest = [f"{len(names) - most} more"] if len(names) > most else []
    return joint.join(names[:most] + rest)
