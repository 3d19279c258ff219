"""Reading networks from files."""

import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from momentsos import InputError, TooLargeError
from momentsos.toolkit import FilePath, reading
from nnpop.network import Network

_MAX_UNPACKED_BYTES = 2**31


def load(path: FilePath) -> Network:
    """Read an `.npz` file of arrays W1, b1, W2, b2, ..., numbered from 0 or 1, in either case."""
    with reading(path) as file:
        arrays = _arrays(file)
        weights, biases = _numbered(arrays, "w"), _numbered(arrays, "b")
        first = min(weights, default=1)
        layers = range(first, first + len(weights))
        if not weights or first > 1 or set(weights) != set(layers) or set(biases) - set(layers):
            raise InputError(
                f"expected arrays W1, b1, W2, b2, ..., but found {', '.join(arrays) or 'none'}"
            )
        # Any other array might change the function, as an activation's name would.
        if unknown := [name for name in arrays if not re.fullmatch("[wWbB]_?[0-9]{1,6}", name)]:
            raise InputError(f"unknown array {unknown[0]!r}; expected only W1, b1, W2, b2, ...")
        return Network([weights[k] for k in layers], [biases.get(k) for k in layers])


def _arrays(file: Path) -> dict[str, Any]:
    if not file.stat().st_size:
        raise InputError("the file is empty")
    try:
        with zipfile.ZipFile(file) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked <= _MAX_UNPACKED_BYTES:
            with np.load(file, allow_pickle=False) as arrays:
                return dict(arrays)
    except (
        zipfile.BadZipFile,
        zlib.error,
        ValueError,
        EOFError,
        RuntimeError,
        MemoryError,
    ) as error:
        raise InputError(f"not an .npz file of numeric arrays: {error}") from None
    raise TooLargeError(f"the arrays take more than the limit of {_MAX_UNPACKED_BYTES:,} bytes")


def _numbered(arrays: dict[str, Any], letter: str) -> dict[int, Any]:
    found: dict[int, Any] = {}
    for name, array in arrays.items():
        if match := re.fullmatch(letter + "_?([0-9]{1,6})", name, re.IGNORECASE):
            if int(match[1]) in found:
                raise InputError(f"the array {name} is given twice, under two spellings")
            found[int(match[1])] = array
    return found
