"""Lines below and above an activation."""
# LEFTOVER: Activation.relaxation

from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Bools, Floats
from momentsos.rigorous import Enclosure, gamma
from nnpop.model.activations import Activation, Interval, Relu, Tanh


def narrowed(bounds: Interval, values: Enclosure) -> Interval:
    return np.fmax(bounds[0], values.lower), np.fmin(bounds[1], values.upper)


def unbounded(size: int) -> Interval:
    return np.full(size, -np.inf), np.full(size, np.inf)


@dataclass(frozen=True)
class Lines:
    """On its interval, a neuron's output less slopes * input is from `least` to `most`.

    An unstable ReLU, marked in `is_bent`, is also above s * input for every s from `leak` to 1.
    Every array has the shape of the bounds.
    """

    slopes: Floats
    least: Floats
    most: Floats
    is_bent: Bools
    under: Floats
    """A first choice of s, and elsewhere `slopes`."""
    leak: float

    @staticmethod
    def of(activation: Activation, bounds: Interval) -> "Lines":
        lower, upper = bounds
        slopes, highest = activation.slope_bounds(bounds)
        if isinstance(activation, Tanh):
            return Lines(*vars(activation.relaxation(bounds)).values())
        assert isinstance(activation, Relu)
        is_bent, leak = slopes < highest, activation.leak
        chords = ((upper - leak * lower) / (upper - lower)).clip(leak, 1)
        rises = np.maximum((leak - chords) * lower, (1 - chords) * upper)
        most = np.where(is_bent, rises * (1 + gamma(2)) + 2.0**-1000, 0.0)
        under = np.where(is_bent & (-lower < upper), 1.0, slopes)
        return Lines(
            np.where(is_bent, chords, slopes), np.zeros_like(most), most, is_bent, under, leak
        )

    @property
    def offsets(self) -> Enclosure:
        return Enclosure.between(self.least, self.most)
