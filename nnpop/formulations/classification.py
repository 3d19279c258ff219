"""What it means that a classifier keeps a label: its samples, its scores and their leads."""

import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Floats, Ints, real_array
from momentsos.rigorous import Enclosure, untraced
from nnpop.model.literals import typed
from nnpop.model.models import Model, normalized
from nnpop.model.network import Network
from nnpop.model.properties import Clause
from nnpop.model.source import FinalStep
from nnpop.readers.samples import StatedSamples


@dataclass(frozen=True)
class Labelled:
    """Samples for one model."""

    points: list[Enclosure]
    """Each is flat."""
    classes: Ints
    """The position of each label among the model's classes."""
    shape: tuple[int, ...]
    """Of a sample, with all the axes that it or the model has."""

    @property
    def doubles(self) -> Floats:
        """The nearest doubles, with a sample in each row."""
        return np.array([point.mid for point in self.points])


def labelled(model: Model, x: Any, y: Any, first: Any) -> Labelled:
    """One sample with a label, or samples along the first axis with a label each."""
    labels = np.asarray(y)
    real_array(x, "x")
    points = np.atleast_1d(x) if labels.ndim else np.asarray(x)[None]
    if len(points) != labels.size or not labels.size:
        raise InputError(
            f"{len(points)} samples need as many labels, and at least one, not {labels.size}"
        )
    shape = model.source.sample_shape(points.shape[1:], model.sizes[0])
    classes = model.source.class_numbers(labels, model.sizes[-1])
    return Labelled(_stated(model, x, points, first), classes[:first], shape)


def unlabelled(model: Model, x: Any, first: Any) -> list[Enclosure]:
    """Samples along the first axis, each made flat."""
    points = np.asarray(x)
    if real_array(x, "x").ndim < 1 + (model.sizes[0] > 1) or not points.size:
        raise InputError("x must hold one sample or more, along its first axis")
    model.source.sample_shape(points.shape[1:], model.sizes[0])
    return _stated(model, x, points, first)


def _stated(model: Model, x: Any, points: Any, first: Any) -> list[Enclosure]:
    """The first of the points, as the decimals that `x` stands for."""
    if first is not None and (not isinstance(first, Integral) or int(first) < 1):
        raise InputError(f"first must be a positive whole number, not {first!r}")
    rows = points[:first].reshape(-1, model.sizes[0])
    if isinstance(x, StatedSamples) and x.decimals is not None:
        return list(map(x.decimals, range(len(rows))))
    return [typed(row, "x") for row in rows]


def as_classifier(model: Model) -> Model:
    """The model without a final sigmoid, whose logits give the same class with less work.

    A single output then means class 1 where it is above 0.
    """
    source = model.source
    if source.final_step is not FinalStep.SIGMOID or source.is_left_out:
        return model
    assert isinstance(model, Network)
    if model.graph.is_chain:
        head = model.layers[-2].rows(model.layers[-1].weight.mid.indices)
        logits = Network.of(model.sizes[0], [*model.steps[:-3], head])
    else:
        logits = Network.of_graph(model.graph.without_last_activations())
    logits.source = replace(source, is_left_out=True)
    return logits


def with_scaling(model: Model, shape: tuple[int, ...], mean: Any, std: Any) -> Model:
    """The model of (x - mean) / std, with one value for all inputs or one for each channel."""
    if mean is None and std is None:
        return model
    shift = _by_input(0 if mean is None else mean, shape, "mean")
    scale = _by_input(1 if std is None else std, shape, "std")
    if (scale.mid <= 0).any():
        raise InputError("std must be positive")
    return normalized(model, shift, scale)


def _by_input(given: Any, shape: tuple[int, ...], name: str) -> Enclosure:
    """Channels come first, unless a sample's shape has them last and not first."""
    values = untraced(typed(given, name)).ravel()
    size = math.prod(shape)
    count = len(values.mid)
    if len(shape) > 1 and shape[-1] == count != shape[0]:
        return values[np.arange(size) % count]
    is_flat = len(shape) == 1 and count > 0 and size % count == 0
    if not is_flat and count not in (1, size, *shape[:1]):
        raise InputError(f"{name} has {count} values, not the channels of the shape {shape}")
    return values[np.arange(size) // (size // count)]


def leads(classes: int, label: int) -> Floats:
    """The label's output less each rival's, as rows. A single output is the logit of class 1."""
    if classes == 1:
        return np.array([[2.0 * label - 1]])
    return np.asarray(np.eye(classes)[label] - np.delete(np.eye(classes), label, axis=0))


def rival_clauses(classes: int, label: int) -> tuple[Clause, ...]:
    """For each rival, the outputs at which it scores at least as high as the label."""
    return tuple(Clause.at_most_zero(Enclosure.exact(row)) for row in leads(classes, label))
