"""Covering the domain by cells, each of which gets the method on its own."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import TypeVar

import numpy as np

from momentsos import InputError, TooLargeError
from momentsos.arrays import Floats, Ints
from momentsos.runtime.budget import Stopped, current_budget, without_deadline
from momentsos.runtime.run import running
from momentsos.runtime.workers import Workers
from nnpop.certificates.proofs.base import MarginProof
from nnpop.certificates.proofs.cells import (
    BisectionProof,
    EnumerationProof,
    GridProof,
    Path,
    grid_cell,
    grid_size,
    halved_cell,
    narrowed,
    subset_count,
    subsets,
)
from nnpop.certificates.proofs.ledger import FROM_BOUNDS
from nnpop.certificates.proofs.trees import Splits
from nnpop.model.domains import Domain
from nnpop.model.perturbations import Sparse
from nnpop.verification.methods import run_method
from nnpop.verification.part_trees import Outcome, PartBrancher
from nnpop.verification.policy import POLICY
from nnpop.verification.progress import QueryProgress

Key = TypeVar("Key")
"""What a cell is made from when its turn comes, as many cells at once would fill the memory."""
_Proved = tuple[Floats, MarginProof]
"""Each clause's margin on one cell, and their proof if the query is recorded."""

MOST_CELLS = 100_000
_CELLS_HALVED_AT_ONCE = 32
"""Their halves keep the workers busy."""


def by_enumeration(progress: QueryProgress, method: str, workers: Workers) -> None:
    """Run the method on one cell for each choice of the inputs that change."""
    domain = progress.query.domain
    assert isinstance(domain, Sparse)
    _require_cells(subset_count(domain), "try the sparse model l1")
    found = _cover(progress, method, workers, domain.subset, subsets(domain))
    _offer_least(progress, method, found, EnumerationProof)


def by_grid(progress: QueryProgress, method: str, workers: Workers, parts: int) -> None:
    """Run the method on the cells that cut each input that is not fixed into equal parts."""
    domain = _whole_box(progress)
    count = grid_size(domain, parts)
    _require_cells(count, "try the grid adaptive")
    found = _cover(progress, method, workers, partial(grid_cell, domain, parts), range(count))
    _offer_least(progress, method, found, partial(GridProof, parts))


def by_bisection(progress: QueryProgress, method: str, workers: Workers) -> None:
    """Halve the open cells across the input that matters most, the worst ones first."""
    _CellBrancher(progress, method, workers).run(current_budget())


class _CellBrancher(PartBrancher[MarginProof]):
    batch_size = _CELLS_HALVED_AT_ONCE

    def __init__(self, progress: QueryProgress, method: str, workers: Workers) -> None:
        super().__init__(progress, range(len(progress.margins)))
        self._domain = _whole_box(progress)
        self._method = method
        self._workers = workers
        stages = [stage for stage in progress.query.model.stages if 0 in stage.terms]
        self._influence = np.sqrt(
            sum(stage.terms[0].weight.mid.power(2).sum(axis=0) for stage in stages)
        )

    def outcomes(self, paths: Sequence[Path]) -> list[Outcome[MarginProof]]:
        cell_of = partial(halved_cell, self._domain)
        found = _cover(self.progress, self._method, self._workers, cell_of, paths)
        unknown = np.full(len(self.clauses), -np.inf), FROM_BOUNDS
        pairs = zip((proved or unknown for proved in found), paths, strict=True)
        return [Outcome(margins, proof, self._cut(path)) for (margins, proof), path in pairs]

    def _cut(self, path: Path) -> tuple[int, float] | None:
        lower, upper = narrowed(self._domain.outer, path)
        middles = lower / 2 + upper / 2
        scores = np.where(
            (lower < middles) & (middles < upper), self._influence * (upper - lower), 0
        )
        return (int(scores.argmax()), float(middles[scores.argmax()])) if scores.any() else None

    def offer(
        self, margins: Floats, splits: Splits, cases: Ints, proofs: Sequence[MarginProof]
    ) -> None:
        proof = BisectionProof(splits, cases, tuple(proofs))
        self.progress.offer_margins(margins, f"{self._method} on cells", proof)


def _whole_box(progress: QueryProgress) -> Domain:
    if not progress.query.domain.is_box:
        raise InputError("a grid takes a box or an l-inf ball, and no limit on the inputs changed")
    return progress.query.domain


def _require_cells(count: int, advice: str) -> None:
    if count > MOST_CELLS:
        raise TooLargeError(f"that takes more than the limit of {MOST_CELLS:,} cells; {advice}")


def _offer_least(
    progress: QueryProgress,
    method: str,
    found: list[_Proved | None],
    kind: Callable[[tuple[MarginProof, ...]], MarginProof],
) -> None:
    """Offer the margins on the whole, if all cells were done."""
    done = [proved for proved in found if proved]
    if len(done) == len(found):
        margins, proofs = zip(*done, strict=True)
        progress.offer_margins(np.min(margins, axis=0), f"{method} on cells", kind(proofs))


def _cover(
    progress: QueryProgress,
    method: str,
    workers: Workers,
    cell_of: Callable[[Key], Domain],
    keys: Sequence[Key],
) -> list[_Proved | None]:
    """Work on the cells, until a counterexample or a limit leaves the others undone."""
    if not progress.bounds:
        progress.tighten_neurons("optimized")
    found: list[_Proved | None] = [None] * len(keys)
    work = partial(_on_cell, progress.on(progress.query.domain), method, cell_of)
    with closing(workers.each(work, keys)) as outcomes:
        for number, (proved, points, stopped) in outcomes:
            progress.note_stop(stopped)
            progress.offer_points(points)
            found[number] = proved
            if progress.counterexample is not None or not current_budget().allows():
                break
    return found


def _on_cell(
    whole: QueryProgress, method: str, cell_of: Callable[[Key], Domain], key: Key
) -> tuple[_Proved, Floats, Stopped]:
    """What is proved on one cell, the best inputs, and whether the memory ran short."""
    part = whole.on(cell_of(key))
    with running(None, None) as budget, part.within(budget):
        run_method(part, method, budget, POLICY.brief_effort)
    stopped = Stopped.MEMORY if part.is_short_of_memory else Stopped.CONVERGED
    with without_deadline():
        proved = part.margins, part.ledger.proof()
    return proved, part.best_points(range(len(part.margins))), stopped
