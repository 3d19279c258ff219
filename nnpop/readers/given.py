"""What a user may give for a network: a model, the path of its file, or a PyTorch module."""

import os
import sys
from typing import Any, Protocol

import numpy as np

from momentsos import InputError
from momentsos.files.text import FilePath
from nnpop.model.domains import Domain
from nnpop.model.models import Model
from nnpop.model.network import Network
from nnpop.model.source import Shape
from nnpop.readers.files import load
from nnpop.readers.pytorch import from_torch, output_on_noise


class TorchModule(Protocol):
    """Stands for `torch.nn.Module`, as PyTorch need not be installed."""

    training: bool


ModelLike = Model | FilePath | TorchModule


def as_model(network: Any, like: Any = None, *, samples: Any = None) -> Model:
    """A model as it is, or that of a file or a PyTorch module.

    A module takes its input's shape from `samples`, which have a first axis more, or else from
    `like`, a domain or one input. With neither, it must be a sequence that begins with `Linear`.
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
        return from_torch(network, np.zeros((1, *np.shape(samples)[1:])))
    if like is None:
        return from_torch(network, np.zeros((1, _first_width(torch, network))))
    shapes = like.shapes or [like.center.shape] if isinstance(like, Domain) else [np.shape(like)]
    return _on_one_input(network, tuple(max(shapes, key=np.prod)) or (1,))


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
        return from_torch(module, np.zeros(batched))
    plain_output = output_on_noise(module, shape)
    batched_output = output_on_noise(module, batched)
    if plain_output is None or batched_output is None:
        return from_torch(module, np.zeros(shape if batched_output is None else batched))
    is_alike = plain_output.shape == batched_output.shape
    if not is_alike or not np.allclose(plain_output, batched_output, rtol=1e-4, atol=1e-6):
        raise InputError(
            f"the module computes one thing on the shape {shape} and another on {batched}; pass "
            "from_torch(module, example), with the batch axis in the example"
        )
    return from_torch(module, np.zeros(shape))
