"""Which branchers suit a problem."""

from collections.abc import Callable
from typing import Any

from momentsos.branching.cases import CaseBrancher, Trunk
from momentsos.options import Options

Maker = Callable[[Trunk, Options], CaseBrancher[Any] | None]
"""Gives a brancher, or None for a problem that it does not suit."""


def _linear(trunk: Trunk, options: Options) -> CaseBrancher[Any] | None:
    from momentsos.branching.linear import root

    if not root.suits(trunk):
        return None
    from momentsos.branching.linear.brancher import LinearBrancher

    return LinearBrancher(trunk, root.strengthened(trunk))


def _elimination(trunk: Trunk, options: Options) -> CaseBrancher[Any] | None:
    from momentsos.branching.elimination.brancher import elimination_brancher

    return elimination_brancher(trunk)


def _moments(trunk: Trunk, options: Options) -> CaseBrancher[Any] | None:
    from momentsos.search.moment_brancher.brancher import make

    return make(trunk, options)


MAKERS: dict[str, Maker] = {
    "elimination": _elimination,
    "linear": _linear,
    "moments": _moments,
}
"""Each imports its package when it is called, which keeps Numba off the import path."""
