"""From model to answer in one warm process: against ncpol2sdpa with SDPA, and in a sweep.

python benchmarks/modelling.py ncpol|sweep
"""

import math
import time

import click
import models
import numpy as np

import momentsos as ms


def ncpol_value(name: str, count: int) -> float:
    """The models `quartic`, `sphere` and `spins` at order 2."""
    from ncpol2sdpa import SdpRelaxation, generate_variables
    from sympy import Add

    x = generate_variables("x", count, commutative=True)
    if name == "spins":
        matrix, field = models.spin_terms(count)
        objective = (np.array(x) @ matrix @ np.array(x) + field @ np.array(x)).expand()
        keywords = {"substitutions": {v**2: 1 for v in x}}
    else:
        rows, coefficients = models.quartic_terms(count)
        terms, padded = zip(rows, coefficients.tolist(), strict=True), [1, *x]
        objective = Add(*(value * math.prod(padded[i] for i in row) for row, value in terms))
        keywords = {
            "equalities" if name == "sphere" else "inequalities": [1 - sum(v**2 for v in x)]
        }
    relaxation = SdpRelaxation(x)
    relaxation.get_relaxation(2, objective=objective, **keywords)
    relaxation.solve(solver="sdpa")
    return relaxation.primal


@click.group()
def main() -> None:
    for model in (models.quartic(14, 1), models.spins(14, 1), models.quartic(3, 1)):
        ms.solve(model, order=2)


@main.command()
def ncpol() -> None:
    click.echo(f"| Case | Seconds | ncpol2sdpa | Differs by | Ratio |\n|{' --- |' * 5}")
    ncpol_value("quartic", 2)
    for name, count in (
        ("quartic", 9),
        ("quartic", 11),
        ("sphere", 10),
        ("spins", 14),
        ("spins", 18),
    ):
        start = time.monotonic()
        bound = ms.solve(models.MODELS[name](count), order=2).bound
        ours = time.monotonic() - start
        difference = abs(ncpol_value(name, count) / bound - 1)
        theirs = time.monotonic() - start - ours
        cells = f"{ours:.2f} | {theirs:.1f} | {difference:.0e} | {theirs / ours:.0f}"
        click.echo(f"| {name} {count} | {cells} |")


@main.command()
def sweep() -> None:
    """400 small cells, and 200 first relaxations, on one process and on two."""
    for workers in (1, 2):
        start = time.monotonic()
        ms.sweep("maxcut:16", instance_seeds=range(200), level=[4, 6], workers=workers)
        click.echo(f"{workers}: {time.monotonic() - start:.1f} s")


if __name__ == "__main__":
    main()
