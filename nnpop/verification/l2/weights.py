"""The weights of the quadratic constraints: from norms, or tuned toward the best of the SDP.

The SDP of order 1 gives each x, b and w a vector in place of a number, and asks for |w| <= |b|.
The first entry, the mean, is the business of `Splitting`. A few others, the *deviations*, are kept
here. Going backward gives the gradient g by each w, and the best w is -g / 2t. So each pass moves t
toward the value at which that w is as long as b. This is the power method for a structured singular
value, on the low-rank factor of Burer and Monteiro.
"""

from __future__ import annotations

import math

import numpy as np

from momentsos.arrays import Floats
from nnpop.bounds.l2.contraction import Contraction, SlopedNetwork
from nnpop.verification.l2.sectors import Sectors
from nnpop.verification.l2.splitting import Splitting, Weights

_RANK = 12
"""How many deviations there are."""
_DAMPING = 0.25
"""The share of the way, in logarithms, that a weight goes in one pass. More makes it oscillate."""
_BALL_STEPS = 3
_LEAST_PULL = 1e-6
"""A layer counts for at least this share of an output's range, so that its weights are not 0."""
_LEAST_SLACK = 1e-9
"""A share of a neuron's deviations that rounding cannot cancel."""
_CURVATURE = 2e-3
"""The share of the weights that is kept out of the contraction. It makes each term of the bound
convex, so that an error in the multipliers costs only its square."""
_LANCZOS_STEPS = 30


def weights_from_norms(splitting: Splitting) -> Weights:
    """Those that prove, for its one output, the Lipschitz bound from the layers' norms."""
    network = splitting.network
    comparison = network.comparison()
    halves = network.largest(splitting.sectors.halves)
    steepest = SlopedNetwork(comparison.stages, comparison.slopes + halves)
    radius = splitting.lagrangian.ball.outer_radius
    radii = steepest.forward(np.array([[radius]]), np.zeros((1, len(halves))))[0]
    direct = {
        signal: np.linalg.norm(rows, axis=1, keepdims=True)
        for signal, rows in splitting.direct.items()
    }
    of_inputs, of_layers = steepest.backward(np.zeros((1, len(radii))), direct)
    constant = of_inputs[0, 0]
    pulls = np.maximum(of_layers[0] * halves * radii, _LEAST_PULL * constant * radius)
    weights = pulls / (2 * radii * radii)
    sizes = [stage.size for stage in network.stages]
    of_neurons = np.repeat(np.where(np.isfinite(weights), weights, 1.0), sizes)
    return Weights(float(constant / (2 * radius)), of_neurons)


def contraction_of(weights: Weights, sectors: Sectors, *, is_by_norms: bool) -> Contraction:
    """What must hold of the weights, for the function that `Splitting` minimises to be convex."""
    roots = np.sqrt(weights.of_neurons)
    kept = math.sqrt(1 - _CURVATURE)
    return Contraction(
        slopes=sectors.slopes,
        gains=roots * sectors.is_free,
        spreads=np.abs(sectors.halves) / (kept * roots),
        input_spread=float(1 / (kept * np.sqrt(weights.of_ball))),
        is_by_norms=is_by_norms,
    )


def contracting(splitting: Splitting, room: float, *, is_by_norms: bool) -> Weights:
    """The splitting's weights, changed until the squared norm seems below 1 by that share.

    Dividing each layer's weights by c once more than the layer's before divides that by c at least.
    """
    weights = splitting.weights
    contraction = contraction_of(weights, splitting.sectors, is_by_norms=is_by_norms)
    network, claim = contraction.reduced(splitting.network.stages)
    allowed = np.float64(max(1 - room - claim.rounding_share(network), 0.0))
    factor = np.maximum(1.0, _squared_norm(claim, network) / allowed)
    sizes = [stage.size for stage in splitting.network.stages]
    factors = factor ** (len(sizes) / 2 - np.arange(len(sizes) + 1))
    of_neurons = weights.of_neurons * np.repeat(factors[1:], sizes)
    return Weights(float(weights.of_ball * factors[0]), of_neurons)


def _squared_norm(contraction: Contraction, network: SlopedNetwork) -> float:
    """Lanczos's estimate of the largest eigenvalue of N N', which is never too high."""
    size = len(contraction.gains)
    basis = np.zeros((min(_LANCZOS_STEPS, size), size))
    images = np.zeros(basis.shape)
    vector = np.random.default_rng(0).standard_normal(size)
    for step in range(len(basis)):
        length = np.linalg.norm(vector)
        for _ in range(2):
            vector = vector - (basis @ vector) @ basis
        if not np.linalg.norm(vector) > _LEAST_SLACK * length:
            break
        basis[step] = vector / np.linalg.norm(vector)
        vector = images[step] = contraction.times_gram(network, basis[step : step + 1])[0]
    projected = basis @ images.T
    return float(np.linalg.eigvalsh(projected)[-1]) if np.isfinite(projected).all() else math.inf


class PowerMethod:
    """Tunes the weights of a splitting that has one output, and takes its steps."""

    def __init__(self, splitting: Splitting, rng: np.random.Generator) -> None:
        self.splitting = splitting
        is_free = splitting.sectors.is_free
        inputs = splitting.network.inputs
        self._count = 2 * int(is_free.sum()) + inputs
        # Fixed random forces keep deviations from dying out, as a barrier would.
        self._input_noise = rng.standard_normal((inputs, _RANK)).T / math.sqrt(_RANK)
        self._noise = rng.standard_normal((len(is_free), _RANK)).T * is_free / math.sqrt(_RANK)
        self._weights = splitting.weights.of_neurons.copy()
        self._deviations = self._noise * np.sqrt(self._energy(1.0) / self._weights)
        self._limits = splitting.sectors.limits(splitting.held_b[0])

    def _energy(self, noise: float) -> float:
        """What each variable gets of that share of l radius^2."""
        radius = self.splitting.lagrangian.ball.outer_radius
        return noise * self.splitting.weights.of_ball * radius * radius / self._count

    def step(self, noise: float) -> None:
        """One pass backward and one forward. Less noise ends nearer to the optimum, but later."""
        splitting = self.splitting
        sectors = splitting.sectors
        network = splitting.network
        energy = self._energy(noise)
        of_w = np.zeros(self._deviations.shape, order="F")
        by_signal: dict[int, Floats] = {}
        for number, layer in reversed(list(enumerate(network.layers))):
            given = by_signal.get(number + 1, 0.0)
            of_w[:, layer] = given * sectors.halves[layer]
            weights = self._balanced(layer, of_w[:, layer], energy)
            rows = given * sectors.slopes[layer] - 2 * weights * self._deviations[:, layer]
            network.stages[number].backward(rows, by_signal)
        signals = [self._input_deviations(by_signal[0], energy)]
        is_free = sectors.is_free
        for stage, layer in zip(network.stages, network.layers, strict=True):
            received = stage.forward(signals)
            self._deviations[:, layer] = received * is_free[layer]
            weights = self._balanced(layer, of_w[:, layer], energy)
            w = self._noise[:, layer] * np.sqrt(energy / weights) - of_w[:, layer] / (2 * weights)
            signals.append(sectors.slopes[layer] * received + sectors.halves[layer] * w)
        splitting.weights = Weights(splitting.weights.of_ball, self._weights.copy())

    def _input_deviations(self, gradients: Floats, energy: float) -> Floats:
        """Step the means, with the weight at which they and the deviations just fill the ball."""
        splitting = self.splitting
        of_ball = np.float64(splitting.weights.of_ball)
        gradients = gradients + 2 * np.sqrt(energy * of_ball) * self._input_noise
        pull = np.linalg.norm(gradients) / 2
        splitting.weights = Weights(float(of_ball), self._weights)
        splitting.pull()
        for _ in range(_BALL_STEPS):
            length = np.hypot(np.linalg.norm(splitting.moves_for(float(of_ball))), pull / of_ball)
            of_ball *= length / splitting.lagrangian.ball.outer_radius
        splitting.weights = Weights(float(of_ball), self._weights)
        splitting.advance()
        self._limits = splitting.sectors.limits(splitting.held_b[0])
        return np.asarray(gradients / (-2 * of_ball))

    def _balanced(self, layer: slice, gradients: Floats, energy: float) -> Floats:
        """Move a layer's weights toward those at which each w is as long as its b."""
        weights = self._weights[layer]
        b = self.splitting.held_b[0, layer]
        gradient = self.splitting.of_w[0, layer]
        pulls = np.square(gradients).sum(axis=0) + 4 * energy * weights
        spreads = np.square(self._deviations[:, layer]).sum(axis=0) + energy / weights
        w = -gradient * np.sqrt((spreads + b * b) / (pulls + gradient * gradient))
        w = w.clip(self._limits[0][layer], self._limits[1][layer])
        slack = np.maximum(spreads + (b * b - w * w), _LEAST_SLACK * spreads)
        ratios = np.sqrt(pulls / slack) / (2 * weights)
        weights *= np.where(self.splitting.sectors.halves[layer] != 0, ratios, 1.0) ** _DAMPING
        return weights
