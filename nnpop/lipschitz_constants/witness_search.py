"""Searching for the point at which a network is steepest.

The steepness u' J(x) t is piecewise constant in x. So the kinks are blurred at first and the blur
is lowered while x, t and u climb together. A random local search with the true slopes ends it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats
from momentsos.runtime.budget import OutOfTimeError, checkpoint, current_budget
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.lipschitz_constants.search_spaces import PatternSpace, SearchSpace
from nnpop.model.activations import Activation
from nnpop.model.jacobians import Linearized
from nnpop.model.mondeq import MonDEQ
from nnpop.model.norms import dual_norm, steepest
from nnpop.model.rows import Rows


@dataclass(frozen=True)
class _Tuning:
    """Work counts multiplications by a weight."""

    work: float = 5e8
    """In a pass over all points and steps, for a search of effort 1."""
    work_per_layer: float = 1e5
    """What calling a layer costs, whatever its size."""
    fewest_points: int = 4
    most_points: int = 256
    """In one generation."""
    most_work_at_once: float = 1.5e10
    """On all the points of a batch, which no Ctrl-C can part. It overrides the fewest."""
    most_outputs: int = 16
    """With the l-inf norm on outputs, up to this many outputs each get a point of their own."""
    largest_batch: int = 2000
    """Of samples."""
    most_samples: int = 20_000
    most_inputs_for_samples: int = 30
    """With fewer inputs, luck finds thin steep regions that no gradient points to."""
    steps: int = 100
    """Of the first ascent. The later ones take a third as many, and more with more effort."""
    fewest_steps: int = 40
    most_work: float = 4e9
    """On a large network it takes fewer, to stay within this work for each unit of effort."""
    probes: int = 32
    """Points that show how much each neuron's input varies."""
    first_blurs: tuple[float, float] = (0.1, 3.0)
    """Their range, relative to that variation."""
    last_blur: float = 0.02
    """As a share of the first."""
    last_step: float = 0.1
    """The first has the length 1."""
    evenness: float = 0.03
    """Of the mean square gradient, added to each coordinate's own before dividing by it."""
    least_heat: float = 0.1
    shake: float = 4.0
    """A child's heat, up to 1, scales its blur, its steps and this shake of its parent."""
    least_lanczos: int = 50
    """With fewer inputs or outputs, the power method will do."""
    most_lag: float = 0.1
    """An ascent whose schedule falls behind its time by this share skips steps."""


_TUNING = _Tuning()


@dataclass(frozen=True)
class Population(Rows):
    """Places, each with a change t of the inputs, weights u on the outputs, and u' J t."""

    places: Floats
    changes: Floats
    weights: Floats
    scores: Floats

    def best(self, count: int) -> Population:
        """The steepest points, in order."""
        return self.take(np.argsort(-self.scores, kind="stable")[:count])


class WitnessSearch:
    """Its searches give their best points after each stage, as the budget may end the next."""

    def __init__(self, query: LipschitzQuery, seed: int) -> None:
        self.query = query
        self.model = query.model
        self.space = SearchSpace.of(query)
        self.rng = np.random.default_rng(seed)
        self._work = Linearized.work(self.model)
        self._has_fixed_weights = query.output_norm == np.inf or self.model.sizes[-1] == 1
        """Whether each point keeps to one output."""

    @property
    def _weights_norm(self) -> float:
        return dual_norm(self.query.output_norm)

    def _along(self, outputs: Floats, weights: Floats) -> Floats:
        """The next u. Where the network is flat, the last one stays."""
        is_sloped = outputs.any(axis=1, keepdims=True)
        return np.where(is_sloped, steepest(outputs, self._weights_norm), weights)

    def _count(self, work: float, most: int, fewest: int = 1) -> int:
        overhead = _TUNING.work_per_layer * (len(self.model.sizes) - 1)
        count = max((work - overhead) / self._work, _TUNING.fewest_points, fewest)
        return max(1, int(min(count, most, _TUNING.most_work_at_once / self._work)))

    def sampled(self, count: int, *, at_kinks: bool = False) -> Iterator[Population]:
        """The best of the random points so far. Those just across a kink hit thin regions too."""
        batch = min(count, self._count(_TUNING.work / 4, _TUNING.largest_batch))
        best = self._random(batch, at_kinks).best(1)
        yield best
        for done in range(batch, count, batch):
            _require_time()
            best = best.joined(self._random(min(batch, count - done), at_kinks)).best(1)
            yield best

    def climbed(self, effort: float) -> Iterator[Population]:
        """The points of an ascent. It starts at random, and then again from shaken parents."""
        is_by_output = self._has_fixed_weights and self.model.sizes[-1] > 1
        fewest = min(self.model.sizes[-1], _TUNING.most_outputs) if is_by_output else 1
        work = effort**0.25 * _TUNING.work / _TUNING.steps
        count = self._count(work, _TUNING.most_points, fewest)
        found = self._random(count)
        yield found
        if not self.model.activations:
            yield self._singular(self._scored(found.places, found.weights, 50).best(1))
            return
        _require_time()
        affordable = _TUNING.most_work * effort / (count * self._work)
        first_steps = int(np.clip(affordable, _TUNING.fewest_steps, _TUNING.steps))
        found = found.joined(self._blurred_ascent(found, first_steps, np.ones((count, 1))))
        yield found
        if self.space.size < _TUNING.most_inputs_for_samples:
            samples = self._count(effort**0.5 * _TUNING.work / 2, _TUNING.most_samples)
            *_, luckiest = self.sampled(samples, at_kinks=True)
            found = found.joined(luckiest)
        steps = int(first_steps / 3 * effort**0.3)
        for _ in range(round(2 * effort**0.5)):
            _require_time()
            found = self._parents(found, 1 + count // 3, is_by_output)
            parents = found.take(np.arange(count) % len(found.scores))
            heats = _TUNING.least_heat ** self.rng.random((count, 1))
            shakes = _TUNING.shake * heats * self.rng.standard_normal(parents.places.shape)
            start = self._scored(self.space.moved(parents.places, shakes), parents.weights)
            found = found.joined(self._blurred_ascent(start, steps, heats))
            yield found
        _require_time()
        polished = self._polished(found.best(count), count, steps)
        yield polished.joined(self._parents(found, count, is_by_output))

    def _parents(self, population: Population, count: int, is_by_output: bool) -> Population:
        """The best of distinct scores. Outputs compete apart, as each has its own peaks."""
        ranked = population.best(len(population.scores))
        if is_by_output:
            kinds = ranked.weights.argmax(axis=1)
        else:
            kinds = np.round(ranked.scores / (ranked.scores[0] or 1), 4)
        return ranked.take(np.sort(np.unique(kinds, return_index=True)[1])[:count])

    def from_pattern(self, signs: Floats, output: int) -> Population | None:
        """The point at which the first layer has these signs, where every pattern has one."""
        if not isinstance(self.space, PatternSpace):
            return None
        return self._scored(signs[None], np.eye(1, self.model.sizes[-1], output))

    def _random(self, count: int, at_kinks: bool = False) -> Population:
        outputs = self.model.sizes[-1]
        weights = steepest(self.rng.standard_normal((count, outputs)), self._weights_norm)
        if self.query.output_norm == np.inf:
            weights = np.zeros((count, outputs))
            weights[np.arange(count), (np.arange(count) + self.rng.integers(outputs)) % outputs] = 1
        places = self.space.random(count, self.rng)
        if at_kinks:
            moves = self.rng.standard_normal(places.shape)
            places = self.space.moved(places, moves * self._shares_to_kinks(places, moves))
        return self._scored(places, weights, 4)

    def _scored(self, places: Floats, weights: Floats, rounds: int = 1) -> Population:
        """With the true slopes, and the t and u that some rounds of a power method give."""
        checkpoint()
        linear = self._linearized(places)
        is_fixed = self._has_fixed_weights
        for _ in range(1 if is_fixed else rounds):
            gradients = linear.backward(weights).by_inputs * self.query.moving
            changes = steepest(gradients, self.query.norm) * self.query.moving
            scores = np.vecdot(gradients, changes)
            if not is_fixed:
                outputs = linear.forward(changes)[-1]
                weights = self._along(outputs, weights)
                scores = np.vecdot(outputs, weights)
            if not current_budget().allows():
                break
        return Population(places, changes, weights, np.nan_to_num(scores, posinf=0.0))

    def _singular(self, point: Population) -> Population:
        """In the l2 norm, the top singular pair by Lanczos, as a convolution's lie close."""
        shape = self.model.sizes[-1], self.model.sizes[0]
        if self.query.norms != (2, 2) or min(shape) < _TUNING.least_lanczos or not point.scores[0]:
            return point
        from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh  # slow to import

        linear = self._linearized(point.places)
        moving = self.query.moving

        def squared(change: Floats) -> Floats:
            checkpoint()
            rise = linear.forward(change.reshape(1, -1) * moving)[-1] / point.scores[0]
            return np.asarray(linear.backward(rise).by_inputs[0] * moving / point.scores[0])

        operator = LinearOperator((shape[1],) * 2, squared, dtype=np.float64)
        with suppress(ArpackError, OutOfTimeError):
            _, change = eigsh(operator, 1, v0=point.changes[0], tol=1e-5, maxiter=30)
            weights = steepest(linear.forward(change.T)[-1], 2)
            return self._scored(point.places, weights).joined(point).best(1)
        return point

    def _linearized(self, places: Floats) -> Linearized:
        pairs = zip(self.model.activations, self.space.received(places), strict=True)
        return Linearized.of(self.model, [each.slopes(inputs)[0] for each, inputs in pairs])

    def _blurred_ascent(self, start: Population, steps: int, heats: Floats) -> Population:
        space = self.space
        model = self.model
        places = start.places
        weights = start.weights
        spreads = self._spreads()
        momentum = np.zeros_like(places)
        sizes = np.zeros_like(places)
        first_blurs = self.rng.permutation(np.geomspace(*_TUNING.first_blurs, len(places)))[:, None]
        first_blurs *= heats
        budget = current_budget().child()
        for progress in np.linspace(0, 1, steps):
            if not budget.allows():
                break
            if budget.elapsed > (progress + _TUNING.most_lag) * budget.total:
                continue
            blur = first_blurs * _TUNING.last_blur**progress * space.reach(places)
            layers = zip(model.activations, space.received(places), spreads, strict=True)
            slopes, bends = zip(
                *(f.slopes(a, blur * spread) for f, a, spread in layers), strict=True
            )
            linear = Linearized.of(model, list(slopes))
            gradients = linear.backward(weights)
            moving = self.query.moving
            changes = steepest(gradients.by_inputs * moving, self.query.norm) * moving
            *tangents, outputs = linear.forward(changes)
            factors = zip(gradients.by_hidden, tangents, bends, strict=True)
            pulls = [adjoint * tangent * bend for adjoint, tangent, bend in factors]
            if isinstance(space, PatternSpace) and isinstance(model, MonDEQ):
                uphill = pulls[0] * space.lengths
            else:
                uphill = space.direction(linear.backward(0 * weights, pulls))
            uphill = steepest(np.nan_to_num(uphill), 2)
            momentum = 0.6 * momentum + 0.4 * uphill
            sizes = 0.8 * sizes + 0.2 * uphill**2
            scales = np.sqrt(sizes + _TUNING.evenness * sizes.mean(axis=1, keepdims=True) + 1e-300)
            step = heats * _TUNING.last_step**progress
            places = space.moved(places, step * momentum / scales)
            if not self._has_fixed_weights:
                weights = self._along(outputs, weights)
        return self._scored(places, weights, 3)

    def _spreads(self) -> list[Floats]:
        """How much each neuron's input varies over a unit step, layer by layer. None is zero."""
        space = self.space
        probes = space.random(_TUNING.probes, self.rng)
        near = space.received(space.moved(probes, self.rng.standard_normal(probes.shape)))
        spreads = [
            np.sqrt(np.square((there - here) / space.reach(probes)).mean(axis=0))
            for there, here in zip(near, space.received(probes), strict=True)
        ]
        return [spread + 0.02 * spread.mean() + 1e-150 for spread in spreads]

    def _polished(self, population: Population, count: int, steps: int) -> Population:
        """Each round, the better points have children at all distances, or just across a kink."""
        for step in range(steps):
            if not current_budget().allows():
                break
            parents = population.best(max(1, count * (steps - step) // (4 * steps)))
            chosen = parents.take(np.arange(count) % len(parents.scores))
            moves = self.rng.standard_normal(chosen.places.shape)
            moves *= 10 ** self.rng.uniform(-2.5, 0.3, (count, 1))
            if step % 2:
                moves *= self._shares_to_kinks(chosen.places, moves)
            children = self._scored(self.space.moved(chosen.places, moves), chosen.weights)
            population = children.joined(parents)
        best = population.best(3)
        best = self._scored(best.places, best.weights, 30)
        return self._singular(best.best(1)).joined(best) if current_budget().allows() else best

    def _shares_to_kinks(self, places: Floats, moves: Floats) -> Floats:
        """Of each move, about the share that just crosses one of the kinks on its way."""
        starts = self.space.received(places)
        ends = self.space.received(self.space.moved(places, moves))
        layers = zip(self.model.activations, starts, ends, strict=True)
        kinks = np.hstack([_kinks_between(*layer) for layer in layers])
        here = np.hstack(starts) - kinks
        there = np.hstack(ends) - kinks
        draws = np.where((here > 0) != (there > 0), self.rng.random(here.shape), 0.0)
        shares = np.where(draws > 0, 1.0001 * here / (here - there), 1.0)
        return np.take_along_axis(shares, draws.argmax(axis=1, keepdims=True), axis=1)


def _kinks_between(activation: Activation, starts: Floats, ends: Floats) -> Floats:
    """A kink between each two inputs, where there is one. Smooth functions bend most near 0."""
    between = np.minimum(starts, ends), np.maximum(starts, ends)
    if activation.is_relu or not activation.is_piecewise_linear:
        return np.zeros(starts.shape)
    return np.where(activation.is_unstable(between), activation.split_points(between), between[1])


def _require_time() -> None:
    """Begin no stage after the deadline, as the search has some points already."""
    if not current_budget().allows():
        raise OutOfTimeError
