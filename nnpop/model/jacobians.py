"""A network's derivative at many points at once, for given slopes of its neurons."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats
from nnpop.model.affine import Affine
from nnpop.model.convolutional_mondeq import ConvolutionalMonDEQ
from nnpop.model.costs import afford
from nnpop.model.models import Model
from nnpop.model.mondeq import MonDEQ
from nnpop.model.network import Network

_WORK_PER_ENTRY = 150
_WORK_PER_STATE = 20_000
"""Multiplications that take as long as handling a neuron, and as iterating on a monDEQ's."""
_PASSES_PER_SOLVE = 100
"""About how often a convolutional monDEQ's W is applied to solve one of its equations."""


@dataclass(frozen=True)
class Gradients:
    """Of one function, with a row for each point."""

    by_hidden: list[Floats]
    """By each hidden layer's outputs."""
    by_first: Floats
    """By what the inputs give to the first stage, which is `entry` of them."""
    entry: Affine
    by_skips: Floats | float = 0.0
    """By the inputs, as far as later stages read them."""

    @property
    def by_inputs(self) -> Floats:
        """By the inputs, along all paths."""
        return self.entry.backward(self.by_first) + self.by_skips


class Linearized(ABC):
    """A model with each neuron replaced by a slope. Every array has a row for each point."""

    @staticmethod
    def of(model: Model, slopes: list[Floats]) -> "Linearized":
        """For these slopes of each hidden layer."""
        if isinstance(model, ConvolutionalMonDEQ):
            return _Iterated(model, slopes)
        if isinstance(model, MonDEQ):
            return _Implicit(model, slopes)
        return _FeedForward(model, slopes)

    @staticmethod
    def work(model: Model) -> float:
        """For one point: about as many multiplications by a weight as take that long."""
        work = sum(stage.entries for stage in model.stages) + _WORK_PER_ENTRY * sum(model.sizes)
        if isinstance(model, ConvolutionalMonDEQ):
            return float(_PASSES_PER_SOLVE * work)
        if isinstance(model, MonDEQ):
            work -= model.feedback.entries
            work += max(3 * model.sizes[1] ** 3, _WORK_PER_STATE * model.sizes[1])
        return float(work)

    @abstractmethod
    def forward(self, changes: Floats) -> list[Floats]:
        """From the inputs' changes: those that each hidden layer receives, and the output's."""

    @abstractmethod
    def backward(self, weights: Floats, added: list[Floats] | None = None) -> Gradients:
        """Those of weights'output + added'pre-activations."""


class _FeedForward(Linearized):
    def __init__(self, network: Network, slopes: list[Floats]) -> None:
        self.stages = network.stages
        self.slopes = slopes

    def forward(self, changes: Floats) -> list[Floats]:
        signals = [changes]
        found = []
        for stage, slopes in zip(self.stages, self.slopes, strict=False):
            found.append(stage.forward(signals))
            signals.append(slopes * found[-1])
        return [*found, self.stages[-1].forward(signals)]

    def backward(self, weights: Floats, added: list[Floats] | None = None) -> Gradients:
        by_signal: dict[int, Floats] = {}
        for number in reversed(range(len(self.slopes))):
            self.stages[number + 1].backward(weights, by_signal)
            given = by_signal.setdefault(number + 1, np.zeros_like(self.slopes[number]))
            weights = given * self.slopes[number] + (added[number] if added else 0.0)
        hidden = [by_signal[number + 1] for number in range(len(self.slopes))]
        return Gradients(hidden, weights, self.stages[0].terms[0], by_signal.get(0, 0.0))


class _Implicit(Linearized):
    def __init__(self, model: MonDEQ, slopes: list[Floats]) -> None:
        self.model = model
        self.slopes = slopes[0]
        cells = self.slopes.size * model.sizes[1]
        afford("the monDEQ's Jacobians", products=2 * cells * model.sizes[1], cells=4 * cells)
        feedback = model.feedback.dense.mid
        self.inverses = np.linalg.inv(np.eye(len(feedback)) - feedback * self.slopes[:, None, :])

    def forward(self, changes: Floats) -> list[Floats]:
        received = (self.inverses @ self.model.injection.forward(changes)[:, :, None])[:, :, 0]
        return [received, self.model.head.forward(self.slopes * received)]

    def backward(self, weights: Floats, added: list[Floats] | None = None) -> Gradients:
        direct = self.model.head.backward(weights)
        sources = direct * self.slopes + (added[0] if added else 0.0)
        first = (sources[:, None, :] @ self.inverses)[:, 0]
        return Gradients([direct + self.model.feedback.backward(first)], first, self.model.entry)


class _Iterated(Linearized):
    def __init__(self, model: ConvolutionalMonDEQ, slopes: list[Floats]) -> None:
        self.model = model
        self.slopes = slopes[0]

    def forward(self, changes: Floats) -> list[Floats]:
        drives = self.model.injection.forward(changes)
        states = self.model.response(self.slopes, drives)
        return [self.model.feedback.forward(states) + drives, self.model.head.forward(states)]

    def backward(self, weights: Floats, added: list[Floats] | None = None) -> Gradients:
        feedback = self.model.feedback
        direct = self.model.head.backward(weights)
        drives = direct + feedback.backward(added[0]) if added else direct
        first = self.model.response(self.slopes, drives, is_transposed=True)
        first = first + added[0] if added else first
        return Gradients([direct + feedback.backward(first)], first, self.model.entry)
