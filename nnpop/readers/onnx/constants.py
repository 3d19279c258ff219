"""Operators that make constants, or pass a value on unchanged."""

from typing import Any

from momentsos import InputError
from momentsos.arrays import Ints
from momentsos.rigorous import Enclosure
from nnpop.readers.onnx.layout import expand, reshape
from nnpop.readers.onnx.values import ZERO, Value, as_integers, as_reals, shape_of


def shape(data: Value, *, start: int = 0, end: int | None = None) -> Ints:
    return as_integers(shape_of(data)[start:end])


def constant(**attributes: Any) -> Value:
    """Its one attribute is a tensor, a number or a list, under a name that says which."""
    ((name, value),) = attributes.items()
    if name not in ("value", "value_float", "value_floats", "value_int", "value_ints"):
        raise InputError(f"the attribute {name} is not supported")
    return (
        as_reals(value) if "float" in name or isinstance(value, Enclosure) else as_integers(value)
    )


def constant_of_shape(sizes: Value, *, value: Value = ZERO) -> Value:
    return expand(reshape(value, []), sizes)


def identity(data: Value) -> Value:
    return data


def dropout(data: Value, ratio: Any = None, training_mode: Any = 0, *, seed: int = 0) -> Value:
    if training_mode is not None and as_integers(training_mode).any():
        raise InputError("training mode is not supported; export the model in eval mode")
    return data
