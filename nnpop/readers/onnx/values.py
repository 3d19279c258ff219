"""The tensors of a graph: constants, and signals that depend on the input."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Ints
from momentsos.rigorous import EnclosedMatrix, Enclosure
from nnpop.model.affine import Affine
from nnpop.model.costs import require_weight_count
from nnpop.model.graph import Concatenation, Input, Operation
from nnpop.model.source import FinalStep
from nnpop.readers.guards import require_width

Shape = tuple[int, ...]
ZERO = Enclosure.exact(0.0)
ONE = Enclosure.exact(1.0)
NOWHERE = -1
"""In place of a position, for a term that is absent, as in padding."""


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """A node of the network's graph that has no number yet."""

    operation: Operation
    operands: tuple[Expression, ...] = ()
    weight_count: int = 0
    """How many weights it stores that no other does."""
    remark: str = ""
    """Anything in which it differs from the model."""


INPUTS = Expression(Input())


@dataclass(frozen=True)
class Signal:
    """A tensor whose entries, in row-major order, are those of an expression of the inputs."""

    shape: Shape
    expression: Expression = INPUTS
    nonnegative: bool = False
    left_out: FinalStep | None = None
    """A softmax that follows the expression."""

    def __post_init__(self) -> None:
        require_width(self.size)
        if min(self.shape, default=1) < 1:
            raise InputError(f"a tensor of shape {self.shape} is empty")

    @property
    def size(self) -> int:
        """The number of entries."""
        return math.prod(self.shape)

    @property
    def positions(self) -> Ints:
        """Each entry's place in row-major order, in the tensor's shape."""
        return np.arange(self.size).reshape(self.shape)

    def then(self, step: Operation, shape: Shape, nonnegative: bool = False) -> Signal:
        """The signal after one more step, whose result has this shape."""
        count = step.entries if isinstance(step, Affine) else self.size
        return Signal(shape, Expression(step, (self.expression,), count), nonnegative)

    def combined(self, sources: Ints, weights: Enclosure) -> Signal:
        """Sums of weights * entries[sources] along the last axis, where no source may repeat."""
        full = np.broadcast_shapes(sources.shape, weights.mid.shape)
        require_weight_count(math.prod(full))
        require_width(size := math.prod(full[:-1]))
        present = (sources != NOWHERE) & ((weights.mid != 0) | (weights.radius != 0))
        rows = np.arange(size).reshape(*full[:-1], 1)
        rows, columns = (np.broadcast_to(part, full)[present] for part in (rows, sources))
        entries = broadcast(weights, full)[present]
        matrix = EnclosedMatrix.of_entries(rows, columns, entries, (size, self.size))
        return self.then(Affine(matrix, Enclosure.exact(np.zeros(size))), full[:-1])

    def selected(self, sources: Ints) -> Signal:
        """The entries at these positions, and zero at NOWHERE."""
        if sources.size == self.size and (sources.ravel() == np.arange(self.size)).all():
            return self.reshaped(sources.shape)
        return replace(self.combined(sources[..., None], ONE), nonnegative=self.nonnegative)

    def reshaped(self, shape: Shape) -> Signal:
        """The same entries in another shape, which takes no step."""
        return replace(self, shape=shape)

    def scaled(self, factor: Enclosure) -> Signal:
        """The broadcast product with a constant."""
        if (factor.mid == 1).all() and not factor.radius.any():
            return self.broadcast_with(factor)
        return self.combined(self.positions[..., None], factor[..., None])

    def shifted(self, shift: Enclosure) -> Signal:
        """The broadcast sum with a constant."""
        signal = self.broadcast_with(shift)
        if not shift.magnitude.any():
            return signal
        # Changing only a bias keeps the weights exact, which folding two layers would not.
        if not isinstance(last := signal.expression.operation, Affine):
            return signal.then(Affine.identity(signal.size), signal.shape).shifted(shift)
        last = last.with_bias(last.bias + broadcast(shift, signal.shape).ravel())
        return Signal(signal.shape, Expression(last, signal.expression.operands))

    def broadcast_with(self, other: Value) -> Signal:
        """The entries repeated, to fill the shape of a sum with that value."""
        shape = np.broadcast_shapes(self.shape, shape_of(other))
        require_width(math.prod(shape))
        return self.selected(np.broadcast_to(self.positions, shape))


Value = Signal | Enclosure | Ints


def entrywise(operation: Operation, left: Signal, right: Signal) -> Signal:
    """The sum or the product of two signals, which are broadcast together."""
    left = left.broadcast_with(right)
    right = right.broadcast_with(left)
    expression = Expression(operation, (left.expression, right.expression), left.size)
    return Signal(left.shape, expression, left.nonnegative and right.nonnegative)


def end_to_end(parts: Sequence[Signal]) -> Signal:
    """A vector of all the entries of these signals, one signal after another."""
    size = sum(part.size for part in parts)
    if len(parts) == 1:
        return parts[0].reshaped((size,))
    expression = Expression(Concatenation(), tuple(part.expression for part in parts), size)
    return Signal((size,), expression, all(part.nonnegative for part in parts))


def broadcast(values: Enclosure, shape: Shape) -> Enclosure:
    """A view of the values that repeats them to fill a shape."""
    return Enclosure(np.broadcast_to(values.mid, shape), np.broadcast_to(values.radius, shape))


def reshaped(values: Enclosure, shape: Shape) -> Enclosure:
    """The same values in another shape."""
    return Enclosure(values.mid.reshape(shape), values.radius.reshape(shape))


def shape_of(value: Value) -> Shape:
    """The shape of a signal or of either kind of constant."""
    return value.mid.shape if isinstance(value, Enclosure) else value.shape


def require_result_size(*operands: Value) -> None:
    """Refuse operands that broadcast to a tensor past the limit."""
    require_weight_count(math.prod(np.broadcast_shapes(*map(shape_of, operands))))


def as_signal(value: Value) -> Signal:
    """The value, which must depend on the input."""
    if not isinstance(value, Signal):
        raise InputError("this operator is not supported on constants")
    return value


def as_reals(value: Value | float, may_be_infinite: bool = False) -> Enclosure:
    """An enclosure of the value, which must be a constant."""
    if isinstance(value, Signal):
        raise InputError("an operand that must be constant depends on the input")
    if isinstance(value, Enclosure):
        if not may_be_infinite and np.isinf(value.mid).any():
            raise InputError("a constant is infinite, which only the limit of a clip may be")
        return value
    if isinstance(value, np.ndarray) and (np.abs(value.astype(float)) >= 2**53).any():
        raise InputError("an integer is too large for double precision")
    return Enclosure.exact(value)


def as_integers(value: Any) -> Ints:
    """The value as an array, which must be of constant integers."""
    if isinstance(value, Signal | Enclosure):
        raise InputError("an operand must be constant integers")
    return np.asarray(value, dtype=np.int64)


def integer_list(value: Any) -> list[int]:
    """As Python's integers, which cannot overflow."""
    return [int(entry) for entry in as_integers(value).ravel()]


def refuse_training_mode(is_training: object) -> None:
    """Raise an InputError for a node that is in training mode."""
    if is_training:
        raise InputError("training mode is not supported; export the model in eval mode")
