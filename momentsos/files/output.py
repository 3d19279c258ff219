"""Writing a file so that it is either whole or as it was, and never in an input's place."""

import io
import os
import shutil
import tempfile
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from momentsos.errors import InputError, OutputWarning, missing_extra
from momentsos.files.text import FilePath, as_path
from momentsos.runtime.context import holding
from momentsos.runtime.interrupts import cleaned_up_by

_STANDARD_STREAMS = (1, 2)
_failures: ContextVar[list[str] | None] = ContextVar("failed writes", default=None)


def require_distinct(output: FilePath, inputs: Iterable[object]) -> None:
    """Refuse an output that is one of the inputs, under any name. Only paths among them count."""
    for given in inputs:
        if isinstance(given, str | os.PathLike) and _is_same_file(as_path(output), Path(given)):
            raise InputError(f"{output}: writing there would replace {given}; choose another name")


def _is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second) and first.is_file()
    except FileNotFoundError:
        return os.path.realpath(first) == os.path.realpath(second)
    except (OSError, ValueError):
        return False


def require_writable(path: FilePath, inputs: Iterable[object] = ()) -> None:
    """Fail now, and not after the work, if the file cannot be written or is among the inputs."""
    require_distinct(path, inputs)
    with _naming(path):
        if as_path(path).is_dir():
            raise InputError(f"{path}: expected the name of a file, and this is a folder")
        if _is_replaced(Path(path)):
            tempfile.TemporaryFile(dir=_target(path).parent).close()


@contextmanager
def writing_bytes(path: FilePath) -> Iterator[BinaryIO]:
    """A stream whose bytes replace the file once the block has ended without an error."""
    with _naming(path):
        if not _is_replaced(as_path(path)):
            with _opened_in_place(Path(path)) as stream:
                yield stream
            return
        target = _target(path)
        draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
        with cleaned_up_by(partial(draft.unlink, missing_ok=True)):
            with draft.open("xb") as stream:
                # A new file has no mode to keep, and some file systems have none at all.
                with suppress(OSError):
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)


@contextmanager
def writing(path: FilePath) -> Iterator[TextIO]:
    """A stream of UTF-8 text that replaces the file as `writing_bytes` does."""
    with writing_bytes(path) as stream:
        text = io.TextIOWrapper(stream, "utf-8", "backslashreplace", newline="\n")
        yield text
        text.detach()


def new_figure(inches: tuple[float, float], path: FilePath | None = None) -> Any:
    """An empty Matplotlib figure. With a path, only if a picture can have that name."""
    try:
        from matplotlib.backend_bases import FigureCanvasBase

        from momentsos.files.figures import ShownFigure
    except ImportError:
        raise missing_extra("a plot", "Matplotlib", "plot") from None
    ending = "" if path is None else as_path(path).suffix[1:].lower()
    known = FigureCanvasBase.get_supported_filetypes()
    if ending and ending not in known:
        raise InputError(f"cannot write {path}: a plot ends in one of {', '.join(known)}")
    return ShownFigure(figsize=inches, layout="constrained")


def write_figure(figure: Any, path: FilePath, dpi: int) -> None:
    """Save a Matplotlib figure whole, in the format that the suffix names, or else as PNG."""
    with writing_bytes(path) as stream:
        try:
            figure.savefig(stream, format=Path(path).suffix[1:].lower() or "png", dpi=dpi)
        except (ValueError, RuntimeError) as error:
            raise InputError(f"{path}: {error}") from None


def try_writing(write: Callable[[], str | None]) -> str:
    """Call `write` once there is an answer, which a failure must not lose.

    Returns a note for the result's message: why writing failed, or else what `write` returned.
    After a failure a command prints its answer and exits with status 2, and a program gets an
    `OutputWarning`.
    """
    try:
        return write() or ""
    except InputError as error:
        note = f"Writing failed: {error}."
    except KeyboardInterrupt:
        note = "Writing failed: it was interrupted."
    if (failures := _failures.get()) is None:
        warnings.warn(note, OutputWarning, stacklevel=3)
    elif note not in failures:
        failures.append(note)
    return note


def failed_writes() -> AbstractContextManager[list[str]]:
    """Collect the failures of `try_writing`, in place of its warnings."""
    return holding(_failures, [])


@contextmanager
def _naming(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


def _is_replaced(path: Path) -> bool:
    """A pipe, a device and the file behind /dev/stdout must be written to, and not replaced."""
    return not path.exists() or (path.is_file() and _standard_stream(path) is None)


def _target(path: FilePath) -> Path:
    target = Path(os.path.realpath(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"{path}: the file is read-only")
    return target


def _opened_in_place(path: Path) -> BinaryIO:
    descriptor = _standard_stream(path)
    return path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb")


def _standard_stream(path: Path) -> int | None:
    for descriptor in _STANDARD_STREAMS:
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None
