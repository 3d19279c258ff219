"""How the bound and the best value of a run moved, and a picture of that."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from momentsos.files.output import new_figure

INCHES = (6.0, 3.4)
DOTS_PER_INCH = 130
_FIRST_SECONDS = 1e-3
_SLOT_RATIO = 1.02
"""Each slot of time ends this much later than the last, so a day has about 900."""
_EARLY_SHARE = 0.02
"""Bounds and values from before this share of the time may lie outside the picture."""


class Snapshot(NamedTuple):
    """The state of a run from that time on."""

    seconds: float
    bound: float | None
    """Proved."""
    value: float | None
    nodes: int


class History:
    """The last change in each slot of time. Slots lengthen as the run goes on."""

    def __init__(self) -> None:
        self.snapshots: list[Snapshot] = []

    def add(self, snapshot: Snapshot) -> None:
        """Keep a state if it differs from the last."""
        last = self.snapshots[-1] if self.snapshots else Snapshot(-math.inf, None, None, 1)
        if snapshot[1:] == last[1:]:
            return
        if self.snapshots and _slot(snapshot.seconds) == _slot(last.seconds):
            self.snapshots.pop()
        self.snapshots.append(snapshot)


def next_slot(seconds: float) -> float:
    """A time by which the slot of this one has ended."""
    return max(seconds, _FIRST_SECONDS) * _SLOT_RATIO


def _slot(seconds: float) -> int:
    return int(math.log(max(seconds / _FIRST_SECONDS, 1.0), _SLOT_RATIO))


def figure(history: Sequence[Snapshot], seconds: float) -> Any:
    """The bound and the value as steps, up to the end of a run of that length."""
    whole = new_figure(INCHES)
    ax = whole.add_subplot()
    end = max([seconds, *(snapshot.seconds for snapshot in history)])
    shown: list[float] = []
    for name, label, color in (("bound", "proved bound", "C0"), ("value", "best value", "C1")):
        steps = [(snapshot.seconds, getattr(snapshot, name)) for snapshot in history]
        steps = [step for step in steps if step[1] is not None]
        if not steps:
            continue
        times, heights = zip(*steps, (end, steps[-1][1]), strict=True)
        ax.step(times, heights, where="post", color=color, label=label, marker="o", markevery=[-1])
        early = sum(time < _EARLY_SHARE * end for time in times)
        shown += heights[max(early - 1, 0) :]
    if shown:
        whole.legend(loc="outside right center", frameon=False)
        # A first bound can be so weak that all later ones would look alike.
        if margin := ax.margins()[1] * (max(shown) - min(shown)):
            ax.set_ylim(min(shown) - margin, max(shown) + margin)
    ax.set_xlim(left=0)
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel="seconds", ylabel="objective")
    return whole
