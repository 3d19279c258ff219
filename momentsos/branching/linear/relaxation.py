"""Bounding one node: propagation, then rounds of a linear program, then the proof."""

import math
from dataclasses import dataclass, replace

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.branching.cases import CaseNode
from momentsos.branching.linear.inequalities import Pool, useless_inequalities, violated, weighted
from momentsos.branching.linear.policy import POLICY
from momentsos.branching.linear.propagation import Propagator, gains
from momentsos.branching.linear.scaled import scaled_program, units
from momentsos.branching.linear.simplex import Simplex, Verdict, Vertex
from momentsos.proof.trees.cases import Case
from momentsos.proof.trees.combinations import conclude
from momentsos.proof.trees.lifting import Lifting
from momentsos.proof.trees.linear import Combination
from momentsos.runtime.budget import checkpoint

_NO_SIDES = np.zeros(0, dtype=np.int64)
_NO_BOUNDS = np.zeros(0)
_SHORT_BITS = 36


@dataclass(frozen=True)
class LinearState:
    """What a node keeps of its last program, which is its parent's until it is bounded."""

    vertex: Vertex
    changed: Ints
    """The sides that have moved since the last propagation."""
    value: float = -math.inf
    """The program's, which is not proved."""
    is_solved: bool = False
    settled_at: float | None = None
    """The cutoff under which its cuts were added for as long as they gained anything."""


Node = CaseNode[LinearState]


class LinearRelaxation:
    """For the nodes of one lifting."""

    def __init__(self, lifting: Lifting) -> None:
        rows = lifting.rows
        self.lifting = lifting
        self.propagator = Propagator(lifting)
        self.simplex = Simplex()
        objective = slice(0, rows.starts[1])
        self.costs = np.zeros(lifting.count)
        self.costs[rows.columns[objective]] = rows.lows[objective] / 2 + rows.highs[objective] / 2
        self.is_useless = useless_inequalities(rows)

    @property
    def seconds(self) -> float:
        """The estimated time of all its work."""
        return self.propagator.seconds + self.simplex.seconds

    def first_state(self) -> LinearState:
        """For the root. Its program has the problem's rows, and envelopes come as they fail."""
        count = self.lifting.count
        pool = Pool.of_rows(np.arange(1, len(self.lifting.rows.starts) - 1))
        vertex = Vertex(np.zeros(count), np.zeros(count, np.int8), pool)
        return LinearState(vertex, self.propagator.all_sides)

    def propagated(self, node: Node, cutoff: float, changed: Ints = _NO_SIDES) -> Node:
        """The node on a smaller box, after these sides and those of its state have moved."""
        changed = np.concatenate([changed, node.state.changed])
        if (steps := self.propagator(node.case, changed, cutoff)) is not None:
            node = node.deduced(self.lifting, steps)
        return node.with_state(replace(node.state, changed=_NO_SIDES))

    def bounded(
        self, node: Node, cutoff: float, changed: Ints = _NO_SIDES, *, is_patient: bool = False
    ) -> Node:
        """The node with the bound of its program, and the box that the reduced costs leave."""
        if node.bound < cutoff:
            node = self.propagated(node, cutoff, changed)
        if node.bound >= cutoff:
            return node
        least_gain = POLICY.patient_round_gain if is_patient else POLICY.least_round_gain
        vertex = node.state.vertex
        verdict, vertex, duals = self._rounds(node.case, vertex, cutoff, least_gain)
        has_point = verdict in (Verdict.SOLVED, Verdict.UNFINISHED)
        lead = 0.0 if verdict is Verdict.INFEASIBLE else 1.0
        node, sides = self.proved(node, vertex.pool, duals, lead, cutoff)
        value = float(self.costs @ vertex.z) if has_point else node.bound
        settled_at = cutoff if is_patient else None
        return node.with_state(LinearState(vertex, sides, value, has_point, settled_at))

    def _rounds(
        self, case: Case, vertex: Vertex, cutoff: float, least_gain: float
    ) -> tuple[Verdict, Vertex, Floats]:
        """Solve, and add what is violated, until that is only cuts that gain too little."""
        last = -math.inf
        first = None
        end = self.seconds + POLICY.most_round_seconds
        for remaining in reversed(range(POLICY.most_rounds)):
            checkpoint()
            verdict, vertex, duals, scales = self.solved(case, vertex, self.costs)
            value = float(self.costs @ vertex.z)
            is_last = not remaining or self.seconds > end
            if verdict is not Verdict.SOLVED or value > cutoff or is_last:
                break
            first = value if first is None else first
            gap = cutoff - value if cutoff < math.inf else max(value - first, 0.1 * abs(value))
            has_gained = value - last > least_gain * gap
            least_for_cuts = POLICY.least_cut_violation if has_gained else math.inf
            if (larger := self.with_violated(case, vertex, scales, least_for_cuts)) is None:
                break
            vertex = larger
            last = value
        return verdict, vertex, duals

    def solved(
        self, case: Case, start: Vertex, costs: Floats, cutoff: float = math.inf
    ) -> tuple[Verdict, Vertex, Floats, Floats]:
        """One program, with its multipliers and its columns' units. `cutoff` is for row 0."""
        shifts, scales = units(self.lifting.monomials, case.lower, case.upper, start.z)
        for attempt, tilt in enumerate((POLICY.tilt, POLICY.tilt, 0.0)):
            known = start.pool, start.statuses, shifts, scales, POLICY.most_ages, tilt
            program, pool = scaled_program(
                self.lifting.rows, case.lower, case.upper, cutoff, costs, *known
            )
            verdict, vertex, duals = self.simplex.solve(program, start._replace(pool=pool))
            if verdict is not Verdict.FAILED:
                break
            # It may be unbounded, for lack of an envelope or by the tilt, or its basis singular.
            slack = pool._replace(ages=np.ones_like(pool.ages))
            start = Vertex(start.z, np.zeros_like(start.statuses), slack)
            if not attempt:
                start = self.with_violated(case, start, scales, math.inf, -math.inf) or start
        return verdict, vertex, duals, scales

    def with_violated(
        self,
        case: Case,
        vertex: Vertex,
        scales: Floats,
        least_for_cuts: float,
        least: float = POLICY.least_violation,
    ) -> Vertex | None:
        """The vertex with the inequalities that it violates most, if there are any."""
        box = self.lifting.rows, case.lower, case.upper, self.is_useless
        leasts = least, least_for_cuts
        new, amounts = violated(*box, vertex.pool, vertex.z, scales, *leasts)
        if not len(amounts):
            return None
        if len(amounts) > POLICY.most_added:
            new = new.take(np.argsort(-amounts, kind="stable")[: POLICY.most_added])
        return vertex._replace(pool=vertex.pool.joined(new))

    def proved(
        self,
        node: Node,
        pool: Pool,
        duals: Floats,
        lead: float,
        cutoff: float,
    ) -> tuple[Node, Ints]:
        """The node after what multipliers prove, where `lead` is the objective's, and the sides
        that this has moved."""
        rows = self.lifting.rows
        case = node.case
        numbers, weights, cuts = weighted(rows, pool, duals, lead)
        holds, floor, known = conclude(rows, case.lower, case.upper, cuts, numbers, weights, cutoff)
        if floor == -math.inf and len(weights) and np.isinf(known).any():
            # Where a column has no bound, its terms must cancel exactly. Round numbers often do.
            grid = 2.0 ** (np.frexp(np.abs(weights).max())[1] - _SHORT_BITS)
            short = np.where(numbers > 0, (weights / grid).round() * grid, weights)
            second = conclude(rows, case.lower, case.upper, cuts, numbers, short, cutoff)
            if second[1] > floor or np.isinf(second[2]).sum() < np.isinf(known).sum():
                holds, floor, known = second
                weights = short
        sides = _NO_SIDES
        bounds = _NO_BOUNDS
        if floor < cutoff:
            sides, bounds = gains(known, case.lower, case.upper, rows.steps)
        if not holds or (floor <= case.floor and not len(sides)):
            return node, _NO_SIDES
        used = cutoff if lead and len(sides) else math.inf
        combination = Combination(used, numbers, weights, *cuts, sides, bounds)
        return node.deduced(self.lifting, combination), sides
