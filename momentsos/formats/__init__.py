"""File readers."""

from momentsos.errors import InputError
from momentsos.formats.biqmac import read_graph, read_qubo
from momentsos.formats.poema import read_poema
from momentsos.formats.sdpa import read_sdpa
from momentsos.formats.text import FilePath, as_path
from momentsos.model.problem import Problem

__all__ = ["read", "read_graph", "read_sdpa"]

_READERS = {".json": read_poema, ".sparse": read_qubo}


def read(path: FilePath) -> Problem:
    """Read a polynomial problem. The file's ending tells its format."""
    ending = as_path(path).suffix.lower()
    if ending not in _READERS:
        raise InputError(
            f"{path}: a problem file must end in {' or '.join(_READERS)}; "
            "a graph is read by maxcut, and an SDPA file by sdp"
        )
    return _READERS[ending](path)
