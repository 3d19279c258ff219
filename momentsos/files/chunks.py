"""A long table in a file: a series of chunks, each of which is packed and read by itself."""

import struct
import zlib
from collections.abc import Iterator
from typing import IO, Any

from momentsos.errors import InputError, TooLargeError
from momentsos.files.documents import decoded, encoded
from momentsos.files.text import checkpoint_reading

MAX_CHUNKS = 1_000_000
MAX_TEXT_BYTES = 2**22
MAX_ARRAY_BYTES = 2**28
"""Of one chunk, once it is unpacked."""
_MOST_GROWTH = 10
"""A stored byte is copied once, and may then be widened to eight."""
_HEADER = struct.Struct("<4I")
"""The rows; the bytes of the text and of the arrays; and those of both, packed by zlib."""


def chunk_of(table: Any, rows: int) -> bytes:
    """A header, and then the table's text and arrays."""
    text, data = encoded(table, narrow=True)
    packed = zlib.compress(text + data, 1)
    return _HEADER.pack(rows, len(text), len(data), len(packed)) + packed


def row_count(chunk: bytes) -> int:
    """As its header states."""
    return int(_HEADER.unpack_from(chunk)[0])


def require_within_limits(chunk: bytes) -> None:
    """Judge a chunk by its header alone."""
    _, text_size, data_size, packed_size = _HEADER.unpack_from(chunk)
    if text_size > MAX_TEXT_BYTES or max(data_size, packed_size) > MAX_ARRAY_BYTES:
        raise TooLargeError(
            f"a chunk of nodes is past the limits of {MAX_TEXT_BYTES:,} bytes of text "
            f"and {MAX_ARRAY_BYTES:,} of arrays"
        )


def table_in(chunk: bytes) -> Any:
    """The inverse of `chunk_of`. Nothing of the table's layout has been validated yet."""
    require_within_limits(chunk)
    _, text_size, data_size, _ = _HEADER.unpack_from(chunk)
    checkpoint_reading(_MOST_GROWTH * (text_size + data_size))
    try:
        unpacker = zlib.decompressobj()
        both = unpacker.decompress(chunk[_HEADER.size :], text_size + data_size + 1)
        if len(both) != text_size + data_size or not unpacker.eof:
            raise InputError("a chunk of nodes has not the size that it states")
        return decoded(both[:text_size].decode(), both[text_size:], narrow=True)
    except InputError:
        raise
    except (zlib.error, RuntimeError, ValueError) as error:
        raise InputError(f"a chunk of nodes is damaged ({error})") from None


def chunks_in(stream: IO[bytes]) -> Iterator[bytes]:
    """Cut a stream into its chunks, without unpacking them."""
    count = 0
    while header := stream.read(_HEADER.size):
        count += 1
        if count > MAX_CHUNKS:
            raise TooLargeError(f"the nodes have more chunks than the limit of {MAX_CHUNKS:,}")
        if len(header) < _HEADER.size:
            raise InputError("the nodes end within a chunk")
        require_within_limits(header)
        size = _HEADER.unpack(header)[-1]
        checkpoint_reading(2 * size)
        if len(packed := stream.read(size)) < size:
            raise InputError("the nodes end within a chunk")
        yield header + packed
