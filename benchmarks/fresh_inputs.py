"""Each feature on random inputs, small and large, as a Python call and as a command.

python benchmarks/fresh_inputs.py [--seed S] [--only REGEX]

No setting was chosen on these families. The call is made in a process that has loaded its code.
"""

import json
import re
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import click
import numpy as np
from measure import measure

import momentsos as ms
import nnpop

LIMIT = 10
"""Seconds, for each solve."""


@dataclass(frozen=True)
class Job:
    call: Callable[[], str]
    """Gives the outcome in a word or two."""
    command: list[str] | None = None


def polynomial_job(problem: ms.Problem, folder: Path, **keywords) -> Job:
    def call() -> str:
        result = ms.solve(problem, time_limit=LIMIT, **keywords)
        return f"{result.status}" + f", gap {result.gap or 0:.0e}" * (result.status == "bounded")

    try:
        ms.write(problem, folder / "model.json", allow_rounding=True)
    except ms.InputError:  # the format has no such problems
        return Job(call)
    options = [
        f"--{name}={str(value).strip('[]').replace(' ', '')}" for name, value in keywords.items()
    ]
    return Job(call, ["momentsos", "solve", "model.json", f"--time-limit={LIMIT}", *options])


def integer_least_squares(size, rng, folder) -> Job:
    x = ms.variables("x", size, domain="integer", lower=-3, upper=3)
    matrix = rng.integers(-9, 10, (size, size))
    residual = matrix @ x - rng.integers(-20, 21, size)
    return polynomial_job(ms.minimize(residual @ residual), folder)


def quadratic_knapsack(size, rng, folder) -> Job:
    x = ms.variables("x", size, domain="binary")
    profits = np.triu(rng.integers(1, 100, (size, size)) * (rng.random((size, size)) < 0.4))
    weights = rng.integers(1, 50, size)
    return polynomial_job(ms.maximize(x @ profits @ x, weights @ x <= weights.sum() // 3), folder)


def simplex_quadratic(size, rng, folder) -> Job:
    x = ms.variables("x", size, lower=0)
    return polynomial_job(
        ms.minimize(x @ rng.integers(-9, 10, (size, size)) @ x, x.sum() == 1), folder
    )


def sum_of_ratios(size, rng, folder) -> Job:
    x = ms.variables("x", size, lower=-1, upper=1)
    above, below = rng.normal(size=(2, 3, size)).round(2)
    objective = ((above @ x + 1) / (1 + (below @ x) ** 2)).sum()
    return polynomial_job(ms.minimize(objective), folder)


def phase_retrieval(size, rng, folder) -> Job:
    z = ms.variables("z", size, domain="complex")
    probes = rng.normal(size=(4 * size, size)) + 1j * rng.normal(size=(4 * size, size))
    seen = np.abs(probes @ rng.normal(size=size)) ** 2 + rng.normal(size=4 * size)
    objective = ((abs(probes.round(2) @ z) ** 2 - seen.round(2)) ** 2).sum()
    problem = ms.minimize(objective, (abs(z) ** 2).sum() <= 4 * size)
    return polynomial_job(problem, folder)


def matrix_inequality(size, rng, folder) -> Job:
    x = ms.variables("x", size, lower=-2, upper=2)
    linear, bilinear = rng.normal(size=(2, 16, size)).round(2)
    half = (linear @ x + bilinear @ (x * np.roll(x, 1)) / 2).reshape(4, 4)
    problem = ms.minimize(rng.normal(size=size).round(2) @ x, 2 * np.eye(4) + half + half.T >> 0)
    return polynomial_job(problem, folder)


def symmetric_ring(size, rng, folder) -> Job:
    x = ms.variables("x", size)
    a, b, c = rng.normal(size=3).round(2)
    terms = x**4 + a * x * np.roll(x, 1) * np.roll(x, 2) + b * x * np.roll(x, 3) + c * x
    problem = ms.minimize(terms.sum(), x @ x <= size)
    rotation = [[*range(1, size), 0]]
    return polynomial_job(problem, folder, order=2, symmetry=rotation)


def quartic_with_no_box(size, rng, folder) -> Job:
    x = ms.variables("x", size)
    couplings = (x[:-1] * x[1:] * (x[:-1] + rng.normal(size=size - 1).round(2))).sum()
    objective = (x**4).sum() + couplings + rng.normal(size=size).round(2) @ x
    return polynomial_job(ms.minimize(objective), folder)


def lyapunov_function(size, rng, folder) -> Job:
    x = ms.variables("x", size)
    turn = rng.normal(size=(size, size)).round(1)
    flow = (turn - turn.T) @ x - x - x**3 + 0.3 * x * np.roll(x, 1)

    def call() -> str:
        program = ms.SosProgram()
        v = program.polynomial("V", x, degree=4)
        program.require(ms.substitute(v, x, np.zeros(size)) == 0)
        program.nonnegative([v - x @ x, -ms.derivative(v, x) @ flow - x @ x / 10])
        return str(program.solve(time_limit=LIMIT).status)

    return Job(call)


def _network(sizes: list[int], rng, folder: Path) -> nnpop.Network:
    weights = [rng.normal(size=(m, n)) * (2 / n) ** 0.5 for n, m in pairwise(sizes)]
    np.savez(folder / "net.npz", **{f"W{k}": matrix for k, matrix in enumerate(weights, 1)})
    return nnpop.Network(weights)


def lipschitz_constant(width, rng, folder) -> Job:
    network = _network([width, width, width, 10], rng, folder)

    def call() -> str:
        result = nnpop.lipschitz(network, 2, time_limit=LIMIT)
        return f"{result.bound / result.value:.2f} times the witness"

    return Job(call, ["nnpop", "lipschitz", "net.npz", "--norm=2", f"--time-limit={LIMIT}"])


def robust_samples(width, rng, folder) -> Job:
    network = _network([width, width, width, 10], rng, folder)
    x = rng.random((20, width))
    y = np.array([network(row).argmax() for row in x])
    np.savez(folder / "data.npz", x=x, y=y)
    radius = 0.3 / width

    def call() -> str:
        result = nnpop.certify(network, x, y, "inf", radius, time_limit=LIMIT / 20)
        return f"{len(x) - result.unknown} of {len(x)} decided"

    options = ["--norm=inf", f"--radius={radius}", f"--time-limit={LIMIT / 20}"]
    return Job(call, ["nnpop", "certify", "net.npz", "data.npz", *options])


def reachable_box(width, rng, folder) -> Job:
    network = _network([4, width, width, 2], rng, folder)

    def call() -> str:
        nnpop.reach(network, nnpop.Box(np.zeros(4), np.full(4, 0.2)), "box", time_limit=LIMIT)
        return "enclosed"

    box = ["--lower=0,0,0,0", "--upper=0.2,0.2,0.2,0.2", "--shape=box", f"--time-limit={LIMIT}"]
    return Job(call, ["nnpop", "reach", "net.npz", *box])


FAMILIES = {
    integer_least_squares: (5, 20),
    quadratic_knapsack: (15, 100),
    simplex_quadratic: (8, 60),
    sum_of_ratios: (2, 6),
    phase_retrieval: (2, 6),
    matrix_inequality: (3, 10),
    symmetric_ring: (6, 24),
    quartic_with_no_box: (3, 200),
    lyapunov_function: (2, 6),
    lipschitz_constant: (10, 500),
    robust_samples: (20, 500),
    reachable_box: (10, 200),
}


@click.command()
@click.option("--seed", default=0)
@click.option("--only", default="", metavar="REGEX", help="Just the families whose names match.")
@click.option("--commands/--no-commands", default=True)
def main(seed: int, only: str, commands: bool) -> None:
    click.echo(f"| Family | Size | Outcome | Call | Command |\n|{' --- |' * 5}")
    for family, sizes in FAMILIES.items():
        for size in sizes if re.search(only, family.__name__) else ():
            with tempfile.TemporaryDirectory() as name:
                job = family(size, np.random.default_rng(seed), Path(name))
                if size == sizes[0]:
                    job.call()
                began = time.perf_counter()
                outcome = job.call()
                cells = [size, outcome, f"{time.perf_counter() - began:.2g}", ""]
                if job.command and commands:
                    command = [sys.executable, "-m", *job.command, "--json"]
                    run = measure(command, 10 * LIMIT, Path(name))
                    json.loads(run.output)
                    cells[-1] = f"{run.seconds:.2g}"
            title = family.__name__.replace("_", " ").capitalize()
            click.echo(f"| {title} | {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
