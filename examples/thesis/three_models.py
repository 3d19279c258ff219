"""MNIST images that the robustness, ellipsoid and Lipschitz models certify on the monDEQ.

DATA holds chen/mondeq_784_87.npz. It is by T. Chen, J.-B. Lasserre, V. Magron and E. Pauwels, who
publish MATLAB files in the GitHub repositories TongCHEN779/CertDNN, CertMON and MultiMomOpt.
chen/mnist_100.npz has the first 100 test images of MNIST (Y. LeCun, C. Cortes and C. Burges).
"""

import click
import numpy as np
from thesis_common import load_mondeq, with_data

import momentsos as ms
import nnpop

IMAGES = "chen/mnist_100.npz"
MEAN = 0.1307
DEVIATION = 0.3081
"""The network takes pixels that are normalised by these. Radii are in pixel units."""
BALLS = {2: 0.1, "inf": 0.01}
MODELS = {
    "robustness": {"model": "robustness", "method": "sdp"},
    "ellipsoid": {"model": "ellipsoid"},
    "Lipschitz, sum": {"model": "lipschitz", "constants": "sum"},
    "Lipschitz, difference": {"model": "lipschitz", "constants": "difference"},
}


@click.command(help=__doc__)
@with_data("chen/mondeq_784_87.npz", IMAGES)
@click.option("--first", type=click.IntRange(min=1), help="Only this many images.")
def main(data, first):
    """Run the experiment, and print and return its results."""
    network = load_mondeq(data)
    rows = []
    if data:
        with np.load(data / IMAGES) as images:
            x = images["x"]
            y = images["y"]
    else:
        x = np.random.default_rng(0).random((3, network.sizes[0]))
        y = network((x - MEAN) / DEVIATION).argmax(axis=1)
    shared = {"mean": MEAN, "std": DEVIATION, "first": first}
    for norm, radius in BALLS.items():
        for name, options in MODELS.items():
            result = nnpop.certify(network, x, y, norm, radius, **shared, **options)
            rows.append({"norm": norm, "model": name, **result.radii[0], "seconds": result.seconds})
    table = ms.Table(rows, list(rows[0]))
    print(table)
    return table


if __name__ == "__main__":
    main()
