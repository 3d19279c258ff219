"""The result file of the verification competition, VNN-COMP."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from momentsos import InputError
from momentsos.arrays import Floats
from momentsos.files.output import writing
from momentsos.files.text import FilePath

_VERDICTS = ("sat", "unsat", "timeout", "error", "unknown")
_LONGEST_LINE = 20
"""Enough bytes for any verdict."""


def write_result(
    path: FilePath, verdict: str, inputs: Floats | None, outputs: Floats | None
) -> None:
    """Write the verdict, and after `sat` the counterexample. A reader never sees half a file."""
    if verdict not in _VERDICTS:
        raise InputError(f"the verdict must be one of {', '.join(_VERDICTS)}, not {verdict!r}")
    text = f"{verdict}\n"
    if verdict == "sat":
        if inputs is None or outputs is None:
            raise InputError("the verdict sat needs a counterexample's inputs and outputs")
        text += "(" + "\n ".join([*_assignments("X", inputs), *_assignments("Y", outputs)]) + ")\n"
    with writing(path) as stream:
        stream.write(text)


def withdraw_result(path: FilePath) -> None:
    """Remove an earlier run's result, which must not pass for that of a run that ends with none.

    A file that does not begin with a verdict stays, so no input is lost.
    """
    with suppress(OSError, TypeError, ValueError):  # writing to such a path is refused later
        file = Path(os.path.realpath(path))
        if not file.is_file() or _is_standard_stream(file) or not os.access(file, os.W_OK):
            return
        with file.open("rb") as stream:
            first_line = stream.readline(_LONGEST_LINE).strip()
        if first_line in map(str.encode, _VERDICTS):
            file.unlink()


def _is_standard_stream(file: Path) -> bool:
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(file.stat(), os.fstat(descriptor)):
                return True
    return False


def _assignments(letter: str, values: Floats) -> list[str]:
    # SMT-LIB's decimals have no exponent.
    return [
        f"({letter}_{number} {np.format_float_positional(float(value), trim='0')})"
        for number, value in enumerate(np.ravel(values))
    ]
