"""What a small problem costs: in a loop beside SLSQP, and as a command beside importing SciPy.

python benchmarks/small_solves.py loop|command
"""

import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import click
import models
import numpy as np
from measure import measure
from scipy.optimize import minimize

import momentsos as ms

COMMANDS = {
    "x y on the disc": ["--min=x*y", "--st=x^2 + y^2 <= 1"],
    "Six-hump camel": [
        "--min=4*x^2 - 2.1*x^4 + x^6/3 + x*y - 4*y^2 + 4*y^4",
        "--st=-3 <= x <= 3",
        "--st=-2 <= y <= 2",
    ],
    "Rosenbrock, no box": ["--min=(1 - x)^2 + 100*(y - x^2)^2"],
    "A quadratic on a simplex": [
        "--max=x*y + y*z - x*z",
        "--st=x + y + z == 1",
        *(f"--st={name} >= 0" for name in "xyz"),
    ],
}


@click.group()
def main() -> None:
    pass


def local_minimum(rows: np.ndarray, coefficients: np.ndarray) -> float:
    """From the centre of the ball, with the gradients that SciPy estimates."""
    ball = {"type": "ineq", "fun": lambda x: 1 - x @ x}

    def quartic(x: np.ndarray) -> float:
        return coefficients @ np.append(1, x)[rows].prod(axis=1)

    return minimize(quartic, np.zeros(3), method="SLSQP", constraints=ball).fun


@main.command()
@click.option("--count", default=1000)
def loop(count: int) -> None:
    """Random quartics in 3 variables on the unit ball. The three ways take turns."""
    rows, _ = models.quartic_terms(3)
    x = ms.variables("x", 3)
    monomials = ms.concatenate([[1], x])[rows].prod(axis=1)
    template = ms.minimize(ms.parameters("a", len(rows)) @ monomials, x @ x <= 1)

    def afresh(coefficients: np.ndarray) -> ms.Result:
        x = ms.variables("x", 3)
        objective = coefficients @ ms.concatenate([[1], x])[rows].prod(axis=1)
        return ms.solve(ms.minimize(objective, x @ x <= 1))

    ways = {
        "SLSQP": lambda a: local_minimum(rows, a),
        "stated afresh": afresh,
        "with parameters": lambda a: ms.solve(template, parameters={"a": a}),
    }
    draws = np.random.default_rng(0).standard_normal((count, len(rows)))
    seconds = defaultdict(float)
    found = defaultdict(list)
    for way in ways.values():
        way(np.ones(len(rows)))
    for batch in np.array_split(draws, 10):
        for name, way in ways.items():
            began = time.perf_counter()
            found[name] += map(way, batch)
            seconds[name] += time.perf_counter() - began
    optima = np.array([result.value for result in found["stated afresh"]])
    counts = {name: sum(r.status == "optimal" for r in found[name]) for name in list(ways)[1:]}
    counts["SLSQP"] = int((np.array(found["SLSQP"]) < optima + 1e-4).sum())
    for name, spent in seconds.items():
        ratio = spent / seconds["SLSQP"]
        click.echo(
            f"{name}: {1e3 * spent / count:.2f} ms, {ratio:.1f} times; {counts[name]} optima"
        )


@main.command()
@click.option("--repeats", default=9)
def command(repeats: int) -> None:
    """Medians of runs that take turns."""
    lines = {"Imports": ["-c", "import numpy, scipy.linalg, scipy.sparse"]}
    lines |= {name: ["-m", "momentsos", "solve", *words] for name, words in COMMANDS.items()}
    seconds = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(repeats):
            for name, words in lines.items():
                seconds[name].append(measure([sys.executable, *words], 60, Path(folder)).seconds)
    medians = {name: statistics.median(runs) for name, runs in seconds.items()}
    for name, median in medians.items():
        click.echo(f"{name}: {median:.2f} s, {median / medians['Imports']:.2f} times")


if __name__ == "__main__":
    main()
