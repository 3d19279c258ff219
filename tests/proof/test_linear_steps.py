"""What a row, a product or a sum implies: both checkers against each other, and against points."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hand_tree import combination, integers, propagation

import momentsos as ms
from momentsos.proof import exact
from momentsos.proof.derivation import Derivation
from momentsos.proof.exact.state import State
from momentsos.proof.exact.trees import cases as exact_cases
from momentsos.proof.exact.trees.walk import DEDUCTION_CHECKS
from momentsos.proof.problem_record import problem_record
from momentsos.proof.schema import record_of
from momentsos.proof.trees import combinations, implications
from momentsos.proof.trees.lifting import Columns, Lifting

PAIRS = [(0, 0), (0, 1), (1, 1), (0, 2), (1, 2)]
COLUMNS = Columns(
    integers(*PAIRS), integers(*((a, b, 4 + k) for k, (a, b) in enumerate(PAIRS)), (2, 2, 3))
)
COUNT = 9
CUTOFF = 2.5
POINTS = [
    (x, n, s, 1, x * x, x * n, n * n, x * s, n * s)
    for x, n, s in itertools.product([Fraction(k, 2) for k in range(-6, 7)], range(-3, 4), [-1, 1])
]


class Instance:
    """A real, an integer and a spin, with decimal coefficients and a box around one point."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        x = ms.variables("x")
        n = ms.variables("n", domain="integer")
        s = ms.variables("s", domain="spin")
        lifted = [x, n, s, 1, x * x, x * n, n * n, x * s, n * s]
        tenths = rng.integers(-30, 31, (3, COUNT)) * (rng.random((3, COUNT)) < 0.4)
        tenths[:, :3] += np.eye(3, dtype=int) * 35
        cost, row, zero = (
            sum(int(c) / 10 * m for c, m in zip(r, lifted, strict=True)) for r in tenths
        )
        problem = ms.minimize(cost, [row >= 0, zero == 0])
        self.lifting = Lifting(Derivation.start(problem).problem, COLUMNS)
        state = State.of(problem_record(problem), math.inf, lambda _: None)
        self.twin = exact_cases.Lifting(state, record_of(COLUMNS))
        center = np.array(POINTS[rng.integers(len(POINTS))], dtype=float)
        widths = rng.choice([0, 1, 2, 5, 9, math.inf], (2, COUNT))
        widths[:, :3] = np.minimum(widths[:, :3], rng.choice([3, math.inf], p=[0.7, 0.3]))
        widths[:, 3] = 0
        self.lower = center - widths[0]
        self.upper = center + widths[1]
        ends = list(zip(self.lower.tolist(), self.upper.tolist(), strict=True))
        inside = [p for p in POINTS if all(a <= z <= b for z, (a, b) in zip(p, ends, strict=True))]
        self.values = {p: [Fraction(sum(r * p), 10) for r in tenths.astype(object)] for p in inside}

    def exactly(self, deduction):
        """The case that the exact checker arrives at, or None."""
        case = exact_cases.Case(self.lower.tolist(), self.upper.tolist())
        try:
            return DEDUCTION_CHECKS[type(deduction).__name__](self.twin, case, record_of(deduction))
        except exact.UndecidedError:
            return None

    def assert_agree(self, known, points, step_for):
        """The exact checker takes each bound that is known, and none that is clearly better."""
        for side, bound in enumerate(known.tolist()):
            sign = 1 if side < COUNT else -1
            assert all(sign * point[side % COUNT] >= bound for point in points)
            if bound > -math.inf:
                assert self.exactly(step_for(side, bound)) is not None
            beyond = bound + 1e-6 if bound > -math.inf else -1e9
            if (case := self.exactly(step_for(side, beyond))) is not None:
                assert case.floor == math.inf or self.lifting.steps[side % COUNT] or not points
                assert all(sign * point[side % COUNT] >= beyond for point in points)


@pytest.mark.parametrize("seed", range(20))
def test_both_checkers_draw_the_same_true_bounds_from_a_reason(seed):
    instance = Instance(seed)
    box = instance.lower, instance.upper
    for reason in range(6 + len(COLUMNS.products)):
        row, is_negated = divmod(reason, 2)
        points = list(instance.values)
        if reason in (1, 2, 4, 5):
            sign = -1 if is_negated else 1
            least = -CUTOFF if row == 0 else 0
            points = [p for p in points if sign * instance.values[p][row] >= least]
        known = implications.side_bounds(*box)
        implications.by_reason(instance.lifting.rows, known, *box, reason, CUTOFF)
        instance.assert_agree(
            known,
            points,
            lambda side, bound, r=reason: propagation((side, bound, r), cutoff=CUTOFF),
        )


@pytest.mark.parametrize("seed", range(20))
def test_both_checkers_draw_the_same_true_bounds_from_a_sum(seed):
    instance = Instance(seed)
    rng = instance.rng
    box = instance.lower, instance.upper
    is_whole = bool(seed % 2)
    columns = [1, 2, 3] if is_whole else [0, 1, 2, 3]
    cut = {c: rng.integers(-2, 3) if is_whole else rng.normal() for c in columns}
    weights = {0: -1} if seed % 3 else {}
    weights |= {1: rng.random(), 3 + 4 * len(COLUMNS.products): rng.random()}
    for number in rng.choice(4 * len(COLUMNS.products), 4, replace=False).tolist():
        a, b, _ = COLUMNS.products[number // 4]
        if np.isfinite([box[number % 2][a], box[number // 2 % 2][b]]).all():
            weights[3 + number] = rng.random()
    step = combination(weights, cut, is_whole, cutoff=CUTOFF)
    cuts = combinations.Cuts(
        step.cut_starts, step.cut_columns, step.cut_coefficients, step.cut_is_whole
    )
    holds, floor, known = combinations.conclude(
        instance.lifting.rows, *box, cuts, step.rows, step.weights, CUTOFF
    )
    costs = {p: cost for p, (cost, row, _) in instance.values.items() if row >= 0}
    exact_floor = instance.exactly(step).floor
    assert holds
    assert floor <= exact_floor <= min(costs.values(), default=math.inf)
    assert exact_floor <= floor + 1e-9
    points = [point for point, cost in costs.items() if cost <= CUTOFF]
    instance.assert_agree(
        known,
        points,
        lambda side, bound: combination(weights, cut, is_whole, {side: bound}, CUTOFF),
    )
