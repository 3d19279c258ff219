"""Proofs as records of a file. The annotations of their fields are the only statement of those."""

import importlib
import pkgutil
from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin

import numpy as np

from momentsos import InputError, TooLargeError
from momentsos.files.layouts import require_layout
from momentsos.proof.schema import fields_of, layout_of
from nnpop.certificates import proofs
from nnpop.certificates.proofs.base import KINDS, Proof

T = TypeVar("T")

MOST_NESTING = 100
"""Of records and lists within each other. A tree is stored as flat arrays, so it needs few."""
_WIDE_TYPES = {"f": np.float64, "i": np.int64, "u": np.int64, "b": np.bool_}


def record_of(value: Any) -> Any:
    """A proof, or any dataclass, as a tree of dicts, lists, plain values and arrays.

    Arrays are widened to the types that a checker computes in. A file narrows them again.
    """
    if isinstance(value, np.ndarray):
        return value.astype(_WIDE_TYPES[value.dtype.kind], copy=False)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tuple | list):
        return list(map(record_of, value))
    if not is_dataclass(value):
        return value
    kind: type = type(value)
    record = {name: record_of(getattr(value, name)) for name in fields_of(kind)}
    return {"kind": value.stored_name} | record if isinstance(value, Proof) else record


def restored(kind: type[T] | Any, record: Any, where: str = "proof") -> T:
    """The inverse of `record_of`. A record that does not fit the class raises InputError."""
    return cast(T, _restored(kind, record, where, 0))


def as_read(proof: T) -> T:
    """A proof as a checker gets it from a file."""
    return restored(type(proof), record_of(proof))


def _restored(annotation: Any, record: Any, where: str, depth: int) -> Any:
    if depth > MOST_NESTING:
        raise TooLargeError(f"the proof is nested deeper than the limit of {MOST_NESTING}")
    origin = get_origin(annotation)
    if origin in (Union, UnionType):
        present, _ = get_args(annotation)
        return None if record is None else _restored(present, record, where, depth)
    if origin is tuple:
        require_layout(record, list, where)
        inner, _ = get_args(annotation)
        entries = enumerate(record)
        return tuple(_restored(inner, each, f"{where}[{at}]", depth + 1) for at, each in entries)
    if origin is dict:  # a record of the core, which validates it when it is used
        require_layout(record, dict, where)
        return record
    if origin is None and (is_dataclass(annotation) or issubclass(annotation, Proof)):
        return _instance(annotation, record, where, depth)
    require_layout(record, layout_of(annotation), where)
    return float(record) if annotation is float else record


def _instance(kind: type, record: Any, where: str, depth: int) -> Any:
    layout: dict[str, type] = {}
    if issubclass(kind, Proof):
        kind = _named_kind(kind, record, where)
        layout["kind"] = str
    fields = fields_of(kind)
    require_layout(record, layout | dict.fromkeys(fields, object), where)
    values = {
        name: _restored(annotation, record[name], f"{where}.{name}", depth + 1)
        for name, annotation in fields.items()
    }
    return kind(**values)


def _named_kind(family: type[Proof], record: Any, where: str) -> type:
    name = record.get("kind") if isinstance(record, dict) else None
    if not isinstance(name, str):
        raise InputError(f"{where} must be a record with a kind")
    kind = all_kinds().get(name)
    if kind is None or not issubclass(kind, family):
        raise InputError(f"unknown kind of proof {name[:60]!r} at {where}")
    return kind


@cache
def all_kinds() -> dict[str, type[Proof]]:
    """The kinds of proof that the modules of this package declare, by their stored names."""
    for module in pkgutil.walk_packages(proofs.__path__, f"{proofs.__name__}."):
        importlib.import_module(module.name)
    return KINDS
