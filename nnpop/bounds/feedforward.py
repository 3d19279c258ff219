"""The search for bounds on every neuron of a feed-forward network.

A sweep goes through the stages in turn, and narrows the bounds that a better relaxation needs:
those of unstable neurons, and of the outputs. The first sweep uses shared lines (CROWN). A second
tunes slopes for each bound, and starts from all that the first has proved.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from momentsos.arrays import Bools, Floats, Ints
from momentsos.runtime.budget import UNAFFORDABLE, OutOfTimeError, current_budget
from nnpop.bounds.ascent import batches, falling_lengths
from nnpop.bounds.choices import OwnSlopes, StageChoices
from nnpop.bounds.cones import Cone
from nnpop.bounds.derivation import Derivation, with_slopes
from nnpop.bounds.lines import lines_with, shared_slopes
from nnpop.bounds.propagation import Propagation
from nnpop.bounds.rounding import RoundingErrors
from nnpop.bounds.tuning import tuned_slopes
from nnpop.model.activations import LinearRelaxation
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval
from nnpop.model.network import Network


@dataclass(frozen=True)
class _Policy:
    """Work is in multiplications of a pass with shared lines, or their equal in time."""

    most_work: float = 1e12
    """For one stage's passes with shared lines. Past this, its intervals stand."""
    least_work_by_sides: float = 1e8
    """Past this in a cone, a ReLU's second end is bounded only if the first leaves it unstable."""
    tuning_work: float = 4e11
    """For the tuning of all stages. Each gets an equal share of what is left."""
    seconds_per_work: float = 2e-11
    tuning_share: float = 0.3
    """At that speed, tuning is to take no more than this share of the time limit."""
    work_per_step: float = 1.0
    """A step goes backward and forward, but in single precision."""
    fewest_steps: int = 6
    """Where not all neurons can have this many, those with the loosest lines come first."""
    most_steps: int = 16
    most_output_steps: int = 40
    first_length: float = 0.7
    """Of a step, as a share of a slope's range."""
    least_gain: float = 1e-4
    """Tuning that narrows a hidden neuron by a smaller share is not worth its place in a proof."""
    most_relative_width: float = 1e-2
    """Around a point, ReLUs' intervals may grow to this share of their values before a pass."""


_POLICY = _Policy()


class Sweep:
    """One sweep, which is made at once.

    Besides the methods of `neuron_bounds`, "point" serves the outputs on a tiny domain.
    """

    bounds: list[Interval]
    choices: tuple[StageChoices, ...]
    failure: Exception | None = None
    """What cut the work short. After an error come only intervals."""

    @np.errstate(all="ignore")
    def __init__(
        self, network: Network, domain: Domain, method: str, known: Sequence[Interval] = ()
    ) -> None:
        shared: dict[int, Floats] = {}

        def relax(number: int, bounds: Interval) -> LinearRelaxation:
            shared[number] = shared_slopes(network.activations[number], bounds)
            return lines_with(shared[number], network.activations[number], bounds)

        self._derivation = derivation = Derivation(network, domain, relax, known)
        self._method = method
        self._spare = _affordable_work()
        self._is_hurried = False
        is_substituted = [np.zeros(2 * stage.size, dtype=bool) for stage in network.stages]
        tuned: list[list[OwnSlopes]] = [[] for _ in network.stages]
        for number in derivation.stages():
            can_gain = method != "interval" if number else not domain.is_box
            try:
                if can_gain and self.failure is None:
                    self._tighten(is_substituted[number], tuned[number])
            except UNAFFORDABLE as error:
                self.failure = error.with_traceback(None)
        if self._is_hurried and self.failure is None:
            self.failure = OutOfTimeError()
        self.bounds = derivation.bounds
        self.choices = tuple(
            StageChoices(flags, tuple(tuned[number]), shared.get(number))
            for number, flags in enumerate(is_substituted)
        )

    @property
    def _number(self) -> int:
        return len(self._derivation.bounds) - 1

    @property
    def _is_hidden(self) -> bool:
        return self._number < len(self._derivation.network.activations)

    @cached_property
    def _at_middle(self) -> list[Floats]:
        return self._derivation.network.preactivations(self._derivation.domain.middle)

    def _wanted(self, neurons: Ints) -> Ints:
        """Those of them whose bounds to narrow. A stable neuron needs no better ones."""
        if not self._is_hidden:
            return neurons
        activation = self._derivation.network.activations[self._number].of_neurons(neurons)
        lower, upper = (ends[neurons] for ends in self._derivation.bounds[-1])
        if self._method == "point" and activation.is_relu:
            # Left to grow, the intervals would make every neuron of the later layers unstable.
            if (upper - lower).max() > _POLICY.most_relative_width * np.abs(upper).max():
                return neurons[activation.slope_bounds((lower, upper))[1] > 0]
        elif not self._derivation.domain.radii.any():
            return neurons
        return neurons[activation.is_unstable((lower, upper))]

    def _tighten(self, is_substituted: Bools, tuned: list[OwnSlopes]) -> None:
        derivation = self._derivation
        wanted = self._wanted(np.arange(len(is_substituted) // 2))
        propagation = derivation.propagation()
        cones = list(derivation.cones.around(propagation, wanted))
        if _work(cones) > _POLICY.most_work:
            return
        for cone, neurons in cones:
            self._substitute(cone, neurons, is_substituted)
        if (
            self._method == "optimized"
            and cones
            and _can_tune(derivation.network, propagation.bounds)
        ):
            self._tune([(cone, self._wanted(neurons)) for cone, neurons in cones], tuned)

    def _substitute(self, cone: Cone, neurons: Ints, is_substituted: Bools) -> None:
        derivation = self._derivation
        size = len(is_substituted) // 2
        is_relu = self._is_hidden and derivation.network.activations[self._number].is_relu
        is_dear = cone.work * len(neurons) > _POLICY.least_work_by_sides
        if not (is_relu and is_dear and self._method == "crown"):
            derivation.substitute(cone, np.append(neurons, neurons + size), is_substituted)
            return
        is_on = self._at_middle[self._number] > 0
        derivation.substitute(cone, neurons + size * ~is_on[neurons], is_substituted)
        neurons = self._wanted(neurons)
        derivation.substitute(cone, neurons + size * is_on[neurons], is_substituted)

    def _tune(self, cones: list[tuple[Cone, Ints]], tuned: list[OwnSlopes]) -> None:
        derivation = self._derivation
        stages_left = len(derivation.network.stages) - self._number
        work = _POLICY.work_per_step * _work(cones)
        affordable = self._spare / stages_left / (work + 1)
        most = _POLICY.most_steps if self._is_hidden else _POLICY.most_output_steps
        steps = int(np.clip(affordable, _POLICY.fewest_steps, most))
        share = min(affordable / steps, 1.0)
        self._spare -= share * steps * work
        self._is_hurried |= affordable < most and _affordable_work() < _POLICY.tuning_work
        is_chosen = self._loosest(cones, share)
        size = len(is_chosen)
        for cone, neurons in cones:
            chosen = neurons[is_chosen[neurons]]
            for ends in batches(np.append(chosen, chosen + size), cone.width // 2):
                tuned += self._narrow_by_tuning(cone, ends, steps) if len(ends) else []

    def _loosest(self, cones: list[tuple[Cone, Ints]], share: float) -> Bools:
        """About that share of the cones' neurons: those whose lines are farthest apart."""
        lower, upper = bounds = self._derivation.bounds[-1]
        if share == 1:
            return np.ones(len(lower), dtype=bool)
        heights = upper - lower
        if self._is_hidden:
            lines = self._derivation.network.activations[self._number].relaxation(bounds)
            heights = lines.most - lines.least
        neurons = np.concatenate([neurons for _, neurons in cones])
        is_chosen = np.zeros(len(lower), dtype=bool)
        is_chosen[neurons[np.argsort(-heights[neurons])[: int(share * len(neurons))]]] = True
        return is_chosen

    def _narrow_by_tuning(self, cone: Cone, ends: Ints, steps: int) -> list[OwnSlopes]:
        derivation = self._derivation
        targets = cone.targets(ends, len(derivation.bounds[-1][0]))
        unstable, slopes = tuned_slopes(cone.propagation, targets, _lengths(steps))
        bound = with_slopes(cone.propagation, targets, unstable, slopes)
        lower, upper = derivation.bounds[-1]
        widths = np.nan_to_num((upper - lower)[ends % len(lower)], posinf=0)
        least_gains = _POLICY.least_gain * widths if self._is_hidden else 0.0
        is_kept = derivation.gains(ends, bound.least) > least_gains
        derivation.narrow(ends[is_kept], bound.least[is_kept])
        for number, activation in enumerate(derivation.network.activations[: self._number]):
            if activation.is_relu:
                # Slopes that go unused pack better as zeros.
                slopes[number][bound.weights[number][:, unstable[number]] <= 0] = 0
        neurons = (kept[chosen] for kept, chosen in zip(cone.kept[1:], unstable, strict=False))
        own = OwnSlopes(ends[is_kept], tuple(neurons), tuple(layer[is_kept] for layer in slopes))
        return [own] if is_kept.any() else []


def sweeps(
    network: Network, domain: Domain, method: str, known: Sequence[Interval] = ()
) -> list[Sweep]:
    """Those that a method takes, of which the last has its bounds. `known` ones are a start.

    Without those, shared lines come first, so that a deadline leaves no layer with mere intervals.
    """
    if method != "optimized" or known:
        return [Sweep(network, domain, method, known)]
    first = Sweep(network, domain, "crown")
    if first.failure or not _can_tune(network, first.bounds):
        return [first]
    return [first, Sweep(network, domain, method, first.bounds)]


def _affordable_work() -> float:
    seconds = _POLICY.tuning_share * current_budget().total
    return min(_POLICY.tuning_work, seconds / _POLICY.seconds_per_work)


def _work(cones: list[tuple[Cone, Ints]]) -> float:
    """Of one pass for both ends of each neuron."""
    return sum(2 * len(neurons) * cone.work for cone, neurons in cones)


def _lengths(steps: int) -> list[float]:
    return falling_lengths(_POLICY.first_length, steps + 1)


def _can_tune(network: Network, bounds: Sequence[Interval]) -> bool:
    pairs = zip(network.activations, bounds, strict=False)
    return any(activation.is_unstable(ends).any() for activation, ends in pairs)


def tighten_outputs(network: Network, domain: Domain, bounds: Sequence[Interval]) -> None:
    """Narrow the last of these bounds in place. That is cheap, as few targets are carried back."""
    lower, upper = bounds[-1]
    limits = np.append(upper, -lower)
    identity = np.eye(len(lower))
    try:
        tighten_limits(limits, np.vstack([identity, -identity]), network, domain, bounds[:-1])
    finally:
        upper[:] = limits[: len(lower)]
        lower[:] = -limits[len(lower) :]


@np.errstate(all="ignore")
def tighten_limits(
    limits: Floats, directions: Floats, network: Network, domain: Domain, hidden: Sequence[Interval]
) -> None:
    """Lower the upper `limits` on directions @ outputs, in place and batch by batch."""
    propagation = Propagation.within(RoundingErrors(network, domain, hidden), domain, hidden)
    whole = Cone.whole(propagation)
    affordable = _affordable_work() / (_POLICY.work_per_step * len(directions) * whole.work + 1)
    steps = int(min(affordable, _POLICY.most_steps)) if _can_tune(network, hidden) else 0
    for batch in batches(np.arange(len(directions)), whole.width):
        targets = -directions[batch]
        limits[batch] = np.fmin(limits[batch], -propagation.backward(targets).least)
        if steps:
            tuned = tuned_slopes(propagation, targets, _lengths(steps))
            limits[batch] = np.fmin(limits[batch], -with_slopes(propagation, targets, *tuned).least)
