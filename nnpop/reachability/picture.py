"""Pictures of two outputs: samples, and the shadows of the outer sets."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.runtime.budget import UNAFFORDABLE, checkpoint, current_budget
from nnpop.model.domains import Domain
from nnpop.model.models import Model
from nnpop.reachability.polytope import around
from nnpop.reachability.result import ReachResult
from nnpop.reachability.templates import sampled_inputs

INCHES = (6.4, 5.6)
DOTS_PER_INCH = 150
_FEWEST_SIDES = 16
_SIDES_OF_A_STEP = 64
_MOST_SIDES = 240
"""Of the polygon that is drawn around the outer set."""
_EXTREMES = 48
"""Directions in which the samples are pushed outward."""
_SAMPLES = 2000
"""Of each kind: between those extremes, and scattered."""
_SAMPLES_AT_ONCE = 100
_MOST_DRAWN_STEPS = 50
_MOST_NUMBERED_STEPS = 12


def plotted_pair(central: Floats, given: Any) -> tuple[int, int]:
    """The two outputs that were given, or by default the highest of those at the centre."""
    if len(central) < 2:
        raise ms.InputError("a plot needs a network with at least two outputs")
    pair = np.argsort(-central, kind="stable")[:2] if given is None else np.asarray(given)
    is_valid = pair.shape == (2,) and pair.dtype.kind in "iu" and pair[0] != pair[1]
    if not is_valid or pair.min() < 0 or pair.max() >= len(central):
        raise ms.InputError(f"outputs must be two different numbers from 0 to {len(central) - 1}")
    return int(pair[0]), int(pair[1])


def draw(
    figure: Any,
    result: ReachResult,
    model: Model,
    domain: Domain,
    central: Floats,
    pair: Sequence[int],
    seed: int,
) -> None:
    """Fill the figure, with as many samples and sides as the budget has time for."""
    plane = np.where(np.array(pair)[:, None] == np.arange(len(central)), 1.0, 0.0)
    samples = central[None] @ plane.T
    with current_budget().share(0.3).applied(), suppress(*UNAFFORDABLE):
        for inputs in _inputs(model, domain, plane, seed):
            samples = np.vstack([samples, model(inputs) @ plane.T])
    corners = _outline(result.support, plane)
    axes = figure.subplots()
    label = f"outer {result.shape} (proved)"
    axes.fill(*corners.T, facecolor="#dbe9f6", edgecolor="#1f5fa0", label=label)
    axes.plot(*samples.T, ".", color="#d95f02", markersize=2, label="sampled outputs")
    axes.plot(*samples[0], "k+", markersize=9, label="output at the centre")
    # The nearest point of the boundary keeps it in view.
    nearest = np.full(2, samples[0].mean())
    axes.axline(nearest, slope=1, color="0.3", linestyle="--", label="decision boundary")
    title = f"{result.function} ({result.relaxation})"
    axes.set(xlabel=f"output {pair[0]}", ylabel=f"output {pair[1]}", title=title)
    axes.margins(0.08)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)


def draw_steps(
    figure: Any, result: ReachResult, model: Model, domain: Domain, pair: Sequence[int], seed: int
) -> None:
    """Fill the figure with a loop's first set, its later ones, and sampled states."""
    plane = np.eye(len(result.lower))[list(pair)]
    sets = result.sets
    axes = figure.subplots()
    start = _outline(lambda rows: -domain.least(-rows), plane, len(sets))
    axes.fill(*start.T, facecolor="0.85", edgecolor="0.3", label="initial set")
    states = sampled_inputs(domain, np.random.default_rng(seed))
    middles = [states[0] @ plane.T]
    drawn = _spread(len(sets), _MOST_DRAWN_STEPS)
    numbered = [drawn[each - 1] for each in _spread(len(drawn), _MOST_NUMBERED_STEPS)]
    for step, outer in enumerate(sets, 1):
        states = model(states)
        middles.append(states[0] @ plane.T)
        if step not in drawn:
            continue
        hidden = "" if step == len(sets) else "_"  # the legend leaves out such labels
        corners = _outline(outer.support, plane, len(drawn))
        label = f"{hidden}outer {result.shape} (proved)"
        axes.fill(*corners.T, facecolor="#dbe9f650", edgecolor="#1f5fa0", label=label, zorder=3)
        label = f"{hidden}sampled states"
        axes.plot(*(plane @ states.T), ".", color="#d95f02", markersize=1.5, label=label)
        if step in numbered:
            corner = corners[(corners / np.ptp(corners, axis=0)).sum(axis=1).argmax()]
            axes.annotate(str(step), corner, (3, 3), textcoords="offset points", color="#1f5fa0")
    axes.plot(*np.array(middles).T, ":", color="0.3", linewidth=1, label="path from the middle")
    title = f"states over {len(sets)} steps" if len(sets) > 1 else "states after 1 step"
    axes.set(xlabel=f"state {pair[0]}", ylabel=f"state {pair[1]}", title=title)
    axes.margins(0.08)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)


def _spread(count: int, most: int) -> list[int]:
    """At most that many of the numbers from 1 to `count`, evenly spaced, with the last."""
    return list(range(count, 0, -math.ceil(count / most)))[::-1]


def _outline(support: Callable[[Floats], Floats], plane: Floats, sets: int = 1) -> Floats:
    """Where neighbouring supporting lines meet. The first few show how long more would take."""
    budget = current_budget().child()
    # In the units of the shadow's own extents, the lines are spread evenly around it.
    extents = support(np.vstack([plane, -plane])).reshape(2, 2).sum(axis=0).clip(min=1e-50)
    scales = extents.min() / extents
    normals = around(_FEWEST_SIDES) * scales
    limits = support(normals @ plane)
    most = max(_MOST_SIDES // sets // 4 * 4, _SIDES_OF_A_STEP)
    if budget.allows(sets * budget.elapsed * most / _FEWEST_SIDES):
        normals = around(most) * scales
        limits = support(normals @ plane)
    lines = np.column_stack([normals, limits])
    pairs = np.stack([lines, np.roll(lines, -1, axis=0)], axis=1)
    return np.asarray(np.linalg.solve(pairs[..., :2], pairs[..., 2:])[..., 0])


def _inputs(model: Model, domain: Domain, plane: Floats, seed: int) -> Iterator[Floats]:
    """Batches of points of the domain.

    With many inputs, random points all give about the centre's output. So the first push the
    outputs outward, and half of the others lie between those.
    """
    rng = np.random.default_rng(seed)

    def scattered(count: int) -> Floats:
        return domain.center + domain.radii * rng.uniform(-1, 1, (count, len(domain.center)))

    extremes = domain.nearest(scattered(_EXTREMES))
    for point, direction in zip(extremes, around(_EXTREMES) @ plane, strict=True):
        for _ in range(3):
            checkpoint()
            point[:] = domain.lowest_points((direction @ model.jacobian(point))[None])[0]
        yield domain.nearest(point[None])
    for _ in range(_SAMPLES // _SAMPLES_AT_ONCE):
        checkpoint()
        first, second = extremes[rng.integers(_EXTREMES, size=(2, _SAMPLES_AT_ONCE))]
        between = first + rng.random((_SAMPLES_AT_ONCE, 1)) * (second - first)
        yield domain.nearest(np.vstack([between, scattered(_SAMPLES_AT_ONCE)]))
