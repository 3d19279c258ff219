"""The Lagrangian bound on a linear function of the gradients and of what the neurons receive.

The equations g = W' h and a = W v + b get multipliers S and Q. With t = W S and w = W' Q, what is
left is a sum of terms t h - S g + w v - Q a, one for each neuron, and each is bounded alone. That
holds for any multipliers, so those of a search, or of a file, need no trust.
"""

from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats
from nnpop.bounds.jacobian.passes import Backward, dot


@dataclass(frozen=True)
class Coefficients:
    """Flat arrays with an axis for targets. Those on the inputs themselves are not read."""

    on_gradients: Floats
    on_received: Floats


def dual_bounds(backward: Backward, targets: Coefficients, multipliers: Coefficients) -> Floats:
    """An upper bound for each case and target. The inputs' rows of S are the targets' own."""
    wiring = backward.wiring
    forward = backward.forward
    assert forward is not None
    last = len(wiring.activations)
    on_gradients = {j: multipliers.on_gradients[rows] for j, rows in enumerate(wiring.rows)}
    on_gradients[0] = targets.on_gradients[wiring.rows[0]]
    on_signals: dict[int, Floats] = {}
    # Each term is a sum over rows, with the sum of their absolute values.
    terms = [dot(backward.errors[wiring.rows[j]], np.abs(each)) for j, each in on_gradients.items()]
    sizes = [backward.underflow[:, None]]
    for stage in reversed(range(last)):
        rows = wiring.rows[stage + 1]
        on_received = multipliers.on_received[rows]
        tangents = wiring.forward(stage, on_gradients)
        assert tangents is not None
        left = targets.on_gradients[rows] - on_gradients[stage + 1]
        parts = forward.outlines[stage].greatest(
            targets.on_received[rows] - on_received,
            on_signals.get(stage + 1),
            (tangents, left, backward.at(stage + 1)),
        )
        terms.append(parts.sum(axis=0) + np.tensordot(wiring.biases[stage].mid, on_received, 1))
        terms.append(dot(forward.errors[stage], np.abs(on_received)))
        sizes.append(np.abs(parts).sum(axis=0))
        wiring.backward(stage, on_received, on_signals)
    outputs = wiring.forward(last, on_gradients)
    assert outputs is not None
    terms += [dot(backward.heads, outputs), backward.underflow[:, None]]
    if last:
        terms += forward.on_inputs(on_signals[0])
    found = sum(terms) + wiring.rounding * (sum(map(np.abs, terms)) + sum(sizes))
    return np.where(found > -np.inf, found, np.inf)
