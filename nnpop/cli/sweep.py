"""The command `nnpop sweep`."""

from pathlib import Path
from typing import Any

import click

from momentsos.cli import choice, listed, run_and_report, sweep_options
from nnpop import sweeps
from nnpop.cli.options import NUMBER, network_options, read_vector
from nnpop.formulations.lipschitz import FORMULATIONS
from nnpop.lipschitz_constants.methods import METHODS
from nnpop.readers import load


@click.command()
@click.argument("nets", nargs=-1, required=True, metavar="NET...")
@listed("--norm", choice(["2", "inf"]), required=True)
@listed("--method", choice(METHODS))
@listed("--formulation", choice(FORMULATIONS))
@listed("--degree", int)
@listed("--output", int)
@listed("--radius", NUMBER)
@click.option("--center", metavar="X", help="Of the balls: an .npy file, or numbers.")
@network_options
@sweep_options
def sweep(
    nets: tuple[str, ...], activation: str | None, m: float | None, as_json: bool, **options: Any
) -> None:
    """Bound the Lipschitz constant of each network at each combination of settings."""
    if options["center"] is not None:
        options["center"] = read_vector(options["center"])
    names = [Path(net).name for net in nets]
    names = names if len(set(names)) == len(names) else list(nets)
    networks = {
        name: load(net, activation=activation, m=m) for name, net in zip(names, nets, strict=True)
    }
    run_and_report(sweeps.sweep, networks, as_json, options)
