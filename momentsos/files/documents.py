"""A tree of records, lists, plain values and arrays, as JSON text and the bytes of its arrays."""

import json
import math
from typing import Any

import numpy as np

from momentsos.errors import InputError, TooLargeError
from momentsos.files.layouts import Record, require_layout
from momentsos.runtime.steps import checkpoint_if_large

_STORED_TYPES = {"float64": "<f8", "int64": "<i8", "bool": "u1"}
_NARROW_TYPES = {
    "float64": {"float32": "<f4"},
    "int64": {"int8": "i1", "uint8": "u1", "int16": "<i2", "int32": "<i4"},
    "bool": {},
}
"""For each type in memory, those that may stand for it where they lose nothing, shortest first."""
_MOST_AXES = 3


def encoded(tree: Any, *, narrow: bool = False) -> tuple[bytes, bytearray]:
    """The text, in which each array is a reference, and the bytes that those refer to."""
    data = bytearray()

    def reference(array: np.ndarray) -> Record:
        name = array.dtype.name
        stored = array.astype(_STORED_TYPES[name], copy=False)
        if narrow:
            name, stored = _narrowest(name, stored)
        offset = len(data)
        data.extend(stored.tobytes())
        return {"dtype": name, "shape": array.shape, "offset": offset}

    return json.dumps(tree, default=reference, allow_nan=False).encode(), data


def _narrowest(name: str, array: np.ndarray) -> tuple[str, np.ndarray]:
    for narrow_name, code in _NARROW_TYPES[name].items():
        with np.errstate(over="ignore", under="ignore"):
            narrowed = array.astype(code)
        if np.array_equal(narrowed, array):
            return narrow_name, narrowed
    return name, array


def decoded(text: str, data: bytes, *, narrow: bool = False) -> Any:
    """The inverse of `encoded`."""
    return json.loads(text, object_hook=_Arrays(data, narrow).resolved)


class _Arrays:
    def __init__(self, data: bytes, narrow: bool) -> None:
        self.data = data
        self.unused = len(data)
        self.types = {name: (code, name) for name, code in _STORED_TYPES.items()}
        for wide, codes in _NARROW_TYPES.items() if narrow else ():
            self.types |= {name: (code, wide) for name, code in codes.items()}
        self.layout = {"dtype": tuple(self.types), "shape": [int], "offset": float}

    def resolved(self, record: Record) -> Any:
        if "dtype" not in record:
            return record
        require_layout(record, self.layout, "an array")
        shape = record["shape"]
        offset = record["offset"]
        stored, wide = self.types[record["dtype"]]
        # An empty array has no bytes to limit its other axes.
        if len(shape) > _MOST_AXES or math.prod(max(axis, 1) for axis in shape) > 2**28:
            raise TooLargeError(f"an array of shape {shape[:9]} is past the limits")
        count = math.prod(shape)
        size = count * np.dtype(stored).itemsize
        self.unused -= size
        if type(offset) is not int or not 0 <= offset <= len(self.data) - size or self.unused < 0:
            raise InputError("an array lies outside the bytes that are stored for arrays")
        checkpoint_if_large(0.0, count * np.dtype(wide).itemsize, "an array")
        return np.frombuffer(self.data, stored, count, offset).astype(wide).reshape(shape)
