"""A picture of two outputs: samples, the outer set's shadow and the decision boundary."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.errors import missing_extra
from momentsos.files.text import FilePath
from nnpop.model.domains import Domain
from nnpop.model.mondeq import Model
from nnpop.reachability.polytope import around
from nnpop.reachability.result import ReachResult

DOTS_PER_INCH = 150
_SIDES, _EXTREMES, _SAMPLES = 240, 48, 2000


def plotted_pair(central: Floats, given: Any) -> tuple[int, int]:
    """By default the two highest outputs at the centre."""
    if len(central) < 2:
        raise ms.InputError("a plot needs a network with at least two outputs")
    pair = np.argsort(-central, kind="stable")[:2] if given is None else np.asarray(given)
    is_valid = pair.shape == (2,) and pair.dtype.kind in "iu" and pair[0] != pair[1]
    if not is_valid or pair.min() < 0 or pair.max() >= len(central):
        raise ms.InputError(f"outputs must be two different numbers from 0 to {len(central) - 1}")
    return int(pair[0]), int(pair[1])


def new_figure(path: FilePath) -> Any:
    """An empty one, if a picture can be written under that name."""
    try:
        from matplotlib.backend_bases import FigureCanvasBase
        from matplotlib.figure import Figure
    except ImportError:
        raise missing_extra("a plot", "Matplotlib", "plot") from None
    ending, known = Path(path).suffix[1:].lower(), FigureCanvasBase.get_supported_filetypes()
    if ending and ending not in known:
        raise ms.InputError(f"cannot write {path}: a plot ends in one of {', '.join(known)}")
    return Figure(figsize=(6.4, 5.6), layout="constrained")


def draw(
    figure: Any, result: ReachResult, model: Model, domain: Domain, pair: Sequence[int], seed: int
) -> None:
    plane, axes = np.eye(model.sizes[-1])[list(pair)], figure.subplots()
    corners = _outline(result, plane)
    samples = model(_inputs(model, domain, plane, seed)) @ plane.T
    central, label = plane @ model(domain.center), f"outer {result.shape} (proved)"
    axes.fill(*corners.T, facecolor="#dbe9f6", edgecolor="#1f5fa0", label=label)
    axes.plot(*samples.T, ".", color="#d95f02", markersize=2, label="sampled outputs")
    axes.plot(*central, "k+", markersize=9, label="output at the centre")
    # The nearest point of the boundary keeps it in view.
    nearest = np.full(2, central.mean())
    axes.axline(nearest, slope=1, color="0.3", linestyle="--", label="decision boundary")
    title = f"{result.function} ({result.relaxation})"
    axes.set(xlabel=f"output {pair[0]}", ylabel=f"output {pair[1]}", title=title)
    axes.margins(0.08)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)


def _outline(result: ReachResult, plane: Floats) -> Floats:
    """Where neighbouring supporting lines meet."""
    normals = around(_SIDES)
    limits = result.support(normals @ plane)
    pairs = (
        np.stack([own, np.roll(own, -1, axis=0)], axis=1) for own in (normals, limits[:, None])
    )
    return np.asarray(np.linalg.solve(*pairs)[..., 0])


def _inputs(model: Model, domain: Domain, plane: Floats, seed: int) -> Floats:
    """With many inputs, random points all give about the centre's output. So half of these lie
    between points that push the outputs outward."""
    rng, extremes = np.random.default_rng(seed), []
    scattered = domain.center + domain.radii * rng.uniform(-1, 1, (_SAMPLES, len(domain.center)))
    for direction, point in zip(around(_EXTREMES) @ plane, domain.nearest(scattered), strict=False):
        for _ in range(3):
            point = domain.lowest_points((direction @ model.jacobian(point))[None])[0]
        extremes.append(point)
    first, second = np.array(extremes)[rng.integers(_EXTREMES, size=(2, _SAMPLES))]
    between = first + rng.random((_SAMPLES, 1)) * (second - first)
    return domain.nearest(np.vstack([extremes, between, scattered]))
