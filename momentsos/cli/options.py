"""The options that several commands share."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from momentsos.linalg.devices import DEVICES
from momentsos.options import SUBSETS, Options
from momentsos.proof.arithmetics import ARITHMETICS
from momentsos.sdp import SOLVERS

Command = TypeVar("Command", bound=Callable[..., Any])


def choice(names: Sequence[str]) -> click.Choice[str]:
    """The type of an option that is one of these names, in any case."""
    return click.Choice(names, case_sensitive=False)


def combined(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """One decorator that adds these options, which the help lists in this order."""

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


certificate_option = click.option(
    "--certificate", metavar="OUT", help="Write the proof to this file, for the command check."
)


arithmetic_option = click.option(
    "--arithmetic",
    type=choice(ARITHMETICS),
    default="auto",
    help="By default exact, unless that would be too slow.",
)


def _generators(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> Any:
    """Positions or names. A comma within a name's brackets is part of the name."""
    words = (re.findall(r"(?:[^\s,;\[\]]+(?:\[[^\]]*\])?)+", text) for text in texts)
    return [[int(word) if word.isdecimal() else word for word in row] for row in words] or None


symmetry_option = click.option(
    "--symmetry",
    multiple=True,
    callback=_generators,
    metavar="1,2,0",
    help="The variables, reordered so that the problem stays the same; may be repeated.",
)


def listed(name: str, kind: Any, **keywords: Any) -> Callable[[Any], Any]:
    """An option that takes values with commas between them, and may be repeated."""
    item = click.types.convert_type(kind)

    def split(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
        words = [word for text in texts for word in text.replace(",", " ").split()]
        return [item.convert(word, option, context) for word in words] if texts else None

    shown = "|".join(item.choices) if isinstance(item, click.Choice) else "N"
    return click.option(name, multiple=True, callback=split, metavar=f"{shown},...", **keywords)


def if_given(_: click.Context, __: click.Parameter, values: tuple[Any, ...]) -> list[Any] | None:
    """The callback of a flag that may be repeated, for a setting of a sweep."""
    return list(values) or None


def _best(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name: float(value) for name, _, value in (text.rpartition("=") for text in texts)}
    except ValueError:
        raise click.BadParameter("expected NAME=VALUE") from None


def _settings(
    context: click.Context, _: click.Parameter, texts: tuple[str, ...]
) -> list[dict[str, Any]] | None:
    """Each value is read as the command's own option of that name would read it."""
    options = {
        option.name: option
        for option in context.command.params
        if isinstance(option, click.Option) and option.multiple
    }
    settings = []
    for text in texts:
        setting = {}
        for word in text.split():
            name, is_assignment, value = word.partition("=")
            name = name.lstrip("-").replace("-", "_").lower()
            if not is_assignment or name not in options.keys() - {"settings", "best"}:
                raise click.BadParameter(f"{word!r} is not NAME=VALUE for an option of a cell")
            if name in setting:
                raise click.BadParameter(f"{name} is given twice in {text!r}")
            setting[name] = options[name].process_value(context, (value,))
        settings.append(setting)
    return settings or None


sweep_options = combined(
    listed("--order", int),
    listed("--level", int),
    listed("--depth", int),
    listed("--subsets", choice(SUBSETS)),
    listed("--rounds", int),
    listed("--solver", choice(SOLVERS)),
    listed("--device", choice(DEVICES)),
    listed("--seed", int),
    listed("--time-limit", float, help="For each cell, which then gives its best so far."),
    click.option(
        "--memory-limit", type=float, metavar="GB", help="Shared by the cells that run at once."
    ),
    click.option(
        "--setting",
        "settings",
        multiple=True,
        callback=_settings,
        metavar="'NAME=VALUE ...'",
        help="Options that go together, as 'level=4 depth=2'; may be repeated.",
    ),
    click.option("--timeout", type=float, metavar="SECONDS", help="End a cell by force."),
    click.option("--best", multiple=True, callback=_best, metavar="NAME=VALUE", help="Known."),
    click.option("--out", metavar="DIR", help="Store rows there as they finish, and resume."),
    click.option("--retry", is_flag=True, help="Run the stored cells that failed again."),
    worker_options,
    json_option,
)
