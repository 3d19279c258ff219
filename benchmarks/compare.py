"""Run suites on two checkouts in turn, and print the statuses and the ratios of the times.

python benchmarks/compare.py BEFORE AFTER engine pop --data FOLDER
"""

import json
import re
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

import click
from measure import measure
from run import our_command
from suites import SUITES, Case

FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_SHORT_SECONDS = 3
"""A shorter run is repeated and the better time taken, as noise and compiling weigh on it."""


def timed(case: Case, checkout: Path, may_branch: bool) -> tuple[dict, float]:
    if may_branch or not (checkout / "momentsos" / "tree").is_dir():  # it has no such option
        case = replace(case, options={k: v for k, v in case.options.items() if k != "branch"})
    command = ["env", f"PYTHONPATH={checkout}", *our_command(case)]
    with tempfile.TemporaryDirectory() as folder:
        runs = [measure(command, 3600, Path(folder))]
        if runs[0].seconds < _SHORT_SECONDS:
            runs.append(measure(command, 3600, Path(folder)))
    return json.loads(runs[-1].output or '{"status": "failed"}'), min(run.seconds for run in runs)


@click.command()
@click.argument("before", type=FOLDER)
@click.argument("after", type=FOLDER)
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option("--data", required=True, type=FOLDER)
@click.option("--only", default="", metavar="REGEX", help="Just the cases whose names match.")
@click.option("--branch", is_flag=True, help="Let the suites of the root alone branch.")
def main(
    before: Path, after: Path, suites: tuple[str, ...], data: Path, only: str, branch: bool
) -> None:
    """Times are those of whole commands. Both checkouts should have compiled their kernels."""
    for suite in suites:
        ratios = []
        for case in (case for case in SUITES[suite](data) if re.search(only, str(case))):
            old, old_seconds = timed(case.located(data), before, branch)
            new, new_seconds = timed(case.located(data), after, branch)
            ratios.append(new_seconds / old_seconds)
            remark = "" if old["status"] == new["status"] else f", was {old['status']}"
            click.echo(
                f"{case}: {new['status']}{remark}; bound {old.get('bound')} to {new.get('bound')}; "
                f"{old_seconds:.2f} s to {new_seconds:.2f} s"
            )
        if ratios:
            click.echo(f"{suite}: {statistics.geometric_mean(ratios):.3f} times the time\n")


if __name__ == "__main__":
    main()
