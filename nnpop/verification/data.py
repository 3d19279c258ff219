"""What `certify` is given, validated once."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Floats, Ints, real_array
from momentsos.rigorous import Enclosure, untraced
from nnpop.model.domains import Ball, Domain
from nnpop.model.literals import typed
from nnpop.model.mondeq import Model, normalized
from nnpop.model.network import Network
from nnpop.model.perturbations import Clip, perturbations
from nnpop.model.properties import Clause
from nnpop.model.source import FinalStep
from nnpop.readers.samples import StatedSamples


@dataclass(frozen=True)
class Threat:
    """What may be done to an input, but for the radius."""

    norm: float
    clip: Clip | None
    max_changed: int | None

    @staticmethod
    def of(norm: float, clip: Any, max_changed: Any) -> Threat:
        """From a user's keywords."""
        if clip is not None:
            ends = typed(clip, "clip", allow_infinite=True)
            if ends.mid.shape != (2,) or ends.mid[0] > ends.mid[1]:
                raise InputError(f"clip must be a lower and then an upper bound, not {clip!r}")
            clip = ends[0], ends[1]
        if max_changed is not None:
            if not isinstance(max_changed, Integral) or int(max_changed) < 1:
                raise InputError(
                    f"max_changed must be a positive whole number, not {max_changed!r}"
                )
            if norm == 2:
                raise InputError("max_changed goes with the norm inf")
        return Threat(norm, clip, None if max_changed is None else int(max_changed))

    @property
    def clip_range(self) -> tuple[float, float] | None:
        """To the nearest doubles."""
        return self.clip and (float(self.clip[0].mid), float(self.clip[1].mid))

    def around(self, center: Enclosure, radius: Enclosure) -> Domain:
        """The inputs that an attacker can make of one sample."""
        return perturbations(Ball(center, radius, self.norm), self.clip, self.max_changed)

    def require_inside(self, points: Floats) -> None:
        """Refuse samples outside the clip range."""
        lower, upper = self.clip_range or (-math.inf, math.inf)
        for sample, position in np.argwhere((points < lower) | (points > upper))[:1].tolist():
            raise InputError(
                f"input {position} of sample {sample} is {float(points[sample, position])!r}, "
                f"outside the clip range from {lower!r} to {upper!r}"
            )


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
        """A sample in each row."""
        return np.array([point.mid for point in self.points])


def labelled(model: Model, x: Any, y: Any, first: Any) -> Labelled:
    """One sample with a label, or samples along the first axis with a label each."""
    if first is not None and (not isinstance(first, Integral) or int(first) < 1):
        raise InputError(f"first must be a positive whole number, not {first!r}")
    real_array(x, "x")
    points, labels = np.asarray(x), np.asarray(y)
    points = np.atleast_1d(points) if labels.ndim else points[None]
    if len(points) != labels.size or not labels.size:
        raise InputError(
            f"{len(points)} samples need as many labels, and at least one, not {labels.size}"
        )
    shape = model.source.sample_shape(points.shape[1:], model.sizes[0])
    classes = model.source.class_numbers(labels, model.sizes[-1])
    rows = points[:first].reshape(-1, model.sizes[0])
    if isinstance(x, StatedSamples) and x.decimals is not None:
        return Labelled(list(map(x.decimals, range(len(rows)))), classes[:first], shape)
    return Labelled([typed(row, "x") for row in rows], classes[:first], shape)


def radii_of(radius: Any) -> dict[float, Enclosure]:
    """Each under its nearest double, in ascending order."""
    radii = typed(radius, "the radius").ravel()
    if not len(radii.mid) or (radii.mid < 0).any():
        raise InputError(f"a radius must be at least 0, not {radius!r}")
    order = np.lexsort((radii.radius, radii.mid))
    return {float(radii.mid[position]): radii[position] for position in order.tolist()}


def as_classifier(model: Model) -> Model:
    """Without a final sigmoid. That rises, so the logits give the same class, and with less work.

    A single output then means class 1 where it is above 0.
    """
    source = model.source
    if source.final_step is not FinalStep.SIGMOID or source.is_left_out:
        return model
    assert isinstance(model, Network)
    logits = model.with_head(model.head)
    logits.layers = [*model.layers[:-2], model.layers[-2].rows(model.head.weight.mid.indices)]
    logits.activations = model.activations[:-1]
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
    values, size = untraced(typed(given, name)).ravel(), math.prod(shape)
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
