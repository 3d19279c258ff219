"""The SDP with and without products of constraints, on a 4-10-10-10-10-3 network for Iris.

This is Table 2 of the report. A bound is on the lead of any rival within l-inf distance 0.75 of a
flower, in standardised features, so a negative one certifies it. Flowers are numbered from 1, in
the order of the data set that comes with scikit-learn. The table has the report's five, and those
on which the two verdicts differ.
"""

import warnings

import click
import numpy as np
from report_common import rounded_up, small_option
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

import momentsos as ms
import nnpop

RADIUS = 0.75
METHODS = ("sdp", "sdp+")


def trained(x, y):
    """The network of a classifier that is fitted to the flowers."""
    classifier = MLPClassifier([10] * 4, max_iter=300, learning_rate_init=0.01, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        classifier.fit(x, y)
    print(f"Training accuracy: {classifier.score(x, y):.1%}")
    return nnpop.from_sklearn(classifier)


def rival_lead(network, center, label):
    """Each method's bound on the greatest lead of a rival, and the lead that is attained."""
    units = np.eye(3)
    ball = nnpop.Ball(center, RADIUS, "inf")
    leads = np.delete(units - units[label], label, axis=0)
    row = {}
    values = []
    for method in METHODS:
        results = [nnpop.maximum(network, ball, lead, method=method) for lead in leads]
        row[method] = rounded_up(max(result.bound for result in results))
        values += [result.value for result in results]
    return row | {"value": max(values)}


@click.command(help=__doc__)
@small_option
def main(small):
    """Run the experiment, and print and return its results."""
    x, y = load_iris(return_X_y=True)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    network = trained(x, y)
    results = [
        nnpop.certify(network, x, y, "inf", RADIUS, method=method, first=2 if small else None)
        for method in METHODS
    ]
    rows = [
        {"method": name, **result.radii[0]} for name, result in zip(METHODS, results, strict=True)
    ]
    counts = ms.Table(rows, list(rows[0]))
    pairs = zip(*(result.samples for result in results), strict=True)
    numbers = [31] if small else [1, 5, 20, 22, 31]
    numbers += [one.index + 1 for one, other in pairs if one.verdict != other.verdict]
    rows = [{"flower": n} | rival_lead(network, x[n - 1], y[n - 1]) for n in numbers]
    costs = ms.Table(rows, list(rows[0]))
    print(costs, counts, sep="\n\n")
    return costs, counts


if __name__ == "__main__":
    main()
