"""The commands `nnpop sweep` and `nnpop sweep-certify`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

import nnpop
from momentsos.cli import choice, listed, run_and_report, sweep_options
from momentsos.files.output import require_distinct
from nnpop.cli.options import NUMBER, labels_option, network_options, read_vector
from nnpop.formulations.lipschitz import FORMULATIONS
from nnpop.lipschitz_constants.methods import METHODS
from nnpop.model.models import Model
from nnpop.readers import load
from nnpop.readers.samples import read_stated_samples
from nnpop.verification.methods import METHODS as MARGIN_METHODS
from nnpop.verification.robustness import MODELS


@click.command()
@click.argument("nets", nargs=-1, required=True, metavar="NET...")
@listed("--norm", choice(["2", "inf"]))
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
    run_and_report(nnpop.sweep, _named(nets, activation, m), as_json, options)


@click.command("sweep-certify")
@click.argument("nets", nargs=-1, required=True, metavar="NET...")
@click.option("--data", required=True, metavar="FILE", help="The samples: .npz, .npy or .csv.")
@labels_option
@listed("--norm", choice(["2", "inf"]))
@listed("--radius", NUMBER)
@listed("--method", choice(MARGIN_METHODS))
@listed("--model", choice(MODELS))
@listed("--max-changed", int)
@click.option("--clip", type=(NUMBER, NUMBER), metavar="LO HI", help="The range of every input.")
@click.option("--first", type=int, metavar="N", help="Only that many samples.")
@click.option("--mean", metavar="M", help="The network takes (x - M) / S; a value a channel.")
@click.option("--std", metavar="S")
@network_options
@sweep_options
def sweep_certify(
    nets: tuple[str, ...], activation: str | None, m: float | None, as_json: bool, **options: Any
) -> None:
    """Count the robust samples of each network at each combination of settings.

    The time limit is for one sample.
    """
    from momentsos.experiments.results import file_names  # other commands start sooner without it

    if options["out"] is not None:
        inputs = [*nets, *(options[name] for name in ("data", "labels", "mean", "std"))]
        for name in file_names(options):
            require_distinct(Path(options["out"]) / name, inputs)
    networks = _named(nets, activation, m)
    first = next(iter(networks.values()))
    x, y = read_stated_samples(options.pop("data"), options.pop("labels"), network=first)
    for name in ("mean", "std"):
        options[name] = options[name] and read_vector(options[name])
    run_and_report(partial(nnpop.sweep_certify, x=x, y=y), networks, as_json, options)


def _named(nets: tuple[str, ...], activation: str | None, m: float | None) -> dict[str, Model]:
    names = [Path(net).name for net in nets]
    names = names if len(set(names)) == len(names) else list(nets)
    return {
        name: load(net, activation=activation, m=m) for name, net in zip(names, nets, strict=True)
    }
