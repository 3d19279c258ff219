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
    """The small biases leave both unstable."""
    rng = np.random.default_rng(seed)
    weights = [rng.normal(size=(2, inputs)) / inputs**0.5, rng.normal(size=(2, 2))]
    return nnpop.Network(weights, [rng.normal(size=2) / 10, rng.normal(size=2)])


def output_hull(network):
    """From the boundary of the zonotope that the ReLUs receive, and from their common kink."""
    angles = np.linspace(0, 2 * np.pi, 20_000)
    corners = np.sign(np.column_stack([np.cos(angles), np.sin(angles)]) @ network.weights[0])
    turns = np.flatnonzero((corners[1:] != corners[:-1]).any(axis=1))
    shares = np.linspace(0, 1, 500)[:, None, None]
    edges = (1 - shares) * corners[turns] + shares * corners[turns + 1]
    kink = np.linalg.lstsq(network.weights[0], -network.biases[0])[0].clip(-1, 1)
    outputs = network(np.vstack([*edges, kink]))
    return outputs[spatial.ConvexHull(outputs).vertices]


def least_logdet(points):
    """Over triangular matrices [[v0, v1], [0, v2]] and offsets (v3, v4). Not proved."""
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
    figure = Figure(figsize=(7, 5), layout="constrained")
    ax, angles = figure.subplots(), np.linspace(0, 2 * np.pi, 200)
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
    inputs, rows = inputs or (4 if small else 20), []
    settings = {"order 1": {}, "level 1": {"level": 1}, "level 2": {"level": 2}}
    settings |= {"order 2": {"order": 2, "sparsity": "dense"}} if dense else {}
    for seed in range(1 if small else 5):
        network, ball = two_relus(inputs, seed), nnpop.Ball(np.zeros(inputs), 1.0, "inf")
        results = {name: nnpop.reach(network, ball, **own) for name, own in settings.items()}
        hull = output_hull(network)
        first, least = results["order 1"].logdet, least_logdet(hull)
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
        own = [(row["closed"], row["seconds"]) for row in rows if row["relaxation"] == name]
        print("{}: closes {:.1%} of the gap in {:.2f} s (medians)".format(name, *np.median(own, 0)))
    return table


if __name__ == "__main__":
    main()
