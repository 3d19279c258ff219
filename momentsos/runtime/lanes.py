"""Short rows of numbers that a kernel holds in vector registers.

Numba keeps no array in registers, and a loop over so short a row costs more than its arithmetic.
LLVM turns these operations into whatever vector instructions the processor has.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 48
"""The length of a row in single precision."""
DOUBLE_WIDTH = 16
"""That of one in double precision."""

_PART_BITS = 256
_INDEX = ir.IntType(32)
_FAST = ("fast",)

_operation: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic
"""A kernel calls an operation without its first argument, which Numba supplies."""


class _RowType(types.Type):
    """A row is several parts, each a vector of several lanes."""

    def __init__(self, number: Any) -> None:
        super().__init__(name=f"MomentsosRow({number})")
        is_single = number == types.float32
        self.number = number
        self.lanes = _PART_BITS // number.bitwidth
        self.parts = (WIDTH if is_single else DOUBLE_WIDTH) // self.lanes

    @property
    def vector(self) -> Any:
        return ir.VectorType(
            ir.FloatType() if self.number == types.float32 else ir.DoubleType(), self.lanes
        )

    @property
    def whole(self) -> Any:
        return ir.ArrayType(self.vector, self.parts)


@register_model(_RowType)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.whole)  # type: ignore[no-untyped-call]


def _parts(builder: Any, row: Any) -> list[Any]:
    return [builder.extract_value(row, part) for part in range(row.type.count)]


def _joined(builder: Any, parts: list[Any]) -> Any:
    return cgutils.pack_array(builder, parts)  # type: ignore[no-untyped-call]


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Those of the parts of a row, where the first arguments are a matrix and a row's number."""
    kind = _RowType(signature.args[0].dtype)
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    number = context.cast(builder, arguments[1], signature.args[1], types.intp)
    rows = builder.bitcast(matrix.data, kind.whole.as_pointer())
    return [builder.gep(rows, [number, _INDEX(part)]) for part in range(kind.parts)]


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(order))(order))


@_operation
def zero(_: Any, matrix: Any) -> Any:
    """A row of zeros, in the precision of that matrix."""
    kind = _RowType(matrix.dtype)
    return kind(matrix), lambda *_: kind.whole(None)


@_operation
def load(_: Any, matrix: Any, number: Any) -> Any:
    """A row of a contiguous matrix that has as many columns as a row of its precision."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, signature, arguments)
        return _joined(builder, [builder.load(address, align=4) for address in addresses])

    return _RowType(matrix.dtype)(matrix, number), generate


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
    """row + share * other, where the share is a number or a row."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if isinstance(share, _RowType):
            shares = _parts(builder, arguments[1])
        else:
            number = context.cast(builder, arguments[1], signature.args[1], row.number)
            first = builder.insert_element(row.vector(None), number, _INDEX(0))
            shares = [_shuffled(builder, first, [0] * row.lanes)] * row.parts
        terms = zip(
            _parts(builder, arguments[0]), shares, _parts(builder, arguments[2]), strict=True
        )
        sums = [builder.fadd(a, builder.fmul(s, b, flags=_FAST), flags=_FAST) for a, s, b in terms]
        return _joined(builder, sums)

    return row(row, share, other), generate


@_operation
def dot(_: Any, left: Any, right: Any) -> Any:
    """The inner product of two rows."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = left.vector(None)
        for a, b in zip(_parts(builder, arguments[0]), _parts(builder, arguments[1]), strict=True):
            total = builder.fadd(total, builder.fmul(a, b, flags=_FAST), flags=_FAST)
        distance = left.lanes
        while distance := distance // 2:
            swapped = _shuffled(builder, total, [lane ^ distance for lane in range(left.lanes)])
            total = builder.fadd(total, swapped)
        return builder.extract_element(total, _INDEX(0))

    return left.number(left, right), generate
