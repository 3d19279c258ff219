"""A network as an instance of a sweep."""

import copy
from typing import Any

from momentsos.errors import InputError
from nnpop.certificates.written_out import written_out
from nnpop.model.models import Model
from nnpop.readers import as_model


def is_network(given: Any) -> bool:
    """A network can be called, and so can a PyTorch module, but neither is a function of a seed."""
    return isinstance(given, Model) or hasattr(given, "state_dict")


def required(keywords: dict[str, Any], name: str) -> Any:
    """An option that every cell needs, given for the whole sweep or in each of its settings."""
    if keywords.get(name) is None:
        raise InputError(f"give a {name}, for the whole sweep or in each of its settings")
    return keywords[name]


def loaded(given: Any, samples: Any = None) -> Model:
    """The network, whose input's shape the samples may give."""
    return copy.copy(as_model(given, samples=samples))


def content(network: Model) -> list[Any]:
    """A row also says what it is about, and its witness suits the model's precision."""
    return [written_out(network).content, network.source.function, network.source.dtype.__name__]
