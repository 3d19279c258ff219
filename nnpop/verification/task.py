"""The state of the work on one region: what is proved and attained for each of its clauses.

The *margin* of a clause is the least, over the domain, of the largest of its rows. The clause is
refuted once that is proved positive, and met by any input that makes it zero or less.
"""

from __future__ import annotations

import copy
import time
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats, Ints
from momentsos.rigorous import Enclosure, untraced
from nnpop.bounds import neuron_bounds
from nnpop.certificates.portability import portable_bounds
from nnpop.formulations.lift import Lifted
from nnpop.model.activations import Interval
from nnpop.model.affine import Affine
from nnpop.model.domains import Domain, inside
from nnpop.model.mondeq import Model
from nnpop.model.properties import Clause, Region
from nnpop.verification.counterexamples import Replay, confirmed

_UNDERFLOW = 2.0**-900
_LARGEST = 1e140
"""Products of larger numbers overflow."""
_LEAST_SIZE = 0.1
"""Of an objective whose optimum is near 0, as a share of the range that it was seen to have."""
_ROUNDING_OF_VALUE, _ROUNDING_OF_TERMS = 2.0**-46, 2.0**-38
"""No bound comes nearer to a value than these shares of it, and of the terms that add up to it."""


class Task:
    """With `is_decision` the signs of the margins are wanted, and otherwise their values."""

    def __init__(
        self,
        model: Model,
        region: Region,
        options: dict[str, Any],
        deadline: float,
        *,
        is_decision: bool = True,
        replay: Replay | None = None,
        is_recorded: bool = False,
    ) -> None:
        self.region, self.domain, self.options = region, region.domain, options
        self.deadline, self.is_decision, self.replay = deadline, is_decision, replay
        self.is_recorded = is_recorded
        """Whether its proofs go into a certificate."""
        self.settings = ms.Options.of({k: options[k] for k in options if k != "rounds"})
        always = Clause(np.zeros((1, model.sizes[-1])), -np.ones(1))
        clauses = [own if len(own.offsets) else always for own in region.clauses]
        rows = Affine.of(
            Enclosure.concatenate([untraced(clause.typed_weights) for clause in clauses]),
            Enclosure.concatenate([untraced(clause.typed_offsets) for clause in clauses]),
        )
        self.given, self.model = model, model.with_head(rows.after(model.head))
        self.owners = np.repeat(np.arange(len(clauses)), [len(own.offsets) for own in clauses])
        self.starts = np.searchsorted(self.owners, np.arange(len(clauses)))
        self.rng = np.random.default_rng(self.settings.seed)
        self.margins = np.full(len(clauses), -np.inf)
        """Proved."""
        self.attained = np.full(len(clauses), np.inf)
        self.highest = np.full(len(clauses), -np.inf)
        """The greatest value seen, as `attained` is the least."""
        self.points = np.tile(self.domain.center, (len(clauses), 1))
        self.estimates: dict[int, float] = {}
        self.results: dict[int, ms.Result] = {}
        self.lifted: Lifted | None = None
        self.reusable: ms.Result | None = None
        """The last SDP on the whole domain. Its multipliers start the next clause's."""
        self.counterexample: Floats | None = None
        self.method, self.bounds = "", list[Interval]()

    def on(self, domain: Domain) -> Task:
        """The same work on a part of the domain."""
        part = copy.copy(self)
        part.domain, part.margins, part.estimates, part.results = (
            domain,
            self.margins.copy(),
            {},
            {},
        )
        part.reusable = part.lifted = None
        part.attained, part.points = self.attained.copy(), self.points.copy()
        part.rng = np.random.default_rng(self.settings.seed)
        return part

    @property
    def left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def enough(self) -> Floats:
        """A margin above this needs no more work."""
        if self.is_decision:
            return np.zeros(len(self.margins))
        return np.where(np.isfinite(self.attained), self.attained - self._tolerances, np.inf)

    @property
    def _tolerances(self) -> Floats:
        """Of the gaps. They scale with the objective, and a constant in it does not loosen them."""
        spread = self.highest - self.attained
        varying = np.abs(self.attained - self.largest(self.model.head.bias.mid))
        sizes = varying.clip(_LEAST_SIZE * spread, spread)
        rounding = _ROUNDING_OF_VALUE * np.abs(self.attained) + _UNDERFLOW
        if self.bounds and not self.overflows:
            reads = np.abs(self.bounds[-2]).max(axis=0) if self.bounds[1:] else self.domain.farthest
            rounding += _ROUNDING_OF_TERMS * self.largest(abs(self.model.head.weight.mid) @ reads)
            # An objective that seems constant has no range but that of its bounds.
            lower, upper = map(self.largest, self.bounds[-1])
            sizes = np.where(spread > rounding, sizes, upper - lower)
        return np.asarray(self.settings.gap_tolerance * sizes + rounding)

    @property
    def open(self) -> list[int]:
        """The clauses that need work, the hardest first."""
        if self.counterexample is not None:
            return []
        numbers = np.flatnonzero(~(self.margins > self.enough))
        return list(numbers[np.lexsort((self.margins[numbers], self.attained[numbers]))].tolist())

    @property
    def overflows(self) -> bool:
        """Whether the neurons' bounds are too large for any relaxation."""
        return not all((np.abs(own) < _LARGEST).all() for own in self.bounds)

    def rows(self, clause: int) -> Ints:
        return np.flatnonzero(self.owners == clause)

    def largest(self, rows: Floats) -> Floats:
        """From numbers for the rows, along the last axis, the largest of each clause."""
        return np.asarray(np.maximum.reduceat(rows, self.starts, axis=-1))

    def record(
        self, margins: Floats | float, method: str, clause: int | slice = slice(None)
    ) -> None:
        before = self.margins.copy()
        self.margins[clause] = np.fmax(self.margins[clause], margins)
        if (self.margins > before)[~(before > self.enough)].any():
            self.method = method

    def narrow(self, method: str) -> None:
        """Tighten the bounds on the neurons."""
        derive = portable_bounds if self.is_recorded else neuron_bounds
        bounds = derive(self.model, self.domain, method)
        pairs = zip(bounds, self.bounds or bounds, strict=True)
        self.bounds = [(np.fmax(new[0], old[0]), np.fmin(new[1], old[1])) for new, old in pairs]

    def propagate(self, method: str) -> None:
        self.narrow(method)
        self.record(
            self.largest(self.bounds[-1][0]), "interval" if method == "interval" else "crown"
        )

    def try_points(self, points: Floats, outputs: Floats | None = None) -> None:
        """Keep the best input for each clause, and check those that seem to meet one."""
        values = np.nan_to_num(
            self.largest(self.model(points) if outputs is None else outputs), nan=np.inf
        )
        if not self.is_decision:
            seen = values.max(axis=0, where=values < _LARGEST, initial=-np.inf)
            self.highest = np.maximum(self.highest, seen)
        best = values.argmin(axis=0)
        lowest = values[best, np.arange(len(best))]
        for clause in np.flatnonzero(lowest < self.attained).tolist():
            point = inside(self.region.domain, points[best[clause]])
            if point is None:
                continue
            self.attained[clause], self.points[clause] = lowest[clause], point
            if self.is_decision and lowest[clause] <= 0 and self.counterexample is None:
                self.counterexample = self._confirmed(point, clause)

    def _confirmed(self, point: Floats, clause: int) -> Floats | None:
        of_clause = self.model.with_head(self.model.head.rows(self.rows(clause)))
        unsafe = self.region.clauses[clause]
        return confirmed(self.given, of_clause, self.region.domain, unsafe, point, self.replay)

    def solve(self, problem: ms.Problem, clause: int, **own: Any) -> ms.Result:
        """Minimise a clause's margin, with the user's options first."""
        limit = {"time_limit": max(min(self.left, own.pop("time_limit", np.inf)), 1e-6)}
        target = {"target": float(self.enough[clause])} if self.is_decision else {}
        chosen: dict[str, Any] = {"points": False} | target | own | self.options | limit
        result = ms.solve(problem, **chosen)
        pass_on_interrupt(result.stopped)
        return result


def pass_on_interrupt(stopped: ms.Stopped) -> None:
    """A solve ends quietly on Ctrl-C, but its weaker result must not count as the sample's."""
    if stopped is ms.Stopped.INTERRUPTED:
        raise KeyboardInterrupt


def margin_of(result: ms.Result) -> float:
    if result.status is ms.Status.INFEASIBLE:
        return np.inf
    return -np.inf if result.bound is None else result.bound
