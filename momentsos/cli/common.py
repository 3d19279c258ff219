"""Options, output and error handling that all commands share."""

import atexit
import gc
import json
from collections.abc import Callable
from typing import Any, TypeVar

import click

from momentsos.errors import InputError
from momentsos.sdp import SOLVERS

Command = TypeVar("Command", bound=Callable[..., Any])


class _Refusal(click.ClickException):
    exit_code = 2


class CommandGroup(click.Group):
    """Turns bad input into one message and exit status 2."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        # Collecting Numba's objects on the way out would take a third of a short command's time.
        atexit.register(gc.freeze)
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise _Refusal(str(error)) from None
        except MemoryError:
            raise _Refusal("out of memory; try a smaller problem or --memory-limit") from None


def combined(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
solver_options = combined(
    click.option("--solver", type=click.Choice(SOLVERS, case_sensitive=False), default="auto"),
    click.option("--time-limit", type=float, metavar="SECONDS", help="Stop with the best so far."),
    click.option("--memory-limit", type=float, metavar="GB", help="Refuse larger relaxations."),
    click.option("--seed", type=int, default=0, help="Seed of every random choice."),
)


def report(summary: object, fields: dict[str, Any], as_json: bool) -> None:
    click.echo(json.dumps(fields, allow_nan=False) if as_json else repr(summary))
