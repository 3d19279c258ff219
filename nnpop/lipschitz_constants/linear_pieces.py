"""A wiring near some points, or with given slopes, where it is linear. Nothing here is rigorous."""

import numpy as np

from momentsos.arrays import Floats, Ints
from nnpop.bounds.jacobian.wiring import Wiring
from nnpop.model.costs import afford
from nnpop.model.intervals import Interval


def gradients_at(wiring: Wiring, points: Floats, outputs: Ints) -> Floats:
    """For each column of inputs, the gradient of one output by them, up to rounding."""
    signals = {0: points}
    slopes = []
    for stage, activation in enumerate(wiring.activations):
        received = wiring.received(stage, signals).T
        signals[stage + 1] = activation(received).T
        slopes.append(activation.slopes(received)[0].T)
    gradients: dict[int, Floats] = {}
    wiring.backward(len(slopes), 1.0 * (np.arange(wiring.outputs)[:, None] == outputs), gradients)
    for stage in reversed(range(len(slopes))):
        wiring.backward(stage, slopes[stage] * gradients.get(stage + 1, 0.0), gradients)
    return gradients[0]


def affine_forms(wiring: Wiring, bounds: Interval) -> Floats:
    """What each row is as a function of the inputs, with the constant last, up to rounding.

    A neuron with several slopes in the flat bounds is given the mean of the extremes.
    """
    afford("the neurons as functions of the inputs", cells=4.0 * wiring.size * wiring.inputs)
    signals = {0: np.eye(wiring.inputs, wiring.inputs + 1)}
    forms = [signals[0]]
    for stage, activation in enumerate(wiring.activations):
        within = bounds[0][wiring.rows[stage + 1]], bounds[1][wiring.rows[stage + 1]]
        received = wiring.forward(stage, signals)
        assert received is not None
        received[:, -1] += wiring.biases[stage].mid
        forms.append(received)
        signals[stage + 1] = np.mean(activation.slope_bounds(within), axis=0)[:, None] * received
        signals[stage + 1][:, -1] += activation.intercepts(within)
    return np.concatenate(forms)
