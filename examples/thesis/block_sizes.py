"""The moment blocks of order 2 for a layer of 10 inputs and 10 neurons, by the type of sparsity.

Also solves the thesis's two small examples, and draws their sparsity graphs.
"""

import click
import numpy as np
from matplotlib.figure import Figure
from thesis_common import out_option, small_option

import momentsos as ms


def layer(width):
    """The terms of a ReLU layer with no constraints, so that every block is a moment matrix."""
    x = ms.variables("x", width)
    z = ms.variables("z", width)
    weights = np.random.default_rng(0).normal(size=(width, width))
    return ms.minimize(z @ (z - weights @ x - 1) + x @ (x - 1))


def small_examples(out):
    """A table of the thesis's two small problems. Their sparsity graphs are saved in `out`."""
    x = ms.variables("x", 4)
    y = ms.variables("y", 2)
    problems = {
        "correlative": ms.minimize(x @ np.roll(x, 1), x**2 + np.roll(x, 1) ** 2 <= 1),
        "term": ms.minimize(y[0] * y[1], (y**4).sum() <= 1),
    }
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    rows = []
    for ax, (sparsity, problem) in zip(figure.subplots(1, 2), problems.items(), strict=True):
        options = {"order": 2, "sparsity": sparsity, "presolve": False}
        ms.relax(problem, **options).draw(sparsity, ax)
        result = ms.solve(problem, **options)
        rows.append(result.to_dict() | {"sparsity": sparsity, "largest": max(result.blocks)})
    figure.savefig(out / "block_sizes.png")
    return ms.Table(rows, ["sparsity", "largest", "bound", "value"])


@click.command(help=__doc__)
@small_option
@out_option
def main(small, out):
    """Run the experiment, and print and return its results."""
    problem = layer(4 if small else 10)
    settings = {name: {"order": 2, "sparsity": name} for name in ("dense", "correlative", "term")}
    settings |= {f"level {level}": {"level": level} for level in (2, 4)}
    rows = [
        {"sparsity": name, "blocks": ms.relax(problem, presolve=False, **options).blocks}
        for name, options in settings.items()
    ]
    tables = ms.Table(rows, ["sparsity", "blocks"]), small_examples(out)
    print(*tables, sep="\n\n")
    return tables


if __name__ == "__main__":
    main()
