"""Counterexamples: inputs that are proved to meet a clause, made from ones that seem to.

One must lie in the domain as that was typed, and meet the clause in real numbers. Where the model
itself is at hand, it must also be of the model's float type, and meet the clause when that is run.
Equalities are the exception, as they may hold at no double: there a real input next to it will do.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, exact_values
from nnpop.bounds import enclosed_outputs
from nnpop.model.domains import Domain
from nnpop.model.exact_outputs import rational_outputs
from nnpop.model.literals import fractions, holds, typed
from nnpop.model.models import Model
from nnpop.model.network import Network
from nnpop.model.perturbations import Sparse
from nnpop.model.properties import Clause
from nnpop.model.source import Source
from nnpop.verification.equalities import enclosed_root, near_roots

_INWARD_SHARES = (0.0, 1e-6, 1e-4, 1e-2, 0.5)
"""Casting can push a point out of an l2 ball. It is moved inward by these shares until it stays."""
_TIE_DIGITS = 11
"""Rounding to these undoes the small steps that took a point off the boundary."""


@dataclass(frozen=True)
class Replay:
    """A model that can be run, and what its outputs at a counterexample must satisfy."""

    source: Source
    is_violation: Callable[[Source, Floats, Clause], bool]


@dataclass(frozen=True)
class Counterexample:
    """An input in doubles."""

    point: Floats
    distance: float = 0.0
    """If above 0, the clause is met by a real input whose entries differ by at most this."""

    @staticmethod
    def near(inputs: Enclosure, replay: Replay | None) -> "Counterexample":
        """From inputs among which one meets the clause. It is of the model's type, if any."""
        point = inputs.mid
        if replay is not None:
            point = point.astype(replay.source.dtype).astype(np.float64)
        return Counterexample(point, float((inputs - Enclosure.exact(point)).magnitude.max()))


def meets_clause(source: Source, point: Floats, clause: Clause) -> bool:
    """Whether the model's own outputs are unsafe."""
    outputs = source.replay(point)
    if not np.isfinite(outputs).all():
        return False
    return clause.is_met_exactly(fractions(point), fractions(outputs))


def changes_class(label: int, source: Source, point: Floats, _: Clause) -> bool:
    """Whether the model itself scores another class at least as high as that one."""
    scores = source.class_scores(point)
    return bool(np.delete(scores, label).max() >= scores[label])


def confirmed(
    model: Model,
    of_clause: Model,
    domain: Domain,
    clause: Clause,
    point: Floats,
    replay: Replay | None,
) -> Counterexample | None:
    """A counterexample at or near a point of the domain. `of_clause` gives the clause's rows."""
    if (found := _in_doubles(model, of_clause, domain, clause, point, replay)) is not None:
        is_beside = domain.is_flat and not domain.contains_exactly(fractions(found))
        return Counterexample(found, float(domain.meant(found).radius.max()) * is_beside)
    if not len(clause.equalities) or isinstance(domain, Sparse):
        return None
    for root, edges in near_roots(of_clause, domain, clause, point):
        if (found := _in_doubles(model, of_clause, domain, clause, root, replay)) is not None:
            return Counterexample(found)
        if (inputs := enclosed_root(of_clause, domain, clause, root, edges)) is not None:
            return Counterexample.near(inputs, replay)
    return None


def of_fractions(
    domain: Domain, clause: Clause, inputs: Any, replay: Replay | None
) -> Counterexample | None:
    """From fractions that meet the clause in real numbers, if nothing more is asked of them."""
    if replay is not None and not len(clause.equalities) and not domain.is_flat:
        return None
    return Counterexample.near(typed(inputs, "a point"), replay)


def _in_doubles(
    model: Model,
    of_clause: Model,
    domain: Domain,
    clause: Clause,
    point: Floats,
    replay: Replay | None,
) -> Floats | None:
    if replay is not None:
        point = _cast(replay.source, domain, point)
    rows = enclosed_outputs(of_clause, domain.meant(point))
    if holds(rows.upper, clause.strict) and domain.contains(point):
        candidates: Iterator[Floats] = iter([point])
    else:
        candidates = _ties(model, domain, clause, point, replay is not None)
    for candidate in candidates:
        if replay is None or replay.is_violation(replay.source, candidate, clause):
            return candidate
    return None


def _cast(source: Source, domain: Domain, point: Floats) -> Floats:
    """In the model's float type. An input with no such value in its range stays in the middle."""
    middle = domain.clamped(domain.middle)
    for share in _INWARD_SHARES:
        moved = point + share * (middle - point)
        cast = source.representable(moved, toward=domain.center)
        is_cast = domain.clamped(cast) == cast
        if isinstance(domain, Sparse):
            is_cast &= point != middle
        cast = np.where(is_cast, cast, middle)
        if domain.contains(cast):
            return cast
    return middle if domain.contains(middle) and not domain.is_flat else point


def _ties(
    model: Model, domain: Domain, clause: Clause, point: Floats, is_cast: bool
) -> Iterator[Floats]:
    """Points near this one that meet the clause in fractions, as rounding leaves that open."""
    if not isinstance(model, Network):
        return
    readings = [(point, fractions(point)), (point, exact_values(typed(point, "a point")))]
    if not is_cast:
        rounded = _rounded(point, domain.farthest)
        readings.append((rounded, exact_values(typed(rounded, "a point"))))
    for doubles, values in readings:
        if values is None or not domain.contains_exactly(values):
            continue
        outputs = rational_outputs(model, values)
        if outputs is None:
            return
        if clause.is_met_exactly(values, outputs):
            yield doubles


def _rounded(point: Floats, sizes: Floats) -> Floats:
    places = (_TIE_DIGITS - np.ceil(np.log10(sizes.clip(1e-300, 1e300)))).astype(int).tolist()
    return np.array([round(*pair) + 0.0 for pair in zip(point.tolist(), places, strict=True)])
