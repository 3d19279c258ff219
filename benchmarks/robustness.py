"""Certification and verification, as whole commands. Prints a Markdown table.

python benchmarks/robustness.py certify|verify|graphs --data FOLDER
"""

import csv
import json
import re
import statistics
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path

import click
from measure import Run, measure

MONDEQ = "chen/mondeq_784_87.npz", "chen/mnist_100_normalised.npz"
BALLS = "--norm 2 --radius 0.32457", "--norm inf --radius 0.032457"
MODELS = "", "--model robustness --method sdp", "--model ellipsoid", "--model lipschitz"
CLIPPED = "--norm inf --radius 0.1 --clip 0 1 --first 50"
CASES = [
    *((*MONDEQ, f"{ball} {model}") for model in MODELS for ball in BALLS),
    (*MONDEQ, "--norm inf --radius 0.162285"),
    *(
        (f"networks/raghunathan/nips_{name}.npz", "chen/mnist_100.npz", CLIPPED)
        for name in ("sdp", "pgd")
    ),
]


def nnpop(data: Path, *arguments: str) -> tuple[Run, dict]:
    run = measure([sys.executable, "-m", "nnpop", *arguments, "--json"], 7200, data)
    return run, json.loads(run.output or "{}")


def echo_row(*cells: object) -> None:
    click.echo(f"| {' | '.join(map(str, cells))} |")


def certify(data: Path, only: str) -> None:
    echo_row("Network", "Options", "Robust", "Falsified", "Unknown", "Seconds", "MB")
    echo_row(*["---"] * 7)
    for network, samples, options in CASES:
        if re.search(only, f"{network} {options}"):
            run, result = nnpop(data, "certify", network, samples, *options.split())
            counts = (result.get(name, "failed") for name in ("robust", "falsified", "unknown"))
            costs = f"{run.seconds:.1f}", f"{run.megabytes:.0f}"
            echo_row(Path(network).stem, f"`{options.strip()}`", *counts, *costs)


def verify(data: Path, only: str, folder: str = "vnncomp", seconds: int = 60) -> None:
    """Each instance goes to standard error as it ends."""
    groups = defaultdict(list)
    with (data / folder / "instances.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if re.search(only, row["onnx"])]
    for row in rows:
        if row["expected"] in ("sat", "unsat"):
            arguments = "verify", row["onnx"], row["vnnlib"], f"--time-limit={seconds}"
            run, result = nnpop(data / folder, *arguments)
            verdict = result.get("verdict", "refused")
            click.echo(f"{row['onnx']} {row['vnnlib']} {verdict} {run.seconds:.1f}", err=True)
            groups[row["onnx"].split("/")[0]].append((verdict, row["expected"], run))
    echo_row("Benchmark", "Instances", "Decided", "Wrong", "Median seconds", "Most MB")
    echo_row(*["---"] * 6)
    everything = [own for group in groups.values() for own in group]
    for name, group in [*groups.items(), ("all", everything)]:
        decided = [own for own in group if own[0] in ("sat", "unsat")]
        echo_row(
            name,
            len(group),
            len(decided),
            sum(verdict != expected for verdict, expected, _ in decided),
            f"{statistics.median(run.seconds for *_, run in group):.1f}",
            f"{max(run.megabytes for *_, run in group):.0f}",
        )


@click.command()
@click.argument("suite", type=click.Choice(["certify", "verify", "graphs"]))
@click.option(
    "--data", required=True, type=click.Path(exists=True, resolve_path=True, path_type=Path)
)
@click.option("--only", default="", metavar="REGEX", help="Just the cases whose names match.")
def main(suite: str, data: Path, only: str) -> None:
    graphs = partial(verify, folder="vnncomp-graphs", seconds=120)
    {"certify": certify, "verify": verify, "graphs": graphs}[suite](data, only)


if __name__ == "__main__":
    main()
