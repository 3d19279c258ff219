"""The command `sweep`, and the options that any sweep has."""

from collections.abc import Callable
from typing import Any

import click

from momentsos.cli.common import choice, combined, json_option, report, worker_options
from momentsos.cli.progress import progress_line
from momentsos.linalg.devices import DEVICES
from momentsos.options import CLOSURES, SPARSITIES, SUBSETS
from momentsos.sdp import SOLVERS
from momentsos.sparsity.chordal import EXTENSIONS


def listed(name: str, kind: Any, **keywords: Any) -> Callable[[Any], Any]:
    """An option that takes values with commas between them, and may be repeated."""
    item = click.types.convert_type(kind)

    def split(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
        words = [word for text in texts for word in text.replace(",", " ").split()]
        return [item.convert(word, option, context) for word in words] if texts else None

    shown = "|".join(item.choices) if isinstance(item, click.Choice) else "N"
    return click.option(name, multiple=True, callback=split, metavar=f"{shown},...", **keywords)


def _best(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name: float(value) for name, _, value in (text.rpartition("=") for text in texts)}
    except ValueError:
        raise click.BadParameter("expected NAME=VALUE") from None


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
    click.option("--memory-limit", type=float, metavar="GB", help="For each cell."),
    click.option("--timeout", type=float, metavar="SECONDS", help="End a cell by force."),
    click.option("--best", multiple=True, callback=_best, metavar="NAME=VALUE", help="Known."),
    click.option("--out", metavar="DIR", help="Store rows there as they finish, and resume."),
    click.option("--retry", is_flag=True, help="Run the stored cells that failed again."),
    worker_options,
    json_option,
)


def run_and_report(
    sweep: Callable[..., Any], instances: Any, as_json: bool, options: dict[str, Any]
) -> None:
    given = {name: value for name, value in options.items() if value is not None}
    with progress_line() as progress:
        results = sweep(instances, progress=progress, **given)
    notes = [results.message, "" if results.is_complete else "Interrupted; some cells are missing."]
    parts = [str(results), str(results.summary()), *notes]
    report("\n\n".join(filter(None, parts)), results.to_dict(), as_json)


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@listed("--sparsity", choice(SPARSITIES))
@listed("--chordal", choice(EXTENSIONS))
@listed("--sparse-order", int)
@listed("--closure", choice(CLOSURES))
@listed("--krivine", int)
@listed("--gap-tolerance", float)
@listed("--instance-seeds", int, help="For generators such as maxcut:60 or qubo:100:0.1.")
@click.option("--presolve/--no-presolve", default=None)
@sweep_options
def sweep(files: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Solve each problem or graph at each combination of settings, into tables and plots."""
    from momentsos.experiments import api as sweeping  # the other commands start sooner without it

    run_and_report(sweeping.sweep, files, as_json, options)
