"""How many inputs keep their predicted class at each l-inf radius, by Lipschitz constants alone.

The first table is for an (80, 80) network that is trained here with scikit-learn. The second is
for a (784, 500) network, on the first 100 test images of MNIST (Y. LeCun, C. Cortes, C. Burges).
The row `witnesses` counts with lower bounds on the constants, so no method can pass it.

DATA holds the images as chen/mnist_100.npz, and networks/raghunathan/nips_sdp.npz. That network is
by A. Raghunathan, J. Steinhardt and P. Liang; the GitHub repository alwaysbyx/NN-verification has
its TensorFlow checkpoint.
"""

import click
import numpy as np
from sklearn.neural_network import MLPClassifier
from thesis_common import band, random_network, time_limit_option, with_data

import momentsos as ms
import nnpop

NETWORK = "networks/raghunathan/nips_sdp.npz"
IMAGES = "chen/mnist_100.npz"


def trained(size, width):
    """A classifier of two Gaussian clouds, and fresh points. The band keeps LipOpt within reach."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=12_000)
    x = np.outer(2 * y - 1, rng.choice([-0.06, 0.06], size))
    x += rng.normal(scale=0.028 * size**0.5, size=x.shape)
    classifier = MLPClassifier([size], random_state=0)
    for _ in range(30):
        classifier.partial_fit(x[:2000], y[:2000], classes=[0, 1])
        classifier.coefs_[0] *= band(size, width)
    print(f"Test accuracy: {classifier.score(x[2000:], y[2000:]):.2%}")
    return nnpop.from_sklearn(classifier), x[2000:]


def certified(outputs, constants, radius):
    """The thesis's criterion II: each lead exceeds the radius times the sum of two constants."""
    if outputs.shape[1] == 1:  # a logit, whose rival is zero
        outputs = np.pad(outputs, [(0, 0), (1, 0)])
        constants = np.pad(constants, (1, 0))
    labels = outputs.argmax(axis=1, keepdims=True)
    leads = outputs.max(axis=1, keepdims=True) - outputs
    holds = (leads > radius * (constants + constants[labels])) | (labels == range(len(constants)))
    return int(holds.all(axis=1).sum())


def ratios(network, x, radii, methods, time_limit):
    """A table of how many inputs each method certifies at each radius."""
    outputs = network(x)
    rows = []
    numbers = range(outputs.shape[1])
    table = nnpop.sweep(network, "inf", output=numbers, method=methods, time_limit=time_limit)
    cells = {(row["method"], row["output"]): row for row in table}
    constants = {method: [cells[method, k]["bound"] for k in numbers] for method in methods}
    constants["witnesses"] = [cells[methods[0], k]["best"] for k in numbers]
    for name, values in constants.items():
        largest = {"value" if name == "witnesses" else "bound": max(values), "sense": "maximize"}
        counts = {str(radius): certified(outputs, np.array(values), radius) for radius in radii}
        rows.append({"method": name, "of": len(x)} | largest | counts)
    return ms.Table(rows, ["method", "bound", "value", "of", *map(str, radii)])


@click.command(help=__doc__)
@with_data(NETWORK, IMAGES)
@time_limit_option(10.0, "for each constant")
def main(data, time_limit):
    """Run the experiment, and print and return its results."""
    network, x = trained(80, 7) if data else trained(8, 3)
    radii = [step / 100 for step in range(1, 8)]
    first = ratios(network, x, radii, ["shor", "sublevel", "lipopt"], time_limit)
    print(first, end="\n\n", flush=True)
    if data:
        network = nnpop.load(data / NETWORK)
        x = np.load(data / IMAGES)["x"]
    else:
        network = random_network(8, 6, 2)
        x = np.random.default_rng(0).normal(size=(100, 8))
    radii = [0.01, 0.02, 0.04, 0.06, 0.08, 0.1]
    second = ratios(network, x, radii, ["shor", "sublevel"], time_limit)
    print(second)
    return first, second


if __name__ == "__main__":
    main()
