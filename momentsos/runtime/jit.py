"""Compiling a kernel with Numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import event
from numba.extending import intrinsic
from numpy.typing import NDArray

from momentsos.runtime.clock import CLOCK

Function = TypeVar("Function", bound=Callable[..., Any])


class _ClockPauser(event.Listener):
    """Compilation counts against no time limit. Loading a kernel from the cache does."""

    def on_start(self, event: Any) -> None:
        CLOCK.pause()

    def on_end(self, event: Any) -> None:
        CLOCK.resume()


event.register("numba:compile", _ClockPauser())  # type: ignore[no-untyped-call]


def kernel(*, fastmath: bool = False) -> Callable[[Function], Function]:
    """A decorator. The kernel releases the interpreter's lock, and is kept on disk if it can be."""

    # No kernel is called from C, and that wrapper would take a tenth of the time of compiling.
    options: dict[str, Any] = {"fastmath": fastmath, "nogil": True, "no_cfunc_wrapper": True}

    def decorate(function: Function) -> Function:
        try:
            compiled: Any = njit(cache=True, **options)(function)
        except RuntimeError:  # neither the package's folder nor a home folder is writable
            return cast(Function, njit(**options)(function))
        if hasattr(compiled, "compile"):  # not with NUMBA_DISABLE_JIT
            compiled.compile = _surviving_a_full_disk(compiled.compile)
        return cast(Function, compiled)

    return decorate


def _surviving_a_full_disk(compile_and_save: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def compile_for(signature: Any) -> Any:
        with suppress(OSError):
            return compile_and_save(signature)
        # Numba keeps the code before it saves it, so this call only looks it up.
        return compile_and_save(signature)

    return compile_for


@intrinsic
def _load_atomically(context: Any, address: Any) -> Any:
    def generate(_: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer())
        return builder.load_atomic(pointer, "monotonic", 1)

    return types.uint8(types.intp), generate


@kernel()
def is_halted(halt: NDArray[np.uint8]) -> bool:
    """Whether another thread has set the byte. A plain read could be moved out of its loop."""
    return bool(_load_atomically(np.intp(halt.ctypes.data)))  # type: ignore[call-arg]


@intrinsic
def fused_multiply_add(context: Any, left: Any, right: Any, addend: Any) -> Any:
    """Inside a kernel, left * right + addend with one rounding."""

    def generate(_: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return types.float64(types.float64, types.float64, types.float64), generate
