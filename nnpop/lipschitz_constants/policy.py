"""Every decision of the search for a Lipschitz bound, as a pure function of sizes and estimates."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto


class Route(Enum):
    """How the automatic method goes on after the closed forms."""

    CUTS = auto()
    """A MaxCut problem for each part, tightened by adaptive cuts."""
    CASES = auto()
    """A relaxation of the whole network for each part, tightened by branching."""
    PIECES = auto()
    """Those would take too long, so runs of layers are relaxed apart."""


@dataclass(frozen=True)
class Profile:
    """What the decisions know of a query."""

    norm: float
    parts: int
    inputs: int
    unstable: int
    """The neurons that have more than one slope."""
    seconds: float
    """The estimate for the slope relaxation of one part."""
    is_in_spins: bool = False
    has_signs: bool = False


@dataclass(frozen=True)
class LipschitzPolicy:
    """The tuning numbers. A share is of the time that is left when its step begins."""

    neuron_bounds_share: float = 0.5
    fallback_share: float = 0.3
    """For the closed forms, before a method that might prove nothing in time."""
    search_share: float = 0.25
    """For one search for a witness."""
    idle_share: float = 0.3
    """With this much of a user's time limit left and no relaxation that fits, the search has it."""

    most_effort: float = 64.0
    """Of a search for a witness. An effort of 1 takes a few tenths of a second."""
    effort_per_second: float = 1.25
    """Of the relaxations. A good witness lets those of the l-inf norm stop early."""
    signs_effort: float = 4.0
    """That rate grows by this factor where sign constraints follow."""
    hopeless_seconds: float = 160.0
    """Relaxations that take longer will be cut short whatever the witness."""
    unstable_for_unit_effort: float = 5.0
    """Before branching, the effort is the square of the unstable neurons in this unit."""

    least_share_to_begin: float = 0.2
    """Of its estimate, the time in which a relaxation can be stated and give some bound."""
    first_part_weight: float = 3.0
    """A part gets this many times the time of each later one, as those seldom are solved fully."""
    later_part_cost: float = 0.6
    """What such a later part is expected to take, as a share of the first."""
    whole_share: float = 0.8
    """The relaxations of the whole network must be expected to fit this."""
    negligible_seconds: float = 0.1
    """Work of this length is begun under any limit."""
    largest_relaxed_bound: float = 1e150
    """The square of a larger constant overflows."""
    most_variables_for_points: int = 60
    """In a problem with constraints. With more, the core's local search is slow."""

    rival_weight: float = 0.5
    """In sharing time for cuts, of each waiting part that may turn out the loosest."""
    multipliers_share: float = 0.3
    """Of a part's time for cuts, for finding multipliers of the signs."""
    least_gain_of_signs: float = 0.02
    """Those bring in a spin for each input, and must lower the bound by this share."""

    few_unstable: int = 40
    """In the l2 norm, more neurons than this share the gap, and branching gains little."""
    patience: int = 40
    """Cases that are taken before branching can count as stalled."""
    least_gain: float = 0.02
    """It has stalled when its later half closes less than this share of the gap."""

    signs_cost: float = 30.0
    """The relaxation with sign constraints takes about this many slope relaxations' time."""
    most_variables_for_subsets: int = 30
    """Of the problem with sign constraints, up to which higher orders are within reach."""
    signs_share: float = 0.5
    subsets_share: float = 0.2
    """For one part with sign constraints: at order 1, and at higher orders."""

    pieces_share: float = 0.6
    longest_piece: float = 1e4
    shortest_piece: float = 0.03
    piece_shrink: float = 0.7
    """The seconds allowed to one piece fall from the longest by this factor until all fit."""

    def first_effort(self, profile: Profile) -> float:
        """The effort of the search that precedes relaxations, and should take less time."""
        seconds = profile.seconds * profile.parts
        rate = self.effort_per_second
        if profile.has_signs and profile.is_in_spins:
            seconds *= self.signs_cost
            rate *= self.signs_effort
        if profile.norm == 2 or seconds > self.hopeless_seconds:
            return 1.0
        return min(max(1.0, rate * seconds), self.most_effort)

    def branching_effort(self, profile: Profile) -> float:
        """The effort of the search that precedes branching."""
        effort = (profile.unstable / self.unstable_for_unit_effort) ** 2
        return min(max(1.0, effort), self.most_effort)

    def can_begin(self, seconds: float, left: float) -> bool:
        """Whether relaxations of this estimate can give some bound in the time that is left."""
        return self.least_share_to_begin * seconds <= max(left, self.negligible_seconds)

    def route(self, profile: Profile, formulation: str | None, left: float) -> Route:
        """The strongest route that fits the time, within the user's formulation if any."""
        seconds = profile.seconds * (1 + self.later_part_cost * (profile.parts - 1))
        if profile.is_in_spins and formulation != "slope" and self.can_begin(seconds, left):
            return Route.CUTS
        if seconds < max(self.whole_share * left, self.negligible_seconds):
            return Route.CASES
        return Route.PIECES

    def part_share(self, later_parts: int) -> float:
        """The share for a part that this many others follow."""
        return self.first_part_weight / (self.first_part_weight + later_parts)

    def cuts_share(self, bound: float, waiting: Sequence[float], target: float) -> float:
        """The share for a part's cuts, from its bound and those of the parts that wait.

        Cuts close about half of a gap, so only the parts above that need time of their own.
        """
        rivals = sum(other > (bound + target) / 2 for other in waiting)
        return 1 / (1 + self.rival_weight * rivals)

    def are_signs_worth_weighing(self, estimate: float, bound: float) -> bool:
        """Whether multipliers with this estimate are to be used on a part with this bound."""
        return estimate < (1 - self.least_gain_of_signs) * bound

    def is_branching_promising(self, profile: Profile) -> bool:
        """Whether to branch though the user gave no time limit to fill."""
        return profile.norm != 2 or profile.unstable <= self.few_unstable

    def has_stalled(self, history: Sequence[float], enough: float) -> bool:
        """Whether branching, with these bounds so far, approaches `enough` too slowly."""
        gain = history[len(history) // 2] - history[-1]
        return len(history) > self.patience and gain < self.least_gain * (history[-1] - enough)

    def suits_subsets(self, profile: Profile) -> bool:
        """Whether the problem with sign constraints is small enough for higher orders."""
        variables = 2 * profile.inputs + 3 * profile.unstable  # t and dx; s, v and z
        return variables <= self.most_variables_for_subsets

    def seconds_to_go_on(self, profile: Profile) -> float:
        """With more time than this left, a run whose last step was cut short has only stalled."""
        return 2 * profile.seconds + 1

    def pieces(self, layers: int, seconds_of: Callable[[range], float], left: float) -> list[range]:
        """The longest runs of the hidden layers that fit the time together, from the last back."""
        allowed = self.pieces_share * left
        longest = min(allowed, self.longest_piece)
        while longest > self.shortest_piece:
            pieces = _longest_runs(layers, seconds_of, longest)
            if math.fsum(map(seconds_of, pieces)) <= allowed:
                return pieces
            longest *= self.piece_shrink
        return []


def _longest_runs(layers: int, seconds_of: Callable[[range], float], most: float) -> list[range]:
    """One layer is left out between two runs."""
    runs = []
    stop = layers
    while stop > 0:
        start = stop
        while start > 0 and seconds_of(range(start - 1, stop)) <= most:
            start -= 1
        if start < stop:
            runs.append(range(start, stop))
        stop = start - 1
    return runs


POLICY = LipschitzPolicy()
