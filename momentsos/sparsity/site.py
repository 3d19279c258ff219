"""What a rule for sublevel subsets is shown."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from momentsos.algebra import Polynomial
from momentsos.model.moments import Moments

Monomial = tuple[int, ...]
"""Its variables, each as often as its power."""


class Surroundings(Protocol):
    """The parts of a site that are computed only if a rule asks for them."""

    def constraint(self, site: Site) -> Polynomial | None: ...
    def weights(self, site: Site) -> dict[int, float]: ...
    def mismatch(self, site: Site) -> float | None: ...
    def term_cliques(self, site: Site) -> list[list[Monomial]]: ...


@dataclass(frozen=True)
class Site:
    """A constraint, or a variable that has none, for which subsets are to be chosen.

    Variables are given by their positions in `names`.
    """

    kind: str
    """ "inequality", "equality" or "variable"."""
    number: int
    """Its position among the presolved problem's inequalities, equalities or variables."""
    anchor: int
    """Its first variable."""
    variables: tuple[int, ...]
    clique: tuple[int, ...]
    """The variables of a clique that holds it, ascending."""
    level: int
    depth: int
    names: tuple[str, ...] = field(repr=False)
    rng: np.random.Generator = field(repr=False)
    moments: Moments | None = field(repr=False)
    """Those of the last round."""
    _surroundings: Surroundings = field(repr=False)

    @property
    def constraint(self) -> Polynomial | None:
        """The polynomial that is nonnegative or zero, in the user's variables."""
        return self._surroundings.constraint(self)

    @property
    def weights(self) -> dict[int, float]:
        """By variable: the size of the terms that it shares with the anchor, after scaling.

        The anchor is left out. Every other member of the clique is there, if only with 0.
        """
        return self._surroundings.weights(self)

    @property
    def mismatch(self) -> float | None:
        """The last round's variance of its variables, as a share of the largest at any site."""
        return self._surroundings.mismatch(self)

    @property
    def term_cliques(self) -> list[list[Monomial]]:
        """The cliques of the next order's term graph that involve the anchor, largest first."""
        return self._surroundings.term_cliques(self)


Rule = Callable[[Site], Iterable[Any]]
"""Returns subsets of variables, or of monomials written as tuples of variables."""
PerSite = int | Callable[[Site], int]
