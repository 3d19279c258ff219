"""Feed-forward networks."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence, Sized
from itertools import pairwise
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from momentsos import InputError
from momentsos.arrays import Floats, real_array
from momentsos.rigorous import Enclosure
from momentsos.rigorous.products import Matrix
from nnpop.model.activations import Activation, RationalRelu, Relu, Tanh, as_activation
from nnpop.model.affine import Affine
from nnpop.model.source import FinalStep, Source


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


def covering_leaks(steps: Sequence[Affine | Activation]) -> list[Affine | Activation]:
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

    layers: list[Affine]
    activations: list[Activation]
    """One between each two layers."""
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
            activation = [as_activation(activation)] * (count - 1)
        if len(activation) not in (count - 1, count):
            raise InputError(
                f"{count} layers need {count - 1} or {count} activations, not {len(activation)}"
            )
        self.layers = []
        self.activations = list(map(as_activation, activation))
        for number, matrix in enumerate(weights, 1):
            bias = None if biases is None else biases[number - 1]
            layer = Affine.of(matrix, bias, (f"W{number}", f"b{number}"))
            if self.layers and layer.shape[1] != self.layers[-1].shape[0]:
                raise InputError(
                    f"mismatched shapes: W{number - 1} is {self.layers[-1].shape} and W{number} is "
                    f"{layer.shape}; each must be (outputs, inputs)"
                )
            self.layers.append(layer)
        if len(self.activations) == count:
            self.layers.append(Affine.identity(self.layers[-1].shape[0]))
        self.layers = [step for step in covering_leaks(self.steps) if isinstance(step, Affine)]
        self.source = Source(self._final_step())

    @staticmethod
    def of(inputs: int, steps: Iterable[Affine | Activation]) -> Network:
        """The network of these steps. Affine ones in a row are folded, with rounding enclosed."""
        network = Network.__new__(Network)
        network.layers = []
        network.activations = []
        pending = None
        width = inputs
        for step in steps:
            if not isinstance(step, Affine):
                network.layers.append(pending or Affine.identity(width))
                network.activations.append(as_activation(step))
                pending = None
            elif step.shape[1] != width:
                raise InputError(f"mismatched shapes: a layer {step.shape} follows {width} values")
            else:
                pending = step.after(pending) if pending else step
                width = step.shape[0]
        network.layers.append(pending or Affine.identity(width))
        network.source = Source(network._final_step())
        return network

    def _final_step(self) -> FinalStep:
        """Whether the outputs are probabilities: the last sigmoid's values, or made of them."""
        if not self.activations or not isinstance(last := self.activations[-1], Tanh):
            return FinalStep.NONE
        weights = self.head.weight.mid
        is_selection = (np.diff(weights.indptr) == 1).all() and (weights.data == 1).all()
        if last.is_sigmoid and is_selection and not self.head.bias.mid.any():
            return FinalStep.SIGMOID
        ends = np.full(weights.shape[1], np.inf)
        outputs = self.head.enclose(Enclosure.between(last(-ends), last(ends)))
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
    def steps(self) -> list[Affine | Activation]:
        """The layers and the activations, in turn."""
        steps: list[Affine | Activation] = [self.layers[0]]
        for activation, layer in zip(self.activations, self.layers[1:], strict=True):
            steps += [activation, layer]
        return steps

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
        return (self.layers[0].shape[1], *(layer.shape[0] for layer in self.layers))

    @property
    def entry(self) -> Affine:
        """The layer that reads the inputs."""
        return self.layers[0]

    @property
    def head(self) -> Affine:
        """The last layer."""
        return self.layers[-1]

    def with_head(self, head: Affine) -> Network:
        """This network with another last layer."""
        network = copy.copy(self)
        network.layers = [*self.layers[:-1], head]
        if head is not self.head:
            network.source = self.source.without_replay()
        return network

    def with_entry(self, entry: Affine) -> Network:
        """This network with another first layer."""
        network = copy.copy(self)
        network.layers = [entry, *self.layers[1:]]
        network.source = self.source.without_replay()
        return network

    def with_typed_leaks(self) -> Network:
        """For evaluation in fractions: each leak as it was typed, and no room for it in weights."""
        network = copy.copy(self)
        network.layers = [layer.unwidened or layer for layer in self.layers]
        network.activations = list(self.activations)
        for position, activation in enumerate(self.activations):
            if isinstance(activation, Relu) and self.layers[position + 1].unwidened:
                network.activations[position] = RationalRelu(cast(float, activation.typed_leak))
        return network

    @property
    def content(self) -> list[Any]:
        """All that defines the function."""
        return [repr(self.activations), *(layer.content for layer in self.layers)]

    def preactivations(self, inputs: Floats) -> list[Floats]:
        """What each layer gives; the last is the output."""
        found = [self.layers[0](inputs)]
        for activation, layer in zip(self.activations, self.layers[1:], strict=True):
            found.append(layer(activation(found[-1])))
        return found

    def __call__(self, inputs: ArrayLike) -> Floats:
        """The output for one input, or for each row."""
        return self.preactivations(as_inputs(inputs, self.sizes[0]))[-1]

    def jacobian(self, point: ArrayLike) -> Floats:
        """The derivative at one input. A ReLU at its kink counts as off."""
        values = self.preactivations(one_input(point, self.sizes[0]))
        rows = self.head.dense.mid
        for number in reversed(range(len(self.activations))):
            slopes, _ = self.activations[number].slopes(values[number])
            rows = self.layers[number].backward(rows * slopes)
        return np.asarray(rows)

    def __repr__(self) -> str:
        kinds = " and ".join(dict.fromkeys(map(str, self.activations))) or "affine"
        return f"<{kinds} network {'-'.join(map(str, self.sizes))}>"
