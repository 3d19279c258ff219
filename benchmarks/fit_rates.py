"""Fit the rates of `momentsos/sdp/rates.py` to this machine, and show how well they predict.

OMP_NUM_THREADS=1 python benchmarks/fit_rates.py

With more threads it fits the same rates for one core, so the two runs check the gain from cores.
"""

import time
import timeit

import click
import models
import networkx as nx
import numpy as np
from scipy.linalg import blas
from scipy.optimize import nnls

import momentsos as ms
from momentsos import sdp
from momentsos.sdp import interior, rates, splitting

_MOST_STEPS = {"interior": 14, "splitting": 80}


def graph(nodes: int, degree: int) -> ms.Problem:
    return ms.maxcut(nx.random_regular_graph(degree, nodes, seed=0))


def relaxations(solver: str) -> list[tuple[ms.Problem, dict]]:
    dense = {"order": 2, "sparsity": "dense"}
    sparse = {"order": 2, "sparsity": "correlative"}
    if solver == "splitting":
        return [
            *((models.spins(count), dense) for count in (12, 18, 24, 32, 42)),
            *((models.quartic(count), dense) for count in (10, 14, 20, 28)),
            *((models.sphere(count), dense) for count in (12, 24)),
            (models.banded(100), sparse),
            (graph(100, 3), {"level": 6}),
        ]
    return [
        *((models.quartic(count), dense) for count in (2, 4, 6, 9, 12)),
        *((models.spins(count), dense) for count in (8, 12, 16, 18)),
        *((models.banded(count), sparse) for count in (20, 100)),
        *((models.wood(count), {"order": 2, "sparsity": "both"}) for count in (40, 400)),
        *((graph(nodes, 3), {"level": level}) for nodes, level in ((60, 4), (200, 6), (400, 4))),
        *((graph(nodes, 40), {"order": 1, "sparsity": "dense"}) for nodes in (80, 250, 700)),
        *((models.box_quadratic(count), {"order": 1}) for count in (30, 200)),
    ]


def step_seconds(program: sdp.Program, solver: str) -> float:
    """The mean over the first iterations."""
    stamps = []

    def stop_in_time(_) -> bool:
        stamps.append(time.perf_counter())
        return len(stamps) > _MOST_STEPS[solver]

    sdp.solve(program, solver, sdp.Settings(monitor=stop_in_time))
    return float(np.diff(stamps[1:]).mean())


def product_flops(size: int = 2000) -> float:
    matrix = np.ones((size, size), order="F")
    seconds = min(timeit.repeat(lambda: blas.dgemm(1.0, matrix, matrix), number=1, repeat=3))
    return 2 * size**3 / seconds


@click.command()
def main() -> None:
    machine = rates.current_machine()
    click.echo(f"flops a second: {product_flops():.2g} in a product, {machine.flops:.2g} assumed")
    units = [rates.Work(*row) for row in np.eye(len(rates.Work._fields))]
    for solver, package, shipped in (
        ("interior", interior, rates.INTERIOR_RATES),
        ("splitting", splitting, rates.SPLITTING_RATES),
    ):
        relaxed = [ms.relax(problem, **keywords) for problem, keywords in relaxations(solver)]
        works = [package.iteration_work(relaxation.dimensions) for relaxation in relaxed]
        seconds = np.array([step_seconds(relaxation.program, solver) for relaxation in relaxed])
        shares = np.array([[machine.seconds(work, unit) for unit in units] for work in works])
        shares /= seconds[:, None]  # so that each program's relative error counts alike
        scales = shares.max(axis=0)
        fitted = rates.Work(*nnls(shares / scales, np.ones(len(works)))[0] / scales)
        listed = ", ".join(f"{name}={rate:.2g}" for name, rate in fitted._asdict().items())
        click.echo(f"{solver}: Work({listed})")
        for name, chosen in (("fitted", fitted), ("shipped", shipped)):
            ratios = " ".join(f"{ratio:.2f}" for ratio in shares @ np.array(chosen))
            click.echo(f"  {name} estimate over time: {ratios}")


if __name__ == "__main__":
    main()
