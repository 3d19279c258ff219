"""The file that holds a certificate: a ZIP archive of a JSON tree, the bytes of its arrays, and
the chunks of any nodes."""

import json
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from momentsos.errors import InputError, TooLargeError
from momentsos.files.chunks import chunks_in, require_within_limits
from momentsos.files.documents import decoded, encoded
from momentsos.files.layouts import Record, require_layout
from momentsos.files.output import writing_bytes
from momentsos.files.text import MAX_FILE_BYTES, FilePath

FORMAT = "momentsos certificate"
VERSIONS = (1, 2, 3, 4)
_FIRST_NARROW = 4
"""From this version on, an array may be stored in a shorter type that loses nothing."""
_TREE = "certificate.json"
_ARRAYS = "arrays.bin"
_NODES = "nodes.bin"
MAX_UNPACKED_BYTES = {_TREE: 2**27, _ARRAYS: 2**31, _NODES: MAX_FILE_BYTES}
_DIRECTORY_BYTES = 2**10
"""Room for what an archive holds besides its members."""
_CHECKERS = {"problem": "momentsos check", "network": "nnpop check", "program": "momentsos check"}


class OtherSubjectError(InputError):
    """The file is a certificate, but not of the kind that was expected."""


def write_container(
    path: FilePath,
    subject: str,
    content: Record,
    version: int = 1,
    nodes: Iterable[bytes] | None = None,
) -> None:
    """Write a tree of records, lists, plain values and arrays, and then the chunks of `nodes` one
    at a time. The file is replaced whole or not at all."""
    tree = {"format": FORMAT, "version": version, "subject": subject, "content": content}
    text, data = encoded(tree, narrow=version >= _FIRST_NARROW)
    members = {_TREE: bytearray(text), _ARRAYS: data}
    for name, member in members.items():
        _require_size(name, len(member))
    with writing_bytes(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, member in members.items():
            # A ZipInfo has a fixed date, so the same proof gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED, 1)
        size = sum(entry.compress_size for entry in archive.infolist())
        _require_file_size(size)
        if nodes is not None:
            with archive.open(zipfile.ZipInfo(_NODES), "w") as chunks:
                for chunk in nodes:
                    require_within_limits(chunk)
                    size += len(chunk)
                    _require_file_size(size)
                    chunks.write(chunk)


def read_container(
    file: Path, subject: str, take_nodes: Callable[[Iterator[bytes]], None] | None = None
) -> Any:
    """The content, of which nothing has been validated yet.

    If the file has nodes, `take_nodes` is given their chunks while it is still open.
    """
    return read_versioned(file, subject, take_nodes)[1]


def read_versioned(
    file: Path, subject: str, take_nodes: Callable[[Iterator[bytes]], None] | None = None
) -> tuple[int, Any]:
    """The file's version, and its content as `read_container` gives it."""
    try:
        with zipfile.ZipFile(file) as archive:
            text = _member(archive, _TREE).decode()
            tree = json.loads(text)
            _require_readable(tree, subject)
            is_narrow = tree["version"] >= _FIRST_NARROW
            content = decoded(text, _member(archive, _ARRAYS), narrow=is_narrow).get("content")
            if take_nodes and _NODES in archive.namelist():
                with _opened(archive, _NODES) as stream:
                    take_nodes(chunks_in(stream))
            return tree["version"], content
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError) as error:
        raise InputError(f"not a certificate, or a damaged one ({error})") from None


def subject_of(file: Path) -> str:
    """What a file is about, for which `read_container` has raised OtherSubjectError."""
    with zipfile.ZipFile(file) as archive:
        return str(json.loads(_member(archive, _TREE))["subject"])


def _require_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES - _DIRECTORY_BYTES:
        raise TooLargeError(f"the certificate is past the limit of {MAX_FILE_BYTES:,} bytes")


def _require_size(name: str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES[name]:
        raise TooLargeError(
            f"{name} unpacks to {size:,} bytes, past the limit of {MAX_UNPACKED_BYTES[name]:,}"
        )


def _opened(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    member = archive.getinfo(name)
    _require_size(name, member.file_size)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{name} must be stored or deflated")
    return archive.open(member)


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    with _opened(archive, name) as stream:
        # With a size given, no more is unpacked than the member declares.
        return stream.read(archive.getinfo(name).file_size + 1)


def _require_readable(tree: Any, subject: str) -> None:
    if not isinstance(tree, dict) or tree.get("format") != FORMAT:
        raise InputError("not a certificate")
    require_layout(tree.get("version"), int, "the version")
    if tree["version"] not in VERSIONS:
        raise InputError(
            f"the certificate has version {tree['version']}, and this release reads versions "
            f"up to {VERSIONS[-1]}; a newer file needs a newer momentsos"
        )
    require_layout(tree.get("subject"), tuple(_CHECKERS), "the subject")
    if (found := tree["subject"]) != subject:
        raise OtherSubjectError(f"the certificate is about a {found}; use {_CHECKERS[found]}")
