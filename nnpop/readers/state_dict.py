"""The parameters of the monDEQs of Winston and Kolter's monotone_op_net."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Floats, real_array
from momentsos.rigorous import Enclosure, as_typed, enclose_product
from nnpop.model.costs import require_weight_count
from nnpop.model.mondeq import MonDEQ
from nnpop.readers.conv_state_dict import convolutional_mondeq

_WEIGHTS = ("A.weight", "B.weight", "U.weight", "Wout.weight")
_BIASES = ("U.bias", "Wout.bias")


def from_state_dict(state: Mapping[str, Any], m: float, image_size: int | None = None) -> MonDEQ:
    """A `SingleFcNet`, `SingleConvNet` or `MultiConvNet`, with W = (1 - m) I - A'A + B - B'.

    The values may be tensors or arrays. A state dict does not store the m used in training, nor
    the side of a `SingleConvNet`'s square images.
    """
    if not isinstance(state, Mapping):
        raise InputError(f"expected a state dict, not {type(state).__name__}")
    if not isinstance(m, Real) or isinstance(m, bool) or not 0 < float(m) < math.inf:
        raise InputError(f"m must be a positive number, not {m!r}")
    injections = (_as_array(state[key], key) for key in state if _short_name(key) == "U.weight")
    if any(weights.ndim > 2 for weights in injections):
        arrays = {str(key): _as_array(value, key) for key, value in state.items()}
        return convolutional_mondeq(arrays, as_typed(m, "m"), image_size)
    if image_size is not None:
        raise InputError("image_size goes with a convolutional monDEQ")
    found = _parameters(state)
    return MonDEQ(
        _feedback(found["A.weight"], found["B.weight"], as_typed(m, "m")),
        found["U.weight"],
        found.get("U.bias"),
        found["Wout.weight"],
        found.get("Wout.bias"),
    )


def is_state_dict(keys: Iterable[str]) -> bool:
    """Whether these are the names of a monDEQ's parameters in PyTorch."""
    return "U.weight" in map(_short_name, keys)


def _short_name(key: str) -> str:
    """Without the wrappers' names: `mon.linear_module.U.weight` is `U.weight`."""
    return ".".join(str(key).split(".")[-2:])


def _parameters(state: Mapping[str, Any]) -> dict[str, Floats]:
    found = {}
    for key, value in state.items():
        if (name := _short_name(key)) not in _WEIGHTS + _BIASES or name in found:
            raise InputError(
                f"unexpected key {key!r}; a fully connected monDEQ has one key ending in each of "
                + ", ".join(_WEIGHTS + _BIASES)
            )
        found[name] = _as_array(value, key)
    if missing := [name for name in _WEIGHTS if name not in found]:
        raise InputError(f"the state dict has no key ending in {missing[0]}")
    return found


def _as_array(value: Any, key: str) -> Floats:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.double() if value.is_floating_point() else value
        value = value.numpy()
    return real_array(value, key)


def _feedback(a: Floats, b: Floats, m: Enclosure) -> Enclosure:
    if a.ndim != 2 or not a.size or b.shape != (a.shape[1],) * 2:
        raise InputError(
            f"mismatched shapes: A is {a.shape} and B is {b.shape}; both must be (hidden, hidden)"
        )
    require_weight_count(b.size)
    exact = Enclosure.exact
    diagonal = (exact(1.0) - m) * exact(np.eye(len(b)))
    return diagonal - enclose_product(exact(a.T), exact(a)) + exact(b) - exact(b.T)
