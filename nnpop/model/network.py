"""Feed-forward networks: chains of layers, and any other graph without a cycle."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence, Sized
from itertools import pairwise
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from momentsos import InputError
from momentsos.arrays import Floats, Ints, real_array
from momentsos.rigorous import Enclosure
from momentsos.rigorous.products import Matrix
from nnpop.model.activations import Activation, Relu, Tanh, as_activation
from nnpop.model.affine import Affine
from nnpop.model.composites import Sorting
from nnpop.model.graph import INPUT, Graph, Operation, Sum
from nnpop.model.lowering import lowered
from nnpop.model.simplification import scaling, simplified
from nnpop.model.source import FinalStep, Source
from nnpop.model.stages import Stage


def as_inputs(inputs: ArrayLike, size: int) -> Floats:
    """A user's array as one input, or as one in each row."""
    values = real_array(inputs, "the input")
    if values.shape[-1:] != (size,):
        raise InputError(f"the network takes {size} inputs, not shape {values.shape}")
    return values


def one_input(point: ArrayLike, size: int) -> Floats:
    """Exactly one input, as a vector."""
    values = as_inputs(point, size)
    if values.size != size:
        raise InputError(f"expected one input, not shape {values.shape}")
    return values.ravel()


def covering_leaks(steps: Sequence[Operation]) -> list[Operation]:
    """Steps whose bounds also hold for each leak as it was typed. A layer follows each activation.

    The typed leak changes a neuron's value by a tiny share, as a change of the next weights would.
    """
    covering = list(steps)
    for position, (step, following) in enumerate(pairwise(steps), 1):
        if isinstance(step, Relu) and step.leak_error:
            assert isinstance(following, Affine)
            covering[position] = following.widened(step.leak_error)
    return covering


class Network:
    """W_L s(... s(W_1 x + b_1) ...) + b_L, with each W of shape (outputs, inputs), dense or sparse.

    Results hold for the function on real numbers that these weights define. A bias of None is zero.
    `activation` is one for all hidden layers, or a list, which may have one for the last too.
    """

    graph: Graph
    """The operations as they were given, but for those that repeat or cancel."""
    stages: list[Stage]
    """What each hidden layer receives, and last the output."""
    activations: list[Activation]
    """One for each hidden layer."""
    source: Source
    """What is known of the model that it was read from."""

    def __init__(
        self,
        weights: Sequence[Any],
        biases: Sequence[ArrayLike | None] | None = None,
        activation: str | Activation | Sequence[str | Activation] = "relu",
    ) -> None:
        if not isinstance(weights, Sized) or not isinstance(biases, Sized | None):
            raise InputError("the weights, and the biases, must be lists with one for each layer")
        count = len(weights)
        if not count:
            raise InputError("a network needs at least one layer")
        if biases is not None and len(biases) != count:
            raise InputError(f"{count} weight matrices need as many biases, not {len(biases)}")
        if not isinstance(activation, list | tuple):
            only = cast("str | Activation", activation)
            activation = [only if _is_max_min(only) else as_activation(only)] * (count - 1)
        if len(activation) not in (count - 1, count):
            raise InputError(
                f"{count} layers need {count - 1} or {count} activations, not {len(activation)}"
            )
        layers: list[Affine] = []
        for number, matrix in enumerate(weights, 1):
            bias = None if biases is None else biases[number - 1]
            layer = Affine.of(matrix, bias, (f"W{number}", f"b{number}"))
            if layers and layer.shape[1] != layers[-1].shape[0]:
                raise InputError(
                    f"mismatched shapes: W{number - 1} is {layers[-1].shape} and W{number} is "
                    f"{layer.shape}; each must be (outputs, inputs)"
                )
            layers.append(layer)
        if len(activation) == count:
            layers.append(Affine.identity(layers[-1].shape[0]))
        steps: list[Operation] = [layers[0]]
        for given, layer in zip(activation, layers[1:], strict=True):
            steps += [_activation_step(given, layer.shape[1]), layer]
        self._define(Graph.chain(layers[0].shape[1], covering_leaks(steps)))

    @staticmethod
    def of(inputs: int, steps: Iterable[Operation], origin: str = "") -> Network:
        """The chain of these steps. Affine ones in a row are folded, with rounding enclosed."""
        return Network.of_graph(Graph.chain(inputs, steps, origin))

    @staticmethod
    def of_graph(graph: Graph) -> Network:
        """The network whose outputs are the graph's last node."""
        network = Network.__new__(Network)
        network._define(graph)
        return network

    def _define(self, graph: Graph) -> None:
        self.graph = simplified(graph)
        self.stages, self.activations = lowered(self.graph)
        self.source = Source(self._final_step())

    def _final_step(self) -> FinalStep:
        """Whether the outputs are probabilities: the last sigmoid's values, or made of them."""
        if not self.activations or not isinstance(last := self.activations[-1], Tanh):
            return FinalStep.NONE
        if list(self.stages[-1].terms) != [len(self.activations)]:
            return FinalStep.NONE
        (head,) = self.stages[-1].terms.values()
        weights = head.weight.mid
        is_selection = (np.diff(weights.indptr) == 1).all() and (weights.data == 1).all()
        if last.is_sigmoid and is_selection and not head.bias.mid.any():
            return FinalStep.SIGMOID
        ends = np.full(weights.shape[1], np.inf)
        outputs = head.enclose(Enclosure.between(last(-ends), last(ends)))
        is_probability = np.allclose([outputs.mid, outputs.radius], 0.5, rtol=0, atol=1e-6)
        return FinalStep.SIGMOID_MIX if is_probability else FinalStep.NONE

    @property
    def notes(self) -> tuple[str, ...]:
        """How this function differs from the model that it was read from."""
        return self.source.notes

    @property
    def drops_last_step(self) -> bool:
        """Whether the model has a final step, such as a softmax, that is left out here."""
        return self.source.is_left_out

    @property
    def replay(self) -> Callable[[Floats], Floats] | None:
        """Runs the model itself, in its own precision, if it is at hand."""
        return self.source.replay if self.source.can_replay else None

    @property
    def input_type(self) -> type:
        """The float type of the model's input."""
        return self.source.dtype

    @property
    def is_chain(self) -> bool:
        """Whether each layer reads the one before it, and no other."""
        return all(list(stage.terms) == [number] for number, stage in enumerate(self.stages))

    @property
    def layers(self) -> list[Affine]:
        """Those of a chain. Other networks have none, so that no skip connection is overlooked."""
        if not self.is_chain:
            raise InputError("this takes a chain of layers, and the network has skip connections")
        return [stage.terms[number] for number, stage in enumerate(self.stages)]

    @property
    def steps(self) -> list[Affine | Activation]:
        """The layers of a chain and the activations, in turn."""
        first, *others = self.layers
        return [
            first,
            *(step for pair in zip(self.activations, others, strict=True) for step in pair),
        ]

    @property
    def weights(self) -> list[Matrix]:
        """Each layer's W, dense or sparse."""
        return [layer.matrix for layer in self.layers]

    @property
    def biases(self) -> list[Floats]:
        """Each layer's b."""
        return [layer.bias.mid for layer in self.layers]

    @property
    def sizes(self) -> tuple[int, ...]:
        """The widths of the input, the hidden layers and the output."""
        return (self.entry.shape[1], *(stage.size for stage in self.stages))

    @property
    def entry(self) -> Affine:
        """What the first stage makes of the inputs. Later stages may read them too."""
        return self.stages[0].terms[0]

    def followed_by(self, step: Affine) -> Network:
        """The network that applies an affine step to this one's outputs."""
        stages = [*self.stages[:-1], self.stages[-1].followed_by(step)]
        return self._derived(self.graph.followed_by(step), stages)

    def outputs(self, chosen: Ints) -> Network:
        """The network of the chosen outputs alone."""
        graph = self.graph.followed_by(Affine.selection(chosen, self.sizes[-1]))
        return self._derived(graph, [*self.stages[:-1], self.stages[-1].rows(chosen)])

    def preceded_by(self, step: Affine) -> Network:
        """The network that applies an affine step to its inputs, and then this one."""
        stages = [
            Stage({each: term if each else term.after(step) for each, term in stage.terms.items()})
            for stage in self.stages
        ]
        return self._derived(self.graph.preceded_by(step), stages)

    def _derived(self, graph: Graph, stages: list[Stage]) -> Network:
        network = copy.copy(self)
        network.graph = graph
        network.stages = stages
        network.source = self.source.without_replay()
        return network

    def __add__(self, other: Network) -> Network:
        """The sum of two networks' outputs, at one input."""
        return self._combined(other, 1) if isinstance(other, Network) else NotImplemented

    def __sub__(self, other: Network) -> Network:
        """The difference of two networks' outputs, at one input. What they share cancels."""
        return self._combined(other, -1) if isinstance(other, Network) else NotImplemented

    def _combined(self, other: Network, sign: int) -> Network:
        inputs, *_, outputs = self.sizes
        if (other.sizes[0], other.sizes[-1]) != (inputs, outputs):
            raise InputError(f"{self} and {other} differ in their numbers of inputs or outputs")
        graph = Graph(inputs)
        first = graph.include(self.graph, INPUT)
        second = graph.include(other.graph, INPUT)
        graph.add(Sum(), first, graph.add(scaling(sign, outputs), second))
        network = Network.of_graph(graph)
        network.source = self.source.combined_with(other.source, inputs)
        return network

    @property
    def content(self) -> list[Any]:
        """All that defines the function. Journals hold a fingerprint of it."""
        parts = self.layers if self.is_chain else self.stages
        return [repr(self.activations), *(part.content for part in parts)]

    def preactivations(self, inputs: Floats) -> list[Floats]:
        """What each stage gives; the last is the output."""
        signals = [inputs]
        found = []
        for stage, activation in zip(self.stages, self.activations, strict=False):
            found.append(stage(signals))
            signals.append(activation(found[-1]))
        return [*found, self.stages[-1](signals)]

    def __call__(self, inputs: ArrayLike) -> Floats:
        """The output for one input, or for each row."""
        return self.preactivations(as_inputs(inputs, self.sizes[0]))[-1]

    def jacobian(self, point: ArrayLike) -> Floats:
        """The derivative at one input. A ReLU at its kink counts as off."""
        values = self.preactivations(one_input(point, self.sizes[0]))
        rows = {signal: term.dense.mid for signal, term in self.stages[-1].terms.items()}
        for number in reversed(range(len(self.activations))):
            if number + 1 in rows:
                slopes, _ = self.activations[number].slopes(values[number])
                self.stages[number].backward(rows.pop(number + 1) * slopes, rows)
        return np.asarray(rows[0])

    def __repr__(self) -> str:
        kinds = " and ".join(dict.fromkeys(map(str, self.activations))) or "affine"
        skips = "" if self.is_chain else ", with skip connections"
        return f"<{kinds} network {'-'.join(map(str, self.sizes))}{skips}>"


def _is_max_min(given: str | Activation) -> bool:
    return isinstance(given, str) and given.lower() == "maxmin"


def _activation_step(given: str | Activation, size: int) -> Operation:
    """MaxMin pairs the two halves of a layer, and gives all maxima and then all minima."""
    if not _is_max_min(given):
        return as_activation(given)
    if size % 2:
        raise InputError(f"maxmin needs an even number of neurons, not {size}")
    return Sorting(np.arange(size).reshape(2, -1)[::-1].T)
