"""The strategy's decisions, as pure functions, and every number that they go by.

All times are in seconds, and all but `seconds_left` are estimates from sizes. So a run that is not
close to its time limit takes the same steps on any machine and under any load.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from momentsos.relaxation.candidates import POLICY as SPARSITY


@dataclass(frozen=True)
class Policy:
    """The tuning of `solve`."""

    cheap: float = SPARSITY.cheap
    """If the next order is this quick, nothing is tried in between."""
    long: float = 3.0
    """Before a solve this long, a point is sought, so that there is an answer and a gap to show."""
    first_look_share: float = 0.4
    """Of the time that is left, the most for that search."""
    seconds_per_term: float = 1.5e-6
    most_report_share: float = 0.3
    """Kept for judging the last point and for the report, up to that share of the time limit."""
    planning_share: float = 0.85
    """Of the time after presolve. A first relaxation that is not built by then is given up."""
    overreach: float = 3.0
    """A run with time to spare starts a relaxation estimated at this many times what is left."""
    spare_share: float = 0.5
    """It has time to spare while this share of a limit that the user set is left."""
    idle_searches: int = 30
    """Searches for points in a row that gain nothing, after which spare time is given back."""

    idle_orders: int = 3
    """Orders in a row that gain nothing, after which the climb has stalled."""
    idle_orders_if_closed: int = 5
    """The same once only the list of minimisers is wanted, as the bound then cannot gain."""
    least_gain: float = 0.1
    """An order gains if it raises the bound or the estimate by this share of the gap tolerance."""
    dense_share: float = 0.5
    """Of the time limit, the most for a dense relaxation after a sparse one of its order."""
    close_call: tuple[float, float] = (0.5, 3.0)
    """Between these multiples of the time limit, a rough estimate is replaced by an exact one."""
    least_limit_to_measure: float = 10.0
    """Under a shorter limit, building a program just to measure it costs too much."""

    rounds_share: float = 0.2
    """Of the next order's time, for the rounds of cuts or subsets before it."""
    least_for_rounds: float = 2.0
    """Short estimates on many cliques can be far too low, so rounds get up to this many seconds."""
    round_overhead: float = 0.05
    stall_rounds: int = 8
    stall_gain: float = 0.01
    """Rounds have stalled when that many close less than this share of the gap."""
    cut_level: int = 7
    subset_level: int = 6
    """The most variables in a cut and in an adaptive subset, unless the user gives a level."""
    spare_subset_level: int = 12
    """The same for a run with time to spare, which cannot reach the next order."""
    symmetry_gain: float = 10.0
    """A relaxation that a given symmetry makes this many times quicker gets no subsets."""
    rule_rounds: int = 3
    """For a rule that chooses its levels from the moments."""
    accurate_round: float = 0.3
    """Up to this time, a round of cuts is solved accurately."""
    accurate_round_if_constrained: float = 3.0
    """Only an accurate solver can tell that constraints are infeasible, so it gets longer."""

    most_tightenings: int = 12
    tightening_share_of_next: float = 0.5
    tightening_share_of_left: float = 1 / 3
    tightening_after_failure: float = 3.0
    """Bound tightening by solving may take the first share of the next order's time, or these
    seconds after a solve whose value was not proved; but at most that share of what is left."""

    step_resolution: float = 0.02
    coarsest_error: float = 1e-4
    """A long solve resolves that share of the objective's step, and at least this error."""
    gap_resolution: float = 0.015
    tolerance_resolution: float = 0.05
    """A Hermitian relaxation's last digits come slowly. It resolves the first share of the gap
    that it leaves, or the second of the gap tolerance if that is more."""
    solves_without_box: float = 5.0
    """Without a box, a proof takes more solves, with slacks or on faces. Where constraints may give
    a tree its box, the step counts as so many."""
    most_for_trees: int = 60
    """Real variables. With more, trees wait until the Hermitian hierarchy has ended."""


POLICY = Policy()


class Step(Enum):
    """What the climb does at each order, in this sequence."""

    RELAX = auto()
    ADD_RLT = auto()
    TIGHTEN_BOUNDS = auto()
    RELAX_DENSELY = auto()
    REFINE = auto()
    """By adaptive cuts or subsets."""
    RAISE_ORDER = auto()


@dataclass(frozen=True)
class Standing:
    """All that the climb's next step depends on."""

    next_seconds: float
    """For the next order."""
    time_limit: float
    dense_seconds: float = math.inf
    """For the dense relaxation of this order, if it may be stronger than the last."""
    is_closed: bool = False
    """The gap is closed, and the climb goes on only to list all minimisers."""
    takes_rlt: bool = False
    can_tighten_bounds: bool = False
    tightenings: int = 0
    has_new_box: bool = False
    idle_orders: int = 0
    """This one included, if it has gained nothing so far."""
    has_next_order: bool = True


def next_step(done: Step, standing: Standing, policy: Policy = POLICY) -> Step | None:
    """The step that follows the one just done, or None if the climb has stalled."""
    if done is Step.RAISE_ORDER or standing.has_new_box:
        return Step.RELAX
    is_open = not standing.is_closed
    is_next_dear = standing.next_seconds > policy.cheap
    may_tighten = standing.can_tighten_bounds and standing.tightenings < policy.most_tightenings
    dense_allowance = min(standing.next_seconds, policy.dense_share * standing.time_limit)
    patience = policy.idle_orders if is_open else policy.idle_orders_if_closed
    is_due = {
        Step.ADD_RLT: is_open and is_next_dear and standing.takes_rlt,
        Step.TIGHTEN_BOUNDS: is_open and may_tighten,
        Step.RELAX_DENSELY: standing.dense_seconds < dense_allowance,
        Step.REFINE: is_open and is_next_dear,
        Step.RAISE_ORDER: standing.has_next_order and standing.idle_orders < patience,
    }
    return next((step for step in is_due if step.value > done.value and is_due[step]), None)


def report_seconds(time_limit: float, terms: int, policy: Policy = POLICY) -> float:
    """The time that a problem with that many terms keeps for its last point and its report."""
    return min(policy.seconds_per_term * terms, policy.most_report_share * time_limit)


def is_close_call(seconds: float, time_limit: float, policy: Policy = POLICY) -> bool:
    """Whether a rough estimate is too near the time limit to decide by."""
    low, high = policy.close_call
    is_near = low * time_limit < seconds < high * time_limit
    return is_near and time_limit > policy.least_limit_to_measure


def has_spare_time(seconds_left: float, given_limit: float | None, policy: Policy = POLICY) -> bool:
    """Whether stopping now would leave much of the time that the user asked to spend."""
    return given_limit is not None and policy.spare_share * given_limit < seconds_left < math.inf


def is_worth_starting(
    seconds: float, seconds_left: float, *, is_spare: bool, policy: Policy = POLICY
) -> bool:
    """Any iterate proves a bound, so spare time goes to a relaxation that may not finish."""
    return seconds <= (policy.overreach * seconds_left if is_spare else seconds_left)


def rounds_allowance(next_seconds: float, seconds_left: float, policy: Policy = POLICY) -> float:
    """The time for rounds of cuts or subsets: all of it, if the next order is out of reach."""
    if next_seconds >= seconds_left:
        return math.inf
    return max(policy.rounds_share * next_seconds, min(next_seconds, policy.least_for_rounds))


def have_stalled(bounds: Sequence[float], best_cost: float, policy: Policy = POLICY) -> bool:
    """From the bound before the rounds and after each, and the cost of the best point."""
    if len(bounds) <= policy.stall_rounds:
        return False
    gain = bounds[-1] - bounds[-1 - policy.stall_rounds]
    gap = best_cost - bounds[-1] if best_cost < math.inf else bounds[-1] - bounds[0]
    return not gain > policy.stall_gain * gap


def search_effort(round_number: int) -> int:
    """Points are sought after rounds 1, 2, 4 and so on, each time for longer."""
    return round_number if round_number.bit_count() == 1 else 0


def tightening_allowance(
    next_seconds: float, seconds_left: float, *, has_failed: bool, policy: Policy = POLICY
) -> float:
    """The time for minimising and maximising each variable over a relaxation."""
    seconds = policy.tightening_share_of_next * next_seconds
    if has_failed:
        seconds = max(seconds, policy.tightening_after_failure)
    return min(seconds, policy.tightening_share_of_left * seconds_left)


def negligible_error(seconds: float, relative_step: float, policy: Policy = POLICY) -> float:
    """The relative error that a solve may leave, where the objective moves in steps."""
    if seconds < policy.long:
        return 0.0
    return min(policy.coarsest_error, policy.step_resolution * relative_step)


def size_beside_gap(size: float, gap: float, tolerance: float, policy: Policy = POLICY) -> float:
    """What an error is measured against: a value's size, or more while a wide gap is left."""
    return max(size, policy.gap_resolution * gap / (policy.tolerance_resolution * tolerance))
