"""Proofs by parts: cells of the domain with a proof on each, and cases of signs with an SDP each.

A proof names its cells only by the rule that makes them, so they cover the domain.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.proof.schema import Indices, require, require_within
from momentsos.rigorous import Enclosure
from momentsos.runtime.budget import checkpoint
from nnpop.certificates.proofs.base import MarginProof, Premises
from nnpop.certificates.proofs.neurons import StatedBounds
from nnpop.certificates.proofs.polynomial import PolynomialProof
from nnpop.certificates.proofs.trees import Splits
from nnpop.formulations.lift import Lifted
from nnpop.formulations.margins import lifted_for, margin_problem
from nnpop.model.domains import Box, Domain
from nnpop.model.intervals import Interval
from nnpop.model.models import Model
from nnpop.model.perturbations import Sparse

Path = Sequence[tuple[int, float, int]]
"""As `Splits.path` gives it."""
_MOST_EXPONENT = 100
"""With more inputs than this, a grid has too many cells whatever its number of parts."""


def grid_size(domain: Domain, parts: int) -> int:
    """How many cells cut each input that is not fixed into that many parts."""
    return int(parts ** min(int(np.count_nonzero(np.less(*domain.outer))), _MOST_EXPONENT))


def grid_cell(domain: Domain, parts: int, number: int) -> Domain:
    """One of those cells. Together they cover the box around the domain."""
    if parts == 1:
        return domain
    lower, upper = (end.copy() for end in domain.outer)
    for position in np.flatnonzero(lower < upper)[::-1]:
        number, part = divmod(number, parts)
        cuts = np.linspace(lower[position], upper[position], parts + 1)
        lower[position], upper[position] = cuts[part : part + 2]
    return Box.around(lower, upper, domain.center_errors)


def subset_count(domain: Sparse) -> int:
    """How many choices there are of the inputs that change."""
    moving = int(np.count_nonzero(domain.radii))
    return math.comb(moving, min(domain.max_changed, moving))


def subsets(domain: Sparse) -> list[tuple[int, ...]]:
    """All those choices."""
    moving = np.flatnonzero(domain.radii).tolist()
    return list(itertools.combinations(moving, min(domain.max_changed, len(moving))))


def narrowed(ends: Interval, path: Path) -> Interval:
    """A copy of the intervals, with each one of the path cut at its point."""
    lower, upper = (end.copy() for end in ends)
    for column, point, side in path:
        (lower if side > 0 else upper)[column] = np.clip(point, lower[column], upper[column])
    return lower, upper


def halved_cell(domain: Domain, path: Path) -> Box:
    """The part of the box around the domain that these splits of its inputs lead to."""
    return Box.around(*narrowed(domain.outer, path), domain.center_errors)


def lifted_case(
    model: Model, domain: Domain, bounds: Sequence[Interval], path: Path
) -> tuple[Lifted, list[ms.Constraint]]:
    """The model where these splits of hidden neurons lead, and the splits as constraints."""
    starts = np.cumsum([0, *model.sizes[1:]])
    lower, upper = (
        np.split(ends, starts[1:-1]) for ends in narrowed(tuple(np.hstack(bounds)), path)
    )
    columns, points, sides = np.array(path).reshape(-1, 3).T
    layers = np.asarray(np.searchsorted(starts, columns, side="right") - 1)
    positions = (columns - starts[layers]).astype(int)
    watched = list(zip(layers.tolist(), positions.tolist(), strict=True))
    lifted = lifted_for("sdp", model, domain, list(zip(lower, upper, strict=True)), watched)
    if not watched:
        return lifted, []
    received = lifted.outputs[model.sizes[-1] :]
    return lifted, [(received - Enclosure.exact(points)) * sides >= 0]


def _on_cells(premises: Premises, cells: Iterable[Domain], proofs: Sequence[MarginProof]) -> Floats:
    """A row of margins for each cell."""
    margins = np.zeros((len(proofs), len(premises.clauses.sizes)))
    for number, (cell, proof) in enumerate(zip(cells, proofs, strict=True)):
        checkpoint()
        margins[number] = proof.verify(premises.on(cell))
    return margins


@dataclass(frozen=True)
class GridProof(MarginProof, name="grid"):
    """A proof for each cell of a grid, in the order of `grid_cell`."""

    parts: int
    proofs: tuple[MarginProof, ...]

    def verify(self, premises: Premises) -> Floats:
        """The least margins over the cells."""
        count = len(self.proofs)
        require(count > 0 and grid_size(premises.domain, self.parts) == count, "cells are missing")
        cells = (grid_cell(premises.domain, self.parts, number) for number in range(count))
        return np.asarray(_on_cells(premises, cells, self.proofs).min(axis=0))


@dataclass(frozen=True)
class EnumerationProof(MarginProof, name="enumeration"):
    """A proof for each choice of the inputs that change, in the order of `subsets`."""

    proofs: tuple[MarginProof, ...]

    def verify(self, premises: Premises) -> Floats:
        """The least margins over the choices."""
        domain = premises.domain
        require(isinstance(domain, Sparse), "an enumeration needs a limit on the inputs changed")
        assert isinstance(domain, Sparse)
        require(subset_count(domain) == len(self.proofs), "cells are missing")
        cells = map(domain.subset, subsets(domain))
        return np.asarray(_on_cells(premises, cells, self.proofs).min(axis=0))


@dataclass(frozen=True)
class BisectionProof(MarginProof, name="bisection"):
    """Splits of the inputs, and a proof for each of some cases."""

    splits: Splits
    cases: Indices
    proofs: tuple[MarginProof, ...]

    def verify(self, premises: Premises) -> Floats:
        """The margins that those cases give the whole."""
        self.splits.require_tree(self.cases)
        require_within(self.splits.columns, 0, premises.model.sizes[0])
        require(len(self.cases) == len(self.proofs), "cells are missing")
        cells = (halved_cell(premises.domain, self.splits.path(case)) for case in self.cases)
        return self.splits.least(self.cases, _on_cells(premises, cells, self.proofs))


@dataclass(frozen=True)
class SdpTreeProof(MarginProof, name="tree of SDPs"):
    """Splits of hidden neurons, and a bound on one clause's problem for each of some cases."""

    clause: int
    bounds: StatedBounds
    splits: Splits
    cases: Indices
    proofs: tuple[PolynomialProof, ...]

    def verify(self, premises: Premises) -> Floats:
        """The margin that those cases give the whole."""
        require(self.clause < len(premises.clauses.sizes), "a clause is out of range")
        require(bool(premises.bounds), "a relaxation needs neuron bounds")
        self.splits.require_tree(self.cases)
        require_within(self.splits.columns, 0, sum(premises.model.sizes[1:-1]))
        require(len(self.cases) == len(self.proofs), "cases are missing")
        bounds = self.bounds.verify(premises.bounds)
        rows = premises.clauses.rows(self.clause)
        margins = np.zeros((len(self.cases), 1))
        for number, (case, proof) in enumerate(zip(self.cases, self.proofs, strict=True)):
            checkpoint()
            path = self.splits.path(case)
            lifted, assumptions = lifted_case(premises.model, premises.domain, bounds, path)
            margins[number] = proof.verify(
                margin_problem("sdp", lifted, rows, bounds[-1], assumptions)
            )
        return premises.margins({self.clause: float(self.splits.least(self.cases, margins)[0])})
