"""The `nnpop` command."""

import click

from momentsos.cli import (
    CommandGroup,
)
from nnpop.cli.check import check
from nnpop.cli.lipschitz import jacobian, lipschitz
from nnpop.cli.reach import reach
from nnpop.cli.sweep import sweep, sweep_certify
from nnpop.cli.verification import certify, verify


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="momentsos")
def main() -> None:
    """Proved bounds for neural networks."""


main.add_command(lipschitz)
main.add_command(jacobian)
main.add_command(certify)
main.add_command(verify)
main.add_command(reach)
main.add_command(check)
main.add_command(sweep)
main.add_command(sweep_certify)
