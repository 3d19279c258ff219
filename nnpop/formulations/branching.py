"""The rule for branching with SDPs: which ReLU's choice, w = 0 or w = a, to split on."""

import numpy as np

import momentsos as ms
from momentsos.arrays import Bools, Floats
from nnpop.formulations.circuit import Circuit, Neuron


def least_decided(
    moments: ms.Moments,
    circuit: Circuit,
    values: ms.Polynomial,
    received: ms.Polynomial,
    weights: Floats,
    is_free: Bools,
) -> Neuron:
    """The free neuron that is furthest from both on and off, with the distances weighted.

    Each array has an entry for each neuron of the circuit, whose w is `values` and a `received`.
    """
    spreads = np.abs(moments(values**2)) * np.abs(moments((received - values) ** 2))
    chosen = np.where(is_free, np.nan_to_num(weights * np.sqrt(spreads)), -1).argmax()
    return int(circuit.layers[chosen]), int(circuit.neurons[chosen])
