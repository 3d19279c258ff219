"""The `nnpop` command."""

from typing import Any

import click

import nnpop
from momentsos.cli import CommandGroup, json_option, progress_line, report, solver_options
from nnpop.constants import METHODS


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="momentsos")
def main() -> None:
    """Proved bounds for ReLU networks."""


@main.command()
@click.argument("net")
@click.option("--norm", required=True, metavar="inf", help="The norm on inputs and outputs.")
@click.option("--output", type=int, metavar="K", help="One output, from 0; by default all.")
@click.option("--method", type=click.Choice(METHODS, case_sensitive=False), default="auto")
@solver_options
@json_option
def lipschitz(net: str, norm: str, as_json: bool, **options: Any) -> None:
    """Bound the Lipschitz constant of the network in NET (.npz), and find a witness."""
    network = nnpop.load(net)
    with progress_line() as progress:
        result = nnpop.lipschitz(network, norm.lower(), progress=progress, **options)
    report(result, result.to_dict(), as_json)
