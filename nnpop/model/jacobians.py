"""A network's derivative at many points at once, for given slopes of its neurons."""

from abc import ABC, abstractmethod

import numpy as np

from momentsos.arrays import Floats
from nnpop.model.costs import afford
from nnpop.model.models import Model
from nnpop.model.mondeq import MonDEQ
from nnpop.model.network import Network

_WORK_PER_ENTRY = 150
_WORK_PER_STATE = 20_000
"""Multiplications that take as long as handling a neuron, and as iterating on a monDEQ's."""


class Linearized(ABC):
    """A model with each neuron replaced by a slope. Every array has a row for each point."""

    @staticmethod
    def of(model: Model, slopes: list[Floats]) -> "Linearized":
        """For these slopes of each hidden layer."""
        return _Implicit(model, slopes) if isinstance(model, MonDEQ) else _Chain(model, slopes)

    @staticmethod
    def work(model: Model) -> float:
        """For one point: about as many multiplications by a weight as take that long."""
        layers = [model.injection, model.head] if isinstance(model, MonDEQ) else model.layers
        work = sum(layer.weight.mid.nnz for layer in layers) + _WORK_PER_ENTRY * sum(model.sizes)
        if isinstance(model, MonDEQ):
            work += max(3 * model.sizes[1] ** 3, _WORK_PER_STATE * model.sizes[1])
        return float(work)

    @abstractmethod
    def forward(self, changes: Floats) -> list[Floats]:
        """From the inputs' changes: those that each hidden layer receives, and the output's."""

    @abstractmethod
    def backward(
        self, weights: Floats, added: list[Floats] | None = None
    ) -> tuple[list[Floats], Floats]:
        """The gradient of weights'output + added'pre-activations.

        It is by each hidden layer's outputs, and by what the inputs give to the first.
        """


class _Chain(Linearized):
    def __init__(self, network: Network, slopes: list[Floats]) -> None:
        self.layers = network.layers
        self.slopes = slopes

    def forward(self, changes: Floats) -> list[Floats]:
        found = [self.layers[0].forward(changes)]
        for slopes, layer in zip(self.slopes, self.layers[1:], strict=True):
            found.append(layer.forward(slopes * found[-1]))
        return found

    def backward(
        self, weights: Floats, added: list[Floats] | None = None
    ) -> tuple[list[Floats], Floats]:
        found: list[Floats] = []
        for number in reversed(range(len(self.slopes))):
            found.insert(0, self.layers[number + 1].backward(weights))
            weights = found[0] * self.slopes[number] + (added[number] if added else 0.0)
        return found, weights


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

    def backward(
        self, weights: Floats, added: list[Floats] | None = None
    ) -> tuple[list[Floats], Floats]:
        direct = self.model.head.backward(weights)
        sources = direct * self.slopes + (added[0] if added else 0.0)
        first = (sources[:, None, :] @ self.inverses)[:, 0]
        return [direct + self.model.feedback.backward(first)], first
