"""Rounding with repair, and local search, for the discrete variables of a system."""

from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats, Ints, max_by
from momentsos.heuristics.moves import Table, descend, fix_in_turn
from momentsos.heuristics.system import System
from momentsos.runtime.budget import checkpoint


@dataclass(frozen=True)
class MovePolicy:
    """`Table` explains the first four."""

    tolerance: float = 1e-10
    least_shrinking: float = 0.1
    longest_chain: int = 6
    call_work: int = 12
    dives: int = 4
    """After a conflict, the variable at which it arose is fixed first."""
    fixed_at_once: int = 256
    """Variables of a dive, between two looks at the clock."""
    most_work: int = 600_000
    """For one descent."""
    most_kicks: int = 6
    work_seconds: float = 1.5e-8
    call_seconds: float = 8e-5


POLICY = MovePolicy()


class WholeNumbers:
    """`steps` is the distance between two values of each variable, and 0 for a real one."""

    def __init__(
        self, system: System, lower: Floats, upper: Floats, steps: Floats, rng: np.random.Generator
    ) -> None:
        self.system = system
        self.lower = lower
        self.upper = upper
        self.rng = rng
        self.discrete = np.flatnonzero((steps > 0) & (lower < upper))
        self.table = _table(system, steps)
        rows = system.rows
        largest = max_by(rows.owners, np.abs(rows.coefficients), rows.size)
        self.weights = 1 / np.where(largest > 0, largest, 1.0)
        is_real = np.append((steps == 0) & (lower < upper), False)
        has_real = rows.added(np.asarray(is_real[rows.factors].any(axis=0), np.float64)) > 0
        self.discrete_weights = np.where(has_real, 0.0, self.weights)
        self.seconds = 0.0
        """The estimated time of all its work so far."""

    def fixed(self, guess: Floats, first: Ints | None = None) -> tuple[Floats, Floats] | None:
        """A box with every discrete variable fixed near its guess, which propagation has narrowed
        and not found empty. Those in `first` keep their guesses if they can; then the surest."""
        steps = self.table.steps[self.discrete]
        offsets = (guess[self.discrete] + 1 - steps) / steps
        doubts = np.abs(offsets - offsets.round()).round(6)
        order = self.discrete[np.lexsort((self.rng.random(len(doubts)), doubts))]
        if first is not None:
            order = np.append(first, order)
        for _ in range(POLICY.dives):
            box, conflict = self._dive(order, guess)
            if conflict < 0:
                return box
            if conflict == 0:
                return None
            order = np.append(order[conflict], order)
        point = guess.copy()
        point[self.discrete] = steps * offsets.round() + steps - 1
        point[:-1] = point[:-1].clip(self.lower, self.upper)
        if self._descend(point, self.discrete_weights, 0)[0] > 0:
            return None
        box, conflict = self._dive(order, point)
        return box if conflict < 0 else None

    def improved(self, start: Floats, seconds: float = 0.0) -> Floats:
        """A local minimum over the discrete variables, with the real ones held. Given time, it is
        the best of those that random kicks lead to."""
        end = self.seconds + seconds
        best = start.copy()
        record = self._descend(best, self.weights, 0)
        while self.seconds < end:
            point = best.copy()
            kicks = int(self.rng.integers(2, POLICY.most_kicks + 1))
            merit = self._descend(point, self.weights, kicks)
            if merit <= record:
                best = point
                record = merit
        return best

    def _dive(self, order: Ints, guess: Floats) -> tuple[tuple[Floats, Floats], int]:
        box = self.lower.copy(), self.upper.copy()
        work = np.zeros(1, np.int64)
        conflict = -1
        for start in range(0, max(len(order), 1), POLICY.fixed_at_once):
            checkpoint()
            part = order[start : start + POLICY.fixed_at_once]
            if (place := fix_in_turn(self.table, part, guess, *box, work)) >= 0:
                conflict = start + place
                break
        self.seconds += POLICY.call_seconds + POLICY.work_seconds * int(work[0])
        return box, conflict

    def _descend(self, point: Floats, weights: Floats, kicks: int) -> tuple[float, float]:
        """The violation and the cost of the point, after it has been moved in place."""
        values = self.system.rows.at(point)
        order = self.rng.permutation(self.discrete)
        work = np.array([len(self.table.owners)])
        limit = POLICY.most_work + int(work[0])
        violation = descend(
            self.table, order, kicks, point, values, weights, self.lower, self.upper, work, limit
        )
        self.seconds += POLICY.call_seconds + POLICY.work_seconds * int(work[0])
        return violation, float(values[0])


def _table(system: System, steps: Floats) -> Table:
    rows = system.rows
    factors = np.array(rows.factors.T, order="C")
    is_first = factors >= 0
    is_first[:, 1:] &= factors[:, 1:] != factors[:, :-1]
    terms, places = np.nonzero(is_first)
    variables = factors[terms, places]
    order = np.argsort(variables, kind="stable")
    return Table(
        np.searchsorted(rows.owners, np.arange(rows.size + 1)),
        rows.owners,
        factors,
        rows.coefficients,
        system.is_equality,
        np.searchsorted(variables[order], np.arange(system.variable_count + 1)),
        terms[order],
        steps,
        POLICY.tolerance,
        POLICY.least_shrinking,
        POLICY.longest_chain,
        POLICY.call_work,
    )
