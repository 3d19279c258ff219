"""Deciding a clause in fractions, where a tie leaves rounded bounds no room.

Any network gets a look at the clause's outline. A small one is then cut into its linear pieces.
"""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from momentsos.runtime.budget import checkpoint
from nnpop.certificates.proofs.pieces import SPLIT, ByPieces, as_step
from nnpop.formulations.linear_pieces import LinearPieces, System
from nnpop.formulations.margins import TOUCHING
from nnpop.model.literals import fractions, holds
from nnpop.model.rational_algebra import pivot
from nnpop.verification.progress import QueryProgress

_SECONDS_PER_PRODUCT = 3e-6
_SECONDS = 0.3
"""For the clauses of a query together, unless a tie has been seen."""
_TIED_SHARE = 0.25
_MOST_TIED_SECONDS = 60.0
"""If one has, that share of the time limit, up to these seconds."""
_TIE = 1e-9
"""A value is taken for a tie within this share of the range of a clause's rows."""
_SHRINKING = 1024
"""By this factor at a time, the room that strict rows are given falls until all rows hold."""


@dataclass
class _Work:
    """Estimated seconds, so that a run takes the same steps on any machine."""

    left: float

    def spend(self, products: float) -> None:
        checkpoint()
        self.left -= _SECONDS_PER_PRODUCT * products


def decide_exactly(progress: QueryProgress, seconds: float) -> None:
    """Work on the open clauses that are strict or seem tied. `seconds` is the run's time limit."""
    query = progress.query
    if not query.is_decision or not progress.bounds:
        return
    lower, upper = progress.bounds[-1]
    sizes = query.clauses.largest(np.maximum(-lower, upper))
    is_tied = np.abs([progress.attained, progress.margins]).min(axis=0) <= _TIE * sizes
    # A domain that is so thin that no attack found a double in it needs fractions too.
    has_no_room = query.domain.is_open or np.isposinf(progress.attained).all()
    work = _Work(_SECONDS)
    if is_tied[progress.open].any():
        work.left += min(_TIED_SHARE * seconds, _MOST_TIED_SECONDS)
    for number in filter(progress.is_open, progress.open):
        clause = query.region.clauses[number]
        if work.left > 0 and (is_tied[number] or clause.strict.any() or has_no_room):
            pieces = LinearPieces.of(query.network, query.domain, clause)
            if pieces is not None:
                _decide(progress, number, pieces, work)


def _decide(progress: QueryProgress, clause: int, pieces: LinearPieces, work: _Work) -> None:
    if (outline := pieces.outline()) is not None:
        multipliers, _ = solved(outline, work)
        if multipliers is not None:
            proof = ByPieces(clause, True, (as_step(multipliers),))
            progress.offer_margin(clause, TOUCHING, "fractions", proof)
            return
    if not pieces.can_be_listed:
        return
    steps = []
    paths: list[tuple[bool, ...]] = [()]
    while paths and work.left > 0:
        path = paths.pop()
        work.spend(pieces.products)
        system, is_whole = pieces.piece(path)
        multipliers, point = solved(system, work)
        if multipliers is not None:
            steps.append(as_step(multipliers))
        elif is_whole:
            progress.offer_exact_point(clause, point)
            return
        else:
            steps.append(SPLIT)
            paths += [(*path, False), (*path, True)]
    if not paths:
        progress.offer_margin(clause, TOUCHING, "fractions", ByPieces(clause, False, tuple(steps)))


def solved(system: System, work: _Work) -> tuple[Any, Any]:
    """Multipliers that refute the system and None, or None and a point that meets it.

    This is the simplex method with Bland's rule, on G z + slacks = -h - e strict. The last two
    columns hold that right side, for an e > 0 that is smaller than any number.
    """
    height = len(system.rows)
    size = system.rows.shape[1] - 1
    right = np.column_stack([-system.rows[:, -1], -system.strict.astype(int)])
    tableau = fractions(np.column_stack([system.rows[:, :-1], np.eye(height), right]))
    basis = list(range(size, size + height))

    def exchange(row: int, column: int) -> None:
        work.spend(2 * height * (size + 3))
        pivot(tableau, row, column)
        basis[row] = column

    for column in range(size):  # z has no bounds, so it never leaves the basis
        for row in [row for row in range(height) if basis[row] >= size and tableau[row, column]][
            :1
        ]:
            exchange(row, column)
    while negative := [
        row for row in range(height) if basis[row] >= size and tuple(tableau[row, -2:]) < (0, 0)
    ]:
        row = min(negative, key=basis.__getitem__)
        slacks = tableau[row, size:-2]
        if not (slacks < 0).any():
            return slacks, None
        exchange(row, size + int((slacks < 0).argmax()))
    values = np.full((size + height, 2), Fraction(0))
    values[basis] = tableau[:, -2:]
    room = Fraction(1)
    while not holds(system.rows @ np.append(values[:size] @ [1, room], 1), system.strict):
        room /= _SHRINKING
    return None, values[:size] @ [1, room]
