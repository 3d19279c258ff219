"""Results stored as they finish, so that a run can resume."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from momentsos.errors import InputError
from momentsos.files.text import FilePath, as_path

_VERSION = 1


@dataclass(frozen=True)
class JournalFormat:
    """A kind of journal: its name in each line, its file's name, and its words in a message."""

    name: str
    file: str
    words: str


class Journal:
    """The rows under one key, in a file that only ever grows."""

    def __init__(self, folder: FilePath, kind: JournalFormat, key: str) -> None:
        self.path = as_path(folder) / kind.file
        self.kind = kind
        self.key = key
        with _naming(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # Opened for writing too, to fail before any work is done.
            self.path.open("ab").close()
        self.rows = read_journal(folder, kind, key)

    def append(self, row: dict[str, Any]) -> None:
        """Add a row, which is on disk when this returns. Arrays are stored as lists."""
        record = {"format": self.kind.name, "version": _VERSION, "key": self.key, "row": row}
        line = json.dumps(record, default=_plain).encode()
        with _naming(self.path), self.path.open("a+b") as stream:
            stream.seek(max(stream.seek(0, os.SEEK_END) - 1, 0))
            ending = b"" if stream.read(1) in (b"", b"\n") else b"\n"
            stream.write(ending + line + b"\n")
            stream.flush()
            os.fsync(stream.fileno())
        self.rows.append(json.loads(line)["row"])


def read_journal(folder: FilePath, kind: JournalFormat, key: str) -> list[dict[str, Any]]:
    """The rows stored under a key, oldest first. A line that was cut short is passed over."""
    path = as_path(folder) / kind.file
    with _naming(path, is_writing=False), path.open("rb") as stream:
        records = (_record(line, number, kind) for number, line in enumerate(stream, 1))
        return [record["row"] for record in records if record and record["key"] == key]


@contextmanager
def _naming(path: Path, *, is_writing: bool = True) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = "a file is in the folder's place" if path.parent.is_file() else error.strerror
        trouble = "cannot store results" if is_writing else "cannot be read"
        raise InputError(f"{path}: {trouble}: {cause or error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _record(line: bytes, number: int, kind: JournalFormat) -> dict[str, Any] | None:
    """None for a line that is blank or was cut short."""
    # A power failure can leave zeros in place of a line's end.
    line = line.strip(b"\0 \t\r\n")
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        opening = json.dumps({"format": kind.name, "version": _VERSION})[:-1].encode() + b","
        if opening.startswith(line[: len(opening)]):
            return None
        record = None
    match record:
        case {"format": name, "version": int(version)} if name == kind.name and version > _VERSION:
            raise InputError(
                f"line {number} has version {version}, and this release reads up to {_VERSION}; "
                "upgrade, or choose another folder"
            )
        case {"format": name, "version": 1, "key": str(), "row": dict()} if name == kind.name:
            return dict(record)
    raise InputError(
        f"line {number} is not a row of {kind.words}; move the file, or choose another folder"
    )


def _plain(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"a journal cannot store a {type(value).__name__}")


def fingerprint(*parts: Any) -> str:
    """SHA-256 of arrays, sparse matrices, strings, numbers, None, and lists or dicts of them."""
    digest = hashlib.sha256()
    for piece in _pieces(parts):
        digest.update(len(piece).to_bytes(8, "little"))
        digest.update(piece)
    return digest.hexdigest()


def _pieces(part: Any) -> Iterator[bytes]:
    """Each value begins with its kind and size, so that no two give the same pieces."""
    if isinstance(part, np.generic):
        part = part.item()
    if part is None or isinstance(part, str | int | float):
        yield json.dumps(part).encode()
    elif isinstance(part, np.ndarray) and not part.dtype.hasobject:
        portable = part.astype(part.dtype.newbyteorder("<"), copy=False)
        yield from (f"array {portable.dtype.str} {part.shape}".encode(), portable.tobytes())
    elif sparse.issparse(part):
        matrix = sparse.csr_array(part, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        yield f"sparse {matrix.shape}".encode()
        positions = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        yield from _pieces([*positions, matrix.data])
    elif isinstance(part, Mapping):
        yield b"dict"
        yield from _pieces(sorted(part.items(), key=lambda item: fingerprint(item[0])))
    elif isinstance(part, list | tuple):
        yield f"list {len(part)}".encode()
        for each in part:
            yield from _pieces(each)
    else:
        raise TypeError(f"cannot take the fingerprint of a {type(part).__name__}")
