"""Coordinates in which to search for steep points."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
from scipy import linalg

from momentsos.arrays import Floats
from momentsos.runtime.budget import UNAFFORDABLE, current_budget
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.model.costs import afford
from nnpop.model.domains import Domain
from nnpop.model.jacobians import Gradients
from nnpop.model.models import Model
from nnpop.model.mondeq import MonDEQ
from nnpop.model.norms import steepest

_INSIDE = 1 - 1e-4
"""Points keep this far from the centre at most, which leaves room for a pair around them."""
_MOST_FOR_INVERSE = 2e10
"""Rows squared times columns of a first layer that is factorised, which takes seconds."""
_PRODUCTS_PER_WORK = 3
_CELLS_PER_WEIGHT = 8
"""The cost of factorising it, and the dense copies and factors that are held meanwhile."""
_LEAST_PIVOT = 1e-6
"""Unit rows that are closer than this to being dependent count as dependent."""
_PROBES = 8
"""Vectors from which a layer's gain is estimated."""
_SEARCH_TOLERANCE = 1e-7
"""For a monDEQ's state, of which the search needs only the signs."""


class SearchSpace(ABC):
    """Typical coordinates are of size 1. Every array has a row for each point."""

    size: int

    def __init__(self, model: Model) -> None:
        self.model = model

    @staticmethod
    def of(query: LipschitzQuery) -> SearchSpace:
        """The space that suits a query."""
        if query.domain is not None:
            return _Within(query.model, query.domain)
        return PatternSpace.of_model(query.model) or _Everywhere(query.model)

    @abstractmethod
    def points(self, places: Floats) -> Floats:
        """The network's inputs at these places."""

    @abstractmethod
    def direction(self, gradients: Gradients) -> Floats:
        """The gradients by the coordinates."""

    def random(self, count: int, rng: np.random.Generator) -> Floats:
        """Random places. Some are near, where the biases matter, and some far."""
        return rng.standard_normal((count, self.size)) * 10 ** rng.uniform(-0.5, 2, (count, 1))

    def moved(self, places: Floats, steps: Floats) -> Floats:
        """The places after steps that are relative to the size of a place."""
        return places + steps * self.reach(places)

    def reach(self, places: Floats) -> Floats:
        """The length of a unit step from each place."""
        return np.asarray(np.sqrt(np.square(places).mean(axis=1, keepdims=True) + 0.1))

    def received(self, places: Floats) -> list[Floats]:
        """What each hidden layer receives at these places."""
        if isinstance(self.model, MonDEQ):
            return self.model.preactivations(self.points(places), _SEARCH_TOLERANCE)[:-1]
        return self.model.preactivations(self.points(places))[:-1]


def natural_length(model: Model) -> float:
    """How far from 0 the inputs' effect on the hidden layers is as large as that of the biases."""
    gain = 1.0
    length = 0.0
    for number, stage in enumerate(model.stages[:-1]):
        layer = stage.terms[max(signal for signal in stage.terms if signal <= number)]
        # Random signs measure the rows' lengths, with no need for a convolution's matrix.
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, layer.shape[1]))
        images = layer.forward(signs).ravel()
        gain *= float(linalg.norm(images, check_finite=False)) / images.size**0.5
        length = max(length, float(np.abs(layer.bias.mid).mean()) / gain if gain else 0.0)
        gain *= 0.7  # about half of the neurons are on
    return min(max(length, 1e-100), 1e100) if length else 1.0


class _Everywhere(SearchSpace):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.size = model.sizes[0]
        self.length = natural_length(model)

    def points(self, places: Floats) -> Floats:
        return self.length * places

    def direction(self, gradients: Gradients) -> Floats:
        return gradients.by_inputs

    def random(self, count: int, rng: np.random.Generator) -> Floats:
        return super().random(count, rng) * np.where(rng.random((count, 1)) < 0.3, 0.1, 1)


class PatternSpace(SearchSpace):
    """Where the first layer has full row rank, what it receives can be chosen at will."""

    def __init__(self, model: Model, lengths: Floats, inverse: Floats) -> None:
        super().__init__(model)
        self.size = len(lengths)
        self.lengths = lengths
        self.inverse = inverse

    @staticmethod
    def of_model(model: Model) -> PatternSpace | None:
        """None if the first layer's rows are dependent or too many, or others read the inputs."""
        if any(0 in stage.terms for stage in model.stages[1:]):
            return None
        rows, columns = model.entry.shape
        work = rows**2 * columns
        if rows > columns or work > _MOST_FOR_INVERSE or not model.activations:
            return None
        try:
            with current_budget().share(0.5).applied():
                cells = _CELLS_PER_WEIGHT * rows * columns
                afford("an inverse", products=_PRODUCTS_PER_WORK * work, cells=cells)
        except UNAFFORDABLE:
            return None
        weight = model.entry.dense.mid
        norms = np.hypot.reduce(np.abs(weight), axis=1)
        units = weight / np.where(norms > 0, norms, 1)[:, None]
        basis, triangle = linalg.qr(units[norms > 0].T, mode="economic")
        if not triangle.size or not np.abs(triangle.diagonal()).min() > _LEAST_PIVOT:
            return None
        inverse = np.zeros(weight.shape)
        inverse[norms > 0] = linalg.solve_triangular(triangle, basis.T) / norms[norms > 0, None]
        return PatternSpace(model, norms * natural_length(model), inverse)

    def _first(self, places: Floats) -> Floats:
        return np.where(self.lengths > 0, self.lengths * places, self.model.entry.bias.mid)

    def points(self, places: Floats) -> Floats:
        """The inputs of least norm at which the first layer receives what the places say."""
        drive = first = self._first(places)
        if isinstance(self.model, MonDEQ):
            drive = first - self.model.feedback.forward(first.clip(min=0))
        return (drive - self.model.entry.bias.mid) @ self.inverse

    def direction(self, gradients: Gradients) -> Floats:
        """The gradients, rescaled to the coordinates."""
        return gradients.by_first * self.lengths

    def received(self, places: Floats) -> list[Floats]:
        """What each hidden layer receives, with no need for the inputs."""
        found = [self._first(places)]
        signals = [places]  # no later stage reads the inputs
        for activation, stage in zip(self.model.activations, self.model.stages[1:-1], strict=False):
            signals.append(activation(found[-1]))
            found.append(stage(signals))
        return found


class _Within(SearchSpace):
    def __init__(self, model: Model, domain: Domain) -> None:
        super().__init__(model)
        self.domain = domain
        self.size = len(domain.center)
        self.unit = self.size**-0.5 if domain.norm == 2 else 1.0

    def points(self, places: Floats) -> Floats:
        domain = self.domain
        if domain.is_box or domain.is_round:
            return domain.center + domain.radii * (_INSIDE * self.unit) * places
        nearest = domain.nearest(domain.center + domain.radii * self.unit * places)
        return domain.middle + _INSIDE * (nearest - domain.middle)

    def direction(self, gradients: Gradients) -> Floats:
        return gradients.by_inputs * self.domain.radii

    def random(self, count: int, rng: np.random.Generator) -> Floats:
        """Uniform on the domain. On a vast one, half are as near its centre as the kinks are."""
        least = natural_length(self.model) / self.domain.radii.max()
        shares = np.where(
            rng.random((count, 1)) < 0.5, 1, min(30 * least, 1) ** rng.uniform(0.7, 1.1, (count, 1))
        )
        return self._uniform(count, rng) * shares

    def _uniform(self, count: int, rng: np.random.Generator) -> Floats:
        if self.domain.norm != 2:
            return rng.uniform(-1, 1, (count, self.size))
        lengths = rng.random((count, 1)) ** (1 / self.size) / self.unit
        return steepest(rng.standard_normal((count, self.size)), 2) * lengths

    def moved(self, places: Floats, steps: Floats) -> Floats:
        places = places + steps
        if self.domain.norm != 2:
            return places.clip(-1, 1)
        return np.asarray(places / np.sqrt(np.square(places).mean(1, keepdims=True)).clip(min=1))

    def reach(self, places: Floats) -> Floats:
        return np.ones((len(places), 1))
