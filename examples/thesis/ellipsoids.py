"""Outer ellipsoids of random (20, 2) networks on an l-inf ball, at order 1 and by level.

A higher log det is a smaller ellipsoid. The least ellipsoid around the outputs themselves is at
least as small as that of any order, so `closed` is the share of the gap from order 1 to it.
"""

import click
import numpy as np
from matplotlib.figure import Figure
from scipy import optimize, spatial
from thesis_common import out_option, small_option

import momentsos as ms
import nnpop


def two_relus(inputs, seed):
    """A random network with two ReLUs, whose small biases leave both unstable."""
    rng = np.random.default_rng(seed)
    weights = [rng.normal(size=(2, inputs)) / inputs**0.5, rng.normal(size=(2, 2))]
    return nnpop.Network(weights, [rng.normal(size=2) / 10, rng.normal(size=2)])


def output_hull(network):
    """The outputs' convex hull, from the edges of the ReLUs' input set and their common kink."""
    angles = np.linspace(0, 2 * np.pi, 20_000)
    corners = np.sign(np.column_stack([np.cos(angles), np.sin(angles)]) @ network.weights[0])
    turns = np.flatnonzero((corners[1:] != corners[:-1]).any(axis=1))
    shares = np.linspace(0, 1, 500)[:, None, None]
    edges = (1 - shares) * corners[turns] + shares * corners[turns + 1]
    kink = np.linalg.lstsq(network.weights[0], -network.biases[0])[0].clip(-1, 1)
    outputs = network(np.vstack([*edges, kink]))
    return outputs[spatial.ConvexHull(outputs).vertices]


def least_logdet(points):
    """The log det of the least ellipsoid around the points, found numerically.

    The unknowns are a triangular matrix [[v0, v1], [0, v2]] and an offset (v3, v4).
    """
    points = points - points.mean(axis=0)
    found = optimize.minimize(
        lambda v: -np.log(v[0] * v[2]),
        np.array([1, 0, 1, 0, 0]) / np.abs(points).max() / 2,
        bounds=[(1e-9, None), (None, None), (1e-9, None), (None, None), (None, None)],
        constraints={
            "type": "ineq",
            "fun": lambda v: 1 - ((points @ [[v[0], v[1]], [0, v[2]]] + v[3:]) ** 2).sum(axis=1),
        },
    )
    assert found.success, found.message
    return -found.fun


def plot(hull, results):
    """A figure of the ellipsoids around the hull of the outputs."""
    figure = Figure(figsize=(7, 5), layout="constrained")
    ax = figure.subplots()
    angles = np.linspace(0, 2 * np.pi, 200)
    circle = np.array([np.cos(angles), np.sin(angles)])
    ax.fill(*hull.T, color="0.8", label="hull of the outputs")
    for name, result in results.items():
        ax.plot(*np.linalg.solve(result.Q, circle - result.q[:, None]), label=name)
    ax.set(xlabel="output 0", ylabel="output 1")
    figure.legend(loc="outside right center", frameon=False)
    return figure


@click.command(help=__doc__)
@small_option
@out_option
@click.option("--inputs", type=click.IntRange(min=2), help="By default 20.")
@click.option("--dense", is_flag=True, help="Dense order 2 too, which suits about 10 inputs.")
def main(small, out, inputs, dense):
    """Run the experiment, and print and return its results."""
    inputs = inputs or (4 if small else 20)
    rows = []
    settings = {"order 1": {}, "level 1": {"level": 1}, "level 2": {"level": 2}}
    if dense:
        settings["order 2"] = {"order": 2, "sparsity": "dense"}
    for seed in range(1 if small else 5):
        network = two_relus(inputs, seed)
        ball = nnpop.Ball(np.zeros(inputs), 1.0, "inf")
        results = {
            name: nnpop.reach(network, ball, **options) for name, options in settings.items()
        }
        hull = output_hull(network)
        first = results["order 1"].logdet
        least = least_logdet(hull)
        rows += [
            {
                "seed": seed,
                "relaxation": name,
                "sense": "minimize",  # a proved ellipsoid bounds the best log det from below
                "bound": result.logdet,
                "least": least,
                "closed": (result.logdet - first) / (least - first),
                "seconds": result.seconds,
            }
            for name, result in results.items()
        ]
        if seed == 0:
            plot(hull, results).savefig(out / "ellipsoids.png")
    table = ms.Table(rows, ["seed", "relaxation", "bound", "least", "closed", "seconds"])
    print(table, end="\n\n")
    for name in list(settings)[1:]:
        runs = [(row["closed"], row["seconds"]) for row in rows if row["relaxation"] == name]
        closed, seconds = np.median(runs, axis=0)
        print(f"{name}: closes {closed:.1%} of the gap in {seconds:.2f} s (medians)")
    return table


if __name__ == "__main__":
    main()
