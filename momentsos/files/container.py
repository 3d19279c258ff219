"""The file that holds a certificate: a ZIP archive of a JSON tree and the bytes of its arrays."""

import json
import math
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from momentsos.errors import InputError, TooLargeError
from momentsos.files.layouts import Record, require_layout
from momentsos.files.output import writing_bytes
from momentsos.files.text import MAX_FILE_BYTES, FilePath

FORMAT = "momentsos certificate"
VERSION = 1
_TREE = "certificate.json"
_ARRAYS = "arrays.bin"
MAX_UNPACKED_BYTES = {_TREE: 2**27, _ARRAYS: 2**31}
_STORED_TYPES = {"float64": "<f8", "int64": "<i8", "bool": "u1"}
_REFERENCE = {"dtype": tuple(_STORED_TYPES), "shape": [int], "offset": float}
_MOST_AXES = 3
_CHECKERS = {"problem": "momentsos check", "network": "nnpop check"}


def write_container(path: FilePath, subject: str, content: Record) -> None:
    """Write a tree of records, lists, plain values and arrays, whole or not at all."""
    data = bytearray()

    def reference(array: np.ndarray) -> Record:
        offset = len(data)
        data.extend(array.astype(_STORED_TYPES[array.dtype.name], copy=False).tobytes())
        return {"dtype": array.dtype.name, "shape": array.shape, "offset": offset}

    tree = {"format": FORMAT, "version": VERSION, "subject": subject, "content": content}
    text = json.dumps(tree, default=reference, allow_nan=False)
    members = {_TREE: bytearray(text.encode()), _ARRAYS: data}
    for name, member in members.items():
        _require_size(name, len(member))
    with writing_bytes(path) as stream:
        with zipfile.ZipFile(stream, "w") as archive:
            for name, member in members.items():
                # A ZipInfo has a fixed date, so the same proof gives the same bytes.
                archive.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED, 1)
        if sum(entry.compress_size for entry in archive.infolist()) > MAX_FILE_BYTES - 2**10:
            raise TooLargeError(f"the certificate is past the limit of {MAX_FILE_BYTES:,} bytes")


def read_container(file: Path, subject: str) -> Any:
    """The content, of which nothing has been validated yet."""
    try:
        with zipfile.ZipFile(file) as archive:
            text = _member(archive, _TREE).decode()
            _require_readable(json.loads(text), subject)
            arrays = _Arrays(_member(archive, _ARRAYS))
            return json.loads(text, object_hook=arrays.resolved).get("content")
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError) as error:
        raise InputError(f"not a certificate, or a damaged one ({error})") from None


def _require_size(name: str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES[name]:
        raise TooLargeError(
            f"{name} unpacks to {size:,} bytes, past the limit of {MAX_UNPACKED_BYTES[name]:,}"
        )


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    _require_size(name, member.file_size)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{name} must be stored or deflated")
    with archive.open(member) as stream:
        # With a size given, no more is unpacked than the member declares.
        return stream.read(member.file_size + 1)


def _require_readable(tree: Any, subject: str) -> None:
    if not isinstance(tree, dict) or tree.get("format") != FORMAT:
        raise InputError("not a certificate")
    require_layout(tree.get("version"), int, "the version")
    if tree["version"] != VERSION:
        raise InputError(
            f"the certificate has version {tree['version']}, and this release reads version "
            f"{VERSION}; a newer file needs a newer momentsos"
        )
    require_layout(tree.get("subject"), tuple(_CHECKERS), "the subject")
    if (found := tree["subject"]) != subject:
        raise InputError(f"the certificate is about a {found}; use {_CHECKERS[found]}")


class _Arrays:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.unused = len(data)

    def resolved(self, record: Record) -> Any:
        if "dtype" not in record:
            return record
        require_layout(record, _REFERENCE, "an array")
        shape = record["shape"]
        offset = record["offset"]
        stored = _STORED_TYPES[record["dtype"]]
        # An empty array has no bytes to limit its other axes.
        if len(shape) > _MOST_AXES or math.prod(max(axis, 1) for axis in shape) > 2**28:
            raise TooLargeError(f"an array of shape {shape[:9]} is past the limits")
        size = math.prod(shape) * np.dtype(stored).itemsize
        self.unused -= size
        if type(offset) is not int or not 0 <= offset <= len(self.data) - size or self.unused < 0:
            raise InputError(f"an array lies outside {_ARRAYS}")
        flat = np.frombuffer(self.data, stored, math.prod(shape), offset)
        return flat.astype(record["dtype"]).reshape(shape)
