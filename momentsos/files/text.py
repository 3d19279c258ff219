"""What the readers of text files share."""

import gzip
import math
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from momentsos.arrays import Bools, Floats
from momentsos.errors import InputError, TooLargeError
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.literals import as_typed, of_decimals
from momentsos.runtime.budget import without_deadline
from momentsos.runtime.interrupts import cleaned_up_by
from momentsos.runtime.stages import stage
from momentsos.runtime.steps import checkpoint_if_large, pieces

FilePath = str | PathLike[str]
Line = tuple[int, str]
"""A line's number, from 1, and its text."""
MAX_FILE_BYTES = 2**30
_BYTES_PER_LINE = 300
"""What a line of numbers takes while it is read, beside its text."""
_LINES_AT_ONCE = 200_000
UNSIGNED = r"([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?"


def as_path(path: FilePath) -> Path:
    """The path, or InputError for anything that is none."""
    if not isinstance(path, str | PathLike):
        raise InputError(f"expected the path of a file, not {type(path).__name__}")
    return Path(path)


def format_ending(path: FilePath) -> str:
    """The ending that tells a file's format, in lower case: `.lp` for `m.lp` and `m.LP.gz`."""
    file = as_path(path)
    return Path(file.stem if _is_gzipped(file) else file).suffix.lower()


def _is_gzipped(file: Path) -> bool:
    return file.suffix.lower() == ".gz"


@contextmanager
def reading(path: FilePath) -> Iterator[Path]:
    """The file to read, with its size checked and its name put in front of any complaint.

    For a `.gz` file that is an unpacked copy, named without the `.gz`, which lasts for the block.
    """
    try:
        file = as_path(path)
        if file.stat().st_size > MAX_FILE_BYTES:
            raise TooLargeError(f"the file is larger than the limit of {MAX_FILE_BYTES:,} bytes")
        unpacking = _unpacked(file) if _is_gzipped(file) else nullcontext(file)
        with stage("reading"), without_deadline(is_cancellable=True), unpacking as plain:
            yield plain
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: the file is not UTF-8 text; save it as UTF-8") from None
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


@contextmanager
def _unpacked(file: Path) -> Iterator[Path]:
    folder = TemporaryDirectory(ignore_cleanup_errors=True)
    with cleaned_up_by(folder.cleanup):
        plain = Path(folder.name, file.stem)
        try:
            with gzip.open(file) as packed:
                # Seeking stores nothing, so a file past the limit fills no disk.
                if packed.seek(MAX_FILE_BYTES + 1) > MAX_FILE_BYTES:
                    raise TooLargeError(
                        f"the file unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes"
                    )
                packed.rewind()
                with plain.open("wb") as stream:
                    shutil.copyfileobj(packed, stream)
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise InputError(f"not a gzip file, or a damaged one ({error})") from None
        yield plain


def checkpoint_reading(size: float) -> None:
    """Come before a step of reading that takes about so many bytes."""
    checkpoint_if_large(0.0, size, "reading the file")


def read_text(path: Path) -> str:
    """The text of a UTF-8 file that is not empty, without a byte order mark."""
    checkpoint_reading(2 * path.stat().st_size)
    text = path.read_text(encoding="utf-8-sig")
    if not text.strip():
        raise InputError("the file is empty")
    return text


def content_lines(path: Path, comment_marks: Sequence[str], separators: str) -> list[Line]:
    """The lines that hold anything, with comments cut and separators turned into spaces."""
    text = read_text(path).translate(dict.fromkeys(map(ord, separators), " "))
    return numbered_lines(text, comment_marks)


def numbered_lines(text: str, comment_marks: Sequence[str] = (), filler: str = "") -> list[Line]:
    """The lines that hold more than spaces and `filler`, once their comments are cut."""
    checkpoint_reading(len(text) + _BYTES_PER_LINE * text.count("\n"))
    lines = text.split("\n")
    for mark in comment_marks:
        if mark in text:
            lines = [line.partition(mark)[0] for line in lines]
    if any(mark in text for mark in filler):
        lines = [line if line.strip(filler + " \t") else "" for line in lines]
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    if not numbered:
        raise InputError("the file is empty")
    return numbered


def leading_numbers(line: Line) -> list[float]:
    """The numbers with which a line begins."""
    numbers = []
    for token in line[1].split():
        try:
            numbers.append(float(token))
        except ValueError:
            break
        if not math.isfinite(numbers[-1]):
            raise complaint(line, "numbers must be finite")
    return numbers


def capped(number: str, infinity: float) -> str:
    """A number's text, or that of infinity with its sign if it is at least that large."""
    value = float(number)
    return number if abs(value) < infinity else str(math.copysign(math.inf, value))


def without_title(lines: list[Line]) -> list[Line]:
    """Skip the lines above the first that begins with a number."""
    for position, line in enumerate(lines):
        if line[1].lstrip(" \t,;")[0] in "+-.0123456789":
            return lines[position:]
    raise complaint(lines[0], "expected a number")


def table(lines: list[Line], layout: str) -> Floats:
    """The numbers of lines that each hold as many as `layout` has words. They must be finite."""
    width = len(layout.split())
    if not lines:
        return np.zeros((0, width))
    try:
        parts = ([text for _, text in lines[part]] for part in pieces(len(lines), _LINES_AT_ONCE))
        numbers = np.concatenate([np.loadtxt(part, ndmin=2, comments=None) for part in parts])
    except ValueError:
        numbers = np.zeros((0, 0))
    if numbers.shape[1] != width:
        wrong = (
            line
            for line in lines
            if not len(leading_numbers(line)) == len(line[1].split()) == width
        )
        raise complaint(next(wrong, lines[0]), f"expected {width} numbers ({layout})")
    require(np.isfinite(numbers).all(axis=1), lines, "numbers must be finite")
    return numbers


def decimal_table(lines: list[Line], layout: str) -> tuple[Floats, Enclosure]:
    """Like `table`, with the last column apart, and meaning its decimals."""
    numbers = table(lines, layout)
    values = numbers[:, -1]
    text = "".join([line for _, line in lines])
    # Most files hold small whole numbers only, and those are their doubles.
    if not any(mark in text for mark in ".eE") and (np.abs(values) < 2**53).all():
        return numbers[:, :-1], as_typed(values, "numbers")
    return numbers[:, :-1], of_decimals([line.split()[-1] for _, line in lines], "numbers")


def require(holds: Bools | np.bool_, lines: list[Line], message: str) -> None:
    """Complain about the first line for which a condition fails."""
    if not holds.all():
        raise complaint(lines[int(holds.argmin())], message)


def complaint(line: Line, message: str) -> InputError:
    """The error for a message about a line, which it quotes."""
    return InputError(f"line {line[0]}: {message}, found {' '.join(line[1].split())[:60]!r}")
