"""Our SDP solvers against the peers, on the same files and to the same tolerance.

python benchmarks/solvers.py sdplib|exported --data FOLDER

Imports are left out, and reading the file counts for all but Clarabel and SCS. Where the best peer
takes 1 s or more, our time is that of a process's first solve, and elsewhere that of a later one.
"""

import json
import math
import re
import statistics
import sys
import tempfile
from pathlib import Path

import click
from measure import measure
from run import HERE, difference, export, is_installed, sdp_command, value_in
from suites import SDP_PEERS, Case, exported, sdplib

TOLERANCE = 1e-7
"""SDPA's default."""
_AGREEMENT = 1e-5
_START_UP_SECONDS = 3


def in_python(solver: str, file: str, limit: float, folder: Path) -> dict:
    command = [sys.executable, HERE / "warm_solve.py", solver, file, str(TOLERANCE)]
    run = measure(command, limit + _START_UP_SECONDS, folder)
    return json.loads(run.output or json.dumps({"seconds": limit if run.was_stopped else None}))


def best_peer(
    peers: list[str], file: str, value: float | None, limit: float, folder: Path
) -> tuple[float, str]:
    """The least time, and how each peer did. None runs longer than the best before it.

    Where there is no value, as for an infeasible program, any end counts.
    """
    (folder / "param.csdp").write_text(
        f"axtol={TOLERANCE}\natytol={TOLERANCE}\nobjtol={TOLERANCE}\n"
    )
    words = []
    for peer in peers:
        if peer in SDP_PEERS:
            run = measure(sdp_command(peer, file), limit, folder)
            seconds, found = run.seconds, value_in(run)
        else:
            result = in_python(peer, file, limit, folder)
            seconds, found = result["seconds"], result.get("estimate")
        if seconds is not None and seconds >= limit:
            words.append(f"{peer} over {limit:.3g}")
        elif value is not None and (found is None or difference(found, value) > _AGREEMENT):
            words.append(f"{peer} fails")
        else:
            limit = seconds
            words.append(f"{peer} {seconds:.3g}")
    has_rival = not all(word.endswith("fails") for word in words)
    return limit if has_rival else math.nan, "; ".join(words)


def _remark(result: dict) -> str:
    return "" if result["status"] == "optimal" else f" ({result['status']})"


def row(case: Case, solvers: list[str], peers: list[str], lead: float) -> tuple[str, list[float]]:
    with tempfile.TemporaryDirectory() as name:
        file = export(case, folder := Path(name))[0]
        ours = [in_python(solver, file, 3600, folder) for solver in solvers]
        limit = max(2.0, lead * max(result["seconds"] for result in ours))
        seconds, words = best_peer(peers, file, ours[0]["estimate"], limit, folder)
    is_long = seconds >= 1
    for result in ours:
        result["seconds"] = result["seconds" if is_long else "warm_seconds"]
    ratios = [seconds / result["seconds"] for result in ours]
    over = "over " * (seconds == limit)
    cells = [
        f"{result['solver']} {result['seconds']:.3g}{_remark(result)} | {over}{ratio:.3g}"
        for result, ratio in zip(ours, ratios, strict=True)
    ]
    is_counted = is_long or case.kind != "sdp"
    return f"| {case} | {' | '.join(cells)} | {words} |", ratios * is_counted


@click.command()
@click.argument("suite", type=click.Choice(["sdplib", "exported"]))
@click.option(
    "--data", required=True, type=click.Path(exists=True, resolve_path=True, path_type=Path)
)
@click.option("--only", default="", metavar="REGEX", help="Just the cases whose names match.")
@click.option("--solver", "solvers", multiple=True, default=["auto"], help="May be repeated.")
@click.option("--lead", default=11.0, help="A peer is stopped after this many times our time.")
def main(suite: str, data: Path, only: str, solvers: list[str], lead: float) -> None:
    """Of SDPLIB, the means count the files on which the best peer takes 1 s or more."""
    cases = sdplib(data) if suite == "sdplib" else exported(data)
    peers = [*filter(is_installed, SDP_PEERS[::-1]), *["scs", "clarabel"] * (suite == "exported")]
    titles = ["Case", *(title for s in solvers for title in (f"`{s}`, seconds", "Ratio")), "Peers"]
    click.echo(f"| {' | '.join(titles)} |\n|{' --- |' * len(titles)}")
    counted = []
    for case in cases:
        if re.search(only, str(case)):
            line, ratios = row(case.located(data), solvers, peers, lead)
            click.echo(line)
            counted += [ratios] * bool(ratios)
    for solver, ratios in zip(solvers, zip(*counted, strict=True), strict=False):
        click.echo(
            f"\n{solver}: geometric mean of {len(ratios)}: {statistics.geometric_mean(ratios):.3g}"
        )


if __name__ == "__main__":
    main()
