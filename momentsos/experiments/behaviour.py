"""Plain data that changes whenever a user's function could behave differently."""

import sys
import sysconfig
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

_LIBRARIES = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_OWN_PACKAGES = ("momentsos", "nnpop")


def behaviour(value: Any) -> Any:
    """For a function: its code, and all that it reads from defaults, closures and globals.

    The code is taken as compiled, as a notebook keeps no source and a file may have changed since
    it was imported. Installed libraries count by name.
    """
    return _Walk().of(value, ())


class _Walk:
    def __init__(self) -> None:
        self._seen: dict[tuple[int, tuple[str, ...]], tuple[int, Any]] = {}

    def of(self, value: Any, names: tuple[str, ...]) -> Any:
        """`names` are the attributes that the code at hand mentions."""
        if value is None or isinstance(value, str | int | float | np.number | np.bool_):
            return value
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return value
        if isinstance(value, set | frozenset):
            return ["set", *(self.of(own, names) for own in sorted(value, key=repr))]
        if isinstance(value, tuple):
            return [self.of(own, names) for own in value]
        key = id(value), names * isinstance(value, ModuleType)
        if key in self._seen:
            return f"as number {self._seen[key][0]}"
        self._seen[key] = len(self._seen), value
        return [type(value).__name__, self._parts(value, names)]

    def _parts(self, value: Any, names: tuple[str, ...]) -> Any:
        match value:
            case list():
                return self.of(tuple(value), names)
            case dict():
                return self.of(tuple(value.items()), names)
            case CodeType():
                return [value.co_code.hex(), value.co_names, self.of(value.co_consts, ())]
            case partial():
                return self.of((value.func, value.args, value.keywords), names)
            case MethodType():
                return self.of((value.__func__, value.__self__), names)
            case property():
                return self.of(value.fget, names)
            case ModuleType() if _is_library(value.__name__):
                return value.__name__
            case ModuleType():
                return self.of(tuple(vars(value).get(name) for name in names), names)
            case FunctionType() | type() if _is_library(value.__module__):
                return [value.__module__, value.__qualname__]
            case FunctionType():
                names = _names_in(value.__code__)
                held = [cell.cell_contents for cell in value.__closure__ or ()]
                read = [value.__globals__.get(name) for name in names]
                defaults = value.__defaults__, value.__kwdefaults__, vars(value)
                return self.of((value.__code__, *defaults, *held, *read), names)
            case type():
                own = [
                    (name, member)
                    for name, member in vars(value).items()
                    if not name.startswith(("__", "_abc")) or isinstance(member, FunctionType)
                ]
                return self.of((*own, *value.__bases__), names)
            case _ if hasattr(value, "__wrapped__"):
                return self.of(value.__wrapped__, names)
            case _ if hasattr(value, "__dict__") and not _is_library(type(value).__module__):
                return self.of((type(value), vars(value)), names)
        return cloudpickle.dumps(value).hex()


def _names_in(code: CodeType) -> tuple[str, ...]:
    inner = (name for own in code.co_consts if isinstance(own, CodeType) for name in _names_in(own))
    return (*code.co_names, *inner)


def _is_library(module: str | None) -> bool:
    if (package := (module or "").partition(".")[0]) in (*_OWN_PACKAGES, *sys.builtin_module_names):
        return True
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return (
        package != "__main__"
        and bool(file)
        and any(Path(str(file)).is_relative_to(own) for own in _LIBRARIES)
    )
