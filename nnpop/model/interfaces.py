"""The one network that a property is about, where its file names several or ties inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentsos import InputError
from momentsos.arrays import Floats, Ints
from nnpop.model.affine import Affine
from nnpop.model.graph import INPUT, Concatenation, Graph
from nnpop.model.models import Model, with_first_step
from nnpop.model.network import Network
from nnpop.model.properties import Interface, Property
from nnpop.model.source import Source


def network_for(prop: Property, first: Model, others: Mapping[str, Model]) -> Model:
    """It takes the property's inputs, and gives the outputs of all declared networks in turn.

    `first` is the one that is declared first, and `others` has the later ones by their names.
    """
    models = _declared(prop.interfaces, first, others)
    if len(models) == 1 and prop.copies is None:
        return first
    sizes = [model.sizes[0] for model in models]
    if sum(sizes) != len(prop.positions):
        raise InputError(
            f"the property has {len(prop.positions)} inputs, but the network has {sum(sizes)}"
        )
    reads = np.split(prop.positions, np.cumsum(sizes)[:-1])
    choices = [Affine.selection(each, prop.inputs) for each in reads]
    if len(models) == 1:
        joined = with_first_step(first, choices[0])
    else:
        _require_separate_rows(prop, models)
        joined = _side_by_side(models, choices)
    joined.source = _joined_source([model.source for model in models], reads)
    return joined


def _declared(
    interfaces: Sequence[Interface], first: Model, others: Mapping[str, Model]
) -> list[Model]:
    """The model of each declaration. Its sizes and its input's axes must be the declared ones."""
    named = [each.name for each in interfaces[1:] if each.equal_to is None]
    for name in others.keys() - named:
        expected = ", ".join(named) or "none"
        raise InputError(f"the property needs no other network {name!r}; it needs {expected}")
    for name in set(named) - others.keys():
        raise InputError(
            f"the property is about a network {name} too; give it in others, or by --other"
        )
    models = [first]
    for interface in interfaces[1:]:
        same = interface.equal_to
        models.append(others[interface.name] if same is None else models[same])
    for interface, model in zip(interfaces, models, strict=False):
        if (sizes := interface.sizes) != (model.sizes[0], model.sizes[-1]):
            raise InputError(
                f"the property declares {interface.name} with {sizes[0]} inputs and {sizes[1]} "
                f"outputs, but the network has {model.sizes[0]} and {model.sizes[-1]}"
            )
        if len(interface.inputs) == 1:
            (tensor,) = interface.inputs
            model.source.sample_shape(tensor.shape, tensor.size, tensor.name)
    return models


def _require_separate_rows(prop: Property, models: Sequence[Model]) -> None:
    """A final step that is left out keeps the order of outputs only within its own network."""
    owners = np.repeat(np.arange(len(models)), [model.sizes[-1] for model in models])
    rows = (row for region in prop.regions for clause in region.clauses for row in clause.weights)
    left_out = [model.source for model in models if model.source.is_left_out]
    if left_out and any(len(set(owners[row != 0])) > 1 for row in rows):
        raise InputError(
            f"this property would be misjudged: a network gives {left_out[0].function}, which "
            "cannot be compared with the outputs of another"
        )


def _side_by_side(models: Sequence[Model], choices: Sequence[Affine]) -> Network:
    graph = Graph(choices[0].shape[1])
    outputs = []
    for model, choice in zip(models, choices, strict=True):
        if not isinstance(model, Network):
            raise InputError("a property about several networks cannot take a monDEQ")
        outputs.append(graph.include(model.graph, graph.add(choice, INPUT)))
    graph.add(Concatenation(), *outputs)
    return Network.of_graph(graph)


def _joined_source(sources: Sequence[Source], reads: Sequence[Ints]) -> Source:
    """A counterexample is of the narrowest of the models' types, so that each can take it."""
    can_replay = all(source.can_replay for source in sources)
    return replace(
        max(sources, key=lambda source: source.is_left_out).without_replay(),
        shape=None,
        dtype=min((source.dtype for source in sources), key=lambda kind: np.dtype(kind).itemsize),
        runner=_InTurn(sources, reads) if can_replay else None,
        files=tuple(file for source in sources for file in source.files),
        remarks=tuple(dict.fromkeys(remark for source in sources for remark in source.remarks)),
    )


@dataclass(frozen=True, eq=False)
class _InTurn:
    """Runs each model on the inputs that it reads."""

    sources: Sequence[Source]
    reads: Sequence[Ints]

    def __call__(self, point: NDArray[Any]) -> Floats:
        pairs = zip(self.sources, self.reads, strict=True)
        return np.concatenate([source.replay(point[read]) for source, read in pairs])
