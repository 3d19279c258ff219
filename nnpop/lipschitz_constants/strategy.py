"""The method `auto`: from cheap bounds to dear ones, while the gap is open and time is left."""

from contextlib import suppress
from typing import Any

import momentsos as ms
from nnpop.lipschitz_constants import closed_forms, relaxing
from nnpop.lipschitz_constants.branching import branch
from nnpop.lipschitz_constants.pieces import bound_in_pieces, query_seconds
from nnpop.lipschitz_constants.tally import Tally
from nnpop.model.mondeq import MonDEQ

_FEW_NEURONS = 40
_MOST_FOR_SUBSETS = 30
"""Variables of a problem with sign constraints, up to which higher orders are within reach."""
_LONG_SEARCH = 64


def closed_form(tally: Tally) -> None:
    query = tally.query
    if isinstance(query.model, MonDEQ):
        tally.record_all(closed_forms.pabbaraju(query), "pabbaraju")
    else:
        tally.record_all(closed_forms.product_of_norms(query), "product")
        tally.record_all(closed_forms.propagation(query), "propagation")


def first_effort(tally: Tally, method: str) -> float:
    """For the first search for a witness, which should take less time than the method will."""
    query = tally.query
    if method not in ("auto", "shor", "sublevel"):
        return 1.0
    has_signs = query.has_signs and query.is_in_spins
    seconds = query_seconds(query) * len(query.parts) * (30 if has_signs else 1)
    effort = 2 * seconds * (query.norm != 2) * (4 if has_signs else 1)
    return 1.0 if seconds > 100 else min(max(1.0, effort), _LONG_SEARCH)


def automatic(tally: Tally, formulation: str | None) -> None:
    query = tally.query
    closed_form(tally)
    if tally.is_closed or not tally.loosest.bound < 1e150:
        return
    seconds = query_seconds(query)
    try:
        if formulation != "slope" and query.is_in_spins:
            _by_cuts(tally, seconds)
        elif seconds * (1 + 0.6 * (len(query.parts) - 1)) < max(0.8 * tally.left, 0.1):
            _by_cases(tally, formulation, seconds)
        else:
            tally.stopped = ms.Stopped.TIME_LIMIT
    except ms.TooLargeError:
        tally.stopped = ms.Stopped.MEMORY
    is_unsolved = tally.loosest.method in ("product", "propagation")
    if is_unsolved and not tally.is_closed and tally.stopped is not ms.Stopped.CONVERGED:
        bound_in_pieces(tally)


def _by_cuts(tally: Tally, seconds: float) -> None:
    """One hidden layer in the l-inf norm is a MaxCut problem."""
    query = tally.query
    relaxing.each_part(tally, "shor", "derivative", signs=False)
    if tally.is_closed:
        return
    tally.look(_LONG_SEARCH)
    waiting = sorted(tally.proved, key=lambda part: -tally.proved[part].bound)
    target = tally.enough
    while waiting and tally.left > 0:
        part = waiting.pop(0)
        # Cuts close about half of a gap, so only the parts above that need time of their own.
        level = (tally.proved[part].bound + target) / 2
        share = 1 / (1 + 0.5 * sum(tally.proved[other].bound > level for other in waiting))
        if tally.proved[part].bound > target:
            own: dict[str, Any] = {"signs": False, "subsets": "adaptive", "target": target}
            relaxing.solve_part(tally, part, "sublevel", "derivative", share, **own)
        target = max(target, tally.enough, tally.proved[part].bound)
    if query.has_signs and tally.stopped is not ms.Stopped.TIME_LIMIT:
        _with_signs(tally, seconds)


def _by_cases(tally: Tally, formulation: str | None, seconds: float) -> None:
    query = tally.query
    relaxing.each_part(tally, "shor", formulation or "slope")
    if formulation is None and query.has_signs:
        _with_signs(tally, seconds, climbs=False)
    # In the l2 norm the relaxation is tight, and many neurons share the gap that remains.
    is_promising = query.norm != 2 or sum(query.unstable) <= _FEW_NEURONS
    if tally.is_closed or not (is_promising or tally.settings.time_limit is not None):
        return
    tally.look(min(_LONG_SEARCH, sum(query.unstable) ** 2 / 25))
    if formulation != "derivative" and tally.settings.structure in ("auto", "dense"):
        branch(tally)
    if formulation != "slope" and query.has_signs:
        _with_signs(tally, seconds)


def _with_signs(tally: Tally, seconds: float, *, climbs: bool = True) -> None:
    """The derivative formulation, which alone knows which patterns the domain can reach."""
    query = tally.query
    size = 2 * int(query.moving.sum()) + 3 * sum(query.unstable)
    is_small = climbs and size <= _MOST_FOR_SUBSETS
    done = set()
    while not tally.is_closed:
        part = max(tally.proved, key=lambda part: tally.proved[part].bound)
        if part in done or 30 * seconds > tally.left:
            return
        done.add(part)
        with suppress(ms.TooLargeError):
            method = "sublevel" if is_small else "shor"
            share = 0.2 if is_small else 0.5
            relaxing.solve_part(tally, part, method, "derivative", share, target=tally.enough)
        if tally.stopped is ms.Stopped.TIME_LIMIT and tally.left > 2 * seconds + 1:
            tally.stopped = ms.Stopped.STALLED  # only this step's share ran out
