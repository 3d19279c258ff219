"""Options, output and error handling that all commands share."""

import atexit
import functools
import gc
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import click

from momentsos.driver.options import SUBSETS, Options
from momentsos.errors import InputError
from momentsos.formats.output import failed_writes, require_distinct
from momentsos.linalg.devices import DEVICES
from momentsos.sdp import SOLVERS
from momentsos.stages import timing

Command = TypeVar("Command", bound=Callable[..., Any])
_OUTPUTS = ("certificate", "output", "plot", "result")
"""In any command, the options that name a file to write."""


class _Refusal(click.ClickException):
    exit_code = 2


class CommandGroup(click.Group):
    """Turns bad input into one message and exit status 2."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        # Collecting Numba's objects on the way out would take a third of a short command's time.
        atexit.register(gc.freeze)
        return super().main(*args, **kwargs)

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        if cmd.callback is not None:
            cmd.callback = _guarding_inputs(cmd.callback)
        super().add_command(cmd, name)

    def invoke(self, ctx: click.Context) -> None:
        try:
            with timing() as ctx.obj, failed_writes() as failures:
                super().invoke(ctx)
        except InputError as error:
            raise _Refusal(str(error)) from None
        except MemoryError:
            raise _Refusal("out of memory; try a smaller problem or --memory-limit") from None
        if failures:
            raise _Refusal(" ".join(failures))


def _guarding_inputs(callback: Callable[..., Any]) -> Callable[..., Any]:
    """Refuse an output that any other argument names too, before anything is read or written."""

    @functools.wraps(callback)
    def guarded(**arguments: Any) -> Any:
        for name in _OUTPUTS:
            if isinstance(output := arguments.get(name), str):
                require_distinct(output, _file_names(arguments, without=name))
        return callback(**arguments)

    return guarded


def _file_names(arguments: dict[str, Any], without: str) -> Iterator[object]:
    for parameter in click.get_current_context().command.params:
        if parameter.name != without and not isinstance(parameter.type, click.Choice):
            given = arguments.get(parameter.name or "")
            yield from given if isinstance(given, tuple) else [given]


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
    fields = fields | {"stages": click.get_current_context().obj.seconds}
    click.echo(json.dumps(fields, allow_nan=False) if as_json else str(summary))
