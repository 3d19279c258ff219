"""Outer polygons of a random 2-40-40-40-2 network, with its inputs whole and cut into cells.

This is Figure 5 of the report. The inputs are within 0.4 of (0.5, 0.5). A bound is on the rival's
lead over the class of the centre, on all the polygons, so a negative one proves the network safe.
"""

from itertools import pairwise, product

import click
import numpy as np
from matplotlib.figure import Figure
from report_common import (
    draw,
    out_option,
    outer_polygon,
    random_network,
    rounded_up,
    sampled_outputs,
    small_option,
)

import momentsos as ms

LOWER = 0.1
UPPER = 0.9
SIDES = 8


def cells(parts):
    """The lower and the upper corner of each cell, with each input cut into that many parts."""
    intervals = pairwise(np.linspace(LOWER, UPPER, parts + 1))
    return [np.transpose(cell) for cell in product(intervals, repeat=2)]


@click.command(help=__doc__)
@small_option
@out_option
def main(small, out):
    """Run the experiment, and print and return its results."""
    width = 10 if small else 40
    grids = [1, 2] if small else [1, 2, 4]
    network = random_network([2, width, width, width, 2])
    rows = []
    outputs = sampled_outputs(network, *cells(1)[0])
    central = network([0.5, 0.5])
    lead = np.array([-1, 1] if central.argmax() == 0 else [1, -1])
    figure = Figure(figsize=(4 * len(grids), 4.4), layout="constrained")
    axes = figure.subplots(1, len(grids), sharex=True, sharey=True)
    for ax, parts in zip(axes, grids, strict=True):
        found = [outer_polygon(network, *cell, SIDES) for cell in cells(parts)]
        bound = rounded_up(max(result.support(lead)[0] for result, _ in found))
        rows.append({"cells": len(found), "lead": bound, "sampled": (outputs @ lead).max()})
        draw(ax, outputs, [corners for _, corners in found], f"{parts} by {parts}: {bound}")
        on_boundary = np.full(2, central.mean())
        ax.axline(on_boundary, slope=1, color="k", linestyle="--", label="decision boundary")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(out / "gridding.png")
    table = ms.Table(rows, list(rows[0]))
    print(table)
    return table


if __name__ == "__main__":
    main()
