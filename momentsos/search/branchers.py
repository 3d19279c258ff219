"""Which branchers suit a problem."""

from collections.abc import Callable
from typing import Any

from momentsos.branching.cases import CaseBrancher, Trunk
from momentsos.options import Options

Maker = Callable[[Trunk, Options], CaseBrancher[Any] | None]
"""Gives a brancher, or None for a problem that it does not suit."""

MAKERS: dict[str, Maker] = {}
"""Each imports its package when it is called, which keeps Numba off the import path."""
