"""The command `nnpop check`."""

from typing import Any

import click

import nnpop
from momentsos.cli import arithmetic_option, json_option, report
from nnpop.cli.options import labels_option, network_options, other_option, read_vector


@click.command()
@click.argument("file", metavar="CERTIFICATE")
@arithmetic_option
@click.option("--network", metavar="NET", help="Require that it is about this network.")
@click.option("--property", metavar="FILE", help="Require that it refutes this VNN-LIB property.")
@other_option
@click.option("--data", metavar="FILE", help="Require that its samples are those of this file.")
@labels_option
@click.option("--mean", metavar="M", help="As it was given to certify, for --network.")
@click.option("--std", metavar="S")
@click.option("--memory-limit", type=float, metavar="GB", help="Refuse a check that needs more.")
@network_options
@json_option
def check(
    file: str,
    network: str | None,
    activation: str | None,
    m: float | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Prove the claim of a CERTIFICATE from its network up. The exit status is 1 if that fails."""
    given = None if network is None else nnpop.load(network, activation=activation, m=m)
    for name in ("mean", "std"):
        options[name] = options[name] and read_vector(options[name])
    result = nnpop.check(file, network=given, **options)
    report(result, result.to_dict(), as_json)
    click.get_current_context().exit(0 if result else 1)
