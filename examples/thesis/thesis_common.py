"""The options of the thesis's scripts, and seeded stand-ins for its data."""

import functools
from pathlib import Path

import click
import networkx as nx
import numpy as np

import nnpop

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
small_option = click.option("--small", is_flag=True, help="A few seconds, on seeded stand-ins.")
out_option = click.option("--out", default=".", type=_FOLDER, help="The folder to save files in.")


def time_limit_option(seconds, what):
    """The option --time-limit, with this default."""
    positive = click.FloatRange(min=0, min_open=True)
    return click.option(
        "--time-limit", default=seconds, type=positive, show_default=True, help=f"Seconds {what}."
    )


def subset_option(flag, name, choices):
    """An option that keeps only some of the choices, and by default all."""
    text = "Run only this one. May be repeated."
    return click.option(
        flag, name, type=click.Choice(choices), multiple=True, default=choices, help=text
    )


def with_data(*files):
    """A decorator that adds the argument DATA, which must hold these files, or --small."""

    def decorate(function):
        @click.argument("data", required=False, type=_FOLDER)
        @small_option
        @functools.wraps(function)
        def checked(data, small, **options):
            if small == (data is not None):
                raise click.UsageError("give either the data folder or --small")
            if missing := [name for name in files if data and not (data / name).is_file()]:
                raise click.UsageError(f"{data} lacks {', '.join(missing)}")
            return function(data, **options)

        return checked

    return decorate


def signed(graph, seed=0):
    """The graph with random weights of 1 and -1."""
    graph = nx.convert_node_labels_to_integers(graph)
    rng = np.random.default_rng(seed)
    nx.set_edge_attributes(graph, {edge: rng.choice([-1, 1]) for edge in graph.edges}, "weight")
    return graph


def torus(rows, columns):
    """A grid on a torus with weights of 1 and -1, as G11 and G32 are."""
    return signed(nx.grid_2d_graph(rows, columns, periodic=True))


def band(size, width):
    """True where the row and the column differ by less than the width."""
    return np.abs(np.subtract.outer(range(size), range(size))) < width


def random_network(inputs, hidden, outputs, mask=1, seed=0):
    """A network with one hidden layer. Its first weights are multiplied by the mask."""
    rng = np.random.default_rng(seed)
    first = mask * rng.normal(size=(hidden, inputs)) / inputs**0.5
    second = rng.normal(size=(outputs, hidden)) / hidden**0.5
    return nnpop.Network([first, second], [rng.normal(size=hidden) / 10, None])


def load_mondeq(data):
    """The thesis's monDEQ from the data folder, or a small random one if there is none."""
    if data:
        return nnpop.load(data / "chen/mondeq_784_87.npz")
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 4, 4)) / 3
    feedback = b - b.T - a.T @ a  # so the symmetric part of I - W is at least I
    return nnpop.MonDEQ(feedback, rng.normal(size=(4, 8)), None, rng.normal(size=(2, 4)))
