"""`reach`."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import momentsos as ms
from momentsos.files.output import require_writable, try_writing, write_figure
from momentsos.files.text import FilePath
from momentsos.rigorous import Enclosure, as_typed
from momentsos.runtime.threads import one_thread_pool
from nnpop.bounds import neuron_bounds
from nnpop.formulations.lift import Lifted, lift
from nnpop.model.activations import Interval
from nnpop.model.domains import Domain, as_norm
from nnpop.model.input_clip import unclipped
from nnpop.model.mondeq import Model, require_layout, require_model
from nnpop.model.source import Source
from nnpop.options import chosen_domain, given_options, require_choice
from nnpop.reachability import drawing
from nnpop.reachability.enclosing import Enclosing, Stage
from nnpop.reachability.outputs import Outputs
from nnpop.reachability.polytope import default_directions
from nnpop.reachability.result import ReachResult, as_directions, covering
from nnpop.reachability.subsets import layered

SHAPES = ("ellipsoid", "polytope")
_REFUSED = {"rounds", "target", "gap_tolerance", "feasibility_tolerance", "minimizers", "points"}


def reach(
    network: Model,
    domain: Domain | None = None,
    shape: str = "ellipsoid",
    *,
    center: ArrayLike | None = None,
    radius: float | None = None,
    norm: str | float | None = None,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    directions: ArrayLike | None = None,
    bounds: Sequence[Interval] | None = None,
    plot: FilePath | None = None,
    outputs: Sequence[int] | None = None,
    **options: Any,
) -> ReachResult:
    """An ellipsoid or a polytope that is proved to hold the network's outputs over a domain.

    That is a `domain`, the ball of a `center`, `radius` and `norm`, or the box from `lower` to
    `upper`. A polytope has a side for each row of `directions`. `bounds` are as from
    `neuron_bounds`, and are trusted. `plot` names a picture of two `outputs` to write. Other
    keywords choose the relaxation, by default order 1, and the solver.
    """
    start, options = time.monotonic(), given_options(options)
    settings, options = ms.Options.of(options), {k: options[k] for k in options if k != "progress"}
    for name in options.keys() & _REFUSED:
        raise ms.InputError(f"reach does not take the option {name}")
    require_model(network)
    require_choice("shape", shape, SHAPES)
    if (norm is None) != (center is None and radius is None):
        raise ms.InputError("center, radius and norm go together")
    require_layout(network, center=center, lower=lower, upper=upper)
    domain = chosen_domain(network, as_norm(norm or 2), domain, (center, radius), (lower, upper))
    if not isinstance(domain, Domain):
        raise ms.InputError("give a domain: a ball, or a box")
    domain.require_size(network.sizes[0])
    if directions is not None and shape != "polytope":
        raise ms.InputError("directions go with the shape polytope")
    if outputs is not None and plot is None:
        raise ms.InputError("outputs go with a plot")
    with one_thread_pool(), np.errstate(all="ignore"):
        if plot is not None:
            pair = drawing.plotted_pair(network(domain.center), outputs)
            figure = drawing.new_figure(plot)
            require_writable(plot, network.source.files)
        normals = None if directions is None else as_directions(directions, network.sizes[-1])
        if shape == "polytope" and normals is None:
            normals = Enclosure.exact(default_directions(network(domain.center)))
        model, within = unclipped(network, domain) if bounds is None else (network, domain)
        assert within is not None
        bounds = neuron_bounds(model, within) if bounds is None else _checked(model, bounds)
        lifted = lift(model, within, bounds, compress=True)
        stages = _stages(model, lifted, bounds, options)
        work = Enclosing(Outputs(lifted, within.norm), stages, start, settings)
        result = _result(work, normals, bounds[-1], network.source)
        if plot is not None:
            drawing.draw(figure, result, network, domain, pair, settings.seed)
            failure = try_writing(partial(write_figure, figure, plot, drawing.DOTS_PER_INCH))
            result = replace(result, message=f"{result.message} {failure}".strip())
    return result


def _checked(network: Model, bounds: Any) -> list[Interval]:
    complaint = "bounds must be (lower, upper) for each hidden layer and the output"
    if not isinstance(bounds, Sequence) or len(bounds) != len(network.sizes) - 1:
        raise ms.InputError(complaint)
    pairs = [as_typed(pair, "the bounds", allow_infinite=True) for pair in bounds]
    for pair, size in zip(pairs, network.sizes[1:], strict=True):
        if pair.mid.shape != (2, size) or (pair.mid[0] > pair.mid[1]).any():
            raise ms.InputError(complaint)
    return [(pair[0].lower, pair[1].upper) for pair in pairs]


def _stages(
    network: Model, lifted: Lifted, bounds: Sequence[Interval], options: dict[str, Any]
) -> list[Stage]:
    order, level, constraints = options.get("order", 1), options.get("level"), lifted.constraints
    named = [name for name in ("level", "subsets", "krivine") if options.get(name)]
    dense: dict[str, Any] = {} if "cliques" in options else {"sparsity": "dense"}
    if order == 1 and not named:
        return [Stage("order 1", constraints, dense | options, is_first_order=True)]
    first = Stage("order 1", constraints, {"sparsity": "dense"}, is_first_order=True)
    words = [f"{k} {'custom' if callable(options[k]) else options[k]}" for k in named]
    if level and not callable(level) and "subsets" not in options:
        more, rule = layered(network, lifted, bounds, level)
        constraints, options = [*constraints, *more], options | {"subsets": rule}
    return [first, Stage(", ".join([f"order {order}", *words]), constraints, options, False)]


def _result(
    work: Enclosing, normals: Enclosure | None, known: Interval, source: Source
) -> ReachResult:
    box = Enclosure(work.outputs.center, work.outputs.radii)
    limits = None if normals is None else covering(work.limits(normals.mid), normals, box.magnitude)
    found = work.ellipsoid() if normals is None else None
    return ReachResult(
        function=source.function,
        shape="ellipsoid" if found else "polytope",
        Q=found.matrix if found else None,
        q=found.offset if found else None,
        logdet=found.logdet if found else None,
        A=None if normals is None else normals.mid,
        b=limits,
        lower=np.maximum(box.lower, known[0]),
        upper=np.minimum(box.upper, known[1]),
        relaxation=work.relaxation,
        blocks=work.blocks,
        stopped=work.stopped,
        seconds=time.monotonic() - work.start,
        message=" ".join(source.remarks),
    )
