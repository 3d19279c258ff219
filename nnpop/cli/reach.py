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
from nnpop.cli.options import NUMBER, domain_option, network_options, read_vector, typed_options
from nnpop.reachability import api
from nnpop.readers import load

_OF_THE_PLANT = "A", "B", "c", "clip"


@click.command()
@click.argument("net")
@click.option("--center", metavar="X", help="Of a ball of inputs: an .npy file, or numbers.")
@click.option("--radius", type=NUMBER, metavar="R", help="Of that ball.")
@click.option("--norm", metavar="2|inf", help="Of that ball.")
@click.option("--lower", metavar="X", help="Of a box of inputs: an .npy file, or numbers.")
@click.option("--upper", metavar="X", help="Of that box.")
@domain_option
@click.option("--A", "A", metavar="M", help="Close the loop: x becomes A x + B NET(x) + c.")
@click.option("--B", "B", metavar="M", help="Each is an .npy file, or numbers row after row.")
@click.option("--c", "c", metavar="X")
@click.option("--clip", metavar="LO,HI", help="Saturate the controls: one pair, or one for each.")
@click.option("--steps", type=int, metavar="N", help="Of the loop; by default 1.")
@click.option("--shape", type=choice(api.SHAPES), default="ellipsoid")
@click.option("--method", type=choice(api.METHODS), default="auto")
@click.option("--directions", metavar="D", help="A polytope's normals: an .npy file, or numbers.")
@click.option("--plot", metavar="OUT.png", help="Draw two outputs.")
@click.option("--outputs", type=int, nargs=2, metavar="K J", help="Those; by default the highest.")
@hierarchy_options
@network_options
@solver_options
@json_option
def reach(net: str, activation: str | None, m: float | None, as_json: bool, **options: Any) -> None:
    """Enclose the outputs of the network in NET over a set of inputs, or a loop's states."""
    network = load(net, activation=activation, m=m)
    for name in ("center", "lower", "upper", "directions", *_OF_THE_PLANT):
        if options[name] is not None:
            options[name] = read_vector(options[name])
    plant = {name: options.pop(name) for name in _OF_THE_PLANT}
    if any(each is not None for each in plant.values()):
        if plant["A"] is None or plant["B"] is None:
            raise InputError("a closed loop needs both --A and --B")
        network = api.closed_loop(network, **plant)
    if options["directions"] is not None:
        if np.size(options["directions"]) % (size := network.sizes[-1]):
            raise InputError(f"each direction needs {size} numbers, one for each output")
        options["directions"] = np.reshape(options["directions"], (-1, size))
    with progress_line() as progress:
        result = api.reach(network, progress=progress, **typed_options(options))
    report(result, result.to_dict(), as_json)
