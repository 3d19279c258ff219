"""The arrays of `.npz` and `.npy` files, within limits and with nothing unpickled."""

import math
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any

from numpy.lib import format as npy

from momentsos import InputError
from nnpop.readers.guards import failing_as, require_unpacked_size


def read_arrays(
    file: Path,
    require_count: Callable[[int], None],
    endings: str,
    choose: Callable[[list[str]], Iterable[str]] = list,
) -> dict[str, Any]:
    """The arrays that `choose` picks by name. `require_count` sees each size before it is unpacked.

    `endings` lists those that the caller knows, as a file of any other is tried as an archive.
    """
    message = "not an .npz file of numeric arrays"
    if file.suffix.lower() != ".npz":
        message = f"the ending is none of {endings}, and this is {message}"
    members = {}
    arrays = {}
    with failing_as(message), zipfile.ZipFile(file) as archive:
        require_unpacked_size(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            if (name := member.filename.removesuffix(".npy")) in members:
                raise InputError(f"the array {name} is given twice")
            members[name] = member
        for name in choose(list(members)):
            with archive.open(members[name]) as stream:
                arrays[name] = _array(stream, require_count)
    return arrays


def read_array(file: Path, require_count: Callable[[int], None]) -> Any:
    """The array of an `.npy` file. `require_count` sees its size before it is read."""
    with file.open("rb") as stream, failing_as("not an .npy file of numbers or strings"):
        return _array(stream, require_count)


def _array(stream: IO[bytes], require_count: Callable[[int], None]) -> Any:
    is_first_version = npy.read_magic(stream) == (1, 0)
    header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = header(stream)
    require_count(math.prod(shape))
    require_unpacked_size(math.prod(shape) * dtype.itemsize)
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)
