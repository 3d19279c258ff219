"""Outer ellipsoids of the monDEQ at order 1 against the published log det, on MNIST images.

python benchmarks/ellipsoids.py DATA [IMAGES]
"""

import csv
import sys
from pathlib import Path

import numpy as np

import nnpop

PIXEL_DEVIATION = 0.3081


def mondeq(data, count="10"):
    folder = Path(data) / "chen"
    model = nnpop.load(folder / "mondeq_784_87.npz")
    samples = np.load(folder / "mnist_100_normalised.npz")
    with (folder / "mondeq_ellipsoids.csv").open() as file:
        published = {
            (row["norm"], float(row["pixel_radius"]), int(row["image"])): float(row["logdet_Q"])
            for row in csv.DictReader(file)
        }
    for norm, radius in (("2", 0.1), ("inf", 0.01)):
        seconds, gains, certified = [], [], 0
        for image in range(int(count)):
            ball = nnpop.Ball(samples["x"][image], radius / PIXEL_DEVIATION, norm)
            result = nnpop.reach(model, ball)
            label, units = int(samples["y"][image]), np.eye(model.sizes[-1])
            certified += (result.support(np.delete(units - units[label], label, 0)) < 0).all()
            seconds.append(result.seconds)
            if (norm, radius, image) in published:
                gains.append(result.logdet - published[norm, radius, image])
        print(
            f"l-{norm}, pixel radius {radius}: {certified} of {count} certified; "
            f"median {np.median(seconds):.2f} s, most {max(seconds):.2f} s; "
            f"log det above the published by {min(gains):.2f} to {max(gains):.2f}"
        )


if __name__ == "__main__":
    mondeq(*sys.argv[1:])
