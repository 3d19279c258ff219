"""Finding each shape within a time limit: by intervals, at order 1, and then as was asked."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, enclose_product, row_norms_above
from nnpop.encodings import Constraints
from nnpop.reachability.ellipsoid import Ellipsoid, ellipsoid_of
from nnpop.reachability.fitting import Fit, first_order, higher_order, highest
from nnpop.reachability.outputs import Outputs

_TIE = 1e-5
"""Within this, the later and stronger relaxation is reported."""


@dataclass(frozen=True)
class Stage:
    words: str
    constraints: Constraints
    options: dict[str, Any]
    is_first_order: bool


@dataclass
class Enclosing:
    outputs: Outputs
    stages: list[Stage]
    start: float
    settings: ms.Options
    relaxation: str = "intervals"
    blocks: dict[int, int] = field(default_factory=dict)
    stopped: ms.Stopped = ms.Stopped.CONVERGED

    def ellipsoid(self) -> Ellipsoid:
        axes, is_thick = self.outputs.axes()
        size, extents = int(is_thick.sum()), self.outputs.extents(axes[is_thick])
        radius = float(row_norms_above(Enclosure.exact(extents), 2)) or 1.0
        best, w = Fit(np.eye(size, size + 1, 1), radius), self.outputs.polynomials(axes[is_thick])
        with suppress(KeyboardInterrupt):
            for stage in self.stages if size else []:
                if (options := self._begin(stage)) is None:
                    break
                if stage.is_first_order:
                    fit, result = first_order(w, stage.constraints, options)
                else:
                    fit, result = higher_order(w, extents, stage.constraints, options)
                self.stopped = result.stopped
                if fit is not None and fit.logdet > best.logdet - _TIE:
                    best, self.relaxation, self.blocks = fit, stage.words, result.blocks
        return ellipsoid_of(self.outputs, axes, is_thick, best)

    def limits(self, directions: Floats) -> Floats:
        """An upper bound on each direction's product with the outputs."""
        outputs, extents = self.outputs, self.outputs.extents(directions)
        scales = np.ldexp(1.0, np.frexp(extents)[1].clip(-400, 400))
        objectives = outputs.polynomials(directions) / Enclosure.exact(scales)
        moving = np.flatnonzero(objectives.flat.terms.degrees)
        with suppress(KeyboardInterrupt):
            for stage, number in product(self.stages, moving):
                if (options := self._begin(stage)) is None:
                    break
                most, result = highest(objectives[number], stage.constraints, options)
                self.stopped = result.stopped
                proved = (Enclosure.exact(most) * Enclosure.exact(scales[number])).upper
                if proved < extents[number] + _TIE * scales[number]:
                    self.relaxation, self.blocks = stage.words, result.blocks
                extents[number] = min(extents[number], proved)
        middle = enclose_product(Enclosure.exact(directions), Enclosure.exact(outputs.center))
        return (middle + Enclosure.exact(extents)).upper

    def _begin(self, stage: Stage) -> dict[str, Any] | None:
        """The options with the time that is left, or None if the work is to end."""
        seconds = time.monotonic() - self.start
        left = (self.settings.time_limit or math.inf) - seconds
        if self.stopped is ms.Stopped.INTERRUPTED:
            return None
        if left <= 0:
            self.stopped = ms.Stopped.TIME_LIMIT
            return None
        # Ctrl-C outside a solver leaves this as the reason.
        self.stopped = ms.Stopped.INTERRUPTED
        if self.settings.progress is not None:
            self.settings.progress(ms.Progress(stage.words, seconds, ms.Sense.MAXIMIZE, None, None))
        return stage.options | {"time_limit": left}
