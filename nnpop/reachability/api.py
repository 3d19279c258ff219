"""`reach`: its arguments, its result and its picture."""

import math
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
from momentsos.runtime.budget import DEFAULT_TIME_LIMIT, UNAFFORDABLE, current_budget
from momentsos.runtime.run import running
from momentsos.validation import require_choice, require_positive
from nnpop.model.closed_loops import ClosedLoop, require_steps
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval
from nnpop.model.literals import typed
from nnpop.model.models import Model, require_layout
from nnpop.model.network import Network
from nnpop.model.norms import as_norm
from nnpop.options import chosen_domain, parsed_options
from nnpop.reachability import picture
from nnpop.reachability.methods import Request, by_branching, by_relaxation
from nnpop.reachability.polytope import default_directions
from nnpop.reachability.programs import Stage
from nnpop.reachability.result import ReachResult, as_directions
from nnpop.reachability.strategy import POLICY
from nnpop.readers import ModelLike, as_model

SHAPES = ("ellipsoid", "polytope", "box")
METHODS = ("auto", "branch", "sos")
_GAP_TOLERANCE = 0.01


def closed_loop(
    controller: ModelLike,
    A: ArrayLike,  # noqa: N803
    B: ArrayLike,  # noqa: N803
    c: ArrayLike | None = None,
    clip: ArrayLike | None = None,
) -> ClosedLoop:
    """The network that takes a state x to A x + B u + c, for the control u = clip(controller(x)).

    `clip` is a pair (lower, upper) for all controls, or a list with such a pair for each.
    """
    matrix = typed(A, "A").mid
    state = np.zeros(len(matrix) if matrix.ndim == 2 else math.isqrt(matrix.size))
    return ClosedLoop.of_plant(as_model(controller, state), (A, B, c), clip)


def reach(
    network: ModelLike,
    domain: Domain | None = None,
    shape: str = "ellipsoid",
    *,
    steps: int | None = None,
    method: str = "auto",
    center: ArrayLike | None = None,
    radius: float | None = None,
    norm: str | float | None = None,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    directions: ArrayLike | None = None,
    bounds: Sequence[Interval] | None = None,
    gap_tolerance: float | None = None,
    plot: FilePath | None = None,
    outputs: Sequence[int] | None = None,
    time_limit: float | None = None,
    memory_limit: float | None = None,
    progress: Callable[[ms.Progress], None] | None = None,
    **options: Any,
) -> ReachResult:
    """An ellipsoid, a polytope or a box that is proved to hold the outputs over a domain.

    That is a `domain`, the ball of a `center`, `radius` and `norm`, or the box from `lower` to
    `upper`. With `steps`, the network is applied that often, and the result's `sets` has a set for
    each step. The `method` "branch" brings each side within `gap_tolerance` of the set's width from
    an output, and is the default for boxes and loops. "sos" solves a relaxation, by default of
    order 1, which the other keywords choose.

    A polytope has a side for each row of `directions`. `bounds` are as from `neuron_bounds`, and
    are trusted. `plot` names a picture of two `outputs` to write. At a limit, and on Ctrl-C, the
    result is the best set that was proved by then.
    """
    limits = {"time_limit": time_limit, "memory_limit": memory_limit}
    seed = parsed_options(options | limits | {"progress": progress}).seed
    options = _relaxation_options(options)
    shaped = (each for each in (domain, center, lower, upper) if not isinstance(each, Real | None))
    model = as_model(network, next(shaped, None))
    require_choice("shape", shape, SHAPES)
    domain = _domain(model, domain, norm, (center, radius), (lower, upper))
    if steps is None and isinstance(model, ClosedLoop):
        steps = 1
    if steps is not None:
        require_steps(model, steps)
    if directions is not None and shape != "polytope":
        raise ms.InputError("directions go with the shape polytope")
    if outputs is not None and plot is None:
        raise ms.InputError("outputs go with a plot")
    normals = None if directions is None else as_directions(directions, model.sizes[-1])
    request = Request(model, domain, shape, steps, normals, progress)
    is_branching = _is_branching(request, method, options, bounds, gap_tolerance)
    if is_branching and time_limit is None and current_budget().total == math.inf:
        time_limit = DEFAULT_TIME_LIMIT
    known = None if bounds is None else _checked(model, bounds)
    with running(time_limit, memory_limit) as budget:
        has_default_sides = shape == "polytope" and normals is None
        has_default_sides &= steps is None or not is_branching
        if plot is not None or has_default_sides:
            central = _central_outputs(model, domain)
        if has_default_sides:
            request = replace(request, normals=Enclosure.exact(default_directions(central)))
        reserve = 0.0
        if plot is not None:
            pair = picture.plotted_pair(central, (0, 1) if steps and outputs is None else outputs)
            figure = new_figure(picture.INCHES, plot)
            require_writable(plot, model.source.files)
            reserve = min(POLICY.plot_seconds, POLICY.plot_share * budget.left)
        if is_branching:
            tolerance = gap_tolerance or _GAP_TOLERANCE
            result = by_branching(request, tolerance, seed, budget.reserving(reserve))
        else:
            result = by_relaxation(request, options, known, budget.reserving(reserve))
        if plot is None:
            return result
        with budget.wrap_up().applied():
            if steps is None:
                picture.draw(figure, result, model, domain, central, pair, seed)
            else:
                picture.draw_steps(figure, result, model, domain, pair, seed)
        failure = try_writing(partial(write_figure, figure, plot, picture.DOTS_PER_INCH))
    return replace(result, message=f"{result.message} {failure}".strip())


def _domain(
    model: Model, domain: Domain | None, norm: Any, ball: tuple[Any, Any], box: tuple[Any, Any]
) -> Domain:
    if (norm is None) != (ball[0] is None and ball[1] is None):
        raise ms.InputError("center, radius and norm go together")
    require_layout(model, center=ball[0], lower=box[0], upper=box[1])
    domain = chosen_domain(model, as_norm(norm or 2), domain, ball, box)
    if not isinstance(domain, Domain):
        raise ms.InputError("give a domain: a ball, a box, an ellipsoid or a polytope")
    domain.require_size(model.sizes[0])
    return domain


def _is_branching(
    request: Request, method: str, options: dict[str, Any], bounds: Any, tolerance: float | None
) -> bool:
    """Whether the method is branch. What the method cannot take is refused."""
    require_choice("method", method, METHODS)
    require_positive("gap_tolerance", tolerance, 1.0, optional=True)
    of_sos = sorted(options.keys() - {"seed"}) + ["bounds"] * (bounds is not None)
    is_network = isinstance(request.model, Network)
    if method == "auto":
        is_wanted = request.shape == "box" or request.steps is not None or tolerance is not None
        method = "branch" if is_wanted and is_network and not of_sos else "sos"
    if method == "branch" and of_sos:
        raise ms.InputError(f"{of_sos[0]} goes with the method sos, not branch")
    if method == "branch" and not is_network:
        raise ms.InputError("the method branch takes a feed-forward network, not a monDEQ")
    if method == "sos" and tolerance is not None:
        raise ms.InputError("gap_tolerance goes with the method branch, not sos")
    if bounds is not None and (request.steps or 1) > 1:
        raise ms.InputError("bounds go with one step")
    return method == "branch"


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
        return network(domain.middle)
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
