"""The search for an outer set, from cheap to dear. Whenever it ends, it has a proved set.

Neuron bounds give a box. The lifted variables' boxes give the set that is reported as "intervals".
Then comes the SOS program of order 1, and last any higher relaxation that was asked for.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, enclose_product, row_norms_above
from momentsos.runtime.budget import Budget, OutOfTimeError, checkpoint
from nnpop.bounds import bounds_so_far, neuron_bounds
from nnpop.bounds.feedforward import tighten_limits, tighten_outputs
from nnpop.formulations.lift import Lifted, lift, lifted_size
from nnpop.model.costs import despite_deadline
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval, ends_of, intersection, unbounded
from nnpop.model.models import Model
from nnpop.model.network import Network
from nnpop.reachability.ellipsoid import Ellipsoid, around_box, ellipsoid_of
from nnpop.reachability.outputs import LiftedOutputs, require_moderate
from nnpop.reachability.programs import Fit, Stage, first_order, higher_order, highest
from nnpop.reachability.result import covering
from nnpop.reachability.subsets import layered

_INTERVALS = "intervals"


@dataclass(frozen=True)
class ReachPolicy:
    """The numbers that steer `reach`."""

    bounds_share: float = 0.75
    """Of the time, for neuron bounds. Where they need more, no SDP would end in the rest."""
    tie: float = 1e-5
    """Within this much of log det Q or of an extent, the later and stronger relaxation counts."""
    plot_seconds: float = 1.5
    plot_share: float = 0.3
    """A plot is left those seconds, but at most this share of the time."""


POLICY = ReachPolicy()


def relaxations(options: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Those to solve in turn for a user's options, each with its name. The first has order 1."""
    order = options.get("order", 1)
    named = [name for name in ("level", "subsets", "krivine") if options.get(name)]
    if order == 1 and not named:
        return [("order 1", options if "cliques" in options else {"sparsity": "dense"} | options)]
    words = [f"{name} {'custom' if callable(options[name]) else options[name]}" for name in named]
    return [("order 1", {"sparsity": "dense"}), (", ".join([f"order {order}", *words]), options)]


@dataclass
class OuterSetSearch:
    """One search, by `ellipsoid` or by `limits`. The fields after `bounds` say how it went."""

    model: Model
    domain: Domain
    options: dict[str, Any]
    """For the relaxation, and for its solver."""
    progress: Callable[[ms.Progress], None] | None
    budget: Budget
    bounds: list[Interval] | None
    """The neurons', if they are known."""
    box: Interval = field(init=False)
    relaxation: str = _INTERVALS
    blocks: dict[int, int] = field(default_factory=dict)
    stopped: ms.Stopped = ms.Stopped.CONVERGED
    note: str = ""

    def ellipsoid(self) -> Ellipsoid:
        """The smallest one that is proved within the budget."""
        found: list[Ellipsoid] = []
        self._run(lambda bounds: self._fit_ellipsoids(bounds, found))
        if found and self.stopped is ms.Stopped.CONVERGED:
            return found[-1]
        plain = around_box(self.box)
        if found and found[-1].logdet > plain.logdet - POLICY.tie:
            return found[-1]
        self.relaxation = _INTERVALS
        self.blocks = {}
        return plain

    def limits(self, directions: Enclosure) -> Floats:
        """An upper bound on each direction's product with the outputs."""
        limits = np.full(len(directions.mid), np.inf)
        self._run(lambda bounds: self._lower_limits(bounds, directions.mid, limits))
        box = Enclosure.between(*self.box)
        with self.budget.wrap_up().applied():
            of_box = despite_deadline(enclose_product)(directions, box)
            return np.asarray(np.fmin(covering(limits, directions, box.magnitude), of_box.upper))

    def _run(self, work: Callable[[list[Interval]], None]) -> None:
        """Bound the neurons and do the work, as far as the budget goes. That leaves a box."""
        self.box = unbounded(self.model.sizes[-1])
        try:
            with self.budget.applied():
                of_bounds = ms.Stopped.CONVERGED
                if self.bounds is None:
                    self.bounds, of_bounds = self._neuron_bounds()
                self.box = self.bounds[-1]
                work(self.bounds)
                if self.stopped is ms.Stopped.CONVERGED:
                    self.stopped = of_bounds
        except KeyboardInterrupt:
            self.budget.cancel()
            self.stopped = ms.Stopped.INTERRUPTED
        except OutOfTimeError:
            self.stopped = ms.Stopped.TIME_LIMIT
        except ms.TooLargeError as error:
            self.stopped = ms.Stopped.MEMORY
            self.note = f"A tighter set was out of reach: {error}"
        if not np.isfinite(self.box).all():
            with self.budget.wrap_up().applied():
                *_, outputs = neuron_bounds(self.model, self.domain, "interval")
            self.box = intersection(self.box, outputs)
        require_moderate(np.abs(self.box))

    def _neuron_bounds(self) -> tuple[list[Interval], ms.Stopped]:
        """Where the hidden layers use up their share of the time, the outputs still get a turn."""
        self._report("neuron bounds")
        with self.budget.share(POLICY.bounds_share).applied():
            bounds, stopped = bounds_so_far(self.model, self.domain)
        self.box = bounds[-1]
        if stopped is not ms.Stopped.CONVERGED and isinstance(self.model, Network):
            tighten_outputs(self.model, self.domain, bounds)
        return bounds, stopped

    def _fit_ellipsoids(self, bounds: list[Interval], found: list[Ellipsoid]) -> None:
        """Append ever smaller ones."""
        outputs = self._lifted_outputs(bounds)
        axes, is_thick = outputs.axes()
        size = int(is_thick.sum())
        extents = outputs.extents(axes[is_thick])
        radius = float(row_norms_above(Enclosure.exact(extents), 2)) or 1.0
        best = Fit(np.eye(size, size + 1, 1), radius)
        start = self.budget.elapsed
        if plain := ellipsoid_of(outputs, axes, is_thick, best):
            found.append(plain)
        # With many outputs, making an ellipsoid of the next fit takes as long again.
        solving = self.budget.reserving(self.budget.elapsed - start)
        if not size:
            return
        w = outputs.polynomials(axes[is_thick])
        for number, stage in enumerate(self._stages(outputs.lifted, bounds)):
            if not self._may_begin(stage):
                return
            with solving.applied():
                fit, result = higher_order(w, extents, stage) if number else first_order(w, stage)
            self.stopped = result.stopped
            if fit is None or fit.logdet <= best.logdet - POLICY.tie:
                continue
            with self.budget.wrap_up().applied():
                ellipsoid = ellipsoid_of(outputs, axes, is_thick, fit)
            if ellipsoid is not None:
                found.append(ellipsoid)
                best = fit
                self._credit(stage, result)

    def _lower_limits(self, bounds: list[Interval], directions: Floats, limits: Floats) -> None:
        """Lower them in place, one direction at a time."""
        if isinstance(self.model, Network):
            tighten_limits(limits, directions, self.model, self.domain, bounds[:-1])
        outputs = self._lifted_outputs(bounds)
        extents = outputs.extents(directions)
        middles = enclose_product(Enclosure.exact(directions), Enclosure.exact(outputs.center))
        np.fmin(limits, (middles + Enclosure.exact(extents)).upper, out=limits)
        scales = np.ldexp(1.0, np.frexp(extents)[1].clip(-400, 400))
        for stage in self._stages(outputs.lifted, bounds):
            for number, scale in enumerate(map(Enclosure.exact, scales)):
                if not self._may_begin(stage):
                    return
                objective = outputs.polynomials(directions[[number]])[0] / scale
                if not objective.flat.terms.degrees.any():
                    continue
                most, result = highest(objective, stage)
                self.stopped = result.stopped
                proved = Enclosure.exact(most) * scale
                limits[number] = np.fmin(limits[number], (middles[number] + proved).upper)
                if proved.upper < extents[number] + POLICY.tie * scale.mid:
                    extents[number] = min(extents[number], proved.upper)
                    self._credit(stage, result)

    def _lifted_outputs(self, bounds: list[Interval]) -> LiftedOutputs:
        """This narrows the box too."""
        size = lifted_size(self.model, self.domain, bounds)
        what = f"stating the constraints of {size.neurons:,} unstable neurons"
        checkpoint(size.seconds, size.memory, what)
        lifted = lift(self.model, self.domain, bounds, compress=True)
        outputs = LiftedOutputs(lifted, self.domain.norm)
        self.box = intersection(self.box, ends_of(Enclosure(outputs.center, outputs.radii)))
        return outputs

    def _stages(self, lifted: Lifted, bounds: list[Interval]) -> Iterator[Stage]:
        """A plain level gets subsets that follow the layers. They are built when they are due."""
        for words, options in relaxations(self.options):
            level = options.get("level")
            if level and not callable(level) and "subsets" not in options:
                more, rule = layered(lifted, bounds, level)
                yield Stage(words, [*lifted.constraints, *more], options | {"subsets": rule})
            else:
                yield Stage(words, lifted.constraints, options)

    def _may_begin(self, stage: Stage) -> bool:
        """Whether to solve one more program. If not, `stopped` says why."""
        self.stopped = self.budget.reason_to_stop() or self.stopped
        if not self.stopped.is_cut_short:
            self._report(stage.words)
        return not self.stopped.is_cut_short

    def _credit(self, stage: Stage, result: ms.SosResult) -> None:
        self.relaxation = stage.words
        self.blocks = result.blocks

    def _report(self, words: str) -> None:
        if self.progress is not None:
            self.progress(ms.Progress(words, self.budget.elapsed, ms.Sense.MAXIMIZE, None, None))
