"""Run a suite beside the installed peers, and print a Markdown table.

python benchmarks/run.py engine --data FOLDER
"""

import json
import re
import shutil
import statistics
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
from measure import Run, measure
from suites import NETWORK_PEERS, SDP_PEERS, SUITES, Case

HERE = Path(__file__).resolve().parent
COLUMNS = (
    "Case",
    "Status",
    "Bound",
    "Value",
    "Reference",
    "Seconds",
    "MB",
    "Overhead",
    "Peers",
    "Ratio",
)
_WARM_UP_SECONDS, _LEAST_PEER_SECONDS = 6, 10


def our_command(case: Case) -> list[str | Path]:
    source = case.source
    flags = [
        f"--no-{key}" if value is False else f"--{key}={value}"
        for key, value in case.options.items()
    ]
    python = [sys.executable, "-m"]
    if case.kind == "lipschitz":
        return [*python, "nnpop", "lipschitz", source, *flags, "--json"]
    if case.kind == "expression":
        return [*python, "momentsos", "solve", f"--min={source}", *flags, "--json"]
    if case.kind in ("solve", "maxcut", "sdp"):
        return [*python, "momentsos", case.kind, source, *flags, "--json"]
    return [sys.executable, HERE / "models.py", case.kind, source, json.dumps(case.options)]


def is_installed(peer: str) -> bool:
    if peer in NETWORK_PEERS:
        return bool(find_spec("eclipse_nn" if peer == "eclipse" else "cvxpy"))
    return bool(shutil.which(peer))


def export(case: Case, folder: Path) -> tuple[str, float, float]:
    """A file of the case's program, with the sign and the offset that make its value a bound."""
    if case.kind == "sdp":
        return case.source, 1, 0
    script = [sys.executable, HERE / "export.py", case.kind, case.source, json.dumps(case.options)]
    return "program.dat-s", *json.loads(measure([*script, "program.dat-s"], 3600, folder).output)


def sdp_command(peer: str, file: str) -> list[str]:
    return [peer, file] if peer == "csdp" else [peer, "-ds", file, "-o", "out", "-numThreads", "2"]


def value_in(run: Run) -> float | None:
    match = re.search(r"(?:objValPrimal =|Dual objective value:|bound =)\s*(\S+)", run.output)
    return float(match[1]) if match else None


def run_peers(case: Case, limit: float, folder: Path) -> dict[str, tuple[Run, float | None]]:
    """Each peer's run, and the value that it found in the problem's own terms."""
    peers, found = list(filter(is_installed, case.peers)), {}
    file, sign, offset = export(case, folder) if set(peers) & set(SDP_PEERS) else ("", 1, 0)
    for peer in peers:
        script = [sys.executable, HERE / "lipschitz_peers.py", peer, case.source]
        command = sdp_command(peer, file) if peer in SDP_PEERS else script
        # Its bound is what counts, so it must finish.
        run = measure(command, 600 if peer == "eclipse" else limit, folder)
        found[peer] = run, None if (value := value_in(run)) is None else sign * (value + offset)
    return found


def describe(peer: str, run: Run, value: float | None, ours: float | None) -> str:
    if run.was_stopped:
        return f"{peer} over {run.seconds:.0f} s"
    if peer in NETWORK_PEERS:
        return f"{peer} {run.seconds:.1f} s, {'fails' if value is None else format(value, '.7g')}"
    accuracy = (
        "no value" if value is None or ours is None else f"differs by {difference(value, ours):.0e}"
    )
    return f"{peer} {run.seconds:.2f} s, {run.megabytes:.0f} MB, {accuracy}"


def difference(first: float, second: float) -> float:
    return abs(first - second) / max(1, abs(second))


def overhead(result: dict[str, Any], seconds: float) -> str:
    """The share of reading, presolve, assembly and proof in a run long enough to tell."""
    stages = result.get("stages", {})
    spent = sum(stages.get(name, 0) for name in ("reading", "presolve", "assembly", "proof"))
    return f"{spent / seconds:.0%}" if seconds > 5 else ""


def row(case: Case, lead: float, folder: Path) -> tuple[list[str], float | None]:
    """The cells, and the time of the fastest peer that agrees to 1e-4, over ours."""
    ours = measure(our_command(case), 3600, folder)
    if ours.seconds < _WARM_UP_SECONDS:  # it may have included compiling
        ours = measure(our_command(case), 3600, folder)
    result = json.loads(ours.output or '{"status": "failed"}')
    bound = result.get("bound", result.get("estimate"))
    peers = run_peers(case, max(_LEAST_PEER_SECONDS, lead * ours.seconds), folder)
    rivals = [
        run
        for peer, (run, value) in peers.items()
        if peer != "eclipse"
        and (run.was_stopped or (None not in (value, bound) and difference(value, bound) < 1e-4))
    ]
    fastest = min(rivals, key=lambda run: run.seconds, default=None)
    ratio = fastest and fastest.seconds / ours.seconds
    numbers = (
        "" if x is None else f"{x:.9g}" for x in (bound, result.get("value"), case.reference)
    )
    return [
        str(case),
        result["status"],
        *numbers,
        f"{ours.seconds:.1f}",
        f"{ours.megabytes:.0f}",
        overhead(result, ours.seconds),
        "; ".join(describe(peer, *found, bound) for peer, found in peers.items()),
        f"{'over ' if fastest.was_stopped else ''}{ratio:.3g}" if fastest else "",
    ], ratio


@click.command()
@click.argument("suite", type=click.Choice(list(SUITES)))
@click.option(
    "--data", required=True, type=click.Path(exists=True, resolve_path=True, path_type=Path)
)
@click.option("--only", default="", metavar="REGEX", help="Just the cases whose names match.")
@click.option("--lead", default=11.0, help="A peer is stopped after this many times our time.")
def main(suite: str, data: Path, only: str, lead: float) -> None:
    """Times are those of whole commands, start-up and proof included."""
    cases, ratios = [case for case in SUITES[suite](data) if re.search(only, str(case))], []
    for peer in sorted({peer for case in cases for peer in case.peers if not is_installed(peer)}):
        click.echo(f"{peer} is not installed, and is left out", err=True)
    click.echo(f"| {' | '.join(COLUMNS)} |\n|{' --- |' * len(COLUMNS)}")
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            cells, ratio = row(case.located(data), lead, Path(folder))
        click.echo(f"| {' | '.join(cells)} |")
        ratios += [ratio] if ratio else []
    if ratios:
        click.echo(
            f"\nGeometric mean of {len(ratios)} ratios: {statistics.geometric_mean(ratios):.3g}"
        )


if __name__ == "__main__":
    main()
