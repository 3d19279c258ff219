"""The inequality that ties all neurons of a network together, and its proof.

Give each hidden neuron a slope m, and call e = z - m a its residual, where it receives a and gives
z. Then all the a are an affine function of the inputs x and the residuals. A *contraction* says
that any changes of these have

    |gains * da|^2  <=  |dx / input_spread|^2 + |de / spreads|^2,

as long as de is 0 where the spread is. So the matrix N = Diag(gains) M Diag(input_spread, spreads)
has a norm of at most 1, for the M that takes (dx, de) to da.

Vectors list the hidden neurons layer after layer, and every array of them has one in each row.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats
from momentsos.linalg.batched import factor_in_place
from momentsos.proof.schema import Numbers
from momentsos.rigorous import Enclosure, gamma, row_norms_above
from momentsos.rigorous.definiteness import cholesky_error
from momentsos.rigorous.enclosure import UNDERFLOW, quietly
from momentsos.runtime.steps import pieces
from nnpop.model.affine import Affine
from nnpop.model.costs import afford
from nnpop.model.stages import Stage

_CELLS_AT_ONCE = 400_000
"""Of one batch of passes, whose arrays then stay in the cache."""
_PRODUCTS_PER_NEURON = 100
"""What a pass does to one neuron takes as long as this many multiplications."""


def layer_slices(stages: Sequence[Stage]) -> list[slice]:
    """Where the neurons of each of these stages are in a vector of them all."""
    ends = accumulate((stage.size for stage in stages), initial=0)
    return [slice(*pair) for pair in pairwise(ends)]


@dataclass(frozen=True)
class SlopedNetwork:
    """The hidden layers, with z = m a + e for each neuron."""

    stages: Sequence[Stage]
    slopes: Floats

    @cached_property
    def layers(self) -> list[slice]:
        """The neurons of each layer."""
        return layer_slices(self.stages)

    @property
    def inputs(self) -> int:
        """How many there are."""
        return self.stages[0].terms[0].shape[1]

    def first(self, count: int) -> SlopedNetwork:
        """That many layers alone."""
        return SlopedNetwork(self.stages[:count], self.slopes[: self.layers[count - 1].stop])

    def forward(self, inputs: Floats, residuals: Floats, *, has_biases: bool = False) -> Floats:
        """The da of these dx and de. With the biases, the a of these x and e."""
        received = np.empty(residuals.shape, order="F")
        signals = [inputs]
        for stage, layer in zip(self.stages, self.layers, strict=True):
            received[:, layer] = stage(signals) if has_biases else stage.forward(signals)
            signals.append(self.slopes[layer] * received[:, layer] + residuals[:, layer])
        return received

    def backward(self, pushes: Floats, direct: dict[int, Floats]) -> tuple[Floats, Floats]:
        """The coefficients on x and on e of pushes @ a, plus `direct` ones on some signals."""
        by_signal = dict(direct)
        of_residuals = np.empty(pushes.shape, order="F")
        for number, layer in reversed(list(enumerate(self.layers))):
            of_residuals[:, layer] = by_signal.get(number + 1, 0.0)
            rows = self.slopes[layer] * of_residuals[:, layer] + pushes[:, layer]
            self.stages[number].backward(rows, by_signal)
        return by_signal[0], of_residuals

    def comparison(self) -> SlopedNetwork:
        """One neuron for each layer, whose da is at least the length of that layer's."""
        stages = [
            Stage({signal: Affine.of(term.norm(2)) for signal, term in terms})
            for terms in (stage.terms.items() for stage in self.stages)
        ]
        return SlopedNetwork(stages, self.largest(self.slopes))

    def largest(self, values: Floats) -> Floats:
        """The largest size in each layer."""
        return np.array([np.abs(values[layer]).max() for layer in self.layers])


@dataclass(frozen=True)
class Contraction:
    """The claim of this module. No number but a slope is negative."""

    slopes: Numbers
    gains: Numbers
    spreads: Numbers
    input_spread: float
    is_by_norms: bool
    """Whether it follows from the norms of the layers. If not, its proof factorises a matrix."""

    def reduced(self, stages: Sequence[Stage]) -> tuple[SlopedNetwork, Contraction]:
        """The network and the claim to be proved for these hidden stages."""
        network = SlopedNetwork(stages, self.slopes)
        if not self.is_by_norms:
            return network, self
        sizes = map(network.largest, (self.slopes, self.gains, self.spreads))
        slopes, gains, spreads = sizes
        return network.comparison(), Contraction(slopes, gains, spreads, self.input_spread, False)

    def times_gram(self, network: SlopedNetwork, rows: Floats) -> Floats:
        """N N' v for each row v, on as many layers as this network has."""
        gains = self.gains[: rows.shape[1]]
        spreads = self.spreads[: rows.shape[1]]
        of_inputs, of_residuals = network.backward(rows * gains, {})
        inputs = of_inputs * self.input_spread * self.input_spread
        of_residuals *= spreads
        of_residuals *= spreads
        return network.forward(inputs, of_residuals) * gains

    @quietly
    def rounding_share(self, network: SlopedNetwork) -> float:
        """A c such that, if |N| >= 1, the N N' of `times_gram` is off by at most c |N|^2.

        A pass multiplies by N + F, with |F| <= E entry by entry, and E is the same for all passes.
        With n rows and f = |E 1| >= |E|_F, the two passes err by f |N| + f (sqrt(n) |N| + f) in
        Frobenius's norm. Mirroring one triangle makes that sqrt(2) times as much.
        """
        terms = (term for stage in network.stages for term in stage.terms.values())
        roundings = sum(max(term.shape) + 4 for term in terms)
        tiny = roundings * UNDERFLOW
        # What the passes give with every number made positive, and what the weights' radii add.
        signals = [np.outer([1.0, 0.0], np.full(network.inputs, self.input_spread)) + tiny]
        received = np.full((2, len(self.gains)), tiny)
        for stage, layer in zip(network.stages, network.layers, strict=True):
            for signal, term in stage.terms.items():
                by_weights, by_radii = term.magnitudes(signals[signal])
                received[:, layer] += by_weights
                received[1, layer] += by_radii.sum(axis=0)
            signals.append(np.abs(self.slopes[layer]) * received[:, layer] + tiny)
            signals[-1][0] += self.spreads[layer]
        sizes, doubts = received
        underflow = tiny * (1 + received.sum() + sum(signal.sum() for signal in signals))
        errors = self.gains * (gamma(roundings) * sizes + doubts) + underflow
        length = float(row_norms_above(Enclosure.exact(errors), 2))
        return 2 * length * (math.sqrt(np.count_nonzero(self.gains)) + 2)

    @quietly
    def is_proved(self, stages: Sequence[Stage]) -> bool:
        """Whether it is proved for these hidden stages, by a Cholesky factorisation of I - N N'."""
        network, claim = self.reduced(stages)
        size = int(np.count_nonzero(claim.gains))
        limit = 1 - claim.rounding_share(network) - gamma(1)
        if not size or not limit > 0:
            return not size
        afford("the proof of an l2 bound", products=proof_products(stages, size), cells=size**2)
        matrix = claim._negative_gram(network)
        diagonal = Enclosure.exact(matrix.diagonal().copy())
        no_radius = sparse.csr_array((size, size))
        room = 2 * cholesky_error(np.ones(size), no_radius)
        pivots = limit - room + diagonal.mid
        np.fill_diagonal(matrix, pivots)
        if not factor_in_place(matrix):
            return False
        eigenvalues = Enclosure(pivots, cholesky_error(pivots, no_radius)) - diagonal
        return bool(eigenvalues.upper.max() < limit)

    def _negative_gram(self, network: SlopedNetwork) -> Floats:
        """The upper triangle of -N N', for the neurons with a gain. No pass goes past its own."""
        used = np.flatnonzero(self.gains)
        matrix = np.zeros((len(used), len(used)))
        for number, layer in enumerate(network.layers, 1):
            head = network.first(number)
            start, end = np.searchsorted(used, [layer.start, layer.stop])
            for part in pieces(end - start, _CELLS_AT_ONCE / (layer.stop + network.inputs)):
                chosen = used[start:end][part]
                if len(chosen):
                    units = np.zeros((len(chosen), layer.stop), order="F")
                    units[np.arange(len(chosen)), chosen] = -1
                    matrix[:end, start:end][:, part] = self.times_gram(head, units).T[used[:end]]
        return matrix


def proof_products(stages: Sequence[Stage], size: int) -> float:
    """About the multiplications that prove a contraction with that many gains, not by norms."""
    one_pass = sum(stage.entries + _PRODUCTS_PER_NEURON * stage.size for stage in stages)
    return size**3 / 6 + size * one_pass
