"""Searching for the point at which a network is steepest.

The steepness u' J(x) t is piecewise constant in x. So the kinks are blurred at first and the blur
is lowered while x, t and u climb together. A random local search with the true slopes ends it.
"""

from __future__ import annotations

import time
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.lipschitz_constants.charts import Chart, Patterns
from nnpop.model.domains import steepest
from nnpop.model.jacobians import Linearized
from nnpop.model.mondeq import MonDEQ

_WORK = 5e8
"""Multiplications by a weight, in a pass over all points and steps, for a search of effort 1."""
_WORK_PER_LAYER = 100_000
_MOST_SAMPLES = 20_000
_STEPS, _MOST_POINTS, _MOST_OUTPUTS, _MOST_FOR_LUCK = 100, 256, 16, 30
_FIRST_BLURS, _LAST_BLUR = (0.1, 3.0), 0.02
"""Relative to how much a neuron's input varies; the last is a share of the first."""
_EVEN = 0.03
"""Of the mean square gradient, added to each coordinate's own before dividing by it."""
_LEAST_HEAT, _SHAKE = 0.1, 4.0
"""A child's heat, from the first to 1, scales its blur, its steps and that shake of its parent."""
_FIRST_STEP, _LAST_STEP = 1.0, 0.1


@dataclass(frozen=True)
class Population:
    """Places, each with a change t of the inputs, weights u on the outputs, and u' J t."""

    places: Floats
    changes: Floats
    weights: Floats
    scores: Floats

    def best(self, count: int) -> Population:
        return self.take(np.argsort(-self.scores, kind="stable")[:count])

    def take(self, chosen: np.ndarray) -> Population:
        return Population(*(part[chosen] for part in vars(self).values()))

    def joined(self, other: Population) -> Population:
        return Population(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )


class Search:
    def __init__(self, query: LipschitzQuery, seed: int, deadline: float) -> None:
        self.query, self.model, self.deadline = query, query.model, deadline
        self.chart, self.rng = Chart.of(query), np.random.default_rng(seed)
        self._work = Linearized.work(self.model)
        self._overhead = _WORK_PER_LAYER * (len(self.model.sizes) - 1)

    def _count(self, work: float, most: int) -> int:
        return int(np.clip((work - self._overhead) / self._work, 4, most))

    def sampled(self, count: int, *, at_kinks: bool = False) -> Population:
        """The best of random points. Those just across a kink hit thin regions as well."""
        batch = min(count, self._count(_WORK / 4, 2000))
        best = self._random(batch, at_kinks).best(1)
        for done in range(batch, count, batch):
            if time.monotonic() > self.deadline:
                break
            best = best.joined(self._random(min(batch, count - done), at_kinks)).best(1)
        return best

    def climbed(self, effort: float) -> Population:
        """The first generation starts at random, and each later one from shaken parents."""
        count = self._count(effort**0.25 * _WORK / _STEPS, _MOST_POINTS)
        is_by_output = self.query.norm != 2 and self.model.sizes[-1] > 1
        count = max(count, is_by_output * min(self.model.sizes[-1], _MOST_OUTPUTS))
        found = self._random(count)
        if not self.model.activations:
            return self.scored(found.places, found.weights, 50).best(1)
        found = found.joined(self._blurred_ascent(found, _STEPS, np.ones((count, 1))))
        # With few inputs, luck finds thin steep regions that no gradient points to.
        steps = int(_STEPS / 3 * effort**0.3)
        if self.chart.size < _MOST_FOR_LUCK:
            samples = self._count(effort**0.5 * _WORK / 2, _MOST_SAMPLES)
            found = found.joined(self.sampled(samples, at_kinks=True))
        for _ in range(round(2 * effort**0.5)):
            found = self._parents(found, 1 + count // 3, is_by_output)
            parents = found.take(np.arange(count) % len(found.scores))
            heats = _LEAST_HEAT ** self.rng.random((count, 1))
            shakes = _SHAKE * heats * self.rng.standard_normal(parents.places.shape)
            start = self.scored(self.chart.moved(parents.places, shakes), parents.weights)
            found = found.joined(self._blurred_ascent(start, steps, heats))
        polished = self._polished(found.best(count), count, steps)
        return polished.joined(self._parents(found, count, is_by_output))

    def _parents(self, population: Population, count: int, is_by_output: bool) -> Population:
        """The best of distinct scores. Outputs compete apart, as each has its own peaks."""
        ranked = population.best(len(population.scores))
        kinds = (
            ranked.weights.argmax(axis=1)
            if is_by_output
            else np.round(ranked.scores / (ranked.scores[0] or 1), 4)
        )
        return ranked.take(np.sort(np.unique(kinds, return_index=True)[1])[:count])

    def from_pattern(self, signs: Floats, output: int) -> Population | None:
        """The point at which the first layer has these signs, where every pattern has one."""
        if not isinstance(self.chart, Patterns):
            return None
        return self.scored(signs[None], np.eye(1, self.model.sizes[-1], output))

    def _random(self, count: int, at_kinks: bool = False) -> Population:
        outputs = self.model.sizes[-1]
        weights = steepest(self.rng.standard_normal((count, outputs)), 2)
        if self.query.norm != 2:
            weights = np.zeros((count, outputs))
            weights[np.arange(count), (np.arange(count) + self.rng.integers(outputs)) % outputs] = 1
        places = self.chart.random(count, self.rng)
        if at_kinks:
            moves = self.rng.standard_normal(places.shape)
            places = self.chart.moved(places, moves * self._shares_to_kinks(places, moves))
        return self.scored(places, weights, 4)

    def scored(self, places: Floats, weights: Floats, rounds: int = 1) -> Population:
        """With the true slopes, and the t and u that some rounds of a power method give."""
        pairs = zip(self.model.activations, self.chart.received(places), strict=True)
        linear = Linearized.of(self.model, [each.slopes(inputs)[0] for each, inputs in pairs])
        is_fixed = self.query.norm != 2 or self.model.sizes[-1] == 1
        for _ in range(1 if is_fixed else rounds):
            gradients = self._gradients(linear.backward(weights)[1])
            changes = steepest(gradients, self.query.norm) * self.query.moving
            scores = np.vecdot(gradients, changes)
            if not is_fixed:
                outputs = linear.forward(changes)[-1]
                weights = _along(outputs, weights)
                scores = np.vecdot(outputs, weights)
        return Population(places, changes, weights, np.nan_to_num(scores, posinf=0.0))

    def _gradients(self, first: Floats) -> Floats:
        return self.model.entry.backward(first) * self.query.moving

    def _blurred_ascent(self, start: Population, steps: int, heats: Floats) -> Population:
        chart, model, norm = self.chart, self.model, self.query.norm
        places, weights = start.places, start.weights
        probes = chart.random(32, self.rng)
        near = chart.received(chart.moved(probes, self.rng.standard_normal(probes.shape)))
        spreads = [
            np.sqrt(np.square((a - b) / chart.reach(probes)).mean(axis=0))
            for a, b in zip(near, chart.received(probes), strict=True)
        ]
        spreads = [spread + 0.02 * spread.mean() + 1e-150 for spread in spreads]
        momentum, sizes = np.zeros_like(places), np.zeros_like(places)
        first_blurs = self.rng.permutation(np.geomspace(*_FIRST_BLURS, len(places)))[:, None]
        first_blurs *= heats
        for progress in np.linspace(0, 1, steps):
            if time.monotonic() > self.deadline:
                break
            blur = first_blurs * _LAST_BLUR**progress * chart.reach(places)
            layers = zip(model.activations, chart.received(places), spreads, strict=True)
            slopes, bends = zip(
                *(f.slopes(a, blur * spread) for f, a, spread in layers), strict=True
            )
            linear = Linearized.of(model, list(slopes))
            adjoints, first = linear.backward(weights)
            changes = steepest(self._gradients(first), norm) * self.query.moving
            *tangents, outputs = linear.forward(changes)
            pulls = [r * a * bend for r, a, bend in zip(adjoints, tangents, bends, strict=True)]
            is_direct = isinstance(chart, Patterns) and isinstance(model, MonDEQ)
            uphill = pulls[0] if is_direct else linear.backward(0 * weights, pulls)[1]
            uphill = steepest(np.nan_to_num(chart.direction(uphill)), 2)
            momentum, sizes = 0.6 * momentum + 0.4 * uphill, 0.8 * sizes + 0.2 * uphill**2
            scales = np.sqrt(sizes + _EVEN * sizes.mean(axis=1, keepdims=True) + 1e-300)
            step = heats * _FIRST_STEP * (_LAST_STEP / _FIRST_STEP) ** progress
            places = chart.moved(places, step * momentum / scales)
            if norm == 2:
                weights = _along(outputs, weights)
        return self.scored(places, weights, 3)

    def _polished(self, population: Population, count: int, steps: int) -> Population:
        """Each round, the better points have children at all distances, or just across a kink."""
        for step in range(steps):
            if time.monotonic() > self.deadline:
                break
            parents = population.best(max(1, count * (steps - step) // (4 * steps)))
            chosen = parents.take(np.arange(count) % len(parents.scores))
            moves = self.rng.standard_normal(chosen.places.shape)
            moves *= 10 ** self.rng.uniform(-2.5, 0.3, (count, 1))
            moves *= self._shares_to_kinks(chosen.places, moves) if step % 2 else 1.0
            children = self.scored(self.chart.moved(chosen.places, moves), chosen.weights)
            population = children.joined(parents)
        best = population.best(3)
        return self.scored(best.places, best.weights, 30)

    def _shares_to_kinks(self, places: Floats, moves: Floats) -> Floats:
        """Of each move, about the share that just crosses one of the kinks on its way."""
        ends = places, self.chart.moved(places, moves)
        here, there = (np.hstack(self.chart.received(end)) for end in ends)
        draws = self.rng.random(here.shape) * ((here > 0) != (there > 0))
        shares = np.where(draws > 0, 1.0001 * here / (here - there), 1.0)
        return np.take_along_axis(shares, draws.argmax(axis=1, keepdims=True), axis=1)


def _along(outputs: Floats, weights: Floats) -> Floats:
    """The next u. Where the network is flat, the last one stays."""
    return np.where(outputs.any(axis=1, keepdims=True), steepest(outputs, 2), weights)
