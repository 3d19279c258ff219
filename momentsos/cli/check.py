"""The command `momentsos check`, and the options about certificates."""

import click

from momentsos import formats
from momentsos.cli.common import choice, json_option, report
from momentsos.errors import InputError
from momentsos.model import graphs
from momentsos.proof.check import ARITHMETICS, recheck

certificate_option = click.option(
    "--certificate", metavar="OUT", help="Write the proof to this file, for the command check."
)
arithmetic_option = click.option(
    "--arithmetic",
    type=choice(ARITHMETICS),
    default="auto",
    help="By default exact, unless that would be too slow.",
)


@click.command()
@click.argument("file", metavar="CERTIFICATE")
@arithmetic_option
@click.option("--problem", metavar="FILE", help="Require that it is about this problem.")
@click.option("--maxcut", "is_graph", is_flag=True, help="That FILE is a graph.")
@click.option("--identity", is_flag=True, help="Print a small proof's identity for SymPy.")
@json_option
def check(
    file: str, arithmetic: str, problem: str | None, is_graph: bool, identity: bool, as_json: bool
) -> None:
    """Prove the claim of a CERTIFICATE afresh. The exit status is 1 if that fails."""
    if is_graph and problem is None:
        raise InputError("--maxcut goes with --problem FILE")
    given = graphs.maxcut(formats.read_graph(problem)) if is_graph and problem else problem
    result = recheck(file, arithmetic=arithmetic, problem=given)
    shown = {"identity": result.identity_text()} if identity and result else {}
    report("\n\n".join([repr(result), *shown.values()]), result.to_dict() | shown, as_json)
    click.get_current_context().exit(0 if result else 1)
