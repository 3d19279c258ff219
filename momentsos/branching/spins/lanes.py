"""Rows of single-precision numbers that a kernel holds in vector registers.

Numba keeps no array in registers, and a loop over so short a row costs more than its arithmetic.
LLVM turns these operations into whatever vector instructions the processor has.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

_LANES = 8
_PARTS = 6
WIDTH = _LANES * _PARTS
"""The length of a row, and so the greatest rank of a factor."""

_VECTOR = ir.VectorType(ir.FloatType(), _LANES)
_ROW = ir.ArrayType(_VECTOR, _PARTS)
_INDEX = ir.IntType(32)
_FAST = ("fast",)

_operation: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic
"""A kernel calls an operation without its first argument, which Numba supplies."""


class _RowType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="MomentsosRow")


_row = _RowType()


@register_model(_RowType)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _ROW)  # type: ignore[no-untyped-call]


def _parts(builder: Any, row: Any) -> list[Any]:
    return [builder.extract_value(row, part) for part in range(_PARTS)]


def _joined(builder: Any, parts: list[Any]) -> Any:
    return cgutils.pack_array(builder, parts)  # type: ignore[no-untyped-call]


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Those of the parts of a row, where the first arguments are a matrix and a row's number."""
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    number = context.cast(builder, arguments[1], signature.args[1], types.intp)
    rows = builder.bitcast(matrix.data, _ROW.as_pointer())
    return [builder.gep(rows, [number, _INDEX(part)]) for part in range(_PARTS)]


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, _LANES)(order))


@_operation
def zero(_: Any) -> Any:
    """A row of zeros."""
    return _row(), lambda *_: _ROW(None)


@_operation
def load(_: Any, matrix: Any, number: Any) -> Any:
    """A row of a contiguous matrix of single precision that has WIDTH columns."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, signature, arguments)
        return _joined(builder, [builder.load(address, align=4) for address in addresses])

    return _row(matrix, number), generate


@_operation
def store(_: Any, matrix: Any, number: Any, row: Any) -> Any:
    """Overwrite a row of such a matrix."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = _addresses(context, builder, signature, arguments)
        for part, address in zip(_parts(builder, arguments[2]), addresses, strict=True):
            builder.store(part, address, align=4)

    return types.void(matrix, number, row), generate


@_operation
def add(_: Any, row: Any, share: Any, other: Any) -> Any:
    """row + share * other."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number = context.cast(builder, arguments[1], signature.args[1], types.float32)
        first = builder.insert_element(_VECTOR(None), number, _INDEX(0))
        shares = _shuffled(builder, first, [0] * _LANES)
        pairs = zip(_parts(builder, arguments[0]), _parts(builder, arguments[2]), strict=True)
        sums = [
            builder.fadd(a, builder.fmul(shares, b, flags=_FAST), flags=_FAST) for a, b in pairs
        ]
        return _joined(builder, sums)

    return _row(row, share, other), generate


@_operation
def dot(_: Any, left: Any, right: Any) -> Any:
    """The inner product of two rows."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = _VECTOR(None)
        for a, b in zip(_parts(builder, arguments[0]), _parts(builder, arguments[1]), strict=True):
            total = builder.fadd(total, builder.fmul(a, b, flags=_FAST), flags=_FAST)
        for distance in (4, 2, 1):
            swapped = _shuffled(builder, total, [lane ^ distance for lane in range(_LANES)])
            total = builder.fadd(total, swapped)
        return builder.extract_element(total, _INDEX(0))

    return types.float32(left, right), generate
