"""Every decision of the search for a Lipschitz bound, as a pure function of sizes and estimates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto


class Route(Enum):
    """How the automatic method goes on after the closed forms."""

    CUTS = auto()
    """A MaxCut problem for each part, tightened by adaptive cuts."""
    CASES = auto()
    """A relaxation of the whole network for each part, tightened by branching."""
    LAYERS = auto()
    """Those would take too long, so the relaxation is solved layer by layer."""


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
    pass_seconds: float = math.inf
    """The estimate for one pass of the layer-wise recursion."""


@dataclass(frozen=True)
class TreeHistory:
    """What a tree has done. Its last turn was as long as all before."""

    seconds: float = 0.0
    bound: float = math.inf
    gain: float = math.inf
    """By how much that turn lowered the bound."""
    open_cases: int = 0
    is_closing: bool = False
    """Whether it left fewer cases open. A few of them can hold the bound until the very end."""

    def after(self, seconds: float, bound: float, open_cases: int = 0) -> "TreeHistory":
        """The history once a turn has ended with this total of seconds, and this bound."""
        gain = self.bound - bound if bound < math.inf else 0.0
        return TreeHistory(seconds, bound, gain, open_cases, open_cases < self.open_cases)


@dataclass(frozen=True)
class LipschitzPolicy:
    """The tuning numbers. A share is of the time that is left when its step begins."""

    neuron_bounds_share: float = 0.5
    fallback_share: float = 0.3
    """For the closed forms, before a method that might prove nothing in time."""
    search_share: float = 0.25
    """For one search for a witness."""
    cuts_search_share: float = 0.1
    """For that before cuts, whose rounding gives witnesses too."""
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
    wide_gap: float = 0.1
    last_effort_per_second: float = 10.0
    most_last_effort: float = 8.0
    """A wider gap that no bound has closed may be the witness's, so that gets another search."""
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
    first_turn_cases: int = 20
    first_turn_batches: float = 2.0
    """The first turn of a tree: of SDPs, and of linear bounds."""
    least_case_seconds: float = 0.02
    quick_gain: float = 0.25
    """Dearer bounds wait while each turn of the first tree closes this share of the gap."""
    quick_seconds: float = 0.1
    """They wait this long in any case."""
    near_gap: float = 0.2
    near_seconds: float = 2.0
    """And this long, once the tree's relative gap is that small."""
    least_seconds_for_more: float = 1.0
    """With less time than this left, the first tree keeps it all."""
    turns_ahead: float = 2.0
    """A tree is expected to repeat the gain of its last turn this often."""
    least_gain: float = 0.03
    """It is worth a turn if that would close this share of the gap."""
    few_inputs: int = 8
    """With at most this many, a tree can cover all inputs, by their directions."""
    cheap_root: float = 3e9
    dear_root: float = 2e11
    """Multiplications for linear bounds on the Jacobian: those that come first, and the most."""

    typical_passes: float = 150.0
    least_passes: float = 12.0
    """Of the layer-wise recursion: to converge, and to be worth beginning."""
    first_pass_seconds: float = 1.0
    """The closed forms include its first multipliers if a pass takes less."""
    brief_seconds: float = 1.0
    """A whole relaxation that takes less is preferred in any case, as it is more accurate."""
    accuracy: float = 1e-5
    patience: int = 10
    plain_patience: int = 25
    """Steps, and one for each of the recursion's, before a stall or convergence counts."""
    least_descent: float = 0.04
    """It has stalled when its last third closes less than this share of the gap."""
    least_plain_descent: float = 0.001
    """The same, as a share of the bound, where LipSDP itself is asked for."""

    signs_cost: float = 30.0
    """The relaxation with sign constraints takes about this many slope relaxations' time."""
    most_variables_for_subsets: int = 30
    """Of the problem with sign constraints, up to which higher orders are within reach."""
    signs_share: float = 0.5
    subsets_share: float = 0.2
    """For one part with sign constraints: at order 1, and at higher orders."""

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
        is_in_time = seconds < max(self.whole_share * left, self.negligible_seconds)
        is_whole = formulation is not None or not self.are_layers_quicker(profile)
        return Route.CASES if is_in_time and is_whole else Route.LAYERS

    def are_layers_quicker(self, profile: Profile) -> bool:
        """Whether the recursion is to be used in place of a solver, for the same relaxation."""
        return profile.seconds > max(self.brief_seconds, self.typical_passes * profile.pass_seconds)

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

    def is_quick(self, history: TreeHistory, enough: float, left: float) -> bool:
        """Whether the first tree gets another turn before any dearer bound is tried."""
        is_near = history.bound < (1 + self.near_gap) * enough
        allowed = self.near_seconds if is_near else self.quick_seconds
        if history.seconds < allowed or left < self.least_seconds_for_more:
            return True
        gap = history.bound + history.gain - enough
        return history.is_closing or history.gain >= self.quick_gain * gap

    def promise(self, history: TreeHistory) -> float:
        """The bound that a tree is expected to reach soon."""
        if history.gain == math.inf or history.is_closing:
            return -math.inf
        return history.bound - self.turns_ahead * history.gain

    def is_worth_a_turn(self, history: TreeHistory, best: float, enough: float) -> bool:
        """Whether a tree is expected to improve enough on the best bound."""
        return self.promise(history) < (1 - self.least_gain) * best + self.least_gain * enough

    def has_stalled(self, history: Sequence[float], depth: int, enough: float) -> bool:
        """Whether multipliers, with these bounds so far, approach `enough` too slowly."""
        return _descent(history, self.patience + depth) < self.least_descent * (
            history[-1] - enough
        )

    def has_converged(self, history: Sequence[float], depth: int) -> bool:
        """Whether these bounds are near the value of the relaxation."""
        return (
            _descent(history, self.plain_patience + depth) < self.least_plain_descent * history[-1]
        )

    def last_effort(self, gap: float, seconds: float) -> float:
        """The effort of a last search, after bounds of that estimate left that relative gap."""
        if gap <= self.wide_gap:
            return 0.0
        return min(self.last_effort_per_second * seconds, self.most_last_effort)

    def suits_subsets(self, profile: Profile) -> bool:
        """Whether the problem with sign constraints is small enough for higher orders."""
        variables = 2 * profile.inputs + 3 * profile.unstable  # t and dx; s, v and z
        return variables <= self.most_variables_for_subsets

    def seconds_to_go_on(self, profile: Profile) -> float:
        """With more time than this left, a run whose last step was cut short has only stalled."""
        return 2 * profile.seconds + 1


def _descent(history: Sequence[float], patience: int) -> float:
    """Over the last third of the steps."""
    return history[2 * len(history) // 3] - history[-1] if len(history) > patience else math.inf


POLICY = LipschitzPolicy()
