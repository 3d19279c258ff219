"""The element types of a graph's values, and casts between them."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto

from momentsos import InputError
from momentsos.rigorous import Enclosure
from nnpop.readers.onnx.values import Signal, Value, as_integers, as_reals

FLOAT_TYPES = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16
_WIDER: dict[int, tuple[int, ...]] = {
    TensorProto.FLOAT16: (TensorProto.FLOAT, TensorProto.DOUBLE),
    TensorProto.BFLOAT16: (TensorProto.FLOAT, TensorProto.DOUBLE),
    TensorProto.FLOAT: (TensorProto.DOUBLE,),
    TensorProto.DOUBLE: (),
}


def result_type(node: onnx.NodeProto, types: dict[str, int]) -> int:
    """The element type of a node's first output, from those of the values before it."""
    attributes = {each.name: each for each in node.attribute}
    match node.op_type:
        case "Cast":
            return int(attributes["to"].i)
        case "CastLike":
            return types[node.input[1]]
        case "Shape":
            return TensorProto.INT64
        case "Constant" | "ConstantOfShape":
            if "value" in attributes:
                return int(attributes["value"].t.data_type)
            is_integer = any(name.startswith("value_int") for name in attributes)
            return TensorProto.INT64 if is_integer else TensorProto.FLOAT
    return types[node.input[0]]


def cast(data: Value, to: int, precision: int) -> Value:
    """To the type `to`, in a model whose input has the type `precision`.

    The function on real numbers ignores rounding to that precision, but no coarser one.
    """
    name = TensorProto.DataType.Name(to)
    if to in FLOAT_TYPES and not isinstance(data, Signal):
        return _rounded(as_reals(data), to)
    if to in FLOAT_TYPES:
        if to != precision and to not in _WIDER[precision]:
            raise InputError(
                f"a cast to {name} rounds values of a {TensorProto.DataType.Name(precision)} "
                "model, which is not supported; export the model in one precision"
            )
        return data
    if to not in (TensorProto.INT64, TensorProto.INT32) or isinstance(data, Signal):
        raise InputError(f"a cast to {name} is not supported")
    if isinstance(data, Enclosure) and (data.radius.any() or (data.mid % 1).any()):
        raise InputError("a cast that rounds to integers is not supported")
    whole = data.mid if isinstance(data, Enclosure) else data
    if (whole.astype(onnx.helper.tensor_dtype_to_np_dtype(to)) != whole).any():
        raise InputError(f"a cast to {name} overflows")
    return as_integers(whole)


def _rounded(data: Enclosure, to: int) -> Enclosure:
    """Rounding is monotone, so the ends of an enclosure give those of the result."""
    if to == TensorProto.DOUBLE:
        return data
    lower, upper = (_nearest(end, to) for end in (data.lower, data.upper))
    if not (np.isfinite(lower) & np.isfinite(upper)).all():
        raise InputError(f"a cast to {TensorProto.DataType.Name(to)} overflows")
    return Enclosure.between(lower, upper)


def _nearest(values: Any, to: int) -> Any:
    single = np.asarray(values).astype(np.float32)
    if to == TensorProto.FLOAT:
        return single.astype(np.float64)
    if to == TensorProto.FLOAT16:
        # Runtimes go by way of float32.
        return single.astype(np.float16).astype(np.float64)
    fraction, exponent = np.frexp(single.astype(np.float64))
    if (exponent < -125).any():
        raise InputError("a cast to BFLOAT16 underflows")
    return np.ldexp(np.rint(np.ldexp(fraction, 8)), exponent - 8).astype(np.float32).astype(float)
