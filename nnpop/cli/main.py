"""The `nnpop` command."""

from typing import Any

import click

import nnpop
from momentsos.cli import (
    CommandGroup,
    certificate_option,
    choice,
    hierarchy_options,
    json_option,
    progress_line,
    report,
    solver_options,
)
from nnpop.cli.check import check
from nnpop.cli.options import NUMBER, domain_option, network_options, read_vector, typed_options
from nnpop.cli.reach import reach
from nnpop.cli.sweep import sweep
from nnpop.cli.verification import certify, verify
from nnpop.formulations.lipschitz import FORMULATIONS
from nnpop.lipschitz_constants.methods import METHODS


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="momentsos")
def main() -> None:
    """Proved bounds for neural networks."""


main.add_command(certify)
main.add_command(verify)
main.add_command(reach)
main.add_command(check)
main.add_command(sweep)


@main.command()
@click.argument("net")
@click.option("--norm", required=True, metavar="1|2|inf", help="The norm on the inputs.")
@click.option("--output-norm", metavar="1|2|inf", help="That on the outputs; by default the same.")
@click.option("--output", type=int, metavar="K", help="One output, from 0; by default all.")
@click.option("--minus", type=int, metavar="J", help="Subtract this output from that one.")
@click.option("--center", metavar="X", help="Of a ball of inputs: an .npy file, or numbers.")
@click.option("--radius", type=NUMBER, metavar="R", help="Of that ball, in the same norm.")
@click.option("--lower", metavar="X", help="Of a box of inputs: an .npy file, or numbers.")
@click.option("--upper", metavar="X", help="Of that box.")
@domain_option
@click.option("--method", type=choice(METHODS), default="auto")
@click.option("--formulation", type=choice(FORMULATIONS), help="By default the one that suits.")
@hierarchy_options
@click.option("--degree", type=int, metavar="D", help="For lipopt; by default 3 or 4.")
@click.option("--samples", type=int, metavar="N", help="For sampling; by default 50,000.")
@certificate_option
@network_options
@solver_options
@json_option
def lipschitz(
    net: str, activation: str | None, m: float | None, as_json: bool, **options: Any
) -> None:
    """Bound the Lipschitz constant of the network in NET, and find a witness."""
    network = nnpop.load(net, activation=activation, m=m)
    for name in ("center", "lower", "upper"):
        if options[name] is not None:
            options[name] = read_vector(options[name])
    with progress_line() as progress:
        result = nnpop.lipschitz(network, progress=progress, **typed_options(options))
    report(result, result.to_dict(), as_json)
