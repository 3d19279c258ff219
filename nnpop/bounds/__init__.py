"""Outward-rounded bounds on what each neuron receives over a set of inputs."""

from nnpop.bounds.equilibrium import bounds_toward
from nnpop.bounds.neurons import (
    BOUND_METHODS,
    bounds_so_far,
    complete_bounds,
    enclosed_outputs,
    first_unstable,
    neuron_bounds,
)

__all__ = [
    "BOUND_METHODS",
    "bounds_so_far",
    "bounds_toward",
    "complete_bounds",
    "enclosed_outputs",
    "first_unstable",
    "neuron_bounds",
]
