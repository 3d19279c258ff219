"""Neuron bounds for any model, within the budget that applies."""

from contextlib import suppress

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure
from momentsos.runtime.budget import OutOfTimeError, Stopped, checkpoint
from momentsos.validation import require_choice
from nnpop.bounds.equilibrium import equilibrium_bounds
from nnpop.bounds.feedforward import Sweep, sweeps
from nnpop.bounds.monotonicity import enclosed_state
from nnpop.bounds.version1 import version_1_bounds
from nnpop.model.domains import Box, Domain, require_domain
from nnpop.model.intervals import Interval
from nnpop.model.models import Model
from nnpop.model.mondeq import MonDEQ
from nnpop.model.network import Network
from nnpop.readers import ModelLike, as_model

BOUND_METHODS = ("interval", "crown", "optimized")
_LEAST_DEPTH_FOR_CROWN = 4
_MOST_RELATIVE_RADIUS = 1e-11
"""The radii of plain intervals grow exponentially with depth. Past this, a point takes CROWN."""


def neuron_bounds(model: ModelLike, domain: Domain, method: str = "optimized") -> list[Interval]:
    """(lower, upper) for the pre-activations of each hidden layer, and last for the output.

    "interval" is interval arithmetic, "crown" propagates linear bounds, and "optimized" also tunes
    the slopes of those bounds. Each is at least as tight as the one before. Where a `Budget` cuts
    the work short, the bounds are weaker but still hold.
    """
    return bounds_so_far(as_model(model, domain), domain, method)[0]


def bounds_so_far(
    model: Model, domain: Domain, method: str = "optimized"
) -> tuple[list[Interval], Stopped]:
    """The bounds of `neuron_bounds`, and why the work on them ended."""
    bounds, failure = _attempt(model, domain, method)
    return bounds, Stopped.by(failure) if failure else Stopped.CONVERGED


def complete_bounds(model: Model, domain: Domain, method: str = "optimized") -> list[Interval]:
    """Those that a certificate of version 1 rests on. If they exceed the budget, this raises."""
    if method == "optimized" and isinstance(model, Network):
        require_domain(domain, model.sizes[0])
        return version_1_bounds(model, domain)
    bounds, failure = _attempt(model, domain, method)
    if failure:
        raise failure
    return bounds


def _attempt(model: Model, domain: Domain, method: str) -> tuple[list[Interval], Exception | None]:
    require_domain(domain, model.sizes[0])
    require_choice("method", method, BOUND_METHODS)
    if isinstance(model, MonDEQ):
        with np.errstate(all="ignore"):
            return equilibrium_bounds(model, domain, method)
    last = sweeps(model, domain, method)[-1]
    return last.bounds, last.failure


def enclosed_outputs(model: Model, point: Floats | Enclosure) -> Enclosure:
    """The exact outputs for one input, or for all in a small enclosure.

    No deadline stops it, but with no time left a deep network's are as wide as intervals make them.
    """
    inputs = point if isinstance(point, Enclosure) else Enclosure.exact(point)
    if isinstance(model, MonDEQ):
        return model.head.enclose(enclosed_state(model, inputs))
    signals = [inputs]
    for stage, activation in zip(model.stages, model.activations, strict=False):
        signals.append(activation.enclose(stage.enclose(signals)))
    values = model.stages[-1].enclose(signals)
    is_narrow = values.radius.max() <= _MOST_RELATIVE_RADIUS * np.abs(values.mid).max()
    if is_narrow or len(model.stages) < _LEAST_DEPTH_FOR_CROWN:
        return values
    with np.errstate(all="ignore"), suppress(OutOfTimeError):
        checkpoint()
        values = Enclosure.between(*Sweep(model, Box(inputs, inputs), "point").bounds[-1])
    return values


def first_unstable(model: Model, domain: Domain) -> int:
    """How many neurons of the first layer are unstable; 0 for a monDEQ.

    That takes one pass over this layer, and no bounds on the whole model can leave fewer.
    """
    if isinstance(model, MonDEQ) or not model.activations:
        return 0
    (bounds,) = neuron_bounds(Network.of(model.sizes[0], [model.entry]), domain, "crown")
    return int(np.count_nonzero(model.activations[0].is_unstable(bounds)))
