"""`reach`: its arguments, its result and its picture."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.files.output import new_figure, require_writable, try_writing, write_figure
from momentsos.files.text import FilePath
from momentsos.rigorous import Enclosure, as_typed
from momentsos.runtime.budget import UNAFFORDABLE
from momentsos.runtime.run import running
from momentsos.validation import require_choice
from nnpop.model.domains import Domain
from nnpop.model.input_clip import unclipped
from nnpop.model.intervals import Interval
from nnpop.model.models import Model, require_layout, require_model
from nnpop.model.norms import as_norm
from nnpop.model.source import Source
from nnpop.options import chosen_domain, parsed_options
from nnpop.reachability import picture
from nnpop.reachability.polytope import default_directions
from nnpop.reachability.programs import Stage
from nnpop.reachability.result import ReachResult, as_directions
from nnpop.reachability.strategy import POLICY, OuterSetSearch

SHAPES = ("ellipsoid", "polytope")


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
    time_limit: float | None = None,
    memory_limit: float | None = None,
    progress: Callable[[ms.Progress], None] | None = None,
    **options: Any,
) -> ReachResult:
    """An ellipsoid or a polytope that is proved to hold the network's outputs over a domain.

    That is a `domain`, the ball of a `center`, `radius` and `norm`, or the box from `lower` to
    `upper`. A polytope has a side for each row of `directions`. `bounds` are as from
    `neuron_bounds`, and are trusted. `plot` names a picture of two `outputs` to write. Other
    keywords choose the relaxation, by default order 1, and the solver. At a limit, and on Ctrl-C,
    the result is the best set that was proved by then.
    """
    limits = {"time_limit": time_limit, "memory_limit": memory_limit}
    seed = parsed_options(options | limits | {"progress": progress}).seed
    options = _relaxation_options(options)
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
    normals = None if directions is None else as_directions(directions, network.sizes[-1])
    model, within = unclipped(network, domain) if bounds is None else (network, domain)
    assert within is not None
    known = None if bounds is None else _checked(model, bounds)
    with running(**limits) as budget:
        if plot is not None or (shape == "polytope" and normals is None):
            central = _central_outputs(network, domain)
        if shape == "polytope" and normals is None:
            normals = Enclosure.exact(default_directions(central))
        reserve = 0.0
        if plot is not None:
            pair = picture.plotted_pair(central, outputs)
            figure = new_figure(picture.INCHES, plot)
            require_writable(plot, network.source.files)
            reserve = min(POLICY.plot_seconds, POLICY.plot_share * budget.left)
        search = OuterSetSearch(model, within, options, progress, budget.reserving(reserve), known)
        result = _result(search, normals, network.source)
        if plot is None:
            return result
        with budget.wrap_up().applied():
            picture.draw(figure, result, network, domain, central, pair, seed)
        failure = try_writing(partial(write_figure, figure, plot, picture.DOTS_PER_INCH))
    return replace(result, message=f"{result.message} {failure}".strip())


def _relaxation_options(options: dict[str, Any]) -> dict[str, Any]:
    """Those that differ from the defaults. An SOS program refuses at once any it does not take."""
    changed = {
        name: value
        for name, value in options.items()
        if not (isinstance(value, str | Real | None) and value == getattr(ms.Options, name))
    }
    Stage("", [], changed).require(ms.SosProgram(), 1)
    return changed


def _central_outputs(network: Model, domain: Domain) -> Floats:
    """They only choose defaults, so zeros will do where a large monDEQ leaves no time."""
    try:
        return network(domain.center)
    except UNAFFORDABLE:
        return np.zeros(network.sizes[-1])


def _checked(network: Model, bounds: Any) -> list[Interval]:
    complaint = "bounds must be (lower, upper) for each hidden layer and the output"
    if not isinstance(bounds, Sequence) or len(bounds) != len(network.sizes) - 1:
        raise ms.InputError(complaint)
    pairs = [as_typed(pair, "the bounds", allow_infinite=True) for pair in bounds]
    for pair, size in zip(pairs, network.sizes[1:], strict=True):
        if pair.mid.shape != (2, size) or (pair.mid[0] > pair.mid[1]).any():
            raise ms.InputError(complaint)
    return [(pair[0].lower, pair[1].upper) for pair in pairs]


def _result(search: OuterSetSearch, normals: Enclosure | None, source: Source) -> ReachResult:
    """Run the search: for a polytope with these normals, or with none for an ellipsoid."""
    fields: dict[str, Any] = dict.fromkeys(("Q", "q", "logdet", "A", "b"))
    if normals is None:
        found = search.ellipsoid()
        fields |= {"shape": "ellipsoid", "Q": found.matrix, "q": found.offset}
        fields["logdet"] = found.logdet
    else:
        limits = search.limits(normals)
        fields |= {"shape": "polytope", "A": normals.mid, "b": limits}
    return ReachResult(
        function=source.function,
        lower=search.box[0],
        upper=search.box[1],
        relaxation=search.relaxation,
        blocks=search.blocks,
        stopped=search.stopped,
        seconds=search.budget.elapsed,
        message=" ".join([*source.remarks, search.note]).strip(),
        **fields,
    )
