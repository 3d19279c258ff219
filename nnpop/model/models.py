"""Either kind of model, and what is done alike to both."""

import math
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.rigorous import Enclosure
from nnpop.model.affine import Affine
from nnpop.model.mondeq import MonDEQ
from nnpop.model.network import Network

Model = Network | MonDEQ


def with_first_step(model: Model, step: Affine) -> Model:
    """As `preceded_by`, but with the nodes and neurons that a certificate's checker derives.

    The step may let a graph simplify, as x * y does where it feeds both the same input.
    """
    if isinstance(model, Network) and not model.graph.is_chain:
        return Network.of_graph(model.graph.preceded_by(step))
    return model.preceded_by(step)


def normalized(model: Model, mean: Enclosure, std: Enclosure) -> Model:
    """The model of (x - mean) / std, with a mean and a std for each input. It can be replayed."""
    scaling = Affine.diagonal(Enclosure.exact(np.ones(len(std.mid))) / std, -mean / std)
    wrapped = with_first_step(model, scaling)
    wrapped.source = model.source.after_normalizing(mean.mid, std.mid)
    return wrapped


def require_layout(model: Model, **inputs: Any) -> None:
    """Refuse any of these arrays, such as a ball's center, whose axes are not the model's."""
    for name, given in inputs.items():
        shape = getattr(given, "shape", None) or np.asarray(given, dtype=object).shape
        if math.prod(shape) == model.sizes[0]:
            model.source.sample_shape(tuple(shape), model.sizes[0], name)


def require_model(model: object) -> None:
    """Refuse all but a Network or a MonDEQ."""
    if not isinstance(model, Model):
        kind = type(model).__name__
        raise InputError(f"expected a Network or a MonDEQ, as from load(), not {kind}")
