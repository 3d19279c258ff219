"""Covering the domain by cells, each of which gets the method on its own."""

import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import TypeVar

import numpy as np

from momentsos import InputError, TooLargeError
from momentsos.arrays import Bools, Floats
from momentsos.runtime.budget import Stopped, current_budget
from momentsos.runtime.run import running
from momentsos.runtime.workers import Workers
from nnpop.model.domains import Box, Domain
from nnpop.model.perturbations import Sparse
from nnpop.verification.methods import run_method
from nnpop.verification.policy import POLICY
from nnpop.verification.progress import QueryProgress

Key = TypeVar("Key")
"""What a cell is made from when its turn comes, as many cells at once would fill the memory."""

MOST_CELLS = 100_000
_COPIES_IN_A_ROUND = 6
"""Of the open cells' ends, while they are halved."""


def by_enumeration(progress: QueryProgress, method: str, workers: Workers) -> None:
    """Run the method on one cell for each choice of the inputs that change."""
    domain = progress.query.domain
    assert isinstance(domain, Sparse)
    moving = np.flatnonzero(domain.radii).tolist()
    changed = min(domain.max_changed, len(moving))
    _require_cells(math.comb(len(moving), changed), "try the sparse model l1")
    subsets = list(itertools.combinations(moving, changed))
    _cover(progress, method, workers, domain.subset, subsets)


def by_grid(progress: QueryProgress, method: str, workers: Workers, parts: int) -> None:
    """Run the method on the cells that cut each input that is not fixed into equal parts."""
    box = _whole_box(progress)
    count = parts ** min(int(np.count_nonzero(box.lower < box.upper)), 100)
    _require_cells(count, "try the grid adaptive")
    _cover(
        progress, method, workers, partial(_grid_cell, progress.query.domain, parts), range(count)
    )


def _grid_cell(domain: Domain, parts: int, number: int) -> Domain:
    if parts == 1:
        return domain
    lower, upper = (end.copy() for end in domain.outer)
    for position in np.flatnonzero(lower < upper)[::-1]:
        number, part = divmod(number, parts)
        cuts = np.linspace(lower[position], upper[position], parts + 1)
        lower[position], upper[position] = cuts[part : part + 2]
    return Box.around(lower, upper, domain.center_errors)


def by_bisection(progress: QueryProgress, method: str, workers: Workers) -> None:
    """Halve every open cell across the input that matters most, round after round."""
    box = _whole_box(progress)
    budget = current_budget()
    influence = np.sqrt(progress.query.model.entry.weight.mid.power(2).sum(axis=0))
    ends = np.array([[box.lower, box.upper]])
    settled = np.full(len(progress.margins), np.inf)
    while 0 < len(ends) <= MOST_CELLS and progress.open and budget.allows():
        cell_of = partial(_between, box.center_errors)
        is_open, settled = _cover(progress, method, workers, cell_of, list(ends), settled)
        if not budget.fits(_COPIES_IN_A_ROUND * ends.nbytes):
            progress.note_stop(Stopped.MEMORY)
            return
        ends = _halves(ends[is_open], influence)


def _between(errors: Floats | None, ends: Floats) -> Box:
    return Box.around(ends[0], ends[1], errors)


def _halves(ends: Floats, influence: Floats) -> Floats:
    """From the lower and upper ends of each box, those of its two halves."""
    lower, upper = ends.transpose(1, 0, 2)
    boxes = np.arange(len(ends))
    inputs = (influence * (upper - lower)).argmax(axis=1)
    halves = np.repeat(ends, 2, axis=0)
    middles = lower[boxes, inputs] / 2 + upper[boxes, inputs] / 2
    halves[2 * boxes, 1, inputs] = middles
    halves[2 * boxes + 1, 0, inputs] = middles
    return halves


def _whole_box(progress: QueryProgress) -> Box:
    domain = progress.query.domain
    if not domain.is_box:
        raise InputError("a grid takes a box or an l-inf ball, and no limit on the inputs changed")
    return Box.around(*domain.outer, domain.center_errors)


def _require_cells(count: int, advice: str) -> None:
    if count > MOST_CELLS:
        raise TooLargeError(f"that takes more than the limit of {MOST_CELLS:,} cells; {advice}")


def _cover(
    progress: QueryProgress,
    method: str,
    workers: Workers,
    cell_of: Callable[[Key], Domain],
    keys: Sequence[Key],
    settled: Floats | float = math.inf,
) -> tuple[Bools, Floats]:
    """Offer the margins on the cells, once all are done. `settled` are those on the remainder.

    Gives which cells stay open, and the margins on all of the domain but those.
    """
    if not progress.bounds:
        progress.tighten_neurons("optimized")
    clauses = range(len(progress.margins))
    least = of_closed = np.broadcast_to(settled, len(clauses))
    is_open = np.ones(len(keys), dtype=bool)
    work = partial(_on_cell, progress.on(progress.query.domain), method, cell_of)
    with closing(workers.each(work, keys)) as outcomes:
        for done, (number, (margins, points, stopped)) in enumerate(outcomes, 1):
            progress.note_stop(stopped)
            progress.offer_points(points)
            least = np.minimum(least, margins)
            is_open[number] = not (margins > list(map(progress.enough, clauses))).all()
            if not is_open[number]:
                of_closed = np.minimum(of_closed, margins)
            if done == len(keys):
                progress.offer_margins(least, f"{method} on cells")
            elif progress.counterexample is not None or not current_budget().allows():
                break
    return is_open, of_closed


def _on_cell(
    whole: QueryProgress, method: str, cell_of: Callable[[Key], Domain], key: Key
) -> tuple[Floats, Floats, Stopped]:
    """Each clause's margin on one cell, the best inputs, and whether the memory ran short."""
    part = whole.on(cell_of(key))
    with running(None, None) as budget, part.within(budget):
        run_method(part, method, budget, POLICY.brief_effort)
    stopped = Stopped.MEMORY if part.is_short_of_memory else Stopped.CONVERGED
    return part.margins, part.best_points(range(len(part.margins))), stopped
