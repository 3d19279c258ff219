"""Covering the domain by cells, each of which gets the method on its own."""

import itertools
import math
import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial

import numpy as np

from momentsos import InputError, TooLargeError
from momentsos.arrays import Floats
from momentsos.runtime.threads import one_thread_pool
from momentsos.runtime.workers import Workers
from nnpop.model.domains import Box, Domain
from nnpop.model.perturbations import Sparse
from nnpop.verification import cascade
from nnpop.verification.task import Task

MOST_CELLS = 100_000


def by_enumeration(task: Task, method: str, workers: Workers) -> None:
    """One cell for each choice of the inputs that change."""
    domain = task.domain
    assert isinstance(domain, Sparse)
    moving = np.flatnonzero(domain.radii).tolist()
    changed = min(domain.max_changed, len(moving))
    _require_cells(math.comb(len(moving), changed), "try the sparse model l1")
    subsets = itertools.combinations(moving, changed)
    _record(task, method, _margins(task, method, workers, list(map(domain.subset, subsets))))


def by_grid(task: Task, method: str, workers: Workers, parts: int) -> None:
    """Each input that is not fixed is cut into equal parts."""
    box = _whole(task)
    _require_cells(parts ** min(int(np.count_nonzero(box.radii)), 100), "try the grid adaptive")
    sides = [
        list(itertools.pairwise(np.linspace(lower, upper, 1 + (parts if lower < upper else 1))))
        for lower, upper in zip(*box.outer, strict=True)
    ]
    cells = (np.array(cell).T for cell in itertools.product(*sides))
    boxes = [Box.around(lower, upper, box.center_errors) for lower, upper in cells]
    _record(task, method, _margins(task, method, workers, boxes if parts > 1 else [task.domain]))


def by_bisection(task: Task, method: str, workers: Workers) -> None:
    """Halve every open cell across the input that matters most, round after round."""
    boxes, settled = [_whole(task)], np.full((1, len(task.margins)), np.inf)
    while 0 < len(boxes) <= MOST_CELLS and task.open and task.left > 0:
        margins = _margins(task, method, workers, boxes)
        _record(task, method, np.vstack([settled, margins]))
        is_open = ~np.asarray((margins > task.enough).all(axis=1))
        settled = np.vstack([settled, margins[~is_open]]).min(axis=0, keepdims=True)
        boxes = [half for box in itertools.compress(boxes, is_open) for half in _halves(task, box)]


def _halves(task: Task, box: Box) -> tuple[Box, Box]:
    reach = np.sqrt(task.model.entry.weight.mid.power(2).sum(axis=0))
    is_cut = np.arange(len(reach)) == (reach * box.radii).argmax()
    below, above = (np.where(is_cut, box.center, end) for end in (box.upper, box.lower))
    errors = box.center_errors
    return Box.around(box.lower, below, errors), Box.around(above, box.upper, errors)


def _whole(task: Task) -> Box:
    domain = task.domain
    if not domain.is_box:
        raise InputError("a grid takes a box or an l-inf ball, and no limit on the inputs changed")
    return Box.around(*domain.outer, domain.center_errors)


def _require_cells(count: int, advice: str) -> None:
    if count > MOST_CELLS:
        raise TooLargeError(f"that takes more than the limit of {MOST_CELLS:,} cells; {advice}")


def _margins(task: Task, method: str, workers: Workers, boxes: Sequence[Domain]) -> Floats:
    """For each cell. Those that time does not allow keep the whole domain's."""
    margins = np.tile(task.margins, (len(boxes), 1))
    if not task.bounds:
        task.narrow("optimized")
    work = partial(_worked, task.on(task.domain), method, time.time() + task.left)
    with closing(workers.each(work, boxes)) as outcomes:
        for number, (own, points) in outcomes:
            margins[number] = own
            task.try_points(points)
            if task.counterexample is not None or task.left <= 0:
                break
    return margins


def _worked(task: Task, method: str, deadline: float, box: Domain) -> tuple[Floats, Floats]:
    """The deadline is on the wall clock, which other machines share."""
    part = task.on(box)
    part.deadline = time.monotonic() + deadline - time.time()
    with one_thread_pool(), np.errstate(all="ignore"):
        cascade.run(part, method, effort=0.02)
    return part.margins, part.points


def _record(task: Task, method: str, margins: Floats) -> None:
    task.record(margins.min(axis=0), f"{method} on cells")
