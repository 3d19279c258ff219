"""What a user may give for a network: a model, the path of its file, or a PyTorch module."""

import math
import os
import sys
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from momentsos import InputError
from momentsos.arrays import real_array
from momentsos.files.text import FilePath
from nnpop.model.domains import Domain
from nnpop.model.interfaces import network_for
from nnpop.model.models import Model
from nnpop.model.network import Network
from nnpop.model.properties import Property
from nnpop.model.source import Shape
from nnpop.readers.files import load
from nnpop.readers.pytorch import UnsuitedExampleError, from_torch, output_on_noise


class TorchModule(Protocol):
    """Stands for `torch.nn.Module`, as PyTorch need not be installed."""

    training: bool


ModelLike = Model | FilePath | TorchModule


def as_model(network: Any, like: Any = None, *, samples: Any = None) -> Model:
    """A model as it is, or that of a file or a PyTorch module.

    A module takes its input's shape from `samples`, which have a first axis more, or else from
    `like`: a domain or one input. With neither, its first layer must be a `Linear`.
    """
    if isinstance(network, Model):
        return network
    if isinstance(network, str | os.PathLike):
        return load(network)
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(network, torch.nn.Module):
        raise InputError(
            "expected a Network or a MonDEQ, the path of its file, or a PyTorch module, not "
            f"{type(network).__name__}"
        )
    if samples is not None:
        return _on_shape(network, (1, *real_array(samples, "x").shape[1:]))
    if like is None:
        return _on_shape(network, (1, _first_width(torch, network)))
    return _on_one_input(network, _input_shape(like) or (1,))


def as_model_for(prop: Property, first: Any, others: Mapping[str, Any] | None) -> Model:
    """The one model that a property is about. `others` has any later networks, by their names."""
    if not isinstance(others, Mapping | None):
        raise InputError("others must be a dict from names in the property to networks")
    shapes = {each.name: each.input_shape for each in prop.interfaces}
    model = as_model(first, np.zeros(next(iter(shapes.values()), len(prop.positions))))
    later = {
        name: as_model(network, np.zeros(shapes[name]) if name in shapes else None)
        for name, network in (others or {}).items()
    }
    return network_for(prop, model, later)


def _input_shape(like: Any) -> Shape:
    if isinstance(like, Domain):
        return max(like.shapes or [like.center.shape], key=math.prod)
    return real_array(like, "the input", allow_infinite=True).shape


def _on_shape(module: Any, shape: Shape) -> Network:
    try:
        return from_torch(module, np.zeros(shape))
    except UnsuitedExampleError as error:
        raise InputError(
            f"{error}. Its shape {shape} was taken from the other arguments; for another, or for "
            "several inputs, pass from_torch(module, example)"
        ) from None


def _first_width(torch: Any, module: Any) -> int:
    while type(module) is torch.nn.Sequential and len(module):
        module = module[0]
    if not isinstance(module, torch.nn.Linear):
        raise InputError(
            "nothing here gives the shape of the module's input; pass from_torch(module, example)"
        )
    return int(module.in_features)


def _on_one_input(module: Any, shape: Shape) -> Network:
    """A first axis of length 1 may be the batch, or a single channel."""
    batched = (1, *shape)
    if len(shape) == 1 or shape[0] > 1:
        return _on_shape(module, batched)
    plain_output = output_on_noise(module, shape)
    batched_output = output_on_noise(module, batched)
    if plain_output is None or batched_output is None:
        return _on_shape(module, shape if batched_output is None else batched)
    is_alike = plain_output.shape == batched_output.shape
    if not is_alike or not np.allclose(plain_output, batched_output, rtol=1e-4, atol=1e-6):
        raise InputError(
            f"the module computes one thing on the shape {shape} and another on {batched}; pass "
            "from_torch(module, example), with the batch axis in the example"
        )
    return _on_shape(module, shape)
