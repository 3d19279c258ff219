"""Four supporting lines around the outputs of one hidden layer, by its width and by the radius.

These are Figures 3 and 4 of the report. `excess` is how much longer the sides of the proved box are
than the range of sampled outputs, and `relative` is that over the range. Both are means over the
two outputs and over the networks. The plots show the first network.
"""

import click
import numpy as np
from matplotlib.figure import Figure
from report_common import (
    draw,
    out_option,
    outer_polygon,
    random_network,
    sampled_outputs,
    small_option,
)

import momentsos as ms

CENTER = np.ones(2)


def measured(ax, width, radius, count):
    """The mean excess over that many networks. The first is drawn."""
    box = (CENTER - radius, CENTER + radius)
    excess = []
    ranges = []
    for seed in range(count):
        network = random_network([2, width, 2], seed)
        outputs = sampled_outputs(network, *box)
        _, corners = outer_polygon(network, *box, 4)
        ranges.append(np.ptp(outputs, axis=0))
        excess.append(np.ptp(corners, axis=0) - ranges[-1])
        if seed == 0:
            draw(ax, outputs, [corners], f"{width} neurons, radius {radius}")
    means = {"excess": np.mean(excess), "relative": np.mean(np.divide(excess, ranges))}
    return {"width": width, "radius": radius} | means


def series(cases, count, path):
    """A table with a row for each (width, radius). Their plots are saved at the path."""
    figure = Figure(figsize=(3.6 * len(cases), 3.8), layout="constrained")
    axes = figure.subplots(1, len(cases))
    rows = [measured(ax, *case, count) for ax, case in zip(axes, cases, strict=True)]
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.savefig(path)
    return ms.Table(rows, list(rows[0]))


@click.command(help=__doc__)
@small_option
@out_option
def main(small, out):
    """Run the experiment, and print and return its results."""
    widths = [5, 60] if small else [10, 30, 100, 300]
    width = 30 if small else 100
    count = 2 if small else 5
    radii = [0.1, 0.8] if small else [0.1, 0.2, 0.4, 0.8]
    tables = (
        series([(neurons, 0.4) for neurons in widths], count, out / "width.png"),
        series([(width, radius) for radius in radii], count, out / "radius.png"),
    )
    print(*tables, sep="\n\n")
    return tables


if __name__ == "__main__":
    main()
