"""Outer sets by branching, over any number of steps.

Some steps are unrolled into one network, and one tree bounds all sides of all their sets. So no
set is wrapped in a simpler one on the way. Only after such a horizon do the next steps start from
a parallelotope around the last set.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from momentsos import InputError
from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure
from momentsos.runtime.budget import Budget, Stopped
from nnpop.bounds import neuron_bounds
from nnpop.model.activations import Square
from nnpop.model.affine import Affine
from nnpop.model.closed_loops import trajectory
from nnpop.model.domains import Domain
from nnpop.model.graph import INPUT, Concatenation, Graph
from nnpop.model.intervals import Interval
from nnpop.model.network import Network
from nnpop.reachability.ellipsoid import Ellipsoid, around_box, rescaled
from nnpop.reachability.limits import LimitSearch, splits_inputs
from nnpop.reachability.outputs import require_moderate, typical_sizes
from nnpop.reachability.templates import Cloud, Template, sampled_inputs

_LONGEST_HORIZON = 20
"""Each stage of an unrolled loop reads all earlier steps, so its cost grows with the square."""
_MOST_OVERSHOOT = 1e3
"""A horizon ends before linear bounds on the whole domain are this many times the states' size."""
_THINNEST = 1e-6
"""A set counts as at least this share of the states' size wide."""
_LARGEST_STATE = 1e100

_Start = tuple[Domain, Affine | None]
"""The set that some steps start from: a domain, or its image under that map."""


@dataclass(frozen=True)
class Branched:
    """What is proved of the outputs of one step."""

    box: Interval
    normals: Floats
    limits: Floats
    ellipsoid: Ellipsoid | None
    gap: float
    """No side is farther from an output that was seen than this share of the set's width."""
    stopped: Stopped


@dataclass(frozen=True)
class _Horizon:
    """Some steps as one network, whose outputs are their states in turn."""

    network: Network
    domain: Domain
    clouds: list[Cloud]


@dataclass(frozen=True)
class BranchingSearch:
    """For the sets after 1 to `steps` applications of a network."""

    network: Network
    steps: int
    shape: str
    directions: Enclosure | None
    tolerance: float
    rng: np.random.Generator
    report: Callable[[str], None]

    def sets(self, domain: Domain, budget: Budget) -> Iterator[Branched]:
        """One for each step. Past the end of the budget, they come from intervals."""
        states = sampled_inputs(domain, self.rng)
        start: _Start = domain, None
        done = 0
        while done < self.steps:
            was_cancelled = budget.is_cancelled
            try:
                sets, start, states = self._advance(start, states, done, budget)
            except KeyboardInterrupt:
                if was_cancelled:
                    raise
                budget.cancel()
                continue
            yield from sets
            done += len(sets)

    def _advance(
        self, start: _Start, states: Floats, done: int, budget: Budget
    ) -> tuple[list[Branched], _Start, Floats]:
        """The sets of one horizon, where the next starts, and the sampled states at its end."""
        horizon = self._horizon(*start, self.steps - done, budget)
        count = len(horizon.clouds)
        is_last = done + count == self.steps
        if budget.allows():
            self.report(f"steps {done + 1} to {done + count}" if self.steps > 1 else "branch")
        templates = self._templates(horizon.clouds, is_last=is_last)
        share = budget.share(count / (self.steps - done))
        limits, values, stopped = self._limits(horizon, templates, share)
        sets = []
        for step, template in enumerate(templates):
            states = self.network(states)
            # After a new start, the tree's points need not be states that the loop reaches.
            seen = template.highest(states) if done else values[step]
            gaps = (limits[step] - seen) / template.widths(horizon.clouds[step])
            if done and not np.abs(limits[step]).max() < _LARGEST_STATE:
                raise InputError(
                    f"the states' bounds overflow at step {done + step + 1}; try fewer steps, a "
                    "smaller set or more time"
                )
            sets.append(self._proved(template, limits[step], float(gaps.max()), stopped))
        return sets, start if is_last else templates[-1].start(limits[-1]), states

    def _horizon(self, domain: Domain, entry: Affine | None, left: int, budget: Budget) -> _Horizon:
        """As many steps as one tree can take, of those that are left."""
        points = sampled_inputs(domain, self.rng)
        points = points if entry is None else entry(points)
        clouds = []
        sizes = np.zeros(self.network.sizes[-1])
        for _ in range(min(left, _LONGEST_HORIZON) if budget.allows() else 1):
            points = self.network(points)
            require_moderate(np.abs(points))
            sizes = np.maximum(sizes, np.abs(points).max(axis=0))
            clouds.append(Cloud(points, _THINNEST * typical_sizes(sizes, 0 * sizes)))
        network = self._unrolled(entry, len(clouds))
        if len(clouds) > 1:
            ends = _bounds(network, domain, budget)[-1]
            reaches = np.abs(ends).max(axis=0).reshape(len(clouds), -1)
            is_near = (reaches <= _MOST_OVERSHOOT * typical_sizes(sizes, 0 * sizes)).all(axis=1)
            if not is_near.all():
                clouds = clouds[: max(1, int(is_near.argmin()))]
                network = self._unrolled(entry, len(clouds))
        return _Horizon(network, domain, clouds)

    def _unrolled(self, entry: Affine | None, steps: int) -> Network:
        network = self.network if steps == 1 else trajectory(self.network, steps)
        return network if entry is None else network.preceded_by(entry)

    def _templates(self, clouds: Sequence[Cloud], *, is_last: bool) -> list[Template]:
        return [
            Template.of(
                cloud, self.shape, self.directions, is_start=cloud is clouds[-1] and not is_last
            )
            for cloud in clouds
        ]

    def _limits(
        self, horizon: _Horizon, templates: Sequence[Template], budget: Budget
    ) -> tuple[list[Floats], list[Floats], Stopped]:
        """For each step, its functions' limits and the largest values that were seen."""
        pairs = list(zip(templates, horizon.clouds, strict=True))
        values = [template.highest(cloud.points) for template, cloud in pairs]
        widths = np.concatenate([template.widths(cloud) for template, cloud in pairs])
        network, rows = _with_rows(horizon.network, templates)
        bounds = _bounds(network, horizon.domain, budget)
        search = LimitSearch(
            network, horizon.domain, bounds, rows, np.concatenate(values), self.tolerance * widths
        )
        search.run(budget)
        starts = np.cumsum(list(map(len, values)))[:-1]
        stopped = search.stopped if len(search.open) else Stopped.CONVERGED
        return np.split(search.limits, starts), np.split(search.values, starts), stopped

    def _proved(self, template: Template, limits: Floats, gap: float, stopped: Stopped) -> Branched:
        box, of_sides, _, squares = template.parted(limits)
        require_moderate(np.abs(box))
        found = Branched(box, template.sides.mid, of_sides, None, max(gap, 0.0), stopped)
        if template.ellipsoid is not None:
            ellipsoid = rescaled(template.ellipsoid, float(squares[0]), box)
            found = replace(found, ellipsoid=ellipsoid or around_box(box))
        if gap <= self.tolerance:
            return replace(found, stopped=Stopped.CONVERGED)
        return replace(found, stopped=Stopped.STALLED) if stopped is Stopped.CONVERGED else found


def _bounds(network: Network, domain: Domain, budget: Budget) -> list[Interval]:
    """Those of the neurons. A tree on the inputs derives them anew, and so needs no tuned ones."""
    if not budget.allows():
        return neuron_bounds(network, domain, "interval")
    with budget.applied():
        return neuron_bounds(network, domain, "crown" if splits_inputs(domain) else "optimized")


def _with_rows(network: Network, templates: Sequence[Template]) -> tuple[Network, Enclosure]:
    """A network, and rows on its outputs that give the templates' functions in turn.

    For ellipsoids, each step's state is followed by its squared norm.
    """
    normals = [template.normals for template in templates]
    mids = [each.mid for each in normals]
    radii = [each.radius for each in normals]
    ellipsoids = [each.ellipsoid for each in templates if each.ellipsoid is not None]
    if not ellipsoids:
        return network, Enclosure(_blocks(mids), _blocks(radii))
    graph = Graph(network.sizes[0])
    states = graph.include(network.graph, INPUT)
    offsets = Enclosure.exact(np.concatenate([each.offset for each in ellipsoids]))
    images = graph.add(Affine.of(_blocks([each.matrix for each in ellipsoids]), offsets), states)
    sums = Affine.of(_blocks([np.ones((1, len(each.offset))) for each in ellipsoids]))
    both = graph.add(Concatenation(), states, graph.add(sums, graph.add(Square(), images)))
    count = network.sizes[-1]
    order = np.column_stack([np.arange(count).reshape(len(mids), -1), count + np.arange(len(mids))])
    graph.add(Affine.selection(order.ravel(), order.size), both)
    rows = _blocks([_blocks([each, np.ones((1, 1))]) for each in mids])
    return Network.of_graph(graph), Enclosure.exact(rows)


def _blocks(matrices: Sequence[Floats]) -> Floats:
    return np.asarray(linalg.block_diag(*matrices))
