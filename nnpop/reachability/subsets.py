"""Sublevel subsets that follow a network's layers.

As in Chen's thesis, cyclic windows of a layer join the neurons that read them. But a ReLU's
constraints involve all its inputs, so on a window they gain little. Here what a neuron receives
is a variable a of its own, which makes them local, and the neurons come in windows too.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

import momentsos as ms
from momentsos.rigorous import Enclosure
from nnpop import encodings
from nnpop.encodings import Constraints
from nnpop.formulations.lift import Lifted
from nnpop.model.activations import Interval, Relu
from nnpop.model.mondeq import Model

Rule = Callable[[ms.Site], list[list[str]]]
Item = TypeVar("Item")


def layered(
    model: Model, lifted: Lifted, bounds: Sequence[Interval], level: int
) -> tuple[Constraints, Rule]:
    """Constraints to add to the lifted ones, and the rule."""
    circuit = lifted.circuit
    is_relu = np.array([isinstance(each, Relu) for each in model.activations], dtype=bool)
    bent = np.flatnonzero(is_relu[circuit.layers])
    lower, upper = (
        (Enclosure.exact(end) / Enclosure.exact(lifted.units))[bent]
        for end in circuit.of_neurons(bounds[: len(is_relu)])
    )
    a = ms.variables("a", len(bent), lower=lower.lower, upper=upper.upper)
    constraints = [a == lifted.received[bent], *encodings.relu(a, lifted.z[bent])]
    inputs, values, received = (
        np.array(own.flat.variables.names) for own in (lifted.dx, lifted.z, a)
    )
    groups, subsets = [], []
    for layer in np.unique(circuit.layers[bent]):
        for window in _windows(np.flatnonzero(circuit.layers[bent] == layer).tolist(), level):
            groups.append(group := {*values[bent[window]].tolist(), *received[window].tolist()})
            is_read = circuit.inner.mid[bent[window], 1:].any(axis=0)
            read = [
                name for name in np.append(inputs, values)[is_read].tolist() if name not in group
            ]
            subsets += [group | set(own) for own in _windows(read, level)]
    names_of_a = set(received.tolist())

    def rule(site: ms.Site) -> list[list[str]]:
        """A local constraint goes on every subset that holds it; a definition of an a, or the
        ball, on the windows of neurons."""
        involved = {site.names[i] for i in site.variables}
        own = involved & names_of_a
        if len(involved) == 1 or (own and len(involved) == 2):
            chosen = [subset for subset in subsets if involved <= subset]
        elif own or involved <= set(inputs.tolist()):
            chosen = [group for group in groups if own <= group]
        else:
            chosen = []
        return [sorted(subset) for subset in chosen]

    return constraints, rule


def _windows(ring: list[Item], length: int) -> Iterator[list[Item]]:
    for start in range(len(ring) if length < len(ring) else 1):
        yield (ring + ring)[start : start + min(length, len(ring))]
