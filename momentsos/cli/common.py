"""Options and output that all commands share."""

import json
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from momentsos.cli.terminal import printable_lines, remark
from momentsos.errors import InputError
from momentsos.linalg.devices import DEVICES
from momentsos.options import SUBSETS, Options
from momentsos.sdp import SOLVERS

Command = TypeVar("Command", bound=Callable[..., Any])


def choice(names: Sequence[str]) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def combined(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
hierarchy_options = combined(
    click.option("--order", type=int, metavar="D", help="Solve this order, not a rising sequence."),
    click.option("--level", type=int, metavar="L", help="Variables in a sublevel subset."),
    click.option("--depth", type=int, metavar="Q", default=1, help="Subsets for each constraint."),
    click.option("--subsets", type=choice(SUBSETS), help="The rule that picks the subsets."),
    click.option("--rounds", type=int, metavar="N", help="Rounds of picking subsets, at most."),
    click.option("--gap-tolerance", type=float, default=Options.gap_tolerance),
    click.option("--target", type=float, metavar="B", help="Stop once the bound is better."),
)
solver_options = combined(
    click.option("--solver", type=choice(SOLVERS), default="auto"),
    click.option("--device", type=choice(DEVICES), default="cpu", help="cuda solves on a GPU."),
    click.option("--time-limit", type=float, metavar="SECONDS", help="Stop with the best so far."),
    click.option("--memory-limit", type=float, metavar="GB", help="Refuse larger relaxations."),
    click.option("--seed", type=int, default=0, help="Seed of every random choice."),
)
worker_options = combined(
    click.option("--workers", type=int, metavar="N", help="Processes; by default one a core."),
    click.option("--scheduler", metavar="ADDRESS", help="Of a Dask cluster to run on."),
)


def report(summary: object, fields: dict[str, Any], as_json: bool) -> None:
    """Print a command's answer: the summary, or the fields and the stages' times as JSON."""
    fields = fields | {"stages": click.get_current_context().obj.seconds}
    print_answer(summary, fields, as_json)


def print_answer(summary: object, fields: dict[str, Any], as_json: bool) -> None:
    text = json.dumps(fields, allow_nan=False) if as_json else printable_lines(str(summary))
    try:
        click.echo(text)
    except BrokenPipeError:
        raise
    except OSError as error:
        remark(text)
        raise InputError(f"standard output: {error.strerror or error}") from None
