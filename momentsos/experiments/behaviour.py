"""A user's function as a value: what decides its behaviour, and a copy for other processes."""

import dis
import pickle
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

_LIBRARIES = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_OWN_PACKAGES = ("momentsos", "nnpop")


def behaviour(value: Any) -> Any:
    """Plain data. For a function: its code, and all that it reads from defaults and scopes.

    The code is taken as compiled, as a notebook keeps no source and a file may have changed since
    it was imported. Installed libraries count by name.
    """
    return _Walk().of(value)


def frozen(value: Any) -> Any:
    """What turns into the value in another process, with the user's code as it is in this one."""
    (walk := _Walk()).of(value)
    names = walk.modules - cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in names if name in sys.modules]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return _Frozen(cloudpickle.dumps(value)) if walk.modules else value
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


@dataclass(frozen=True)
class _Frozen:
    data: bytes

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        return pickle.loads, (self.data,)


class _Walk:
    def __init__(self) -> None:
        self._seen: dict[int, tuple[int, Any]] = {}
        self.modules: set[str] = set()
        """The user's own, among those met."""

    def of(self, value: Any) -> Any:
        if value is None or isinstance(value, str | int | float | np.bool_):
            return value
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return value
        if isinstance(value, bytes):
            return np.frombuffer(value, np.uint8)
        if isinstance(value, set | frozenset):
            return ["set", *map(self.of, sorted(value, key=repr))]
        if type(value) is tuple:
            return list(map(self.of, value))
        if id(value) in self._seen:
            return f"as number {self._seen[id(value)][0]}"
        self._seen[id(value)] = len(self._seen), value
        return [type(value).__name__, self.of(self._parts(value))]

    def _parts(self, value: Any) -> tuple[Any, ...]:
        if isinstance(value, ModuleType | FunctionType | type):
            home = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
            if _is_library(home):
                return home, getattr(value, "__qualname__", ""), getattr(value, "__wrapped__", 0)
            self.modules.add(home)
        match value:
            case CodeType():
                return value.co_code, value.co_names, value.co_consts, *_imported_sources(value)
            case ModuleType() | type():
                members = [
                    (name, member)
                    for name, member in vars(value).items()
                    if not name.startswith(("__", "_abc")) or isinstance(member, FunctionType)
                ]
                return (*members, *getattr(value, "__bases__", ()))
            case FunctionType():
                held = [cell.cell_contents for cell in value.__closure__ or ()]
                read = [value.__globals__.get(name) for name in _globals_in(value.__code__)]
                defaults = value.__defaults__, value.__kwdefaults__, vars(value)
                return value.__code__, *defaults, *held, *read
            case property():
                return (value.fget,)
            case cached_property():
                return (value.func,)
            case staticmethod() | classmethod():
                return (value.__func__,)
        return _state(value)


def _state(value: Any) -> tuple[Any, ...]:
    """As pickling takes an object apart. What it cannot take has no state to go by."""
    try:
        parts = value.__reduce_ex__(4)
    except TypeError:
        return ()
    if isinstance(parts, str):
        return parts, getattr(value, "__wrapped__", None)
    return tuple(tuple(own) if isinstance(own, Iterator) else own for own in parts)


def _globals_in(code: CodeType) -> Iterator[str]:
    yield from (
        own.argval
        for own in dis.get_instructions(code)
        if own.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    )
    for inner in code.co_consts:
        yield from _globals_in(inner) if isinstance(inner, CodeType) else ()


def _imported_sources(code: CodeType) -> Iterator[bytes]:
    """A module that is imported during the call is read from its file by the worker."""
    for own in dis.get_instructions(code):
        package = own.argval.partition(".")[0] if own.opname == "IMPORT_NAME" else ""
        spec = (
            find_spec(package) if package and package not in (*_OWN_PACKAGES, "__main__") else None
        )
        if spec and spec.has_location and not _is_installed(file := Path(str(spec.origin))):
            files = sorted(file.parent.rglob("*.py")) if spec.submodule_search_locations else [file]
            yield from map(Path.read_bytes, files)


def _is_library(module: str) -> bool:
    if module.partition(".")[0] in (*_OWN_PACKAGES, *sys.stdlib_module_names):
        return True
    file = getattr(sys.modules.get(module), "__file__", None)
    return module != "__main__" and file is not None and _is_installed(Path(file))


def _is_installed(file: Path) -> bool:
    return any(file.is_relative_to(folder) for folder in _LIBRARIES)
