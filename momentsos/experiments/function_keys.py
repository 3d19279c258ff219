"""A user's function as a value: what decides its behaviour, and a copy for other processes.

Bytecode changes with each version of Python, and source does not, so code counts by its syntax.
But a file may have been edited since it was imported, so its source counts only if it compiles to
the code that is in memory.
"""

import __future__

import ast
import copyreg
import dataclasses
import dis
import inspect
import linecache
import pickle
import sys
import sysconfig
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum, EnumType
from functools import cached_property, lru_cache
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

_LIBRARIES = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_OWN_PACKAGES = ("momentsos", "nnpop")
_STORED_HOMES = {
    **dict.fromkeys(["solve", "relax"], "driver.api"),
    **dict.fromkeys(["read_certificate", "write_certificate"], "formats.certificate"),
    "check": "certify.derivation",
    "is_sos": "sos.deciding",
    "recheck": "rechecking",
    "solve_sdpa": "driver.plain_sdp",
    "sweep": "experiments.sweeping",
    "write_sdpa": "formats.sdpa_writer",
}
"""The modules by which stored keys name these public functions, wherever they are defined."""

_Definition = ast.FunctionDef | ast.Lambda
_WITHOUT_EFFECT = ("ctx", "kind", "type_comment", "type_params", "returns")


def behaviour(value: Any) -> Any:
    """The value as plain data. For a function that is its code, and all that the code reads.

    The code counts by its syntax, or where it has no source, by its bytecode. Installed libraries
    count by name.
    """
    return _Walk().of(value)


def frozen(value: Any) -> Any:
    """What turns into the value in another process, with the user's code as it is in this one."""
    walk = _Walk()
    walk.of(value)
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
    if package == "momentsos" and value.__qualname__ in _STORED_HOMES:
        inner = [_STORED_HOMES[value.__qualname__]]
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
    return _syntax_of(code) or code, defaults, scopes, tuple(_imported_sources(code))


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
    home = function.__module__ or ""
    name = function.__code__.co_qualname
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
            for inner in _nested_code(code)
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


def _syntax_of(code: CodeType) -> tuple[Any, ...] | None:
    """Its parameters and body, without comments and layout. None if the source is not at hand."""
    flags = code.co_flags & __future__.annotations.compiler_flag
    for is_reread in (False, True):
        if is_reread:
            linecache.checkcache(code.co_filename)
        source = "".join(linecache.getlines(code.co_filename))
        for compiled, definition in _definitions(source, flags):
            if compiled.co_name == code.co_name and _bytecode(compiled) == _bytecode(code):
                return _parameters(code), _plain(_body(definition))
    return None


@lru_cache(maxsize=32)
def _definitions(source: str, flags: int) -> list[tuple[CodeType, _Definition]]:
    """Each function in a file or a notebook's cell, with what it compiles to."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they were shown at the import
            tree = ast.parse(source)
            # A notebook compiles one statement at a time, which can give other bytecode.
            units = [tree, *(ast.Module([statement], []) for statement in tree.body)]
            flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            modules = [compile(unit, "", "exec", flags, dont_inherit=True) for unit in units]
    except (SyntaxError, ValueError):
        return []
    by_line: dict[int, list[_Definition]] = {}
    for node in ast.walk(tree):
        if isinstance(node, _Definition):
            first = [*getattr(node, "decorator_list", ()), node][0]
            by_line.setdefault(first.lineno, []).append(node)
    pairs = []
    for module in modules:
        for code in _nested_code(module):
            nodes = [node for node in by_line.get(code.co_firstlineno, ()) if _gave(node, code)]
            if nodes:
                pairs.append((code, nodes[-1]))  # of nested lambdas, the innermost
    return pairs


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of all that is defined inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


def _gave(node: _Definition, code: CodeType) -> bool:
    """For a definition on the code's first line, which several lambdas may share."""
    if isinstance(node, ast.FunctionDef):
        return node.name == code.co_name
    start = node.body.lineno, node.body.col_offset
    end = node.body.end_lineno, node.body.end_col_offset
    return code.co_name == "<lambda>" and any(
        start <= (line, column) < (end_line, end_column) <= end
        for line, end_line, column, end_column in code.co_positions()
        if line is not None and column is not None
    )


def _bytecode(code: CodeType) -> tuple[Any, ...]:
    """All that decides what the code does, and nothing about where it stands."""
    constants = [
        _bytecode(constant) if isinstance(constant, CodeType) else (type(constant), constant)
        for constant in code.co_consts
    ]
    names = code.co_names, code.co_varnames, code.co_freevars
    return code.co_code, code.co_exceptiontable, names, constants


def _parameters(code: CodeType) -> tuple[Any, ...]:
    stars = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    count = code.co_argcount + code.co_kwonlyargcount + stars.bit_count()
    return code.co_varnames[:count], code.co_argcount, stars


def _body(definition: _Definition) -> Any:
    if isinstance(definition, ast.FunctionDef) and ast.get_docstring(definition) is not None:
        return definition.body[1:]
    return definition.body


def _plain(node: Any) -> Any:
    """Empty fields are left out, since new versions of Python add some."""
    if isinstance(node, list):
        return tuple(map(_plain, node))
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        # Some versions put empty text between the fields of an f-string.
        parts = [part for part in node.values if getattr(part, "value", None) != ""]
        return "JoinedStr", _plain(parts)
    if not isinstance(node, ast.AST):
        return node
    fields = [
        (name, _plain(value))
        for name, value in sorted(ast.iter_fields(node))
        if value not in (None, []) and name not in _WITHOUT_EFFECT
    ]
    return type(node).__name__, *fields
