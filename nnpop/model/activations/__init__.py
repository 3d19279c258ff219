"""Activation functions: values, slopes, linear relaxations, and the names that files give them.

All that the package knows of an activation is in its class and its entry in `ACTIVATIONS`.
"""

from nnpop.model.activations.base import Activation, LinearRelaxation
from nnpop.model.activations.catalogue import (
    ACTIVATIONS,
    STORED_ACTIVATIONS,
    activation_of,
    activation_record,
    as_activation,
)
from nnpop.model.activations.elementary import Cosine, Reciprocal, Sine, Square
from nnpop.model.activations.piecewise import Abs, Clip, ParametricRelu, RationalRelu, Relu
from nnpop.model.activations.smooth import Elu, Gelu, Silu, Softplus, Tanh

__all__ = [
    "ACTIVATIONS",
    "STORED_ACTIVATIONS",
    "Abs",
    "Activation",
    "Clip",
    "Cosine",
    "Elu",
    "Gelu",
    "LinearRelaxation",
    "ParametricRelu",
    "RationalRelu",
    "Reciprocal",
    "Relu",
    "Silu",
    "Sine",
    "Softplus",
    "Square",
    "Tanh",
    "activation_of",
    "activation_record",
    "as_activation",
]
