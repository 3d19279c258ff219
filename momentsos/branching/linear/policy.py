"""The tuning of the linear brancher."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LinearPolicy:
    """Shares of time are shares of the estimated time of all the brancher's work."""

    most_terms: int = 60_000
    """Of the problem, multiplied out. With more, a node takes too long."""

    cut_rounds: int = 8
    least_cut_gain: float = 0.02
    """Rounds of rounding cuts at the root go on while one closes this share of the gap."""

    most_ages: tuple[int, int] = (12, 5)
    """The solves for which a row, and a cut, may be slack before it leaves the program."""
    tilt: float = 1e-8
    """Relative to the largest cost. It is above the solver's tolerance."""
    least_violation: float = 1e-8
    least_cut_violation: float = 1e-8
    """Relative to an inequality's largest term, in the units of the box."""
    most_added: int = 300
    """In one round."""
    most_rounds: int = 40
    most_round_seconds: float = 0.3
    """For one node, in all."""
    least_round_gain: float = 0.1
    """Rounds of cuts go on while one closes this share of the gap to the cutoff."""
    patient_round_gain: float = 0.005
    """The same at the root, and at a node that only cuts can help."""

    integrality: float = 1e-6
    least_error: float = 1e-7
    """Of a product, relative to its range, for it to be branched on."""
    pull: float = 0.75
    """A real variable is split at this share of the way from its value to the middle."""
    least_part: float = 0.15
    """Each child has at least this share of its range."""
    narrowest: float = 1e-9
    """Relative to its size, a narrower range is not split."""
    farthest: float = 1e15
    """A variable with no bound is not split beyond this."""
    most_trial_seconds: float = 0.25
    """For trying out variables at one node."""
    box_weight: float = 0.1
    """In a child's gain, the share that its box has lost counts so much beside that of the gap."""
    reliability: int = 4
    """After so many trials, a variable's pseudo-costs are trusted."""
    most_trials: int = 10
    look_ahead: int = 5
    """Trials at one node, and those in a row that may fail to beat the best."""

    tightening_seconds: float = 0.3
    """For one round of minimising and maximising each variable over the program (OBBT)."""
    tightening_rounds: int = 6
    least_shrinking: float = 0.05
    """At the root, a round that takes this share off the mean range is followed by another."""

    dive_share: float = 0.25
    """As in `Brancher`."""
    point_share: float = 0.1
    point_share_with_none: float = 0.4
    """For dives, sub-trees and local solves, once there is a point and before."""
    subtree_nodes: int = 100
    least_agreement: float = 0.4
    """A sub-tree fixes the discrete variables on which a node and the best point agree (RINS), if
    they are at least this share."""


POLICY = LinearPolicy()
