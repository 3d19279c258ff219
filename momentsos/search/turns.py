"""How a run's time is shared between its trees and the hierarchy, as pure functions.

Seconds are estimates from counts of work, so the turns do not depend on the machine or its load.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class TurnPolicy:
    """The tuning of those shares."""

    most_terms: int = 300_000
    """A problem with more gets no tree."""
    head_start: float = 0.35
    """The hierarchy has these seconds to itself. Many small problems need no more."""
    step_overhead: float = 0.08
    step_factor: float = 4.0
    small_step: float = 0.1
    small_step_factor: float = 2.0
    """A step of the hierarchy counts as that overhead, plus the first factor times its solver's
    estimate, plus the second times the part of it that is small. Estimates assume few
    iterations, and leave out most of what Python takes."""
    share_when_hopeless: float = 0.07
    share_when_behind: float = 1.0
    share_when_ahead: float = 6.0
    share_when_near: float = 10.0
    """The trees' time as a multiple of the hierarchy's. While their bound is the worse, it is the
    first, or the second if one is forecast to end soon. While it is the better, it is the third.
    It is the last if one that is ahead should end soon, or any before the hierarchy's step."""
    early_seconds: float = 6.0
    """The third applies only to the hierarchy's time beyond this, and the second before it. One
    more order often overtakes the trees."""
    trial_share: float = 0.3
    trial_seconds: float = 0.6
    """A forecast needs some work, so trees have that share in any case, up to these seconds."""
    least_first_turn: float = 0.3
    """Before the first relaxation, which often ends the run, less is not worth loading a tree."""
    long_step_if_lifted: float = 0.3
    """With quotients, roots and the like, trees have had that much before a step this long. The
    added variables make a relaxation dear, and a linear program's root often ends the run."""
    share_before_tight_step: float = 0.15
    """Of the time limit, the most for trees that are behind, if the next step may then not fit."""
    soon: float = 6.0
    """That is within so many times the hierarchy's seconds, or one second."""

    shortest_turn: float = 0.04
    shortest_shared_turn: float = 0.4
    """With workers, which all wait for the slowest at the end of a turn."""
    turn_share: float = 0.15
    """A turn is that share of the time that the tree has had."""
    rival_weight: float = 0.15
    laggard_weight: float = 0.03
    """Beside the leader's 1, the time for another tree, and for one whose bound is worse than the
    leader's was after as much time."""
    young_weight: float = 0.3
    youth: float = 0.5
    """The same for a tree that has had less than these seconds, whose forecast tells little."""
    share_before_known: float = 0.3
    brief: float = 1.5
    """A tree whose time is known gets all of it at once, after the leader has had that share of
    what it needs beyond these seconds."""
    wait_for_dear_start: float = 3.0
    """A tree whose root is dear waits until the leader has had this many times as long."""
    look_back: float = 3.0
    """A forecast compares the bound with that of this many times less work."""
    most_doublings: float = 60.0
    patience_with_no_bound: float = 0.5
    """A tree that has proved nothing after these seconds is given up."""
    point_share: float = 0.1
    """Of the trees' time, for searches from random starts. It falls while they gain nothing."""


POLICY = TurnPolicy()


class Mark(NamedTuple):
    """A tree's bound after so many seconds of work."""

    seconds: float
    bound: float


@dataclass(frozen=True)
class Record:
    """All that a tree's next turn depends on."""

    marks: Sequence[Mark]
    """One for each turn that it has had."""
    delay: float = 0.0
    """The leader's seconds before its first turn."""
    known_seconds: float | None = None
    """For all of it, where that is known beforehand."""

    @property
    def last(self) -> Mark:
        """Where it stands."""
        return self.marks[-1] if self.marks else Mark(0.0, -math.inf)

    def bound_after(self, seconds: float) -> float:
        """Its bound when it had worked no longer than that."""
        return max((m.bound for m in self.marks if m.seconds <= seconds), default=-math.inf)


def forecast(record: Record, cutoff: float, policy: TurnPolicy = POLICY) -> float:
    """The seconds that a tree still needs, if each doubling of its work gains the same."""
    now = record.last
    if record.known_seconds is not None:
        return max(record.known_seconds - now.seconds, 0.0)
    finite = [mark for mark in record.marks if mark.bound > -math.inf and mark.seconds > 0]
    if not finite:
        return math.inf
    earlier = (m for m in reversed(finite) if m.seconds * policy.look_back <= now.seconds)
    then = next(earlier, finite[0])
    if not (now.bound > then.bound and now.seconds > then.seconds):
        return math.inf
    gain_per_doubling = (now.bound - then.bound) / math.log2(now.seconds / then.seconds)
    doublings = max(cutoff - now.bound, 0.0) / gain_per_doubling
    return now.seconds * (2**doublings - 1) if doublings < policy.most_doublings else math.inf


def leader(records: Sequence[Record], cutoff: float, policy: TurnPolicy = POLICY) -> int:
    """The tree that is forecast to end first; of equals, that with the best bound."""
    ranks = [(forecast(record, cutoff, policy), -record.last.bound) for record in records]
    return ranks.index(min(ranks))


def next_tree(records: Sequence[Record], cutoff: float, policy: TurnPolicy = POLICY) -> int:
    """The tree that is furthest behind its share of the time."""
    first = records[leader(records, cutoff, policy)]

    def debt(record: Record) -> float:
        seconds, bound = record.last
        if record.known_seconds is not None:
            return policy.share_before_known * (record.known_seconds - policy.brief)
        if not record.marks:
            return record.delay
        if record is first:
            return seconds
        if seconds < policy.youth and bound > -math.inf:
            return seconds / policy.young_weight
        lags = bound < first.bound_after(seconds) or bound == -math.inf
        return seconds / (policy.laggard_weight if lags else policy.rival_weight)

    debts = list(map(debt, records))
    return debts.index(min(debts))


def turn_seconds(record: Record, workers: int, policy: TurnPolicy = POLICY) -> float:
    """The length of a tree's next turn. The first is short, to mark where the tree starts from."""
    seconds = max(policy.shortest_turn, policy.turn_share * record.last.seconds)
    if workers > 1:
        seconds = max(seconds / workers, min(policy.shortest_shared_turn, record.last.seconds))
    return seconds if record.marks else policy.shortest_turn / 4


def step_seconds(estimate: float, policy: TurnPolicy = POLICY) -> float:
    """What a step of the hierarchy counts as, beside the seconds of trees."""
    small = policy.small_step_factor * min(estimate, policy.small_step)
    return policy.step_overhead + policy.step_factor * estimate + small


def first_allowance(hierarchy_seconds: float, policy: TurnPolicy = POLICY) -> float:
    """The time for trees before the hierarchy's first step, which takes that long."""
    seconds = policy.share_when_hopeless * hierarchy_seconds
    return seconds if seconds >= policy.least_first_turn else 0.0


def lifted_allowance(estimate: float, policy: TurnPolicy = POLICY) -> float:
    """The least time for trees before a step with this estimate, if the problem is lifted."""
    is_long = step_seconds(estimate, policy) >= policy.long_step_if_lifted
    return policy.least_first_turn if is_long else 0.0


def tree_allowance(
    hierarchy_seconds: float, soonest: float, *, is_ahead: bool, policy: TurnPolicy = POLICY
) -> float:
    """The time that all trees may have had, before the hierarchy has had that much.

    `soonest` is the leader's forecast, and `is_ahead` says whether a tree has the best bound.
    """
    if hierarchy_seconds <= policy.head_start:
        return 0.0
    unit = max(hierarchy_seconds, 1.0)
    is_soon = soonest <= policy.soon * unit
    if soonest <= unit or (is_ahead and is_soon):
        return policy.share_when_near * hierarchy_seconds
    if is_ahead or is_soon:
        late = max(hierarchy_seconds - policy.early_seconds, 0.0) if is_ahead else 0.0
        return (
            policy.share_when_behind * (hierarchy_seconds - late) + policy.share_when_ahead * late
        )
    trial = min(policy.trial_share * hierarchy_seconds, policy.trial_seconds)
    return max(trial, policy.share_when_hopeless * hierarchy_seconds)


def must_make_way(
    tree_seconds: float, step: float, left: float, total: float, policy: TurnPolicy = POLICY
) -> bool:
    """Whether trees that are behind would keep a step of that estimate from ending in time."""
    return (
        step_seconds(step, policy) > left and tree_seconds > policy.share_before_tight_step * total
    )
