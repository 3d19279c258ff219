"""The names that users and certificates give to activations."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from momentsos import InputError
from nnpop.model.activations.base import Activation
from nnpop.model.activations.elementary import Cosine, Reciprocal, Sine, Square
from nnpop.model.activations.piecewise import Abs, Clip, ParametricRelu, Relu
from nnpop.model.activations.smooth import Elu, Gelu, Silu, Softplus, Tanh

ACTIVATIONS: dict[str, Activation] = {
    "relu": Relu(),
    "leaky_relu": Relu(0.01),
    "relu6": Clip(0, 6),
    "hardtanh": Clip(-1, 1),
    "abs": Abs(),
    "tanh": Tanh(),
    "sigmoid": Tanh(is_sigmoid=True),
    "elu": Elu(),
    "softplus": Softplus(),
    "gelu": Gelu(),
    "gelu_tanh": Gelu(is_approximate=True),
    "silu": Silu(),
    "square": Square(),
    "sin": Sine(),
    "cos": Cosine(),
}
"""By the names that a user gives."""
_KINDS = {each.kind: each for each in (*ACTIVATIONS.values(), ParametricRelu(0.25), Reciprocal())}
STORED_ACTIVATIONS: dict[str, dict[str, Any]] = {
    kind: activation.parameters for kind, activation in _KINDS.items()
}
"""The fields of each kind in a certificate, with their layouts."""


def as_activation(given: Any) -> Activation:
    """The activation of that name, or an activation as it is."""
    if isinstance(given, Activation):
        return given
    if not isinstance(given, str) or given.lower() not in ACTIVATIONS:
        raise InputError(f"an activation must be one of {', '.join(ACTIVATIONS)}, not {given!r}")
    return ACTIVATIONS[given.lower()]


def activation_record(activation: Activation) -> dict[str, Any]:
    """What a certificate stores. A user's own class is refused, as no checker would know it."""
    if type(activation) not in map(type, _KINDS.values()):
        raise InputError(f"a certificate cannot hold the activation {type(activation).__name__}")
    values = {name: getattr(activation, name) for name in activation.parameters}
    return {"kind": activation.kind} | values


def activation_of(record: Mapping[str, Any]) -> Activation:
    """The activation that a record with the layout of `STORED_ACTIVATIONS` stands for."""
    known: Any = _KINDS[record["kind"]]
    return as_activation(replace(known, **{name: record[name] for name in known.parameters}))
