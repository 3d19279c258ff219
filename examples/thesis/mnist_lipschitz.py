"""The l-inf Lipschitz constant of one output of the (784, 500) MNIST network, by method.

Also saves witness.npy: two inputs within 10 of the authors' centre, whose difference quotient is a
lower bound on the constant.

DATA holds chen/mnist_784_500.npz and chen/mnist_784_500_center.npy. They are by T. Chen, J.-B.
Lasserre, V. Magron and E. Pauwels, who publish MATLAB files in the GitHub repositories
TongCHEN779/CertDNN, CertMON and MultiMomOpt.
"""

import click
import numpy as np
from scipy.optimize import linprog
from thesis_common import out_option, random_network, subset_option, time_limit_option, with_data

import momentsos as ms
import nnpop

NETWORK = "chen/mnist_784_500.npz"
CENTER = "chen/mnist_784_500_center.npy"
RADIUS = 10
STEP = 1e-3


def moved_into_ball(network, pair, center):
    """A pair near the centre with the same direction and, if that can be, the same active ReLUs.

    The LP minimises how far the neurons are from keeping their signs along the whole step.
    """
    weights = network.weights[0]
    biases = network.biases[0]
    signs = np.sign(weights @ pair.mean(axis=0) + biases)
    direction = np.sign(pair[0] - pair[1])
    found = linprog(
        np.repeat([0, 1], [len(center), len(signs)]),
        -np.hstack([signs[:, None] * weights, np.eye(len(signs))]),
        signs * (weights @ center + biases) - STEP * np.abs(weights).sum(axis=1),
        bounds=[(2 * STEP - RADIUS, RADIUS - 2 * STEP)] * len(center) + [(0, None)] * len(signs),
    )
    return center + found.x[: len(center)] + np.outer([STEP, -STEP], direction)


@click.command(help=__doc__)
@with_data(NETWORK, CENTER)
@out_option
@subset_option("--method", "methods", ["sublevel", "shor", "lipopt", "sampling", "auto"])
@time_limit_option(60.0, "for each method")
def main(data, out, methods, time_limit):
    """Run the experiment, and print and return its results."""
    network = nnpop.load(data / NETWORK) if data else random_network(10, 6, 1)
    center = np.load(data / CENTER) if data else np.zeros(10)
    results = nnpop.sweep(network, "inf", method=methods, time_limit=time_limit)
    table = ms.Table(results.rows, ["method", "status", "stopped", "bound", "value", "seconds"])
    print(table)
    if steepest := max(table, key=lambda row: row["value"] or 0)["witness"]:
        pair = moved_into_ball(network, np.array(steepest), center)
        np.save(out / "witness.npy", pair)
        quotient = np.ptp(network(pair)) / np.abs(pair[0] - pair[1]).max()
        print(f"\nwitness.npy has the quotient {quotient:.7f}")
    return table


if __name__ == "__main__":
    main()
