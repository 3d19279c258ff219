"""The result file of the verification competition, VNN-COMP."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from momentsos import InputError
from momentsos.arrays import Floats
from momentsos.files.output import writing
from momentsos.files.text import FilePath
from nnpop.model.properties import Interface

_VERDICTS = ("sat", "unsat", "timeout", "error", "unknown")
_LONGEST_LINE = 20
"""Enough bytes for any verdict."""


def write_result(
    path: FilePath,
    verdict: str,
    inputs: Floats | None,
    outputs: Floats | None,
    interfaces: Sequence[Interface] = (),
) -> None:
    """Write the verdict, and after `sat` the counterexample. A reader never sees half a file.

    With `interfaces`, the counterexample has the form of VNN-LIB 2.0.
    """
    if verdict not in _VERDICTS:
        raise InputError(f"the verdict must be one of {', '.join(_VERDICTS)}, not {verdict!r}")
    text = f"{verdict}\n"
    if verdict == "sat":
        if inputs is None or outputs is None:
            raise InputError("the verdict sat needs a counterexample's inputs and outputs")
        text += _tensors(interfaces, inputs, outputs) if interfaces else _pairs(inputs, outputs)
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


def _pairs(inputs: Floats, outputs: Floats) -> str:
    pairs = [
        f"({letter}_{number} {decimal})"
        for letter, values in (("X", inputs), ("Y", outputs))
        for number, decimal in enumerate(_decimals(values))
    ]
    return "(" + "\n ".join(pairs) + ")\n"


def _tensors(interfaces: Sequence[Interface], inputs: Floats, outputs: Floats) -> str:
    """Each network's inputs and then its outputs: a heading, and a line for each entry."""
    entries = _decimals(inputs), _decimals(outputs)
    lines = []
    for interface in interfaces:
        for tensors, decimals in zip((interface.inputs, interface.outputs), entries, strict=True):
            for tensor in tensors:
                lines.append(f"{tensor.name} {tensor.kind} [{','.join(map(str, tensor.shape))}]")
                lines += islice(decimals, tensor.size)
    return "\n".join(lines) + "\n"


def _decimals(values: Floats) -> Iterator[str]:
    # SMT-LIB's decimals have no exponent.
    return (np.format_float_positional(float(value), trim="0") for value in np.ravel(values))
