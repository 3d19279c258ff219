"""Outward-rounded bounds on what each neuron receives over a set of inputs."""

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure
from nnpop.bounds.equilibrium import enclosed_state, equilibrium_bounds
from nnpop.bounds.feedforward import feedforward_bounds
from nnpop.model.activations import Interval
from nnpop.model.domains import Box, Domain, require_domain
from nnpop.model.mondeq import Model, MonDEQ, require_model
from nnpop.options import require_choice

BOUND_METHODS = ("interval", "crown", "optimized")


def neuron_bounds(model: Model, domain: Domain, method: str = "optimized") -> list[Interval]:
    """(lower, upper) for the pre-activations of each hidden layer, and last for the output.

    "interval" is interval arithmetic, "crown" propagates linear bounds, and "optimized" also tunes
    the slopes of those bounds. Each is at least as tight as the one before.
    """
    require_model(model)
    require_domain(domain, model.sizes[0])
    require_choice("method", method, BOUND_METHODS)
    bounds = equilibrium_bounds if isinstance(model, MonDEQ) else feedforward_bounds
    with np.errstate(all="ignore"):
        return bounds(model, domain, BOUND_METHODS.index(method))  # type: ignore[arg-type]


def enclosed_outputs(model: Model, point: Floats | Enclosure) -> Enclosure:
    """The exact outputs for one input, or for all in a small enclosure."""
    inputs = point if isinstance(point, Enclosure) else Enclosure.exact(point)
    if isinstance(model, MonDEQ):
        return model.head.enclose(enclosed_state(model, inputs))
    values = model.layers[0].enclose(inputs)
    for activation, layer in zip(model.activations, model.layers[1:], strict=True):
        values = layer.enclose(activation.enclose(values))
    if len(model.layers) < 4 or values.radius.max() <= 1e-11 * np.abs(values.mid).max():
        return values
    # The radii of plain intervals grow exponentially with depth.
    return Enclosure.between(*neuron_bounds(model, Box(inputs, inputs), "crown")[-1])
