"""What `reach` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.model.summary import Summarized, format_bound
from momentsos.rigorous import Enclosure, as_typed, enclose_product
from nnpop.model.costs import despite_deadline
from nnpop.reachability.ellipsoid import Ellipsoid
from nnpop.reachability.polytope import Polytope

_MOST_SHOWN = 6


@despite_deadline
def as_directions(given: ArrayLike, size: int) -> Enclosure:
    """A user's directions as rows, which mean what was typed."""
    typed = as_typed(given, "the directions")
    directions = typed.mid
    if directions.ndim not in (1, 2) or directions.shape[-1] != size:
        raise ms.InputError(
            f"each direction needs {size} entries, one for each output, "
            f"but the directions have the shape {directions.shape}"
        )
    if np.abs(directions).max(initial=0) > 1e100:
        raise ms.InputError("the directions are too long; scale them down")
    return Enclosure(directions.reshape(-1, size), typed.radius.reshape(-1, size))


@despite_deadline
def covering(limits: Floats, directions: Enclosure, largest: Floats) -> Floats:
    """From bounds on d @ y for the midpoints to bounds for every d, where abs(y) <= largest."""
    if not directions.radius.any():
        return limits
    doubt = enclose_product(Enclosure.exact(directions.radius), Enclosure.exact(largest))
    return (Enclosure.exact(limits) + doubt).upper


@dataclass(frozen=True, repr=False)
class ReachResult(Summarized):
    """An outer set that is proved to hold every output. The other shapes' fields are None."""

    function: str
    """What the outputs are, in words."""
    shape: str
    Q: Floats | None
    q: Floats | None
    """The ellipsoid is the y with norm(Q @ y + q) <= 1."""
    logdet: float | None
    """Of Q. The higher, the smaller the ellipsoid."""
    A: Floats | None
    b: Floats | None
    """The polytope is the y from `lower` to `upper` with A @ y <= b."""
    lower: Floats
    upper: Floats
    """Bounds on each output."""
    relaxation: str
    """What gave the set, in words."""
    blocks: dict[int, int]
    stopped: ms.Stopped
    seconds: float
    message: str = ""
    gap: float | None = None
    """Of branching: no side is farther from an output than this share of the set's width."""
    step: int | None = None
    """After how many steps of a loop."""
    earlier: tuple[ReachResult, ...] = ()

    @property
    def sets(self) -> tuple[ReachResult, ...]:
        """The set after each step, from the first. The last is this one."""
        return (*self.earlier, self)

    @despite_deadline
    def support(self, directions: ArrayLike) -> Floats:
        """For each row d, an upper bound on d @ y over the outer set, rounded outward."""
        rows = as_directions(directions, len(self.lower))
        with np.errstate(all="ignore"):
            if self.Q is not None and self.q is not None:
                ellipsoid = Ellipsoid(self.Q, self.q)
                axes = np.eye(len(self.q))
                largest = np.maximum(ellipsoid.support(axes), ellipsoid.support(-axes))
                return covering(ellipsoid.support(rows.mid), rows, largest)
            if self.A is None or self.b is None:
                return enclose_product(rows, Enclosure.between(self.lower, self.upper)).upper
            limits = Polytope(self.A, self.b, self.lower, self.upper).support(rows.mid)
            return covering(limits, rows, np.maximum(-self.lower, self.upper))

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain numbers, strings and lists, for JSON."""
        sets = {} if self.step is None else {"sets": [each._fields() for each in self.sets]}
        return self._fields() | sets

    def _fields(self) -> dict[str, Any]:
        fields = {
            name: value.tolist() if isinstance(value, np.ndarray) else value
            for name, value in vars(self).items()
            if name != "earlier"
        }
        blocks = [{"size": size, "count": count} for size, count in self.blocks.items()]
        return fields | {"blocks": blocks}

    def summary_rows(self) -> list[tuple[str, str]]:
        """The labels and texts of the printed summary."""
        sides = "" if self.b is None else f" of {len(self.b):,} half-spaces"
        rows = [("about", self.function)]
        noun = "output" if self.step is None else "state"
        rows.append(("outer set", f"{self.shape}{sides} that holds every {noun} (proved)"))
        if self.logdet is not None:
            rows.append(("log det Q", f"{self.logdet:.7g}"))
        for number in range(min(len(self.lower), _MOST_SHOWN)):
            low = format_bound(float(self.lower[number]), ms.Sense.MINIMIZE)
            high = format_bound(float(self.upper[number]), ms.Sense.MAXIMIZE)
            rows.append((f"{noun} {number}", f"{low} to {high}"))
        if len(self.lower) > _MOST_SHOWN:
            rows.append(("...", f"({len(self.lower):,} {noun}s in all)"))
        if self.gap is not None:
            rows.append(("gap", f"{self.gap:.2%} of the width"))
        rows.append(("relaxation", self.relaxation))
        rows.append(("time", f"{self.seconds:.2f} s ({self.stopped})"))
        return [*rows, ("note", self.message)] if self.message else rows
