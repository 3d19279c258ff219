"""A user's function as a value: what decides its behaviour, and a copy for other processes."""

import copyreg
import dataclasses
import dis
import inspect
import pickle
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum, EnumType
from functools import cached_property
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from momentsos.experiments.syntax import nested_code, syntax_of

_LIBRARIES = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_OWN_PACKAGES = ("momentsos", "nnpop")


def behaviour(value: Any) -> Any:
    """Plain data. For a function: its code, and all that it reads from defaults and scopes.

    The code counts by its syntax, or where it has no source, by its bytecode. Installed libraries
    count by name.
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


@dataclasses.dataclass(frozen=True)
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
                return *_public_name(value, home), getattr(value, "__wrapped__", None)
            self.modules.add(home)
        match value:
            case CodeType():
                return value.co_code, value.co_names, value.co_consts
            case ModuleType():
                return _members(value)
            case type():
                return _members(value), value.__bases__, _fields(value)
            case FunctionType():
                return _function_parts(value)
            case Enum():
                return type(value), value.name, value.value
            case property():
                return (value.fget,)
            case cached_property():
                return (value.func,)
            case staticmethod() | classmethod():
                return (value.__func__,)
            case PurePath():
                return (str(value),)
        return _state(value)


def _public_name(value: ModuleType | FunctionType | type, home: str) -> tuple[str, str]:
    """Without the private modules between which a library moves its code."""
    if isinstance(value, ModuleType):
        return home, ""
    package, *inner = home.lstrip("_").split(".")
    if package in _OWN_PACKAGES and isinstance(value, type):
        return package, value.__qualname__
    public = takewhile(lambda name: not name.startswith("_"), inner)
    return ".".join([package, *public]), value.__qualname__


def _function_parts(function: FunctionType) -> tuple[Any, ...]:
    code = function.__code__
    held = {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that has no value yet
            held[name] = cell.cell_contents
    read = {
        name: function.__globals__[name]
        for name in _arguments(code, "LOAD_GLOBAL", "LOAD_NAME")
        if name in function.__globals__ and name != "__name__"
    }
    defaults = function.__defaults__, function.__kwdefaults__
    scopes = _by_name(held), _by_name(read), _by_name(vars(function))
    return syntax_of(code) or code, defaults, scopes, tuple(_imported_sources(code))


def _members(owner: ModuleType | type) -> tuple[Any, ...]:
    """Without those that Python adds, which differ by version and hold line numbers."""
    members = {}
    for name, member in vars(owner).items():
        is_special = name.startswith(("__", "_abc"))
        if isinstance(owner, EnumType):
            is_special = is_special or name[0] == name[-1] == "_"
        if not is_special or _is_written_by_hand(member):
            members[name] = member
    if isinstance(owner, EnumType):
        members |= owner.__members__
    return _by_name(members)


def _is_written_by_hand(method: Any) -> bool:
    function = getattr(method, "__func__", method)
    if not isinstance(function, FunctionType):
        return False
    function = inspect.unwrap(function)
    if not isinstance(function, FunctionType):
        return True
    home, name = function.__module__ or "", function.__code__.co_qualname
    is_generated = (
        name.startswith("__create_fn__")  # by a dataclass
        or name.endswith("__annotate__")
        or home.startswith("namedtuple_")
    )
    return not (is_generated or _is_library(home))


def _fields(owner: type) -> tuple[Any, ...]:
    """What the methods that are generated for a dataclass or a named tuple are made from."""
    if not dataclasses.is_dataclass(owner):
        return getattr(owner, "_fields", ()), getattr(owner, "_field_defaults", None)
    return tuple(
        (field.name, field.default, field.default_factory, field.init, field.compare)
        for field in dataclasses.fields(owner)
    )


def _by_name(values: Mapping[str, Any]) -> tuple[tuple[str, Any], ...]:
    return tuple((name, values[name]) for name in sorted(values))


def _state(value: Any) -> tuple[Any, ...]:
    """As pickling takes an object apart. What it cannot take has no state to go by."""
    reduce = copyreg.dispatch_table.get(type(value))
    try:
        parts = reduce(value) if reduce else value.__reduce_ex__(4)
    except TypeError:
        return ()
    if isinstance(parts, str):
        return parts, getattr(value, "__wrapped__", None)
    return tuple(tuple(part) if isinstance(part, Iterator) else part for part in parts)


def _arguments(code: CodeType, *operations: str) -> list[str]:
    """The names that these operations take anywhere in the code, sorted."""
    return sorted(
        {
            instruction.argval
            for inner in nested_code(code)
            for instruction in dis.get_instructions(inner)
            if instruction.opname in operations
        }
    )


def _imported_sources(code: CodeType) -> Iterator[bytes]:
    """A module that is imported during the call is read from its file by the worker."""
    for module in _arguments(code, "IMPORT_NAME"):
        package = module.partition(".")[0]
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
