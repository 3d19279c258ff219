"""What an attacker may do to a sample, and within which radii."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure
from nnpop.model.domains import Ball, Domain
from nnpop.model.literals import typed
from nnpop.model.perturbations import Clip, perturbations


@dataclass(frozen=True)
class Threat:
    """What may be done to an input, but for the radius. Journals store the fields' names."""

    norm: float
    clip: Clip | None
    max_changed: int | None

    @staticmethod
    def of(norm: float, clip: Any, max_changed: Any) -> Threat:
        """Validate a user's keywords."""
        if clip is not None:
            ends = typed(clip, "clip", allow_infinite=True)
            if ends.mid.shape != (2,) or ends.mid[0] > ends.mid[1]:
                raise InputError(f"clip must be a lower and then an upper bound, not {clip!r}")
            clip = ends[0], ends[1]
        if max_changed is not None:
            if not isinstance(max_changed, Integral) or int(max_changed) < 1:
                raise InputError(
                    f"max_changed must be a positive whole number, not {max_changed!r}"
                )
            if norm == 2:
                raise InputError("max_changed goes with the norm inf")
        return Threat(norm, clip, None if max_changed is None else int(max_changed))

    @property
    def clip_range(self) -> tuple[float, float] | None:
        """The ends of the clip range, as their nearest doubles."""
        return self.clip and (float(self.clip[0].mid), float(self.clip[1].mid))

    def around(self, center: Enclosure, radius: Enclosure) -> Domain:
        """The inputs that an attacker can make of one sample."""
        return perturbations(Ball(center, radius, self.norm), self.clip, self.max_changed)

    def require_inside(self, points: Floats) -> None:
        """Refuse samples outside the clip range."""
        lower, upper = self.clip_range or (-math.inf, math.inf)
        for sample, position in np.argwhere((points < lower) | (points > upper))[:1].tolist():
            raise InputError(
                f"input {position} of sample {sample} is {float(points[sample, position])!r}, "
                f"outside the clip range from {lower!r} to {upper!r}"
            )


def radii_of(radius: Any) -> dict[float, Enclosure]:
    """The radii as typed, each under its nearest double, in ascending order."""
    radii = typed(radius, "the radius").ravel()
    if not len(radii.mid) or (radii.mid < 0).any():
        raise InputError(f"a radius must be at least 0, not {radius!r}")
    order = np.lexsort((radii.radius, radii.mid))
    return {float(radii.mid[position]): radii[position] for position in order.tolist()}
