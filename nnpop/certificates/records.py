"""Domains and clauses as they stand in a certificate file."""

from collections.abc import Callable
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Bools, Floats
from momentsos.files.layouts import Array, Kinds, Omittable, Record
from momentsos.rigorous import Enclosure, exact_values
from nnpop.model.domains import Ball, Box, Domain
from nnpop.model.ellipsoids import Ellipsoid
from nnpop.model.literals import typed
from nnpop.model.perturbations import Clipped, Sparse
from nnpop.model.polytopes import Polytope
from nnpop.model.properties import Clause

VECTOR = Array(np.float64)
MATRIX = Array(np.float64, 2)
NORM = ("2", "inf")
_BALL = {"center": VECTOR, "radius": float, "norm": NORM}
_BOX = {"lower": VECTOR, "upper": VECTOR}
_FLAGS = Omittable(Array(np.bool_))
_OPEN_ENDS = {"open_lower": _FLAGS, "open_upper": _FLAGS}
MARKS = frozenset({*_OPEN_ENDS, "strict"})
"""The fields that leave a boundary out. A record has them only where one is set."""
_ENDS = Array(np.float64, may_be_infinite=True)
_SIDES = {"A": MATRIX, "b": VECTOR, "strict": _FLAGS}
DOMAIN = Kinds(
    "domain",
    {
        "ball": _BALL,
        "box": _BOX | _OPEN_ENDS,
        "clipped": _BALL | _BOX,
        "sparse": _BALL | _BOX | {"most": int},
        "ellipsoid": {"Q": MATRIX, "q": VECTOR},
        "polytope": _SIDES | {"lower": _ENDS, "upper": _ENDS} | _OPEN_ENDS,
    },
)
CLAUSE = {
    "weights": MATRIX,
    "offsets": VECTOR,
    "input_weights": Omittable(MATRIX),
    "strict": _FLAGS,
}

Reading = Callable[[Any], Enclosure]
"""What the doubles of a domain, a clause or an objective are taken to stand for."""


def as_printed(doubles: Any) -> Enclosure:
    """The reading in which a double stands for the short decimal that it prints as, too."""
    return typed(doubles, "a number", allow_infinite=True)


def require(holds: bool | np.bool_, complaint: str) -> None:
    """Refuse a file of which this does not hold, as damaged."""
    if not holds:
        raise InputError(f"the certificate is damaged: {complaint}")


def _marks(**flags: Bools) -> Record:
    return {name: np.array(marks) for name, marks in flags.items() if marks.any()}


def _open_ends(domain: Box | Polytope) -> Record:
    return _marks(open_lower=domain.open_ends[0], open_upper=domain.open_ends[1])


def domain_record(domain: Domain) -> Record:
    """A domain in the nearest doubles, but that a radius is never smaller than it was typed."""
    if type(domain) is Ball:
        ball = {"center": domain.center, "radius": _radius(domain), "norm": f"{domain.norm:g}"}
        return {"kind": "ball"} | ball
    if type(domain) is Box:
        return {"kind": "box", "lower": domain.lower, "upper": domain.upper} | _open_ends(domain)
    if type(domain) is Ellipsoid:
        return {"kind": "ellipsoid", "Q": domain.Q, "q": domain.q}
    if type(domain) is Polytope:
        numbers = {name: np.array(getattr(domain, name)) for name in ("A", "b", "lower", "upper")}
        return {"kind": "polytope"} | numbers | _marks(strict=domain.strict) | _open_ends(domain)
    if not isinstance(domain, Clipped) or type(domain) not in (Clipped, Sparse):
        raise InputError(f"a certificate cannot hold the domain {type(domain).__name__}")
    lower, upper = (
        np.where(np.isfinite(limit.mid), limit.mid, end)
        for limit, end in zip(domain.clip, domain.ball.outer, strict=True)
    )
    both = domain_record(domain.ball) | {"kind": "clipped", "lower": lower, "upper": upper}
    is_sparse = isinstance(domain, Sparse)
    return both | {"kind": "sparse", "most": int(domain.max_changed)} if is_sparse else both


def _radius(ball: Ball) -> float:
    is_as_printed = exact_values(ball.typed_radius) == exact_values(as_printed(ball.radius))
    return ball.radius if is_as_printed else float(ball.typed_radius.upper)


def domain_of(record: Record, read: Reading, center: Enclosure | None = None) -> Domain:
    """The domain of a record. `center` is the user's, whose nearest doubles a ball has."""
    open_ends = record.get("open_lower", False), record.get("open_upper", False)
    if record["kind"] == "box":
        return Box(read(record["lower"]), read(record["upper"]), open_ends=open_ends)
    if record["kind"] == "ellipsoid":
        return Ellipsoid(read(record["Q"]), read(record["q"]))
    if record["kind"] == "polytope":
        numbers = (read(record[name]) for name in ("A", "b", "lower", "upper"))
        return Polytope(*numbers, strict=record.get("strict", False), open_ends=open_ends)
    center = read(record["center"]) if center is None else center
    ball = Ball(center, read(record["radius"]), record["norm"])
    if record["kind"] == "ball":
        return ball
    lower = record["lower"]
    upper = record["upper"]
    require(lower.shape == upper.shape == ball.center.shape, "a domain has a wrong size")
    is_inside = (lower <= ball.center) & (ball.center <= upper)
    require(is_inside.all(), "a ball's centre is outside its box")
    of_doubles = Enclosure(ball.center, np.array(ball.radius))
    least = -_limits(-lower, -ball.outer[0], -of_doubles.lower)
    most = _limits(upper, ball.outer[1], of_doubles.upper)
    clip = _finite_read(least, read), _finite_read(most, read)
    if record["kind"] == "clipped":
        return Clipped(ball, clip)
    require(ball.norm != 2, "few inputs can change only in an l-inf ball")
    return Sparse(ball, clip, record["most"])


def _limits(stored: Floats, of_ball: Floats, of_doubles: Floats) -> Floats:
    """The upper ends that cut the ball, and else infinity. A box may repeat the ball's own ends."""
    return np.where((stored >= of_ball) | (stored == of_doubles), np.inf, stored)


def _finite_read(ends: Floats, read: Reading) -> Enclosure:
    return Enclosure(ends, read(np.nan_to_num(ends, posinf=0, neginf=0)).radius)


def clause_record(clause: Clause) -> Record:
    """A clause in the nearest doubles."""
    record = {"weights": clause.weights, "offsets": clause.offsets} | _marks(strict=clause.strict)
    if clause.input_weights is not None:
        record["input_weights"] = clause.input_weights
    return record


def clause_of(record: Record, read: Reading) -> Clause:
    """The clause that a record stands for, in this reading of its numbers."""
    numbers: Any = {name: read(part) for name, part in record.items() if name != "strict"}
    return Clause(**numbers, strict=record.get("strict", False))
