"""A controller and a linear plant as one network, of which every question can be asked."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

from momentsos import InputError, TooLargeError
from momentsos.rigorous import Enclosure, untraced
from nnpop.model.activations import Clip
from nnpop.model.affine import Affine
from nnpop.model.graph import INPUT, Concatenation, Graph, Sum
from nnpop.model.literals import spread, typed
from nnpop.model.models import Model
from nnpop.model.network import Network
from nnpop.model.source import Source

MOST_STEPS = 1_000
_MOST_UNROLLED = 200
"""Each stage reads all earlier steps, so the network's size grows with the square."""


class ClosedLoop(Network):
    """The network that takes a state to the next one."""

    @staticmethod
    def of_plant(controller: Model, plant: tuple[Any, Any, Any], clip: Any) -> ClosedLoop:
        """x -> A x + B clip(controller(x)) + c, for the `plant` (A, B, c)."""
        if not isinstance(controller, Network):
            raise InputError("a controller must be a feed-forward network, not a monDEQ")
        if controller.drops_last_step:
            raise InputError(
                f"this loop would be misjudged: the controller gives {controller.source.function}"
            )
        drift, gain = _plant(*plant, controller.sizes[0], controller.sizes[-1])
        graph = Graph(controller.sizes[0])
        control = graph.include(controller.graph, INPUT)
        if clip is not None:
            control = _clipped(graph, control, clip)
        graph.add(Sum(), graph.add(drift, INPUT), graph.add(gain, control))
        loop = ClosedLoop.__new__(ClosedLoop)
        loop._define(graph)
        loop.source = Source(files=controller.source.files, remarks=controller.source.remarks)
        return loop

    def after(self, steps: int) -> Network:
        """The network that takes a state to the one that many steps later."""
        return repeated(self, steps)


def repeated(network: Network, steps: int) -> Network:
    """The network that applies this one that many times."""
    return _with_source(_copies(network, steps)[0], network)


def trajectory(network: Network, steps: int) -> Network:
    """The network whose outputs are the states after 1, 2, ... steps, one after another."""
    graph, states = _copies(network, steps)
    graph.add(Concatenation(), *states)
    return _with_source(graph, network)


def require_steps(network: Model, steps: Any, most: int = MOST_STEPS) -> None:
    """Refuse a network that cannot be applied that many times, each to the result of the last."""
    if not isinstance(steps, Integral) or isinstance(steps, bool) or int(steps) < 1:
        raise InputError(f"steps must be a positive whole number, not {steps!r}")
    if int(steps) > most:
        raise TooLargeError(f"{steps} steps are past the limit of {most:,}")
    if not isinstance(network, Network) or network.sizes[0] != network.sizes[-1]:
        raise InputError(
            "steps go with a closed loop, or a feed-forward network with as many outputs as inputs"
        )
    if network.drops_last_step:
        raise InputError(f"steps would be misjudged: the network gives {network.source.function}")


def _copies(network: Network, steps: int) -> tuple[Graph, list[int]]:
    """A graph that applies the network again and again, and the node of each result."""
    require_steps(network, steps, _MOST_UNROLLED)
    graph = Graph(network.sizes[0])
    states = [INPUT]
    for _ in range(int(steps)):
        states.append(graph.include(network.graph, states[-1]))
    return graph, states[1:]


def _with_source(graph: Graph, step: Model) -> Network:
    network = Network.of_graph(graph)
    network.source = Source(files=step.source.files, remarks=step.source.remarks)
    return network


def _plant(a: Any, b: Any, c: Any, states: int, controls: int) -> tuple[Affine, Affine]:
    """x -> A x + c, and u -> B u. Their numbers mean what was typed."""
    drift = _matrix(a, "A", (states, states))
    gain = _matrix(b, "B", (states, controls))
    shift = typed(0.0 if c is None else c, "c")
    if shift.mid.size not in (1, states):
        raise InputError(f"c needs an entry for each of {states} states, not {shift.mid.size}")
    return Affine.of(drift, untraced(spread(shift, states))), Affine.of(gain)


def _matrix(given: Any, name: str, shape: tuple[int, int]) -> Enclosure:
    """It may also be given flat, row after row."""
    numbers = typed(given, name)
    is_flat = numbers.mid.ndim < 2 and numbers.mid.size == shape[0] * shape[1]
    if not is_flat and numbers.mid.shape != shape:
        raise InputError(
            f"for this controller {name} must be {shape[0]} by {shape[1]}, not {numbers.mid.shape}"
        )
    return Enclosure(numbers.mid.reshape(shape), numbers.radius.reshape(shape))


def _clipped(graph: Graph, control: int, clip: Any) -> int:
    size = graph.nodes[control].size
    limits = typed(clip, "clip", allow_infinite=True)
    if limits.mid.shape not in ((2,), (1, 2), (size, 2), (2 * size,)):
        raise InputError(f"clip must be a pair (lower, upper), or one for each of {size} controls")
    for lower, upper in limits.mid.reshape(-1, 2).tolist():
        if lower > upper or lower == np.inf or upper == -np.inf:
            raise InputError(f"clip has the pair ({lower}, {upper}), but each is (lower, upper)")
    clipped = graph.add(Clip(*limits.mid.reshape(-1, 2).T), control)
    if not limits.radius.any():
        return clipped
    # A limit that is no double moves the control by no more than its own rounding error.
    errors = np.broadcast_to(limits.radius.reshape(-1, 2).max(axis=1), size)
    room = Affine.diagonal(Enclosure.exact(np.ones(size)), Enclosure(np.zeros(size), errors.copy()))
    return graph.add(room, clipped)
