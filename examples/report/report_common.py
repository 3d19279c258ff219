"""The options of the report's scripts, its random networks, and drawing their outputs."""

from decimal import ROUND_CEILING, Decimal
from itertools import pairwise
from pathlib import Path

import click
import numpy as np

import nnpop

small_option = click.option("--small", is_flag=True, help="A few seconds, on smaller networks.")
out_option = click.option(
    "--out",
    default=".",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder to save plots in.",
)


def rounded_up(bound):
    """The bound rounded up to four decimals, so that it is still an upper bound."""
    return Decimal(bound).quantize(Decimal("0.0001"), ROUND_CEILING)


def random_network(sizes, seed=0):
    """A ReLU network with these layer sizes and Gaussian weights."""
    rng = np.random.default_rng(seed)
    weights = [rng.normal(size=(after, before)) / before**0.5 for before, after in pairwise(sizes)]
    return nnpop.Network(weights, [rng.normal(size=size) / size**0.5 for size in sizes[1:]])


def sampled_outputs(network, lower, upper):
    """The outputs on a 100 by 100 grid of a box with two inputs."""
    return network(np.stack(np.meshgrid(*np.linspace(lower, upper, 100).T), axis=-1).reshape(-1, 2))


def outer_polygon(network, lower, upper, sides):
    """The order-1 polytope over a box, with evenly spread normals, and its corners."""
    angles = 2 * np.pi * np.arange(sides) / sides
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    result = nnpop.reach(network, nnpop.Box(lower, upper), "polytope", directions=normals)
    limits = result.support(normals)
    neighbours = [[side - 1, side] for side in range(sides)]
    return result, np.array([np.linalg.solve(normals[pair], limits[pair]) for pair in neighbours])


def draw(ax, outputs, polygons, title):
    """Draw sampled outputs inside the polygons that enclose them."""
    ax.plot(*outputs.T, ".", color="C0", markersize=1, label="sampled outputs")
    for number, corners in enumerate(polygons):
        ax.fill(*corners.T, fill=False, color="C3", label=None if number else "outer set (proved)")
    ax.set(title=title, xlabel="output 0", ylabel="output 1")
