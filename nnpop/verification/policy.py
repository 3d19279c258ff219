"""The decisions of the methods `auto` and `branch`, as pure functions, and their numbers.

A turn is measured in estimated seconds, which count work and read no clock. So the method that
decides a query does not depend on the machine's load, unless the time limit cuts in.
"""

import math
from dataclasses import dataclass
from enum import Enum, auto


class Branching(Enum):
    """What is split, and what bounds each case."""

    INPUTS = auto()
    """Halves of a box, with linear bounds."""
    NEURONS = auto()
    """The signs of ReLUs, with linear bounds."""
    SDPS = auto()
    """The signs of ReLUs, with the SDP of order 1."""


@dataclass(frozen=True)
class MarginPolicy:
    """Every tuning number of the order of the methods. An attack's usual effort is 1."""

    propagations: tuple[tuple[str, float], ...] = (("crown", 1), ("optimized", 4))
    """The neuron bounds that come first, each with the effort of the attack that follows it."""
    brief_effort: float = 0.02
    """Of an attack on one of many cells, or in a first look at one of many regions."""
    named_effort: float = 10
    """Of the attack after a named method or a model of robustness has left a sign open."""
    thorough_effort: float = 30
    """Of the attack after branching has had one turn."""
    last_effort: float = 1000
    """Of the attack that takes the remaining time where no relaxation fits."""
    most_inputs_to_split: int = 10
    """With more inputs, halving a box gains too little."""
    first_input_turn: float = 3.0
    """The estimated seconds of branching on inputs before the thorough attack."""
    turn_share: float = 0.1
    """No turn is longer than this share of the time limit."""
    turn_per_sdp: float = 0.45
    """Branching on neurons first gets this share of the estimate for the SDP."""
    sdp_time_share: float = 0.8
    """An SDP is tried between two turns only if its estimate is below this share of the rest."""
    gain_allowance: float = 1.3
    """A gap counts as like one that the SDP closed if it is up to this many times as wide."""
    hopeless_lag: float = 3.0
    """Linear bounds will not catch up with an SDP that gained this many times as much as they."""
    hopeless_gap: float = 2.0
    """The SDP must also have narrowed their gap by this factor."""

    def branching(self, inputs: int, *, is_box: bool, is_equilibrium: bool) -> Branching:
        """How to branch, for that many inputs that are not fixed."""
        if is_equilibrium:
            return Branching.SDPS
        if is_box and inputs <= self.most_inputs_to_split:
            return Branching.INPUTS
        return Branching.NEURONS

    def input_turn(self, time_limit: float) -> float:
        """The length of the first turn of branching on inputs."""
        return min(self.first_input_turn, self.turn_share * time_limit)

    def neuron_turn(self, time_limit: float, sdp_seconds: float, gap: float, gain: float) -> float:
        """The length of the turn of branching on neurons, before the SDP.

        `gain` is that of `gain_to_match`. Once the SDP has won, branching keeps its turn only for a
        gap like the one that branching had narrowed by then.
        """
        if gap >= self.gain_allowance * gain:
            return 0.0
        return min(self.turn_per_sdp * sdp_seconds, self.turn_share * time_limit)

    def affords_sdp(self, sdp_seconds: float, seconds_left: float) -> bool:
        """Whether an SDP would leave time for what may follow it."""
        return sdp_seconds < self.sdp_time_share * seconds_left

    def prefers_sdps(self, first: float, branched: float, relaxed: float) -> bool:
        """Whether to branch with SDPs, from the margin at first, after a turn and after an SDP."""
        is_behind = relaxed - branched > self.hopeless_lag * (branched - first)
        return is_behind and branched < self.hopeless_gap * relaxed


def gain_to_match(earlier: float, gain: float, *, has_sdp_closed: bool) -> float:
    """What a turn of branching on neurons is expected to gain, after one that gained `gain`.

    It is infinite, so that the turn is always taken, unless the SDP closed the last clause.
    """
    if not has_sdp_closed:
        return math.inf
    return gain if gain > 0 else earlier


POLICY = MarginPolicy()
