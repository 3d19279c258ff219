"""Feed-forward ReLU networks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from momentsos import InputError
from momentsos.toolkit import Enclosure, Floats, real_array


class Network:
    """W_L relu(... relu(W_1 x + b_1) ...) + b_L, with each W of shape (outputs, inputs).

    Results hold for the function on real numbers that these weights define. A bias of None is zero.
    """

    def __init__(
        self, weights: Sequence[ArrayLike], biases: Sequence[ArrayLike | None] | None = None
    ) -> None:
        if not len(weights):
            raise InputError("a network needs at least one layer")
        if biases is not None and len(biases) != len(weights):
            raise InputError(
                f"{len(weights)} weight matrices need as many biases, not {len(biases)}"
            )
        self.weights: list[Floats] = []
        self.biases: list[Floats] = []
        for number, matrix in enumerate(weights, 1):
            self._append(number, matrix, None if biases is None else biases[number - 1])

    def _append(self, number: int, matrix: ArrayLike, offset: ArrayLike | None) -> None:
        weight = np.atleast_2d(real_array(matrix, f"W{number}"))
        if weight.ndim != 2 or not weight.size:
            raise InputError(f"W{number} must be a nonempty matrix, but has shape {weight.shape}")
        if self.weights and weight.shape[1] != len(self.weights[-1]):
            raise InputError(
                f"mismatched shapes: W{number - 1} is {self.weights[-1].shape} and W{number} is "
                f"{weight.shape}; each must be (outputs, inputs)"
            )
        bias = np.zeros(len(weight)) if offset is None else real_array(offset, f"b{number}")
        if bias.size != len(weight) or np.squeeze(bias).ndim > 1:
            raise InputError(
                f"mismatched shapes: W{number} is {weight.shape}, so b{number} needs "
                f"{len(weight)} entries, but has shape {bias.shape}"
            )
        self.weights.append(weight)
        self.biases.append(bias.ravel())

    @property
    def sizes(self) -> tuple[int, ...]:
        """The widths of the input, the hidden layers and the output."""
        return (self.weights[0].shape[1], *map(len, self.weights))

    def __call__(self, inputs: ArrayLike) -> Floats:
        """The output for one input, or for each row."""
        values = real_array(inputs, "the input")
        if values.shape[-1:] != self.sizes[:1]:
            raise InputError(f"the network takes {self.sizes[0]} inputs, not shape {values.shape}")
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            values = np.maximum(values @ weight.T + bias, 0)
        return values @ self.weights[-1].T + self.biases[-1]

    def enclose(self, point: Floats) -> Enclosure:
        """The exact output for one input, enclosed."""
        values = Enclosure.exact(point)
        for number, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if number:
                values = Enclosure(np.maximum(values.mid, 0), values.radius)
            rows = np.repeat(np.arange(len(weight)), weight.shape[1])
            products = (Enclosure.exact(weight) * values).ravel()
            values = products.sum_by(rows, len(weight)) + Enclosure.exact(bias)
        return values

    def __repr__(self) -> str:
        return f"<ReLU network {'-'.join(map(str, self.sizes))}>"
