"""The two lines around each neuron that all targets of a backward pass share (CROWN).

Choosing their slopes is a search, whose result can jump with the last digit of a bound. The lines
for given slopes are proved, and depend continuously on the bounds.
"""

from dataclasses import replace

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous.enclosure import quietly
from nnpop.model.activations import Activation, LinearRelaxation
from nnpop.model.intervals import Interval

_SECANT_STEPS = 2
"""Each about squares the error in the slope of a line that touches a curve twice."""


@quietly
def shared_slopes(activation: Activation, bounds: Interval) -> Floats:
    """The slopes of the lower lines, and then, but for a ReLU, those of the upper ones.

    A line cuts off the least area if it is nearest to the function at the interval's middle.
    """
    lower, upper = bounds
    if activation.is_relu:
        return np.asarray(-lower < upper, np.float64)[None]
    middle = lower / 2 + upper / 2
    signs = np.array([1.0, -1.0]).reshape(2, *[1] * lower.ndim)
    ends = activation.slope_bounds(bounds)

    def within_range(slopes: Floats) -> Floats:
        return np.nan_to_num(np.clip(np.nan_to_num(slopes), *ends), posinf=0, neginf=0)

    secants = within_range((activation(upper) - activation(lower)) / (upper - lower) * abs(signs))
    tried = [secants, within_range(activation.slopes(middle)[0] * abs(signs))]
    for _ in range(_SECANT_STEPS):
        secants = within_range(_secants(activation, secants, bounds, signs))
    slopes = np.stack([*tried, secants])
    points = activation.candidates(slopes, bounds)
    heights = (signs * (activation(points) - slopes * (points - middle))).min(axis=0)
    return np.asarray(np.take_along_axis(slopes, heights.argmax(axis=0)[None], axis=0)[0])


def _secants(activation: Activation, slopes: Floats, bounds: Interval, signs: Floats) -> Floats:
    """Through the point in each half of an interval that lines of these slopes come to first."""
    points = activation.candidates(slopes, bounds)
    heights = signs * (activation(points) - slopes * points)
    is_left = points < bounds[0] / 2 + bounds[1] / 2
    left, right = (
        np.take_along_axis(points, np.where(half, heights, np.inf).argmin(axis=0)[None], axis=0)[0]
        for half in (is_left, ~is_left)
    )
    return np.asarray((activation(right) - activation(left)) / (right - left))


@quietly
def lines_with(slopes: Floats, activation: Activation, bounds: Interval) -> LinearRelaxation:
    """The lines for any `shared_slopes`. The lower one has `lower_slopes` and `least`."""
    if activation.is_relu:
        lines = activation.relaxation(bounds)
        return replace(lines, lower_slopes=slopes[0].clip(lines.leak, 1))
    (least, _), (_, most) = activation.offsets(slopes, bounds)
    return LinearRelaxation(slopes[1], least, most, np.zeros(least.shape, dtype=bool), slopes[0])
