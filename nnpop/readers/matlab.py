"""MATLAB files as LipSDP reads them: cell arrays `weights` and, optionally, `biases`."""

import math
import struct
import warnings
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from scipy import sparse

from momentsos import InputError
from nnpop.model.activations import Activation
from nnpop.model.costs import require_weight_count
from nnpop.model.network import Network
from nnpop.readers.guards import failing_as, require_unpacked_size, require_width

_HEADER_BYTES = 128
_TAG_BYTES = 8
_MATRIX = 14
_COMPRESSED = 15
_NUMBER_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13}
_CELL_CLASS = 1
_SPARSE_CLASS = 5
_DENSE_CLASSES = range(6, 16)
_COMPLEX_FLAG = 0x800
_MOST_PARTS = 100_000

_Element = tuple[int, memoryview]
"""A type, and the data."""


def read_mat(file: Path, activation: Activation) -> Network:
    """The network of a file in one of MATLAB's formats v5 to v7."""
    from scipy.io import matlab

    with failing_as("not a readable MATLAB file"), warnings.catch_warnings():
        warnings.simplefilter("error", matlab.MatReadWarning)
        version, _ = matlab.matfile_version(str(file))
        if version != 1:
            raise InputError(
                f"MATLAB's {'v7.3' if version else 'v4'} format is not read; save the file again "
                "with save(filename, 'weights', 'biases', '-v7')"
            )
        layout = _Layout(file.read_bytes())
        _check_variables(matlab.whosmat(str(file)))
        layout.require_cells_of_real_matrices()
        variables = matlab.loadmat(str(file))
        weights = _matrices(variables["weights"])
        biases = _matrices(variables["biases"]) if "biases" in variables else None
    return Network(weights, biases, activation)


def _check_variables(variables: list[tuple[str, tuple[int, ...], str]]) -> None:
    names = [name for name, _, _ in variables]
    # Any other variable might change the function, as a misspelt `biases` would.
    if "weights" not in names or set(names) - {"weights", "biases"}:
        found = ", ".join(names) or "none"
        raise InputError(
            f"expected only the variables weights and, optionally, biases, but found {found}"
        )
    for name, shape, kind in variables:
        if kind != "cell" or len(shape) != 2 or min(shape) != 1:
            raise InputError(
                f"{name} must be a row or column of cells, one a layer, but is a "
                f"{'x'.join(map(str, shape))} {kind} array"
            )


def _matrices(cells: Any) -> list[Any]:
    for matrix in filter(sparse.issparse, cells.flat):
        matrix.tocsc().check_format(full_check=True)
    return list(cells.flat)


class _Layout:
    """A file's structure, to check first: SciPy trusts it, and a damaged one crashes Python."""

    def __init__(self, content: bytes) -> None:
        self._order = "<" if content[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">"
        self._variables: list[_Element] = []
        total = 0
        for kind, data in self._elements(memoryview(content)[_HEADER_BYTES:]):
            if kind == _COMPRESSED:
                stream = zlib.decompressobj()
                kind, length = self._words(stream.decompress(data, _TAG_BYTES))
                require_unpacked_size(total := total + length)
                data = memoryview(stream.decompress(stream.unconsumed_tail, length + 1))
            self._variables.append((kind, data))

    def require_cells_of_real_matrices(self) -> None:
        for variable in self._variables:
            flags, shape, cells = self._matrix(variable)
            if flags & 0xFF != _CELL_CLASS or len(cells) != math.prod(shape):
                raise InputError("the file is damaged: a cell array has the wrong length")
            for number, cell in enumerate(cells, 1):
                if not self._is_real_matrix(cell):
                    raise InputError(f"cell {number} of a variable is not a real matrix")

    def _is_real_matrix(self, cell: _Element) -> bool:
        if not cell[1]:
            return False
        flags, shape, parts = self._matrix(cell)
        is_sparse = flags & 0xFF == _SPARSE_CLASS
        require_width(max(shape))
        require_weight_count(0 if is_sparse else math.prod(shape))
        return (
            (is_sparse or flags & 0xFF in _DENSE_CLASSES)
            and not flags & _COMPLEX_FLAG
            and len(parts) == (3 if is_sparse else 1)
            and all(kind in _NUMBER_TYPES for kind, _ in parts)
        )

    def _matrix(self, element: _Element) -> tuple[int, tuple[int, ...], list[_Element]]:
        """Its flags, its shape, and what follows its name."""
        parts = list(islice(self._elements(element[1]), _MOST_PARTS))
        if element[0] != _MATRIX or len(parts) < 3 or len(parts[0][1]) != _TAG_BYTES:
            raise InputError("the file is damaged: an array has no header")
        return self._words(parts[0][1])[0], self._words(parts[1][1]), parts[3:]

    def _elements(self, data: memoryview) -> Iterator[_Element]:
        while data:
            kind, length = self._words(data[:_TAG_BYTES])
            start = _TAG_BYTES
            if kind >> 16:  # A short element lies within its tag.
                length, kind = divmod(kind, 2**16)
                start = 4
            if (end := start + length) > len(data):
                raise InputError("the file is damaged or cut short")
            yield kind, data[start:end]
            data = data[end if kind == _COMPRESSED else end + -end % _TAG_BYTES :]

    def _words(self, data: bytes | memoryview) -> tuple[int, ...]:
        return struct.unpack(f"{self._order}{len(data) // 4}I", data)
