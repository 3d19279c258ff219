"""The command `nnpop reach`."""

from typing import Any

import click
import numpy as np

from momentsos import InputError
from momentsos.cli import (
    choice,
    hierarchy_options,
    json_option,
    progress_line,
    report,
    solver_options,
)
from nnpop.cli.options import NUMBER, network_options, read_vector
from nnpop.reachability import api
from nnpop.readers import load


@click.command()
@click.argument("net")
@click.option("--center", metavar="X", help="Of a ball of inputs: an .npy file, or numbers.")
@click.option("--radius", type=NUMBER, metavar="R", help="Of that ball.")
@click.option("--norm", metavar="2|inf", help="Of that ball.")
@click.option("--lower", metavar="X", help="Of a box of inputs: an .npy file, or numbers.")
@click.option("--upper", metavar="X", help="Of that box.")
@click.option("--shape", type=choice(api.SHAPES), default="ellipsoid")
@click.option("--directions", metavar="D", help="A polytope's normals: an .npy file, or numbers.")
@click.option("--plot", metavar="OUT.png", help="Draw two outputs.")
@click.option("--outputs", type=int, nargs=2, metavar="K J", help="Those; by default the highest.")
@hierarchy_options
@network_options
@solver_options
@json_option
def reach(net: str, activation: str | None, m: float | None, as_json: bool, **options: Any) -> None:
    """Enclose the outputs of the network in NET over a ball or a box of inputs."""
    network = load(net, activation=activation, m=m)
    for name in ("center", "lower", "upper", "directions"):
        if options[name] is not None:
            options[name] = read_vector(options[name])
    if options["directions"] is not None:
        if np.size(options["directions"]) % (size := network.sizes[-1]):
            raise InputError(f"each direction needs {size} numbers, one for each output")
        options["directions"] = np.reshape(options["directions"], (-1, size))
    with progress_line() as progress:
        result = api.reach(network, progress=progress, **options)
    report(result, result.to_dict(), as_json)
