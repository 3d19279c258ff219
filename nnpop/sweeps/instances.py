"""A network as an instance of a sweep."""

import copy
from typing import Any

from nnpop.certificates.written_out import written_out
from nnpop.model.models import Model
from nnpop.readers import as_model


def loaded(given: Any, samples: Any = None) -> Model:
    """The network, whose input's shape the samples may give."""
    return copy.copy(as_model(given, samples=samples))


def content(network: Model) -> list[Any]:
    """A row also says what it is about, and its witness suits the model's precision."""
    return [written_out(network).content, network.source.function, network.source.dtype.__name__]
