"""The graph of each neuron of a circuit: w = (activation(a) - lo a) / (hi - lo) against a.

Whatever the activation, w rises with a, at a slope from 0 to 1.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Bools, Floats
from momentsos.rigorous import Enclosure
from nnpop.formulations.circuit import Circuit
from nnpop.model.activations import Activation, Relu, Tanh
from nnpop.model.intervals import Interval
from nnpop.model.models import Model

ANCHORS = 5
"""Points of each graph: its ends, its middle, and where each half would be split."""


@dataclass(frozen=True)
class NeuronShapes:
    """Each array has the circuit's neurons on its last axis."""

    is_relu: Bools
    """Whether w = relu(a), which needs none of the other fields."""
    has_envelope: Bools
    """False for ReLUs, and for a tanh or a sigmoid, whose problems certificates have fixed."""
    points: Floats
    values: Enclosure
    """The a of each anchor, in ascending order, and its w."""
    line_slopes: Enclosure
    line_offsets: Interval
    """w - line_slopes * a lies within these. The lines are chords and tangents at anchors."""


def neuron_shapes(model: Model, circuit: Circuit, bounds: Sequence[Interval]) -> NeuronShapes:
    """For the hidden layers' bounds that the circuit was made with."""
    layers = [_of_layer(*layer) for layer in _layers(model, circuit, bounds)]
    least, most = np.concatenate([each.line_offsets for each in layers], axis=-1)
    return NeuronShapes(
        is_relu=np.concatenate([each.is_relu for each in layers]),
        has_envelope=np.concatenate([each.has_envelope for each in layers]),
        points=np.concatenate([each.points for each in layers], axis=-1),
        values=Enclosure.concatenate([each.values for each in layers], axis=-1),
        line_slopes=Enclosure.concatenate([each.line_slopes for each in layers], axis=-1),
        line_offsets=(least, most),
    )


def neuron_corners(
    model: Model, circuit: Circuit, bounds: Sequence[Interval]
) -> tuple[Floats, Floats]:
    """For piecewise linear activations, a row for each neuron: a and w at its ends and kinks."""
    corners = []
    for activation, ends in _layers(model, circuit, bounds):
        points = activation.candidates(np.zeros(len(ends[0])), ends)
        base, jump = _slope_range(activation, ends)
        corners.append(np.stack([points, (activation(points) - base.mid * points) / jump.mid]))
    longest = max(each.shape[1] for each in corners)
    padded = [
        np.pad(each, [(0, 0), (0, longest - each.shape[1]), (0, 0)], "edge") for each in corners
    ]
    points, values = np.concatenate(padded, axis=-1)
    return points.T, values.T


def _layers(
    model: Model, circuit: Circuit, bounds: Sequence[Interval]
) -> Iterator[tuple[Activation, Interval]]:
    """Those of the circuit's neurons. An empty one comes first, so that there always is one."""
    yield Relu(), (np.zeros(0), np.zeros(0))
    for number in np.unique(circuit.layers).tolist():
        chosen = circuit.neurons[circuit.layers == number]
        lower, upper = bounds[number]
        yield model.activations[number].of_neurons(chosen), (lower[chosen], upper[chosen])


def _slope_range(activation: Activation, bounds: Interval) -> tuple[Enclosure, Enclosure]:
    """lo, and hi - lo. A stable neuron that the circuit kept has 0 for its lo."""
    lowest, highest = activation.slope_bounds(bounds)
    base = Enclosure.exact(np.where(lowest == highest, 0.0, lowest))
    return base, Enclosure.exact(highest) - base


def _of_layer(activation: Activation, bounds: Interval) -> NeuronShapes:
    lower, upper = bounds
    lowest, highest = activation.slope_bounds(bounds)
    is_relu = np.where(lowest == highest, lower >= 0, activation.acts_as_relu(bounds))
    base, jump = _slope_range(activation, bounds)

    middle = lower / 2 + upper / 2
    left, right = map(activation.split_points, [(lower, middle), (middle, upper)])
    points = np.stack([lower, left, middle, right, upper])
    values = (activation.enclose(Enclosure.exact(points)) - Enclosure.exact(points) * base) / jump

    starts = points[[0, 0, 0, 1, 3]]
    ends = points[[4, 1, 3, 4, 4]]
    with np.errstate(all="ignore"):
        chords = np.nan_to_num((activation(ends) - activation(starts)) / (ends - starts))
    slopes = np.vstack([chords, activation.slopes(points)[0]]).clip(lowest, highest)
    least, most = (Enclosure.exact(end) / jump for end in activation.offsets(slopes, bounds))
    return NeuronShapes(
        is_relu=is_relu,
        has_envelope=~is_relu & (not isinstance(activation, Tanh)),
        points=points,
        values=values,
        line_slopes=(Enclosure.exact(slopes) - base) / jump,
        line_offsets=(least.lower, most.upper),
    )
