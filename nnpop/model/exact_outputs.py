"""A network's outputs as fractions, for the rare question that rounding errors leave open."""

from fractions import Fraction
from typing import Any

import numpy as np

from nnpop.model.activations import Relu
from nnpop.model.literals import fractions
from nnpop.model.models import Model
from nnpop.model.network import Network

_MOST_WEIGHTS = 50_000
"""Fractions for more would take seconds."""


def rational_outputs(model: Model, point: Any) -> Any:
    """The outputs at doubles or fractions, for a small ReLU network with exact weights; or None."""
    if not isinstance(model, Network):
        return None
    model = model.with_typed_leaks()
    leaks = [each.leak for each in model.activations if isinstance(each, Relu)]
    if (
        len(leaks) < len(model.activations)
        or sum(layer.weight.mid.nnz for layer in model.layers) > _MOST_WEIGHTS
        or any(layer.weight.radius.nnz or layer.bias.radius.any() for layer in model.layers)
    ):
        return None
    values: Any = fractions(point)
    for layer, leak in zip(model.layers, [*leaks, 1.0], strict=True):
        entries = layer.weight.mid.tocoo()
        received = fractions(layer.bias.mid)
        np.add.at(received, entries.row, fractions(entries.data) * values[entries.col])
        values = np.maximum(received, Fraction(leak) * received)
    return values
