"""NumPy archives: numbered layers, a monDEQ's matrices, or a monDEQ's state dict."""

import re
from pathlib import Path
from typing import Any

from momentsos import InputError
from nnpop.model.activations import Activation
from nnpop.model.costs import require_weight_count
from nnpop.model.models import Model
from nnpop.model.mondeq import MonDEQ
from nnpop.model.network import Network
from nnpop.readers.archives import read_arrays
from nnpop.readers.guards import refuse_option
from nnpop.readers.state_dict import from_state_dict, is_state_dict

_MONDEQ_NAMES = ("W", "U", "u", "C", "c")


def read_npz(file: Path, activation: Activation | None, m: float | None) -> Model:
    """The model of an archive. The names of its arrays say which kind it is."""
    arrays = read_arrays(file, require_weight_count, ".onnx, .nnet, .mat and .npz")
    has_state = is_state_dict(arrays)
    if not has_state:
        refuse_option("m", m, "the file holds no state dict of a monDEQ")
        if not {"W", "U"} <= set(arrays):
            return _network(arrays, activation)
    refuse_option("activation", activation, "a monDEQ's is always ReLU")
    if not has_state:
        return _mondeq(arrays)
    if m is None:
        raise InputError("a monDEQ's state dict does not store m; give the m it was trained with")
    image_size = arrays.pop("image_size", None)
    return from_state_dict(arrays, m, None if image_size is None else image_size.tolist())


def _mondeq(arrays: dict[str, Any]) -> MonDEQ:
    if "C" not in arrays or set(arrays) - set(_MONDEQ_NAMES):
        raise InputError(
            f"a monDEQ has the arrays W, U, C and optionally u, c, but found {', '.join(arrays)}"
        )
    return MonDEQ(*map(arrays.get, _MONDEQ_NAMES))


def _network(arrays: dict[str, Any], activation: Activation | None) -> Network:
    weights = _numbered(arrays, "w")
    biases = _numbered(arrays, "b")
    first = min(weights, default=1)
    layers = range(first, first + len(weights))
    if not weights or first > 1 or set(weights) != set(layers) or set(biases) - set(layers):
        found = ", ".join(arrays) or "none"
        raise InputError(
            f"expected arrays W1, b1, W2, b2, ..., or a monDEQ's W, U, u, C, c, but found {found}"
        )
    # Any other array might change the function, as an activation's name would.
    if unknown := [name for name in arrays if not re.fullmatch("[wWbB]_?[0-9]{1,6}", name)]:
        raise InputError(f"unknown array {unknown[0]!r}; expected only W1, b1, W2, b2, ...")
    offsets = [biases.get(k) for k in layers]
    return Network([weights[k] for k in layers], offsets, activation or "relu")


def _numbered(arrays: dict[str, Any], letter: str) -> dict[int, Any]:
    found: dict[int, Any] = {}
    for name, array in arrays.items():
        if match := re.fullmatch(letter + "_?([0-9]{1,6})", name, re.IGNORECASE):
            if int(match[1]) in found:
                raise InputError(f"the array {name} is given twice, under two spellings")
            found[int(match[1])] = array
    return found
