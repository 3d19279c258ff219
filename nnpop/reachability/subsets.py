"""Sublevel subsets that follow a network's layers.

As in Chen's thesis, cyclic windows of a layer join the neurons that read them. But a ReLU's
constraints involve all its inputs, so on a window they gain little. Here what a neuron receives
is a variable a of its own, which makes them local, and the neurons come in windows too.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

import momentsos as ms
from momentsos.rigorous import Enclosure
from momentsos.runtime.budget import checkpoint
from nnpop import encodings
from nnpop.encodings import Constraints
from nnpop.formulations.lift import Lifted
from nnpop.model.intervals import Interval

Rule = Callable[[ms.Site], list[list[str]]]
Item = TypeVar("Item")

_BYTES_PER_NAME = 100
"""What a member of a Python set takes."""


def layered(lifted: Lifted, bounds: Sequence[Interval], level: int) -> tuple[Constraints, Rule]:
    """Constraints to add to the lifted ones, and the rule that gives the subsets."""
    circuit = lifted.circuit
    relus = np.flatnonzero(lifted.is_relu)
    lower, upper = (
        (Enclosure.exact(end) / Enclosure.exact(lifted.units))[relus]
        for end in circuit.of_neurons(bounds)
    )
    a = ms.variables("a", len(relus), lower=lower.lower, upper=upper.upper)
    constraints = [a == lifted.received[relus], *encodings.relu(a, lifted.z[relus])]
    names = np.array(lifted.names)
    inputs = set(names[: circuit.inputs].tolist())
    values = names[circuit.inputs + relus]
    received = np.array(a.flat.variables.names)
    members = 3 * min(level, len(names)) * int(np.count_nonzero(circuit.inner.mid))
    checkpoint(size=_BYTES_PER_NAME * members, what="the subsets")
    groups = []
    subsets = []
    for layer in np.unique(circuit.layers[relus]):
        for window in _windows(np.flatnonzero(circuit.layers[relus] == layer).tolist(), level):
            checkpoint()
            group = {*values[window].tolist(), *received[window].tolist()}
            groups.append(group)
            is_read = circuit.inner.mid[relus[window], 1:].any(axis=0)
            read = [name for name in names[is_read].tolist() if name not in group]
            subsets += [group | set(sources) for sources in _windows(read, level)]
    names_of_a = set(received.tolist())

    def rule(site: ms.Site) -> list[list[str]]:
        """A local constraint goes on every subset that holds it.

        A definition of an a, and the ball, go on the windows of neurons.
        """
        checkpoint()
        involved = {site.names[i] for i in site.variables}
        of_a = involved & names_of_a
        if len(involved) == 1 or (of_a and len(involved) == 2):
            return [sorted(subset) for subset in subsets if involved <= subset]
        if of_a or involved <= inputs:
            return [sorted(group) for group in groups if of_a <= group]
        return []

    return constraints, rule


def _windows(ring: list[Item], length: int) -> list[list[Item]]:
    """All runs of that length around the ring, or the whole ring if it is no longer."""
    if length >= len(ring):
        return [ring]
    wrapped = ring + ring[:length]
    return [wrapped[start : start + length] for start in range(len(ring))]
