"""Do the limits hold? Runs every command on inputs far too large for it, and prints a table.

python benchmarks/limits.py time|interrupt|memory|sharing FOLDER

The inputs are random, and are written to FOLDER on first use.
"""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
from measure import Run, measure

HERE = Path(__file__).resolve().parent
_BALL = "--center 0.5 --radius 0.05"
CASES = (
    "momentsos maxcut random_10000.txt",
    "momentsos maxcut random_10000.txt --level 6",
    "momentsos maxcut random_200000.txt",
    "momentsos maxcut torus_200000.txt",
    "momentsos maxcut dense_1500.txt",
    "momentsos solve quartic_80.json",
    "momentsos solve quartic_80.json --order 2",
    "momentsos solve quartic_45.json",
    "momentsos solve chain_100000.json",
    "momentsos solve knapsacks_3000.json",
    "momentsos sdp theta_2000.dat-s",
    "momentsos sdp theta_2000.dat-s --solver interior",
    "nnpop lipschitz wide.npz --norm 2",
    "nnpop lipschitz wide.npz --norm inf",
    f"nnpop lipschitz wide.npz --norm 2 {_BALL}",
    "nnpop lipschitz shallow.npz --norm inf",
    "nnpop lipschitz deep.npz --norm 2 --method shor",
    "nnpop lipschitz mondeq.npz --norm 2",
    f"nnpop reach wide.npz --norm inf {_BALL}",
    f"nnpop reach shallow.npz --norm 2 {_BALL}",
    f"nnpop reach deep.npz --norm inf {_BALL} --shape polytope",
    f"nnpop reach mondeq.npz --norm 2 {_BALL}",
    "nnpop certify wide.npz wide_sample.npz --norm inf --radius 0.002",
    "nnpop certify wide.npz wide_sample.npz --norm 2 --radius 0.05 --method sdp",
    "nnpop certify mondeq.npz mondeq_sample.npz --norm inf --radius 0.01",
    "nnpop verify wide.npz wide.vnnlib",
)
SHARED_CASES = (
    "momentsos solve quartic_16.json --order 2 --solver interior",
    "momentsos solve quartic_24.json --order 2",
    "momentsos solve chain_3000.json --order 2",
    "momentsos maxcut torus_10000.txt --order 1",
    "nnpop lipschitz medium.npz --norm inf --method shor",
    "nnpop lipschitz medium.npz --norm 2 --method shor",
)
"""These end by themselves, after a few seconds."""
_START_UP = {
    "momentsos": "momentsos maxcut torus_100.txt --order 1",
    "nnpop": "nnpop lipschitz tiny.npz --norm 2 --method shor",
}


def run(case: str, folder: Path, options: str = "", interrupt_at: float | None = None) -> Run:
    command = [sys.executable, "-m", *f"{case} {options} --json".split()]
    return measure(command, 90, folder, interrupt_at)


def answer(done: Run) -> str:
    """The status and the bound, or else the last line of the refusal."""
    if not done.output:
        return (done.errors.strip().splitlines() or ["killed"])[-1][:150]
    result = json.loads(done.output)
    keys = ("status", "verdict", "robust", "falsified", "unknown", "bound", "value", "stopped")
    return ", ".join(f"{key} {result[key]}" for key in keys if result.get(key) is not None)


def reading_seconds(done: Run) -> float:
    return json.loads(done.output or "{}").get("stages", {}).get("reading", 0.0)


def time_row(case: str, folder: Path) -> str:
    done = run(case, folder, "--time-limit 5")
    seconds = f"{done.seconds:.1f} s, {reading_seconds(done):.1f} of them reading"
    return f"{seconds} | {done.megabytes:.0f} MB | {answer(done)}"


def interrupt_row(case: str, folder: Path, at: float) -> str:
    done = run(case, folder, interrupt_at=at)
    return f"{done.seconds - at:.1f} s after Ctrl-C | {answer(done)}"


def memory_row(case: str, folder: Path, limit: float, start_up: float, seconds: float) -> str:
    done = run(case, folder, f"--time-limit {seconds} --memory-limit {limit}")
    share = (done.megabytes - start_up) * 2**20 / (limit * 1e9)
    return f"{share:.0%} of {limit} GB | {done.seconds:.1f} s | {answer(done)}"


def sharing_row(case: str, folder: Path) -> str:
    alone = min(run(case, folder).seconds for _ in range(2))  # the first may compile
    with ThreadPoolExecutor(2) as pool:
        together = max(done.seconds for done in pool.map(run, [case] * 2, [folder] * 2))
    return f"{alone:.1f} s alone | {together:.1f} s beside another | {together / alone:.2f}"


@click.command()
@click.argument("limit", type=click.Choice(["time", "interrupt", "memory", "sharing"]))
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("--only", default="", metavar="REGEX", help="Just the cases that match.")
@click.option("--gigabytes", default=0.5, help="The memory limit.")
@click.option("--seconds", default=5.0, help="When to press Ctrl-C, or to end a test of memory.")
def main(limit: str, folder: Path, only: str, gigabytes: float, seconds: float) -> None:
    """Times are those of whole commands, and memory is the peak above that of a tiny input."""
    if not folder.exists():
        # In another process, as a child starts with its parent's peak of memory.
        subprocess.run([sys.executable, HERE / "large_inputs.py", folder], check=True)
    start_up = {name: run(case, folder).megabytes for name, case in _START_UP.items()}
    for case in SHARED_CASES if limit == "sharing" else CASES:
        if not re.search(only, case):
            continue
        if limit == "time":
            row = time_row(case, folder)
        elif limit == "interrupt":
            row = interrupt_row(case, folder, seconds)
        elif limit == "memory":
            row = memory_row(case, folder, gigabytes, start_up[case.split()[0]], seconds)
        else:
            row = sharing_row(case, folder)
        click.echo(f"| {case} | {row} |")


if __name__ == "__main__":
    main()
