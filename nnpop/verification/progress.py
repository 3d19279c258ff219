"""What is proved and what is attained so far, for the margin of each clause of a query."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.files.layouts import Record
from momentsos.runtime.budget import (
    UNAFFORDABLE,
    Budget,
    OutOfTimeError,
    current_budget,
    without_deadline,
)
from momentsos.runtime.steps import pieces
from momentsos.tree.incumbent import Incumbent
from nnpop.certificates.proofs.base import BoundsProof, MarginProof, Offered
from nnpop.certificates.proofs.ledger import FROM_BOUNDS, MarginLedger
from nnpop.certificates.proofs.neurons import proved_bounds
from nnpop.certificates.writer import proved_on
from nnpop.formulations.lift import Lifted
from nnpop.model.domains import Domain, inside
from nnpop.model.intervals import Interval, intersection
from nnpop.verification.counterexamples import Counterexample, confirmed, of_fractions
from nnpop.verification.query import MarginQuery

_LARGEST = 1e140
"""Products of larger numbers overflow."""
_LEAST_SIZE = 0.1
"""Of an objective whose optimum is near 0, as a share of the range that it was seen to have."""
_ROUNDING_OF_VALUE = 2.0**-46
_ROUNDING_OF_TERMS = 2.0**-38
_UNDERFLOW = 2.0**-900
"""No bound comes nearer to a value than these shares of it and of its terms, and this much more."""
_VALUES_AT_ONCE = 8e6
"""Points times neurons in one evaluation, which then takes about 100 MB."""
_SHARE_FOR_NEURONS = 0.7
"""Of the time left. Their bounds stay valid when cut short, and an attack should still follow."""
_NEARLY_OUT = 0.5
"""Work that ends with fewer seconds left than this was ended by the time limit."""


@dataclass(frozen=True)
class SolvedRelaxation:
    """A relaxation's result, with the handles by which to read it."""

    lifted: Lifted
    result: ms.Result


@dataclass
class _GapTolerance:
    """From a value, how near a bound must come. It scales with the objective, less its constant."""

    query: MarginQuery
    highest: float = -math.inf
    """The greatest value that was seen."""
    terms: float = 0.0
    """At least the sum of the sizes of the terms that add up to a value."""
    width: float | None = None
    """The range between the objective's bounds."""

    def see_values(self, values: Floats) -> None:
        self.highest = float(values.max(where=values < _LARGEST, initial=self.highest))

    def see_bounds(self, bounds: Sequence[Interval]) -> None:
        *hidden, (lower, upper) = bounds
        sizes = [self.query.domain.farthest, *(np.abs(ends).max(axis=0) for ends in hidden)]
        terms = self.query.model.stages[-1].terms.items()
        self.terms = sum((abs(term.weight.mid) @ sizes[signal])[0] for signal, term in terms)
        self.width = upper[0] - lower[0]

    def __call__(self, value: float) -> float:
        if self.query.is_decision:
            return -math.inf  # only a positive margin will do
        spread = self.highest - value
        size = min(
            max(abs(value - self.query.model.stages[-1].bias.mid[0]), _LEAST_SIZE * spread), spread
        )
        rounding = _ROUNDING_OF_VALUE * abs(value) + _ROUNDING_OF_TERMS * self.terms + _UNDERFLOW
        if self.width is not None and spread <= rounding:  # the objective seems constant
            size = self.width
        return float(self.query.keywords.parsed.gap_tolerance * size + rounding)


class QueryProgress:
    """An incumbent for each clause. The methods offer it what they find, and never assign to it."""

    def __init__(self, query: MarginQuery, tolerance: _GapTolerance | None = None) -> None:
        self.query = query
        self.bounds: list[Interval] = []
        """On the neurons, and last on the clauses' rows. Empty until they are first derived."""
        self.method = ""
        """The last that raised the margin of an open clause."""
        self.counterexample: Floats | None = None
        self.counterexample_distance = 0.0
        """From it to the real input that meets the clause, where equalities leave no double."""
        self.estimate: float | None = None
        """The last optimum of a relaxation or a MILP, as its solver computed it."""
        self.solved: SolvedRelaxation | None = None
        """The last on the whole domain. Its multipliers start the next clause's."""
        self.is_late = False
        """Whether more time could have led further."""
        self.is_short_of_memory = False
        """Whether more memory could have."""
        self.ledger = MarginLedger()
        """The proofs, if the query is recorded. On a cell they rest on the whole's bounds."""
        self.rng = np.random.default_rng(query.keywords.parsed.seed)
        self._tolerance = tolerance or _GapTolerance(query)
        target = 0.0 if query.is_decision else math.inf
        self._incumbents = [
            Incumbent[None, Floats](self._tolerance, target, are_witnesses_proved=True)
            for _ in query.clauses.sizes
        ]

    def on(self, cell: Domain) -> QueryProgress:
        """A start for the same query on a part of the domain, where all that is proved holds."""
        query = replace(self.query, domain=cell)
        part = QueryProgress(query, replace(self._tolerance, query=query))
        part.bounds = self.bounds
        for ours, theirs in zip(self._incumbents, part._incumbents, strict=True):
            theirs.offer_bound(ours.bound, None)
            if ours.witness is not None:
                theirs.offer_witness(ours.cost, ours.witness)
        return part

    @property
    def margins(self) -> Floats:
        """The proved lower bound on each clause's margin."""
        return np.array([incumbent.bound for incumbent in self._incumbents])

    @property
    def attained(self) -> Floats:
        """The least value of each clause at any input that was tried."""
        return np.array([incumbent.cost for incumbent in self._incumbents])

    def margin(self, clause: int) -> float:
        """The proved lower bound on one clause's margin."""
        return self._incumbents[clause].bound

    def enough(self, clause: int) -> float:
        """A margin above this needs no more work."""
        return self._incumbents[clause].cutoff

    def best_points(self, clauses: Iterable[int]) -> Floats:
        """A row for each clause: its best input, or the domain's centre while it has none."""
        points = (self._incumbents[clause].witness for clause in clauses)
        center = self.query.region.domain.center
        return np.array([center if point is None else point for point in points])

    def is_open(self, clause: int) -> bool:
        """Whether this clause needs more work."""
        return self.counterexample is None and not self._incumbents[clause].is_done

    @property
    def open(self) -> list[int]:
        """The clauses that need more work, the hardest first."""
        return list(filter(self.is_open, np.lexsort((self.margins, self.attained)).tolist()))

    @property
    def overflows(self) -> bool:
        """Whether the neurons' bounds are too large for any relaxation."""
        return not all((np.abs(ends) < _LARGEST).all() for ends in self.bounds)

    def offer_margin(
        self, clause: int, margin: float, method: str, proof: Offered[MarginProof] | None = None
    ) -> None:
        """Keep a proved bound on one clause's margin, if it is the best so far.

        The proof may take `bounds` for granted, as they are now.
        """
        if proof is not None and self.query.is_recorded:
            self.ledger.offer(clause, margin, proof)
        incumbent = self._incumbents[clause]
        was_open = not incumbent.is_done
        if incumbent.offer_bound(margin, None) and was_open:
            self.method = method

    def offer_margins(
        self, margins: Floats, method: str, proof: Offered[MarginProof] | None = None
    ) -> None:
        """Keep the proved bounds, one for each clause, that are the best so far."""
        for clause, margin in enumerate(margins.tolist()):
            self.offer_margin(clause, margin, method, proof)

    def record(self) -> Record | None:
        """What a certificate holds of a decision, or None unless every clause has a proof."""
        if not all(self.ledger.margin(clause) > 0 for clause in range(len(self._incumbents))):
            return None
        with without_deadline():
            return proved_on(self.query.domain, self.ledger.proof())

    def offer_points(self, points: Floats, rows: Floats | None = None) -> None:
        """Keep the best input for each clause, and confirm those that seem to meet one.

        `rows` are the values of the query's model at these points, if they are at hand.
        """
        model = self.query.model
        for part in pieces(len(points), _VALUES_AT_ONCE / sum(model.sizes)):
            values = self.query.clauses.largest(model(points[part]) if rows is None else rows[part])
            self._keep_best(points[part], np.nan_to_num(values, nan=np.inf))

    def _keep_best(self, points: Floats, values: Floats) -> None:
        query = self.query
        self._tolerance.see_values(values)
        best = values.argmin(axis=0)
        moved_inside = cache(lambda row: inside(query.region.domain, points[row]))
        for clause in np.flatnonzero(values.min(axis=0) < self.attained).tolist():
            point = moved_inside(best[clause])
            if point is None:
                continue
            value = float(values[best[clause], clause])
            self._incumbents[clause].offer_witness(value, point)
            if query.is_decision and (value <= 0 or len(query.region.clauses[clause].equalities)):
                self._confirm(clause, point)

    def _confirm(self, clause: int, point: Floats) -> None:
        query = self.query
        if self.counterexample is None:
            of_clause = query.clauses.only([clause]).model
            unsafe = query.region.clauses[clause]
            domain = query.region.domain
            self._keep(confirmed(query.network, of_clause, domain, unsafe, point, query.replay))

    def _keep(self, found: Counterexample | None) -> None:
        if found is not None:
            self.counterexample = found.point
            self.counterexample_distance = found.distance

    def offer_exact_point(self, clause: int, inputs: Any) -> None:
        """Take fractions that are proved to lie in the domain, and to meet the clause."""
        region = self.query.region
        self._confirm(clause, inputs.astype(np.float64))
        if self.counterexample is None:
            self._keep(
                of_fractions(region.domain, region.clauses[clause], inputs, self.query.replay)
            )

    def note_method(self, method: str) -> None:
        """Name the method that the answer is due to, even if it proves nothing."""
        self.method = method

    def note_estimate(self, estimate: float | None) -> None:
        """Keep a solver's unproved optimum, if it gave one."""
        self.estimate = self.estimate if estimate is None else estimate

    def note_solved(self, solved: SolvedRelaxation) -> None:
        """Keep a relaxation of the whole domain, in place of the last one."""
        self.solved = solved

    def note_stop(self, stopped: ms.Stopped) -> None:
        """Record why a step ended or was left out, if that was for lack of time or memory."""
        self.is_late |= stopped.is_cut_short
        self.is_short_of_memory |= stopped is ms.Stopped.MEMORY

    @contextmanager
    def if_affordable(self) -> Iterator[None]:
        """Leave the `with` block at a step that does not fit, for other work to go on."""
        try:
            yield
        except UNAFFORDABLE as error:
            self.is_short_of_memory |= isinstance(error, ms.TooLargeError)

    def tighten_neurons(self, method: str) -> None:
        """Intersect the bounds on the neurons with those that this method derives."""
        query = self.query
        with current_budget().share(_SHARE_FOR_NEURONS).applied():
            bounds, stopped, proof = proved_bounds(query.model, query.domain, method, self.bounds)
        self.note_stop(stopped)
        self.offer_bounds(bounds, proof)

    def offer_bounds(self, bounds: Sequence[Interval], proof: Offered[BoundsProof]) -> None:
        """Intersect the bounds on the neurons with these."""
        if self.query.is_recorded:
            self.ledger.add_bounds(proof)
        self.bounds = list(map(intersection, bounds, self.bounds or bounds))
        if not self.overflows:
            self._tolerance.see_bounds(self.bounds)

    def propagate(self, method: str) -> None:
        """Tighten the bounds on the neurons, and take the margins that follow from them."""
        self.tighten_neurons(method)
        self.offer_floors("interval" if method == "interval" else "crown")

    def offer_floors(self, method: str) -> None:
        """Offer the margins that follow from the bounds on the clauses' rows."""
        self.offer_margins(self._floors, method, FROM_BOUNDS)

    @property
    def _floors(self) -> Floats:
        return self.query.clauses.largest(self.bounds[-1][0])

    @contextmanager
    def within(self, budget: Budget) -> Iterator[None]:
        """Hold a block to a budget. However it ends, the neurons' bounds fill in for no better."""
        try:
            with budget.applied():
                yield
        except OutOfTimeError:
            self.is_late = True
        except KeyboardInterrupt:
            budget.cancel()
        is_cut_short = self.is_late or not budget.allows()
        self.is_late = is_cut_short or not budget.allows(_NEARLY_OUT)
        if is_cut_short and not self.bounds and self.open:
            with without_deadline():
                self.tighten_neurons("interval")
        if self.bounds and self.query.is_decision:
            # This gives the gap of each clause. The verdict stays that of the method asked for.
            gaps = np.where(np.isneginf(self.margins), self._floors.clip(max=0), -np.inf)
            self.offer_margins(gaps, self.method)
        elif self.bounds and is_cut_short:
            self.offer_margins(self._floors, "crown", FROM_BOUNDS)
        budget.raise_if_cancelled()
