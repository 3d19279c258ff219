"""Single large relaxations of random problems, as whole commands with the proof.

python benchmarks/large_relaxations.py spins|wahba|graphs [--draws N]
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

import click
import models
import numpy as np
from large_inputs import torus_edges
from measure import measure

import momentsos as ms

_LIMIT = 600


def model_command(problem: ms.Problem, folder: Path, *options: str) -> list[str]:
    ms.write(problem, folder / "model.json", allow_rounding=True)
    return ["solve", "model.json", *options]


def graph_command(nodes: int, edges: np.ndarray, weights: np.ndarray, folder: Path) -> list[str]:
    rows = np.column_stack([edges + 1, weights])
    np.savetxt(folder / "graph", rows, "%d", header=f"{nodes} {len(edges)}", comments="")
    return ["maxcut", "graph", "--order=1"]


def torus(width: int, seed: int, folder: Path) -> list[str]:
    edges = torus_edges(40_000, width)
    signs = np.random.default_rng(seed).choice([-1, 1], len(edges))
    return graph_command(40_000, edges, signs, folder)


def random_graph(nodes: int, count: int, seed: int, folder: Path) -> list[str]:
    rng = np.random.default_rng(seed)
    pairs = np.unique(np.sort(rng.integers(nodes, size=(2 * count, 2)), axis=1), axis=0)
    edges = rng.permutation(pairs[pairs[:, 0] != pairs[:, 1]])[:count]
    return graph_command(nodes, edges, np.ones(count), folder)


CASES = {
    "spins": {
        "60 spins, order 2": lambda seed, folder: model_command(
            models.spins(60, seed), folder, "--order=2"
        ),
    },
    "wahba": {
        "Wahba, 100 pairs": lambda seed, folder: model_command(models.wahba(100, seed), folder),
        "Wahba, 200 pairs": lambda seed, folder: model_command(models.wahba(200, seed), folder),
    },
    "graphs": {
        "Torus, 2,000 x 20": lambda seed, folder: torus(20, seed, folder),
        "Torus, 200 x 200": lambda seed, folder: torus(200, seed, folder),
        "20,000 nodes, 100,000 edges": lambda seed, folder: random_graph(
            20_000, 100_000, seed, folder
        ),
    },
}


@click.command()
@click.argument("kind", type=click.Choice(list(CASES)))
@click.option("--draws", default=5)
@click.option("--first-seed", default=0)
def main(kind: str, draws: int, first_seed: int) -> None:
    """The excess is the proved bound's relative distance from the relaxation's value."""
    click.echo(f"| Case | Status | Excess | Seconds | Median | Most MB |\n|{' --- |' * 6}")
    for name, make in CASES[kind].items():
        runs = []
        for seed in range(first_seed, first_seed + draws):
            with tempfile.TemporaryDirectory() as folder:
                command = [sys.executable, "-m", "momentsos", *make(seed, Path(folder)), "--json"]
                runs.append(measure(command, _LIMIT, Path(folder)))
        results = [json.loads(run.output) for run in runs]
        cells = [
            ", ".join(sorted({result["status"] for result in results})),
            f"{max(abs(result['bound'] / result['estimate'] - 1) for result in results):.0e}",
            ", ".join(f"{run.seconds:.3g}" for run in runs),
            f"{statistics.median(run.seconds for run in runs):.3g}",
            f"{max(run.megabytes for run in runs):.0f}",
        ]
        click.echo(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
